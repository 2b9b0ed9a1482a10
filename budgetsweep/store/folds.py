"""An output keeps its items' folds, so that they stay where they are when the pilot grows.

folds.json has two keys, and under each an entry for every share of the holdout, as text.
`folds_by_holdout` maps a dataset → a text's digest → its fold. `with_families` lists the datasets
whose folds keep each family of near copies together.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.store.migrations import folds_from_plan, upgrade_folds
from budgetsweep.store.plan import Plan
from budgetsweep.store.store import Store

FOLDS_FILE = "folds.json"


def restore_splits(
    store: Store, datasets: Mapping[str, Annotations], holdout: float
) -> dict[str, Split]:
    """Split datasets into folds, leaving each item that the output knows in its recorded fold.

    A dataset whose name has no record takes the folds of the recorded datasets that are not in
    `datasets`, since it may be one of those in a renamed file. Folds that were made without regard
    to families stay so until the dataset has new texts, when its fits are trained again anyway.

    Args:
        store: The output, which is not written to.
        datasets: The data, by name.
        holdout: The share of items that a search sets aside. Each share has folds of its own.

    Returns:
        Each dataset's split, by name. Its `data` says whether it `uses_families`, and is what the
        sweep must be planned with.
    """
    record = _read_record(store)
    recorded = record["folds_by_holdout"].get(repr(holdout), {})
    with_families = set(record["with_families"].get(repr(holdout), ()))
    # A dataset is called after its file, and a grown file often has another name. So one that has
    # no record takes the folds of those that have left the sweep.
    departed = [name for name in recorded if name not in datasets]
    splits = {}
    for name, data in datasets.items():
        sources = [name] if name in recorded else departed
        folds = {text: fold for source in sources for text, fold in recorded[source].items()}
        splits[name] = Split(data, holdout, folds)
        if sources and with_families.isdisjoint(sources) and _is_known(store, splits[name]):
            splits[name] = Split(replace(data, uses_families=False), holdout, folds)
    return splits


def record_folds(store: Store, splits: Mapping[str, Split], holdout: float) -> None:
    """Add the items' folds to folds.json. Items that have left stay, in case they come back.

    Args:
        store: The output, whose folds.json is created or replaced.
        splits: Each dataset's split, by name.
        holdout: The share of items that those splits set aside for a search.
    """
    record = _read_record(store)
    recorded = record["folds_by_holdout"].setdefault(repr(holdout), {})
    with_families = record["with_families"].setdefault(repr(holdout), [])
    for name, split in splits.items():
        recorded[name] = recorded.get(name, {}) | split.fold_by_text
        if split.data.uses_families and name not in with_families:
            with_families.append(name)
    store.write_json(FOLDS_FILE, record)


def _is_known(store: Store, split: Split) -> bool:
    """Say whether an output may hold fits on a dataset, because the dataset has nothing new.

    Args:
        store: The output.
        split: The dataset's split, with the folds that the output has recorded for it.

    Returns:
        True if every text has a recorded fold. Data that brings its own split has no folds, and
        must have the hash of one of the latest run's datasets instead.
    """
    if not split.data.splits:
        return not split.has_new_texts
    hashes = {entry["hash"] for entry in store.manifest.get("data", {}).values()}
    return split.data.digest in hashes


def _read_record(store: Store) -> dict[str, Any]:
    """Read which fold of the train and test split each item of an output was put in.

    Returns:
        The content of folds.json, which without that file is worked out from the stored plan's
        data. Both of its keys are empty if neither can be read.
    """
    if record := store.read_json(FOLDS_FILE):
        return upgrade_folds(record)
    with suppress(InputError):
        return folds_from_plan(Plan.load(store))
    return {"folds_by_holdout": {}, "with_families": {}}
