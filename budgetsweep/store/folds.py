"""An output keeps its items' folds, so that a pilot can grow without being dealt again."""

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
    known = _read_folds(store).get(repr(holdout), {})
    # A dataset is called after its file, and a grown file often has another name.
    departed = [folds for name, folds in known.items() if name not in datasets]
    inherited = {text: fold for folds in departed for text, fold in folds.items()}
    return {
        name: Split(data, holdout, known.get(name, inherited)) for name, data in datasets.items()
    }


def record_folds(store: Store, splits: Mapping[str, Split], holdout: float) -> None:
    """Items that have left stay on record, in case they come back."""
    folds = _read_folds(store)
    known = folds.setdefault(repr(holdout), {})
    for name, split in splits.items():
        known[name] = known.get(name, {}) | split.fold_by_text
    store.write_json(FOLDS_FILE, {"folds_by_holdout": folds})


def _read_folds(store: Store) -> Folds:
    if record := store.read_json(FOLDS_FILE):
        return record["folds_by_holdout"]
    with suppress(InputError):
        return folds_from_plan(Plan.load(store))
    return {}
