"""The default detector on labelled footage, with default settings.

    python benchmarks/accuracy.py DATA

docs/measurements.md describes the DATA folder.
"""

import argparse
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import av
import numpy as np
from scipy.spatial.distance import cdist

import reelsift
import takes
from processes import bytes_in, print_figures
from reelsift import demo
from reelsift.detectors import baseline
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import APPEARANCE, MOTION, looks, speeds
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.results.tables import Results
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from reelsift_kernels import lsh

_UMN_NORMAL_FRAMES = 270
SHOWN = ("frame_auc", "eer", "detection_rate", "false_alarm_rate", "events_found")
SHOWN += ("events_labelled", "false_events", "pixel_auroc", "ucsd_auc")


def evaluated(results: Results, folder: Path, masks: bool = False) -> dict[str, Any]:
    (figures,) = results.evaluate(folder / "labels.csv", folder / "masks.npz" if masks else None)
    return {name: value for name in SHOWN if (value := asdict(figures)[name]) is not None}


def planted(source: Path) -> Iterator[np.ndarray]:
    """A grey, chequered box of a person's size, which crosses at walking pace."""
    y, x = np.mgrid[:36, :20]
    sprite = np.dstack([(y // 6 + x // 6) % 2 * 150 + 40] * 3 + [np.full(y.shape, 255)])
    with av.open(source) as video:
        for number, frame in enumerate(video.decode(video=0)):
            picture = frame.to_ndarray(format="rgb24")
            demo.paste(picture, sprite.astype(np.uint8), number - 30, 150)
            yield picture


def top_events(results: Results, count: int) -> list[str]:
    events = results.find_events()[:count].to_pylist()
    return [f"{Path(e['path']).name} {e['reason']} {e['peak_score']:.1f}" for e in events]


def lsh_against_exact(video: Path, results: Results) -> dict[str, Any]:
    arrays = baseline.load(next((results.path / "baselines").iterdir())).arrays
    frames = read(video, plan(build_index(video), 1e9, 0, 0)[0])
    clip, figures = next(clips.cut(frames, (240, 360), 0, 0, CPU, None)), {}
    seen = looks(clip, np.arange(len(clip.colour_frames)))
    for channel, cells in ((MOTION, speeds(clip, clip.core_frames)), (APPEARANCE, seen)):
        prefix = f"view0.moving.{channel.name}."
        learnt = {name.removeprefix(prefix): a for name, a in arrays.items() if prefix in name}
        filters = bank.filters_of(learnt, np)
        floor = float(learnt["floor"])
        points = channel.embed(cells.at[:, 1:], cells.features, learnt)
        exact = np.maximum(cdist(points, filters.centres).min(axis=1) - floor, 0)
        figures[channel.name] = {
            "largest_difference": abs(lsh.excess_distance(points, filters, floor) - exact).max(),
            "dismissed": 1 - len(lsh.undismissed(points, filters, floor)) / len(points),
        }
    return figures


def cameras(data: Path, scratch: Path) -> dict[str, Any]:
    """The scenes that each camera holds, when all lie in one folder under meaningless names."""
    (mixed := scratch / "mixed").mkdir()
    scenes = {}
    for pattern in ("ped1/test/*", "ped2/t*/*", "umn/*/*lawn*", "umn/*/*indoor*", "traffic/*"):
        for file in data.glob(pattern):
            name = hashlib.sha256(file.read_bytes()).hexdigest()[:8] + ".mp4"
            scenes[str(shutil.copyfile(file, mixed / name))] = pattern
    for channel, clip in (("ch01", "Train001"), ("ch02", "Train002")):
        (scratch / "channels" / channel).mkdir(parents=True)
        shutil.copy(data / f"ped2/train/{clip}.mp4", scratch / "channels" / channel)
    rows = reelsift.scan(mixed, scratch / "mixed.out").recordings.to_pylist()
    alike = reelsift.scan(scratch / "channels", scratch / "channels.out").recordings
    return {
        "mixed": sorted({f"{row['camera']}: {scenes[row['path']]}" for row in rows}),
        "look_alike": alike["camera"].to_pylist(),
    }


def fitted_on_less(data: Path, scratch: Path) -> Iterator[tuple[str, Any]]:
    train = sorted(data.glob("ped2/train/*"))
    reelsift.fit(train[:12], scratch / "twelve")
    held_out = reelsift.scan(train[12:], scratch / "four", baseline=scratch / "twelve")
    highest = held_out.frames["score"].to_numpy().max()
    yield (
        "Ped2's last 4 training clips",
        {"events": len(held_out.events), "highest": float(highest)},
    )

    labels = (data / "umn/labels.csv").read_text().splitlines()
    for scene in ("lawn", "indoor"):
        files, folder = sorted(data.glob(f"umn/test/*{scene}*")), scratch / scene
        for file in files:
            takes.write(folder / "normal" / file.name, takes.read(file, _UMN_NORMAL_FRAMES))
        left_out = [f"{file.name},0,{_UMN_NORMAL_FRAMES - 1},ignore" for file in files]
        (folder / "labels.csv").write_text("\n".join([*labels, *left_out]))
        reelsift.fit(folder / "normal", folder / "baseline")
        results = reelsift.scan(files, folder / "results", baseline=folder / "baseline")
        yield f"UMN {scene}, fitted on the first 9 s", evaluated(results, folder)


def measure(data: Path, scratch: Path) -> Iterator[tuple[str, Any]]:
    ped2, normal = data / "ped2", scratch / "baseline"
    reelsift.fit(ped2 / "train", normal)
    fitted = reelsift.scan(ped2 / "test", scratch / "fitted", baseline=normal)
    yield "Ped2, fitted", evaluated(fitted, ped2, masks=True)
    yield "LSH against exact search", lsh_against_exact(ped2 / "test/Test001.mp4", fitted)

    cut = reelsift.scan(ped2 / "test", scratch / "cut", baseline=normal, shard_seconds=1, workers=1)
    order = [("recording_id", "ascending"), ("frame", "ascending")]
    one, other = (r.frames.sort_by(order)["score"].to_numpy() for r in (fitted, cut))
    yield "Largest difference with other shards and workers", float(abs(one - other).max())

    demo.write_video(scratch / "planted.mp4", planted(ped2 / "train/Train003.mp4"), 30)
    looks = reelsift.scan(scratch / "planted.mp4", scratch / "planted", baseline=normal)
    yield "Planted object", top_events(looks, 5)

    sources = [ped2 / "train", ped2 / "test/Test001.mp4", ped2 / "test/Test004.mp4"]
    yield "Ped2 train with two test clips", top_events(reelsift.scan(sources, scratch / "two"), 5)

    for name, labels, pattern in (
        ("Ped2", ped2, "test/*"),
        ("Ped1", data / "ped1", "test/*"),
        ("UMN lawn", data / "umn", "test/*lawn*"),
        ("UMN indoor", data / "umn", "test/*indoor*"),
    ):
        files = sorted(labels.glob(pattern))
        results = reelsift.scan(files, scratch / name)
        share = bytes_in(results.path, but="baselines") / sum(f.stat().st_size for f in files)
        yield f"{name}, unlabelled", evaluated(results, labels) | {"share_of_source_bytes": share}
    yield from fitted_on_less(data, scratch)
    yield "Cameras", cameras(data, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        print_figures(dict(measure(parser.parse_args().data.resolve(), Path(scratch).resolve())))


if __name__ == "__main__":
    main()
