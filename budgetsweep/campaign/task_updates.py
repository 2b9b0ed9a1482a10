"""Label Studio's tasks are kept open for just the labels that a campaign is waiting for.

A task's *overlap* is the number of annotators that it takes. No annotation is ever deleted, so an
excluded person's place is given out again by raising the overlap.
"""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from budgetsweep.campaign.fetching import RoundTasks, download_rounds, fetched_labels, is_answer
from budgetsweep.campaign.label_studio import LabelStudio, Task
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.sending import describe_missing_project, outstanding_of_round
from budgetsweep.campaign.storage import open_campaign, read_log
from budgetsweep.data.spelling import hashed_name
from budgetsweep.errors import BudgetsweepError
from budgetsweep.progress import Progress
from budgetsweep.readers.deliveries import Label
from budgetsweep.scoring.wording import format_count

logger = logging.getLogger(__name__)


def outstanding_in_label_studio(log: CampaignLog) -> Counter[str]:
    """Count the outstanding labels of the items that have been sent to Label Studio.

    Args:
        log: The campaign's log.

    Returns:
        Their number by item id.
    """
    sent = {item.id for placed in log.rounds if placed.label_studio for item in placed.items}
    missing = log.outstanding() if sent else {}
    return Counter({item: labels for item, labels in missing.items() if item in sent})


def update_if_behind(folder: Path, log: CampaignLog, awaited: Counter[str] | None) -> list[str]:
    """Update the tasks after a command that did not need the server, if they may be out of date.

    They may be if the exclusions or the outstanding labels changed, or an update is unfinished.

    Args:
        folder: The campaign's folder.
        log: Its log, as the command has committed it.
        awaited: What `outstanding_in_label_studio` gave before the command, or None if unknown.

    Returns:
        Notes for the user. If there is no token or the server fails, one says so.
    """
    if not log.label_studio:
        return []
    has_changed = awaited is not None and awaited != outstanding_in_label_studio(log)
    if not has_changed and log.synced_exclusions == sorted(log.all_excluded):
        return []
    try:
        _record_sync(folder, None)
        return catch_up(folder, LabelStudio(log.label_studio))
    except BudgetsweepError as error:
        return [_describe_failure(error)]


def update_after_exclusion(folder: Path) -> None:
    """Update the tasks if a command has changed the exclusions, and log the notes as warnings.

    Args:
        folder: The campaign's folder.
    """
    for note in update_if_behind(folder, read_log(folder), None):
        logger.warning("%s", note)


def catch_up(folder: Path, server: LabelStudio) -> list[str]:
    """Download a campaign's tasks, and update them. No answer is taken in.

    Args:
        folder: The campaign's folder. The projects' ids and the users' emails are stored in it.
        server: The server.

    Returns:
        Notes on what was changed, and on projects and tasks that are missing.

    Raises:
        BudgetsweepError: If the server fails or refuses the token.
    """
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        downloaded = download_rounds(log, server)
        transaction.commit(log)
    notes = _update(folder, server, log, downloaded)
    return notes + describe_missing_projects(log, server, downloaded)


def update_tasks(
    folder: Path, server: LabelStudio, log: CampaignLog, downloaded: list[RoundTasks]
) -> list[str]:
    """Update tasks that have just been downloaded, without failing the command that did so.

    Args:
        folder: The campaign's folder, which must not be locked.
        server: The server.
        log: The campaign's log, as it has been committed.
        downloaded: The tasks of its rounds.

    Returns:
        Notes on what was changed and on missing tasks, or one that says that the server failed.
    """
    try:
        return _update(folder, server, log, downloaded)
    except BudgetsweepError as error:
        return [_describe_failure(error)]


def describe_missing_projects(
    log: CampaignLog, server: LabelStudio, downloaded: list[RoundTasks]
) -> list[str]:
    """Name the rounds that have labels outstanding and no project.

    Args:
        log: The campaign's log.
        server: The server.
        downloaded: What it has of the log's rounds.

    Returns:
        A message for each, with the ways to go on.
    """
    rounds = [log.rounds[entry.position] for entry in downloaded if not entry.projects]
    return [
        describe_missing_project(log, placed, server)
        for placed in rounds
        if outstanding_of_round(log, placed)
    ]


