"""The way that `advise` recommends after `start`, against every way's score on untouched items.

    python -m experiments.ground_truth.ways            # the figures, on pilots that set nothing
    python -m experiments.ground_truth.ways --design   # the pilot's depth, on other pilots

The trained ways are scored with the order's probe, since exporting each would take days. Results
are lines of scores/ways.jsonl and scores/ways-design.jsonl, and a stopped run resumes.
"""

import argparse
import logging
import tempfile
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.probe import FixedProbe, exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders import pilots
from budgetsweep.orders.answer import Way
from experiments.ground_truth.market import SCORES, WITH_MACHINE, Market
from experiments.ground_truth.replayed_jobs import (
    ENCODER,
    LABEL_COST,
    MOST_FOR_SALE,
    ReplayedJob,
    run_cases,
)

CASES = [(name, machine) for name, source in WITH_MACHINE.items() for machine in source.machines]
BUDGETS = (50, 300)
SEEDS, TAG_SEEDS = range(100, 104), range(100, 103)
DESIGN_SEEDS, DESIGNS = range(3), ([0, 3], [36, 3], [50, 2], [100, 3])
"""A design is the number of a pilot's items that are repeated, and the labels on each."""
DESIGN_CASES = [case for case in CASES[:-1] if case[1] in ("llm", "gpt4", "gpt35", "gpt4o")]
CLOSE_ENOUGH = 0.02


@cache
def features(name: str, layer: int | None) -> np.ndarray:
    """The encoder's output for the items on sale, followed by that for the test items."""
    market = Market(name, 0)
    data = market.data.take(np.append(market.for_sale[:MOST_FOR_SALE], market.test))
    return exportable_probe(data, find_checkpoint(ENCODER), layer).features(np.arange(len(data)))


def predictions(job: ReplayedJob, advice: bs.Advice, way: Way) -> np.ndarray:
    """Buy what a way needs from the dataset, and return its log-probabilities on the test items."""
    new_rows = np.random.default_rng(job.seed).permutation(np.flatnonzero(job.depths == 0))
    depths, deepest = job.depths.copy(), min(job.market.source.deepest, 5)
    for _ in range(way.human_labels):
        # Items are free here, so every order gives the next label to an item with the fewest.
        if depths.min() < deepest:
            rows = new_rows[depths[new_rows] == depths.min()]
            depths[rows[0] if len(rows) else depths.argmin()] += 1
    data = job.labels_at(depths).followed_by(job.test.without_human_labels())
    test_rows = np.arange(len(job.items), len(data))
    correction = MachineLabelCorrection(data, np.flatnonzero(depths))
    by_machine = correction.log_probabilities(data.machine.take(test_rows))
    if way.use == "machine":
        return by_machine
    targets = None
    if way.machine_items:
        is_bought = np.isin(np.arange(len(data)), new_rows[: way.machine_items])
        targets = correction.targets(data.machine) * is_bought[:, None]
    probe = FixedProbe(data, features(job.market.name, advice.layer))
    by_model = predict_out_of_sample(probe, test_rows, data.tallies, targets)
    if not way.sent_share:
        return by_model
    sureness = by_model.reshape(len(test_rows), data.questions, -1).max(axis=2).sum(axis=1)
    is_sent = sureness <= np.quantile(sureness, way.sent_share)
    return np.where(is_sent[:, None], by_machine, by_model)


def true_scores(job: ReplayedJob, advice: bs.Advice, log_probs: np.ndarray) -> dict[str, float]:
    """The score on the test items, and the same against as many labels as the advice has."""
    score = job.score(log_probs, advice.tags)
    repeated = (job.depths > 1).sum()
    if job.items.tags or any(f"Scores are on {repeated:,} of" in note for note in advice.notes):
        return {"true": score, "as scored": score}
    counts = job.test.counts
    on_single_labels = (counts[np.arange(len(counts)), log_probs.argmax(1)] / counts.sum(1)).mean()
    weights = [repeated, (job.depths == 1).sum()]
    return {"true": score, "as scored": np.average([score, on_single_labels], weights=weights)}


