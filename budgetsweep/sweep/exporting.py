"""This module reads from a sweep's output what `export` needs to train the advised model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pools import join_pool
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.execution.bases import find_stored_base
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.initialization import HeadSetting
from budgetsweep.models.exporting import ExportedModel, export_model
from budgetsweep.models.setups import sweep_setups
from budgetsweep.readers.pools import read_pool
from budgetsweep.scoring.metrics import AVERAGE_PRECISION
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor


def export_sweep_model(
    store: Store,
    advisor: StudyAdvisor,
    orders: list[dict[str, Any]],
    folder: Path,
    pool: Any,
    force: bool,
) -> ExportedModel:
    """Train a sweep's advised recipe and save it, or save the probe if that is better on dev.

    Args:
        store: The sweep's output.
        advisor: The results of the dataset and model to export.
        orders: The orders in summary.json, which say what score to expect.
        folder: Where to save the model.
        pool: Further items, whose corrected machine labels are trained on too, or None.
        force: Whether to replace an earlier export in that folder.

    Returns:
        The model's folder and its scores.
    """
    strategy, recipe = advisor.advised_training
    data = advisor.data
    manifest = store.manifest
    if pool is not None:
        data = _with_pool(data, pool, manifest)
    checkpoint, head_setting = _starting_model(store, advisor)
    training = manifest["config"]["training"]
    setups = sweep_setups(
        data,
        checkpoint,
        advisor.init,
        recipe,
        strategy=strategy,
        select=advisor.settings.select,
        head_setting=head_setting,
        max_length=training["max_length"],
        precision=manifest["precision"],
        micro_batch=training["micro_batch"],
    )
    metric = advisor.settings.analysis.metric
    if advisor.focus is not None or data.tags:
        metric = AVERAGE_PRECISION
    expected_score = None
    if pool is None:  # The orders are for a model that is trained without a pool.
        expected_score = _find_expected_score(orders, data.title, advisor.study.model, metric)
    return export_model(setups, advisor.goal(metric), folder, force, expected_score)


def _find_expected_score(
    orders: list[dict[str, Any]], dataset: str, model: str, metric: str
) -> Estimate | None:
    """Return the score that a stored order gives this model today, or None if no order does."""
    for order in orders:
        is_match = (order["dataset"], order.get("model"), order["metric"]) == (
            dataset,
            model,
            metric,
        )
        if is_match and order["verdict"] != "no signal":
            return Estimate(**order["now"])
    return None


def _with_pool(data: Annotations, pool: Any, manifest: Manifest) -> Annotations:
    """Append the pool's machine-labelled items, which are read with the data's options."""
    source = manifest["config"]["data"][list(manifest["data"]).index(data.name)]
    options = dict(source) if isinstance(source, dict) else {}
    options.pop("path", None)
    options["machine"] = data.machine.name if data.machine else None
    data, new_items = join_pool(data, read_pool(pool, data, options))
    if not (data.machine and new_items.machine and new_items.machine.known.any()):
        raise InputError(
            "A pool is trained on by its machine labels, and the data and the pool must both "
            "have some. Name their column under data.machine, and run the sweep again."
        )
    return data.followed_by(new_items.take(new_items.machine.known.nonzero()[0]))


def _starting_model(store: Store, advisor: StudyAdvisor) -> tuple[Checkpoint, HeadSetting]:
    """Return the model that the sweep's fits started from, and the setting for its head."""
    manifest = store.manifest
    model = advisor.study.model
    for base in manifest["bases"]:
        if (base["dataset"], base["model"]) != (advisor.data.name, model):
            continue
        base_folder = find_stored_base(base["key"], store)
        if not base_folder:
            raise InputError(
                f"The base stage of {model} is gone. `budgetsweep run` trains it again."
            )
        # A base stage names its head's outputs, so they are matched without a setting.
        return replace(find_checkpoint(str(base_folder), model), revision=base["key"]), None
    source = manifest["config"]["models"][list(manifest["models"]).index(model)]
    return advisor.checkpoint, source["head"]
