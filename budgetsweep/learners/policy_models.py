"""This module lends a learner to labelling policies."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample


@dataclass(frozen=True)
class PolicyModels:
    """A learner, as a replay's `Models`. It is not trained unless a policy asks."""

    learner: Learner

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        bought = np.zeros_like(self.learner.data.counts)
        bought[rows] = counts
        return np.exp(
            predict_out_of_sample(
                self.learner, rows, bought * self.learner.split.trainable[:, None]
            )
        )

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not (data := self.learner.data).machine:
            raise InputError(
                f"{data.name} has no machine labels. Name their column with "
                f"{option_name('machine')}."
            )
        # Rounded, since a fit's key must not depend on the last bits of the linear algebra.
        return (
            MachineLabelCorrection(data, rows, counts)
            .targets(data.machine)
            .round(3)
            .astype(np.float32)
        )
