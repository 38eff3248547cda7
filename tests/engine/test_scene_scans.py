"""Whole scans of what happens between files and at odd hours."""

from dataclasses import replace
from pathlib import Path

import pytest

import scenery
from footage import pictures
from reelsift import demo

RATE = 10


def write(path, rgb):
    demo.write_video(path, rgb, RATE)


def told(results):
    events = results.events.sort_by("path").to_pylist()
    return [(Path(event["path"]).stem[-6:], event["reason"]) for event in events]


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize("alter", [scenery.turned, scenery.covered])
def test_tampering_between_two_runs_is_an_event_of_the_same_camera(
    scan, baseline, tmp_path, out, alter, has_baseline
):
    options = {"baseline": baseline} if has_baseline else {}
    demo.write_video(tmp_path / "in/20270101_220000.mp4", pictures(1, 6))
    scan(tmp_path / "in", out, **options)
    demo.write_video(tmp_path / "in/20270101_220006.mp4", map(alter, pictures(1, 6)))
    results = scan(tmp_path / "in", out, **options)
    assert len(results.recordings["camera"].unique()) == 1
    assert [reason for name, reason in told(results) if name == "220006"] == [alter.__name__]


def test_a_bag_left_at_the_end_of_a_file_is_told_once_in_the_next(scan, tmp_path, out):
    for name, at_s, seconds in (("220000", 14, 18), ("220018", 0, 12), ("220030", 0, 13)):
        rgb = demo.render(demo.scene(1), [scenery.bag(at_s)], seconds, RATE)
        write(tmp_path / f"in/20270101_{name}.mp4", rgb)
    found = [event for event in told(scan(tmp_path / "in", out)) if event[1] in ("left", "removed")]
    assert found == [("220018", "left")]


def test_a_walker_at_three_is_an_event_and_the_same_by_day_is_not(scan, tmp_path, out):
    for hour in (1, 2, 3, 4, 5, 10, 11, 12, 13, 14):
        walker = replace(demo.runner(0), x=100 + hour, px_per_s=32)
        rgb = demo.render(demo.scene(1) + hour, [walker] if hour > 9 or hour == 3 else [], 3, RATE)
        write(tmp_path / f"in/20270101_{hour:02}0000.mp4", rgb)
    results = scan(tmp_path / "in", out)
    assert told(results) == [("030000", "hour")]
    (event,) = results.events.to_pylist()
    assert event["x"] < 0.55
    assert event["y"] < 168 / demo.HEIGHT < event["y"] + event["h"] < 0.9
