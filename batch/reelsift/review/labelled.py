"""A rendering of an event with the overlay, which says on every frame that it is one."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from reelsift.archive.clock import Clock
from reelsift.review.encoding import encode, fitted
from reelsift.review.overlay import BOX_COLOUR, heat_picture, overlay_of
from reelsift.review.sources import Original, Row
from reelsift.video.excerpts import Excerpt

_SIDES = {"least": 720, "longest": 1920}  # small pictures are enlarged, to make room for the text
_CRF = 20
_WIDTH_IN_EMS = 46  # a source's hash fits on a line
_LINES = 4
_WARNING_COLOUR, _TEXT_COLOUR = (255, 200, 40), (235, 235, 235)


def write_labelled(original: Original, event: Row, excerpt: Excerpt, path: Path) -> None:
    """The captions go below the picture, and cover none of it."""
    footage, recording = original.footage, original.recording
    overlay = overlay_of(original.results, event, excerpt)
    height, width = fitted(footage.index, **_SIDES)
    font = ImageFont.load_default(max(width / _WIDTH_IN_EMS, 6))
    line = round(width / _WIDTH_IN_EMS * 0.7) * 2 + 2
    blank = Image.new("RGB", (width, height + _LINES * line + line // 4 * 2))

    def caption(picture: Image.Image, row: int, text: str, colour: tuple[int, ...]) -> None:
        ImageDraw.Draw(picture).text(
            (line // 2, height + line // 3 + row * line), text, colour, font
        )

    # The font has few letters beyond ASCII, and an escape is better than an empty box.
    camera = event["camera"].encode("unicode_escape").decode()
    caption(
        blank, 0, "RENDERING WITH OVERLAY BY REELSIFT - NOT THE ORIGINAL VIDEO", _WARNING_COLOUR
    )
    what = f"Event {event['event_id']}: {event['reason']} ({event['detector']}), camera {camera}"
    caption(blank, 2, what, _TEXT_COLOUR)
    caption(blank, 3, f"SHA-256 {recording['sha256']}", _TEXT_COLOUR)

    def pictures() -> Iterator[np.ndarray]:
        for (number, frame), time_s in zip(footage.frames(excerpt), excerpt.time_s, strict=True):
            picture = blank.copy()
            picture.paste(Image.fromarray(frame.rgb(height, width)))
            if number in overlay.maps:
                heat = heat_picture(overlay.maps[number]).convert("RGBA")
                heat = heat.resize((width, height), Image.Resampling.BILINEAR)
                picture.paste(heat, mask=heat)
            if number in overlay.boxes:
                x, y, w, h = overlay.boxes[number]
                corners = (
                    x * (width - 1),
                    y * (height - 1),
                    (x + w) * (width - 1),
                    (y + h) * (height - 1),
                )
                ImageDraw.Draw(picture).rectangle(
                    corners, outline=BOX_COLOUR, width=max(line // 8, 1)
                )
            caption(picture, 1, timecode(recording, number, float(time_s)), _TEXT_COLOUR)
            yield np.asarray(picture)

    with path.open("xb") as file:
        encode(file, pictures(), excerpt, footage.index.rate_hz, _CRF)


def timecode(recording: Row, frame: int, time_s: float) -> str:
    minutes, ms = divmod(round(abs(time_s) * 1000), 60_000)
    offset = f"{'-' * (time_s < 0)}{minutes // 60}:{minutes % 60:02}:{ms / 1000:06.3f}"
    text = f"Source frame {frame} at {offset}"
    text += "" if recording["times_stored"] else " (inferred)"
    if start := recording["start_time"]:
        zone = recording["time_zone"]
        clock = Clock(zone).show(start + timedelta(seconds=time_s))
        text += f"    {clock}{'' if zone else ' by the recorder'}"
    return text
