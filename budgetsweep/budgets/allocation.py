"""This module divides money between new items and more labels, for the most effective items.

`worth.py` defines effective items, an item's depth and the noise share.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import best_depth, item_worth

DEFAULT_MAX_DEPTH = 1_000
"""The most labels per item where the buyer sets no limit."""


@dataclass(frozen=True)
class Allocation:
    """An allocation says how many items have how many labels after a purchase.

    It is false if nothing is bought.

    Attributes:
        owned: For the items that were owned before, how many have each number of labels now.
        new: For the newly bought items, how many have each number of labels.
        extra_labels: The number of labels bought for the items in `owned`.
        machine_items: The number of items that a machine labels.
    """

    owned: Counter[int]
    new: Counter[int] = field(default_factory=Counter)
    extra_labels: int = 0
    machine_items: int = 0

    @property
    def new_items(self) -> int:
        """The number of new items that people label."""
        return self.new.total()

    @property
    def new_labels(self) -> int:
        """The number of labels on the new items."""
        return sum(depth * items for depth, items in self.new.items())

    def __bool__(self) -> bool:
        """Return whether any item, label or machine label is bought."""
        return bool(self.new_items or self.extra_labels or self.machine_items)


@dataclass(frozen=True)
class Allocator:
    """An allocator finds the best purchase for someone who already owns some labels.

    Attributes:
        prices: The prices of a label and of a new item.
        owned: How many of the owned items have each number of labels.
        noise_share: The share of the model's error that is annotators' disagreement.
        items_for_sale: The number of new items that can be bought.
        max_depth: The most labels that an item may be brought up to.

    Example:
        >>> prices = Prices(label=Fraction(1), item=Fraction(9))
        >>> allocator = Allocator(prices, owned=Counter({3: 100}), noise_share=0.5)
        >>> allocator.best_allocation(Fraction(1_200)).new
        Counter({3: 100})
    """

    prices: Prices[Fraction]
    owned: Counter[int]
    noise_share: float
    items_for_sale: float = math.inf
    max_depth: int = DEFAULT_MAX_DEPTH

    def cost(self, allocation: Allocation) -> Fraction:
        """Compute what an allocation's new items and labels cost.

        Args:
            allocation: The purchase.

        Returns:
            The exact amount of money.
        """
        return self.prices.cost(
            allocation.new_items, allocation.new_labels + allocation.extra_labels
        )

    def effective_items(self, allocation: Allocation) -> float:
        """Compute how many items with one label each the data is worth after a purchase.

        Args:
            allocation: The purchase.

        Returns:
            The effective items of the owned and the new items together.
        """
        items_by_depth = allocation.owned + allocation.new
        depths = np.array(list(items_by_depth))
        items = np.array(list(items_by_depth.values()), float)
        return float(item_worth(depths, self.noise_share) @ items)

    def effective_items_range(self, allocation: Allocation) -> tuple[float, float, float]:
        """Bound an allocation's effective items, which only machine labels make uncertain.

        Args:
            allocation: The purchase.

        Returns:
            The likely, the lowest and the highest number. For people's labels all three are equal.
        """
        effective_items = self.effective_items(allocation)
        return effective_items, effective_items, effective_items

    @property
    def empty_allocation(self) -> Allocation:
        """The allocation that buys nothing, and so holds only the owned labels."""
        return Allocation(self.owned)

    @cached_property
    def best_depth(self) -> int:
        """The number of labels per new item that buys the most effective items for the money."""
        return best_depth(self.noise_share, self.prices, self.max_depth)

    def allocation_at_depth(self, depth: int, money: Fraction) -> Allocation:
        """Spend money on new items alone, with the same number of labels on each.

        Args:
            depth: The number of labels on each new item.
            money: The most that may be spent.

        Returns:
            An allocation with as many new items as are for sale and the money pays for.
        """
        items = int(min(money // self.prices.cost(1, depth), self.items_for_sale))
        return Allocation(self.owned, Counter({depth: items}) if items > 0 else Counter())

    def best_allocation(self, money: Fraction) -> Allocation:
        """Find the purchase that gives the most effective items for the money.

        Args:
            money: The most that may be spent.

        Returns:
            The last of `allocation_steps`.
        """
        *_, last = self.allocation_steps(money)
        return last

    def allocation_steps(self, money: Fraction) -> Iterator[Allocation]:
        """Build up the best purchase in steps, at any of which a buyer could stop.

        Args:
            money: The most that may be spent.

        Yields:
            Ever larger allocations, up to the best for this money. The first has all the new items
            that will be bought. Where those run out or none is bought, each further one has
            another label on the items that have the fewest.
        """
        allocation = self.empty_allocation
        if self.items_for_sale:
            allocation = self._allocation_with_new_items(money)
        yield allocation
        if allocation.new_items in (0, self.items_for_sale):
            yield from self._add_labels_in_rounds(allocation, money, min_gain=0.0)

    def cheapest_allocation(self, effective_items: float) -> Allocation | None:
        """Find the cheapest purchase that reaches a number of effective items, by bisection.

        Args:
            effective_items: The total to reach, which includes the owned items.

        Returns:
            The allocation, or None if even all that is for sale falls short.
        """
        if self.effective_items(self.empty_allocation) >= effective_items:
            return self.empty_allocation
        low = Fraction(0)
        high = self.prices.cost(1, self.best_depth)
        reached_before = -1.0
        while (reached := self.effective_items(self.best_allocation(high))) < effective_items:
            if reached == reached_before:
                return None
            reached_before = reached
            low, high = high, 4 * high
        while high - low > max(self.prices.label / 2, high / 100_000):
            middle = (low + high) / 2
            if self.effective_items(self.best_allocation(middle)) >= effective_items:
                high = middle
            else:
                low = middle
        return self.best_allocation(high)

    def _allocation_with_new_items(self, money: Fraction) -> Allocation:
        """Buy labels for owned items while they beat new items, and new items with the rest."""
        depth = self.best_depth
        gain_per_money = float(item_worth(depth, self.noise_share) / self.prices.cost(1, depth))
        min_gain = gain_per_money * float(self.prices.label)
        steps = list(self._add_labels_in_rounds(self.empty_allocation, money, min_gain))
        allocation = steps[-1] if steps else self.empty_allocation

        money_left = money - self.cost(allocation)
        affordable_depth = (money_left - self.prices.item) // self.prices.label
        depth = max(1, min(depth, affordable_depth))
        return replace(allocation, new=self.allocation_at_depth(depth, money_left).new)

    def _add_labels_in_rounds(
        self, allocation: Allocation, money: Fraction, min_gain: float
    ) -> Iterator[Allocation]:
        """Yield the allocation after each round of one more label on the items with the fewest.

        Rounds end when the total cost would pass `money`, when all items are at `max_depth`, or
        when a label would add no more than `min_gain` effective items.
        """
        labels_left = (money - self.cost(allocation)) // self.prices.label
        while labels_left:
            depth = min(allocation.owned + allocation.new)
            if depth >= self.max_depth or self._label_gains[depth] <= min_gain + 1e-12:
                return
            on_new = min(labels_left, allocation.new[depth])
            on_owned = min(labels_left - on_new, allocation.owned[depth])
            labels_left -= on_new + on_owned
            allocation = Allocation(
                allocation.owned + Counter({depth: -on_owned, depth + 1: on_owned}),
                allocation.new + Counter({depth: -on_new, depth + 1: on_new}),
                allocation.extra_labels + on_owned,
            )
            yield allocation

    @cached_property
    def _label_gains(self) -> np.ndarray:
        """Entry k is the effective items that one more label adds to an item that has k labels."""
        return np.diff(item_worth(np.arange(self.max_depth + 1), self.noise_share))
