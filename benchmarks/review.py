"""The report and search by example at scale, and on Ped2 if DATA is given.

    python benchmarks/review.py [DATA] [--events 10000] [--searched 100000] [--keep DIR]

Opening the report needs Playwright, and Chromium on PATH.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import reelsift
from made_up import multiplied
from processes import bytes_in, print_figures, reelsift_timed
from reelsift import demo
from reelsift.review.similar import similar

REPEATS = 5
# Model-labelled: what is in the box at these peak frames of each Ped2 test clip. Several clips hold
# more than one kind of thing, so an event that peaks elsewhere needs a look at its thumbnail.
SEEN = {
    1: {113: "cyclist", 179: "cyclist"},
    2: {107: "cyclist", 154: "cyclist"},
    3: {69: "cyclist", 73: "cyclist"},
    4: {73: "cart", 131: "cart"},
    5: {54: "cyclist", 60: "cyclist"},
    6: {66: "cyclist", 72: "cyclist", 80: "cyclist"},
    7: {143: "skater", 144: "skater"},
    8: {18: "cyclist"},
    9: {66: "cyclist", 73: "cyclist"},
    10: {0: "cyclist", 76: "cyclist", 82: "cyclist", 149: "cyclist"},
    11: {145: "cyclist", 146: "cyclist"},
    12: {132: "skater", 139: "skater", 144: "skater"},
}
SAME_PEAK = 5  # frames


def opening_s(page_path: Path) -> float:
    """From asking a running browser for the page until its first cards are painted."""
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        times_s = []
        for _ in range(REPEATS):
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            began = time.monotonic()
            page.goto(page_path.as_uri())
            page.wait_for_selector("#cards .card")
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            times_s.append(time.monotonic() - began)
            page.close()
    return statistics.median(times_s)


def at_scale(scratch: Path, events: int, searched: int) -> dict[str, object]:
    real = reelsift.scan(demo.write_archive(scratch / "footage"), scratch / "real")
    site, report = multiplied(real, scratch / "site", events, 20, 30), scratch / "report"
    words = ("report", site.path, "-o", report, "--clips", events // 200)
    first, refresh = reelsift_timed(*words), reelsift_timed(*words)
    large = multiplied(real, scratch / "large", searched, 20, 30)
    asked = large.events["event_id"].to_pylist()[:REPEATS]
    return {
        f"report of {events} events, 20 cameras, 30 days": {
            "clips": len(list(report.glob("media/*.mp4"))),
            "first_s": first.seconds,
            "refresh_s": refresh.seconds,
            "refresh_mb": refresh.command_mb,
            "page_mb": (report / "index.html").stat().st_size / 1e6,
            "opening_s": opening_s(report / "index.html"),
        },
        f"similar among {searched} events": {
            "descriptors": len(large.table("descriptors", ["frame"])),
            "whole_process_s": statistics.median(
                reelsift_timed("similar", large.path, key).seconds for key in asked
            ),
        },
    }


def nearest_seen(event: dict) -> tuple[int, str]:
    """How many frames from its peak the nearest label is, and that label."""
    seen = SEEN[int(Path(event["path"]).stem.removeprefix("Test"))]
    return min((abs(frame - event["peak_frame"]), label) for frame, label in seen.items())


def is_cyclist(event: dict) -> bool:
    return nearest_seen(event)[1] == "cyclist"


def on_ped2(scratch: Path, data: Path) -> dict[str, object]:
    reelsift.fit(data / "ped2/train", scratch / "baseline")
    results = reelsift.scan(data / "ped2/test", scratch / "ped2", baseline=scratch / "baseline")
    events = results.events.to_pylist()
    cyclists = list(filter(is_cyclist, events))
    others = [
        similar(results, event["event_id"], len(events), elsewhere=True).to_pylist()
        for event in cyclists
    ]
    # Most events are cyclists, so the nearest is one by chance too. The whole ranking says more.
    pairs = [
        is_cyclist(nearer)
        for ranked in others
        for at, nearer in enumerate(ranked)
        for further in ranked[at + 1 :]
        if is_cyclist(nearer) != is_cyclist(further)
    ]
    commands = {
        "report": ("report",),
        "export": ("export",),
        "export_overlay": ("export", "--overlay"),
    }
    return {
        "events": len(events),
        "cyclists": len(cyclists),
        "labels_to_check": [e["event_id"] for e in events if nearest_seen(e)[0] > SAME_PEAK],
        "nearest_in_another_clip_is_a_cyclist": sum(is_cyclist(ranked[0]) for ranked in others),
        "expected_by_chance": sum(statistics.mean(map(is_cyclist, ranked)) for ranked in others),
        "share_of_pairs_with_the_cyclist_nearer": statistics.mean(pairs),
        "descriptor_kb": bytes_in(results.path / "descriptors") / 1e3,
        **{
            f"{name}_s": reelsift_timed(
                *words, results.path, "-o", scratch / f"ped2-{name}"
            ).seconds
            for name, words in commands.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--searched", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a new folder, to look at the reports afterwards")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = (arguments.keep or Path(name)).resolve()
        figures = at_scale(scratch, arguments.events, arguments.searched)
        if arguments.data:
            figures["Ped2"] = on_ped2(scratch, arguments.data)
    print_figures(figures)


if __name__ == "__main__":
    main()
