from datetime import datetime, timedelta
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from reelsift.archive import coverage as tiling
from reelsift.archive.coverage import Stretch, stretches_of
from reelsift.store.derived import as_table

START = datetime(2024, 1, 31)
STATES = ["scanned", "damaged", "pending"]


def coverage(stretches):
    table = as_table("coverage", (stretch._asdict() for stretch in stretches))
    assert tiling.coverage(tiling.condensed(table)) == tiling.coverage(table)
    return [Stretch(**row) for row in tiling.coverage(table).to_pylist()]


def stretches(*rows, camera="yard"):
    return [
        Stretch(camera, START + timedelta(seconds=a), START + timedelta(seconds=b), state)
        for a, b, state in rows
    ]


def test_a_deleted_file_shows_and_a_seam_does_not():
    files = stretches((0, 59, "scanned"), (60, 120, "scanned"), (180, 240, "scanned"))
    assert coverage(files) == stretches(
        (0, 120, "scanned"), (120, 180, "missing"), (180, 240, "scanned")
    )


def test_one_camera_does_not_cover_for_another():
    door, yard = stretches((0, 9, "scanned"), camera="door"), stretches((0, 9, "damaged"))
    assert coverage(yard + door) == door + yard


def test_short_damage_is_never_swallowed():
    tiles = coverage(stretches_of("yard", START, 60, "partial", [(9, 9.04, True), (20, 20, True)]))
    assert [tile.state for tile in tiles] == ["scanned", "damaged"] * 2 + ["scanned"]


def test_an_unreadable_file_runs_until_the_next_begins():
    unreadable = stretches_of("yard", START, 0, "unreadable", [])
    later = stretches((600, 660, "scanned"))
    assert coverage(unreadable + later) == stretches((0, 600, "damaged")) + later


def test_an_unreadable_last_file_keeps_a_row():
    alone = stretches((0, 0, "damaged"))
    assert coverage(alone) == alone
    overlapping = stretches((0, 61, "scanned"), (60, 60, "damaged"))
    assert coverage(overlapping) == stretches((0, 61, "scanned"), (61, 61, "damaged"))


def test_pauses_are_missing_and_a_lost_tail_is_damaged():
    tiles = coverage(stretches_of("yard", START, 50, "partial", [(50, 60, True), (10, 20, False)]))
    assert tiles == stretches(
        (0, 10, "scanned"), (10, 20, "missing"), (20, 50, "scanned"), (50, 60, "damaged")
    )


def test_a_clock_that_jumps_and_returns_covers_only_what_it_showed():
    gaps = [(10, 1000, False), (1005, 15, False)]
    assert stretches_of("yard", START, 30, "complete", gaps) == stretches(
        (0, 10, "scanned"), (1000, 1005, "scanned"), (15, 30, "scanned")
    )


def test_a_pending_recording_is_never_scanned():
    for span_s in (0, 60):
        tiles = coverage(stretches_of("yard", START, span_s, "pending", []))
        assert tiles == stretches((0, span_s, "pending"))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 15), st.sampled_from(STATES))))
def test_tiles_abut_and_every_second_has_its_best_state(rows):
    given = stretches(*((start, start + length, state) for start, length, state in rows))
    tiles = coverage(given)
    assert all(a.end_time == b.start_time and a.state != b.state for a, b in pairwise(tiles))
    for second in range(80):
        time = START + timedelta(seconds=second)
        if states := [s.state for s in given if s.start_time <= time < s.end_time]:
            tiled = [t.state for t in tiles if t.start_time <= time < t.end_time]
            assert tiled == [min(states, key=STATES.index)]
