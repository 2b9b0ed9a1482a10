"""Calls to Ray's Jobs API."""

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
from budgetsweep.execution.ray.connection import WORKER_ENVIRONMENT, token_refused_error

MAX_UPLOAD_BYTES = 100 * 2**20
ACTIVE_STATES = ("PENDING", "RUNNING")
# A head started from an environment that is not activated has another `python` on its PATH.
_PYTHON = f'"$(command -v {shlex.quote(sys.executable)} || command -v python || echo python3)"'
_ENTRY = f"{_PYTHON} -m budgetsweep.sweep.job_entry"
# Not secrets. Credentials must be on the cluster, since a job's variables show in the dashboard.
_FORWARDED = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")


def connect(address: str) -> Any:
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
    """Refuse an upload that the dashboard would cut off. `parts` are files by kind."""
    # Ray's zip is not compressed, and has two headers for each file.
    sizes = {part: sum(f.stat().st_size + 250 for f in files) for part, files in parts.items()}
    if sum(sizes.values()) <= MAX_UPLOAD_BYTES:
        return
    largest = max(sizes, key=sizes.__getitem__)
    remedy = {
        "models": "Put the model on the Hub, which may be private, and name it there; or copy",
        "fits": "Move the output to s3://, which needs no upload; or copy",
    }.get(largest, "Copy")
    raise InputError(
        f"The job would upload {sum(sizes.values()) / 2**20:,.0f} MiB, mostly {largest}, and Ray "
        f"takes at most {MAX_UPLOAD_BYTES // 2**20} MiB. {remedy} the files to one node of the "
        "cluster and run there with cluster.address: auto, which has no limit."
    )


def submit_job(client: Any, arguments: str, folder: Path, label: str) -> str:
    forwarded = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
    try:
        return client.submit_job(
            entrypoint=f"{_ENTRY} {arguments} {sys.version_info.major}.{sys.version_info.minor}",
            submission_id=f"budgetsweep-{uuid.uuid4().hex[:10]}",
            runtime_env={"working_dir": str(folder), "env_vars": WORKER_ENVIRONMENT | forwarded},
            metadata={"sweep": label},
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise SweepError(f"The job could not be submitted: {str(error)[-500:]}") from None


def wait_for_job(client: Any, job: str) -> None:
    while client.get_job_status(job).value in ACTIVE_STATES:
        time.sleep(0.3)
