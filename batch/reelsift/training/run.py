"""The whole of `train`: read the clips, measure the recipe in folds, then fit on everything."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save
from scipy.special import expit

from reelsift.detectors.violence import network
from reelsift.detectors.violence.model import STREAMS
from reelsift.engine.progress import say, stage
from reelsift.engine.worker import choose_device
from reelsift.errors import UsageError
from reelsift.evaluation.roc import auc
from reelsift.settings import Settings
from reelsift.store.files import whole_file
from reelsift.training import curves, fitting
from reelsift.training.examples import Example, make_examples
from reelsift.training.labelled import Labelled, list_clips

FOLDS = 5


@dataclass(frozen=True)
class Figures:
    """Over clips. One counts as violent if its mean logit would score 1."""

    accuracy: float
    auc: float | None
    sensitivity: float
    specificity: float

    @classmethod
    def of(cls, examples: Sequence[Example], logit: np.ndarray) -> "Figures":
        violent = np.array([example.clip.violent for example in examples])
        right = (logit >= 0) == violent
        accuracy, hits, passes = (float(r.mean()) for r in (right, right[violent], right[~violent]))
        return cls(accuracy, auc(violent, logit), hits, passes)


@dataclass(frozen=True)
class Trained:
    model: Path
    clips: int
    groups: int
    held_out: Figures
    alone: dict[str, Figures]  # held out too, by stream
    votes: dict[str, float]


def train(
    sources: Sequence[Path],
    output: Path,
    *,
    fine_tune: bool = False,
    weights: Path | None = None,
    device: str = "auto",
) -> Trained:
    """Learn from a CSV, or from a folder of violent clips and one of others, into `output`."""
    settings = Settings.of({"weights": weights, "device": device})
    labelled = list_clips(sources)
    _check_enough(labelled)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {output}: {error.strerror}") from None
    choice = choose_device(settings.device, settings.weights)
    if choice.notice:
        say(choice.notice)
    examples = make_examples(labelled, choice.device, settings.weights, keep_started=fine_tune)
    return learn(examples, output, network.load(settings.weights, "cpu") if fine_tune else None)


def learn(examples: Sequence[Example], output: Path, tuned: network.Network | None) -> Trained:
    _check_enough([example.clip for example in examples if example.moving], " with movement")
    logit, alone = np.zeros(len(examples)), np.zeros((len(examples), len(STREAMS)))
    fold_of, history = np.zeros(len(examples), int), {}
    with stage("Training", FOLDS + 1) as advance:
        for fold, (taught, held) in enumerate(fitting.split(examples, FOLDS), 1):
            model, history[str(fold)] = fitting.fit([examples[at] for at in taught], tuned)
            logit[held], alone[held] = fitting.predict(model, [examples[at] for at in held], tuned)
            fold_of[held] = fold
            advance(1, 0)
        model, history["final"] = fitting.fit(examples, tuned)
    with whole_file(path := output / "model.safetensors") as file:
        file.write(save(dict(model)))
    curves.write_table(output / "curves.csv", history)
    curves.write_picture(output / "curves.svg", history["final"])
    _write_verdicts(output / "held_out.csv", examples, fold_of, logit)
    return Trained(
        model=path,
        clips=len(examples),
        groups=len({example.clip.group for example in examples}),
        held_out=Figures.of(examples, logit),
        alone={name: Figures.of(examples, own) for name, own in zip(STREAMS, alone.T, strict=True)},
        votes=dict(zip(STREAMS, model["votes"].tolist(), strict=True)),
    )


def _check_enough(clips: Sequence[Labelled], which: str = "") -> None:
    for violent, word in ((True, "violent"), (False, "non-violent")):
        if (count := len({clip.group for clip in clips if clip.violent == violent})) < FOLDS:
            raise UsageError(
                f"{word} clips{which} come from {count} of the {FOLDS} separate videos or groups "
                "that the folds need: add more"
            )


def _write_verdicts(
    path: Path, examples: Sequence[Example], folds: np.ndarray, logits: np.ndarray
) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file", "label", "fold", "score"])
        for example, fold, logit in zip(examples, folds, logits, strict=True):
            label = "violent" if example.clip.violent else "non-violent"
            writer.writerow([example.clip.path.absolute(), label, fold, f"{2 * expit(logit):.3f}"])
