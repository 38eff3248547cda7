"""How far each cell travels from one picture to the next, where anything really does.

Light, weather and noise change a picture too. What sets a moving thing apart is that its fine
detail turns up somewhere else, so a match is believed only as far as that holds.
"""

from typing import NamedTuple

from reelsift_kernels import matching, steadying
from reelsift_kernels.arrays import Array, array_module, on_host
from reelsift_kernels.flow import halve
from reelsift_kernels.motion import blur
from reelsift_kernels.steadying import CHANGE, DETAIL, SIDE, TEXTURE, compare, plates

_CPU_PAIRS, _GPU_PAIRS = 8, 128  # at a time: a core's cache, or a full card

# In grey levels at ordinary brightness, and in multiples of the pair's own noise.
_TOLERANCE, _TOLERANCE_IN_NOISE = 5.0, 2.0
_LEAST_DETAIL, _DETAIL_IN_NOISE = 12.0, 1.8  # squared: lower costs searches that find nothing
_ORDINARY_GREY, _DIMMEST = 100.0, 0.3
_QUIET_SHARE = 0.4  # of the cells, taken to show nothing but noise
_MOST_NOISE = 100.0  # squared: more than a sensor makes, so then most of the picture is moving

# The camera has swayed if most of the well-textured cells have changed by this much of it.
_SWAY_CHANGE, _SWAYED_SHARE, _TEXTURED_SHARE = 0.05, 0.6, 0.3

# Belief in a match rises from none to full over each of these ranges.
_LEFT_OVER = (0.9, 0.45)
_VACATED = (0.1, 0.2)  # or it is bare ground, matched to other bare ground
_SHARPNESS = (0.05, 0.3)  # or it is an insect at the lens, or a pool of light
_MOST_SMEARED = 3.0
_LIKENESS = (0.2, 0.4)
_OVER_REST = (0.0, 0.2)  # or it is light running along an edge
_CRISP = (0.015, 0.035)  # the change of detail around it, over the change of grey
_WHOLLY_CRISP = (0.8, 1.6)  # there is no light to allow for

_GLARE = 0.15  # a strong change less crisp than this is light, and spoils the look of cells near it

_UNEXPLAINED = 20.0  # squared tolerances of change, unmatched, for which a wider search is made


class Travel(NamedTuple):
    vectors: Array  # (pairs, rows, columns, 3): pixels across and down, and the share that moved
    glare: Array  # (pairs, rows, columns) bool: the light is changing here


def travel(grey: Array) -> Travel:
    """From each of two or more (frames, height, width) uint8 pictures to the next."""
    xp, count = array_module(grey), _CPU_PAIRS if on_host(grey) else _GPU_PAIRS
    parts = [_travel(grey[at : at + count + 1]) for at in range(0, len(grey) - 1, count)]
    return Travel(*(xp.concatenate(list(side)) for side in zip(*parts, strict=True)))


def _travel(grey: Array) -> Travel:
    xp, pictures = array_module(grey), steadying.without_streaks(grey)
    before, after = steadying.relit(pictures[:-1], pictures[1:]), pictures[1:]
    earlier, later = plates(before), plates(after)
    found = compare(earlier, later)
    if len(swayed := xp.flatnonzero(_has_swayed(found))):
        before[swayed] = steadying.unswayed(before[swayed], after[swayed])
        earlier = plates(before)
        found = compare(earlier, later)

    light = (after[:, ::SIDE, ::SIDE].mean(axis=(1, 2)) / _ORDINARY_GREY).clip(_DIMMEST, 1) ** 2
    noise, fine_noise = (_quantile(found[..., what], _QUIET_SHARE) for what in (CHANGE, DETAIL))
    noise, fine_noise = noise.clip(0, _MOST_NOISE), fine_noise.clip(0, 4 * _MOST_NOISE)
    tolerance = xp.sqrt(_TOLERANCE**2 * light + _TOLERANCE_IN_NOISE**2 * noise)
    least = _LEAST_DETAIL * light + _DETAIL_IN_NOISE * fine_noise
    detail, change = (blur(xp.ascontiguousarray(found[..., what])) for what in (DETAIL, CHANGE))
    crisp, widely = detail / (change + 1e-3), blur(detail) / (blur(change) + 1e-3)
    wanted = (found[..., DETAIL] > least[:, None, None]) & (crisp > _CRISP[0])
    vectors = _believed(earlier, later, wanted, tolerance, crisp, widely, _MOST_SMEARED)

    strong = change > _UNEXPLAINED * tolerance[:, None, None] ** 2
    lost = wanted & strong & (blur(xp.ascontiguousarray(vectors[..., 2])) < 0.1)
    if len(pairs := xp.flatnonzero(lost.any(axis=(1, 2)))):
        far = _from_afar(before[pairs], after[pairs], lost[pairs], tolerance[pairs])
        vectors[pairs] = xp.where(far[..., 2:] > vectors[pairs][..., 2:], far, vectors[pairs])
    return Travel(vectors, blur(blur((strong & (crisp < _GLARE)).astype(xp.float32))) > 0)


