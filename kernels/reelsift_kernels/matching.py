"""Where each changed cell came from, by block matching, and how far that can be believed."""

import math

from numpy import float32 as f32
from numpy import uint64 as index  # which spares Numba a test for negative indices in each lane

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.flow import CELL
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row
from reelsift_kernels.steadying import MARGIN_X, MARGIN_Y, SIDE

REACH_Y, REACH_X = MARGIN_Y - 4, MARGIN_X - 4
"""Of the search, in a plate's pixels."""

X, Y, SHARE, LEFT_OVER, VACATED, SHARPNESS, LIKENESS, LIKENESS_AT_REST = range(8)
"""What `match` finds of a cell: its travel in a plate's pixels; the share of it which that travel
explains; the share of the change around it that remains; the change at the place that it left,
over its own; the fine detail that came along, over the change; and the correlation of that detail,
with the travel and, at either end, without."""

_WINDOW = 2 * SIDE
_TRAVEL_COST = f32(0.008)  # of a window's change, for each pixel: of equal matches the nearest wins
_GOOD_ENOUGH = f32(0.3)  # of the change, left over by a match, for the search to go no higher
_ALIKE_SHARE, _ALIKE_PX_PER_S = f32(0.4), f32(5)  # within which two velocities are one thing's


def match(before: Array, after: Array, wanted: Array, tolerance: Array) -> Array:
    """(*wanted.shape, 8) from two stacks of plates, and zero outside the wanted cells.

    tolerance: (pairs,) float32, the grey levels by which a pixel may differ from itself.
    """
    xp = array_module(after)
    costs = xp.empty((*wanted.shape, 2 * REACH_X), f32)
    found = _search(before, after, wanted, tolerance, costs, xp.zeros((*wanted.shape, 8), f32))
    return _appraise(
        before, after, wanted, tolerance, _refine(before, after, wanted, tolerance, found)
    )


def support(vectors: Array, step_s: Array, towards: int) -> Array:
    """How much moves like each cell, where it was a step earlier (-1) or will be a step later (1).

    vectors: (steps, rows, columns, 3), pixels a second across and down, and a weight.
    """
    return _support(vectors, step_s, towards, array_module(vectors).zeros(vectors.shape[:3], f32))


@Loop
def _search(
    before: Array, after: Array, wanted: Array, tolerance: Array, costs: Array, out: Array
) -> None:
    """A pixel may have come along or stayed, or still ground would outvote a small thing."""
    for t in each_frame(out.shape[0]):
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                if not wanted[t, row, column]:
                    continue
                top, left = MARGIN_Y + SIDE * row - 2, MARGIN_X + SIDE * column - 2
                change, best, cost = f32(0), f32(1e30), costs[t, row, column]
                for y in range(index(top), index(top + _WINDOW)):
                    for x in range(index(left), index(left + _WINDOW)):
                        change += abs(after[t, y, x] - before[t, y, x])
                for turn in range(2 * REACH_Y + 1):
                    down = (turn + 1) // 2 * (1 if turn % 2 else -1)  # outwards from 0
                    is_inside = abs(out[t, row, column, Y]) < abs(down) - 2
                    if turn % 2 and is_inside and best < _GOOD_ENOUGH * change:
                        break
                    for lane in range(index(len(cost))):
                        across = f32(lane) - f32(REACH_X)
                        cost[lane] = _TRAVEL_COST * change * math.sqrt(across**2 + f32(down**2))
                    for y in range(top, top + _WINDOW):
                        now, was = after[t, index(y)], before[t, index(y)]
                        line = before[t, index(y + down)]
                        for x in range(left, left + _WINDOW, 4):  # four at a time, for the lanes
                            x0, x1, x2, x3 = index(x), index(x + 1), index(x + 2), index(x + 3)
                            a0, a1, a2, a3 = now[x0], now[x1], now[x2], now[x3]
                            s0, s1 = (
                                abs(a0 - was[x0]) + tolerance[t],
                                abs(a1 - was[x1]) + tolerance[t],
                            )
                            s2, s3 = (
                                abs(a2 - was[x2]) + tolerance[t],
                                abs(a3 - was[x3]) + tolerance[t],
                            )
                            for lane in range(index(len(cost))):
                                by = lane - index(REACH_X)
                                cost[lane] += (
                                    min(abs(a0 - line[x0 + by]), s0)
                                    + min(abs(a1 - line[x1 + by]), s1)
                                    + min(abs(a2 - line[x2 + by]), s2)
                                    + min(abs(a3 - line[x3 + by]), s3)
                                )
                    for lane in range(index(len(cost))):
                        if cost[lane] < best:
                            best = cost[lane]
                            out[t, row, column, X] = f32(REACH_X) - f32(lane)
                            out[t, row, column, Y] = -down


