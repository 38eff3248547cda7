"""Fit a model to examples, and judge examples by a model.

Early stopping needs clips that were not trained on, and clips are scarce. So each stream's units
are fitted in parts, each of which holds out other groups. What the parts make of their held-out
clips also decides how much each stream is believed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from reelsift.detectors.contract import Arrays
from reelsift.detectors.violence import network
from reelsift.detectors.violence.model import FEATURES, STILL_LOGIT, STREAMS, UNITS
from reelsift.training.descent import Epoch, descend
from reelsift.training.examples import Example

Head = dict[str, Tensor]
Curves = dict[tuple[str, int], list[Epoch]]  # by what was fitted, and its part

_PARTS = 4
_DROPOUT = 0.5
_MIXED = 4  # moments averaged in training: a label is true of the clip, not of its every moment
_HEAD_RATE, _TAIL_RATE = 1e-4, 1e-5  # higher, and the first epoch is already overfitted
_SPREAD_FLOOR = 0.1  # of the mean spread, so that rarely active features are not blown up
_VOTE_PULL = 0.01  # towards equal votes: lower follows the luck of a few held-out clips


@dataclass(frozen=True)
class _Rows:
    """The moments of some examples, end to end."""

    violent: Tensor  # (clips,) 0 or 1
    weight: Tensor  # (clips,) so that both labels count alike
    moving: Tensor  # (clips,)
    owner: Tensor  # (rows,) whose moment it is
    plain: Tensor  # (rows,) not augmented

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "_Rows":
        violent = torch.tensor([example.clip.violent for example in examples]).long()
        counts = [len(example.pooled) for example in examples]
        return cls(
            violent.float(),
            len(violent) / 2 / violent.bincount()[violent],
            torch.tensor([example.moving for example in examples]),
            torch.repeat_interleave(torch.tensor(counts)),
            torch.cat([torch.arange(count) < count // 2 for count in counts]),
        )

    def within(self, clips: np.ndarray, augmented: bool) -> Tensor:
        wanted = torch.isin(self.owner, torch.tensor(clips)) & (self.plain | augmented)
        return wanted.nonzero()[:, 0]

    def with_others(self, rows: Tensor) -> Tensor:
        """(rows, _MIXED): each row, and others of its clip at random."""
        counts, owner = self.owner.bincount(), self.owner[rows, None]
        others = (torch.rand(len(rows), _MIXED - 1) * counts[owner]).long()
        return torch.cat([rows[:, None], (counts.cumsum(0) - counts)[owner] + others], dim=1)

    def clip_means(self, logits_of: Callable[[Tensor], Tensor], clips: np.ndarray) -> Tensor:
        """These clips' (clips, ...) mean logits over their plain moments."""
        rows = self.within(clips, augmented=False)
        logits = torch.cat([logits_of(batch) for batch in rows.split(256)])
        owns = (torch.tensor(clips)[:, None] == self.owner[rows]).float()
        return owns / owns.sum(1, keepdim=True).clamp(min=1) @ logits

    def loss(self, logits: Tensor, clips: Tensor | np.ndarray) -> Tensor:
        return cross_entropy(logits, self.violent[clips], self.weight[clips])

    def descend(
        self,
        parameters: Sequence[Tensor],
        logits_of: Callable[[Tensor, float], Tensor],
        split: tuple[np.ndarray, np.ndarray],
        learning_rate: float,
    ) -> list[Epoch]:
        """`logits_of` takes rows and a rate of dropout."""
        taught, held = split

        def loss_of(rows: Tensor) -> Tensor:
            return self.loss(logits_of(rows, _DROPOUT), self.owner[rows])

        def validate() -> tuple[float, float]:
            logits = self.clip_means(lambda rows: logits_of(rows, 0), held)
            right = (logits >= 0) == self.violent[held]
            return self.loss(logits, held).item(), right.float().mean().item()

        return descend(parameters, self.within(taught, True), loss_of, validate, learning_rate)


