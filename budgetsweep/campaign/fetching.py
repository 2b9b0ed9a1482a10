"""This module downloads the tasks of a campaign's rounds from Label Studio, with their answers."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from budgetsweep.campaign import accounts
from budgetsweep.campaign.entries import Project
from budgetsweep.campaign.label_studio import LabelStudio, Task, token_of
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.task_forms import task_data
from budgetsweep.readers.deliveries import Label
from budgetsweep.readers.files import records
from budgetsweep.readers.matching import TOKEN_COLUMN
from budgetsweep.readers.table import Table

_DELIVERY_NAME = "Label Studio's project"
"""How the name of a fetched delivery starts."""


@dataclass(frozen=True)
class RoundTasks:
    """What the server has of one round.

    Attributes:
        position: The round's position in the log.
        projects: Its project followed by any copies. It is empty if the project is missing.
        tasks: All of their tasks. An annotation's `completed_by` is an email where that is known.
        tasks_of_item: For each item's id, its tasks: usually one, but perhaps copies, or none.
    """

    position: int
    projects: list[Project]
    tasks: list[Task]
    tasks_of_item: dict[str, list[Task]]


@dataclass(frozen=True)
class FetchedAnswers:
    """The answers in Label Studio, ready to be read as deliveries.

    Attributes:
        tables: For each round that has any, the table that a JSON export of them reads as.
    """

    tables: list[Table]


def download_rounds(log: CampaignLog, server: LabelStudio) -> list[RoundTasks]:
    """Download the tasks of every round that was meant for Label Studio.

    Args:
        log: The campaign's log. It gains the projects' ids, and the accounts of those who answered.
        server: The server.

    Returns:
        An entry for each such round, in order. A withdrawn round has none if it was placed again
        with the same items, since the two then share a project.

    Raises:
        BudgetsweepError: If the server fails or refuses the token.
    """
    position_of_code = {
        placed.code: n for n, placed in enumerate(log.rounds) if placed.label_studio
    }
    items, downloaded = log.items, []
    for position in sorted(position_of_code.values()):
        placed = log.rounds[position]
        if projects := server.find_projects(placed):
            log.rounds[position] = replace(placed, projects=projects)
        tasks = [task for project in projects for task in server.list_tasks(project)]
        tasks_of_token = defaultdict(list)
        for task in tasks:
            tasks_of_token[token_of(task)].append(task)
        tasks_of_item = {
            item: tasks_of_token[data[TOKEN_COLUMN]]
            for item, data in task_data(items, placed.items).items()
        }
        downloaded.append(RoundTasks(position, projects, tasks, tasks_of_item))

    annotations = [a for entry in downloaded for task in entry.tasks for a in task["annotations"]]
    numbers = {annotation["completed_by"] for annotation in annotations}
    numbers |= {label.annotator for label in fetched_labels(log) if label.annotator.isdecimal()}
    if numbers:
        accounts.learn(log, [user for user in server.list_accounts() if user.number in numbers])
    emails = {account.number: account.email for account in log.accounts}
    for annotation in annotations:
        number = annotation["completed_by"]
        annotation["completed_by"] = emails.get(number, number)
    return downloaded


def collect_answers(downloaded: list[RoundTasks]) -> FetchedAnswers:
    """Gather the answers of the downloaded rounds.

    Where one person has answered several tasks about an item, only the last task's answer is kept.
    Otherwise each fetch would change that label to and fro.

    Args:
        downloaded: The rounds' tasks.

    Returns:
        A table for each round that has an answer, without the tasks that have none.
    """
    last_task = {
        (token_of(task), annotation["completed_by"]): task["id"]
        for entry in downloaded
        for task in entry.tasks
        for annotation in task["annotations"]
        if is_answer(annotation)
    }
    tables = []
    for entry in downloaded:
        answered = []
        for task in entry.tasks:
            token = token_of(task)
            annotations = [
                annotation
                for annotation in task["annotations"]
                if not (token and is_answer(annotation))
                or last_task[token, annotation["completed_by"]] == task["id"]
            ]
            if any(map(is_answer, annotations)):
                answered.append(
                    {"id": task["id"], "data": task["data"], "annotations": annotations}
                )
        if answered:
            name = f"{_DELIVERY_NAME} {entry.projects[0].id}"
            tables.append(records.read(json.dumps(answered), name))
    return FetchedAnswers(tables)


def fetched_labels(log: CampaignLog) -> list[Label]:
    """Gather the labels that were fetched from Label Studio, and not read from a file.

    Args:
        log: The campaign's log.

    Returns:
        Those of its accepted deliveries, with repeats.
    """
    deliveries = [stored.delivery for stored in log.accepted]
    fetched = [delivery for delivery in deliveries if delivery.name.startswith(_DELIVERY_NAME)]
    return [label for delivery in fetched for label in delivery.labels]


def is_answer(annotation: dict[str, Any]) -> bool:
    """Say whether an annotation is read as a label.

    Args:
        annotation: One of a task's annotations.

    Returns:
        False if its user skipped the task, or it is marked as ground truth.
    """
    return not (annotation.get("was_cancelled") or annotation.get("ground_truth"))
