"""The `violence` recipe in folds and across data sets, and the shipped head's false events.

python benchmarks/violence.py DATA
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import reelsift
from reelsift.detectors.violence import model
from reelsift.features.device import CPU
from reelsift.training import fitting, run
from reelsift.training.examples import make_examples
from reelsift.training.labelled import list_clips

SETS = ("fights", "hockey")
PEACEFUL = {"ped2": "ped2", "motorway": "traffic"}


def figures(data: Path) -> dict:
    examples = {s: make_examples(list_clips([data / s / "labels.csv"]), CPU, None) for s in SETS}
    found = {}
    with TemporaryDirectory() as scratch:
        for name, other in zip(SETS, reversed(SETS), strict=True):
            trained = run.learn(examples[name], Path(scratch), None)
            logit, alone = fitting.predict(model.read(trained.model), examples[other])
            colour = alone[:, model.STREAMS.index("colour")]
            found[name] = {
                "clips": trained.clips,
                "held_out": asdict(trained.held_out),
                "alone": {stream: asdict(own) for stream, own in trained.alone.items()},
                "votes": trained.votes,
                "on_other_set": asdict(run.Figures.of(examples[other], logit)),
                "colour_on_other_set": asdict(run.Figures.of(examples[other], colour)),
            }
        for name, folder in PEACEFUL.items():
            videos = sorted((data / folder).rglob("*.mp4"))
            results = reelsift.scan(videos, Path(scratch, name), detectors="violence", workers=1)
            score = results.table("frames")["score"].to_numpy()
            found[name] = {
                "frames": len(score),
                "false_events": len(results.table("events")),
                "highest_score": float(score.max()),
            }
    return found


if __name__ == "__main__":
    print(json.dumps(figures(Path(sys.argv[1])), indent=2))