def split(examples: Sequence[Example], count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the examples outside it and those in it. No group is in both."""
    violent, groups = zip(*((e.clip.violent, e.clip.group) for e in examples), strict=True)
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=0).split(
        violent, violent, groups
    )
    return [(outside, inside) for outside, inside in folds if len(inside)]


def fit(examples: Sequence[Example], net: network.Network | None = None) -> tuple[Arrays, Curves]:
    """A model's arrays. Given the network, on the CPU, its tail is fine-tuned too."""
    rows, splits = _Rows.of(examples), split(examples, _PARTS)
    pooled = torch.cat([example.pooled for example in examples])
    parts: list[list[Head]] = [[] for _ in splits]
    held_logits = torch.zeros(len(examples), len(STREAMS))
    curves: Curves = {}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for stream, name in enumerate(STREAMS):
            features = pooled[:, stream, None].contiguous()
            for number, (taught, held) in enumerate(splits):
                units = len(range(number, UNITS, len(splits)))
                part, curves[name, number] = _fit_part(features, rows, (taught, held), units)
                held_logits[held, stream] = rows.clip_means(_by(part, features), held)[:, 0]
                parts[number].append(part)
        votes = _votes(held_logits, rows)
        heads = [{key: torch.cat([p[key] for p in part]) for key in part[0]} for part in parts]
        tail: Head = {}
        if net:
            tail, curves["fine-tuning", 0] = _tune(examples, net, heads[0], votes, splits[0])
    return {
        name: t.contiguous().numpy() for name, t in (_joined(heads, votes) | tail).items()
    }, curves


def predict(
    model: Arrays, examples: Sequence[Example], net: network.Network | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's mean logit as a scan gives it, and (clips, streams) each stream's alone."""
    head, rows = network.tensors_of(model, "cpu"), _Rows.of(examples)
    if net:
        tuned, started = net.with_tail(head), _all_started(examples)
        pooled = torch.cat([tuned.end(batch).mean((3, 4)) for batch in started.split(64)])
    else:
        pooled = torch.cat([example.pooled for example in examples])
    alone = rows.clip_means(_by(head, pooled), np.arange(len(examples)))
    logit = rows.moving * (alone @ head["votes"]) + (1 - rows.moving) * STILL_LOGIT
    return logit.numpy(), alone.numpy()


def _by(head: Head, pooled: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda rows: network.logits(head, pooled[rows])


def _fit_part(
    pooled: Tensor, rows: _Rows, split: tuple[np.ndarray, np.ndarray], units: int
) -> tuple[Head, list[Epoch]]:
    """It learns on standardised features, and the standardising is then folded into it."""
    mean, spread = pooled.mean(0), pooled.std(0)
    spread += _SPREAD_FLOOR * spread.mean() + 1e-6
    standard = (pooled - mean) / spread
    head = {
        "hidden": torch.randn(1, FEATURES, units)
        / FEATURES**0.5
        / 20,  # small, as random weights stay on as noise
        "bias": torch.zeros(1, 1, units),
        "output": torch.randn(1, units).sign() / units**0.5,
        "offset": torch.zeros(1),
    }

    def logits_of(at: Tensor, dropout: float) -> Tensor:
        features = standard[rows.with_others(at)].mean(1) if dropout else standard[at]
        return network.logits(head, features, dropout)[:, 0]

    epochs = rows.descend(list(head.values()), logits_of, split, _HEAD_RATE)
    head["hidden"] /= spread[..., None]
    head["bias"] -= mean @ head["hidden"]
    return head, epochs


def _votes(held_logits: Tensor, rows: _Rows) -> Tensor:
    """Logistic regression of the label on the streams, with no negative weight."""
    even = np.full(len(STREAMS), 1 / len(STREAMS))

    def cost(votes: np.ndarray) -> float:
        logits = held_logits.double() @ torch.tensor(votes)
        loss = cross_entropy(logits, rows.violent.double(), rows.weight.double())
        return loss.item() + _VOTE_PULL * np.square(votes - even).sum()

    return torch.tensor(minimize(cost, even, bounds=[(0, None)] * len(even)).x).float()


def _tune(
    examples: Sequence[Example],
    net: network.Network,
    head: Head,
    votes: Tensor,
    split: tuple[np.ndarray, np.ndarray],
) -> tuple[Head, list[Epoch]]:
    """Fit the tail under one part of the head, whose held-out clips nothing here has seen."""
    tail = {name: tensor.clone() for name, tensor in net.tail_tensors().items()}
    tuned, started = net.with_tail(tail), _all_started(examples)

    def logits_of(at: Tensor, dropout: float) -> Tensor:
        return network.logits(head, tuned.end(started[at]).mean((3, 4)), dropout) @ votes

    return tail, _Rows.of(examples).descend(list(tail.values()), logits_of, split, _TAIL_RATE)


def _all_started(examples: Sequence[Example]) -> Tensor:
    return torch.cat([example.started for example in examples if example.started is not None])


def _joined(parts: list[Head], votes: Tensor) -> Head:
    """One head that gives the parts' mean, with its large matrix in 8 bits."""
    hidden, bias, output = (
        torch.cat([part[name] for part in parts], dim=-1) for name in ("hidden", "bias", "output")
    )
    scale = hidden.abs().amax(dim=1, keepdim=True) / 127
    return {
        "hidden": (hidden / scale).round().to(torch.int8),
        "scale": scale,
        "bias": bias,
        "output": output / len(parts),
        "offset": torch.stack([part["offset"] for part in parts]).mean(0),
        "votes": votes,
    }