def trial(
    dataset: str, machine: str, budget: float, seed: int, design: list[int] | None = None
) -> dict[str, Any]:
    """Take one job to its order, and score every way that it compared, and the simple rules."""
    repeated, depth = design or (pilots.REPEATED_ITEMS, pilots.PILOT_DEPTH)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple(pilots, REPEATED_ITEMS=repeated, PILOT_DEPTH=depth),
    ):
        job = ReplayedJob(dataset, [machine], seed, Path(folder))
        advice = job.reach_an_order(budget)
        finished = job.campaign.dataset(**job.buy_from_machine(advice))
    ways = [
        {"use": way.use, "people": way.human_labels, "chosen": way.recommended}
        | {"cost": way.total_cost, "expected": list(vars(way.expected).values())}
        | true_scores(job, advice, predictions(job, advice, way))
        for way in advice.ways
    ]
    all_people = Way("humans", "", int(advice.budget / LABEL_COST), 0, 0, 0, 0, 0, advice.now)
    as_given = np.eye(job.test.tallies.shape[1] // job.test.questions)[job.test.machine.answers]
    as_given[~job.test.machine.known] = as_given[job.test.machine.known].mean(axis=0)
    as_given = np.log(as_given.reshape(len(job.test), -1) + 1e-9)

    columns = slice(1, None, 2) if job.items.tags else slice(None)
    true_shares = (job.items.tallies / job.items.counts.sum(axis=1)[:, None]).mean(axis=0)[columns]
    shares = list(finished.shares.values())
    return {
        "pilot_cost": budget - advice.budget,
        "ways": ways,
        "always people": job.score(predictions(job, advice, all_people), advice.tags),
        "always the machine": job.score(as_given, advice.tags),
        "shares held": [
            bool(s.low <= t <= s.high) for s, t in zip(shares, true_shares, strict=True)
        ],
        "share width": float(np.mean([share.high - share.low for share in shares])),
    }


def summarize(table: pd.DataFrame, by: list[str]) -> str:
    """Set the recommended way and the two simple rules beside the best of all in hindsight."""
    chosen = pd.DataFrame([next(way for way in ways if way["chosen"]) for ways in table.ways])
    scores = table[["always people", "always the machine"]].assign(recommended=chosen.true)
    best = np.maximum(scores.max(axis=1), [max(way["true"] for way in ways) for ways in table.ways])
    regrets = scores.rsub(best, axis=0)
    figures = (regrets <= CLOSE_ENOUGH).join(regrets.add_prefix("regret: "))
    figures["spent"] = table.pilot_cost + chosen.cost
    figures["pilot"] = table.pilot_cost
    figures["ways held"] = [
        np.mean([way["expected"][1] <= way["as scored"] <= way["expected"][2] for way in ways])
        for ways in table.ways
    ]
    figures["shares held"] = table["shares held"].map(np.mean)
    figures["share width"] = table["share width"]
    groups = figures.groupby([table[name] for name in by])
    return groups.mean().assign(jobs=groups.size()).round(3).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", action="store_true")
    logging.disable(logging.WARNING)
    if parser.parse_args().design:
        cases = (
            {"dataset": name, "machine": machine, "budget": 50, "seed": seed, "design": design}
            for seed, (name, machine), design in product(DESIGN_SEEDS, DESIGN_CASES, DESIGNS)
        )
        table = run_cases(SCORES / "ways-design.jsonl", cases, trial)
        print(summarize(table.astype({"design": str}), ["design"]))
        return
    jobs = [*product(SEEDS, CASES[:-1], BUDGETS), *product(TAG_SEEDS, CASES[-1:], BUDGETS)]
    cases = (
        {"dataset": name, "machine": machine, "budget": budget, "seed": seed}
        for seed, (name, machine), budget in jobs
    )
    table = run_cases(SCORES / "ways.jsonl", cases, trial)
    table["tags"] = table.dataset == "goemotions"
    for by in (["tags"], ["tags", "budget"], ["dataset", "machine"]):
        print(summarize(table, by), end="\n\n")


if __name__ == "__main__":
    main()
