"""What happens to a scene as a whole: tampering, views, objects and hours.

The moving channels are stood in for, so that minutes of footage at two frames a second are quick.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import scenery
from footage import frames_of, pictures
from reelsift import demo
from reelsift.detectors import anomaly
from reelsift.detectors.anomaly import descriptors, moving
from reelsift.detectors.anomaly.normal import Normal
from reelsift.detectors.contract import Lesson, Measured, Scored
from reelsift.detectors.events import find_events
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.store.context import Context, Regions
from reelsift.store.joins import Join

RATE, SHAPE = 2, (demo.HEIGHT, demo.WIDTH)
DETECTOR = anomaly.DETECTOR


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    """Learns the mean grey of its samples, and scores a hundredth of the distance from it."""

    def greys(clip):
        return clip.grey[clip.core].mean(axis=(1, 2))

    def fit(lesson):
        seen = np.concatenate([[], *(each["grey"] for each in lesson.samples)])
        return {"grey": seen, "updates": np.array(0)}

    def measure(clip, learnt):
        usual = np.median(learnt["grey"]) if len(learnt["grey"]) else greys(clip)
        return Measured({"off": abs(greys(clip) - usual)}, np.zeros((len(greys(clip)), 30, 45)))

    def finish(columns, time_s, learnt):
        count = len(time_s)
        return Scored(columns["off"] / 120, np.zeros(count, int), np.full((count, 4), np.nan))

    monkeypatch.setattr(moving, "sample", lambda clip: {"grey": greys(clip)})
    monkeypatch.setattr(moving, "fit", fit)
    monkeypatch.setattr(moving, "update", lambda old, _: {**old, "updates": old["updates"] + 1})
    monkeypatch.setattr(moving, "measure", measure)
    monkeypatch.setattr(moving, "finish", finish)
    monkeypatch.setattr(descriptors, "describe", lambda *_: None)


@cache
def walking(seconds=20, seed=1):
    return list(pictures(seed, seconds, rate=RATE))


def altered(rgb, alter, start_s, end_s=np.inf):
    return [alter(p) if start_s <= n / RATE < end_s else p for n, p in enumerate(rgb)]


def noisy(rgb, seed=0):
    rng = np.random.default_rng(seed)
    return [p.clip(4, 250) - 4 + rng.integers(9, size=(*SHAPE, 1), dtype=np.uint8) for p in rgb]


def with_clock(rgb, every=1):
    """Black and white strokes, of which the last few change."""
    rgb = [picture.copy() for picture in rgb]
    for number, picture in enumerate(rgb):
        strokes = [np.random.default_rng(s).integers(2, size=(4, 4, 1)) for s in range(10)]
        strokes[-1] = np.random.default_rng(99 + number // every).integers(2, size=(4, 4, 1))
        picture[4:16, 8:128] = np.hstack(strokes).repeat(3, axis=0).repeat(3, axis=1) * 255
    return rgb


def cut(rgb, context=None):
    frames = frames_of(rgb, np.arange(len(rgb)) / RATE)
    return clips.cut(frames, SHAPE, DETECTOR.lead_in_s, DETECTOR.lead_out_s, CPU, None, context)


def lesson(*footage, known_normal=False):
    samples = [DETECTOR.learning.sample(clip) for rgb in footage for clip in cut(rgb)]
    return Lesson(samples, SHAPE, sum(map(len, footage)) / RATE, known_normal, CPU)


def learn(*footage, known_normal=False):
    return DETECTOR.learning.fit(lesson(*footage, known_normal=known_normal))


def score(rgb, learnt, context=None):
    parts = [DETECTOR.measure(clip, learnt).columns for clip in cut(rgb, context)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return DETECTOR.finish(columns, np.arange(len(rgb)) / RATE, learnt)


def events(rgb, learnt=None, context=None):
    scored, frame = score(rgb, learnt or learn(rgb), context), np.arange(len(rgb))
    rows = {"frame": frame, "time_s": frame / RATE, "score": scored.score, "stretch": 0 * frame}
    rows["reason"] = np.array(DETECTOR.reasons)[scored.reason]
    return find_events(rows | dict(zip("xywh", scored.box.T, strict=True)))


def told(*args, **options):
    return [(e.reason, round(e.start_s), round(e.end_s + 0.1)) for e in events(*args, **options)]


TAMPERINGS = [scenery.covered, scenery.blinded, scenery.defocused, scenery.turned]


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize("alter", TAMPERINGS)
def test_tampering_is_one_event_for_its_whole_stretch_under_a_clock(alter, has_baseline):
    rgb = with_clock(altered(walking(), alter, 4, 12))
    learnt = learn(with_clock(walking(8, 2)), known_normal=True) if has_baseline else None
    assert told(rgb, learnt) == [(alter.__name__, 4, 12)]


@pytest.mark.parametrize("alter", TAMPERINGS[:3])
def test_tampered_files_teach_nothing_though_they_are_most_of_the_archive(alter):
    spoilt = list(map(alter, walking(12)))
    learnt = learn(walking(8, 2), spoilt)
    assert told(spoilt, learnt) == [(alter.__name__, 0, 12)]
    assert [len(bank["grey"]) for bank in Normal.of(learnt).moving] == [8 * RATE]


@pytest.mark.parametrize("is_noise", [False, True])
def test_a_scene_with_no_fixed_features_is_learnt_and_not_taken_for_tampering(is_noise):
    plain = np.full((*SHAPE, 3), 140, np.uint8)
    rgb = list(demo.render(plain, demo.walkers(1, 15), 15, RATE))
    if is_noise:
        rgb = list(np.random.default_rng(0).integers(256, size=(30, *SHAPE, 3), dtype=np.uint8))
    learnt = learn(rgb)
    assert len(Normal.of(learnt).moving[0]["grey"]) > len(rgb) / 2
    assert not told(rgb, learnt)


def test_a_black_picture_is_covered_even_if_the_camera_never_showed_more():
    assert told(with_clock([scenery.covered(demo.scene(1))] * 8)) == [("covered", 0, 4)]


def test_a_partial_cover_is_boxed():
    rgb = altered(walking(), scenery.partly_covered, 4, 12)
    (event,) = events(rgb)
    assert (event.reason, event.x, event.w) == ("covered", 0, pytest.approx(2 / 3, abs=0.13))


def test_tampering_is_seen_outside_the_regions():
    corner = Context(Regions(include=(((0, 0), (0.1, 0), (0.1, 0.1), (0, 0.1)),)))
    assert told(altered(walking(), scenery.covered, 4, 12), context=corner) == [("covered", 4, 12)]


def test_a_change_of_exposure_is_neither_an_event_nor_a_view():
    rgb = altered(walking(80), scenery.dimmed, 40)
    learnt = learn(rgb)
    assert len(Normal.of(learnt).views) == 1
    assert not told(rgb, learnt)


def test_a_flash_is_not_tampering():
    assert "blinded" not in [e.reason for e in events(altered(walking(), scenery.blinded, 10, 11))]


def test_infrared_is_a_view_of_its_own_and_no_event():
    rgb = altered(walking(80), scenery.infrared, 40)
    learnt = learn(rgb)
    assert [len(bank["grey"]) for bank in Normal.of(learnt).moving] == [40 * RATE] * 2
    assert score(rgb, learnt).score.max() < 0.02
    assert not told(rgb, learn(walking(8, 2), known_normal=True))


def test_a_move_for_good_is_one_short_event():
    assert told(altered(walking(40), scenery.turned, 20)) == [("turned", 20, 22 + 1)]


def test_a_turn_between_files_is_told_at_the_start_of_the_second():
    turned = Join(turned=True)
    assert told(walking(), context=Context(join=turned)) == [("turned", 0, 3)]
    assert told(walking(), context=Context(join=Join(astray=True))) == [("turned", 0, 20)]
    assert not told(walking(), context=Context(join=Join(turned=True, explained=True)))


def test_an_update_keeps_its_views_and_adds_only_one_that_has_come_to_stay():
    old, moved = learn(walking(8, 2)), list(map(scenery.turned, walking()))
    glimpsed = DETECTOR.learning.update(old, lesson(walking(), moved[:6]))
    assert [bank["updates"] for bank in Normal.of(glimpsed).moving] == [1]
    assert told(moved, glimpsed) == [("turned", 0, 20)]
    stayed = DETECTOR.learning.update(glimpsed, lesson(moved))
    assert [bank["updates"] for bank in Normal.of(stayed).moving] == [1, 0]
    assert told(moved, stayed) == told(walking(), stayed) == []


def test_a_baseline_with_no_views_scores_and_gains_one_by_an_update():
    old = {"grey": np.array([100.0]), "updates": np.array(0)}
    assert 0 < score(walking(), old).score.min() < 1
    new = Normal.of(DETECTOR.learning.update(old, lesson(walking())))
    assert (len(new.views), new.moving[0]["updates"]) == (1, 1)


@pytest.mark.parametrize("is_busy", [True, False])
def test_a_busy_or_noisy_picture_that_stops_dead_is_frozen_though_its_clock_runs(is_busy):
    rgb = walking() if is_busy else noisy([demo.scene(1)] * 40)
    assert told(with_clock(altered(rgb, lambda _: rgb[12], 6, 14))) == [("frozen", 6, 14)]


def test_a_dead_file_is_frozen_only_for_a_camera_whose_noise_never_vanishes():
    still = [demo.scene(1)] * 16
    assert told(still, learn(noisy(still), known_normal=True)) == [("frozen", 0, 8)]
    assert not told(still, learn(noisy(still), still, known_normal=True))
    assert not told(still, learn(noisy(walking()), known_normal=True))
    assert not told(still)


def test_repeated_frames_and_a_scene_that_empties_are_not_frozen():
    assert not told([picture for picture in noisy(walking(10)) for _ in range(2)])
    visitor = replace(demo.runner(0), x=100, px_per_s=30, lasts_s=5)
    assert not told(list(demo.render(demo.scene(1), [visitor], 12, RATE)))


def with_bags(*bags, seconds=24):
    return list(pictures(1, seconds, extra=bags, rate=RATE))


@pytest.mark.parametrize(
    ("bag", "reason"), [(scenery.bag(8), "left"), (scenery.bag(0, 8), "removed")]
)
def test_an_object_left_or_removed_among_walkers_has_its_reason_time_and_box(bag, reason):
    (event,) = events(with_bags(bag))
    assert (event.reason, event.start_s) == (reason, pytest.approx(8, abs=1))
    assert (event.x, event.y, event.w, event.h) == pytest.approx(scenery.BAG, abs=0.02)


def test_an_object_that_is_fetched_again_is_one_event_or_if_soon_none():
    assert [e.reason for e in events(with_bags(scenery.bag(8, 14), seconds=40))] == ["left"]
    assert not told(with_bags(scenery.bag(8, 6)))


def test_an_object_outside_the_regions_is_not_told():
    top = Context(Regions(include=(((0, 0), (1, 0), (1, 0.5), (0, 0.5)),)))
    assert not told(with_bags(scenery.bag(8)), context=top)


def test_shade_a_lamp_slow_digits_and_a_swaying_person_are_not_objects():
    y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
    shade = 1 - 0.4 * ((abs(y - 150) < 20) & (abs(x - 180) < 30))
    lamp = 1 + 0.5 * np.exp(-((y - 150) ** 2 + (x - 180) ** 2) / 400)
    for light in (shade[..., None], lamp[..., None]):
        assert not told(
            altered(walking(24), lambda p, by=light: np.uint8((p * by).clip(0, 255)), 8)
        )
    assert not told(with_clock(walking(24), every=24))
    sway = 180 + np.random.default_rng(0).normal(0, 1, 32)
    poses = [
        demo.Figure(demo.runner(0).sprite, 8 + n / 2, at, 150, 0, 0.5) for n, at in enumerate(sway)
    ]
    assert not told(with_bags(*poses))


def test_a_place_where_things_park_all_the_time_is_not_told():
    parking = with_bags(*(scenery.bag(at_s, 12) for at_s in (12, 36)), seconds=62)
    assert not told(parking)
    assert not told(with_bags(scenery.bag(8)), learn(parking, known_normal=True))


def test_what_is_found_does_not_depend_on_how_the_footage_is_cut(monkeypatch):
    rgb = altered(with_bags(scenery.bag(3), seconds=40), scenery.infrared, 30)
    rgb = altered(altered(rgb, scenery.covered, 16, 19), lambda _: rgb[48], 24, 28)
    whole = events(rgb, learnt := learn(rgb))
    assert [event.reason for event in whole] == ["left", "covered", "frozen"]
    monkeypatch.setattr(clips, "CORE_FRAMES", 7)
    assert events(rgb, learnt) == whole
