"""Failures that reach the user as one line, each with its exit status."""


class ReelsiftError(Exception):
    """The work could not be done. The message names the cause and, if there is one, the cure."""

    exit_status = 1


class UsageError(ReelsiftError):
    """The request itself is wrong: a path, an option, a setting or a query."""

    exit_status = 2


INTERRUPTED = 130


def outcome_of(error: BaseException) -> tuple[int, str]:
    """The exit status and the cause, of a run that this ended."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "interrupted"
    if isinstance(error, ReelsiftError):
        return error.exit_status, str(error)
    return 1, f"{type(error).__name__}: {error}"
