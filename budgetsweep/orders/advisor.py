"""Answering any number of requests from one body of evidence."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from budgetsweep.learners.fits import Fit
from budgetsweep.orders.curve import FORECAST_ERRORS, Curve, ForecastErrorModel
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.fine_tuning import NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_evidence import MachineEvidence
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import label_shares


@dataclass(eq=False)
class Advisor:
    """The fields are those of `Curve`."""

    evidence: Evidence
    error_model: ForecastErrorModel = FORECAST_ERRORS
    fine_tuning: FineTuningGain = NO_FINE_TUNING
    optimism: Callable[[Goal], float] = lambda _: 0.0
    _curves: dict[Goal, Curve] = field(default_factory=dict, init=False)

    def curve(self, goal: Goal) -> Curve:
        if goal not in self._curves:
            model = self.error_model, self.fine_tuning, self.optimism(goal)
            self._curves[goal] = Curve(self.evidence, goal, *model)
        return self._curves[goal]

    def decide(self, request: OrderRequest, machine: MachineEvidence | None = None) -> Decision:
        curve = self.curve(request.resolve_goal(self.evidence.data))
        return Decision(curve, request, self._rival if request.detect else None, machine)

    @cached_property
    def _rival(self) -> np.ndarray:
        """The `log_probs` of a model unlike any encoder, which a test set is sized against."""
        from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import

        data, split = self.evidence.data, self.evidence.split
        train, held = np.flatnonzero(split.trainable), np.flatnonzero(~split.trainable)
        found = TfIdf(data).cross_predict(
            Fit(train, label_shares(data.tallies[train], data.questions), held)
        )
        return found[np.argsort(np.append(train, held))[self.evidence.rows]]
