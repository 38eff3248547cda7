"""Pretrained weights: where they come from, and proof that they are the right ones."""

import hashlib
import logging
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reelsift.errors import ReelsiftError, UsageError


@dataclass(frozen=True)
class Weights:
    file_name: str  # in a --weights folder
    repository: str  # on Hugging Face
    revision: str
    sha256: str


MOBILENET = Weights(
    "mobilenetv2.safetensors",
    "timm/mobilenetv2_100.ra_in1k",
    "5afa12513b048c79b9147a5d210e9bdc50035481",
    "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
)
ALL = (MOBILENET,)


@cache
def locate(weights: Weights, folder: Path | None) -> Path:
    """The checked file: from `folder` if it is there, else from the cache, downloaded once."""
    if folder is not None and not folder.is_dir():
        raise UsageError(f"--weights {folder} is not a folder: make it with 'reelsift weights DIR'")
    given = folder and folder / weights.file_name
    path = given if given and given.exists() else _download(weights)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != weights.sha256:
            raise ReelsiftError(f"{path} is not {weights.repository}: delete it and fetch it again")
    return path


def fill(folder: Path) -> list[Path]:
    """Copy every model into `folder`, for a machine with no network."""
    folder.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copyfile(locate(w, None), folder / w.file_name)) for w in ALL]


def _download(weights: Weights) -> Path:
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        # A revision that is a commit is served from the cache without asking the hub.
        return Path(
            hf_hub_download(weights.repository, "model.safetensors", revision=weights.revision)
        )
    except Exception as error:  # the hub's client and its HTTP library each have their own
        raise ReelsiftError(
            f"cannot download {weights.repository} ({type(error).__name__}): run 'reelsift weights "
            "DIR' on a machine with a network, copy DIR here and pass --weights DIR"
        ) from None
