"""Tampering, objects and a visit at 03:00, planted in real scenes, with and without a baseline.

python benchmarks/planted.py DATA [--scenes NAME...] [--seed N] [--keep DIR]

An event is right if it is the only one in its stretch, with the right reason, time and box. The
scenes are short, so a baseline's day footage is also what the events are planted in. The detector
was tuned on all five scenes, with seeds below 100.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import reelsift
from plantings import SCENES, TAMPERINGS, WHOLE, Box, emptied, ordinary, tampered, with_bag
from takes import Take, write

DAY = datetime(2026, 3, 1)
SLACK_S = 2.0


@dataclass(frozen=True)
class Planted:
    kind: str
    reason: str
    start: datetime
    seconds: float
    box: Box | None = WHOLE


def plant(data: Path, root: Path, seed: int, numbered: tuple[int, str]) -> list[Planted]:
    """Write a scene's normal footage and its cases, each case as a channel on a day of its own."""
    number, scene = numbered
    rng, ground = np.random.default_rng([seed, *scene.encode()]), SCENES[scene].ground
    footage, found = ordinary(data, scene, 48, step=3), []
    cases = iter(range(number * 20 + 1, number * 20 + 21))

    def some(seconds: float) -> Take:
        """Never twice the same, as copies would be one recording."""
        count = round(seconds * footage.rate / 3)
        take = footage[rng.integers(len(footage.numbers) - count + 1) :][:count]
        pictures = take.pictures.copy()
        pictures[:, :4, :4] = rng.integers(256, size=3)
        return replace(take, pictures=pictures, numbers=take.numbers - take.numbers[0])

    def save(folder: str, take: Take, start: datetime) -> None:
        write(root / folder / f"{start:%Y%m%d_%H%M%S}.mp4", take)

    def case() -> tuple[str, datetime]:
        channel = next(cases)
        return f"archive/ch{channel}", DAY + timedelta(days=2 * channel, hours=12)

    def day_and_night(folder: str, midnight: datetime) -> None:
        for hour in (1, 2, 3, 4, 10, 11, 12, 13, 14):
            take = some(4) if hour > 9 else emptied(footage, 2, rng)
            save(folder, take, midnight + timedelta(hours=hour))

    day_and_night(f"normal/{scene}", DAY)
    for reason in TAMPERINGS:
        (folder, noon), at_s, seconds = case(), rng.uniform(3, 5), rng.uniform(3, 6)
        save(folder, tampered(some(14), reason, at_s, at_s + seconds, rng), noon)
        found.append(Planted(reason, reason, noon + timedelta(0, at_s), seconds))

    folder, start = case()
    for reason in [None, *(each for how in TAMPERINGS for each in (how, None))]:
        save(folder, tampered(some(4), reason, 0, 4, rng) if reason else some(4), start)
        found += [Planted(f"{reason}, a whole file", reason, start, 4)] if reason else []
        start += timedelta(0, 4)

    for kind, at_s in (("left", 5), ("removed", 8), ("left, at the end of a file", 14)):
        (folder, noon), at_s, reason = case(), at_s + rng.uniform(), kind.partition(",")[0]
        span_s = (at_s, np.inf) if reason == "left" else (0, at_s)
        take, box = with_bag(some(20 if kind == reason else 30), ground, *span_s, rng)
        if kind != reason:
            save(folder, take[take.time_s >= 18], noon + timedelta(0, 18))
            take, at_s = take[take.time_s < 18], 18
        save(folder, take, noon)
        found.append(Planted(kind, reason, noon + timedelta(0, at_s), 10, box))

    folder, noon = case()
    day_and_night(folder, noon - timedelta(hours=12))
    save(folder, some(5), visit := noon + timedelta(hours=15))
    return [*found, Planted("hour", "hour", visit, 5, None)]


def judged(planted: list[Planted], events: list[dict]) -> dict:
    right, wrong, claimed = Counter(), [], set()
    for each in planted:
        own = [e for e in events if _offsets(e, each)[0] < each.seconds - 0.5 and _reaches(e, each)]
        claimed |= {event["event_id"] for event in own}
        faults = list(_faults(each, own[0])) if len(own) == 1 else [f"{len(own)} events"]
        right[each.kind] += not faults
        wrong += [f"{each.kind} at {each.start:%F}: {', '.join(faults)}"] if faults else []
    totals = Counter(each.kind for each in planted)
    return {
        "right": {kind: f"{right[kind]} of {totals[kind]}" for kind in totals},
        "wrong": wrong,
        "other_events": Counter(e["reason"] for e in events if e["event_id"] not in claimed),
    }


def _offsets(event: dict, planted: Planted) -> tuple[float, float]:
    start_s = (event["start_time"] - planted.start).total_seconds()
    return start_s, start_s + event["end_s"] - event["start_s"]


def _reaches(event: dict, planted: Planted) -> bool:
    return _offsets(event, planted)[1] > 0.5


def _faults(planted: Planted, event: dict) -> Iterator[str]:
    start_s, end_s = _offsets(event, planted)
    if event["reason"] != planted.reason:
        yield f"reason {event['reason']}"
    if max(abs(start_s), abs(end_s - planted.seconds)) > SLACK_S:
        yield f"from {start_s:.1f} s to {end_s:.1f} s"
    if planted.box:
        ours, theirs = np.array([event[side] for side in "xywh"]), np.array(planted.box)
        low, high = (
            np.maximum(ours[:2], theirs[:2]),
            np.minimum(*(b[:2] + b[2:] for b in (ours, theirs))),
        )
        shared = (high - low).clip(0).prod()
        if shared < 0.3 * (ours[2:].prod() + theirs[2:].prod() - shared):
            yield "box"


def figures(data: Path, scenes: list[str], seed: int, root: Path) -> dict:
    with ProcessPoolExecutor() as pool:
        planted = list(chain(*pool.map(partial(plant, data, root, seed), enumerate(scenes))))
    reelsift.fit(root / "normal", root / "baseline")
    found = {}
    for name, baseline in (("with_a_baseline", root / "baseline"), ("with_none", None)):
        results = reelsift.scan(root / "archive", root / name, baseline=baseline)
        found[name] = judged(planted, results.events.to_pylist())
        found[name]["cameras"] = results.summary.cameras
        found[name]["unscanned_s"] = results.summary.unscanned_s
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--scenes", nargs="+", choices=SCENES, default=["ped1", "indoor", "motorway"]
    )
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a new folder for the footage and the results")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        print(json.dumps(figures(options.data, options.scenes, options.seed, root), indent=2))
