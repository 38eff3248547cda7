"""The checks that workers make before a scan, on their own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from reelsift.engine import worker
from reelsift.engine.pool import open_pool
from reelsift.features import selftest, weights
from reelsift.features.device import CPU, visible_cards
from reelsift.settings import Settings


def examine(folder: Path | None) -> Iterator[str]:
    """A line for each check passed. The first that fails raises, with the cure."""
    yield f"Weights: {weights.locate(weights.MOBILENET, folder)}"
    yield f"CPU: ran {', '.join(selftest.answers(CPU, folder))}"
    if not (cards := visible_cards()):
        yield "GPU: no NVIDIA card is visible, so scans use the CPU"
        return
    settings = Settings.of({"device": "cuda", "workers": len(cards), "weights": folder})
    with open_pool(settings) as pool:
        for name, _ in pool.on_each_worker(partial(worker.prepare, settings)).values():
            yield f"GPU: {name} agrees with the CPU"
