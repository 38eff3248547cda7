import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from reelsift_kernels import lsh
from reelsift_kernels.arrays import to_host
from reelsift_kernels.neighbours import k_nearest, nearest


def clustered(rng, count, dimensions):
    centres = np.random.default_rng(0).normal(0, 3, (12, dimensions))
    points = centres[rng.integers(12, size=count)] + rng.normal(0, 0.3, (count, dimensions))
    return points.astype(np.float32)


@given(st.integers(0, 99), st.integers(0, 300), st.integers(1, 900), st.integers(1, 20))
def test_search_agrees_with_brute_force(seed, queries, size, dimensions):
    rng = np.random.default_rng(seed)
    queries, bank = clustered(rng, queries, dimensions), clustered(rng, size, dimensions)
    exact = np.sort(cdist(queries, bank), axis=1)
    np.testing.assert_allclose(nearest(queries, bank)[0] ** 2, exact[:, 0] ** 2, atol=1e-3)
    np.testing.assert_allclose(k_nearest(queries, bank, 5)[0] ** 2, exact[:, :5] ** 2, atol=1e-3)


@given(st.integers(0, 99), st.integers(1, 40), st.floats(0, 3))
def test_lsh_changes_no_score(seed, bits, floor):
    rng = np.random.default_rng(seed)
    samples, points = clustered(rng, 2000, 8), clustered(rng, 400, 8) * np.float32(1.1)
    filters = lsh.build_filters(samples, lsh.random_planes(samples, bits, rng), 256)
    exact = np.maximum(cdist(points, filters.centres).min(axis=1) - floor, 0)
    assert len(filters.centres) <= 256
    np.testing.assert_allclose(lsh.excess_distance(points, filters, floor), exact, atol=1e-4)


def test_lsh_dismisses_most_normal_points_unsearched():
    rng = np.random.default_rng(0)
    samples, points = clustered(rng, 4000, 8), clustered(rng, 1000, 8)
    filters = lsh.build_filters(samples, lsh.random_planes(samples, 24, rng), 2048)
    assert len(lsh.undismissed(points, filters, 1.2)) < 250


@pytest.mark.parametrize("count", [0, 1, 50_000])
def test_a_gpu_searches_as_the_cpu_does(gpu, count):
    rng = np.random.default_rng(0)
    queries, bank = clustered(rng, count, 15), clustered(rng, 2048, 15)
    found = nearest(gpu.xp.asarray(queries), gpu.xp.asarray(bank))[0]
    np.testing.assert_allclose(to_host(found), nearest(queries, bank)[0], atol=1e-3)
