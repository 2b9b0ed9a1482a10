"""This module turns a `Table` into `Annotations`, whatever its layout.

Every layout is first brought to `RawLabels`, which has an entry for each label given. Classes,
items and the count of what is left out are then worked out in one way for all layouts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.readers import chaosnli, names
from budgetsweep.readers.doubt import Doubt, LabelDoubt, Options
from budgetsweep.readers.files.records import flatten
from budgetsweep.readers.layouts import cells, refusals, tags, tools
from budgetsweep.readers.layouts.alternatives import possible_readings
from budgetsweep.readers.layouts.assembly import assemble_annotations
from budgetsweep.readers.layouts.counts import read_counts
from budgetsweep.readers.layouts.detection import guess_labels
from budgetsweep.readers.layouts.item_checks import check_for_unread_annotators, check_item_columns
from budgetsweep.readers.layouts.lists import read_lists
from budgetsweep.readers.layouts.long_and_wide import read_long, read_wide
from budgetsweep.readers.layouts.raw_labels import RawLabels
from budgetsweep.readers.layouts.repeats import drop_copied_rows
from budgetsweep.readers.layouts.result_checks import check_result, check_rows_were_used
from budgetsweep.readers.layouts.rivals import check_for_rivals
from budgetsweep.readers.layouts.roles import Roles, guess_id
from budgetsweep.readers.layouts.skipping import check_for_rows_to_skip, drop_skipped_rows
from budgetsweep.readers.layouts.texts import guess_texts
from budgetsweep.readers.source import TOOLS, DataSource
from budgetsweep.readers.table import Table, format_names

_READER_OF_LAYOUT = {
    "long": read_long,
    "wide": read_wide,
    "lists": read_lists,
    "counts": read_counts,
}


@dataclass(frozen=True)
class ParsedLabels:
    """A table's labels, before they are matched to classes and items.

    Attributes:
        table: The table that the labels' rows refer to. It may lack rows of the file, and for a
            tool's export it has a row for each annotation.
        roles: The part that each of its columns plays.
        raw_labels: The labels, spelt as in the file.
        spec: The reading options, with those that the file itself implies filled in.
        tool: The labelling tool whose export the table is, if any.
        credit: The source to cite, where the table is a published dataset.
        is_certain: Whether the table could be nothing but multi-label.
        tag: The one tag that is wanted as a yes-or-no task, if the `label` option names one.
        own_columns: In a tool's export, the columns that the project showed or asked for, as
            opposed to the tool's bookkeeping.
    """

    table: Table
    roles: Roles
    raw_labels: RawLabels
    spec: DataSource
    tool: str | None = None
    credit: str = ""
    is_certain: bool = False
    tag: str | None = None
    own_columns: tuple[str, ...] = ()

    @property
    def unused_columns(self) -> tuple[str, ...]:
        """The names of the columns that are not empty, and play no part in the reading."""
        return tuple(
            name
            for name in self.roles.unassigned_columns(self.table)
            if self.table[name].filled_values not in ([], ["[]"])
            and (not self.tool or name in self.own_columns)
        )


def interpret_table(table: Table, spec: DataSource, name: str) -> Annotations:
    """Read a table as a dataset, detecting whatever the options do not say.

    Args:
        table: The contents of the file or files.
        spec: The user's reading options.
        name: The name to give the dataset.

    Returns:
        The items and their labels, with a record of how the table was read. If the `label` option
        names a tag of a multi-label table, that tag is a task with the classes no and yes.

    Raises:
        Doubt: If the table could be read in ways that give different counts, or the result is not
            plausible. Its answers have not been tried.
        InputError: If the table holds no usable labels.

    Examples:
        >>> from pathlib import Path
        >>> from budgetsweep.readers.files import read_file
        >>> spec = DataSource(path="pilot.csv")
        >>> data = interpret_table(read_file(Path("pilot.csv"), spec), spec, "pilot")
        >>> data.reading.layout, len(data), data.classes
        ('long', 300, ('bike', 'broom', 'pen'))
    """
    with adding_possible_readings(table, spec):
        parsed, data = _read_and_check(table, spec, name)

    def read_otherwise(rows: Table, options: Options) -> Annotations:
        """Read some of the table's rows with further options, and the same texts."""
        other_spec = spec.model_copy(update=options | {"text": parsed.roles.text})
        return _read_and_check(rows, other_spec, name)[1]

    if not (parsed.tool or parsed.spec.label or data.tags):
        check_for_rivals(parsed.table, parsed.roles, read_otherwise)
    if parsed.tag is None:
        return data
    tag_keys = list(map(fold, data.outcomes))
    if fold(parsed.tag) not in tag_keys:
        # The name is neither a tag nor a column, so this raises the error for a missing column.
        table.require_column(parsed.tag, "label")
    return replace(data.tag(tag_keys.index(fold(parsed.tag))), name=name, classes=("no", "yes"))


