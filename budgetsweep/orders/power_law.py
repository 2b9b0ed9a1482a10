"""This module fits the power law loss = a + b·size^(−exponent) to a learning curve's points.

A size is a number of effective items (see `budgets/worth.py`).
"""

from dataclasses import dataclass

import numpy as np

from budgetsweep.orders.fine_tuning import FineTuningGain

EXPONENT = 0.45
"""The usual exponent. With up to 10 classes, a pilot measures it too poorly to help."""
UNBENT_EXPONENT = 0.1
"""With this exponent, the loss falls in nearly a straight line over log size."""

_FITTED_EXPONENTS = np.linspace(UNBENT_EXPONENT, 0.9, 17)
_MIN_SIZE_RATIO_FOR_SHAPE = 4
"""The exponent is fitted only to points that span two doublings."""


@dataclass(frozen=True, eq=False)
class PowerLaw:
    """A power law says how much of a probe's cross-entropy more items can still remove.

    Attributes:
        exponent: How quickly the curve levels off.
        measured_size: The size that `nats_left` is for.
        nats_left: What endless items would gain from there: first on the pilot as it is, and then
            on each bootstrap resample of its test items.
    """

    exponent: float
    measured_size: float
    nats_left: np.ndarray

    def share_left(self, size: float) -> float:
        """Work out what is left to gain at a size, relative to the measured one.

        Args:
            size: The size of a training set.

        Returns:
            That gain as a share of `nats_left`. It is over 1 below the measured size.
        """
        return float((size / self.measured_size) ** -self.exponent)

    def nats_left_at(self, size: float) -> float:
        """Work out what endless items would gain from a size on.

        Args:
            size: The size of a training set.

        Returns:
            That gain in nats, on the pilot as it is.
        """
        return float(self.nats_left[0]) * self.share_left(size)


@dataclass(frozen=True, eq=False)
class MeasuredLosses:
    """Measured losses are the points of a learning curve, to which power laws are fitted.

    Attributes:
        sizes: The size of each point, which is also its weight in a fit.
        losses: The held-out cross-entropies, points × weightings of the test items. The first
            weighting is the pilot as it is, and the others are bootstrap resamples.
        measured_size: The size of the point with all of the pilot's labels.
        fine_tuning: What fine-tuning adds to a probe, and whether the losses include that.
    """

    sizes: np.ndarray
    losses: np.ndarray
    measured_size: float
    fine_tuning: FineTuningGain

    def fit(self, exponent: float) -> PowerLaw:
        """Fit a power law by weighted least squares.

        Args:
            exponent: Its exponent, which is not fitted.

        Returns:
            The power law, fitted to each weighting of the test items.
        """
        slopes = np.polyfit(self._shape(exponent), self.losses, 1, w=np.sqrt(self.sizes))[0]
        return PowerLaw(exponent, self.measured_size, slopes)

    def best_exponent(self) -> float:
        """Find the exponent whose curve is closest to the pilot's own losses.

        Returns:
            That exponent, or the usual one if the points have too few sizes to show a shape.
        """
        sizes, losses = self.sizes, self.losses[:, 0]
        if sizes.max() < _MIN_SIZE_RATIO_FOR_SHAPE * sizes.min() or len(sizes) < 3:
            return EXPONENT

        def squared_error(exponent: float) -> float:
            shape = self._shape(exponent)
            line = np.polyfit(shape, losses, 1, w=np.sqrt(sizes))
            return float(sizes @ (np.polyval(line, shape) - losses) ** 2)

        return float(min(_FITTED_EXPONENTS, key=squared_error))

    def _shape(self, exponent: float) -> np.ndarray:
        """Return the curve's height at each point, in units of what is left at the measured one."""
        shape = (self.sizes / self.measured_size) ** -exponent
        if self.fine_tuning.is_measured:
            # The power law is the probe's, and these losses are lower by what fine-tuning gained.
            left = (self.fine_tuning.from_items / self.measured_size) ** -exponent
            shape -= self.fine_tuning.nats_at_size(self.sizes, left)
        return shape
