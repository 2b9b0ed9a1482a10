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
    """

    owned: Counter[int]
    new: Counter[int] = field(default_factory=Counter)
    extra_labels: int = 0

    @property
    def new_items(self) -> int:
        """The number of new items that people label."""
        return self.new.total()

    @property
    def new_labels(self) -> int:
        """The total number of labels that people give to the newly bought items."""
        return sum(depth * items for depth, items in self.new.items())

    def __bool__(self) -> bool:
        """Return whether any item or label is bought."""
        return bool(self.new_items or self.extra_labels)


@dataclass(frozen=True)
class Allocator:
    """An allocator finds the best purchase for someone who already owns some labels.

    Attributes:
        prices: The prices of a label and of a new item.
        owned: How many of the owned items have each number of labels.
        noise_share: The share of the model's error that is annotators' disagreement.
        items_for_sale: The number of new items that can be bought.
        max_depth: The most labels that an item may be brought up to.

    Examples:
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
            allocation: The purchase: new items with their labels, and further labels for owned
                items. Labels that were owned before cost nothing.

        Returns:
            The exact amount of money.
        """
        return self.prices.cost(
            allocation.new_items, allocation.new_labels + allocation.extra_labels
        )

    def effective_items(self, allocation: Allocation) -> float:
        """Compute how many items with one label each the data is worth after a purchase.

        Args:
            allocation: How many owned and new items have each number of labels after the purchase.

        Returns:
            The number of one-label items that teach a model as much as the owned and the new items
            together. With a noise share ρ, an item with k labels adds 1 / (1 − ρ + ρ/k).
        """
        items_by_depth = allocation.owned + allocation.new
        depths = np.array(list(items_by_depth))
        items = np.array(list(items_by_depth.values()), float)
        return float(item_worth(depths, self.noise_share) @ items)

    @property
    def empty_allocation(self) -> Allocation:
        """The allocation that buys nothing, and so holds only the owned labels."""
        return Allocation(self.owned)

    @cached_property
    def best_depth(self) -> int:
        """The number of labels per new item, up to `max_depth`, that teaches the most per price."""
        return best_depth(self.noise_share, self.prices, self.max_depth)

    def allocation_at_depth(self, depth: int, money: Fraction) -> Allocation:
        """Spend money on new items alone, with the same number of labels on each.

        Args:
            depth: The number of labels on each new item.
            money: The most that may be spent.

        Returns:
            An allocation with as many new items as are for sale and the money pays for, which may
            be none. The owned items get no further labels.
        """
        items = int(min(money // self.prices.cost(1, depth), self.items_for_sale))
        return Allocation(self.owned, Counter({depth: items}) if items > 0 else Counter())

    def best_allocation(self, money: Fraction) -> Allocation:
        """Divide money between new items and further labels, so that a model learns the most.

        The data's worth is counted in items with one label each. Owned items get labels while those
        add more for their price than new items do, and new items get the rest. If new items run out
        or none is bought, what is left buys labels for the items that have the fewest.

        Args:
            money: The most that may be spent.

        Returns:
            How many owned and new items have each number of labels afterwards. It is false if
            nothing is bought.
        """
        *_, last = self.allocation_steps(money)
        return last

    def allocation_steps(self, money: Fraction) -> Iterator[Allocation]:
        """Build up the best purchase in steps, at any of which a buyer could stop.

        The best purchase is the one that makes the data worth the most items with one label each.

        Args:
            money: The most that may be spent.

        Yields:
            Ever larger allocations, each a total, up to the best for this money. The first has all
            the new items that will be bought, and the labels for owned items that are a better buy
            than those. It may be empty. Only if new items run out or none is bought do more follow,
            each with another label on the items that have the fewest.
        """
        allocation = self.empty_allocation
        if self.items_for_sale:
            allocation = self._allocation_with_new_items(money)
        yield allocation
        if allocation.new_items in (0, self.items_for_sale):
            yield from self._add_labels_in_rounds(allocation, money, min_gain=0.0)

    def cheapest_allocation(self, effective_items: float) -> Allocation | None:
        """Find the cheapest purchase that makes the data worth some number of one-label items.

        The money is found by bisection, to within half a label's price or one part in 100,000,
        whichever is more.

        Args:
            effective_items: The worth to reach, as the number of items with one label each that
                teach a model as much. It includes the owned items.

        Returns:
            The allocation, which is empty if the owned items are enough, or None if even all that
            is for sale falls short.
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
        """Buy labels for owned items while they beat new items, and new items with the rest.

        A label beats new items if it adds more to the data's worth for its price. The new items all
        get `best_depth` labels, or fewer if the rest does not pay for one such item.

        Args:
            money: The most that may be spent in all.

        Returns:
            The allocation. It may leave money over, as when the items for sale run out.
        """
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
        """Add labels to a purchase in rounds, each of one more label on the items with the fewest.

        Rounds end when the money pays for no further label, when all items have `max_depth` labels,
        or when a label would add too little. If the last round cannot cover all of its items, new
        ones come before owned ones.

        Args:
            allocation: The purchase to start from. It is not changed.
            money: The most that may be spent, including what `allocation` costs.
            min_gain: A label is bought only if it adds more than this to the data's worth, counted
                in items with one label each.

        Yields:
            A new allocation with the totals after each round, and nothing if no label is bought.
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
        """Entry k is what one more label adds to the worth of an item that has k labels.

        Worth is counted in items with one label each, and k runs from 0 to `max_depth` − 1.
        """
        return np.diff(item_worth(np.arange(self.max_depth + 1), self.noise_share))
