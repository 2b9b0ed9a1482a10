"""The figures on rounds in docs/results.md, from the committed scores. Needs no data.

python -m experiments.ground_truth.campaign_tables
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from experiments.ground_truth.campaigns import ITEM_COST, LABELS
from experiments.ground_truth.market import SENTENCE_TASKS
from experiments.ground_truth.summaries import read_tasks

RESAMPLES = 2_000
WAYS = ("next", "activelab", "single")


class Curves:
    """Seed-averaged rising curves: first over the seeds as they are, then over resamples."""

    def __init__(self, table: pd.DataFrame, metric: str = "accuracy") -> None:
        self._metric, seeds = metric, table.seed.nunique()
        self._table = table.assign(
            step=table.groupby(["way", "seed"]).cumcount(),
            cost=table.labels + ITEM_COST * table["items"],
        )
        draws = np.random.default_rng(0).multinomial(seeds, [1 / seeds] * seeds, RESAMPLES)
        self._weights = np.vstack([np.ones(seeds), draws]) / seeds

    def mean(self, way: str, column: str) -> np.ndarray:
        """Resamples × rounds."""
        own = self._table[self._table.way == way]
        return self._weights @ own.pivot(index="seed", columns="step", values=column).to_numpy()

    def smooth(self, way: str) -> np.ndarray:
        return np.array([isotonic_regression(row).x for row in self.mean(way, self._metric)])

    def score_at(self, way: str, labels: int) -> np.ndarray:
        sizes = np.log(self.mean(way, "labels")[0])
        return np.array([np.interp(np.log(labels), sizes, row) for row in self.smooth(way)])

    def needed(self, way: str, scores: np.ndarray, unit: str = "labels") -> np.ndarray:
        """A score that is never reached counts as the whole campaign."""
        curves = zip(scores, self.smooth(way), np.log(self.mean(way, unit)), strict=True)
        tie_break = 1e-9 * np.arange(self.mean(way, unit).shape[1])
        return np.exp([np.interp(score, curve + tie_break, size) for score, curve, size in curves])

    def extra_nats(self, way: str) -> np.ndarray:
        """Over random single labels, in the rounds that both have."""
        same = self.mean("single", "labels").shape[1] - 1
        return (self.mean(way, "nats")[:, 1:same] - self.mean("single", "nats")[:, 1:same]).mean(1)


def show(title: str, columns: dict[str, dict[str, np.ndarray]], form: str) -> None:
    def cell(values: np.ndarray) -> str:
        low, high = np.quantile(values[1:], [0.025, 0.975])
        return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"

    table = pd.DataFrame({key: pd.Series(rows).map(cell) for key, rows in columns.items()})
    print(f"\n{title}\n{table.to_string()}")


def main() -> None:
    scores = dict(list(read_tasks(["campaigns"], SENTENCE_TASKS)["campaigns"].groupby("dataset")))
    curves = {name: Curves(scores[name]) for name, own in SENTENCE_TASKS.items() if not own.focus}

    def per_dataset(figure: Callable[[Curves], np.ndarray], summary: Callable) -> dict:
        rows = {name: figure(own) for name, own in curves.items()}
        return rows | {summary.__name__: summary(np.array([*rows.values()]), axis=0)}

    def needed(way: str, unit: str = "labels") -> dict[str, np.ndarray]:
        return per_dataset(lambda c: c.needed(way, c.score_at("three", LABELS), unit), np.median)

    labels = {way: needed(way) for way in WAYS}
    show(f"Labels for the accuracy of {LABELS:,} at 3 per item", labels, ",.0f")
    ratios = {name: labels["next"][name] / labels["activelab"][name] for name in curves}
    ratios["geometric mean"] = np.exp(np.log([*ratios.values()]).mean(axis=0))
    show("Labels, against ActiveLab's", {"next": ratios}, ".2f")
    money = {way: needed(way, "cost") for way in ("next, priced", *WAYS)}
    show(f"Money, where an item costs {ITEM_COST} labels", money, ",.0f")
    loss = {way: per_dataset(lambda c, w=way: c.extra_nats(w), np.mean) for way in WAYS[:2]}
    show("Cross-entropy over that of random single labels", loss, "+.4f")

    focus = Curves(scores["davidson-focus"], "average_precision")
    shares = {
        way: {f"{n:,}": focus.needed(way, focus.score_at("single", n)) / n for n in (2_000, LABELS)}
        for way in WAYS[:2]
    }
    show("Share of random labels that gives their average precision", shares, ".2f")


if __name__ == "__main__":
    main()
