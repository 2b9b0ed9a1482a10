"""This module writes the caveats and warnings that the reader of a study must be told."""

import numpy as np
import pandas as pd

from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import format_count

_MAX_RAN_OUT_RATE = 0.05
"""A policy is pointed out if the pilot had too few labels for it on more of the items than this."""
_LARGE_GROUP_SHARE = 0.1
"""A group with more than this share of the items overfills a fold."""
_MAX_NAMES = 4
_HYPERPARAMETERS = [
    "learning_rate",
    "layers",
    "epochs",
    "batch_size",
    "weight_decay",
    "warmup_ratio",
    "label_smoothing",
    "dropout",
    "schedule",
    "max_length",
]


def list_caveats(study: Study, complete: bool) -> tuple[str, ...]:
    """List the caveats that travel with every piece of advice, also to those who open no report.

    Args:
        study: The scored fits of one dataset and model.
        complete: Whether the sweep has all of its fits.

    Returns:
        A sentence for each of these that applies, which may be none: policies have too few usable
        fits, training diverged, a policy without a fixed k ran out of labels on over 5% of the
        items, the fits on fewer items overfit under every way of training, a few large groups hold
        many of the items, and the sweep is incomplete.
    """
    table, compared = study.table, study.compared_rows
    caveats = []
    chosen = table[table.chosen]
    if left_out := sorted(set(chosen.policy) - set(compared.policy)):
        caveats.append(f"Not considered, for lack of usable fits: {_join_first_names(left_out)}.")
    if diverged := sorted(set(table.recipe[table.chosen & table.accuracy.isna()])):
        caveats.append(
            f"Budgets on which training diverged are left out: {_join_first_names(diverged)}."
        )
    ran_out_rates = compared[compared.k.isna()].groupby("policy").ran_out_rate.mean()
    if underpriced := ran_out_rates.index[ran_out_rates > _MAX_RAN_OUT_RATE].tolist():
        caveats.append(
            f"{_join_first_names(underpriced)} wanted more labels than the pilot has, so a real "
            "purchase would cost more than is shown. `budgetsweep forecast` estimates it for "
            "UntilLead."
        )
    subsets = compared[compared.subset != "all"]
    if subsets.groupby(["strategy", "series"]).v_information_bits.mean().max() < 0:
        caveats.append(
            "The fits on fewer items overfit, which steepens learning curves. That overstates the "
            "worth of more items, and any extrapolated score."
        )
    if caveat := _large_groups_caveat(study):
        caveats.append(caveat)
    if not complete:
        caveats.append("The sweep is incomplete, so this advice may change.")
    return tuple(caveats)


def _large_groups_caveat(study: Study) -> str | None:
    """Warn if over a fifth of the items are in a few large groups, which no split can divide.

    A group is copies of a text, or items with one `group_by` value. It is large if it has over a
    tenth of the items, and more than 5.

    Args:
        study: The scored fits of one dataset and model.

    Returns:
        The warning with its remedy, or None if large groups hold at most a fifth of the items.
    """
    sizes = np.bincount(study.groups)
    large_sizes = sizes[sizes > max(_LARGE_GROUP_SHARE * sizes.sum(), 5)]
    if large_sizes.sum() <= sizes.sum() / 5:
        return None
    remedy = "Remove the copies or group more finely"
    if study.compared_rows.seed.nunique() < 10:
        remedy += ", and use ten seeds, which test every item"
    return (
        f"{large_sizes.sum() / sizes.sum():.0%} of the items are in "
        f"{format_count(len(large_sizes), 'group')} of copies of a text, or of one group_by value, "
        f"so scores mostly show how those happen to go. {remedy}."
    )


