import base64
import re
import shutil
from pathlib import Path

import pytest

import reelsift
from driving import run
from reelsift import UsageError, detectors
from reelsift.archive.listing import list_files
from reelsift.review import inventory, media
from reelsift.review import report as reports
from reelsift.review.export import export
from reelsift.review.reasons import EXPLAINED
from reelsift.review.report import write_report
from reelsift.review.similar import BY_OUTLINE, similar
from reelsift.review.verdicts import import_verdicts
from reviewing import (
    CAMERA,
    MANUAL,
    MARKUP,
    clip_data,
    page_data,
    read_csv,
    replace_rows,
    write_verdicts,
)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "media").iterdir()}


def many(event, count):
    """The first is the strongest."""
    return [event | {"event_id": f"e{n}", "peak_score": 99 - n / 10} for n in range(count)]


def test_the_timeline_tells_scanned_from_missing_and_damaged(report, events):
    data = page_data(report)
    (lane,) = data["lanes"]
    stretches = [(start - lane["start"], state) for start, _, state in lane["stretches"]]
    assert stretches[:3] == [(0, "scanned"), (10, "missing"), (30, "scanned")]
    assert "damaged" in dict(stretches).values()
    levels = base64.b64decode(lane["scores"])
    at_peak, at_ease = (levels[int(s / lane["step"])] for s in (events["runner"]["peak_s"], 1))
    assert 2 ** (at_peak / 50) - 1 == pytest.approx(events["runner"]["peak_score"], rel=0.1)
    assert at_ease < 50


def test_provenance_gives_hashes_seal_versions_and_what_was_not_scanned(case, report):
    page = (report / "provenance.html").read_text()
    hashes = case.recordings["sha256"].to_pylist()
    for fact in (*hashes, case.verify().seal, "pyarrow", "Europe/Berlin", "20270101_220040.mp4"):
        assert fact in page
    assert MARKUP not in page + (report / "index.html").read_text()
    rows = read_csv(report / "sources.csv")
    assert {row["sha256"] for row in rows} == set(hashes)
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_refresh_renders_only_what_is_new_and_marks_it(own_case, own_report, events):
    before = stamps(own_report)
    done = run("report", own_case.path, "-o", own_report, "--clips", 1)
    assert "0 new. Clips: 0 rendered" in done.stdout, done.stderr

    weakest = events["runner"] | {"event_id": "e0", "peak_score": 1.01}
    replace_rows(own_case, "events", [*events.values(), weakest])
    for new in (1, 0):
        written = write_report(own_case, own_report, clips=1)
        assert (written.new, written.rendered, written.unrendered) == (new, new, 0)
        assert [e["id"] for e in page_data(own_report)["events"] if e.get("new")] == ["e0"]
    assert before.items() < stamps(own_report).items()


def test_pictures_of_events_that_have_left_go_and_other_files_stay(case, own_report, events):
    (mine := own_report / "media/mine.jpg").touch()
    write_report(case, own_report, from_time="2027-01-01 22:00:45")
    stems = {name.partition(".")[0] for name in stamps(own_report)}
    assert stems == {mine.stem, media.key_of(events["second runner"])}
    assert "220030" not in "".join(path.read_text() for path in own_report.glob("*.[hc]*"))


def test_a_camera_that_stopped_before_the_window_shows_as_missing(own_case, tmp_path):
    rows = own_case.coverage.to_pylist()
    first = min(rows, key=lambda row: row["start_time"])
    replace_rows(own_case, "coverage", [*rows, first | {"camera": "gate"}])
    write_report(own_case, out := tmp_path / "report", from_time="2027-01-01 22:00:45", clips=0)
    lane = next(lane for lane in page_data(out)["lanes"] if lane["camera"] == "gate")
    assert lane["stretches"] == [[lane["start"], lane["start"] + 10, "missing"]]


def test_it_says_what_it_left_unrendered_and_unlisted(own_case, events, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "MOST_LISTED", 10)
    replace_rows(own_case, "events", many(events["second runner"], 30))
    written = write_report(own_case, out := tmp_path / "report", clips=1)
    assert (written.events, written.listed, written.unrendered) == (30, 10, 9)
    assert "rendered for 9 of 10 events" in (page := written.path.read_text())
    assert "10 strongest and newest of 30 events" in page
    replace_rows(own_case, "events", many(events["second runner"], 31))
    write_report(own_case, out, clips=0)
    assert {"e0", "e30"} < {event["id"] for event in page_data(out)["events"]}


