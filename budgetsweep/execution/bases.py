"""Planning the base stage: which rows a model is first trained on, and what names the result."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from budgetsweep.config.schema import Base, Config
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, Head
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import ALGORITHM, Fit, Recipe
from budgetsweep.loading import load
from budgetsweep.paths import cache_folder
from budgetsweep.readers.reading import tell_reading
from budgetsweep.scoring.metrics import shares
from budgetsweep.store.keys import recipe_in_key
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class BaseRows:
    settings: Base
    data: Annotations
    removed: int
    """Rows that also occur in the sweep's data."""
    max_length: int


@dataclass(frozen=True, eq=False)
class BaseStage:
    rows: BaseRows
    checkpoint: Checkpoint
    head: Head
    precision: str = "float32"

    @property
    def recipe(self) -> Recipe:
        names = {"learning_rate", "batch_size", "epochs", "weight_decay", "warmup_ratio"}
        return Recipe(**self.rows.settings.model_dump(include=names))

    @cached_property
    def key(self) -> str:
        inputs = (
            self.rows.data.digest,
            self.rows.max_length,
            self.checkpoint.revision,
            *self.checkpoint.training_version(self.head),
        )
        return digest(
            "base", ALGORITHM, inputs, vars(self.head), recipe_in_key(self.recipe), self.precision
        )

    def fit(self, micro_batch: int | None) -> Fit:
        rows = np.arange(len(self.rows.data))
        targets = shares(self.rows.data.counts).astype(np.float32)
        return Fit(rows, targets, rows[:0], recipe=self.recipe, micro_batch=micro_batch)

    def learner(self) -> FineTune:
        model = self.checkpoint, self.head, "all", self.rows.max_length, self.precision
        return FineTune(self.rows.data, *model, whole_vocabulary=True)


def stored_base(key: str, store: Store) -> Path | None:
    """A local folder with the trained base model, if the store has all of it."""
    prefix = f"bases/{key}"
    sizes = store.read_json(f"{prefix}.json")
    if not sizes or not sizes.items() <= store.sizes(prefix).items():
        return None
    if store.folder:
        return store.folder / prefix
    copy = Store(str(cache_folder() / "bases" / store.local.name / key))
    for name in sizes.keys() - copy.sizes().keys():
        copy.write(name, store.read(f"{prefix}/{name}") or b"")
    return copy.folder


def plan_bases(config: Config, datasets: dict[str, Annotations]) -> dict[str, BaseRows]:
    """Dataset → the rows that its models are first trained on."""
    planned: dict[str, BaseRows] = {}
    for base in config.base:
        served = [datasets[name] for name in base.datasets or datasets if name in datasets]
        if not served:
            continue
        rows = _gather(base, served, config.training.max_length)
        for data in served:
            if data.name in planned:
                raise InputError(f"Two entries under base serve {data.name}. Set base.datasets.")
            planned[data.name] = rows
    return planned


def _gather(base: Base, served: list[Annotations], max_length: int) -> BaseRows:
    sources, first = [load(source) for source in base.data], served[0]
    for data in sources:
        tell_reading(data)
    for data in sources + served:
        shape = (len(data.fields), len(data.choices))
        if set(data.classes) != set(first.classes) or shape != (
            len(first.fields),
            len(first.choices),
        ):
            raise InputError(
                f"base: {data.name} is a {data.task} task with classes {', '.join(data.classes)}, "
                f"but {first.name} is a {first.task} task with {', '.join(first.classes)}. Rename "
                "classes with label_map, or give each its own base with base.datasets."
            )
    taken = {text for data in served for text in _identities(data)}
    names = (*first.fields, *first.choices)
    columns: list[list[str]] = [[] for _ in names]
    counts, removed = [], 0
    for data in sources:
        for reason, count in data.reading.dropped.items():
            log.warning("%s: %s left out: %s", data.name, f"{count:,}", reason)
        kept = [row for row, text in enumerate(_identities(data)) if text not in taken]
        removed += len(data) - len(kept)
        order = [data.classes.index(name) for name in first.classes]
        own = (*data.fields, *(data.choices[index] for index in order if data.choices))
        for column, name in zip(columns, own, strict=True):
            column += [data.texts[name][row] for row in kept]
        counts.append(data.counts[kept][:, order])
    if not columns[0]:
        raise InputError("base: all of its rows are in the sweep's data too. Give it other data.")
    merged = Annotations.from_counts(
        name=" + ".join(data.name for data in sources),
        ids=tuple(map(str, range(len(columns[0])))),
        texts=dict(zip(names, map(tuple, columns), strict=True)),
        classes=first.classes,
        counts=np.concatenate(counts),
        choices=first.choices,
    )
    log.info(
        "Base data %s: %s rows, after removing %s that are in the sweep's data.",
        *(merged.name, f"{len(merged):,}", f"{removed:,}"),
    )
    return BaseRows(base, merged, removed, max_length)


def _identities(data: Annotations) -> list[tuple[str, ...]]:
    """An item is the same whatever the order of its choices."""
    size = len(data.fields)
    return [(*texts[:size], *sorted(texts[size:])) for texts in exact_copy_keys(data)]
