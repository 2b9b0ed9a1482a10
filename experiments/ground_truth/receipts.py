"""The receipt's `realised` against the true gain on untouched items, before and after `export`.

    python -m experiments.ground_truth.receipts

Each pilot orders single labels on twice its items. Before the export, the truth is the gain of the
probe. After it, it is that of the exported model over one that was exported on the pilot. Each
result is a line of scores/receipts.jsonl, and a stopped run resumes.
"""

import logging
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.probe import exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from experiments.ground_truth.market import PILOT_DEPTH, Market
from experiments.ground_truth.score_files import SCORES, run_cases

RESULTS = SCORES / "receipts.jsonl"
ENCODERS = {
    "movies": "sentence-transformers/all-MiniLM-L6-v2",
    "md-agreement": "sentence-transformers/all-MiniLM-L6-v2",
    "told-br": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
SEEDS, PILOT_ITEMS, NEW_ITEMS = (0, 1), 750, 1_500


def export_and_score(market: Market, campaign: bs.Campaign, folder: Path) -> float:
    """Export a campaign's model into `folder`, and return its score on the market's test items."""
    campaign.export(folder)
    table = bs.predict(folder, market.data.take(market.test))
    probabilities = table[[f"p_{name}" for name in market.data.outcomes]].to_numpy()
    if market.data.tags:
        probabilities = np.stack([1 - probabilities, probabilities], axis=2).reshape(len(table), -1)
    return market.score(np.log(probabilities.clip(1e-6)))[market.source.metric]


def probe_score(market: Market, advice: bs.Advice, depths: np.ndarray) -> float:
    """Return the test score of the order's probe, trained on `depths` labels per item for sale."""
    rows, bought = market.buy(depths)
    data = market.data.take(np.append(rows, market.test))
    counts = np.zeros_like(data.tallies)
    counts[: len(rows)] = bought
    probe = exportable_probe(data, find_checkpoint(ENCODERS[market.name]), advice.layer)
    log_probs = predict_out_of_sample(probe, np.arange(len(rows), len(data)), counts)
    return market.score(log_probs)[market.source.metric]


def trial(market: Market, folder: Path) -> dict[str, Any]:
    """Run one campaign in `folder`, and return its receipts' gains beside the true ones."""
    depths = market.depths(NEW_ITEMS, NEW_ITEMS)
    new = market.annotations(depths).take(np.arange(PILOT_ITEMS, len(depths)))
    terms = {"model": ENCODERS[market.name], "tolerance": 0, "max_labels_per_item": 1}
    pool = new.without_human_labels()
    advice = bs.advise(market.pilot, NEW_ITEMS, pool=pool, output=folder / "job", **terms)
    campaign = bs.Campaign(folder / "job")
    pilot_score = export_and_score(market, campaign, folder / "first")
    assert campaign.next(random=True).table.labels_to_buy.sum() == NEW_ITEMS
    campaign.receive(new, accept=True)
    before = campaign.status().to_json()
    final_score = export_and_score(market, campaign, folder / "last")
    after = campaign.status().to_json()
    assert (before["realised_on"], after["realised_on"]) == ("probe", "export")
    pilot_probe = probe_score(market, advice, np.full(PILOT_ITEMS, PILOT_DEPTH))
    return {
        "dataset": market.name,
        "seed": market.seed,
        "probe": before["realised"]
        | {
            "promised": before["promised_by_probe"]["estimate"],
            "true": probe_score(market, advice, depths) - pilot_probe,
        },
        "export": after["realised"]
        | {"promised": after["promised"]["estimate"], "true": final_score - pilot_score},
    }


def main() -> None:
    """Run the trials that have no result yet, and print each, and the means by dataset."""
    logging.disable(logging.WARNING)

    def in_a_folder(dataset: str, seed: int) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            return trial(Market(dataset, seed, PILOT_ITEMS), Path(folder))

    cases = ({"dataset": name, "seed": seed} for seed, name in product(SEEDS, ENCODERS))
    rows = run_cases(RESULTS, cases, in_a_folder).to_dict("records")
    table = pd.DataFrame(
        {"on": model, "dataset": row["dataset"]} | row[model]
        for model in ("probe", "export")
        for row in rows
    )
    table["holds"] = table.true.between(table.low, table.high)
    table["half-width"] = (table.high - table.low) / 2
    print(table.round(3).to_string())
    print(table.groupby(["on", "dataset"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