def test_a_missing_source_costs_only_its_pictures(own_case, events, tmp_path):
    for name in ("files", "recordings"):
        rows = own_case[name].to_pylist()
        replace_rows(own_case, name, [r | {"path": r["path"].replace("220030", "x")} for r in rows])
    written = write_report(own_case, tmp_path / "report", min_score=0)
    assert (written.rendered, list(written.refused)) == (2, [events["crate"]["event_id"]])
    assert "the source is missing" in written.path.read_text()


def test_a_long_tampering_shows_its_start_and_needs_no_maps_or_frames(
    own_case, events, tmp_path, monkeypatch
):
    monkeypatch.setattr(media, "LONGEST_S", 2)
    frames = {"first_frame": 50, "peak_frame": 150, "last_frame": 249, "reason": "covered"}
    event = events["runner"] | frames | {"start_s": 2, "peak_s": 6, "end_s": 9.96}
    replace_rows(own_case, "events", [event])
    replace_rows(
        own_case, "scans", [s | {"expired": "frames, maps"} for s in own_case.scans.to_pylist()]
    )
    for name in ("frames", "maps"):
        replace_rows(own_case, name, [])
    out = tmp_path / "report"
    assert write_report(own_case, out).rendered == 1
    clip = clip_data(out / "media" / media.key_of(event))
    assert (clip["first"], len(clip["ms"]), clip["grid"]) == (25, 51, None)
    assert (out / "media" / f"{media.key_of(event)}.jpg").exists()
    assert base64.b64decode(page_data(out)["lanes"][0]["scores"])[30] > 100  # the minute's peak


def test_it_tells_of_regions_silent_cameras_and_too_many_recordings(
    own_case, tmp_path, monkeypatch
):
    monkeypatch.setattr(inventory, "MOST_RECORDINGS", 1)
    replace_rows(own_case, "scans", [row | {"regions": "{}"} for row in own_case.scans.to_pylist()])
    corners = {"x": [0, 1, 1], "y": [0, 0, 0.5]}
    replace_rows(own_case, "regions", [{"camera": CAMERA, "kind": "exclude", **corners}])
    replace_rows(own_case, "cameras", [{"camera": "gate", "state": "silent"}])
    written = write_report(own_case, tmp_path / "report", clips=0)
    assert written.events == 1
    for words in ("part of the picture", "is arriving from gate", "only the latest 1 recording"):
        assert words in written.path.read_text()
    assert "0.0,0.0 1.0,0.0 1.0,0.5" in written.path.with_name("provenance.html").read_text()


def test_format_1_is_reviewed_unchanged_and_takes_verdicts(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "formats/1", tmp_path / "old")
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    written = write_report(old := reelsift.open(root / "results"), tmp_path / "report")
    assert written.rendered == written.events > 0
    assert any(base64.b64decode(page_data(tmp_path / "report")["lanes"][0]["scores"]))
    (event, *_) = export(old, tmp_path / "export").events
    assert set(similar(old, event["event_id"])["matched_by"].to_pylist()) <= {BY_OUTLINE}
    assert before == {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    import_verdicts(old, write_verdicts(tmp_path / "v.csv", [event | {"verdict": "confirmed"}]))
    assert (len(old.verdicts), len(old.events), old.verify().problems) == (1, written.events, ())


@pytest.mark.parametrize("name", ["index.html", "media", "sources.csv"])
def test_a_users_own_files_are_not_overwritten(case, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=name):
        write_report(case, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_report_inside_the_archive_is_not_taken_for_footage(own_report):
    (own_report.parent / "beside.mp4").touch()
    assert list(own_report.glob("media/*.mp4"))
    inside = [path for path in list_files([own_report.parent]) if str(own_report) in path]
    assert not [path for path in inside if path.endswith(".mp4")]


def test_every_reason_has_an_explanation():
    reasons = {reason for name in detectors.MODULES for reason in detectors.get(name).reasons}
    assert reasons <= EXPLAINED.keys()


def test_the_manuals_python_runs(own_case, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
    monkeypatch.chdir(own_case.path.rename(own_case.path.with_name("case-17")).parent)
    exec(code, {})
    assert Path("review/index.html").exists()
    assert len(read_csv(Path("exhibit/events.csv"))) == 2
