"""Answering any number of requests from one body of evidence."""

from functools import cached_property

import numpy as np

from budgetsweep.learners.fits import Fit
from budgetsweep.orders.curve import FORECAST_ERRORS, Curve, ForecastErrorModel
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import shares


class Advisor:
    """`check` has the evidence of a quicker model, which this one may be behind."""

    def __init__(
        self,
        evidence: Evidence,
        errors: ForecastErrorModel = FORECAST_ERRORS,
        check: "Advisor | None" = None,
    ) -> None:
        self.evidence, self._errors, self.check = evidence, errors, check
        self._curves: dict[Goal, Curve] = {}

    def curve(self, goal: Goal) -> Curve:
        if goal not in self._curves:
            other = self.check.curve(goal) if self.check else None
            self._curves[goal] = Curve(self.evidence, goal, self._errors, other)
        return self._curves[goal]

    def decide(self, request: OrderRequest, machine: MachineEvidence | None = None) -> Decision:
        curve = self.curve(request.goal(self.evidence.data))
        return Decision(curve, request, self._rival if request.detect else None, machine)

    @cached_property
    def _rival(self) -> np.ndarray:
        """The `log_probs` of a model unlike any encoder, which a test set is sized against."""
        from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import

        data, split = self.evidence.data, self.evidence.split
        train, held = np.flatnonzero(split.trainable), np.flatnonzero(~split.trainable)
        found = TfIdf(data).cross_predict(Fit(train, shares(data.counts[train]), held))
        return found[np.argsort(np.append(train, held))[self.evidence.rows]]
