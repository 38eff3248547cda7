"""From maps to a peak and a box for each frame, and from peaks to smooth scores."""

import numpy as np
from scipy import ndimage

_BOX_LEVEL = 0.3  # of the peak: lower takes in more of the object, and more of its neighbours
_IN_FRAME = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))
_MAX_REACH = 64  # frames either side, which bounds smoothing even if the clock stands still


def peaks_and_boxes(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each map's peak, and the (frames, 4) box of the patch around it: NaN for an empty map."""
    count, rows, columns = maps.shape
    flat = maps.reshape(count, -1)
    at = flat.argmax(axis=1)
    peaks = flat[np.arange(count), at]
    boxes = np.full((count, 4), np.nan, np.float32)
    if len(lit := np.flatnonzero(peaks > 0)):
        labels, _ = ndimage.label(maps[lit] > _BOX_LEVEL * peaks[lit, None, None], _IN_FRAME)
        patches = ndimage.find_objects(labels)
        own = labels.reshape(len(lit), -1)[np.arange(len(lit)), at[lit]]
        spans = (patches[label - 1] for label in own.tolist())
        cells = [(x.start, y.start, x.stop - x.start, y.stop - y.start) for _, y, x in spans]
        boxes[lit] = np.array(cells) / (columns, rows, columns, rows)
    return peaks, boxes


def smooth(values: np.ndarray, time_s: np.ndarray, sigma_s: float) -> np.ndarray:
    """A Gaussian mean over time, not over frames, so the frame rate does not matter."""
    total, weight = values.astype(np.float64), np.ones(len(values))
    for apart in range(1, min(len(values), _MAX_REACH + 1)):
        sigmas = (time_s[apart:] - time_s[:-apart]) / sigma_s
        if not (near := np.abs(sigmas) < 3).any():
            break
        pull = np.exp(-0.5 * sigmas**2) * near
        total[apart:] += pull * values[:-apart]
        total[:-apart] += pull * values[apart:]
        weight[apart:] += pull
        weight[:-apart] += pull
    return total / weight
