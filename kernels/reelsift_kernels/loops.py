"""Loops written once, which Numba compiles for the CPU or for CUDA.

A loop walks its output with `each_frame`, `each_row` and `each_column`. On the CPU these are
`range`. On CUDA they deal the same indices out to the threads of the grid, so a loop's body must
write only to the element that it stands on.
"""

import math
import types
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba

from reelsift_kernels.arrays import Array, on_host

each_frame = each_row = each_column = range

_BLOCK = (32, 8, 1)
_MAX_BLOCKS = 65_535  # CUDA's limit along y and z; the walkers stride over any excess


class Loop:
    """A decorator. The function's last argument is its output, (frames, rows, columns, ...)."""

    def __init__(self, body: Callable[..., None]) -> None:
        self.body = body
        self.on_cpu = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(body)

    @cached_property
    def for_cuda(self) -> Callable[..., None]:
        """The same code, with CUDA's walkers in place of `range`."""
        from reelsift_kernels.cuda_walkers import WALKERS

        scope = self.body.__globals__ | WALKERS
        return types.FunctionType(self.body.__code__, scope, self.body.__name__)

    @cached_property
    def on_cuda(self) -> Any:
        from numba import cuda

        return cuda.jit(self.for_cuda)

    def __call__(self, *arguments: Any) -> Array:
        out = arguments[-1]
        if on_host(out):
            self.on_cpu(*arguments)
        elif out.size:
            self._launch(arguments)
        return out

    def _launch(self, arguments: tuple[Any, ...]) -> None:
        from numba import cuda

        extent = (*arguments[-1].shape, 1, 1)[2::-1]
        grid = tuple(
            min(math.ceil(size / threads), _MAX_BLOCKS)
            for size, threads in zip(extent, _BLOCK, strict=True)
        )
        # Numba, CuPy and torch all queue on the default stream, so none need wait for another.
        views = [
            cuda.as_cuda_array(a, sync=False) if hasattr(a, "__cuda_array_interface__") else a
            for a in arguments
        ]
        self.on_cuda[grid, _BLOCK](*views)
