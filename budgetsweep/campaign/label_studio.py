"""A round as a project in Label Studio, and its answers as a delivery."""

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


class LabelStudio:
    """A project is found by a digest in its title, so no call depends on an earlier one's end."""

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
        with self._calling():
            self._client: Any = label_studio_sdk.LabelStudio(
                base_url=self._url, api_key=key, timeout=300
            )
            self._client.users.whoami()

    def send_round(self, folder: Path, items: Annotations, placed: Round) -> str:
        """Makes what is missing of the project, and returns its address."""
        row_of, fields = {name: row for row, name in enumerate(items.ids)}, _fields(items)
        tasks = {}
        for entry in placed.items:
            texts = [own[row_of[entry.id]] for own in items.texts.values()]
            own = {TOKEN_COLUMN: item_token(entry.id, texts), "labels_to_buy": entry.labels}
            tasks[own[TOKEN_COLUMN]] = dict(zip(fields, texts, strict=True)) | own
        usual = Counter(entry.labels for entry in placed.items).most_common(1)[0][0]
        with open_campaign(folder, to_change=True) as transaction, self._calling():
            projects, job = self._client.projects, folder.resolve().name[:26]
            project = (
                self._project(placed)
                or projects.create(
                    title=f"{job}, round {placed.number} {placed.code}",
                    label_config=labeling_config(items),
                    maximum_annotations=usual,
                ).id
            )
            there = {task["data"].get(TOKEN_COLUMN) for task in self._tasks(project)}
            new = [{"data": data} for name, data in tasks.items() if name not in there]
            for start in range(0, len(new), _TASKS_PER_REQUEST):
                projects.import_tasks(project, request=new[start : start + _TASKS_PER_REQUEST])
            # An import ignores a task's own overlap.
            depths = {t["id"]: t["data"].get("labels_to_buy", usual) for t in self._tasks(project)}
            others = [number for number, depth in depths.items() if depth != usual]
            with Progress("Making tasks", len(depths), "tasks") as progress:
                progress.begin(len(depths) - len(others))
                for done, number in enumerate(others, len(depths) - len(others) + 1):
                    self._client.tasks.update(str(number), overlap=depths[number])
                    progress.advance_to(done)
            log = transaction.log
            log.rounds[:] = [replace(r, is_sent=True) if r == placed else r for r in log.rounds]
            transaction.commit(log)
        return f"{self._url}/projects/{project}/data"

    def fetch_answers(self, placed: Round) -> Table | None:
        """As its JSON export reads. None if nobody has answered."""
        with self._calling():
            project = self._project(placed)
            tasks = self._tasks(project) if project else []
        answered = [t for t in tasks if any(not a.get("was_cancelled") for a in t["annotations"])]
        return (
            records.read(json.dumps(answered), f"Label Studio's project {project}")
            if answered
            else None
        )

    def _project(self, placed: Round) -> int | None:
        found = self._client.projects.list(title=placed.code)
        return min((own.id for own in found if placed.code in (own.title or "")), default=None)

    def _tasks(self, project: int) -> list[dict[str, Any]]:
        export = self._client.projects.exports.download_sync
        return json.loads(
            b"".join(
                export(
                    project, export_type="JSON", download_all_tasks=True, download_resources=False
                )
            )
        )

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """The SDK's errors may quote a request's headers, so their text is never shown."""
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
    view, fields = ElementTree.Element("View"), _fields(items)
    for field in fields:
        if len(fields) > 1:
            ElementTree.SubElement(view, "Header", value=field)
        ElementTree.SubElement(view, "Text", name=field, value=f"${field}")
    settings = {"name": QUESTION, "toName": fields[0], "choice": "single-radio", "required": "true"}
    settings |= {"choice": "multiple", "required": "false"} if items.tags else {}
    choices = ElementTree.SubElement(view, "Choices", settings)
    for name in items.outcomes:
        # A dollar would be read as a field's name.
        shown = (
            {"value": name.replace("$", "＄"), "alias": name} if "$" in name else {"value": name}
        )
        ElementTree.SubElement(choices, "Choice", shown)
    return ElementTree.tostring(view, encoding="unicode")


def _fields(items: Annotations) -> list[str]:
    taken = (QUESTION, "id", "data")
    return [
        name if re.fullmatch("[a-z][a-z0-9_]*", name) and name not in taken else f"text_{number}"
        for number, name in enumerate(items.texts, 1)
    ]
