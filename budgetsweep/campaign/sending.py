"""This module makes a round's project and tasks in Label Studio, and none of them twice.

A server goes on with a request after a gateway has timed out or the command was killed. So each
request that creates something is first recorded in the round, and no command sends another until
its outcome shows on the server, or it is so old that it must have been lost.
"""

import logging
import shlex
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetsweep.campaign.entries import PendingRequest, Project, Round
from budgetsweep.campaign.label_studio import LabelStudio, NoAnswerError
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.storage import open_campaign, read_log
from budgetsweep.campaign.task_forms import task_data
from budgetsweep.errors import BudgetsweepError
from budgetsweep.readers.matching import TOKEN_COLUMN

logger = logging.getLogger(__name__)

_LOST_AFTER_SECONDS = 300
"""A request whose outcome has not shown this long after it was sent is taken to be lost."""
_LONGEST_PAUSE_SECONDS = 10
_FOLDER_CHARACTERS_IN_TITLE = 26


def send_round(folder: Path, server: LabelStudio, position: int, remake: bool = False) -> str:
    """Create what is missing of a round's project and tasks, and record the round as sent.

    Only items that are waiting for labels get a task. Its overlap is left at the project's. If an
    earlier request may still be running, this waits for it, for up to five minutes.

    Args:
        folder: The campaign's folder.
        server: The server.
        position: The round's position in the log.
        remake: Whether a round that was sent in full gets a new project if its own is missing.

    Returns:
        The address of the project's page.

    Raises:
        BudgetsweepError: If the server fails, loses a request or refuses the token, or if the
            project is missing and is not to be made again.
    """
    sent: PendingRequest | None = None
    while True:
        _wait_for_pending(folder, server, position, sent)
        with open_campaign(folder, to_change=True) as transaction:
            log = transaction.log
            placed = log.rounds[position]
            if placed.pending:
                continue  # Another command has sent a request meanwhile.
            projects = server.find_projects(placed)
            if not projects and placed.is_sent and not remake:
                raise BudgetsweepError(describe_missing_project(log, placed, server))
            if not projects:
                _forget_users_of_another_server(log, server)
            missing = _missing_tasks(log, server, placed, projects)
            is_done = bool(projects) and not missing
            sent = PendingRequest(
                time.time(), missing[0][TOKEN_COLUMN] if projects and missing else ""
            )
            log.rounds = [
                replace(other, label_studio=server.url) if other.label_studio else other
                for other in log.rounds
            ]
            log.rounds[position] = replace(
                placed,
                label_studio=server.url,
                projects=projects,
                is_sent=is_done,
                pending=None if is_done else sent,
            )
            log.synced_exclusions = None
            transaction.commit(log)
        if is_done:
            return f"{server.url}/projects/{projects[0].id}/data"
        _send_request(folder, server, log, position, missing)


def send_outstanding(folder: Path, server: LabelStudio) -> list[str]:
    """Give each item that is waiting for labels a task, in the project of its latest round.

    That project is made if it is missing, also for a round that went out as a file.

    Args:
        folder: The campaign's folder.
        server: The server.

    Returns:
        A sentence for each such round, with its project's address.

    Raises:
        BudgetsweepError: If the server fails, loses a request or refuses the token.
    """
    log = read_log(folder)
    return [
        f"Round {placed.number}'s tasks are at {send_round(folder, server, position, remake=True)}"
        for position, placed in enumerate(log.rounds)
        if outstanding_of_round(log, placed)
    ]


def outstanding_of_round(log: CampaignLog, placed: Round) -> Counter[str]:
    """Count the outstanding labels of the items that a round was the last to order.

    Args:
        log: The campaign's log.
        placed: One of its rounds.

    Returns:
        Their number by item id, in the round's order. It is empty for a withdrawn round.
    """
    latest = {item.id: other for other in log.active_rounds for item in other.items}
    missing = log.outstanding()
    return +Counter({i.id: missing[i.id] for i in placed.items if latest.get(i.id) is placed})


def describe_missing_project(log: CampaignLog, placed: Round, server: LabelStudio) -> str:
    """Say that a round's project is not on the server, and how to go on.

    Args:
        log: The campaign's log.
        placed: The round.
        server: The server.

    Returns:
        The sentences of an error.
    """
    command = f"budgetsweep next {shlex.quote(str(log.folder))} --outstanding"
    if not placed.is_sent:
        cause = "Sending it was interrupted."
    elif placed.projects:
        cause = f"Project {placed.projects[0].id} was deleted, or this token cannot see it."
    else:
        cause = f"If it was renamed, put {placed.code} back into its title."
    return (
        f"Round {placed.number} has no project on {server.url}, and its outstanding labels are "
        f"{outstanding_of_round(log, placed).total():,}. {cause} `{command} --label-studio "
        f"{server.url}` makes a new project for them, and `{command} -o FILE` lists them."
    )


