"""This module gives a simulated labelling policy the predictions that it asks for."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.sample_weights import predict_out_of_sample


@dataclass(frozen=True)
class PolicyModels:
    """This adapts a learner to `ReplayModels`, the interface that a policy's replay asks.

    Attributes:
        learner: The model behind the predictions. It is not trained unless a policy asks.
    """

    learner: Learner

    def predictions(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Predict some items from the labels that a policy has bought for them so far.

        Args:
            rows: The items' positions.
            counts: Their labels, as rows × classes. Those of test items are not trained on.

        Returns:
            Rows × classes of probabilities, each row from a model that did not see its labels.
        """
        bought = np.zeros_like(self.learner.data.counts)
        bought[rows] = counts
        trainable_counts = bought * self.learner.split.trainable[:, None]
        return np.exp(predict_out_of_sample(self.learner, rows, trainable_counts))

    def corrected_machine(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Correct all items' machine labels with the people's labels that a policy has bought.

        Args:
            rows: The positions of the items to learn the correction from.
            counts: Their labels by people, as rows × classes.

        Returns:
            All items × classes of probabilities, with zeros for an item without a machine label.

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
