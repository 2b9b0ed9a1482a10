"""Correcting a machine's labels with people's."""

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.labels import MachineLabels
from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares

MIN_TRAINING_ITEMS = 20


class MachineLabelCorrection:
    """P(a person's label | the machine's label and confidence), learnt on items that have both."""

    def __init__(
        self, data: Annotations, rows: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        """From these rows, with their own labels or with `counts`. Chosen items are no sample."""
        assert data.machine is not None
        random = ~data.is_chosen[rows]
        counts, self.rows = (data.counts[rows] if counts is None else counts)[random], rows[random]
        machine = data.machine.take(self.rows)
        self._classes, self._prior = counts.shape[1], log_prior(label_shares(counts))
        self._confidences = np.sort(machine.confidence[np.isfinite(machine.confidence)])
        self._ridge = None
        self.held_out_log_probs = np.tile(self._prior, (len(counts), 1))
        """For `rows`, each without its own labels."""
        if len(rows := np.flatnonzero(machine.known)) >= MIN_TRAINING_ITEMS:
            self._ridge = RidgeSolver(self._features(machine)[rows], rows).fit(
                label_shares(counts[rows])
            )
            self.held_out_log_probs[rows] = self._ridge.held_out_log_probs

    def log_probabilities(self, machine: MachineLabels) -> np.ndarray:
        """Log-probabilities. An item without a machine label gets the classes' shares."""
        log_probs = np.tile(self._prior, (len(machine.label), 1))
        if self._ridge:
            log_probs[machine.known] = self._ridge.predict(self._features(machine)[machine.known])
        return log_probs

    def targets(self, machine: MachineLabels) -> np.ndarray:
        """Probabilities to train on, and zeros for an item without a machine label."""
        return np.exp(self.log_probabilities(machine)) * machine.known[:, None]

    def _features(self, machine: MachineLabels) -> np.ndarray:
        """The label, and the label times its confidence's rank, so that any scale will do."""
        known, own = self._confidences, machine.confidence
        rank = np.searchsorted(known, own) + np.searchsorted(known, own, side="right")
        rank = np.where(np.isfinite(own) & bool(len(known)), rank / max(len(known), 1) - 1, 0)
        said = np.eye(self._classes)[machine.label]
        return np.hstack([said, said * rank[:, None]]).astype(np.float32)[:, None]
