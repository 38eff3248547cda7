"""Where things go in a view, and which way: the `place` and `direction` channels.

Both come from one table, of how many separate moments of the sample had movement in each cell.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from reelsift.detectors import calibration
from reelsift.detectors.cells import Cells, Grid, Sample, end_to_end, grid_of, keep, stored
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.peaks import smooth
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels.arrays import to_host
from reelsift_kernels.flow import CELL
from reelsift_kernels.motion import HEADING_X, HEADING_Y, MOVING, blur

NAMES = ("direction", "place")
SIGMA_S = 0.3
_SECTORS = 8  # of the compass. One more counts movement that has no clear heading
_CLEAR = 0.7  # the length of the mean unit vector, for a heading to count
_MOMENT_S = 2.0  # about the time that one thing takes to pass
_SPELLS = 8  # of consecutive moments. Unlabelled, no one spell may vouch for a cell
_ONE_WAY = 5.0  # moments against a heading, and none along it, that make it the wrong way
_NEAR, _FAR = 2.0, 6.0  # cells from any known movement: still the same path, and a new place
_FAINTEST, _SIZEABLE = 0.03, 0.1  # shares moving around a cell: any at all, and a small person
_SAMPLE_STEP_S = 0.4
_EVEN = 0.2  # the range of log grey among neighbouring cells of one surface
_MARGIN, _QUANTILE = 1.5, 0.995  # over held-out footage
_MEMORY = 0.7  # of the earlier counts, in an update


def headings(clip: Clip, frames: np.ndarray) -> Cells:
    """On the host: each moving cell's share moving, and the sum of its unit vectors."""
    at = motion(clip).moving_cells(frames, _FAINTEST)
    features = motion(clip).describe(frames, at)[:, [MOVING, HEADING_X, HEADING_Y]]
    return Cells(frames, to_host(at), to_host(features))


def sample(clip: Clip) -> Arrays:
    rows, columns = grid_of(clip.grey.shape)
    cells = to_host(clip.grey[clip.core.start]).reshape(rows, CELL, columns, CELL)
    ground = cells.mean(axis=(1, 3)).astype(np.uint8)
    return keep(headings(clip, clip.spaced(_SAMPLE_STEP_S)), clip) | {"ground": ground}


def fit(lesson: Lesson) -> Arrays:
    grid = grid_of(lesson.shape)
    if not any(len(part["at"]) for part in lesson.samples):
        nothing = np.zeros((_SECTORS + 1, *grid))
        return stored(counts=nothing, surfaces=nothing[0], thresholds=[1, 1, 1])
    cells = end_to_end(lesson.samples)
    surfaces = _surfaces(np.median([part["ground"] for part in lesson.samples], axis=0))
    by_spell, spell = _counts(cells, grid)
    peaks = np.zeros((3, len(spell)))
    for number in np.unique(spell):
        frames = np.flatnonzero(spell == number)
        first, stop = np.searchsorted(cells.at[:, 0], [frames[0], frames[-1] + 1])
        own = Cells(frames, cells.at[first:stop] - [frames[0], 0, 0], cells.features[first:stop])
        others = _trusted(np.delete(by_spell, number, axis=0), lesson)
        peaks[:, frames] = _maps(own, others, surfaces).max(axis=(2, 3))
    thresholds = [_threshold(smooth(peak, cells.time_s, SIGMA_S), lesson) for peak in peaks]
    return stored(counts=_trusted(by_spell, lesson), surfaces=surfaces, thresholds=thresholds)


def update(old: Arrays, lesson: Lesson) -> Arrays:
    """A path is remembered for a week or so of updates. A night with no movement forgets none."""
    new = fit(lesson)
    if not old or not new["counts"].any():
        return old or new
    counts = np.maximum(_MEMORY * old["counts"], new["counts"])
    thresholds = np.sqrt(old["thresholds"] * new["thresholds"])
    return stored(counts=counts, surfaces=new["surfaces"], thresholds=thresholds)


