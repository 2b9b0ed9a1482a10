"""The usual practice on the sets that have machine labels: 3 labels on 2,000 items, and `Trainer`.

    python -m experiments.ground_truth.usual_practice

Each result is a line of scores/usual-practice.jsonl, and a stopped run resumes.
"""

import json

import numpy as np

from experiments.ground_truth import rivals
from experiments.ground_truth.market import PILOT_DEPTH, SCORES, WITH_MACHINE, Market

RESULTS = SCORES / "usual-practice.jsonl"
DATASETS = [name for name, source in WITH_MACHINE.items() if source.metric == "accuracy"]
ITEMS, RATES, DEV_SHARE = 2_000, (5e-5, 1e-4), 0.1


def results() -> dict[str, dict[str, float]]:
    """Return the stored results by dataset."""
    rows = map(json.loads, RESULTS.read_text().splitlines() if RESULTS.exists() else [])
    return {row["dataset"]: row for row in rows}


def main() -> None:
    """Train on each dataset that has no result yet, with the better of two rates."""
    for name in DATASETS:
        if name in results():
            continue
        market = Market(name, 0)
        data = market.annotations(np.full(min(ITEMS, len(market.for_sale)), PILOT_DEPTH))
        log_probs, facts = rivals.trainer(market, data, rivals.SMALL, RATES, DEV_SHARE)
        row = {"dataset": name, "labels": int(data.counts.sum())} | market.score(log_probs) | facts
        with RESULTS.open("a") as file:
            print(json.dumps(row), file=file)


if __name__ == "__main__":
    main()
