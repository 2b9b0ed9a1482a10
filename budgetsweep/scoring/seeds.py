"""This module averages over seeds so that every test item counts equally.

Each seed tests one fold, and folds can differ greatly in size.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit


def seed_weights(item: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """Weight each seed by the items that it tests. Seeds that test the same item share its weight.

    Args:
        item: For each observation, which is one test item under one seed, the number of its item or
            of its group of items.
        seed: Each observation's seed.

    Returns:
        A weight per seed, in rising order of the seeds and with a mean of 1.
    """
    _, seed = np.unique(seed, return_inverse=True)
    _, item = np.unique(item, return_inverse=True)
    seeds = seed.max() + 1
    seeds_per_item = np.bincount(np.unique(item * seeds + seed) // seeds)
    weights = np.bincount(seed, 1 / seeds_per_item[item])
    return weights / weights.mean()


def mean_over_seeds(
    rows: pd.DataFrame, by: str | list[str], columns: Sequence[str]
) -> pd.DataFrame:
    """Average columns within groups of fits, weighted by the `weight` column and skipping NaN.

    Args:
        rows: Rows of results, one per fit, each with the `weight` of its seed.
        by: The column to group by, which sorts the groups, or a list of columns, which leaves them
            in the order in which they first appear.
        columns: The columns to average.

    Returns:
        The means, with a row per group.
    """
    is_one_column = isinstance(by, str)
    keys = [rows[by]] if isinstance(by, str) else [rows[name] for name in by]
    values = rows[list(columns)].astype(float)

    def weighted_sums(table: pd.DataFrame) -> pd.DataFrame:
        """Sum each column within each group, with the rows' weights."""
        return table.mul(rows.weight, axis=0).groupby(keys, sort=is_one_column).sum()

    return weighted_sums(values) / weighted_sums(values.notna())


def curve_over_k(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Compute a measure's mean at each number of labels per item, with its spread over seeds.

    Args:
        rows: The results of one way of training, with a row per k and seed and the columns `k` and
            `weight`.
        measure: The column to average.

    Returns:
        Indexed by k: the weighted `mean`, its standard `error` over seeds, and the `margin`, which
        is the half-width of a 95% t interval. The last two are NaN with one seed.
    """
    mean = mean_over_seeds(rows, "k", [measure])[measure]
    deviations = ((rows[measure] - rows.k.map(mean)) * rows.weight).groupby(rows.k)
    error = deviations.sem()
    margin = stdtrit(deviations.count() - 1, 0.975) * error
    return pd.DataFrame({"mean": mean, "error": error, "margin": margin})
