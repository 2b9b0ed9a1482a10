"""Forecasts with many classes, on synthetic features and simulated annotators.

python -m experiments.many_classes
"""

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
from experiments.ground_truth.summaries import judged

PILOT, TEST, WIDTH, PILOTS = 900, 4_000, 128, 6
NEW_ITEMS = (1_800, 6_300)


def world(classes: int, blur: float, skew: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Items lie around their class's centre, and people confuse it with a few near ones."""
    rng, size = np.random.default_rng([classes, seed]), PILOT + max(NEW_ITEMS) + TEST
    centres, prior = rng.normal(size=(classes, WIDTH)), np.arange(1.0, classes + 1) ** -skew
    true = rng.choice(classes, size, p=prior / prior.sum())
    near = softmax(0.3 * centres @ centres.T - 1e3 * np.eye(classes), axis=1)
    sure = rng.beta(6, 2, (size, 1))
    features = centres[true] + blur * rng.normal(size=(size, WIDTH))
    return features[:, None].astype(np.float32), sure * np.eye(classes)[true] + (1 - sure) * near[
        true
    ]


def trial(classes: int, blur: float, skew: float, seed: int) -> list[dict[str, float]]:
    (features, chances), rng = world(classes, blur, skew, seed), np.random.default_rng(seed)
    ids, names = (
        tuple(f"{n:05}" for n in range(len(features))),
        tuple(f"c{n}" for n in range(classes)),
    )
    panels, singles = rng.multinomial(3, chances), rng.multinomial(1, chances)
    data = bs.Annotations.from_counts(
        "synthetic", ids, {"text": ids}, names, panels, synthetic=True
    )
    curve = Advisor(measure_learning_curve(FixedProbe(data.take(range(PILOT)), features))).curve(
        Goal("accuracy")
    )
    test, start = np.arange(len(data))[-TEST:], PILOT * item_worth(3, curve.noise_share_used)

    def accuracy(new: int) -> float:
        rows = np.arange(len(data))[:, None]
        counts = np.where(rows < PILOT, panels, singles) * (rows < PILOT + new)
        said = predict_out_of_sample(FixedProbe(data, features), test, counts).argmax(axis=1)
        return float((panels[test, said] == panels[test].max(axis=1)).mean())

    before, place = accuracy(0), {"classes": classes, "blur": blur, "skew": skew}
    return [
        place
        | vars(curve.gain(start, start + new))
        | {"before": before, "gain": accuracy(new) - before}
        for new in NEW_ITEMS
    ]


def main() -> None:
    settings = product((50, 150), (1.5, 2.5, 3.5), (0.0, 1.0), range(PILOTS))
    table = judged(pd.DataFrame(row for setting in settings for row in trial(*setting)))
    columns = ["before", "estimate", "gain", "half_width", "covered"]
    print(table.groupby(["classes", "blur", "skew"])[columns].mean().round(3).to_string())
    print(table.groupby("classes")[columns].mean().round(3).to_string())


if __name__ == "__main__":
    main()
