"""All that opens what earlier releases stored. tests/compatibility has a sample of each."""

from typing import Any

import numpy as np

from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store

_SPLIT_OF_ROLE = {Role.TRAIN: "train", Role.DEV: "dev"}


def upgrade_plan(content: dict[str, Any], arrays: dict[str, np.ndarray], store: Store) -> None:
    """The first plans knew no rounds, and kept a dataset's own split only as its items' roles."""
    content.setdefault("dropped", [])
    sources = store.manifest.get("config", {}).get("data", ())
    source_of = dict(zip(store.manifest.get("data", ()), sources, strict=False))
    for number, (name, entry) in enumerate(content["datasets"].items()):
        source, roles = source_of.get(name), arrays[f"{number}-roles"]
        if (
            "splits" not in entry
            and isinstance(source, dict)
            and source.get("split")
            and len(roles)
        ):
            entry["splits"] = [_SPLIT_OF_ROLE.get(role, "test") for role in roles[0]]
        for key in ("splits", "drawn", "ordinal"):
            entry.setdefault(key, None)


def original_start_setting(manifest: Manifest) -> str | None:
    """`training.start`, as an output first had it. Before that key, all began at the checkpoint."""
    return manifest.get("start", "checkpoint") if manifest else None


def allows_races(manifest: Manifest) -> bool:
    """An output from before there were races has every recipe's whole curve, and keeps them."""
    return manifest.get("races", not manifest)


def stored_start(model: dict[str, Any], dataset: str) -> dict[str, Any] | None:
    """Look up how a model's fits on a dataset were initialized.

    Args:
        model: An entry of the manifest's `models`.
        dataset: The dataset's name.

    Returns:
        The argument of `Initialization.from_json`. The first manifests have none.
    """
    return model.get("starts", {}).get(dataset)


def upgrade_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """The first summaries had neither orders nor the settings that they were written with."""
    return {"orders": [], "settings": {}, "dropped": []} | summary


def folds_from_plan(plan: Any) -> dict[str, dict[str, dict[str, int]]]:
    """An output without folds.json has the folds that its data is dealt into."""
    holdout = plan.settings.search.holdout if plan.settings.search else 0.0
    return {
        repr(holdout): {n: Split(data, holdout).fold_by_text for n, data in plan.datasets.items()}
    }


def refuse_foreign_predictions(store: Store) -> None:
    """Outputs had no such table before they had orders, so a file of that name is the user's."""
    summary = store.read("summary.json") or b'"orders"'
    if b'"orders"' not in summary and "predictions.parquet" in store.file_sizes():
        raise InputError(
            f"{store.location_of('predictions.parquet')} was not written by budgetsweep, which now "
            "writes a file of that name. Move it, and run this again."
        )
