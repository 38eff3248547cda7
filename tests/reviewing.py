"""Names that look like code, and results with chosen rows."""

import csv
import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import reelsift
from reelsift.store.schemas import SCHEMAS

MANUAL = (Path(__file__).parents[1] / "docs/review.md").read_text()
MARKUP = "<img src=x onerror=window.hacked=1>"
CAMERA = f"=1+1 {MARKUP}</script>"
NOTE = f'=HYPERLINK("x"); it\'s\n{MARKUP}, ünïcode'


def copy_of(results, folder):
    return reelsift.open(shutil.copytree(results.path, folder))


def replace_rows(results, name, rows):
    """Behind the catalogue's back, so that only readers may use the folder afterwards."""
    for number, file in enumerate(results.files_of(name)[::-1]):
        pq.write_table(pa.Table.from_pylist([] if number else rows, SCHEMAS[name]), file)


def page_data(folder):
    page = (folder / "index.html").read_text()
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def clip_data(stem):
    return json.loads(stem.with_suffix(".js").read_text().removeprefix("clipLoaded(")[:-3])


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_verdicts(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, SCHEMAS["verdicts"].names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path
