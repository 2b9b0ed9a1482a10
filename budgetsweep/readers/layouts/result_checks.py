"""This module raises a doubt at a reading whose result is implausible, or that leaves much out."""

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import plausibility
from budgetsweep.readers.doubt import Doubt, LabelDoubt, Options
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.roles import Roles
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Table, format_names

_FEWEST_TEXTLESS_ROWS = 10
_IF_IT_IS_RIGHT = f"If this reading is correct, set {option_name('accept')}."


def check_rows_were_used(table: Table, roles: Roles, spec: DataSource) -> None:
    """Check that a reading has used the rows in which something is written, and the option `total`.

    Args:
        table: The table, whose `dropped` counts the rows without a text or a label.
        roles: Which columns were read as the texts, the labels and so on.
        spec: The user's reading options.

    Raises:
        Doubt: If over a fifth of the rows have a label and no text, or have label cells that are
            filled and give no label, as zeros and empty lists do.
        InputError: If `total` is set for a table that holds no counts.
    """
    textless_rows = table.dropped["no text"]
    if roles.text and not spec.texts and textless_rows > max(len(table) / 5, _FEWEST_TEXTLESS_ROWS):
        others = [name for name in roles.unassigned_columns(table) if cells.is_prose(table[name])]
        raise Doubt(
            f"{table.origin}: {textless_rows:,} of {len(table):,} rows have a label and no text in "
            f'"{roles.text[0]}".',
            *({"text": [name]} for name in others),
            {"skip": [*spec.skip, f"{roles.text[0]}="]},
            advice="If the texts are in merged cells, fill them in on every row.",
        )
    if spec.multi_label:
        return
    if spec.total and roles.layout != "counts":
        raise InputError(
            f"{table.origin}: {option_name('total')} is for counts or shares, and this is the "
            f"{roles.layout} layout. Remove it, or set {option_name('layout')}."
        )
    is_empty = np.logical_and.reduce([table[name].is_blank() for name in roles.label])
    unlabelled_rows = table.dropped["no label"]
    if unlabelled_rows - is_empty.sum() > len(table) / 5 and spec.multi_label is not False:
        raise LabelDoubt(
            f"{table.origin}: {unlabelled_rows:,} of {len(table):,} rows have nothing but zeros or "
            "empty lists.",
            advice=f"If people ticked any number of tags, set {option_name('multi_label')}, and "
            f"for counts {option_name('total')}. If nobody labelled those rows, remove them.",
        )


def check_result(table: Table, roles: Roles, spec: DataSource, data: Annotations) -> None:
    """Check that a reading gives a dataset that people could have made.

    Args:
        table: The table that was read. A tool's export has a row for each annotation.
        roles: Which columns were read as the labels, the annotator and so on.
        spec: The user's reading options. Classes that they list are not questioned, and with
            `accept`, neither the dataset's shape nor its agreement is.
        data: The dataset that was read.

    Raises:
        Doubt: At the first test of `plausibility` that it fails.
    """
    if not spec.classes:
        _check_classes(table.origin, roles, spec, data)
    _check_annotators(table, roles, spec, data)
    if spec.accept:
        return
    if plausibility.looks_transposed(data):
        raise LabelDoubt(
            f"{table.origin} would have only {len(data)} items, with "
            f"{len(data.labels.by_people.annotators):,} annotators.",
            advice=_IF_IT_IS_RIGHT,
        )
    # People may really agree that little. That is believed where the table has no other meaning: a
    # column says who gave each label, or just one holds labels, or ticks are counted of a total.
    has_one_column = roles.layout == "long" or (data.tags and len(roles.label) == 1)
    is_plain = has_one_column and not data.reading.unused
    counts_ticks = data.tags and (roles.total or spec.total)
    is_shape_known = (
        roles.annotator or is_plain or counts_ticks
    ) and data.reading.layout != "survey"
    if not is_shape_known and plausibility.agrees_by_chance(data):
        raise LabelDoubt(
            f"{table.origin}: the labels in {format_names(roles.label)} would agree no more than "
            f"by chance (α {plausibility.overall_agreement(data):.2f}), so they may be several "
            "questions or tags, and not several people's answers to one.",
            advice=_IF_IT_IS_RIGHT,
        )


def _check_classes(origin: str, roles: Roles, spec: DataSource, data: Annotations) -> None:
    """Raise a doubt at classes that are too scattered, are joined answers, or look like slips."""
    advice = f"If they are all classes, list them in {option_name('classes')}."
    if roles.layout != "counts" and not spec.accept and plausibility.has_scattered_classes(data):
        raise LabelDoubt(
            f"{origin}: {format_names(roles.label)} would give {len(data.outcomes):,} classes, "
            "most of them on one item alone, which looks like free text or ids.",
            advice=_IF_IT_IS_RIGHT,
        )
    if data.tags and not spec.label:
        _check_every_column_is_ticked(origin, roles, data)
    if data.tags or roles.layout == "counts":
        return
    if joined := plausibility.find_joined_class(data.classes):
        raise LabelDoubt(
            f'{origin}: classes such as "{joined:.60}" look like joined answers.',
            {"layout": "lists"},
            advice=advice,
        )
    if strays := plausibility.find_stray_classes(data):
        raise Doubt(
            f"{origin}: the rare classes {format_names(strays)} look like slips, remarks or gaps.",
            {"label_map": spec.label_map | strays},
            {"classes": list(data.classes)},
            advice=f"{option_name('label_map')} renames labels, or leaves them out.",
        )


def _check_every_column_is_ticked(origin: str, roles: Roles, data: Annotations) -> None:
    """Raise a doubt at a column that was taken for a tag, though it has nothing but noes."""
    is_ticked = dict(zip(data.tags, data.tallies[:, 1::2].sum(axis=0) > 0, strict=True))
    if unticked := [name for name in roles.label if not is_ticked.get(name, True)]:
        raise Doubt(
            f"{origin}: nobody ticked {format_names(unticked)}, which may be rare, or no tag.",
            {"label": [name for name in roles.label if name not in unticked], "multi_label": True},
            {"classes": list(data.tags)},
            advice=f"{option_name('label')} names the tags' columns.",
        )


def _check_annotators(table: Table, roles: Roles, spec: DataSource, data: Annotations) -> None:
    """Raise a doubt at an annotator who is the others' consensus, unless the options chose them."""
    name = plausibility.find_consensus_annotator(data)
    if name is None:
        return
    people = {fold(person.name) for person in data.labels.annotators}
    columns = [column for column in roles.label if fold(column) in people]
    answers: list[Options] = []
    if columns and not spec.label:
        others = [column for column in columns if fold(column) != fold(name)]
        answers = [{"label": others}, {"label": columns}]
    elif roles.annotator and roles.layout == "long" and not spec.skip:
        answers = [{"skip": [f"{roles.annotator}={name}"]}, {"skip": ["none"]}]
    if answers:
        raise Doubt(
            f'{table.origin}: the annotator "{name}" never differs from the majority, and may be '
            "a consensus of the others.",
            *answers,
        )
