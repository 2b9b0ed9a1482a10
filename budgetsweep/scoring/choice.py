"""The rules that pick an arm, given all differences between arms."""

import math
from collections.abc import Sequence

import numpy as np

from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import Differences, margins
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.scores import ArmScores

_ROUNDING = 1e-12


def check_question(metric: str, tolerance: float) -> None:
    if metric not in FIT_METRICS:
        raise InputError(
            f'Budgets cannot be compared on "{metric}".{did_you_mean(metric, FIT_METRICS)} '
            f"Use a score against the reference: {', '.join(FIT_METRICS)}."
        )
    if not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance must be a number from 0 up, not {tolerance!r}.")


def usable(arms: Sequence[Arm], observations: Observations) -> tuple[np.ndarray, list[str]]:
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


def within(cost: float, cap: float) -> bool:
    return cost <= cap * (1 + 1e-9)


def budgets(costs: np.ndarray, gain: np.ndarray) -> list[list[int]]:
    """Arms grouped by equal cost, cheapest first, and the best first within each group."""
    groups: list[list[int]] = []
    for arm in np.argsort(costs, kind="stable").tolist():
        if groups and within(costs[arm], costs[groups[-1][0]]):
            groups[-1].append(arm)
        else:
            groups.append([arm])
    return [sorted(group, key=lambda arm: (-round(gain[arm, 0], 12), arm)) for group in groups]


def beats(differences: Differences, tolerance: float) -> np.ndarray:
    """Entry [a, b]: a is better than b, both significantly and by more than the tolerance."""
    return (differences.low > _ROUNDING) & (differences.gain > tolerance + _ROUNDING)


def first_unbeaten(groups: list[list[int]], differences: Differences, tolerance: float) -> int:
    """The best arm of the cheapest budget that none beats. The best of all always qualifies."""
    beaten_by = beats(differences, tolerance).T
    return next(group[0] for group in groups if not beaten_by[group[0]].any())


def first_safe(groups: list[list[int]], differences: Differences, tolerance: float) -> int | None:
    """The best arm of the cheapest budget shown to be within tolerance of all dearer arms."""
    high = differences.high
    for number, (arm, *_) in enumerate(groups[:-1]):
        dearer = [other for group in groups[number + 1 :] for other in group]
        # Past a peak, matching the dearer budgets is not enough: a cheaper one is better.
        shortfall = max(high[dearer, arm].max(), differences.gain[:, arm].max())
        if shortfall <= tolerance + _ROUNDING:
            return arm
    return None


def beats_prior(with_prior: ArmScores, metric: str) -> bool:
    """Whether any arm is shown to be better than the last row, the class prior."""
    arms = len(with_prior.per_seed) - 1
    gain = with_prior.estimate[:arms] - with_prior.estimate[arms]
    margin = margins(with_prior, np.arange(arms), np.full(arms, arms))
    return bool((FIT_METRICS[metric].sign * gain > margin + _ROUNDING).any())
