"""This module records the part that each column plays, and settles which is the items' id."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.names import columns_named
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, count_distinct, format_names
from budgetsweep.settings import as_list

JOINED_ID_SEPARATOR = " + "
"""What stands between the columns' names in the name of an id that is made of several."""


class MissingMachineColumnError(InputError):
    """The `machine` option names no column or annotator of a table. The pool may still have it."""


@dataclass
class Roles:
    """The part that each column of a table plays. It is filled in as the table is understood.

    Attributes:
        layout: The table's layout, or an empty string while it is not known.
        id: The column that identifies an item.
        text: The column that a model reads, or the two columns of a pair.
        choices: The columns that hold the options of a multiple-choice task.
        label: The columns that hold the labels.
        annotator: The column that says who gave each label.
        annotator_columns: In a wide table, the columns that say who filled each label column.
        total: The column that says how many labels an item has.
        group_by: The column, such as a document, whose items always share a fold.
        split: The column of train, dev and test.
        machine: The columns of models' labels.
        machine_confidence: For each of those, the column that says how sure it was, or "". The list
            is empty if none has one.
    """

    layout: str = ""
    id: str | None = None
    text: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    label: list[str] = field(default_factory=list)
    annotator: str | None = None
    annotator_columns: list[str] = field(default_factory=list)
    total: str | None = None
    group_by: str | None = None
    split: str | None = None
    machine: list[str] = field(default_factory=list)
    machine_confidence: list[str] = field(default_factory=list)

    @classmethod
    def from_options(cls, table: Table, spec: DataSource) -> "Roles":
        """Record which columns the options name as the id, texts, labels and so on, guessing none.

        Args:
            table: The table. It gains a column for an id of several columns, and one of file names
                if an option says `file`.
            spec: The user's reading options.

        Returns:
            A new `Roles`, with each column spelt as in the table.

        Raises:
            InputError: If a named column is missing, a label column is also a text, a choice or the
                annotator, or `machine_confidence` is set without `machine`.
        """
        roles = cls(spec.layout or "")
        for role in ("annotator", "group_by", "split"):
            if name := getattr(spec, role):
                setattr(roles, role, table.require_column(name, role))
        for role in ("text", "choices", "label"):
            setattr(roles, role, table.require_columns(getattr(spec, role), role))
        if spec.id:
            roles.id = resolve_id_column(table, as_list(spec.id))
        roles.assign_machine_columns(table, spec.machines)
        if spec.total and cells.parse_number(spec.total) is None:
            roles.total = table.require_column(spec.total, "total")
        if clashing := {*roles.text, *roles.choices, roles.annotator} & set(roles.label):
            raise InputError(
                f"{table.origin}: {format_names(map(str, clashing))} cannot be the labels and also "
                f"a text or the annotator. Check {option_name('label')}."
            )
        return roles

    def assign_machine_columns(
        self, table: Table, machines: Mapping[str, str | None], needs_confidence: bool = True
    ) -> None:
        """Record the columns of models' labels and confidences, and remove them from `label`.

        Args:
            table: The table in which the columns are looked up.
            machines: Each model's name, with its column of confidences or None. A name that is no
                column is passed over, since it may be an annotator's.
            needs_confidence: Whether a named column of confidences must be there.

        Raises:
            InputError: If it must, and a machine's column exists without it.
        """
        self.machine, confidences = [], []
        for name, confidence in machines.items():
            if not (column := table.find_column(name)):
                continue
            if confidence and needs_confidence:
                table.require_column(confidence, "machine_confidence")
            self.machine.append(column)
            confidences.append((confidence and table.find_column(confidence)) or "")
        self.machine_confidence = confidences if any(confidences) else []
        self.label = [name for name in self.label if name not in (*self.machine, *confidences)]

    def compare_choices_as_texts(self, class_count: int) -> None:
        """Make two choices into texts, where a model could not score each of them by itself.

        That is so if there are further classes, such as a tie, or if there is no prompt.

        Args:
            class_count: The task's number of classes.
        """
        has_more_classes = class_count > 2 and len(self.text) == 1
        if len(self.choices) == 2 and (has_more_classes or not self.text):
            self.text, self.choices = self.text + self.choices, []

    @property
    def item_columns(self) -> list[str]:
        """The names of the columns that tell items apart: the texts, the choices and any id."""
        columns = self.text + self.choices
        return [*columns, self.id] if self.id else columns

    def unassigned_columns(self, table: Table) -> list[str]:
        """List the columns that are not yet used as the id, a text, the labels or anything else.

        Args:
            table: The table whose columns these are.

        Returns:
            Their names, in the table's order. The parts of an id of several columns count as used.
        """
        assigned = {self.id, self.annotator, self.total, self.split, self.group_by}
        assigned |= {*self.text, *self.choices, *self.label}
        assigned |= {*self.machine, *self.machine_confidence, *self.annotator_columns}
        if self.id:
            assigned.update(self.id.split(JOINED_ID_SEPARATOR))
        return [name for name in table.columns if name not in assigned]

    def describe(self) -> dict[str, str]:
        """Say which columns were used, for `Reading.columns`.

        Returns:
            For each use that has a column, such as `text` or `label`, its columns joined by commas.
            Where each annotator has a column, their names may be people's, so only their number is
            given.
        """
        description = {
            role: ", ".join(columns) if isinstance(columns, list) else columns
            for role, columns in vars(self).items()
            if columns and role not in ("layout", "annotator_columns")
        }
        if self.layout == "wide":
            description["label"] = f"{len(self.label)} columns, one per annotator"
            description.pop("annotator", None)
        return description


