"""Locality sensitive hashing filters: normal samples, summed up bucket by bucket."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as index

from reelsift_kernels.arrays import Array, array_module, on_host, to_host
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row
from reelsift_kernels.neighbours import distances, nearest
from reelsift_kernels.shelves import Shelves, beyond, shelve

_SETTLING_ROUNDS = 2
_BESIDE = 1e-3  # a plane misses its sample by this, or each device would round it to another side
_CPU_POINTS, _GPU_POINTS = 128, 4096  # matched at a time: a core's cache, or a busy card


@dataclass(frozen=True)
class Filters:
    """One filter for each occupied bucket, in the order of their codes."""

    planes: Array  # (dimensions + 1, bits): each hyperplane's normal, then its offset
    codes: Array  # (filters,) int64
    centres: Array  # (filters, dimensions)
    radii: Array  # (filters,) root mean square distance of the bucket's samples from its centre
    weights: Array  # (filters,) how many samples fell in the bucket

    @cached_property
    def shelves(self) -> Shelves:
        return shelve(self.centres)


def random_planes(samples: Array, bits: int, rng: np.random.Generator) -> Array:
    """Hyperplanes of random direction, each through a random sample so that it cuts the data."""
    xp = array_module(samples)
    normals = xp.asarray(rng.standard_normal((samples.shape[1], bits), np.float32))
    through = samples[xp.asarray(rng.integers(len(samples), size=bits))]
    return xp.concatenate([normals, _BESIDE - (through.T * normals).sum(axis=0)[None]])


def hash_codes(points: Array, planes: Array) -> Array:
    """For each (n, dimensions) point, an int64 whose bits are its sides of the planes."""
    xp, axes = array_module(points), (0,) * points.shape[1]
    points, planes = (xp.ascontiguousarray(part, f32) for part in (points, planes))
    return _hash(points, planes, axes, xp.empty((1, 1, len(points)), xp.int64))[0, 0]


def build_filters(samples: Array, planes: Array, limit: int) -> Filters:
    """Filters for the first `limit` buckets that the samples visit. Shuffle them first.

    Keeping the first rather than the fullest keeps rare behaviour in proportion.
    """
    xp = array_module(samples)
    # Summed on the host: a GPU adds in no fixed order, and a baseline is named by its hash.
    points, hashed = to_host(samples), to_host(hash_codes(samples, planes))
    codes, first, bucket = np.unique(hashed, return_index=True, return_inverse=True)
    weights = np.bincount(bucket)
    centres = np.stack([np.bincount(bucket, column) / weights for column in points.T], axis=1)
    radii = np.sqrt(np.bincount(bucket, distances(points, centres[bucket]) ** 2) / weights)
    keep = np.sort(np.argsort(first)[:limit])
    return Filters(
        planes,
        xp.asarray(codes[keep]),
        *(xp.asarray(part[keep], xp.float32) for part in (centres, radii, weights)),
    )


def settled(filters: Filters, samples: Array) -> Filters:
    """Each centre moved to the mean of the samples nearest to it, so that chance counts less."""
    xp, points, centres = array_module(samples), to_host(samples), to_host(filters.centres)
    for _ in range(_SETTLING_ROUNDS):
        which = to_host(nearest(samples, xp.asarray(centres))[1])
        counts = np.bincount(which, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(which, axis, len(centres)) for axis in points.T], axis=1)
        centres = np.where(counts > 0, sums / counts.clip(1), centres).astype(f32)
    return replace(filters, centres=xp.asarray(centres))


def own_filter(points: Array, filters: Filters) -> Array:
    """Each point's filter: that of its bucket or, if the bucket is empty, the next by code."""
    places = array_module(points).zeros((1, 1, len(points)), np.int64)
    return _find(filters.codes, hash_codes(points, filters.planes), places)[0, 0]


def undismissed(points: Array, filters: Filters, floor: float) -> Array:
    """Indices of the points that lie farther than `floor` from their own filter's centre."""
    own = distances(points, filters.centres[own_filter(points, filters)])
    return array_module(points).flatnonzero(own > floor)


def excess_distance(points: Array, filters: Filters, floor: float) -> Array:
    """How far beyond `floor` each point lies from the nearest centre of all, or 0.

    The distance to any one centre bounds the nearest from above, so a point that its own filter
    or a neighbour dismisses would have scored 0 by a full search too.
    """
    return beyond(points, own_filter(points, filters), filters.shelves, floor)


def nearest_filter(points: Array, filters: Filters) -> Array:
    """Each point's nearest filter by Hamming distance, and among those by Euclidean.

    Several filters may share a code. A point whose bucket has just one needs no search.
    """
    xp = array_module(points)
    codes = hash_codes(points, filters.planes)
    which = xp.searchsorted(filters.codes, codes)
    rest = xp.flatnonzero(xp.searchsorted(filters.codes, codes, side="right") != which + 1)
    bits = xp.arange(filters.planes.shape[1], dtype=xp.int64)
    own, known = (
        (2 * (c[:, None] >> bits & 1) - 1).astype(xp.float32) for c in (codes[rest], filters.codes)
    )
    step = _CPU_POINTS if on_host(points) else _GPU_POINTS
    for start in range(0, len(rest), step):
        chunk, agreement = rest[start : start + step], own[start : start + step] @ known.T
        tied = xp.flatnonzero(agreement == agreement.max(axis=1, keepdims=True))
        row, column = tied // len(known), tied % len(known)
        apart = xp.full_like(agreement, np.inf)
        apart[row, column] = distances(points[chunk[row]], filters.centres[column])
        which[chunk] = apart.argmin(axis=1)
    return which


def responses(points: Array, filters: Filters, least_radius: float) -> tuple[Array, Array]:
    """Each point's distance from its nearest filter, in that filter's radii, and which it is."""
    which = nearest_filter(points, filters)
    radii = array_module(points).maximum(filters.radii[which], least_radius)
    return distances(points, filters.centres[which]) / radii, which


@Loop
def _hash(points: Array, planes: Array, axes: tuple[int, ...], out: Array) -> None:
    for _frame in each_frame(1):
        for _row in each_row(1):
            for n in each_column(len(points)):
                code = 0
                for bit in range(planes.shape[1]):
                    side = planes[len(axes), bit]
                    for axis in range(len(axes)):  # unrolled: a tuple's length is part of its type
                        side += points[n, axis] * planes[axis, bit]
                    code |= (side > 0) << bit
                out[0, 0, n] = code


@Loop
def _find(known: Array, codes: Array, out: Array) -> None:
    """`searchsorted`, but each halving is done for all codes, so that none waits on memory."""
    for _frame in each_frame(1):
        for _row in each_row(1):
            left = len(known)
            while left > 1:
                half = left // 2
                for n in each_column(len(codes)):
                    out[0, 0, n] += half * (known[index(out[0, 0, n] + half - 1)] < codes[n])
                left -= half
