"""A model: a head for each stream, and perhaps MobileNetV2's last blocks, as plain arrays."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from reelsift.detectors.contract import Arrays
from reelsift.errors import UsageError

SHIPPED = Path(__file__).with_name("head.safetensors")
STREAMS = ("colour", "change", "flow")
FEATURES, UNITS = 1280, 512
STILL_LOGIT = -4.0  # for a moment that the network is spared, since nothing moves

_HEAD = {
    "hidden": (len(STREAMS), FEATURES, UNITS),  # in 8 bits, times `scale`
    "scale": (len(STREAMS), 1, UNITS),
    "bias": (len(STREAMS), 1, UNITS),
    "output": (len(STREAMS), UNITS),
    "offset": (len(STREAMS),),
    "votes": (len(STREAMS),),  # each stream's weight in the verdict
}
# The convolutions that fine-tuning replaces, in order.
_TAIL = ((960, 160, 1, 1), (960, 1, 3, 3), (320, 960, 1, 1), (FEATURES, 320, 1, 1))
_TUNED = {
    f"tail.{number}.{part}": shape
    for number, weight in enumerate(_TAIL)
    for part, shape in (("weight", weight), ("bias", weight[:1]))
}


def read(path: Path) -> Arrays:
    if not path.is_file():
        raise UsageError(f"--model {path} is not a file: give the model.safetensors of 'train'")
    try:
        arrays = load_file(path)
    except (SafetensorError, TypeError, AttributeError):  # the last two: types that NumPy lacks
        arrays = {}
    shapes = {name: array.shape for name, array in arrays.items()}
    if shapes not in (_HEAD, _HEAD | _TUNED) or not all(map(_is_sound, arrays.values())):
        raise UsageError(f"--model {path} is not a model that 'reelsift train' wrote")
    return arrays


def _is_sound(array: np.ndarray) -> bool:
    return array.dtype in (np.int8, np.float32) and bool(np.isfinite(array).all())
