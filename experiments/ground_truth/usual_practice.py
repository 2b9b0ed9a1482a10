"""The usual practice on the sets that have machine labels: 3 labels on 2,000 items, and `Trainer`.

    python -m experiments.ground_truth.usual_practice

Each result is a line of scores/usual-practice.jsonl, and a stopped run resumes.
"""

import numpy as np

from experiments.ground_truth import rivals
from experiments.ground_truth.market import PILOT_DEPTH, WITH_MACHINE, Market
from experiments.ground_truth.score_files import SCORES, run_cases

RESULTS = SCORES / "usual-practice.jsonl"
DATASETS = [name for name, source in WITH_MACHINE.items() if source.metric == "accuracy"]
ITEMS, RATES, DEV_SHARE = 2_000, (5e-5, 1e-4), 0.1


def trial(dataset: str) -> dict[str, float]:
    """Train on one dataset, with the better of two rates."""
    market = Market(dataset, 0)
    data = market.annotations(np.full(min(ITEMS, len(market.for_sale)), PILOT_DEPTH))
    log_probs, facts = rivals.trainer(market, data, rivals.SMALL, RATES, DEV_SHARE)
    return {"labels": int(data.counts.sum())} | market.score(log_probs) | facts


def results() -> dict[str, dict[str, float]]:
    """Return the results by dataset, after training those that are missing."""
    table = run_cases(RESULTS, ({"dataset": name} for name in DATASETS), trial)
    return table.set_index("dataset").to_dict("index")


if __name__ == "__main__":
    print(results())
