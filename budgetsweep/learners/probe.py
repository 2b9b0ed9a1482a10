"""This module fits probes: softmax layers on a frozen encoder, which train in milliseconds."""

import math
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from typing_extensions import override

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
    """This learner is a calibrated ridge regression on features that a subclass provides.

    Its logits are log-probabilities, with a single epoch. Its `train_logits` are leave-one-out
    predictions, which ridge regression gives in closed form.
    """

    _last_solver: tuple[str, RidgeSolver] | None = None
    """The latest solver, after a hash of the rows and weights that it was made for."""

    @abstractmethod
    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        """Get the features of some items.

        Args:
            rows: The items' positions.
            cache: Whether features that had to be read or computed stay in memory afterwards.

        Returns:
            Rows × options × width. Only a multiple-choice task has more than one option.
        """

    def fit_ridges(self, fits: Iterable[Fit]) -> Iterator[tuple[Fit, RidgeClassifier]]:
        """Fit a ridge classifier to each fit's training rows, without predicting its held rows.

        Args:
            fits: The trainings. Consecutive ones with the same rows and weights share one
                decomposition of the features.

        Yields:
            Each fit with its classifier. With tags, that joins a classifier for each tag.
        """
        for fit in fits:
            solver = self._solver_for(fit)
            classifiers = [
                solver.fit(targets, fit.human_counts)
                for targets in np.hsplit(fit.targets, self.data.questions)
            ]
            if self.data.tags:
                yield fit, RidgeClassifier.join_tags(classifiers)
            else:
                yield fit, classifiers[0]

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        for fit, classifier in self.fit_ridges(fits):
            train_log_probs = classifier.held_out_log_probs
            parts = _split_into_parts(fit.held_rows)
            held_log_probs = [train_log_probs[:0]]  # This gives the shape if no rows are held.
            for part in parts:
                held_log_probs.append(classifier.predict(self.features(part, len(parts) == 1)))
            yield FitLogits(train_log_probs[None], np.concatenate(held_log_probs)[None])

    @override
    def cross_predict(self, fit: Fit) -> np.ndarray:
        [outputs] = self.fit([fit])
        return np.concatenate([outputs.train_logits[0], outputs.held_logits[0]])

    def _solver_for(self, fit: Fit) -> RidgeSolver:
        """Return a solver for a fit's training rows and weights, reusing the last if it matches."""
        rows = fit.train_rows
        key = digest(rows, fit.weights)
        if self._last_solver is None or self._last_solver[0] != key:
            groups = self.split.groups[rows]
            self._last_solver = (key, RidgeSolver(self.features(rows), groups, fit.weights))
        return self._last_solver[1]


@dataclass(eq=False)
class FixedProbe(LinearModel):
    """This is a probe on features that have already been computed for all items.

    Attributes:
        feature_table: Items × options × width.
    """

    feature_table: np.ndarray
    name = "a probe"

    @property
    def key(self) -> str:
        """A hash of the features."""
        return digest(self.feature_table)

    @override
    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        return self.feature_table[rows]


