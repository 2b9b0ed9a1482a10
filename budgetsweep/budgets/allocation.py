"""Spending money so that it buys the most effective items."""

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
"""Labels per item, where the buyer sets no limit."""


@dataclass(frozen=True)
class Allocation:
    """The labels after a purchase. Both counters map a depth to its number of items."""

    owned: Counter[int]
    new: Counter[int] = field(default_factory=Counter)
    extra_labels: int = 0
    """Those bought for the items in `owned`."""
    machine_items: int = 0

    @property
    def new_items(self) -> int:
        return self.new.total()

    @property
    def new_labels(self) -> int:
        return sum(depth * items for depth, items in self.new.items())

    def __bool__(self) -> bool:
        return bool(self.new_items or self.extra_labels or self.machine_items)


@dataclass(frozen=True)
class Allocator:
    """What is for sale to the owner of some labels."""

    prices: Prices[Fraction]
    owned: Counter[int]
    noise_share: float
    items_for_sale: float = math.inf
    max_depth: int = DEFAULT_MAX_DEPTH

    def cost(self, allocation: Allocation) -> Fraction:
        return self.prices.cost(
            allocation.new_items, allocation.new_labels + allocation.extra_labels
        )

    def effective_items(self, allocation: Allocation) -> float:
        every = allocation.owned + allocation.new
        return float(
            item_worth(np.array([*every]), self.noise_share) @ np.array([*every.values()], float)
        )

    def effective_items_range(self, allocation: Allocation) -> tuple[float, float, float]:
        """Its effective items: likely, at least and at most."""
        return (self.effective_items(allocation),) * 3

    @property
    def empty_allocation(self) -> Allocation:
        return Allocation(self.owned)

    @cached_property
    def best_depth(self) -> int:
        return best_depth(self.noise_share, self.prices, self.max_depth)

    def allocation_at_depth(self, depth: int, money: Fraction) -> Allocation:
        """As many new items as there are and the money pays for, and nothing else."""
        items = int(min(money // self.prices.cost(1, depth), self.items_for_sale))
        return Allocation(self.owned, +Counter({depth: items}))

    def best_allocation(self, money: Fraction) -> Allocation:
        *_, last = self.allocation_steps(money)
        return last

    def allocation_steps(self, money: Fraction) -> Iterator[Allocation]:
        """Ever fuller allocations, up to the best for this money.

        The first has all the new items that it will have. Where those run out, each further one
        has another label on the items that have the fewest.
        """
        allocation, depth = self.empty_allocation, self.best_depth
        if self.items_for_sale:
            rate = float(item_worth(depth, self.noise_share) / self.prices.cost(1, depth))
            *_, allocation = (
                allocation,
                *self._deepened(allocation, money, rate * float(self.prices.label)),
            )
            left = money - self.cost(allocation)
            depth = max(1, min(depth, (left - self.prices.item) // self.prices.label))
            allocation = replace(allocation, new=self.allocation_at_depth(depth, left).new)
        yield allocation
        if allocation.new_items in (0, self.items_for_sale):
            yield from self._deepened(allocation, money, 0.0)

    def cheapest_allocation(self, effective_items: float) -> Allocation | None:
        """The cheapest that is worth this much, or None if all for sale is worth less."""
        low, high = Fraction(0), self.prices.cost(1, self.best_depth)
        before = -1.0
        if self.effective_items(self.empty_allocation) >= effective_items:
            return self.empty_allocation
        while (reached := self.effective_items(self.best_allocation(high))) < effective_items:
            if reached == before:
                return None
            low, high, before = high, 4 * high, reached
        while high - low > max(self.prices.label / 2, high / 100_000):
            middle = (low + high) / 2
            enough = self.effective_items(self.best_allocation(middle)) >= effective_items
            low, high = (low, middle) if enough else (middle, high)
        return self.best_allocation(high)

    def _deepened(
        self, allocation: Allocation, money: Fraction, least_gain: float
    ) -> Iterator[Allocation]:
        """Rounds of one more label on the shallowest items, while a label adds over that much."""
        labels = (money - self.cost(allocation)) // self.prices.label
        while labels and (depth := min(allocation.owned + allocation.new)) < self.max_depth:
            if self._label_gains[depth] <= least_gain + 1e-12:
                return
            on_new = min(labels, allocation.new[depth])
            on_owned = min(labels - on_new, allocation.owned[depth])
            labels -= on_new + on_owned
            allocation = Allocation(
                allocation.owned + Counter({depth: -on_owned, depth + 1: on_owned}),
                allocation.new + Counter({depth: -on_new, depth + 1: on_new}),
                allocation.extra_labels + on_owned,
            )
            yield allocation

    @cached_property
    def _label_gains(self) -> np.ndarray:
        """Entry k is what one more label adds to an item that has k."""
        return np.diff(item_worth(np.arange(self.max_depth + 1), self.noise_share))
