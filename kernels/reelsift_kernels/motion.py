"""From the velocities of cells to histograms of speeds, pooled over space and time."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as index

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.flow import CELL
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

SLOWEST_PX_PER_S = 7.5
"""The first bin's centre. Bins are half an octave apart; half an octave slower is not moving."""

SPEED_BINS = 13
MOVING, HEADING_X, HEADING_Y = range(SPEED_BINS, SPEED_BINS + 3)
CHANNELS = SPEED_BINS + 3
"""A cell's histogram: the share of it in each bin, their total, and the sum of its unit vectors."""

_FORESHORTENING = f32(1.8)  # a camera that looks along the ground sees movement up it slowed


def change(grey: Array) -> Array:
    """The mean squared change of each cell since the frame before: (frames - 1, rows, columns)."""
    count, height, width = grey.shape
    return _change(grey, array_module(grey).empty((count - 1, height // CELL, width // CELL), f32))


def binned(vectors: Array) -> Array:
    """(steps, rows, columns, 4): a place among the bins, the share moving, and its unit vector.

    vectors: (steps, rows, columns, 3), pixels a second across and down, and a share.
    """
    return _bin(vectors, array_module(vectors).zeros((*vectors.shape[:3], 4), f32))


def pooled_share(bins: Array, weights: Array) -> Array:
    """The share moving around each cell of `binned`, over 3x3 cells and the steps around.

    weights: (steps, odd) float32, of each step's neighbours with itself in the middle.
    """
    return blur(_over_time(bins, weights, array_module(bins).zeros(bins.shape[:3], f32)))


def pooled_histograms(bins: Array, weights: Array, cells: Array) -> Array:
    """Whole histograms, pooled like `pooled_share`, at (n, 3) cells: step, row and column."""
    pooled = array_module(bins).zeros((1, 1, len(cells), CHANNELS), f32)
    return _pool(bins, weights, cells, pooled)[0, 0]


def shift_speeds(histograms: Array, bins: Array) -> Array:
    """(n, SPEED_BINS) shares, as if each cell moved faster by its fractional number of `bins`."""
    shifted = array_module(histograms).zeros((1, 1, len(bins), SPEED_BINS), f32)
    return _shift(histograms, bins, shifted)[0, 0]


def blur(cells: Array) -> Array:
    """The mean of each 3x3 neighbourhood of (frames, rows, columns), with zeros past the edges."""
    return _blur(cells, array_module(cells).empty_like(cells))


@Loop
def _change(grey: Array, out: Array) -> None:
    for t in each_frame(out.shape[0]):
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                out[t, row, column] = 0
            for y in range(row * CELL, (row + 1) * CELL):  # a line at a time, for the CPU's lanes
                now, was = grey[t + 1, y], grey[t, y]
                for column in each_column(out.shape[2]):
                    total = i32(0)
                    for x in range(CELL):
                        at = index(column * CELL + x)
                        difference = i32(i32(now[at]) - i32(was[at]))
                        total = i32(total + difference * difference)
                    out[t, row, column] += f32(total) / f32(CELL * CELL)


@Loop
def _bin(vectors: Array, out: Array) -> None:
    for t in each_frame(out.shape[0]):
        for y in each_row(out.shape[1]):
            for x in each_column(out.shape[2]):
                u, v = vectors[t, y, x, 0], vectors[t, y, x, 1]
                squared = (u * u + (v * _FORESHORTENING) ** 2) / f32(SLOWEST_PX_PER_S**2)
                if vectors[t, y, x, 2] > 0 and squared > f32(0.5):
                    place = f32(min(math.log2(squared), SPEED_BINS - 1))
                    share = vectors[t, y, x, 2] * min(place + f32(1), f32(1))
                    unit = share / math.sqrt(u * u + v * v)
                    out[t, y, x, 0], out[t, y, x, 1] = max(place, f32(0)), share
                    out[t, y, x, 2], out[t, y, x, 3] = u * unit, v * unit


@Loop
def _over_time(bins: Array, weights: Array, out: Array) -> None:
    count, reach = len(weights), weights.shape[1] // 2
    for t in each_frame(count):
        for other in range(max(t - reach, 0), min(t + reach + 1, count)):
            weight = weights[t, other - t + reach]
            for y in each_row(out.shape[1]):
                for x in each_column(out.shape[2]):
                    out[t, y, x] += weight * bins[other, y, x, 1]


@Loop
def _blur(cells: Array, out: Array) -> None:
    count, rows, columns = cells.shape
    for t in each_frame(count):
        for y in each_row(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            above, below = f32(y > 0), f32(y < rows - 1)
            for x in each_column(columns):
                total = f32(0)
                for i in range(max(x - 1, 0), min(x + 2, columns)):
                    total += above * cells[t, up, i] + cells[t, y, i] + below * cells[t, down, i]
                out[t, y, x] = total / f32(9)


@Loop
def _pool(bins: Array, weights: Array, cells: Array, out: Array) -> None:
    count, rows, columns, _ = bins.shape
    reach = weights.shape[1] // 2
    for _frame in each_frame(1):
        for _row in each_row(1):
            for n in each_column(len(cells)):
                t, y, x = cells[n, 0], cells[n, 1], cells[n, 2]
                for other in range(max(t - reach, 0), min(t + reach + 1, count)):
                    weight = weights[t, other - t + reach] / f32(9)
                    for dy in range(-1, 2):
                        for dx in range(-1, 2):
                            j, i = min(max(y + dy, 0), rows - 1), min(max(x + dx, 0), columns - 1)
                            share = weight * bins[other, j, i, 1]
                            if share > 0:
                                lower = min(int(bins[other, j, i, 0]), SPEED_BINS - 2)
                                part = (bins[other, j, i, 0] - f32(lower)) * share
                                out[0, 0, n, lower] += share - part
                                out[0, 0, n, lower + 1] += part
                                out[0, 0, n, MOVING] += share
                                out[0, 0, n, HEADING_X] += weight * bins[other, j, i, 2]
                                out[0, 0, n, HEADING_Y] += weight * bins[other, j, i, 3]


@Loop
def _shift(histograms: Array, bins: Array, out: Array) -> None:
    for _frame in each_frame(1):
        for _row in each_row(1):
            for n in each_column(len(bins)):
                for source in range(SPEED_BINS):
                    place = min(max(f32(source) + bins[n], f32(0)), f32(SPEED_BINS - 1))
                    lower = min(int(place), SPEED_BINS - 2)
                    part = (place - f32(lower)) * histograms[n, source]
                    out[0, 0, n, lower] += histograms[n, source] - part
                    out[0, 0, n, lower + 1] += part
