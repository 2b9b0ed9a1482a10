"""This module forecasts scores from the learning curve over effective items.

A size is always a number of effective items: the items with one label that a training set is worth
(see `budgets/worth.py`). Cross-entropy = a + b·m^(−0.45) is fitted to the sizes m of all points at
once, whatever their labels per item. With many classes, the exponent is fitted too. The gain is
forecast apart from the score itself, whose error is mostly the sampling error of the pilot's few
test items.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, effective_items
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.orders.evidence import CurvePoint, Evidence, is_clearly_positive
from budgetsweep.orders.exchange import simulate_exchange_rate
from budgetsweep.orders.fine_tuning import NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.forecast_errors import (
    PER_CLASS_ALLOWANCES,
    USUAL_ALLOWANCES,
    Z_95,
    GainParts,
)
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.noise import estimate_noise_share
from budgetsweep.orders.power_law import EXPONENT, UNBENT_EXPONENT, MeasuredLosses

MAX_CHECKED_GROWTH = 20
"""Replayed purchases have tested forecasts up to this many times the pilot's effective items."""

_UNBENT_SHARE = 0.3
"""A curve has not bent if the last doubling gave more than this share of all that was learnt."""
_MIN_SIZE_RATIO = 1.4
"""The largest point must be this many times the size of the smallest."""
_SIZE_PRECISION = 1.002
"""A search for a size ends once its bounds are within this ratio."""
_FEW_CLASSES = 10
"""With more, the loss falls so far within a pilot that the curve's shape can be measured. The
simulated exchange rate is then as little as half of the true one."""


