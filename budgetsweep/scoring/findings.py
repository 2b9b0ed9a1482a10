"""What a reader of one study must be told."""

import numpy as np

from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import format_count

_RAN_OUT = 0.05
_DOMINANT = 0.1
"""A group with more than this share of the items overfills a fold."""


def list_caveats(study: Study, complete: bool) -> tuple[str, ...]:
    """What must travel with every piece of advice, also to those who never open the report."""
    table, rows, found = study.table, study.compared_rows, []
    if absent := sorted(set(table.policy) - set(rows.policy)):
        found.append(f"{_some(absent)} had too few usable fits to be considered.")
    if broken := sorted(set(table.recipe[table.chosen & table.accuracy.isna()])):
        found.append(f"Budgets on which training diverged are left out: {_some(broken)}.")
    short = rows[rows.k.isna()].groupby("policy").ran_out_rate.mean()
    if underpriced := short.index[short > _RAN_OUT].tolist():
        found.append(
            f"{_some(underpriced)} wanted more labels than the pilot has, so a real purchase "
            "would cost more than is shown. `budgetsweep forecast` estimates it for UntilLead."
        )
    subsets = rows[rows.subset != "all"]
    if subsets.groupby(["strategy", "series"]).v_information_bits.mean().max() < 0:
        found.append(
            "The fits on fewer items overfit, which steepens learning curves: it flatters "
            "buying more items, and any extrapolated score."
        )
    sizes = np.sort(np.bincount(study.groups))[::-1]
    if (
        len(large := sizes[sizes > max(_DOMINANT * sizes.sum(), 5)])
        and large.sum() > sizes.sum() / 5
    ):
        found.append(
            f"{large.sum() / sizes.sum():.0%} of the items are in "
            f"{format_count(len(large), 'group')} "
            "of copies of a text, or of one group_by value, so scores mostly show how those "
            "happen to go. Remove the copies or group more finely"
            + (", and use ten seeds, which test every item." if rows.seed.nunique() < 10 else ".")
        )
    if not complete:
        found.append("The sweep is incomplete, so this advice may change.")
    return tuple(found)


def _some(names: list[str]) -> str:
    return "; ".join(names[:4]) + " and others" * (len(names) > 4)


def list_warnings(study: Study, best_epoch: bool) -> list[str]:
    table, found = study.table, []
    for flagged, problem in (
        (
            table.collapsed,
            "predict one class for all held-out items: try another rate, or more layers",
        ),
        (table.diverged, "diverged: lower the learning rate"),
        (
            table.v_information_bits < 0,
            "have negative V-information, a sign of overfitting: try "
            + ("a lower rate" if best_epoch else "select.epoch or a lower rate"),
        ),
    ):
        if flagged.any():
            where = _some(list(dict.fromkeys(table.policy[flagged])))
            found.append(f"{flagged.sum():,} of {len(table):,} points ({where}) {problem}.")
    if left_out := table.chosen.sum() - len(study.compared_rows):
        found.append(
            f"{left_out:,} points are in results.csv but not in curves or advice, which compare "
            "budgets only on the seeds that all of them have usable fits for."
        )
    if len(table) and (worst := table.groupby("policy").ran_out_rate.mean()).max() > _RAN_OUT:
        found.append(
            f"The pilot has too few labels for {worst.idxmax()} on {worst.max():.0%} of the "
            "items. They keep what they have, and only that is charged."
        )
    if (table.epochs == 1).any():
        found.append("One epoch cannot give a data map. Use training.epochs of 2 or more for one.")
    if table.superseded.any():
        found.append(
            f"{table.superseded.sum():,} points were trained by an older algorithm and are "
            "superseded. Run the sweep again to replace them."
        )
    return found
