"""A job that has been submitted."""

import json
import logging
import sys
import time
from functools import cached_property
from typing import Any

from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.connection import folder_with_code
from budgetsweep.execution.ray.jobs import api, transfer
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)

JOB_FILE = "job.json"


class SubmittedJob:
    """An output's latest job. A folder's sweep is kept on the head, under `remote`, and fetched."""

    def __init__(self, store: Store, record: dict[str, Any]) -> None:
        self._store, self.record = store, record

    @classmethod
    def from_store(cls, store: Store) -> "SubmittedJob | None":
        record = store.read_json(JOB_FILE)
        return cls(store, record) if record else None

    @cached_property
    def client(self) -> Any:
        return api.connect(self.record["address"])

    def state(self) -> str | None:
        """None if the cluster is gone or has forgotten the job, which leaves what is stored."""
        try:
            return self.client.get_job_status(self.record["id"]).value
        except (InputError, OSError, RuntimeError) as error:
            log.warning("The job %s cannot be asked: %s", self.record["id"], error)
            return None

    def is_active(self) -> bool:
        return self.state() in api.ACTIVE_STATES

    def logs(self) -> str:
        return self.client.get_job_logs(self.record["id"])

    def stop(self) -> None:
        self.client.stop_job(self.record["id"])
        api.wait_for_job(self.client, self.record["id"])

    def prepare_for_next_run(self) -> None:
        """Make way for another run: refuse while this job lives, else bring its fits home."""
        if self.is_active():
            raise SweepError(
                f"The job {self.record['id']} is using {self._store.location}. Wait for it, or "
                "end it with `budgetsweep stop`."
            )
        self.fetch()

    def follow_logs(self) -> None:
        """Show the job's messages until it ends."""
        shown = 0
        while True:
            state = self.state()
            if state is None:
                raise SweepError("Contact with the job is lost. Try `budgetsweep status` later.")
            text = self.logs()
            sys.stderr.write(text[shown:])
            shown = len(text)
            if state not in api.ACTIVE_STATES:
                return
            time.sleep(1)

    def fetch(self) -> None:
        """Bring a folder up to date with the head."""
        state = self.state() if self._store.folder and not self.record.get("fetched") else None
        if state is None:
            return
        transfer.download(self._ask, self._store)
        self._store.manifest = Store(self._store.location).manifest
        if state not in api.ACTIVE_STATES:
            self.record["fetched"] = True
            self._store.write_json(JOB_FILE, self.record)

    def files_on_head(self) -> dict[str, int]:
        return transfer.listing(self._ask)

    def _ask(self, pieces: list[transfer.Piece]) -> str:
        with folder_with_code() as folder:
            (folder / "pieces.json").write_text(json.dumps(pieces))
            fetcher = api.submit_job(self.client, f"fetch {self.record['remote']}", folder, "fetch")
        api.wait_for_job(self.client, fetcher)
        printed = self.client.get_job_logs(fetcher)
        self.client.delete_job(fetcher)
        return printed
