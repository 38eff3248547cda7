"""A particle swarm's search for hash functions that keep distant points in different buckets."""

import numpy as np

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.lsh import random_planes

_PARTICLES, _STEPS = 16, 40  # more of either search longer, for little
_INERTIA, _PULL = 0.73, 1.5  # Clerc's constriction, under which a swarm settles
_BUCKET_PENALTY = 0.5  # for a bucket to each point, which would otherwise always win


def costs(points: Array, swarm: Array) -> Array:
    """Scatter within buckets over scatter between them, plus a penalty on their number.

    points: (n, dimensions), with a mean of zero. swarm: (particles, dimensions + 1, bits).
    """
    xp, count = array_module(points), len(points)
    sides = points @ swarm[:, :-1] + swarm[:, -1:] > 0
    codes = (sides * (1 << xp.arange(swarm.shape[2], dtype=xp.int64))).sum(axis=2)
    # Sorted, every bucket of every particle is a run, and its sum a difference of running sums.
    order = xp.argsort(codes, axis=1)
    codes = xp.take_along_axis(codes, order, axis=1)
    is_last = xp.ones(codes.shape, bool)
    is_last[:, :-1] = codes[:, 1:] != codes[:, :-1]
    ends = xp.flatnonzero(is_last)
    sums, sizes = _runs(points[order.ravel()], ends), xp.diff(ends, prepend=-1)
    buckets = is_last.sum(axis=1)
    between = _runs((sums * sums).sum(axis=1) / sizes, xp.cumsum(buckets) - 1)
    within = (points * points).sum(dtype=xp.float64) - between
    return within / xp.maximum(between, 1e-12) + _BUCKET_PENALTY * buckets / count


def search_planes(samples: Array, bits: int, rng: np.random.Generator) -> Array:
    """Hyperplanes as `random_planes` gives them, and no costlier than the best it started from."""
    xp, mean = array_module(samples), samples.mean(axis=0)
    points = samples - mean
    swarm = xp.stack([random_planes(points, bits, rng) for _ in range(_PARTICLES)])
    velocity, best, least = xp.zeros_like(swarm), swarm, costs(points, swarm)
    for _ in range(_STEPS):
        own, social = xp.asarray(_PULL * rng.random((2, *swarm.shape), np.float32))
        leader = best[least.argmin()]
        velocity = _INERTIA * velocity + own * (best - swarm) + social * (leader - swarm)
        swarm = swarm + velocity
        cost = costs(points, swarm)
        best, least = xp.where((cost < least)[:, None, None], swarm, best), xp.minimum(cost, least)
    planes = best[least.argmin()]
    return xp.concatenate([planes[:-1], planes[-1:] - mean @ planes[:-1]])


def _runs(values: Array, ends: Array) -> Array:
    """Sums along the first axis of the runs whose last elements are at `ends`."""
    xp = array_module(values)
    return xp.diff(xp.cumsum(values, axis=0, dtype=xp.float64)[ends], axis=0, prepend=0)
