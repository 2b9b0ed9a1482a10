"""The way that `advise` recommends after `start`, against every way's score on untouched items.

    python -m experiments.ground_truth.ways

The trained ways are scored with the order's probe, since exporting each would take days. Results
are lines of scores/ways.jsonl, and a stopped run resumes.
"""

import logging
import tempfile
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.probe import FixedProbe, exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.orders.answer import Way
from experiments.ground_truth.market import WITH_MACHINE, Market
from experiments.ground_truth.replayed_jobs import (
    ENCODER,
    LABEL_COST,
    MOST_FOR_SALE,
    ReplayedJob,
)
from experiments.ground_truth.score_files import SCORES, run_cases
from experiments.ground_truth.summaries import show, show_differences

CASES = [(name, machine) for name, source in WITH_MACHINE.items() for machine in source.machines]
BUDGETS = (50, 300)
SEEDS, TAG_SEEDS = range(100, 102), range(100, 101)
CLOSE_ENOUGH = 0.02
STRONG_MACHINES = ("llm", "gpt4", "gpt4o")
RULES = ["always people", "always the machine", "better on the pilot"]
"""The last uses the corrected machine if it beats the pilot's probe, and otherwise people."""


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


def trial(dataset: str, machine: str, budget: float, seed: int) -> dict[str, Any]:
    """Take one job to its order, and score every way that it compared, and the simple rules."""
    with tempfile.TemporaryDirectory() as folder:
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
    by_people = job.score(predictions(job, advice, all_people), advice.tags)
    by_machine = next(way for way in ways if way["use"] == "machine")
    machine_leads = by_machine["expected"][0] > advice.now.estimate
    return {
        "pilot_cost": budget - advice.budget,
        "ways": ways,
        "always people": by_people,
        "always the machine": job.score(as_given, advice.tags),
        "better on the pilot": by_machine["true"] if machine_leads else by_people,
        "machine leads": machine_leads,
        "shares held": [
            bool(s.low <= t <= s.high) for s, t in zip(shares, true_shares, strict=True)
        ],
        "share width": float(np.mean([share.high - share.low for share in shares])),
    }


def summarize(table: pd.DataFrame) -> None:
    """Set the recommended way and the simple rules beside the best of all in hindsight."""
    chosen = pd.DataFrame([next(way for way in ways if way["chosen"]) for ways in table.ways])
    scores = table[RULES].assign(recommended=chosen.true)
    scores["always the corrected machine"] = [
        _first(ways, "machine")["true"] for ways in table.ways
    ]
    scores["machine if better, or both"] = [
        _first(row.ways, "machine")["true"] if leads else _with_most_people(row.ways, people)
        for row, leads, people in zip(
            table.itertuples(), table["machine leads"], table["always people"], strict=True
        )
    ]
    best = np.maximum(scores.max(axis=1), [max(way["true"] for way in ways) for ways in table.ways])
    shortfalls = scores.rsub(best, axis=0)
    show_differences("Shortfall", shortfalls.groupby(table.dataset).mean(), "recommended")
    show("Shortfall by machine", shortfalls.groupby([table.dataset, table.machine]).mean())
    is_easy = table.machine.isin(STRONG_MACHINES) & (table.dataset != "goemotions")
    easy = shortfalls[is_easy].groupby(table.dataset).mean()
    show_differences("Shortfall with strong machines and no tags", easy, "recommended")
    figures = shortfalls <= CLOSE_ENOUGH
    figures["spent"] = (table.pilot_cost + chosen.cost) / table.budget
    figures["spent by the pilot's rule"] = np.where(
        table["machine leads"],
        (table.pilot_cost + [_first(ways, "machine")["cost"] for ways in table.ways])
        / table.budget,
        1.0,
    )
    figures["ways held"] = [
        np.mean([way["expected"][1] <= way["as scored"] <= way["expected"][2] for way in ways])
        for ways in table.ways
    ]
    figures["ways held, against a majority"] = [
        np.mean([way["expected"][1] <= way["true"] <= way["expected"][2] for way in ways])
        for ways in table.ways
    ]
    figures["shares held"] = table["shares held"].map(np.mean)
    figures["share width"] = table["share width"]
    means = figures.groupby(table.dataset).mean()
    show(f"Within {CLOSE_ENOUGH} of the best", pd.concat([means, means.agg(["mean"])]))


def _first(ways: list[dict[str, Any]], use: str) -> dict[str, Any]:
    return next(way for way in ways if way["use"] == use)


def _with_most_people(ways: list[dict[str, Any]], by_people_alone: float) -> float:
    """The score of a model on both kinds of label, or on people's if that way is not offered."""
    mixed = [way for way in ways if way["use"] == "both" and way["people"]]
    return max(mixed, key=lambda way: way["people"])["true"] if mixed else by_people_alone


def main() -> None:
    logging.disable(logging.WARNING)
    jobs = [*product(SEEDS, CASES[:-1], BUDGETS), *product(TAG_SEEDS, CASES[-1:], BUDGETS)]
    cases = (
        {"dataset": name, "machine": machine, "budget": budget, "seed": seed}
        for seed, (name, machine), budget in jobs
    )
    summarize(run_cases(SCORES / "ways.jsonl", cases, trial))


if __name__ == "__main__":
    main()
