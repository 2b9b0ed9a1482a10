"""The learning curve over effective items, and the forecasts that follow from it.

Cross-entropy = a + b·m^(−c) is fitted to all points at once, whatever their depth. The gain is
forecast apart from the level, which mostly carries the luck of the pilot's few test items.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from budgetsweep.budgets.worth import (
    UNKNOWN_NOISE_SHARE,
    effective_items,
)
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.orders.evidence import CurvePoint, Evidence
from budgetsweep.orders.exchange import simulate_exchange_rate
from budgetsweep.orders.fine_tuning import NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.noise import estimate_noise_share

MAX_CHECKED_GROWTH = 20
"""Real purchases have tested forecasts up to this many times the pilot's effective items."""
_EXPONENTS = np.linspace(0.05, 1, 20)
_EXPONENT_SPREAD = 0.1
_MOST_EVIDENCE = 2
"""Points share their items, so many say no more about c than seven do."""
_UNBENT_EXPONENT = 0.1
_UNBENT_SHARE = 0.3
"""A curve has not bent if the last doubling gave more than this share of all that was learnt."""
UNCALIBRATED_SHAPE_ERROR = 0.3
"""A judgement, for what the errors below were not set on: fine-tunes, and the other metrics."""
_FEW_CLASSES = 10
"""With more, the simulated exchange rate is as little as half of the true one."""
_Z = 1.96


@dataclass(frozen=True)
class ForecastErrorModel:
    """What the pilot cannot show. `experiments.ground_truth.calibrate` sets these."""

    exponent: float = 0.45
    """The usual c."""
    shape: float = 0.1
    """The forecast's relative error, which grows with the root of the log distance."""
    luck: float = 0.1
    """Of the items that happen to be bought, as a share of all that is left to gain."""
    counting_shape: float = 0.0
    counting_luck: float = 0.04
    """For a metric that counts right answers, whose luck goes with the root of what is left."""


FORECAST_ERRORS = ForecastErrorModel()


