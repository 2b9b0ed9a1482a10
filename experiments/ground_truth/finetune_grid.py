"""Fine-tune on a pilot plus each of a grid of purchases. Writes scores/finetuned-DATASET.csv.

python -m experiments.ground_truth.finetune_grid md-agreement
"""

import argparse

import numpy as np
import pandas as pd
import torch

from budgetsweep.learners.checkpoints import find_checkpoint, match_head
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from experiments.ground_truth.market import SCORES, Market, load

LEARNERS = {
    "md-agreement": ("google/bert_uncased_L-2_H-128_A-2", Recipe("all", 3e-4)),
    "movies": ("sentence-transformers/all-MiniLM-L6-v2", Recipe(1, 2e-4)),
}
NOISE_SHARES = {"md-agreement": 0.7, "movies": 0.4}
"""For the weighted fits: the pilots' estimates, rounded."""
NEW_ITEMS = (750, 1_750, 3_500, 6_750)
DEPTHS = (1, 2, 3, 5)


def purchases(market: Market) -> list[tuple[str, int, int, np.ndarray]]:
    """Kind, new items, their depth, and every item's labels."""
    pilot = market.source.pilot_items
    found = [("mixed", 0, 0, market.depths(0, 0))]
    found += [("mixed", n, k, market.depths(n, n * k)) for n in NEW_ITEMS for k in DEPTHS]
    found += [("weighted", n, 1, market.depths(n, n)) for n in NEW_ITEMS]
    return found + [("single", n, 1, np.ones(pilot + n, dtype=int)) for n in (0, *NEW_ITEMS)]


def learner(name: str) -> tuple[Engine, Recipe]:
    torch.set_num_threads(1)
    data, (model, recipe) = load(name), LEARNERS[name]
    checkpoint = find_checkpoint(model)
    head = match_head(checkpoint, data.classes, False)
    engine = Engine(checkpoint.folder, head, tokenize(data, checkpoint, 256), recipe.layers)
    if recipe.layers != "all":
        engine.network.use_states(engine.frozen_states(np.arange(len(data))))
    return engine, recipe


def fine_tune(
    engine: Engine,
    recipe: Recipe,
    market: Market,
    depths: np.ndarray,
    noise_share: float = 0.0,
    dev: np.ndarray | None = None,
) -> np.ndarray:
    """Test log-probabilities, with the epoch and temperature chosen on `dev`, or on a ninth."""
    dev = np.arange(len(depths)) % 9 == 0 if dev is None else dev
    rows, counts, dev, depths = (part[depths > 0] for part in (*market.buy(depths), dev, depths))
    human = counts / counts.sum(axis=1, keepdims=True)
    worth = 1 / (1 - noise_share + noise_share / depths[~dev])
    targets = (human[~dev] * (worth / worth.mean())[:, None]).astype(np.float32)
    held = np.concatenate([rows[dev], market.test])
    outputs = engine.fit(Fit(rows[~dev], targets, held, market.seed, recipe=recipe))
    calibrated = [
        log_softmax(logits / fit_temperature(logits[: dev.sum()], counts[dev]))
        for logits in outputs.held_logits
    ]
    best = max(calibrated, key=lambda log_probs: (human[dev] * log_probs[: dev.sum()]).sum())
    return best[dev.sum() :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=LEARNERS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    engine, recipe = learner(arguments.dataset)
    records = []
    for seed in range(arguments.seeds):
        market = Market(arguments.dataset, seed)
        for kind, new_items, depth, depths in purchases(market):
            noise_share = NOISE_SHARES[arguments.dataset] if kind == "weighted" else 0.0
            scores = market.score(fine_tune(engine, recipe, market, depths, noise_share))
            records.append({"seed": seed, "kind": kind, "new_items": new_items, "depth": depth})
            records[-1] |= scores
            print(records[-1], flush=True)
        table = pd.DataFrame(records).round(5)
        table.to_csv(SCORES / f"finetuned-{arguments.dataset}.csv", index=False)


if __name__ == "__main__":
    main()