def _from_afar(before: Array, after: Array, lost: Array, tolerance: Array) -> Array:
    """Search again at half the size, for what is too fast to be within reach."""
    xp, (_, rows, columns) = array_module(after), lost.shape
    wanted = halve(xp.pad(lost, ((0, 0), (0, rows % 2), (0, columns % 2))).view(xp.uint8)) > 0.4
    earlier, later = (plates(halve(side)) for side in (before, after))
    clear = xp.ones(wanted.shape, xp.float32)
    vectors = _believed(
        earlier, later, wanted, tolerance, clear, 0 * clear, 1
    )  # halving has sharpened it
    vectors[..., :2] *= 2
    x, y = (xp.abs(vectors[..., axis]) / 2 for axis in (0, 1))
    vectors[..., 2] *= (x > matching.REACH_X - 3) | (y > matching.REACH_Y - 3)
    return vectors.repeat(2, axis=1).repeat(2, axis=2)[:, :rows, :columns]


def _believed(
    earlier: Array,
    later: Array,
    wanted: Array,
    tolerance: Array,
    crisp: Array,
    widely: Array,
    most_smeared: float,
) -> Array:
    xp = array_module(later)
    found = matching.match(earlier, later, wanted, tolerance)[wanted].T
    over_rest = _ramp(found[matching.LIKENESS] - found[matching.LIKENESS_AT_REST], *_OVER_REST)
    # The faster an edge goes, the wider the band of change behind it.
    smeared = (xp.hypot(found[matching.X], found[matching.Y]) / 3).clip(1, most_smeared)
    share = (
        found[matching.SHARE]
        * _ramp(found[matching.LEFT_OVER], *_LEFT_OVER)
        * _ramp(found[matching.VACATED], *_VACATED)
        * _ramp(found[matching.SHARPNESS] * smeared, *_SHARPNESS)
        * _ramp(found[matching.LIKENESS], *_LIKENESS)
        * _ramp(crisp[wanted], *_CRISP)
        * xp.maximum(over_rest, _ramp(widely[wanted], *_WHOLLY_CRISP))
    )
    vectors = xp.zeros((*wanted.shape, 3), xp.float32)
    vectors[wanted] = xp.stack([2 * found[matching.X], 2 * found[matching.Y], share], axis=1)
    return vectors


def _ramp(values: Array, none: float, full: float) -> Array:
    return ((values - none) / (full - none)).clip(0, 1)


def _has_swayed(found: Array) -> Array:
    change, texture = found[..., CHANGE], found[..., TEXTURE]
    textured = texture > _quantile(texture, 1 - _TEXTURED_SHARE)[:, None, None]
    noise = 3 * _quantile(change, _QUIET_SHARE / 3)[:, None, None]
    changed = textured & (change > _SWAY_CHANGE * texture + noise)
    return changed.sum(axis=(1, 2)) > _SWAYED_SHARE * textured.sum(axis=(1, 2))


def _quantile(cells: Array, share: float) -> Array:
    """Of each (rows, columns) map."""
    flat = array_module(cells).sort(cells.reshape(len(cells), -1), axis=1)
    return flat[:, int(share * flat.shape[1])]
