"""Pretrained weights: where they come from, and proof that they are the right ones."""

import hashlib
import logging
import shutil
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from reelsift.errors import ReelsiftError, UsageError
from reelsift.store.files import whole_file


@dataclass(frozen=True)
class Pinned:
    """A safetensors file on Hugging Face, used as it is and known by its hash."""

    file_name: str  # in a --weights folder
    repository: str  # the model's name
    revision: str
    sha256: str


@dataclass(frozen=True)
class Converted:
    """Some tensors of a torch checkpoint. Conversions differ in bytes, so shapes are checked."""

    file_name: str
    repository: str
    url: str  # whose file name ends in the start of its hash, which torch checks
    shapes: tuple[tuple[str, tuple[int, ...]], ...]


Weights = Pinned | Converted

MOBILENET = Pinned(
    "mobilenetv2.safetensors",
    "timm/mobilenetv2_100.ra_in1k",
    "5afa12513b048c79b9147a5d210e9bdc50035481",
    "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
)
ALEXNET = Converted(
    "alexnet.safetensors",
    "torchvision/alexnet.IMAGENET1K_V1",
    "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    (
        ("features.0.weight", (64, 3, 11, 11)),
        ("features.0.bias", (64,)),
        ("features.3.weight", (192, 64, 5, 5)),
        ("features.3.bias", (192,)),
    ),
)


@cache
def locate(weights: Weights, folder: Path | None) -> Path:
    """The checked file: from `folder` if it is there, else from the cache, downloaded once."""
    if folder is not None and not folder.is_dir():
        raise UsageError(f"--weights {folder} is not a folder: make it with 'reelsift weights DIR'")
    given = folder and folder / weights.file_name
    path = given if given and given.exists() else _download(weights)
    if not _holds(path, weights):
        raise ReelsiftError(f"{path} is not {weights.repository}: delete it and fetch it again")
    return path


def digests(models: Iterable[Weights], folder: Path | None) -> dict[str, str]:
    return {model.repository: digest(model, folder) for model in models}


@cache
def digest(weights: Weights, folder: Path | None) -> str:
    """A SHA-256 of the weights in use: the same for the same tensors, from whichever file."""
    if isinstance(weights, Pinned):
        return weights.sha256
    used = tensors(weights, locate(weights, folder))
    return hashlib.sha256(b"".join(array.tobytes() for array in used.values())).hexdigest()


def tensors(weights: Converted, path: Path) -> dict[str, np.ndarray]:
    """The tensors that are used, as float32 and in a fixed order."""
    stored = load_file(path)
    return {name: stored[name].astype("<f4") for name, _ in weights.shapes}


def fill(folder: Path) -> list[Path]:
    """Copy the models into `folder`, for a machine with no network."""
    folder.mkdir(parents=True, exist_ok=True)
    copied = [_copy(MOBILENET, folder)]
    try:
        copied.append(_copy(ALEXNET, folder))
    except ReelsiftError as error:
        print(f"AlexNet, which only knn-dewma needs, is left out: {error}", file=sys.stderr)
    return copied


def _copy(weights: Weights, folder: Path) -> Path:
    return Path(shutil.copyfile(locate(weights, None), folder / weights.file_name))


def _holds(path: Path, weights: Weights) -> bool:
    if isinstance(weights, Pinned):
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == weights.sha256
    try:
        found = tensors(weights, path)
    except (SafetensorError, KeyError, TypeError):  # the last for a type that NumPy lacks
        return False
    return all(
        found[name].shape == shape and np.isfinite(found[name]).all()
        for name, shape in weights.shapes
    )


def _download(weights: Weights) -> Path:
    try:
        return _from_hub(weights) if isinstance(weights, Pinned) else _from_checkpoint(weights)
    except Exception as error:  # each client and its HTTP library have their own
        source = f" from {weights.url}" if isinstance(weights, Converted) else ""
        raise ReelsiftError(
            f"cannot download {weights.repository}{source} ({type(error).__name__}): run 'reelsift "
            "weights DIR' on a machine with a network, copy DIR here and pass --weights DIR"
        ) from None


def _from_hub(weights: Pinned) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # Even for a file that it has, `hf_hub_download` calls the hub.
    names = weights.repository, "model.safetensors"
    cached = try_to_load_from_cache(*names, revision=weights.revision)
    is_there = isinstance(cached, str)
    return Path(str(cached) if is_there else hf_hub_download(*names, revision=weights.revision))


def _from_checkpoint(weights: Converted) -> Path:
    """Converted once and kept in torch's cache, so that workers read 1 MB rather than 230."""
    from torch import hub

    path = Path(hub.get_dir()) / "reelsift" / weights.file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    # Workers start together: one downloads. torch announces that on standard output.
    with FileLock(path.with_suffix(".lock")), redirect_stdout(sys.stderr):
        if not path.exists():
            state = hub.load_state_dict_from_url(
                weights.url, map_location="cpu", progress=False, check_hash=True, weights_only=True
            )
            with whole_file(path) as file:
                file.write(save({name: state[name].detach().numpy() for name, _ in weights.shapes}))
    return path
