"""Seeded random weights in the shape of AlexNet's, so that tests need no download."""

import numpy as np
from safetensors.numpy import save_file

from reelsift.features.weights import ALEXNET


def tensors(seed=0):
    rng, made = np.random.default_rng(seed), {}
    for name, shape in ALEXNET.shapes:
        spread = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.01
        made[name] = rng.normal(0, spread, shape).astype(np.float32)
    return made


def write(folder):
    save_file(tensors(), path := folder / ALEXNET.file_name)
    return path
