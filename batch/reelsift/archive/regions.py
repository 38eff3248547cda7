"""Regions as users write them: `[CAMERA=]x,y x,y ...`."""

import re

from reelsift.errors import UsageError
from reelsift.store.context import Polygon

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_POINT = re.compile(rf"\(?({_NUMBER}),({_NUMBER})\)?")
_MOST_POINTS = 1000
WHOLE: Polygon = ((0, 0), (1, 0), (1, 1), (0, 1))


def parse_polygon(text: str) -> tuple[str | None, Polygon]:
    """The pattern of cameras, if there is one, and the corners."""
    pattern, _, drawn = text.rpartition("=")
    words = re.sub(r"\s*,\s*", ",", drawn).replace("),(", ") (").replace(";", " ").split()
    matches = [match for word in words if (match := _POINT.fullmatch(word))]
    if len(matches) < len(words) or not 2 <= len(words) <= _MOST_POINTS:
        raise UsageError(
            f"cannot read the region {text[:200]!r}: give 2 to {_MOST_POINTS:,} points, such as "
            "'0,0.5 1,1' or 'gate=0.1,0.2 0.9,0.2 0.5,1'"
        )
    points = [(float(match[1]), float(match[2])) for match in matches]
    if not all(0 <= side <= 1 for point in points for side in point):
        raise UsageError(
            f"the region {text!r} is not in fractions of the picture, from 0 to 1: "
            "divide pixels by the width and the height"
        )
    if len(points) == 2:
        (left, right), (top, bottom) = map(sorted, zip(*points, strict=True))
        points = [(left, top), (right, top), (right, bottom), (left, bottom)]
    if any(len(set(sides)) == 1 for sides in zip(*points, strict=True)):
        raise UsageError(f"the region {text!r} is a line: give two opposite corners, or a polygon")
    return pattern.strip() or None, tuple(points)
