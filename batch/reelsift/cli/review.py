"""The commands for reviewing a scan."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import reelsift
from reelsift.cli import reports
from reelsift.cli.printing import Format, print_tables, printable
from reelsift.cli.shared import (
    Archive,
    Cameras,
    Detectors,
    Formatted,
    From,
    MinScore,
    ResultsFolder,
    Sensitivity,
    Threshold,
    To,
)


def report(
    results: ResultsFolder,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Gets index.html.")],
    clips: Annotated[
        int, Option(metavar="N", help="Render the N strongest events, and N of the new ones.")
    ] = 200,
    camera: Cameras = None,
    detector: Detectors = None,
    from_time: From = None,
    to_time: To = None,
    min_score: MinScore = None,
    threshold: Threshold = None,
    sensitivity: Sensitivity = None,
    archive: Archive = None,
) -> None:
    """Write a report that opens in a browser, with no network. Run it again to refresh it."""
    from reelsift.review.report import write_report

    written = write_report(
        reelsift.open(results),
        output,
        clips=clips,
        archive=archive or (),
        camera=camera or (),
        detector=detector or (),
        from_time=from_time,
        to_time=to_time,
        min_score=min_score,
        threshold=threshold,
        sensitivity=sensitivity,
    )
    _print_refused(written.refused)
    listed = f" ({written.listed:,} listed)" * (written.listed < written.events)
    print(
        f"Events: {written.events:,}{listed}, {written.new:,} new. "
        f"Clips: {written.rendered:,} rendered now, {written.unrendered:,} left unrendered."
    )
    print(f"Report: {printable(str(written.path))}")


def verdicts(
    results: ResultsFolder,
    file: Annotated[Path, Argument(help="The CSV that the report downloads.")],
) -> None:
    """Import a reviewer's verdicts into the 'verdicts' table."""
    from reelsift.review.verdicts import import_verdicts

    counts = import_verdicts(reelsift.open(results), file)
    older = f", {counts.outdated:,} left out as older than those held" * bool(counts.outdated)
    print(
        f"Verdicts: {counts.added:,} added, {counts.changed:,} changed, "
        f"{counts.unchanged:,} unchanged{older}."
    )


def export(
    results: ResultsFolder,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="New or empty.")],
    event_ids: Annotated[list[str] | None, Argument(help="Default: all that match.")] = None,
    verdict: Annotated[
        str | None, Option(metavar="WORD", help="Only confirmed, dismissed or undecided ones.")
    ] = None,
    camera: Cameras = None,
    detector: Detectors = None,
    from_time: From = None,
    to_time: To = None,
    min_score: MinScore = None,
    threshold: Threshold = None,
    sensitivity: Sensitivity = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the N strongest.")] = None,
    pad: Annotated[float, Option(metavar="S", help="Seconds before and after each event.")] = 5,
    longest: Annotated[
        float, Option(metavar="S", help="Cut a longer clip to this many seconds.")
    ] = 300,
    overlay: Annotated[
        bool, Option("--overlay", help="Also render each with heat map, box and timecode.")
    ] = False,
    no_clips: Annotated[bool, Option("--no-clips", help="Write only the lists.")] = False,
    archive: Archive = None,
) -> None:
    """Copy events out of the original video, with CSV and JSON lists that trace each clip."""
    from reelsift.review import export

    exported = export.export(
        reelsift.open(results),
        output,
        event_ids or (),
        verdict=verdict,
        limit=limit,
        pad_s=pad,
        longest_s=longest,
        clips=not no_clips,
        overlay=overlay,
        archive=archive or (),
        camera=camera or (),
        detector=detector or (),
        from_time=from_time,
        to_time=to_time,
        min_score=min_score,
        threshold=threshold,
        sensitivity=sensitivity,
    )
    _print_refused(exported.refused)
    if shortened := sum(bool(event["shortened"]) for event in exported.events):
        print(f"Events cut to {longest:g} s: {shortened:,}. See --longest.")
    clips = sum(bool(event["clip"]) for event in exported.events)
    print(f"Events: {len(exported.events):,}. Clips: {clips:,}.")
    print(f"Export: {printable(str(exported.path))}")
    raise typer.Exit(1 if exported.refused else 0)


def similar(
    results: ResultsFolder,
    event_id: Annotated[str, Argument(help="As 'events' and the report give it.")],
    limit: Annotated[int, Option(metavar="N", help="At most this many.")] = 10,
    elsewhere: Annotated[
        bool, Option("--elsewhere", help="Leave out the event's own recording.")
    ] = False,
    format: Formatted = Format.table,
) -> None:
    """List the events that look and move most like this one, the nearest first."""
    from reelsift.review import similar

    found = similar.similar(reelsift.open(results), event_id, limit, elsewhere=elsewhere)
    if format is not Format.table:
        print_tables([found], format)
    elif len(found):
        print(f"Nearest first, by {found['matched_by'][0]}:")
        reports.print_events(found)
    else:
        print("No other event is of its kind.")


def _print_refused(refused: Mapping[str, str]) -> None:
    for cause, count in Counter(refused.values()).most_common(10):
        example = next(key for key in refused if refused[key] == cause)
        others = f" and {count - 1:,} more" * (count > 1)
        print(printable(f"No clip for {example}{others}: {cause}"), file=sys.stderr)


COMMANDS: tuple[Callable[..., None], ...] = (report, verdicts, export, similar)
