"""Reading purchases off a grid of real ones: their quality, and the cheapest as good."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator, interp1d

from experiments.ground_truth.market import PILOT_DEPTH


class Purchase(NamedTuple):
    new_items: float
    new_labels: float
    extra_labels: float
    """Further labels on the pilot's items."""

    def cost(self, item_cost: float) -> float:
        return item_cost * self.new_items + self.new_labels + self.extra_labels


class Grid:
    """Seed-averaged scores, made monotone in the items. Losses are negated, so more is better."""

    def __init__(self, table: pd.DataFrame, pilot_items: int, column: str = "nats") -> None:
        self.pilot, self.curves = pilot_items, {}
        sign = -1 if column in ("nats", "rps") else 1
        means = sign * table.groupby(["kind", "depth", "new_items"])[column].mean()
        self.start = means["mixed"].xs(0, level="new_items").mean()
        for (kind, depth), scores in means.groupby(level=[0, 1]):
            by_items = scores.droplevel([0, 1])
            if depth:
                by_items = pd.concat([pd.Series({0: self.start}), by_items]).groupby(level=0).last()
                sizes = np.log(pilot_items + by_items.index)
                self.curves[kind, depth] = PchipInterpolator(sizes, by_items.cummax())

    def quality(self, kind: str, depth: int, new_items: np.ndarray | float) -> np.ndarray:
        return self.curves[kind, depth](np.log(self.pilot + new_items))

    def depths(self) -> list[int]:
        return [depth for own, depth in self.curves if own == "mixed"]

    def read_off(self, purchase: Purchase) -> float:
        """A purchase's quality, interpolated in 1 / depth between those of the grid."""
        pilot_depth = PILOT_DEPTH + purchase.extra_labels / self.pilot
        if not purchase.new_items:
            return float(self._at_depth(True, pilot_depth, 0))
        depth = purchase.new_labels / purchase.new_items
        mixed = float(self._at_depth(False, depth, purchase.new_items))
        if depth <= PILOT_DEPTH:
            return mixed
        topped_share = min((1 / PILOT_DEPTH - 1 / pilot_depth) / (1 / PILOT_DEPTH - 1 / depth), 1)
        return mixed + topped_share * (
            float(self._at_depth(True, depth, purchase.new_items)) - mixed
        )

    def frontier(self, item_cost: float, for_sale: int) -> "Frontier":
        items, costs, qualities = np.linspace(0, 1, 2_000) ** 2 * for_sale, [], []
        for depth, is_topped in product(
            np.arange(1, max(self.depths()) + 0.1, 0.25), (False, True)
        ):
            topping = is_topped * self.pilot * max(depth - PILOT_DEPTH, 0)
            costs.append(topping + items * (item_cost + depth))
            qualities.append(self._at_depth(is_topped, depth, items))
        order = np.argsort(costs, axis=None)
        return Frontier(np.ravel(costs)[order], np.maximum.accumulate(np.ravel(qualities)[order]))

    def _at_depth(self, is_topped: bool, depth: float, new_items: np.ndarray | float) -> np.ndarray:
        """The quality with new items at any depth, to which the pilot's may be topped up too."""
        depths = np.array(self.depths())
        known = [
            self.quality("topped" if is_topped and own > PILOT_DEPTH else "mixed", own, new_items)
            for own in depths
        ]
        return interp1d(-1 / depths, known, axis=0)(-1 / min(depth, depths.max()))


@dataclass(frozen=True)
class Frontier:
    costs: np.ndarray
    qualities: np.ndarray

    def waste(self, cost: float, quality: float) -> float:
        """The share of the cost that the cheapest purchase of this quality would save."""
        enough = self.costs[self.qualities >= quality - 1e-9]
        return max(0.0, 1 - enough[0] / cost) if cost and len(enough) else 0.0

    def lost(self, budget: float, quality: float) -> float:
        """Against the best use of the whole budget."""
        return max(0.0, self.qualities[self.costs <= budget][-1] - quality)
