"""`tasks`: a writing task in one of the three conditions of Han, Kim and Oh (2020)."""

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from budgetsweep import folders
from budgetsweep.artifacts.forms import upload_files
from budgetsweep.artifacts.premises import Premises, read_premises
from budgetsweep.artifacts.task import FILE, NO_CLASS, Task
from budgetsweep.artifacts.vocabulary import by_class, words
from budgetsweep.console import show_progress_messages
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.loading import load
from budgetsweep.readers.names import NLI
from budgetsweep.readers.reading import log_reading

log = logging.getLogger(__name__)

CONDITIONS = {"baseline": 0, "single-word": 1, "multi-word": 5}
"""Condition → the words that a writer may choose from."""
_MEANINGS = {
    "entailment": "must be true if the text is true",
    "neutral": "might or might not be true if the text is true",
    "contradiction": "cannot be true if the text is true",
}


def tasks(
    premises: Premises,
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
    """Write upload files for MTurk and Label Studio, which ask for a sentence per class.

    Constraint words come from `baseline`; `choose_from` and `options` are as for `words`.
    `meanings` is class → how "Write a sentence that …" goes on. `sample` takes that many of the
    premises, the same ones in every condition.
    """
    show_progress_messages()
    if condition not in CONDITIONS:
        raise InputError(f'"{condition}" is not a condition. Use one of {", ".join(CONDITIONS)}.')
    if per_hit < 1:
        raise InputError("--per-hit should be 1 or more.")
    texts = {"p" + digest(text)[:12]: text for text in read_premises(premises, premise_column)}
    if sample is not None:
        if not 1 <= sample <= len(texts):
            raise InputError(f"--sample {sample}: use 1 to the {len(texts):,} premises there are.")
        texts = dict(sorted(texts.items())[:sample])
    constraints = _constraints(baseline, condition, choose_from, options)
    task = Task(condition, _meanings(list(constraints), meanings or {}), constraints, texts)

    folder = Path(output)
    items = [{"premise_id": key, "premise": text} for key, text in texts.items()]
    files = {FILE: folders.json_bytes({"id": task.id, **asdict(task)})}
    files |= upload_files("writing", task, items, per_hit)
    folders.prepare_folder(folder, files, marker=FILE, key="condition")
    # Work that is under way can only be checked against the task that was published.
    if (folder / FILE).exists() and Task.load(folder).id != task.id:
        raise InputError(f"{folder} holds another task. Choose a new folder, or remove that one.")
    folders.write_files(folder, files)
    return task


def _constraints(
    baseline: Any, condition: str, choose_from: Any, options: dict[str, Any]
) -> dict[str, list[str]]:
    if condition == "baseline" and choose_from is not None:
        raise InputError("The baseline condition has no words to choose from. Use multi-word.")
    if baseline is None:
        if condition != "baseline":
            raise InputError(
                f"The {condition} condition takes its words from data that was written freely. "
                "Name it with --baseline, or collect it first with --condition baseline."
            )
        return {name: [] for name in options.get("classes") or NLI}
    own = {key: options.pop(key) for key in ("field", "min_count", "stop_words") if key in options}
    log_reading(data := load(baseline, **options))
    if data.choices:
        raise InputError(
            f"{data.name} is multiple choice, but writers are asked for a sentence per class. "
            "Give a baseline with a row for each option, labelled right or wrong."
        )
    if condition == "baseline":
        return {name: [] for name in data.classes}
    wanted = CONDITIONS[condition] if choose_from is None else choose_from
    wanted = by_class(wanted, data.classes, CONDITIONS[condition], "--choose-from")
    found = words(data, choose_from=wanted, **own)
    if not all(found.constraints.values()):
        raise InputError(f"{data.name}: {' '.join(found.notes)}")
    for note in found.notes:
        log.warning("%s", note)
    return found.constraints


def _meanings(classes: list[str], given: Mapping[str, str]) -> dict[str, str]:
    if len(classes) < 2 or NO_CLASS in map(fold, classes):
        raise InputError(
            f'A task needs two classes or more, and none may be called "{NO_CLASS}". Name them '
            "with --classes, or rename them with --label-map."
        )
    meanings = by_class(given, classes, "", "--meaning")
    for name in classes:
        meanings[name] = " ".join(meanings[name].split()).rstrip(".") or _MEANINGS.get(
            fold(name), ""
        )
        if not meanings[name]:
            meanings[name] = f'belongs to the class "{name}"'
            log.warning('Writers will not know what "%s" means. Say it with --meaning.', name)
    return meanings
