"""A model bound to one dataset: rows in, logits out."""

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

_NO_ROOM = (
    "The frozen layers' output does not fit on the GPU, so every fit computes it again. That is "
    "slower; raise cluster.gpus_per_worker to avoid it."
)


@dataclass(frozen=True, eq=False)
class Batch:
    """Index arrays for some rows, joined so that they reach a GPU in one copy."""

    joined: Tensor
    sizes: tuple[int, ...]
    blocks: tuple[tuple[int, int], ...]
    """The (sequences, length) of each padded block."""
    sequences: np.ndarray

    @property
    def parts(self) -> tuple[Tensor, ...]:
        """The rows, then whatever arrays the network asked for."""
        return self.joined.split(self.sizes)


class Network(ABC):
    """Trains the top `layers` of a model. What lies below runs without dropout or gradients."""

    def __init__(self, model: Any, head: Head, tokens: Tokens, device: torch.device) -> None:
        self.model, self.head, self.tokens, self.device = model, head, tokens, device
        self.types = torch.tensor(tokens.segment_ids, dtype=torch.int64, device=device)
        self._outputs = torch.tensor(head.outputs, device=device)
        self._trained: list[nn.Module] = [model]
        self._views: list[np.ndarray] = []
        self._table: Tensor | None = None

    def freeze_all_but(self, layers: Sequence[nn.Module]) -> None:
        self._trained = [*layers, *head_modules(self.model)]
        self.model.requires_grad_(False)
        for module in self._trained:
            module.requires_grad_(True)

    def parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.model.parameters() if parameter.requires_grad]

    def set_training(self, training: bool) -> None:
        self.model.eval()
        for module in self._trained:
            module.train(training)

    def __call__(self, batch: Batch) -> Tensor:
        """Float32 logits, rows × classes."""
        scores = self.head_outputs(batch).float().reshape(batch.sizes[0], -1)
        if self.head.multi_label:
            return torch.stack([torch.zeros_like(scores), scores], dim=2).flatten(1)
        return scores.index_select(1, self._outputs)

    @abstractmethod
    def make_batch(self, rows: np.ndarray) -> Batch: ...

    @abstractmethod
    def head_outputs(self, batch: Batch) -> Tensor:
        """The head's outputs, in its own order."""

    @abstractmethod
    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        """What the frozen layers give for these rows, end to end; None if it cannot be reused."""

    @abstractmethod
    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        """Sequences × layers, from the embeddings on × width: the mean or the first state."""

    @property
    def state_lengths(self) -> np.ndarray:
        """Frozen states per sequence."""
        return self.tokens.lengths

    @property
    def has_frozen_states(self) -> bool:
        return self._table is not None or bool(self._views)

    def use_frozen_states(self, shards: Sequence[np.ndarray]) -> None:
        """Skip the frozen layers from now on. `shards` are all rows' `frozen_states`, in order."""
        if self.device.type != "cpu":
            return self._place_states(shards)
        # Views, not a copy: workers on one machine share these pages.
        remaining, shard = iter(shards), np.empty(0)
        self._views = []
        for length in self.state_lengths.tolist():
            if not len(shard):
                shard = next(remaining)
            self._views.append(shard[:length])
            shard = shard[length:]

    def drop_frozen_states(self) -> bool:
        """Give the card's memory back, if any is held. The frozen layers then run in every fit."""
        held, self._table = self._table is not None, None
        if held:
            log.warning(_NO_ROOM)
        return held

    def _place_states(self, shards: Sequence[np.ndarray]) -> None:
        """A shard at a time, so that the card never holds two copies."""
        sizes = [len(shard) for shard in shards]
        try:
            table = torch.empty((sum(sizes), *shards[0].shape[1:]), device=self.device)
        except torch.OutOfMemoryError:
            return log.warning(_NO_ROOM)
        for part, shard in zip(table.split(sizes), shards, strict=True):
            part.copy_(torch.tensor(shard))
        self._table = table

    def _states(self, sequences: np.ndarray, index: Tensor) -> Tensor:
        """These sequences' states end to end. On a GPU `index` says the same, without the host."""
        if self._table is not None:
            return self._table.index_select(0, index)
        return torch.from_numpy(np.concatenate([self._views[number] for number in sequences]))

    def _join(
        self, arrays: Sequence[np.ndarray], blocks: Sequence[tuple[int, int]], sequences: np.ndarray
    ) -> Batch:
        joined = torch.from_numpy(np.concatenate(arrays, axis=None, dtype=np.int64))
        if self.device.type == "cuda":
            joined = joined.pin_memory().to(self.device, non_blocking=True)
        return Batch(joined, tuple(array.size for array in arrays), tuple(blocks), sequences)
