"""The list of `review`, judged by the labels that were not bought.

    python -m experiments.ground_truth.reviews

Writes scores/reviews.csv. A stopped run resumes.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.campaign.reviewing import doubtful_labels
from budgetsweep.learners.learner import Learner
from budgetsweep.readers.deliveries import build_label_table
from budgetsweep.scoring.label_errors import PANEL_SIZE
from experiments.ground_truth.jobs import INDEPENDENT, MAIN, Job, run
from experiments.ground_truth.market import PILOT_DEPTH
from experiments.ground_truth.score_files import SCORES

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PILOTS = dict.fromkeys([*MAIN, "md-agreement with MiniLM"], 10) | dict.fromkeys(INDEPENDENT, 5)
LABELS, TOP = 1_000, 40
BANDS = {"under 50%": (0, 0.5), "50% to 70%": (0.5, 0.7), "from 70%": (0.7, 1.1)}
Review = Callable[[Learner], pd.DataFrame]


def judge(job: Job, data: bs.Annotations, review: Review) -> dict[str, float]:
    """A label is wrong if the item's next five labels favour another class. A tie is split.

    Most datasets have fewer, and an item with under two is not judged.
    """
    panels = [
        label
        for item, bought in data.labels_by_id.items()
        for label in job.queues[job.row_of[item]][bought : bought + PANEL_SIZE]
    ]
    others = data.with_human_labels(build_label_table(panels, data)).tallies
    others = others.reshape(len(data), data.questions, -1)
    is_top = others == others.max(axis=2, keepdims=True)
    wrong_if = 1 - is_top / is_top.sum(axis=2, keepdims=True)
    is_judged = others[:, 0].sum(axis=1) >= 2

    table = review(job.probe_for(data))
    listed = pd.Index(data.ids).get_indexer(table.id)
    if data.tags:
        # Only the tags that the list would change count.
        given, suggested = (
            np.array([[tag in names.split("; ") for tag in data.tags] for names in column], int)
            for column in (table.label, table.suggested)
        )
        by_tag = np.where(given, wrong_if[listed, :, 1], wrong_if[listed, :, 0])
        wrong = (by_tag * (given != suggested)).max(axis=1)
    else:
        wrong = wrong_if[listed, 0, table.answer.to_numpy(int)]
    wrong, said = wrong[is_judged[listed]], table.chance_wrong.to_numpy()[is_judged[listed]]
    scores = {"listed": len(table), "top": len(wrong[:TOP])}
    scores |= {"top wrong": wrong[:TOP].sum(), "top said": said[:TOP].sum()}
    scores["top wrong without ties"] = (wrong[:TOP] == 1).sum()
    for band, (low, high) in BANDS.items():
        is_in = (low <= said) & (said < high)
        scores |= {band: is_in.sum(), f"{band} wrong": wrong[is_in].sum()}
        scores[f"{band} said"] = said[is_in].sum()
    if not data.tags:
        scores |= rare_class_listed(data, table, int(data.counts.sum(axis=0).argmin()))
    return scores


def rare_class_listed(data: bs.Annotations, table: pd.DataFrame, rare: int) -> dict[str, float]:
    """Of the items on which that class leads."""
    leads = data.counts[:, rare] > np.delete(data.counts, rare, axis=1).max(axis=1)
    is_listed = np.isin(data.ids, table.id)
    return {
        "rare": leads.sum(),
        "rare listed": (leads & is_listed).sum(),
        "rare in top 100": (table.answer[:100] == rare).sum(),
    }


def with_unseen_class(job: Job, data: bs.Annotations) -> bs.Annotations:
    """Simulated: a random 8% of the items are of a further class, say 9 in 10 of their labels."""
    moved = job.rng.binomial(data.counts, 0.9) * (job.rng.random((len(data), 1)) < 0.08)
    counts = np.column_stack([data.counts - moved, moved.sum(axis=1)])
    return replace(data, classes=(*data.classes, "unseen")).with_counts(counts)


def trial(name: str, seed: int, review: Review = doubtful_labels) -> Iterator[dict[str, Any]]:
    dataset, _, has_minilm = name.partition(" with ")
    job = Job(dataset, seed, MINILM if has_minilm else None)
    bought = job.random_round(LABELS)
    for depth in (PILOT_DEPTH, 1):
        pilot = [label for queue in job.queues[: job.pilot_items] for label in queue[:depth]]
        data = job.dataset(pilot + bought)
        row = {"pilot depth": depth} | judge(job, data, review)
        if not data.tags:
            data = with_unseen_class(job, data)
            unseen = rare_class_listed(data, review(job.probe_for(data)), len(data.classes) - 1)
            row |= {key.replace("rare", "unseen"): value for key, value in unseen.items()}
        yield row


def show(table: pd.DataFrame) -> None:
    main = table[table.dataset.isin(MAIN)].assign(dataset="all main")
    means = pd.concat([table, main]).groupby(["pilot depth", "dataset"]).mean(numeric_only=True)
    shown = means[["listed", *BANDS, "rare in top 100", "unseen in top 100"]].copy()
    for part in ("top", *BANDS):
        for kind in ("said", "wrong"):
            shown[f"{part} {kind}, %"] = 100 * means[f"{part} {kind}"] / means[part]
    shown["top wrong without ties, %"] = 100 * means["top wrong without ties"] / means["top"]
    for kind in ("rare", "unseen"):
        shown[f"{kind} listed, %"] = 100 * means[f"{kind} listed"] / means[kind]
    for depth in (PILOT_DEPTH, 1):
        print(f"\nPilots of depth {depth}\n{shown.loc[depth].T.round().to_string()}")


def main() -> None:
    logging.disable(logging.WARNING)
    show(run(SCORES / "reviews.csv", PILOTS, trial))


if __name__ == "__main__":
    main()
