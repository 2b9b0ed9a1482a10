"""These types say what goes into one training of a learner and what comes out, without torch."""

import io
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ALGORITHM_VERSION = 1
"""Every fit's key includes this. Raise it when a change to training changes results."""


@dataclass(frozen=True)
class Recipe:
    """A recipe is one choice of hyperparameters for a fine-tune.

    The names of its fields are stored, and hashed into the keys of fits, so they must not change.

    Attributes:
        layers: The number of top layers that are trained, or "all". With 0, only the head is.
        learning_rate: AdamW's highest rate, which it has at the end of the warm-up.
        batch_size: The items in a step of the optimizer.
        epochs: The number of epochs. With 0, the model stays the probe that it starts as.
        weight_decay: AdamW's weight decay, which spares biases and norms.
        warmup_ratio: The share of the steps over which the rate rises from zero.
        label_smoothing: The share of each target that is spread evenly over the classes.
        dropout: The rate of every dropout module in the trained layers. None keeps the model's own
            rates, or from a probe has no dropout.
        schedule: How the rate goes on after the warm-up: "linear" or "cosine" down to zero, or
            "constant".
        max_length: The most tokens of a sequence, where a sweep varies that, and otherwise None.

    Examples:
        >>> print(Recipe(layers=1, learning_rate=1e-3, epochs=1, weight_decay=0.1))
        top layer, rate 0.001, 1 epoch, weight decay 0.1
    """

    layers: int | str = "all"
    learning_rate: float = 5e-5
    batch_size: int = 32
    epochs: int = 3
    weight_decay: float = 0.0
    warmup_ratio: float = 0.0
    label_smoothing: float = 0.0
    dropout: float | None = None
    schedule: str = "linear"
    max_length: int | None = None

    def __str__(self) -> str:
        """Describe the layers, the rate, the epochs and any other setting off its default.

        A recipe without epochs is just "the probe alone", which is the linear classifier that a
        fine-tune starts as.
        """
        length = [f"{self.max_length} tokens"] if self.max_length else []
        if not self.epochs:
            return ", ".join(["the probe alone", *length])
        layer_names: dict[int | str, str] = {"all": "all layers", 0: "head only", 1: "top layer"}
        parts = [
            layer_names.get(self.layers, f"top {self.layers} layers"),
            f"rate {self.learning_rate:g}",
            "1 epoch" if self.epochs == 1 else f"{self.epochs} epochs",
        ]
        for name in ("batch_size", "weight_decay", "warmup_ratio", "label_smoothing", "dropout"):
            value = getattr(self, name)
            if value != getattr(Recipe, name):
                parts.append(f"{name.replace('_', ' ')} {value:g}")
        if self.schedule != Recipe.schedule:
            parts.append(f"{self.schedule} schedule")
        return ", ".join(parts + length)


@dataclass(frozen=True, eq=False)
class LinearHead:
    """A linear head holds values for the parameters of a model's output layer.

    Attributes:
        weights: Outputs × width.
        bias: A value for each output.
        feature_mean: The mean of the layer's inputs over the training items, if it is known.
    """

    weights: np.ndarray
    bias: np.ndarray
    feature_mean: np.ndarray | None = None

    @property
    def bias_as_weights(self) -> np.ndarray:
        """A matrix to add to the weights, which stands in for the bias in a layer without one.

        It is outputs × width, and gives exactly the bias for an input equal to `feature_mean`,
        which must be set.
        """
        # This gives the bias exactly at the mean, and features vary little along their mean.
        mean = self.feature_mean
        assert mean is not None
        return np.outer(self.bias, mean / (mean @ mean))


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit describes one training of a learner: what to train on, and what to predict.

    Rows are positions in the learner's data. The attributes from `initial_head` on matter only to
    learners that train in steps.

    Attributes:
        train_rows: The items to train on.
        targets: Training rows × classes, with each row summing to one. With tags, there is a no
            and a yes column for each, and each such pair sums to one.
        held_rows: The items to predict, which are usually held out from training.
        seed: Fixes the order of the items, dropout and any new weights.
        weights: How much each training row counts, on any scale. None counts all alike.
        human_counts: People's labels for the training rows, where some targets are a machine's.
            Probabilities are calibrated on these.
        initial_head: The weights that the model's output layer starts with.
        recipe: The hyperparameters.
        epoch_size: The rows in an epoch, or 0 for one pass. A subset is repeated up to this many,
            so that it gets as many steps as the whole.
        micro_batch: The most items in one forward pass. The default is the whole batch.
    """

    train_rows: np.ndarray
    targets: np.ndarray
    held_rows: np.ndarray
    seed: int = 0
    weights: np.ndarray | None = None
    human_counts: np.ndarray | None = None
    initial_head: LinearHead | None = None
    recipe: Recipe = Recipe()
    epoch_size: int = 0
    micro_batch: int | None = None

    @property
    def rows_per_epoch(self) -> int:
        """The number of rows in an epoch: `epoch_size`, or if that is 0, that of training rows."""
        return self.epoch_size or len(self.train_rows)


@dataclass(frozen=True, eq=False)
class FitLogits:
    """A fit's logits are the raw outputs of one training, from which every analysis is computed.

    Attributes:
        train_logits: Epochs × training rows × classes, as seen while training.
        held_logits: Epochs × held rows × classes, after each epoch. If the fit had an initial
            head or no epochs, the first entry is from before any training.
        facts: How a fine-tune ran: fit_seconds, started_at, device, threads, micro_batch and
            algorithm. A model of the user's own also says whether it `lacks_train_logits`.
    """

    train_logits: np.ndarray
    held_logits: np.ndarray
    facts: dict[str, Any] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        """Return the logits and the run's facts, such as its time, as an .npz file's bytes."""
        buffer = io.BytesIO()
        facts = np.frombuffer(json.dumps(self.facts).encode(), dtype=np.uint8)
        np.savez(buffer, train_logits=self.train_logits, held_logits=self.held_logits, facts=facts)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, raw: bytes) -> "FitLogits":
        """Read a fit's stored outputs.

        Args:
            raw: What `to_bytes` returned.

        Returns:
            A new `FitLogits`, with the logits and the facts about the run, such as its time.
        """
        with np.load(io.BytesIO(raw)) as arrays:
            facts = json.loads(arrays["facts"].tobytes())
            return cls(arrays["train_logits"], arrays["held_logits"], facts)
