"""This module loads the datasets whose artifacts are measured, and finds their visible fields."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import partial_input_fields
from budgetsweep.errors import InputError
from budgetsweep.loading import load
from budgetsweep.readers.reading import log_reading

CLEAN_DATASET_FILE = "dataset.jsonl"
"""What `validate` writes. As a dataset, it goes by the name of its folder."""


def load_datasets(sources: Sequence[Any], reading: dict[str, Any]) -> list[Annotations]:
    """Load datasets, give them distinct names, and log what was left out of each.

    Args:
        sources: One entry per dataset, each anything that `load` takes.
        reading: Keyword arguments for `load`.

    Returns:
        The datasets, each with its items sorted so that row order cannot change a result.

    Raises:
        InputError: If one has tags, no texts, an unlabelled item or a single class, or if two
            cannot be told apart by name.
    """
    loaded = [load(source, **reading) for source in sources]
    datasets = []
    for data in _with_distinct_names(loaded, sources):
        log_reading(data)
        _check_measurable(data)
        datasets.append(data.sorted())
    return datasets


def visible_fields(data: Annotations, field: str | None) -> tuple[str, ...]:
    """Name the text fields that a partial-input model sees.

    Such a model is shown only a part of each item, such as a pair's hypothesis.

    Args:
        data: The dataset.
        field: A field's name, or its position from 1, since datasets call the same field by
            different names. The default is a pair's second field, or a task's options.

    Returns:
        The fields' names. There are several only for the options of a multiple-choice task.

    Raises:
        InputError: If there is no such field, or none is named and the data has only one.
    """
    name_by_position = {str(position): name for position, name in enumerate(data.texts, 1)}
    if field is not None and field not in data.texts:
        field = name_by_position.get(str(field), field)
    return partial_input_fields(data, field)


def _check_measurable(data: Annotations) -> None:
    """Check that a dataset is one whose annotation artifacts can be measured.

    Raises:
        InputError: If it is multi-label, has no texts, has an item without a label, or has labels
            in fewer than two classes.
    """
    data.refuse_tags("`artifacts`")
    if not data.texts:
        raise InputError(f"{data.name} has no texts. Name them with data.text (--text).")
    if not data.counts.any(axis=1).all() or data.counts.any(axis=0).sum() < 2:
        raise InputError(f"{data.name} needs two classes or more, and a label for every item.")


def _with_distinct_names(
    datasets: Sequence[Annotations], sources: Sequence[Any]
) -> list[Annotations]:
    """Return copies of the datasets, renamed where they share a name.

    Files such as a/train.tsv and b/train.tsv are called after their folders, and if that is not
    enough, after folder and file. A dataset.jsonl, which `validate` writes, is always called after
    its folder.

    Args:
        datasets: The loaded datasets.
        sources: What each was loaded from. Only one that came from a path can be renamed.

    Raises:
        InputError: If two still share a name.
    """
    paths = [
        Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        for source in sources
    ]
    names = [
        path.parent.name if path and path.name == CLEAN_DATASET_FILE else data.name
        for data, path in zip(datasets, paths, strict=True)
    ]
    for template in ("{path.parent.name}", "{path.parent.name}/{path.name}"):
        names = [
            template.format(path=path) if path and path.exists() and names.count(name) > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f'Two datasets are called "{repeated[0]}". Give each once; in Python, name them as '
            'in load(frame, name="first").'
        )
    return [replace(data, name=name) for data, name in zip(datasets, names, strict=True)]
