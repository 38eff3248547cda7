"""Work files: named groups of arrays, which appear whole or not at all."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from reelsift.detectors.contract import Arrays
from reelsift.store.files import whole_file


def save(path: Path, groups: Mapping[str, Arrays], compress: bool = False) -> None:
    flat: dict[str, Any] = {
        f"{group}:{name}": array for group in groups for name, array in groups[group].items()
    }
    with whole_file(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **flat)


def load(path: Path, wanted: Callable[[str], bool]) -> dict[str, dict[str, np.ndarray]]:
    """The wanted groups, in the order in which they were saved."""
    groups: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    with np.load(path, allow_pickle=False) as stored:
        for key in stored.files:
            group, _, name = key.partition(":")
            if wanted(group):
                groups[group][name] = stored[key]
    return dict(groups)
