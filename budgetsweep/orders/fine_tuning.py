"""This module forecasts what fine-tuning adds to the probe that it starts from.

A pilot cannot show it, since a fine-tune is level with its probe until it has more labels than a
pilot has. `experiments.ground_truth.forecast_tables` checks these numbers on replayed purchases.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_USUAL_NOISE_SHARE = 0.75
_MEASURED_NOISE_SHARES = (0.5, 0.9)
"""The range of noise shares that the gain was measured on. Others count as its nearer end."""
_GROWTH_EXPONENT = 0.3


@dataclass(frozen=True)
class FineTuningGain:
    """A fine-tuning gain is the cross-entropy that fine-tuning saves over a probe, by data size.

    It is a multiple of what the probe itself has left to gain, and not a number of nats. So it is
    small where the encoder knows the task already, and fits the small losses of rare tags too.

    Attributes:
        multiple: The gain with very many items and labels that are as noisy as usual, as a multiple
            of what the probe has left to gain at `from_items`.
        from_items: The effective items (the number of single-label items that would teach a model
            as much) under which it is nothing.
        relative_error: Its relative standard error for a new dataset.
        is_measured: Whether the evidence is of fine-tunes, and so has the gain in it already.
    """

    multiple: float = 1.0
    from_items: float = 1_100
    relative_error: float = 0.2
    is_measured: bool = False

    def adjust_for_noise(self, noise_share: float) -> Self:
        """Scale the gain to a dataset, since fine-tuning cannot learn away annotators' noise.

        Args:
            noise_share: The part of the linear probe's error that is annotators' disagreement. It
                is cut to the range from 0.5 to 0.9.

        Returns:
            A copy whose `multiple` is multiplied by (1 − `noise_share`) / 0.25.
        """
        learnable_share = float(1 - np.clip(noise_share, *_MEASURED_NOISE_SHARES))
        return replace(self, multiple=self.multiple * learnable_share / (1 - _USUAL_NOISE_SHARE))

    def nats_at_size(self, size: np.ndarray | float, nats_left: float) -> np.ndarray:
        """Forecast the cross-entropy that fine-tuning saves over a frozen encoder's linear probe.

        Args:
            size: The size m of the training set in effective items, or an array of such sizes.
            nats_left: What the probe has left to gain at `from_items`.

        Returns:
            The gain in nats, in the shape of `size`. It is 0 up to `from_items`, and then
            multiple · nats_left · (1 − (m / from_items)^(−0.3)).

        Examples:
            >>> gain = FineTuningGain(multiple=2, from_items=1_000)
            >>> gain.nats_at_size(np.array([500, 10_000]), nats_left=0.03).round(3).tolist()
            [0.0, 0.03]
        """
        growth = np.maximum(np.asarray(size) / self.from_items, 1)
        return self.multiple * max(nats_left, 0) * (1 - growth**-_GROWTH_EXPONENT)


FINE_TUNING = FineTuningGain()
NO_FINE_TUNING = FineTuningGain(multiple=0)
