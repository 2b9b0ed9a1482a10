"""This module matches a model's classification head to the data's classes, without torch."""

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
    """A head says how a model's outputs become scores for the data's classes.

    The names of its fields are hashed into the keys of stored fits, so they must not change.

    Attributes:
        classes: The names of the classes, or of the tags.
        multiple_choice: Whether the classes are options that the model scores one at a time.
        fresh: Whether the head starts from random weights.
        outputs: For each class, the number of the model's output that scores it.
        multi_label: Whether the classes are tags. A fit then has a no and a yes column for each.
    """

    classes: tuple[str, ...]
    multiple_choice: bool
    fresh: bool
    outputs: tuple[int, ...]
    multi_label: bool = False

    @classmethod
    def new(cls, data: Annotations) -> "Head":
        """Describe an untrained head for a dataset.

        Args:
            data: The dataset.

        Returns:
            A fresh head with an output for each class or tag, in the data's order.
        """
        return cls(
            classes=data.outcomes,
            multiple_choice=bool(data.choices),
            fresh=True,
            outputs=tuple(range(len(data.outcomes))),
            multi_label=bool(data.tags),
        )


def match_head(
    checkpoint: Checkpoint,
    classes: tuple[str, ...],
    multiple_choice: bool,
    setting: Sequence[str] | str | None = None,
) -> Head:
    """Match the data's classes to the outputs of a checkpoint's trained head, by name.

    Args:
        checkpoint: The model.
        classes: The data's classes.
        multiple_choice: Whether the task is multiple choice, whose head has a single output.
        setting: The config's `models.head`: the classes in the order of the checkpoint's outputs,
            "new" for a fresh head, or None to match them by name. A list that does not fit the data
            is ignored.

    Returns:
        The trained head, or a fresh one if that was asked for or the checkpoint has none for this
        kind of task. One with another number of outputs is kept if each class is named among them,
        and is otherwise replaced with a fresh one, which is logged.

    Raises:
        InputError: If the head has an output for each class, but their names do not say which.

    Examples:
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> checkpoint = find_checkpoint("encoder")
        >>> list(checkpoint.config["id2label"].values())
        ['contradiction', 'entailment', 'neutral']
        >>> match_head(checkpoint, ("Entailment", "Neutral", "Contradiction"), False).outputs
        (1, 2, 0)
    """
    suffix = "ForMultipleChoice" if multiple_choice else "ForSequenceClassification"
    architectures = checkpoint.config.get("architectures") or []
    is_trained = any(name.endswith(suffix) for name in architectures)
    in_order = tuple(range(len(classes)))
    if not is_trained or setting == "new":
        return Head(classes, multiple_choice, fresh=True, outputs=in_order)
    if multiple_choice:
        return Head(classes, multiple_choice, fresh=False, outputs=in_order)

    labels = checkpoint.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    output_names = [str(labels[index]) for index in sorted(labels, key=int)]
    # A listed order is meant for the dataset whose classes it lists. Others still match by name.
    for names in (setting or [], output_names):
        outputs = _class_positions(classes, names)
        if outputs is not None and len(names) == len(output_names):
            return Head(classes, multiple_choice=False, fresh=False, outputs=outputs)
    if len(output_names) != len(classes):
        log.info(
            "%s has a head for %d other classes, so a new one is trained.",
            checkpoint.name,
            len(output_names),
        )
        return Head(classes, multiple_choice=False, fresh=True, outputs=in_order)
    raise InputError(
        f"{checkpoint.name} has a trained head whose outputs are called {', '.join(output_names)}, "
        f"which does not say which of {', '.join(classes)} each one is. List the classes in the "
        "order of the outputs, as in "
        f"models: {{path: {checkpoint.name}, head: [{', '.join(classes)}]}}, "
        "or set head: new to train a fresh one."
    )


def _class_positions(classes: Sequence[str], names: Sequence[str]) -> tuple[int, ...] | None:
    """Find each class among the names of a model's outputs.

    Case is ignored, and a run of spaces and underscores counts as one space.

    Args:
        classes: The data's classes.
        names: The outputs' names in order, which may include others.

    Returns:
        Each class's position in `names`, or None unless each is there exactly once.
    """
    wanted = [_normalize_class_name(name) for name in classes]
    available = [_normalize_class_name(name) for name in names]
    if any(available.count(name) != 1 for name in wanted):
        return None
    return tuple(available.index(name) for name in wanted)


def _normalize_class_name(name: str) -> str:
    """Return a name stripped and in lower case, with a space per run of spaces and underscores."""
    return re.sub(r"[\s_]+", " ", name.strip().casefold())
