"""This module records the part that each column plays, and finds the texts and the items' id."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.dialogues import holds_dialogues, write_out_turns
from budgetsweep.readers.names import leaf_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names
from budgetsweep.settings import as_list

_MOST_LONG_CLASSES = 20
_JOINED_ID_SEPARATOR = " + "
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
            assigned.update(self.id.split(_JOINED_ID_SEPARATOR))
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
    id_name = _JOINED_ID_SEPARATOR.join(columns)
    if len(columns) > 1:
        rows = zip(*(table[name].cells() for name in columns), strict=True)
        table.columns[id_name] = Column.from_cells(
            " ".join("/".join(parts).split()) for parts in rows
        )
    return id_name


def field_key(name: str) -> str:
    """Reduce a column's name to the form in which `names` lists the conventional ones.

    Args:
        name: The name, which may be that of a nested field, such as `meta.Worker ID`.

    Returns:
        Its last part, in lower case and without separators: `workerid`.
    """
    return name_key(leaf_name(name))


def columns_named(columns: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """Select the columns that have one of some conventional names.

    Args:
        columns: The columns' names, as they are spelt.
        wanted: The names to look for, in order of preference, in lower case and without separators.

    Returns:
        The matching columns, best first, or an empty list. A nested field may match by the last
        part of its name, and then comes after all others.

    Examples:
        >>> columns_named(["meta.worker", "text", "Rater"], ["worker", "rater"])
        ['Rater', 'meta.worker']
    """
    ranks = {}
    for name in columns:
        if name_key(name) in wanted:
            ranks[name] = (0, wanted.index(name_key(name)))
        elif field_key(name) in wanted:
            ranks[name] = (1, wanted.index(field_key(name)))
    return sorted(ranks, key=ranks.__getitem__)


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column's name shows that it holds neither texts nor labels.

    Args:
        name: The column's name.

    Returns:
        True for timestamps, comments, splits and the like, and for what budgetsweep itself wrote.
    """
    key = field_key(name)
    return (
        bool(names.BOOKKEEPING.fullmatch(key))
        or key in names.SPLIT
        or names.is_budgetsweep_column(name)
    )


def joint_codes(columns: Sequence[Column]) -> np.ndarray:
    """Number the distinct combinations of values in some columns.

    Args:
        columns: One or more columns of the same length.

    Returns:
        A code from 0 up for each row. Two rows share one if they are equal in all the columns.
    """
    codes = columns[0].codes
    for column in columns[1:]:
        pairs = codes.astype(np.int64) * len(column.values) + column.codes
        codes = np.unique(pairs, return_inverse=True)[1]
    return codes


def count_distinct(table: Table, columns: Sequence[str]) -> int:
    """Count the distinct combinations of values in some columns.

    Args:
        table: The table.
        columns: The names of one or more of its columns.

    Returns:
        How many different rows those columns have. An empty cell counts as a value.
    """
    return int(joint_codes([table[name] for name in columns]).max(initial=-1)) + 1


def guess_texts(table: Table, roles: Roles, among: Sequence[str], all_shown: bool = False) -> None:
    """Fill in `roles.text` and `roles.choices`, unless the texts are known already.

    A conventional pair of names, such as premise and hypothesis, comes first, then a conventional
    single name, and then the only column of prose, of tokens, or of notes on every item. If there
    is none, `roles.text` stays empty.

    Args:
        table: The table, which gains a note if the text has no conventional name.
        roles: Which columns hold the id, the texts and so on, as far as is known. It is changed.
        among: The columns to consider.
        all_shown: Whether annotators saw each of these columns. Two of them may then be a pair,
            and a text need not be prose.

    Raises:
        Doubt: If another column could be the text too, or a part of it.
    """
    if roles.text:
        return
    id_columns = (roles.id or "").split(_JOINED_ID_SEPARATOR)
    usable = {*roles.unassigned_columns(table), roles.group_by, *id_columns}
    candidates = [name for name in among if name in usable]
    roles.choices = roles.choices or _find_choice_columns(table, candidates)
    candidates = [name for name in candidates if name not in roles.choices]
    named = [name for name in columns_named(candidates, names.TEXT) if _could_be_text(table, name)]
    texts = _find_text_pair(table, candidates) or named[:1]
    prose = _prose_columns(table, [name for name in candidates if name not in texts])
    if texts:
        if rivals := _rival_texts(table, texts, prose):
            raise _text_doubt(table, texts, rivals)
        roles.text = texts
        return

    if not all_shown and not _ids_number_the_answers(table):
        id_count = _most_distinct_values(table, columns_named(table.columns, names.ID))
        prose = [name for name in prose if not _has_only_a_few_values(table[name], id_count)]
    texts = prose or [name for name in candidates if _holds_tokens(table, name)]
    texts = texts or [name for name in candidates if _holds_feedback(table, name)]
    if all_shown and not texts:
        texts = [name for name in candidates if _could_be_model_input(table, name)]
    if len(texts) > (2 if all_shown else 1):
        raise _text_doubt(table, texts[:1], texts[1:])
    roles.text = texts
    if texts:
        table.notes.append(
            f"Column {format_names(texts)}: taken for the text, since no column is named so."
        )