def _update(
    folder: Path, server: LabelStudio, log: CampaignLog, downloaded: list[RoundTasks]
) -> list[str]:
    """Delete untouched copies of tasks, set every overlap, and record that the server is in step.

    Of an item's tasks in a round, the one with the most annotations stays open. The others are
    closed if they have an annotation or a draft. Tasks that someone else added are left alone.
    The arguments and the notes are those of `update_tasks`, but the server's errors are raised.
    """
    places = _open_places(log, downloaded)
    copies, changes, without_task = [], [], 0
    for entry in downloaded:
        for item, tasks in entry.tasks_of_item.items():
            free = places[entry.position, item]
            without_task += bool(entry.projects and free and not tasks)
            for rank, task in enumerate(sorted(tasks, key=_most_worked_on_first)):
                if rank and not (task["annotations"] or task.get("drafts")):
                    copies.append(task)
                elif _needs_change(task, 0 if rank else free):
                    changes.append((task, 0 if rank else free))

    deleted = 0
    if copies or changes:
        _record_sync(folder, None)
        with Progress("Updating tasks", len(copies) + len(changes), "tasks") as progress:
            progress.begin(0)
            for task in copies:
                deleted += server.delete_if_untouched(task)
                progress.advance(1)
            for task, free in changes:
                server.set_overlap(task, _places_taken(task) + free, is_labeled=not free)
                progress.advance(1)
    _record_sync(folder, sorted(log.all_excluded))

    counts = {
        "Unanswered copies of tasks that were deleted": deleted,
        "Tasks that are open again": sum(bool(f and t["is_labeled"]) for t, f in changes),
        "Tasks that were closed": sum(not (f or t["is_labeled"]) for t, f in changes),
    }
    notes = [f"Label Studio: {words}: {count:,}." for words, count in counts.items() if count]
    if without_task:
        notes.append(
            f"Label Studio has no task for {format_count(without_task, 'item')} with labels "
            f"outstanding. `next --outstanding --label-studio {server.url}` adds them."
        )
    return notes


def _open_places(log: CampaignLog, downloaded: list[RoundTasks]) -> Counter[tuple[int, str]]:
    """Work out how many more answers each task may take.

    An item may take its outstanding labels, less the answers that are on the server and not in the
    log, such as held ones. An earlier round's task gets those that this round lacks, and the task
    of the item's latest round the rest. A withdrawn round gets none.

    Returns:
        The number by the round's position in the log and the item's id.
    """
    left = log.outstanding() - _answers_not_taken_in(log, downloaded)
    received, excluded = log.received_labels(), log.all_excluded
    latest = {item.id: placed for placed in log.active_rounds for item in placed.items}
    places = Counter[tuple[int, str]]()
    for entry in downloaded:
        placed = log.rounds[entry.position]
        for item in [] if placed.is_withdrawn else placed.items:
            free, tasks = left[item.id], entry.tasks_of_item[item.id]
            if free and latest[item.id] is not placed:
                people = set(map(hashed_name, _people_who_answered(log, tasks)))
                undelivered = item.labels - item.labels_delivered(received[item.id])
                lost = max(len(people & excluded), undelivered) if tasks else 0
                free = max(min(free, lost, item.labels - len(people - excluded)), 0)
            places[entry.position, item.id] = free
            left[item.id] -= free
    return places


def _answers_not_taken_in(log: CampaignLog, downloaded: list[RoundTasks]) -> Counter[str]:
    """Count by item the people, other than excluded ones, whose answer is only on the server."""
    answers = {
        Label(item, 0, person)
        for entry in downloaded
        for item, tasks in entry.tasks_of_item.items()
        for person in _people_who_answered(log, tasks)
    }
    people = {label.annotator for label in answers}
    counted = {name for name in people if name and hashed_name(name) not in log.all_excluded}
    replay = log.replay
    unseen = Counter(
        a.item for a in answers if a.annotator in counted and not replay.has_answered(a)
    )
    # One account that a whole firm shares has its answers stored without a name.
    return unseen - Counter({label.item for label in fetched_labels(log) if not label.annotator})


def _people_who_answered(log: CampaignLog, tasks: list[Task]) -> set[str]:
    """Return the users who gave a label on any of some tasks. Only with tags can one be empty."""
    return {
        annotation["completed_by"]
        for task in tasks
        for annotation in task["annotations"]
        if is_answer(annotation) and (annotation.get("result") or log.pilot.tags)
    }


def _places_taken(task: Task) -> int:
    """Count how much of a task's overlap is used up, as the server does.

    It finishes a task by the users who did not skip it. It also stops offering one by the
    annotations that are neither skips nor ground truth, of which one user may have several.
    """
    annotations: list[dict[str, Any]] = task["annotations"]
    users = {entry["completed_by"] for entry in annotations if not entry.get("was_cancelled")}
    return max(len(users), sum(map(is_answer, annotations)))


def _needs_change(task: Task, free: int) -> bool:
    """Say whether a task does not take just `free` more answers as it is."""
    if not free:
        return not task["is_labeled"] or task["overlap"] > _places_taken(task)
    return task["is_labeled"] or task["overlap"] != _places_taken(task) + free


def _most_worked_on_first(task: Task) -> tuple[int, int]:
    """Return the key that sorts tasks by falling numbers of annotations, and then of drafts."""
    return -len(task["annotations"]), -len(task.get("drafts") or ())


def _record_sync(folder: Path, exclusions: list[str] | None) -> None:
    """Store the exclusions that the tasks are in step with, or None if they may be out of step."""
    with open_campaign(folder, to_change=True) as transaction:
        log = transaction.log
        if log.synced_exclusions != exclusions:
            log.synced_exclusions = exclusions
            transaction.commit(log)


def _describe_failure(error: BudgetsweepError) -> str:
    """Write the note on an update of the tasks that failed with this error."""
    cause = str(error).partition(". ")[0].removesuffix(".")
    return (
        "This is recorded, but Label Studio's tasks were not opened or closed to match. "
        f"{cause}. The next `receive` or `next --label-studio` catches up."
    )
