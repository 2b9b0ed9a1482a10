"""`validate` turns what writers and validators handed in into a clean dataset and its bill."""

import json
import logging
import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from budgetsweep import folders
from budgetsweep.artifacts.datasets import CLEAN_DATASET_FILE
from budgetsweep.artifacts.effort import SUMMARY_FILE, summarise_effort
from budgetsweep.artifacts.forms import make_upload_files
from budgetsweep.artifacts.screening import Sentence, apply_votes, check_sentences
from budgetsweep.artifacts.submissions import ResultFiles, Submission, read_submissions
from budgetsweep.artifacts.task import Task
from budgetsweep.errors import InputError

log = logging.getLogger(__name__)

MIN_VOTES = 3
_VALIDATION_TASK_FILES = ("mturk.csv", "mturk.html", "label-studio.json", "label-studio.xml")


def validate(
    folder: str | os.PathLike[str],
    written: ResultFiles,
    *,
    votes: ResultFiles | None = None,
    min_votes: int = MIN_VOTES,
    per_hit: int = 1,
    pay: float | None = None,
    vote_pay: float | None = None,
    fee: float = 0.0,
) -> dict[str, Any]:
    """Check the sentences that came back for a writing task, and count the votes on them.

    Call it twice. Without `votes`, it writes a task for validators to `validation/` in the folder,
    and removes any earlier dataset.jsonl. With their votes, it writes the sentences that a majority
    confirms to dataset.jsonl. Both calls write checked.jsonl, removed.csv and summary.json, over
    any earlier ones.

    Args:
        folder: The folder that `tasks` wrote.
        written: The writers' results: MTurk's batch results or Label Studio's JSON export, in one
            file or several.
        votes: The validators' results, in the same formats.
        min_votes: The fewest votes with which a sentence can be kept.
        per_hit: The sentences on one MTurk page of the validators' task.
        pay: The pay for a writer's submission, in place of MTurk's reward.
        vote_pay: The pay for a validator's submission, in place of MTurk's reward.
        fee: The platform's share on top of the pay, such as 0.2.

    Returns:
        The contents of summary.json: how many sentences were written, passed and removed for each
        reason, and what writing and validation took in time and money.

    Raises:
        InputError: If an option is out of range, or the results are not this task's.

    Examples:
        >>> import budgetsweep as bs
        >>> task = bs.artifacts.tasks(["A dog runs."], "round1", condition="baseline")
        >>> results = pd.read_csv("round1/mturk.csv").add_prefix("Input.")
        >>> results["Answer.sentence_1_1"] = "An animal moves."
        >>> results["Answer.sentence_1_2"] = "A dog chases a ball."
        >>> results["Answer.sentence_1_3"] = "A dog runs!"
        >>> results.to_csv("written.csv", index=False)
        >>> summary = bs.artifacts.validate("round1", "written.csv")
        >>> summary["passed_checks"], summary["removed"]
        (2, {'copies the premise': 1})
    """
    if min(min_votes, per_hit) < 1:
        raise InputError("--min-votes and --per-hit should be 1 or more.")
    is_pay_valid = all(amount is None or 0 <= amount < math.inf for amount in (pay, vote_pay))
    if not is_pay_valid or not 0 <= fee <= 1:
        raise InputError("Pay should be 0 or more, and --fee a share from 0 to 1, such as 0.2.")
    folder = Path(folder)
    task = Task.load(folder)
    writer_pages, repeated_submissions = read_submissions(written, task, "premise_id", pay)
    sentences = check_sentences(task, writer_pages)
    passed = _not_removed(sentences)
    files: dict[str, bytes | None] = {"checked.jsonl": _dataset_jsonl(passed)}

    validator_pages: list[Submission] = []
    ignored_votes: Counter[str] = Counter()
    valid_items = None
    if votes is None:
        stale_dataset = folder / CLEAN_DATASET_FILE  # It would not match the new summary.
        if stale_dataset.exists():
            log.warning("%s is removed. Add --votes to write it again.", stale_dataset)
        files[CLEAN_DATASET_FILE] = None
        files |= _make_validation_task(task, passed, per_hit)
    else:
        validator_pages, repeated_votes = read_submissions(votes, task, "item_id", vote_pay)
        repeated_submissions += repeated_votes
        ignored_votes = apply_votes(task, sentences, validator_pages, min_votes)
        valid = _not_removed(sentences)
        valid_items = len(valid)
        files[CLEAN_DATASET_FILE] = _dataset_jsonl(valid)

    label_totals = Counter(sentence.label for sentence in _not_removed(sentences))
    removed = [sentence for sentence in sentences if sentence.removal_reason]
    summary = {
        "condition": task.condition,
        "written": len(sentences),
        "passed_checks": len(passed),
        "valid": valid_items,
        "label_totals": {name: label_totals[name] for name in task.meanings},
        "removed": dict(Counter(sentence.removal_reason for sentence in removed).most_common()),
        "votes_ignored": dict(ignored_votes.most_common()),
        "repeated_submissions": repeated_submissions,
        **_summarise_rounds(task, writer_pages, validator_pages, valid_items, fee),
        "feedback": [
            page.answers["feedback"] for page in writer_pages if page.answers.get("feedback")
        ],
    }
    files["removed.csv"] = _removed_csv(removed)
    files[SUMMARY_FILE] = folders.json_bytes(summary)
    folders.prepare_folder(folder, files, marker=SUMMARY_FILE, key="passed_checks")
    folders.write_files(folder, files)
    return summary


