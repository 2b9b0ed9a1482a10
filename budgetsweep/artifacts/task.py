"""What writers are asked for, kept beside the task's files so that `validate` can check it."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.scoring.cues import split_words

FILE = "task.json"
NO_CLASS = "none of these"
"""The validators' answer for a sentence that fits no class."""


@dataclass(frozen=True)
class Task:
    condition: str
    meanings: dict[str, str]
    """Class → how "a sentence that …" goes on for it."""
    constraints: dict[str, list[str]]
    """Class → the words of which a sentence needs one. Empty in the baseline condition."""
    premises: dict[str, str]
    """Id → text."""

    @cached_property
    def id(self) -> str:
        # The letter keeps a spreadsheet from reading it as a number.
        return "t" + digest(asdict(self), list(self.meanings))[:12]

    def fault(self, premise_id: str, label: str, sentence: str) -> str | None:
        """Why a sentence is not acceptable. words.js makes the same checks while it is typed."""
        used, required = split_words(sentence), set(self.constraints[label])
        if not used:
            return "empty"
        if required and required.isdisjoint(used):
            return "lacks its required word"
        if required.issuperset(used):
            return "only the required word"
        return "copies the premise" if used == split_words(self.premises[premise_id]) else None

    @classmethod
    def load(cls, folder: Path) -> "Task":
        path = folder / FILE
        try:
            content = json.loads(path.read_bytes())
            recorded = content.pop("id")
            task = cls(**content)
            intact = task.id == recorded
        except OSError as error:
            raise InputError(
                f"{path} cannot be read: {error.strerror}. Name the folder that "
                "`budgetsweep artifacts tasks` wrote."
            ) from None
        except (ValueError, TypeError, KeyError, AttributeError):
            intact = False
        if not intact:
            raise InputError(
                f"{path} was changed or damaged. Restore it, or write it again into a new folder "
                "with the same `budgetsweep artifacts tasks` command."
            )
        return task
