"""This module binds a model to one tokenized dataset, so that it turns rows into logits."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.models import head_modules
from budgetsweep.learners.engine.tokens import Tokens
from budgetsweep.learners.heads import Head

log = logging.getLogger(__name__)

_NO_ROOM_WARNING = (
    "The frozen layers' output does not fit on the GPU, so every fit computes it again. That is "
    "slower; raise cluster.gpus_per_worker to avoid it."
)


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch holds the index arrays for some rows, joined so that they reach a GPU in one copy.

    Attributes:
        joined: The arrays end to end, on the network's device.
        sizes: The length of each array. The first is the number of rows.
        blocks: Each padded block's number of sequences, and the length that they are padded to.
        sequences: The numbers of the rows' sequences, in the order that they are computed in.
    """

    joined: Tensor
    sizes: tuple[int, ...]
    blocks: tuple[tuple[int, int], ...]
    sequences: np.ndarray

    @property
    def parts(self) -> tuple[Tensor, ...]:
        """The separate index arrays: the items' positions, then others that the network needs."""
        return self.joined.split(self.sizes)


class Network(ABC):
    """A network is a model bound to one dataset, whose top layers or all layers are trained.

    The layers below the trained ones are frozen: they run without dropout or gradients, so their
    output can be stored once and used in their place.

    Args:
        model: The classifier, already on `device`.
        head: How its outputs map to the data's classes.
        tokens: The tokenized dataset.
        device: Where batches are computed.
    """

    def __init__(self, model: Any, head: Head, tokens: Tokens, device: torch.device) -> None:
        self.model = model
        self.head = head
        self.tokens = tokens
        self.device = device
        self.segment_ids = torch.tensor(tokens.segment_ids, dtype=torch.int64, device=device)
        self._output_of_class = torch.tensor(head.outputs, device=device)
        self._trained_modules: list[nn.Module] = [model]
        # Stored states are an array for each sequence on a CPU, and one tensor on a GPU.
        self._cpu_states: list[np.ndarray] = []
        self._gpu_states: Tensor | None = None

    def freeze_all_but(self, layers: Sequence[nn.Module]) -> None:
        """Turn off gradients for the whole model in place, except for its head and some layers.

        Args:
            layers: The layers that are to be trained.
        """
        self._trained_modules = [*layers, *head_modules(self.model)]
        self.model.requires_grad_(False)
        for module in self._trained_modules:
            module.requires_grad_(True)

    def parameters(self) -> list[nn.Parameter]:
        """Return the parameters that are trained."""
        return [parameter for parameter in self.model.parameters() if parameter.requires_grad]

    def set_training(self, training: bool) -> None:
        """Switch dropout on or off in the trained modules. It stays off in the frozen ones.

        Args:
            training: True to train, and False to predict.
        """
        self.model.eval()
        for module in self._trained_modules:
            module.train(training)

    def __call__(self, batch: Batch) -> Tensor:
        """Run the model on a batch, and arrange its outputs as the data's classes.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            Rows × classes of float32 logits, in the data's order. In a multi-label task each tag
            has two columns: zero for no, and the model's output for yes.
        """
        outputs = self.head_outputs(batch).float().reshape(batch.sizes[0], -1)
        if self.head.multi_label:
            return torch.stack([torch.zeros_like(outputs), outputs], dim=2).flatten(1)
        return outputs.index_select(1, self._output_of_class)

    @abstractmethod
    def make_batch(self, rows: np.ndarray) -> Batch:
        """Prepare the indices that a forward pass over some items needs.

        Args:
            rows: The items' positions.

        Returns:
            The batch, on the network's device.
        """

    @abstractmethod
    def head_outputs(self, batch: Batch) -> Tensor:
        """Run the model, starting from the frozen layers' stored output if there is any.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            The raw outputs for the batch's items, in the order of the model's outputs and not the
            classes'. In multiple choice there is one for each option.
        """

    @abstractmethod
    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        """Compute the output of the lower layers that are not trained, so that it can be stored.

        Args:
            rows: The items' positions.

        Returns:
            States × width, with the sequences end to end and as long as `state_lengths` says. None
            if no layers are frozen, or the model cannot go on from stored states.
        """

    @abstractmethod
    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        """Pool the hidden states of each layer into one vector for each sequence.

        Args:
            rows: The items' positions.
            first: Whether to take the state of the classification token, which is the first in
                most models, in place of the mean over tokens.

        Returns:
            Sequences × layers × width. The embeddings count as the first of the layers.
        """

    @property
    def state_lengths(self) -> np.ndarray:
        """The number of vectors that the frozen layers output for each sequence: one per token."""
        return self.tokens.lengths

    @property
    def has_frozen_states(self) -> bool:
        """Whether the network holds stored output to use in place of its frozen layers."""
        return self._gpu_states is not None or bool(self._cpu_states)

    def use_frozen_states(self, shards: Sequence[np.ndarray]) -> None:
        """Skip the frozen layers from now on, and read their stored output.

        If that does not fit on the GPU, a warning is logged and the layers go on running.

        Args:
            shards: Those layers' output for all items in order, as arrays of states × width that
                may be cut anywhere between sequences. A CPU keeps views of them, and a GPU a copy.
        """
        if self.device.type != "cpu":
            self._copy_states_to_device(shards)
            return
        # These are views and not a copy, so that workers on one machine share the pages.
        remaining_shards = iter(shards)
        shard = np.empty(0)
        self._cpu_states = []
        for length in self.state_lengths.tolist():
            if not len(shard):
                shard = next(remaining_shards)
            self._cpu_states.append(shard[:length])
            shard = shard[length:]

    def drop_frozen_states(self) -> bool:
        """Free the GPU's copy of the frozen layers' output, so that they run in every fit.

        Returns:
            Whether there was such a copy. If so, a warning is logged.
        """
        if self._gpu_states is None:
            return False
        self._gpu_states = None
        log.warning(_NO_ROOM_WARNING)
        return True

    def _copy_states_to_device(self, shards: Sequence[np.ndarray]) -> None:
        """Keep the frozen layers' output in one tensor on the GPU, to be used in their place.

        If it does not fit, a warning is logged and nothing is kept.

        Args:
            shards: The output for all items in order, as arrays of states × width.
        """
        sizes = [len(shard) for shard in shards]
        try:
            states = torch.empty((sum(sizes), *shards[0].shape[1:]), device=self.device)
        except torch.OutOfMemoryError:
            log.warning(_NO_ROOM_WARNING)
            return
        # One shard is copied at a time, so that the GPU never holds two copies of all.
        for destination, shard in zip(states.split(sizes), shards, strict=True):
            destination.copy_(torch.tensor(shard))
        self._gpu_states = states

    def _stored_states(self, sequences: np.ndarray, state_index: Tensor) -> Tensor:
        """Fetch the frozen layers' stored output for some sequences.

        Args:
            sequences: The sequences' numbers in the dataset, which are used on a CPU.
            state_index: The position of each of their states among all stored ones. It is used on a
                GPU, so that it need not wait for the host.

        Returns:
            States × width, with the sequences end to end.
        """
        if self._gpu_states is not None:
            return self._gpu_states.index_select(0, state_index)
        return torch.from_numpy(np.concatenate([self._cpu_states[number] for number in sequences]))

    def _join_into_batch(
        self, arrays: Sequence[np.ndarray], blocks: Sequence[tuple[int, int]], sequences: np.ndarray
    ) -> Batch:
        """Join a batch's index arrays in one tensor, and send it to the device without waiting.

        Args:
            arrays: The integer arrays, of which the first has the items' positions.
            blocks: For each group of sequences that is padded together, their number and padded
                length.
            sequences: The sequences' numbers in the dataset, in the order that they are computed
                in.

        Returns:
            The batch, whose `parts` are those arrays again.
        """
        joined = torch.from_numpy(np.concatenate(arrays, axis=None, dtype=np.int64))
        if self.device.type == "cuda":
            joined = joined.pin_memory().to(self.device, non_blocking=True)
        return Batch(joined, tuple(array.size for array in arrays), tuple(blocks), sequences)
