"""Running a sweep through Ray's Jobs API, from a machine that is not part of the cluster."""

import base64
import io
import json
import logging
import os
import shlex
import shutil
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import budgetsweep
from budgetsweep.config.schema import Config
from budgetsweep.data.loading import load
from budgetsweep.errors import InputError, SweepError
from budgetsweep.hashing import digest
from budgetsweep.redaction import redact
from budgetsweep.sweep.cluster.connection import WORKER_ENVIRONMENT, token_refused
from budgetsweep.sweep.storage.lock import exclusive
from budgetsweep.sweep.storage.store import Store
from budgetsweep.training.checkpoints import model_files

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result

log = logging.getLogger(__name__)

RECORD = "job.json"
MARK = "budgetsweep-files:"
_ACTIVE = ("PENDING", "RUNNING")
# A head started from an environment that is not activated has another `python` on its PATH.
_PYTHON = f'"$(command -v {shlex.quote(sys.executable)} || command -v python || echo python3)"'
_ENTRY = f"{_PYTHON} -m budgetsweep.sweep.job_entry"
# Not secrets. Credentials must be on the cluster, since a job's variables show in the dashboard.
_FORWARDED = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")


class Job:
    """An output's latest job. A folder's sweep is kept on the head, under `remote`, and fetched."""

    def __init__(self, store: Store, record: dict[str, Any]) -> None:
        self._store, self.record = store, record

    @classmethod
    def of(cls, store: Store) -> "Job | None":
        record = store.read_json(RECORD)
        return cls(store, record) if record else None

    @cached_property
    def client(self) -> Any:
        return _client(self.record["address"])

    def state(self) -> str | None:
        """None if the cluster is gone or has forgotten the job, which leaves what is stored."""
        try:
            return self.client.get_job_status(self.record["id"]).value
        except (InputError, OSError, RuntimeError) as error:
            log.warning("The job %s cannot be asked: %s", self.record["id"], error)
            return None

    def logs(self) -> str:
        return self.client.get_job_logs(self.record["id"])

    def stop(self) -> None:
        self.client.stop_job(self.record["id"])
        self._wait(self.record["id"])

    def settle(self) -> None:
        """Make way for another run: refuse while this job lives, else bring its fits home."""
        if self.state() in _ACTIVE:
            raise SweepError(
                f"The job {self.record['id']} is using {self._store.location}. Wait for it, or "
                "end it with `budgetsweep stop`."
            )
        self.fetch()

    def follow(self) -> None:
        """Show the job's messages until it ends."""
        shown = 0
        while True:
            state = self.state()
            if state is None:
                raise SweepError("Contact with the job is lost. Try `budgetsweep status` later.")
            text = self.logs()
            sys.stderr.write(text[shown:])
            shown = len(text)
            if state not in _ACTIVE:
                return
            time.sleep(1)

    def fetch(self) -> None:
        """Bring a folder up to date with the head.

        The Jobs API returns only logs, so a small job prints the files that are new.
        """
        state = self.state() if self._store.folder and not self.record.get("fetched") else None
        if state is None:
            return
        with _package() as folder:
            (folder / "have.json").write_text(json.dumps(durable_files(self._store.local)))
            fetcher = _start(self.client, f"fetch {self.record['remote']}", folder, "fetch")
        self._wait(fetcher)
        output = self.client.get_job_logs(fetcher)
        self.client.delete_job(fetcher)
        if MARK not in output:
            raise SweepError(f"The job's results could not be fetched:\n{output[-1000:]}")
        encoded = output.partition(MARK)[2].partition("\n")[0]
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded))) as archive:
            for name in archive.namelist():
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    self._store.write(name, archive.read(name))
        self._store.manifest = self._store.read_json("manifest.json") or {}
        if state not in _ACTIVE:
            self.record["fetched"] = True
            self._store.write_json(RECORD, self.record)

    def _wait(self, job: str) -> None:
        while self.client.get_job_status(job).value in _ACTIVE:
            time.sleep(0.3)