def _rival_texts(table: Table, texts: list[str], prose: list[str]) -> list[str]:
    """Select the other columns of sentences that could be the text, or a part of it.

    They are filled in over 80% of the rows, with several values. Beside a pair, or a name such as
    `text`, they need a text's name too, such as `context`, unless that column has only a few
    values.
    """
    rivals = [
        name
        for name in prose
        if table[name].is_blank().mean() < 0.2 and len(table[name].filled_values) > 1
    ]
    is_fixed = _has_only_a_few_values(table[texts[0]], _most_distinct_values(table, rivals))
    if len(texts) > 1 or (field_key(texts[0]) in names.SURE_TEXT and not is_fixed):
        return columns_named(rivals, (*names.TEXT, *chain(*names.PAIRS)))
    return rivals


def _text_doubt(table: Table, texts: list[str], rivals: list[str]) -> Doubt:
    """Build, without raising it, the doubt about which columns a model should read."""

    def in_order(*columns: str) -> list[str]:
        """Sort some columns as the table has them."""
        return [name for name in table.columns if name in columns]

    choices = [texts, *([name] for name in rivals), *(in_order(*texts, name) for name in rivals)]
    if len(texts) + len(rivals) == 3:
        # The names of two replies, such as left and right, sort into their order.
        first, second = sorted((texts, rivals), key=len)
        choices.insert(0, [*first, *sorted(second)])
    return Doubt(
        f"{table.origin} has sentences in each of {format_names(in_order(*texts, *rivals))}.",
        *({"text": columns} for columns in choices),
        advice=f"{option_name('text')} names the column that a model reads, the two of a pair, "
        "or a prompt and two replies.",
    )


def write_out_dialogues(table: Table, roles: Roles) -> None:
    """Replace the lists of turns in a table's text columns by a line for each turn.

    Args:
        table: The table, which is changed.
        roles: Which columns hold the texts and the choices.
    """
    for name in roles.text + roles.choices:
        if any(cell[0] == "[" for cell in table[name].filled_values):
            table.columns[name] = table[name].map(write_out_turns)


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
        if roles.id == _JOINED_ID_SEPARATOR.join(roles.text):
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


def _find_choice_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """Find the columns, such as `option_a` and `option_b`, that hold a question's options.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider.

    Returns:
        The first two or more with one stem, sorted by name, whose distinct values together exceed
        1.2 times those of any one of them, plus 2, or are over 20 sentences. It is empty if there
        are none.
    """
    columns_by_stem: dict[str, list[str]] = {}
    for name in sorted(columns, key=field_key):
        if match := names.CHOICE.fullmatch(field_key(name)):
            columns_by_stem.setdefault(match[1], []).append(name)
    for family in columns_by_stem.values():
        # Annotators' answers repeat from row to row and from column to column. Options do not.
        values = {value for name in family for value in table[name].filled_values}
        differ_by_column = len(values) > 1.2 * _most_distinct_values(table, family) + 2
        # Where the order was drawn for each annotator, both columns have the same options.
        are_texts = len(values) > _MOST_LONG_CLASSES and cells.is_prose(table[family[0]])
        if len(family) > 1 and (differ_by_column or are_texts):
            return family
    return []


def _find_text_pair(table: Table, columns: list[str]) -> list[str]:
    """Find two columns that are named as a pair of texts, such as premise and hypothesis.

    Both must hold what could be a text. If a column is named as a single text, neither may have
    more empty cells than the fullest such column, plus 5% of the rows.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider.

    Returns:
        The two names of the first conventional pair that fits, or an empty list.
    """
    gap_counts = [table[name].is_blank().sum() for name in columns_named(columns, names.TEXT)]
    # An answer or a response may be the label, which shows in more gaps than the text has.
    most_gaps = min(gap_counts, default=len(table)) + len(table) / 20
    for pair_keys in names.PAIRS:
        pair = [name for key in pair_keys for name in columns_named(columns, [key])[:1]]
        if len(pair) == 2 and all(
            table[name].is_blank().sum() <= most_gaps and _could_be_text(table, name)
            for name in pair
        ):
            return pair
    return []


