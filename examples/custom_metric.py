"""Search for the configuration that does best on a metric of your own, on the synthetic demo.

python examples/custom_metric.py [MODEL]
"""

import sys

import budgetsweep as bs


def expected_agreement(probabilities, counts):
    """Give each item the share of people who chose the class that the model finds likeliest."""
    return counts[range(len(counts)), probabilities.argmax(axis=1)] / counts.sum(axis=1)


config = bs.Config(
    name="custom-metric",
    data="demo",
    models=sys.argv[1:] or "cross-encoder/nli-MiniLM2-L6-H768",
    sweep={"k": [1, 3, 5], "seeds": 3},
    training={"layers": 1, "epochs": 2, "learning_rate": {"low": 1e-5, "high": 1e-2, "log": True}},
    analysis={"metrics": [bs.Metric(expected_agreement, lower_is_better=False)]},
    search={"metric": "expected_agreement", "trials": 6},
)
result = bs.run(config)
print(result.summary["studies"][0]["answers"][0]["sentence"])
