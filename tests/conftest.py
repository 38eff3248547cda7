import os
import shutil
from functools import partial

import pytest
from distributed import LocalCluster
from hypothesis import settings

import reelsift
from footage import WEIGHTS, write_clip
from reelsift import demo
from reelsift.features.device import Device, GpuUnusable, open_cuda
from reelsift_kernels.loops import Loop

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def pretend_gpu(monkeypatch):
    import pretend_cupy

    monkeypatch.setattr(Loop, "_launch", pretend_cupy.launch)
    return Device("cpu", "a pretend GPU", pretend_cupy)


@pytest.fixture
def real_gpu():
    try:
        return open_cuda()
    except GpuUnusable as error:
        if os.environ.get("REELSIFT_REQUIRE_GPU"):
            raise
        pytest.skip(str(error))


@pytest.fixture(params=["pretend_gpu", pytest.param("real_gpu", marks=pytest.mark.gpu)])
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def normal(tmp_path_factory):
    """Two clips of people walking across one scene."""
    folder = tmp_path_factory.mktemp("normal")
    for seed in (1, 2):
        write_clip(folder / f"walk{seed}.mp4", seed=seed, seconds=16)
    return folder


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    """The same scene: a runner from 4 s, a crate from 3 s, and a clip with neither."""
    folder = tmp_path_factory.mktemp("eventful")
    write_clip(folder / "runner.mp4", seed=3, seconds=10, extra=[demo.runner(4)])
    write_clip(folder / "crate.mp4", seed=4, seconds=8, extra=[demo.crate(3)])
    write_clip(folder / "quiet.mp4", seed=5, seconds=4)
    return folder


@pytest.fixture(scope="session")
def scheduler():
    """Two warm worker processes, which save each scan the seconds of starting its own."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="session")
def scan(scheduler):
    return partial(reelsift.scan, scheduler=scheduler, device="cpu", weights=WEIGHTS)


@pytest.fixture(scope="session")
def fit(scheduler):
    return partial(reelsift.fit, scheduler=scheduler, device="cpu", weights=WEIGHTS)


@pytest.fixture(scope="session")
def baseline(fit, normal, tmp_path_factory):
    fit(normal, folder := tmp_path_factory.mktemp("baseline"))
    return folder


@pytest.fixture(scope="session")
def scanned(scan, eventful, baseline, tmp_path_factory):
    """Not to be changed: copy it first."""
    return scan(eventful, tmp_path_factory.mktemp("results"), baseline=baseline)


@pytest.fixture
def archive(eventful, tmp_path):
    """A copy of the eventful clips, free to be changed."""
    return shutil.copytree(eventful, tmp_path / "archive")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"
