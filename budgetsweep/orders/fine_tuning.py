"""What fine-tuning adds to the probe that it starts from.

A pilot cannot show it, since a fine-tune is level with its probe until it has more labels than a
pilot has. `experiments.ground_truth.exported_tables` sets these numbers on real purchases.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FineTuningGain:
    nats: float = 0.05
    """What it comes to with very many items."""
    from_items: float = 1_100
    """Effective items, under which it is nothing."""
    spread: float = 0.7
    """Its relative standard error for a new dataset."""
    is_measured: bool = False
    """Whether the evidence is of fine-tunes, and so has it already."""

    def at(self, size: np.ndarray | float, learnt_nats: float) -> np.ndarray:
        """A task of which the probe learns next to nothing has little to add to."""
        reached = 1 - np.maximum(np.asarray(size) / self.from_items, 1) ** -0.3
        return reached * min(self.nats, max(learnt_nats, 0))


FINE_TUNING = FineTuningGain()
NO_FINE_TUNING = FineTuningGain(nats=0)
