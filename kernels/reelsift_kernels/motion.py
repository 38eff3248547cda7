"""From pictures to a histogram of speeds for each cell, and from those to descriptors."""

import math

from numpy import float32 as f32

from reelsift_kernels.arrays import Array, array_module, on_host
from reelsift_kernels.flow import CELL, optical_flow
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

SLOWEST_PX_PER_S = 10.5
"""The first bin's centre. Bins are half an octave apart; half an octave slower is not moving."""

SPEED_BINS = 13
MOVING, HEADING_X, HEADING_Y = range(SPEED_BINS, SPEED_BINS + 3)
CHANNELS = SPEED_BINS + 3
"""A cell's histogram: the share of it in each bin, their total, and the sum of its unit vectors."""

_BLOCKS = CELL // 2
_CPU_FRAMES, _GPU_FRAMES = 4, 128  # frames of flow at a time: a core's cache, or a full card


def change(grey: Array) -> Array:
    """The mean squared change of each cell since the frame before: (frames - 1, rows, columns)."""
    count, height, width = grey.shape
    return _change(grey, array_module(grey).empty((count - 1, height // CELL, width // CELL), f32))


def speed_histograms(grey: Array, wanted: Array, step_s: Array) -> Array:
    """Histograms of the wanted cells of every frame but the first: (*wanted.shape, CHANNELS).

    step_s: (frames - 1,) float32, the time over which each frame's change happened.
    """
    xp = array_module(grey)
    histograms = xp.zeros((*wanted.shape, CHANNELS), f32)
    step = _CPU_FRAMES if on_host(grey) else _GPU_FRAMES
    for start in range(0, len(wanted), step):
        part = slice(start, start + step)
        if on_host(grey) and not wanted[part].any():
            continue
        flow = optical_flow(grey[start : start + step + 1], wanted[part])
        _bin_speeds(flow, wanted[part], step_s[part], histograms[part])
    return histograms


def pooled_share(histograms: Array, spans: Array, weights: Array) -> Array:
    """The share moving around each cell: over 3x3 cells and each span of frames.

    spans: (n, 2) int64, first and stop frame. weights: (frames,) float32.
    """
    xp = array_module(histograms)
    moving = xp.ascontiguousarray(histograms[..., MOVING])
    return blur(_over_time(moving, spans, weights, xp.empty((len(spans), *moving.shape[1:]), f32)))


def pooled_histograms(histograms: Array, spans: Array, weights: Array, cells: Array) -> Array:
    """Whole histograms, pooled like `pooled_share`, at (n, 3) cells: span, row and column."""
    xp = array_module(histograms)
    pooled = xp.zeros((1, 1, len(cells), CHANNELS), f32)
    return _pool(histograms, spans, weights, cells, pooled)[0, 0]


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
                total = f32(0)
                for y in range(CELL):
                    for x in range(CELL):
                        j, i = row * CELL + y, column * CELL + x
                        difference = f32(grey[t + 1, j, i]) - f32(grey[t, j, i])
                        total += difference * difference
                out[t, row, column] = total / f32(CELL * CELL)


@Loop
def _bin_speeds(flow: Array, wanted: Array, step_s: Array, out: Array) -> None:
    share = f32(1 / _BLOCKS**2)
    for t in each_frame(out.shape[0]):
        slowest = (f32(SLOWEST_PX_PER_S) * step_s[t]) ** 2
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                if not wanted[t, row, column]:
                    continue
                for y in range(row * _BLOCKS, (row + 1) * _BLOCKS):
                    for x in range(column * _BLOCKS, (column + 1) * _BLOCKS):
                        u, v = flow[t, y, x, 0], flow[t, y, x, 1]
                        squared = u * u + v * v
                        if squared * f32(2) <= slowest:
                            continue
                        place = min(math.log2(squared / slowest) + f32(1), f32(SPEED_BINS - 1e-3))
                        upper = int(place)
                        part = moving = (place - f32(upper)) * share
                        out[t, row, column, upper] += part
                        if upper:
                            out[t, row, column, upper - 1] += share - part
                            moving = share
                        out[t, row, column, MOVING] += moving
                        unit = moving / math.sqrt(squared)
                        out[t, row, column, HEADING_X] += u * unit
                        out[t, row, column, HEADING_Y] += v * unit


@Loop
def _over_time(cells: Array, spans: Array, weights: Array, out: Array) -> None:
    for n in each_frame(out.shape[0]):
        for y in each_row(out.shape[1]):
            for x in each_column(out.shape[2]):
                out[n, y, x] = 0
            total = f32(1e-12)
            for t in range(spans[n, 0], spans[n, 1]):
                total += weights[t]
            for t in range(spans[n, 0], spans[n, 1]):
                weight = weights[t] / total
                for x in each_column(out.shape[2]):
                    out[n, y, x] += weight * cells[t, y, x]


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
def _pool(histograms: Array, spans: Array, weights: Array, cells: Array, out: Array) -> None:
    _, rows, columns, _ = histograms.shape
    for _frame in each_frame(1):
        for _row in each_row(1):
            for n in each_column(len(cells)):
                span, y, x = cells[n, 0], cells[n, 1], cells[n, 2]
                total = f32(1e-12)
                for t in range(spans[span, 0], spans[span, 1]):
                    total += weights[t] * f32(9)
                for t in range(spans[span, 0], spans[span, 1]):
                    weight = weights[t] / total
                    for dy in range(-1, 2):
                        j = min(max(y + dy, 0), rows - 1)
                        for dx in range(-1, 2):
                            i = min(max(x + dx, 0), columns - 1)
                            if histograms[t, j, i, MOVING] > 0:
                                for c in range(CHANNELS):
                                    out[0, 0, n, c] += weight * histograms[t, j, i, c]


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