class Curve:
    """Sizes are effective items. `optimism` is what choosing the model added to its score."""

    def __init__(
        self,
        evidence: Evidence,
        goal: Goal,
        errors: ForecastErrorModel = FORECAST_ERRORS,
        fine_tuning: FineTuningGain = NO_FINE_TUNING,
        optimism: float = 0.0,
    ) -> None:
        self.goal, self._error_model = goal, errors
        self.evidence, fullest = evidence, evidence.largest_point
        self.noise_share = estimate_noise_share(evidence, goal)
        self.noise_share_used = (
            self.noise_share.estimate if self.noise_share else UNKNOWN_NOISE_SHARE
        )
        self.fine_tuning = (
            fine_tuning.adjust_for_noise(self.noise_share_used) if self.noise_share else fine_tuning
        )
        sizes = np.array([self.size_of(point) for point in evidence.points])
        if sizes.max() < 1.4 * sizes.min():
            raise InputError(
                "A learning curve needs fits on several numbers of items. Add some to "
                "sweep.items, or let `budgetsweep init --budget` write the config."
            )
        self.smallest_size = float(sizes.min())
        self.measured_size = self.size_of(fullest)
        self._scores = goal.scores(
            evidence.scored_subset, evidence.scored_subset.largest_point.log_probs
        )
        self._scores = self._scores - goal.sign * optimism
        losses = np.array([goal.losses(evidence, point.log_probs) for point in evidence.points])
        self._losses = goal.losses(evidence, fullest.log_probs)
        learnt = goal.losses(evidence, evidence.log_prior) - self._losses
        self.has_signal = bool(np.quantile(learnt[1:], 0.025) > 1e-6)
        """Whether these models beat the classes' shares."""
        self.learnt_nats = float(learnt[0])
        if fine_tuning.is_measured:  # the law is the probe's
            losses = losses + self.fine_tuning.nats_at_size(sizes, self.learnt_nats)[:, None]
        self._fit(sizes / self.measured_size, losses, learnt[0])
        self.exchange_rate = (
            simulate_exchange_rate(evidence.scored_subset, goal, self.noise_share_used)
            if self.has_signal
            else 1.0
        )
        """What a nat is worth in the goal's metric."""
        self._has_many_classes = (
            len(evidence.data.classes) > _FEW_CLASSES
            and goal.definition.counts_answers
            and goal.focus is None
        )
        if self._has_many_classes and self.has_signal:
            self.exchange_rate = float(
                np.clip(self._observed_rate(sizes), self.exchange_rate, 2 * self.exchange_rate)
            )

    def gain(self, start: float, end: float) -> Estimate:
        """Positive is better. No gain takes a score out of its range."""
        sign, now = self.goal.sign, self._level(start)
        gains = vars(self._unclipped_gain(start, end)).values()
        return Estimate(*(sign * (self._clip(now + sign * gain) - now) + 0.0 for gain in gains))

    def expected_score(self, start: float, end: float) -> Estimate:
        """The score after growing from `start` to `end`."""
        sign, now, gain = self.goal.sign, self._level(start), self.gain(start, end)
        unmeasured = self._unclipped_gain(*sorted((self.measured_size, start)))
        unseen = self.added_by_fine_tuning(self.measured_size) * (not self.fine_tuning.is_measured)
        errors = (
            _Z * self._scores[1:].std(),
            (unmeasured.high - unmeasured.low) / 2,
            _Z * self.fine_tuning.relative_error * unseen,
        )
        doubt = float(np.linalg.norm(errors))
        middle = now + sign * gain.estimate
        worse = middle - sign * np.hypot(doubt, gain.estimate - gain.low)
        better = middle + sign * np.hypot(doubt, gain.high - gain.estimate)
        return Estimate(*map(self._clip, (middle, *sorted((worse, better)))))

    def expected_losses(self, size: float) -> np.ndarray:
        """Cross-entropy at this size, under each weighting, taking the curve to bend as usual."""
        change = (size / self.measured_size) ** -_EXPONENTS - 1
        return self._losses + (self._usual_chances * change) @ self._heights

    def is_checked(self, size: float) -> bool:
        return bool(size <= MAX_CHECKED_GROWTH * self.measured_size)

    @staticmethod
    def find_smallest_size(
        start: float, end: float, holds: Callable[[float], bool]
    ) -> float | None:
        """The least size in this range from which a condition holds, or None."""
        if holds(start) or not holds(end):
            return start if holds(start) else None
        while end > 1.002 * start:
            middle = (start * end) ** 0.5
            start, end = (start, middle) if holds(middle) else (middle, end)
        return end

    def _observed_rate(self, sizes: np.ndarray) -> float:
        """Along the pilot's own curve. It overstates what is left once the score nears its top."""
        goal, evidence = self.goal, self.evidence
        losses, scores = (
            [of(evidence, point.log_probs)[0] for point in evidence.points]
            for of in (goal.losses, goal.scores)
        )
        return float(-np.polyfit(losses, scores, 1, w=sizes)[0])

    def _fit(self, sizes: np.ndarray, losses: np.ndarray, learnt: float) -> None:
        """Per exponent, the loss that is left to gain and how likely that exponent is."""
        weights = sizes / sizes.sum()  # the points nearest to the forecast count most
        shapes = sizes ** -_EXPONENTS[:, None]
        shapes -= (shapes @ weights)[:, None]
        self._heights = (shapes * weights) @ losses / (shapes**2 @ weights)[:, None]
        misfit = (losses[:, 0] - weights @ losses[:, 0] - self._heights[:, :1] * shapes) ** 2
        # Three points are used up by a, b and c.
        likelihood = (misfit @ weights + 1e-12) ** -min(max(len(sizes) - 3, 0) / 2, _MOST_EVIDENCE)

        def chances(usual: float) -> np.ndarray:
            # Student's t, whose tails let a curve that is clearly unusual be so.
            found = likelihood * (1 + ((_EXPONENTS - usual) / _EXPONENT_SPREAD) ** 2 / 4) ** -2.5
            return found / found.sum()

        self._chances = self._usual_chances = chances(self._error_model.exponent)
        last_doubling = self._chances @ (self._heights[:, 0] * (2**_EXPONENTS - 1))
        straight = self._chances @ _EXPONENTS < 2 * _UNBENT_EXPONENT and last_doubling > 0
        self.has_bent = bool(
            self.has_signal and last_doubling < _UNBENT_SHARE * learnt and not straight
        )
        if not self.has_bent:
            self._chances = chances(_UNBENT_EXPONENT)

    def _unclipped_gain(self, start: float, end: float) -> Estimate:
        """Forecast the gain with what fine-tuning adds, before it is cut to the metric's bounds."""
        gain = self._gain_on_curve(start, end)
        if end <= start:
            return gain
        # Where the curve has not bent, its steep part may be yet to come.
        high = gain.high if self.has_bent else max(gain.high, 2 * gain.estimate)
        added = self.added_by_fine_tuning(end) - self.added_by_fine_tuning(start)
        doubt, middle = _Z * self.fine_tuning.relative_error * added, gain.estimate + added
        below = np.hypot(gain.estimate - gain.low, doubt)
        above = np.hypot(high - gain.estimate, doubt)
        return Estimate(middle, float(middle - below), float(middle + above))

    def added_by_fine_tuning(self, size: float) -> float:
        return self.exchange_rate * float(self.fine_tuning.nats_at_size(size, self.learnt_nats))

    def gain_std(self, start: float, end: float) -> float:
        """The standard deviation of the gain between like models that grow like this."""
        return self._doubts(start)[1] * max(1 - start / end, 0) ** 0.25

    def _gain_on_curve(self, start: float, end: float) -> Estimate:
        """Forecast the gain that the fitted curve alone gives, between two sizes."""
        if end <= start:
            return Estimate(0.0, 0.0, 0.0)
        before, after = ((size / self.measured_size) ** -_EXPONENTS for size in (start, end))
        gains = self.exchange_rate * self._heights * (before - after)[:, None]
        resampled = self._chances @ gains
        estimate = max(float(resampled[0]), 0.0)
        shape, luck = self._doubts(start)
        of_curve = np.sqrt(resampled[1:].var() + self._chances @ (gains[:, 0] - resampled[0]) ** 2)
        of_shape = _Z * shape * np.sqrt(1 + np.log(end / start))
        of_both = _Z * np.hypot(of_curve, self.gain_std(start, end))
        margin = float(np.hypot(of_both, of_shape * estimate))
        # A wrong shape scales the gain, which cannot turn it into a loss; bad luck can.
        shortfall = np.hypot(of_both, estimate * of_shape / (1 + of_shape))
        low = float(max(estimate - shortfall, -_Z * luck))
        return Estimate(estimate, low, estimate + margin)

    def _doubts(self, start: float) -> tuple[float, float]:
        """Standard errors: of the shape as a share of the gain, and of a large purchase's luck."""
        errors, metric = self._error_model, self.goal.definition
        usual = np.abs(_EXPONENTS - errors.exponent).argmin()
        height = self._heights[usual, 0] * (start / self.measured_size) ** -_EXPONENTS[usual]
        left_to_gain = abs(self.exchange_rate * height)
        shape, luck = errors.shape, errors.luck * left_to_gain
        if metric.counts_answers:
            shape, luck = errors.counting_shape, errors.counting_luck * left_to_gain**0.5
        if self._has_many_classes or not metric.has_checked_forecasts:
            shape, luck = shape + UNCALIBRATED_SHAPE_ERROR, 2 * luck
        return shape, luck

    def _level(self, size: float) -> float:
        gained = self._gain_on_curve(self.measured_size, size).estimate
        gained -= self._gain_on_curve(size, self.measured_size).estimate
        if gained < 0:  # with few items, a calibrated model falls back on the classes' shares
            scored = self.evidence.scored_subset
            worst = self.goal.scores(scored, scored.log_prior)[0] - self._scores[0]
            gained = max(gained, min(self.goal.sign * worst, 0))
        gained += self.added_by_fine_tuning(size)
        gained -= self.fine_tuning.is_measured * self.added_by_fine_tuning(self.measured_size)
        return self._clip(self._scores[0] + self.goal.sign * gained)

    def _clip(self, score: float) -> float:
        return self.goal.definition.clip(score)

    def size_of(self, point: CurvePoint) -> float:
        return effective_items(point.items_by_depth, self.noise_share_used)
