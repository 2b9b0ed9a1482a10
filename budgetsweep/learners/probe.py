"""The probe: a softmax layer on a frozen encoder, fitted in milliseconds."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.language import is_english
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint, match_head
from budgetsweep.learners.fits import Fit, FitLogits
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.ridge import TrainingSet

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

# experiments/choose_encoder.py measures the candidates.
ENGLISH_ENCODER = "intfloat/e5-small-v2"
PAIR_ENCODER = "cross-encoder/nli-MiniLM2-L6-H768"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_LENGTH = 256
_PART_ITEMS = 8_192
"""More held rows than this are read in parts and not kept, so that a pool needs little memory."""


def default_encoder(data: Annotations) -> str:
    english = ENGLISH_ENCODER if data.task == "single" else PAIR_ENCODER
    return english if is_english(data) else MULTILINGUAL_ENCODER


@dataclass(eq=False)
class Probe(Learner):
    """It reads the mean over tokens and upper layers. Nothing is loaded until it is needed."""

    model: str | os.PathLike[str] | None = None
    """By default, one that suits the language and the task."""
    first_token: bool = False
    """Read the last state that the model's own classifier would, instead."""
    _features: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return find_checkpoint(os.fspath(self.model or default_encoder(self.data)))

    @property
    def name(self) -> str:
        return f"a probe on {self.checkpoint.name}"

    @property
    def key(self) -> str:
        return digest(self.frozen.identity, self.data.text_digest)

    @cached_property
    def frozen(self) -> FrozenLayers:
        identity = self.checkpoint.revision, MAX_LENGTH, "first" if self.first_token else "mean"
        return FrozenLayers(self.data, self.checkpoint.name, identity, self._encode)

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        """Its `train_logits` are left out in closed form."""
        decomposed = None
        for fit in fits:
            rows = fit.train_rows
            if decomposed != (decomposed := digest(rows, fit.weights)):
                training = TrainingSet(self.features(rows), self.split.groups[rows], fit.weights)
            ridge = training.fit(fit.targets, fit.human)
            parts = np.array_split(fit.held_rows, len(fit.held_rows) // _PART_ITEMS + 1)
            held = [ridge.predict(self.features(p, len(parts) == 1)) for p in parts if len(p)]
            yield FitLogits(ridge.held_out[None], np.concatenate([ridge.held_out[:0], *held])[None])

    def cross_predict(self, fit: Fit) -> np.ndarray:
        [found] = self.fit([fit])
        return np.concatenate([found.train_logits[0], found.held_logits[0]])

    def features(self, rows: np.ndarray, keep: bool = True) -> np.ndarray:
        """Rows × options × width. Only a multiple-choice task has more than one option."""
        known = self._features if keep else self._features.copy()
        if missing := [row for row in rows.tolist() if row not in known]:
            layers = np.array(self.frozen.read(np.array(missing)))
            if not self.first_token:  # layers differ in scale, and each should have the same say
                layers /= np.linalg.norm(layers, axis=3, keepdims=True)
            known.update(zip(missing, layers.mean(axis=2), strict=True))
        return np.array([known[row] for row in rows.tolist()])

    def _encode(self, rows: np.ndarray) -> list[np.ndarray]:
        layers = self._engine.features(rows, self.first_token)
        return list(layers[:, :, -1 if self.first_token else layers.shape[2] // 2 :].copy())

    @cached_property
    def _engine(self) -> "Engine":
        # Here, since an answer from the cache should not wait for torch.
        from budgetsweep.learners.engine.engine import Engine
        from budgetsweep.learners.engine.tokens import tokenize

        data, checkpoint = self.data, self.checkpoint
        head = match_head(checkpoint, data.classes, bool(data.choices), "new")
        tokens = tokenize(data, checkpoint, MAX_LENGTH)
        return Engine(checkpoint.folder, head, tokens, 0, None, mean_after=0)
