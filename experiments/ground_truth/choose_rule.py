"""Candidates for the rule of `next`, on seeds that the campaigns do not use.

python -m experiments.ground_truth.choose_rule [DATASET …]   # then without any, for the choice
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from budgetsweep.analysis.teaching import teach
from budgetsweep.budgets.choosing import Offer, spend
from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import noise_share_of
from experiments.ground_truth.campaigns import start, totals
from experiments.ground_truth.market import SCORES, Market
from experiments.ground_truth.probe_grid import features

SEEDS = range(100, 105)


def _margin(chances: np.ndarray) -> np.ndarray:
    ranked = np.sort(chances, axis=1)
    return ranked[:, -1] - ranked[:, -2]


def _with_votes(chances: np.ndarray, counts: np.ndarray, noise_share: float) -> np.ndarray:
    """The mean of each item's Dirichlet posterior."""
    both = chances * noise_share / (1 - noise_share) + counts
    return both / both.sum(axis=1, keepdims=True)


def _reach(offered: np.ndarray, has: np.ndarray) -> np.ndarray:
    """How much a label on each item would cut a ridge regression's variance over all items."""
    rows = offered[:, 0] - offered[:, 0].mean(axis=0)
    rows /= np.sqrt((rows**2).sum(axis=1).mean())
    solved = rows @ np.linalg.inv(rows[has].T @ rows[has] + 4 * np.eye(rows.shape[1]))
    return (solved @ (rows.T @ rows) * solved).sum(axis=1) / (1 + (solved * rows).sum(axis=1))


RULES = {
    "even": lambda q, *_: np.ones(len(q)),
    "variance": lambda q, *_: 1 - (q**2).sum(axis=1),
    "variance by reach": lambda q, *_: 1 - (q**2).sum(axis=1),
    "margin by reach": lambda q, *_: 1 - _margin(q),
    "margin": lambda q, *_: 1 - _margin(q),
    "margin cubed": lambda q, *_: (1 - _margin(q)) ** 3,
    "margin with votes": lambda *given: 1 - _margin(_with_votes(*given)),
    "margin with votes, cubed": lambda *given: (1 - _margin(_with_votes(*given))) ** 3,
}


def campaign(market: Market, rule: str) -> Iterator[dict[str, float]]:
    every, depths = features(market.name), start(market)
    offered, draw = every[market.for_sale], np.random.default_rng(0).random(len(depths))
    for total in [labels for labels in totals() if labels < 5_000][1:]:
        counts, has = market.buy(depths)[1], depths > 0
        probe = teach(offered[has], counts[has], np.flatnonzero(has))
        if depths.sum() > 1_000:
            yield market.score(probe.predict(every[market.test]))
        chances = np.exp(probe.predict(offered))
        chances[has] = np.exp(probe.held_out)
        noise_share = noise_share_of(counts, chances)
        useful = RULES[rule](chances, counts, noise_share)
        useful = useful * _reach(offered, has) if rule.endswith("by reach") else useful
        offer = Offer(useful, depths, market.source.deepest - depths, draw)
        rows, labels = spend(offer, noise_share, Prices(1.0, 0.0), total - depths.sum())
        depths[rows] += labels


def choose() -> None:
    table = pd.concat(map(pd.read_csv, sorted(SCORES.glob("rules-*.csv"))))
    for metric in ("nats", "accuracy"):
        means = table.pivot_table(metric, "rule", "dataset")
        print(metric, (means := means - means.loc["even"]).round(4), sep="\n")
    for name in means:
        print(f"Without {name}: {means.drop(columns=name).mean(axis=1).idxmax()}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        records = [
            {"dataset": name, "seed": seed, "rule": rule}
            | pd.DataFrame(campaign(market, rule)).mean().to_dict()
            for seed in SEEDS
            for market in [Market(name, seed)]
            for rule in RULES
        ]
        pd.DataFrame(records).round(5).to_csv(SCORES / f"rules-{name}.csv", index=False)
    if not sys.argv[1:]:
        choose()
