"""Whole jobs from `start`, in which a dataset's recorded labels answer for people and models."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import budgetsweep as bs
from budgetsweep.budgets.queues import keep_first_labels
from budgetsweep.learners.encoders import ENGLISH_MODELS
from experiments.ground_truth.market import Market

ENCODER = ENGLISH_MODELS[0].path
LABEL_COST, MACHINE_COST = 0.08, 0.001
MOST_FOR_SALE = 3_500


class ReplayedJob:
    """One job on a dataset's fixed split. The seed decides which items and labels are drawn.

    Args:
        name: A dataset of `WITH_MACHINE`.
        machines: The names of the machines that the buyer tries.
        seed: The seed.
        folder: An empty folder for the campaign.
    """

    def __init__(self, name: str, machines: Sequence[str], seed: int, folder: Path) -> None:
        self.market, self.seed, self.folder = Market(name, 0), seed, folder / "job"
        data = self.market.data.with_only_machines(*machines)
        for_sale = data.take(self.market.for_sale[:MOST_FOR_SALE])
        # `start` draws by the items' ids, so other ids give another pilot.
        self.items = replace(for_sale, ids=tuple(f"{seed}-{item}" for item in for_sale.ids))
        self.test = data.take(self.market.test)
        self._row_of = {item: row for row, item in enumerate(self.items.ids)}
        self._is_machine_labelled = np.zeros(len(self.items), dtype=bool)
        self.depths = np.zeros(len(self.items), dtype=int)

    def reach_an_order(self, budget: float, **options: Any) -> bs.Advice:
        """Buy the pilot and any extensions, and return the first advice that is not for a pilot."""
        advice = bs.start(
            self._table(),
            budget,
            output=self.folder,
            classes=list(self.items.outcomes),
            multi_label=bool(self.items.tags),
            text=list(self.items.texts),
            label_cost=LABEL_COST,
            model=ENCODER,
            max_labels_per_item=min(self.market.source.deepest, 5),
            **options,
        )
        while advice.pilot:
            self.buy_from_people()
            self._is_machine_labelled |= self.depths > 0
            advice = self.campaign.advise(
                machine_cost=[MACHINE_COST] * len(self.items.machines), **self._pool_options()
            )
        return advice

    @property
    def campaign(self) -> bs.Campaign:
        return bs.Campaign(self.folder)

    @property
    def machine_spend(self) -> float:
        """What the machines' labels have cost. As columns, the campaign does not count them."""
        return MACHINE_COST * self._is_machine_labelled.sum() * len(self.items.machines)

    def buy_from_people(self) -> None:
        """Place all that is left of the order, and deliver each item's next real labels."""
        wanted = self.campaign.next(random=True).table
        before, rows = self.labels_at(self.depths), wanted.id.map(self._row_of).to_numpy()
        self.depths[rows] += wanted.labels_to_buy
        after = self.labels_at(self.depths).with_only_machines()
        new = (
            after.take(rows) if self.items.tags else after.with_counts(after.counts - before.counts)
        )
        self.campaign.receive(
            new.take(np.flatnonzero(new.counts.any(axis=1))), accept=True, add=True
        )

    def buy_from_machine(self, advice: bs.Advice) -> dict[str, Any]:
        """Label as many new items as an order says, and return the options that pass them on."""
        rows = np.flatnonzero(~self._is_machine_labelled)
        count = advice.order.machine_items if advice.order else 0
        self._is_machine_labelled[np.random.default_rng(self.seed).permutation(rows)[:count]] = True
        return {"pool": self._table(with_machines=True)} if count else {}

    def labels_at(self, depths: np.ndarray) -> bs.Annotations:
        """The items with this many of their real labels each, always drawn in the same order."""
        if self.items.tags:
            labels = self.items.labels.by_people
            return self.items.with_human_labels(labels.select(depths[labels.item] > 0))
        return keep_first_labels(self.items, depths, self.seed)

    def score(self, log_probs: np.ndarray, tags: Sequence[str] = ()) -> float:
        """Accuracy on the test items against panels of three, or mean average precision on tags."""
        if not self.items.tags:
            return self.market.score(log_probs)["accuracy"]
        columns = [2 * self.items.tags.index(tag) + 1 for tag in tags]
        truth = self.test.tallies[:, columns] > 0
        return float(average_precision_score(truth, log_probs[:, columns]))

    @cached_property
    def is_test_majority(self) -> np.ndarray:
        """Test items × classes: the credit for each answer, by the majority of all labels."""
        is_top = self.test.counts == self.test.counts.max(axis=1, keepdims=True)
        return is_top / is_top.sum(axis=1, keepdims=True)

    def _pool_options(self) -> dict[str, Any]:
        names = list(self.items.machines)
        options = {"pool": self._table(with_machines=True), "machine": names}
        if self.market.source.has_confidence:
            options["machine_confidence"] = [f"{name}_confidence" for name in names]
        return options

    def _table(self, with_machines: bool = False) -> pd.DataFrame:
        table = pd.DataFrame({"id": self.items.ids, **self.items.texts})
        names = np.array(self.items.outcomes, dtype=object)
        for name, machine in self.items.machines.items() if with_machines else ():
            if self.items.tags:
                words = [json.dumps(list(names[ticks > 0])) for ticks in machine.label]
            else:
                words = list(names[machine.label])
            is_given = self._is_machine_labelled & machine.known
            table[name] = np.where(is_given, np.array(words, dtype=object), "")
            table[f"{name}_confidence"] = np.where(is_given, machine.confidence, np.nan)
        return table
