"""Compare four strategies over k on MD-Agreement, and end in a LaTeX table and a figure.

    python examples/custom_strategy.py DATA [MODEL]

DATA has the tweets of Leonardelli et al. (2021), each with five labels and their annotators.
"""

import sys

import numpy as np

import budgetsweep as bs


class TrustThoseWhoAgree(bs.Strategy):
    """Weigh each label by how often its annotator agrees with the others on the same item."""

    def targets(self, view):
        """Return each item's weighted shares."""
        item, label = view.labels["item"], view.labels["label"]
        labels = view.labels.assign(
            agreeing=view.counts[item, label] - 1, others=view.counts.sum(axis=1)[item] - 1
        )
        totals = labels.groupby("annotator")[["agreeing", "others"]].transform("sum")
        weights = np.zeros(view.counts.shape)
        np.add.at(weights, (item, label), (totals.agreeing + 1) / (totals.others + 2))
        return weights / weights.sum(axis=1, keepdims=True)


def brier(probabilities, counts):
    """Give each item the squared distance between the model's shares and people's."""
    return ((probabilities - counts / counts.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)


config = bs.Config(
    name="strategies",
    data=bs.load(sys.argv[1]).take(range(1_500)),
    models=sys.argv[2:] or "intfloat/e5-small-v2",
    sweep={
        "k": [1, 2, 3, 5],
        "strategies": ["majority", "distribution", "dawid_skene", TrustThoseWhoAgree()],
        "seeds": 5,
    },
    training={"epochs": 0},  # the probe alone, which takes seconds; remove this to fine-tune
    analysis={"metrics": [bs.Metric(brier, lower_is_better=True)], "metric": "brier"},
)
result = bs.run(config)
print(result.recommend("brier"))
print(result.latex("brier"))
result.plot("brier").savefig("brier.pdf")
