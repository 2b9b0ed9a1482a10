"""A dataset as token ids, without padding."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, explain_load_error

log = logging.getLogger(__name__)

_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Tokens:
    """Sequences laid end to end. An item has one sequence, or one per choice."""

    ids: np.ndarray
    segment_ids: np.ndarray
    lengths: np.ndarray
    sequences_per_item: int = 1
    pad_id: int = 0
    pad_left: bool = False
    truncated_items: int = 0
    """Items that lost tokens to the length limit."""
    token_limit: int = 0

    @property
    def items(self) -> int:
        return len(self.lengths) // self.sequences_per_item

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def sequences(self, rows: np.ndarray) -> np.ndarray:
        """The sequence numbers of these items."""
        return (
            rows[:, None] * self.sequences_per_item + np.arange(self.sequences_per_item)
        ).ravel()


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges start … start + length, one after another."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def tokenize(data: Annotations, checkpoint: Checkpoint, max_length: int) -> Tokens:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except Exception as error:  # each tokenizer class fails in its own way
        raise InputError(
            f"{checkpoint.name}: its tokenizer cannot be loaded: {explain_load_error(error)} If "
            "it is missing, save it into the model's folder."
        ) from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{checkpoint.name} has no vocabulary, so every word would be unknown. Save the "
            "tokenizer into the model's folder."
        )
    limit = min(checkpoint.token_limit(max_length), tokenizer.model_max_length)

    # A decoder's tokenizer has no padding token, and adds nothing to an empty text.
    pad_id = next((n for n in (tokenizer.pad_token_id, tokenizer.eos_token_id) if n is not None), 0)
    first, second = model_inputs(data)
    lengths: list[int] = []
    ids, types, cut = [], [], []
    for start in range(0, len(first), _CHUNK):
        texts = [segment[start : start + _CHUNK] for segment in (first, second) if segment]
        # Some tokenizers omit segment ids unless asked, and a literal "[SEP]" must stay text.
        options = {"return_token_type_ids": True, "split_special_tokens": True, "verbose": False}
        encoded = tokenizer(*texts, **options)
        too_long = [len(sequence) > limit for sequence in encoded["input_ids"]]
        if any(too_long):
            encoded = tokenizer(*texts, truncation=True, max_length=limit, **options)
        sequences = [sequence or [pad_id] for sequence in encoded["input_ids"]]
        segments = [sequence or [0] for sequence in encoded["token_type_ids"]]
        ids.append(np.fromiter(chain.from_iterable(sequences), np.int32))
        types.append(np.fromiter(chain.from_iterable(segments), np.int8))
        lengths += map(len, sequences)
        cut += too_long
    per_item = len(data.choices) or 1
    if cut_items := int(np.reshape(cut, (-1, per_item)).any(axis=1).sum()):
        log.warning(
            f"{data.name}: {cut_items:,} of {len(data):,} items are cut at {limit} tokens for "
            f"{checkpoint.name}. In a sweep the limit is training.max_length, or the model's own."
        )
    return Tokens(
        ids=np.concatenate(ids),
        segment_ids=np.concatenate(types),
        lengths=np.array(lengths, dtype=np.int64),
        sequences_per_item=per_item,
        pad_id=pad_id,
        token_limit=limit,
        # Decoders ask for it too, for generating. It would shift their positions.
        pad_left=tokenizer.padding_side == "left" and checkpoint.config["model_type"] == "xlnet",
        truncated_items=cut_items,
    )