@dataclass(eq=False)
class Probe(LinearModel):
    """This is a probe on the hidden states of a frozen Hugging Face model.

    Nothing is loaded until it is needed, and texts that the cache on disk has are not encoded.

    Attributes:
        model: The encoder's folder, Hub name or checkpoint. The default is the smallest of the
            default models that suit the language and the task.
        pooling: How a sequence becomes features. A number takes the mean over tokens after that
            layer, which must be in the model's upper half. "upper" averages those means over the
            upper half, "first" takes the last layer's first token, and "head" takes what the
            output layer of the model's own classifier gets.
        ends: The characters that are read at a long text's start and end. None reads its start.

    Example:
        >>> import budgetsweep as bs
        >>> data = bs.load("pilot.csv")
        >>> train, held = np.arange(200), np.arange(200, 300)
        >>> [logits] = Probe(data, "encoder").fit([Fit(train, data.counts[train] / 3, held)])
        >>> logits.held_logits.shape
        (1, 100, 3)
    """

    model: str | os.PathLike[str] | Checkpoint | None = None
    pooling: int | Literal["upper", "first", "head"] = "upper"
    ends: TextEnds | None = None
    _features_by_row: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The encoder's files. The first use may download them."""
        if isinstance(self.model, Checkpoint):
            return self.model
        return find_checkpoint(os.fspath(self.model or default_models(self.data)[0]))

    @property
    def name(self) -> str:
        """The words "a probe on", followed by the encoder's name."""
        return f"a probe on {self.checkpoint.name}"

    @property
    def key(self) -> str:
        """A hash of the encoder, the pooling and the texts as they are read."""
        frozen = self.frozen_layers
        return digest(frozen.identity, self.pooling, frozen.data.text_digest)

    @cached_property
    def frozen_layers(self) -> FrozenLayers:
        """The encoder's cached output, which all probes on a mean over its tokens share."""
        kind = self.pooling if self.pooling in ("first", "head") else "mean"
        identity = (self.checkpoint.revision, MAX_LENGTH, kind)
        return FrozenLayers(
            keep_text_ends(self.data, self.ends), self.checkpoint.name, identity, self._encode
        )

    @override
    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        by_row = self._features_by_row if cache else self._features_by_row.copy()
        missing = np.array([row for row in rows.tolist() if row not in by_row], dtype=int)
        for part in _split_into_parts(missing):
            features = self._pool_layers(np.array(self.frozen_layers.read(part)), self.pooling)
            by_row.update(zip(part.tolist(), features, strict=True))
        return np.array([by_row[row] for row in rows.tolist()])

    def probes_by_layer(self) -> dict[int | None, FixedProbe]:
        """Build the probes that a fine-tune of this encoder could start as, from one pass.

        Returns:
            A probe for each layer from two thirds of the depth up, under the layer's number. With
            the pooling "head", or a model of unknown depth, there is one probe, under None.
        """
        states = np.array(self.frozen_layers.read(np.arange(len(self.data))))
        depth = self.checkpoint.depth
        if self.pooling == "head" or not depth:
            return {None: FixedProbe(self.data, self._pool_layers(states, self.pooling))}
        # Fine-tuning gains more from higher layers, whatever the probe prefers.
        layers = range(math.ceil(2 * depth / 3), depth + 1)
        return {layer: FixedProbe(self.data, self._pool_layers(states, layer)) for layer in layers}

    def _pool_layers(self, states: np.ndarray, pooling: int | str) -> np.ndarray:
        """Reduce states of rows × options × layers × width to features of rows × options × width.

        A number selects that layer, standardised over its width as a layer norm would. Any other
        pooling averages the layers.
        """
        if isinstance(pooling, int):
            # Only the upper layers are stored, so the index counts back from the last.
            layer = states[:, :, pooling - 1 - (self.checkpoint.depth or 0)]
            return (layer - layer.mean(axis=2, keepdims=True)) / layer.std(axis=2, keepdims=True)
        if pooling == "upper":  # Layers differ in scale, and each should have the same say.
            states = states / np.linalg.norm(states, axis=3, keepdims=True)
        return states.mean(axis=2)

    def _encode(self, rows: np.ndarray) -> list[np.ndarray]:
        """Run the encoder, and return for each row the options × layers × width to be cached.

        The layers are the upper half for a mean over tokens, and a single one otherwise.
        """
        if self.pooling == "head":
            return list(self._engine.head_inputs(rows)[:, :, None])
        states = self._engine.features(rows, first=self.pooling == "first")
        lowest_layer = -1 if self.pooling == "first" else states.shape[2] // 2
        return list(states[:, :, lowest_layer:].copy())

    @cached_property
    def _engine(self) -> "Engine":
        """The loaded encoder, with all its layers frozen."""
        # These are imported here, since an answer from the cache should not wait for torch.
        from budgetsweep.learners.engine.engine import Engine
        from budgetsweep.learners.engine.tokens import tokenize

        data = self.frozen_layers.data
        checkpoint = self.checkpoint
        tokens = tokenize(data, checkpoint, MAX_LENGTH)
        last_layer = None if self.pooling == "head" else (checkpoint.depth or 0)
        init = ProbeInit(last_layer)
        return Engine(checkpoint.folder, Head.new(data), tokens, layers=0, device=None, init=init)


def exportable_probe(
    data: Annotations,
    checkpoint: Checkpoint,
    layer: int | None = None,
    ends: TextEnds | None = None,
) -> Probe:
    """Build the probe that `export` would start its fine-tune of an encoder from.

    Args:
        data: The dataset.
        checkpoint: The encoder.
        layer: The layer to take the mean over tokens at, or None for the encoder's default.
        ends: The characters that are read at a long text's start and end.

    Returns:
        A probe on that mean, or on the model's own pooling if it cannot be saved with the mean.
        T5 cannot be exported at all, and is read by its mean all the same.
    """
    if checkpoint.can_save_mean_pooling or checkpoint.is_t5:
        return Probe(data, checkpoint, layer or checkpoint.default_pooling_layer, ends)
    return Probe(data, checkpoint, "head", ends)


def _split_into_parts(rows: np.ndarray) -> list[np.ndarray]:
    """Split rows into nearly equal parts of at most `_PART_ITEMS`. No part is empty."""
    if not len(rows):
        return []
    return np.array_split(rows, len(rows) // _PART_ITEMS + 1)
