"""Which hours a camera is taken to be still at."""

import numpy as np
import pytest

from reelsift.detectors.anomaly import hours

HOUR, DAY = 3600, 86400
BURGLAR_S = 3 * HOUR + 600


def still_hours(clock_s, is_moving, known_normal=False):
    learnt = hours.fit([hours.observe(clock_s, is_moving * 0.01)], known_normal)
    return set(np.flatnonzero(hours.is_still(np.arange(0.5, 24) * HOUR, learnt)))


def sampled(days=1, count=300):
    return (np.arange(count) + 0.5) * days * DAY / count


def by_day(clock_s):
    return (clock_s % DAY >= 8 * HOUR) & (clock_s % DAY < 18 * HOUR)


@pytest.mark.parametrize("days", [1, 7, 31])
@pytest.mark.parametrize("rate", [0.2, 0.9])
def test_the_night_is_still_though_the_burglar_is_in_the_sample(days, rate):
    clock_s = sampled(days)
    is_moving = by_day(clock_s) & (np.random.default_rng(days).uniform(size=300) < rate)
    is_moving[np.abs(clock_s - BURGLAR_S).argmin()] = True
    still = still_hours(clock_s, is_moving)
    assert 3 in still
    assert not still & set(range(8, 18))


@pytest.mark.parametrize("count", [24, 60, 300])
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_movement_at_random_times_seldom_leaves_an_hour_still_by_chance(count, rate):
    draws = np.random.default_rng(0).uniform(size=(60, count)) < rate
    assert sum(bool(still_hours(sampled(1, count), each)) for each in draws) <= 2


def test_hours_that_were_never_sampled_are_unknown():
    clock_s = np.array([1, 2, 4, 10, 11, 12, 13]) * HOUR + 60.0
    assert still_hours(clock_s, by_day(clock_s), known_normal=True) == {1, 2, 4}


def test_a_round_made_every_night_is_normal():
    clock_s = sampled(7, 301)
    is_moving = by_day(clock_s) | (clock_s % DAY // HOUR == 2)
    still = still_hours(clock_s, is_moving)
    assert 2 not in still
    assert {0, 4, 22} <= still


def test_an_update_adds_to_what_was_observed():
    clock_s = sampled()
    night, day = (clock_s[rows] for rows in (~by_day(clock_s), by_day(clock_s)))
    old = hours.fit([hours.observe(night, 0 * night)], False)
    assert not old["still"].any()
    assert hours.fit([old, hours.observe(day, 0 * day + 0.01)], False)["still"][3]
