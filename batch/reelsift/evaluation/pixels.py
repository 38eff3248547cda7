"""How well a detector's maps fall on the anomalous pixels."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import ceil
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as DeflateError

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from reelsift.errors import UsageError
from reelsift.evaluation.roc import auc
from reelsift.evaluation.tables import FileIndex

_UCSD_PERCENT = 40
# Positive floats sort as their bits do, so the top bits are a histogram bin that needs no range.
# Dropping 13 leaves bins 0.1% wide.
_DROPPED_BITS = 13
_BINS = 1 << (31 - _DROPPED_BITS)

Picture = tuple[NDArray[np.float32], NDArray[np.bool_]]  # scores and mask, (height, width) each


def read_masks(
    path: Path, index: FileIndex, frame_counts: Mapping[str, int]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """The masks (frames, height, width) of the recordings in `frame_counts`, one at a time."""
    seen = set()
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            for key in archive.files:
                recording_id = index.recording_id(key, str(path))
                if recording_id is None or recording_id not in frame_counts or recording_id in seen:
                    continue
                seen.add(recording_id)
                masks, count = np.asarray(archive[key]), frame_counts[recording_id]
                if masks.ndim != 3 or len(masks) != count or not masks.size:
                    raise UsageError(
                        f"{path}: {key!r} has shape {masks.shape} but the recording has "
                        f"{count} frames: give an array of ({count}, height, width)"
                    )
                yield recording_id, masks.astype(bool, copy=False)
    except OSError as error:
        raise UsageError(f"cannot read the masks {path}: {error.strerror}") from None
    except (BadZipFile, DeflateError, ValueError):
        raise UsageError(f"{path} is not an NPZ of arrays: write it with numpy.savez") from None


def pictures(
    maps: pa.Table, masks: NDArray[np.bool_], frames: NDArray[np.int64]
) -> Iterator[Picture]:
    """Each of `frames` with its map enlarged to the mask's size. No map means all zero."""
    rows = {frame: row for row, frame in enumerate(maps["frame"].to_pylist())}
    _, height, width = masks.shape
    for frame in frames.tolist():
        if (row := rows.get(frame)) is None:
            yield np.zeros((height, width), np.float32), masks[frame]
            continue
        shape = maps["height"][row].as_py(), maps["width"][row].as_py()
        cells = maps["values"][row].values.to_numpy().reshape(shape)
        enlarged = _bilinear(shape[0], height) @ (_bilinear(shape[1], width) @ cells.T).T
        # Rounding from float64 keeps flat regions exactly tied.
        yield (enlarged * maps["scale"][row].as_py()).astype(np.float32), masks[frame]


def pixel_aucs(pictures: Iterable[Picture]) -> tuple[float | None, float | None]:
    """The AUC over all pixels, and the AUC over frames under the UCSD rule."""
    counts = np.zeros((2, _BINS), np.int64)  # normal and anomalous pixels by score
    anomalous, decisive = [], []
    for scores, mask in pictures:
        bins = (scores.view(np.int32) >> _DROPPED_BITS).clip(0)
        np.add.at(counts.ravel(), (bins + mask * _BINS).ravel(), 1)
        inside = np.sort(scores[mask])
        anomalous.append(inside.size > 0)
        # The highest threshold at which the frame still counts as flagged.
        needed = ceil(inside.size * _UCSD_PERCENT / 100)
        decisive.append(inside[-needed] if needed else scores.max())
    truth, level = np.nonzero(counts)
    return auc(truth, level, counts[truth, level]), auc(anomalous, decisive)


@lru_cache(maxsize=16)
def _bilinear(cells: int, pixels: int) -> csr_array:
    """Weights (pixels, cells) along one axis, for two grids that span the same picture."""
    centres = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    # Sparse, because BLAS threads make small dense products many times slower on a busy machine.
    return csr_array((1 - abs(centres[:, None] - np.arange(cells))).clip(0))
