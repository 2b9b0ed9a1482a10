"""This module keeps prices exact, so that rounding cannot put an order over its budget."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

Money = TypeVar("Money", Fraction, float)


def exact_amount(amount: float) -> Fraction:
    """Convert an amount of money to the exact decimal that was typed.

    Args:
        amount: An amount such as 0.08, which stands for eight cents although no float is that.

    Returns:
        The amount as a fraction.

    Examples:
        >>> exact_amount(0.08)
        Fraction(2, 25)
    """
    return Fraction(str(amount))


@dataclass(frozen=True)
class Prices(Generic[Money]):
    """Prices say what one label and one new item cost.

    Orders use fractions. A sweep's prices are floats, since stored searches are named by them.

    Attributes:
        label: The price of one label.
        item: The price of one new item, apart from its labels.
    """

    label: Money
    item: Money

    def cost(self, items: Money | int, labels: Money | int) -> Money:
        """Compute what a purchase costs.

        Args:
            items: The number of new items.
            labels: The number of labels, on new and owned items together.

        Returns:
            The total, in the same number type as the prices.
        """
        return items * self.item + labels * self.label
