"""Which columns hold the texts, the item's id and the annotator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.names import leaf_name, name_key
from budgetsweep.readers.source import DataSource
from budgetsweep.readers.table import Column, Table, format_names
from budgetsweep.settings import as_list


class MissingMachineColumnError(InputError):
    """The pool may still have it."""


@dataclass
class Roles:
    """The part that each column plays."""

    layout: str = ""
    id: str | None = None
    text: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    label: list[str] = field(default_factory=list)
    annotator: str | None = None
    total: str | None = None
    group_by: str | None = None
    split: str | None = None
    machine: str | None = None
    machine_confidence: str | None = None

    @classmethod
    def from_options(cls, table: Table, spec: DataSource) -> "Roles":
        """Those that the options name."""
        roles = cls(spec.layout or "")
        for key in ("annotator", "group_by", "split"):
            if name := getattr(spec, key):
                setattr(roles, key, table.require_column(name, key))
        for key in ("text", "choices", "label"):
            setattr(roles, key, table.require_columns(getattr(spec, key), key))
        if spec.id:
            roles.id = resolve_id_column(table, as_list(spec.id))
        roles._set_machine_apart(table, spec)
        if spec.total and cells.parse_number(spec.total) is None:
            roles.total = table.require_column(spec.total, "total")
        if both := {*roles.text, *roles.choices, roles.annotator} & set(roles.label):
            raise InputError(
                f"{table.origin}: {format_names(map(str, both))} cannot be the labels and also a "
                "text "
                f"or the annotator. Check {option_name('label')}."
            )
        return roles

    def _set_machine_apart(self, table: Table, spec: DataSource) -> None:
        if spec.machine_confidence and not spec.machine:
            raise InputError(
                f"A confidence needs the labels that it is about: {option_name('machine')}."
            )
        self.machine = spec.machine and table.find_column(spec.machine)
        if spec.machine_confidence and self.machine:
            self.machine_confidence = table.require_column(
                spec.machine_confidence, "machine_confidence"
            )
        self.label = [n for n in self.label if n not in (self.machine, self.machine_confidence)]

    @property
    def item_columns(self) -> list[str]:
        """The columns that tell items apart."""
        return self.text + self.choices + [self.id or ""] * bool(self.id)

    def unassigned_columns(self, table: Table) -> list[str]:
        """The columns that have no part yet."""
        taken = {self.id, self.annotator, self.total, self.split, self.group_by}
        taken |= set(self.id.split(" + ")) if self.id else set()
        taken |= {*self.text, *self.choices, *self.label, self.machine, self.machine_confidence}
        return [name for name in table.columns if name not in taken]

    def describe(self) -> dict[str, str]:
        """For `Reading.columns`. A wide table's columns may be people's names, so are left out."""
        found = {
            role: ", ".join(value) if isinstance(value, list) else value
            for role, value in vars(self).items()
            if value and role != "layout"
        }
        if self.layout == "wide":
            found["label"] = f"{len(self.label)} columns, one per annotator"
            found.pop("annotator", None)
        return found


def resolve_id_column(table: Table, names: list[str]) -> str:
    """The one that is named, or a new one that joins several."""
    found = [table.require_column(name, "id") for name in names]
    parts = zip(*(table[name].cells() for name in found), strict=True)
    if len(found) > 1:
        table.columns[" + ".join(found)] = Column.from_cells(
            " ".join("/".join(row).split()) for row in parts
        )
    return " + ".join(found)


def columns_named(columns: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The columns with one of these names, best first. Nested fields come after the others."""
    ranks = {
        name: (name_key(name) not in wanted, wanted.index(key))
        for name in columns
        if (key := name_key(name)) in wanted or (key := name_key(leaf_name(name))) in wanted
    }
    return sorted(ranks, key=ranks.__getitem__)


def is_bookkeeping(name: str) -> bool:
    key = name_key(leaf_name(name))
    return (
        bool(names.BOOKKEEPING.fullmatch(key))
        or key in names.SPLIT
        or names.is_budgetsweep_column(name)
    )


