"""Pairs of pictures made comparable: without rain, a change of exposure or the camera's sway.

A plate is a picture at half size, as float32, with a margin into which a search may reach.
"""

import math

from numpy import float32 as f32

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.flow import CELL, halve
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

SIDE = CELL // 2
"""A cell's side, in a plate."""

MARGIN_Y, MARGIN_X = 16, 20
DETAIL, CHANGE, TEXTURE = range(3)
"""What `compare` finds in a cell, as mean squares: the change of its gradients that lighting does
not explain, the change of its grey levels, and the gradients that both pictures have."""

_VEIL = 8  # grey levels added before taking ratios, so that black has one
_LOCAL_GAIN = 1.67  # of a cell's contrast: a greater change is not put down to lighting
_SWAY_ROUNDS = ((1.5, 1),) * 3 + ((1, 8),) * 3  # stride, and distrust of what does not fit
_LEAST_SWAY, _MOST_SWAY = 0.08, 4  # pixels of a plate: less is harmless, and more is a pan


def without_streaks(grey: Array) -> Array:
    """Half-size pictures, less anything bright and under four pixels wide: rain and snow."""
    xp = array_module(grey)
    opened = xp.pad(grey, ((0, 0), (0, 0), (3, 3)), "edge")
    for extreme in (xp.minimum, xp.maximum):
        for apart in (1, 2):
            opened = extreme(opened[..., apart:], opened[..., :-apart])
    return halve(opened)


def relit(before: Array, after: Array) -> Array:
    """Each earlier picture at the exposure of the later one."""
    xp = array_module(after)
    ratios = (after[:, ::SIDE, ::SIDE] + _VEIL) / (before[:, ::SIDE, ::SIDE] + _VEIL)
    gain = xp.median(ratios.reshape(len(after), -1), axis=1)[:, None, None]
    return xp.minimum(before * gain + _VEIL * (gain - 1), 255)


def plates(pictures: Array) -> Array:
    margins = ((0, 0), (MARGIN_Y, MARGIN_Y), (MARGIN_X, MARGIN_X))
    return array_module(pictures).pad(pictures, margins, "edge")


def compare(before: Array, after: Array) -> Array:
    """(pairs, rows, columns, 3) from two stacks of plates."""
    count, height, width = after.shape
    grid = ((height - 2 * MARGIN_Y) // SIDE, (width - 2 * MARGIN_X) // SIDE)
    return _compare(before, after, array_module(after).empty((count, *grid, 3), f32))


def unswayed(before: Array, after: Array) -> Array:
    """Each earlier picture, shifted and rolled onto the later one if that takes only a little."""
    xp, (count, height, width) = array_module(after), after.shape
    inner = (slice(None), slice(2, -2, 2), slice(2, -2, 2))
    gx = (after[:, 2:-2:2, 3:-1:2] - after[:, 2:-2:2, 1:-3:2]) / 2
    gy = (after[:, 3:-1:2, 2:-2:2] - after[:, 1:-3:2, 2:-2:2]) / 2
    y, x = (xp.arange(2, side - 2, 2, dtype=f32) - side / 2 for side in (height, width))
    slopes = xp.stack([gx, gy, (gy * x - gx * y[:, None]) / height], axis=1).reshape(count, 3, -1)
    steepness = (gx * gx + gy * gy).reshape(count, 1, -1) + 25
    sway = xp.zeros((count, 3), f32)
    for stride, distrust in _SWAY_ROUNDS:
        moved = _warp(before, sway, 2, xp.empty((count, height // 2, width // 2), f32))
        error = (after[inner] - moved[:, 1:-1, 1:-1]).reshape(count, 1, -1)
        weighted = slopes / (steepness + distrust * error * error)
        normal = weighted @ slopes.transpose(0, 2, 1) + xp.eye(3, dtype=f32) / 100
        sway += stride * xp.linalg.solve(normal, weighted @ error.transpose(0, 2, 1))[..., 0]
    most = xp.abs(sway).max(axis=1, keepdims=True)
    return _warp(
        before, sway * ((most > _LEAST_SWAY) & (most < _MOST_SWAY)), 1, xp.empty_like(after)
    )


@Loop
def _compare(before: Array, after: Array, out: Array) -> None:
    for t in each_frame(out.shape[0]):
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                aa = bb = ab = change = f32(1e-3)
                for j in range(SIDE):
                    y = max(MARGIN_Y + SIDE * row + j, 0)
                    for i in range(SIDE):
                        x = max(MARGIN_X + SIDE * column + i, 0)
                        a, b = after[t, y, x], before[t, y, x]
                        ax, ay = after[t, y, x + 1] - a, after[t, y + 1, x] - a
                        bx, by = before[t, y, x + 1] - b, before[t, y + 1, x] - b
                        aa += ax * ax + ay * ay
                        bb += bx * bx + by * by
                        ab += ax * bx + ay * by
                        change += (a - b) * (a - b)
                gain = f32(min(max(math.sqrt(aa / bb), 1 / _LOCAL_GAIN), _LOCAL_GAIN))
                out[t, row, column, DETAIL] = (aa / gain + bb * gain - ab - ab) / f32(SIDE**2)
                out[t, row, column, CHANGE] = change / f32(SIDE**2)
                out[t, row, column, TEXTURE] = min(aa, bb) / f32(SIDE**2)


@Loop
def _warp(pictures: Array, sway: Array, step: int, out: Array) -> None:
    """sway: (pictures, 3) across, down and roll. Only every `step`th pixel is made."""
    _, height, width = pictures.shape
    one = f32(1)
    for t in each_frame(out.shape[0]):
        roll = sway[t, 2] / f32(height)
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                y, x = f32(row * step), f32(column * step)
                from_x = min(max(x + sway[t, 0] - roll * (y - f32(height / 2)), 0), f32(width - 1))
                from_y = min(max(y + sway[t, 1] + roll * (x - f32(width / 2)), 0), f32(height - 1))
                i, j = min(int(from_x), width - 2), min(int(from_y), height - 2)
                p, q = f32(from_x - i), f32(from_y - j)
                above = (one - p) * pictures[t, j, i] + p * pictures[t, j, i + 1]
                below = (one - p) * pictures[t, j + 1, i] + p * pictures[t, j + 1, i + 1]
                out[t, row, column] = (one - q) * above + q * below
