"""This module reads from a sweep's output what `export` needs to train the advised model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.budgets.strategies import FROM_ANNOTATORS, FROM_SHARES, Strategy
from budgetsweep.config.schema import Config
from budgetsweep.config.values import strategy_name
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.pool_shift import check_pool
from budgetsweep.data.pools import join_pool
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.execution.bases import find_stored_base
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.initialization import HeadSetting
from budgetsweep.models.exporting import ExportedModel, Promise, export_model
from budgetsweep.models.setups import sweep_setups
from budgetsweep.models.sweep_probes import rival_probe
from budgetsweep.readers.pools import read_pool
from budgetsweep.scoring.metrics import AVERAGE_PRECISION, METRICS
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store
from budgetsweep.sweep.dataset_models import load_datasets
from budgetsweep.sweep.orders import StudyAdvisor


def export_sweep_model(
    store: Store,
    config: Config | None,
    advisor: StudyAdvisor,
    orders: list[dict[str, Any]],
    folder: Path,
    pool: Any,
    accept: bool,
    force: bool,
    onnx: bool,
) -> ExportedModel:
    """Train a sweep's advised recipe and save it, or save the probe if that is better on dev.

    Args:
        store: The sweep's output.
        config: Its config, if that is at hand.
        advisor: The results of the dataset and model to export.
        orders: The purchase orders in summary.json, which say what score to expect. They are not
            used with a pool.
        folder: Where to save the model.
        pool: Further items, as a path or a table, whose corrected machine labels are trained on
            too, or None.
        accept: Whether to train on a pool that is clearly unlike the data.
        force: Whether to replace an earlier export in that folder.
        onnx: Whether to write model.onnx too.

    Returns:
        The model's folder and its scores.

    Raises:
        InputError: If the sweep has no usable fits, its starting model has changed or is gone, the
            pool or the data lacks machine labels, the pool is unlike the data and is not accepted,
            or the folder holds files that may not be replaced.
    """
    if advisor.is_custom:
        raise InputError(
            f"{advisor.study.model} is a learner of your own, which only you know how to save. "
            "Name one of the sweep's other models."
        )
    strategy, recipe = advisor.advised_training
    data, rule = advisor.data, None
    if strategy not in FROM_SHARES:
        data, rule = _with_annotators(data, strategy, config)
    # The model gets a split of its own, which no stored fit rests on.
    data = replace(data, uses_families=True)
    manifest = store.manifest
    if pool is not None:
        data = _with_pool(data, pool, accept, manifest)
    checkpoint, head_setting = _starting_model(store, advisor)
    training = manifest["config"]["training"]
    setups = sweep_setups(
        data,
        checkpoint,
        advisor.init,
        recipe,
        rival=rival_probe(advisor.data, checkpoint, advisor.init),
        strategy=strategy,
        select=advisor.settings.select,
        head_setting=head_setting,
        max_length=recipe.max_length or training["max_length"],
        precision=manifest["precision"],
        micro_batch=training["micro_batch"],
    )
    setups[0] = replace(setups[0], strategy_rule=rule)
    metric = advisor.settings.analysis.metric
    if metric not in METRICS:  # The output does not keep the function of one of the user's own.
        metric = "accuracy"
    if advisor.focus is not None or data.tags:
        metric = AVERAGE_PRECISION
    expected_score = None
    if pool is None:  # The orders are for a model that is trained without a pool.
        expected_score = _find_expected_score(
            orders, advisor.study.data.name, advisor.study.model, metric
        )
    promise = Promise(expected_score, checkpoint.name) if expected_score else None
    return export_model(setups, advisor.goal(metric), folder, force, promise, onnx)


def _with_annotators(
    data: Annotations, strategy: str, config: Config | None
) -> tuple[Annotations, Strategy]:
    """Fetch from the config what an output does not keep: who gave which label, and a strategy.

    Args:
        data: One of the sweep's datasets, as the output has it.
        strategy: The name of a strategy that needs more than each item's shares.
        config: The sweep's config, or None.

    Returns:
        The same data with its annotators, and the strategy.

    Raises:
        InputError: If there is no config, or it no longer has that strategy or that data.
    """
    if config:
        rules = {strategy_name(rule): rule for rule in config.sweep.strategies}
        loaded = load_datasets(config)[0].get(data.name)
        if strategy in rules and loaded and loaded.digest == data.digest:
            return replace(data, labels=loaded.labels), FROM_ANNOTATORS.get(
                strategy, rules[strategy]
            )
    raise InputError(
        f"The best fits were trained with the strategy {strategy}, which needs the sweep's config "
        "and data as they were. Export from the config file, or from what `run` returns."
    )


def _find_expected_score(
    orders: list[dict[str, Any]], dataset: str, model: str, metric: str
) -> Estimate | None:
    """Look up the score that a stored order expects of a model on the labels owned now.

    Args:
        orders: The purchase orders in summary.json.
        dataset: The dataset's name, which must equal the order's.
        model: The model's name.
        metric: The key of the metric.

    Returns:
        The `now` score, with its interval, of the first order for all three whose verdict is not
        "no signal". It is None if there is no such order.
    """
    for order in orders:
        is_match = (order["dataset"], order.get("model"), order["metric"]) == (
            dataset,
            model,
            metric,
        )
        if is_match and order["verdict"] != "no signal":
            return Estimate(**order["now"])
    return None


def _with_pool(data: Annotations, pool: Any, accept: bool, manifest: Manifest) -> Annotations:
    """Return a new dataset with the pool's machine-labelled items after those of `data`.

    Args:
        data: One of the sweep's datasets, which is not changed.
        pool: Further items, as a path or a table. Those without a machine label are left out. Those
            that `data` has already only supply their machine label, where it had none.
        accept: Whether to take a pool that is clearly unlike the data.
        manifest: The output's manifest. The pool is read with the options stored there for `data`.

    Raises:
        InputError: Unless both the data and the pool's new items have a machine's labels, if the
            output does not record the column of the data's split, or if the pool is unlike the
            data and is not accepted.
    """
    source = manifest["config"]["data"][list(manifest["data"]).index(data.name)]
    options = dict(source) if isinstance(source, dict) else {}
    options.pop("path", None)
    options["machine"] = data.machine.name if data.machine else None
    if data.splits and not (data.reading.columns or options.get("split")):
        raise InputError(
            "This output does not say which column marks the test items, so the pool's could be "
            "trained on. Run the sweep again, which records that and trains nothing anew."
        )
    offered = read_pool(pool, data, options)
    check_pool(data, offered, accept)
    data, new_items = join_pool(data, offered)
    if not (data.machine and new_items.machine and new_items.machine.known.any()):
        raise InputError(
            "A pool is trained on by its machine labels, and the data and the pool must both "
            "have some. Name their column under data.machine, and run the sweep again."
        )
    return data.followed_by(new_items.take(new_items.machine.known.nonzero()[0]))


def _starting_model(store: Store, advisor: StudyAdvisor) -> tuple[Checkpoint, HeadSetting]:
    """Find the model that the sweep's fits started from, and the setting for its head.

    Args:
        store: The sweep's output.
        advisor: The results of the dataset and model that are being exported.

    Returns:
        The checkpoint and the config's `head` for it. If the model was first fine-tuned on other
        data, in a base stage, they are that stage's stored model and None.

    Raises:
        InputError: If the base stage's model is gone, or the checkpoint has changed since the
            sweep.
    """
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
