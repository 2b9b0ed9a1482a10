"""This module fits probes: softmax layers on a frozen encoder, which train in milliseconds."""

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
from budgetsweep.learners.encoders import MAX_LENGTH, Encoder, default_encoders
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
        """Get the vectors that the linear classifier reads for some items.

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
                solver.fit(
                    fit.targets[:, columns],
                    None if fit.human_counts is None else fit.human_counts[:, columns],
                )
                for columns in np.split(np.arange(fit.targets.shape[1]), self.data.questions)
            ]
            if self.data.tags:
                yield fit, RidgeClassifier.join_tags(classifiers)
            else:
                yield fit, classifiers[0]

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        """Fit a calibrated ridge classifier for each fit, and predict that fit's held-out items.

        Args:
            fits: The trainings to run, each with its rows, targets and weights.

        Yields:
            Each fit's log-probabilities, as a single epoch. Those of a training row are from a
            classifier without that row's group, such as copies of its text.
        """
        for fit, classifier in self.fit_ridges(fits):
            train_log_probs = classifier.held_out_log_probs
            parts = _split_into_parts(fit.held_rows)
            held_log_probs = [train_log_probs[:0]]  # This gives the shape if no rows are held.
            for part in parts:
                held_log_probs.append(classifier.predict(self.features(part, len(parts) == 1)))
            yield FitLogits(train_log_probs[None], np.concatenate(held_log_probs)[None])

    @override
    def cross_predict(self, fit: Fit) -> np.ndarray:
        """Train once, and predict the training rows by leave-one-out and the held rows directly.

        Args:
            fit: The training to run. A training row is left out with its group, such as copies of
                its text.

        Returns:
            Rows × classes of log-probabilities: first the training rows, then the held rows.
        """
        [outputs] = self.fit([fit])
        return np.concatenate([outputs.train_logits[0], outputs.held_logits[0]])

    def _solver_for(self, fit: Fit) -> RidgeSolver:
        """Return a ridge solver, which holds the decomposed features of a fit's training rows.

        The last solver is reused if the rows and their weights are the same. Otherwise a new one is
        made, and kept in its place.
        """
        rows = fit.train_rows
        key = digest(rows, fit.weights)
        if self._last_solver is None or self._last_solver[0] != key:
            groups = self.split.groups[rows]
            self._last_solver = (key, RidgeSolver(self.features(rows), groups, fit.weights))
        return self._last_solver[1]


@dataclass(eq=False)
class FixedProbe(LinearModel):
    """A fixed probe is a linear classifier on features that are already computed for all items.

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
        """Look up some items' features in the table.

        Args:
            rows: The items' positions in the dataset.
            cache: Ignored, since all features are in memory.

        Returns:
            Rows × options × width. Only a multiple-choice task has more than one option.
        """
        return self.feature_table[rows]


