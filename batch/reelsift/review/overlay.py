"""What a detector saw in an excerpt's frames: heat maps and boxes, as far as they are stored."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from reelsift.store.schemas import BOX
from reelsift.video.excerpts import Excerpt

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Box = tuple[float, ...]
BOX_COLOUR = (0, 229, 255)
# Score, then red, green, blue and opacity. The scale is the same for every event.
_HEAT = np.array(
    [
        (0.4, 255, 230, 60, 0),
        (1.0, 255, 200, 40, 80),
        (2.5, 255, 110, 20, 110),
        (6.0, 235, 20, 60, 125),
    ]
)
_LEVELS = 64
_PALETTE = np.stack(
    [np.interp(np.linspace(0, _HEAT[-1, 0], _LEVELS), _HEAT[:, 0], c) for c in _HEAT.T[1:]], axis=1
).astype(np.uint8)


@dataclass(frozen=True)
class Overlay:
    """Each by frame number. All are empty once the rows have expired, but for the peak's box."""

    maps: dict[int, np.ndarray]  # (rows, columns) uint8 levels of heat
    boxes: dict[int, Box]
    scores: dict[int, float]


def overlay_of(results: "Results", event: dict[str, Any], excerpt: Excerpt) -> Overlay:
    chosen = (
        (pc.field("recording_id") == event["recording_id"])
        & (pc.field("detector") == event["detector"])
        & (pc.field("frame") >= excerpt.first_frame)
        & (pc.field("frame") <= excerpt.last_frame)
    )
    stored = results.table("maps", ["frame", "height", "width", "scale", "values"], chosen)
    maps = {}
    for row, values in zip(stored.drop(["values"]).to_pylist(), stored["values"], strict=True):
        heat = values.values.to_numpy() * (row["scale"] / _HEAT[-1, 0] * (_LEVELS - 1))
        levels = np.minimum(np.rint(heat), _LEVELS - 1).astype(np.uint8)
        maps[row["frame"]] = levels.reshape(row["height"], row["width"])
    rows = results.table("frames", ["frame", "score", *BOX], chosen).to_pylist()
    boxes = {
        row["frame"]: tuple(round(row[side], 4) for side in BOX)
        for row in rows
        if row["x"] is not None and event["first_frame"] <= row["frame"] <= event["last_frame"]
    }
    # Where smoothing put the peak on a frame with no box, the event has its neighbour's.
    boxes[event["peak_frame"]] = tuple(event[side] for side in BOX)
    return Overlay(maps, boxes, {row["frame"]: row["score"] for row in rows})


def heat_picture(levels: np.ndarray) -> Image.Image:
    """Translucent, with a pixel for each cell."""
    picture = Image.fromarray(levels)
    picture.putpalette(_PALETTE.tobytes(), "RGBA")
    return picture