def _forget_users_of_another_server(log: CampaignLog, server: LabelStudio) -> None:
    """Drop the log's accounts whose numbers are other people's on a server that has no round yet.

    Where the server has an earlier round, another email under a number means a changed address.
    """
    if log.accounts and not any(server.find_projects(p) for p in log.rounds if p.is_sent):
        emails = {user.number: user.email for user in server.list_accounts()}
        log.accounts = [a for a in log.accounts if emails.get(a.number, a.email) == a.email]


def _missing_tasks(
    log: CampaignLog, server: LabelStudio, placed: Round, projects: list[Project]
) -> list[dict[str, Any]]:
    """Build the data of a task for each of a round's waiting items that these projects lack."""
    outstanding = outstanding_of_round(log, placed)
    waiting = [replace(i, labels=outstanding[i.id]) for i in placed.items if i.id in outstanding]
    present = {token for project in projects for token in server.list_tokens(project)}
    tasks = task_data(log.items, waiting).values()
    return [data for data in tasks if data[TOKEN_COLUMN] not in present]


def _send_request(
    folder: Path, server: LabelStudio, log: CampaignLog, position: int, tasks: list[dict[str, Any]]
) -> None:
    """Send a round's pending request, for its project or else for tasks, and record the answer.

    The request stays pending unless it gives a project or is refused.

    Args:
        folder: The campaign's folder.
        server: The server.
        log: The campaign's log, as it was committed with the request.
        position: The round's position in it.
        tasks: The data of the tasks that the round still lacks.

    Raises:
        BudgetsweepError: If the server refuses the request, or takes no connection.
    """
    placed = log.rounds[position]
    request = placed.pending
    assert request
    try:
        if not placed.projects:
            name = folder.resolve().name[:_FOLDER_CHARACTERS_IN_TITLE]
            overlaps = Counter(data["labels_to_buy"] for data in tasks)
            project = server.create_project(
                f"{name}, round {placed.number} {placed.code}",
                log.items,
                max(overlaps, key=overlaps.__getitem__, default=1),
                log.instructions,
            )
            _settle(folder, position, request, projects=[project], pending=None)
        elif import_id := server.import_batch(placed.projects[0], tasks):
            _settle(folder, position, request, pending=replace(request, import_id=import_id))
    except NoAnswerError:
        logger.warning("%s did not confirm a request, but may be carrying it out.", server.url)
    except BudgetsweepError:
        _settle(folder, position, request, pending=None)
        raise


def _wait_for_pending(
    folder: Path, server: LabelStudio, position: int, sent: PendingRequest | None
) -> None:
    """Wait until a round's pending request, if it has one, is carried out or lost, and clear it.

    Args:
        folder: The campaign's folder. It is not locked meanwhile.
        server: The server.
        position: The round's position in the log.
        sent: The request that this command sent last, if any.

    Raises:
        BudgetsweepError: If that very request is lost, so that a failing server is not asked for
            ever. Also if the server is still importing after five minutes.
    """
    placed = read_log(folder).rounds[position]
    if not (request := placed.pending):
        return
    pause = 1
    while True:
        is_overdue = abs(time.time() - request.sent_at) > _LOST_AFTER_SECONDS
        projects = server.find_projects(placed)
        is_running = not is_overdue and (bool(projects) or not request.task)
        if projects and request.import_id:
            is_running = server.is_importing(projects[0], request.import_id)
        has_arrived = bool(projects) and (
            not request.task or request.task in server.list_tokens(projects[0])
        )
        if has_arrived or not is_running:
            break
        if is_overdue:
            raise BudgetsweepError(
                f"{server.url} is still importing the tasks of round {placed.number}. Run this "
                "again later: nothing is done twice."
            )
        if pause == 1:
            logger.info("Waiting up to five minutes for Label Studio to finish the last request.")
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
    _settle(folder, position, request, pending=None)
    if not has_arrived and sent and sent.sent_at == request.sent_at:
        raise BudgetsweepError(
            f"{server.url} has not made the {'tasks' if request.task else 'project'} of round "
            f"{placed.number}. Check the server, and run this again: nothing is done twice."
        )


def _settle(folder: Path, position: int, request: PendingRequest, **changes: Any) -> None:
    """Store new values for fields of a round, unless `request` is no longer its pending one."""
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        if log.rounds[position].pending == request:
            log.rounds[position] = replace(log.rounds[position], **changes)
            transaction.commit(log)
