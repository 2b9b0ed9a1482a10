"""This module resolves a config's names to data, checkpoints and heads, and so finds bad input."""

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
        """What identifies the starting weights: the base stage's key, or else the checkpoint's."""
        return self.base.key if self.base else self.checkpoint.revision

    def learner(self, layers: int | str, max_length: int, precision: str) -> FineTune:
        """Set up the fine-tuning of this model on this dataset.

        Args:
            layers: The number of top layers to train, or "all".
            max_length: The most tokens of a text or pair.
            precision: "float32" or "bfloat16".

        Returns:
            The learner, which starts from the base stage's weights if there is such a stage.
        """
        checkpoint = replace(self.checkpoint, revision=self.revision)
        return FineTune(self.data, checkpoint, self.head, layers, max_length, precision, self.init)


def load_datasets(config: Config) -> dict[str, Annotations]:
    """Load a sweep's data, and check that the config can be run on it.

    Args:
        config: The sweep.

    Returns:
        The datasets by name. Their items are sorted, so that a file's order changes no key.

    Raises:
        InputError: If a dataset cannot be read or trained on, or does not suit the config.
    """
    encoder = config.analysis.encoder or config.models[0].path
    datasets = [load_for_training(source, encoder) for source in config.data]
    _refuse_repeated_names("data", (data.name for data in datasets))
    for data in datasets:
        require_texts(data)
        if not data.counts.any(axis=1).all() or len(data.outcomes) < 2:
            raise InputError(f"{data.name} needs two classes or more, and a label for every item.")
        log_reading(data)
        _refuse_unsuited_settings(config, data)
    if config.analysis.focus:
        _refuse_unknown_focus(config.analysis.focus, datasets)
    return {data.name: data.sorted() for data in datasets}


def _refuse_unsuited_settings(config: Config, data: Annotations) -> None:
    """Raise `InputError` for a section that tags rule out, or a metric that needs a scale."""
    if config.search:
        data.refuse_tags("a search")
    if config.base:
        data.refuse_tags("a base stage")
    if config.artifacts:
        data.refuse_tags("`artifacts`")
    check_scale(config.analysis.metric, data)
    if config.search:
        check_scale(config.search.metric, data)


def _refuse_unknown_focus(focus: str, datasets: list[Annotations]) -> None:
    """Raise `InputError` unless at least one dataset has a class or tag with the focus's name."""
    if all(find_class_number(data, focus) is None for data in datasets):
        classes = list(dict.fromkeys(name for data in datasets for name in data.outcomes))
        raise InputError(
            f'analysis.focus: "{focus}" is not one of {", ".join(classes)}.'
            f"{did_you_mean(focus, classes)}"
        )


def find_dataset_models(
    config: Config, datasets: dict[str, Annotations], manifest: Manifest
) -> list[DatasetModel]:
    """Find a sweep's models, and work out how each is trained on each dataset.

    Args:
        config: The sweep.
        datasets: The result of `load_datasets`.
        manifest: The output's manifest, whose Hub commits and initializations are kept.

    Returns:
        Every pair of a dataset and a model, ordered by dataset.

    Raises:
        InputError: If a model cannot be found or does not suit its recipes, or the config names a
            model or dataset that it does not have.
    """
    checkpoints = _find_checkpoints(config, manifest)
    model_names = [checkpoint.name for checkpoint in checkpoints]
    _refuse_repeated_names("models", model_names)
    _check_referenced_names(config, model_names, list(datasets))
    bases = plan_bases(config, datasets)
    return [
        _build_dataset_model(config, data, source, checkpoint, bases.get(data.name), manifest)
        for data in datasets.values()
        for source, checkpoint in zip(config.models, checkpoints, strict=True)
    ]


def _find_checkpoints(config: Config, manifest: Manifest) -> list[Checkpoint]:
    """Find each of the config's models, by default at the revision that the output has used."""
    # An output keeps its Hub commits, or an upload to the Hub would restart a sweep midway.
    pinned_revisions = {
        model["path"]: model["revision"]
        for model in manifest.get("models", {}).values()
        if model["asked_revision"] in (None, model["revision"])
    }
    return [
        find_checkpoint(model.path, model.name, model.revision or pinned_revisions.get(model.path))
        for model in config.models
    ]


def _check_referenced_names(config: Config, models: list[str], datasets: list[str]) -> None:
    """Refuse unknown models and datasets under `overrides` and `base`.

    A built-in dataset that is not in this sweep is only logged. Its name is no typing error, and
    so `--set data=…` can run one part of a study.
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
    data: Annotations,
    source: ModelSource,
    checkpoint: Checkpoint,
    base_data: BaseData | None,
    manifest: Manifest,
) -> DatasetModel:
    """Work out the recipes, the base stage and the start of one model's fits on one dataset."""
    recipes = _expand_recipes(config, data.name, checkpoint.name)
    for recipe in recipes:
        checkpoint.check_layers(recipe.layers)
    stage = None
    base_head = None
    if base_data:
        head = match_head(checkpoint, base_data.data.classes, bool(data.choices), source.head)
        stage = BaseStage(base_data, checkpoint, head)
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
    """Choose the probe that fits start from: its layer, and which ends of long texts it reads.

    An output keeps the choices in its manifest, since others would change every fit's key.
    """
    stored_model = manifest.get("models", {}).get(checkpoint.name, {})
    stored_layers = (start["layer"] for start in stored_model.get("starts", {}).values() if start)
    layer = probe_layer(checkpoint, requested_layer or next(stored_layers, None))
    stored = stored_start(stored_model, data.name)
    if stored and manifest["config"]["training"]["max_length"] == max_length:
        return ProbeInit(layer, Initialization.from_json(stored).ends)
    return ProbeInit(layer, choose_ends(data, checkpoint, max_length))


def _expand_recipes(config: Config, dataset: str, model: str) -> list[Recipe]:
    """List every combination of hyperparameters for one dataset and model, overrides applied."""
    axes = {name: getattr(config.training, name) for name in Recipes.model_fields}
    for override in config.overrides:
        applies_to_model = not override.models or model in override.models
        applies_to_dataset = not override.datasets or dataset in override.datasets
        if applies_to_model and applies_to_dataset:
            axes |= override.training.model_dump(exclude_unset=True)
    return [Recipe(**dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def _refuse_repeated_names(section: str, names: Iterable[str]) -> None:
    """Raise `InputError` if two entries under this section of the config have the same name."""
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'Two entries under {section} are called "{name}". Give one a name.')
        seen.add(name)


def _refuse_unknown_names(key: str, names: list[str], known: Iterable[str]) -> None:
    """Raise `InputError`, with a suggestion, if a name under this config key is not in `known`."""
    for name in names:
        if name not in known:
            raise InputError(
                f'{key}: "{name}" is not one of {", ".join(known)}.{did_you_mean(name, known)}'
            )
