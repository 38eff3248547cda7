from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reelsift.archive.clock import Clock, Start
from reelsift.errors import UsageError

THEN = datetime(2024, 1, 31, 14, 25, 30)
HOUR = timedelta(hours=1)
BERLIN = Clock("Europe/Berlin")
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "path",
    [
        "ch01_20240131142530.mp4",
        "192.168.1.64_01_20240131142530000.mp4",
        "NVR_ch1_main_20240131142530_20240131150000.dav",
        "/2023-05-05/2024-01-31/001/dav/14/14.25.30-14.30.00[M][0@0][0].dav",
        r"D:\2024\01\31\14-25-30.mp4",
        "RecM02_DST20240131_142530_142601_0_800_800_033C820000_61B6F0.mp4",
        "/20240131_140000_1A2B_ACCC8E123456/20240131_14/20240131_142530_9F3C.mkv",
        "Front Door - 1-31-2024, 2.25.30pm.mp4",
        "Cam1.20240131_142530.bvr",
        "2024_0131_142530_001F.MP4",
        "NO20240131-142530-0100.MP4",
        "20240131_142530_Zone1.mp4",
        "REC_2024_01_31_14_25_30_F.MP4",
        "2024-01-31_14-25-30-front.mp4",
        "2024-01-31 at 2.25.30 PM.mov",
        "2024-01-31T14:25:30.mkv",
        "2024-01-31_14h25m30s.mkv",
        "31.01.2024 14.25.30.avi",
        "31012024_142530.avi",
    ],
)
def test_recorder_names_give_local_time(path):
    assert Clock().start(path, None) == Start(THEN, "name", "recorder")
    assert BERLIN.start(path, None) == Start(THEN - HOUR, "name", "utc")


@pytest.mark.parametrize(
    "path",
    [
        "/recordings/2024-01-31/14/garden/25.30.mp4",
        "Cam1.20240131_142530Z.bvr",
        "2024-01-31T06_25_30-0800.mp4",
        "2024-01-31T19:55:30+05:30.mp4",
        "Door 1-31-2024, 16.25.30 GMT+2 - 1-31-2024, 16.30.00 GMT+2.mp4",
        "Door 1-31-2024, 04.25.30 GMT-10.mp4",
        "garden-1706711130.mp4",
        "1706711130000_1706711190000.mp4",
    ],
)
def test_names_that_state_their_zone_are_not_shifted_by_the_recorders(path):
    assert BERLIN.start(path, None) == Start(THEN, "name", "utc")


@pytest.mark.parametrize(
    "path",
    [
        "Test001.mp4",
        "ch01_00000000123000000.mp4",
        "SN1706711130.mp4",
        "1234567890.mp4",
        "9f20240131142530ab77c1d2e3f4a5b6.mp4",
        "20240131-1425-4000-8000-170671113000.mp4",
        "20241331_142530.mp4",
        "19700101_000012.mp4",
        "20240131_0001.mp4",
        "/2024-01-31/000123.mp4",
        "/export_20240131_142530/cam1.mp4",
    ],
)
def test_serials_hashes_and_export_folders_are_not_dates(path):
    assert Clock().start(path, None).time is None


def test_the_name_wins_and_a_container_that_disagrees_is_noted():
    start = BERLIN.start("20240131_142530.mp4", datetime(2024, 3, 1, tzinfo=UTC))
    assert (start.time, start.source) == (THEN - HOUR, "name")
    assert "2024-03-01" in start.note


@pytest.mark.parametrize("created", [THEN, THEN - HOUR])
def test_a_container_in_utc_or_local_time_agrees(created):
    assert BERLIN.start("20240131_142530.mp4", created).note is None


def test_the_container_is_the_last_resort_and_is_flagged_without_a_zone():
    assert BERLIN.start("a.mp4", THEN) == Start(THEN, "container", "utc")
    start = Clock().start("a.mp4", THEN)
    assert (start.time, start.basis) == (THEN, "recorder")
    assert "--time-zone" in start.note


@pytest.mark.parametrize("year", [1, 1904, 1970])
def test_placeholder_dates_are_unknown(year):
    assert BERLIN.start("a.mp4", datetime(year, 1, 1, tzinfo=UTC)).time is None


@pytest.mark.parametrize("path", ["02-03-2024_14-25-30.mp4", "240302_142530_001.mp4"])
def test_the_order_of_a_date_is_never_guessed(path):
    start = Clock().start(path, None)
    assert start.time is None
    assert "--name-pattern" in start.note


