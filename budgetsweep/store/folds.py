"""An output keeps its items' folds, so that they stay where they are when the pilot grows."""

from collections.abc import Mapping
from contextlib import suppress

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.store.migrations import folds_from_plan
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store

FOLDS_FILE = "folds.json"

Folds = dict[str, dict[str, dict[str, int]]]
"""The holdout's share → dataset → a text's digest → its fold."""


def restore_splits(
    store: Store, datasets: Mapping[str, Annotations], holdout: float
) -> dict[str, Split]:
    """Split datasets into folds, leaving each item that the output knows in its recorded fold.

    A dataset whose name has no record takes the folds of the recorded datasets that are not in
    `datasets`, since it may be one of those in a renamed file.

    Args:
        store: The output, which is not written to.
        datasets: The data, by name.
        holdout: The share of items that a search sets aside. Each share has folds of its own.

    Returns:
        Each dataset's split, by name.
    """
    recorded = _read_folds(store).get(repr(holdout), {})
    # A dataset is called after its file, and a grown file often has another name. So one that has
    # no record takes the folds of those that have left the sweep.
    departed = [folds for name, folds in recorded.items() if name not in datasets]
    inherited = {text: fold for folds in departed for text, fold in folds.items()}
    return {
        name: Split(data, holdout, recorded.get(name, inherited)) for name, data in datasets.items()
    }


def record_folds(store: Store, splits: Mapping[str, Split], holdout: float) -> None:
    """Add the items' folds to folds.json. Items that have left stay, in case they come back.

    Args:
        store: The output, whose folds.json is created or replaced.
        splits: Each dataset's split, by name.
        holdout: The share of items that those splits set aside for a search.
    """
    folds = _read_folds(store)
    recorded = folds.setdefault(repr(holdout), {})
    for name, split in splits.items():
        recorded[name] = recorded.get(name, {}) | split.fold_by_text
    store.write_json(FOLDS_FILE, {"folds_by_holdout": folds})


def _read_folds(store: Store) -> Folds:
    """Read which fold of the train and test split each item of an output was put in.

    Returns:
        The holdout's share, as text → dataset → a text's digest → its fold. It comes from
        folds.json, or without that is worked out from the stored plan's data. It is empty if
        neither can be read.
    """
    if record := store.read_json(FOLDS_FILE):
        return record["folds_by_holdout"]
    with suppress(InputError):
        return folds_from_plan(Plan.load(store))
    return {}
