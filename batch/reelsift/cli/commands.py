"""The commands. Each imports what it needs, so that --help and reading results stay quick."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import reelsift
from reelsift.cli import jobs, reports, review
from reelsift.cli.options import given, with_settings
from reelsift.cli.printing import Format, print_columns, print_tables, printable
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
from reelsift.cli.train import train

app = typer.Typer(
    help="Scan archives of surveillance footage for unusual events.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Paths = Annotated[list[Path], Argument(help="Files, and folders to search.", readable=False)]
WeightsFolder = Annotated[
    Path | None, Option("--weights", metavar="DIR", help="A folder filled by 'reelsift weights'.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("reelsift"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="RESULTS", help="Holds the footage too.")
    ] = Path("reelsift-demo"),
    weights: WeightsFolder = None,
) -> None:
    """Generate a small archive, find the events planted in it, and write a report."""
    from reelsift.demo import PLANTED, write_archive
    from reelsift.settings import absolute
    from reelsift.store.folder import claim

    claim(absolute(output))
    results = reelsift.scan(write_archive(output / "footage"), output, weights=weights)
    print("Planted:")
    print_columns([], ([f"  {p.file}", f"at {p.start_s:.0f} s", p.what] for p in PLANTED))
    print()
    reports.conclude(results, results.report(output / "report").path)


@app.command()
@with_settings("scan")
def scan(
    paths: Paths,
    output: Annotated[Path, Option("-o", "--output", metavar="RESULTS", help="Where to write.")],
    **settings: Any,
) -> None:
    """Find the unusual events in an archive. Run it again to resume, or to add new files."""
    reports.conclude(reelsift.scan(paths, output, **given(settings)))


@app.command()
@with_settings("fit")
def fit(
    paths: Paths,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write.")],
    **settings: Any,
) -> None:
    """Learn from footage known to be normal. Pass DIR to 'scan --baseline'."""
    summary = reelsift.fit(paths, output, **given(settings))
    reports.print_fit(summary)
    raise typer.Exit(summary.exit_status)


@app.command()
def events(
    results: ResultsFolder,
    camera: Cameras = None,
    detector: Detectors = None,
    from_time: From = None,
    to_time: To = None,
    min_score: MinScore = None,
    sensitivity: Sensitivity = None,
    threshold: Threshold = None,
    limit: Annotated[int | None, Option(min=1, help="At most this many.")] = None,
    format: Formatted = Format.table,
) -> None:
    """List events, the highest score first."""
    opened = reelsift.open(results)
    found = opened.find_events(
        camera=camera or (),
        detector=detector or (),
        from_time=from_time,
        to_time=to_time,
        min_score=min_score,
        threshold=threshold,
        sensitivity=sensitivity,
        limit=limit,
    )
    if format is not Format.table:
        print_tables([found], format)
    elif len(found):
        reports.print_events(found)
    else:
        print("No events.")
    reports.warn_of_unscanned(opened, is_timed=bool(from_time or to_time))
    if threshold or sensitivity:
        reports.warn_of_expired(opened)


@app.command()
def query(
    results: ResultsFolder,
    sql: Annotated[str, Argument(help="For example: SELECT * FROM events")],
    camera: Cameras = None,
    from_time: Annotated[
        str | None, Option("--from", metavar="TIME", help="Only recordings that reach this time.")
    ] = None,
    to_time: Annotated[
        str | None, Option("--to", metavar="TIME", help="Only recordings that begin before it.")
    ] = None,
    format: Formatted = Format.table,
) -> None:
    """Run SQL over the tables."""
    from reelsift.results.sql import run_query

    opened = reelsift.open(results)
    if camera or from_time or to_time:
        opened = opened.within(camera=camera or (), from_time=from_time, to_time=to_time)
    print_tables(run_query(opened, sql), format)


@app.command()
def evaluate(
    results: ResultsFolder,
    labels: Annotated[Path, Option(metavar="CSV", help="file,first_frame,last_frame[,label]")],
    masks: Annotated[Path | None, Option(metavar="NPZ", help="Pixel masks by file stem.")] = None,
    detector: Annotated[str | None, Option(metavar="NAME", help="Only this one.")] = None,
    format: Formatted = Format.table,
) -> None:
    """Measure accuracy against labels."""
    from dataclasses import asdict

    import pyarrow as pa

    evaluations = reelsift.open(results).evaluate(labels, masks, detector)
    if format is Format.table:
        print_columns([], [line for e in evaluations for line in (("", ""), *e.lines())][1:])
    else:
        print_tables([pa.Table.from_pylist([asdict(e) for e in evaluations])], format)


@app.command()
def verify(
    results: ResultsFolder,
    archive: Archive = None,
    rescore: Annotated[int, Option(metavar="N", help="Score N random recordings again.")] = 0,
    skip_gone: Annotated[
        bool, Option("--skip-gone", help="Do not look for sources that a run saw leave.")
    ] = False,
    weights: WeightsFolder = None,
) -> None:
    """Check that neither the results nor their sources have changed."""
    verdict = reelsift.open(results).verify(archive or (), rescore, weights, skip_gone)
    reports.print_verdict(verdict)
    raise typer.Exit(1 if verdict.problems else 0)


@app.command()
def rename(results: ResultsFolder, old: str, new: str) -> None:
    """Correct a camera's name, without scanning again."""
    reelsift.open(results).rename_camera(old, new)


for command in (*jobs.COMMANDS, *review.COMMANDS, train):
    app.command()(command)


@app.command("weights")
def fill_weights(folder: Annotated[Path, Argument(help="To pass as --weights.")]) -> None:
    """Fill a folder with the pretrained weights, for offline use."""
    from reelsift.features.weights import fill

    for path in fill(folder):
        print(printable(str(path)))


@app.command()
def doctor(weights: WeightsFolder = None) -> None:
    """Check the weights, and each GPU against the CPU."""
    from reelsift.engine.doctor import examine

    for line in examine(weights):
        print(printable(line), flush=True)
