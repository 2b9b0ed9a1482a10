"""`validate`: from what writers and validators handed in to a clean dataset and its bill."""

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
from budgetsweep.artifacts.corpus import CLEAN_DATASET
from budgetsweep.artifacts.effort import SUMMARY, effort
from budgetsweep.artifacts.forms import upload_files
from budgetsweep.artifacts.screening import Sentence, check, vote
from budgetsweep.artifacts.submissions import Files, Submission, read_submissions
from budgetsweep.artifacts.task import Task
from budgetsweep.errors import InputError

log = logging.getLogger(__name__)

MIN_VOTES = 3
_UPLOADS = ("mturk.csv", "mturk.html", "label-studio.json", "label-studio.xml")


def validate(
    folder: str | os.PathLike[str],
    written: Files,
    *,
    votes: Files | None = None,
    min_votes: int = MIN_VOTES,
    per_hit: int = 1,
    pay: float | None = None,
    vote_pay: float | None = None,
    fee: float = 0.0,
) -> dict[str, Any]:
    """Check the sentences of the task in `folder`, and return what it writes to summary.json.

    Without `votes`, it writes the task for validators. With them, it writes dataset.jsonl.
    `pay` and `vote_pay` are per submission, in place of MTurk's reward; `fee` is the platform's
    share on top, such as 0.2.
    """
    if min(min_votes, per_hit) < 1:
        raise InputError("--min-votes and --per-hit should be 1 or more.")
    if not all(0 <= amount < math.inf for amount in (pay or 0, vote_pay or 0)) or not 0 <= fee <= 1:
        raise InputError("Pay should be 0 or more, and --fee a share from 0 to 1, such as 0.2.")
    folder = Path(folder)
    task = Task.load(folder)
    pages, repeated = read_submissions(written, task, "premise_id", pay)
    sentences = check(task, pages)
    passed = [sentence for sentence in sentences if not sentence.removed]
    files: dict[str, bytes | None] = {"checked.jsonl": _dataset(passed)}
    ballots: list[Submission] = []
    ignored, valid = Counter[str](), None
    if votes is None:
        if (folder / CLEAN_DATASET).exists():  # it would not match the new summary
            log.warning("%s is removed. Add --votes to write it again.", folder / CLEAN_DATASET)
        files |= {CLEAN_DATASET: None} | _validation_task(task, passed, per_hit)
    else:
        ballots, again = read_submissions(votes, task, "item_id", vote_pay)
        repeated += again
        ignored = vote(task, sentences, ballots, min_votes)
        valid = [sentence for sentence in sentences if not sentence.removed]
        files[CLEAN_DATASET] = _dataset(valid)

    count = None if valid is None else len(valid)
    writing = [(one, len([*one.slots("premise_id")]) * len(task.meanings)) for one in pages]
    voting = [(one, len([*one.slots("item_id")])) for one in ballots]
    total = effort(writing + voting, count, fee)
    kept = Counter(sentence.label for sentence in (passed if valid is None else valid))
    summary = {
        "condition": task.condition,
        "written": len(sentences),
        "passed_checks": len(passed),
        "valid": count,
        "label_totals": {name: kept[name] for name in task.meanings},
        "removed": dict(Counter(s.removed for s in sentences if s.removed).most_common()),
        "votes_ignored": dict(ignored.most_common()),
        "repeated_submissions": repeated,
        "writing": effort(writing, count, fee),
        "validation": effort(voting, count, fee) if ballots else None,
        "total": {key: value for key, value in total.items() if "per_item" not in key},
        "feedback": [text for one in pages if (text := one.answers.get("feedback"))],
    }
    removed = [
        (s.removed, s.source.id, s.premise, s.hypothesis, s.label) for s in sentences if s.removed
    ]
    columns = ["reason", "submission", "premise", "hypothesis", "label"]
    files["removed.csv"] = folders.csv_bytes(pd.DataFrame(removed, columns=columns))
    files[SUMMARY] = folders.json_bytes(summary)
    folders.prepare_folder(folder, files, marker=SUMMARY, key="passed_checks")
    folders.write_files(folder, files)
    return summary


def _dataset(sentences: Sequence[Sentence]) -> bytes:
    """JSON Lines, since a CSV that is safe in a spreadsheet would change some sentences."""
    records = (
        {"premise": s.premise, "hypothesis": s.hypothesis, "label": s.label} for s in sentences
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def _validation_task(task: Task, passed: list[Sentence], per_hit: int) -> dict[str, bytes | None]:
    distinct = {sentence.id: sentence for sentence in passed}
    # In the order of their hashes, since the order of writing would give the class away.
    items = [
        {"item_id": key, "premise": distinct[key].premise, "hypothesis": distinct[key].hypothesis}
        for key in sorted(distinct)
    ]
    files = upload_files("validation", task, items, per_hit) if items else {}
    return {f"validation/{name}": files.get(name) for name in _UPLOADS}
