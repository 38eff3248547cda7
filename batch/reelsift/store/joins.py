"""How a recording meets the one before it. These records are a stored format."""

from datetime import datetime

from msgspec import Struct


class Patch(Struct, frozen=True, array_like=True):
    """Part of a small grey picture."""

    shape: tuple[int, int]  # of the whole picture
    rows: tuple[int, int]  # first and stop
    columns: tuple[int, int]
    pixels: bytes  # 0 where it is not known
    is_exact: bool = False  # it was quite still, so it is no person


class Join(Struct, frozen=True, omit_defaults=True):
    """What lies between a recording and its camera's previous one."""

    follows: str | None = None  # that recording's id, if this one carries straight on from it
    turned: bool = False  # the camera's view changed between the two
    # With `turned`: that is no news, because night fell or a recording shows the turn itself.
    explained: bool = False
    astray: bool = False  # the camera looks away throughout, and is soon turned back
    earlier: Patch | None = None  # how a place looked before it changed late in that recording


class Sight(Struct, omit_defaults=True):
    """What indexing saw of a recording's picture, kept until it has a camera and a join."""

    # Views, of the whole and of each end. Empty where the picture is blank.
    view: bytes = b""
    opening: bytes = b""
    closing: bytes = b""
    # Grey pictures of the size of a view: the first, and the last if no clock can order it.
    first: bytes = b""
    last: bytes = b""
    pace: float = 0.0  # the share of the picture that changes from frame to frame at the end
    levels: tuple[float, float] = (0.0, 0.0)  # mean grey at each end
    # Small pictures, 0 where they were not steady: early on, and ten seconds before the end.
    early: Patch | None = None
    late: Patch | None = None
    exact: bytes = b""  # a bit for each pixel of `late`: whether it never varied
    # Only on a camera, which keeps these of its latest recording.
    recording_id: str = ""
    path: str = ""
    start_time: datetime | None = None
    span_s: float = 0.0
    before_turn: bytes = b""  # the view that the recording turned from, if it did
