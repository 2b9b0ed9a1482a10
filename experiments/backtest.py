"""Two checks of the advice on ChaosNLI-S, where the truth is known.

    python experiments/backtest.py [shallow] [quarter]

shallow: advice from a pilot with 5 labels per item, beside advice from all 100.
quarter: a learning curve extrapolated from a quarter of the items, beside the measured one.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import budgetsweep as bs
from budgetsweep.analysis.extrapolation import extrapolate
from budgetsweep.analysis.study import Study
from budgetsweep.config.reading import read_config
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.sweep.studies import gather

METRICS = ("accuracy", "kl_nats", "kl_nats_calibrated")
QUICK = Path(__file__).with_name("chaosnli-quick.yaml")


def sweep(*settings: str) -> bs.Config:
    """A new head, so that there is something to learn from the labels."""
    common = ["output=../runs/backtest", "sweep.strategies=distribution"]
    recipe = ["training.layers=0", "training.learning_rate=1e-3"]
    config = read_config(QUICK, [*common, *recipe, *settings])
    config.models[0].head = "new"
    return config


def shallow() -> None:
    config, full = sweep("sweep.k=[1, 2, 3, 5]"), bs.load("chaosnli-s")
    five = replace(bs.simulate(full, bs.Uniform(5), seed=1000), name="five labels")
    result = bs.run(config.model_copy(update={"data": [full, five]}))
    for name, fits in result.fits.groupby("dataset"):
        for metric in METRICS:
            advice = result.recommend(metric, name)
            means = fits.groupby("k")[metric].mean().round(3).to_dict()
            safe = advice.safe and advice.safe.k
            print(f"{name}, {metric}: recommended {advice.recommended.k}, safe {safe}, {means}")


def stored_study(output: str) -> Study:
    store = Store(output)
    scoring = Scoring(Plan.load(store), store, lambda *_: None)
    scoring.mark_stored(store.stored())
    scoring.finish()
    return gather(scoring)[1][0]


def quarter() -> None:
    config = sweep("sweep.k=5", "sweep.items=[85, 170, 341, all]")
    study = stored_study(bs.run(config).output)
    sizes = np.array([arm.items for arm in study.arms[0]])
    small = np.flatnonzero(sizes < sizes.max())
    for metric in METRICS:
        observations = study.observations(metric)
        [guess] = extrapolate(sizes[small], observations.of(small), metric, [sizes.max()])
        curve = dict(
            zip(sizes.tolist(), observations.values.mean(axis=1).round(3).tolist(), strict=True)
        )
        print(
            f"{metric}: {guess.estimate:.3f} ({guess.low:.3f} to {guess.high:.3f}); measured "
            f"{curve}"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("shallow", "quarter"):
        {"shallow": shallow, "quarter": quarter}[part]()
