"""The model that `export` saves after `start`, against the usual practice, on untouched items.

    python -m experiments.ground_truth.whole_way

Each job gets a tenth of what the usual practice costs, and asks for a model of its own. A set whose
jobs match the usual practice is then tried with a twentieth, and any other with a third. Two rivals
go through the same `export`: the machine's labels as they are, and the usual practice's labels.
Results are lines of scores/whole-way.jsonl, and a stopped run resumes.
"""

import logging
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.models.records import confidence_for_accuracy, read_record
from experiments.ground_truth import usual_practice
from experiments.ground_truth.market import PILOT_DEPTH, WITH_MACHINE
from experiments.ground_truth.replayed_jobs import (
    ENCODER,
    LABEL_COST,
    MACHINE_COST,
    ReplayedJob,
)
from experiments.ground_truth.score_files import SCORES, run_cases

RESULTS = SCORES / "whole-way.jsonl"
SEEDS = range(200, 203)
LEVELS = (0.8, 0.9)
CLOSE_ENOUGH = 0.02


def score_export(job: ReplayedJob, model: Path) -> dict[str, Any]:
    """Score a saved model on the test items, and what it answers at each level of accuracy."""
    table = bs.predict(model, job.test)
    probabilities = table[[f"p_{name}" for name in job.test.classes]].to_numpy()
    confidence = probabilities.max(axis=1)
    is_right = job.is_test_majority[np.arange(len(table)), probabilities.argmax(axis=1)]
    running = np.cumsum(is_right[np.argsort(-confidence)]) / np.arange(1, len(table) + 1)
    levels = []
    for level in LEVELS:
        in_hindsight = (np.flatnonzero(running >= level).max(initial=-1) + 1) / len(table)
        row = {"level": level, "share in hindsight": in_hindsight, "share": 0.0, "right": None}
        try:
            is_answered = confidence >= confidence_for_accuracy(read_record(model), level)
            row |= {"share": is_answered.mean(), "right": is_right[is_answered].mean()}
        except bs.InputError:
            pass
        levels.append(row)
    return {"accuracy": job.score(np.log(probabilities + 1e-9)), "levels": levels}


def from_start(job: ReplayedJob, budget: float) -> dict[str, Any]:
    """Buy what `start` and then `advise --own-model` order, and export."""
    advice = job.reach_an_order(budget, own_model=True)
    pool = job.buy_from_machine(advice)
    if advice.lines:
        job.buy_from_people()
    exported = job.campaign.export(job.folder.parent / "model", **pool)
    return {
        "spent": LABEL_COST * job.depths.sum() + job.machine_spend,
        "use": advice.way.use,
        "expected": list(vars(advice.way.expected).values()),
    } | score_export(job, exported.folder)


def from_labels(job: ReplayedJob, labels: bs.Annotations, spent: float) -> dict[str, Any]:
    """Export a model on some labels, all taken to be people's."""
    bs.advise(labels.with_only_machines(), 1, model=ENCODER, output=job.folder)
    exported = job.campaign.export(job.folder.parent / "model")
    return {"spent": spent} | score_export(job, exported.folder)


def trial(dataset: str, buyer: str, seed: int) -> dict[str, Any]:
    """Run one job. The buyer is a rival's name, or a fraction of the usual practice's money."""
    with tempfile.TemporaryDirectory() as folder:
        job = ReplayedJob(dataset, WITH_MACHINE[dataset].machines[:1], seed, Path(folder))
        usual_items = min(usual_practice.ITEMS, len(job.items))
        usual_cost = LABEL_COST * PILOT_DEPTH * usual_items
        if buyer == "usual labels":
            depths = np.where(np.arange(len(job.items)) < usual_items, PILOT_DEPTH, 0)
            return from_labels(job, job.labels_at(depths).take(np.arange(usual_items)), usual_cost)
        if buyer == "machine's labels":
            items = job.items.take(np.flatnonzero(job.items.machine.known))
            counts = np.eye(len(items.classes), dtype=int)[items.machine.label]
            return from_labels(job, items.with_counts(counts), MACHINE_COST * len(job.items))
        return from_start(job, round(usual_cost * Fraction(buyer), 2))


def cases() -> Iterator[dict[str, Any]]:
    """Yield the jobs, with the second budget of each set chosen by the results of the first."""
    for seed, name in product(SEEDS, usual_practice.DATASETS):
        yield {"dataset": name, "buyer": "1/10", "seed": seed}
    for buyer, name in product(["machine's labels", "usual labels"], usual_practice.DATASETS):
        yield {"dataset": name, "buyer": buyer, "seed": SEEDS[0]}
    first = (
        run_cases(RESULTS, [], trial).query("buyer == '1/10'").groupby("dataset").accuracy.mean()
    )
    for seed, (name, usual) in product(SEEDS, usual_practice.results().items()):
        buyer = "1/20" if first[name] >= usual["accuracy"] else "1/3"
        yield {"dataset": name, "buyer": buyer, "seed": seed}


def main() -> None:
    logging.disable(logging.WARNING)
    table = run_cases(RESULTS, cases(), trial)
    groups = table.groupby(["dataset", "buyer"])
    print(groups.agg({"accuracy": ["mean", "min", "max", "size"], "spent": "mean"}).round(3))
    print(pd.DataFrame(usual_practice.results()).loc["accuracy"].rename("Trainer"))
    # The plain rival takes the machine's labels for the truth, so its levels promise nothing.
    on_people = table[table.buyer != "machine's labels"].itertuples()
    levels = pd.DataFrame(
        {"from start": "/" in row.buyer} | level for row in on_people for level in row.levels
    )
    levels["refused"] = levels.right.isna()
    levels["held"] = (levels.right >= levels.level - CLOSE_ENOUGH).where(~levels.refused)
    groups = levels.astype(float).groupby(["from start", "level"])
    print(groups.mean().assign(models=groups.size()).round(3).to_string())


if __name__ == "__main__":
    main()
