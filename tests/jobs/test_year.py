"""What lets a folder grow for a year: pages, a part for each camera and day, minutes and expiry."""

import random
import shutil
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelsift
from driving import CONTRACT_TABLES, assert_same_tables, run
from reelsift import demo
from reelsift.store import pages, provenance
from reelsift.store.catalog import Camera, Event, File, Recording, Scan
from reelsift.store.folder import writing
from reelsift.store.joins import Join
from reelsift.store.layout import Layout

DAY = datetime(2026, 3, 1)


def history(site):
    """Three nights of two cameras."""
    for day in ("01", "04", "07"):
        for channel in (1, 2):
            site.deliver(channel, f"{day}_220000", seconds=0.4)
        results = site.run(pin=True)
    return results


def test_a_night_loads_and_rewrites_only_the_pages_that_it_touches(site, small_pages, monkeypatch):
    history(site)
    before = {path: path.stat().st_mtime_ns for path in site.out.glob("*/*")}
    loaded, read_page = [], Layout.read_page
    monkeypatch.setattr(Layout, "read_page", lambda *a: loaded.append(a[2]) or read_page(*a))
    site.deliver(1, "10_220000", seconds=0.4)
    results = site.run(pin=True)
    assert loaded == [2]
    rewritten = {path.stem for path in before if path.stat().st_mtime_ns != before[path]}
    assert rewritten == {"runs", "cameras", "regions", "coverage", "pages"}
    assert results.coverage["state"].to_pylist().count("missing") == 5

    (site.nvr / "ch01/20260301_220000.mp4").unlink()
    assert site.run(pin=True).files["state"].to_pylist().count("gone") == 1
    assert loaded == [2, 0]
    assert len(results.verify().problems) == 1
    assert not results.verify(skip_gone=True).problems
    (site.out / "catalog/page-000001.json.zst").write_bytes(b"")
    with pytest.raises(reelsift.ReelsiftError, match=r"page-000001\S* has changed"):
        results.verify()


def test_pages_change_no_table(site, monkeypatch):
    """Through copies, moves, new content, and corrected names and clocks, on shelved pages."""

    def both(**keys):
        for output, size in (("whole", 100), ("results", 2)):
            monkeypatch.setattr(pages, "PAGE_FILES", size)
            site.run(output=output, detectors="fleeing", **keys)

    for day in ("01", "04", "07"):
        for channel in (1, 2):
            site.deliver(channel, f"{day}_220000", seconds=0.4)
        both()
    shutil.copy(site.nvr / "ch01/20260301_220000.mp4", site.nvr / "ch01/copy.mp4")
    (site.nvr / "ch02/20260301_220000.mp4").rename(site.nvr / "ch02/moved.mp4")
    both()
    site.deliver(1, "04_220000", seconds=0.8)
    site.deliver(2, "10_220000", seconds=0.4)
    both(cameras=[{"name": "ch02", "clock_offset": 3600}])
    paged, whole = (reelsift.open(site.out.with_name(name)) for name in ("results", "whole"))
    for results in (paged, whole):
        results.rename_camera("ch01", "gate")
    assert len(paged.files_of("recordings")) > 3 > len(whole.files_of("recordings"))
    assert_same_tables(paged, whole, [*CONTRACT_TABLES, "minutes", "coverage"])
    assert paged.runs["recordings"].to_pylist() == [2, 2, 2, 0, 2, 0]
    assert not paged.verify().problems


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """Forty half-hour files in pages of three, which arrive in any order and never twice."""
    root, rng = tmp_path_factory.mktemp("made-up"), random.Random(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "PAGE_FILES", 3)
        for numbers in (order := rng.sample(range(40), 40))[:25], order[25:30], order[30:]:
            with writing(root, "results") as folder:
                folder.catalog.runs.append(record := provenance.new_run([], root, {}, {}))
                folder.catalog.cameras["c"] = Camera("gate", (8, 8))
                for number in numbers:
                    add_recording(folder.catalog, number, record.run_id, 1 + rng.random())
                folder.pages.recall_neighbours(list(folder.catalog.recordings))
                folder.commit()
    return reelsift.open(root)


def add_recording(catalog, number, run_id, score):
    """Its event lasts throughout, but in every tenth file only from the middle."""
    key, before = (f"r{n:015x}" for n in (number + 1, number))
    start_s = 0 if number % 10 else 900
    event = Event(0, 9, 5, start_s, 1799, 1000, score, "covered", 0, 0, 1, 1)
    catalog.files[f"/{number}"] = File("video", (1, 1, 1), key)
    catalog.recordings[key] = Recording(
        *(key, f"/{number}", 1, "complete"),
        span_s=1800,
        camera_id="c",
        start_time=DAY + timedelta(minutes=30 * number),
        join=Join(follows=before),
        scans={"anomaly": Scan("", run_id, "", None, (8, 8), "pyav", [], [event])},
    )


