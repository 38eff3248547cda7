"""Gradient descent by the recipe: stop early, and halve the learning rate on a plateau."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

_PATIENCE = 5  # epochs without a better validation loss before stopping
_PLATEAU = 2  # and before halving
_MAX_EPOCHS = 40
_BATCH = 128


@dataclass(frozen=True)
class Epoch:
    learning_rate: float
    loss: float
    validation_loss: float
    validation_accuracy: float


def descend(
    parameters: Sequence[Tensor],
    rows: Tensor,
    loss_of: Callable[[Tensor], Tensor],
    validate: Callable[[], tuple[float, float]],
    learning_rate: float,
) -> list[Epoch]:
    """Leave `parameters` at their best by `validate`'s loss, which may be as they were given."""
    best, kept, waited = validate()[0], [p.clone() for p in parameters], 0
    optimiser = torch.optim.Adam([p.requires_grad_() for p in parameters], fused=True)
    epochs: list[Epoch] = []
    while waited < _PATIENCE and len(epochs) < _MAX_EPOCHS:
        optimiser.param_groups[0]["lr"], total = learning_rate, 0.0
        for batch in rows[torch.randperm(len(rows))].split(_BATCH):
            optimiser.zero_grad()
            (loss := loss_of(batch)).backward()
            optimiser.step()
            total += loss.item() * len(batch)
        with torch.no_grad():
            epochs.append(Epoch(learning_rate, total / max(len(rows), 1), *validate()))
        waited += 1
        if epochs[-1].validation_loss < best:
            best, waited = epochs[-1].validation_loss, 0
            kept = [p.detach().clone() for p in parameters]
        elif waited % _PLATEAU == 0:
            learning_rate /= 2
    for parameter, value in zip(parameters, kept, strict=True):
        parameter.requires_grad_(False).copy_(value)
    return epochs
