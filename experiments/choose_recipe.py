"""Recipes for a fine-tune that starts from e5-small's probe, with 4,000 single labels.

    BUDGETSWEEP_DATA=… python -m experiments.choose_recipe md-agreement circa

Each line has the scores on 1,000 other items, against all of their labels, and the CPU time.
"""

import sys
import time

import numpy as np
from scipy.special import log_softmax

from budgetsweep.budgets.queues import tally_first_labels
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import ProbeInit
from budgetsweep.scoring.calibration import fit_temperature
from experiments.ground_truth.market import load

ENCODER, LAYER = "intfloat/e5-small-v2", 10
TRAIN, DEV, TEST = np.split(np.arange(5_150), [4_000, 4_150])
RECIPES = [
    Recipe(3, 3e-4, epochs=2, warmup_ratio=0.1),
    Recipe(3, 3e-4, epochs=4, warmup_ratio=0.1),
    Recipe(6, 3e-4, epochs=2, warmup_ratio=0.1),
    Recipe("all", 1e-4, epochs=2, warmup_ratio=0.1),
]


def main(name: str) -> None:
    data = load(name)
    data = data.take(np.random.default_rng(99).permutation(len(data))[: TEST[-1] + 1])
    labels = tally_first_labels(data, np.ones(len(data), dtype=int), 0)[TRAIN].astype(np.float32)
    shares = data.counts[TEST] / data.counts[TEST].sum(axis=1, keepdims=True)

    def scores(logits: np.ndarray) -> str:
        temperature = fit_temperature(logits[: len(DEV)], data.counts[DEV])
        log_probs = log_softmax(logits[len(DEV) :] / temperature, axis=1)
        is_right = shares[np.arange(len(TEST)), log_probs.argmax(axis=1)] == shares.max(axis=1)
        return f"{is_right.mean():.3f} / {-(shares * log_probs).sum(axis=1).mean():.3f}"

    checkpoint = find_checkpoint(ENCODER)
    for recipe in RECIPES:
        learner = FineTune(data, checkpoint, Head.new(data), recipe.layers, init=ProbeInit(LAYER))
        assert learner.probe  # The frozen layers run before the clock starts.
        started = time.process_time()
        [outputs] = learner.fit([Fit(TRAIN, labels, np.append(DEV, TEST), recipe=recipe)])
        seconds = time.process_time() - started
        probe, tuned = map(scores, outputs.held_logits[[0, -1]])
        print(f"{name}, {recipe}: from {probe} to {tuned} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    for dataset in sys.argv[1:]:
        main(dataset)
