"""A task records what writers are asked for, so that `validate` can check their work against it."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.scoring.cues import split_words

TASK_FILE = "task.json"
NO_CLASS = "none of these"
"""The validators' answer for a sentence that fits no class."""


@dataclass(frozen=True)
class Task:
    """A writing task asks for one sentence per class about each of its premises.

    Attributes:
        condition: "baseline", "single-word" or "multi-word".
        meanings: For each class, how "Write a sentence that …" goes on.
        constraints: For each class, the words of which a sentence needs one. The lists are empty
            in the baseline condition.
        premises: The texts that writers start from, by id.
    """

    condition: str
    meanings: dict[str, str]
    constraints: dict[str, list[str]]
    premises: dict[str, str]

    @cached_property
    def id(self) -> str:
        """A short hash of the whole task, which every page carries to match its results."""
        # The letter keeps a spreadsheet from reading it as a number.
        return "t" + digest(asdict(self), list(self.meanings))[:12]

    def find_fault(self, premise_id: str, label: str, sentence: str) -> str | None:
        """Check one sentence against the rules. words.js makes the same checks while it is typed.

        Args:
            premise_id: The premise that it was written for.
            label: The class that it was written for.
            sentence: What was written.

        Returns:
            The first fault, or None if there is none: "empty" (it has no word), "lacks its required
            word" (none of the class's constraint words), "only the required word" (nothing but
            those), or "copies the premise" (word for word).
        """
        words = split_words(sentence)
        required_words = set(self.constraints[label])
        if not words:
            return "empty"
        if required_words and required_words.isdisjoint(words):
            return "lacks its required word"
        if required_words.issuperset(words):
            return "only the required word"
        if words == split_words(self.premises[premise_id]):
            return "copies the premise"
        return None

    @classmethod
    def load(cls, folder: Path) -> "Task":
        """Read a folder's task.json.

        Args:
            folder: A folder that `tasks` wrote.

        Returns:
            The task.

        Raises:
            InputError: If the file cannot be read, or no longer matches the id in it.
        """
        path = folder / TASK_FILE
        try:
            content = json.loads(path.read_bytes())
            recorded_id = content.pop("id")
            task = cls(**content)
            is_intact = task.id == recorded_id
        except OSError as error:
            raise InputError(
                f"{path} cannot be read: {error.strerror}. Name the folder that "
                "`budgetsweep artifacts tasks` wrote."
            ) from None
        except (ValueError, TypeError, KeyError, AttributeError):
            is_intact = False
        if not is_intact:
            raise InputError(
                f"{path} was changed or damaged. Restore it, or write it again into a new folder "
                "with the same `budgetsweep artifacts tasks` command."
            )
        return task
