"""Compare a policy of your own with uniform k, on the synthetic demo data.

python examples/custom_policy.py [MODEL]
"""

import sys

import numpy as np

import budgetsweep as bs


class SettleDisputes(bs.Policy):
    """Two labels for every item, and five where those two disagree."""

    budget = 4  # labels per item on average; buying more is an error

    def request(self, view):
        """Ask for the labels that each item still lacks."""
        is_disputed = (view.counts > 0).sum(axis=1) > 1
        return np.where(is_disputed, 5, 2) - view.bought


config = bs.Config(
    name="custom-policy",
    data="demo",
    models=sys.argv[1:] or "cross-encoder/nli-MiniLM2-L6-H768",
    sweep={
        "k": [1, 3, 5],
        "policies": [SettleDisputes()],
        "seeds": 3,
        "strategies": "distribution",
    },
    training={"layers": 1},
)
result = bs.run(config)
print(result.fits.groupby("policy")[["cost", "accuracy", "kl_nats_calibrated"]].mean())
print(result.recommend("kl_nats_calibrated"))
