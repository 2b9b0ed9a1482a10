"""Texts that are longer than a model reads."""

from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.checkpoints import Checkpoint

TextEnds = tuple[int, int]
"""The characters that are read of each text's start and of its end."""

_SAMPLE = 2_000
_SPECIAL_TOKENS = 4


@dataclass(frozen=True)
class Truncation:
    token_limit: int
    """In tokens."""
    cut_share: float
    """Of the items."""
    ends: TextEnds | None
    """What fits within the limit, where enough items are cut for that to be worth trying."""

    @classmethod
    def measure(cls, data: Annotations, checkpoint: Checkpoint, max_length: int) -> "Truncation":
        limit, rows = (
            checkpoint.token_limit(max_length),
            range(0, len(data), len(data) // _SAMPLE + 1),
        )
        columns = [[data.texts[name][row] for row in rows] for name in data.fields]
        characters = np.array([[len(text) for text in own] for own in columns])
        tokens = characters / 4  # a guess, for a tokenizer of the older kind
        if (file := checkpoint.folder / "tokenizer.json").exists():
            tokenizer = Tokenizer.from_file(str(file))
            tokenizer.no_truncation()
            tokenizer.no_padding()
            encoded = (
                tokenizer.encode_batch_fast(own, add_special_tokens=False) for own in columns
            )
            tokens = np.array([[len(one) for one in own] for own in encoded])
        is_cut = tokens.sum(axis=0) + len(columns) + 1 > limit
        if is_cut.mean() < 0.05 or data.choices:
            return cls(limit, float(is_cut.mean()), None)
        usual = np.median(tokens[:, is_cut], axis=1)
        room = max(limit - _SPECIAL_TOKENS - np.sort(usual)[:-1].sum(), limit / 2)
        # A little short, or the very end would be cut off after all.
        per_token = np.quantile(
            characters[:, is_cut].sum(axis=0) / tokens[:, is_cut].sum(axis=0), 0.1
        )
        half = int(0.92 * room * per_token / 2)
        return cls(limit, float(is_cut.mean()), (half, half))
