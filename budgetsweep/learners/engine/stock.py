"""This module runs any Hugging Face model through its own forward pass, on padded batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from budgetsweep.errors import InputError
from budgetsweep.learners.engine.models import uses_segment_ids
from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.tokens import Tokens, concatenate_ranges
from budgetsweep.learners.heads import Head

_SAMPLE_ITEMS = 4
"""The items on which stored states are compared with running the frozen layers."""


class _Indices(NamedTuple):
    """The indices name the arrays of a padded batch.

    Attributes:
        rows: The items' positions in the dataset.
        tokens: For each of their tokens, its position among the dataset's tokens.
        slots: For each of their tokens, its position in the flattened, padded batch.
    """

    rows: Tensor
    tokens: Tensor
    slots: Tensor


class StockNetwork(Network):
    """This network runs a model as `transformers` ships it, padding to a batch's longest sequence.

    Stored states stand in for the frozen layers wherever that gives the same result.

    Args:
        model: The classifier, which is moved to the device.
        head: How its outputs map to the data's classes.
        tokens: The tokenized dataset.
        device: Where batches are computed.
        layers: The number of top layers that are trained, or "all".

    Raises:
        InputError: If only some layers are to be trained, and the model's cannot be found.
    """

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
        self._is_xlnet = model.config.model_type == "xlnet"
        self._uses_segment_ids = uses_segment_ids(model.config)
        self._frozen_layers: list[nn.Module] = []
        if isinstance(layers, int):
            all_layers = _find_layers(model, trained_layers=layers)
            self._frozen_layers = all_layers[: len(all_layers) - layers]
            self.freeze_all_but(all_layers[len(self._frozen_layers) :])

    @override
    def make_batch(self, rows: np.ndarray) -> Batch:
        """Prepare the indices for running some items, padded to the longest of their sequences.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            The batch, on the network's device.
        """
        sequences = self.tokens.sequences(rows)
        lengths = self.tokens.lengths[sequences]
        padded_length = int(lengths.max())
        first_slots = np.arange(len(lengths)) * padded_length
        if self.tokens.pad_left:
            first_slots += padded_length - lengths
        arrays = [
            rows,
            concatenate_ranges(self.tokens.starts[sequences], lengths),
            concatenate_ranges(first_slots, lengths),
        ]
        return self._join_into_batch(arrays, [(len(lengths), padded_length)], sequences)

    @override
    def head_outputs(self, batch: Batch) -> Tensor:
        """Call the model, using its frozen layers' stored output if that is held and usable.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            Rows × the model's raw outputs, in the model's order and not the classes'.
        """
        if not self.has_frozen_states or self._replay_tuple_size is None:
            return self._forward(batch)
        states = self._stored_states(batch.sequences, _Indices(*batch.parts).tokens)
        with self._replay_frozen_layers(batch, states, self._replay_tuple_size):
            return self._forward(batch)

    @override
    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        """Run the model on some items, and capture the output of its last untrained layer.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            Tokens × width, with the sequences end to end. None if no layers are frozen, or stored
            output would not give the same logits as running them.
        """
        if self._replay_tuple_size is None:
            return None
        _, states, _ = self._record_frozen_layers(self.make_batch(rows))
        return states

    @override
    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        """Pool the hidden states of each layer into one vector for each sequence.

        Args:
            rows: The items' positions in the dataset.
            first: Whether to take the classification token's state, in place of the mean over
                tokens. That token is the first, or in XLNet the last.

        Returns:
            Sequences × layers × width. The embeddings count as the first of the layers.
        """
        inputs = self._model_inputs(self.make_batch(rows))
        by_layer = self.model.base_model(**inputs, output_hidden_states=True).hidden_states
        if first:
            # XLNet pads on the left, and has its classification token at the end.
            position = -1 if self.tokens.pad_left else 0
            pooled = [states[:, position] for states in by_layer]
        else:
            mask = inputs["attention_mask"][:, None].float()
            pooled = [(mask @ states)[:, 0] / mask.sum(dim=2) for states in by_layer]
        return torch.stack(pooled, dim=1)

    @cached_property
    def _replay_tuple_size(self) -> int | None:
        """The size of the tuple that a frozen layer returns, or None if it cannot be skipped.

        It is 0 for a layer that returns a bare tensor. Nothing promises that layers talk through
        their output alone, so the first use tries stored output on four items. The result is None
        if that fails or changes the logits, and if no layers are frozen.
        """
        if not self._frozen_layers:
            return None
        was_training = {module: module.training for module in self.model.modules()}
        self.model.eval()
        batch = self.make_batch(np.arange(min(_SAMPLE_ITEMS, self.tokens.items)))
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                expected, states, tuple_size = self._record_frozen_layers(batch)
                with self._replay_frozen_layers(batch, states, tuple_size):
                    is_same = torch.allclose(self._forward(batch), expected, atol=1e-4)
        except (RuntimeError, TypeError, ValueError, IndexError):
            is_same = False
        for module, training in was_training.items():
            module.training = training
        return tuple_size if is_same else None

    def _forward(self, batch: Batch) -> Tensor:
        """Call the model's own forward pass on a batch's padded token ids.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            Rows × the model's raw outputs, which in multiple choice are the options.
        """
        inputs = self._model_inputs(batch)
        if self.head.multiple_choice:
            inputs = {name: ids.unflatten(0, (batch.sizes[0], -1)) for name, ids in inputs.items()}
        if self._is_xlnet:
            return self.model(**inputs, use_mems=False).logits
        return self.model(**inputs).logits

    def _model_inputs(self, batch: Batch) -> dict[str, Tensor]:
        """Build the padded tensors that a `transformers` model takes for a batch.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            `input_ids`, `attention_mask` and, if the model uses them, `token_type_ids`, each as
            sequences × length.
        """
        token_index = _Indices(*batch.parts).tokens
        inputs = {
            "input_ids": self._pad(batch, self.ids[token_index], self.tokens.pad_id),
            "attention_mask": self._pad(batch, torch.ones_like(token_index)),
        }
        if self._uses_segment_ids:
            inputs["token_type_ids"] = self._pad(batch, self.segment_ids[token_index])
        return inputs

    def _pad(self, batch: Batch, values: Tensor, fill: int = 0) -> Tensor:
        """Lay out the values of a batch's tokens in a new, padded tensor.

        Args:
            batch: The index arrays that give each token's place.
            values: A number or a vector for each token, with the sequences end to end.
            fill: The value of the padding.

        Returns:
            Sequences × length, followed by any further dimensions of `values`.
        """
        [(sequences, length)] = batch.blocks
        padded = values.new_full((sequences * length, *values.shape[1:]), fill)
        padded.index_copy_(0, _Indices(*batch.parts).slots, values)
        return padded.unflatten(0, (sequences, length))

    def _record_frozen_layers(self, batch: Batch) -> tuple[Tensor, Tensor, int]:
        """Run the whole model on a batch, and capture what its last frozen layer returns.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            The model's logits, that layer's states as tokens × width without padding, and the size
            of the tuple that it returned them in, which is 0 for a bare tensor.
        """
        outputs = []
        last_frozen = self._frozen_layers[-1]
        with last_frozen.register_forward_hook(lambda _, __, output: outputs.append(output)):
            logits = self._forward(batch)
        [output] = outputs
        if isinstance(output, Tensor):
            states = output
            tuple_size = 0
        else:
            states = output[0]
            tuple_size = len(output)
        if self._is_xlnet:  # Its layers work on length × sequences.
            states = states.transpose(0, 1)
        states = states.flatten(0, 1).index_select(0, _Indices(*batch.parts).slots)
        return logits, states, tuple_size

    @contextmanager
    def _replay_frozen_layers(
        self, batch: Batch, states: Tensor, tuple_size: int
    ) -> Iterator[None]:
        """Within this context, make each frozen layer return stored states without running.

        Args:
            batch: The batch that the model will be called on.
            states: The last frozen layer's output for it, as tokens × width without padding.
            tuple_size: The size of the tuple that a layer returns, or 0 for a bare tensor.
        """
        padded = self._pad(batch, states)
        if self._is_xlnet:
            padded = padded.transpose(0, 1)
        output: Any = padded
        if tuple_size:
            output = (padded,) + (None,) * (tuple_size - 1)
        for layer in self._frozen_layers:
            layer.forward = lambda *_, **__: output
        try:
            yield
        finally:
            for layer in self._frozen_layers:
                del layer.forward


def _find_layers(model: Any, trained_layers: int) -> list[nn.Module]:
    """Find a model's transformer layers, as its first list of as many modules as it has layers.

    Args:
        model: A classifier from `transformers`.
        trained_layers: How many top layers are to be trained. It only decides whether a failure to
            find them is an error.

    Returns:
        All layers from the lowest up, or an empty list if they cannot be found and none is trained.

    Raises:
        InputError: If they cannot be found, and some are to be trained.
    """
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return list(module)
    if not trained_layers:
        return []
    raise InputError(
        f"The layers of a {model.config.model_type} model cannot be trained separately. "
        "Use layers: all or layers: 0."
    )
