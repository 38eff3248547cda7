"""What moves in one view, scored by how far it is from anything normal.

Each channel judges moving cells in its own way, against its own threshold. A frame's score is that
of its strangest channel, which is also the reason given.
"""

from dataclasses import replace

import numpy as np

from reelsift.detectors.anomaly import backdrop, bank, paths
from reelsift.detectors.anomaly.channels import APPEARANCE, MOTION, looks, sampled_speeds, speeds
from reelsift.detectors.cells import Cells, grid_of, keep
from reelsift.detectors.contract import Arrays, Lesson, Measured, Scored, group_of, grouped
from reelsift.detectors.peaks import peaks_and_boxes, smooth
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels.arrays import to_host

REASONS = (MOTION.name, APPEARANCE.name, *paths.NAMES)
LEAD_IN_S, LEAD_OUT_S = appearance.LEAD_IN_S, appearance.LEAD_OUT_S

# The other channels count for little until they near their thresholds, so that their noise does not
# bury motion's weak events.
_SECOND_OPINION = 8
# An event lingers while its movers recede or thin out. It fades with this time constant, far faster
# once so many cells move ordinarily, and soon if nothing moves at all.
_LINGER_S, _ORDINARY_CELLS, _EMPTY_S = 5.0, 20, 0.3
_STIR = 0.03  # the share moving around a cell, for anything to be moving


def sample(clip: Clip) -> Arrays:
    pictures = appearance.pictures_of(clip)
    pictures = pictures[np.isin(clip.colour_frames[pictures], clip.core_frames)]
    seen = looks(clip, pictures)
    return grouped(
        {
            "motion": sampled_speeds(clip),
            "paths": paths.sample(clip),
            "appearance": keep(seen, clip),
            "backdrop": backdrop.sample(clip, pictures[_busy(seen)]),
        }
    )


def fit(lesson: Lesson) -> Arrays:
    return update({}, lesson)


def update(old: Arrays, lesson: Lesson) -> Arrays:
    moved, seen, behind, trodden = (
        replace(lesson, samples=[group_of(arrays, name) for arrays in lesson.samples])
        for name in ("motion", "appearance", "backdrop", "paths")
    )
    known_looks = bank.update(APPEARANCE, group_of(old, "appearance"), seen)
    return grouped(
        {
            "motion": bank.update(MOTION, group_of(old, "motion"), moved),
            "appearance": known_looks,
            "backdrop": backdrop.fit(behind.samples, known_looks, group_of(old, "backdrop")),
            "paths": paths.update(group_of(old, "paths"), trodden),
        }
    )


def measure(clip: Clip, learnt: Arrays) -> Measured:
    grid = grid_of(clip.grey.shape)
    frames, step = motion(clip).distinct(clip.core_frames)
    moved = speeds(clip, frames)
    by_speed, ordinary = bank.measure(MOTION, moved, group_of(learnt, "motion"), grid)
    by_path = paths.measure(clip, frames, group_of(learnt, "paths"))
    channels = [(by_speed, step), _by_looks(clip, learnt), *((maps, step) for maps in by_path)]
    found = [[column[rows] for column in peaks_and_boxes(maps)] for maps, rows in channels]
    peak, box = (np.stack(column, axis=1) for column in zip(*found, strict=True))
    is_empty = to_host(motion(clip).share.max(axis=(1, 2)))[motion(clip).step[frames]] < _STIR
    fading = 1 / _LINGER_S + (ordinary / _ORDINARY_CELLS) ** 2 + is_empty / _EMPTY_S
    fused = np.maximum.reduce([_weighed(n, maps)[rows] for n, (maps, rows) in enumerate(channels)])
    return Measured({"peak": peak, "box": box, "fading": fading[step].astype(np.float32)}, fused)


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    by_speed, by_looks, *by_path = columns["peak"].T
    by_speed = bank.frame_scores(by_speed, time_s, group_of(learnt, "motion"))
    faded = np.cumsum(columns["fading"] * np.diff(time_s, prepend=time_s[0]))
    lingering = np.exp(np.maximum.accumulate(np.log(by_speed + 1e-9) + faded) - faded) - 1e-9
    channels = (
        np.maximum(by_speed, lingering),
        bank.frame_scores(by_looks, time_s, group_of(learnt, "appearance")),
        *(smooth(peak, time_s, paths.SIGMA_S) for peak in by_path),
    )
    scores = np.stack([_weighed(number, scores) for number, scores in enumerate(channels)])
    # Anything on the wrong path is apt to be unlike in other ways too, but that is not why.
    is_wrong = scores[-len(by_path) :].max(axis=0) >= 1
    plainest = scores[-len(by_path) :].argmax(axis=0) + len(scores) - len(by_path)
    winner = np.where(
        is_wrong & (scores[0] < 2 * scores[2:].max(axis=0)), plainest, scores.argmax(axis=0)
    )
    return Scored(scores.max(axis=0), winner, columns["box"][np.arange(len(winner)), winner])


def _by_looks(clip: Clip, learnt: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """A map for each colour picture in use, and which serves each core frame."""
    grid, known = grid_of(clip.grey.shape), group_of(learnt, "appearance")
    if not known:
        return np.zeros((1, *grid), np.float32), np.zeros(len(clip.core_frames), np.intp)
    pictures, serving = np.unique(appearance.nearest_picture(clip), return_inverse=True)
    seen = looks(clip, pictures)
    maps, busy = bank.measure(APPEARANCE, seen, known, grid)[0], _busy(seen)
    doubt = backdrop.doubt(clip, pictures[busy], known, group_of(learnt, "backdrop"))
    maps[busy] /= doubt[:, None, None]
    return maps, serving


def _busy(cells: Cells) -> np.ndarray:
    return np.unique(to_host(cells.at[:, 0]))


def _weighed(channel: int, scores: np.ndarray) -> np.ndarray:
    return scores * np.minimum(scores, 1) ** _SECOND_OPINION if channel else scores
