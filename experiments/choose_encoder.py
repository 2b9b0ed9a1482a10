"""Candidates for the default encoders: nats that a probe learns from 700 items, and seconds.

    BUDGETSWEEP_DATA=… python -m experiments.choose_encoder

None of these datasets is one that the orders are scored on.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners import defaults
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.models.choice import ModelChoice
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.goal import Goal

SINGLE = [
    *defaults.ENGLISH_MODELS[:2],
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
]
PAIRS = defaults.PAIR_MODELS[:2]
CANDIDATES = {
    "layouts/popquorn_long.csv": SINGLE,
    "layouts/lewidi_brexit.json": SINGLE,
    "chaosnli-m": PAIRS,
    "chaosnli-alpha": PAIRS,
}


def main() -> None:
    records, goal = [], Goal("kl_nats")
    for name, models in CANDIDATES.items():
        data = bs.load(Path(os.environ["BUDGETSWEEP_DATA"], name) if "/" in name else name)
        data = data.take(np.random.default_rng(0).permutation(len(data))[:700])
        for model in models:
            started = time.process_time()
            probe = ModelChoice(data, [find_checkpoint(model)], goal).learner
            seconds = time.process_time() - started
            found = measure_learning_curve(probe)
            learnt = goal.losses(found, found.log_prior) - goal.losses(
                found, found.largest_point.log_probs
            )
            records.append({"data": data.name, "model": model, "nats": learnt[0], "cpu s": seconds})
    print(pd.DataFrame(records).round(3).to_string(index=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["BUDGETSWEEP_CACHE"] = empty
        main()
