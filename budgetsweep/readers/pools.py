"""This module reads the pool, which holds the unlabelled items that could get labels."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.annotations import MULTI_LABEL_CLASSES, Annotations, Reading
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.texts import require_texts
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers.layouts.dialogues import keeps_lists_of_turns
from budgetsweep.readers.layouts.items import find_items, normalise_ids, parse_split_name
from budgetsweep.readers.layouts.machine import read_machine_labels
from budgetsweep.readers.layouts.roles import Roles, guess_id, resolve_id_column
from budgetsweep.readers.layouts.texts import guess_texts, write_out_dialogues
from budgetsweep.readers.layouts.tools.label_studio import unpack_predictions
from budgetsweep.readers.names import leaf_name, name_key
from budgetsweep.readers.reading import log_reading
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, concatenate_tables
from budgetsweep.readers.unlabelled import read_unlabelled_tables
from budgetsweep.settings import as_list

MACHINE_OPTIONS = ("machine", "machine_confidence")
_FORMAT_OPTIONS = {"delimiter", "header_row", "sheet"}
_OPTIONS_FOR_DATA_ONLY = {"name", "texts", "labels", "ledger"}


def read_pool(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """Read a pool, the unlabelled items that could get labels, for the task of some labelled data.

    Rows without a text are left out, with a logged warning.

    Args:
        source: Paths, a DataFrame, a `datasets.Dataset` or `Annotations`.
        data: The labelled data. Its columns are looked for in the pool.
        reading: The data's reading options, which also apply to the pool as far as they fit.

    Returns:
        The pool's items, with the data's text fields and classes. They have a model's labels where
        the pool has those, and never people's.

    Raises:
        InputError: If the pool cannot be read, has another number of text fields or choices than
            the data, or has a model's labels whose classes or confidences do not fit the data's.
            Also if the option `machine` names a column that neither has.

    Examples:
        >>> import budgetsweep as bs
        >>> pool = read_pool("pool.csv", bs.load("pilot.csv"), {})
        >>> len(pool), pool.classes, int(pool.counts.sum())
        (2000, ('bike', 'broom', 'pen'), 0)
    """
    require_texts(data)
    pool = source if isinstance(source, Annotations) else _read_pool_items(source, data, reading)
    pool = _with_machine_names_of(data, pool, is_in_memory=isinstance(source, Annotations))
    present = {machine_key(name) for name in (*data.machines, *pool.machines)}
    for name in as_list(reading.get("machine") or []):
        if name != "none" and machine_key(name) not in present:
            raise InputError(
                f'Neither {data.name} nor {pool.name} has a column "{name}", which '
                f"{option_name('machine')} names."
            )
    if (len(pool.fields), len(pool.choices)) != (len(data.fields), len(data.choices)):
        raise InputError(
            f"{pool.name} has the text fields {', '.join(pool.texts) or '(none)'}, and {data.name} "
            f"{', '.join(data.texts)}. Name the pool's columns as the data's."
        )
    for name in pool.machines.keys() & data.machines.keys():
        _check_confidence_scales(data.with_only_machines(name), pool.with_only_machines(name))
    if pool.machine and pool.outcomes != data.outcomes:
        raise InputError(f"{pool.name} has other classes than {data.name}. Load both alike.")
    columns = [pool.texts[name] for name in (*pool.fields, *pool.choices)]
    return replace(
        pool,
        texts=dict(zip((*data.fields, *data.choices), columns, strict=True)),
        classes=data.classes,
        choices=data.choices,
        tags=data.tags,
        drawn=None,
    ).without_human_labels()


def read_bare_texts(source: Any, reading: dict[str, Any]) -> Annotations:
    """Read texts that nobody has labelled yet, for a task that the options describe.

    Args:
        source: Paths, a DataFrame or a `datasets.Dataset`.
        reading: The reading options. `classes` lists the classes, or with `multi_label` the tags.

    Returns:
        The items, with any labels of machines and none of people.

    Raises:
        InputError: If there are no classes, the source cannot be read, or it lacks a named column.
    """
    tables, spec = read_unlabelled_tables(source, reading, [])
    if not spec.classes:
        raise InputError(
            f"List the classes with {option_name('classes')}, as in bug,billing,other. If an item "
            f"can have several, add {option_name('multi_label')}."
        )
    table = concatenate_tables(tables, ", ".join(spec.paths))
    table.require_columns(list(spec.machines), "machine")
    roles = find_text_columns(table, spec, {}, is_strict=True)
    tags = tuple(spec.classes) if spec.multi_label else ()
    classes = MULTI_LABEL_CLASSES if tags else tuple(spec.classes)
    roles.compare_choices_as_texts(len(classes))
    write_out_dialogues(table, roles)
    items = _items_of_table(table, roles, spec, classes, tags)
    reading_record = replace(items.reading, layout="texts", columns=roles.describe())
    return replace(items, ordinal=spec.ordinal, reading=reading_record)


def find_text_columns(
    table: Table,
    spec: DataSource,
    expected_columns: Mapping[str, list[str]],
    is_strict: bool = False,
) -> Roles:
    """Work out which columns hold the texts and the ids, in a table that has no labels.

    Args:
        table: Unlabelled items, such as texts to classify. It may gain notes, and a column that
            joins an id of several.
        spec: The reading options.
        expected_columns: For each part that a column can play, such as "text" or "id", the columns
            that played it in the labelled data. They are used where the table has them. Otherwise
            the texts and the id are guessed.
        is_strict: Whether the options were given for this very table, which must then have every
            column that they name. Otherwise only the options for the id, the split, the group and a
            model's labels are used, where it has those columns.

    Returns:
        A `Roles` with the names of the columns of the texts and, where there are any, of the id,
        the choices, the split, the group, and a model's labels and confidences.

    Raises:
        InputError: If the table has no rows, no column looks like texts, or with `is_strict` a
            named column is missing.
    """
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Give a table with a column of texts.")
    roles = Roles.from_options(table, spec) if is_strict else Roles()
    id_names = as_list(spec.id) if spec.id else expected_columns.get("id", [])
    has_ids = id_names and table.has_columns(*id_names)
    roles.id = resolve_id_column(table, id_names) if has_ids else None
    roles.assign_machine_columns(table, _expected_machines(spec, expected_columns), False)
    for role in ("split", "group_by"):
        name = getattr(spec, role) or next(iter(expected_columns.get(role, ())), None)
        setattr(roles, role, table.find_column(name) if name else name)
    for role in ("text", "choices"):
        columns = [table.find_column(name) for name in expected_columns.get(role, ())]
        if not getattr(roles, role) and all(columns):
            setattr(roles, role, columns)
    if not roles.text and list(table.columns) == ["1"]:
        roles.text = ["1"]  # A bare list has nothing else, however few or short its texts are.
    guess_texts(table, roles, list(table.columns))
    guess_id(table, roles)
    if not roles.text:
        raise InputError(
            f"{table.origin}: no column looks like texts. Give it a header that names them: "
            f"{', '.join(expected_columns.get('text', ['text']))}."
        )
    return roles


def _expected_machines(
    spec: DataSource, expected_columns: Mapping[str, list[str]]
) -> dict[str, str | None]:
    """Name the machines to look for in a pool, each with its column of confidences or None.

    They are those of the options, or else of the labelled data. That data's columns of confidences
    are used where the options name none.
    """
    usual_names = expected_columns.get("machine") or list(spec.machines)
    usual = dict(zip(usual_names, expected_columns.get("machine_confidence", []), strict=False))
    if spec.machine_confidence:
        return spec.machines
    confidence_of = {machine_key(name): column for name, column in usual.items()}
    names = spec.machines if spec.machine else usual_names
    return {name: confidence_of.get(machine_key(name)) for name in names}


def machine_key(name: str) -> str:
    """Reduce a machine's name to what every spelling of its column has in common.

    Args:
        name: A column's name, or an option that names one.

    Returns:
        A key that ignores case, separators and the path of a nested field.
    """
    return name_key(leaf_name(name))


def _with_machine_names_of(data: Annotations, pool: Annotations, is_in_memory: bool) -> Annotations:
    """Give a pool's machines the names that they have in the labelled data.

    Names match as columns do. If the pool `is_in_memory` and each side has one machine, those
    two match.
    """
    name_of = {machine_key(name): name for name in data.machines}
    if is_in_memory and len(data.machines) == len(pool.machines) == 1:
        name_of = dict(zip(map(machine_key, pool.machines), data.machines, strict=True))
    renamed = [
        replace(machine, name=name_of.get(machine_key(name), name))
        for name, machine in pool.machines.items()
    ]
    return pool.with_only_machines().with_machine(*renamed)


def _check_confidence_scales(data: Annotations, pool: Annotations) -> None:
    """Check that a labelling model's confidences are on one scale in the data and in the pool.

    The correction of that model's labels is learnt on the data's confidences, and is right only for
    others on the same scale. If the data has no confidences, nothing is checked.

    Args:
        data: The labelled data, which must have the model's labels.
        pool: The items that people have not labelled, which must have them too.

    Raises:
        InputError: If the pool has the model's labels without any confidence, or over half of its
            confidences lie outside the range of the data's.
    """
    assert data.machine and pool.machine
    in_data = data.machine.confidence[np.isfinite(data.machine.confidence)]
    in_pool = pool.machine.confidence[np.isfinite(pool.machine.confidence)]
    if not len(in_data):
        return
    if pool.machine.known.any() and not len(in_pool):
        raise InputError(
            f"{pool.name} has machine labels without the confidences that {data.name} has. Add "
            f"that column, or remove {option_name('machine_confidence')}."
        )
    is_outside = (in_pool < in_data.min()) | (in_pool > in_data.max())
    if len(in_pool) and is_outside.mean() > 0.5:
        raise InputError(
            f"The machine's confidences run from {in_data.min():g} to {in_data.max():g} in "
            f"{data.name}, and from {in_pool.min():g} to {in_pool.max():g} in {pool.name}. Put "
            "them on one scale."
        )


def _read_pool_items(source: Any, data: Annotations, reading: dict[str, Any]) -> Annotations:
    """Read unlabelled items from files or a frame, by the labelled data's columns where they fit.

    Rows without a text are left out. That is logged as a warning, and any guess as a note.

    Args:
        source: Paths, a DataFrame or a `datasets.Dataset`.
        data: The labelled data, which gives the classes and the names of the columns to look for.
        reading: The data's reading options. Its `name`, `texts`, `labels` and `ledger` are not
            used.

    Returns:
        The items, with any groups, splits and labels of a model, and without people's labels. The
        text fields are named as in the source.

    Raises:
        InputError: If the source cannot be read, has no rows, or has no column that looks like
            texts.
    """
    expected_columns = {role: names.split(", ") for role, names in data.reading.columns.items()}
    options = {key: value for key, value in reading.items() if key not in _OPTIONS_FOR_DATA_ONLY}
    table, spec = _read_pool_table(source, options, expected_columns.get("text", []))
    if "predictions" in table.columns and (machines := _expected_machines(spec, expected_columns)):
        is_from_tool = data.reading.layout == "label-studio"
        question = data.reading.columns["label"] if is_from_tool else None
        unpack_predictions(table, question, machines)
    roles = find_text_columns(table, spec, expected_columns)
    roles.compare_choices_as_texts(len(data.classes))
    if not keeps_lists_of_turns(data):
        write_out_dialogues(table, roles)
    return _items_of_table(table, roles, spec, data.classes, data.tags)


def _items_of_table(
    table: Table, roles: Roles, spec: DataSource, classes: tuple[str, ...], tags: tuple[str, ...]
) -> Annotations:
    """Build the unlabelled items of a table, and log what was guessed or left out.

    Args:
        table: The rows.
        roles: The columns of the ids, texts, groups, splits and machines' labels.
        spec: The reading options.
        classes: The task's classes.
        tags: Its tags, if it is multi-label.

    Returns:
        The items that have a text, with machines' labels and without people's.
    """
    items = find_items(table, roles)
    with_text = np.unique(items.item_of_row[items.item_of_row >= 0])
    table.dropped["no text"] += int((items.item_of_row < 0).sum())
    machines = read_machine_labels(
        table, roles, spec, tags or classes, items.item_of_row, bool(tags)
    )

    text_rows = items.text_row[with_text]
    groups = splits = None
    if roles.group_by:
        groups = tuple(normalise_ids(table[roles.group_by]).cells(text_rows))
    if roles.split:
        splits = tuple(table[roles.split].map(parse_split_name).cells(text_rows))
    no_answers = np.zeros((0, len(tags) or 1), dtype=int)
    pool = Annotations(
        name=spec.name or spec.default_name,
        ids=tuple(items.ids[item] for item in with_text),
        texts={name: tuple(table[name].cells(text_rows)) for name in roles.text + roles.choices},
        classes=classes,
        labels=LabelTable.from_rows(no_answers[:, 0], no_answers),
        tags=tags,
        choices=tuple(roles.choices),
        groups=groups,
        splits=splits,
        reading=Reading(dropped=dict(+table.dropped), notes=tuple(table.notes)),
    ).with_machine(*(machine.take(with_text) for machine in machines))
    log_reading(pool)
    return pool


def _read_pool_table(
    source: Any, options: dict[str, Any], text_columns: list[str]
) -> tuple[Table, DataSource]:
    """Read unlabelled items into one table, at first without the labelled data's format options.

    The options `delimiter`, `header_row` and `sheet` may be meant for the labelled data alone or
    for both. They are used only if, without them, the source is unreadable or lacks `text_columns`.

    Args:
        source: Paths, a DataFrame or a `datasets.Dataset`.
        options: The labelled data's reading options.
        text_columns: The names of the labelled data's text columns.

    Returns:
        The table, and the validated options that read it.

    Raises:
        InputError: If the source cannot be read with all of the options either.
    """
    without_format = {key: value for key, value in options.items() if key not in _FORMAT_OPTIONS}
    with suppress(InputError):
        table, spec = _read_one_table(source, without_format, text_columns)
        if options.keys().isdisjoint(_FORMAT_OPTIONS) or table.has_columns(*text_columns):
            return table, spec
    return _read_one_table(source, options, text_columns)


def _read_one_table(
    source: Any, options: dict[str, Any], text_columns: list[str]
) -> tuple[Table, DataSource]:
    """Read all of a source's files or splits, and stack their rows into a single table.

    Args:
        source: Paths, a dataset's name, a DataFrame or a `datasets.Dataset`.
        options: The reading options, which are the config's keys under `data`.
        text_columns: The names of the labelled data's text columns, by which a header is known.

    Returns:
        The table, and the paths and options as a validated `DataSource`.
    """
    tables, spec = read_unlabelled_tables(source, options, text_columns)
    return concatenate_tables(tables, ", ".join(spec.paths)), spec
