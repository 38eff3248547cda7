"""Exact nearest neighbours, by one matrix product for each chunk of queries."""

from collections.abc import Iterator

from reelsift_kernels.arrays import Array, array_module, on_host

_CPU_CHUNK = 1 << 17  # distances at a time: half a megabyte stays in the core's cache
_GPU_CHUNK = 1 << 25  # 128 MB keeps the card busy and leaves room for other workers


def nearest(queries: Array, bank: Array) -> tuple[Array, Array]:
    """For each of the (n, d) queries, the distance to its nearest (m, d) bank row, and which."""
    xp = array_module(queries)
    which = xp.empty(len(queries), xp.int64)
    for rows, ranks in _ranks(queries, bank):
        which[rows] = ranks.argmin(axis=1)
    return distances(queries, bank[which]), which


def k_nearest(queries: Array, bank: Array, k: int) -> tuple[Array, Array]:
    """The (n, k) distances to each query's k nearest bank rows, nearest first, and which."""
    xp = array_module(queries)
    k = min(k, len(bank))
    found = xp.empty((len(queries), k), xp.float32)
    which = xp.empty((len(queries), k), xp.int64)
    for rows, ranks in _ranks(queries, bank):
        best = xp.argpartition(ranks, k - 1, axis=1)[:, :k]
        apart = distances(queries[rows, None], bank[best])
        order = xp.argsort(apart, axis=1)
        found[rows] = xp.take_along_axis(apart, order, axis=1)
        which[rows] = xp.take_along_axis(best, order, axis=1)
    return found, which


def distances(a: Array, b: Array) -> Array:
    """Euclidean distances along the last axis.

    The product that picks a neighbour loses digits to cancellation, and loses different ones for
    different chunks. Subtracting does not, so scores do not depend on how the work was cut.
    """
    difference = a - b
    return array_module(a).sqrt((difference * difference).sum(axis=-1))


def _ranks(queries: Array, bank: Array) -> Iterator[tuple[slice, Array]]:
    """Chunks of |b|^2 - 2 q.b, which orders the bank as distance does."""
    xp = array_module(queries)
    # A column of ones carries |b|^2 into the product, which saves a pass over its result.
    left = xp.concatenate([queries, xp.ones((len(queries), 1), xp.float32)], axis=1)
    right = xp.ascontiguousarray(xp.concatenate([-2 * bank.T, (bank * bank).sum(axis=1)[None]]))
    step = max((_CPU_CHUNK if on_host(queries) else _GPU_CHUNK) // len(bank), 64)
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        yield rows, left[rows] @ right
