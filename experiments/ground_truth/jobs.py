"""Labelling jobs on real labels: a pilot, and rounds that the dataset's other labels answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import budgetsweep as bs
from budgetsweep.budgets import round_selection
from budgetsweep.budgets.prices import Prices
from budgetsweep.campaign.ranking import rank_items
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.probe import FixedProbe, Probe, exportable_probe
from budgetsweep.readers.deliveries import Label, build_label_table, delivery_from_annotations
from experiments.ground_truth.market import EVERY_SOURCE, PILOT_DEPTH, load
from experiments.ground_truth.score_files import run_cases

MAIN = ("md-agreement", "politeness", "movies", "nyt", "davidson")
INDEPENDENT = ("told-br", "relations", "circa")
"""Nothing was set on these. The first two have tags."""
FIRST_SEED = 100
"""The checks and `review` were designed on lower seeds, and on the main datasets alone."""
SAMPLE_ITEMS = 5_000


@cache
def sample(name: str) -> bs.Annotations:
    """The same random items for every seed, so that few texts need encoding."""
    data = load(name)
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:SAMPLE_ITEMS]))


@cache
def features(name: str, model: str | None) -> np.ndarray:
    data = sample(name)
    return exportable_probe(data, Probe(data, model).checkpoint).features(np.arange(len(data)))


@cache
def labels_by_item(name: str) -> dict[str, list[Label]]:
    labels: dict[str, list[Label]] = {item: [] for item in sample(name).ids}
    for label in delivery_from_annotations(sample(name), sample(name)).labels:
        labels[label.item].append(label)
    return labels


@dataclass(eq=False)
class RememberingProbe(FixedProbe):
    """Many deliveries of one round need the same predictions."""

    predictions: dict[str, np.ndarray] = field(default_factory=dict)

    def cross_predict(self, fit: Fit) -> np.ndarray:
        key = digest(fit.train_rows, fit.held_rows, fit.targets, fit.weights)
        if key not in self.predictions:
            self.predictions[key] = super().cross_predict(fit)
        return self.predictions[key]


class Job:
    """One seed's pilot and pool. Each item hands out its real labels in a random order."""

    def __init__(self, name: str, seed: int, model: str | None = None) -> None:
        self.name, self.model, self.rng = name, model, np.random.default_rng([seed, 11])
        self.order = self.rng.permutation(len(sample(name)))
        self.unlabelled = sample(name).take(self.order).without_human_labels()
        self.ids = self.unlabelled.ids
        self.row_of = {item: row for row, item in enumerate(self.ids)}
        real = [labels_by_item(name)[item] for item in self.ids]
        self.queues = [[labels[n] for n in self.rng.permutation(len(labels))] for labels in real]
        self.pilot_items = EVERY_SOURCE[name].pilot_items
        self.bought = PILOT_DEPTH * (np.arange(len(self.ids)) < self.pilot_items)
        self.pilot_labels = [
            label for queue in self.queues[: self.pilot_items] for label in queue[:PILOT_DEPTH]
        ]
        self.pilot = self.dataset(self.pilot_labels)
        self._probes: dict[str, RememberingProbe] = {}

    def dataset(self, labels: list[Label]) -> bs.Annotations:
        """The items that these labels are about, with them."""
        items = self.unlabelled.take(sorted({self.row_of[label.item] for label in labels}))
        return items.with_human_labels(build_label_table(labels, items))

    @cached_property
    def pool(self) -> bs.Annotations:
        return self.unlabelled.take(np.arange(self.pilot_items, len(self.ids)))

    @cached_property
    def items(self) -> bs.Annotations:
        return self.pilot.followed_by(self.pool)

    def probe_for(self, data: bs.Annotations) -> RememberingProbe:
        key = digest(data.ids, data.tallies)
        if key not in self._probes:
            rows = self.order[[self.row_of[item] for item in data.ids]]
            self._probes[key] = RememberingProbe(data, features(self.name, self.model)[rows])
        return self._probes[key]

    def answers(self, rows: Iterable[int], labels: Iterable[int]) -> list[Label]:
        """The items' next real labels after the pilot's, as far as they have any."""
        return [
            label
            for row, count in zip(rows, labels, strict=True)
            for label in self.queues[row][self.bought[row] : self.bought[row] + count]
        ]

    def random_round(self, size: int, depth: int = 1) -> list[Label]:
        rows = self.pilot_items + self.rng.permutation(len(self.pool))[: size // depth]
        return self.answers(rows, [depth] * len(rows))

    def chosen_round(self, size: int, focus: int | None = None) -> list[Label]:
        """As `next --choose` lists it, with the most useful items first."""
        room = np.array([len(queue) for queue in self.queues]) - self.bought
        ranking = rank_items(self.probe_for(self.items), focus, False, room > 0)
        if ranking.usefulness is None or ranking.log_probs is None:
            return self.random_round(size)
        tiebreak = self.rng.random(len(room))
        candidates = round_selection.Candidates(ranking.usefulness, self.bought, room, tiebreak)
        chosen = round_selection.choose_labels(candidates, ranking.noise_share, Prices(1, 0), size)
        return self.answers(
            *round_selection.swap_in_confident_items(candidates, *chosen, ranking.log_probs)
        )

    def top_up_round(self, size: int) -> list[Label]:
        """Two more labels for each of the pilot's most disputed items."""
        tallies = self.pilot.tallies.reshape(self.pilot_items, self.pilot.questions, -1)
        agreement = tallies.max(axis=2).min(axis=1) + self.rng.random(self.pilot_items)
        rows = np.argsort(agreement)[: size // 2]
        return self.answers(rows, [2] * len(rows))

    def without(self, labels: list[Label], outcome: int) -> list[Label]:
        """As if a class or tag did not exist. Its labels go to the commonest other class."""
        if self.pilot.tags:
            return [label._replace(answer=label.answer & ~(1 << outcome)) for label in labels]
        other = next(int(n) for n in np.argsort(-self.outcome_counts) if n != outcome)
        return [
            label._replace(answer=other) if label.answer == outcome else label for label in labels
        ]

    @cached_property
    def outcome_counts(self) -> np.ndarray:
        """The pilot's labels for each class, or ticks for each tag."""
        counts = self.pilot.tallies.sum(axis=0)
        return counts[1::2] if self.pilot.tags else counts


def run(
    results: Path, seeds: dict[str, int], trial: Callable[[str, int], Iterable[dict[str, Any]]]
) -> pd.DataFrame:
    """Run each dataset's trials that a CSV file lacks, add their rows to it, and return all."""
    cases = (
        {"dataset": name, "seed": seed}
        for name, count in seeds.items()
        for seed in range(FIRST_SEED, FIRST_SEED + count)
    )
    return run_cases(results, cases, lambda dataset, seed: trial(dataset, seed))
