"""A dialogue that a file holds as a list of turns is written out here, a turn to a line."""

from typing import Any

from budgetsweep.data.annotations import Annotations
from budgetsweep.readers import names
from budgetsweep.readers.layouts import cells
from budgetsweep.readers.table import Column, cell_to_text

_SAMPLE_SIZE = 50
_SPEAKER_KEYS = ("role", "speaker", "author", "from", "sender", "agent", "name", "user")
_TEXT_KEYS = ("text", "content", "utterance", "message", "value", "body")


def write_out_turns(cell: str) -> str:
    """Turn a list of turns into the lines that a model reads.

    Args:
        cell: Any cell. A turn is a string, a pair of a speaker and a string, or an object with a
            key such as `text` or `content`, and perhaps one such as `role` or `speaker`.

    Returns:
        A line for each turn, which starts with its speaker if it has one. Single words are tokens,
        and make one line. A cell that is no list of
        turns is returned as it is.

    Examples:
        >>> print(write_out_turns('[{"role": "user", "content": "Hi"}, ["bot", "Hello"], "Bye"]'))
        user: Hi
        bot: Hello
        Bye
    """
    lines = _parse_turns(cell)
    are_tokens = not any(" " in line for line in lines)
    return (" " if are_tokens else "\n").join(lines).strip() if lines else cell


def holds_dialogues(column: Column) -> bool:
    """Tell whether a column holds lists of turns, and not of labels or tokens.

    Args:
        column: The column, of which the first 50 distinct values are read.

    Returns:
        Whether most are such lists and have a sentence, and their turns are many different ones.
    """
    sample = column.filled_values[:_SAMPLE_SIZE]
    dialogues = [lines for lines in map(_parse_turns, sample) if any(map(names.is_sentence, lines))]
    distinct_lines = {line for lines in dialogues for line in lines}
    return min(len(dialogues), len(distinct_lines)) > len(sample) / 2


def keeps_lists_of_turns(data: Annotations) -> bool:
    """Tell whether a dataset's texts are lists of turns that were not written out.

    A stored campaign may have such texts, and its pools and models must then get the same.

    Args:
        data: Any dataset.

    Returns:
        Whether one of its first item's texts is such a list.
    """
    return any(write_out_turns(text) != text for texts in data.texts.values() for text in texts[:1])


def _parse_turns(cell: str) -> list[str]:
    """Write each of a cell's turns as a line. The list is empty if the cell is no list of turns."""
    if not (cell[:1] == "[" and cell[1:].lstrip()[:1] in ("{", "[", '"', "'") and cell[-1] == "]"):
        return []
    turns = cells.parse_literal(cell)
    lines = list(map(_write_out_turn, turns)) if isinstance(turns, list) else []
    return [] if None in lines else list(filter(None, lines))


def _write_out_turn(turn: Any) -> str | None:
    """Write one turn as a line, or return None if it is no turn."""
    speaker, text = None, turn
    if isinstance(turn, list) and len(turn) == 2:
        speaker, text = turn
    elif isinstance(turn, dict):
        fields = {names.name_key(str(key)): value for key, value in turn.items()}
        if any(key in fields for key in ("label", "labels", "start", "result")):
            return None  # An annotation may quote a text too.
        speaker = next((fields[key] for key in _SPEAKER_KEYS if fields.get(key) is not None), None)
        text = next((fields[key] or "" for key in _TEXT_KEYS if key in fields), None)
        if text is None and "role" in fields:
            text = ""  # A call of a tool has no text.
        if isinstance(text, list) and all(isinstance(part, dict) for part in text):
            text = " ".join(str(part["text"]) for part in text if "text" in part)
    if not isinstance(text, str):
        return None
    return text if speaker is None else f"{cell_to_text(speaker)}: {text}"
