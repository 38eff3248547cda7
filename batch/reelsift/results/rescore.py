"""Score a random sample of recordings again, on the CPU, and compare with what is stored."""

import random
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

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
from reelsift.store.catalog import Catalog
from reelsift.store.layout import Layout
from reelsift.video.index import Index
from reelsift.video.shards import Shard, plan

if TYPE_CHECKING:
    from reelsift.results.tables import Results

_SHARD_S = 60.0
_TOLERANCE = 0.01  # of the threshold or the score: the scan may have run on other hardware


def confirm_scores(
    results: "Results", catalog: Catalog, paths: Mapping[str, str], count: int, weights: Path | None
) -> tuple[int, list[str]]:
    """How many recordings were scored again, and what differed. `paths` is by SHA-256."""
    keys = [k for k, r in catalog.recordings.items() if r.frame_count and r.sha256 in paths]
    keys = random.sample(keys, min(count, len(keys)))
    settings, stored = Settings.of({"device": "cpu", "weights": weights}), Layout(results.path)
    differences = []
    with tempfile.TemporaryDirectory() as scratch, open_pool(settings) as pool:
        layout = Layout(Path(scratch))
        shards: dict[Job, dict[tuple[int, int], str | None]] = {}

        def done(item: tuple[Job, Shard], receipt: Receipt | Crash) -> None:
            job, shard = item
            failure = CRASHED if isinstance(receipt, Crash) else receipt.failure
            shards.setdefault(job, {})[shard.first_packet, shard.stop_packet] = failure

        for key in keys:
            path = Path(paths[catalog.recordings[key].sha256])
            source = Source(path, stamp_of(path.stat()))
            survey_file(layout, settings.stall_seconds, Errand(source, careful=1))
            index = Index.load(layout.index(key))
            for name, scan in catalog.recordings[key].scans.items():
                baseline = stored.baseline(scan.baseline_id) if scan.baseline_id else None
                job = Job(key, source, scan.shape, scan.decoder, ((name, baseline),), scan.context)
                for shard in plan(index, _SHARD_S, *leads([detectors.get(name)])):
                    pool.push(Task(partial(measure_shard, layout, settings), [(job, shard)], done))
        pool.run()
        for job, outcomes in shards.items():
            name = job.baselines[0][0]
            rows = score_recording(layout, Measured(job, "", outcomes))[1]
            own = (pc.field("recording_id") == job.recording_id) & (pc.field("detector") == name)
            before = results.table("frames", ["frame", "score"], own).sort_by("frame")["score"]
            now = rows[name]["score"] if rows else np.empty(0)
            if len(before) != len(now) or not np.allclose(before, now, _TOLERANCE, _TOLERANCE):
                differences.append(f"{name} scores differ: {readable(str(job.source.path))}")
    return len(keys), differences
