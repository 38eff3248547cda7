"""Write the table in docs/detectors.md: every detector's accuracy and speed.

    python benchmarks/detectors.py DATA

The violence detector's accuracy takes minutes of training, so it stands on its own page.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from sklearn.metrics import roc_auc_score

import reelsift
from processes import reelsift_timed
from reelsift.detectors import baseline
from reelsift.detectors.anomaly import bank, moving
from reelsift.detectors.anomaly.normal import Normal
from reelsift.evaluation.labels import read_labels, within
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.results.tables import Results
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from remux import repeat

PAGE = Path(__file__).parent.parent / "docs/detectors.md"
REPEATS = 8  # of the motorway clip, which makes three minutes
ABOUT = {
    "anomaly": ("Ped2 99.1 (AI-VAD)", "You do not know what to look for"),
    "lshf": ("Ped2 91.0", "Only the speed of what moves matters"),
    "knn-dewma": ("Ped2 94", "Looks matter more than speed, and perspective is flat"),
    "fleeing": (
        "accuracy 0.98, on its authors' videos",
        "A crowd may run, and there is no baseline",
    ),
    "violence": ("accuracy 94.65%, on still images", "You can train it on your own cameras"),
}
LEARNERS = ("anomaly", "lshf", "knn-dewma")


def aucs(results: Results, folder: Path) -> dict[str, str]:
    found = results.evaluate(folder / "labels.csv")
    return {each.detector: f"{100 * each.frame_auc:.1f}" for each in found}


def channel_aucs(ped2: Path, fitted: Results) -> dict[str, str]:
    """Each channel of the default detector alone."""
    (key,) = fitted.scans.filter(pc.field("detector") == "anomaly")["baseline_id"].unique()
    learnt = Normal.of(baseline.load(fitted.path / f"baselines/{key}.safetensors").arrays).moving[0]
    labels, truth, scores = read_labels(ped2 / "labels.csv"), [], {}
    for path in sorted(ped2.glob("test/*")):
        frames = read(path, plan(build_index(path), 1e9, 0, 0)[0])
        (clip,) = clips.cut(frames, (240, 360), 0, 0, CPU, None)
        truth.append(within(clip.core_frames, (one for one in labels if one.file == path.name)))
        peaks = moving.measure(clip, learnt).columns["peak"].T
        for name, peak in zip(("motion", "appearance"), peaks, strict=False):
            scores.setdefault(name, []).append(bank.smoothed(peak, clip.time_s))
    return {
        name: f"{100 * roc_auc_score(np.concatenate(truth), np.concatenate(parts)):.1f}"
        for name, parts in scores.items()
    }


def table(data: Path, scratch: Path) -> list[list[str]]:
    ped2, weights = data / "ped2", data / "weights"
    reelsift.fit(ped2 / "train", scratch / "normal", detectors=LEARNERS, weights=weights)
    options = {"detectors": LEARNERS, "weights": weights}
    fitted = reelsift.scan(ped2 / "test", scratch / "ped2", baseline=scratch / "normal", **options)
    ped1 = reelsift.scan(data / "ped1/test", scratch / "ped1", **options)
    umn = reelsift.scan(data / "umn/test", scratch / "umn", detectors=list(ABOUT), weights=weights)
    columns = [aucs(fitted, ped2), aucs(ped1, data / "ped1"), aucs(umn, data / "umn")]
    video = repeat(data / "traffic/traffic_720p.mp4", scratch / "motorway.mp4", REPEATS)
    rows = [
        ["Detector", "Ped2, fitted", "Ped1", "UMN", "Published", "Frames/s", "Choose it when"],
        ["---"] * 7,
    ]
    for name, (published, advice) in ABOUT.items():
        words = ["-o", scratch / name, "--detector", name, "--weights", weights]
        seconds = reelsift_timed("scan", video, *words).stage_s("Scanning")
        speed = f"{round(len(reelsift.open(scratch / name).frames) / seconds, -1):,.0f}"
        link = f"[`{name}`]({name}.md)"
        rows.append([link, *(column.get(name, "") for column in columns), published, speed, advice])
    channels = channel_aucs(ped2, fitted).items()
    rows[3:3] = [[f"its {name} channel alone", auc, *[""] * 5] for name, auc in channels]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        rows = table(parser.parse_args().data.resolve(), Path(scratch))
    print(text := "".join(f"| {' | '.join(row)} |\n" for row in rows))
    PAGE.write_text(re.sub(r"(?:^\|.*\n)+", lambda _: text, PAGE.read_text(), count=1, flags=re.M))


if __name__ == "__main__":
    main()
