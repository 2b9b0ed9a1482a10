"""From a `Table` to `Annotations`: what the columns mean.

Every layout is brought to `Marks`, one per label given. Classes, items and the count of what is
left out are then worked out in one way for all.
"""

from dataclasses import replace

from budgetsweep.data import chaosnli, names
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.layouts import counts, exports, lists, marks
from budgetsweep.data.layouts.assembly import assemble
from budgetsweep.data.layouts.detection import guess_labels
from budgetsweep.data.layouts.roles import Roles, guess_id, guess_texts
from budgetsweep.data.source import DataSource
from budgetsweep.data.table import Table
from budgetsweep.errors import InputError

_MARKS = {
    "long": marks.from_long,
    "wide": marks.from_wide,
    "lists": lists.from_lists,
    "counts": counts.from_counts,
}


def interpret(table: Table, spec: DataSource, name: str) -> Annotations:
    if not len(table) or not table.columns:
        raise InputError(f"{table.origin} has no rows. Export the annotations again.")
    tool = spec.layout or exports.recognise(table)
    if tool in exports.READERS:
        return _from_export(table, spec, name, tool)
    if all(map(table.get, ("uid", "label_count"))) and (
        table.get("example.premise") or table.get("example.obs1")
    ):
        return replace(_from_table(table, _chaosnli(table, spec), name), credit=chaosnli.CREDIT)
    return _from_table(table, spec, name)


def _from_table(table: Table, spec: DataSource, name: str) -> Annotations:
    roles = Roles.given(table, spec)
    guess_texts(table, roles, list(table.columns))
    guess_labels(table, roles, spec)
    guess_id(table, roles)
    return assemble(table, roles, _MARKS[roles.layout](table, roles, spec), spec, name)


def _from_export(table: Table, spec: DataSource, name: str, tool: str) -> Annotations:
    export = exports.READERS[tool](table, spec)
    table = export.table
    if not len(table):
        reasons = ", ".join(+table.dropped)
        raise InputError(f"{table.origin}: every row is left out ({reasons}). Export it again.")
    roles = Roles.given(table, spec.model_copy(update={"label": [], "layout": "long"}))
    roles.label = [export.label]
    roles.id = roles.id or export.id
    roles.annotator = roles.annotator or export.annotator
    guess_texts(table, roles, export.shown, all_shown=True)
    spec = spec.model_copy(update={"layout": "long"})
    data = assemble(table, roles, marks.from_long(table, roles, spec), spec, name)
    return replace(data, reading=replace(data.reading, layout=tool))


def _chaosnli(table: Table, spec: DataSource) -> DataSource:
    """ChaosNLI's records hold their counts several times over, and older labels as well."""
    if spec.label or spec.layout not in (None, "counts"):
        return spec
    classes = ("1", "2") if table.get("obs1") else names.NLI
    table.class_names["label_count"] = list(classes)
    return spec.model_copy(update={"label": ["label_count"], "layout": "counts"})
