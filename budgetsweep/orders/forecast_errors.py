"""This module holds the errors of a forecast that a pilot cannot show, and makes its interval.

`experiments.ground_truth.forecast_tables` sets the numbers on replayed purchases.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z_95 = 1.96
SWEEP_SHAPE_ERROR = 0.3
"""What a curve of fine-tunes adds to `Allowances.shape`. It is a judgement, since the purchases
were replayed on curves of probes."""


class GainParts(NamedTuple):
    """The parts of a gain are all that the pilot says about one purchase, in the goal's metric.

    Attributes:
        estimate: The gain on the learning curve.
        fit_std: Its standard deviation over resamples of the pilot's test items.
        left_to_gain: What the curve gains with endless items.
        new_share: The purchase's share of the effective items that there are after it.
        if_unbent: The gain on a curve that levels off later, or 0 if the pilot gives no sign of
            that.
    """

    estimate: float
    fit_std: float
    left_to_gain: float
    new_share: float
    if_unbent: float


@dataclass(frozen=True)
class Allowances:
    """Allowances widen a gain's interval by the errors that resampling the pilot does not show.

    Attributes:
        shape: The gain's relative standard error from a wrong shape of curve.
        sampling: The gain's standard deviation over the items that a very large purchase happens to
            get, as a multiple of the square root of what is left to gain.
    """

    shape: float
    sampling: float

    def sampling_std(self, parts: GainParts) -> np.ndarray:
        """Estimate how much a gain varies with the items that happen to be bought.

        Args:
            parts: What the pilot says about the purchase, or arrays for several.

        Returns:
            The standard deviation, which grows with the fourth root of the purchase's share.
        """
        return self.sampling * np.sqrt(parts.left_to_gain * np.sqrt(parts.new_share))

    def interval(self, parts: GainParts) -> tuple[np.ndarray, np.ndarray]:
        """Compute the 95% interval of a gain.

        Args:
            parts: What the pilot says about the purchase, or arrays for several.

        Returns:
            Its lower and upper end. The upper one allows for a curve that has yet to level off.
        """
        shape_std = self.shape * parts.estimate
        margin = Z_95 * np.sqrt(parts.fit_std**2 + self.sampling_std(parts) ** 2 + shape_std**2)
        # A wrong curve scales the gain, which cannot turn it into a loss. A bad sample can.
        worst_sample = -Z_95 * self.sampling_std(parts._replace(new_share=1))
        low = np.maximum(parts.estimate - margin, worst_sample)
        return low, np.maximum(parts.estimate, parts.if_unbent) + margin


USUAL_ALLOWANCES = Allowances(shape=0.1, sampling=0.04)
PER_CLASS_ALLOWANCES = Allowances(shape=0.3, sampling=0.08)
"""These are for scores that rest on the few items of rare classes: macro F1, average precision, and
accuracy over more than 10 classes."""
