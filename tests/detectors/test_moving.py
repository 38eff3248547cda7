"""The default detector's channels for what moves."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from footage import clips_of, pictures
from reelsift import demo
from reelsift.detectors import fleeing
from reelsift.detectors.anomaly import bank, moving
from reelsift.detectors.contract import Lesson
from reelsift.features.device import CPU
from reelsift.features.motion import activity
from reelsift.store.context import Context, Regions

RATE = 10
PERSON = demo.runner(0).sprite


def clip(figures, seconds):
    return clips_of(demo.render(demo.scene(1), figures, seconds, RATE), RATE)[0]


def lesson(*seen, known_normal=True, footage_s=None):
    footage_s = footage_s or sum(each.time_s[-1] for each in seen)
    shape = (demo.HEIGHT, demo.WIDTH)
    return Lesson([*map(moving.sample, seen)], shape, footage_s, known_normal, CPU)


def worst(seen, learnt):
    scored = moving.finish(moving.measure(seen, learnt).columns, seen.time_s, learnt)
    at = scored.score.argmax()
    return scored.score[at], moving.REASONS[scored.reason[at]], scored.box[at], seen.time_s[at]


def assert_found(figure, reason, learnt, seen):
    score, why, (x, y, w, h), time_s = worst(seen, learnt)
    assert (score > 1, why) == (True, reason)
    assert x < (figure.x + 7 + figure.px_per_s * (time_s - figure.start_s)) / demo.WIDTH < x + w
    assert y < (figure.y + 18) / demo.HEIGHT < y + h
    assert w * h < 0.1


def crowd(seed, seconds=10, extra=(), pace=1.0):
    figures = [replace(f, px_per_s=f.px_per_s * pace) for f in demo.walkers(seed, seconds)]
    return clip([*figures, *extra], seconds)


@cache
def walking():
    return moving.fit(lesson(*map(crowd, (1, 2, 3))))


def test_going_against_a_one_way_stream_is_an_event():
    def stream(seed, extra=()):
        one_way = [replace(f, x=-14, px_per_s=abs(f.px_per_s)) for f in demo.walkers(seed, 20)]
        return clip([*one_way, *extra], 20)

    learnt, contrary = (
        moving.fit(lesson(stream(1), stream(2))),
        demo.Figure(PERSON, 2, 300, 140, -32),
    )
    assert worst(stream(3), learnt)[0] < 1
    assert_found(contrary, "direction", learnt, stream(3, [contrary]))
    assert worst(crowd(4, extra=[contrary]), walking())[0] < 1


def test_walking_where_nobody_does_is_an_event():
    climber = demo.Figure(PERSON, 1, 40, 8, 32)
    assert_found(climber, "place", walking(), crowd(4, extra=[climber]))


def test_one_person_in_an_empty_view_is_an_event_even_when_learnt_from():
    visitor = demo.Figure(PERSON, 5, -14, 150, 40)
    seen = clip([visitor], 30)
    assert_found(visitor, "place", moving.fit(lesson(seen, known_normal=False)), seen)


def test_a_change_in_the_look_of_everything_is_no_event():
    grey = (np.repeat(255 - p[..., 2:] // 2, 3, axis=2) for p in pictures(4, 6, rate=RATE))
    assert worst(clips_of(grey, RATE)[0], walking())[0] < 1


def test_updates_follow_the_crowd_and_never_absorb_a_nightly_runner():
    learnt, hurried = walking(), crowd(9, pace=1.7)
    assert worst(hurried, learnt)[0] > 1
    night = lesson(
        *(crowd(seed, 5, pace=1.7) for seed in (4, 5, 6)),
        crowd(7, 5, [demo.runner(1)], pace=1.7),
        footage_s=70,
    )
    learnt = moving.update(learnt, night)
    assert worst(hurried, learnt)[0] < 1
    for _ in range(7):
        learnt = moving.update(learnt, night)
    assert worst(crowd(8, extra=[demo.runner(3)]), learnt)[0] > 1
    assert len(learnt["motion.codes"]) <= bank.FILTERS


@pytest.mark.parametrize("side", ["include", "exclude"])
def test_only_the_watched_part_of_the_picture_counts(side):
    top, seen = ((0, 0), (1, 0), (1, 0.5), (0, 0.5)), clip([demo.runner(0)], 3)
    seen = replace(seen, context=Context(Regions(**{side: (top,)})))
    is_watched = side == "exclude"
    assert (worst(seen, walking())[0] > 1) == is_watched
    assert activity(seen).any() == fleeing.measure(seen, {}).columns["area"].any() == is_watched
