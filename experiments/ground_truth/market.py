"""Large public datasets as markets: cut a pilot, buy more labels, score on untouched items."""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import average_precision_score, f1_score

import budgetsweep as bs
from budgetsweep.budgets.queues import tally_first_labels
from budgetsweep.data.families import find_related_texts
from budgetsweep.data.labels import LabelTable
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import OrderRequest

PILOT_DEPTH = 3
TEST_ITEMS = 2_500


@dataclass(frozen=True)
class Source:
    file: str
    deepest: int
    """Labels that every item has."""
    pilot_items: int = 750
    bins: tuple[int, ...] = ()
    focus: str | None = None
    machines: tuple[str, ...] = ()
    has_confidence: bool = True
    metric: str = "accuracy"

    @property
    def pilot_depth(self) -> int:
        return min(PILOT_DEPTH, self.deepest)


SENTENCE_TASKS = {
    "md-agreement": Source("large/md_agreement.jsonl.gz", 5),
    "politeness": Source("large/politeness.jsonl.gz", 5, bins=(12, 16)),
    "movies": Source("large/vader_movies.jsonl.gz", 15, bins=(0, 1)),
    "nyt": Source("large/vader_nyt.jsonl.gz", 20, 500, bins=(0, 1)),
    "davidson": Source("layouts/davidson_counts.csv", 3, 1_000),
    "davidson-focus": Source(
        "layouts/davidson_counts.csv", 3, 1_000, focus="hate_speech", metric="average_precision"
    ),
}
TASKS = SENTENCE_TASKS | {
    "told-br": Source("large/told_br.jsonl.gz", 3, 1_000, metric="average_precision"),
    "relations": Source("large/relations.jsonl.gz", 10, 500, metric="average_precision"),
    "germs": Source("large/germs.jsonl.gz", 4, metric="rps"),
    "circa": Source("large/circa.jsonl.gz", 4),
    "snli": Source("snli/snli_1.0_test.jsonl.gz", 4),
    "emotions": Source("large/goemotions_gpt4.jsonl.gz", 1, 1_000, metric="average_precision"),
    "bias": Source("large/media_bias_llms.jsonl.gz", 4, 300),
}
"""The tasks on which orders and forecasts are checked. Two of them share a dataset."""
_BIAS_MACHINES = ("gpt4", "gpt35", "flan_ul2", "zephyr", "mistral", "flan_t5_base")
WITH_MACHINE = {
    "nyt-llm": Source("large/vader_nyt_llm.jsonl.gz", 20, machines=("llm",)),
    "md-agreement-llm": Source("large/md_agreement_llm.jsonl.gz", 5, machines=("llm",)),
    "circa-llm": Source("large/circa_llm.jsonl.gz", 4, machines=("llm",)),
    "media-bias": Source(
        "large/media_bias_llms.jsonl.gz", 4, machines=_BIAS_MACHINES, has_confidence=False
    ),
    "politeness-gpt4o": Source("large/politeness_gpt4o.jsonl.gz", 5, machines=("gpt4o",)),
    "goemotions": Source(
        "large/goemotions_gpt4.jsonl.gz",
        1,
        machines=("gpt4",),
        has_confidence=False,
        metric="average_precision",
    ),
}
EVERY_SOURCE = TASKS | WITH_MACHINE


@cache
def load(name: str) -> bs.Annotations:
    """One copy of each text, so that no test text is ever bought."""
    source = EVERY_SOURCE[name]
    for other, with_machine in WITH_MACHINE.items():
        if with_machine.file == source.file and not source.machines:
            return replace(load(other).with_only_machines(), name=name)
    options = {"bins": list(source.bins)} if source.bins else {}
    options |= {"ordinal": True} if source.metric == "rps" else {}
    if source.machines:
        options["machine"] = list(source.machines)
        if source.has_confidence:
            options["machine_confidence"] = [f"{name}_confidence" for name in source.machines]
    data = bs.load(Path(os.environ["BUDGETSWEEP_DATA"], source.file), **options)
    first_copies = np.unique(find_related_texts(data).copies, return_index=True)[1]
    return replace(data.take(np.sort(first_copies)), name=name)


