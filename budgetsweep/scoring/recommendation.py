"""Which budget to buy: the cheapest that nothing beats, and the cheapest shown to be enough."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.estimates import Estimate
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import (
    Differences,
    compare_arms,
    difference_margins,
    score_margins,
)
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.scores import ArmScores, score_arms
from budgetsweep.scoring.wording import (
    PrintableAnswer,
    describe_arm_with_cost,
    describe_score,
    describe_training,
    few_seeds_notes,
    format_cost,
    format_percent,
    how_to_narrow,
    metric_name,
    prior_note,
)

_ROUNDING = 1e-12
_MOST_TOLERANCES = 5
"""A choice that could lose more than this many tolerances is no choice."""


@dataclass(frozen=True)
class Recommendation(PrintableAnswer):
    """The advice for one dataset, model and metric. The numbers describe `recommended`."""

    dataset: str
    model: str
    metric: str
    tolerance: float
    currency: str = ""
    recommended: Arm | None = None
    """The cheapest budget that no other beats significantly and by more than the tolerance."""
    safe: Arm | None = None
    """The cheapest budget shown to be within tolerance of every dearer one."""
    dearest: Arm | None = None
    """The dearest budget that was compared, and that the saving is measured against."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    could_lose: float | None = None
    """The most by which any other arm could be better, at 95% confidence."""
    saving: float | None = None
    saving_share: float | None = None
    beats_prior: bool | None = None
    """Whether any model is shown to be better than always predicting the class prior."""
    still_improving: bool = False
    notes: tuple[str, ...] = ()
    secondary: bool = False
    """Whether an order or a search's winner is the answer, and this only a comparison."""

    @property
    def expected(self) -> Estimate | None:
        """The expected score is `estimate`, `low` and `high` as one value, if there are any."""
        if self.estimate is None or self.low is None or self.high is None:
            return None
        return Estimate(self.estimate, self.low, self.high)

    @property
    def sentence(self) -> str:
        arm = self.recommended
        if arm is None or self.expected is None:
            return " ".join(("No budget can be recommended.", *self.notes))
        if not self.beats_prior:
            return (
                f"No model is shown to beat the class prior on {metric_name(self.metric)}, so fix "
                "the model or the task before paying for labels."
            )
        budget, how = (
            describe_arm_with_cost(arm, self.currency),
            describe_training(arm.strategy, arm.recipe),
        )
        score = describe_score(self.metric, self.expected)
        if self.saving and not self._is_bounded:
            return (
                "The pilot is too noisy to choose among the budgets tried. The cheapest that "
                f"nothing clearly beats is {budget}, trained on {how}, with {score}; a dearer one "
                "could be much better."
            )
        if self.secondary:
            text = (
                f"The cheapest that nothing clearly beats is {budget}, trained on {how}: {score}."
            )
        else:
            text = f"Buy {budget} and train on {how}: expect {score}."
        if self.dearest and self.saving and self.saving_share:
            text += (
                f" That saves {format_cost(self.saving, self.currency)} "
                f"({format_percent(self.saving_share)}) "
                f"against {self.dearest.describe()}, and gives up at most {self.could_lose:.3f}."
            )
        return text

    @property
    def _is_bounded(self) -> bool:
        """Whether `could_lose` is small enough to act on, and fits inside the metric's range."""
        loss, metric = self.could_lose or 0.0, FIT_METRICS[self.metric]
        limit = _MOST_TOLERANCES * max(self.tolerance, metric.tolerance)
        return loss <= min(limit, metric.headroom(self.estimate or 0.0))

    def to_json(self) -> dict[str, Any]:
        """An entry of `recommendations` in summary.json."""
        return asdict(self) | {"notes": list(self.notes), "sentence": self.sentence}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(entry)


