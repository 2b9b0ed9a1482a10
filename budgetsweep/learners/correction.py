"""This module learns from people's labels how to correct a machine's."""

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import MachineLabels
from budgetsweep.learners.ridge import RidgeClassifier, RidgeSolver
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

MIN_TRAINING_ITEMS = 20
"""With fewer labelled items than this, no model is fitted."""


class MachineLabelCorrection:
    """A correction estimates P(a person's label | the machine's label and confidence).

    It is a ridge classifier, fitted on items that have both kinds of label. With fewer than
    `MIN_TRAINING_ITEMS` of those, it predicts the classes' shares for every item.

    Args:
        data: A dataset with machine labels.
        rows: The items to learn from. Those that a model chose for labelling are left out, since
            they are no random sample.
        counts: People's labels for `rows`, as rows × classes. The default is the data's.

    Attributes:
        rows: The items that were not left out.
        held_out_log_probs: The log-probabilities of `rows`, each from a fit without that item.
    """

    def __init__(
        self, data: Annotations, rows: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        assert data.machine is not None
        if counts is None:
            counts = data.counts[rows]
        is_random = ~data.is_chosen[rows]
        counts = counts[is_random]
        self.rows = rows[is_random]
        machine = data.machine.take(self.rows)
        self._classes = counts.shape[1]
        self._log_prior = log_prior(label_shares(counts))
        self._sorted_confidences = np.sort(machine.confidence[np.isfinite(machine.confidence)])
        self._classifier: RidgeClassifier | None = None
        self.held_out_log_probs = np.tile(self._log_prior, (len(counts), 1))
        labelled = np.flatnonzero(machine.known)
        if len(labelled) >= MIN_TRAINING_ITEMS:
            solver = RidgeSolver(self._features(machine)[labelled], groups=labelled)
            self._classifier = solver.fit(label_shares(counts[labelled]))
            self.held_out_log_probs[labelled] = self._classifier.held_out_log_probs

    def log_probabilities(self, machine: MachineLabels) -> np.ndarray:
        """Predict what a person would answer, given a machine annotator's label and its confidence.

        Args:
            machine: The machine's labels for any items.

        Returns:
            Items × classes of log-probabilities. An item without a machine label gets the classes'
            shares among people's labels, and so do all if there were too few items to fit on.
        """
        log_probs = np.tile(self._log_prior, (len(machine.label), 1))
        if self._classifier:
            features = self._features(machine)[machine.known]
            log_probs[machine.known] = self._classifier.predict(features)
        return log_probs

    def targets(self, machine: MachineLabels) -> np.ndarray:
        """Turn a machine annotator's labels into probabilities of a person's answer, as targets.

        Args:
            machine: The machine's labels for any items.

        Returns:
            Items × classes, with zeros for an item without a machine label.
        """
        return np.exp(self.log_probabilities(machine)) * machine.known[:, None]

    def _features(self, machine: MachineLabels) -> np.ndarray:
        """Encode a machine annotator's labels as inputs for the classifier that corrects them.

        Args:
            machine: Its label and confidence for each item.

        Returns:
            Items × 1 × (2 · classes): the one-hot label, and then that times the confidence's rank
            among the training items', from -1 to 1.
        """
        one_hot = np.eye(self._classes)[machine.label]
        ranks = self._confidence_ranks(machine.confidence)
        return np.hstack([one_hot, one_hot * ranks[:, None]]).astype(np.float32)[:, None]

    def _confidence_ranks(self, confidence: np.ndarray) -> np.ndarray:
        """Rank a machine annotator's confidences among those that the correction was fitted on.

        Ranks make the correction work for a confidence on any scale.

        Args:
            confidence: A value for each item, or NaN where there is none.

        Returns:
            For each item, a mid-rank from -1 (below all) to 1 (above all). It is 0 where the
            confidence is not finite, and everywhere if the training items had none.
        """
        reference = self._sorted_confidences
        if not len(reference):
            return np.zeros(len(confidence))
        below = np.searchsorted(reference, confidence)
        at_or_below = np.searchsorted(reference, confidence, side="right")
        return np.where(np.isfinite(confidence), (below + at_or_below) / len(reference) - 1, 0)
