"""The probe: a softmax layer on a frozen encoder, fitted in milliseconds."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.defaults import MAX_LENGTH, default_models
from budgetsweep.learners.fits import Fit, FitLogits
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import ProbeInit
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.lengths import TextEnds
from budgetsweep.learners.ridge import RidgeClassifier, RidgeSolver

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

_PART_ITEMS = 8_192
"""More held rows than this are read in parts and not kept, so that a pool needs little memory."""


class LinearModel(Learner):
    """A calibrated ridge regression on features. Its `train_logits` are left out in closed form."""

    _decomposed: tuple[str, RidgeSolver] | None = None

    @abstractmethod
    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        """Rows × options × width. Only a multiple-choice task has more than one option."""

    def fit_ridges(self, fits: Iterable[Fit]) -> Iterator[tuple[Fit, RidgeClassifier]]:
        """Neighbours that differ only in their targets share one decomposition."""
        for fit in fits:
            key = digest(rows := fit.train_rows, fit.weights)
            if not self._decomposed or self._decomposed[0] != key:
                groups = self.split.groups[rows]
                self._decomposed = key, RidgeSolver(self.features(rows), groups, fit.weights)
            training = self._decomposed[1]
            each = [
                training.fit(own, fit.human_counts)
                for own in np.hsplit(fit.targets, self.data.questions)
            ]
            yield fit, RidgeClassifier.join_tags(each) if self.data.tags else each[0]

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        for fit, ridge in self.fit_ridges(fits):
            parts = np.array_split(fit.held_rows, len(fit.held_rows) // _PART_ITEMS + 1)
            held = [ridge.predict(self.features(p, len(parts) == 1)) for p in parts if len(p)]
            yield FitLogits(
                ridge.held_out_log_probs[None],
                np.concatenate([ridge.held_out_log_probs[:0], *held])[None],
            )

    def cross_predict(self, fit: Fit) -> np.ndarray:
        [found] = self.fit([fit])
        return np.concatenate([found.train_logits[0], found.held_logits[0]])


@dataclass(eq=False)
class FixedProbe(LinearModel):
    """On features that are at hand for all items."""

    feature_table: np.ndarray
    name = "a probe"

    @property
    def key(self) -> str:
        return digest(self.feature_table)

    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        return self.feature_table[rows]


@dataclass(eq=False)
class Probe(LinearModel):
    """On a Hugging Face model. Nothing is loaded until it is needed."""

    model: str | os.PathLike[str] | Checkpoint | None = None
    """By default, the smallest that suits the language and the task."""
    pooling: int | Literal["upper", "first", "head"] = "upper"
    """The mean over tokens after this layer or over the upper ones, the last layer's first token,
    or what the model's own classifier gets."""
    ends: TextEnds | None = None
    _features: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        if isinstance(self.model, Checkpoint):
            return self.model
        return find_checkpoint(os.fspath(self.model or default_models(self.data)[0]))

    @property
    def name(self) -> str:
        return f"a probe on {self.checkpoint.name}"

    @property
    def key(self) -> str:
        return digest(
            self.frozen_layers.identity, self.pooling, self.frozen_layers.data.text_digest
        )

    @cached_property
    def frozen_layers(self) -> FrozenLayers:
        kind = self.pooling if self.pooling in ("first", "head") else "mean"
        identity = self.checkpoint.revision, MAX_LENGTH, kind
        return FrozenLayers(
            keep_text_ends(self.data, self.ends), self.checkpoint.name, identity, self._encode
        )

    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        known = self._features if cache else self._features.copy()
        missing = np.array([row for row in rows.tolist() if row not in known], dtype=int)
        for part in (
            np.array_split(missing, len(missing) // _PART_ITEMS + 1) if len(missing) else ()
        ):
            found = self._pooled(np.array(self.frozen_layers.read(part)), self.pooling)
            known.update(zip(part.tolist(), found, strict=True))
        return np.array([known[row] for row in rows.tolist()])

    def probes_by_layer(self) -> dict[int | None, FixedProbe]:
        """The probes that a classifier from this model could start as, from one pass."""
        layers, depth = (
            np.array(self.frozen_layers.read(np.arange(len(self.data)))),
            self.checkpoint.depth,
        )
        if self.pooling == "head" or not depth:
            return {None: FixedProbe(self.data, self._pooled(layers, self.pooling))}
        # Fine-tuning gains more from higher layers, whatever the probe prefers.
        worth_trying = range(-(-2 * depth // 3), depth + 1)
        return {n: FixedProbe(self.data, self._pooled(layers, n)) for n in worth_trying}

    def _pooled(self, layers: np.ndarray, reads: int | str) -> np.ndarray:
        if isinstance(reads, int):
            mean = layers[:, :, reads - 1 - (self.checkpoint.depth or 0)]
            return (mean - mean.mean(axis=2, keepdims=True)) / mean.std(axis=2, keepdims=True)
        if reads == "upper":  # layers differ in scale, and each should have the same say
            layers = layers / np.linalg.norm(layers, axis=3, keepdims=True)
        return layers.mean(axis=2)

    def _encode(self, rows: np.ndarray) -> list[np.ndarray]:
        if self.pooling == "head":
            return list(self._engine.head_inputs(rows)[:, :, None])
        layers = self._engine.features(rows, self.pooling == "first")
        return list(layers[:, :, -1 if self.pooling == "first" else layers.shape[2] // 2 :].copy())

    @cached_property
    def _engine(self) -> "Engine":
        # Here, since an answer from the cache should not wait for torch.
        from budgetsweep.learners.engine.engine import Engine
        from budgetsweep.learners.engine.tokens import tokenize

        data, checkpoint = self.frozen_layers.data, self.checkpoint
        head = Head.new(data)
        tokens = tokenize(data, checkpoint, MAX_LENGTH)
        init = ProbeInit(None if self.pooling == "head" else checkpoint.depth or 0)
        return Engine(checkpoint.folder, head, tokens, 0, None, init=init)


def exportable_probe(
    data: Annotations,
    checkpoint: Checkpoint,
    layer: int | None = None,
    ends: TextEnds | None = None,
) -> Probe:
    """The one that `export` would start from. T5 has none, and is read by its mean all the same."""
    by_mean = checkpoint.can_save_mean_pooling or checkpoint.is_t5
    return Probe(
        data, checkpoint, (layer or checkpoint.default_pooling_layer) if by_mean else "head", ends
    )
