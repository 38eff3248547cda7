"""LSH with kNN against faiss's exact search, for the same scores, on one core.

    python benchmarks/search.py DATA

Needs faiss-cpu. Each bank is learnt from a scene's first footage, and asked about the cells of the
rest, as many of each channel as a scan makes. Indexes are built beforehand.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from processes import print_figures
from reelsift.archive.cameras import working_shape
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import APPEARANCE, MOTION, looks, speeds
from reelsift.features import clips
from reelsift.features.appearance import pictures_of
from reelsift.features.device import CPU
from reelsift.features.motion import motion
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from reelsift_kernels import lsh
from reelsift_kernels.neighbours import nearest

SCENES = {"Ped2": ("ped2/train/*", "ped2/test/*"), "Ped1": ("ped1/*/*0[01]?.*", "ped1/*/*0[23]?.*")}
REPEATS = 9


def cells(data: Path, pattern: str) -> Iterator[dict]:
    for path in sorted(data.glob(pattern)):
        index = build_index(path)
        shape, frames = (
            working_shape(index.width, index.height),
            read(path, plan(index, 99, 0, 0)[0]),
        )
        (clip,) = clips.cut(frames, shape, 0, 0, CPU, None)
        moved = speeds(clip, motion(clip).distinct(clip.core_frames)[0])
        yield {MOTION.name: moved, APPEARANCE.name: looks(clip, pictures_of(clip))}


def by_faiss(points: np.ndarray, index: faiss.Index, floor: float) -> np.ndarray:
    return np.maximum(np.sqrt(index.search(points, 1)[0][:, 0].clip(0)) - floor, 0)


def best_s(search: Callable, *arguments: object) -> float:
    times_s = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        search(*arguments)
        times_s.append(time.perf_counter() - began)
    return min(times_s)


def cases(data: Path) -> Iterator[tuple[str, np.ndarray, lsh.Filters, float]]:
    """A name, the points to score, their filters and the floor."""
    for scene, patterns in SCENES.items():
        normal, asked = (list(cells(data, pattern)) for pattern in patterns)
        for channel in (MOTION, APPEARANCE):
            (places, features), later = (
                (
                    np.concatenate([each[channel.name].at[:, 1:] for each in some]),
                    np.concatenate([each[channel.name].features for each in some]),
                )
                for some in (normal, asked)
            )
            embedding = channel.adapt(places, features, tuple(places.max(axis=0, initial=47) + 1))
            known, points = (
                channel.embed(places, features, embedding),
                channel.embed(*later, embedding),
            )
            rng = np.random.default_rng(0)
            for size, bits in ((bank.FILTERS, bank.BITS), (10 * bank.FILTERS, 62)):
                held_out, rest = np.split(known, [len(known) // 8])
                filters = lsh.build_filters(
                    rng.permutation(rest), lsh.random_planes(rest, bits, rng), size
                )
                floor = float(
                    np.quantile(nearest(held_out, filters.centres)[0], bank.FLOOR_QUANTILE)
                )
                yield (
                    f"{scene} {channel.name}, {len(filters.codes)} filters",
                    points,
                    filters,
                    floor,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    torch.set_num_threads(1)
    figures = {}
    with threadpool_limits(1):
        for name, points, filters, floor in cases(parser.parse_args().data):
            index = faiss.IndexFlatL2(points.shape[1])
            index.add(filters.centres)
            sides = (lsh.excess_distance, points, filters, floor), (by_faiss, points, index, floor)
            ours, theirs = (search(*arguments) for search, *arguments in sides)
            ours_s, theirs_s = (best_s(*side) for side in sides)
            figures[name] = {
                "cells": len(points),
                "ms": 1000 * ours_s,
                "faiss_ms": 1000 * theirs_s,
                "times_faiss": theirs_s / ours_s,
                "largest_difference": float(abs(ours - theirs).max()),
            }
    print_figures(figures)


if __name__ == "__main__":
    main()
