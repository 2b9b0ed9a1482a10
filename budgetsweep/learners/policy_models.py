"""This module gives a simulated labelling policy the predictions that it asks for."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample


@dataclass(frozen=True)
class PolicyModels:
    """Policy models give a simulated labelling rule the predictions that it picks items by.

    They adapt a learner to the `ReplayModels` interface.

    Attributes:
        learner: The model behind the predictions. It is not trained unless a policy asks.
    """

    learner: Learner

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Train on the labels that a simulated purchase has so far, and predict their items.

        Args:
            rows: The items' positions.
            counts: Their label counts, as rows × classes. Those of test items, and of items that
                share a group with one, are not trained on.

        Returns:
            Rows × classes of probabilities, each row from a model that did not see its labels. They
            are uniform if fewer than 20 items can be trained on.
        """
        bought = np.zeros_like(self.learner.data.counts)
        bought[rows] = counts
        trainable_counts = bought * self.learner.split.trainable[:, None]
        return np.exp(predict_out_of_sample(self.learner, rows, trainable_counts))

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Learn from some items to predict a person's label from a machine's, for all items.

        Args:
            rows: The positions of the items to learn the correction from.
            counts: The people's labels that a simulated purchase has for them, as rows × classes.

        Returns:
            All items × classes of probabilities, rounded to three decimals, with zeros for an item
            without a machine label.

        Raises:
            InputError: If the data has no machine labels.
        """
        data = self.learner.data
        if not data.machine:
            raise InputError(
                f"{data.name} has no machine labels. Name their column with "
                f"{option_name('machine')}."
            )
        targets = MachineLabelCorrection(data, rows, counts).targets(data.machine)
        # A fit's key must not depend on the last bits of the linear algebra.
        return targets.round(3).astype(np.float32)
