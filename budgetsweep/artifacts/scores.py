"""One model's gap over random guessing, and how sure a mean over repeated splits is."""

import numpy as np
from scipy import stats

from budgetsweep.scoring.classes import confusion_totals, resolve_gold
from budgetsweep.scoring.metrics import MACRO_F1

GAPS = ("accuracy_gap", "f1_gap")


def score(predicted: np.ndarray, counts: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    """Accuracy and macro F1, and their gaps over uniform guessing, all in points.

    Any tied class is right, for the guesser too. F1 is averaged over the classes that occur.
    """
    classes = counts.shape[1]
    right = (counts == counts.max(axis=1, keepdims=True)) / classes
    chance = right.sum(axis=1)
    hits = right.sum(axis=0)
    true = hits + np.bincount(gold, 1 - chance, classes)
    occurs = true > 0
    guessed = np.full(classes, len(gold) / classes)
    chance_f1 = MACRO_F1.class_scores(hits, guessed, true)[occurs].mean()

    gold = resolve_gold(predicted, counts, gold)
    f1_by_class = MACRO_F1.class_scores(*confusion_totals(predicted, gold, classes))
    # A class that occurs only in ties may be neither predicted nor true, and then scores 0.
    f1 = np.nan_to_num(f1_by_class[occurs]).mean()
    accuracy = np.mean(predicted == gold)
    points = 100 * np.array([accuracy, f1, accuracy - chance.mean(), f1 - chance_f1])
    return dict(zip(("accuracy", "macro_f1", *GAPS), points.tolist(), strict=True))


def corrected_variance(values: np.ndarray, test_share: float) -> float:
    """Of the mean over splits of one dataset, which overlap (Nadeau and Bengio, 2003).

    More repeats cannot bring it below what the dataset's size allows.
    """
    return float(values.var(ddof=1) * (1 / len(values) + test_share / (1 - test_share)))


def interval(values: np.ndarray, test_share: float) -> tuple[float, float]:
    """95%, for the mean."""
    half = stats.t.ppf(0.975, len(values) - 1) * np.sqrt(corrected_variance(values, test_share))
    return float(values.mean() - half), float(values.mean() + half)


def t_test(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """The paper's: two-tailed, with a pooled variance, as if all values were independent."""
    freedom = len(first) + len(second) - 2
    pooled = (len(first) * first.var() + len(second) * second.var()) / freedom
    difference = float(first.mean() - second.mean())
    t, p = _two_tailed(difference, pooled * (1 / len(first) + 1 / len(second)), freedom)
    return {"difference": difference, "t": t, "df": freedom, "p": p}


def corrected_t_test(
    first: np.ndarray, second: np.ndarray, test_shares: tuple[float, float]
) -> dict[str, float]:
    """Welch's test on the corrected variances."""
    one, other = map(corrected_variance, (first, second), test_shares)
    spread = one**2 / (len(first) - 1) + other**2 / (len(second) - 1)
    freedom = (one + other) ** 2 / spread if spread else np.nan
    t, p = _two_tailed(first.mean() - second.mean(), one + other, freedom)
    return {"corrected_t": t, "corrected_df": freedom, "corrected_p": p}


def _two_tailed(difference: float, variance: float, freedom: float) -> tuple[float, float]:
    t = difference / np.sqrt(variance) if variance > 1e-18 else np.nan
    return float(t), float(2 * stats.t.sf(abs(t), freedom))