def test_an_incident_runs_across_pages_and_runs_and_is_one_line(made_up):
    events = made_up.events.sort_by("start_time").to_pylist()
    firsts = ["i" + events[number // 10 * 10]["event_id"][1:] for number in range(40)]
    assert [event["incident_id"] for event in events] == firsts
    lines = run("events", made_up.path).stdout.splitlines()[1:]
    assert [line.rpartition(": ")[2] for line in lines] == ["4 h 44 min across 10 files"] * 4
    assert made_up.coverage["state"].to_pylist() == ["scanned"]


@given(st.integers(0, 1300), st.integers(1, 300), st.integers(1, 50))
def test_skipping_pages_loses_no_row(made_up, minute, minutes, limit):
    begin, end = (DAY + timedelta(minutes=at) for at in (minute, minute + minutes))
    everything = made_up.find_events().to_pylist()
    assert made_up.find_events(limit=limit).to_pylist() == everything[:limit]
    inside = [row for row in everything if row["end_time"] >= begin and row["start_time"] <= end]
    assert made_up.find_events(from_time=begin, to_time=end).to_pylist() == inside
    near = made_up.within(from_time=begin, to_time=end).recordings["path"].to_pylist()
    assert {*near} == {f"/{n}" for n in range(40) if minute - 30 < 30 * n <= minute + minutes}


def test_a_day_becomes_one_file_once_it_is_over(site):
    for stamp, parts in (("01_100000", 1), ("01_110000", 2), ("02_100000", 2)):
        site.deliver(1, stamp, seconds=0.4)
        results = site.run(pin=True)
        assert len(list(site.out.glob("frames/part-*"))) == parts
    hour = results.within(camera="ch01", from_time="2026-03-01 10:30", to_time="2026-03-01 11:30")
    assert (len(hour.files_of("frames")), len(hour.frames), len(results.frames)) == (1, 10, 30)
    words = ["--camera", "ch01", "--from", "2026-03-01 10:30", "--format", "csv"]
    assert run("query", site.out, "SELECT count(*) AS n FROM frames", *words).stdout == "n\n20\n"
    assert not results.verify().problems


def test_minutes_summarise_the_frames(scanned):
    figures = "SELECT {} ORDER BY recording_id"
    stored = scanned.query(figures.format("frames, max_score, mean_score, activity FROM minutes"))
    counted = "count(*), max(score), avg(score), avg(activity) FROM frames GROUP BY recording_id"
    for one, other in zip(
        stored.to_pylist(), scanned.query(figures.format(counted)).to_pylist(), strict=True
    ):
        assert list(one.values()) == pytest.approx(list(other.values()), rel=1e-5)


def test_expiry_deletes_only_old_maps_and_frames_and_verify_knows(site, baseline, monkeypatch):
    site.deliver(1, "01_220000", seconds=2, extra=[demo.runner(0)])
    site.deliver(1, "02_220000", seconds=0.4)
    keys = {"keep_maps_days": 10, "keep_frames_days": 20, "silent_hours": 0}
    keys |= {"baseline": baseline, "detectors": "anomaly"}
    results, began = site.run(**keys), provenance.now()
    events, minutes, counts = results.find_events(), results.minutes, []
    assert len(events)
    assert len(results.maps)
    for days in (11, 21):
        monkeypatch.setattr(provenance, "now", lambda days=days: began + timedelta(days))
        site.run(**keys)
        counts.append((len(results.maps), len(results.frames)))
    assert counts == [(0, 60), (0, 0)]
    assert (results.find_events(), results.minutes) == (events, minutes)
    assert results.find_events(threshold=1) == events
    assert "have expired" in run("events", site.out, "--sensitivity", "high").stderr
    with pytest.raises(reelsift.UsageError, match="frames have expired"):
        results.evaluate("labels.csv")
    results.rename_camera(events["camera"][0].as_py(), "gate")
    site.deliver(1, "03_220000", seconds=0.4)
    verdict = site.run(**keys, sensitivity="low").verify()
    assert (verdict.problems, len(results.frames)) == ((), 10)
    assert verdict.notes == ("Recordings whose maps or frames have expired: 2",)
