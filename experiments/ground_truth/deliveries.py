"""The check of `receive` against the texts, on real labels with and without simulated faults.

    python -m experiments.ground_truth.deliveries

Writes scores/deliveries.csv, and scores/deliveries-received.csv for a sample that goes through
whole campaigns. A stopped run resumes.
"""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.learners.encoders import ENGLISH_MODELS
from budgetsweep.models.label_checks import LabelCheck
from budgetsweep.readers.deliveries import Delivery, Label
from experiments.ground_truth.jobs import INDEPENDENT, MAIN, Job, run
from experiments.ground_truth.market import EVERY_SOURCE
from experiments.ground_truth.score_files import SCORES

SIZES = (200, 1_000)
PILOTS = dict.fromkeys(MAIN, 5) | dict.fromkeys(INDEPENDENT, 2)
CAMPAIGNS = dict.fromkeys(MAIN, 1)
RECEIVED = ("honest", "honest, sorted by label", "half shuffled", "second half one class")


def rounds(job: Job, size: int) -> dict[str, list[Label]]:
    """The focus is the rarest class, or the commonest tag."""
    focus = job.outcome_counts.argmax() if job.pilot.tags else job.outcome_counts.argmin()
    every = {
        "random": job.random_round(size),
        "three per item": job.random_round(size, depth=3),
        "chosen": job.chosen_round(size),
        "focus": job.chosen_round(size, int(focus)),
    }
    if EVERY_SOURCE[job.name].deepest >= 5:
        every["top-up"] = job.top_up_round(size)
    return every


def versions(job: Job, real: list[Label]) -> dict[str, list[Label]]:
    """A round's labels as they are and with faults. Five workers take turns, unless it says so."""
    rng, size = job.rng, len(real)
    labels = [label._replace(annotator=f"worker {n % 5}") for n, label in enumerate(real)]
    answers, position = np.array([label.answer for label in labels]), np.arange(size)

    def changed(is_changed: np.ndarray, new_answers: Any) -> list[Label]:
        new = answers.copy()
        new[is_changed] = new_answers
        return [label._replace(answer=int(a)) for label, a in zip(labels, new, strict=True)]

    def by_label(some: list[Label]) -> list[Label]:
        return sorted(some, key=lambda label: label.answer)

    half = rng.permutation(size) < size // 2
    shuffled = changed(half, rng.permutation(answers[half]))
    fifth = (position - rng.integers(size - size // 5 + 1)) // (size // 5) == 0
    outcomes = len(job.outcome_counts)
    # A class is drawn evenly. With tags, it is one of the answers given, which is often no tick.
    one_answer = rng.choice(answers) if job.pilot.tags else rng.integers(outcomes)
    is_clicker = position % 5 == 3
    clicks = rng.integers(outcomes, size=is_clicker.sum())
    return {
        "honest": labels,
        "honest, sorted by label": by_label(labels),
        "honest, sorted by worker and label": sorted(by_label(labels), key=lambda x: x.annotator),
        "honest, by real annotator": sorted(real, key=lambda label: label.annotator),
        "honest, first third": labels[: size // 3],
        "honest, first half of sorted": by_label(labels)[: size // 2],
        "half shuffled": shuffled,
        "half shuffled, sorted": by_label(shuffled),
        "a fifth in a row one class": changed(fifth, one_answer),
        "a scattered fifth one class": changed(rng.permutation(fifth), one_answer),
        "second half one class": changed(position >= size // 2, np.bincount(answers).argmax()),
        "a class never used": job.without(labels, int(rng.integers(outcomes))),
        "one clicker": changed(is_clicker, 1 << clicks if job.pilot.tags else clicks),
    }


def trial(name: str, seed: int, check_type: Any = LabelCheck) -> Iterator[dict[str, Any]]:
    job = Job(name, seed)
    check = check_type(job.probe_for)
    added = int(job.rng.integers(len(job.outcome_counts)))
    before_added = job.dataset(job.without(job.pilot_labels, added))

    def judge(labels: list[Label], owned: bs.Annotations) -> str:
        delivery = Delivery("delivery", labels, list(range(2, len(labels) + 2)))
        return " ".join(check.reasons_to_hold(delivery, owned, job.items))

    for size in SIZES:
        for kind, real in rounds(job, size).items():
            row: dict[str, Any] = {"labels": size, "round": kind}
            every = versions(job, real)
            reasons = {version: judge(labels, job.pilot) for version, labels in every.items()}
            if kind == "random" and len(job.outcome_counts) > 2:
                reasons["honest, with an added class"] = judge(every["honest"], before_added)
            row |= {version: int(bool(text)) for version, text in reasons.items()}
            named = [n for n in range(5) if f"worker {n}" in reasons["one clicker"]]
            yield row | {
                "clicker named": int(3 in named),
                "another named": int(named not in ([], [3])),
            }


def campaign_trial(name: str, seed: int) -> Iterator[dict[str, Any]]:
    """The same through `advise`, `next` and `receive`, on other pilots."""
    job = Job(name, 1_000 + seed)
    terms = {
        "pool": job.pool,
        "model": ENGLISH_MODELS[0].path,
        "tolerance": 0,
        "max_labels_per_item": 3,
    }
    rarest = job.pilot.classes[job.outcome_counts.argmin()]
    ways = {"random": {}, "chosen": {"choose": True}, "focus": {"choose": True, "focus": rarest}}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        bs.advise(job.pilot, 2_000, output=folder / "start", **terms)
        for size in SIZES:
            for kind, options in ways.items():
                placed = shutil.copytree(folder / "start", folder / f"{size} {kind}")
                wanted = bs.Campaign(placed).next(size, **options).table
                real = job.answers(wanted.id.map(job.row_of), wanted.labels_to_buy)
                every = versions(job, real)
                row: dict[str, Any] = {"labels": size, "round": kind}
                for version in RECEIVED:
                    table = pd.DataFrame(every[version], columns=["id", "label", "annotator"])
                    table["label"] = np.array(job.pilot.classes)[table.label]
                    copy = shutil.copytree(placed, folder / "copy")
                    row[version] = int(bs.Campaign(copy).receive(table).verdict == "held")
                    shutil.rmtree(copy)
                yield row


def show(title: str, table: pd.DataFrame, by: list[str]) -> None:
    groups = table.groupby(by)[list(table.columns[4:].drop("code"))]
    shares = (100 * groups.mean()).round(1).assign(rounds=groups.size())
    print(f"\n{title}: % held\n{shares.T.to_string()}")


def main() -> None:
    logging.disable(logging.WARNING)
    table = run(SCORES / "deliveries.csv", PILOTS, trial)
    is_main = table.dataset.isin(MAIN)
    for by in (["labels"], ["labels", "round"], ["labels", "dataset"]):
        show("Main datasets", table[is_main], by)
    for by in (["labels"], ["labels", "dataset"]):
        show("Independent datasets", table[~is_main], by)
    show(
        "Campaigns", run(SCORES / "deliveries-received.csv", CAMPAIGNS, campaign_trial), ["labels"]
    )


if __name__ == "__main__":
    main()
