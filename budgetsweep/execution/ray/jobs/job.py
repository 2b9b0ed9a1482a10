"""This module follows and stops a sweep that was submitted as a Ray job, and fetches its files."""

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
    """The latest Ray job that was submitted for an output.

    A job cannot write to a folder on the user's machine. It keeps such an output on the cluster's
    head, and `fetch` copies it back.

    Args:
        store: The output.
        record: The contents of its `job.json`: the cluster's "address", the job's "id", "remote"
            (the name of the output's folder on the head) and, once all is copied, "fetched".
    """

    def __init__(self, store: Store, record: dict[str, Any]) -> None:
        self._store = store
        self.record = record

    @classmethod
    def from_store(cls, store: Store) -> "SubmittedJob | None":
        """Read an output's record of its latest job, without contacting the cluster.

        Args:
            store: The sweep's output, whose job.json is read.

        Returns:
            The job, or None if none was submitted.
        """
        record = store.read_json(JOB_FILE)
        return cls(store, record) if record else None

    @cached_property
    def client(self) -> Any:
        """Ray's `JobSubmissionClient` for the job's cluster, which connects on first use."""
        return api.connect(self.record["address"])

    def state(self) -> str | None:
        """Ask the cluster for the job's status.

        Returns:
            Ray's word for it, such as "RUNNING". It is None, after a warning, if the cluster is
            gone or has forgotten the job, and callers then go by what is stored.
        """
        try:
            return self.client.get_job_status(self.record["id"]).value
        except (InputError, OSError, RuntimeError) as error:
            log.warning("The job %s cannot be asked: %s", self.record["id"], error)
            return None

    def is_active(self) -> bool:
        """Ask the cluster whether the job is still going.

        Returns:
            True if it is pending or running. It is False, after a warning, if the cluster cannot be
            asked.
        """
        return self.state() in api.ACTIVE_STATES

    def logs(self) -> str:
        """Download the job's log.

        Returns:
            All that it has printed so far.
        """
        return self.client.get_job_logs(self.record["id"])

    def stop(self) -> None:
        """Stop the job, and wait until it has ended."""
        self.client.stop_job(self.record["id"])
        api.wait_for_job(self.client, self.record["id"])

    def prepare_for_next_run(self) -> None:
        """Check that the job has ended, and fetch its fits, so that another run can go on.

        A cluster that does not answer only causes a warning, and nothing is fetched.

        Raises:
            SweepError: If the job is still using the output.
        """
        if self.is_active():
            raise SweepError(
                f"The job {self.record['id']} is using {self._store.location}. Wait for it, or "
                "end it with `budgetsweep stop`."
            )
        self.fetch()

    def follow_logs(self) -> None:
        """Print the job's messages to standard error as they come, until it ends.

        Raises:
            SweepError: If the cluster stops answering.
        """
        shown_characters = 0
        while True:
            state = self.state()
            if state is None:
                raise SweepError("Contact with the job is lost. Try `budgetsweep status` later.")
            text = self.logs()
            sys.stderr.write(text[shown_characters:])
            shown_characters = len(text)
            if state not in api.ACTIVE_STATES:
                return
            time.sleep(1)

    def fetch(self) -> None:
        """Copy the job's new files from the cluster's head into the local output folder.

        The files with the run's state are overwritten, and the store's manifest is read again. If
        the job has ended, job.json records that it was fetched. It does nothing if the output is in
        an object store, the ended job has been fetched before, or the cluster does not answer.

        Raises:
            SweepError: If a request for files cannot be submitted, or brings none.
        """
        if not self._store.folder or self.record.get("fetched"):
            return
        state = self.state()
        if state is None:
            return
        transfer.download(self._run_fetch_job, self._store)
        self._store.manifest = Store(self._store.location).manifest
        if state not in api.ACTIVE_STATES:
            self.record["fetched"] = True
            self._store.write_json(JOB_FILE, self.record)

    def files_on_head(self) -> dict[str, int]:
        """Ask the cluster's head which fits and base models it has for this output.

        That runs a small Ray job. Base models are those fine-tuned on other data before the sweep.

        Returns:
            Each file's size in bytes, by its name within the output.
        """
        return transfer.list_files_on_head(self._run_fetch_job)

    def _run_fetch_job(self, pieces: list[transfer.FilePiece]) -> str:
        """Run a small Ray job that prints parts of the output's files on the head, then delete it.

        Args:
            pieces: Each part's file name, first byte and end. An empty list asks for the files with
                the run's state, and a listing of the trained files.

        Returns:
            The job's log, in which the parts are a zip archive in Base64.
        """
        with folder_with_code() as folder:
            (folder / "pieces.json").write_text(json.dumps(pieces))
            job_id = api.submit_job(self.client, f"fetch {self.record['remote']}", folder, "fetch")
        api.wait_for_job(self.client, job_id)
        printed = self.client.get_job_logs(job_id)
        self.client.delete_job(job_id)
        return printed
