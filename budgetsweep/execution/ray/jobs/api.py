"""These functions call Ray's Jobs API, and turn its failures into clear errors."""

import logging
import os
import shlex
import sys
import time
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray.connection import (
    WORKER_ENVIRONMENT,
    as_ray_name,
    token_refused_error,
)

MAX_UPLOAD_BYTES = 100 * 2**20
ACTIVE_STATES = ("PENDING", "RUNNING")
# Ray's zip is not compressed, and has two headers for each file.
_ZIP_BYTES_PER_FILE = 250
# A head started from an environment that is not activated has another `python` on its PATH.
_PYTHON = f'"$(command -v {shlex.quote(sys.executable)} || command -v python || echo python3)"'
_ENTRY_COMMAND = f"{_PYTHON} -m budgetsweep.sweep.job_entry"
# These are not secrets. Credentials must be on the cluster, since the dashboard shows a job's
# variables.
_FORWARDED_VARIABLES = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
)


def connect(address: str) -> Any:
    """Connect to a cluster's Jobs API.

    Args:
        address: The address of its dashboard, such as http://HEAD:8265.

    Returns:
        Ray's `JobSubmissionClient`.

    Raises:
        InputError: If nothing answers there, or the token is refused.
    """
    import requests
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
    try:
        requests.get(f"{address.rstrip('/')}/api/healthz", timeout=5)
        return JobSubmissionClient(address)
    except AuthenticationError:
        raise token_refused_error(address) from None
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"No Ray dashboard answers at {address} ({type(error).__name__}). Check "
            "cluster.address; the dashboard's port is usually 8265."
        ) from None


def check_upload_size(parts: Mapping[str, Iterable[Path]]) -> None:
    """Refuse an upload that the dashboard would cut off.

    Args:
        parts: The files by kind, such as "models", "fits" and "data".

    Raises:
        InputError: If they come to more than 100 MiB, with 250 bytes each for zip headers. It names
            the largest kind.
    """
    sizes = {
        kind: sum(file.stat().st_size + _ZIP_BYTES_PER_FILE for file in files)
        for kind, files in parts.items()
    }
    total_bytes = sum(sizes.values())
    if total_bytes <= MAX_UPLOAD_BYTES:
        return
    largest = max(sizes, key=sizes.__getitem__)
    remedy = {
        "models": "Put the model on the Hub, which may be private, and name it there; or copy",
        "fits": "Move the output to s3://, which needs no upload; or copy",
    }.get(largest, "Copy")
    raise InputError(
        f"The job would upload {total_bytes / 2**20:,.0f} MiB, mostly {largest}, and Ray "
        f"takes at most {MAX_UPLOAD_BYTES // 2**20} MiB. {remedy} the files to one node of the "
        "cluster and run there with cluster.address: auto, which has no limit."
    )


def submit_job(client: Any, arguments: str, folder: Path, label: str) -> str:
    """Upload a folder, and start a job that runs `budgetsweep.sweep.job_entry` in it.

    The job gets this machine's AWS endpoint and region variables, but no credentials.

    Args:
        client: The client from `connect`.
        arguments: The entry point's arguments: "run ID" or "fetch ID", where ID names the output's
            folder on the cluster's head.
        folder: The job's working directory.
        label: The job's name, with which its id starts.

    Returns:
        The job's id. It does not wait for the job.

    Raises:
        SweepError: If the job cannot be submitted.
    """
    forwarded = {name: os.environ[name] for name in _FORWARDED_VARIABLES if name in os.environ}
    python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    try:
        return client.submit_job(
            entrypoint=f"{_ENTRY_COMMAND} {arguments} {python_version}",
            submission_id=f"{as_ray_name(label)}-{uuid.uuid4().hex[:10]}",
            runtime_env={"working_dir": str(folder), "env_vars": WORKER_ENVIRONMENT | forwarded},
            metadata={"sweep": label, "job_name": label},
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise SweepError(f"The job could not be submitted: {str(error)[-500:]}") from None


def wait_for_job(client: Any, job_id: str) -> None:
    """Block until a job has ended, whether it succeeded or not.

    Args:
        client: The client from `connect`.
        job_id: The job's id.
    """
    while client.get_job_status(job_id).value in ACTIVE_STATES:
        time.sleep(0.3)
