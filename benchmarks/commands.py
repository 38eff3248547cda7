"""Every command, on a short clip and on ten minutes, and a scan through each interface.

    python benchmarks/commands.py DATA [--files 1000]

The last part scans so many files of ten seconds, and the same footage as one file.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import reelsift
from long_footage import GOP, RATE, Kind, gops, write
from processes import print_figures, reelsift_timed, timed

CLIP, SMALL = Kind("motorway", True, 720, "h264"), Kind("hall", False, 360, "h264")
FILE_GOPS = 10 * RATE // GOP


def commands(video: Path, folder: Path) -> dict[str, float]:
    out, again = folder / "results", folder / "python"
    (job := folder / "job.toml").write_text(
        f'sources = "{video}"\noutput = "job"\nsettle_seconds = 0'
    )
    (labels := folder / "labels.csv").write_text(f"file,first_frame,last_frame\n{video.name},9,99")
    seconds = {
        "scan": reelsift_timed("scan", video, "-o", out).seconds,
        "scan in Python": timed(
            sys.executable, "-c", f"import reelsift; reelsift.scan({str(video)!r}, {str(again)!r})"
        ).seconds,
        "run": reelsift_timed("run", job).seconds,
    }
    stored = reelsift.open(out).events["event_id"].to_pylist()
    others = {
        "scan again": ("scan", video, "-o", out),
        "fit": ("fit", video, "-o", folder / "baseline"),
        "--help": ("--help",),
        "events": ("events", out),
        "query": ("query", out, "SELECT max(score) FROM frames"),
        "status": ("status", out),
        "evaluate": ("evaluate", out, "--labels", labels),
        "verify": ("verify", out),
        "report": ("report", out, "-o", folder / "report"),
        "export": ("export", out, "-o", folder / "export"),
        **({"similar": ("similar", out, stored[0])} if stored else {}),
    }
    seconds |= {name: reelsift_timed(*words).seconds for name, words in others.items()}
    return seconds | {"events listed": len(stored)}


def many_files(data: Path, count: int, folder: Path) -> dict[str, float]:
    header, every = gops(data, SMALL, 10 * count)
    for number in range(count):
        path = folder / f"many/{1_800_000_000 + 10 * number}.mp4"
        write(path, SMALL, header, every[number * FILE_GOPS :][:FILE_GOPS])
    sources = (folder / "many", write(folder / "one.mp4", SMALL, header, every))
    many, one = (reelsift_timed("scan", s, "-o", folder / f"{s.stem}.out") for s in sources)
    return {
        "many_s": many.seconds,
        "of_which_indexing_s": many.stage_s("Indexing"),
        "one_s": one.seconds,
        "share_of_one_files_rate": one.seconds / many.seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--files", type=int, default=1000)
    asked, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as name:
        header, every = gops(asked.data, CLIP, 600)
        for seconds in (20, 600):
            folder = Path(name, str(seconds))
            video = write(folder / "video.mp4", CLIP, header, every[: seconds * RATE // GOP])
            figures[f"{seconds} s of {CLIP.name}"] = commands(video, folder)
        if asked.files:
            figures[f"{asked.files} files"] = many_files(asked.data, asked.files, Path(name))
    print_figures(figures)


if __name__ == "__main__":
    main()