def recommend(
    arms: Sequence[Arm],
    observations: Observations,
    metric: str,
    *,
    dataset: str,
    model: str,
    tolerance: float,
    currency: str = "",
    cost_cap: float | None = None,
) -> Recommendation:
    """Compare all arms that cost at most `cost_cap`. Arms of equal cost are one budget."""
    _check_question(metric, tolerance)
    definition = FIT_METRICS[metric]
    blank = Recommendation(dataset, model, metric, float(tolerance), currency)
    rows, notes = _usable_arms(arms, observations)
    if cost_cap is not None and len(rows):
        cheapest = min(arms[row].cost for row in rows)
        rows = rows[[_is_within_cap(arms[row].cost, cost_cap) for row in rows]]
        if not len(rows):
            notes.append(
                f"The cheapest budget tried costs {format_cost(cheapest, currency)}, above the "
                "cap of "
                f"{format_cost(cost_cap, currency)}. Raise the cap, or try fewer items."
            )
    if not len(rows):
        return replace(blank, notes=tuple(notes))

    arms = [arms[row] for row in rows]
    with_prior = score_arms(observations.select_arms(rows), metric, with_prior=True)
    scores = with_prior.take(np.arange(len(arms)))
    differences = compare_arms(scores, definition.higher_is_better)
    groups = _group_by_cost(np.array([arm.cost for arm in arms]), differences.gain)
    chosen = _first_unbeaten(groups, differences, tolerance)
    # With one seed the intervals rest on a guess at training noise, which shows nothing.
    learns = _beats_prior(with_prior, metric)
    safe = _first_safe(groups, differences, tolerance) if scores.seeds > 1 and learns else None
    dearest = arms[groups[-1][0]]
    saving = float(dearest.cost - arms[chosen].cost)
    estimate, margin = scores.estimate[chosen], score_margins(scores)[chosen]
    worst = estimate - definition.sign * margin
    advice = replace(
        blank,
        recommended=arms[chosen],
        safe=None if safe is None else arms[safe],
        dearest=dearest,
        estimate=float(estimate),
        low=definition.clip(estimate - margin),
        high=definition.clip(estimate + margin),
        could_lose=float(np.clip(differences.high[:, chosen].max(), 0, definition.headroom(worst))),
        saving=saving,
        saving_share=saving / float(dearest.cost) if saving else 0.0,
        beats_prior=learns,
        still_improving=learns and _still_improving(arms, groups, differences, tolerance),
    )
    chosen_and_prior = with_prior.take(np.array([chosen, len(arms)]))
    if learns and not _beats_prior(chosen_and_prior, metric):
        notes.append("Another model is shown to beat the class prior, but this budget's is not.")
    return replace(advice, notes=(*_notes(advice, len(groups), scores.seeds), *notes))


def _check_question(metric: str, tolerance: float) -> None:
    if metric not in FIT_METRICS:
        raise InputError(
            f'Budgets cannot be compared on "{metric}".{did_you_mean(metric, FIT_METRICS)} '
            f"Use a score against the reference: {', '.join(FIT_METRICS)}."
        )
    if not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance must be a number from 0 up, not {tolerance!r}.")


def _usable_arms(arms: Sequence[Arm], observations: Observations) -> tuple[np.ndarray, list[str]]:
    """The arms whose scores are all finite, and a note on the others."""
    if len(arms) != len(observations.values):
        raise ValueError(f"{len(arms)} arms, but observations of {len(observations.values)}")
    finite = np.isfinite(observations.values).all(axis=1)
    notes = []
    if not finite.all():
        example = arms[int(finite.argmin())]
        notes.append(
            f"{(~finite).sum()} of {len(arms)} configurations are left out because training "
            f"diverged, such as {example.describe()} with {example.recipe}. Lower the rate."
        )
    return np.flatnonzero(finite), notes


def _is_within_cap(cost: float, cap: float) -> bool:
    return cost <= cap * (1 + 1e-9)


def _group_by_cost(costs: np.ndarray, gain: np.ndarray) -> list[list[int]]:
    """Arms grouped by equal cost, cheapest first, and the best first within each group."""
    groups: list[list[int]] = []
    for arm in np.argsort(costs, kind="stable").tolist():
        if groups and _is_within_cap(costs[arm], costs[groups[-1][0]]):
            groups[-1].append(arm)
        else:
            groups.append([arm])
    return [sorted(group, key=lambda arm: (-round(gain[arm, 0], 12), arm)) for group in groups]


