"""Lengths of time, as people read them."""

from datetime import timedelta


def length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def clock_face(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))
