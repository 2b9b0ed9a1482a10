"""What a probe on e5-small gains from over 5,000 of GPT-4's tags for GoEmotions.

    BUDGETSWEEP_DATA=… python -m experiments.long_pools

The tags are corrected on a pilot of 500 items, and scored on 1,000 others in mean average
precision.
"""

import numpy as np
from sklearn.metrics import average_precision_score

from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.probe import exportable_probe
from experiments.ground_truth.market import load


def main() -> None:
    data = load("goemotions")
    probe = exportable_probe(data, find_checkpoint("intfloat/e5-small-v2"))
    scores: dict[int, list[float]] = {size: [] for size in (1_250, 2_500, 5_000, 9_000)}
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(np.flatnonzero(data.machine.known))
        test, pilot, pool = np.split(order, [1_000, 1_500])
        targets = MachineLabelCorrection(data, pilot).targets(data.machine)
        has_tag = data.tallies[test, 1::2] > 0
        is_judged = has_tag.sum(axis=0) >= 10
        for size, values in scores.items():
            [outputs] = probe.fit([Fit(pool[:size], targets[pool[:size]], test)])
            ranking = outputs.held_logits[0][:, 1::2]
            values.append(average_precision_score(has_tag[:, is_judged], ranking[:, is_judged]))
    print({size: round(float(np.mean(values)), 3) for size, values in scores.items()})


if __name__ == "__main__":
    main()
