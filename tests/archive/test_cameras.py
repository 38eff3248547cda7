"""Grouping recordings into cameras and joining them, from real files but with no workers."""

from itertools import count, islice

import msgspec
import numpy as np
import pytest

import scenery
from footage import pictures
from reelsift import demo
from reelsift.archive import cameras, joins
from reelsift.archive.timing import start_of
from reelsift.engine.looking import look
from reelsift.store.catalog import Catalog, Recording, Timing, recording_id
from reelsift.store.joins import Join
from reelsift.video.index import build_index
from reelsift.video.source import no_tick

RATE, SECONDS = 2, 4
FIRST, SECOND, THIRD = (f"20270101_2200{at * SECONDS:02}.mp4" for at in range(3))


class Archive:
    def __init__(self, root):
        self.root, self.catalog, self.seeds = root, Catalog("results"), count()
        self.keys, self.new, self.fixed = {}, [], None

    def add(self, name, scene=1, alter=np.copy, rgb=None, rate=RATE):
        rgb = rgb or pictures(next(self.seeds), SECONDS, scene, rate=RATE)
        demo.write_video(path := self.root / name, map(alter, rgb), rate)
        index = build_index(path)
        recording = Recording(index.sha256, str(path), 0, width=index.width, height=index.height)
        recording.span_s, recording.start_time = index.span_s, start_of(Timing(), str(path), None)
        look(recording, index, no_tick, may_decode=True)
        self.keys[name] = key = recording_id(index.sha256)
        self.new.append((key, recording))
        return self

    def run(self):
        """As a later run would: with no earlier recording at hand."""
        self.catalog = msgspec.json.decode(msgspec.json.encode(self.catalog), type=Catalog)
        self.catalog.recordings, self.new = dict(self.new), []
        cameras.group(self.catalog, list(self.catalog.recordings), self.fixed)
        joins.link(self.catalog, list(self.catalog.recordings))
        return self

    def as_baseline(self):
        self.fixed = list(self.run().catalog.cameras)
        for camera in self.catalog.cameras.values():
            camera.baselines, camera.last = {"anomaly": "b"}, None
        return self

    def __getitem__(self, name):
        return self.catalog.recordings[self.keys[name]]

    def is_turn(self, name):
        join = self[name].join or Join()
        return join.turned and not join.explained

    @property
    def names(self):
        return [camera.name for camera in self.catalog.cameras.values()]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "in")


def test_day_night_and_infrared_are_one_camera_that_has_not_turned(archive):
    archive.add("q.mp4").add("k.mp4", alter=scenery.infrared).add("x.mp4", alter=scenery.dimmed)
    assert archive.run().names == ["in"]
    assert not any(recording.join for recording in archive.catalog.recordings.values())


@pytest.mark.parametrize("is_later", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "how"),
    [
        ("ch01/a.mp4", "ch01/b.mp4", {"scene": 2}),
        (FIRST, SECOND, {"scene": 2}),
        ("1.mp4", "2.mp4", {"alter": scenery.turned}),
    ],
)
def test_a_turn_between_files_is_not_a_new_camera(archive, first, second, how, is_later):
    archive.add(first)
    if is_later:
        archive.run()
    assert len(archive.add(second, **how).run().names) == 1
    assert archive.is_turn(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1.mp4", "2.mp4"),
        (f"ch01/{FIRST}", f"ch02/{SECOND}"),
        (f"gate/{FIRST}", f"yard/{SECOND}"),
        (f"D01_{FIRST}", f"D02_{SECOND}"),
        (FIRST, "20270102_090000.mp4"),
        ("ch01/20270101_220000_a.mp4", "ch01/20270101_220000_b.mp4"),
    ],
)
def test_other_scenes_stay_other_cameras(archive, first, second):
    assert len(archive.add(first).add(second, scene=2).run().names) == 2
    assert archive[second].join is None


def test_a_partly_covered_file_stays_with_its_camera(archive):
    assert len(archive.add("1.mp4").add("2.mp4", alter=scenery.partly_covered).run().names) == 1


def test_a_move_for_good_is_one_turn(archive):
    archive.add(FIRST).add(SECOND, scene=2).add(THIRD, scene=2).run()
    assert [archive.is_turn(name) for name in (FIRST, SECOND, THIRD)] == [False, True, False]
    assert archive[THIRD].join == Join(follows=archive.keys[SECOND])


def test_a_file_that_looks_away_is_astray_and_turning_back_is_no_news(archive):
    archive.add(FIRST).add(SECOND, scene=2).add(THIRD).run()
    assert archive[SECOND].join.astray
    assert not archive.is_turn(THIRD)


def test_a_turn_behind_a_cover_is_still_a_turn(archive):
    archive.add(FIRST).add(SECOND, alter=scenery.covered).add(THIRD, scene=2).run()
    assert len(archive.names) == 1
    assert [archive.is_turn(name) for name in (SECOND, THIRD)] == [False, True]


def test_a_turn_inside_a_file_is_not_reported_again_at_the_next(archive):
    rgb = list(pictures(0, 12, rate=RATE))
    archive.add("ch01/1.mp4", rgb=[*rgb[:-5], *map(scenery.turned, rgb[-5:])])
    archive.add("ch01/2.mp4", alter=scenery.turned).run()
    assert archive["ch01/2.mp4"].join == Join(turned=True, explained=True)


def test_a_baseline_takes_a_turned_camera_but_not_an_unrelated_view(archive):
    archive.add("normal/a.mp4").as_baseline()
    archive.add("x/1.mp4", alter=scenery.turned).add("x/2.mp4", scene=2)
    archive.add(f"y/{FIRST}").add(f"y/{SECOND}", scene=3).run()
    assert archive.names == ["normal"]
    assert archive["x/2.mp4"].note == cameras.UNMATCHED
    assert archive["x/1.mp4"].camera_id == archive[f"y/{SECOND}"].camera_id == archive.fixed[0]
    assert archive.is_turn(f"y/{SECOND}")


def test_files_follow_by_the_clock_from_run_to_run(archive):
    archive.add(FIRST).run().add(SECOND).add("20270101_220100.mp4").run()
    assert archive[SECOND].join == Join(follows=archive.keys[FIRST])
    assert archive["20270101_220100.mp4"].join is None


def test_without_a_clock_files_follow_only_if_the_picture_does(archive):
    rgb = pictures(0, 3, rate=10)
    archive.add("9.mp4", rgb=islice(rgb, 15), rate=10).add("10.mp4", rgb=rgb, rate=10)
    archive.add("11.mp4", rgb=pictures(1, 1, rate=10), rate=10).run()
    assert archive["10.mp4"].join == Join(follows=archive.keys["9.mp4"])
    assert archive["11.mp4"].join is None


def test_a_placed_recording_keeps_no_picture(archive):
    archive.add(FIRST).add(SECOND).run()
    assert len(msgspec.json.encode(archive[SECOND])) < 600