class Curve:
    """A learning curve forecasts a goal's score for any number of effective items.

    A size is a number of effective items (the number of single-label items that would teach a model
    as much). A point is the models that were trained on one amount of data.

    Args:
        evidence: The held-out predictions of models that were trained on parts of the pilot.
        goal: The metric to forecast, and any focus class or tags.
        extra_shape_error: A relative standard error of the gain, on top of the usual allowance.
        fine_tuning: What fine-tuning is taken to add to a probe.
        optimism: How far the pilot overstates the score because the model was chosen on it. It is
            taken off.

    Attributes:
        noise_share: The part of the model's error that is annotators' disagreement, or None if too
            few items have two labels.
        noise_share_used: Its estimate, or else a middling value. Sizes are computed with it.
        smallest_size: The size of the evidence's smallest point.
        measured_size: The size of its largest point, beyond which scores are extrapolated.
        has_signal: Whether the largest point clearly beats the classes' shares in cross-entropy.
        learnt_nats: The cross-entropy by which it beats them.
        has_bent: Whether the curve has begun to level off.
        exchange_rate: What a nat of cross-entropy is worth in the goal's metric.
        allowances: The errors of a gain that the pilot cannot show.

    Raises:
        InputError: If the points are too alike in size to give a curve.
    """

    def __init__(
        self,
        evidence: Evidence,
        goal: Goal,
        extra_shape_error: float = 0.0,
        fine_tuning: FineTuningGain = NO_FINE_TUNING,
        optimism: float = 0.0,
    ) -> None:
        self.evidence = evidence
        self.goal = goal
        self.optimism = optimism
        self.noise_share = estimate_noise_share(evidence, goal)
        if self.noise_share:
            self.noise_share_used = self.noise_share.estimate
            self.fine_tuning = fine_tuning.adjust_for_noise(self.noise_share_used)
        else:
            self.noise_share_used = UNKNOWN_NOISE_SHARE
            self.fine_tuning = fine_tuning

        sizes = np.array([self.size_of(point) for point in evidence.points])
        if sizes.max() < _MIN_SIZE_RATIO * sizes.min():
            raise InputError(
                "A learning curve needs fits on several numbers of items. Add some to "
                "sweep.items, or let `budgetsweep init --budget` write the config."
            )
        self.smallest_size = float(sizes.min())
        self.measured_size = self.size_of(evidence.largest_point)

        # Scores and losses have an entry for each weighting: the pilot's own, then its resamples.
        scored = evidence.scored_subset
        scores = goal.scores(scored, scored.largest_point.log_probs)
        self._measured_scores = scores - goal.sign * optimism
        self._measured_losses = goal.losses(evidence, evidence.largest_point.log_probs)
        learnt_nats = goal.losses(evidence, evidence.log_prior) - self._measured_losses
        self.has_signal = is_clearly_positive(learnt_nats)
        self.learnt_nats = float(learnt_nats[0])

        losses = np.array([goal.losses(evidence, point.log_probs) for point in evidence.points])
        self._has_many_classes = len(evidence.data.classes) > _FEW_CLASSES and goal.focus is None
        points = MeasuredLosses(sizes, losses, self.measured_size, self.fine_tuning)
        fitted = points.best_exponent() if self._has_many_classes else EXPONENT
        # On real data, curves level off sooner than a pilot's own exponent says.
        self._law = points.fit((fitted + EXPONENT) / 2)
        self._usual_law = points.fit(EXPONENT)
        last_doubling_nats = self._usual_law.nats_left[0] * (2**EXPONENT - 1)
        self.has_bent = bool(
            self.has_signal
            and last_doubling_nats < _UNBENT_SHARE * self.learnt_nats
            and fitted > UNBENT_EXPONENT
        )
        self._upper_law = points.fit(fitted if self.has_bent else UNBENT_EXPONENT)

        metric = goal.definition
        self.exchange_rate = self._estimate_exchange_rate(sizes)
        is_per_class = metric.counts_answers and (self._has_many_classes or not metric.per_label)
        allowances = PER_CLASS_ALLOWANCES if is_per_class else USUAL_ALLOWANCES
        self.allowances = replace(allowances, shape=allowances.shape + extra_shape_error)

    def with_fine_tuning(self, fine_tuning: FineTuningGain) -> "Curve":
        """Copy the curve, with another assumption about what fine-tuning adds to the probe.

        Args:
            fine_tuning: That gain, which is taken as it is.

        Returns:
            The copy. Its power law is not fitted again.
        """
        curve = copy(self)
        curve.fine_tuning = fine_tuning
        return curve

    def size_of(self, point: CurvePoint) -> float:
        """Count the single-label items that would teach a model as much as a point's training set.

        Args:
            point: The models that were trained on one amount of data, from this curve's evidence or
                from other evidence on the same data.

        Returns:
            The number of such effective items. An item with k labels counts as 1 / (1 − ρ + ρ/k),
            where ρ is `noise_share_used`, the part of the model's error that is annotators'
            disagreement.
        """
        return effective_items(point.items_by_depth, self.noise_share_used)

    def gain(self, start: float, end: float) -> Estimate:
        """Forecast how much the score improves when the training set grows.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it. The gain is zero unless this is larger.

        Returns:
            The gain in the goal's metric and its 95% interval, with what fine-tuning adds. Positive
            is better, and no gain takes the score out of the metric's bounds.
        """
        sign = self.goal.sign
        score = self._score_at(start)

        def clip_gain(gain: float) -> float:
            """Return a gain, cut so that adding it keeps the starting score in the metric's bounds.

            A positive gain is an improvement. Adding 0.0 turns a negative zero positive.
            """
            return sign * (self._clip_score(score + sign * gain) - score) + 0.0

        gain = self._unclipped_gain(start, end)
        return Estimate(clip_gain(gain.estimate), clip_gain(gain.low), clip_gain(gain.high))

    def expected_score(self, start: float, end: float) -> Estimate:
        """Forecast the score after the training set has grown.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it. Give `start` again for the score at that size.

        Returns:
            The score in the goal's metric, with a 95% interval that covers the errors of both the
            score at `start` and the gain. All are cut to the metric's bounds.
        """
        sign = self.goal.sign
        gain = self.gain(start, end)
        margin = self._score_margin(start)
        score = self._score_at(start) + sign * gain.estimate
        worse = score - sign * np.hypot(margin, gain.estimate - gain.low)
        better = score + sign * np.hypot(margin, gain.high - gain.estimate)
        low, high = sorted((worse, better))
        return Estimate(self._clip_score(score), self._clip_score(low), self._clip_score(high))

    def expected_losses(self, size: float) -> np.ndarray:
        """Forecast the cross-entropy at a size, without any further gain from fine-tuning.

        Args:
            size: The size of the training set, in effective items (the number of single-label items
                that would teach a model as much).

        Returns:
            A vector of losses in nats: on the pilot as it is, and then on each bootstrap resample.
        """
        return self._measured_losses + (self._law.share_left(size) - 1) * self._law.nats_left

    def gain_parts(self, start: float, end: float) -> GainParts:
        """Read a purchase off the power law, without fine-tuning and without allowances.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it, which must be no smaller.

        Returns:
            Its gain, which is never negative, and what that gain's interval is made from.
        """
        law, upper = self._law, self._upper_law
        left = self.exchange_rate * law.nats_left
        gains = left * (law.share_left(start) - law.share_left(end))
        if_unbent = 0.0
        if upper.exponent < law.exponent:
            if_unbent = self.exchange_rate * (upper.nats_left_at(start) - upper.nats_left_at(end))
        return GainParts(
            estimate=max(float(gains[0]), 0.0),
            fit_std=float(gains[1:].std()),
            left_to_gain=abs(self.exchange_rate * self._usual_law.nats_left_at(start)),
            new_share=1 - start / end,
            if_unbent=if_unbent,
        )

    def added_by_fine_tuning(self, size: float) -> float:
        """Forecast how much better a fine-tune scores than the linear probe that it starts from.

        Args:
            size: The size of the training set of both, in effective items (the number of
                single-label items that would teach a model as much).

        Returns:
            The difference in the goal's metric, where positive is better. It is 0 for a size under
            `fine_tuning.from_items`, and if fine-tuning is taken to add nothing.
        """
        nats_left = self._usual_law.nats_left_at(self.fine_tuning.from_items)
        return self.exchange_rate * float(self.fine_tuning.nats_at_size(size, nats_left))

    def gain_std(self, start: float, end: float) -> float:
        """Estimate how much a purchase's gain varies with the items that happen to be bought.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it.

        Returns:
            The gain's standard deviation in the goal's metric. It is 0 unless `end` is larger than
            `start`.
        """
        return float(self.allowances.sampling_std(self.gain_parts(start, max(start, end))))

    def is_checked(self, size: float) -> bool:
        """Say whether forecasts this far beyond the pilot have been tested on replayed purchases.

        Args:
            size: The size after a purchase, in effective items (the number of single-label items
                that would teach a model as much).

        Returns:
            Whether it is at most `MAX_CHECKED_GROWTH` (20) times the largest size that was trained
            on.
        """
        return bool(size <= MAX_CHECKED_GROWTH * self.measured_size)

    @staticmethod
    def find_smallest_size(
        start: float, end: float, holds: Callable[[float], bool]
    ) -> float | None:
        """Find the smallest size at which a condition holds, by bisection on a log scale.

        Args:
            start: The smallest size to consider, which must be positive.
            end: The largest size to consider.
            holds: The condition. Once it holds for a size, it must hold for all larger ones.

        Returns:
            That size, or one up to 0.2% above it. It is `start` if the condition holds there
            already, and None if it does not hold at `end`.

        Examples:
            >>> round(Curve.find_smallest_size(1, 1_000, lambda size: size >= 50))
            50
        """
        if holds(start):
            return start
        if not holds(end):
            return None
        while end > _SIZE_PRECISION * start:
            middle = (start * end) ** 0.5
            if holds(middle):
                end = middle
            else:
                start = middle
        return end

    def _estimate_exchange_rate(self, sizes: np.ndarray) -> float:
        """Estimate how much the goal's metric improves for each nat of cross-entropy that is saved.

        The rate is simulated. With over 10 classes, no focus class and a metric that counts right
        answers, the rate that the pilot's own scores show is used, kept between once and twice
        that.

        Args:
            sizes: The size of each of the evidence's training sets, which weights it in the pilot's
                own rate.

        Returns:
            The gain in the metric per nat, or 1 if no model clearly beats the classes' shares.
        """
        if not self.has_signal:
            return 1.0
        rate = simulate_exchange_rate(self.evidence.scored_subset, self.goal, self.noise_share_used)
        if self._has_many_classes and self.goal.definition.counts_answers:
            return float(np.clip(self._observed_exchange_rate(sizes), rate, 2 * rate))
        return rate

    def _observed_exchange_rate(self, sizes: np.ndarray) -> float:
        """Measure the score gained per nat of cross-entropy saved, over the pilot's training sizes.

        That overstates what is left to gain once the score nears its top.

        Args:
            sizes: The size of each of the evidence's training sets, which is its weight in the
                regression.

        Returns:
            Minus the slope of a straight line through their held-out scores against their losses.
        """
        goal, evidence = self.goal, self.evidence
        losses = [goal.losses(evidence, point.log_probs)[0] for point in evidence.points]
        scores = [goal.scores(evidence, point.log_probs)[0] for point in evidence.points]
        return float(-np.polyfit(losses, scores, 1, w=sizes)[0])

    def _unclipped_gain(self, start: float, end: float) -> Estimate:
        """Forecast the gain with what fine-tuning adds, before it is cut to the metric's bounds.

        The interval is widened by the doubt about fine-tuning.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it.

        Returns:
            The gain in the goal's metric with its 95% interval, where positive is better. It is 0
            unless `end` is larger than `start`.
        """
        gain = self._gain_on_curve(start, end)
        if end <= start:
            return gain
        added = self.added_by_fine_tuning(end) - self.added_by_fine_tuning(start)
        added_margin = Z_95 * self.fine_tuning.relative_error * added
        margin_below = np.hypot(gain.estimate - gain.low, added_margin)
        margin_above = np.hypot(gain.high - gain.estimate, added_margin)
        estimate = gain.estimate + added
        return Estimate(estimate, float(estimate - margin_below), float(estimate + margin_above))

    def _gain_on_curve(self, start: float, end: float) -> Estimate:
        """Forecast the gain between two sizes from the power law alone, without fine-tuning.

        Args:
            start: The size before the purchase, in effective items (the number of single-label
                items that would teach a model as much).
            end: The size after it.

        Returns:
            The gain in the goal's metric, whose estimate is never negative, and which is 0 unless
            `end` is larger than `start`. Its 95% interval covers the error of the fit, a wrong
            shape of curve, and the luck of which items are bought.
        """
        if end <= start:
            return Estimate(0.0, 0.0, 0.0)
        parts = self.gain_parts(start, end)
        low, high = self.allowances.interval(parts)
        return Estimate(parts.estimate, float(low), float(high))

    def _score_at(self, size: float) -> float:
        """Forecast the score at a size of training set, with what fine-tuning adds.

        It moves along the curve from the measured score. Going down in size, the curve stops at the
        score of a model that knows only the classes' shares.

        Args:
            size: The size, in effective items (the number of single-label items that would teach a
                model as much).

        Returns:
            The score in the goal's metric, cut to its bounds and without an interval.
        """
        measured_score = self._measured_scores[0]
        # At most one of these two is not zero.
        gain = self._gain_on_curve(self.measured_size, size).estimate
        gain -= self._gain_on_curve(size, self.measured_size).estimate
        if gain < 0:
            # With few items, a calibrated model falls back on the classes' shares.
            scored = self.evidence.scored_subset
            change_to_prior = self.goal.scores(scored, scored.log_prior)[0] - measured_score
            gain = max(gain, min(self.goal.sign * change_to_prior, 0))
        gain += self.added_by_fine_tuning(size)
        if self.fine_tuning.is_measured:
            gain -= self.added_by_fine_tuning(self.measured_size)
        return self._clip_score(measured_score + self.goal.sign * gain)

    def _score_margin(self, size: float) -> float:
        """Compute the half-width of the 95% interval of the score at a size of training set.

        It joins in quadrature the errors of the test items, of the step from the largest size that
        was trained on to this one, and of what fine-tuning adds where the evidence does not show
        that.

        Args:
            size: The size, in effective items (the number of single-label items that would teach a
                model as much).

        Returns:
            The half-width, in the goal's metric.
        """
        step = self._unclipped_gain(min(self.measured_size, size), max(self.measured_size, size))
        assumed_gain = 0.0
        if not self.fine_tuning.is_measured:
            assumed_gain = self.added_by_fine_tuning(self.measured_size)
        margins = (
            Z_95 * self._measured_scores[1:].std(),
            (step.high - step.low) / 2,
            Z_95 * self.fine_tuning.relative_error * assumed_gain,
        )
        return float(np.linalg.norm(margins))

    def _clip_score(self, score: float) -> float:
        """Return a score, cut to the bounds of the curve's metric, such as 0 and 1 for accuracy."""
        return self.goal.definition.clip(score)
