"""This module classifies any number of texts with a saved model, through plain `transformers`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils.logging import disable_progress_bar

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import explain_load_error
from budgetsweep.learners.engine.gpu import has_usable_gpu
from budgetsweep.learners.engine.kernels import keep_freed_memory, use_onednn_for_inference

_CPU_BATCH_TOKENS = 1_024
_GPU_BATCH_TOKENS = 16_384


class Predictor:
    """A predictor holds an exported model and its tokenizer, on a GPU if there is one.

    Args:
        folder: The model's files.
        multiple_choice: Whether it is a multiple-choice model, or a sequence classifier.

    Raises:
        InputError: If the files cannot be loaded.
    """

    def __init__(self, folder: Path, multiple_choice: bool) -> None:
        keep_freed_memory()
        disable_progress_bar()
        kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = kind.from_pretrained(folder, trust_remote_code=False, dtype=torch.float32)
        except Exception as error:  # Each family fails in its own way.
            raise InputError(
                f"{folder} cannot be loaded: {explain_load_error(error)} Export it again."
            ) from None
        self._model.to("cuda" if has_usable_gpu() else "cpu").eval()
        use_onednn_for_inference(self._model)

    @torch.inference_mode()
    def probabilities(self, data: Annotations, on_progress: Callable[[int], None]) -> np.ndarray:
        """Classify all items of a dataset, in batches of texts of similar length.

        Args:
            data: The items.
            on_progress: Gets the number of items in each batch, when that is done.

        Returns:
            Items × classes of probabilities, in the data's order. In a multi-label task, each
            column is the probability that a tag applies.

        Raises:
            InputError: If a probability is not a number, because the weights are damaged.
        """
        options = len(data.choices) or 1
        encoded = self._tokenizer(*filter(None, model_inputs(data)), truncation=True)
        sequence_lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        lengths = sequence_lengths.reshape(-1, options).max(axis=1)
        longest_first = np.argsort(-lengths, kind="stable")
        batch_tokens = _CPU_BATCH_TOKENS if self._model.device.type == "cpu" else _GPU_BATCH_TOKENS
        has_tags = self._model.config.problem_type == "multi_label_classification"
        probabilities = np.empty(data.counts.shape, np.float32)
        done = 0
        while done < len(longest_first):
            tokens_per_item = max(lengths[longest_first[done]] * options, 1)
            rows = longest_first[done : done + max(1, batch_tokens // tokens_per_item)]
            logits = self._batch_logits(encoded, rows, len(data.choices))
            probabilities[rows] = logits.sigmoid() if has_tags else logits.softmax(dim=1)
            done += len(rows)
            on_progress(len(rows))
        if np.isnan(probabilities).any():
            raise InputError(f"{self._model.name_or_path} has damaged weights. Export it again.")
        return probabilities

    def _batch_logits(self, encoded: Any, rows: np.ndarray, choices: int) -> torch.Tensor:
        """Pad some items' sequences and run the model on them.

        Args:
            encoded: The tokenizer's output for all items.
            rows: The positions of the items in the batch.
            choices: The number of options in a multiple-choice task, and otherwise 0.

        Returns:
            Rows × classes of logits, on the CPU.
        """
        options = choices or 1
        sequences = (rows[:, None] * options + np.arange(options)).ravel()
        padded = self._tokenizer.pad(
            {name: [column[number] for number in sequences] for name, column in encoded.items()},
            return_tensors="pt",
            verbose=False,
        )
        shape = (len(rows), choices, -1) if choices else (len(rows), -1)
        inputs = {name: ids.view(shape).to(self._model.device) for name, ids in padded.items()}
        return self._model(**inputs).logits.cpu()