def _join_first_names(names: list[str]) -> str:
    """Join the first four names with semicolons, and add "and others" if there are more."""
    text = "; ".join(names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        text += " and others"
    return text


def list_warnings(study: Study, best_epoch: bool) -> list[str]:
    """List the report's warnings about fits that went wrong, were left out or are out of date.

    Args:
        study: The scored fits of one dataset and model.
        best_epoch: Whether the epoch is already chosen on dev, which is then not suggested.

    Returns:
        A sentence for each of these that occurs, which may be none: fits predict one class,
        diverged, overfit or are left out of the comparison, a policy ran out of labels on over 5%
        of the items, a single epoch gave no data map, and fits are from an older algorithm.
    """
    table = study.table
    warnings = _training_warnings(table, best_epoch)
    if incomplete := [name for name in study.custom_metrics if name not in study.metrics]:
        warnings.append(
            f"Budgets are not compared on {_join_first_names(incomplete)}, since some test items "
            "have no finite score. Only a run that has a metric's function computes its scores."
        )
    if left_out := table.chosen.sum() - len(study.compared_rows):
        warnings.append(
            f"{left_out:,} points are in results.csv but not in curves or advice, which compare "
            "budgets only on the seeds that all of them have usable fits for."
        )
    ran_out_rates = table.groupby("policy").ran_out_rate.mean()
    if len(table) and ran_out_rates.max() > _MAX_RAN_OUT_RATE:
        warnings.append(
            f"The pilot has too few labels for {ran_out_rates.idxmax()} on "
            f"{ran_out_rates.max():.0%} of the items. They keep what they have, and only that is "
            "charged."
        )
    if (table.epochs == 1).any() and not study.dynamics:
        warnings.append(
            "One epoch cannot give a data map. Use training.epochs of 2 or more for one."
        )
    if table.superseded.any():
        warnings.append(
            f"{table.superseded.sum():,} points were trained by an older algorithm and are "
            "superseded. Run the sweep again to replace them."
        )
    return warnings


def _training_warnings(table: pd.DataFrame, best_epoch: bool) -> list[str]:
    """Write a warning each for the table's fits that collapsed, diverged or overfitted.

    A fit collapsed if it predicts one class for all held-out items. It overfitted if its
    V-information is negative, which means that it does worse than a model that sees no input.

    Args:
        table: Rows of results.csv, one per fit.
        best_epoch: Whether the epoch is already chosen on dev, which is then not suggested.

    Returns:
        Up to three sentences, each with the number of such fits, the settings that they share and a
        remedy.
    """
    against_overfitting = (
        "a lower learning rate" if best_epoch else "select.epoch: true or a lower learning rate"
    )
    problems = [
        (
            table.collapsed,
            "predicted one class for all held-out items: try another rate, or more layers",
        ),
        (table.diverged, "diverged: lower the learning rate"),
        (
            (table.v_information_bits < 0) & ~table.collapsed & ~table.diverged,
            "did worse than a model that ignores the text (negative V-information), a sign of "
            f"overfitting: try {against_overfitting}",
        ),
    ]
    warnings = []
    for is_affected, problem in problems:
        if is_affected.any():
            shared = _describe_shared_settings(table, is_affected)
            warnings.append(f"{is_affected.sum():,} of {len(table):,} points{shared} {problem}.")
    return warnings


def _describe_shared_settings(table: pd.DataFrame, is_affected: pd.Series) -> str:
    """Name the settings that set some fits apart from the others.

    Hyperparameters are asked first, the most telling one before the rest. The labels that were
    bought are named only if they rule out fits that the hyperparameters do not, since a search may
    have tried a bad rate with just one policy. A setting must rule out half of the sound fits that
    are left, or it would be blamed by chance.

    Args:
        table: Rows of results.csv.
        is_affected: A mask of the fits that went wrong.

    Returns:
        Words such as " (all with learning_rate 0.1)", or "" if nothing sets them apart.
    """
    conditions = []
    for axes in (_HYPERPARAMETERS, ["strategy", "subset", "policy"]):
        covers = [_cover(table[axis], is_affected) for axis in axes if table[axis].nunique() > 1]
        for is_inside, words in sorted(covers, key=lambda cover: cover[0].sum()):
            ruled_out = (~is_inside[table.index]).sum()
            if ruled_out and 2 * ruled_out >= (~is_affected).sum():
                conditions.append(words)
                table, is_affected = table[is_inside[table.index]], is_affected[is_inside]
    return f" (all with {' and '.join(conditions)})" if conditions else ""


def _cover(column: pd.Series, is_affected: pd.Series) -> tuple[pd.Series, str]:
    """Find the values of a setting that some fits have: an interval of numbers, or else a set.

    Returns:
        A mask of all fits with such values, and words such as "epochs 2 to 4".
    """
    values = column[is_affected]
    if pd.api.types.is_numeric_dtype(column) and values.notna().all():
        low, high = values.min(), values.max()
        words = f"{low:g}" if low == high else f"{low:g} to {high:g}"
        return column.between(low, high).fillna(False).astype(bool), f"{column.name} {words}"
    return column.isin(
        values
    ), f"{column.name} {_join_first_names(list(map(str, values.unique())))}"