def _beats(differences: Differences, tolerance: float) -> np.ndarray:
    """Entry [a, b]: a is better than b, both significantly and by more than the tolerance."""
    return (differences.low > _ROUNDING) & (differences.gain > tolerance + _ROUNDING)


def _first_unbeaten(groups: list[list[int]], differences: Differences, tolerance: float) -> int:
    """The best arm of the cheapest budget that none beats. The best of all always qualifies."""
    beaten_by = _beats(differences, tolerance).T
    return next(group[0] for group in groups if not beaten_by[group[0]].any())


def _first_safe(groups: list[list[int]], differences: Differences, tolerance: float) -> int | None:
    """The best arm of the cheapest budget shown to be within tolerance of all dearer arms."""
    high = differences.high
    for number, (arm, *_) in enumerate(groups[:-1]):
        dearer = [other for group in groups[number + 1 :] for other in group]
        # Past a peak, matching the dearer budgets is not enough: a cheaper one is better.
        shortfall = max(high[dearer, arm].max(), differences.gain[:, arm].max())
        if shortfall <= tolerance + _ROUNDING:
            return arm
    return None


def _beats_prior(with_prior: ArmScores, metric: str) -> bool:
    """Whether any arm is shown to be better than the last row, the class prior."""
    arms = len(with_prior.per_seed) - 1
    gain = with_prior.estimate[:arms] - with_prior.estimate[arms]
    margin = difference_margins(with_prior, np.arange(arms), np.full(arms, arms))
    return bool((FIT_METRICS[metric].sign * gain > margin + _ROUNDING).any())


def _still_improving(
    arms: Sequence[Arm], groups: list[list[int]], differences: Differences, tolerance: float
) -> bool:
    """Whether the last doubling of the labels clearly gained half the tolerance or more."""
    *cheaper, last = (group[0] for group in groups)
    if not cheaper:
        return False
    # On a fine grid the last step alone is too small to show anything.
    earlier = [arm for arm in cheaper if arms[arm].labels <= 0.55 * arms[last].labels] or cheaper
    before = max(earlier, key=lambda arm: differences.gain[arm, last])
    on_top = differences.gain[:, last].max() <= tolerance
    return bool(on_top and _beats(differences, tolerance / 2)[last, before])


def _notes(advice: Recommendation, budgets: int, seeds: int) -> list[str]:
    chosen, safe, dearest = advice.recommended, advice.safe, advice.dearest
    assert chosen is not None and dearest is not None
    name, notes = metric_name(advice.metric), []
    if not advice.beats_prior:
        return [prior_note(advice.metric, seeds), *few_seeds_notes(seeds)]
    if budgets == 1:
        notes.append("Only one budget was tried, so there is nothing to compare it with.")
    elif safe is None and advice.saving:
        fits = (advice.could_lose or 0) <= FIT_METRICS[advice.metric].headroom(advice.estimate or 0)
        notes.append(
            f"The pilot cannot tell whether a dearer budget is better: none clearly is, but one "
            f"could be{f' by up to {advice.could_lose:.3f}' * fits}, and no budget below the "
            f"dearest is shown to be within {advice.tolerance:g} of it. {how_to_narrow(seeds)}"
        )
    elif safe is not None and safe != chosen:
        notes.append(
            f"The pilot cannot tell {chosen.describe()} from "
            f"{describe_arm_with_cost(safe, advice.currency)}, "
            f"trained on {describe_training(safe.strategy, safe.recipe)}. That is the safe "
            "choice: it is "
            f"shown to be within {advice.tolerance:g} of every dearer budget. "
            f"{how_to_narrow(seeds)}"
        )
    if advice.still_improving:
        notes.append(
            f"The curve of {name} is still improving at the largest budget, "
            f"{dearest.describe()}, so a larger one may do better yet."
        )
    return notes + few_seeds_notes(seeds)
