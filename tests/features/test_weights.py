import hashlib
import io
from dataclasses import replace
from urllib.error import URLError

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import alexnet_stand_in
from reelsift.errors import ReelsiftError, UsageError
from reelsift.features import weights
from reelsift.features.weights import ALEXNET, MOBILENET


class Response(io.BytesIO):
    def info(self):
        return self

    def get_all(self, header):
        return None


@pytest.fixture(autouse=True)
def served(monkeypatch, tmp_path):
    """What torch can download, by URL: nothing at first, and nothing is cached."""
    files = {}

    def urlopen(request, *_, **__):
        if request.full_url not in files:
            raise URLError("no network")
        return Response(files[request.full_url])

    monkeypatch.setattr(torch.hub, "urlopen", urlopen)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    weights.locate.cache_clear()
    yield files
    weights.locate.cache_clear()


def checkpoint(**extra):
    state = {name: torch.from_numpy(a) for name, a in alexnet_stand_in.tensors().items()}
    torch.save({**state, "classifier.1.bias": torch.zeros(3), **extra}, file := io.BytesIO())
    return file.getvalue()


def published(served, content):
    """AlexNet as if these bytes were torchvision's file."""
    url = ALEXNET.url.replace("7be5be79", hashlib.sha256(content).hexdigest()[:8])
    served[url] = content
    return replace(ALEXNET, url=url)


def test_a_download_is_made_once_silently_and_has_the_digest_of_a_conversion(
    served, tmp_path, capsys
):
    model = published(served, checkpoint())
    downloaded = weights.digest(model, None)
    assert not capsys.readouterr().out
    served.clear()
    weights.locate.cache_clear()
    alexnet_stand_in.write(tmp_path)
    assert downloaded == weights.digest(model, None) == weights.digest(model, tmp_path)


def test_a_download_with_another_hash_is_refused(served):
    served[ALEXNET.url] = checkpoint()
    with pytest.raises(ReelsiftError, match="RuntimeError"):
        weights.locate(ALEXNET, None)


def test_a_download_that_holds_more_than_tensors_is_refused(served):
    with pytest.raises(ReelsiftError, match="UnpicklingError"):
        weights.locate(published(served, checkpoint(other=MOBILENET)), None)


def test_without_a_network_the_error_says_how_to_get_the_weights():
    with pytest.raises(ReelsiftError, match=r"download\.pytorch\.org.*reelsift weights DIR"):
        weights.locate(ALEXNET, None)


def test_a_folder_takes_precedence_and_other_tensors_have_another_digest(served, tmp_path):
    model = published(served, checkpoint())
    save_file(alexnet_stand_in.tensors(seed=1), tmp_path / model.file_name)
    assert weights.digest(model, tmp_path) != weights.digest(model, None)


@pytest.mark.parametrize(
    "change",
    [{"features.3.bias": np.zeros(3)}, {"features.0.bias": np.full(64, np.nan)}, {}, None],
    ids=["shape", "not finite", "empty", "not safetensors"],
)
def test_a_file_that_is_not_alexnet_is_refused(change, tmp_path):
    (path := tmp_path / ALEXNET.file_name).write_text("not weights")
    if change is not None:
        save_file(change and alexnet_stand_in.tensors() | change, path)
    with pytest.raises(ReelsiftError, match="is not torchvision/alexnet"):
        weights.locate(ALEXNET, tmp_path)


def test_mobilenet_is_known_by_its_pinned_hash(tmp_path):
    assert weights.digest(MOBILENET, None) == MOBILENET.sha256
    (tmp_path / MOBILENET.file_name).write_text("not weights")
    with pytest.raises(ReelsiftError, match="is not timm/"):
        weights.locate(MOBILENET, tmp_path)


def test_a_missing_folder_is_wrong_usage(tmp_path):
    with pytest.raises(UsageError, match="not a folder"):
        weights.locate(ALEXNET, tmp_path / "missing")


@pytest.mark.parametrize("reachable", [True, False])
def test_a_folder_is_filled_with_what_can_be_had(reachable, served, tmp_path, monkeypatch, capsys):
    (file := tmp_path / "hub file").write_bytes(content := b"MobileNetV2")
    pinned = replace(MOBILENET, sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setattr(weights, "_from_hub", lambda _: file)
    monkeypatch.setattr(weights, "MOBILENET", pinned)
    if reachable:
        monkeypatch.setattr(weights, "ALEXNET", published(served, checkpoint()))
    written = [path.name for path in weights.fill(tmp_path / "out") if path.exists()]
    assert written == [MOBILENET.file_name, ALEXNET.file_name][: 1 + reachable]
    assert ("AlexNet" in capsys.readouterr().err) != reachable


def test_weights_that_are_in_the_cache_cost_no_call_to_the_hub(tmp_path, monkeypatch):
    folder = f"models--{MOBILENET.repository.replace('/', '--')}/snapshots/{MOBILENET.revision}"
    (file := tmp_path / folder / "model.safetensors").parent.mkdir(parents=True)
    file.touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert weights._from_hub(MOBILENET) == file
