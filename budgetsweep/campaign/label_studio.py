"""This module sends a round to Label Studio as a project, and fetches the answers."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from budgetsweep.campaign.entries import Round
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.progress import Progress
from budgetsweep.readers.files import records
from budgetsweep.readers.matching import TOKEN_COLUMN, item_token
from budgetsweep.readers.table import Table

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
QUESTION = "answer"
_TASKS_PER_REQUEST = 1_000
_FOLDER_CHARACTERS_IN_TITLE = 26


class LabelStudio:
    """A connection to a Label Studio server, on which each round of a campaign is a project.

    A project is found by the round's code in its title, so a call that failed half-way can simply
    be made again. The access token comes from the environment variable LABEL_STUDIO_API_KEY.

    Args:
        url: The server's address.

    Raises:
        InputError: If the address is malformed, the token is missing or refused, or the SDK is not
            installed.
        BudgetsweepError: If the server does not answer as Label Studio does.
    """

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise InputError(
                "--label-studio takes the server's address alone, as in http://localhost:8080."
            )
        if not (key := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise InputError(
                f"Set {TOKEN_VARIABLE} to your access token, from Account & Settings in Label "
                "Studio."
            )
        try:
            import label_studio_sdk
        except ImportError:
            raise InputError("Install its SDK: pip install 'budgetsweep[label-studio]'.") from None
        self._url = re.sub(r"/(projects(/.*)?)?$", "", url)
        with self._translate_errors():
            self._client: Any = label_studio_sdk.LabelStudio(
                base_url=self._url, api_key=key, timeout=300
            )
            self._client.users.whoami()

    def send_round(self, folder: Path, items: Annotations, placed: Round) -> str:
        """Create whatever is missing of a round's project and tasks, and record it as sent.

        A round is a list of items to be labelled, and each item becomes a task that asks for its
        number of annotators. The campaign is locked meanwhile. Calling this again duplicates
        nothing.

        Args:
            folder: The campaign's folder.
            items: A dataset that holds all of the round's items.
            placed: The round, which the campaign has recorded already.

        Returns:
            The address of the project's page.

        Raises:
            InputError: If the server refuses the token.
            BudgetsweepError: If the server fails or does not answer.
        """
        tasks = _task_data_by_token(items, placed)
        usual_labels = Counter(item.labels for item in placed.items).most_common(1)[0][0]
        with open_campaign(folder, to_change=True) as transaction, self._translate_errors():
            project = self._find_project(placed)
            if not project:
                name = folder.resolve().name[:_FOLDER_CHARACTERS_IN_TITLE]
                project = self._client.projects.create(
                    title=f"{name}, round {placed.number} {placed.code}",
                    label_config=labeling_config(items),
                    maximum_annotations=usual_labels,
                ).id
            self._import_missing_tasks(project, tasks)
            self._set_overlaps(project, usual_labels)
            log = transaction.log
            log.rounds[:] = [
                replace(entry, is_sent=True) if entry == placed else entry for entry in log.rounds
            ]
            transaction.commit(log)
        return f"{self._url}/projects/{project}/data"

    def fetch_answers(self, placed: Round) -> Table | None:
        """Download the tasks of a round that somebody has answered.

        Args:
            placed: The round, which is a list of items that was sent out as a project.

        Returns:
            The table that a JSON export of those tasks reads as. It is None if the project is
            missing, or no task has an annotation that was not cancelled.

        Raises:
            InputError: If the server refuses the token.
            BudgetsweepError: If the server fails or does not answer.
        """
        with self._translate_errors():
            project = self._find_project(placed)
            tasks = self._download_tasks(project) if project else []
        answered = [
            task
            for task in tasks
            if any(not annotation.get("was_cancelled") for annotation in task["annotations"])
        ]
        if not answered:
            return None
        return records.read(json.dumps(answered), f"Label Studio's project {project}")

    def _find_project(self, placed: Round) -> int | None:
        """Look on the server for the project of a round, which is a list of items sent for labels.

        Args:
            placed: The round, whose `code` is a hash that its project's title contains.

        Returns:
            The lowest id of a project with that code in its title, or None if there is none.
        """
        projects = self._client.projects.list(title=placed.code)
        ids = [project.id for project in projects if placed.code in (project.title or "")]
        return min(ids, default=None)

    def _download_tasks(self, project: int) -> list[dict[str, Any]]:
        """Download all of a project's tasks with their annotations, unanswered ones included.

        Args:
            project: The project's id.

        Returns:
            The tasks of its JSON export, each with `id`, `data` and `annotations`.
        """
        chunks = self._client.projects.exports.download_sync(
            project, export_type="JSON", download_all_tasks=True, download_resources=False
        )
        return json.loads(b"".join(chunks))

    def _import_missing_tasks(self, project: int, tasks: dict[str, dict[str, Any]]) -> None:
        """Upload the tasks that a project does not have yet, 1,000 at a time.

        Args:
            project: The project's id.
            tasks: Each task's data, by its `budgetsweep_id`, which is how one that is there is
                known.
        """
        present = {task["data"].get(TOKEN_COLUMN) for task in self._download_tasks(project)}
        missing = [{"data": data} for token, data in tasks.items() if token not in present]
        for start in range(0, len(missing), _TASKS_PER_REQUEST):
            batch = missing[start : start + _TASKS_PER_REQUEST]
            self._client.projects.import_tasks(project, request=batch)

    def _set_overlaps(self, project: int, usual_labels: int) -> None:
        """Set how many annotators a task gets, wherever that is not the project's usual number.

        Label Studio calls that number a task's overlap, and ignores it in an import. So each such
        task is updated on the server to its `labels_to_buy`, with a request of its own.

        Args:
            project: The project's id.
            usual_labels: The number of annotators that the project gives a task by default.
        """
        overlaps = {
            task["id"]: task["data"].get("labels_to_buy", usual_labels)
            for task in self._download_tasks(project)
        }
        unusual = [task_id for task_id, overlap in overlaps.items() if overlap != usual_labels]
        ready = len(overlaps) - len(unusual)
        with Progress("Making tasks", len(overlaps), "tasks") as progress:
            progress.begin(ready)
            for done, task_id in enumerate(unusual, ready + 1):
                self._client.tasks.update(str(task_id), overlap=overlaps[task_id])
                progress.advance_to(done)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn the SDK's errors into ours, without their text, which may quote the access token.

        It wraps a `with` block.

        Raises:
            InputError: If the server answers with status 401 or 403.
            BudgetsweepError: If it answers with another error, with invalid JSON, or not at all.
        """
        import httpx
        from label_studio_sdk.core.api_error import ApiError

        try:
            yield
        except ApiError as error:
            if error.status_code in (401, 403):
                raise InputError(
                    f"{self._url} refuses the token. Check {TOKEN_VARIABLE}."
                ) from None
            raise BudgetsweepError(
                f"{self._url} answered with status {error.status_code}. Check that it is Label "
                "Studio's address, and run this again: nothing is done twice."
            ) from None
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            raise BudgetsweepError(
                f"{self._url} does not answer as Label Studio does ({type(error).__name__}). Run "
                "this again once it is up: nothing is done twice."
            ) from None


