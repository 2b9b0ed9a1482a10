"""What a cell holds: a number, a label, a list or a mapping."""

import ast
import json
import re
import warnings
from typing import Any

import numpy as np

from budgetsweep.data.spelling import fold
from budgetsweep.readers.names import is_sentence
from budgetsweep.readers.table import Column

NOT_AVAILABLE = frozenset(("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-", "."))
"""What programs write for a gap. Among words these may be classes, but not among numbers."""

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_ENTRY = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,]+)""")
_ARRAY_MARKS = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\barray(?=\()|,\s*dtype=[\w'<]+|(?<=})(\s+)(?={)"""
)
"""A quoted text, which stays, or what NumPy prints in nested values where Python would not."""
_SAMPLE = 500


def parse_number(cell: str) -> float | None:
    """`1`, `1.0`, `1,0` and `100%` are all one."""
    if len(cell) > 40:
        return None
    text = fold(cell).replace("−", "-").removeprefix("'")
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def label_key(cell: str) -> str:
    """Equal for two spellings of one label."""
    value = parse_number(cell)
    if value is None or cell.endswith("%"):
        return fold(cell).removesuffix(".") or fold(cell)
    return str(int(value)) if value.is_integer() else str(value)


def natural_sort_key(label: str) -> tuple[bool, float, str]:
    """A sort key: numbers by value, then words, with `class 2` before `class 10`."""
    value = parse_number(label)
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), fold(label))
    return value is None, value or 0.0, padded


def vocabulary(column: Column) -> set[str]:
    return set(map(label_key, column.filled_values[: 10 * _SAMPLE])) - NOT_AVAILABLE


def is_numeric(column: Column) -> bool:
    cells = [cell for cell in column.filled_values[:_SAMPLE] if fold(cell) not in NOT_AVAILABLE]
    return bool(cells) and all(parse_number(cell) is not None for cell in cells)


def as_numbers(column: Column) -> np.ndarray:
    """Per row, its number: 0 for a gap, and NaN for anything else."""
    gaps = NOT_AVAILABLE | {""}
    values = [0.0 if fold(cell) in gaps else parse_number(cell) for cell in column.values]
    return np.array(values, dtype=float)[column.codes]


def is_prose(column: Column) -> bool:
    """Sentences in any script, as opposed to ids, labels or addresses."""
    cells = column.filled_values[:_SAMPLE]
    if len(column.filled_values) < min(8, len(column.codes) / 25 + 1) or is_structured(column):
        return False
    return sum(map(is_sentence, cells)) > len(cells) / 2


def is_categorical(column: Column) -> bool:
    """Few enough values, often enough repeated, to be labels."""
    if (
        not column.filled_values
        or len(column.filled_values) > 10 * _SAMPLE
        or is_structured(column)
    ):
        return False
    distinct, rows = len(vocabulary(column)), int((~column.is_blank()).sum())
    return distinct <= max(rows / 2, 0 if is_prose(column) else 5)


def is_structured(column: Column) -> bool:
    cells = column.filled_values[:_SAMPLE]
    return sum(cell[0] + cell[-1] in ("[]", "{}") for cell in cells) > 0.7 * len(cells)


def find_separator(column: Column) -> str | None:
    """What joins the labels in cells such as `0,0,1`, known by a label that comes twice."""
    cells = column.filled_values[:_SAMPLE]
    if is_numeric(column) and all(re.fullmatch(r"[^,]*(,(5|0+|50|25|75))?", c) for c in cells):
        return None  # decimal commas
    for mark in "#|;,\n ":
        lists = [
            [label_key(entry) for entry in cell.split(mark) if entry.strip()] for cell in cells
        ]
        repeating = sum(len(set(entries)) < len(entries) for entries in lists)
        distinct = len({entry for entries in lists for entry in entries})
        if mark == " " and max(map(len, lists), default=0) < 3 and repeating < 2:
            break  # a class such as "so so"
        if repeating > len(cells) / 10 and distinct <= max(10, len(cells) / 2):
            return mark
    return None


def parse_collection(cell: str, mark: str | None) -> list[Any] | dict[Any, Any]:
    """A list or mapping as JSON, Python or NumPy prints it, or entries joined by `mark`."""
    if not cell:
        return []
    if cell[0] + cell[-1] not in ("[]", "{}", "()"):
        return [entry.strip() for entry in cell.split(mark.strip(" ") or None)] if mark else [cell]
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    # Python would join NumPy's ['a' 'b'] into one string.
    if len(cell) < 10**5 and not re.search(r"""['"]\s+['"]""", cell):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(_ARRAY_MARKS.sub(_as_python, cell))
            if isinstance(value, list | tuple | dict):
                return value if isinstance(value, dict) else list(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    inner = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell[1:-1])
    if "," in inner and not re.search("['\"]", inner):
        return ["" if entry.strip() == "nan" else entry.strip() for entry in inner.split(",")]
    return [
        "".join(found) if found[2] not in ("nan", "None") else "" for found in _ENTRY.findall(inner)
    ]


def _as_python(mark: re.Match[str]) -> str:
    text, gap = mark.groups()
    return text or ("," if gap else "")
