"""Exact search that starts at a point's own LSH filter, and looks no further than it must.

Centres are sorted onto shelves of neighbours, each inside a box. A point is done once any centre
lies within the floor, and passes over each shelf whose box is no nearer than its best so far.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32

from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row

_WIDTH = 32  # centres on a shelf, and shelves in a rack: two of the CPU's widest registers
_NOWHERE = 1e17  # the box of a shelf that only fills up the last rack


@dataclass(frozen=True)
class Shelves:
    centres: Array  # (shelves, dimensions, _WIDTH)
    middles: Array  # (racks, dimensions, _WIDTH) of each shelf's box
    reaches: Array  # from there to its sides
    shelf_of: Array  # (centres,)


def shelve(centres: Array) -> Shelves:
    xp, points = array_module(centres), to_host(centres)
    groups = _split(points, np.arange(len(points)))
    shelves = np.stack([points[np.resize(rows, _WIDTH)].T for rows in groups])
    shelf_of = np.empty(len(points), np.int64)
    shelf_of[np.concatenate(groups)] = np.arange(len(points)) // _WIDTH
    low, high = shelves.min(axis=2), shelves.max(axis=2)
    boxes = _racked((high + low) / 2, _NOWHERE), _racked((high - low) / 2, 0)
    return Shelves(*(xp.asarray(part.copy()) for part in (shelves, *boxes, shelf_of)))


def beyond(points: Array, own: Array, shelves: Shelves, floor: float) -> Array:
    """How far past `floor` each point's nearest centre is, or 0. `own` is a centre to start at."""
    xp, axes = array_module(points), (0,) * points.shape[1]
    flat = (part.ravel() for part in (shelves.centres, shelves.middles, shelves.reaches))
    points, out = xp.ascontiguousarray(points, f32), xp.empty((1, 1, len(points)), f32)
    return _beyond(points, shelves.shelf_of[own], *flat, axes, f32(floor), out)[0, 0]


def _split(points: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Halves along the widest axis, until each fits a shelf. Only the last is not full."""
    if len(rows) <= _WIDTH:
        return [rows]
    order = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")]
    half = -(-len(rows) // (2 * _WIDTH)) * _WIDTH
    return _split(points, order[:half]) + _split(points, order[half:])


def _racked(rows: np.ndarray, filling: float) -> np.ndarray:
    filled = np.pad(rows, ((0, -len(rows) % _WIDTH), (0, 0)), constant_values=filling)
    return filled.reshape(-1, _WIDTH, rows.shape[1]).transpose(0, 2, 1)


@Loop
def _beyond(
    points: Array,
    first: Array,
    centres: Array,
    middles: Array,
    reaches: Array,
    axes: tuple[int, ...],
    floor: float,
    out: Array,
) -> None:
    """A tuple's length is part of its type, so the loops over `axes` are unrolled."""
    size = len(axes) * _WIDTH
    racks = len(middles) // size
    for _frame in each_frame(1):
        for _row in each_row(1):
            for n in each_column(len(points)):
                # Squared distances are compared by their bits, in which the CPU's lanes are quick.
                best, shelf = f32(1e30).view(i32), first[n]
                rack, racks_seen, due = shelf // _WIDTH, 0, 0
                while True:
                    these = centres[shelf * size :]
                    for lane in range(_WIDTH):
                        total = f32(0)
                        for axis in range(len(axes)):
                            apart = points[n, axis] - these[axis * _WIDTH + lane]
                            total += apart * apart
                        best = min(best, f32(total).view(i32))
                    nearest = i32(best).view(f32)
                    if nearest <= floor * floor:
                        break
                    while due == 0 and racks_seen < racks:
                        rack = rack + (racks_seen > 0) if rack + (racks_seen > 0) < racks else 0
                        middle, reach, bits = middles[rack * size :], reaches[rack * size :], u32(0)
                        for lane in range(_WIDTH):
                            total = f32(0)
                            for axis in range(len(axes)):
                                at = axis * _WIDTH + lane
                                apart = max(abs(points[n, axis] - middle[at]) - reach[at], f32(0))
                                total += apart * apart
                            bits = u32(bits | (u32(1) << u32(lane) if total < nearest else u32(0)))
                        due = np.int64(bits) & ~((racks_seen == 0) << shelf % _WIDTH)
                        racks_seen += 1
                    if due == 0:
                        break
                    lowest = (f32(due & -due).view(i32) >> 23) - 127  # a float's exponent
                    shelf, due = rack * _WIDTH + lowest, due & due - 1
                out[0, 0, n] = max(math.sqrt(nearest) - floor, f32(0))
