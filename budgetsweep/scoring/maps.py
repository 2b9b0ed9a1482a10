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

    A data map sorts a fit's training items into easy, ambiguous and hard ones, by the mean
    (confidence) and the standard deviation (variability) over epochs of their label's probability.

    Args:
        study: The scored fits of one dataset and model, at several numbers k of labels per item.
        percentile: Items are ambiguous above this percentile of variability, from 0 to 100. For
            each way of training, it is taken at the smallest k on all items, or without such a fit
            at the cheapest policy.
        easy_confidence: The confidence from which any other item is easy, and below which hard.

    Returns:
        Each fit's regions, the border of variability for each way of training, and a table of how
        many items change region from the smallest k to each larger one, and between seeds.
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
    """Count how items move between the easy, ambiguous and hard regions of fits' data maps.

    Each larger k is compared with the smallest under the same seed ("budget"), and each seed with
    the next at the same k ("noise"). A pair that lacks a fit is skipped.

    Args:
        study: The scored fits of one dataset and model.
        uniform: Its table's rows for one way of training, with k labels on every item.
        regions: By row of that table, each training item's index into `REGIONS`.

    Yields:
        Nine rows of transitions.csv for each pair of fits: the comparison, both ks, both seeds,
        both regions' names, the number of items, and their share of all items that changed region.
        That share is NaN if the two regions are the same, or no item moved.
    """

    def regions_of_all_items(row: int) -> np.ndarray:
        """Spread one fit's data map over all items of the dataset.

        Args:
            row: The fit's row in the study's table.

        Returns:
            For each item, its index into `REGIONS`, or -1 if the fit did not train on it.
        """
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
