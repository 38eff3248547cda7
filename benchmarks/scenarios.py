"""The default detector under nuisances, and on movement that is wrong in ways other than speed.

    python benchmarks/scenarios.py DATA [--seed N] [--only nuisances|movement]

The detector was tuned with seeds 1 and 2, and its guards against nuisances on Ped2, the lawn and
the motorway. `planted.py` does the same for tampering and objects.
"""

import argparse
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import reelsift
import takes
from nuisances import NUISANCES
from processes import print_figures, warm_workers
from reelsift.evaluation.labels import read_labels
from reelsift.results.tables import Results
from visitors import Walk, deserted, visited

Piece = tuple[str, int, int | None]  # a clip, and its first and stop frames


@dataclass(frozen=True)
class Scene:
    normal: list[Piece]  # to fit on
    quiet: list[Piece]  # other footage in which nothing happens
    unused: tuple[float, float]  # where nothing ever moves
    empty: tuple[float, float]  # where someone could walk


def _whole(pattern: str, numbers: Any) -> list[Piece]:
    return [(pattern.format(number), 0, None) for number in numbers]


_PED2_TRAIN, _PED1 = "ped2/train/Train{:03}.mp4", "ped1/test/Test{:03}.mp4"
_LAWN, _INDOOR, _ROAD = (
    "umn/test/{:02}_lawn.mp4",
    "umn/test/{:02}_indoor.mp4",
    "traffic/traffic_720p.mp4",
)
SCENES = {
    "ped2": Scene(
        _whole(_PED2_TRAIN, range(1, 13)), _whole(_PED2_TRAIN, (14, 16)), (0.6, 0.09), (0.2, 0.7)
    ),
    "lawn": Scene(
        [(_LAWN.format(n), 0, 270) for n in (1, 2)],
        [(_LAWN.format(2), 270, 450)],
        (0.02, 0.9),
        (0.3, 0.6),
    ),
    "motorway": Scene([(_ROAD, 0, 425)], [(_ROAD, 425, None)], (0.1, 0.12), (0.1, 0.8)),
    "ped1": Scene(
        [(_PED1.format(n), 0, stop) for n, stop in ((1, 55), (3, 85), (11, 65), (19, 60), (35, 80))]
        + [
            (_PED1.format(n), first, None) for n, first in ((9, 52), (17, 52), (27, 126), (29, 117))
        ],
        [(_PED1.format(15), 0, 130)],
        (0.02, 0.15),
        (0.3, 0.7),
    ),
    "indoor": Scene(
        [(_INDOOR.format(n), 0, 270) for n in range(3, 9)],
        [(_INDOOR.format(4), 270, 450), (_INDOOR.format(5), 270, 450)],
        (0.78, 0.2),
        (0.25, 0.7),
    ),
}
_PED2_TEST = _whole("ped2/test/Test{:03}.mp4", range(1, 13))


def load(data: Path, piece: Piece) -> takes.Take:
    return takes.read(data / piece[0], piece[2])[piece[1] :]


def alter(data: Path, seed: int, job: tuple[Piece, list[str], Path]) -> None:
    """Write a piece under each of some nuisances, each to a folder of its own."""
    piece, names, folder = job
    take = load(data, piece)
    for name in names:
        rng = np.random.default_rng([seed, zlib.crc32(f"{name} {piece}".encode())])
        altered = NUISANCES[name](take, rng) if name in NUISANCES else take
        takes.write(folder / name / Path(piece[0]).name, altered)


def nuisances(data: Path, scratch: Path, seed: int, scheduler: str) -> dict[str, Any]:
    """Only the clock is in its baseline's footage too."""
    names, jobs = ["none", *NUISANCES], []
    sets = {name: (scene.normal, scene.quiet) for name, scene in SCENES.items()}
    sets["labelled"] = (_whole(_PED2_TRAIN, range(1, 17)), _PED2_TEST)
    for scene, (normal, scanned) in sets.items():
        jobs += [(piece, ["none", "clock"], scratch / scene / "normal") for piece in normal]
        jobs += [(piece, names, scratch / scene / "scanned") for piece in scanned]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(alter, data, seed), jobs))
    figures: dict[str, Any] = defaultdict(dict)
    for scene in sets:
        for normal, group in (("none", [n for n in names if n != "clock"]), ("clock", ["clock"])):
            baseline, out = scratch / scene / normal, scratch / scene / f"{normal}.out"
            reelsift.fit(scratch / scene / "normal" / normal, baseline, scheduler=scheduler)
            folders = [scratch / scene / "scanned" / name for name in group]
            results = reelsift.scan(folders, out, baseline=baseline, scheduler=scheduler)
            for name in group:
                judge = partial(_accuracy, data) if scene == "labelled" else _quietness
                figures[name][scene] = judge(results, name)
    return figures


