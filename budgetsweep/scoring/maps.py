"""This module computes a study's data maps, and counts how items move between their regions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.scoring.cartography import REGIONS, assign_regions, count_transitions
from budgetsweep.scoring.study import Study

TRANSITION_COLUMNS = [
    "dataset",
    "model",
    "strategy",
    "recipe",
    "comparison",
    "from_k",
    "k",
    "from_seed",
    "seed",
    "from_region",
    "to_region",
    "items",
    "share_of_moves",
]


@dataclass(frozen=True, eq=False)
class DataMaps:
    """The data maps sort each fit's training items into easy, ambiguous and hard ones.

    Attributes:
        regions: For a row of the study's table, each training item's index into `REGIONS`.
        thresholds: For a strategy and a recipe, the variability above which an item is ambiguous.
        transitions: The rows of transitions.csv. Its `comparison` is `budget` for moves from the
            smallest k to a larger one, and `noise` for moves between two seeds at one k.
    """

    regions: dict[int, np.ndarray] = field(default_factory=dict)
    thresholds: dict[tuple[str, str], float] = field(default_factory=dict)
    transitions: pd.DataFrame = field(default_factory=pd.DataFrame)


def compute_maps(study: Study, percentile: float, easy_confidence: float) -> DataMaps:
    """Compute the data map of every fit that has one, with borders that are the same at every k.

    Args:
        study: The scored fits.
        percentile: Items are ambiguous above this percentile of variability, from 0 to 100. It is
            taken at the smallest budget of each strategy and recipe.
        easy_confidence: The confidence from which any other item is easy, and below which hard.

    Returns:
        The items' regions, the borders, and the moves between regions.
    """
    dynamics = study.dynamics
    regions: dict[int, np.ndarray] = {}
    thresholds = {}
    records = []
    mapped_rows = study.table.loc[list(dynamics)]
    for (strategy, recipe), rows in mapped_rows.groupby(["strategy", "recipe"], sort=False):
        uniform = rows[rows.k.notna() & (rows.subset == "all")]
        # A percentile taken at each k would keep the regions' sizes equal and hide all movement.
        if len(uniform):
            smallest = uniform[uniform.k == uniform.k.min()]
        else:
            smallest = rows[rows.policy == rows.policy[rows.cost.idxmin()]]
        variability = np.concatenate([dynamics[row].variability for row in smallest.index])
        threshold = float(np.percentile(variability, percentile))
        thresholds[strategy, recipe] = threshold
        for row in rows.index:
            regions[row] = assign_regions(dynamics[row], threshold, easy_confidence)
        series = (study.data.name, study.model, strategy, recipe)
        records += [series + record for record in _transition_records(study, uniform, regions)]
    return DataMaps(regions, thresholds, pd.DataFrame(records, columns=TRANSITION_COLUMNS))


def _transition_records(
    study: Study, uniform: pd.DataFrame, regions: dict[int, np.ndarray]
) -> Iterator[tuple[Any, ...]]:
    """Yield one curve's rows of transitions.csv, from the column `comparison` on.

    `uniform` has the curve's rows of the study. Each larger k is compared with the smallest under
    the same seed, and each seed with the next at the same k.
    """

    def regions_of_all_items(row: int) -> np.ndarray:
        """Return a region for every item of the dataset, or -1 if this fit did not train on it."""
        by_item = np.full(len(study.data), -1)
        by_item[study.purchases[row].train_rows] = regions[row]
        return by_item

    row_at = dict(zip(zip(uniform.k, uniform.seed, strict=True), uniform.index, strict=True))
    ks, seeds = sorted(set(uniform.k)), sorted(set(uniform.seed))
    pairs = [("budget", ks[0], k, seed, seed) for k in ks[1:] for seed in seeds]
    pairs += [("noise", k, k, first, second) for k in ks for first, second in pairwise(seeds)]
    for comparison, from_k, to_k, from_seed, to_seed in pairs:
        if (from_k, from_seed) not in row_at or (to_k, to_seed) not in row_at:
            continue
        matrix = count_transitions(
            regions_of_all_items(row_at[from_k, from_seed]),
            regions_of_all_items(row_at[to_k, to_seed]),
        )
        moves = matrix.sum() - matrix.trace()
        pair = (comparison, int(from_k), int(to_k), from_seed, to_seed)
        for (before, after), items in np.ndenumerate(matrix):
            share_of_moves = items / moves if before != after and moves else np.nan
            yield (*pair, REGIONS[before], REGIONS[after], items, share_of_moves)
