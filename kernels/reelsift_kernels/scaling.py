"""Scale 8-bit planes by area, and turn YUV into RGB.

The sums are of whole numbers, so a picture comes out the same on the CPU and on a card.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy import int32 as i32
from numpy import uint16 as u16
from numpy import uint64 as index

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

_DOWN_BITS, _ACROSS_BITS = 8, 14  # of the weights. Sums down must fit in 16 bits
_BITS = _DOWN_BITS + _ACROSS_BITS
_UNROLLED = 8  # taps across at most, for each number of which the loop is compiled once
_MATRIX_BITS = 12


def scaled(
    lines: Array, columns: range, shape: tuple[int, int], black: int = 0, white: int = 255
) -> Array:
    """`shape` uint8 from these columns of contiguous (rows, bytes) lines. Growing is bilinear.

    The levels from `black` to `white` are stretched over 0 to 255.
    """
    xp, gain = array_module(lines), 255 / (white - black)
    down = _taps(xp, range(len(lines)), shape[0], 1 << _DOWN_BITS)
    across = _taps(xp, columns, shape[1], round(gain * (1 << _ACROSS_BITS)))
    width, taps = columns[-1] + 1, across[1].shape[1]
    sums = _add_rows(lines, *down, width, xp.empty((1, shape[0], width + taps), u16))
    offset, lanes = round((0.5 - black * gain) * (1 << _BITS)), (0,) * min(taps, _UNROLLED)
    return _add_columns(sums, *across, lanes, offset, xp.empty((1, *shape), xp.uint8))[0]


def rgb(y: Array, u: Array, v: Array, red: float, blue: float, is_full_range: bool) -> Array:
    """(height, width, 3) from planes of one size. `red` and `blue` are their shares of luma."""
    gain = (1 << _MATRIX_BITS) * (2 if is_full_range else 2 * 255 / 224)
    to_red, to_blue, green = gain * (1 - red), gain * (1 - blue), 1 - red - blue
    terms = map(round, (to_red, to_red * red / green, to_blue * blue / green, to_blue))
    return _rgb(y, u, v, *terms, array_module(y).empty((1, *y.shape, 3), np.uint8))[0]


@lru_cache(maxsize=64)
def _taps(xp: Any, source: range, count: int, total: int) -> tuple[Array, Array]:
    """Where each of `count` pixels begins in the source, and its weights, which sum to `total`."""
    ratio = len(source) / count
    middle, reach = (np.arange(count) + 0.5) * ratio, max(ratio, 1) / 2
    start, stop = (np.round(middle + side, 6).clip(0, len(source)) for side in (-reach, reach))
    first = start.astype(np.int64)
    edges = first[:, None] + np.arange((np.ceil(stop) - first).max() + 1)
    covered = ((edges - start[:, None]) / (stop - start)[:, None]).clip(0, 1)
    taps = np.diff(np.rint(covered * total))
    weights = np.zeros((count, (taps.shape[1] - 1) * source.step + 1), u16)
    weights[:, :: source.step] = taps
    return xp.asarray(source.start + first * source.step), xp.asarray(weights)


@Loop
def _add_rows(lines: Array, first: Array, weights: Array, width: int, out: Array) -> None:
    """Columns past `width` are left unset, and meet only weights of 0."""
    for t in each_frame(1):
        for y in each_row(out.shape[1]):
            sums, line = out[t, y], lines[first[y]]
            weight = weights[y, 0]
            for x in each_column(width):
                sums[x] = u16(weight * line[x])
            for tap in range(1, weights.shape[1]):
                if weights[y, tap] > 0:
                    line, weight = lines[first[y] + tap], weights[y, tap]
                    for x in each_column(width):
                        sums[x] = u16(sums[x] + weight * line[x])


@Loop
def _add_columns(
    sums: Array, first: Array, weights: Array, lanes: tuple[int, ...], offset: int, out: Array
) -> None:
    """A tuple's length is part of its type, so the loop over `lanes` is unrolled."""
    for t in each_frame(1):
        for y in each_row(out.shape[1]):
            line = sums[t, y]
            for x in each_column(out.shape[2]):
                total, start = np.int64(offset), index(first[x])
                for lane in range(len(lanes)):
                    total += i32(weights[x, lane]) * i32(line[start + index(lane)])
                for tap in range(len(lanes), weights.shape[1]):
                    total += i32(weights[x, tap]) * i32(line[start + index(tap)])
                out[t, y, x] = min(max(total >> _BITS, 0), 255)


@Loop
def _rgb(y: Array, u: Array, v: Array, vr: int, vg: int, ug: int, ub: int, out: Array) -> None:
    for t in each_frame(1):
        for j in each_row(out.shape[1]):
            for i in each_column(out.shape[2]):
                luma = (i32(y[j, i]) << _MATRIX_BITS) + (1 << _MATRIX_BITS - 1)
                cb, cr = i32(u[j, i]) - 128, i32(v[j, i]) - 128
                out[t, j, i, 0] = min(max(luma + vr * cr >> _MATRIX_BITS, 0), 255)
                out[t, j, i, 1] = min(max(luma - vg * cr - ug * cb >> _MATRIX_BITS, 0), 255)
                out[t, j, i, 2] = min(max(luma + ub * cb >> _MATRIX_BITS, 0), 255)
