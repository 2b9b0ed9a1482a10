"""This module turns a dataset into token ids, which are stored without padding."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, explain_load_error

log = logging.getLogger(__name__)

_SEQUENCES_PER_CALL = 4096


@dataclass(frozen=True, eq=False)
class Tokens:
    """A `Tokens` holds the tokens of a dataset's sequences, laid end to end without padding.

    Attributes:
        ids: Each token's id in the vocabulary.
        segment_ids: Each token's `token_type_id`, which tells a pair's two texts apart.
        lengths: Each sequence's number of tokens.
        sequences_per_item: The number of options in a multiple-choice task, and otherwise 1.
        pad_id: The id to pad with.
        pad_left: Whether padding goes before the tokens, as XLNet needs.
        truncated_items: The number of items that lost tokens to the limit.
        token_limit: The most tokens that a sequence may have.
    """

    ids: np.ndarray
    segment_ids: np.ndarray
    lengths: np.ndarray
    sequences_per_item: int = 1
    pad_id: int = 0
    pad_left: bool = False
    truncated_items: int = 0
    token_limit: int = 0

    @property
    def items(self) -> int:
        """The number of items in the dataset."""
        return len(self.lengths) // self.sequences_per_item

    @cached_property
    def starts(self) -> np.ndarray:
        """The position in `ids` of each sequence's first token."""
        return np.cumsum(self.lengths) - self.lengths

    def sequences(self, rows: np.ndarray) -> np.ndarray:
        """List the sequences that belong to some items.

        A sequence is one input of the model. An item has one, or in multiple choice one per option.

        Args:
            rows: The items' positions.

        Returns:
            The sequences' numbers, with those of one item after another.
        """
        per_item = self.sequences_per_item
        return (rows[:, None] * per_item + np.arange(per_item)).ravel()


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join ranges of consecutive integers, without a loop.

    Args:
        starts: Each range's first number.
        lengths: How many numbers each range has.

    Returns:
        The numbers of one range after another.

    Examples:
        >>> concatenate_ranges(np.array([10, 3]), np.array([2, 3])).tolist()
        [10, 11, 3, 4, 5]
    """
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def tokenize(data: Annotations, checkpoint: Checkpoint, max_length: int) -> Tokens:
    """Tokenize a dataset for a model, and log a warning if any items are cut short.

    Args:
        data: A dataset with one or two text fields, and perhaps choices.
        checkpoint: The model whose tokenizer is used.
        max_length: The most tokens of a sequence, unless the model's limit is lower.

    Returns:
        The tokens of all items.

    Raises:
        InputError: If the model has no usable tokenizer.
    """
    tokenizer = _load_tokenizer(checkpoint)
    limit = min(checkpoint.token_limit(max_length), tokenizer.model_max_length)
    tokens = encode_texts(data, tokenizer, limit, checkpoint.config["model_type"])
    if tokens.truncated_items:
        log.warning(
            f"{data.name}: {tokens.truncated_items:,} of {len(data):,} items are cut at {limit} "
            f"tokens for {checkpoint.name}. In a sweep the limit is training.max_length, or the "
            "model's own."
        )
    return tokens


def encode_texts(data: Annotations, tokenizer: Any, limit: int, model_type: str) -> Tokens:
    """Tokenize a dataset with a tokenizer that is loaded already.

    Args:
        data: A dataset with one or two text fields, and perhaps choices.
        tokenizer: A tokenizer from `transformers`.
        limit: The most tokens of a sequence.
        model_type: The model's family, which decides the side of the padding.

    Returns:
        The tokens of all items.
    """
    pad_id = _choose_pad_id(tokenizer)
    first, second = model_inputs(data)
    id_arrays = []
    segment_arrays = []
    lengths: list[int] = []
    is_truncated: list[bool] = []
    for start in range(0, len(first), _SEQUENCES_PER_CALL):
        stop = start + _SEQUENCES_PER_CALL
        texts = [column[start:stop] for column in (first, second) if column]
        ids, segments, is_too_long = _encode_within_limit(tokenizer, texts, limit)
        # A decoder's tokenizer adds nothing to an empty text, but a model needs a token.
        ids = [sequence or [pad_id] for sequence in ids]
        segments = [sequence or [0] for sequence in segments]
        id_arrays.append(np.fromiter(chain.from_iterable(ids), np.int32))
        segment_arrays.append(np.fromiter(chain.from_iterable(segments), np.int8))
        lengths += map(len, ids)
        is_truncated += is_too_long
    sequences_per_item = len(data.choices) or 1
    return Tokens(
        ids=np.concatenate(id_arrays),
        segment_ids=np.concatenate(segment_arrays),
        lengths=np.array(lengths, dtype=np.int64),
        sequences_per_item=sequences_per_item,
        pad_id=pad_id,
        token_limit=limit,
        # Decoders ask for it too, for generating. It would shift their positions.
        pad_left=tokenizer.padding_side == "left" and model_type == "xlnet",
        truncated_items=int(np.reshape(is_truncated, (-1, sequences_per_item)).any(axis=1).sum()),
    )


def _load_tokenizer(checkpoint: Checkpoint) -> Any:
    """Load and return a model's tokenizer, without running code from its folder.

    Raises:
        InputError: If it cannot be loaded, or has no tokens other than the special ones.
    """
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except Exception as error:  # Each tokenizer class fails in its own way.
        raise InputError(
            f"{checkpoint.name}: its tokenizer cannot be loaded: {explain_load_error(error)} If "
            "it is missing, save it into the model's folder."
        ) from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{checkpoint.name} has no vocabulary, so every word would be unknown. Save the "
            "tokenizer into the model's folder."
        )
    return tokenizer


def _choose_pad_id(tokenizer: Any) -> int:
    """Return the id of the padding token, or for a decoder without one its end token's, or 0."""
    if tokenizer.pad_token_id is not None:
        return tokenizer.pad_token_id
    if tokenizer.eos_token_id is not None:
        return tokenizer.eos_token_id
    return 0


def _encode_within_limit(
    tokenizer: Any, texts: list[list[str]], token_limit: int
) -> tuple[list[list[int]], list[list[int]], list[bool]]:
    """Tokenize a column of texts, or two columns as pairs, cutting sequences to a limit.

    Args:
        tokenizer: A tokenizer from `transformers`.
        texts: One list of texts, or two equally long lists of the pairs' first and second texts.
        token_limit: The most tokens of a sequence, special ones included.

    Returns:
        For each sequence, its token ids, its segment ids, and whether it had to be cut.
    """
    # Some tokenizers omit segment ids unless asked, and a literal "[SEP]" must stay text.
    options = {
        "return_token_type_ids": True,
        "return_attention_mask": False,
        "split_special_tokens": True,
        "verbose": False,
    }
    encoded = tokenizer(*texts, **options)
    ids, segments = encoded["input_ids"], encoded["token_type_ids"]
    is_too_long = [len(sequence) > token_limit for sequence in ids]
    if long_rows := np.flatnonzero(is_too_long).tolist():
        long_texts = [[column[row] for row in long_rows] for column in texts]
        cut = tokenizer(*long_texts, truncation=True, max_length=token_limit, **options)
        for position, row in enumerate(long_rows):
            ids[row], segments[row] = cut["input_ids"][position], cut["token_type_ids"][position]
    return ids, segments, is_too_long
