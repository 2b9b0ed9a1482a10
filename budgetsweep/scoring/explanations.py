"""This module computes the tables that explain a study's curves, items and tags."""

from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.scoring.agreement import krippendorff_alpha
from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import Study

SERIES_COLUMNS = ["strategy", "series"]


def accuracy_range(study: Study) -> pd.DataFrame:
    """The lowest and highest mean accuracy over k, scored both ways, each with its k."""
    records = []
    for (strategy, recipe), rows in study.uniform_rows.groupby(SERIES_COLUMNS, sort=False):
        for measure in ("accuracy_at_k", "accuracy"):
            means = mean_over_seeds(rows, "k", [measure])[measure]
            ends = means.min(), means.idxmin(), means.max(), means.idxmax()
            records.append((strategy, recipe, measure, *ends))
    columns = ["strategy", "recipe", "measure", "lowest", "lowest_k", "highest", "highest_k"]
    return pd.DataFrame(records, columns=columns)


def decompose_gain(study: Study) -> pd.DataFrame:
    """The rise of `accuracy_at_k` from the smallest k to the largest, in two parts.

    The smallest k's model is scored again on the largest k's test labels. What that adds is
    due to cleaner test labels, and the rest to a better model.
    """
    records = []
    for (strategy, recipe), rows in study.uniform_rows.groupby(SERIES_COLUMNS, sort=False):
        small, large = (rows[rows.k == k] for k in (rows.k.min(), rows.k.max()))
        if rows.k.nunique() < 2:
            continue
        rescored = []
        for first, last in zip(small.index, large.index, strict=True):
            test, purchase = study.scores[first].per_item, study.purchases[last]
            right = test["predicted"] == purchase.gold[test["row"]]
            rescored.append(right[purchase.is_labelled[test["row"]]].mean())
        start, middle, end = (
            np.average(scores, weights=small.weight)
            for scores in (small.accuracy_at_k, rescored, large.accuracy_at_k)
        )
        ks = rows.k.min(), rows.k.max()
        records.append((strategy, recipe, *ks, end - start, middle - start, end - middle))
    columns = ["strategy", "recipe", "from_k", "to_k", "gain", "cleaner_labels", "better_model"]
    return pd.DataFrame(records, columns=columns)


def main_series(study: Study) -> pd.DataFrame:
    """The curve that is shown where one must stand for all: the best on KL at its largest k."""
    rows = study.uniform_rows if len(study.uniform_rows) else study.compared_rows
    dearest = rows[rows.policy == rows.policy[rows.cost.idxmax()]]
    means = mean_over_seeds(dearest, SERIES_COLUMNS, ["kl_nats_calibrated"]).kl_nats_calibrated
    if "distribution" in means.index:
        means = means[["distribution"]]
    strategy, series = means.idxmin()
    return rows[(rows.strategy == strategy) & (rows.series == series)]


def lowest_pvi(study: Study, count: int = 10) -> pd.DataFrame:
    """The test items with the lowest PVI against the reference, at the dearest budget."""
    rows = main_series(study)
    dearest = rows.loc[rows.cost.idxmax()]
    rows = rows[(rows.policy == dearest.policy) & (rows.subset == dearest.subset)]
    names = ("row", "v_information_bits", "predicted")
    items = pd.concat(
        pd.DataFrame({name: study.scores[row].per_item[name] for name in names})
        for row in rows.index
    )
    items = items.groupby("row").agg(
        pvi_bits=("v_information_bits", "mean"), predicted=("predicted", "first")
    )
    return items.nsmallest(count, "pvi_bits").reset_index()


def tag_summary(study: Study, maps: DataMaps) -> dict[str, Any]:
    """At the dearest budget, over its seeds."""
    rows, counts = study.compared_rows, study.data.counts
    dearest = rows.index[rows.cost >= 0.95 * rows.cost.max()]
    pvi = np.concatenate(
        [study.scores[n].per_item["v_information_bits_calibrated"] for n in dearest]
    )
    regions = [maps.regions[n] for n in dearest if n in maps.regions]
    return {
        "tag": study.data.classes[1],
        "ticked": float(counts[:, 1].sum() / counts.sum()),
        "alpha": krippendorff_alpha(counts),
        "v_information_bits": float(pvi.mean()),
        "negative_pvi": float((pvi < 0).mean()),
        "hard": float((np.concatenate(regions) == REGIONS.index("hard")).mean())
        if regions
        else None,
    }
