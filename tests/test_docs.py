"""The manual's examples run, and its tables are true."""

import re
from pathlib import Path

import pytest

from reelsift.store.schemas import SCHEMAS

ROOT = Path(__file__).parent.parent
TABLES = (ROOT / "docs/tables.md").read_text()


@pytest.mark.parametrize("sql", re.findall(r"```sql\n(.*?)```", TABLES, re.S))
def test_example_sql_runs(scanned, sql):
    assert scanned.query(sql).num_columns > 1


@pytest.mark.parametrize("table", SCHEMAS)
def test_every_column_is_documented(table):
    columns = re.search(rf"^\| `{table}` \|.*\|(.*)\|$", TABLES, re.M)[1]
    assert re.findall(r"\w+", " ".join(re.findall("`(.*?)`", columns))) == SCHEMAS[table].names


def test_the_python_example_runs(normal, eventful, tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.S)
    (tmp_path / "quiet-week").mkdir()
    (tmp_path / "quiet-week/ch01").symlink_to(normal)
    (tmp_path / "last-night").symlink_to(eventful)
    monkeypatch.chdir(tmp_path)
    exec(code, scope := {})
    assert len(scope["top"]) >= 2


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
