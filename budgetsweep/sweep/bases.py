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
    """Load the data of a config's base stages.

    Args:
        config: The sweep.
        datasets: Its datasets, by name.

    Returns:
        For each dataset that has a base stage, the rows that its models are first trained on.

    Raises:
        InputError: If the base data is for another task, or two stages serve one dataset.
    """
    planned: dict[str, BaseData] = {}
    for base in config.base:
        served = [datasets[name] for name in base.datasets or datasets if name in datasets]
        if not served:
            continue
        rows = _merge_base_data(base, served, config.training.max_length)
        for data in served:
            if data.name in planned:
                raise InputError(f"Two entries under base serve {data.name}. Set base.datasets.")
            planned[data.name] = rows
    return planned


def _merge_base_data(base: Base, served: list[Annotations], max_length: int) -> BaseData:
    sources, first = [load(source) for source in base.data], served[0]
    for data in sources:
        log_reading(data)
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
    taken = {text for data in served for text in _item_identities(data)}
    names = (*first.fields, *first.choices)
    columns: list[list[str]] = [[] for _ in names]
    counts, removed = [], 0
    for data in sources:
        for reason, count in data.reading.dropped.items():
            log.warning("%s: %s left out: %s", data.name, f"{count:,}", reason)
        kept = [row for row, text in enumerate(_item_identities(data)) if text not in taken]
        removed += len(data) - len(kept)
        order = [data.classes.index(name) for name in first.classes]
        fields = (*data.fields, *(data.choices[index] for index in order if data.choices))
        for column, name in zip(columns, fields, strict=True):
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
    return BaseData(base, merged, removed, max_length)


def _item_identities(data: Annotations) -> list[tuple[str, ...]]:
    """An item is the same whatever the order of its choices."""
    size = len(data.fields)
    return [(*texts[:size], *sorted(texts[size:])) for texts in exact_copy_keys(data)]
