"""What goes into a fit and what comes out. Needs no torch."""

import io
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ALGORITHM_VERSION = 1
"""Part of every fit's key. Raise it when a change to training changes results."""


@dataclass(frozen=True)
class Recipe:
    """One choice of hyperparameters."""

    layers: int | str = "all"
    learning_rate: float = 5e-5
    batch_size: int = 32
    epochs: int = 3
    weight_decay: float = 0.0
    warmup_ratio: float = 0.0
    label_smoothing: float = 0.0

    def __str__(self) -> str:
        if not self.epochs:
            return "the probe alone"
        names: dict[int | str, str] = {"all": "all layers", 0: "head only", 1: "top layer"}
        parts = [
            names.get(self.layers, f"top {self.layers} layers"),
            f"rate {self.learning_rate:g}",
            f"{self.epochs} epoch{'s' * (self.epochs != 1)}",
        ]
        extras = ("batch_size", "weight_decay", "warmup_ratio", "label_smoothing")
        parts += [
            f"{name.replace('_', ' ')} {getattr(self, name):g}"
            for name in extras
            if getattr(self, name) != getattr(Recipe, name)
        ]
        return ", ".join(parts)


@dataclass(frozen=True, eq=False)
class LinearHead:
    weights: np.ndarray
    """Outputs × width."""
    bias: np.ndarray
    feature_mean: np.ndarray | None = None
    """The features' mean."""

    @property
    def bias_as_weights(self) -> np.ndarray:
        """For a layer without a bias: features vary little along their mean."""
        assert self.feature_mean is not None
        return np.outer(self.bias, self.feature_mean / (self.feature_mean @ self.feature_mean))


@dataclass(frozen=True, eq=False)
class Fit:
    """One training of a learner. Rows are those of its data."""

    train_rows: np.ndarray
    targets: np.ndarray
    """Training rows × classes, each row summing to one."""
    held_rows: np.ndarray
    """Rows to predict."""
    seed: int = 0
    weights: np.ndarray | None = None
    """How much each training row counts, on any scale."""
    human_counts: np.ndarray | None = None
    """Where some targets are a machine's, the training rows' counts, to calibrate on."""
    initial_head: LinearHead | None = None
    """This and the rest are for learners that train in steps: the last layer's first weights."""
    recipe: Recipe = Recipe()
    epoch_size: int = 0
    """A subset is cycled to this many rows, so that it gets as many steps as the whole."""
    micro_batch: int | None = None

    @property
    def rows_per_epoch(self) -> int:
        return self.epoch_size or len(self.train_rows)


@dataclass(frozen=True, eq=False)
class FitLogits:
    """A fit's raw outputs, from which every analysis is computed."""

    train_logits: np.ndarray
    """Epochs × training rows × classes, as seen while training."""
    held_logits: np.ndarray
    """Epochs × held rows × classes, after each epoch, and first before any if a head was given."""
    facts: dict[str, Any] = field(default_factory=dict)
    """fit_seconds, started_at, device, threads, micro_batch, algorithm."""

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        facts = np.frombuffer(json.dumps(self.facts).encode(), dtype=np.uint8)
        np.savez(buffer, train_logits=self.train_logits, held_logits=self.held_logits, facts=facts)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, raw: bytes) -> "FitLogits":
        with np.load(io.BytesIO(raw)) as arrays:
            facts = json.loads(arrays["facts"].tobytes())
            return cls(arrays["train_logits"], arrays["held_logits"], facts)