@contextmanager
def adding_possible_readings(table: Table, spec: DataSource) -> Iterator[None]:
    """Give a doubt about the labels, which a `with` block raises, all the answers that it may have.

    Args:
        table: The table that the block reads.
        spec: The user's reading options. The columns that they give another role are left alone.

    Yields:
        Nothing.
    """
    try:
        yield
    except LabelDoubt as doubt:
        if spec.layout == "survey" or (spec.layout or tools.detect_tool(table)) not in TOOLS:
            roles = Roles.from_options(table.copy(), spec.model_copy(update={"label": []}))
            named = [column for name in spec.label for column in table.matching_columns(name)]
            if len(named) > 1:
                doubt.answers += [{"layout": "wide"}, {"layout": "counts"}, {"multi_label": True}]
            doubt.answers += possible_readings(table, roles.unassigned_columns(table))
        raise


def _read_and_check(table: Table, spec: DataSource, name: str) -> tuple[ParsedLabels, Annotations]:
    """Read a table in the one way that its options and names give, and test the result."""
    parsed = parse_labels(table, spec)
    table, roles = parsed.table, parsed.roles
    data = assemble_annotations(table, roles, parsed.raw_labels, parsed.spec, name)
    layout = parsed.tool or data.reading.layout
    reading = replace(data.reading, layout=layout, unused=parsed.unused_columns)
    data = replace(data, reading=reading, credit=parsed.credit)
    if not parsed.tool:
        check_rows_were_used(table, roles, parsed.spec)
        if roles.layout == "long" and not (roles.annotator or spec.duplicates):
            check_for_unread_annotators(table, roles)
    if parsed.tool in (None, "survey"):
        check_result(table, roles, parsed.spec, data)
    return parsed, data


def parse_labels(table: Table, spec: DataSource, is_delivery: bool = False) -> ParsedLabels:
    """Work out how a table holds its labels and what each column is for, and extract the labels.

    A table that cannot be read with one class per label is tried again as multi-label, unless it is
    a delivery or the options rule that out. That reading is used if the table could be nothing
    else, or if the `label` option names no column, and so a tag, while `multi_label` or `total` is
    set. Otherwise the first error is raised, with that reading as one more answer to a doubt.

    Args:
        table: The contents of the file or files. It is not changed.
        spec: The user's reading options.
        is_delivery: Whether these labels came back for known items. The rows are then matched to
            those items later, so their texts and ids need not be clear, and copied rows stay.

    Returns:
        The labels as they are spelt in the file, with what was learnt about the table.

    Raises:
        InputError: If the table has no rows, or it is unclear how it holds its labels.
    """
    if not len(table) or not table.columns:
        raise InputError(f"{table.origin} has no rows. Export the annotations again.")
    # The `label` option may name a tag, where it names no column.
    tag = None
    if len(spec.label) == 1 and not is_delivery and not table.matching_columns(spec.label[0]):
        tag = spec.label[0]
    try:
        return _parse_with_options(table.copy(), spec, is_delivery)
    except InputError as error:
        was_read_as_tags = spec.multi_label and not tag
        cannot_be_tags = spec.multi_label is False or spec.layout in ("lists", "counts")
        if is_delivery or was_read_as_tags or cannot_be_tags:
            raise
        as_tags = _try_as_multi_label(table, spec, label_names_a_tag=bool(tag))
        if as_tags is None:
            raise
        if as_tags.is_certain or (tag and (spec.multi_label or spec.total)):
            return replace(as_tags, tag=tag)
        if isinstance(error, Doubt):
            error.answers.append({"multi_label": True})
        raise


def _try_as_multi_label(
    table: Table, spec: DataSource, label_names_a_tag: bool
) -> ParsedLabels | None:
    """Parse a copy of a table as if the `multi_label` option were set.

    Args:
        table: The table, which is not changed.
        spec: The user's reading options, which are not changed.
        label_names_a_tag: Whether the `label` option names a tag and not a column. It is then
            ignored, so that the tags' columns are detected.

    Returns:
        The parsed labels, or None if that reading raises an `InputError`.
    """
    label = [] if label_names_a_tag else spec.label
    spec = spec.model_copy(update={"multi_label": True, "label": label})
    try:
        return _parse_with_options(table.copy(), spec, is_delivery=False)
    except InputError:
        return None


