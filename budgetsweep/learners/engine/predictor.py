"""This module classifies any number of texts with a saved model, by the engine's fastest path."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils.logging import disable_progress_bar

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import explain_load_error
from budgetsweep.learners.engine.families import find_parts
from budgetsweep.learners.engine.gpu import choose_device, retry_in_smaller_batches
from budgetsweep.learners.engine.kernels import (
    keep_freed_memory,
    release_freed_memory,
    use_onednn_for_inference,
)
from budgetsweep.learners.engine.network import Network
from budgetsweep.learners.engine.packed import PackedNetwork
from budgetsweep.learners.engine.stock import StockNetwork
from budgetsweep.learners.engine.tokens import Tokens, encode_texts
from budgetsweep.learners.heads import Head

_CPU_BATCH_VALUES = 2**19
"""A CPU's batch has this many tokens × width, so that its states stay in the processor's cache."""
_MIN_CPU_BATCH_TOKENS = 1_024
_GPU_BATCH_TOKENS = 16_384
_SAMPLE_ITEMS = 4


class Predictor:
    """A predictor holds an exported model and its tokenizer.

    A BERT-like model runs without padding, and its last layer only for the token that the head
    reads. That is compared with the model's own forward pass on the first texts, and is not used if
    they differ.

    Args:
        folder: The model's files.
        multiple_choice: Whether it is a multiple-choice model, or a sequence classifier.

    Attributes:
        device: Where the model runs.

    Raises:
        InputError: If the files cannot be loaded, or the device that was asked for cannot be used.
    """

    def __init__(self, folder: Path, multiple_choice: bool) -> None:
        keep_freed_memory()
        disable_progress_bar()
        self.device = choose_device()
        kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = kind.from_pretrained(folder, trust_remote_code=False, dtype=torch.float32)
        except Exception as error:  # Each family fails in its own way.
            raise InputError(
                f"{folder} cannot be loaded: {explain_load_error(error)} Export it again."
            ) from None
        self._model.to(self.device).eval()
        use_onednn_for_inference(self._model)
        self._parts = find_parts(self._model)
        self._is_checked = False
        self._batch_tokens = _GPU_BATCH_TOKENS
        if self.device.type == "cpu":
            width = self._model.get_input_embeddings().embedding_dim
            self._batch_tokens = max(_CPU_BATCH_VALUES // width, _MIN_CPU_BATCH_TOKENS)

    @torch.inference_mode()
    def probabilities(
        self, data: Annotations, on_progress: Callable[[int], None] = lambda _: None
    ) -> np.ndarray:
        """Classify all items of a dataset, in batches of texts of similar length.

        Args:
            data: The items, with the model's classes or tags.
            on_progress: Gets the number of items in each batch, when that is done.

        Returns:
            Items × classes of probabilities, in the data's order. In a multi-label task, each
            column is the probability that a tag applies.

        Raises:
            InputError: If a probability is not a number, because the weights are damaged.
        """
        config = self._model.config
        limit = self._tokenizer.model_max_length
        tokens = encode_texts(data, self._tokenizer, limit, config.model_type)
        network = self._network(Head.new(data), tokens)
        lengths = tokens.lengths.reshape(len(data), -1)
        padded_lengths = lengths.max(axis=1) * lengths.shape[1]
        waiting = np.argsort(-padded_lengths, kind="stable")
        has_tags = config.problem_type == "multi_label_classification"
        probabilities = np.empty((len(data), len(data.outcomes)), np.float32)

        def first_batch(rows: np.ndarray, batch_tokens: int) -> torch.Tensor:
            """Return the logits of as many of the first rows as have this many tokens, or one."""
            return _logits(network, rows[: max(1, batch_tokens // padded_lengths[rows[0]])])

        while len(waiting):
            logits, self._batch_tokens = retry_in_smaller_batches(
                partial(first_batch, waiting), self._batch_tokens
            )
            rows, waiting = waiting[: len(logits)], waiting[len(logits) :]
            probabilities[rows] = logits.sigmoid() if has_tags else logits.softmax(dim=1)
            on_progress(len(rows))
        release_freed_memory()
        if np.isnan(probabilities).any():
            raise InputError(f"{self._model.name_or_path} has damaged weights. Export it again.")
        return probabilities

    def _network(self, head: Head, tokens: Tokens) -> Network:
        """Bind the model to some texts, on the fast path unless it has none or that differs."""
        stock = StockNetwork(self._model, head, tokens, self.device)
        if self._parts is None:
            return stock
        packed = PackedNetwork(
            self._model, self._parts, head, tokens, self.device, whole_vocabulary=True
        )
        if not self._is_checked:
            self._is_checked = True
            rows = np.arange(min(_SAMPLE_ITEMS, tokens.items))
            if not torch.allclose(_logits(packed, rows), _logits(stock, rows), 1e-3, 1e-3):
                self._parts = None
                return stock
        return packed


def _logits(network: Network, rows: np.ndarray) -> torch.Tensor:
    """Run a model on the items at some positions, and return rows × its outputs on the CPU."""
    return network.head_outputs(network.make_batch(rows)).reshape(len(rows), -1).cpu()
