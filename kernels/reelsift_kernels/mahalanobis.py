"""Gaussians fitted to groups of samples, and the Mahalanobis distance to the nearest of them."""

import numpy as np

from reelsift_kernels.arrays import Array, array_module


def fit_gaussians(samples: Array, group: Array, ridge: float) -> tuple[Array, Array]:
    """For each group of the (n, d) samples, its mean, and a (d, d) matrix that whitens it.

    `ridge` is added to every variance, so that a small or flat group still has an inverse.
    """
    xp, means, whitenings = array_module(samples), [], []
    for number in xp.unique(group):
        members = samples[group == number].astype(xp.float64)
        means.append(members.mean(axis=0))
        centred = members - means[-1]
        variances, axes = xp.linalg.eigh(centred.T @ centred / len(centred))
        whitenings.append(axes / xp.sqrt(xp.maximum(variances, 0) + ridge))
    return xp.stack(means).astype(xp.float32), xp.stack(whitenings).astype(xp.float32)


def mahalanobis(points: Array, means: Array, whitenings: Array) -> Array:
    """Each (n, d) point's least distance from any of the Gaussians, in its deviations."""
    xp = array_module(points)
    least = xp.full(len(points), np.inf, xp.float32)
    for mean, whitening in zip(means, whitenings, strict=True):
        white = (points - mean) @ whitening
        least = xp.minimum(least, (white * white).sum(axis=1))
    return xp.sqrt(least)
