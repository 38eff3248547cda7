"""A baseline: what one detector learnt of one camera, named by its hash and never changed."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from reelsift.detectors.contract import Arrays
from reelsift.detectors.upgrade import upgraded
from reelsift.errors import ReelsiftError


@dataclass(frozen=True)
class Baseline:
    arrays: Arrays
    about: dict[str, Any]  # JSON: the detector, and the footage and weights behind the arrays
    stored: bytes = b""  # the file, if it was read from one: another release may write it otherwise

    @cached_property
    def content(self) -> bytes:
        """A safetensors file: a JSON header, then plain arrays."""
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        return self.stored or save(arrays, {"about": json.dumps(self.about, sort_keys=True)})

    @property
    def id(self) -> str:
        return _id(self.content)


@lru_cache(maxsize=16)
def load(path: Path) -> Baseline:
    """Read a baseline, and check it against the id that its file is named for."""
    try:
        if _id(content := path.read_bytes()) == path.stem:
            with safe_open(path, "numpy") as file:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                about = json.loads(file.metadata()["about"])
                return Baseline(upgraded(about["detector"], arrays), about, content)
    except (OSError, SafetensorError) as error:
        raise ReelsiftError(f"cannot read the baseline {path}: {error}") from None
    raise ReelsiftError(f"the baseline {path} has changed since it was learnt: restore or refit it")


def _id(content: bytes) -> str:
    return "b" + hashlib.sha256(content).hexdigest()[:16]