def test_only_a_container_that_agrees_settles_day_and_month():
    march = datetime(2024, 3, 2, 14, 25, 30)
    assert Clock().start("02-03-2024_14-25-30.mp4", march).time == march
    assert Clock().start("02-03-2024_14-25-30.mp4", THEN).time is None


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("%y%m%d_%H%M%S", "/230101_000000/FILE240131_142530_240131_150000.mp4"),
        ("%Y%m%d/%H/*/%M.%S", "/a/20240131/14/yard/25.30.mp4"),
        ("%d %b %Y (%I.%M.%S %p)", "31 Jan 2024 (2.25.30 PM).mp4"),
        ("%Y%j-%H%M%S-%H%M%S", "2024031-142530-150000.mp4"),
        ("%F %T", "2024-01-31 14:25:30.mp4"),
        ("SN%s", "SN1706711130.mp4"),
    ],
)
def test_a_pattern_is_found_anywhere_in_the_path(pattern, path):
    assert Clock("UTC", pattern).start(path, None) == Start(THEN, "pattern", "utc")


def test_a_path_that_the_pattern_misses_falls_back_and_says_so():
    start = Clock(name_pattern="%d.%m.%Y").start("20240131_142530.mp4", None)
    assert (start.time, start.source) == (THEN, "name")
    assert "--name-pattern" in start.note


def test_a_fast_clock_is_set_back_but_typed_times_are_not():
    clock = Clock(offset_s=3600)
    assert clock.start("20240131_142530.mp4", THEN) == Start(THEN - HOUR, "name", "recorder")
    assert clock.parse(THEN) == THEN


def test_the_repeated_hour_is_noted_and_settled_by_the_container():
    first = datetime(2024, 10, 27, 0, 30)
    assumed = BERLIN.start("20241027_023000.mp4", None)
    assert assumed.time == first
    assert "assumed" in assumed.note
    assert BERLIN.start("20241027_023000.mp4", first + HOUR).time == first + HOUR


def test_the_skipped_hour_continues_winter_time():
    start = BERLIN.start("20240331_023000.mp4", None)
    assert start.time == datetime(2024, 3, 31, 1, 30)
    assert "skips" in start.note


@pytest.mark.parametrize("text", ["2024-01-31", " 2024-01-31 0:00", "2024-01-30T23:00Z"])
def test_typed_times_are_in_the_zone_unless_they_have_an_offset(text):
    assert BERLIN.parse(text) == datetime(2024, 1, 30, 23)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Clock("Berlin"), "--time-zone"),
        (lambda: Clock("Europe"), "--time-zone"),
        (lambda: Clock(""), "--time-zone"),
        (lambda: Clock(name_pattern="%H%M"), "whole date"),
        (lambda: Clock(name_pattern="%Y%m%d%Q"), "%Q"),
        (lambda: Clock(name_pattern="%Y%m%d%I"), "%p"),
        (lambda: Clock(offset_s=float("nan")), "--clock-offset"),
        (lambda: Clock().parse("01/02/2024"), "2024-01-31"),
        (lambda: Clock().parse("2024-01-31T12:00+01:00"), "--time-zone"),
        (lambda: BERLIN.parse("2024-10-27 02:30"), r"\+02:00.*\+01:00"),
    ],
)
def test_wrong_usage_names_the_fix(attempt, message):
    with pytest.raises(UsageError, match=message):
        attempt()


@seeded
@given(
    st.sampled_from(["America/New_York", "Europe/Berlin", "Australia/Lord_Howe"]),
    st.sampled_from([(3, 10, 7), (3, 31, 1), (4, 6, 15), (10, 27, 1), (11, 3, 6)]),
    st.integers(-5400, 5400),
)
def test_instants_around_a_clock_change_survive_naming_and_showing(zone, change, after_s):
    time = datetime(2024, *change) + timedelta(seconds=after_s)
    clock, local = Clock(zone), time.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
    assert clock.start(f"{local:%Y%m%d_%H%M%S}.mp4", time).time == time
    assert clock.parse(clock.show(time)) == time


@seeded
@given(st.uuids(), st.binary(min_size=16, max_size=32))
def test_random_identifiers_have_no_time(uuid, digest):
    assert Clock().start(f"{uuid}_{digest.hex()}.mp4", None).time is None
