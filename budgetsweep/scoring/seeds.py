"""Means over seeds in which every test item counts equally. Folds can differ greatly in size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit


def seed_weights(item: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """Per seed, in rising order and with mean 1. Seeds that test the same item share its weight."""
    seed = np.unique(seed, return_inverse=True)[1]
    item = np.unique(item, return_inverse=True)[1]
    seeds_per_item = np.bincount(np.unique(item * (seed.max() + 1) + seed) // (seed.max() + 1))
    weights = np.bincount(seed, 1 / seeds_per_item[item])
    return weights / weights.mean()


def mean_over_seeds(
    rows: pd.DataFrame, by: str | list[str], columns: Sequence[str]
) -> pd.DataFrame:
    """Per group of rows, the columns' means under the `weight` column."""
    keys = [rows[name] for name in ([by] if isinstance(by, str) else by)]
    values = rows[list(columns)].astype(float)
    sums, weights = (
        part.mul(rows.weight, axis=0).groupby(keys, sort=isinstance(by, str)).sum()
        for part in (values, values.notna())
    )
    return sums / weights


def curve_over_k(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """By k: the `mean`, its standard `error` over seeds, and the `margin` of a 95% interval."""
    mean = mean_over_seeds(rows, "k", [measure])[measure]
    pulls = ((rows[measure] - rows.k.map(mean)) * rows.weight).groupby(rows.k)
    margin = stdtrit(pulls.count() - 1, 0.975) * pulls.sem()
    return pd.DataFrame({"mean": mean, "error": pulls.sem(), "margin": margin})
