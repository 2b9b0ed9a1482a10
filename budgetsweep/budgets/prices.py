"""Prices, in exact arithmetic: an order must not be a rounding error over its budget."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

Money = TypeVar("Money", Fraction, float)


def exact_amount(amount: float) -> Fraction:
    """The amount as it was typed: 0.08 is eight cents, which no float is."""
    return Fraction(str(amount))


@dataclass(frozen=True)
class Prices(Generic[Money]):
    """Orders use fractions. A sweep's costs are floats, since stored searches are named by them."""

    label: Money
    item: Money

    def cost(self, items: Money | int, labels: Money | int) -> Money:
        return items * self.item + labels * self.label
