import numpy as np
import pytest

from reelsift_kernels import lsh, swarm
from reelsift_kernels.arrays import to_host


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    clusters = rng.normal(0, 3, (12, 5))[rng.integers(12, size=400)] + rng.normal(0, 0.3, (400, 5))
    return (clusters - clusters.mean(axis=0)).astype(np.float32)


def random_swarm(points, particles=6):
    rng = np.random.default_rng(1)
    return np.stack([lsh.random_planes(points, 8, rng) for _ in range(particles)])


def test_a_whole_swarm_costs_what_each_particles_filters_would(points):
    expected, particles = [], random_swarm(points)
    for planes in particles:
        filters = lsh.build_filters(points, planes, len(points))
        within = filters.weights @ filters.radii**2
        between = filters.weights @ (filters.centres**2).sum(axis=1)
        expected.append(within / between + swarm._BUCKET_PENALTY * len(filters.codes) / len(points))
    np.testing.assert_allclose(swarm.costs(points, particles), expected, rtol=1e-4)


def test_the_search_beats_as_many_random_draws_as_it_has_particles_and_more(points):
    planes = swarm.search_planes(points, 8, np.random.default_rng(0))
    assert swarm.costs(points, planes[None]) < swarm.costs(points, random_swarm(points, 50)).min()


def test_the_planes_found_cut_data_that_lies_far_from_the_origin(points):
    planes = swarm.search_planes(points + 100, 8, np.random.default_rng(0))
    assert len(np.unique(lsh.hash_codes(points + 100, planes))) >= 10


def test_identical_points_give_finite_planes():
    planes = swarm.search_planes(np.ones((50, 3), np.float32), 8, np.random.default_rng(0))
    assert np.isfinite(planes).all()


def test_a_gpu_costs_a_swarm_as_the_cpu_does(points, gpu):
    particles = random_swarm(points)
    found = swarm.costs(gpu.xp.asarray(points), gpu.xp.asarray(particles))
    np.testing.assert_allclose(to_host(found), swarm.costs(points, particles), rtol=0.02)
