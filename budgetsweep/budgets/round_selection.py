"""The rule that spends a round: each label goes where a model expects the most for its price."""

import math
from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import best_depth, item_worth

MAX_ROUND_DEPTH = 20
ROUND_GROWTH = 1 / 3
MIN_ROUND_LABELS = 100
_SURE_SHARE, _MOST_SURE = 1 / 12, 80


def item_usefulness(predictions: np.ndarray, focus: int | None) -> np.ndarray:
    """How much a model stands to learn from each item, up to a factor."""
    if focus is not None:
        return predictions[:, focus] * (1 - predictions[:, focus])
    return 1 - (predictions**2).sum(axis=1)


def round_size(labels_owned: int) -> int:
    """A model changes little until its labels have grown by some share."""
    return max(MIN_ROUND_LABELS, int(round(ROUND_GROWTH * labels_owned, -2)))


@dataclass(frozen=True, eq=False)
class Candidates:
    """Items that can be given labels, as parallel arrays."""

    usefulness: np.ndarray
    bought: np.ndarray
    room: np.ndarray
    """The most further labels that each may get."""
    tiebreak: np.ndarray


def choose_labels(
    offer: Candidates, noise_share: float, prices: Prices, labels: int, money: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that get labels, the best first, and how many each gets."""
    depth, label, item = (
        best_depth(noise_share, prices, MAX_ROUND_DEPTH),
        *map(float, vars(prices).values()),
    )
    rows = np.flatnonzero(offer.room > 0)
    rows = rows[np.argsort(offer.tiebreak[rows])]
    most = min(depth + 1 + labels // max(len(rows), 1), offer.room.max(initial=1))
    steps, bought = np.arange(most), offer.bought[rows, None]
    rate = (
        item_worth(bought + steps + 1, noise_share) - item_worth(bought + steps, noise_share)
    ) / label
    # A new item's price is spread over the labels that make the best of it.
    together = item_worth(depth, noise_share) / (item + depth * label)
    rate = np.where((bought == 0) & (steps < depth), together, rate)
    rate = rate * (offer.usefulness[rows, None] + 1e-12)
    place, step = np.nonzero(steps < offer.room[rows, None])
    best = np.argsort(-rate[place, step], kind="stable")[:labels]
    place, step = place[best], step[best]
    cost = np.cumsum(label + item * (bought[place, 0] + step == 0))
    place = place[cost <= money * (1 + 1e-11)]
    first = place[step[: len(place)] == 0]
    return rows[first], np.bincount(place, minlength=len(rows))[first]


def swap_in_confident_items(
    offer: Candidates, rows: np.ndarray, labels: np.ndarray, predictions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The round, with its last new items exchanged for each class's surest, spread through it.

    Where a model is in doubt, it cannot tell shuffled labels from honest ones.
    """
    new = np.flatnonzero(offer.bought[rows] == 0)
    others = np.setdiff1d(np.flatnonzero((offer.bought == 0) & (offer.room > 0)), rows)
    if not (size := min(int(_SURE_SHARE * len(new)), _MOST_SURE, len(others))):
        return rows, labels
    in_turn = others[np.argsort(-predictions[others], axis=0, kind="stable")[:size]].ravel()
    sure, last = list(dict.fromkeys(in_turn.tolist()))[:size], new[-size:]
    among = np.linspace(0, len(rows) - size, size + 1, endpoint=False, dtype=int)[1:]
    return (
        np.insert(np.delete(rows, last), among, sure),
        np.insert(np.delete(labels, last), among, labels[last]),
    )
