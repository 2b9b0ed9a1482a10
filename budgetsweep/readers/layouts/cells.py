"""This module tells what a cell or a column holds: numbers, labels, prose, lists or mappings."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.names import is_sentence
from budgetsweep.readers.table import Column

NOT_AVAILABLE = frozenset(("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-", "."))
"""What programs write for a missing value. These may be classes among words, not numbers."""

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_LIST_ENTRY = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,]+)""")
"""An entry of a printed list, in single quotes, in double quotes or bare."""
_NUMPY_SYNTAX = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\barray(?=\()|,\s*dtype=[\w'<]+|(?<=})(\s+)(?={)"""
)
"""A quoted text, which stays, or what NumPy prints in nested values where Python would not."""
_SAMPLE_SIZE = 500
"""How many distinct values of a column are looked at to tell what kind it is."""
_MAX_VOCABULARY = 5_000
_MAX_JOINED_TAGS = 30
_MAX_NUMBER_CHARACTERS = 40
_MAX_LITERAL_CHARACTERS = 100_000


def parse_number(cell: str) -> float | None:
    """Read a cell as a number, which may have a decimal comma or a percent sign.

    Args:
        cell: The cell's text.

    Returns:
        The number, divided by 100 if it has a percent sign. It is None if the cell holds anything
        else, or is over 40 characters long.

    Examples:
        >>> [parse_number(cell) for cell in ("1", "1.0", "1,0", "100%", "one")]
        [1.0, 1.0, 1.0, 1.0, None]
    """
    if len(cell) > _MAX_NUMBER_CHARACTERS:
        return None
    text = fold(cell).replace("−", "-").removeprefix("'")
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(digits):
        return None
    number = float(digits.replace(",", "."))
    return number / 100 if text.endswith("%") else number


def label_key(cell: str) -> str:
    """Reduce a label to a key that all of its spellings share.

    Args:
        cell: The label as it is spelt.

    Returns:
        A key that ignores case, spacing, a final full stop and the way a number is written.

    Examples:
        >>> label_key("Neutral."), label_key("2.0")
        ('neutral', '2')
    """
    number = parse_number(cell)
    if number is None or cell.endswith("%"):
        return fold(cell).removesuffix(".") or fold(cell)
    return str(int(number)) if number.is_integer() else str(number)


def natural_sort_key(label: str) -> tuple[bool, float, str]:
    """Make a key that sorts numbers by value and then words, with `class 2` before `class 10`.

    Args:
        label: The label.

    Returns:
        Whether it is a word, its value as a number or 0, and its text with zero-padded digits.
    """
    number = parse_number(label)
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), fold(label))
    return number is None, number or 0.0, padded


def vocabulary(column: Column) -> set[str]:
    """Collect the labels that a column uses.

    Args:
        column: The column, of which the first 5,000 distinct values are read.

    Returns:
        The labels in a form that ignores case, spacing and the way a number is written, without
        empty cells and marks of a missing value such as `NA`, `none` or `-`.
    """
    return set(map(label_key, column.filled_values[:_MAX_VOCABULARY])) - NOT_AVAILABLE


def is_numeric(column: Column) -> bool:
    """Tell whether a column holds numbers.

    Args:
        column: The column, of which the first 500 distinct values are read.

    Returns:
        Whether there is a number, and nothing but numbers, empty cells and marks such as `NA`.
    """
    sample = [
        cell for cell in column.filled_values[:_SAMPLE_SIZE] if fold(cell) not in NOT_AVAILABLE
    ]
    return bool(sample) and all(parse_number(cell) is not None for cell in sample)


def as_numbers(column: Column) -> np.ndarray:
    """Read a whole column as numbers.

    Args:
        column: The column.

    Returns:
        A float for each row. It is 0 for an empty cell or a mark such as `NA`, and NaN for any
        other cell that is no number.
    """
    gaps = NOT_AVAILABLE | {""}
    numbers = [0.0 if fold(cell) in gaps else parse_number(cell) for cell in column.values]
    return np.array(numbers, dtype=float)[column.codes]


def is_prose(column: Column) -> bool:
    """Tell whether a column holds sentences in any script, as opposed to ids, labels or addresses.

    Args:
        column: The column, of which the first 500 distinct values are read.

    Returns:
        Whether over half of those are sentences, of about three words or more. It is false for
        lists and mappings, and for a column with fewer distinct values than the smaller of 8 and 1
        + rows / 25.
    """
    fewest_values = min(8, len(column.codes) / 25 + 1)
    if len(column.filled_values) < fewest_values or is_structured(column):
        return False
    sample = column.filled_values[:_SAMPLE_SIZE]
    return sum(map(is_sentence, sample)) > len(sample) / 2


def is_categorical(column: Column) -> bool:
    """Tell whether a column has few enough values, repeated often enough, to hold labels.

    Args:
        column: The column.

    Returns:
        Whether its distinct labels are at most half as many as its filled cells, or are at most
        five and not sentences. It is false for a column that is empty, holds lists or mappings, or
        has over 5,000 distinct values.
    """
    if not 0 < len(column.filled_values) <= _MAX_VOCABULARY or is_structured(column):
        return False
    filled_rows = int((~column.is_blank()).sum())
    always_allowed = 0 if is_prose(column) else 5
    return len(vocabulary(column)) <= max(filled_rows / 2, always_allowed)


def is_structured(column: Column) -> bool:
    """Tell whether a column holds lists or mappings.

    Args:
        column: The column, of which the first 500 distinct values are read.

    Returns:
        Whether over 70% of the values are in square or curly brackets.
    """
    sample = column.filled_values[:_SAMPLE_SIZE]
    return sum(cell[0] + cell[-1] in ("[]", "{}") for cell in sample) > 0.7 * len(sample)


