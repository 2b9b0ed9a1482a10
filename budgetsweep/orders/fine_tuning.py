"""What fine-tuning adds to the probe that it starts from.

A pilot cannot show it, since a fine-tune is level with its probe until it has more labels than a
pilot has. `experiments.ground_truth.exported_tables` sets these numbers on real purchases.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_USUAL_NOISE_SHARE = 0.75
_MEASURED_NOISE_SHARES = (0.5, 0.9)


@dataclass(frozen=True)
class FineTuningGain:
    nats: float = 0.05
    """What it comes to with very many items, where labels are as noisy as usual."""
    from_items: float = 1_100
    """Effective items, under which it is nothing."""
    relative_error: float = 0.5
    """Its relative standard error for a new dataset."""
    is_measured: bool = False
    """Whether the evidence is of fine-tunes, and so has it already."""

    def adjust_for_noise(self, noise_share: float) -> Self:
        """It can learn only the part of the probe's error that is not the annotators' noise.

        Noisier labels lower the gain, but not the doubt about it.
        """
        scale = float(1 - np.clip(noise_share, *_MEASURED_NOISE_SHARES)) / (1 - _USUAL_NOISE_SHARE)
        return replace(
            self, nats=self.nats * scale, relative_error=self.relative_error / min(scale, 1)
        )

    def nats_at_size(self, size: np.ndarray | float, learnt_nats: float) -> np.ndarray:
        """A task of which the probe learns next to nothing has little to add to."""
        reached = 1 - np.maximum(np.asarray(size) / self.from_items, 1) ** -0.3
        return reached * min(self.nats, max(learnt_nats, 0))


FINE_TUNING = FineTuningGain()
NO_FINE_TUNING = FineTuningGain(nats=0)
