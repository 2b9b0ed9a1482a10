"""`tasks` sets up a writing task in one of the three conditions of Han, Kim and Oh (2020)."""

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from budgetsweep import folders
from budgetsweep.artifacts.forms import make_upload_files
from budgetsweep.artifacts.premises import PremiseSource, read_premises
from budgetsweep.artifacts.task import NO_CLASS, TASK_FILE, Task
from budgetsweep.artifacts.vocabulary import expand_per_class, words
from budgetsweep.console import show_progress_messages
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.loading import load
from budgetsweep.readers.names import NLI
from budgetsweep.readers.reading import log_reading

log = logging.getLogger(__name__)

WORDS_BY_CONDITION = {"baseline": 0, "single-word": 1, "multi-word": 5}
"""How many constraint words a writer may choose from, by default."""
_NLI_MEANINGS = {
    "entailment": "must be true if the text is true",
    "neutral": "might or might not be true if the text is true",
    "contradiction": "cannot be true if the text is true",
}
_WORD_OPTIONS = ("field", "min_count", "stop_words")
"""The options of `tasks` that go to `words`. The others go to `load`."""


def tasks(
    premises: PremiseSource,
    output: str | os.PathLike[str],
    *,
    baseline: Any = None,
    condition: str = "multi-word",
    choose_from: int | Mapping[str, int] | None = None,
    meanings: Mapping[str, str] | None = None,
    premise_column: str | None = None,
    sample: int | None = None,
    per_hit: int = 1,
    **options: Any,
) -> Task:
    """Write the files for a crowd task that asks for a sentence per class about each premise.

    Outside the baseline condition, each sentence must include a constraint word: one that writers
    have so far avoided for its class. There are files for MTurk and for Label Studio.

    Args:
        premises: The texts that writers start from: a .txt file with one on each line, a table, a
            dataset or a list.
        output: The folder for the files.
        baseline: Data that was written freely, as anything that `load` takes. It gives the classes
            and the constraint words. Only the baseline condition can do without it.
        condition: "baseline" requires no word, "single-word" one, and "multi-word" one of five.
        choose_from: Another number of constraint words, for all classes or by class.
        meanings: For each class, how "Write a sentence that …" goes on. The three NLI classes have
            defaults.
        premise_column: The column or field of `premises` that holds the texts.
        sample: How many of the premises to use. They are the same ones in every condition.
        per_hit: The premises on one MTurk page.
        **options: `field`, `min_count` and `stop_words` as for `words`, and options for loading
            `baseline`. Without a baseline, `classes` replaces the three NLI classes.

    Returns:
        The task, which is also in the folder's task.json.

    Raises:
        InputError: If an option cannot be used, or the folder holds another task.

    Examples:
        >>> import budgetsweep as bs
        >>> task = bs.artifacts.tasks(["A dog runs."], "round2", baseline="demo")
        >>> len(task.constraints["entailment"])
        5
        >>> sorted(path.name for path in Path("round2").glob("mturk.*"))
        ['mturk.csv', 'mturk.html']
    """
    show_progress_messages()
    if condition not in WORDS_BY_CONDITION:
        raise InputError(
            f'"{condition}" is not a condition. Use one of {", ".join(WORDS_BY_CONDITION)}.'
        )
    if per_hit < 1:
        raise InputError("--per-hit should be 1 or more.")
    premise_by_id = _choose_premises(read_premises(premises, premise_column), sample)
    constraints = _choose_constraint_words(baseline, condition, choose_from, options)
    class_meanings = _complete_meanings(list(constraints), meanings or {})
    task = Task(condition, class_meanings, constraints, premise_by_id)

    folder = Path(output)
    items = [
        {"premise_id": premise_id, "premise": text} for premise_id, text in premise_by_id.items()
    ]
    files = {TASK_FILE: folders.json_bytes({"id": task.id, **asdict(task)})}
    files |= make_upload_files("writing", task, items, per_hit)
    folders.prepare_folder(folder, files, marker=TASK_FILE, key="condition")
    # Work that is under way can only be checked against the task that was published.
    if (folder / TASK_FILE).exists() and Task.load(folder).id != task.id:
        raise InputError(f"{folder} holds another task. Choose a new folder, or remove that one.")
    folders.write_files(folder, files)
    return task


