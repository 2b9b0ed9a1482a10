"""These types pass between the driver, Tune's trials and the workers. They need no Ray."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from budgetsweep.execution.ray.shipping import ModelFiles
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner


@dataclass(frozen=True, eq=False)
class ModelPayload:
    """All that a worker needs for a learner's fits."""

    learner: Learner
    files: ModelFiles | None

    @classmethod
    def of(cls, learner: Learner) -> "ModelPayload":
        return cls(learner, ModelFiles.of(learner.folder) if learner.folder else None)


class TrialConfig(TypedDict):
    """A point of the sweep. Where fits are many, it is the first of some that share a seed."""

    dataset: str
    model: str
    policy: str
    k: int | None
    items: int | str
    seed: int
    fits: list[tuple[str, str]]
    """Each one's key, and its name in the dashboard."""


@dataclass(eq=False)
class QueuedFit:
    key: str
    model: str
    """The key of its `ModelPayload`."""
    fit: Fit
    tested: np.ndarray
    """Which of the held rows are test items."""
    reference: np.ndarray
    """Their counts."""


@dataclass(frozen=True, eq=False)
class StateShard:
    """Some rows whose frozen states are wanted."""

    key: str
    model: str
    number: int
    rows: np.ndarray


@dataclass(frozen=True)
class Event:
    """An event tells the driver that something has happened in training.

    Attributes:
        kind: What has happened.
        key: The fit or the shard of frozen states that it is about, if any.
        value: A fit's logits as bytes, a cause or message, frozen states, or how far a stage is.
    """

    kind: Literal[
        "started", "done", "failed", "states", "notice", "fatal", "step", "checkpoint", "model"
    ]
    key: str = ""
    value: Any = None