@dataclass(eq=False)
class Probe(LinearModel):
    """A probe is a linear classifier on the hidden states of a frozen Hugging Face model.

    Nothing is loaded until it is needed, and texts that the cache on disk has are not encoded.

    Attributes:
        model: The encoder's folder, Hub name or checkpoint. The default is the smallest of the
            default models that suit the language and the task.
        pooling: How a sequence becomes features. A number takes the mean over tokens after that
            layer. "upper" averages those means over the
            upper half, "first" takes the last layer's first token, and "head" takes what the
            output layer of the model's own classifier gets.
        ends: The characters that are read at a long text's start and end. None reads its start.

    Examples:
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
        return find_checkpoint(os.fspath(self.model or default_encoders(self.data)[0].path))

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
        """The disk cache of the encoder's pooled output for the data's texts.

        All probes that take the mean over its tokens share their entries, whichever layer of
        the upper half they read.
        """
        kind: int | str = self.pooling if self.pooling in ("first", "head") else "mean"
        if self._reads_lower_half:
            kind = "every mean"
        identity = (self.checkpoint.revision, MAX_LENGTH, kind)
        return FrozenLayers(
            keep_text_ends(self.data, self.ends), self.checkpoint.name, identity, self._encode
        )

    @override
    def features(self, rows: np.ndarray, cache: bool = True) -> np.ndarray:
        """Get some items' pooled hidden states, encoding the texts that the disk cache lacks.

        Args:
            rows: The items' positions in the dataset.
            cache: Whether newly read features stay in memory. The disk cache is filled either way.

        Returns:
            Rows × options × width. Only a multiple-choice task has more than one option.
        """
        by_row = self._features_by_row if cache else self._features_by_row.copy()
        missing = np.array([row for row in rows.tolist() if row not in by_row], dtype=int)
        for part in _split_into_parts(missing):
            features = self._pool_layers(np.array(self.frozen_layers.read(part)), self.pooling)
            by_row.update(zip(part.tolist(), features, strict=True))
        return np.array([by_row[row] for row in rows.tolist()])

    def probes_by_layer(self, only: int | None = None) -> dict[int | None, FixedProbe]:
        """Build a linear classifier (probe) for each layer that a fine-tune could start from.

        All items are encoded in one pass, or read from the cache. No probe is fitted yet.

        Args:
            only: This probe's own layer, if no other is wanted.

        Returns:
            A probe for each layer from two thirds of the depth up, under the layer's number. With
            the pooling "head", or a model of unknown depth, there is one probe, under None.
        """
        states = np.array(self.frozen_layers.read(np.arange(len(self.data))))
        depth = self.checkpoint.depth
        if self.pooling == "head" or not depth:
            return {None: FixedProbe(self.data, self._pool_layers(states, self.pooling))}
        # Fine-tuning gains more from higher layers, whatever the probe prefers.
        layers = [only] if only else range(Encoder.of(self.checkpoint).lowest_layer, depth + 1)
        return {layer: FixedProbe(self.data, self._pool_layers(states, layer)) for layer in layers}

    def _pool_layers(self, states: np.ndarray, pooling: int | str) -> np.ndarray:
        """Reduce the stored layers' vectors to one feature vector for each sequence.

        Args:
            states: Rows × options × layers × width, ending with the model's last layer.
            pooling: A layer's number in the whole model, from 1, selects that layer, standardised
                over its width as a layer norm would. "upper" scales each layer's vector to length 1
                and averages them. Any other name averages them as they are.

        Returns:
            Rows × options × width. Only a multiple-choice task has more than one option.
        """
        if isinstance(pooling, int):
            # Only the upper layers are stored, so the index counts back from the last.
            layer = states[:, :, pooling - 1 - (self.checkpoint.depth or 0)]
            return (layer - layer.mean(axis=2, keepdims=True)) / layer.std(axis=2, keepdims=True)
        if pooling == "upper":  # Layers differ in scale, and each should have the same say.
            states = states / np.linalg.norm(states, axis=3, keepdims=True)
        return states.mean(axis=2)

    def _encode(self, rows: np.ndarray) -> list[np.ndarray]:
        """Run the encoder on some items, without using the cache.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            For each row, options × layers × width. For a mean over tokens, the layers are the upper
            half of the model. With the pooling "first" there is only the last layer's first token,
            and with "head" only the output layer's input.
        """
        if self.pooling == "head":
            return list(self._engine.head_inputs(rows)[:, :, None])
        states = self._engine.features(rows, first=self.pooling == "first")
        lowest_layer = -1 if self.pooling == "first" else states.shape[2] // 2
        if self._reads_lower_half:
            lowest_layer = 0
        return list(states[:, :, lowest_layer:].copy())

    @property
    def _reads_lower_half(self) -> bool:
        """Whether its layer is below those that are usually stored, as a sweep may have chosen."""
        depth = self.checkpoint.depth or 0
        return isinstance(self.pooling, int) and self.pooling < (depth + 1) // 2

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
    """Build the linear classifier (probe) that `export` would start an encoder's fine-tune from.

    Args:
        data: The dataset.
        checkpoint: The encoder.
        layer: The layer to take the mean over tokens at, or None for the encoder's default.
        ends: The numbers of characters that are read at a long text's start and at its end, or None
            to read its start alone.

    Returns:
        An unfitted probe on that mean. For a model that cannot be saved with the mean, it reads the
        model's own pooling and `layer` is ignored. T5 cannot be exported at all, and is read by its
        mean all the same.
    """
    if checkpoint.can_save_mean_pooling or checkpoint.is_t5:
        return Probe(data, checkpoint, layer or checkpoint.default_pooling_layer, ends)
    return Probe(data, checkpoint, "head", ends)


def _split_into_parts(rows: np.ndarray) -> list[np.ndarray]:
    """Split rows in order into nearly equal parts of at most `_PART_ITEMS`, none of them empty."""
    if not len(rows):
        return []
    return np.array_split(rows, len(rows) // _PART_ITEMS + 1)
