"""What a scan is told of a recording beyond its pixels. These records are a stored format."""

from msgspec import Struct

from reelsift.store.joins import Join

Polygon = tuple[tuple[float, float], ...]  # x and y, in fractions of the picture as it is shown


class Regions(Struct, frozen=True, omit_defaults=True):
    """The watched part of a picture: inside any of `include`, or all of it, less `exclude`."""

    include: tuple[Polygon, ...] = ()
    exclude: tuple[Polygon, ...] = ()


class Context(Struct, frozen=True, omit_defaults=True):
    regions: Regions | None = None
    clock_s: float | None = None  # the camera's local time at the first frame, since 1970
    join: Join | None = None
