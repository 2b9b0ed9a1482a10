"""These functions prepare items' texts for a model, and make them comparable to find copies."""

import html
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError

_LINK_OR_RETWEET = re.compile(r"^\W*rt\W+(@\w+|<user>)|(https?://|www\.)\S+|<url>")
_WINDOWS_LINE_END = re.compile(r"(?<!\r)\r+\n")
_HANDLE = re.compile(r"(?<!\w)@\w+|<user>")
_KANA_AND_HAN = "\u3041-\u30ff\u3400-\u9fff"
# To `re`, the vowel signs of Indic and South-East Asian scripts are not part of a word.
_SCRIPTS_WITH_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0eff\u1000-\u109f\u1780-\u17d3"
_IDEOGRAPH = re.compile(f"[{_KANA_AND_HAN}]")
_WORD = re.compile(rf"[\w{_SCRIPTS_WITH_VOWEL_SIGNS}]+")
_MAX_MEAN_WORD_LENGTH = 12
_LETTERS_PER_PIECE = 4
_COMPARED_ENDS = (700, 300)
"""The characters that are compared at a long text's start and end: about what a model reads."""


def require_texts(data: Annotations) -> None:
    """Check that a model could read the data.

    Args:
        data: Any dataset.

    Raises:
        InputError: Unless it has one to three text fields, or one or two beside choices.
    """
    if not 1 <= len(data.fields) <= (2 if data.choices else 3):
        raise InputError(
            f"{data.name}: a model reads one to three text fields, but there are "
            f"{len(data.fields)}. Name them with data.text."
        )


def model_inputs(data: Annotations) -> tuple[list[str], list[str] | None]:
    """Arrange the texts as a tokenizer takes them.

    In a multiple-choice task with one field, the choice is the second segment. With two fields, it
    is appended to the first, which is how αNLI is scored. Of three fields, such as a prompt and two
    replies, the first two make the first segment, with a line break between them.

    Args:
        data: A dataset with texts.

    Returns:
        The first segments and the second ones, or None for single texts. There is an entry for
        each item, or with choices for each item and choice.

    Raises:
        InputError: If the data has no text field, or too many.
    """
    require_texts(data)
    columns = [data.texts[name] for name in data.fields]
    if len(columns) == 3:
        joined = ["\n".join(texts).strip() for texts in zip(*columns[:2], strict=True)]
        return joined, list(columns[2])
    if not data.choices:
        return list(columns[0]), list(columns[1]) if len(columns) == 2 else None
    options = [(row, data.texts[name][row]) for row in range(len(data)) for name in data.choices]
    if len(columns) == 1:
        return [columns[0][row] for row, _ in options], [option for _, option in options]
    first = [f"{columns[0][row]} {option}".strip() for row, option in options]
    return first, [columns[1][row] for row, _ in options]


def trim_text(text: str) -> str:
    """Remove the white space that a model never reads, as an exported tokenizer does too.

    Args:
        text: Any text.

    Returns:
        The text without white space at its start and end, and with LF for CRLF.

    Examples:
        >>> trim_text("  two\\r\\nlines\\t ")
        'two\\nlines'
    """
    text = text.strip()
    return _WINDOWS_LINE_END.sub("\n", text) if "\r" in text else text


def keep_text_ends(data: Annotations, ends: tuple[int, int] | None) -> Annotations:
    """Give items the texts that a model reads: trimmed, and without the middle of long ones.

    Args:
        data: Any dataset.
        ends: How many characters to keep at a text's start and at its end. None keeps all.

    Returns:
        A copy in which each text is as `trim_text` leaves it, or if that is longer than both ends
        together, those ends with a space between them. If no text changes, it is `data` itself.
    """

    def shorten(text: str) -> str:
        """Trim a text, and keep only its two ends if it is longer than they are."""
        text = trim_text(text)
        if not ends or len(text) <= sum(ends):
            return text
        return f"{text[: ends[0]]} {text[-ends[1] :]}"

    texts = {name: tuple(map(shorten, column)) for name, column in data.texts.items()}
    return data if texts == data.texts else replace(data, texts=texts)


def partial_input_fields(data: Annotations, field: str | None = None) -> tuple[str, ...]:
    """Name the text fields to show to a baseline model that sees only a part of each input.

    Args:
        data: A pair or multiple-choice dataset.
        field: The field to show. The default is the choices, or all fields but the first.

    Returns:
        The names of the visible fields.

    Raises:
        InputError: If there is no such field, or none is given and the items are single texts.
    """
    if field is not None and field not in data.texts:
        raise InputError(f'{data.name} has no field "{field}". Use one of {", ".join(data.texts)}.')
    if field is None and data.task == "single":
        raise InputError(
            f"{data.name} has one text field, so there is no part of the input to hide. "
            "Name two with data.text."
        )
    if field:
        return (field,)
    return data.choices or data.fields[1:]


