"""How the latest runs went, and how each camera stands."""

from typing import TYPE_CHECKING, Any

from reelsift.errors import INTERRUPTED
from reelsift.store.layout import Layout
from reelsift.store.schemas import SCHEMAS

if TYPE_CHECKING:
    from reelsift.results.tables import Results

_OUTCOMES = {0: "ok", 3: "incomplete", INTERRUPTED: "interrupted", None: "died"}
_COLUMNS = [n for n in SCHEMAS["runs"].names if n not in ("settings", "versions", "weights")]


def status(results: "Results", count: int) -> dict[str, Any]:
    was_busy = Layout(results.path).is_busy()  # asked on both sides, as a run may begin or end
    runs = results.table("runs", _COLUMNS)[::-1][:count].to_pylist()
    for run in runs:
        run["outcome"] = outcome(run["exit_status"])
    if runs and runs[0]["exit_status"] is None and (was_busy or Layout(results.path).is_busy()):
        runs[0]["outcome"] = "running"
    return {"runs": runs, "cameras": results.table("cameras").sort_by("camera").to_pylist()}


def outcome(exit_status: int | None) -> str:
    return _OUTCOMES.get(exit_status, "failed")
