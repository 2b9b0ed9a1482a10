"""This module learns from people's labels how to correct a machine's.

The correction is a logistic regression from the machine's answer and confidence to a person's
answer. Two of its parameters say how far to trust the machine, and change no label. All that could
change one have a prior at zero, so labels stay as they are unless people's clearly say otherwise.
"""

from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, item_worth
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import MachineLabels
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

MIN_TRAINING_ITEMS = 20
"""With fewer labelled items than this, no model is fitted."""

# These are the standard deviations of the parameters' normal priors, in logits.
_TRUST_SD = 3.0
_CLASS_BIAS_SD = 0.5
_TAG_BIAS_SD = 3.0
_CONFUSION_SD = 0.5
_CONFUSION_BY_CONFIDENCE_SD = 0.25
_OTHER_TAG_SD = 0.4

_FOLDS = 5


class MachineLabelCorrection:
    """A correction estimates P(a person's answer | the machine's answer and confidence).

    It is fitted on items that have both kinds of label. With fewer than `MIN_TRAINING_ITEMS` of
    those, it predicts the classes' shares for every item. With tags, each is predicted from all of
    the machine's ticks.

    Args:
        data: A dataset with machine labels.
        rows: The items to learn from. Those that a model chose for labelling are left out, since
            they are no random sample.
        counts: People's labels for `rows`, laid out as the data's `tallies`, which are the default.

    Attributes:
        rows: The items that were not left out.
    """

    def __init__(
        self, data: Annotations, rows: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        assert data.machine is not None
        if counts is None:
            counts = data.tallies[rows]
        is_random = ~data.is_chosen[rows]
        self.rows, self._counts = rows[is_random], counts[is_random]
        self._data, self._questions = data, data.questions
        self._options = counts.shape[1] // data.questions
        machine = data.machine.take(self.rows)
        self._log_prior = log_prior(label_shares(self._counts, data.questions), data.questions)
        self._sorted_confidences = np.sort(machine.confidence[np.isfinite(machine.confidence)])
        self._weights: np.ndarray | None = None
        labelled = np.flatnonzero(machine.known)
        if len(labelled) >= MIN_TRAINING_ITEMS:
            self._weights = self._fit(machine.take(labelled), self._counts[labelled])

    def log_probabilities(self, machine: MachineLabels) -> np.ndarray:
        """Predict what a person would answer, given a machine annotator's label and its confidence.

        Args:
            machine: The machine's labels for any items.

        Returns:
            Items × classes of log-probabilities, or a no and a yes column for each tag. An item
            without a machine label gets the shares among people's labels, and so do all if there
            were too few items to fit on.
        """
        log_probs = np.tile(self._log_prior, (len(machine.label), 1))
        if self._weights is not None and machine.known.any():
            features = self._features(machine.take(np.flatnonzero(machine.known)))
            log_probs[machine.known] = log_softmax(features @ self._weights, self._questions)
        return log_probs

    def targets(self, machine: MachineLabels) -> np.ndarray:
        """Turn a machine annotator's labels into probabilities of a person's answer, as targets.

        Args:
            machine: The machine's labels for any items.

        Returns:
            Items × classes, with zeros for an item without a machine label.
        """
        return np.exp(self.log_probabilities(machine)) * machine.known[:, None]

    @cached_property
    def held_out_log_probs(self) -> np.ndarray:
        """The log-probabilities of `rows`, each from a correction that was fitted without it."""
        assert self._data.machine is not None
        log_probs = np.empty(self._counts.shape)
        fold_of_row = self._data.id_hashes[self.rows] % _FOLDS
        for fold in np.unique(fold_of_row):
            is_held = fold_of_row == fold
            rest = MachineLabelCorrection(self._data, self.rows[~is_held], self._counts[~is_held])
            log_probs[is_held] = rest.log_probabilities(self._data.machine.take(self.rows[is_held]))
        return log_probs

    def _fit(self, machine: MachineLabels, counts: np.ndarray) -> np.ndarray:
        """Find the likeliest weights, given their priors and some items with both kinds of label.

        Args:
            machine: The machine's labels, of which none is missing.
            counts: People's labels on the same items.

        Returns:
            Features × outputs, for the features of `_features`.
        """
        features, outputs = self._features(machine), counts.shape[1]
        depths = counts.sum(axis=1) // self._questions
        item_weights = item_worth(np.maximum(depths, 1), UNKNOWN_NOISE_SHARE)[:, None]
        shares = label_shares(counts, self._questions)
        prior_sds = self._prior_sds(outputs)
        diagonal = np.arange(outputs)
        # The two kinds of trust add to the machine's own answer: always, and by its confidence.
        trusted_rows = np.array([diagonal, outputs + diagonal])

        def to_weights(parameters: np.ndarray) -> np.ndarray:
            """Turn parameters, which are in units of their priors, into the matrix of weights."""
            weights = parameters[2:].reshape(prior_sds.shape) * prior_sds
            weights[trusted_rows, diagonal] += _TRUST_SD * parameters[:2, None]
            return weights

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            """Return the negative log-posterior of some parameters, and its gradient."""
            log_probs = log_softmax(features @ to_weights(parameters), self._questions)
            by_weight = features.T @ (item_weights * (np.exp(log_probs) - shares))
            by_trust = _TRUST_SD * by_weight[trusted_rows, diagonal].sum(axis=1)
            loss = parameters @ parameters / 2 - (item_weights * shares * log_probs).sum()
            return loss, parameters + np.append(by_trust, by_weight * prior_sds)

        start = np.zeros(2 + prior_sds.size)
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-7)
        return to_weights(best.x)

    def _prior_sds(self, outputs: int) -> np.ndarray:
        """Return the standard deviation of each weight's prior, as features × this many outputs."""
        question = np.arange(outputs) // self._options
        is_same_question = question[:, None] == question
        is_tick = (np.arange(outputs) % self._options == 1)[:, None]
        by_answer = np.where(is_same_question, _CONFUSION_SD, _OTHER_TAG_SD * is_tick)
        by_confidence = _CONFUSION_BY_CONFIDENCE_SD * is_same_question
        bias = np.full((1, outputs), _TAG_BIAS_SD if self._data.tags else _CLASS_BIAS_SD)
        return np.vstack([by_answer, by_confidence, bias])

    def _features(self, machine: MachineLabels) -> np.ndarray:
        """Encode a machine annotator's labels as inputs for the regression that corrects them.

        Args:
            machine: Its label and confidence for some items, all of which it has labelled.

        Returns:
            A row per item: the one-hot answer to each question, then that times the confidence's
            rank among the training items' from -1 to 1, and last a 1.
        """
        one_hot = np.eye(self._options)[machine.answers].reshape(len(machine.label), -1)
        ranks = self._confidence_ranks(machine.confidence)[:, None]
        return np.hstack([one_hot, one_hot * ranks, np.ones_like(ranks)])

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
