"""This module computes a model's gap over guessing, and how sure a mean over splits is."""

import numpy as np
from scipy import stats

from budgetsweep.scoring.classes import confusion_totals, resolve_gold
from budgetsweep.scoring.metrics import MACRO_F1

GAP_METRICS = ("accuracy_gap", "f1_gap")
_MIN_VARIANCE = 1e-18
"""A smaller variance is rounding error, and gives no t statistic."""


def score_against_chance(
    predicted: np.ndarray, counts: np.ndarray, gold: np.ndarray
) -> dict[str, float]:
    """Score predictions, and subtract what uniform guessing is expected to score.

    Any class that ties for an item's majority is right, for the guesser too. F1 is averaged over
    the classes that occur.

    Args:
        predicted: Each item's predicted class.
        counts: Items × classes: the labels.
        gold: Each item's majority class, with ties broken.

    Returns:
        `accuracy` and `macro_f1` in percent, and as `accuracy_gap` and `f1_gap` the points by which
        each exceeds guessing.

    Examples:
        >>> gold = np.array([0, 0, 1, 1])
        >>> scores = score_against_chance(np.array([0, 0, 1, 0]), np.eye(2)[gold], gold)
        >>> scores["accuracy"], scores["accuracy_gap"]
        (75.0, 25.0)
    """
    classes = counts.shape[1]
    # This is the probability that the guesser names a class, where that class is right.
    right_guess_probability = (counts == counts.max(axis=1, keepdims=True)) / classes
    chance_accuracy = right_guess_probability.sum(axis=1)
    expected_hits = right_guess_probability.sum(axis=0)
    expected_true = expected_hits + np.bincount(gold, 1 - chance_accuracy, classes)
    expected_guesses = np.full(classes, len(gold) / classes)
    occurs = expected_true > 0
    chance_f1 = MACRO_F1.class_scores(expected_hits, expected_guesses, expected_true)[occurs].mean()

    gold = resolve_gold(predicted, counts, gold)
    f1_by_class = MACRO_F1.class_scores(*confusion_totals(predicted, gold, classes))
    # A class that occurs only in ties may be neither predicted nor true, and then scores 0.
    f1 = np.nan_to_num(f1_by_class[occurs]).mean()
    accuracy = np.mean(predicted == gold)
    return {
        "accuracy": float(100 * accuracy),
        "macro_f1": float(100 * f1),
        "accuracy_gap": float(100 * (accuracy - chance_accuracy.mean())),
        "f1_gap": float(100 * (f1 - chance_f1)),
    }


def corrected_variance(values: np.ndarray, test_share: float) -> float:
    """Estimate the variance of a mean over random splits of one dataset, which overlap.

    It is s² (1 / n + test items / training items), after Nadeau and Bengio (2003). More repeats
    cannot bring it below what the dataset's size allows.

    Args:
        values: A score from each of the n splits, whose sample variance is s².
        test_share: The share of the items that a split tests on.

    Returns:
        The variance of the values' mean.
    """
    return float(values.var(ddof=1) * (1 / len(values) + test_share / (1 - test_share)))


def corrected_interval(values: np.ndarray, test_share: float) -> tuple[float, float]:
    """Compute a 95% t interval for a mean over random splits, from `corrected_variance`.

    Args:
        values: A score from each split of one dataset.
        test_share: The share of the items that a split tests on.

    Returns:
        The lower and the upper bound.
    """
    margin = stats.t.ppf(0.975, len(values) - 1) * np.sqrt(corrected_variance(values, test_share))
    return float(values.mean() - margin), float(values.mean() + margin)


def pooled_t_test(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Compare two means by Student's two-tailed t-test, as Han, Kim and Oh (2020) do.

    It pools the variances, and takes all values for independent.

    Args:
        first: One sample.
        second: The other.

    Returns:
        The first mean minus the second as `difference`, `t`, the degrees of freedom `df`, and `p`.
        Without any variance, `t` and `p` are NaN.
    """
    degrees_of_freedom = len(first) + len(second) - 2
    pooled_variance = (len(first) * first.var() + len(second) * second.var()) / degrees_of_freedom
    difference = float(first.mean() - second.mean())
    variance = pooled_variance * (1 / len(first) + 1 / len(second))
    t, p = _t_and_two_tailed_p(difference, variance, degrees_of_freedom)
    return {"difference": difference, "t": t, "df": degrees_of_freedom, "p": p}


def corrected_t_test(
    first: np.ndarray, second: np.ndarray, test_shares: tuple[float, float]
) -> dict[str, float]:
    """Compare two datasets' means over random splits by Welch's test on `corrected_variance`.

    That variance allows for the overlap between random splits of one dataset.

    Args:
        first: A score from each split of one dataset.
        second: A score from each split of the other.
        test_shares: For each of the two, the share of its items that a split tests on.

    Returns:
        `corrected_t`, the degrees of freedom `corrected_df`, and the two-tailed `corrected_p`.
        Without any variance, they are NaN.
    """
    first_variance = corrected_variance(first, test_shares[0])
    second_variance = corrected_variance(second, test_shares[1])
    variance = first_variance + second_variance
    # This is the Welch–Satterthwaite equation.
    denominator = first_variance**2 / (len(first) - 1) + second_variance**2 / (len(second) - 1)
    degrees_of_freedom = variance**2 / denominator if denominator else np.nan
    t, p = _t_and_two_tailed_p(first.mean() - second.mean(), variance, degrees_of_freedom)
    return {"corrected_t": t, "corrected_df": degrees_of_freedom, "corrected_p": p}


def _t_and_two_tailed_p(
    difference: float, variance: float, degrees_of_freedom: float
) -> tuple[float, float]:
    """Compute a difference's t statistic and its two-tailed p-value.

    Args:
        difference: The difference between two means.
        variance: The variance of that difference, which is its squared standard error.
        degrees_of_freedom: Those of the t distribution.

    Returns:
        t and p. Both are NaN unless the variance is above 1e-18.
    """
    t = difference / np.sqrt(variance) if variance > _MIN_VARIANCE else np.nan
    return float(t), float(2 * stats.t.sf(abs(t), degrees_of_freedom))
