"""Whole campaigns of `bs.next_round`, and its rivals. Writes scores/campaigns-DATASET.csv.

pip install -e ".[benchmarks]"
python -m experiments.ground_truth.campaigns movies nyt
"""

import argparse
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import budgetsweep as bs
from budgetsweep.budgets.round_selection import round_size
from budgetsweep.learners.sample_weights import predict_out_of_sample
from experiments.ground_truth.market import SENTENCE_TASKS, Market
from experiments.ground_truth.probe_grid import probe
from experiments.ground_truth.score_files import SCORES, write_scores

SEEDS, FIRST_ITEMS, LABELS = 10, 500, 6_000
ITEM_COST = 2


def start(market: Market) -> np.ndarray:
    """Depths are per item for sale."""
    return (np.arange(len(market.for_sale)) < FIRST_ITEMS).astype(int)


def totals() -> Iterator[int]:
    yield (labels := FIRST_ITEMS)
    while labels < LABELS:
        yield (labels := min(labels + round_size(labels), LABELS))


def at_random(market: Market, depth: int) -> Iterator[np.ndarray]:
    places = np.arange(len(market.for_sale))
    for items in sorted({min(labels // depth, len(places)) for labels in totals()}):
        yield depth * (places < items)


def by_next(market: Market, item_cost: float = 0) -> Iterator[np.ndarray]:
    pool, depths = market.data.take(market.for_sale), start(market)
    place = {name: number for number, name in enumerate(pool.ids)}
    options = {"focus": market.source.focus, "max_labels_per_item": market.source.deepest}
    with tempfile.TemporaryDirectory() as folder:
        counts = market.buy(depths)[1]
        owned = pool.with_counts(counts).take(np.flatnonzero(depths))
        # A campaign without an order lets each round be of any size.
        campaign = bs.migrate(owned, Path(folder, "campaign"), pool=pool)
        for total in totals():
            if labels := int(total - depths.sum()):
                wanted = campaign.next(labels, item_cost=item_cost, choose=True, **options).table
                depths[wanted.id.map(place)] += wanted.labels_to_buy
                new = market.buy(depths)[1] - counts
                delivery = pool.with_counts(new).take(np.flatnonzero(new.any(axis=1)))
                campaign.receive(delivery, accept=True)
                counts += new
            yield depths.copy()


def by_activelab(market: Market) -> Iterator[np.ndarray]:
    """With the same probe and rounds. An item's n-th label counts as the n-th annotator's."""
    from cleanlab.multiannotator import get_active_learning_scores

    depths = start(market)
    turns = [market.buy(np.full(len(depths), k))[1] for k in range(market.source.deepest + 1)]
    answers = np.diff(turns, axis=0).argmax(axis=2).T.astype(float)
    for total in totals():
        if labels := total - depths.sum():
            chances, has = np.exp(predicted(market, market.for_sale, depths)), depths > 0
            given = np.where(np.arange(answers.shape[1]) < depths[:, None], answers, np.nan)
            scores = np.empty(len(depths))
            with warnings.catch_warnings(action="ignore"):
                scores[has], scores[~has] = get_active_learning_scores(
                    given[has, : depths.max()], chances[has], None if has.all() else chances[~has]
                )
            scores[depths == market.source.deepest] = np.inf
            depths[np.argsort(scores)[:labels]] += 1
        yield depths.copy()


def predicted(
    market: Market, rows: np.ndarray, depths: np.ndarray, machine: np.ndarray | None = None
) -> np.ndarray:
    counts, (bought, own) = np.zeros_like(market.data.counts), market.buy(depths)
    counts[bought] = own
    return predict_out_of_sample(probe(market.name), rows, counts, machine)


def score(market: Market, depths: np.ndarray) -> dict[str, float]:
    bill = {"labels": int(depths.sum()), "items": int((depths > 0).sum())}
    return bill | market.score(predicted(market, market.test, depths))


def campaigns(market: Market) -> dict[str, Iterator[np.ndarray]]:
    return {
        "next": by_next(market),
        "next, priced": by_next(market, ITEM_COST),
        "activelab": by_activelab(market),
        "single": at_random(market, 1),
        "three": at_random(market, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(SENTENCE_TASKS))
    logging.disable(logging.INFO)
    for name in parser.parse_args().datasets:
        records = [
            {"seed": seed, "way": way} | score(market, depths)
            for seed in range(SEEDS)
            for market in [Market(name, seed)]
            for way, rounds in campaigns(market).items()
            for depths in rounds
        ]
        write_scores(SCORES / f"campaigns-{name}.csv", records)
        print(name, "done", flush=True)


if __name__ == "__main__":
    main()
