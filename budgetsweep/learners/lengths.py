"""This module measures how many texts are longer than a model reads, and how much of them fits."""

from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.checkpoints import Checkpoint

TextEnds = tuple[int, int]
"""The numbers of characters that are read at a long text's start and at its end."""

_SAMPLE_ITEMS = 2_000
_SPECIAL_TOKENS = 4
_GUESSED_CHARACTERS_PER_TOKEN = 4
_MIN_CUT_SHARE = 0.05
"""With a smaller share of the items cut, reading both ends of a text is not worth trying."""
_SAFETY_FACTOR = 0.92
"""The ends are kept a little short, or the very end of a text would be cut off after all."""


@dataclass(frozen=True)
class Truncation:
    """A truncation says how much of a dataset a model's limit on length cuts off.

    Attributes:
        token_limit: The most tokens of an item that the model reads.
        cut_share: The share of the items that are longer.
        ends: The characters of a text's start and end that fit within the limit together. None if
            too few items are cut for that to be worth trying, or the task is multiple choice.
    """

    token_limit: int
    cut_share: float
    ends: TextEnds | None

    @classmethod
    def measure(cls, data: Annotations, checkpoint: Checkpoint, max_length: int) -> "Truncation":
        """Estimate how many items are too long for a model, from up to 2,000 evenly spaced ones.

        Without a tokenizer.json, a token is taken to be four characters.

        Args:
            data: The dataset.
            checkpoint: The model, for its tokenizer and its number of positions.
            max_length: The limit that was asked for, in tokens.

        Returns:
            The limit that applies, the share of items over it, and the characters of a long text's
            start and end that fit together. Those are None if under 5% are cut, or a segment joins
            several texts, as in multiple choice.
        """
        limit = checkpoint.token_limit(max_length)
        rows = range(0, len(data), len(data) // _SAMPLE_ITEMS + 1)
        columns = [[data.texts[name][row] for row in rows] for name in data.fields]
        characters = np.array([[len(text) for text in column] for column in columns])
        tokens = _count_tokens(checkpoint, columns)
        if tokens is None:
            tokens = characters / _GUESSED_CHARACTERS_PER_TOKEN
        # A sequence also has a token at its start, and one after each field.
        is_cut = tokens.sum(axis=0) + len(columns) + 1 > limit
        cut_share = float(is_cut.mean())
        if cut_share < _MIN_CUT_SHARE or data.choices or len(columns) > 2:
            return cls(limit, cut_share, None)
        return cls(limit, cut_share, _ends_within(limit, characters[:, is_cut], tokens[:, is_cut]))


def _count_tokens(checkpoint: Checkpoint, columns: list[list[str]]) -> np.ndarray | None:
    """Count each text's tokens, without special tokens and without a limit.

    Args:
        checkpoint: The model whose tokenizer is used.
        columns: For each text field, one text per item.

    Returns:
        Fields × items of counts, or None if the model has no tokenizer.json.
    """
    file = checkpoint.folder / "tokenizer.json"
    if not file.exists():
        return None
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    counts = []
    for column in columns:
        counts.append(list(map(len, tokenizer.encode_batch_fast(column, add_special_tokens=False))))
    return np.array(counts)


def _ends_within(token_limit: int, characters: np.ndarray, tokens: np.ndarray) -> TextEnds:
    """Work out how many characters of a long text's start and end fit within a limit on tokens.

    The longest field gets what the other fields' median lengths leave, and at least half of the
    limit. Tokens are converted at a low rate, the 10th percentile of characters per token, less 8%.

    Args:
        token_limit: The most tokens of an item that the model reads.
        characters: The lengths in characters of the items that are too long, as fields × items.
        tokens: Their lengths in tokens, in the same shape.

    Returns:
        The characters to keep at the start and at the end, which are equally many.
    """
    tokens_of_shorter_fields = np.sort(np.median(tokens, axis=1))[:-1].sum()
    free_tokens = max(token_limit - _SPECIAL_TOKENS - tokens_of_shorter_fields, token_limit / 2)
    characters_per_token = np.quantile(characters.sum(axis=0) / tokens.sum(axis=0), 0.1)
    half = int(_SAFETY_FACTOR * free_tokens * characters_per_token / 2)
    return half, half
