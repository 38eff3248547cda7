"""Failures that reach the user as one line, each with its exit status."""


class ReelsiftError(Exception):
    """The work could not be done. The message names the cause and, if there is one, the cure."""

    exit_status = 1


class UsageError(ReelsiftError):
    """The request itself is wrong: a path, an option, a setting or a query."""

    exit_status = 2
