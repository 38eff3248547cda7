import os

import pytest
from hypothesis import settings

import reelsift
from footage import write_clip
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
def baseline(normal, tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    reelsift.fit(normal, folder, device="cpu")
    return folder


@pytest.fixture(scope="session")
def scanned(eventful, baseline, tmp_path_factory):
    """Not to be changed: copy it first."""
    return reelsift.scan(
        eventful, tmp_path_factory.mktemp("results"), baseline=baseline, device="cpu"
    )
