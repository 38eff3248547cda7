"""The `fleeing` detector on UMN's crowds, and on footage in which nobody flees.

python benchmarks/fleeing.py DATA
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.compute as pc

import reelsift
from reelsift.evaluation.labels import read_labels

QUIET = {"ped2_train": "ped2/train", "motorway": "traffic"}


def figures(data: Path) -> dict:
    with TemporaryDirectory() as scratch:

        def scan(folder: str):
            output = Path(scratch, folder)
            return reelsift.scan(data / folder, output, detectors="fleeing", workers=1)

        umn = scan("umn/test")
        (frames,) = umn.evaluate(data / "umn/labels.csv", None, None)
        events, latencies_s = _events_and_latencies(umn, data / "umn/labels.csv")
        false_events = {name: len(scan(folder).table("events")) for name, folder in QUIET.items()}
    hits = frames.detection_rate * frames.anomalous_frames
    false_alarms = frames.false_alarm_rate * frames.normal_frames
    right = hits + frames.normal_frames - false_alarms
    return {
        "accuracy": right / (frames.anomalous_frames + frames.normal_frames),
        "precision": hits / (hits + false_alarms),
        "sensitivity": frames.detection_rate,
        "specificity": 1 - frames.false_alarm_rate,
        "frame_auc": frames.frame_auc,
        "events_by_clip": events,
        "mean_latency_s": float(np.mean(latencies_s)),
        "worst_latency_s": max(latencies_s),
        "false_events": false_events,
    }


def _events_and_latencies(results, labels: Path) -> tuple[list[int], list[float]]:
    """How many events each clip has, and how long after its label the first one starts."""
    ids = {Path(f["path"]).name: f["recording_id"] for f in results.table("files").to_pylist()}
    counts, latencies_s = [], []
    for label in read_labels(labels):
        if not label.ignored:
            own = pc.field("recording_id") == ids[label.file]
            starts_s = results.table("events").filter(own)["start_s"].to_pylist()
            frame = results.table("frames").filter(own & (pc.field("frame") == label.first_frame))
            counts.append(len(starts_s))
            latencies_s.append(min(starts_s, default=np.inf) - frame["time_s"][0].as_py())
    return counts, latencies_s


if __name__ == "__main__":
    print(json.dumps(figures(Path(sys.argv[1])), indent=2))
