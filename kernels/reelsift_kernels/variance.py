"""Which pixels vary over three frames."""

from numpy import float32 as f32

from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.flow import CELL
from reelsift_kernels.loops import Loop, each_column, each_frame, each_row


def varying_share(grey: Array, triples: Array, deviation: int) -> Array:
    """The share of each cell's pixels whose weighted standard deviation passes `deviation`.

    grey: (frames, height, width) uint8. triples: (n, 3) frames, weighted 0.5, 0.3 and 0.2.
    Returns (n, rows, columns) float32.
    """
    _, height, width = grey.shape
    out = array_module(grey).empty((len(triples), height // CELL, width // CELL), f32)
    return _varying_share(grey, triples, 100 * deviation**2, out)


@Loop
def _varying_share(grey: Array, triples: Array, level: int, out: Array) -> None:
    for n in each_frame(out.shape[0]):
        first, second, third = grey[triples[n, 0]], grey[triples[n, 1]], grey[triples[n, 2]]
        for row in each_row(out.shape[1]):
            for column in each_column(out.shape[2]):
                count = 0
                for y in range(CELL):
                    for x in range(CELL):
                        j, i = row * CELL + y, column * CELL + x
                        a, b, c = f32(first[j, i]), f32(second[j, i]), f32(third[j, i])
                        # A hundred variances, by pairs: whole numbers, so every device agrees.
                        pairs = f32(15) * (a - b) ** 2 + f32(10) * (a - c) ** 2
                        count += int(pairs + f32(6) * (b - c) ** 2 > f32(level))
                out[n, row, column] = f32(count) / f32(CELL * CELL)
