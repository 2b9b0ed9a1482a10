"""This module forecasts what fine-tuning adds to the probe that it starts from.

A pilot cannot show it, since a fine-tune is level with its probe until it has more labels than a
pilot has. `experiments.ground_truth.exported_tables` sets these numbers on real purchases.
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

    At m effective items (the number of single-label items that would teach a model as much), the
    gain is nats · (1 − (m / from_items)^(−0.3)).

    Attributes:
        nats: What the gain comes to with very many items, where labels are as noisy as usual.
        from_items: The effective items under which it is nothing.
        relative_error: Its relative standard error for a new dataset.
        is_measured: Whether the evidence is of fine-tunes, and so has the gain in it already.
    """

    nats: float = 0.05
    from_items: float = 1_100
    relative_error: float = 0.5
    is_measured: bool = False

    def adjust_for_noise(self, noise_share: float) -> Self:
        """Scale the gain to a dataset, since fine-tuning cannot learn away annotators' noise.

        Args:
            noise_share: The part of the linear probe's error that is annotators' disagreement. It
                is cut to the range from 0.5 to 0.9.

        Returns:
            A copy whose `nats` is multiplied by (1 − `noise_share`) / 0.25. Where that lowers the
            gain, `relative_error` rises, so that the standard error in nats stays the same.
        """
        learnable_share = float(1 - np.clip(noise_share, *_MEASURED_NOISE_SHARES))
        scale = learnable_share / (1 - _USUAL_NOISE_SHARE)
        return replace(
            self, nats=self.nats * scale, relative_error=self.relative_error / min(scale, 1)
        )

    def nats_at_size(self, size: np.ndarray | float, learnt_nats: float) -> np.ndarray:
        """Forecast the cross-entropy that fine-tuning saves over a frozen encoder's linear probe.

        Args:
            size: The size of the training set in effective items (the number of single-label items
                that would teach a model as much), or an array of such sizes.
            learnt_nats: What the probe gains over the classes' shares. It caps the gain, since a
                task of which the probe learns next to nothing has little to add to.

        Returns:
            The gain in nats, in the shape of `size`. It is 0 up to `from_items`, and then rises
            towards the smaller of `nats` and `learnt_nats`.

        Examples:
            >>> gain = FineTuningGain(nats=0.05, from_items=1_000)
            >>> gain.nats_at_size(np.array([500, 10_000]), learnt_nats=0.3).round(3).tolist()
            [0.0, 0.025]
        """
        growth = np.maximum(np.asarray(size) / self.from_items, 1)
        share_reached = 1 - growth**-_GROWTH_EXPONENT
        return share_reached * min(self.nats, max(learnt_nats, 0))


FINE_TUNING = FineTuningGain()
NO_FINE_TUNING = FineTuningGain(nats=0)