def guess_texts(table: Table, roles: Roles, among: Sequence[str], all_shown: bool = False) -> None:
    """Fill in `text` and `choices`. `all_shown` says that annotators saw each of the columns."""
    if roles.text:
        return
    usable = {*roles.unassigned_columns(table), roles.group_by, *(roles.id or "").split(" + ")}
    free = [name for name in among if name in usable]
    roles.choices = roles.choices or _choices(table, free)
    free = [name for name in free if name not in roles.choices]
    gaps = [table[name].is_blank().sum() for name in columns_named(free, names.TEXT)]
    for pair in names.PAIRS:
        found = [name for key in pair for name in columns_named(free, [key])[:1]]
        # An answer or a response may be the label.
        is_full = all(
            table[n].is_blank().sum() <= min(gaps, default=len(table)) + len(table) / 20
            for n in found
        )
        if len(found) == 2 and is_full and all(_could_be_text(table, name) for name in found):
            roles.text = found
            return
    known = [name for name in columns_named(free, names.TEXT) if _could_be_text(table, name)]
    prose = [
        name
        for name in free
        if name not in known[:1]
        and not is_bookkeeping(name)
        and not _about_labels(name)
        and cells.is_prose(table[name])
    ]
    # Columns that share their few values hold long class names.
    words = {
        n: set(table[n].filled_values)
        for n in prose
        if len(table[n].filled_values) <= len(table) / 3
    }
    prose = [
        n for n in prose if not any(o != n and n in words and words[n] & words[o] for o in words)
    ]
    # A handful of values, such as a prompt or the options of a question, is not the items' texts.
    most = max((len(table[name].filled_values) for name in prose), default=0)
    if known and not (
        prose and (name_key(leaf_name(known[0])) == "comment" or _few(table[known[0]], most))
    ):
        roles.text = known[:1]
        if prose:
            table.notes.append(
                f'The text is "{known[0]}" alone, though other columns hold sentences too. For a '
                f"pair, name both with {option_name('text')}."
            )
        return
    if not all_shown and not _may_repeat_items(table):
        ids = max(
            (len(table[n].filled_values) for n in columns_named(table.columns, names.ID)), default=0
        )
        prose = [name for name in prose if not _few(table[name], ids)]
    prose = prose or [name for name in free if all_shown and _is_input(table, name)]
    if len(prose) > 1 + all_shown:
        raise InputError(
            f"{table.origin}: {format_names(prose)} could each be the text. Name the one that a "
            "model "
            f"should read, or the two of a pair, with {option_name('text')}."
        )
    roles.text = prose
    if prose:
        table.notes.append(
            f"{format_names(prose)}: taken for the text, since no column is named so."
        )


def _few(column: Column, rival: int) -> bool:
    return len(column.filled_values) <= min(10, rival / 3)


def _may_repeat_items(table: Table) -> bool:
    """Whether the ids number the annotators' rows, and not the items."""
    ids = columns_named(table.columns, names.ID)
    return bool(columns_named(table.columns, names.ANNOTATOR)) and all(
        len(table[n].filled_values) == len(table) for n in ids
    )


def guess_id(table: Table, roles: Roles) -> None:
    """Fill in `id`, unless the ids turn out to number the rows or whole groups of items."""
    if roles.id:
        if roles.id == " + ".join(roles.text):  # as without an id
            roles.id = None
        return
    free = [*roles.unassigned_columns(table), *filter(None, [roles.group_by])]
    candidates = columns_named(free, names.ID if roles.text else names.ID + names.MEDIA)
    candidates = [name for name in candidates if table[name].filled_values]
    if not roles.text:
        roles.id = next(iter(candidates), None)
        return
    if not candidates:
        return
    texts = count_distinct(table, roles.text + roles.choices)
    numbers_rows = None
    for name in candidates:
        ids = len(table[name].filled_values)
        repeats = texts < (0.8 if roles.annotator else 0.6) * len(table)
        if roles.layout == "long" and ids == len(table) and repeats:
            numbers_rows = name
        elif ids > texts / 3 or name == "id":
            roles.id = name
            return
    if numbers_rows:
        table.notes.append(
            f'"{numbers_rows}" differs on every row while texts repeat, so rows were grouped by '
            f"text. If each row is an item, say so with {option_name('id')}."
        )


def joint_codes(columns: Sequence[Column]) -> np.ndarray:
    """Per row, a code from 0 up that is equal where all these columns are."""
    codes = columns[0].codes
    for column in columns[1:]:
        pairs = codes.astype(np.int64) * len(column.values) + column.codes
        codes = np.unique(pairs, return_inverse=True)[1]
    return codes


def count_distinct(table: Table, columns: Sequence[str]) -> int:
    """How many different rows these columns have."""
    return int(joint_codes([table[name] for name in columns]).max(initial=-1)) + 1


def _choices(table: Table, free: Sequence[str]) -> list[str]:
    families: dict[str, list[str]] = {}
    for name in sorted(free, key=lambda name: name_key(leaf_name(name))):
        if match := names.CHOICE.fullmatch(name_key(leaf_name(name))):
            families.setdefault(match[1], []).append(name)
    for family in families.values():
        # Annotators' answers repeat from row to row and from column to column. Options do not.
        distinct = {value for name in family for value in table[name].filled_values}
        if (
            len(family) > 1
            and len(distinct) > 1.2 * max(len(table[n].filled_values) for n in family) + 2
        ):
            return family
    return []


def _about_labels(name: str) -> bool:
    key = name_key(leaf_name(name))
    if key in names.LABEL or key in names.ANNOTATOR or key in names.ANNOTATORS:
        return True
    return bool(names.ANNOTATOR_COLUMN.fullmatch(key) or names.LABEL_COLUMN.fullmatch(key))


def _could_be_text(table: Table, name: str) -> bool:
    column, key = table[name], name_key(leaf_name(name))
    if key in names.LABEL:
        return cells.is_prose(column) and any(
            other != name for other in columns_named(table.columns, names.LABEL)
        )
    if key in ("text", "premise", "hypothesis"):
        return bool(column.filled_values)
    return bool(column.filled_values) and not cells.is_numeric(column)


def _is_input(table: Table, name: str) -> bool:
    column = table[name]
    return (
        len(column.filled_values) > 1
        and not name_key(name).endswith("id")
        and not cells.is_numeric(column)
        and "://" not in column.filled_values[0]
    )