def submit(config: Config) -> str:
    """Check the config here, send it with its data and local models, and return the job's id."""
    import cloudpickle

    from budgetsweep.sweep.running import prepare

    if not config.cluster.submits_job:
        raise InputError(
            "--detach submits a Ray job, so it needs cluster.address: http://HEAD:8265. To leave "
            "a local sweep running, use tmux or nohup."
        )
    client = _client(config.cluster.address)
    store, planner = prepare(config)
    if earlier := Job.of(store):
        earlier.settle()
    remote = earlier.record["remote"] if earlier else uuid.uuid4().hex
    with exclusive(store), _package() as folder:
        shipped = config.model_copy(deep=False)
        shipped.cluster = config.cluster.model_copy(update={"address": "auto"})
        shipped.data = list(planner.plan.datasets.values())
        shipped.base = [
            base.model_copy(
                update={
                    "data": [
                        d if str(getattr(d, "path", "")).startswith("hf://") else load(d)
                        for d in base.data
                    ]
                }
            )
            for base in config.base
        ]
        checkpoints = {subject.checkpoint.name: subject.checkpoint for subject in planner.subjects}
        shipped.models = [
            _ship_model(source, checkpoint, folder)
            for source, checkpoint in zip(config.models, checkpoints.values(), strict=True)
        ]
        uri = config.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or ""
        shipped.tracking = config.tracking.model_copy(
            update={"uri": None if uri.startswith("sqlite") else redact(uri) or None}
        )
        # cloudpickle carries a policy class from the user's script by value.
        for policy in config.sweep.policies:
            if not (module := type(policy).__module__).startswith(("budgetsweep", "__main__")):
                cloudpickle.register_pickle_by_value(sys.modules[module])
        (folder / "config.pickle").write_bytes(cloudpickle.dumps(shipped))
        if store.folder:
            for name in [*durable_files(store.folder), *["manifest.json"] * bool(store.manifest)]:
                (folder / "output" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(store.folder / name, folder / "output" / name)
        job = _start(client, f"run {remote}", folder, config.name)
        store.write_json(RECORD, {"address": config.cluster.address, "id": job, "remote": remote})
    return job


def run_as_job(config: Config) -> "Result":
    from budgetsweep.sweep.control import Output

    log.info(
        "Submitted the job %s. Ctrl-C stops it; --detach would leave it running.", submit(config)
    )
    job = Job.of(Store(config.destination))
    assert job
    try:
        job.follow()
    except KeyboardInterrupt:
        job.stop()
        raise
    info = job.client.get_job_info(job.record["id"])
    if info.driver_exit_code not in (0, 3):
        job.fetch()
        kind = InputError if info.driver_exit_code == 2 else SweepError
        raise kind(f"The job ended as {info.status.value}: see above, or `budgetsweep logs`.")
    if Store(config.destination).folder:
        return Output(config).report()
    return budgetsweep.Result(config.destination)


def durable_files(folder: Path) -> dict[str, int]:
    """Name → size of the files that took training, and never change."""
    files = [*folder.glob("fits/*"), *folder.glob("bases/*/*"), *folder.glob("bases/*.json")]
    return {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}


def _ship_model(source: Any, checkpoint: Any, folder: Path) -> Any:
    if not Path(source.path).is_dir():
        return source.model_copy(update={"revision": checkpoint.revision})
    relative = f"models/{digest(checkpoint.name)}"
    (folder / relative).mkdir(parents=True)
    for file in model_files(checkpoint.folder):
        shutil.copy(file, folder / relative / file.name)
    return source.model_copy(update={"path": f"./{relative}", "name": checkpoint.name})


@contextmanager
def _package() -> Iterator[Path]:
    """A job's working folder, with this copy of budgetsweep in it."""
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            Path(budgetsweep.__file__).parent, Path(scratch, "budgetsweep"), ignore=ignore
        )
        yield Path(scratch)


def _start(client: Any, arguments: str, folder: Path, label: str) -> str:
    forwarded = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
    try:
        return client.submit_job(
            entrypoint=f"{_ENTRY} {arguments} {sys.version_info.major}.{sys.version_info.minor}",
            submission_id=f"budgetsweep-{uuid.uuid4().hex[:10]}",
            runtime_env={"working_dir": str(folder), "env_vars": WORKER_ENVIRONMENT | forwarded},
            metadata={"sweep": label},
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise SweepError(
            f"The job could not be submitted: {str(error)[-500:]}\nIf it is too large, name a Hub "
            "model, or use an s3:// output."
        ) from None


def _client(address: str) -> Any:
    import requests
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    logging.getLogger("ray.dashboard").setLevel(logging.ERROR)
    try:
        requests.get(f"{address.rstrip('/')}/api/healthz", timeout=5)
        return JobSubmissionClient(address)
    except AuthenticationError:
        raise token_refused(address) from None
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"No Ray dashboard answers at {address} ({type(error).__name__}). Check "
            "cluster.address; "
            "the dashboard's port is usually 8265."
        ) from None
