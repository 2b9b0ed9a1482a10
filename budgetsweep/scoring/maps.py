"""A study's data maps, with borders held fixed across k, and the moves between them."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from budgetsweep.scoring.cartography import REGIONS, assign_regions, count_transitions
from budgetsweep.scoring.study import Study

TRANSITION_COLUMNS = [
    *("dataset", "model", "strategy", "recipe", "comparison", "from_k", "k", "from_seed", "seed"),
    *("from_region", "to_region", "items", "share_of_moves"),
]


@dataclass(frozen=True, eq=False)
class DataMaps:
    regions: dict[int, np.ndarray] = field(default_factory=dict)
    """A row of the study's table → the region of each of its training items."""
    thresholds: dict[tuple[str, str], float] = field(default_factory=dict)
    """(strategy, recipe) → the variability above which an item is ambiguous."""
    transitions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`comparison` is `budget` from the smallest k, or `noise` between two seeds at one k."""


def compute_maps(study: Study, percentile: float, easy_confidence: float) -> DataMaps:
    dynamics = study.dynamics
    found: dict[int, np.ndarray] = {}
    thresholds, moves = {}, []

    def over_all_items(row: int) -> np.ndarray:
        spread = np.full(len(study.data), -1)
        spread[study.purchases[row].train_rows] = found[row]
        return spread

    for series, rows in study.table.loc[list(dynamics)].groupby(["strategy", "recipe"], sort=False):
        uniform = rows[rows.k.notna() & (rows.subset == "all")]
        # A percentile taken at each k would keep the regions' sizes equal and hide all movement.
        if len(uniform):
            smallest = uniform[uniform.k == uniform.k.min()]
        else:
            smallest = rows[rows.policy == rows.policy[rows.cost.idxmin()]]
        variability = np.concatenate([dynamics[row].variability for row in smallest.index])
        thresholds[series] = threshold = float(np.percentile(variability, percentile))
        found |= {
            row: assign_regions(dynamics[row], threshold, easy_confidence) for row in rows.index
        }

        row_at = dict(zip(zip(uniform.k, uniform.seed, strict=True), uniform.index, strict=True))
        ks, seeds = sorted(set(uniform.k)), sorted(set(uniform.seed))
        pairs = [("budget", (ks[0], seed), (k, seed)) for k in ks[1:] for seed in seeds]
        pairs += [("noise", (k, one), (k, two)) for k in ks for one, two in pairwise(seeds)]
        for comparison, start, end in pairs:
            if start in row_at and end in row_at:
                matrix = count_transitions(
                    over_all_items(row_at[start]), over_all_items(row_at[end])
                )
                moved = matrix.sum() - matrix.trace()
                where = (study.data.name, study.model, *series, comparison)
                where += (int(start[0]), int(end[0]), start[1], end[1])
                moves += [
                    (*where, REGIONS[i], REGIONS[j], n, n / moved if i != j and moved else np.nan)
                    for (i, j), n in np.ndenumerate(matrix)
                ]
    return DataMaps(found, thresholds, pd.DataFrame(moves, columns=TRANSITION_COLUMNS))
