"""Dense pyramidal Lucas-Kanade flow, solved only where the picture has changed."""

from numpy import float32 as f32

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

CELL = 8
"""Pixels along a cell's side. Pictures are a whole number of cells high and wide."""

LEVELS = 3
DAMPING = f32(4.0)  # grey levels squared: higher ignores faint texture, lower follows noise


def optical_flow(grey: Array, wanted: Array) -> Array:
    """How each 2x2 block of every frame but the first moved since the frame before.

    grey: (frames + 1, height, width) uint8. wanted: (frames, rows, columns) bool, by cell.
    Returns (frames, height / 2, width / 2, 2): x and y in pixels, zero outside wanted cells.
    """
    xp = array_module(grey)
    count = len(wanted)
    pyramid = [grey.astype(xp.float32)]
    for _ in range(LEVELS - 1):
        pyramid.append(halve(pyramid[-1]))
    near = _dilate(wanted, xp.empty_like(wanted))
    flow = xp.zeros((count, 1, 1, 2), f32)
    for level in reversed(range(LEVELS)):
        _, height, width = pyramid[level].shape
        grid = (count, height // 2, width // 2)
        shift = 2 - level  # from a block's index to its cell's
        terms = _block_terms(pyramid[level], flow, near, shift, xp.empty((*grid, 8), f32))
        flow = _solve(terms, near if level else wanted, shift, xp.empty((*grid, 2), f32))
    return flow


def halve(pictures: Array) -> Array:
    """The float32 mean of each 2x2 block."""
    count, height, width = pictures.shape
    return _halve(pictures, array_module(pictures).empty((count, height // 2, width // 2), f32))


@Loop
def _halve(fine: Array, coarse: Array) -> None:
    for t in each_frame(coarse.shape[0]):
        for y in each_row(coarse.shape[1]):
            for x in each_column(coarse.shape[2]):
                top = f32(fine[t, 2 * y, 2 * x]) + f32(fine[t, 2 * y, 2 * x + 1])
                bottom = f32(fine[t, 2 * y + 1, 2 * x]) + f32(fine[t, 2 * y + 1, 2 * x + 1])
                coarse[t, y, x] = (top + bottom) * f32(0.25)


@Loop
def _dilate(cells: Array, near: Array) -> None:
    count, rows, columns = cells.shape
    for t in each_frame(count):
        for y in each_row(rows):
            for x in each_column(columns):
                found = False
                for j in range(max(y - 1, 0), min(y + 2, rows)):
                    for i in range(max(x - 1, 0), min(x + 2, columns)):
                        found |= cells[t, j, i]
                near[t, y, x] = found


@Loop
def _block_terms(grey: Array, coarse: Array, wanted: Array, shift: int, terms: Array) -> None:
    """Each block's share of the normal equations, linearised about the coarser level's flow."""
    _, height, width = grey.shape
    one, half = f32(1), f32(0.5)
    for t in each_frame(terms.shape[0]):
        for by in each_row(terms.shape[1]):
            cy = min(by >> 1, coarse.shape[1] - 1)
            for bx in each_column(terms.shape[2]):
                xx = xy = yy = xt = yt = u = v = f32(0)
                if wanted[t, by >> shift, bx >> shift]:
                    cx = min(bx >> 1, coarse.shape[2] - 1)
                    u, v = coarse[t, cy, cx, 0] * f32(2), coarse[t, cy, cx, 1] * f32(2)
                    from_x = min(max(f32(2 * bx) - u, f32(0)), f32(width - 2))
                    from_y = min(max(f32(2 * by) - v, f32(0)), f32(height - 2))
                    u, v = f32(2 * bx) - from_x, f32(2 * by) - from_y
                    x0, y0 = min(int(from_x), width - 3), min(int(from_y), height - 3)
                    a, b = from_x - f32(x0), from_y - f32(y0)
                    for j in range(2):
                        y, above, below = 2 * by + j, y0 + j, y0 + j + 1
                        for i in range(2):
                            x, left, right = 2 * bx + i, x0 + i, x0 + i + 1
                            before = (one - b) * (
                                (one - a) * grey[t, above, left] + a * grey[t, above, right]
                            ) + b * ((one - a) * grey[t, below, left] + a * grey[t, below, right])
                            gx = half * (
                                grey[t + 1, y, min(x + 1, width - 1)]
                                - grey[t + 1, y, max(x - 1, 0)]
                            )
                            gy = half * (
                                grey[t + 1, min(y + 1, height - 1), x]
                                - grey[t + 1, max(y - 1, 0), x]
                            )
                            gt = before - grey[t + 1, y, x] + gx * u + gy * v
                            xx += gx * gx
                            xy += gx * gy
                            yy += gy * gy
                            xt += gx * gt
                            yt += gy * gt
                terms[t, by, bx, 0], terms[t, by, bx, 1], terms[t, by, bx, 2] = xx, xy, yy
                terms[t, by, bx, 3], terms[t, by, bx, 4] = xt, yt
                terms[t, by, bx, 5], terms[t, by, bx, 6] = u, v


@Loop
def _solve(terms: Array, wanted: Array, shift: int, flow: Array) -> None:
    """Least squares over 3x3 blocks, damped towards the coarser level's flow."""
    count, rows, columns, _ = flow.shape
    damping = DAMPING * f32(36)
    for t in each_frame(count):
        for y in each_row(rows):
            for x in each_column(columns):
                u = v = f32(0)
                if wanted[t, y >> shift, x >> shift]:
                    xx, xy, yy = damping, f32(0), damping
                    xt, yt = damping * terms[t, y, x, 5], damping * terms[t, y, x, 6]
                    for dy in range(-1, 2):
                        j = min(max(y + dy, 0), rows - 1)
                        for dx in range(-1, 2):
                            i = min(max(x + dx, 0), columns - 1)
                            xx += terms[t, j, i, 0]
                            xy += terms[t, j, i, 1]
                            yy += terms[t, j, i, 2]
                            xt += terms[t, j, i, 3]
                            yt += terms[t, j, i, 4]
                    inverse = f32(1) / (xx * yy - xy * xy)
                    u, v = (yy * xt - xy * yt) * inverse, (xx * yt - xy * xt) * inverse
                flow[t, y, x, 0], flow[t, y, x, 1] = u, v
