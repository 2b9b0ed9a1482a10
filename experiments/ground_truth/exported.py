"""One replayed purchase on each task, scored on the model that `export` saves.

    python -m experiments.ground_truth.exported [TASK…]

The purchase is one label on four times the pilot's items, or on all that are left. The encoder is
the smallest that suits the task. Writes scores/exported.jsonl, and a stopped run resumes.
`forecasts` sets the forecasts beside these gains.
"""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import budgetsweep as bs
from budgetsweep.learners.encoders import default_encoders
from experiments.ground_truth.market import TASKS, Market
from experiments.ground_truth.score_files import SCORES, run_cases

RESULTS = SCORES / "exported.jsonl"
TIMES_THE_PILOT = 4


def score_export(market: Market, campaign: bs.Campaign, folder: Path) -> dict[str, Any]:
    """Export a campaign's model, and score it on the untouched items."""
    facts = campaign.export(folder).facts
    table = bs.predict(folder, market.data.take(market.test))
    chances = table[[f"p_{name}" for name in market.data.outcomes]].to_numpy()
    if market.data.tags:
        chances = np.stack([1 - chances, chances], axis=2).reshape(len(chances), -1)
    scores = market.score(np.log(chances.clip(1e-6, 1 - 1e-6)))
    return scores | {name: facts[name] for name in ("layer", "epoch")}


def trial(dataset: str, seed: int) -> list[dict[str, Any]]:
    """Export before and after the purchase, which is delivered whatever the order says."""
    market = Market(dataset, seed)
    pilot_items = market.source.pilot_items
    new_items = min(TIMES_THE_PILOT * pilot_items, len(market.for_sale) - pilot_items)
    bought = market.annotations(market.depths(new_items, new_items))
    delivery = bought.take(np.arange(pilot_items, len(bought)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        bs.advise(
            market.pilot,
            new_items,
            pool=delivery.without_human_labels(),
            model=default_encoders(market.data)[0].path,
            focus=market.source.focus,
            tolerance=0,
            output=folder / "campaign",
        )
        campaign = bs.Campaign(folder / "campaign")
        before = score_export(market, campaign, folder / "before")
        campaign.receive(delivery, accept=True)
        after = score_export(market, campaign, folder / "after")
    return [{"new_items": 0} | before, {"new_items": new_items} | after]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_cases(RESULTS, ({"dataset": name, "seed": 0} for name in sys.argv[1:] or TASKS), trial)
