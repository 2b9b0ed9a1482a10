"""This module sends a sweep to a cluster as a Ray job, with its data and local models."""

import logging
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from budgetsweep.config.schema import Base, Config, ModelSource
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.connection import folder_with_code
from budgetsweep.execution.ray.jobs import api
from budgetsweep.execution.ray.jobs.job import JOB_FILE, SubmittedJob
from budgetsweep.execution.ray.jobs.transfer import list_trained_files
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint, model_files
from budgetsweep.loading import load
from budgetsweep.own_code import pickle_with_code
from budgetsweep.redaction import redact
from budgetsweep.store.folds import FOLDS_FILE, record_folds
from budgetsweep.store.lock import lock_output
from budgetsweep.store.store import Store
from budgetsweep.sweep.control import SweepHandle
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.result import Result
from budgetsweep.sweep.winner import check_can_update_campaign, update_campaign
from budgetsweep.tracking.origin import origin_tags

log = logging.getLogger(__name__)


def submit(config: Config) -> str:
    """Check a sweep on this machine, and submit it as a Ray job without waiting for it.

    The loaded data, local models and any fits that the cluster lacks are uploaded with it. The job
    is recorded in the output's job.json, where `status`, `logs` and `stop` find it.

    Args:
        config: The sweep, whose `cluster.address` must be that of a Ray dashboard.

    Returns:
        The job's id.

    Raises:
        InputError: If the address is not a dashboard's, the config cannot be used, or its files are
            too large to upload.
        SweepError: If the output is in use, or the job cannot be submitted.
    """
    if not config.cluster.submits_job:
        raise InputError(
            "--detach submits a Ray job, so it needs cluster.address: http://HEAD:8265. To leave "
            "a local sweep running, use tmux or nohup."
        )
    check_can_update_campaign(config)
    address = config.cluster.address
    client = api.connect(address)
    store, planner = prepare_sweep(config)
    api.check_upload_size({"models": _list_local_model_files(planner)})
    earlier_job = SubmittedJob.from_store(store)
    if earlier_job:
        earlier_job.prepare_for_next_run()
    output_id = earlier_job.record["remote"] if earlier_job else uuid.uuid4().hex
    with lock_output(store), folder_with_code() as folder:
        _ship_config(planner, folder)
        if store.folder:
            _ship_output(store, planner, earlier_job, folder)
        api.check_upload_size(
            {
                "models": folder.glob("models/*/*"),
                "fits": filter(Path.is_file, folder.glob("output/**/*")),
                "data": [folder / "config.pickle", *folder.glob("budgetsweep/**/*.*")],
            }
        )
        job_id = api.submit_job(client, f"run {output_id}", folder, config.name)
        store.write_json(JOB_FILE, {"address": address, "id": job_id, "remote": output_id})
    return job_id


def run_as_job(config: Config) -> Result:
    """Submit a sweep as a Ray job, and show its log until it ends. Ctrl-C stops the job.

    Args:
        config: The sweep, whose `cluster.address` must be that of a Ray dashboard.

    Returns:
        The results. For a folder output, the fits are fetched and the report is rebuilt here.

    Raises:
        InputError: If the config cannot be used, here or on the cluster.
        SweepError: If the job fails or is stopped.
    """
    job_id = submit(config)
    log.info("Submitted the job %s. Ctrl-C stops it; --detach would leave it running.", job_id)
    job = SubmittedJob.from_store(Store(config.destination))
    assert job
    try:
        job.follow_logs()
    except KeyboardInterrupt:
        job.stop()
        raise
    info = job.client.get_job_info(job.record["id"])
    # 3 is a sweep that ended with fits missing, which still has results, and 2 is bad input.
    if info.driver_exit_code not in (0, 3):
        job.fetch()
        error_type = InputError if info.driver_exit_code == 2 else SweepError
        raise error_type(f"The job ended as {info.status.value}: see above, or `budgetsweep logs`.")
    if Store(config.destination).folder:
        return SweepHandle(config).report()
    if config.search:
        SweepHandle(config).update_studies()
    update_campaign(config, result := Result(config.destination, config))
    return result


def _list_local_model_files(planner: Planner) -> list[Path]:
    """List the files of the sweep's models that are local folders, and so must be uploaded."""
    checkpoint_folders = {
        pair.checkpoint.folder for pair in planner.dataset_models if pair.checkpoint
    }
    configured_paths = {Path(model.path) for model in planner.config.models}
    return [file for path in checkpoint_folders & configured_paths for file in model_files(path)]