def _prose_columns(table: Table, columns: list[str]) -> list[str]:
    """Select the columns that hold sentences which could be the items' texts.

    A column is out if it is named like a time, a note, the labels or their annotator. So are
    columns of long class names: two that share a value, and each have at most a third as many
    distinct values as rows.

    Args:
        table: The table that is being read.
        columns: The names of the columns to consider.

    Returns:
        The names of the rest, in the same order.
    """
    prose = [
        name
        for name in columns
        if not is_bookkeeping(name)
        and not _names_labels_or_annotators(name)
        and (cells.is_prose(table[name]) or holds_dialogues(table[name]))
        and not cells.holds_joined_tags(table[name])
    ]
    # Columns that share their few values hold long class names.
    repeated_values = {
        name: set(table[name].filled_values)
        for name in prose
        if len(table[name].filled_values) <= len(table) / 3
    }
    class_columns = {
        name
        for name, values in repeated_values.items()
        if any(other != name and values & repeated_values[other] for other in repeated_values)
    }
    return [name for name in prose if name not in class_columns]


def _holds_tokens(table: Table, name: str) -> bool:
    """Tell whether a column has a name such as `tokens` or `post_words`, and holds lists."""
    return field_key(name).endswith(("tokens", "words")) and cells.is_structured(table[name])


def _holds_feedback(table: Table, name: str) -> bool:
    """Tell whether a column that is named like notes has sentences for every item, and one each."""
    if not (is_bookkeeping(name) and cells.is_prose(table[name])) or table[name].is_blank().any():
        return False
    ids = columns_named(table.columns, names.ID + names.MEDIA)[:1]
    return not ids or count_distinct(table, [*ids, name]) == count_distinct(table, ids)


def _has_only_a_few_values(column: Column, expected_count: int) -> bool:
    """Tell whether a column has too few distinct values to be the items' texts.

    Args:
        column: The column, which may hold a fixed prompt or the options of a question.
        expected_count: About how many distinct values a column of the items' texts would have.

    Returns:
        Whether it has at most ten filled values, and at most a third of `expected_count`.
    """
    return len(column.filled_values) <= min(10, expected_count / 3)


def _most_distinct_values(table: Table, columns: list[str]) -> int:
    """Return the largest number of distinct filled values that one of these columns has, or 0."""
    return max((len(table[name].filled_values) for name in columns), default=0)


def _ids_number_the_answers(table: Table) -> bool:
    """Tell whether the ids may number single answers, and so say nothing of the number of items.

    That is so if a column is named like an annotator's, and every column that is named like an id,
    if there is any, has another value in each row.
    """
    return bool(columns_named(table.columns, names.ANNOTATOR)) and all(
        len(table[name].filled_values) == len(table)
        for name in columns_named(table.columns, names.ID)
    )


def _names_labels_or_annotators(name: str) -> bool:
    """Return whether a column's name is a conventional one for labels or for who gave them."""
    key = field_key(name)
    if key in names.LABEL or key in names.ANNOTATOR or key in names.ANNOTATORS:
        return True
    return bool(names.ANNOTATOR_COLUMN.fullmatch(key) or names.LABEL_COLUMN.fullmatch(key))


def _could_be_text(table: Table, name: str) -> bool:
    """Tell whether the contents of a column that is named as a text allow it to be one.

    Args:
        table: The table that is being read.
        name: The column's name.

    Returns:
        For a name that may also mean the labels, such as `answer`, whether it holds sentences and
        another column is named as labels. For `text`, `premise` and `hypothesis`, whether any cell
        is filled. For other names, whether a cell is filled and it is not all numbers.
    """
    column = table[name]
    key = field_key(name)
    if key in names.LABEL:
        return cells.is_prose(column) and any(
            other != name for other in columns_named(table.columns, names.LABEL)
        )
    if key in ("text", "premise", "hypothesis"):
        return bool(column.filled_values)
    return bool(column.filled_values) and not cells.is_numeric(column)


def _could_be_model_input(table: Table, name: str) -> bool:
    """Tell whether a column that need not hold sentences could still be what a model reads.

    Args:
        table: The table that is being read.
        name: The column's name.

    Returns:
        Whether it has two or more distinct values, is not all numbers, has a name that does not end
        in "id", and has no URL as its first value.
    """
    column = table[name]
    return (
        len(column.filled_values) > 1
        and not name_key(name).endswith("id")
        and not cells.is_numeric(column)
        and "://" not in column.filled_values[0]
    )
