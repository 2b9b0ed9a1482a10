"""What GPT-4o's labels are worth on Politeness, and what `bs.advise` makes of them.

python -m experiments.ground_truth.machine_labels   # writes scores/machine-*.csv
"""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.correction import MachineLabelCorrection
from experiments.ground_truth.campaigns import predicted, score
from experiments.ground_truth.market import SCORES, Market

NAME, SEEDS = "politeness-gpt4o", 10
HUMAN_LABELS = (500, 1_000, 2_000, 3_000)
BUDGET, MACHINE_COST = 1_000, 0.05


def with_machine(market: Market, depths: np.ndarray, corrected: bool = True) -> dict[str, float]:
    """A probe on all of these items: with people's labels where there are some."""
    machine, rows = market.data.machine, market.for_sale[: len(depths)]
    targets = np.zeros(market.data.counts.shape)
    targets[rows, machine.label[rows]] = 1
    if corrected:
        targets[rows] = correction(market, depths).targets(machine.take(rows))
    return market.score(predicted(market, market.test, depths, targets))


def correction(market: Market, depths: np.ndarray) -> MachineLabelCorrection:
    rows, counts = market.buy(depths)
    return MachineLabelCorrection(market.data, rows[depths > 0], counts[depths > 0])


def ways(market: Market) -> Iterator[dict[str, object]]:
    machine = market.data.machine
    for labels in HUMAN_LABELS:
        depths = (np.arange(len(market.for_sale)) < labels).astype(int)
        alone = correction(market, depths).log_probabilities(machine.take(market.test))
        for way, scores in {
            "humans": score(market, depths),
            "mixed as they are": with_machine(market, depths, corrected=False),
            "corrected": with_machine(market, depths),
            "corrected machine": market.score(alone),
        }.items():
            yield {"seed": market.seed, "way": way} | scores | {"labels": labels}


def orders(market: Market) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(market.seed)
    for column in ("real", "shuffled", "half missing"):
        pool = market.data.take(market.for_sale)
        rows = rng.permutation(len(pool)) if column == "shuffled" else np.arange(len(pool))
        rows[rng.random(len(pool)) < 0.5 * (column == "half missing")] = -1
        pool = pool.with_machine(pool.machine.take(rows))
        pilot, prices = replace(market.pilot, labels=market.pilot.labels.by_people), {}
        if column != "half missing":
            # As a buyer has it: the machine has labelled the pilot, and the rest is for sale.
            pilot = pilot.with_machine(pool.machine.take(np.arange(len(pilot))))
            pool, prices = (
                replace(pool, labels=pool.labels.by_people),
                {"machine_cost": MACHINE_COST},
            )
        for own_model in (False, True):
            advice = bs.advise(pilot, BUDGET, pool=pool, own_model=own_model, **prices)
            record = {"seed": market.seed, "column": column, "own_model": own_model}
            record |= {"use": advice.machine.use, "verdict": advice.verdict}
            if (order := advice.order) and column == "real":
                record |= vars(order.gain) | {"gain": bought(market, advice)}
                record["humans' gain"] = gain(market, score(market, market.depths(BUDGET, BUDGET)))
            yield record | {"machine_items": order.machine_items if order else 0}


def bought(market: Market, advice: bs.Advice) -> float:
    order, machine = advice.order, market.data.machine
    if advice.machine.use == "machine":
        corrected = correction(market, market.depths(0, 0)).log_probabilities(
            machine.take(market.test)
        )
        return gain(market, market.score(corrected))
    depths = market.depths(order.new_items, order.new_labels, order.extra_labels)
    return gain(market, (with_machine if order.machine_items else score)(market, depths))


def gain(market: Market, scores: dict[str, float]) -> float:
    return scores["accuracy"] - score(market, market.depths(0, 0))["accuracy"]


def compare_ways(markets: list[Market]) -> None:
    table = pd.DataFrame(row for market in markets for row in ways(market))
    table.drop(columns="items").round(5).to_csv(SCORES / "machine-ways.csv", index=False)
    print(table.pivot_table(["accuracy", "nats"], "way", "labels").round(3).to_string())
    accuracy = table.pivot_table("accuracy", "seed", ["way", "labels"])
    ahead = accuracy["corrected", 500] - accuracy["humans", 2_000]
    print(f"Corrected with 500, less 2,000 humans': {ahead.mean():.4f} ± {ahead.sem():.4f} (s.e.)")


def check_orders(markets: list[Market]) -> None:
    table = pd.DataFrame(row for market in markets for row in orders(market))
    table.round(5).to_csv(SCORES / "machine-orders.csv", index=False)
    table["covered"] = table.gain.between(table.low, table.high)
    groups = table.drop(columns="seed").groupby(["column", "own_model", "use", "verdict"])
    print(groups.mean().assign(pilots=groups.size()).round(3).to_string())


if __name__ == "__main__":
    logging.disable(logging.INFO)
    every = [Market(NAME, seed) for seed in range(SEEDS)]
    compare_ways(every)
    check_orders(every)