def labeling_config(items: Annotations) -> str:
    """Build the form that Label Studio shows to annotators.

    Args:
        items: The dataset, for its text fields and its classes or tags.

    Returns:
        The XML of the labeling interface: the texts, and then radio buttons or, for tags, boxes.
    """
    view = ElementTree.Element("View")
    fields = _task_field_names(items)
    for field in fields:
        if len(fields) > 1:
            ElementTree.SubElement(view, "Header", value=field)
        ElementTree.SubElement(view, "Text", name=field, value=f"${field}")
    settings = {"name": QUESTION, "toName": fields[0], "choice": "single-radio", "required": "true"}
    if items.tags:
        settings |= {"choice": "multiple", "required": "false"}
    choices = ElementTree.SubElement(view, "Choices", settings)
    for name in items.outcomes:
        attributes = {"value": name}
        if "$" in name:  # A dollar would be read as the start of a field's name.
            attributes = {"value": name.replace("$", "＄"), "alias": name}
        ElementTree.SubElement(choices, "Choice", attributes)
    return ElementTree.tostring(view, encoding="unicode")


def _task_data_by_token(items: Annotations, placed: Round) -> dict[str, dict[str, Any]]:
    """Build the data of a Label Studio task for each item that a round orders.

    Args:
        items: A dataset that holds those items' texts.
        placed: The round.

    Returns:
        For each item's token (a hash of its id and texts), a dict of its text fields, that token as
        `budgetsweep_id`, and `labels_to_buy`.
    """
    row_of = {item_id: row for row, item_id in enumerate(items.ids)}
    fields = _task_field_names(items)
    tasks = {}
    for item in placed.items:
        texts = [column[row_of[item.id]] for column in items.texts.values()]
        token = item_token(item.id, texts)
        bookkeeping = {TOKEN_COLUMN: token, "labels_to_buy": item.labels}
        tasks[token] = dict(zip(fields, texts, strict=True)) | bookkeeping
    return tasks


def _task_field_names(items: Annotations) -> list[str]:
    """Name a dataset's text fields for Label Studio, in their order.

    A name stays if it is a lower-case letter followed by such letters, digits or underscores, and
    is not "answer", "id" or "data". Any other becomes text_N, where N is its position from 1.
    """
    reserved = (QUESTION, "id", "data")
    return [
        name if re.fullmatch("[a-z][a-z0-9_]*", name) and name not in reserved else f"text_{number}"
        for number, name in enumerate(items.texts, 1)
    ]