def find_separator(column: Column) -> str | None:
    """Find the character that joins several people's labels in cells such as `0,0,1`.

    It is known by a label that comes twice in one cell, as happens where people agree. Over a tenth
    of the distinct cells must show that, and the distinct labels must be at most ten, or at most
    half as many as those cells. A decimal comma is no separator.

    Args:
        column: The column, of which the first 500 distinct values are read.

    Returns:
        The first of `#`, `|`, `;`, a comma, a line break and a space that fits, or None.
    """
    sample = column.filled_values[:_SAMPLE_SIZE]
    if is_numeric(column) and all(
        re.fullmatch(r"[^,]*(,(5|0+|50|25|75))?", cell) for cell in sample
    ):
        return None  # The commas are decimal commas.
    for separator in "#|;,\n ":
        label_lists = [
            [label_key(entry) for entry in cell.split(separator) if entry.strip()]
            for cell in sample
        ]
        cells_with_repeats = sum(len(set(labels)) < len(labels) for labels in label_lists)
        distinct_labels = len({label for labels in label_lists for label in labels})
        if (
            separator == " "
            and max(map(len, label_lists), default=0) < 3
            and cells_with_repeats < 2
        ):
            break  # The space belongs to a class such as "so so".
        if cells_with_repeats > len(sample) / 10 and distinct_labels <= max(10, len(sample) / 2):
            return separator
    return None


def holds_lists(column: Column) -> bool:
    """Tell whether a column's cells are lists or mappings, in brackets or joined by a separator.

    Args:
        column: The column.

    Returns:
        Whether `is_structured` or `find_separator` finds so.
    """
    return is_structured(column) or find_separator(column) is not None


def holds_joined_tags(column: Column) -> bool:
    """Tell whether a column's cells are combinations of a few names, as in `late; torn`.

    Args:
        column: The column, of which the first 500 distinct values are read.

    Returns:
        Whether splitting them at `;`, `|` or a comma gives at most half as many different parts.
    """
    sample = column.filled_values[:_SAMPLE_SIZE]
    parts = {part.strip() for cell in sample for part in re.split("[;|,]", cell)}
    return 0 < len(parts) <= min(len(sample) / 2, _MAX_JOINED_TAGS)


def first_separator_used(cells: Sequence[str], separators: str) -> str | None:
    """Choose a separator for cells that are known to hold lists.

    Args:
        cells: The cells.
        separators: The characters to look for, in order of preference.

    Returns:
        The first of them that is in any cell, or None.
    """
    for separator in separators:
        if any(separator in cell for cell in cells):
            return separator
    return None


def parse_collection(cell: str, separator: str | None) -> list[Any] | dict[Any, Any]:
    """Read a cell as a list or a mapping.

    Args:
        cell: A list or mapping as JSON, Python or NumPy prints it, or entries without brackets.
        separator: What joins the entries of a cell without brackets. With None such a cell is one
            entry, and a space stands for any white space.

    Returns:
        The list or mapping. An empty cell gives an empty list.

    Examples:
        >>> parse_collection("['a' 'b']", None), parse_collection("a| b", "|")
        (['a', 'b'], ['a', 'b'])
    """
    if not cell:
        return []
    if cell[0] + cell[-1] not in ("[]", "{}", "()"):
        if not separator:
            return [cell]
        entries = cell.split() if separator == " " else cell.split(separator)
        return [entry.strip() for entry in entries]
    collection = parse_literal(cell)
    return _split_printed_list(cell) if collection is None else collection


def parse_literal(cell: str) -> Any:
    """Read a cell that starts with a bracket as JSON, or else as Python prints a value.

    Args:
        cell: The cell's text.

    Returns:
        The list or mapping, or None if the cell is neither.
    """
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return _parse_python_literal(cell)


def _parse_python_literal(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Safely evaluate a list, tuple or dict as Python prints it, with any NumPy arrays inside.

    Args:
        cell: The printed value.

    Returns:
        A list, also for a tuple, or a dict. It is None if the cell is no such literal, has 100,000
        characters or more, or has quoted entries without a comma between them.
    """
    # Python would join NumPy's ['a' 'b'] into one string.
    if len(cell) >= _MAX_LITERAL_CHARACTERS or re.search(r"""['"]\s+['"]""", cell):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_NUMPY_SYNTAX.sub(_python_equivalent, cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    if isinstance(value, list | tuple):
        return list(value)
    return value if isinstance(value, dict) else None


def _python_equivalent(match: re.Match[str]) -> str:
    """Return the Python text to put in place of a piece of a value that NumPy printed.

    Args:
        match: A match of `_NUMPY_SYNTAX`: a quoted text, the space between two dicts, the word
            `array`, or a dtype.

    Returns:
        The quoted text as it is, a comma for that space, and an empty string for the rest.
    """
    quoted_text, space_between_dicts = match.groups()
    if quoted_text:
        return quoted_text
    return "," if space_between_dicts else ""


def _split_printed_list(cell: str) -> list[str]:
    """Split a bracketed list that is not valid Python, such as `[a, b]` or `['a' nan]`.

    Args:
        cell: The list's text, with its brackets.

    Returns:
        The entries without their quotes. A bare `nan` becomes an empty string. So does a bare
        `None`, except in a list that has commas and no quotes.
    """
    content = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell[1:-1])
    if "," in content and not re.search("['\"]", content):
        return ["" if entry.strip() == "nan" else entry.strip() for entry in content.split(",")]
    return [
        "" if bare in ("nan", "None") else single_quoted + double_quoted + bare
        for single_quoted, double_quoted, bare in _LIST_ENTRY.findall(content)
    ]
