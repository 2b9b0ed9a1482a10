"""Forecasts of a probe's accuracy over more than 10 classes.

    python -m experiments.many_classes [real|synthetic]

`real` makes two such tasks from datasets with tags, and replays purchases of their labels.
`synthetic` has 50 or 150 classes, with synthetic features and simulated annotators.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

import budgetsweep as bs
from budgetsweep.budgets.worth import item_worth
from budgetsweep.learners.probe import FixedProbe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.goal import Goal
from experiments.ground_truth.market import Market
from experiments.ground_truth.probe_grid import choice, features
from experiments.ground_truth.score_files import Row
from experiments.ground_truth.summaries import judged, show

WIDTH, SEEDS = 128, range(6)
TIMES_THE_PILOT = (2, 7)


def forecast_and_buy(
    table: np.ndarray, panels: np.ndarray, singles: np.ndarray, pilot: int, tested: int
) -> Iterator[Row]:
    """Forecast purchases of single labels from the first items, and score them on the last.

    Args:
        table: The features of all items.
        panels: The labels that an item has in the pilot or as a test item, items × classes.
        singles: The one label that it gets if it is bought.
        pilot: The number of items in the pilot.
        tested: The number of test items.
    """
    ids = tuple(f"{number:05}" for number in range(len(table)))
    names = tuple(f"c{number}" for number in range(panels.shape[1]))
    data = bs.Annotations.from_counts("many", ids, {"text": ids}, names, panels)
    evidence = measure_learning_curve(FixedProbe(data.take(range(pilot)), table))
    curve, rows = Advisor(evidence).curve(Goal("accuracy")), np.arange(len(data))
    start, test = pilot * item_worth(panels[0].sum(), curve.noise_share_used), rows[-tested:]

    def accuracy(new: int) -> float:
        counts = np.where(rows[:, None] < pilot, panels, singles) * (rows[:, None] < pilot + new)
        said = predict_out_of_sample(FixedProbe(data, table), test, counts).argmax(axis=1)
        return float((panels[test, said] == panels[test].max(axis=1)).mean())

    before = accuracy(0)
    for times in TIMES_THE_PILOT:
        new = min(times * pilot, len(data) - tested - pilot)
        gains = vars(curve.gain(start, start + new)) | {"gain": accuracy(new) - before}
        yield gains | {"classes": len(names), "before": before}


def synthetic() -> Iterator[Row]:
    """Items lie around their class's centre, and people confuse it with a few near ones."""
    pilot, tested = 900, 4_000
    size = pilot * (1 + max(TIMES_THE_PILOT)) + tested
    for classes, blur, skew, seed in product((50, 150), (1.5, 2.5, 3.5), (0.0, 1.0), SEEDS):
        rng = np.random.default_rng([classes, seed])
        centres, prior = rng.normal(size=(classes, WIDTH)), np.arange(1.0, classes + 1) ** -skew
        true = rng.choice(classes, size, p=prior / prior.sum())
        near = softmax(0.3 * centres @ centres.T - 1e3 * np.eye(classes), axis=1)
        sure = rng.beta(6, 2, (size, 1))
        chances = sure * np.eye(classes)[true] + (1 - sure) * near[true]
        table = (centres[true] + blur * rng.normal(size=(size, WIDTH))).astype(np.float32)
        panels, singles = rng.multinomial(3, chances), rng.multinomial(1, chances)
        for row in forecast_and_buy(table[:, None], panels, singles, pilot, tested):
            yield row | {"setting": f"blur {blur}, skew {skew}"}


def real() -> Iterator[Row]:
    """An item's class is the tag that most people gave it. Items where tags tie are left out."""
    for name in ("emotions", "relations"):
        market = Market(name, 0)
        ticks = market.data.tallies[:, 1::2]
        leads = (ticks == ticks.max(axis=1, keepdims=True)).astype(int)
        table = features(name, choice(market).chosen.layer)
        for pilot, seed in product((300, 900), SEEDS):
            rows = np.random.default_rng(seed).permutation(np.flatnonzero(leads.sum(axis=1) == 1))
            labels, tested = leads[rows], len(rows) // 4
            for row in forecast_and_buy(table[rows], labels, labels, pilot, tested):
                yield row | {"setting": f"{name}, pilot of {pilot}"}


if __name__ == "__main__":
    for kind in sys.argv[1:] or ("real", "synthetic"):
        results = judged(pd.DataFrame({"real": real, "synthetic": synthetic}[kind]()))
        columns = ["before", "estimate", "gain", "error", "half_width", "covered", "interval_score"]
        show(kind, results.groupby(["classes", "setting"])[columns].mean())
        show(kind, results.groupby("classes")[columns].mean())
