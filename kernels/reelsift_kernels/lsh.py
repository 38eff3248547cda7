"""Locality sensitive hashing filters: normal samples, summed up bucket by bucket."""

from dataclasses import dataclass

import numpy as np

from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.neighbours import distances, nearest


@dataclass(frozen=True)
class Filters:
    """One filter for each occupied bucket, in the order of their codes."""

    planes: Array  # (dimensions + 1, bits): each hyperplane's normal, then its offset
    codes: Array  # (filters,) int64
    centres: Array  # (filters, dimensions)
    radii: Array  # (filters,) root mean square distance of the bucket's samples from its centre
    weights: Array  # (filters,) how many samples fell in the bucket


def random_planes(samples: Array, bits: int, rng: np.random.Generator) -> Array:
    """Hyperplanes of random direction, each through a random sample so that it cuts the data."""
    xp = array_module(samples)
    normals = xp.asarray(rng.standard_normal((samples.shape[1], bits), np.float32))
    through = samples[xp.asarray(rng.integers(len(samples), size=bits))]
    return xp.concatenate([normals, -(through.T * normals).sum(axis=0)[None]])


def hash_codes(points: Array, planes: Array) -> Array:
    """For each (n, dimensions) point, an int64 whose bits are its sides of the planes."""
    xp = array_module(points)
    sides = points @ planes[:-1] + planes[-1] > 0
    return (sides * (1 << xp.arange(planes.shape[1], dtype=xp.int64))).sum(axis=1)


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


def own_filter(points: Array, filters: Filters) -> Array:
    """Each point's filter: that of its bucket or, if the bucket is empty, the next by code."""
    xp = array_module(points)
    found = xp.searchsorted(filters.codes, hash_codes(points, filters.planes))
    return xp.minimum(found, len(filters.codes) - 1)


def undismissed(points: Array, filters: Filters, floor: float) -> Array:
    """Indices of the points that lie farther than `floor` from their own filter's centre."""
    own = distances(points, filters.centres[own_filter(points, filters)])
    return array_module(points).flatnonzero(own > floor)


def excess_distance(points: Array, filters: Filters, floor: float) -> Array:
    """How far beyond `floor` each point lies from the nearest centre of all, or 0.

    The distance to any one centre bounds the nearest from above, so a point that its own filter
    dismisses would have scored 0 by exact search too.
    """
    xp = array_module(points)
    excess = xp.zeros(len(points), xp.float32)
    rest = undismissed(points, filters, floor)
    excess[rest] = xp.maximum(nearest(points[rest], filters.centres)[0] - floor, 0)
    return excess
