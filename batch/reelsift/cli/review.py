"""The commands for reviewing a scan."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
