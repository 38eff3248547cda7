"""The GPU path: on a real card if there is one, and as far as it can be followed without."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numba
import pytest

from footage import WEIGHTS
from reelsift.detectors import fleeing
from reelsift.errors import ReelsiftError
from reelsift.features import selftest
from reelsift.features.device import CPU
from reelsift_kernels import flow, lsh, matching, motion, scaling, shelves, steadying, variance
from reelsift_kernels.loops import Loop

LOOPS = [
    value
    for m in (flow, lsh, matching, motion, scaling, shelves, steadying, variance)
    for value in vars(m).values()
    if isinstance(value, Loop)
]


def test_the_self_test_passes_and_exercises_every_stage(gpu):
    selftest.check_against_cpu(gpu, WEIGHTS)
    assert all(answer.size and answer.any() for answer in selftest.answers(gpu, WEIGHTS).values())


def test_a_card_that_computes_wrongly_is_refused_by_stage(pretend_gpu, monkeypatch):
    def faulty(loop, arguments):
        pretend_gpu.xp.launch(loop, arguments)
        if loop is matching._refine:
            arguments[-1][...] = arguments[-1] * 1.05

    monkeypatch.setattr(Loop, "_launch", faulty)
    with pytest.raises(ReelsiftError, match=r"disagree on block matching.*--device cpu"):
        selftest.check_against_cpu(pretend_gpu, WEIGHTS)


def test_a_card_that_raises_is_refused_with_the_cause():
    with pytest.raises(ReelsiftError, match="Broken fails its self-test"):
        selftest.check_against_cpu(replace(CPU, name="Broken", xp=None), WEIGHTS)


def test_every_loop_compiles_for_the_oldest_supported_card(pretend_gpu, monkeypatch):
    from numba import cuda

    card = SimpleNamespace(compute_capability=(7, 5))
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: card)
    selftest.answers(pretend_gpu, WEIGHTS)
    fleeing.measure(selftest.known_clip(pretend_gpu, None), {})
    for loop in LOOPS:
        signature = tuple(map(numba.typeof, pretend_gpu.xp.launches[loop]))
        ptx, _ = cuda.compile_ptx(loop.for_cuda, signature, cc=(7, 5))
        assert ".entry" in ptx
        assert "%tid.x" in ptx


SIMULATED = """
import numpy as np
from reelsift.detectors import fleeing
from reelsift.features import motion, selftest
from reelsift.features.device import CPU
from reelsift_kernels import loops, lsh, motion as kernels

def answers():
    clip = selftest.known_clip(CPU, None)
    moved = motion.motion(clip)
    pooled = moved.describe(clip.core_frames, moved.moving_cells(clip.core_frames))
    shifted = kernels.shift_speeds(pooled, np.full(len(pooled), 0.3, np.float32))
    others = selftest.of_pictures(clip).values()
    bank, queries = np.random.default_rng(0).standard_normal((2, 70, 3), np.float32)
    filters = lsh.build_filters(bank, lsh.random_planes(bank, 12, np.random.default_rng(0)), 64)
    others = (*others, lsh.excess_distance(queries[:9], filters, 0.3))
    return moved.bins, moved.share, shifted, fleeing.measure(clip, {}).maps, *others

expected = answers()
loops._BLOCK, loops._MAX_BLOCKS = (3, 2, 1), 2  # few threads, so that each must stride
loops.Loop.__call__ = lambda self, *arguments: (self._launch(arguments), arguments[-1])[1]
for found, wanted in zip(answers(), expected):
    np.testing.assert_allclose(found, wanted, atol=1e-4)
"""


def test_the_cuda_loops_give_the_cpu_answer_in_the_simulator():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run([sys.executable, "-c", SIMULATED], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
