"""These functions simulate crowd workers and their exports. None of it is a person's work."""

import csv
import json
import random

import pandas as pd

import budgetsweep as bs
from tests.campaign import vendor

NLI = ("entailment", "neutral", "contradiction")
PLANTED_WORD = "apparently"  # It gives the demo's contradictions away.


def cli(*words):
    """Run `budgetsweep artifacts` with these arguments, and return click's result."""
    return vendor.cli("artifacts", *words, status=None)


def pairs(rows, name="synthetic"):
    """Load rows of (premise, hypothesis, label) as a dataset."""
    return bs.load(pd.DataFrame(rows, columns=["premise", "hypothesis", "label"]), name=name)


def synthetic(name="synthetic", premises=100, cue=0.0, seed=0):
    """Make balanced pairs of random words, of which the share `cue` ends in its class's name."""
    rng = random.Random(seed)
    rows = []
    for number in range(premises):
        for label in NLI:
            words = [f"w{rng.randrange(60)}" for _ in range(6)]
            if rng.random() < cue:
                words.append(label)
            rows.append((f"premise {number} of seed {seed}", " ".join(words), label))
    return pairs(rows, name)


def hits(folder):
    """Read a task folder's MTurk batch, as a dictionary of inputs for each page."""
    with (folder / "mturk.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assignment(
    hit, answers, worker="simulated-writer", seconds=60, reward="$0.30", status="Approved"
):
    """Build the row of MTurk's batch results for one worker's answers to one page."""
    return {
        "HITId": f"simulated-{list(hit.values())[1]}",
        "Reward": reward,
        "AssignmentId": f"simulated-{worker}-{list(hit.values())[1]}",
        "WorkerId": worker,
        "AssignmentStatus": status,
        "WorkTimeInSeconds": seconds,
        **{f"Input.{name}": cell for name, cell in hit.items()},
        **{f"Answer.{name}": cell for name, cell in answers.items()},
    }


def save_batch(path, assignments):
    """Write assignments as MTurk's batch results, and return the path."""
    pd.DataFrame(assignments).to_csv(path, index=False, quoting=csv.QUOTE_ALL)
    return path


def save_export(path, tasks, annotate):
    """Write a Label Studio export, and return the path.

    `annotate` takes a task's data, and returns a list of (person, answers).
    """
    for number, task in enumerate(tasks):
        task["id"] = number
        task["annotations"] = [
            {
                "id": 100 * number + person,
                "completed_by": person,
                "lead_time": 30.0,
                "was_cancelled": not answers,
                "result": [
                    {
                        "from_name": name,
                        "value": {"choices" if "label" in name else "text": [value]},
                    }
                    for name, value in answers.items()
                ],
            }
            for person, answers in annotate(task["data"])
        ]
    path.write_text(json.dumps(tasks))
    return path