def resolve_id_column(table: Table, names: list[str]) -> str:
    """Find the column that the `id` option names, or add one that joins several.

    Args:
        table: The table, which gains the joined column if there are several names.
        names: The columns that identify an item together.

    Returns:
        The column's name. A new column is called `doc + turn`, and holds ids such as `7/2`.

    Raises:
        InputError: If one of the columns is missing.
    """
    columns = [table.require_column(name, "id") for name in names]
    id_name = JOINED_ID_SEPARATOR.join(columns)
    if len(columns) > 1:
        rows = zip(*(table[name].cells() for name in columns), strict=True)
        table.columns[id_name] = Column.from_cells(
            " ".join("/".join(parts).split()) for parts in rows
        )
    return id_name


def guess_id(table: Table, roles: Roles) -> None:
    """Fill in `roles.id` with the best column that is named like an item's id, if one fits.

    Where there are texts, two kinds of column are passed over. One numbers the rows: the table has
    a row per label, its texts repeat, and the column never does. The other numbers groups: it has
    at most a third as many values as there are texts, and is not called `id`. Without texts, a
    column such as `image` or `url` may be the id too.

    Args:
        table: The table, which gains a note if an id is passed over because it numbers the rows.
        roles: Which columns hold the id, the texts and so on, as far as is known. It is changed. An
            id that is set already stays, unless it is the text itself: then it is removed, since
            items without an id are told apart by their texts anyway.
    """
    if roles.id:
        if roles.id == JOINED_ID_SEPARATOR.join(roles.text):
            roles.id = None
        return
    usable = roles.unassigned_columns(table)
    if roles.group_by:
        usable.append(roles.group_by)
    id_names = names.ID if roles.text else names.ID + names.MEDIA
    candidates = [name for name in columns_named(usable, id_names) if table[name].filled_values]
    if not roles.text:
        roles.id = next(iter(candidates), None)
        return
    if not candidates:
        return
    text_count = count_distinct(table, roles.text + roles.choices)
    texts_repeat = text_count < (0.8 if roles.annotator else 0.6) * len(table)
    row_number_column = None
    for name in candidates:
        id_count = len(table[name].filled_values)
        if roles.layout == "long" and id_count == len(table) and texts_repeat:
            row_number_column = name
        elif id_count > text_count / 3 or name == "id":
            roles.id = name
            return
    if row_number_column:
        table.notes.append(
            f'"{row_number_column}" differs on every row while texts repeat, so rows were grouped '
            f"by text. If each row is an item, say so with {option_name('id')}."
        )
