"""The advisor answers any number of requests from one body of evidence."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from budgetsweep.learners.fits import Fit
from budgetsweep.orders.curve import Curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence
from budgetsweep.orders.fine_tuning import NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import OrderRequest
from budgetsweep.scoring.metrics import label_shares


@dataclass(eq=False)
class Advisor:
    """An advisor decides what to buy, and fits the learning curve only once for each goal.

    Attributes:
        evidence: The held-out predictions of models that were trained on parts of the pilot.
        extra_shape_error: A relative standard error of any gain, on top of the usual allowance.
        fine_tuning: What fine-tuning is taken to add to a probe.
        optimism: Gives, for a goal, how far the pilot overstates the model's score because the
            model was chosen on it.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> from budgetsweep.learners.probe import exportable_probe
        >>> from budgetsweep.orders.cross_validation import measure_learning_curve
        >>> probe = exportable_probe(bs.load("pilot.csv"), find_checkpoint("encoder"))
        >>> advisor = Advisor(measure_learning_curve(probe))
        >>> decision = advisor.decide(OrderRequest(budget=500, tolerance=0))
        >>> decision.advice.verdict, decision.advice.order.cost
        ('buy', 500.0)
    """

    evidence: Evidence
    extra_shape_error: float = 0.0
    fine_tuning: FineTuningGain = NO_FINE_TUNING
    optimism: Callable[[Goal], float] = lambda _: 0.0
    _curves: dict[Goal, Curve] = field(default_factory=dict, init=False)

    def curve(self, goal: Goal) -> Curve:
        """Fit the learning curve for a metric, or reuse the one that this advisor has cached.

        Args:
            goal: The metric to forecast, and any focus class or tags.

        Returns:
            The curve, which forecasts that metric from the size of the training set.

        Raises:
            InputError: If the evidence's training sets are too alike in size to give a curve.
        """
        if goal not in self._curves:
            self._curves[goal] = Curve(
                self.evidence, goal, self.extra_shape_error, self.fine_tuning, self.optimism(goal)
            )
        return self._curves[goal]

    def decide(self, request: OrderRequest) -> Decision:
        """Decide which labels to buy for a request, from the learning curve for its metric.

        If the request has `detect`, a test set is sized too, for which a TF-IDF model is trained
        once.

        Args:
            request: The budget, the prices and the other options.

        Returns:
            The decision, whose `advice` is the answer, still without its sentence and notes.

        Raises:
            InputError: If the options do not fit the pilot, the pilot is too small, or the test set
                takes more money or items than there are.
        """
        curve = self.curve(request.resolve_goal(self.evidence.data))
        rival_log_probs = self._tfidf_log_probs if request.detect else None
        return Decision(curve, request, rival_log_probs)

    @cached_property
    def _tfidf_log_probs(self) -> np.ndarray:
        """A TF-IDF model's held-out log-probabilities, with a row for each of `evidence.rows`.

        It is unlike any encoder, so it serves as the second model when a test set is sized. It is
        trained on first use, and predicts its own training items by cross-validation.
        """
        from budgetsweep.learners.tfidf import TfIdf  # scikit-learn is slow to import.

        data, split = self.evidence.data, self.evidence.split
        train_rows = np.flatnonzero(split.trainable)
        held_rows = np.flatnonzero(~split.trainable)
        targets = label_shares(data.tallies[train_rows], data.questions)
        log_probs = TfIdf(data).cross_predict(Fit(train_rows, targets, held_rows))
        position_of_row = np.argsort(np.append(train_rows, held_rows))
        return log_probs[position_of_row[self.evidence.rows]]
