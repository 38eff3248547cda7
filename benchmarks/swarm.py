"""What the particle swarm gains over random hash functions, as a Markdown table.

python benchmarks/swarm.py DATA

Only the hash functions change from seed to seed. Both detectors see motion alone.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np

from reelsift.archive.cameras import working_shape
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import MOTION, sampled_speeds, speeds
from reelsift.detectors.contract import Lesson
from reelsift.detectors.lshf import filters
from reelsift.evaluation.labels import read_labels, within
from reelsift.evaluation.roc import auc
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from reelsift_kernels import lsh, swarm

SEEDS = range(5)
SCENES = {"ped2": "train", "ped1": "test"}  # the folder to fit on: `test` counts as unlabelled
HASHES = {"random": lsh.random_planes, "swarm": swarm.search_planes}


def whole_clips(folder: Path) -> Iterator[tuple[str, clips.Clip]]:
    """Each file as one clip, as these are all short."""
    for path in sorted(folder.glob("*.mp4")):
        index = build_index(path)
        (shard,) = plan(index, 3600, 0, 0)
        shape = working_shape(index.width, index.height)
        (clip,) = clips.cut(read(path, shard), shape, 0, 0, CPU, None)
        yield path.name, clip


def lesson_from(folder: Path) -> Lesson:
    samples, footage_s = [], 0.0
    for _, clip in whole_clips(folder):
        samples.append(sampled_speeds(clip))
        footage_s += clip.time_s[-1]
    return Lesson(samples, clip.grey.shape[1:], footage_s, folder.name == "train", CPU)


def fit(detector: str, lesson: Lesson, hashes: str, seed: int) -> dict:
    def planes(points, bits, _):
        drawn = points[: filters.SWARM_CELLS]
        return HASHES[hashes](drawn, bits, np.random.default_rng(seed))

    with (
        mock.patch.object(lsh, "random_planes", planes),
        mock.patch.object(swarm, "search_planes", planes),
    ):
        if detector == "lshf":
            return filters.fit(lesson)
        return bank.fit(MOTION, lesson)


def scan(detector: str, clip: clips.Clip, learnt: dict) -> tuple[np.ndarray, np.ndarray]:
    """Frame scores, and for each moving cell whether its own bucket dismisses it as ordinary."""
    cells, known = speeds(clip, clip.core_frames), bank.filters_of(learnt, np)
    points = MOTION.embed(cells.at[:, 1:], cells.features, learnt)
    if detector == "lshf":
        maps = filters.measure(clip, learnt)
        response, which = lsh.responses(points, known, float(learnt["least_radius"]))
        is_own = known.codes[which] == lsh.hash_codes(points, known.planes)
        dismissed = is_own & (response <= learnt["ordinary"])
    else:
        maps = bank.measure(MOTION, cells, learnt, clip.watched.shape)[0]
        dismissed = np.ones(len(points), bool)
        dismissed[lsh.undismissed(points, known, float(learnt["floor"]))] = False
    return bank.frame_scores(maps.max(axis=(1, 2)), clip.time_s, learnt), dismissed


def rows(scene: Path, taught_by: str) -> Iterator[str]:
    lesson, labels = lesson_from(scene / taught_by), read_labels(scene / "labels.csv")
    tests = dict(whole_clips(scene / "test"))
    anomalous = np.concatenate(
        [within(c.core_frames, (a for a in labels if a.file == name)) for name, c in tests.items()]
    )
    for detector in ("lshf", "anomaly"):
        for hashes in HASHES:
            figures = []
            for seed in SEEDS:
                learnt = fit(detector, lesson, hashes, seed)
                scans = (scan(detector, clip, learnt) for clip in tests.values())
                scores, dismissed = map(np.concatenate, zip(*scans, strict=True))
                figures.append((auc(anomalous, scores), dismissed.mean(), len(learnt["codes"])))
            aucs, shares, sizes = np.array(figures).T
            yield (
                f"| {scene.name} | `{detector}` | {hashes} | {100 * aucs.mean():.2f} "
                f"| {100 * aucs.std(ddof=1):.2f} | {shares.mean():.0%} | {sizes.mean():.0f} |"
            )


if __name__ == "__main__":
    print("| Scene | Detector | Hashes | Frame AUC | Deviation | Cells dismissed | Filters |")
    print("|---|---|---|---|---|---|---|")
    for name, taught_by in SCENES.items():
        for row in rows(Path(sys.argv[1], name), taught_by):
            print(row, flush=True)
