"""Prices, in exact arithmetic: an order must not be a rounding error over its budget."""

from dataclasses import dataclass
from fractions import Fraction


def exact(amount: float) -> Fraction:
    """The amount as it was typed: 0.08 is eight cents, which no float is."""
    return Fraction(str(amount))


@dataclass(frozen=True)
class Prices:
    label: Fraction
    item: Fraction

    def of(self, items: int, labels: int) -> Fraction:
        return items * self.item + labels * self.label
