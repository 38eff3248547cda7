"""reelsift against FFmpeg's decoding, DVR-Scan and a plain pipeline, each as a whole process.

    python benchmarks/speed.py DATA --dvr-scan PATH [--whole] [--only WORD]

Writes the tables in docs/speed.md and their chart, unless --only picks some rows by name. Needs the
ffmpeg command and the `bench` extra. Install DVR-Scan in an environment of its own.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import reelsift
import stages
from long_footage import GOP, RATE, Kind, gops, write
from processes import Timed, reelsift_timed, timed

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs/speed.md"
BUSY, STILL = Kind("motorway", True, 720, "h264"), Kind("motorway", False, 1080, "h264")
KINDS = [
    Kind(
        "motorway" if codec == "h264" else "walkway" if is_busy else "hall", is_busy, height, codec
    )
    for is_busy, height, codec in product((True, False), (360, 720, 1080), ("h264", "hevc"))
]
MINUTES, HEADLINE_MINUTES = 10, 30
STAGES = ("Indexing", "Learning", "Scanning")
SPLIT_FRAMES = 5000  # the period of the still footage


@dataclass(frozen=True)
class Peer:
    name: str
    words: tuple[object, ...]  # to be followed by the video
    gops_at_720p: int | None  # after which its rate is steady, and the rest is projected


@dataclass(frozen=True)
class Row:
    kind: Kind
    frames: int
    mbit_s: float
    ours: Timed
    peers_s: dict[str, float]
    projected: set[str]
    split_ms: dict[str, float]


def peers(dvr_scan: str) -> list[Peer]:
    scanning = (dvr_scan, "--scan-only", "--quiet")
    return [
        Peer("FFmpeg", ("sh", "-c", 'exec ffmpeg -v error -i "$0" -f null -'), None),
        Peer("DVR-Scan", (*scanning, "-i"), 10),
        Peer("`-df 3`", (*scanning, "-df", 3, "-i"), 30),
        Peer("Plain", (sys.executable, HERE / "plain.py"), 8),
    ]


def starting_s(data: Path, others: list[Peer], scratch: Path) -> dict[str, float]:
    """On a few frames, the second time: the first compiles and fills the disk cache."""
    kind = Kind("motorway", True, 360, "h264")
    header, (gop,) = gops(data, kind, GOP // RATE)
    video = write(scratch / "start.mp4", kind, header, [gop[:20]])
    ours = [reelsift_timed("scan", video, "-o", scratch / f"start{n}") for n in range(2)]
    theirs = {peer.name: [timed(*peer.words, video) for _ in range(2)] for peer in others}
    return {name: runs[1].seconds for name, runs in {"reelsift": ours, **theirs}.items()}


def measure(
    data: Path, kind: Kind, others: list[Peer], start_s: dict[str, float], whole: bool, folder: Path
) -> Row:
    is_headline = kind in (BUSY, STILL)
    seconds = 60 * (HEADLINE_MINUTES if is_headline else MINUTES)
    header, every = gops(data, kind, seconds)
    video, out = write(folder / "whole.mp4", kind, header, every), folder / "results"
    ours, peers_s, projected = reelsift_timed("scan", video, "-o", out), {}, set()
    if len(reelsift.open(out).table("frames", [])) != seconds * RATE:
        sys.exit(f"not every frame of {kind.name} was scored")
    for peer in others:
        count = len(every)
        if peer.gops_at_720p and not whole:
            share = (720 / kind.height) ** (1 if peer.name == "Plain" else 2)
            count = min(round(peer.gops_at_720p * share * (6 if kind == BUSY else 1)), count)
        part = write(folder / "part.mp4", kind, header, every[:count])
        running_s = timed(*peer.words, part).seconds - start_s[peer.name]
        peers_s[peer.name] = start_s[peer.name] + running_s * len(every) / count
        projected |= {peer.name} if count < len(every) else set()
    split_ms = stages.split(video, out, SPLIT_FRAMES) if is_headline else {}
    mbit_s = video.stat().st_size * 8 / seconds / 1e6
    shutil.rmtree(folder)
    return Row(kind, seconds * RATE, mbit_s, ours, peers_s, projected, split_ms)


def tables(rows: list[Row], start_s: dict[str, float]) -> Iterator[list[list[str]]]:
    def ratio(row: Row, name: str) -> str:
        times = row.peers_s[name] / row.ours.seconds
        return (f"{times:.0%}" if name == "FFmpeg" else f"{times:.1f}") + "†" * (
            name in row.projected
        )

    def title(row: Row) -> str:
        return f"**{row.kind.name}**" if row.kind in (BUSY, STILL) else row.kind.name

    def rest_s(row: Row) -> float:
        return row.ours.seconds - sum(map(row.ours.stage_s, STAGES))

    names = list(rows[0].peers_s)
    yield [["Footage", "Mbit/s", "Frames/s", *names]] + [
        [
            title(r),
            f"{r.mbit_s:.1f}",
            f"{r.frames / r.ours.seconds:,.0f}",
            *(ratio(r, n) for n in names),
        ]
        for r in rows
    ]
    yield [["Footage", "Starting and ending", *STAGES, "Largest worker, GB"]] + [
        [
            title(r),
            *(
                f"{s:.1f}"
                for s in (rest_s(r), *map(r.ours.stage_s, STAGES), r.ours.worker_mb / 1e3)
            ),
        ]
        for r in rows
    ]
    splits = [[title(r), *(f"{ms:.2f}" for ms in r.split_ms.values())] for r in rows if r.split_ms]
    yield [["Footage", *map(str.capitalize, stages.NAMES)], *splits]
    yield [list(start_s), [f"{seconds:.1f}" for seconds in start_s.values()]]


def markdown(table: list[list[str]]) -> str:
    lines = (table[0], ["---"] * len(table[0]), *table[1:])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(11, 3), layout="constrained")
    for panel, row in zip(panels, (r for r in rows if r.kind in (BUSY, STILL)), strict=True):
        left = 0.0
        for stage in ("Starting", *STAGES):
            own_s = row.ours.stage_s(stage) or row.ours.seconds - sum(map(row.ours.stage_s, STAGES))
            ours = panel.barh("reelsift", own_s, left=left, label=stage)
            left += own_s
        names = {"FFmpeg": "FFmpeg, decoding", "`-df 3`": "DVR-Scan -df 3"}
        labels = [names.get(name, name) + " †" * (name in row.projected) for name in row.peers_s]
        panel.bar_label(panel.barh(labels, list(row.peers_s.values()), color="0.7"), fmt=" %.0f")
        panel.bar_label(ours, [f" {left:.0f}"])
        panel.set(title=row.kind.name, xlabel=f"Seconds for {HEADLINE_MINUTES} minutes")
        panel.invert_yaxis()
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False, loc="upper right", fontsize="small")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dvr-scan", default="dvr-scan")
    parser.add_argument("--whole", action="store_true", help="project no peer: takes hours")
    parser.add_argument("--only", default="")
    asked = parser.parse_args()
    others, rows = peers(asked.dvr_scan), []
    with tempfile.TemporaryDirectory() as scratch:
        start_s = starting_s(asked.data, others, Path(scratch))
        for kind in (kind for kind in KINDS if asked.only in kind.name):
            rows.append(
                measure(asked.data, kind, others, start_s, asked.whole, Path(scratch, "row"))
            )
            print(*(table[-1] for table in tables(rows[-1:], start_s)), file=sys.stderr, flush=True)
    texts = list(map(markdown, tables(rows, start_s)))
    print(*texts, sep="\n")
    if not asked.only:
        each = iter(texts)
        PAGE.write_text(
            re.sub(r"(?m)(?:^\|.*\n)+", lambda _: next(each), PAGE.read_text(), count=len(texts))
        )
        chart(rows, PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
