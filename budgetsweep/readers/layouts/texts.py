"""This module finds the columns that a model reads: the texts, and any choices."""

from collections.abc import Sequence
from itertools import chain

from budgetsweep.errors import option_name
from budgetsweep.readers import names
from budgetsweep.readers.doubt import Doubt
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.layouts.dialogues import holds_dialogues, write_out_turns
from budgetsweep.readers.layouts.roles import JOINED_ID_SEPARATOR, Roles
from budgetsweep.readers.names import columns_named, field_key, is_bookkeeping, name_key
from budgetsweep.readers.table import Column, Table, count_distinct, format_names

_MOST_LONG_CLASSES = 20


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
    id_columns = (roles.id or "").split(JOINED_ID_SEPARATOR)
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
