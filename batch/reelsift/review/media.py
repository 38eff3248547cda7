"""The report's pictures of one event: a thumbnail, a clip, and the overlay that the page draws."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from reelsift.review.encoding import clip_times_ms, encode, fitted
from reelsift.review.overlay import heat_picture, overlay_of
from reelsift.review.reasons import LASTING
from reelsift.review.sources import Original, Row
from reelsift.store.files import whole_file
from reelsift.video.excerpts import Excerpt

PAD_S, LONGEST_S = 2.0, 15.0
_LEAD_S = 7.0  # before a change that stays: long enough to show who made it
OWN_FILE = re.compile(r"(e[0-9a-f]+-[0-9a-f]{8})\.(?:jpg|png|mp4|maps\.png|js)")
_LONGEST_SIDE, _CRF, _JPEG_QUALITY = 960, 27, 80
_MAPS_ACROSS = 32  # of the one picture that holds all a clip's maps


def key_of(event: Row) -> str:
    """The stem of an event's files. A rescan that changes the event changes it."""
    shown = [event[name] for name in ("first_frame", "last_frame", "peak_score", *"xywh")]
    return f"{event['event_id']}-{hashlib.sha256(repr(shown).encode()).hexdigest()[:8]}"


def rendered_in(names: set[str], key: str) -> bool:
    return all(f"{key}.{kind}" in names for kind in ("mp4", "jpg", "png", "js"))


def render(folder: Path, original: Original, event: Row) -> None:
    key, footage = key_of(event), original.footage
    excerpt = original.excerpt(event, _LEAD_S if event["reason"] in LASTING else PAD_S, LONGEST_S)
    overlay = overlay_of(original.results, event, excerpt)
    size = fitted(footage.index, _LONGEST_SIDE)

    def save(picture: Image.Image, suffix: str, form: str) -> None:
        with whole_file(folder / f"{key}{suffix}") as file:
            picture.save(file, form, quality=_JPEG_QUALITY)

    def pictures(wanted: Excerpt) -> Iterator[np.ndarray]:
        for number, frame in footage.frames(wanted):
            picture = frame.rgb(*size)
            if number == event["peak_frame"]:
                save(Image.fromarray(picture), ".jpg", "JPEG")
            yield picture

    with whole_file(folder / f"{key}.mp4") as file:
        encode(file, pictures(excerpt), excerpt, footage.index.rate_hz, _CRF)
    if (peak := event["peak_frame"]) > excerpt.last_frame:
        next(pictures(footage.around(peak, event["peak_s"], 0, 0).part(peak, peak)))
    blank = np.zeros_like(next(iter(overlay.maps.values()), np.zeros((1, 1), np.uint8)))
    save(heat_picture(overlay.maps.get(event["peak_frame"], blank)), ".png", "PNG")
    frames = range(excerpt.first_frame, excerpt.last_frame + 1)
    if overlay.maps:
        # A clear border keeps a map from bleeding into the next when the browser enlarges it.
        maps = np.stack([overlay.maps.get(frame, blank) for frame in frames])
        maps = np.pad(maps, ((0, -len(maps) % _MAPS_ACROSS), (1, 1), (1, 1)))
        sheet = np.block([list(row) for row in np.split(maps, len(maps) // _MAPS_ACROSS)])
        save(heat_picture(sheet), ".maps.png", "PNG")
    clip = {
        "key": key,
        "first": excerpt.first_frame,
        "start_s": float(excerpt.time_s[0]),
        "ms": clip_times_ms(excerpt),
        "grid": [*blank.shape, _MAPS_ACROSS] if overlay.maps else None,
        "boxes": [overlay.boxes.get(frame) for frame in frames],
        "scores": [round(overlay.scores[f], 2) if f in overlay.scores else None for f in frames],
    }
    # A page opened from disk may load a script, but may not fetch data.
    with whole_file(folder / f"{key}.js") as file:
        file.write(f"clipLoaded({json.dumps(clip, separators=(',', ':'))});\n".encode())
