"""Resolving a config's names to data, checkpoints and heads, which finds most bad input."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from budgetsweep.config.schema import Config, ModelSource, Recipes
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.execution.bases import BaseData, BaseStage
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.heads import Head, match_head
from budgetsweep.learners.initialization import Initialization, ProbeInit, resolve_start
from budgetsweep.loading import load_for_training
from budgetsweep.models.choice import choose_ends, probe_layer
from budgetsweep.orders.request import find_class_number
from budgetsweep.readers import chaosnli
from budgetsweep.readers.reading import log_reading
from budgetsweep.scoring.metrics import check_scale
from budgetsweep.store.migrations import original_start_setting, stored_start
from budgetsweep.store.records import Manifest
from budgetsweep.sweep.bases import plan_bases

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class DatasetModel:
    """This pairs one of a sweep's models with one of its datasets.

    Attributes:
        data: The dataset.
        checkpoint: The model.
        head: The head that fits start with, which is the base stage's if there is one.
        init: Whether fits start from a probe or from the checkpoint.
        recipes: The hyperparameters to try.
        base: The stage that trains the model before the sweep's fits, if there is one.
    """

    data: Annotations
    checkpoint: Checkpoint
    head: Head
    init: Initialization
    recipes: list[Recipe]
    base: BaseStage | None = None

    @property
    def revision(self) -> str:
        return self.base.key if self.base else self.checkpoint.revision

    def learner(self, layers: int | str, max_length: int, precision: str) -> FineTune:
        checkpoint = replace(self.checkpoint, revision=self.revision)
        return FineTune(self.data, checkpoint, self.head, layers, max_length, precision, self.init)


def load_datasets(config: Config) -> dict[str, Annotations]:
    encoder = config.analysis.encoder or config.models[0].path
    loaded = [load_for_training(source, encoder) for source in config.data]
    _refuse_repeated_names("data", (data.name for data in loaded))
    for data in loaded:
        require_texts(data)
        if not data.counts.any(axis=1).all() or len(data.outcomes) < 2:
            raise InputError(f"{data.name} needs two classes or more, and a label for every item.")
        log_reading(data)
        for asked, what in (
            (config.search, "a search"),
            (config.base, "a base stage"),
            (config.artifacts, "`artifacts`"),
        ):
            if asked:
                data.refuse_tags(what)
        for metric in (config.analysis.metric, *([config.search.metric] if config.search else [])):
            check_scale(metric, data)
    if (focus := config.analysis.focus) and all(
        find_class_number(d, focus) is None for d in loaded
    ):
        classes = list(dict.fromkeys(name for data in loaded for name in data.outcomes))
        raise InputError(
            f'analysis.focus: "{focus}" is not one of {", ".join(classes)}.'
            f"{did_you_mean(focus, classes)}"
        )
    return {data.name: data.sorted() for data in loaded}


def find_dataset_models(
    config: Config, datasets: dict[str, Annotations], manifest: Manifest
) -> list[DatasetModel]:
    # An output keeps its Hub commits, or an upload to the Hub would restart a sweep midway.
    pinned = {
        model["path"]: model["revision"]
        for model in manifest.get("models", {}).values()
        if model["asked_revision"] in (None, model["revision"])
    }
    checkpoints = [
        find_checkpoint(model.path, model.name, model.revision or pinned.get(model.path))
        for model in config.models
    ]
    names = [checkpoint.name for checkpoint in checkpoints]
    _refuse_repeated_names("models", names)
    # A built-in name is no typing error, so `--set data=…` can run one part of a study.
    known = dict.fromkeys([*datasets, *chaosnli.FILES])
    for override in config.overrides:
        _refuse_unknown_names("overrides.models", override.models, names)
        _refuse_unknown_names("overrides.datasets", override.datasets, known)
    for base in config.base:
        _refuse_unknown_names("base.datasets", base.datasets, known)
    named = [*(entry.datasets for entry in config.overrides), *(b.datasets for b in config.base)]
    if absent := sorted({name for names in named for name in names} - datasets.keys()):
        log.info("Not in this sweep, so their base and overrides are unused: %s", ", ".join(absent))

    bases = plan_bases(config, datasets)
    return [
        _build_dataset_model(config, data, source, checkpoint, bases.get(data.name), manifest)
        for data in datasets.values()
        for source, checkpoint in zip(config.models, checkpoints, strict=True)
    ]


def _build_dataset_model(
    config: Config,
    data: Annotations,
    source: ModelSource,
    checkpoint: Checkpoint,
    base_rows: BaseData | None,
    manifest: Manifest,
) -> DatasetModel:
    """Work out the recipes, the base stage and the start of one model's fits on one dataset."""
    recipes = _expand_recipes(config, data.name, checkpoint.name)
    for recipe in recipes:
        checkpoint.check_layers(recipe.layers)
    stage, base_head = None, None
    if base_rows:
        head = match_head(checkpoint, base_rows.data.classes, bool(data.choices), source.head)
        stage = BaseStage(base_rows, checkpoint, head)
        outputs = tuple(head.outputs[head.classes.index(name)] for name in data.classes)
        base_head = replace(head, classes=data.classes, fresh=False, outputs=outputs)
    max_length = config.training.max_length
    init, head = resolve_start(
        config.training.start or original_start_setting(manifest),
        data,
        checkpoint,
        head_setting=source.head,
        base_head=base_head,
        choose_probe=partial(_probe_init, data, checkpoint, source.layer, max_length, manifest),
    )
    for recipe in recipes:
        init.check_recipe(recipe)
    return DatasetModel(data, checkpoint, head, init, recipes, stage)


def _probe_init(
    data: Annotations,
    checkpoint: Checkpoint,
    requested_layer: int | None,
    max_length: int,
    manifest: Manifest,
) -> ProbeInit:
    """Return the probe to start from. An output keeps its choices, or it would train all again."""
    stored_model = manifest.get("models", {}).get(checkpoint.name, {})
    stored_layers = (start["layer"] for start in stored_model.get("starts", {}).values() if start)
    layer = probe_layer(checkpoint, requested_layer or next(stored_layers, None))
    stored = stored_start(stored_model, data.name)
    if stored and manifest["config"]["training"]["max_length"] == max_length:
        return ProbeInit(layer, Initialization.from_json(stored).ends)
    return ProbeInit(layer, choose_ends(data, checkpoint, max_length))


def _expand_recipes(config: Config, dataset: str, model: str) -> list[Recipe]:
    axes = {name: getattr(config.training, name) for name in Recipes.model_fields}
    for override in config.overrides:
        if model in (override.models or [model]) and dataset in (override.datasets or [dataset]):
            axes |= override.training.model_dump(exclude_unset=True)
    return [Recipe(**dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def _refuse_repeated_names(section: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'Two entries under {section} are called "{name}". Give one a name.')
        seen.add(name)


def _refuse_unknown_names(key: str, names: list[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f'{key}: "{name}" is not one of {", ".join(known)}.{did_you_mean(name, known)}'
            )