def _parse_with_options(table: Table, spec: DataSource, is_delivery: bool) -> ParsedLabels:
    """Make one attempt to extract a table's labels, as tags only if the options say so.

    Rows that the `skip` option names are dropped first. A labelling tool's export goes to its
    adapter, and in any other table the columns that the options do not name are guessed.

    Args:
        table: The table, which is changed: it gains notes, counts of dropped rows and derived
            columns.
        spec: The user's reading options.
        is_delivery: Whether these labels came back for known items. The texts and ids then need not
            be clear, and copied rows stay.

    Returns:
        The labels as they are spelt in the file, with the table of the remaining rows, what each
        column is for, and the options that applied.

    Raises:
        InputError: If the texts or labels are unclear or malformed, or rows seem to need skipping.
    """
    table = drop_skipped_rows(table, spec)
    _unpack_json_objects(table)
    tool = spec.layout or tools.detect_tool(table)
    # A survey is recognised by its shape alone, and has no column of texts for an option to name.
    is_false_survey = tool == "survey" and not spec.layout and bool(spec.text)
    if tool in TOOLS and not is_false_survey:
        return _parse_tool_export(table, spec, tool, is_delivery)
    credit = ""
    if _is_chaosnli(table):
        spec = _chaosnli_options(table, spec)
        credit = chaosnli.CREDIT
    roles = Roles.from_options(table, spec)
    try:
        guess_texts(table, roles, list(table.columns))
    except InputError:
        if not is_delivery:
            raise
    if spec.multi_label:
        tag_sets, is_certain = tags.read_tags(table, roles, spec)
        check_for_rows_to_skip(table, roles, spec)
        return ParsedLabels(table, roles, tag_sets, spec, is_certain=is_certain)
    guess_labels(table, roles, spec)
    guess_id(table, roles)
    check_for_rows_to_skip(table, roles, spec)
    if not is_delivery:
        check_item_columns(table, roles, spec)
        table = drop_copied_rows(table, roles, spec)
    raw_labels = _READER_OF_LAYOUT[roles.layout](table, roles, spec)
    return ParsedLabels(table, roles, raw_labels, spec, credit=credit)


def _parse_tool_export(
    table: Table, spec: DataSource, tool: str, is_delivery: bool
) -> ParsedLabels:
    """Extract the labels of a labelling tool's export, once its adapter has reshaped it.

    Args:
        table: The export as it was read from the file.
        spec: The user's reading options.
        tool: The tool's name, such as `label-studio`, which selects the adapter.
        is_delivery: Whether these labels came back for known items, so that no text is looked for.

    Returns:
        The labels as they are spelt in the file, with the reshaped table, which has a row for each
        annotation, and what each of its columns is for.

    Raises:
        InputError: If the adapter leaves no row, the question or the text is unclear, or annotators
            accepted or rejected tags and `multi_label` is not set.
    """
    export = tools.load_adapter(tool).read(table, spec)
    table = export.table
    if not len(table):
        reasons = ", ".join(+table.dropped)
        raise InputError(f"{table.origin}: every row is left out ({reasons}). Export it again.")
    # The adapter has already used these options, and their columns may no longer exist.
    used_options: dict[str, object] = {"label": [], "layout": "long"}
    if export.annotator == "person":  # a survey, which was transposed from a row per person
        label_column = "label"
        used_options["annotator"] = None
    else:
        label_column = export.choose_question(spec)
    roles = Roles.from_options(table, spec.model_copy(update=used_options))
    roles.label = [label_column]
    if not spec.id:
        roles.id = export.id
    roles.annotator = roles.annotator or export.annotator
    if not is_delivery:
        shown = [name for name in export.shown_columns if not names.is_budgetsweep_column(name)]
        guess_texts(table, roles, shown, all_shown=True)
    spec = spec.model_copy(update={"layout": "long", "label": [label_column]})
    own = (*export.shown_columns, *export.questions, "predictions")
    if spec.multi_label:
        tag_sets, is_sure = tags.read_exported_tags(table, roles, spec, export.tag)
        return ParsedLabels(table, roles, tag_sets, spec, tool, is_certain=is_sure, own_columns=own)
    if export.tag:
        raise refusals.multi_label_error(
            table.origin,
            f"annotators accepted or rejected {format_names(table[export.tag].filled_values)}",
        )
    return ParsedLabels(table, roles, read_long(table, roles, spec), spec, tool, own_columns=own)


def _unpack_json_objects(table: Table) -> None:
    """Add to a table, in place, a column for each field of the JSON objects in its cells.

    Only `fields`, `dataObject` and `label_annotations` are unpacked, in which some tools' CSV
    exports hold objects, and only if each filled cell starts with a brace. Those columns stay.
    """
    for name in {"fields", "dataObject", "label_annotations"} & set(table.columns):
        if all(cell[0] == "{" for cell in table[name].filled_values):
            objects = [cells.parse_collection(cell, None) or None for cell in table[name].cells()]
            table.columns.update(flatten(name, objects, table.origin))


def _is_chaosnli(table: Table) -> bool:
    """Tell whether a table has the columns of a file of the published dataset ChaosNLI.

    Those are `uid`, `label_count`, and either `example.premise` or `example.obs1`.
    """
    return table.has_columns("uid", "label_count") and bool(
        table.find_column("example.premise") or table.find_column("example.obs1")
    )


def _chaosnli_options(table: Table, spec: DataSource) -> DataSource:
    """Point the reading options at the `label_count` column of a ChaosNLI file.

    Its records hold their counts several times over, and older labels as well, so the right column
    cannot be detected.

    Args:
        table: The file's table. Its `class_names` gain that column's classes: 1 and 2 for αNLI, and
            otherwise entailment, neutral and contradiction.
        spec: The user's reading options.

    Returns:
        A copy of the options that reads that column as counts. If they name a label column or
        another layout, they are returned as they are, and the table is not changed.
    """
    if spec.label or spec.layout not in (None, "counts"):
        return spec
    classes = ("1", "2") if table.find_column("obs1") else names.NLI
    table.class_names["label_count"] = list(classes)
    return spec.model_copy(update={"label": ["label_count"], "layout": "counts"})
