"""Running a Hugging Face model without a head, for its features."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.training.checkpoints import Checkpoint, explain_load_error
from budgetsweep.training.kernels import keep_freed_memory, use_faster_products
from budgetsweep.training.models import reads_segments
from budgetsweep.training.tokens import spans, tokenize

log = logging.getLogger(__name__)

_BATCH_TOKENS = {"cpu": 1_024, "cuda": 16_384}


class Encoder:
    def __init__(self, data: Annotations, checkpoint: Checkpoint, max_length: int) -> None:
        keep_freed_memory()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._tokens = tokens = tokenize(data, checkpoint, max_length)
        self._model = _load(checkpoint).to(self._device)
        use_faster_products(self._model)
        if tokens.cut:
            log.warning("%s items are cut at %d tokens.", f"{tokens.cut:,}", tokens.lengths.max())

    def batches(self) -> Iterator[np.ndarray]:
        """Items of like length together, so that there is next to no padding."""
        per_item = self._tokens.per_item
        sizes = self._tokens.lengths.reshape(-1, per_item).max(axis=1).clip(1) * per_item
        left = np.argsort(-sizes, kind="stable")
        while len(left):
            rows, left = np.split(left, [max(1, _BATCH_TOKENS[self._device] // sizes[left[0]])])
            yield rows

    @torch.inference_mode()
    def features(self, rows: np.ndarray, pooling: str) -> np.ndarray:
        """Rows × options × width."""
        inputs = self._padded(rows)
        outputs = self._model(**inputs, output_hidden_states=pooling == "mean")
        if pooling == "first":
            pooled = outputs.last_hidden_state[:, -1 if self._tokens.pad_left else 0]
        else:
            mask = inputs["attention_mask"][:, None, :].float()
            upper = outputs.hidden_states[len(outputs.hidden_states) // 2 :]
            means = [(mask @ states)[:, 0] for states in upper]
            # Layers differ in scale, and each should have the same say.
            pooled = torch.nn.functional.normalize(torch.stack(means), dim=2).mean(dim=0)
        return pooled.unflatten(0, (len(rows), -1)).cpu().numpy()

    def _padded(self, rows: np.ndarray) -> dict[str, torch.Tensor]:
        tokens, config = self._tokens, self._model.config
        sequences = tokens.sequences(rows)
        lengths = tokens.lengths[sequences]
        real = np.arange(max(1, lengths.max())) < lengths[:, None]
        real = real[:, ::-1] if tokens.pad_left else real

        def pad(values: np.ndarray, fill: int) -> np.ndarray:
            padded = np.full(real.shape, fill)
            padded[real] = values[spans(tokens.starts[sequences], lengths)]
            return padded

        inputs = {"input_ids": pad(tokens.ids, tokens.pad_id), "attention_mask": real.astype(int)}
        if reads_segments(config):
            inputs["token_type_ids"] = pad(tokens.types, 0)
        return {name: torch.tensor(array, device=self._device) for name, array in inputs.items()}


def _load(checkpoint: Checkpoint) -> Any:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the head's weights as unused
    transformers.logging.disable_progress_bar()
    try:
        model, loaded = transformers.AutoModel.from_pretrained(
            checkpoint.folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
        )
    except Exception as error:  # transformers and safetensors raise many kinds
        raise InputError(
            f"{checkpoint.name} cannot be loaded as an encoder: {explain_load_error(error)}"
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)
    if absent := sorted(name for name in loaded["missing_keys"] if "pooler" not in name):
        raise InputError(
            f"{checkpoint.name} has no weights for {absent[0]}. Use a complete checkpoint."
        )
    return (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
