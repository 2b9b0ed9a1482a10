"""This module opens what earlier releases stored. tests/compatibility has a sample of each."""

from typing import Any

import numpy as np

from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store

_SPLIT_OF_ROLE = {Role.TRAIN: "train", Role.DEV: "dev"}


def upgrade_plan(content: dict[str, Any], arrays: dict[str, np.ndarray], store: Store) -> None:
    """Add to a stored plan, in place, the keys that earlier releases did not write.

    Where they are missing, `dropped` and `pruned` become empty, each dataset's `uses_families`
    false, and its `splits`, `drawn` and `ordinal` None. But if a dataset came with its own train,
    dev and test split, its `splits` are rebuilt from how the plan's first budget used each item. No
    file is written.

    Args:
        content: The JSON part of plan.npz, which is changed in place.
        arrays: The arrays of plan.npz, by name.
        store: The output, whose manifest says which datasets came with a split.
    """
    content.setdefault("dropped", [])
    content.setdefault("pruned", [])
    sources = store.manifest.get("config", {}).get("data", ())
    source_by_dataset = dict(zip(store.manifest.get("data", ()), sources, strict=False))
    for number, (name, entry) in enumerate(content["datasets"].items()):
        source = source_by_dataset.get(name)
        came_with_split = isinstance(source, dict) and source.get("split")
        roles = arrays[f"{number}-roles"]
        if "splits" not in entry and came_with_split and len(roles):
            entry["splits"] = [_SPLIT_OF_ROLE.get(role, "test") for role in roles[0]]
        for key in ("splits", "drawn", "ordinal"):
            entry.setdefault(key, None)
        entry.setdefault("uses_families", False)


def original_start_setting(manifest: Manifest) -> str | None:
    """Look up the `training.start` that an output keeps when a config does not set one.

    Args:
        manifest: The output's manifest, which is empty before its first run.

    Returns:
        "probe" or "checkpoint", or None if the start is left to the default. Outputs from before
        that key existed all started from the checkpoint.
    """
    return manifest.get("start", "checkpoint") if manifest else None


def allows_races(manifest: Manifest) -> bool:
    """Say whether runs on an output may drop losing models and recipes early, in a race.

    Args:
        manifest: The output's manifest, which is empty before its first run.

    Returns:
        False only for an output from before there were races. It has every recipe's whole curve,
        and keeps them.
    """
    return manifest.get("races", not manifest)


def stored_start(model: dict[str, Any], dataset: str) -> dict[str, Any] | None:
    """Look up how a model's fits on a dataset were initialized.

    Args:
        model: An entry of the manifest's `models`.
        dataset: The dataset's name.

    Returns:
        The argument of `Initialization.from_json`: the probe's layer and which ends of texts it
        reads. It is None if the fits started from the checkpoint's own head, or nothing is
        recorded.
    """
    return model.get("starts", {}).get(dataset)


def upgrade_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """Add to a stored summary the keys that earlier releases did not write.

    Args:
        summary: The content of summary.json.

    Returns:
        A copy in which `orders`, `settings`, `dropped` and `tables` are empty if they were missing.
    """
    return {"orders": [], "settings": {}, "dropped": [], "tables": []} | summary


def folds_from_plan(plan: Any) -> dict[str, Any]:
    """Work out the folds of an output that has no folds.json, by splitting its stored data again.

    Args:
        plan: The output's `Plan`.

    Returns:
        What folds.json would hold.
    """
    holdout = plan.settings.search.holdout if plan.settings.search else 0.0
    folds = {name: Split(data, holdout).fold_by_text for name, data in plan.datasets.items()}
    names = [name for name, data in plan.datasets.items() if data.uses_families]
    return {"folds_by_holdout": {repr(holdout): folds}, "with_families": {repr(holdout): names}}


def upgrade_folds(record: dict[str, Any]) -> dict[str, Any]:
    """Add to the stored folds the key that earlier releases did not write.

    Args:
        record: The content of folds.json.

    Returns:
        A copy in which `with_families` is empty if it was missing.
    """
    return {"with_families": {}} | record


def refuse_foreign_predictions(store: Store) -> None:
    """Refuse to overwrite a predictions.parquet that the user put into an early output.

    Outputs had no such table before they had orders, so in those a file of that name is not ours.

    Args:
        store: The output.

    Raises:
        InputError: If the output has that file, and a summary without orders.
    """
    summary = store.read("summary.json")
    if summary and b'"orders"' not in summary and "predictions.parquet" in store.file_sizes():
        raise InputError(
            f"{store.location_of('predictions.parquet')} was not written by budgetsweep, which now "
            "writes a file of that name. Move it, and run this again."
        )
