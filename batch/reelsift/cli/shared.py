"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reelsift.cli.printing import Format
from reelsift.settings import SENSITIVITY_HELP

ResultsFolder = Annotated[Path, Argument(help="A folder that 'scan' wrote.")]
Cameras = Annotated[list[str] | None, Option(metavar="NAME", help="Only this camera.")]
Detectors = Annotated[list[str] | None, Option(metavar="NAME", help="Only this detector.")]
_TIME = "A wall-clock time, or seconds into each recording."
From = Annotated[str | None, Option("--from", metavar="TIME", help=_TIME)]
To = Annotated[str | None, Option("--to", metavar="TIME", help=_TIME)]
MinScore = Annotated[float | None, Option(help="Only events that peak this high.")]
Threshold = Annotated[
    float | None, Option(help="Group the stored scores afresh at this level instead of 1.")
]
Sensitivity = Annotated[str | None, Option(metavar="LEVEL", help=SENSITIVITY_HELP)]
Archive = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Where to look for sources that have moved.")
]
Formatted = Annotated[Format, Option("--format", help="How to print the rows.")]
