"""Fine-tune on what the probe's rounds bought. Writes scores/finetuned-campaigns-DATASET.csv.

python -m experiments.ground_truth.finetuned_campaigns md-agreement
"""

import logging
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.ground_truth.campaigns import FIRST_ITEMS, LABELS, at_random, by_next
from experiments.ground_truth.finetune_grid import fine_tune, learner
from experiments.ground_truth.market import SCORES, Market

SEEDS = {"md-agreement": 3, "movies": 5}
SIZES = (1_600, 2_100, 2_800, 3_700, LABELS)


def purchases(market: Market) -> Iterator[tuple[str, np.ndarray]]:
    for way, rounds in {"next": by_next(market), "single": at_random(market, 1)}.items():
        yield from ((way, depths) for depths in rounds if depths.sum() in SIZES)
    yield "three", [*at_random(market, 3)][-1]


def main(name: str) -> None:
    logging.disable(logging.INFO)
    (engine, recipe), records = learner(name), []
    for seed in range(SEEDS[name]):
        market = Market(name, seed)
        # Dev items must be random ones, and all ways start with the same.
        places = np.arange(len(market.for_sale))
        dev = (places < FIRST_ITEMS) & (places % 3 == 0)
        for way, depths in purchases(market):
            scores = market.score(fine_tune(engine, recipe, market, depths, dev=dev))
            bill = {"labels": depths.sum(), "items": (depths > 0).sum()}
            records.append({"seed": seed, "way": way} | bill | scores)
        table = pd.DataFrame(records).round(5)
        table.to_csv(SCORES / f"finetuned-campaigns-{name}.csv", index=False)


if __name__ == "__main__":
    main(sys.argv[1])
