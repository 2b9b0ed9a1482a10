"""How often the interval for a class's share holds, over many pilots of 228 single labels.

    python -m experiments.ground_truth.shares

The truth is the share of all people's labels on all items. Beside it stands the error of counting
the machine's labels, and the width of the interval from people's labels alone.
"""

import numpy as np
import pandas as pd

from budgetsweep.budgets.queues import keep_first_labels
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.scoring.shares import estimate_shares
from experiments.ground_truth.market import WITH_MACHINE, load
from experiments.ground_truth.usual_practice import DATASETS

PILOTS, PILOT_ITEMS = 200, 228


def check(name: str) -> dict[str, float]:
    """Average over the pilots and the classes, with the dataset's first machine."""
    data = load(name).with_only_machines(WITH_MACHINE[name].machines[0])
    truth, rows = label_shares(data.counts).mean(axis=0), []
    counted = np.bincount(data.machine.label[data.machine.known], minlength=len(truth))
    for seed in range(PILOTS):
        order = np.random.default_rng(seed).permutation(len(data))
        pilot = keep_first_labels(data.take(order[:PILOT_ITEMS]), np.ones(PILOT_ITEMS, int), seed)
        sample = np.arange(PILOT_ITEMS)
        correction = MachineLabelCorrection(pilot, sample)
        predicted = np.exp(correction.held_out_log_probs)
        others = np.exp(correction.log_probabilities(data.machine.take(order[PILOT_ITEMS:])))
        shares = estimate_shares(pilot.counts, predicted, others, sample)
        alone = estimate_shares(pilot.counts, predicted, others[:0], sample)
        rows += [
            {"held": share.low <= true <= share.high, "width": share.high - share.low}
            | {"width alone": plain.high - plain.low}
            for share, plain, true in zip(shares, alone, truth, strict=True)
        ]
    worst_count = np.abs(counted / counted.sum() - truth).max()
    return pd.DataFrame(rows).mean().to_dict() | {"error of counting": worst_count}


if __name__ == "__main__":
    print(pd.DataFrame({name: check(name) for name in DATASETS}).T.round(3))
