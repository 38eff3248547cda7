"""Regions, sensitivity and incidents: what is watched, and how it is grouped."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving import ordered, run
from footage import write_clip
from reelsift import UsageError, demo
from reelsift.archive.regions import parse_polygon
from reelsift.store.catalog import Event
from reelsift.store.incidents import Link, carried_in, event_id, incident_id

TOP = "0,0 1,0.3"


@pytest.fixture
def clips(tmp_path):
    for channel in (1, 2):
        write_clip(tmp_path / f"in/ch0{channel}/a.mp4", scene=channel, seconds=1)
    return tmp_path / "in"


def drawn(results):
    return sorted(
        (row["camera"], row["kind"], max(row["y"])) for row in results.regions.to_pylist()
    )


@pytest.mark.parametrize("text", [TOP, " 1,.3  0,0", "(0, 0), (1, 0.3)", "0,0;1,0;1,0.3;0,0.3"])
def test_a_region_can_be_spelt_in_several_ways(text):
    assert parse_polygon(f"a=b = {text}") == ("a=b", ((0, 0), (1, 0), (1, 0.3), (0, 0.3)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0 640,480", "not in fractions"),
        ("0.5,0.5", "cannot read"),
        ("0,1,0,2 0,5,0,6", "cannot read"),
        ("0,0 nan,1", "cannot read"),
        ("0,0.5 1,0.5", "is a line"),
        ("gaet=0,0 1,1", "no camera matches 'gaet': choose from ch01, ch02"),
        ("ch02=0,0 1,1", "leave nothing of ch02"),
    ],
)
def test_a_bad_region_is_named(scan, clips, out, text, cause):
    with pytest.raises(UsageError, match=cause):
        scan(clips, out, exclude=text, detectors="lshf")


def test_regions_are_recorded_kept_and_changed_only_by_rescanning(scan, clips, out):
    first = scan(clips, out, exclude=f"CH*1={TOP}", detectors="lshf")
    scans = first.query("SELECT regions, baseline_id FROM scans ORDER BY regions").to_pylist()
    assert json.loads(scans[0]["regions"])["exclude"][0][2] == [1, 0.3]
    assert scans[1]["regions"] is None
    assert drawn(scan(clips, out, detectors="lshf")) == [("ch01", "exclude", 0.3)]
    with pytest.raises(UsageError, match=r"ch01 .* other regions: add --rescan"):
        scan(clips, out, region="ch01=0,0.5 1,1", detectors="lshf")
    again = scan(clips / "ch01", out, region="0,0.5 1,1", detectors="lshf", rescan=True)
    assert drawn(again) == [("ch01", "include", 1)]
    learnt = set(again.scans["baseline_id"].to_pylist())
    assert learnt & {row["baseline_id"] for row in scans} == {scans[1]["baseline_id"]}
    assert not drawn(scan(clips, out, region="0,0 1,1", detectors="lshf", rescan=True))


def test_a_baseline_brings_its_regions_unless_others_are_given(scan, fit, clips, tmp_path, out):
    fit(clips, normal := tmp_path / "normal", exclude=TOP, detectors="lshf")
    results = scan(clips, out, baseline=normal, detectors="lshf", region="ch02=0,0 1,0.9")
    assert drawn(results) == [("ch01", "exclude", 0.3), ("ch02", "include", 0.9)]


def test_sensitivity_regroups_the_table_and_alters_no_score(scan, eventful, baseline, scanned, out):
    shutil.copytree(scanned.path, out)
    expected = scanned.find_events(sensitivity="Lowest")
    assert expected != scanned.find_events()
    assert expected == scanned.find_events(threshold=2)
    scan(eventful, out, baseline=baseline, sensitivity="lowest")
    results = scan(eventful, out, baseline=baseline)
    assert results.find_events() == expected
    assert ordered(results, "frames") == ordered(scanned, "frames")
    assert results.runs["frames"].to_pylist()[1:] == [0, 0]
    normal = scan(eventful, out, baseline=baseline, sensitivity="normal")
    assert normal.find_events() == scanned.find_events()
    assert "did you mean 'high'" in run("events", out, "--sensitivity", "hihg").stderr


def event(start_s, end_s):
    return Event(0, 0, round(start_s), start_s, end_s, start_s, 2, "motion", 0, 0, 1, 1)


SHAPES = {
    "none": [],
    "head": [(0, 9)],
    "tail": [(50, 59)],
    "all": [(1, 59)],
    "both": [(0, 9), (50, 59)],
}


@given(st.lists(st.tuples(st.sampled_from(list(SHAPES)), st.booleans()), max_size=12), st.randoms())
def test_an_incident_is_named_for_its_first_event_in_any_order(files, rng):
    links, expected, running = {}, {}, None
    for number, (shape, is_joined) in enumerate(files):
        events = [event(*span) for span in SHAPES[shape]]
        links[key := str(number)] = Link(events, "gate", 60, str(number - 1) if is_joined else None)
        expected[key] = running if is_joined and shape in ("head", "all", "both") else None
        own = incident_id(event_id(key, "anomaly", events[-1])) if events else None
        running = {"all": expected[key] or own, "tail": own, "both": own}.get(shape)
    shuffled = dict(rng.sample(list(links.items()), len(links)))
    assert carried_in("anomaly", shuffled) == expected


def test_an_event_across_files_keeps_its_incident_as_later_runs_extend_it(
    scan, baseline, tmp_path, out
):
    ids = []
    for second in (0, 3):
        running = [demo.runner(1.5 - second)]
        write_clip(
            tmp_path / f"in/20270101_22000{second}.mp4", seed=second, seconds=3, extra=running
        )
        results = scan(tmp_path / "in", out, baseline=baseline)
        ids.append(results.events["incident_id"].to_pylist())
    assert ids[1] == ids[0] * 2
    assert results.find_events(threshold=1) == results.find_events()


def test_what_is_excluded_raises_no_event(scan, eventful, baseline, out):
    assert not len(
        scan(eventful / "runner.mp4", out, baseline=baseline, exclude="0,0.5 1,0.9").events
    )
