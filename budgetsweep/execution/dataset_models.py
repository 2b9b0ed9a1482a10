"""Resolving a config's names to data, checkpoints and heads, which finds most bad input."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from budgetsweep.config.schema import Config, ModelSource, Recipes
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, did_you_mean
from budgetsweep.execution.bases import BaseStage, plan_bases
from budgetsweep.learners.checkpoints import (
    OWN_POOLING,
    Checkpoint,
    Head,
    find_checkpoint,
    match_head,
)
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe, Start
from budgetsweep.learners.lengths import Ends, Lengths
from budgetsweep.learners.probe import exportable_probe
from budgetsweep.learners.teaching import predict_all
from budgetsweep.loading import load_for_training
from budgetsweep.models.choice import MOST_ITEMS
from budgetsweep.orders.request import class_number
from budgetsweep.readers import chaosnli
from budgetsweep.readers.reading import tell_reading
from budgetsweep.scoring.metrics import check_scale, cross_entropy_nats, shares
from budgetsweep.store.migrations import first_start, stored_start
from budgetsweep.store.records import Manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class DatasetModel:
    """A model paired with a dataset."""

    data: Annotations
    checkpoint: Checkpoint
    head: Head
    """The head that fits start from: the base stage's, if there is one."""
    recipes: list[Recipe]
    base: BaseStage | None = None
    start: Start | None = None

    @property
    def revision(self) -> str:
        return self.base.key if self.base else self.checkpoint.revision

    def learner(self, layers: int | str, max_length: int, precision: str) -> FineTune:
        checkpoint = replace(self.checkpoint, revision=self.revision)
        return FineTune(self.data, checkpoint, self.head, layers, max_length, precision, self.start)


def load_datasets(config: Config) -> dict[str, Annotations]:
    encoder = config.analysis.encoder or config.models[0].path
    loaded = [load_for_training(source, encoder) for source in config.data]
    _refuse_repeats("data", (data.name for data in loaded))
    for data in loaded:
        require_texts(data)
        if not data.counts.any(axis=1).all() or len(data.outcomes) < 2:
            raise InputError(f"{data.name} needs two classes or more, and a label for every item.")
        tell_reading(data)
        for asked, what in (
            (config.search, "a search"),
            (config.base, "a base stage"),
            (config.artifacts, "`artifacts`"),
        ):
            if asked:
                data.refuse_tags(what)
        for metric in (config.analysis.metric, *([config.search.metric] if config.search else [])):
            check_scale(metric, data)
    if (focus := config.analysis.focus) and all(class_number(d, focus) is None for d in loaded):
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
    _refuse_repeats("models", names)
    # A built-in name is no typing error, so `--set data=…` can run one part of a study.
    known = dict.fromkeys([*datasets, *chaosnli.FILES])
    for override in config.overrides:
        _refuse_unknown("overrides.models", override.models, names)
        _refuse_unknown("overrides.datasets", override.datasets, known)
    for base in config.base:
        _refuse_unknown("base.datasets", base.datasets, known)
    named = [*(entry.datasets for entry in config.overrides), *(b.datasets for b in config.base)]
    if absent := sorted({name for names in named for name in names} - datasets.keys()):
        log.info("Not in this sweep, so their base and overrides are unused: %s", ", ".join(absent))

    bases, subjects = plan_bases(config, datasets), []
    for data, (source, checkpoint) in product(
        datasets.values(), zip(config.models, checkpoints, strict=True)
    ):
        recipes = _recipes(config, data.name, checkpoint.name)
        for recipe in recipes:
            checkpoint.check_layers(recipe.layers)
        asked, stage = config.training.start or first_start(manifest), None
        if rows := bases.get(data.name):
            head = match_head(checkpoint, rows.data.classes, bool(data.choices), source.head)
            stage = BaseStage(rows, checkpoint, head)
            outputs = tuple(head.outputs[head.classes.index(name)] for name in data.classes)
            head = replace(head, classes=data.classes, fresh=False, outputs=outputs)
        else:
            given = "new" if asked == "probe" else source.head
            head = (
                Head.new(data)
                if data.tags
                else match_head(checkpoint, data.classes, bool(data.choices), given)
            )
        start = None
        if asked == "probe" or (asked is None and head.fresh):
            head, start = Head.new(data), _start(checkpoint, source, manifest)
            start = replace(
                start, ends=_ends(data, checkpoint, config.training.max_length, manifest)
            )
        elif any(not recipe.epochs for recipe in recipes):
            raise InputError("training.epochs: 0 is the probe alone. Set training.start to probe.")
        subjects.append(DatasetModel(data, checkpoint, head, recipes, stage, start))
    return subjects


def _start(checkpoint: Checkpoint, source: ModelSource, manifest: Manifest) -> Start:
    if not checkpoint.saves_mean:
        log.info(OWN_POOLING, checkpoint.name)
        return Start(None)
    earlier = manifest.get("models", {}).get(checkpoint.name, {}).get("starts", {}).values()
    kept = next((start["layer"] for start in earlier if start), None)
    if (layer := source.layer or kept or checkpoint.usual_layer) > (checkpoint.depth or 0):
        raise InputError(f"models.layer is {layer}, and {checkpoint.name} has {checkpoint.depth}.")
    return Start(layer)


def _ends(
    data: Annotations, checkpoint: Checkpoint, max_length: int, manifest: Manifest
) -> Ends | None:
    """Whether long texts' ends say more than their starts alone. An output keeps its answer."""
    earlier = stored_start(manifest.get("models", {}).get(checkpoint.name, {}), data.name)
    if earlier and manifest["config"]["training"]["max_length"] == max_length:
        return earlier["ends"] and tuple(earlier["ends"])
    if not (ends := Lengths.of(data, checkpoint, max_length).ends):
        return None
    rows, losses = np.flatnonzero(Split(data).is_sample)[:MOST_ITEMS], {}
    for choice, shown in ((None, (sum(ends), 1)), (ends, ends)):
        probe = exportable_probe(sample := data.take(rows), checkpoint, None, shown)
        found = predict_all(probe, np.arange(len(rows)), sample.tallies)
        losses[choice] = cross_entropy_nats(shares(sample.tallies), found).mean()
    return min(losses, key=losses.__getitem__)


def _recipes(config: Config, dataset: str, model: str) -> list[Recipe]:
    axes = {name: getattr(config.training, name) for name in Recipes.model_fields}
    for override in config.overrides:
        if model in (override.models or [model]) and dataset in (override.datasets or [dataset]):
            axes |= override.training.model_dump(exclude_unset=True)
    return [Recipe(**dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def _refuse_repeats(section: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'Two entries under {section} are called "{name}". Give one a name.')
        seen.add(name)


def _refuse_unknown(key: str, names: list[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f'{key}: "{name}" is not one of {", ".join(known)}.{did_you_mean(name, known)}'
            )
