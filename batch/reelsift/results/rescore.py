"""Score a random sample of recordings again, on the CPU, and compare with what is stored."""

import random
import tempfile
from collections import Counter
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from reelsift import detectors
from reelsift.archive.listing import stamp_of
from reelsift.archive.names import readable
from reelsift.engine.finishing import Measured, score_recording
from reelsift.engine.measuring import Job, Receipt, measure_shard
from reelsift.engine.pool import Crash, Task, open_pool
from reelsift.engine.session import Source
from reelsift.engine.surveying import CRASHED, Errand, survey_file
from reelsift.engine.worker import leads
from reelsift.settings import Settings
from reelsift.store.catalog import Catalog, Recording
from reelsift.store.layout import Layout
from reelsift.video.index import Index
from reelsift.video.shards import Shard, plan

if TYPE_CHECKING:
    from reelsift.results.tables import Results

_SHARD_S = 60.0
_TOLERANCE = 0.01  # of the threshold or the score: the scan may have run on other hardware


def confirm_scores(
    results: "Results", catalog: Catalog, paths: Mapping[str, str], count: int, weights: Path | None
) -> tuple[int, list[str], list[str]]:
    """How many recordings were scored again, what differed, and what could not be compared.

    `catalog` is the head, and `paths` is by SHA-256.
    """
    releases = {run.run_id: run.versions.get("reelsift") for run in catalog.runs}
    chosen: dict[str, Recording] = {}
    others: Counter[str | None] = Counter()
    lots: dict[str, float] = {}
    for page in Layout(results.path).read_pages(catalog):
        for key, recording in page.recordings.items():
            kept = {name: s for name, s in recording.scans.items() if "frames" not in s.expired}
            own = {n: s for n, s in kept.items() if releases[s.run_id] == version("reelsift")}
            others.update({releases[s.run_id] for name, s in kept.items() if name not in own})
            if own and recording.frame_count and recording.sha256 in paths:
                chosen[key], lots[key] = replace(recording, scans=own), random.random()
        lots = {key: lots[key] for key in sorted(lots, key=lots.__getitem__)[:count]}
        chosen = {key: chosen[key] for key in lots}
    notes = [
        f"Recordings scored by reelsift {release}, which this release's scores cannot be "
        f"compared with: {number:,}"
        for release, number in others.items()
    ]
    settings, stored = Settings.of({"device": "cpu", "weights": weights}), Layout(results.path)
    differences = []
    with tempfile.TemporaryDirectory() as scratch, open_pool(settings) as pool:
        layout = Layout(Path(scratch))
        shards: dict[Job, dict[tuple[int, int], str | None]] = {}

        def done(item: tuple[Job, Shard], receipt: Receipt | Crash) -> None:
            job, shard = item
            failure = CRASHED if isinstance(receipt, Crash) else receipt.failure
            shards.setdefault(job, {})[shard.first_packet, shard.stop_packet] = failure

        for key, recording in chosen.items():
            path = Path(paths[recording.sha256])
            source = Source(path, stamp_of(path.stat()))
            survey_file(layout, settings.stall_seconds, Errand(source, careful=1))
            index = Index.load(layout.index(key))
            for name, scan in recording.scans.items():
                baseline = stored.baseline(scan.baseline_id) if scan.baseline_id else None
                job = Job(key, source, scan.shape, scan.decoder, ((name, baseline),), scan.context)
                for shard in plan(index, _SHARD_S, *leads([detectors.get(name)])):
                    pool.push(Task(partial(measure_shard, layout, settings), [(job, shard)], done))
        pool.run()
        for job, outcomes in shards.items():
            name = job.baselines[0][0]
            rows = score_recording(layout, Measured(job, "", outcomes))[1]
            alone, its = results.within(recordings=[job.recording_id]), pc.field("detector") == name
            before = alone.table("frames", ["frame", "score"], its).sort_by("frame")["score"]
            now = rows[name]["score"] if rows else np.empty(0)
            if len(before) != len(now) or not np.allclose(before, now, _TOLERANCE, _TOLERANCE):
                differences.append(f"{name} scores differ: {readable(str(job.source.path))}")
    return len(chosen), differences, notes
