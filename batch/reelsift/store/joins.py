"""How a recording meets the one before it. These records are a stored format."""

from msgspec import Struct


class Join(Struct, frozen=True, omit_defaults=True):
    """What lies between a recording and its camera's previous one."""

    follows: str | None = None  # that recording's id, if this one carries straight on from it
    turned: bool = False  # the camera's view changed between the two
    # With `turned`: that is no news, because night fell or a recording shows the turn itself.
    explained: bool = False
    astray: bool = False  # the camera looks away throughout, and is soon turned back


class Sight(Struct, omit_defaults=True):
    """What indexing saw of a recording's picture, kept until it has a camera and a join."""

    opening: bytes = b""
    closing: bytes = b""
