"""This module picks the items that a round lists, and how many labels each gets."""

import math
from collections import Counter
from collections.abc import Container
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

_MIN_POOL_SHARE = 0.95
"""A pool must hold this share of an order's new items. Copies of a text may leave it short."""


class RoundBuilder:
    """A builder fills one round, which is a list of items to be sent out for labels.

    Each `add_` method appends to `picked`, and pays from `money_left`. An item whose ordered labels
    have not all come is never picked.

    Args:
        learner: A linear classifier on a frozen encoder, whose data is the labelled items followed
            by the pool.
        log: The campaign's log, which is not changed.
        remaining: What is left of the order. Notes for the user are added to it.

    Attributes:
        items: The learner's data.
        remaining: What was left of the order before this round.
        money_left: What is left of its money after the labels picked so far. It may be infinite.
        picked: What the round asks for so far.
        training_labels_owned: The number of labels that the trainable items have already.
    """

    def __init__(self, learner: Learner, log: CampaignLog, remaining: RemainingOrder) -> None:
        self.items = learner.data
        self.remaining = remaining
        self.money_left = remaining.money
        self.picked: list[OrderedItem] = []
        self._picked_rows: list[int] = []
        self._learner = learner
        self._ordered_items = log.ordered_items
        self._received = log.received_labels()
        self._labels_owned = self.items.counts.sum(axis=1)
        self._sort_keys = hash_uniform(self.items.id_hashes, "round", log.last_round_number)

        ordered_ids = {item.id for item in self._ordered_items}
        self._is_new = ~self._has_id_in(ordered_ids) & (self._labels_owned == 0)
        self._is_awaited = self._has_id_in(log.outstanding())
        # Open items are those that may get training labels in this round.
        self._is_open = learner.split.trainable & ~self._is_awaited
        self.training_labels_owned = int(self._labels_owned[learner.split.trainable].sum())

    @property
    def labels_picked(self) -> int:
        """The number of labels that the round asks for so far."""
        return sum(item.labels for item in self.picked)

    @property
    def spare_labels(self) -> np.ndarray:
        """For each item, how many more training labels it may get beyond those picked so far.

        It is the limit per item, less the labels that are owned or picked. It is 0 for an item that
        may not be trained on, or that still awaits ordered labels.
        """
        spare = self._is_open * (self.remaining.max_labels_per_item - self._labels_owned).clip(0)
        picked_labels = np.array([item.labels for item in self.picked], int)
        spare[self._picked_rows] -= np.minimum(spare[self._picked_rows], picked_labels)
        return spare

    def add_test_items(self, budget: int | None) -> None:
        """Add the test items that the order has yet to buy, drawn at random from the new items.

        If the order names its new items, only those stay open to the labels that are added later.

        Args:
            budget: The most labels that the round may have, or None for no limit.

        Raises:
            InputError: If the budget or the pool is too small for the test set.
        """
        test_items = self.remaining.test_items
        labels_each = self.remaining.labels_per_test_item
        new_rows = self._shuffled_rows(self._is_open & self._is_new)
        if test_items > len(new_rows):
            raise InputError(
                f"The order has {test_items:,} test items, and the pool {len(new_rows):,} new "
                "ones. Give a larger --pool, or ask `advise` again with this one."
            )
        if budget is not None and budget < test_items * labels_each:
            raise InputError(
                f"The order's test set comes first, and takes {test_items * labels_each:,} labels. "
                "Raise --budget."
            )
        self._add_items(new_rows[:test_items], np.full(test_items, labels_each), "test")
        self._is_open[new_rows[:test_items]] = False
        if named_ids := self.remaining.named_ids:
            self._is_open &= ~self._is_new | self._has_id_in(set(named_ids))

    def check_pool_is_large_enough(self) -> None:
        """Check that the pool has the new items that the order has left to buy for training.

        A shortfall of up to 5% only adds a note to `remaining.notes`. Nothing is checked if the
        money left does not buy one new item with one label.

        Raises:
            InputError: If the pool has under 95% of those items, or there is no pool.
        """
        needed = self.remaining.new_items
        available = int((self._is_open & self._is_new).sum())
        if self.money_left < self.remaining.prices.cost(1, 1) or available >= needed:
            return
        if (self._labels_owned > 0).all() and not self.remaining.served_ids:
            raise InputError("That order buys new items. Give the ones to choose from with --pool.")
        shortfall = f"The order has {needed:,} new items left to buy, and the pool {available:,}."
        if available < _MIN_POOL_SHARE * needed:
            raise InputError(
                f"{shortfall} Give all of the pool, and limit this round with --budget. If these "
                "are all the items that you have, ask `advise` again with this --pool."
            )
        self.remaining.notes.append(shortfall)

    def add_order_lines(self, max_labels: float) -> None:
        """Add random items for each line of the order in turn, with the labels that it specifies.

        A line buys equally many labels on each of some items, which are either new or have a given
        number of labels. Labelled items nearest to that number go first, and none that the order
        has already bought labels for is picked. Each line gets as many items as `money_left` and
        `max_labels` allow.

        Args:
            max_labels: The most labels to add. It may be infinite.

        Raises:
            InputError: If nothing has been added yet, and `max_labels` is above zero but fewer than
                a line buys on one item.
        """
        picked_before = len(self.picked)
        labels_left = max_labels
        is_unserved = self._is_open & ~self._has_id_in(self.remaining.served_ids)
        for number, line in enumerate(self.remaining.lines or ()):
            is_first_pick = len(self.picked) == picked_before
            if line.items > 0 and 0 < labels_left < line.labels_each and is_first_pick:
                raise InputError(
                    f"The order buys {line.labels_each} labels on an item. Raise --budget."
                )
            suits_line = self._labels_owned > 0 if line.labels_owned else self._is_new
            rows = self._shuffled_rows(is_unserved & suits_line)
            # An annotator who was excluded since may have changed how many labels items have.
            mismatch = np.abs(self._labels_owned[rows] - line.labels_owned)
            rows = rows[np.argsort(mismatch, kind="stable")]
            price = self.remaining.prices.cost(not line.labels_owned, line.labels_each)
            affordable_items = exact_amount(self.money_left) // price
            size = int(min(line.items, labels_left / line.labels_each, affordable_items))
            rows = rows[: max(size, 0)]
            self._add_items(rows, np.full(len(rows), line.labels_each), "random", number)
            is_unserved[rows] = False
            labels_left -= len(rows) * line.labels_each

    def add_most_valuable_labels(self, max_labels: float, choose: bool) -> None:
        """Add the labels that teach a model the most for their price, as far as the money goes.

        The order's own split between new items and further labels is ignored. Notes on how the
        items were ranked go to the front of `remaining.notes`.

        Args:
            max_labels: The most labels to add. It may be infinite.
            choose: Whether to prefer items that a linear classifier on the labels so far is unsure
                of. A few that it is surest of are then mixed in, so that the delivery can be
                checked. Otherwise, or if it has learnt nothing, items are drawn at random.
        """
        remaining = self.remaining
        ranking = Ranking(None, remaining.noise_share or 0.0, [])
        if self.money_left and (choose or remaining.noise_share is None):
            focus = remaining.request.focus
            focus_class = None if focus is None else require_class_number(self.items, focus)
            ranking = rank_items(self._learner, focus_class, not choose, self._is_open)
        remaining.notes[:0] = ranking.notes
        usefulness = np.ones(len(self.items)) if ranking.usefulness is None else ranking.usefulness
        candidates = round_selection.Candidates(
            usefulness, self._labels_owned, self.spare_labels, self._sort_keys
        )
        label_limit = int(min(max_labels, self.money_left / remaining.request.label_cost + 1))
        rows, labels = round_selection.choose_labels(
            candidates, ranking.noise_share, remaining.prices, label_limit, self.money_left
        )
        if ranking.log_probs is not None:
            rows, labels = round_selection.swap_in_confident_items(
                candidates, rows, labels, ranking.log_probs
            )
        self._add_items(rows, labels, "random" if ranking.usefulness is None else "chosen")

    def add_policy_request(self, policy: Policy, budget: int | None) -> None:
        """Add the labels that a policy asks for on the labelled items, as far as the money goes.

        A note that names the policy is added to `remaining.notes`.

        Args:
            policy: A rule for how many labels each item gets, such as `UntilLead(lead=3, cap=15)`.
            budget: The most labels to add, or None for no limit.
        """
        max_labels = min(math.inf if budget is None else budget, self._affordable_labels)
        label_limit = None if max_labels == math.inf else int(max_labels)
        is_open = self._is_open & (self._labels_owned > 0)
        rows, labels = policy_request(self._learner, policy, is_open, label_limit)
        self._add_items(
            rows, labels, "random" if isinstance(policy, Uniform | Uneven) else "chosen"
        )
        next_step = "Once they have come, run this again" if len(rows) else "It asks for no more"
        self.remaining.notes.append(f"The labels are those of {policy.name}. {next_step}.")

    @property
    def _affordable_labels(self) -> float:
        """`money_left` over the price of a label, plus 1e-6. It is not rounded, and may be inf."""
        return self.money_left / self.remaining.request.label_cost + 1e-6

    def _has_id_in(self, ids: Container[str]) -> np.ndarray:
        """Return a mask of the items that have one of these ids."""
        return np.array([item_id in ids for item_id in self.items.ids])

    def _shuffled_rows(self, mask: np.ndarray) -> np.ndarray:
        """Return the rows that a mask selects, in this round's reproducible random order."""
        rows = np.flatnonzero(mask)
        return rows[np.argsort(self._sort_keys[rows])]

    def _add_items(
        self, rows: np.ndarray, labels: np.ndarray, reason: Reason, line: int | None = None
    ) -> None:
        """Append items to `picked`, and take their price from `money_left`.

        New test items are not paid from it, since the order set their money aside.

        Args:
            rows: The items' positions in `items`.
            labels: How many labels to order on each of them.
            reason: Why they are listed: "random", "chosen" (by a model) or "test".
            line: The number of the order's line (a batch of like items) that they fulfil, if any.
        """
        prices = self.remaining.request.prices if reason == "test" else self.remaining.prices
        items_by_price = Counter[Fraction]()
        for row, count in zip(rows.tolist(), labels.tolist(), strict=True):
            item_id = self.items.ids[row]
            labels_before = self._received[item_id]
            price = prices.cost(not labels_before, count)
            if reason != "test" or labels_before > 0:
                items_by_price[price] += 1
            self.picked.append(
                OrderedItem(item_id, reason, labels_before, count, float(price), line)
            )
        self._picked_rows += rows.tolist()
        if self.money_left < math.inf:
            cost = sum(price * items for price, items in items_by_price.items())
            self.money_left = float(exact_amount(self.money_left) - cost)