def _rows(results: Results, folder: str) -> dict[str, np.ndarray]:
    rows = results.query(
        "SELECT parse_filename(path) AS file, time_s, score FROM recordings "
        f"LEFT JOIN frames USING (recording_id) WHERE path LIKE '%/{folder}/%'"
    )
    return {name: rows[name].to_numpy() for name in rows.column_names}


def _quietness(results: Results, folder: str) -> str:
    """The highest score, which is NaN if a file was not scanned, and any events' reasons."""
    reasons = [e["reason"] for e in results.events.to_pylist() if f"/{folder}/" in e["path"]]
    return " ".join([f"{_rows(results, folder)['score'].max():.2f}", *reasons])


def _accuracy(data: Path, results: Results, folder: str) -> str:
    rows = _rows(results, folder)
    frame, score = np.rint(rows["time_s"] * 30), np.nan_to_num(rows["score"])
    events = [
        (rows["file"] == label.file) & (frame >= label.first_frame) & (frame <= label.last_frame)
        for label in read_labels(data / "ped2/labels.csv")
    ]
    found = sum(score[event].max(initial=0) >= 1 for event in events)
    return f"AUC {100 * roc_auc_score(np.any(events, axis=0), score):.1f}, {found} of 12 found"


def stories(data: Path, name: str, rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
    """What it is, footage of what is usual, the take to scan, and the walk to find in it."""
    scene = SCENES[name]
    normal, quiet = [load(data, piece) for piece in scene.normal], load(data, scene.quiet[0])
    quiet = replace(quiet, numbers=quiet.numbers - quiet.numbers[0])
    walk = Walk(1, 4, *scene.unused, rightwards=True)
    yield "place", normal, visited(data, quiet, [walk]), walk

    empty, walk = partial(deserted, normal[0], rng=rng), Walk(8, 13, *scene.empty, rightwards=True)
    yield "nothing moves", [empty(10)], empty(20), None
    yield "one person", [empty(10)], visited(data, empty(20), [walk]), walk

    if name == "motorway":
        yield "direction", normal, replace(quiet, pictures=quiet.pictures[::-1]), ...
    else:
        y = scene.empty[1]
        starts_s = np.arange(-12, 60, 3) + rng.uniform(0, 1.5, 24)
        stream = [Walk(s, s + 13, 0, y + rng.uniform(-0.04, 0.04), True) for s in starts_s]
        walk = Walk(1, 7, 0.8, y, rightwards=False)
        yield "direction", [visited(data, empty(60), stream)], visited(data, empty(8), [walk]), walk


def movement(data: Path, scratch: Path, seed: int, scheduler: str) -> dict[str, Any]:
    """Each story against a baseline, and with its normal footage as the rest of the archive."""
    figures: dict[str, Any] = defaultdict(dict)
    for scene in SCENES:
        for what, normal, take, walk in stories(data, scene, np.random.default_rng(seed)):
            folder = scratch / scene / what
            for number, piece in enumerate(normal):
                takes.write(folder / f"normal/{number}.mp4", piece)
            takes.write(video := folder / "story.mp4", take)
            reelsift.fit(folder / "normal", folder / "baseline", scheduler=scheduler)
            for how, sources, options in (
                ("fitted", [video], {"baseline": folder / "baseline"}),
                ("unlabelled", [video, folder / "normal"], {"camera": "one"}),
            ):
                results = reelsift.scan(sources, folder / how, scheduler=scheduler, **options)
                events = [e for e in results.events.to_pylist() if e["path"] == str(video)]
                aspect = take.pictures.shape[2] / take.pictures.shape[1]
                verdicts = [_verdict(event, walk, aspect) for event in events]
                figures[f"{what}, {how}"][scene] = ", ".join(verdicts) or "no event"
    return figures


def _verdict(event: dict[str, Any], walk: Any, aspect: float) -> str:
    text = f"{event['reason']} {event['peak_score']:.1f}"
    if not isinstance(walk, Walk):
        return text
    place = {"x": walk.x_at(event["peak_s"], aspect), "y": walk.y}
    is_right = all(0 < place[at] - event[at] < event[side] < 0.5 for at, side in ("xw", "yh"))
    return text if is_right and walk.start_s < event["peak_s"] < walk.end_s else f"{text} elsewhere"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--only", choices=["nuisances", "movement"])
    asked = parser.parse_args()
    for part in (nuisances, movement):
        if asked.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as scratch, warm_workers() as scheduler:
                folders = asked.data.resolve(), Path(scratch).resolve()
                print_figures(part(*folders, asked.seed, scheduler))


if __name__ == "__main__":
    main()
