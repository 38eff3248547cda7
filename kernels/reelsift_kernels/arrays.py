"""What NumPy and CuPy arrays have in common, and the two ways in which they differ."""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or CuPy array. They share an interface but no type."""


def array_module(array: Array) -> Any:
    """`numpy` or `cupy`, whichever made this array."""
    return sys.modules[type(array).__module__.partition(".")[0]]


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray)


def to_host(array: Array) -> np.ndarray:
    host: np.ndarray = array if on_host(array) else array.get()
    return host
