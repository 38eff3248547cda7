"""The command line. Results go to standard output; progress and errors to standard error."""

import os
import signal
import sys
from typing import NoReturn

import typer

from reelsift.cli.commands import app
from reelsift.cli.printing import printable
from reelsift.errors import INTERRUPTED, ReelsiftError
from reelsift.journal import ERROR, journal_prefix


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = app(prog_name="reelsift", standalone_mode=False)
        sys.stdout.flush()
    except ReelsiftError as error:
        _fail(str(error), error.exit_status)
    except BrokenPipeError:  # as after `| head`; Python would fail again on flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        _fail(str(error), 1)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    if status == INTERRUPTED:
        _fail(
            "interrupted. A scan keeps its finished work, and the same command resumes it", status
        )
    sys.exit(status)


def _fail(message: str, status: int) -> NoReturn:
    print(f"{journal_prefix(ERROR)}reelsift: {printable(message)}", file=sys.stderr)
    sys.exit(status)
