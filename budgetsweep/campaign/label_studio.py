"""This module makes the requests to a Label Studio server.

It uses only calls that the Community and Enterprise editions share. Their exports differ, and lack
each task's overlap, so tasks are read from the list of tasks.
"""

import html
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from budgetsweep.campaign.entries import Account, Project, Round
from budgetsweep.campaign.instructions import describe_task
from budgetsweep.campaign.task_forms import labeling_config
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.readers.matching import TOKEN_COLUMN

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_TASKS_PER_REQUEST = 1_000
_TASKS_PER_PAGE = 250
_TIMEOUT_SECONDS = 120
_NO_RETRY = {"max_retries": 0}
"""The SDK repeats a request after a gateway's timeout, though the server may carry it out."""
_TASK_FIELDS = ("id", "data", "overlap", "is_labeled", "annotations", "drafts")
_ANNOTATION_FIELDS = ("result", "completed_by", "was_cancelled", "ground_truth")

Task = dict[str, Any]
"""A task as the server lists it, with the `_TASK_FIELDS`."""


class NoAnswerError(BudgetsweepError):
    """A request got a server's or a gateway's error, or no answer. It may still be carried out."""


class LabelStudio:
    """A connection to a Label Studio server, on which each round of a campaign is a project.

    The access token comes from the environment variable LABEL_STUDIO_API_KEY. Every method can
    raise the errors below, and none repeats a request that creates something.

    Args:
        url: The server's address, or that of one of its projects.

    Attributes:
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
            raise InputError("Label Studio needs its SDK: pip install label-studio-sdk") from None
        self.url = re.sub(r"/(projects(/.*)?)?$", "", url)
        with self._translate_errors():
            self._client: Any = label_studio_sdk.LabelStudio(
                base_url=self.url, api_key=key, timeout=_TIMEOUT_SECONDS
            )
            self._client.users.whoami()

    def find_projects(self, placed: Round) -> list[Project]:
        """Look for a round's project by its stored id, and else by the code in its title.

        Args:
            placed: The round.

        Returns:
            Its project followed by any copies, which a repeated request leaves, or an empty list.
            Of several with the code, the one with the most annotations, then tasks, comes first.
        """
        with self._translate_errors():
            if stored := [project for project in placed.projects if self._exists(project)]:
                return stored
            listed = self._client.projects.list(title=placed.code)
            titled = [project for project in listed if placed.code in (project.title or "")]
        titled.sort(key=lambda p: (-(p.total_annotations_number or 0), -(p.task_number or 0), p.id))
        return list(map(_as_project, titled))

    def create_project(
        self, title: str, items: Annotations, overlap: int, instructions: str
    ) -> Project:
        """Make a project without tasks.

        Args:
            title: Its title, of 50 characters at most.
            items: The dataset whose texts and classes its form is for.
            overlap: The number of annotators that a new task gets.
            instructions: What annotators are shown before they start, as plain text, or "".

        Returns:
            The project.
        """
        task = html.escape(describe_task(instructions, items))
        page = f'<pre style="white-space: pre-wrap">{task}</pre>'
        with self._translate_errors():
            created = self._client.projects.create(
                title=title,
                label_config=labeling_config(items),
                maximum_annotations=overlap,
                expert_instruction=page if instructions else "",
                show_instruction=bool(instructions),
                request_options=_NO_RETRY,
            )
        return _as_project(created)

    def import_batch(self, project: Project, tasks: list[dict[str, Any]]) -> int | None:
        """Upload the first 1,000 of some tasks. The server makes all of those or none.

        Args:
            project: The project that gets them.
            tasks: Each task's data.

        Returns:
            The import's number if the server does it in the background, as Enterprise does. It is
            None if the tasks are there already.
        """
        batch = [{"data": data} for data in tasks[:_TASKS_PER_REQUEST]]
        with self._translate_errors():
            answer = self._client.projects.import_tasks(
                project.id, request=batch, request_options=_NO_RETRY
            )
        return answer.dict(by_alias=True).get("import")

    def is_importing(self, project: Project, import_id: int) -> bool:
        """Ask whether an import in the background is still waiting or running.

        Args:
            project: Its project.
            import_id: The number that `import_batch` returned.

        Returns:
            False once it has completed or failed.
        """
        with self._translate_errors():
            status = self._client.tasks.create_many_status(project.id, import_id).status
        return status in ("created", "in_progress")

    def list_tokens(self, project: Project) -> set[str]:
        """Find out which items a project has tasks for.

        Args:
            project: The project.

        Returns:
            The `budgetsweep_id` of its tasks.
        """
        return set(map(token_of, self._list_tasks(project, ["id", "data"], "task_only")))

    def list_tasks(self, project: Project) -> list[Task]:
        """Download all of a project's tasks with their annotations.

        Args:
            project: The project.

        Returns:
            The tasks, by id. An annotation's `completed_by` is its user's number, as text.
        """
        # The server applies the one list of fields to tasks and to their annotations.
        tasks = self._list_tasks(project, [*_TASK_FIELDS, *_ANNOTATION_FIELDS], "all")
        for task in tasks:
            for annotation in task["annotations"]:
                user = annotation.get("completed_by")
                number = user.get("id") if isinstance(user, dict) else user
                annotation["completed_by"] = str(number or "")
        return tasks

    def set_overlap(self, task: Task, overlap: int, is_labeled: bool) -> None:
        """Set how many annotators a task gets, and whether it is offered to any more.

        The server does not derive the second from the first until someone next submits an answer.

        Args:
            task: The task.
            overlap: The number of annotators, those who have answered included.
            is_labeled: Whether it is finished.
        """
        with self._translate_errors():
            self._client.tasks.update(str(task["id"]), overlap=overlap, is_labeled=is_labeled)

    def delete_if_untouched(self, task: Task) -> bool:
        """Delete a task, unless it has gained an annotation since it was listed.

        Args:
            task: The task.

        Returns:
            Whether it was deleted.
        """
        with self._translate_errors():
            if self._client.tasks.get(str(task["id"])).annotations:
                return False
            self._client.tasks.delete(str(task["id"]))
        return True

    def list_accounts(self) -> list[Account]:
        """List the organization's users.

        Returns:
            Those who have an email. It is empty if the token's role may not list them.
        """
        try:
            with self._translate_errors():
                users = self._client.users.list()
        except InputError:
            return []
        return [as_account(user.dict()) for user in users if user.email]

    def _exists(self, project: Project) -> bool:
        """Say whether the token can see a project with this id, which was made at the same time."""
        from label_studio_sdk.core.api_error import ApiError

        try:
            return _as_project(self._client.projects.get(project.id)) == project
        except ApiError as error:
            if error.status_code in (403, 404):
                return False
            raise

    def _list_tasks(self, project: Project, include: list[str], fields: str) -> list[Task]:
        """Page through a project's tasks, and return the `include` fields of each once, by id.

        `fields` is "all" to have annotations looked up, and else "task_only".
        """
        with self._translate_errors():
            listed = self._client.tasks.list(
                project=project.id,
                fields=fields,
                include=",".join(include),
                page_size=_TASKS_PER_PAGE,
                resolve_uri=False,
            )
            tasks = {task.id: task.model_dump(include=set(_TASK_FIELDS)) for task in listed}
        return [tasks[task_id] for task_id in sorted(tasks)]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn the SDK's errors into ours, without their text, which may quote the access token.

        It wraps a `with` block.

        Raises:
            InputError: If the server answers with status 401 or 403.
            NoAnswerError: If it answers with status 408, 500 or above, with invalid JSON, or not
                in full.
            BudgetsweepError: If it answers with another error, or takes no connection.
        """
        import httpx
        from label_studio_sdk.core.api_error import ApiError

        try:
            yield
        except ApiError as error:
            if error.status_code in (401, 403):
                raise InputError(f"{self.url} refuses the token. Check {TOKEN_VARIABLE}.") from None
            is_refusal = error.status_code != 408 and (error.status_code or 500) < 500
            raise (BudgetsweepError if is_refusal else NoAnswerError)(
                f"{self.url} answered with status {error.status_code}. Check that it is Label "
                "Studio's address, and run this again: nothing is done twice."
            ) from None
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            is_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise (BudgetsweepError if is_unsent else NoAnswerError)(
                f"{self.url} does not answer as Label Studio does ({type(error).__name__}). Run "
                "this again once it is up: nothing is done twice."
            ) from None


def as_account(user: dict[str, Any]) -> Account:
    """Read Label Studio's record of a user.

    Args:
        user: The record, with `id`, `email`, and perhaps `first_name` and `last_name`.

    Returns:
        The account.
    """
    name = f"{user.get('first_name') or ''} {user.get('last_name') or ''}"
    return Account(str(user["id"]), str(user["email"]), name.strip())


def token_of(task: Task) -> str:
    """Read which item a task is about.

    Args:
        task: A task from the server.

    Returns:
        Its `budgetsweep_id`, or "" for a task that someone else has added.
    """
    return str(task["data"].get(TOKEN_COLUMN, ""))


def _as_project(project: Any) -> Project:
    """Keep the id and the time of creation of the SDK's record of a project."""
    return Project(project.id, int(project.created_at.timestamp()))
