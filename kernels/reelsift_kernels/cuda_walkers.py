"""CUDA's `each_frame`, `each_row` and `each_column`. Imported only when a loop runs on a GPU."""

import warnings
from typing import Any

from numba import cuda

# Some loops are small by nature, and every worker would say so for each of their sizes.
warnings.filterwarnings("ignore", ".*Grid size .* will likely result in GPU under-utilization")


def _walker(axis: int) -> Any:
    def each(count: int) -> range:
        return range(cuda.grid(3)[axis], count, cuda.gridsize(3)[axis])

    return cuda.jit(device=True)(each)


WALKERS = {"each_column": _walker(0), "each_row": _walker(1), "each_frame": _walker(2)}
