"""Advice from 5 labels per item of ChaosNLI-S, beside advice from all 100.

python experiments/backtest.py
"""

from dataclasses import replace
from pathlib import Path

import budgetsweep as bs
from budgetsweep.config.reading import read_config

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


if __name__ == "__main__":
    shallow()
