"""This module lists the default encoders, and estimates any encoder's size and work from its shape.

docs/results.md has the measurements that the lists were chosen by.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.data.texts import model_inputs
from budgetsweep.learners.checkpoints import Checkpoint

MAX_LENGTH = 256
"""The tokens of a sequence that a model reads."""

_ASSUMED_DEPTH = 12
_POSITIONS = 514
_TOKENIZER_BYTES_PER_WORD = 70
_BYTES_PER_TOKEN = 4
_SAMPLE_ITEMS = 2_000


@dataclass(frozen=True)
class Encoder:
    """An encoder is a pretrained model as far as it is known without its files.

    Attributes:
        path: Its name on the Hugging Face Hub, or its folder.
        depth: Its number of layers.
        width: The size of its hidden states.
        vocabulary: Its number of tokens.
        lead: How much more a probe on it learnt on other datasets than one on the first of its
            list, as a share of the nats that are learnt. It is 0 for an encoder of no list.
        is_large: Whether `advise` leaves it out on a CPU, unless it is given the time.
    """

    path: str
    depth: int
    width: int
    vocabulary: int
    lead: float = 0.0
    is_large: bool = False

    @classmethod
    def of(cls, checkpoint: Checkpoint, path: str | None = None) -> Self:
        """Describe a model whose files are at hand.

        Args:
            checkpoint: The model.
            path: Its name on the Hub, or its folder. The default is the checkpoint's name.

        Returns:
            Its shape, without a lead.
        """
        depth, vocabulary = (
            checkpoint.depth or _ASSUMED_DEPTH,
            checkpoint.config.get("vocab_size", 0),
        )
        return cls(path or checkpoint.name, depth, checkpoint.width, vocabulary)

    @property
    def lowest_layer(self) -> int:
        """The lowest layer that an exported model may end with: two thirds of the way up."""
        return math.ceil(2 * self.depth / 3)

    def flops_per_token(self, layers: int | None = None) -> float:
        """Estimate the arithmetic of a forward pass, which is two operations for each weight.

        Args:
            layers: The number of layers that are run, or None for all.

        Returns:
            The floating-point operations for one token.
        """
        return 2 * self._weights_per_layer * (layers or self.depth)

    def megabytes(self, layers: int | None = None) -> float:
        """Estimate the size of an exported model's files.

        Args:
            layers: The number of layers that it keeps, or None for all. One more does the pooling.

        Returns:
            The size of its float32 weights and its tokenizer.
        """
        weights = (self.vocabulary + _POSITIONS + self.width) * self.width
        weights += ((layers or self.depth) + 1) * (self._weights_per_layer + 13 * self.width)
        return (4 * weights + _TOKENIZER_BYTES_PER_WORD * self.vocabulary) / 1e6

    @property
    def _weights_per_layer(self) -> int:
        """The usual number of weights in the matrices of one transformer layer."""
        return 12 * self.width**2


# Each list starts with its smallest model, and all can be saved with mean pooling.
ENGLISH_MODELS = (
    Encoder("intfloat/e5-small-v2", 12, 384, 30_522),
    Encoder("intfloat/e5-base-v2", 12, 768, 30_522, lead=0.08),
    Encoder("intfloat/e5-large-v2", 24, 1_024, 30_522, lead=0.16, is_large=True),
)
PAIR_MODELS = (
    Encoder("cross-encoder/nli-MiniLM2-L6-H768", 6, 768, 50_265),
    Encoder("intfloat/e5-base-v2", 12, 768, 30_522, lead=-0.1),
    Encoder("FacebookAI/roberta-large-mnli", 24, 1_024, 50_265, lead=0.1, is_large=True),
)
MULTILINGUAL_MODELS = (
    Encoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 12, 384, 250_037),
    Encoder("sentence-transformers/paraphrase-multilingual-mpnet-base-v2", 12, 768, 250_002, 0.2),
    Encoder("FacebookAI/xlm-roberta-large", 24, 1_024, 250_002, lead=0.1, is_large=True),
)


def default_encoders(data: Annotations) -> tuple[Encoder, ...]:
    """List the encoders that suit a dataset's language and task.

    Data that is not English gets multilingual models. English data gets one list if an item is a
    single text, and another for pairs and multiple choice.

    Args:
        data: The dataset.

    Returns:
        The encoders, with the smallest first.
    """
    if not is_english(data):
        return MULTILINGUAL_MODELS
    return ENGLISH_MODELS if data.task == "single" else PAIR_MODELS


def tokens_per_item(data: Annotations) -> float:
    """Estimate how many tokens a model reads of an item, without a tokenizer.

    Args:
        data: A dataset with at least one item.

    Returns:
        The mean over up to 2,000 evenly spaced items, at four bytes of UTF-8 to a token. With
        choices, it is the sum over an item's sequences.
    """
    sample = data.take(np.arange(0, len(data), len(data) // _SAMPLE_ITEMS + 1))
    sequences = zip(*filter(None, model_inputs(sample)), strict=True)
    tokens = [
        min(len("".join(texts).encode()) / _BYTES_PER_TOKEN + len(texts) + 1, MAX_LENGTH)
        for texts in sequences
    ]
    return sum(tokens) / len(sample)
