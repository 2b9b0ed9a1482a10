"""Reading purchases off a grid of real ones: their quality, and the cheapest as good."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator, interp1d

from experiments.ground_truth.market import PILOT_DEPTH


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

    def depths(self, kind: str = "mixed") -> list[int]:
        return [depth for own, depth in self.curves if own == kind]

    def read_off(self, new_items: int, new_labels: int, extra_labels: int) -> float:
        """An order's quality, between the grid's depths. Extra labels count as the new items'."""
        if not new_items:
            return float(self.start)
        depths = self.depths()
        known = [self.quality("mixed", depth, new_items) for depth in depths]
        depth = min((new_labels + extra_labels) / new_items, max(depths))
        return float(interp1d(-1 / np.array(depths), known)(-1 / depth))

    def frontier(self, item_cost: float, for_sale: int) -> "Frontier":
        items, costs, qualities = np.linspace(0, 1, 2_000) ** 2 * for_sale, [], []
        for kind in ("mixed", "topped"):
            for depth in self.depths(kind):
                topping = (kind == "topped") * self.pilot * (depth - PILOT_DEPTH)
                costs.append(topping + items * (item_cost + depth))
                qualities.append(self.quality(kind, depth, items))
        order = np.argsort(costs, axis=None)
        return Frontier(np.ravel(costs)[order], np.maximum.accumulate(np.ravel(qualities)[order]))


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
