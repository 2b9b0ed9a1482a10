"""Which items a round lists, and how many labels each gets."""

from collections import Counter
from fractions import Fraction

import numpy as np

from budgetsweep.budgets import round_selection
from budgetsweep.budgets.policies import Policy, Uneven, Uniform
from budgetsweep.budgets.prices import exact_amount
from budgetsweep.campaign.entries import OrderedItem, Reason
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.policy_rounds import policy_request
from budgetsweep.campaign.ranking import Ranking, rank_items
from budgetsweep.campaign.remaining import RemainingOrder
from budgetsweep.errors import InputError
from budgetsweep.hashing import hash_uniform
from budgetsweep.learners.learner import Learner
from budgetsweep.orders.request import require_class_number

_LEAST_POOL_SHARE = 0.95
"""Of an order's new items. A pool may be a little short, since copies of a text do not count."""


class RoundBuilder:
    """The learner's data is the labelled items and then the pool. Each method adds to `picked`."""

    def __init__(self, learner: Learner, log: CampaignLog, remaining: RemainingOrder) -> None:
        self._learner, self.remaining, self.items = learner, remaining, learner.data
        self._ordered, self._received = log.ordered_items, log.received_labels()
        waiting, ordered_ids = log.outstanding(), {item.id for item in self._ordered}
        self._bought = self.items.counts.sum(axis=1)
        self._is_free = np.array([name not in waiting for name in self.items.ids])
        self._is_new = np.array([name not in ordered_ids for name in self.items.ids]) & (
            self._bought == 0
        )
        self._is_open = learner.split.trainable & self._is_free
        self._draw = hash_uniform(self.items.id_hashes, "round", log.last_round_number)
        self.money_left = remaining.money
        self.picked: list[OrderedItem] = []
        self.rows: list[int] = []
        self.training_labels_owned = int(self._bought[learner.split.trainable].sum())

    @property
    def labels_picked(self) -> int:
        return sum(entry.labels for entry in self.picked)

    @property
    def spare_labels(self) -> np.ndarray:
        """The labels that each item could still take."""
        room = self._is_open * (self.remaining.max_labels_per_item - self._bought).clip(0)
        room[self.rows] -= np.minimum(
            room[self.rows], np.array([e.labels for e in self.picked], int)
        )
        return room

    def add_test_items(self, budget: int | None) -> None:
        """The order's, and those whose labels went with an excluded annotator."""
        wanted, depth = self.remaining.test_items, self.remaining.labels_per_test_item
        if wanted > len(new := self._drawn(self._is_open & self._is_new)):
            raise InputError(
                f"The order has {wanted:,} test items, and the pool {len(new):,} new ones. Give a "
                "larger --pool, or ask `advise` again with this one."
            )
        if budget is not None and budget < wanted * depth:
            raise InputError(
                f"The order's test set comes first, and takes {wanted * depth:,} labels. Raise "
                "--budget."
            )
        self._record(new[:wanted], np.full(wanted, depth), "test")
        self._is_open[new[:wanted]] = False
        sized = {
            e.id: e.labels for e in self._ordered if e.reason == "test" and not e.labels_before
        }
        lost = np.array([sized.get(name, 0) for name in self.items.ids]) - self._bought
        rows = self._drawn((lost > 0) & self._is_free)
        most = min(
            self.money_left / self.remaining.request.label_cost + 1e-6,
            (budget or np.inf) - self.labels_picked,
        )
        rows = rows[np.cumsum(lost[rows]) <= most]
        self._record(rows, lost[rows], "test")
        self._check_supply()

    def add_order_lines(self, labels: float) -> None:
        remaining, first = self.remaining, len(self.picked)
        is_left = self._is_open & np.array(
            [name not in remaining.served_ids for name in self.items.ids]
        )
        for number, line in enumerate(remaining.lines or ()):
            has = self._is_new if not line.labels_owned else self._bought > 0
            rows = self._drawn(is_left & has)
            # An annotator who was excluded since may have changed the depths.
            rows = rows[np.argsort(np.abs(self._bought[rows] - line.labels_owned), kind="stable")]
            price = remaining.prices.cost(not line.labels_owned, line.labels_each)
            size = max(
                int(
                    min(
                        line.items,
                        labels / line.labels_each,
                        exact_amount(self.money_left) // price,
                    )
                ),
                0,
            )
            if line.items > 0 and 0 < labels < line.labels_each and len(self.picked) == first:
                raise InputError(
                    f"The order buys {line.labels_each} labels on an item. Raise --budget."
                )
            rows = rows[:size]
            self._record(rows, np.full(len(rows), line.labels_each), "random", number)
            is_left[rows], labels = False, labels - len(rows) * line.labels_each

    def add_most_valuable_labels(self, labels: float, choose: bool) -> None:
        """Each label where it is worth the most for its price, by a model's doubts or not."""
        remaining, focus = self.remaining, self.remaining.request.focus
        ranking = Ranking(None, remaining.noise_share or 0.0, [])
        if self.money_left and (choose or remaining.noise_share is None):
            number = None if focus is None else require_class_number(self.items, focus)
            ranking = rank_items(self._learner, number, not choose, self._is_open)
        remaining.notes[:0] = ranking.notes
        useful = np.ones(len(self.items)) if ranking.usefulness is None else ranking.usefulness
        offer = round_selection.Candidates(useful, self._bought, self.spare_labels, self._draw)
        most = int(min(labels, self.money_left / remaining.request.label_cost + 1))
        rows, counts = round_selection.choose_labels(
            offer, ranking.noise_share, remaining.prices, most, self.money_left
        )
        if ranking.log_probs is not None:
            rows, counts = round_selection.swap_in_confident_items(
                offer, rows, counts, ranking.log_probs
            )
        self._record(rows, counts, "random" if ranking.usefulness is None else "chosen")

    def add_policy_request(self, policy: Policy, budget: int | None) -> None:
        most = min(budget or np.inf, self.money_left / self.remaining.request.label_cost + 1e-6)
        is_open = self._is_open & (self._bought > 0)
        rows, counts = policy_request(
            self._learner, policy, is_open, None if most == np.inf else int(most)
        )
        self._record(rows, counts, "random" if isinstance(policy, Uniform | Uneven) else "chosen")
        asks = "Once they have come, run this again" if len(rows) else "It asks for no more"
        self.remaining.notes.append(f"The labels are those of {policy.name}. {asks}.")

    def _drawn(self, which: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(which)
        return rows[np.argsort(self._draw[rows])]

    def _record(
        self, rows: np.ndarray, labels: np.ndarray, reason: Reason, line: int | None = None
    ) -> None:
        remaining, items, spent = self.remaining, self.items, Counter[Fraction]()
        prices = remaining.request.prices if reason == "test" else remaining.prices
        for row, count in zip(rows.tolist(), labels.tolist(), strict=True):
            before = self._received[items.ids[row]]
            price = prices.cost(not before, count)
            spent[price] += reason != "test" or before > 0
            self.picked.append(
                OrderedItem(items.ids[row], reason, before, count, float(price), line)
            )
        self.rows += rows.tolist()
        if self.money_left < np.inf:
            self.money_left = float(
                exact_amount(self.money_left) - sum(p * n for p, n in spent.items())
            )

    def _check_supply(self) -> None:
        """With too few items, the model would fall short of the order."""
        wanted, there = self.remaining.new_items, int((self._is_open & self._is_new).sum())
        if self.money_left < self.remaining.prices.cost(1, 1) or there >= wanted:
            return
        if len(self.items) == (self._bought > 0).sum() and not self.remaining.served_ids:
            raise InputError("That order buys new items. Give the ones to choose from with --pool.")
        short = f"The order has {wanted:,} new items left to buy, and the pool {there:,}."
        if there < _LEAST_POOL_SHARE * wanted:
            raise InputError(
                f"{short} Give all of the pool, and limit this round with --budget. If these are "
                "all the items that you have, ask `advise` again with this --pool."
            )
        self.remaining.notes.append(short)
