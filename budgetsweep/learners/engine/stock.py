"""Any Hugging Face encoder, through its own forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from budgetsweep.errors import InputError
from budgetsweep.learners.engine.models import reads_segments
from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.tokens import Tokens, concatenate_ranges
from budgetsweep.learners.heads import Head


class _Indices(NamedTuple):
    """A batch's `parts`: its items, their tokens, and each token's padded position."""

    rows: Tensor
    tokens: Tensor
    slots: Tensor


class StockNetwork(Network):
    """Pads each batch to its longest sequence. Stored states stand in for frozen layers."""

    def __init__(
        self,
        model: Any,
        head: Head,
        tokens: Tokens,
        device: torch.device,
        layers: int | str = "all",
    ) -> None:
        super().__init__(model.to(device), head, tokens, device)
        self.ids = torch.tensor(tokens.ids, dtype=torch.int64, device=device)
        # A decoder's head reads the last token that is not this one.
        model.config.get_text_config().pad_token_id = tokens.pad_id
        model.config.use_cache = False
        self._xlnet = model.config.model_type == "xlnet"
        self._segments = reads_segments(model.config)
        self._frozen: list[nn.Module] = []
        if isinstance(layers, int):
            stack = _layer_stack(model, layers)
            self._frozen = stack[: len(stack) - layers]
            self.freeze_all_but(stack[len(self._frozen) :])

    def make_batch(self, rows: np.ndarray) -> Batch:
        sequences = self.tokens.sequences(rows)
        lengths = self.tokens.lengths[sequences]
        width = int(lengths.max())
        firsts = np.arange(len(lengths)) * width + (width - lengths) * self.tokens.pad_left
        arrays = [
            rows,
            concatenate_ranges(self.tokens.starts[sequences], lengths),
            concatenate_ranges(firsts, lengths),
        ]
        return self._join(arrays, [(len(lengths), width)], sequences)

    def head_outputs(self, batch: Batch) -> Tensor:
        if not (self.has_frozen_states and self._layer_output is not None):
            return self._forward(batch)
        with self._replaying(batch, self._states(batch.sequences, _Indices(*batch.parts).tokens)):
            return self._forward(batch)

    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        return None if self._layer_output is None else self._record(self.make_batch(rows))[1]

    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        inputs = self._inputs(self.make_batch(rows))
        layers = self.model.base_model(**inputs, output_hidden_states=True).hidden_states
        mask = inputs["attention_mask"][:, None].float()
        place = -1 if self.tokens.pad_left else 0
        pooled = [s[:, place] if first else (mask @ s)[:, 0] / mask.sum(dim=2) for s in layers]
        return torch.stack(pooled, dim=1)

    @cached_property
    def _layer_output(self) -> tuple[Any, ...] | None:
        """What a layer returns beside its states, or None unless replaying them is exact.

        Nothing promises that layers talk through their output alone, so it is tried once.
        """
        if not self._frozen:
            return None
        modes = {module: module.training for module in self.model.modules()}
        self.model.eval()
        batch = self.make_batch(np.arange(min(4, self.tokens.items)))
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                expected, states, extras = self._record(batch)
                with self._replaying(batch, states, extras):
                    same = torch.allclose(self._forward(batch), expected, atol=1e-4)
        except (RuntimeError, TypeError, ValueError, IndexError):
            same = False
        for module, training in modes.items():
            module.training = training
        return extras if same else None

    def _forward(self, batch: Batch) -> Tensor:
        inputs = self._inputs(batch)
        if self.head.multiple_choice:
            inputs = {name: ids.unflatten(0, (batch.sizes[0], -1)) for name, ids in inputs.items()}
        return self.model(**inputs, **({"use_mems": False} if self._xlnet else {})).logits

    def _inputs(self, batch: Batch) -> dict[str, Tensor]:
        index = _Indices(*batch.parts).tokens
        inputs = {
            "input_ids": self._pad(batch, self.ids[index], self.tokens.pad_id),
            "attention_mask": self._pad(batch, torch.ones_like(index)),
        }
        if self._segments:
            inputs["token_type_ids"] = self._pad(batch, self.types[index])
        return inputs

    def _pad(self, batch: Batch, values: Tensor, fill: int = 0) -> Tensor:
        [(count, width)] = batch.blocks
        padded = values.new_full((count * width, *values.shape[1:]), fill)
        return padded.index_copy_(0, _Indices(*batch.parts).slots, values).unflatten(
            0, (count, width)
        )

    def _record(self, batch: Batch) -> tuple[Tensor, Tensor, tuple[Any, ...]]:
        """The scores, the last frozen layer's states, and a placeholder per value in its tuple."""
        seen = []
        with self._frozen[-1].register_forward_hook(lambda _, __, output: seen.append(output)):
            scores = self._forward(batch)
        [output] = seen
        states = output if isinstance(output, Tensor) else output[0]
        states = states.transpose(0, 1) if self._xlnet else states
        extras = () if isinstance(output, Tensor) else (None,) * len(output)
        return scores, states.flatten(0, 1).index_select(0, _Indices(*batch.parts).slots), extras

    @contextmanager
    def _replaying(
        self, batch: Batch, states: Tensor, extras: tuple[Any, ...] | None = None
    ) -> Iterator[None]:
        extras = self._layer_output if extras is None else extras
        padded = self._pad(batch, states)
        padded = padded.transpose(0, 1) if self._xlnet else padded
        output = (padded, *extras[1:]) if extras else padded
        for layer in self._frozen:
            layer.forward = lambda *_, **__: output
        try:
            yield
        finally:
            for layer in self._frozen:
                del layer.forward


def _layer_stack(model: Any, wanted: int) -> list[nn.Module]:
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return list(module)
    if not wanted:
        return []
    raise InputError(
        f"The layers of a {model.config.model_type} model cannot be trained separately. "
        "Use layers: all or layers: 0."
    )
