"""What a total buys under each policy, and how good a model that would give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from budgetsweep.analysis.arms import Arm
from budgetsweep.analysis.comparison import Differences, compare, own_margins
from budgetsweep.analysis.extrapolation import REACH, locate
from budgetsweep.analysis.metrics import HIGHER_IS_BETTER, clip_to_range
from budgetsweep.analysis.scores import Scores
from budgetsweep.budgets.prices import Prices


@dataclass(frozen=True)
class Option(Arm):
    """One way to spend a total. It has no estimate if the pilot cannot speak for it."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    extrapolated: bool = False
    out_of_reach: Literal["too many items", "too few items", "too few sizes"] | None = None
    """Why it has no estimate: past the bound, below all measured sizes, or no curve to follow."""


@dataclass(frozen=True, eq=False)
class Offer:
    """Every option that has an estimate, how they differ, and the options that have none."""

    scored: list[Option]
    differences: Differences
    unscored: list[Option]


def offer(
    arms: Sequence[Arm],
    scores: Scores,
    metric: str,
    *,
    total: float,
    label_cost: float,
    item_cost: float,
    available_items: int | None,
) -> Offer:
    """An option for each policy, strategy and recipe of which the total affords any item."""
    curves: dict[tuple[str, str, str], list[int]] = {}
    for row, arm in enumerate(arms):
        curves.setdefault((arm.policy, arm.strategy, arm.recipe), []).append(row)

    scored: list[Option] = []
    unscored, points = [], []
    weights = np.zeros((len(curves), len(arms)))
    for rows in curves.values():
        sizes = np.array([arms[row].items for row in rows])
        largest = arms[rows[sizes.argmax()]]
        depth = float(largest.labels / largest.items)
        price = Prices(label_cost, item_cost).of(1, depth)
        items = int(min(math.floor(total / price * (1 + 1e-9)), available_items or math.inf))
        if not items:
            continue
        cost = float(min(items * price, total))  # rounding must not show as overspending
        option = replace(Option(**largest.budget()), items=items, labels=items * depth, cost=cost)
        if (point := locate(sizes, scores.take(np.array(rows)), items)) is not None:
            weights[len(scored), rows] = point.weights
            scored.append(option)
            points.append(point)
        elif items < sizes.min():
            unscored.append(replace(option, out_of_reach="too few items"))
        elif items > REACH * sizes.max():
            unscored.append(replace(option, out_of_reach="too many items"))
        else:
            unscored.append(replace(option, out_of_reach="too few sizes"))

    projected = scores.combined(weights[: len(scored)])
    doubt = np.array([point.doubt for point in points])
    noise = compare(projected, HIGHER_IS_BETTER[metric])
    margin = np.hypot(noise.margin, np.hypot(doubt[:, None], doubt))
    # Identical fits, such as k = 1 under both strategies, share their curve's shape too.
    margin[(noise.margin == 0) & (noise.gain == 0)] = 0
    own = np.hypot(own_margins(projected), doubt)
    scored = [
        replace(
            option,
            estimate=clip_to_range(metric, estimate),
            low=clip_to_range(metric, estimate - half),
            high=clip_to_range(metric, estimate + half),
            extrapolated=point.extrapolated,
        )
        for option, point, estimate, half in zip(
            scored, points, projected.estimate, own, strict=True
        )
    ]
    return Offer(scored, Differences(noise.gain, margin), unscored)
