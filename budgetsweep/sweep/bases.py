"""This module gathers the rows that a base stage trains on, without any that the sweep uses."""

import logging

import numpy as np

from budgetsweep.config.schema import Base, Config
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import exact_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.execution.bases import BaseData
from budgetsweep.loading import load
from budgetsweep.readers.reading import log_reading

log = logging.getLogger(__name__)


def plan_bases(config: Config, datasets: dict[str, Annotations]) -> dict[str, BaseData]:
    """Load the data of a config's base stages, the first fine-tunes that all fits start from.

    Rows that are also in a dataset that the stage serves are removed. Nothing is trained.

    Args:
        config: The sweep.
        datasets: Its datasets, by name.

    Returns:
        For each dataset that has a base stage, by name, the rows that its models are first trained
        on. Datasets that share a stage share the object.

    Raises:
        InputError: If the base data is for another task or has no rows left, or two stages serve
            one dataset.
    """
    by_dataset: dict[str, BaseData] = {}
    for base in config.base:
        names = base.datasets or list(datasets)
        served = [datasets[name] for name in names if name in datasets]
        if not served:
            continue
        base_data = _merge_base_data(base, served, config.training.longest_length)
        for data in served:
            if data.name in by_dataset:
                raise InputError(f"Two entries under base serve {data.name}. Set base.datasets.")
            by_dataset[data.name] = base_data
    return by_dataset


def _merge_base_data(base: Base, served: list[Annotations], max_length: int) -> BaseData:
    """Load a base stage's sources as one dataset, without the items that the sweep uses.

    An item is removed if its texts equal those of an item in `served`, but for case, spacing and
    the order of choices. The numbers of rows kept and removed are logged.

    Args:
        base: The config's entry for the stage, which is a first fine-tune on other data.
        served: The sweep's datasets whose fits start from that stage.
        max_length: The most tokens of a text or pair. It is only passed on in the result.

    Returns:
        The merged rows and the number removed. They have the field names and the order of classes
        of the first dataset in `served`.

    Raises:
        InputError: If the sources and `served` are not all for the same task, or no row is left.
    """
    sources = [load(source) for source in base.data]
    first = served[0]
    for data in sources:
        log_reading(data)
    for data in sources + served:
        _require_same_task(data, first)

    sweep_items = {identity for data in served for identity in _item_identities(data)}
    field_names = (*first.fields, *first.choices)
    columns: list[list[str]] = [[] for _ in field_names]
    counts = []
    removed_rows = 0
    for data in sources:
        for reason, count in data.reading.dropped.items():
            log.warning("%s: %s left out: %s", data.name, f"{count:,}", reason)
        identities = _item_identities(data)
        rows = [row for row, identity in enumerate(identities) if identity not in sweep_items]
        removed_rows += len(data) - len(rows)
        class_order = [data.classes.index(name) for name in first.classes]
        source_fields = list(data.fields)
        if data.choices:
            source_fields += [data.choices[index] for index in class_order]
        for column, name in zip(columns, source_fields, strict=True):
            column += [data.texts[name][row] for row in rows]
        counts.append(data.counts[rows][:, class_order])
    if not columns[0]:
        raise InputError("base: all of its rows are in the sweep's data too. Give it other data.")

    merged = Annotations.from_counts(
        name=" + ".join(data.name for data in sources),
        ids=tuple(map(str, range(len(columns[0])))),
        texts=dict(zip(field_names, map(tuple, columns), strict=True)),
        classes=first.classes,
        counts=np.concatenate(counts),
        choices=first.choices,
    )
    log.info(
        "Base data %s: %s rows, after removing %s that are in the sweep's data.",
        merged.name,
        f"{len(merged):,}",
        f"{removed_rows:,}",
    )
    return BaseData(base, merged, removed_rows, max_length)


def _require_same_task(data: Annotations, other: Annotations) -> None:
    """Check that two datasets are for the same task.

    Raises:
        InputError: If their sets of classes, their numbers of text fields or their numbers of
            choices differ. The order of the classes and the fields' names do not matter.
    """
    if (
        set(data.classes) != set(other.classes)
        or len(data.fields) != len(other.fields)
        or len(data.choices) != len(other.choices)
    ):
        raise InputError(
            f"base: {data.name} is a {data.task} task with classes {', '.join(data.classes)}, "
            f"but {other.name} is a {other.task} task with {', '.join(other.classes)}. Rename "
            "classes with label_map, or give each its own base with base.datasets."
        )


def _item_identities(data: Annotations) -> list[tuple[str, ...]]:
    """Return for each item a key that it shares with its copies, in any dataset.

    Returns:
        For each item, a tuple of its texts in lower case and without white space, with any choices
        sorted, so that their order does not matter.
    """
    fields = len(data.fields)
    return [(*texts[:fields], *sorted(texts[fields:])) for texts in exact_copy_keys(data)]