def _ship_output(
    store: Store, planner: Planner, earlier_job: SubmittedJob | None, job_folder: Path
) -> None:
    """Copy into the job's folder what the head needs to resume a local output.

    That is the fits and base models that an earlier job did not leave on the same cluster's head
    node, the manifest if there is one, and folds.json, which is first brought up to date in the
    output itself.

    Args:
        store: The output, which must be a local folder.
        planner: The sweep, with its config and its datasets' splits.
        earlier_job: The output's previous Ray job, or None.
        job_folder: The folder that is uploaded with the job. The files go under its `output`.
    """
    assert store.folder
    config = planner.config
    sizes_on_head = {}
    if earlier_job and earlier_job.record["address"] == config.cluster.address:
        sizes_on_head = earlier_job.files_on_head()
    names = [name for name, _ in list_trained_files(store.folder).items() - sizes_on_head.items()]
    record_folds(store, planner.splits, config.holdout)
    names.append(FOLDS_FILE)
    if store.manifest:
        names.append("manifest.json")
    for name in names:
        destination = job_folder / "output" / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(store.folder / name, destination)


def _ship_config(planner: Planner, job_folder: Path) -> None:
    """Write config.pickle into the job's folder, as a config that needs nothing from here.

    It holds the loaded data, refers to local models by copies that are put in the same folder, and
    has neither a local MLflow database nor credentials in its tracking address. Its
    `cluster.address` is "auto". The user's own code goes with it.

    Args:
        planner: The sweep, with its loaded data and models. Its config is not changed.
        job_folder: The folder that is uploaded with the job.
    """
    config = planner.config
    shipped = config.model_copy(deep=False)
    shipped.cluster = config.cluster.model_copy(update={"address": "auto"})
    pools = planner.pools
    shipped.data = [
        pools[name].items if name in pools else data for name, data in planner.plan.datasets.items()
    ]
    shipped.update_campaign = False  # The campaign is here, and is updated once the job is done.
    shipped.base = [_with_loaded_data(base) for base in config.base]
    by_model = {pair.name: pair for pair in planner.dataset_models}
    shipped.models = [
        _ship_model(source.model_copy(update={"learner": pair.custom}), pair.checkpoint, job_folder)
        for source, pair in zip(config.models, by_model.values(), strict=True)
    ]
    if (
        config.search
    ):  # The storage may be out of the cluster's reach, and gets the study from here.
        shipped.search = config.search.model_copy(update={"storage": None})
    uri = config.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
    server_uri = redact(uri) if uri and not uri.startswith("sqlite") else None
    tags = origin_tags(config.folder) | config.tracking.tags
    shipped.tracking = config.tracking.model_copy(update={"uri": server_uri, "tags": tags})
    shipped._folder = None
    (job_folder / "config.pickle").write_bytes(pickle_with_code(shipped))


def _with_loaded_data(base: Base) -> Base:
    """Return a copy of a config's `base` entry with its data loaded into memory.

    Sources at `hf://` addresses stay as they are, since the cluster can get them from the Hub.
    """
    entries: list[Any] = []
    for source in base.data:
        is_on_hub = str(getattr(source, "path", "")).startswith("hf://")
        entries.append(source if is_on_hub else load(source))
    return base.model_copy(update={"data": entries})


def _ship_model(
    source: ModelSource, checkpoint: Checkpoint | None, job_folder: Path
) -> ModelSource:
    """Make a model's config entry usable on the cluster, copying the model if it is local.

    Args:
        source: The model's entry in the config, which is not changed.
        checkpoint: The model that was found for it here, or None if it names none.
        job_folder: The folder that is uploaded with the job. Files go under its `models`.

    Returns:
        A copy of the entry. For a local model, it has the copy's relative path and keeps the
        model's name. For a Hub model, it is pinned to the revision that was found here.
    """
    if not checkpoint:
        return source
    if not Path(source.path).is_dir():
        return source.model_copy(update={"revision": checkpoint.revision})
    relative_path = f"models/{digest(checkpoint.name)}"
    (job_folder / relative_path).mkdir(parents=True)
    for file in model_files(checkpoint.folder):
        shutil.copy(file, job_folder / relative_path / file.name)
    return source.model_copy(update={"path": f"./{relative_path}", "name": checkpoint.name})
