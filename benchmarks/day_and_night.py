"""Six generated hours of one camera, from day into night, scanned with no baseline.

python benchmarks/day_and_night.py DATA [--cache DIR] [--file-seconds S] [--seed N]

Day is Ped2's training clips, which dissolve in and out of the empty scene as the light fails. Night
is that empty scene in infrared, and once a drawn figure walks through it. Short segments are
encoded once and their packets copied in random order, so little of the footage is distinct.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

import nuisances
import reelsift
from plantings import emptied
from reelsift import demo
from takes import Take, read, write

START, FILES, FILE_S = datetime(2026, 3, 1, 18), 36, 600
LIGHTS = [1.0] * 8 + [0.7] * 2 + [0.45] * 2  # of each file, until night falls
INTRUSION_FILE = 27
NUISANCE_SHARE = 0.03  # of the segments
BY_DAY = ("exposure", "flicker", "rain", "shake", "insect")
BY_NIGHT = ("headlights", "rain", "snow", "insect", "shake")
STEP = 3  # Ped2 at 10 frames a second


def segments(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, Take]]:
    """Each with the name of the pool that it is drawn from."""
    clips = [read(path)[::STEP] for path in sorted((data / "ped2/train").glob("*.mp4"))]
    some = np.concatenate([clip.pictures[::20] for clip in clips])
    empty = np.median(some, axis=0).astype(np.uint8)
    still = Take(np.broadcast_to(empty, (100, *empty.shape)), np.arange(100) * STEP, 30)

    for light in sorted(set(LIGHTS)):
        days = []
        for clip in clips:
            ramp = (np.arange(len(clip.numbers), dtype=np.float32) / 8).clip(max=1)
            shown = np.minimum(ramp, ramp[::-1])[:, None, None, None]
            pictures = (clip.pictures * shown + empty * (1 - shown)) * np.float32(light)
            days.append(replace(clip, pictures=pictures.astype(np.uint8)))
        lull = replace(still, pictures=(still.pictures * np.float32(light)).astype(np.uint8))
        yield from ((f"{light}", take) for take in (*days, *[emptied(lull, 8, rng)] * 4))
        for name in BY_DAY:
            yield f"{light} nuisance", nuisances.NUISANCES[name](days[rng.integers(16)], rng)

    def infrared(take: Take) -> Take:
        """The nuisance switches part of the way in, so it is given a run-up."""
        pictures = np.concatenate([take.pictures[:1].repeat(160, axis=0), take.pictures])
        seen = nuisances.infrared(Take(pictures, np.arange(len(pictures)) * STEP, 30), rng)
        return replace(take, pictures=(seen.pictures[160:] * np.float32(0.6)).astype(np.uint8))

    yield from (("night", infrared(still)) for _ in range(8))
    for name in BY_NIGHT:
        yield "night nuisance", nuisances.NUISANCES[name](infrared(still), rng)
    walker = replace(demo.runner(0), px_per_s=40)
    visit = np.array(list(demo.render(empty, [walker], 10, 30 / STEP)))
    yield "intrusion", infrared(replace(still, pictures=visit))


def generate(data: Path, root: Path, file_s: float, seed: int) -> dict:
    rng, pools, used = np.random.default_rng(seed), {}, {}
    for number, (pool, take) in enumerate(segments(data, rng)):
        path = write(root / f"segments/{number}.mp4", take)
        pools.setdefault(pool, []).append((path, len(take.numbers) * STEP / 30))
    (root / "archive").mkdir(exist_ok=True)
    facts = {}
    for number in range(FILES):
        start, chosen, length_s = START + timedelta(0, number * FILE_S), [], 0.0
        usual = f"{LIGHTS[number]}" if number < len(LIGHTS) else "night"
        while True:
            pool = f"{usual} nuisance" if rng.uniform() < NUISANCE_SHARE else usual
            if number == INTRUSION_FILE and length_s > file_s / 3 and "intrusion" not in facts:
                pool, facts["intrusion"] = "intrusion", str(start + timedelta(0, length_s))
            path, seconds = pools[pool][rng.integers(len(pools[pool]))]
            chosen.append((path, length_s))
            used[path], length_s = seconds, length_s + seconds
            if length_s >= file_s:
                break
        _join(chosen, root / f"archive/{start:%Y%m%d_%H%M%S}.mp4", file_s)
    return facts | {"distinct_s": round(sum(used.values()))}


def _join(parts: list[tuple[Path, float]], path: Path, seconds: float) -> None:
    with av.open(path, "w") as joined:
        stream = None
        for part, at_s in parts:
            with av.open(part) as video:
                stream = stream or joined.add_stream_from_template(video.streams.video[0])
                for packet in (p for p in video.demux(video=0) if p.size):
                    shift = round(Fraction(at_s) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    if packet.is_keyframe and packet.pts * packet.time_base >= seconds - 1:
                        return
                    packet.stream = stream
                    joined.mux(packet)


def figures(data: Path, cache: Path, output: Path, file_s: float, seed: int) -> dict:
    root = cache / f"{file_s:g}-{seed}"
    if not (note := root / "facts.json").exists():
        facts = generate(data, root, file_s, seed)
        note.write_text(json.dumps(facts))
    facts = json.loads(note.read_text())
    results = reelsift.scan(root / "archive", output)
    events = results.events.sort_by([("peak_score", "descending")]).to_pylist()
    intrusion = datetime.fromisoformat(facts["intrusion"])
    is_it = [-2 < (event["start_time"] - intrusion).total_seconds() < 10 for event in events]
    hours = sum(results.recordings["duration_s"].to_pylist()) / 3600
    return {
        "hours": round(hours, 2),
        "distinct_minutes": round(facts["distinct_s"] / 60, 1),
        "cameras": results.summary.cameras,
        "intrusion_rank": is_it.index(True) + 1 if any(is_it) else None,
        "false_events_an_hour": round(is_it.count(False) / hours, 2),
        "top": [f"{e['start_time']:%T} {e['reason']} {e['peak_score']:.1f}" for e in events[:10]],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the generated footage")
    parser.add_argument("--file-seconds", type=float, default=FILE_S, help="of each ten minutes")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        cache, output = options.cache or Path(scratch), Path(scratch, "results")
        found = figures(options.data, cache, output, options.file_seconds, options.seed)
    print(json.dumps(found, indent=2))
