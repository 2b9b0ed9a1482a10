"""This module computes the tables that explain a study's curves, items and tags."""

from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.data.agreement import krippendorff_alpha
from budgetsweep.scoring.cartography import HARD
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import Study

SERIES_COLUMNS = ["strategy", "series"]
"""These columns tell one curve over k from another."""

_NEAR_DEAREST = 0.95
"""Costs differ a little by seed, so a fit with this share of the highest cost is of that budget."""


def accuracy_range(study: Study) -> pd.DataFrame:
    """Find the lowest and the highest mean accuracy on each curve over k.

    A curve is one way of training, on k labels for each of all the items.

    Args:
        study: The scored fits of one dataset and model.

    Returns:
        A row per strategy, recipe and measure, with the `lowest` and the `highest` mean over seeds
        and the k of each. The measure is `accuracy_at_k`, against the k test labels that were
        bought, or `accuracy`, against all of the pilot's. It is empty if there is no curve.
    """
    records = []
    for (strategy, recipe), rows in study.uniform_rows.groupby(SERIES_COLUMNS, sort=False):
        for measure in ("accuracy_at_k", "accuracy"):
            mean = mean_over_seeds(rows, "k", [measure])[measure]
            records.append(
                (strategy, recipe, measure, mean.min(), mean.idxmin(), mean.max(), mean.idxmax())
            )
    columns = ["strategy", "recipe", "measure", "lowest", "lowest_k", "highest", "highest_k"]
    return pd.DataFrame(records, columns=columns)


def decompose_gain(study: Study) -> pd.DataFrame:
    """Divide the rise of `accuracy_at_k` over k between cleaner test labels and a better model.

    `accuracy_at_k` is accuracy against the majority of the k test labels that were bought. The
    smallest k's model is scored again on the largest k's test labels. What that adds is due to
    cleaner test labels, and the rest to a better model.

    Args:
        study: The scored fits of one dataset and model. Only those with k labels on each of all the
            items are used.

    Returns:
        A row per strategy and recipe with at least two ks. It has the `gain` from `from_k` to
        `to_k`, and its parts `cleaner_labels` and `better_model`.
    """
    records = []
    for (strategy, recipe), rows in study.uniform_rows.groupby(SERIES_COLUMNS, sort=False):
        if rows.k.nunique() < 2:
            continue
        from_k, to_k = rows.k.min(), rows.k.max()
        smallest, largest = rows[rows.k == from_k], rows[rows.k == to_k]
        rescored = [
            _accuracy_on_other_labels(study, model_row, labels_row)
            for model_row, labels_row in zip(smallest.index, largest.index, strict=True)
        ]
        start = np.average(smallest.accuracy_at_k, weights=smallest.weight)
        middle = np.average(rescored, weights=smallest.weight)
        end = np.average(largest.accuracy_at_k, weights=smallest.weight)
        records.append((strategy, recipe, from_k, to_k, end - start, middle - start, end - middle))
    columns = ["strategy", "recipe", "from_k", "to_k", "gain", "cleaner_labels", "better_model"]
    return pd.DataFrame(records, columns=columns)


def _accuracy_on_other_labels(study: Study, model_row: int, labels_row: int) -> float:
    """Score one fit's predictions against the test labels that another fit's budget bought.

    Args:
        study: The scored fits of one dataset and model.
        model_row: The row in its table of the fit whose predictions are scored.
        labels_row: The row of the fit whose bought labels give the true classes, by their majority.

    Returns:
        The accuracy from 0 to 1, on the first fit's test items that the second bought a label for.
    """
    per_item = study.scores[model_row].per_item
    purchase = study.purchases[labels_row]
    is_correct = per_item["predicted"] == purchase.gold[per_item["row"]]
    return is_correct[purchase.is_labelled[per_item["row"]]].mean()


def main_series(study: Study) -> pd.DataFrame:
    """Choose the one strategy and recipe whose curve is shown where one must stand for all.

    A strategy turns labels into targets, and a recipe is a fine-tune's hyperparameters. The choice
    has the lowest mean calibrated KL divergence under the policy of the dearest fit. Where some
    were trained on label distributions, only those are considered. After a search, it is the
    winner's.

    Args:
        study: The scored fits of one dataset and model.

    Returns:
        The compared rows of results with that strategy and recipe. If any budget has k labels on
        each of all the items, only such budgets are considered and returned.
    """
    if study.search:
        rows, winner = study.compared_rows, study.search["best"]
        rows = rows[(rows.strategy == winner["strategy"]) & (rows.series == winner["recipe"])]
        if len(rows):
            return rows
    rows = study.uniform_rows if len(study.uniform_rows) else study.compared_rows
    dearest = rows[rows.policy == rows.policy[rows.cost.idxmax()]]
    means = mean_over_seeds(dearest, SERIES_COLUMNS, ["kl_nats_calibrated"]).kl_nats_calibrated
    if "distribution" in means.index:
        means = means[["distribution"]]
    strategy, series = means.idxmin()
    return rows[(rows.strategy == strategy) & (rows.series == series)]


def lowest_pvi(study: Study, count: int = 10) -> pd.DataFrame:
    """Find the hardest test items, those with the lowest pointwise V-information (PVI).

    PVI is how many bits better the model predicts an item's labels than one that sees no input. It
    is uncalibrated and against all of people's labels, at the most expensive budget of the one way
    of training that `main_series` chooses.

    Args:
        study: The scored fits of one dataset and model.
        count: The most items to return.

    Returns:
        For each item its `row` in the dataset, its mean `pvi_bits` over the seeds that tested it,
        the class that the first of them `predicted`, and the fits' `strategy` and `policy`. The
        lowest comes first.
    """
    rows = main_series(study)
    dearest = rows.loc[rows.cost.idxmax()]
    rows = rows[(rows.policy == dearest.policy) & (rows.subset == dearest.subset)]
    columns = ("row", "v_information_bits", "predicted")
    items = pd.concat(
        pd.DataFrame({column: study.scores[row].per_item[column] for column in columns})
        for row in rows.index
    )
    items = items.groupby("row").agg(
        pvi_bits=("v_information_bits", "mean"), predicted=("predicted", "first")
    )
    lowest = items.nsmallest(count, "pvi_bits").reset_index()
    return lowest.assign(strategy=dearest.strategy, policy=dearest.policy)


def tag_summary(study: Study, maps: DataMaps) -> dict[str, Any]:
    """Summarise how common, how agreed on and how learnable one tag of a multi-label task is.

    Args:
        study: The scored fits of that tag. Those that cost at least 95% of the dearest are used.
        maps: Each fit's training items, sorted into easy, ambiguous and hard ones.

    Returns:
        The `tag`, the share of labels that `ticked` it, Krippendorff's `alpha` or None, the
        calibrated `v_information_bits` by which the models beat one that sees no input, the share
        of test items on which they do worse than that (`negative_pvi`), and the share of training
        items that are `hard`, which is None without a data map.
    """
    rows = study.compared_rows
    counts = study.data.counts
    dearest = rows.index[rows.cost >= _NEAR_DEAREST * rows.cost.max()]
    pvi = np.concatenate(
        [study.scores[row].per_item["v_information_bits_calibrated"] for row in dearest]
    )
    regions = [maps.regions[row] for row in dearest if row in maps.regions]
    return {
        "tag": study.data.classes[1],
        "ticked": float(counts[:, 1].sum() / counts.sum()),
        "alpha": krippendorff_alpha(counts),
        "v_information_bits": float(pvi.mean()),
        "negative_pvi": float((pvi < 0).mean()),
        "hard": float((np.concatenate(regions) == HARD).mean()) if regions else None,
    }
