"""This module matches a model's head to the data's classes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Head:
    """How a model's outputs become scores for the data's classes."""

    classes: tuple[str, ...]
    multiple_choice: bool
    fresh: bool
    """Whether the head starts from random weights."""
    outputs: tuple[int, ...]
    """For each class, the model's output that scores it."""
    multi_label: bool = False
    """If so the classes are tags, and a fit has a no and a yes for each."""

    @classmethod
    def new(cls, data: Annotations) -> "Head":
        return cls(
            data.outcomes,
            bool(data.choices),
            True,
            tuple(range(len(data.outcomes))),
            bool(data.tags),
        )


def match_head(
    checkpoint: Checkpoint,
    classes: tuple[str, ...],
    multiple_choice: bool,
    setting: Sequence[str] | str | None = None,
) -> Head:
    """Match classes to a trained head by name. `given` is the config's `head`."""
    kind = "ForMultipleChoice" if multiple_choice else "ForSequenceClassification"
    trained = any(name.endswith(kind) for name in checkpoint.config.get("architectures") or [])
    in_order = tuple(range(len(classes)))
    if not trained or setting == "new" or multiple_choice:
        return Head(classes, multiple_choice, not trained or setting == "new", in_order)

    labels = checkpoint.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    own = [str(labels[index]) for index in sorted(labels, key=int)]
    wanted = [_plain(name) for name in classes]
    # A given order is for the dataset whose classes it lists; others still match by name.
    for names in (setting or [], own):
        plain = [_plain(name) for name in names]
        if len(names) == len(own) and all(plain.count(name) == 1 for name in wanted):
            return Head(classes, False, False, tuple(plain.index(name) for name in wanted))
    if len(own) != len(classes):
        log.info(
            "%s has a head for %d other classes, so a new one is trained.",
            checkpoint.name,
            len(own),
        )
        return Head(classes, False, True, in_order)
    raise InputError(
        f"{checkpoint.name} has a trained head whose outputs are called {', '.join(own)}, which "
        f"does not say which of {', '.join(classes)} each one is. List the classes in the order "
        f"of the outputs, as in models: {{path: {checkpoint.name}, head: [{', '.join(classes)}]}}, "
        "or set head: new to train a fresh one."
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().casefold())