def _choose_premises(texts: list[str], sample: int | None) -> dict[str, str]:
    """Give the texts that writers start from their ids, and perhaps keep only a sample.

    Args:
        texts: The premises.
        sample: How many to keep, or None for all. Those with the lowest ids are kept, so it is
            always the same ones.

    Returns:
        The texts by id, which is "p" and a hash of the text.

    Raises:
        InputError: If `sample` is below 1 or above the number of distinct texts.
    """
    premise_by_id = {"p" + digest(text)[:12]: text for text in texts}
    if sample is None:
        return premise_by_id
    if not 1 <= sample <= len(premise_by_id):
        raise InputError(
            f"--sample {sample}: use 1 to the {len(premise_by_id):,} premises there are."
        )
    return dict(sorted(premise_by_id.items())[:sample])


def _choose_constraint_words(
    baseline: Any,
    condition: str,
    choose_from: int | Mapping[str, int] | None,
    options: dict[str, Any],
) -> dict[str, list[str]]:
    """Choose for each class the words of which a writer's sentence must include one.

    They are the frequent words that the class avoids most in freely written data. A warning is
    logged for a class that gets fewer than were wanted.

    Args:
        baseline: That data, as anything that `load` takes, or None.
        condition: "baseline" for no words, "single-word" for one, or "multi-word" for five.
        choose_from: Another number of words, for all classes or by class, or None.
        options: `field`, `min_count` and `stop_words` for `words`, and options for `load`.

    Returns:
        The words by class, as empty lists in the baseline condition. Without data, the classes are
        `options["classes"]`, or else the three of NLI.

    Raises:
        InputError: If the baseline condition is given `choose_from`, another has no data, the data
            is multiple choice, or a class gets no word.
    """
    if condition == "baseline" and choose_from is not None:
        raise InputError("The baseline condition has no words to choose from. Use multi-word.")
    if baseline is None:
        if condition != "baseline":
            raise InputError(
                f"The {condition} condition takes its words from data that was written freely. "
                "Name it with --baseline, or collect it first with --condition baseline."
            )
        return {name: [] for name in options.get("classes") or NLI}
    word_options = {name: value for name, value in options.items() if name in _WORD_OPTIONS}
    reading = {name: value for name, value in options.items() if name not in _WORD_OPTIONS}
    data = load(baseline, **reading)
    log_reading(data)
    if data.choices:
        raise InputError(
            f"{data.name} is multiple choice, but writers are asked for a sentence per class. "
            "Give a baseline with a row for each option, labelled right or wrong."
        )
    if condition == "baseline":
        return {name: [] for name in data.classes}
    default_count = WORDS_BY_CONDITION[condition]
    setting = default_count if choose_from is None else choose_from
    wanted_by_class = expand_per_class(setting, data.classes, default_count, "--choose-from")
    vocabulary = words(data, choose_from=wanted_by_class, **word_options)
    if not all(vocabulary.constraints.values()):
        raise InputError(f"{data.name}: {' '.join(vocabulary.notes)}")
    for note in vocabulary.notes:
        log.warning("%s", note)
    return vocabulary.constraints


def _complete_meanings(classes: list[str], given: Mapping[str, str]) -> dict[str, str]:
    """Return how "Write a sentence that …" goes on for each class.

    That is the given text, or else the default for an NLI class, or else, with a warning, 'belongs
    to the class "NAME"'.

    Args:
        classes: The classes' names.
        given: The user's endings, by class. "*" stands for the classes that are not named.

    Raises:
        InputError: If there are fewer than two classes, one is called "none of these", or `given`
            names an unknown class.
    """
    if len(classes) < 2 or NO_CLASS in map(fold, classes):
        raise InputError(
            f'A task needs two classes or more, and none may be called "{NO_CLASS}". Name them '
            "with --classes, or rename them with --label-map."
        )
    meanings = expand_per_class(given, classes, "", "--meaning")
    for name in classes:
        meaning = " ".join(meanings[name].split()).rstrip(".")
        if not meaning:
            meaning = _NLI_MEANINGS.get(fold(name), "")
        if not meaning:
            meaning = f'belongs to the class "{name}"'
            log.warning('Writers will not know what "%s" means. Say it with --meaning.', name)
        meanings[name] = meaning
    return meanings
