"""The checks of `receive`, the receipt and `review`, on real labels.

    python -m experiments.ground_truth.deliveries

Writes scores/deliveries.jsonl.
Each campaign uses the smallest encoder. The true gain is the probe's, on the untouched test items.
"""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores

import budgetsweep as bs
from budgetsweep.learners.sample_weights import predict_out_of_sample
from experiments.ground_truth.exported import DATASETS
from experiments.ground_truth.market import PILOT_DEPTH, SCORES, Market
from experiments.ground_truth.probe_grid import PILOTS, probe
from experiments.ground_truth.rivals import SMALL

RESULTS, LABELS = SCORES / "deliveries.jsonl", 1_000


def delivery(market: Market, wanted: pd.DataFrame) -> pd.DataFrame:
    place = {market.data.ids[row]: number for number, row in enumerate(market.for_sale)}
    rows, before = wanted.id.map(place).to_numpy(), np.zeros(len(place), dtype=int)
    before[rows] = wanted.labels_so_far
    after = before + np.bincount(rows, wanted.labels_to_buy, len(place)).astype(int)
    counts = (market.buy(after)[1] - market.buy(before)[1])[rows]
    item, label = (np.repeat(own, counts[counts > 0]) for own in np.nonzero(counts))
    return pd.DataFrame(
        {"id": wanted.id.to_numpy()[item], "label": np.array(market.data.classes)[label]}
    )


def trial(market: Market, folder: Path) -> dict[str, Any]:
    rng, pool = np.random.default_rng(market.seed), market.data.take(market.for_sale)
    terms = {"pool": pool, "model": SMALL, "tolerance": 0, "max_labels_per_item": PILOT_DEPTH}
    advice = bs.advise(market.pilot, 2 * LABELS, output=folder / "start", **terms)
    found: dict[str, Any] = {"dataset": market.name, "seed": market.seed}
    for way in ("chosen", "random"):
        campaign = bs.Campaign(shutil.copytree(folder / "start", folder / way))
        honest = delivery(market, campaign.next(LABELS, choose=way == "chosen").table)
        mixed, half = honest.copy(), rng.permutation(len(honest))[: len(honest) // 2]
        mixed.loc[half, "label"] = rng.permutation(mixed.label[half])
        copy = bs.Campaign(shutil.copytree(folder / way, folder / f"{way}-mixed"))
        found[f"half-shuffled, {way}: held"] = copy.receive(mixed).verdict == "held"
        found[f"honest, {way}: held"] = campaign.receive(honest).verdict == "held"
        campaign.receive(honest, accept=True)
    learner, row_of = (
        probe(market.name, advice.layer),
        {n: r for r, n in enumerate(market.data.ids)},
    )

    def spread(data: bs.Annotations) -> np.ndarray:
        counts = np.zeros_like(market.data.counts)
        counts[[row_of[name] for name in data.ids]] = data.counts
        return counts

    before, after = spread(market.pilot), spread(bs.load(campaign.folder))
    old, new = (
        market.score(predict_out_of_sample(learner, market.test, own)) for own in (before, after)
    )
    gain, measured = new["accuracy"] - old["accuracy"], campaign.status().realised_by_probe
    assert measured is not None
    found |= {
        "receipt holds": measured.low <= gain <= measured.high,
        "half-width": (measured.high - measured.low) / 2,
    }

    # A single label is wrong if it is against the majority of the item's other labels.
    rows = np.flatnonzero(after.sum(axis=1) == 1)
    given, others = after[rows].argmax(axis=1), market.data.counts[rows] - after[rows]
    is_wrong = others[np.arange(len(rows)), given] < others.max(axis=1)
    by_cleanlab = get_label_quality_scores(
        given, np.exp(predict_out_of_sample(learner, rows, after))
    )
    doubt = campaign.review().set_index("id").chance_wrong
    ours = -doubt.reindex(np.array(market.data.ids)[rows], fill_value=0).to_numpy()
    for name, scores in (("review", ours), ("cleanlab", by_cleanlab)):
        found[name] = is_wrong[np.argsort(scores, kind="stable")[: len(rows) // 20]].mean()
    return found | {"wrong": is_wrong.mean()}


def main() -> None:
    logging.disable(logging.WARNING)
    rows = list(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else []
    for name in DATASETS:
        for seed in set(range(PILOTS)) - {row["seed"] for row in rows if row["dataset"] == name}:
            with tempfile.TemporaryDirectory() as folder, RESULTS.open("a") as file:
                rows.append(trial(Market(name, seed), Path(folder)))
                print(json.dumps(rows[-1], default=float), file=file)
    table = pd.DataFrame(rows).drop(columns="seed").pivot_table(index="dataset", margins=True)
    print(table.T.astype(float).round(3).to_string())


if __name__ == "__main__":
    main()
