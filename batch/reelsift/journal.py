"""Priorities for lines that go to systemd's journal."""

import os
import sys
from contextlib import suppress

ERROR, WARNING = 3, 4


def journal_prefix(priority: int) -> str:
    """What marks a line's priority, if standard error leads to the journal."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stderr.fileno())
        if os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}":
            return f"<{priority}>"
    return ""