@Loop
def _refine(before: Array, after: Array, wanted: Array, tolerance: Array, out: Array) -> None:
    """One Lucas-Kanade step from the whole-pixel match, over the pixels that came along."""
    limit = f32(0.49)
    for t in each_frame(out.shape[0]):
        a, b = after[t], before[t]
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                if not wanted[t, row, column]:
                    continue
                top, left = MARGIN_Y + SIDE * row - 2, MARGIN_X + SIDE * column - 2
                u, v = int(out[t, row, column, X]), int(out[t, row, column, Y])
                xx = yy = f32(4) * tolerance[t] ** 2
                xy = xt = yt = f32(0)
                for y in range(max(top, 1), top + _WINDOW):
                    for x in range(max(left, 1), left + _WINDOW):
                        j, i = max(y - v, 1), max(x - u, 1)
                        error = a[y, x] - b[j, i]
                        came = f32(abs(error) <= abs(a[y, x] - b[y, x]) + tolerance[t]) / f32(4)
                        gx = (a[y, x + 1] - a[y, x - 1] + b[j, i + 1] - b[j, i - 1]) * came
                        gy = (a[y + 1, x] - a[y - 1, x] + b[j + 1, i] - b[j - 1, i]) * came
                        xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                        xt, yt = xt + gx * error, yt + gy * error
                determinant = xx * yy - xy * xy
                out[t, row, column, X] -= min(max((yy * xt - xy * yt) / determinant, -limit), limit)
                out[t, row, column, Y] -= min(max((xx * yt - xy * xt) / determinant, -limit), limit)


@Loop
def _appraise(before: Array, after: Array, wanted: Array, tolerance: Array, out: Array) -> None:
    zero, half, one, four = f32(0), f32(0.5), f32(1), f32(4)
    for t in each_frame(out.shape[0]):
        a, b, slack = after[t], before[t], tolerance[t]
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                if not wanted[t, row, column]:
                    continue
                top, left = MARGIN_Y + SIDE * row - 2, MARGIN_X + SIDE * column - 2
                found = out[t, row, column]
                u, v = int(found[X] + 64.5) - 64, int(found[Y] + 64.5) - 64  # rounded
                whole_u, whole_v = 64 - int(64 - found[X]), 64 - int(64 - found[Y])  # rounded up
                p, q = f32(whole_u) - found[X], f32(whole_v) - found[Y]
                share = left_over = vacated = carried = rested = remained = zero
                change = energy = own = there = here = since = one
                for y in range(max(top, 1), top + _WINDOW):
                    for x in range(max(left, 1), left + _WINDOW):
                        j, i = max(y - whole_v, 0), max(x - whole_u, 0)
                        above = (one - p) * b[j, i] + p * b[j, i + 1]
                        below = (one - p) * b[j + 1, i] + p * b[j + 1, i + 1]
                        moved = abs(a[y, x] - (one - q) * above - q * below)
                        stayed = abs(a[y, x] - b[y, x])
                        change += max(stayed - half * slack, zero)
                        energy += stayed * stayed
                        left_over += max(min(moved, stayed + slack) - half * slack, zero)
                        if 2 <= y - top < 2 + SIDE and 2 <= x - left < 2 + SIDE:
                            share += min(max((stayed - moved) / slack - half, zero), one)
                        j, i = max(y - v, 1), max(x - u, 1)
                        vacated += max(abs(a[j, i] - b[j, i]) - half * slack, zero)
                        fine = (
                            four * a[y, x] - a[y - 1, x] - a[y + 1, x] - a[y, x - 1] - a[y, x + 1]
                        )
                        far = four * b[j, i] - b[j - 1, i] - b[j + 1, i] - b[j, i - 1] - b[j, i + 1]
                        near = (
                            four * b[y, x] - b[y - 1, x] - b[y + 1, x] - b[y, x - 1] - b[y, x + 1]
                        )
                        now = four * a[j, i] - a[j - 1, i] - a[j + 1, i] - a[j, i - 1] - a[j, i + 1]
                        remained, since = remained + now * far, since + now * now
                        carried, rested = carried + fine * far, rested + fine * near
                        own, there, here = own + fine * fine, there + far * far, here + near * near
                found[SHARE], found[LEFT_OVER] = share / f32(SIDE**2), left_over / change
                found[VACATED], found[SHARPNESS] = vacated / change, carried / energy
                found[LIKENESS] = carried / math.sqrt(own * there)
                if max(abs(u), abs(v)) > 1:  # any nearer, and the two are alike anyway
                    at_target = rested / math.sqrt(own * here)
                    found[LIKENESS_AT_REST] = max(at_target, remained / math.sqrt(since * there))


@Loop
def _support(vectors: Array, step_s: Array, towards: int, out: Array) -> None:
    count, rows, columns = out.shape
    for t in each_frame(count):
        other = t + towards
        if not 0 <= other < count:
            continue
        cells_s = f32(towards) * step_s[max(t, other)] / f32(CELL)
        for row in each_row(rows):
            for column in each_column(columns):
                if vectors[t, row, column, 2] <= 0:
                    continue
                u, v = vectors[t, row, column, 0], vectors[t, row, column, 1]
                alike = (_ALIKE_SHARE * math.sqrt(u * u + v * v) + _ALIKE_PX_PER_S) ** 2
                y = int(f32(row) + v * cells_s + f32(0.5))
                x = int(f32(column) + u * cells_s + f32(0.5))
                goes_x = x >= columns - 1 if u * cells_s > 0 else x <= 0
                goes_y = y >= rows - 1 if v * cells_s > 0 else y <= 0
                if goes_x or goes_y:  # it comes or goes over the edge
                    out[t, row, column] = vectors[t, row, column, 2]
                for j in range(max(y - 1, 0), min(y + 2, rows)):
                    for i in range(max(x - 1, 0), min(x + 2, columns)):
                        du, dv = vectors[other, j, i, 0] - u, vectors[other, j, i, 1] - v
                        if du * du + dv * dv < alike:
                            out[t, row, column] += vectors[other, j, i, 2]