class Market:
    """One seed's deal of a dataset into test items and items for sale, the pilot's first."""

    def __init__(self, name: str, seed: int, pilot_items: int = 0) -> None:
        self.name, self.seed, self.data = name, seed, load(name)
        source = EVERY_SOURCE[name]
        self.source = replace(source, pilot_items=pilot_items or source.pilot_items)
        order = np.random.default_rng([seed, 7]).permutation(len(self.data))
        # A rare class needs more test items, and its dataset has them.
        tested = 2 * TEST_ITEMS if len(order) > 20_000 else TEST_ITEMS
        tested = tested if len(order) > 6_000 else 2_000 if len(order) > 5_000 else 1_000
        self.test, self.for_sale = order[:tested], order[tested:]

    @property
    def pilot(self) -> bs.Annotations:
        return self.annotations(np.full(self.source.pilot_items, self.source.pilot_depth))

    def annotations(self, depths: np.ndarray) -> bs.Annotations:
        rows, counts = self.buy(depths)
        data = replace(self.data.take(rows), name=f"{self.name}-{self.seed}")
        if not data.tags:
            return data.with_counts(counts)
        # Who ticked what together does not matter, so each tag's ticks go to the first answers.
        item, turn = np.nonzero(np.arange(depths.max()) < depths[:, None])
        ticks = turn[:, None] < counts[item, 1::2]
        return data.with_human_labels(LabelTable.from_rows(item, ticks))

    @cached_property
    def goal(self) -> Goal:
        source = self.source
        return OrderRequest.from_options(
            budget=1, focus=source.focus, metric=source.metric
        ).resolve_goal(self.pilot)

    def buy(self, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first items for sale with this many real labels each: their rows and counts."""
        assert len(depths) <= len(self.for_sale) and depths.max() <= self.source.deepest
        rows, turns = self.for_sale[: len(depths)], np.zeros(len(self.data), dtype=int)
        turns[rows] = depths
        return rows, tally_first_labels(self.data, turns, self.seed)[rows]

    def depths(self, new_items: int, new_labels: int, extra_labels: int = 0) -> np.ndarray:
        """Labels per item after an order, each kind spread as evenly as it goes."""
        old = self.source.pilot_depth + _spread(extra_labels, self.source.pilot_items)
        return np.concatenate([old, _spread(new_labels, new_items)])

    def score(self, log_probs: np.ndarray, every_metric: bool = False) -> dict[str, float]:
        """Scores on the test items, written apart from the product's own metrics.

        Accuracy and average precision are against panels as deep as the pilot's, as advice is.
        """
        if self.data.tags:
            return self._score_tags(log_probs)
        counts = self.data.counts[self.test]
        human = counts / counts.sum(axis=1, keepdims=True)
        said = log_probs.argmax(axis=1)
        right = [panel[np.arange(len(said)), said] == panel.max(axis=1) for panel in self._panels]
        scores = {"nats": -(human * log_probs).sum(axis=1).mean(), "accuracy": np.mean(right)}
        if every_metric:
            panel = self._panels[0]
            jitter = np.random.default_rng(0).random(panel.shape) / 2
            gold = np.where(right[0], said, (panel + jitter).argmax(axis=1))
            scores["macro_f1"] = f1_score(gold, said, average="macro")
            model = np.exp(log_probs)
            scores["js_distance"] = np.mean([jensenshannon(p, model, axis=1) for p in self._panels])
        if self.source.metric == "rps":
            steps = np.exp(log_probs).cumsum(axis=1)[:, :-1]
            theirs = [panel.cumsum(axis=1)[:, :-1] / PILOT_DEPTH for panel in self._panels]
            scores["rps"] = np.mean((np.array(theirs) - steps) ** 2)
        if self.source.focus:
            focus = self.data.classes.index(self.source.focus)
            share, chance = human[:, focus], np.exp(log_probs[:, focus])
            scores["nats"] = -(share * np.log(chance) + (1 - share) * np.log1p(-chance)).mean()
            wins = [p[:, focus] > np.delete(p, focus, axis=1).max(axis=1) for p in self._panels]
            precisions = [average_precision_score(won, chance) for won in wins]
            scores["average_precision"] = np.mean(precisions)
        return {name: float(value) for name, value in scores.items()}

    def _score_tags(self, log_probs: np.ndarray) -> dict[str, float]:
        """On the tags that the pilot's order is judged by, with its weights."""
        counts, nats, precisions = self.data.tallies[self.test], 0.0, []
        for tag, weight in self.goal.tags:
            no, yes = 2 * tag, 2 * tag + 1
            human = counts[:, [no, yes]] / counts[:, [no, yes]].sum(axis=1, keepdims=True)
            nats -= weight * (human * log_probs[:, [no, yes]]).sum(axis=1).mean()
            wins = [panel[:, yes] > panel[:, no] for panel in self._panels]
            precisions += [average_precision_score(won, log_probs[:, yes]) for won in wins]
        return {"nats": float(nats), "average_precision": float(np.mean(precisions))}

    @cached_property
    def _panels(self) -> list[np.ndarray]:
        test = self.data.take(self.test)
        draws = 10 if self.source.deepest > PILOT_DEPTH else 1
        return [
            tally_first_labels(test, np.full(len(test), self.source.pilot_depth), 1_000 + n)
            for n in range(draws)
        ]


def _spread(labels: int, items: int) -> np.ndarray:
    return labels // max(items, 1) + (np.arange(items) < labels % max(items, 1))
