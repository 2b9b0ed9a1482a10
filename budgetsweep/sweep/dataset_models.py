"""This module resolves a config's names to data, checkpoints and heads, and so finds bad input."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from budgetsweep.budgets.policies import WithMachine
from budgetsweep.config.schema import Config, ModelSource
from budgetsweep.config.values import Range
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.execution.bases import BaseData, BaseStage
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.custom import PackedLearner
from budgetsweep.learners.custom_training import CustomFineTune, CustomModel
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.heads import Head, match_head
from budgetsweep.learners.initialization import (
    CHECKPOINT_INIT,
    Initialization,
    ProbeInit,
    resolve_start,
)
from budgetsweep.learners.learner import Learner
from budgetsweep.loading import load, load_for_training, load_machine_pool
from budgetsweep.models.sweep_probes import check_layer, choose_ends, choose_layer
from budgetsweep.orders.request import find_class_number
from budgetsweep.readers import chaosnli
from budgetsweep.readers.questions import UnclearReading
from budgetsweep.readers.reading import log_reading
from budgetsweep.scoring.metrics import check_scale
from budgetsweep.store.migrations import original_start_setting, stored_start
from budgetsweep.store.records import Manifest
from budgetsweep.store.store import Store
from budgetsweep.sweep.bases import plan_bases
from budgetsweep.sweep.recipes import expand_recipes, range_ends

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class DatasetModel:
    """A dataset model pairs one of a sweep's models with one of its datasets.

    Attributes:
        data: The dataset.
        name: The model's name.
        checkpoint: The pretrained model, or None if the user's learner trains a model of its own.
        head: The head that fits start with, which is the base stage's if there is one.
        init: Whether fits start from a probe or from the checkpoint.
        recipes: The hyperparameters to try, with any range at its high end.
        ranges: The hyperparameters that a search draws from an interval, by name.
        base: The stage that trains the model before the sweep's fits, if there is one.
        custom: The user's learner, if this model is one.
    """

    data: Annotations
    name: str
    checkpoint: Checkpoint | None
    head: Head
    init: Initialization
    recipes: list[Recipe]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    base: BaseStage | None = None
    custom: PackedLearner | None = None

    @property
    def revision(self) -> str:
        """The text that identifies the weights that fits start from.

        If the model is first fine-tuned on other data, it is the key of that base stage. Otherwise
        it is the checkpoint's revision, or "" without a checkpoint.
        """
        if self.base:
            return self.base.key
        return self.checkpoint.revision if self.checkpoint else ""

    def learner(self, layers: int | str, max_length: int, precision: str) -> Learner:
        """Set up the training of this model on this dataset.

        Args:
            layers: The number of top layers to train, or "all".
            max_length: The most tokens of a text or pair.
            precision: "float32" or "bfloat16".

        Returns:
            A new learner, which has trained nothing. If the model is first fine-tuned on other
            data, in a base stage, it starts from those weights.
        """
        if not self.checkpoint:
            assert self.custom
            return CustomModel(self.data, self.custom, self.name)
        checkpoint = replace(self.checkpoint, revision=self.revision)
        settings = (self.data, checkpoint, self.head, layers, max_length, precision, self.init)
        return CustomFineTune(*settings, code=self.custom) if self.custom else FineTune(*settings)


def load_datasets(config: Config) -> tuple[dict[str, Annotations], dict[str, Annotations]]:
    """Load a sweep's data, and check that the config can be run on it.

    Args:
        config: The sweep.

    Returns:
        The datasets by name. Their items are sorted, so that the order of a file's rows does not
        change which stored fits can be reused. With them come, under the same names, the pools of
        items that only a machine has labelled, if the sweep has the policy `with_machine`.

    Raises:
        InputError: If a dataset cannot be read, lacks texts, has an item without a human label, has
            fewer than two classes, shares its name with another, or does not suit the config.
    """
    if any(len(source.machines) > 1 for source in config.data):
        raise InputError(
            "A sweep takes one data.machine. `budgetsweep advise` compares several, and says which."
        )
    encoder = config.analysis.encoder or config.models[0].path
    datasets = [_load_as_before(source, encoder, config.destination) for source in config.data]
    _refuse_repeated_names("data", (data.name for data in datasets))
    pools: dict[str, Annotations] = {}
    if any(isinstance(policy, WithMachine) for policy in config.sweep.policies):
        parts = list(map(_set_pool_apart, config.data, datasets))
        datasets = [data for data, _ in parts]
        pools = {data.name: pool.sorted() for data, pool in parts if pool}
    for data in datasets:
        require_texts(data)
        if not data.counts.any(axis=1).all() or len(data.outcomes) < 2:
            raise InputError(f"{data.name} needs two classes or more, and a label for every item.")
        log_reading(data)
        _refuse_unsuited_settings(config, data)
    if config.analysis.focus:
        _refuse_unknown_focus(config.analysis.focus, datasets)
    return {data.name: data.sorted() for data in datasets}, pools


def _load_as_before(source: Any, encoder: Any, output: str) -> Annotations:
    """Load one entry of a config's `data`. If it is unclear, take the reading that the output has.

    Raises:
        UnclearReading: If no reading gives a dataset that the output was made from.
    """
    try:
        return load_for_training(source, encoder)
    except UnclearReading as question:
        stored = {entry["hash"] for entry in Store(output).manifest.get("data", {}).values()}
        for options in [{"accept": True}, *(reading.changes for reading in question.readings)]:
            with suppress(InputError):
                if stored and (data := load(source, **options)).sorted().digest in stored:
                    return data
        raise


def _set_pool_apart(source: Any, data: Annotations) -> tuple[Annotations, Annotations | None]:
    """Separate a dataset from the items that only its machine has labelled.

    Args:
        source: The dataset's entry in the config. If it is a campaign, its pool has such items.
        data: The dataset, which has them itself if it was sent to a cluster with its pool.
    """
    if not data.machine:
        return data, None
    is_pool = data.machine.known & ~data.counts.any(axis=1)
    if not is_pool.any():
        return data, load_machine_pool(source)
    return data.take(np.flatnonzero(~is_pool)), data.take(np.flatnonzero(is_pool))


def _refuse_unsuited_settings(config: Config, data: Annotations) -> None:
    """Check that the config asks for nothing that this dataset cannot serve.

    Raises:
        InputError: If the data is multi-label and the config has `search`, `base` or `artifacts`,
            or if the analysis's or the search's metric is for ordered classes and the data's are
            not.
    """
    if config.search:
        data.refuse_tags("a search")
    if config.base:
        data.refuse_tags("a base stage")
    if config.artifacts:
        data.refuse_tags("`artifacts`")
    if any(not model.path for model in config.models):
        data.refuse_tags("a learner with a fit of its own")
    check_scale(config.analysis.metric, data)
    if config.search:
        check_scale(config.search.metric, data)


def _refuse_unknown_focus(focus: str, datasets: list[Annotations]) -> None:
    """Check that the class or tag that is to matter most exists in at least one dataset.

    Args:
        focus: The name under `analysis.focus`.
        datasets: The sweep's datasets.

    Raises:
        InputError: If none has it. The message lists the valid names.
    """
    if all(find_class_number(data, focus) is None for data in datasets):
        classes = list(dict.fromkeys(name for data in datasets for name in data.outcomes))
        raise InputError(
            f'analysis.focus: "{focus}" is not one of {", ".join(classes)}.'
            f"{did_you_mean(focus, classes)}"
        )


def find_dataset_models(
    config: Config, splits: Mapping[str, Split], manifest: Manifest, compare_layers: bool = True
) -> list[DatasetModel]:
    """Find a sweep's models, and work out how each is trained on each dataset.

    A model on the Hub may be downloaded, and the data of any base stage is loaded.

    Args:
        config: The sweep.
        splits: The datasets with their folds, by name.
        manifest: The output's manifest, whose Hub commits and initializations are kept.
        compare_layers: Whether a probe's layer is chosen on the labels, where neither the config
            nor the output has one. Otherwise it is five sixths of the way up.

    Returns:
        Every pair of a dataset and a model, ordered by dataset.

    Raises:
        InputError: If a model cannot be found or does not suit its recipes, or the config names a
            model or dataset that it does not have.
    """
    datasets = {name: split.data for name, split in splits.items()}
    checkpoints = _find_checkpoints(config, manifest)
    model_names = [
        checkpoint.name if checkpoint else source.name or source.learner.name
        for source, checkpoint in zip(config.models, checkpoints, strict=True)
    ]
    _refuse_repeated_names("models", model_names)
    _check_referenced_names(config, model_names, list(datasets))
    bases = plan_bases(config, datasets)
    return [
        _build_dataset_model(
            config, split, source, checkpoint, bases.get(name), manifest, compare_layers
        )
        if checkpoint
        else _build_custom_model(config, split.data, source, bases.get(name))
        for name, split in splits.items()
        for source, checkpoint in zip(config.models, checkpoints, strict=True)
    ]


def _find_checkpoints(config: Config, manifest: Manifest) -> list[Checkpoint | None]:
    """Find each of the config's models, downloading from the Hub if need be.

    Args:
        config: The sweep. A `revision` that it gives for a model is always used.
        manifest: The output's manifest. A model without a `revision` keeps the commit recorded
            there, unless that was reached through a branch or tag that the config no longer names.

    Returns:
        A checkpoint for each entry of `models`, or None for a learner that names no such model.
    """
    # An output keeps its Hub commits, or an upload to the Hub would restart a sweep midway.
    pinned_revisions = {
        model["path"]: model["revision"]
        for model in manifest.get("models", {}).values()
        if model["asked_revision"] in (None, model["revision"])
    }
    checkpoints: list[Checkpoint | None] = []
    for model in config.models:
        if not model.path and not model.learner:
            raise InputError("An entry under models is empty. Name a Hub model or a folder.")
        name = model.name or (model.learner and model.learner.name)
        revision = model.revision or pinned_revisions.get(model.path)
        checkpoints.append(find_checkpoint(model.path, name, revision) if model.path else None)
    return checkpoints


def _check_referenced_names(config: Config, models: list[str], datasets: list[str]) -> None:
    """Check that `overrides` and `base` name only models and datasets that the sweep has.

    A built-in dataset that is not in this sweep is only logged. Its name is no typing error, and
    so `--set data=…` can run one part of a study.

    Args:
        config: The sweep.
        models: The names of its models.
        datasets: The names of its datasets.

    Raises:
        InputError: If a name is unknown.
    """
    known_datasets = dict.fromkeys([*datasets, *chaosnli.FILES])
    referenced: set[str] = set()
    for override in config.overrides:
        _refuse_unknown_names("overrides.models", override.models, models)
        _refuse_unknown_names("overrides.datasets", override.datasets, known_datasets)
        referenced.update(override.datasets)
    for base in config.base:
        _refuse_unknown_names("base.datasets", base.datasets, known_datasets)
        referenced.update(base.datasets)
    if absent := sorted(referenced - set(datasets)):
        log.info("Not in this sweep, so their base and overrides are unused: %s", ", ".join(absent))


def _build_dataset_model(
    config: Config,
    split: Split,
    source: ModelSource,
    checkpoint: Checkpoint,
    base_data: BaseData | None,
    manifest: Manifest,
    compare_layers: bool,
) -> DatasetModel:
    """Work out how one model is trained on one dataset: its recipes, head and first weights.

    Args:
        config: The sweep.
        split: The dataset, with its folds.
        source: The model's entry in the config, with its `head` and `layer`.
        checkpoint: The model that was found for that entry.
        base_data: The rows that the model is fine-tuned on before the sweep's fits, or None.
        manifest: The output's manifest, whose earlier choices of start and probe are kept.
        compare_layers: Whether the probe's layer may be chosen on the labels.

    Returns:
        The pair, with every combination of hyperparameters to try. Nothing is fine-tuned yet.

    Raises:
        InputError: If a recipe, the head or the layer does not suit the model or its start.
    """
    data = split.data
    recipes, ranges = expand_recipes(config, data.name, checkpoint.name)
    for recipe in range_ends(recipes, ranges):
        checkpoint.check_layers(recipe.layers)
    stage = None
    base_head = None
    if base_data:
        head = match_head(checkpoint, base_data.data.classes, bool(data.choices), source.head)
        stage = BaseStage(base_data, checkpoint, head)
        outputs = tuple(head.outputs[head.classes.index(name)] for name in data.classes)
        base_head = replace(head, classes=data.classes, fresh=False, outputs=outputs)
    # A base stage changes the weights, so the probes of the present ones say little.
    compare_layers = compare_layers and stage is None
    init, head = resolve_start(
        config.training.start or original_start_setting(manifest),
        data,
        checkpoint,
        head_setting=source.head,
        base_head=base_head,
        choose_probe=partial(
            _probe_init, config, split, checkpoint, source.layer, manifest, compare_layers
        ),
    )
    for recipe in range_ends(recipes, ranges):
        init.check_recipe(recipe)
    custom = PackedLearner.of(source.learner) if source.learner else None
    return DatasetModel(
        data, checkpoint.name, checkpoint, head, init, recipes, ranges, stage, custom
    )


def _build_custom_model(
    config: Config, data: Annotations, source: ModelSource, base_data: BaseData | None
) -> DatasetModel:
    """Pair a dataset with a learner of the user's that names no pretrained model.

    Raises:
        InputError: If the learner has no `fit`, or the dataset has a base stage.
    """
    custom = PackedLearner.of(source.learner)
    name = source.name or custom.name
    if base_data:
        raise InputError(
            f"{name} has a fit of its own, so it cannot have a base stage. Remove base."
        )
    recipes, ranges = expand_recipes(config, data.name, name)
    return DatasetModel(
        data, name, None, Head.new(data), CHECKPOINT_INIT, recipes, ranges, None, custom
    )


def _probe_init(
    config: Config,
    split: Split,
    checkpoint: Checkpoint,
    requested_layer: int | None,
    manifest: Manifest,
    compare_layers: bool,
) -> ProbeInit:
    """Choose the probe that fits start from: its layer, and which ends of long texts it reads.

    The probe is a linear classifier on a frozen layer's output. An output keeps its earlier
    choices, since others would make it train every fit again. Without one, each is made by
    cross-validating probes, on items other than those that a search sets aside.

    Args:
        config: The sweep. The stored ends are kept only if its `max_length` is unchanged.
        split: The dataset, with its folds.
        checkpoint: The model.
        requested_layer: The layer that is wanted, or None to keep the stored one or choose.
        manifest: The output's manifest, which has the earlier choices.
        compare_layers: Whether to choose the layer on the labels. Otherwise it is the usual one.

    Returns:
        The layer and the ends. No weights are kept.
    """
    data, max_length = split.data, config.training.model_dump()["max_length"]
    stored = stored_start(manifest.get("models", {}).get(checkpoint.name, {}), data.name)
    layer = requested_layer or (stored["layer"] if stored else None)
    checked_layer = check_layer(checkpoint, layer)
    if config.holdout:
        data = data.take(np.flatnonzero(split.roles(0) != Role.HOLDOUT))
    overrides = [override.training.model_fields_set for override in config.overrides]
    if not isinstance(max_length, int) or any("max_length" in keys for keys in overrides):
        ends = None  # They would suit only one of the limits.
    elif stored and manifest["config"]["training"]["max_length"] == max_length:
        ends = Initialization.from_json(stored).ends
    else:
        ends = choose_ends(data, checkpoint, max_length)
    if layer or not compare_layers:
        return ProbeInit(checked_layer, ends)
    return ProbeInit(choose_layer(data, checkpoint, ends), ends)


def _refuse_repeated_names(section: str, names: Iterable[str]) -> None:
    """Check that the entries of a list in the config all have different names.

    Args:
        section: The list's key, "data" or "models", for the message.
        names: The entries' names.

    Raises:
        InputError: If a name comes twice.
    """
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'Two entries under {section} are called "{name}". Give one a name.')
        seen.add(name)


def _refuse_unknown_names(key: str, names: list[str], known: Iterable[str]) -> None:
    """Check that every name under a config key is a known one.

    Args:
        key: The dotted config key, such as "base.datasets", for the message.
        names: The names that the config gives there.
        known: The valid names.

    Raises:
        InputError: At the first unknown name. The message lists the valid ones, and any close
            match.
    """
    for name in names:
        if name not in known:
            raise InputError(
                f'{key}: "{name}" is not one of {", ".join(known)}.{did_you_mean(name, known)}'
            )
