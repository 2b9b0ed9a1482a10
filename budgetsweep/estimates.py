"""This module defines `Estimate`, the one type for a number with its 95% interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """An estimate is a number with its 95% interval. Its fields are also its keys in JSON.

    Attributes:
        estimate: The best guess.
        low: The lower end of the interval.
        high: The upper end of the interval.
    """

    estimate: float
    low: float
    high: float

    @classmethod
    def from_bootstrap(cls, values: np.ndarray) -> Self:
        """Build an estimate from a bootstrap, with the percentile interval.

        Args:
            values: The value on the data as it is, followed by its resamples.

        Returns:
            The first value, with the range that holds the middle 95% of all values.
        """
        low, high = np.quantile(values, [0.025, 0.975])
        return cls(float(values[0]), float(low), float(high))

    def describe(self, number_format: str = "z.3f") -> str:
        """Write the estimate and its interval for a sentence or a table.

        Args:
            number_format: The format of each number. The default has three decimals, and no minus
                sign on a number that rounds to zero.

        Returns:
            The estimate, followed by the ends of its 95% interval in brackets.

        Examples:
            >>> Estimate(0.25, 0.1, 0.4).describe(".0%")
            '25% (10% to 40%)'
        """
        estimate, low, high = (format(value, number_format) for value in vars(self).values())
        return f"{estimate} ({low} to {high})"