def _not_removed(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return the sentences that have no reason to be removed so far."""
    return [sentence for sentence in sentences if not sentence.removal_reason]


def _summarise_rounds(
    task: Task,
    writer_pages: list[Submission],
    validator_pages: list[Submission],
    valid_items: int | None,
    fee: float,
) -> dict[str, Any]:
    """Add up the time and the pay of writing the sentences, of voting on them, and of both.

    Args:
        task: The writing task. Each premise counts as one item for each of its classes.
        writer_pages: The pages that the writers handed in.
        validator_pages: Those of the validators, which are none before the vote.
        valid_items: How many sentences the vote confirmed, or None before it.
        fee: The platform's share on top of the pay, such as 0.2.

    Returns:
        The figures of `summarise_effort` under "writing", "validation" (None without such pages)
        and "total". The total has figures per valid item, but none per item.
    """
    writing = [
        (page, len(list(page.used_slots("premise_id"))) * len(task.meanings))
        for page in writer_pages
    ]
    voting = [(page, len(list(page.used_slots("item_id")))) for page in validator_pages]
    total = summarise_effort(writing + voting, valid_items, fee)
    return {
        "writing": summarise_effort(writing, valid_items, fee),
        "validation": summarise_effort(voting, valid_items, fee) if voting else None,
        # A written sentence and a vote are different items, so they have no joint figure.
        "total": {name: value for name, value in total.items() if "per_item" not in name},
    }


def _dataset_jsonl(sentences: Sequence[Sentence]) -> bytes:
    """Return the sentences as JSON Lines in UTF-8, each with its premise, hypothesis and label.

    It is not CSV, since a CSV file that is safe in a spreadsheet would change some sentences.
    """
    records = (
        {"premise": sentence.premise, "hypothesis": sentence.hypothesis, "label": sentence.label}
        for sentence in sentences
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def _removed_csv(removed: Sequence[Sentence]) -> bytes:
    """Return the bytes of removed.csv, with a row for each sentence that was removed.

    Its columns are the reason, the id of the submission, the premise, the hypothesis and the label.
    """
    rows = [
        (
            sentence.removal_reason,
            sentence.submission.id,
            sentence.premise,
            sentence.hypothesis,
            sentence.label,
        )
        for sentence in removed
    ]
    columns = ["reason", "submission", "premise", "hypothesis", "label"]
    return folders.csv_bytes(pd.DataFrame(rows, columns=columns))


def _make_validation_task(
    task: Task, passed: list[Sentence], per_hit: int
) -> dict[str, bytes | None]:
    """Build the files under validation/ that ask for votes on the sentences that passed.

    Nothing is written here.

    Args:
        task: The writing task, which has the classes.
        passed: The sentences that passed the task's rules. Each distinct one is listed once, in the
            order of their hashes.
        per_hit: The sentences on one MTurk page.

    Returns:
        The content of the four files for MTurk and Label Studio, by path. Without any sentence,
        each content is None, which tells `write_files` to remove an earlier file.
    """
    sentence_by_id = {sentence.id: sentence for sentence in passed}
    # They go in the order of their hashes, since the order of writing would give the class away.
    items = [
        {"item_id": sentence.id, "premise": sentence.premise, "hypothesis": sentence.hypothesis}
        for sentence in sorted(sentence_by_id.values(), key=lambda sentence: sentence.id)
    ]
    files = make_upload_files("validation", task, items, per_hit) if items else {}
    return {f"validation/{name}": files.get(name) for name in _VALIDATION_TASK_FILES}
