"""These types pass between the driver, Tune's trials and the workers. They need no Ray."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, TypedDict

import numpy as np

from budgetsweep.execution.ray.shipping import ModelFiles
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.learner import Learner


class Stage(StrEnum):
    """These are the stages up to a run's first fit, in order, as progress names them."""

    TUNE = "starting Ray Tune"
    TRAIN = "starting Ray Train's workers"
    TORCH = "loading torch on the workers"
    FROZEN_LAYERS = "running the frozen layers"
    FITS = "training"


@dataclass(frozen=True, eq=False)
class ModelPayload:
    """A payload has all that a worker needs for a learner's fits.

    Attributes:
        learner: The learner, with its texts.
        files: Where its pretrained weights are on the driver's machine, if it has any.
    """

    learner: Learner
    files: ModelFiles | None

    @classmethod
    def from_learner(cls, learner: Learner) -> "ModelPayload":
        """Pack a learner for the workers.

        Args:
            learner: The learner, on the driver.

        Returns:
            The learner with a listing of its model's files, or with None if it has no folder. Their
            contents are not read.
        """
        files = ModelFiles.from_folder(learner.folder) if learner.folder else None
        return cls(learner, files)


class TrialConfig(TypedDict):
    """The config of one Tune trial, which describes a fit of the sweep.

    Where fits are many, some that share a seed share a trial, and it describes the first of them.

    Attributes:
        dataset: The dataset's name.
        model: The learner's name.
        policy: The name of the rule that bought the labels.
        k: The labels per item, if the policy buys equally many for all.
        items: The size of the subset of items that is trained on, or "all".
        seed: The seed.
        fits: Each fit's key, and its name in the dashboard.
    """

    dataset: str
    model: str
    policy: str
    k: int | None
    items: int | str
    seed: int
    fits: list[tuple[str, str]]


@dataclass(eq=False)
class QueuedFit:
    """A job that has a worker train one fit, and score it for Tune.

    Attributes:
        key: The fit's key.
        learner_key: The key under which the mailbox has the learner's `ModelPayload`.
        fit: The rows, targets and recipe.
        is_test_row: A mask over the fit's held rows that marks the test items.
        test_counts: Test items × classes: all the human labels that those items have.
    """

    key: str
    learner_key: str
    fit: Fit
    is_test_row: np.ndarray
    test_counts: np.ndarray


@dataclass(frozen=True, eq=False)
class StateShard:
    """A job that has a worker run a learner's frozen layers over some rows.

    Attributes:
        key: The job's key.
        learner_key: The key under which the mailbox has the learner's `ModelPayload`.
        number: The shard's position among the learner's shards.
        rows: The items' positions in the learner's data.
    """

    key: str
    learner_key: str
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
        "started",
        "done",
        "failed",
        "states",
        "stage",
        "notice",
        "fatal",
        "step",
        "checkpoint",
        "model",
    ]
    key: str = ""
    value: Any = None
