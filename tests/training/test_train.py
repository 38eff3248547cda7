import csv
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
import typer
from safetensors.numpy import save
from typer.testing import CliRunner

from footage import WEIGHTS, clips_of
from reelsift import demo
from reelsift.cli.train import train
from reelsift.detectors.violence import DETECTOR, model, network
from reelsift.errors import UsageError
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.settings import Settings
from reelsift.training import fitting, run
from reelsift.training.descent import descend
from reelsift.training.examples import Example, make_examples
from reelsift.training.labelled import Labelled, list_clips
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan


def footage(seed, violent):
    """Walkers, or the same figures jerking about."""
    rng = np.random.default_rng(seed)
    for frame in range(12):
        figures = [
            replace(f, x=f.x + violent * rng.uniform(-6, 6), start_s=f.start_s - frame / demo.RATE)
            for f in demo.walkers(seed, 1)
        ]
        yield next(demo.render(demo.scene(seed), figures, 1))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for seed in range(6):
        for name in ("fights", "others"):
            demo.write_video(root / name / f"site{seed}/clip.mp4", footage(seed, name == "fights"))
    (root / "fights/notes.txt").write_text("not footage")
    return [root / "fights", root / "others"]


@pytest.fixture(scope="module")
def trained(folders, tmp_path_factory):
    """The output folder, and what the command printed."""
    output, app = tmp_path_factory.mktemp("trained"), typer.Typer()
    app.command()(train)
    options = ["-o", output, "--device", "cpu", *(["--weights", WEIGHTS] if WEIGHTS else [])]
    result = CliRunner().invoke(app, list(map(str, folders + options)), catch_exceptions=False)
    return output, result.stdout


def scanned_logit(arrays, violent):
    (clip,) = clips_of(footage(99, violent))
    return DETECTOR.measure(clip, arrays).columns["logit"].mean()


def test_it_prints_held_out_figures_and_saves_the_curves(trained):
    output, printed = trained
    assert "12 clips in 6 groups" in printed
    assert "accuracy  AUC" in printed
    rows = list(csv.DictReader((output / "curves.csv").read_text().splitlines()))
    assert {row["fold"] for row in rows} == {*"12345", "final"}
    assert len(ElementTree.parse(output / "curves.svg").getroot())


def test_its_model_tells_new_footage_apart_in_a_scan(trained):
    arrays = DETECTOR.preset(Settings(model=trained[0] / "model.safetensors"))
    assert scanned_logit(arrays, False) < 0 < scanned_logit(arrays, True)


def test_a_group_is_held_out_whole(trained):
    rows = csv.DictReader((trained[0] / "held_out.csv").read_text().splitlines())
    assert len({(Path(row["file"]).parent.name, row["fold"]) for row in rows}) == 6


def test_the_reported_fold_has_no_say_in_its_model(monkeypatch, tmp_path):
    pooled = torch.rand(20, 2, len(model.STREAMS), model.FEATURES)
    examples = [
        Example(Labelled(Path(str(n)), n % 2 == 0, str(n // 2), True), pooled[n], None, 1.0)
        for n in range(20)
    ]
    shown, predict = [], fitting.predict

    def fit(taught, _):
        shown.append({example.clip.group for example in taught})
        return model.read(model.SHIPPED), {("flow", 0): []}

    def checked(arrays, held, _):
        assert shown[-1].isdisjoint(example.clip.group for example in held)
        return predict(arrays, held)

    monkeypatch.setattr(fitting, "fit", fit)
    monkeypatch.setattr(fitting, "predict", checked)
    run.learn(examples, tmp_path, None)
    assert [len(groups) for groups in shown] == [8] * 5 + [10]


def test_a_plateau_halves_the_rate_then_stops_at_the_best_epoch():
    weight, losses, seen = torch.zeros(1), iter([9, 2, 1, 3, 3, 3, 3, 3, 0]), []

    def validate():
        seen.append(weight.item())
        return next(losses), 0

    epochs = descend([weight], torch.arange(4), lambda _: weight.sum(), validate, 1.0)
    assert [epoch.learning_rate for epoch in epochs] == [1, 1, 1, 1, 0.5, 0.5, 0.25]
    assert all(after < before for before, after in pairwise(seen))
    assert weight.item() == seen[2]


def test_fine_tuning_changes_the_tail_and_a_scan_agrees_with_training(
    folders, monkeypatch, tmp_path
):
    monkeypatch.setattr("reelsift.training.descent._MAX_EPOCHS", 2)
    examples = make_examples(list_clips(folders), CPU, WEIGHTS, keep_started=True)
    net = network.load(WEIGHTS, "cpu")
    frozen = net.tail_tensors()["tail.3.weight"].clone()
    arrays, _ = fitting.fit(examples, net)
    assert not np.array_equal(arrays["tail.3.weight"], frozen)
    assert torch.equal(net.tail_tensors()["tail.3.weight"], frozen)

    (path := tmp_path / "model.safetensors").write_bytes(save(dict(arrays)))
    index = build_index(video := examples[0].clip.path)
    frames = read(video, *plan(index, 9, 0, 0))
    (clip,) = clips.cut(frames, (demo.HEIGHT, demo.WIDTH), 0, 0, CPU, WEIGHTS)
    scanned = np.unique(DETECTOR.measure(clip, model.read(path)).columns["logit"]).mean()
    assert scanned == pytest.approx(fitting.predict(arrays, examples[:1], net)[0][0], abs=1e-3)


def test_a_csv_names_clips_beside_it_with_groups_or_without(tmp_path):
    for name in "ab":
        (tmp_path / name).touch()
    (table := tmp_path / "labels.csv").write_text("File;Label;Group\na;Non-violent;x\nb;1;\n")
    found = [(clip.path.name, clip.violent, clip.group) for clip in list_clips([table])]
    assert found == [("a", False, "x"), ("b", True, str(tmp_path / "b"))]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("name,kind\n", "needs file,label"),
        ("file,label\nmissing.mp4,violent\n", "line 2: there is no file"),
        ("file,label\nlabels.csv,maybe\n", "line 2: unknown label 'maybe'"),
        ("file,label\nlabels.csv,violent\n", "come from 1 of the 5"),
        (
            "file,label,group\n" + "".join(f"labels.csv,{n % 2},{n}\n" for n in range(10)),
            "cannot learn from",
        ),
    ],
)
def test_bad_labels_get_one_clear_line(text, complaint, tmp_path):
    (table := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        run.train([table], tmp_path / "out", weights=WEIGHTS, device="cpu")


def test_one_folder_is_not_enough_and_one_video_cannot_have_both_labels(folders, tmp_path):
    with pytest.raises(UsageError, match="a folder of violent clips and then one of others"):
        run.train(folders[:1], tmp_path)
    with pytest.raises(UsageError, match="both labels"):
        run.train(folders[:1] * 2, tmp_path, weights=WEIGHTS, device="cpu")
