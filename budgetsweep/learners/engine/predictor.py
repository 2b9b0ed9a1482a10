"""A saved model, as stock `transformers` loads it, for any number of texts."""

from collections.abc import Callable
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
from budgetsweep.data.texts import model_inputs
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import explain_load_error
from budgetsweep.learners.engine.gpu import has_usable_gpu
from budgetsweep.learners.engine.kernels import keep_freed_memory, use_onednn_for_inference

_BATCH_TOKENS = 1_024


class Predictor:
    def __init__(self, folder: Path, multiple_choice: bool) -> None:
        keep_freed_memory()
        disable_progress_bar()
        kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = kind.from_pretrained(folder, trust_remote_code=False, dtype=torch.float32)
        except Exception as error:  # each family fails in its own way
            raise InputError(
                f"{folder} cannot be loaded: {explain_load_error(error)} Export it again."
            ) from None
        self._model.to("cuda" if has_usable_gpu() else "cpu").eval()
        use_onednn_for_inference(self._model)

    @torch.inference_mode()
    def probabilities(self, data: Annotations, on_progress: Callable[[int], None]) -> np.ndarray:
        """Items × classes. Batches hold texts of like length."""
        options = len(data.choices) or 1
        encoded = self._tokenizer(*filter(None, model_inputs(data)), truncation=True)
        lengths = (
            np.array([len(own) for own in encoded["input_ids"]]).reshape(-1, options).max(axis=1)
        )
        order, found = np.argsort(-lengths, kind="stable"), np.empty(data.counts.shape, np.float32)
        room, done = _BATCH_TOKENS * (1 if self._model.device.type == "cpu" else 16), 0
        while done < len(order):
            rows = order[done : done + max(1, room // max(lengths[order[done]] * options, 1))]
            sequences = (rows[:, None] * options + np.arange(options)).ravel()
            batch = self._tokenizer.pad(
                {k: [own[n] for n in sequences] for k, own in encoded.items()},
                return_tensors="pt",
                verbose=False,
            )
            shape = (len(rows), *[options] * bool(data.choices), -1)
            inputs = {name: own.view(shape).to(self._model.device) for name, own in batch.items()}
            logits = self._model(**inputs).logits.cpu()
            are_tags = self._model.config.problem_type == "multi_label_classification"
            found[rows] = logits.sigmoid() if are_tags else logits.softmax(dim=1)
            done += len(rows)
            on_progress(len(rows))
        return found
