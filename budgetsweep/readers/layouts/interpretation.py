"""From a `Table` to `Annotations`: what the columns mean.

Every layout is brought to `RawLabels`, one per label given. Classes, items and the count of what is
left out are then worked out in one way for all.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError, option_name
from budgetsweep.readers import chaosnli, names
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts import (
    accounting,
    cells,
    counts,
    doubts,
    lists,
    marks,
    refusals,
    repeats,
    tags,
    tools,
)
from budgetsweep.readers.layouts.assembly import assemble
from budgetsweep.readers.layouts.detection import guess_labels
from budgetsweep.readers.layouts.marks import RawLabels
from budgetsweep.readers.layouts.roles import Roles, guess_id, guess_texts
from budgetsweep.readers.source import TOOLS, DataSource
from budgetsweep.readers.table import Table, format_names

_MARKS = {
    "long": marks.from_long,
    "wide": marks.from_wide,
    "lists": lists.from_lists,
    "counts": counts.from_counts,
}


@dataclass(frozen=True)
class ParsedLabels:
    """A table's labels, before they are given classes and items."""

    table: Table
    roles: Roles
    raw_labels: RawLabels
    spec: DataSource
    tool: str | None = None
    credit: str = ""
    is_certain: bool = False
    """Whether the table could be nothing but multi-label."""
    tag: str | None = None
    """The one that is wanted as a task of its own."""

    @property
    def has_several(self) -> bool:
        return any('", "' in answer for answer in self.raw_labels.label.values)


def interpret_table(table: Table, spec: DataSource, name: str) -> Annotations:
    found = parse_labels(table, spec)
    data = assemble(found.table, found.roles, found.raw_labels, found.spec, name)
    if not found.tool:
        accounting.check(found.table, found.roles, found.spec, data)
    reading = replace(data.reading, layout=found.tool or data.reading.layout)
    data = replace(data, reading=reading, credit=found.credit)
    if found.tag is None:
        return data
    keys = list(map(fold, data.outcomes))
    if fold(found.tag) not in keys:
        table.require_column(found.tag, "label")
    return replace(data.tag(keys.index(fold(found.tag))), name=name, classes=("no", "yes"))


def parse_labels(table: Table, spec: DataSource, is_delivery: bool = False) -> ParsedLabels:
    """A delivery's rows are matched to known items, so its texts and ids need no guessing."""
    if not len(table) or not table.columns:
        raise InputError(f"{table.origin} has no rows. Export the annotations again.")
    # --label may name a tag, where it names no column.
    tag = spec.label[0] if len(spec.label) == 1 and not is_delivery else None
    if spec.multi_label and not (tag and not table.matching_columns(tag)):
        return _find(table.copy(), spec, is_delivery)
    try:
        return _find(table.copy(), spec, is_delivery)
    except InputError as error:
        tag = None if tag is None or table.matching_columns(tag) else tag
        changes: dict[str, object] = {"multi_label": True} | {"label": [] if tag else spec.label}
        found = None
        if (
            spec.multi_label is not False
            and not is_delivery
            and spec.layout not in ("lists", "counts")
        ):
            with suppress(InputError):
                found = _find(table.copy(), spec.model_copy(update=changes), is_delivery)
        if found and (found.is_certain or (tag and (spec.multi_label or spec.total))):
            return replace(found, tag=tag)
        if found and found.has_several and option_name("multi_label") not in str(error):
            raise InputError(
                f"{error} If each answer is a set of tags, set {option_name('multi_label')}."
            ) from None
        raise


def _find(table: Table, spec: DataSource, is_delivery: bool) -> ParsedLabels:
    table = doubts.without_skipped(table, spec)
    _unpack_objects(table)
    tool, credit = spec.layout or tools.detect_tool(table), ""
    if tool in TOOLS and (spec.layout or tool != "survey" or not spec.text):
        return _from_export(table, spec, tool, is_delivery)
    if table.has_columns("uid", "label_count") and (
        table.find_column("example.premise") or table.find_column("example.obs1")
    ):
        spec, credit = _chaosnli(table, spec), chaosnli.CREDIT
    roles = Roles.from_options(table, spec)
    with suppress(*[InputError] * is_delivery):
        guess_texts(table, roles, list(table.columns))
    if spec.multi_label:
        sets, is_certain = tags.from_tags(table, roles, spec)
        doubts.check_status(table, roles, spec)
        return ParsedLabels(table, roles, sets, spec, is_certain=is_certain)
    guess_labels(table, roles, spec)
    guess_id(table, roles)
    doubts.check_status(table, roles, spec)
    if not is_delivery:
        doubts.check_items(table, roles, spec)
        table = repeats.without_copied_rows(table, roles, spec)
    return ParsedLabels(table, roles, _MARKS[roles.layout](table, roles, spec), spec, credit=credit)


def _from_export(table: Table, spec: DataSource, tool: str, is_delivery: bool) -> ParsedLabels:
    export = tools.load_adapter(tool).read(table, spec)
    table, is_transposed = export.table, export.annotator == "person"
    if not len(table):
        reasons = ", ".join(+table.dropped)
        raise InputError(f"{table.origin}: every row is left out ({reasons}). Export it again.")
    label = "label" if is_transposed else export.choose_question(spec)
    spent = {"label": [], "layout": "long"} | ({"annotator": None} if is_transposed else {})
    roles = Roles.from_options(table, spec.model_copy(update=spent))
    roles.label = [label]
    roles.id = roles.id or (None if spec.id else export.id)
    roles.annotator = roles.annotator or export.annotator
    if not is_delivery:
        shown = [name for name in export.shown_columns if not names.is_budgetsweep_column(name)]
        guess_texts(table, roles, shown, all_shown=True)
    spec = spec.model_copy(update={"layout": "long", "label": [label]})
    if spec.multi_label:
        sets, is_certain = tags.from_export(table, roles, spec, export.tag)
        return ParsedLabels(table, roles, sets, spec, tool, is_certain=is_certain)
    if export.tag:
        raise refusals.multi_label_error(
            table.origin,
            f"annotators accepted or rejected {format_names(table[export.tag].filled_values)}",
        )
    return ParsedLabels(table, roles, marks.from_long(table, roles, spec), spec, tool)


def _unpack_objects(table: Table) -> None:
    """A tool's nested records, once saved as CSV, have these objects in one cell each."""
    for name in {"fields", "dataObject", "label_annotations"} & set(table.columns):
        if all(cell[0] == "{" for cell in table[name].filled_values):
            objects = [cells.parse_collection(cell, None) or None for cell in table[name].cells()]
            table.columns.update(flatten(name, objects, table.origin))


def _chaosnli(table: Table, spec: DataSource) -> DataSource:
    """ChaosNLI's records hold their counts several times over, and older labels as well."""
    if spec.label or spec.layout not in (None, "counts"):
        return spec
    classes = ("1", "2") if table.find_column("obs1") else names.NLI
    table.class_names["label_count"] = list(classes)
    return spec.model_copy(update={"label": ["label_count"], "layout": "counts"})