def measure(clip: Clip, frames: np.ndarray, learnt: Arrays) -> Sequence[np.ndarray]:
    """Each channel's maps in units of its threshold."""
    if not learnt:
        return [np.zeros((len(frames), *clip.watched.shape), np.float32)] * len(NAMES)
    maps = _maps(headings(clip, frames), learnt["counts"], learnt["surfaces"])
    direction, *places = maps / learnt["thresholds"][:, None, None, None]
    return direction, np.maximum(*places)


def _maps(cells: Cells, counts: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
    """Of direction, of new places on a surface that is in use, and of those on any other.

    People may wander all over a square and never onto a roof, so each has its own threshold.
    """
    grid, (_, row, column) = surfaces.shape, cells.at.T
    is_used = counts.sum(axis=0) >= _MEMORY**7
    is_open = np.isin(surfaces, surfaces[is_used]) & (surfaces > 0)
    is_open = ndimage.maximum_filter(is_open, 5)[row, column]
    astray = _astray(is_used)[row, column]
    wrong = _wrong_way(counts)[_sectors(cells.features), row, column]
    size = np.sqrt(cells.features[:, 0].astype(np.float32) / _SIZEABLE)
    values = (wrong, astray * is_open, astray * ~is_open)
    return np.stack([blur(cells.mapped(value * size, grid)) for value in values])


def _surfaces(ground: np.ndarray) -> np.ndarray:
    """Stretches of even grey, numbered from 1."""
    return ndimage.label(ndimage.morphological_gradient(np.log(ground + 16), 3) < _EVEN)[0]


def _wrong_way(counts: np.ndarray) -> np.ndarray:
    """For each sector and cell, from 0 to 2."""
    facing = counts[:_SECTORS]
    ahead = np.maximum.reduce([np.roll(facing, turn, axis=0) for turn in (-1, 0, 1)])
    along = ndimage.maximum_filter(ahead, (1, 5, 5))
    against = np.roll(ahead, _SECTORS // 2, axis=0)
    odds = (against / (1 + 3 * along) / _ONE_WAY).clip(0, 1)
    return np.concatenate([2 * odds**2, np.zeros_like(counts[:1])])


def _astray(is_used: np.ndarray) -> np.ndarray:
    """For each cell, from 0 to 3."""
    apart = ndimage.distance_transform_edt(~is_used) if is_used.any() else is_used + _FAR
    return 3 * ((apart - _NEAR) / (_FAR - _NEAR)).clip(0, 1)


def _sectors(features: np.ndarray) -> np.ndarray:
    moving, x, y = features.astype(np.float32).T
    sectors = np.rint(np.arctan2(y, x) * _SECTORS / (2 * np.pi)).astype(np.intp) % _SECTORS
    return np.where(np.hypot(x, y) > _CLEAR * moving, sectors, _SECTORS)


def _counts(cells: Sample, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """(spells, sectors, rows, columns), and each frame's spell."""
    moment = np.unique(cells.time_s // _MOMENT_S, return_inverse=True)[1]
    spell_of = np.arange(moment[-1] + 1) * _SPELLS // (moment[-1] + 1)
    seen = np.zeros((len(spell_of), _SECTORS + 1, *grid), bool)
    seen[moment[cells.at[:, 0]], _sectors(cells.features), *cells.at.T[1:]] = True
    by_spell = [seen[spell_of == number].sum(axis=0) for number in range(_SPELLS)]
    return np.array(by_spell, np.float32), spell_of[moment]


def _trusted(by_spell: np.ndarray, lesson: Lesson) -> np.ndarray:
    """The counts in all. Unlabelled, each cell's are less the two spells on end that did most."""
    total = by_spell.sum(axis=0)
    if lesson.known_normal:
        return total
    pairs = by_spell[1:] + by_spell[:-1]
    busiest = pairs.sum(axis=1, keepdims=True).argmax(axis=0, keepdims=True)
    return total - np.take_along_axis(pairs, busiest, axis=0)[0]


def _threshold(peaks: np.ndarray, lesson: Lesson) -> float:
    """Where movement is too scattered to have paths, this is more than any map can reach."""
    share = 1 - _QUANTILE if lesson.known_normal else calibration.eventful_share(lesson.footage_s)
    level = max(_MARGIN * float(np.quantile(peaks, 1 - share)), 1.0)
    return level * calibration.for_length(lesson.footage_s)
