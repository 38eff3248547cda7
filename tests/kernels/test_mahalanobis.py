import numpy as np
from scipy.spatial.distance import cdist

from reelsift_kernels.arrays import to_host
from reelsift_kernels.mahalanobis import fit_gaussians, mahalanobis

RNG = np.random.default_rng(0)
GROUP = RNG.choice([0, 5], 300)
SAMPLES = (RNG.normal(size=(300, 4)) @ RNG.normal(size=(4, 4)) + GROUP[:, None]).astype(np.float32)
POINTS = RNG.normal(2, 4, (50, 4)).astype(np.float32)


def test_the_distance_is_scipys_to_the_nearer_gaussian():
    expected = [
        cdist(POINTS, [own.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(own.T, bias=True)))
        for own in (SAMPLES[GROUP == 0], SAMPLES[GROUP == 5])
    ]
    found = mahalanobis(POINTS, *fit_gaussians(SAMPLES, GROUP, 0))
    np.testing.assert_allclose(found, np.min(expected, axis=0)[:, 0], rtol=1e-3)


def test_a_group_of_one_has_the_ridge_for_its_variance():
    found = mahalanobis(POINTS, *fit_gaussians(SAMPLES[:1], GROUP[:1], 4.0))
    np.testing.assert_allclose(found, np.linalg.norm(POINTS - SAMPLES[0], axis=1) / 2, rtol=1e-5)


def test_a_gpu_measures_as_the_cpu_does(gpu):
    points, samples, group = map(gpu.xp.asarray, (POINTS, SAMPLES, GROUP))
    found = to_host(mahalanobis(points, *fit_gaussians(samples, group, 0.01)))
    expected = mahalanobis(POINTS, *fit_gaussians(SAMPLES, GROUP, 0.01))
    np.testing.assert_allclose(found, expected, rtol=1e-3)
