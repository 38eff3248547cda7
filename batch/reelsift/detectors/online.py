"""The online update: filters follow what is ordinary, fade, and are joined by what recurs.

Filters and candidates are both tables of buckets, summed on the host so that the result is the
same from run to run. The hash functions stay as they were fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reelsift.detectors.cells import Embed, end_to_end
from reelsift.detectors.contract import Arrays, Lesson
from reelsift_kernels import lsh
from reelsift_kernels.arrays import Array, to_host
from reelsift_kernels.neighbours import distances, nearest

_CELLS = 24_000  # drawn for an update
# Counted in cells seen, not in time, so that a still night forgets nothing of the day.
_HALF_LIFE_CELLS = 24_000
_LIGHTEST = 0.1  # of one cell's weight: lower remembers rare behaviour for longer
_SIGHTINGS = 3  # fewer follow a change sooner, and absorb an event that happens to repeat
_SHORTEST_SPELL_S, _MOST_SPELLS = 10.0, 16  # of footage: a whole one lies between two sightings
_REACH = 1.5  # ordinary distances, for a sighting: more admits a change whole, and its fringe too

_COLUMNS = ("codes", "centres", "radii", "weights")
_CANDIDATE = "candidate."


@dataclass(frozen=True)
class Rules:
    embed: Embed
    match: Callable[[Array], tuple[Array, Array]]  # whether each point is strange, and its filter
    ordinary_distance: float
    most_filters: int
    recall: float = 1.0  # the share of its sightings that a candidate keeps for the next update


def drawn(old: Arrays, lesson: Lesson, embed: Embed) -> tuple[np.ndarray, Array]:
    """Cells of a lesson in which something moves: seconds into its footage, and their points."""
    xp, sample = lesson.device.xp, end_to_end(lesson.samples)
    chosen = np.random.default_rng(0).permutation(len(sample.at))[:_CELLS]
    at, features = sample.at[chosen], xp.asarray(sample.features[chosen], xp.float32)
    # Sampled frames lie at even steps along the footage, which is the only clock they share.
    time_s = at[:, 0] / len(sample.time_s) * lesson.footage_s
    return time_s, embed(xp.asarray(at[:, 1:]), features, old)


def is_still(lesson: Lesson) -> bool:
    return not any(len(part["at"]) for part in lesson.samples)


def update(old: Arrays, lesson: Lesson, rules: Rules) -> Arrays:
    if is_still(lesson):
        return old
    xp, (time_s, points) = lesson.device.xp, drawn(old, lesson, rules.embed)
    strange, which = map(to_host, rules.match(points))
    cells = {
        "codes": to_host(lsh.hash_codes(points, xp.asarray(old["planes"]))),
        "centres": to_host(points),
        "radii": np.zeros(len(points), np.float32),
        "weights": np.ones(len(points), np.float32),
    }
    decay = 0.5 ** (len(points) / _HALF_LIFE_CELLS)

    table: Arrays = {name: old[name] for name in _COLUMNS}
    group = np.r_[np.arange(len(old["codes"])), which[~strange]]
    table = _pooled(_joined(_faded(table, decay), _rows(cells, ~strange)), group)

    spell = time_s[strange] // max(_SHORTEST_SPELL_S, lesson.footage_s / _MOST_SPELLS)
    candidates = _sighted(old, decay, _rows(cells, strange), spell, rules)
    recurs = candidates["sightings"] >= _SIGHTINGS
    table = _thinned(_joined(table, _rows(candidates, recurs)), rules.most_filters)
    waiting = _heaviest(_rows(candidates, ~recurs), rules.most_filters)
    return {**old, **table, **{_CANDIDATE + name: column for name, column in waiting.items()}}


def _sighted(old: Arrays, decay: float, cells: Arrays, spell: np.ndarray, rules: Rules) -> Arrays:
    """The earlier candidates and these strange cells, by bucket, with their sightings so far."""
    earlier = {name: old.get(_CANDIDATE + name, cells[name][:0]) for name in _COLUMNS}
    both = _joined(_faded(earlier, decay), cells)
    group = np.unique(both["codes"], return_inverse=True)[1]
    candidates, (before, now) = _pooled(both, group), np.split(group, [len(earlier["codes"])])
    sightings = np.zeros(len(candidates["codes"]))
    last = np.full(len(sightings), -np.inf)
    sightings[before] = old.get(_CANDIDATE + "sightings", 0) * rules.recall
    reach = _REACH * rules.ordinary_distance
    for number in np.unique(spell):
        # Buckets are finer than patterns, so a cell in one nearby is a sighting too.
        seen = nearest(candidates["centres"], cells["centres"][spell == number])[0] <= reach
        seen[now[spell == number]] = True
        seen &= number - last > 1  # one short event can straddle two spells
        sightings, last = sightings + seen, np.where(seen, number, last)
    return {**candidates, "sightings": sightings}


def _pooled(table: Arrays, group: np.ndarray) -> Arrays:
    """One row for each group, under its first row's code, as if built from all its cells."""
    weights = np.bincount(group, table["weights"])
    share = table["weights"] / weights[group]
    centres = np.stack([np.bincount(group, share * axis) for axis in table["centres"].T], axis=1)
    scatter = table["radii"] ** 2 + distances(table["centres"], centres[group]) ** 2
    return {
        "codes": table["codes"][np.unique(group, return_index=True)[1]],
        "centres": centres.astype(np.float32),
        "radii": np.sqrt(np.bincount(group, share * scatter)).astype(np.float32),
        "weights": weights.astype(np.float32),
    }


def _thinned(table: Arrays, most: int) -> Arrays:
    """At most so many rows, each the farthest from those before, so that rare behaviour stays."""
    table = _heaviest(table, len(table["codes"]))
    centres, kept = table["centres"], [int(table["weights"].argmax())]
    if len(centres) <= most:
        return table
    apart = np.full(len(centres), np.inf)
    while len(kept) < most:
        apart = np.minimum(apart, distances(centres, centres[kept[-1]]))
        kept.append(int(apart.argmax()))
    rows = np.unique(kept)
    weights = np.bincount(nearest(centres, centres[rows])[1], table["weights"], len(rows))
    return {**_rows(table, rows), "weights": weights.astype(np.float32)}


def _heaviest(table: Arrays, most: int) -> Arrays:
    """At most so many rows, none of them light, in the order of their codes."""
    order = np.argsort(-table["weights"], kind="stable")[:most]
    kept = order[table["weights"][order] >= min(_LIGHTEST, table["weights"].max(initial=0))]
    return _rows(table, kept[np.argsort(table["codes"][kept], kind="stable")])


def _faded(table: Arrays, decay: float) -> Arrays:
    return {**table, "weights": table["weights"] * decay}


def _rows(table: Arrays, which: np.ndarray) -> Arrays:
    return {name: column[which] for name, column in table.items()}


def _joined(first: Arrays, second: Arrays) -> Arrays:
    return {name: np.concatenate([first[name], second[name]]) for name in _COLUMNS}