def blank_other_fields(data: Annotations, *visible: str) -> Annotations:
    """Hide all but some text fields from a model.

    Args:
        data: Any dataset.
        *visible: The fields that keep their texts. With none, the input is empty.

    Returns:
        A copy of the dataset, with an empty string in every other field.
    """
    blank = ("",) * len(data)
    texts = {name: column if name in visible else blank for name, column in data.texts.items()}
    return replace(data, texts=texts)


def exact_copy_keys(
    data: Annotations, fields: Sequence[str] | None = None
) -> list[tuple[str, ...]]:
    """Give each item a key that it shares with items of the same text, but for case and spacing.

    Args:
        data: Any dataset.
        fields: The text fields to compare. The default is all.

    Returns:
        For each item, a tuple of those texts in lower case and without any white space.
    """
    columns = [data.texts[name] for name in fields or (*data.fields, *data.choices)]
    return [
        tuple("".join(text.casefold().split()) for text in row)
        for row in zip(*columns, strict=True)
    ]


def near_copy_keys(data: Annotations) -> list[tuple[str, ...]]:
    """Give each item a key that it shares with near copies of its text, such as retweets.

    The key ignores case, spacing, punctuation, links and retweet marks, and user handles too if
    seven words remain without them. A text that would keep under 15 letters and digits loses only
    its case and spacing.

    Args:
        data: Any dataset.

    Returns:
        For each item, a tuple with the key of each text field and choice.
    """
    columns = [map(near_copy_key, data.texts[name]) for name in (*data.fields, *data.choices)]
    return list(zip(*columns, strict=True))


def near_copy_key(text: str) -> str:
    """Reduce a text to lower-case letters and digits, without links, handles or retweet marks.

    Args:
        text: Any text.

    Returns:
        Those letters and digits. Handles stay if fewer than seven words would be left without them.
        If that makes under 15 characters, it is the whole text instead, in lower case and without
        white space.
    """
    # In a short text, a handle, a link or an emoji may be much of what it says, so those stay.
    text = text.casefold()
    without_links = _LINK_OR_RETWEET.sub(" ", html.unescape(text))
    words = re.findall(r"\w+", _HANDLE.sub(" ", without_links))
    if len(words) < 7:
        words = re.findall(r"\w+", without_links)
    letters = "".join(words)
    return letters if len(letters) >= 15 else "".join(text.split())


def split_words(text: str) -> list[str]:
    """Split a text in any script into lower-case words, to compare it with others.

    Links, handles, retweet marks and punctuation are left out, and so is all but the first 700 and
    the last 300 characters. Each Chinese or Japanese character counts as a word.

    Args:
        text: Any text.

    Returns:
        The words in order. If they average over 12 letters, the text is taken to be written without
        spaces, as Thai is, and every run of four letters stands in for a word.

    Examples:
        >>> split_words("RT @ada: Très bon! 好看 https://t.co/x")
        ['très', 'bon', '好', '看']
    """
    head, tail = _COMPARED_ENDS
    if len(text) > head + tail:
        text = f"{text[:head]} {text[-tail:]}"
    text = _HANDLE.sub(" ", _LINK_OR_RETWEET.sub(" ", html.unescape(text.casefold())))
    words = _WORD.findall(text if text.isascii() else _IDEOGRAPH.sub(r" \g<0> ", text))
    letters = "".join(words)
    if len(letters) <= _MAX_MEAN_WORD_LENGTH * len(words):
        return words
    starts = range(len(letters) - _LETTERS_PER_PIECE + 1)
    return [letters[start : start + _LETTERS_PER_PIECE] for start in starts]


def number_words(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """Split texts with `split_words`, and give each distinct word a number.

    Args:
        texts: Any texts.

    Returns:
        Two arrays with an entry for each word of each text, in order: the text's position, and the
        word's number, from 0.

    Examples:
        >>> [part.tolist() for part in number_words(["Good, good.", "Not good"])]
        [[0, 0, 1, 1], [0, 0, 1, 0]]
    """
    number_of_word: defaultdict[str, int] = defaultdict(count().__next__)
    numbers, lengths = array("i"), []
    for words in map(split_words, texts):
        numbers.extend(map(number_of_word.__getitem__, words))
        lengths.append(len(words))
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), np.array(numbers, np.int32)
