"""Sending a sweep to a cluster, with its data and local models."""

import logging
import os
import shutil
import sys
import uuid
from pathlib import Path

import cloudpickle

from budgetsweep.config.schema import Config, ModelSource
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.connection import folder_with_code
from budgetsweep.execution.ray.jobs import api
from budgetsweep.execution.ray.jobs.job import JOB_FILE, SubmittedJob
from budgetsweep.execution.ray.jobs.transfer import list_trained_files
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, model_files
from budgetsweep.loading import load
from budgetsweep.redaction import redact
from budgetsweep.store.folds import FOLDS_FILE, record_folds
from budgetsweep.store.lock import lock_output
from budgetsweep.store.store import Store
from budgetsweep.sweep.control import SweepHandle
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.result import Result

log = logging.getLogger(__name__)


def submit(config: Config) -> str:
    """Check the config here, send it, and return the job's id."""
    if not config.cluster.submits_job:
        raise InputError(
            "--detach submits a Ray job, so it needs cluster.address: http://HEAD:8265. To leave "
            "a local sweep running, use tmux or nohup."
        )
    client = api.connect(address := config.cluster.address)
    store, planner = prepare_sweep(config)
    local = {s.checkpoint.folder for s in planner.dataset_models} & {
        Path(m.path) for m in config.models
    }
    api.check_upload_size({"models": [file for path in local for file in model_files(path)]})
    if earlier := SubmittedJob.from_store(store):
        earlier.prepare_for_next_run()
    remote = earlier.record["remote"] if earlier else uuid.uuid4().hex
    with lock_output(store), folder_with_code() as folder:
        _ship_config(planner, folder)
        if store.folder:
            same_head = earlier and earlier.record["address"] == address
            there = earlier.files_on_head() if earlier and same_head else {}
            names = [name for name, _ in list_trained_files(store.folder).items() - there.items()]
            record_folds(store, planner.splits, config.holdout)
            for name in [*names, FOLDS_FILE, *["manifest.json"] * bool(store.manifest)]:
                (folder / "output" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(store.folder / name, folder / "output" / name)
        api.check_upload_size(
            {
                "models": folder.glob("models/*/*"),
                "fits": filter(Path.is_file, folder.glob("output/**/*")),
                "data": [folder / "config.pickle", *folder.glob("budgetsweep/**/*.*")],
            }
        )
        job = api.submit_job(client, f"run {remote}", folder, config.name)
        store.write_json(JOB_FILE, {"address": address, "id": job, "remote": remote})
    return job


def run_as_job(config: Config) -> Result:
    log.info(
        "Submitted the job %s. Ctrl-C stops it; --detach would leave it running.", submit(config)
    )
    job = SubmittedJob.from_store(Store(config.destination))
    assert job
    try:
        job.follow_logs()
    except KeyboardInterrupt:
        job.stop()
        raise
    info = job.client.get_job_info(job.record["id"])
    if info.driver_exit_code not in (0, 3):
        job.fetch()
        kind = InputError if info.driver_exit_code == 2 else SweepError
        raise kind(f"The job ended as {info.status.value}: see above, or `budgetsweep logs`.")
    if Store(config.destination).folder:
        return SweepHandle(config).report()
    return Result(config.destination)


def _ship_config(planner: Planner, folder: Path) -> None:
    config = planner.config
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
    checkpoints = {
        subject.checkpoint.name: subject.checkpoint for subject in planner.dataset_models
    }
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


def _ship_model(source: ModelSource, checkpoint: Checkpoint, folder: Path) -> ModelSource:
    if not Path(source.path).is_dir():
        return source.model_copy(update={"revision": checkpoint.revision})
    relative = f"models/{digest(checkpoint.name)}"
    (folder / relative).mkdir(parents=True)
    for file in model_files(checkpoint.folder):
        shutil.copy(file, folder / relative / file.name)
    return source.model_copy(update={"path": f"./{relative}", "name": checkpoint.name})
