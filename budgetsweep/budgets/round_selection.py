"""This module chooses a round's labels, each where a model expects the most for its price."""

import math
from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import best_depth, item_worth

MAX_ROUND_DEPTH = 20
"""The most labels that rounds bring an item up to, unless the buyer or an order says otherwise."""
ROUND_GROWTH = 1 / 3
"""A round's size, as a share of the labels owned."""
MIN_ROUND_LABELS = 100

_CONFIDENT_SHARE = 1 / 12
"""The share of a round's new items that are swapped for items that the model is sure of."""
_MAX_CONFIDENT_ITEMS = 80


def item_usefulness(predictions: np.ndarray, focus: int | None) -> np.ndarray:
    """Score how much a model stands to learn from each item, by how unsure it is.

    Args:
        predictions: The model's probabilities, items × classes.
        focus: The number of the one class that matters, or None if all do.

    Returns:
        Per item, the Gini impurity 1 − Σ p², or with a focus p (1 − p) for that class. Only the
        ratios between items have a meaning.
    """
    if focus is not None:
        return predictions[:, focus] * (1 - predictions[:, focus])
    return 1 - (predictions**2).sum(axis=1)


def round_size(labels_owned: int) -> int:
    """Choose how many labels the next round has.

    A model changes little until its labels have grown by some share, so rounds grow with them.

    Args:
        labels_owned: The number of labels so far.

    Returns:
        A third of that number, to the nearest hundred, and at least 100.
    """
    return max(MIN_ROUND_LABELS, int(round(ROUND_GROWTH * labels_owned, -2)))


@dataclass(frozen=True, eq=False)
class Candidates:
    """The candidates are the items that a round may buy labels for, as parallel arrays.

    Attributes:
        usefulness: How much the model stands to learn from each item, as `item_usefulness` says.
        bought: The number of labels that each has already.
        room: The most further labels that each may get.
        tiebreak: A random number per item. Among equally good items, the lowest comes first.
    """

    usefulness: np.ndarray
    bought: np.ndarray
    room: np.ndarray
    tiebreak: np.ndarray


def choose_labels(
    candidates: Candidates, noise_share: float, prices: Prices, labels: int, money: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the labels of one round, in the order of their expected gain for their price.

    A round is a list of items that is sent out for labels. A label's gain is what it adds to its
    item's worth in one-label items, which falls with each further label, times the item's
    usefulness. A new item's price is spread over the labels that make the best of it. The choice
    stops at the first label that would pass either limit.

    Args:
        candidates: The items that may get labels, each with how much the model stands to learn from
            it, the labels that it has, and how many more it may get.
        noise_share: The share of the model's error that is annotators' disagreement.
        prices: The prices of a label and of a new item.
        labels: The most labels to choose.
        money: The most that they may cost, with the new items that they are on.

    Returns:
        The rows of the candidates that get labels, the best first, and how many each gets. Both are
        empty if no label can be bought.
    """
    depth = best_depth(noise_share, prices, MAX_ROUND_DEPTH)
    label_price, item_price = float(prices.label), float(prices.item)
    rows = np.flatnonzero(candidates.room > 0)
    rows = rows[np.argsort(candidates.tiebreak[rows])]

    # The rates are rows × steps, where step s is an item's (s + 1)th label in this round.
    max_steps = min(depth + 1 + labels // max(len(rows), 1), candidates.room.max(initial=1))
    steps = np.arange(max_steps)
    bought = candidates.bought[rows, None]
    rate = (
        item_worth(bought + steps + 1, noise_share) - item_worth(bought + steps, noise_share)
    ) / label_price
    # A new item's price is spread over the labels that make the best of it.
    new_item_rate = item_worth(depth, noise_share) / (item_price + depth * label_price)
    rate = np.where((bought == 0) & (steps < depth), new_item_rate, rate)
    rate = rate * (candidates.usefulness[rows, None] + 1e-12)

    # From here on, `position` and `step` have an entry per label. A position is one in `rows`.
    position, step = np.nonzero(steps < candidates.room[rows, None])
    best = np.argsort(-rate[position, step], kind="stable")[:labels]
    position, step = position[best], step[best]
    opens_item = bought[position, 0] + step == 0
    running_cost = np.cumsum(label_price + item_price * opens_item)
    position = position[running_cost <= money * (1 + 1e-11)]
    chosen = position[step[: len(position)] == 0]
    return rows[chosen], np.bincount(position, minlength=len(rows))[chosen]


def swap_in_confident_items(
    candidates: Candidates, rows: np.ndarray, labels: np.ndarray, predictions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace a round's last new items by those that the model is surest of, for each class.

    A new item is one without labels. A twelfth of the round's are replaced, rounded down, but at
    most 80, and at most as many as there are new candidates outside the round. The classes take
    turns to supply their likeliest ones. Those take over the dropped items' numbers of labels, so
    the cost stays the same, and are spread evenly through the round.

    They let the returned labels be checked: where a model is in doubt, it cannot tell shuffled
    labels from honest ones.

    Args:
        candidates: The items that may get labels.
        rows: The rows of the candidates in the round, the best first.
        labels: The number of labels that each of `rows` gets.
        predictions: The model's probabilities or their logarithms, candidates × classes.

    Returns:
        New arrays of `rows` and `labels` after the exchange, or the arguments themselves if nothing
        is replaced. No argument is changed.
    """
    new_positions = np.flatnonzero(candidates.bought[rows] == 0)
    unchosen = np.setdiff1d(np.flatnonzero((candidates.bought == 0) & (candidates.room > 0)), rows)
    swaps = min(int(_CONFIDENT_SHARE * len(new_positions)), _MAX_CONFIDENT_ITEMS, len(unchosen))
    if not swaps:
        return rows, labels
    # The classes take turns: first each one's surest item, then each one's second surest.
    ranked = unchosen[np.argsort(-predictions[unchosen], axis=0, kind="stable")[:swaps]].ravel()
    confident_rows = list(dict.fromkeys(ranked.tolist()))[:swaps]
    dropped = new_positions[-swaps:]
    insert_at = np.linspace(0, len(rows) - swaps, swaps + 1, endpoint=False, dtype=int)[1:]
    return (
        np.insert(np.delete(rows, dropped), insert_at, confident_rows),
        np.insert(np.delete(labels, dropped), insert_at, labels[dropped]),
    )
