"""Starting a private Ray, or joining one."""

import json
import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import budgetsweep
from budgetsweep.errors import InputError
from budgetsweep.execution.ray import private as private_ray

log = logging.getLogger(__name__)

WORKER_ENVIRONMENT = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process per worker; Tune retries instead
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "256",
    "TOKENIZERS_PARALLELISM": "false",
}
_HOMES = ("HOME", "USERPROFILE")  # Windows goes by the second
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"
_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR, "configure_logging": False}


@contextmanager
def connect_to_ray(address: str = "local", **local_options: object) -> Iterator[None]:
    """Be connected to Ray. A process that already is keeps its own connection."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    os.environ.setdefault("RAY_SCHEDULER_EVENTS", "0")
    ours = signal.getsignal(signal.SIGTERM)
    with tempfile.TemporaryDirectory(prefix="budgetsweep-", ignore_cleanup_errors=True) as home:
        try:
            if address == "local":
                _start(Path(home), local_options)
            else:
                _join(address)
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, ours)  # ray.init installs its own
            yield
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


def private_head_environment(home: Path) -> dict[str, str]:
    """Variables under which a Ray head listens on loopback alone and calls nobody.

    Unless its home folder holds a bootstrap config, a head asks cloud metadata addresses who
    it is, even with usage statistics off. That file must not go into the user's real home.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # selects loopback on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        **dict.fromkeys(_HOMES, str(home)),
    }


def _start(home: Path, options: dict[str, object]) -> None:
    log.info("Starting Ray on this machine.")
    real_home = str(Path.home())
    private = private_head_environment(home) | {"RAY_ADDRESS": "local"}
    # Ray would start an idle process for each core, and our actors can use none of them.
    private["RAY_prestart_worker_first_driver"] = "0"
    private["RAY_worker_niceness"] = "0"  # or fits would give way to Ray's own housekeeping
    # Packages installed with --user are found through the home folder.
    private["PYTHONPATH"] = os.pathsep.join([*sys.path, str(Path(budgetsweep.__file__).parents[1])])
    if len(tempfile.gettempdir()) > 30 and "RAY_TMPDIR" not in os.environ and Path("/tmp").is_dir():
        private["RAY_TMPDIR"] = "/tmp"  # Ray's sockets go there, and their paths must be short
    token = _token_place() or _create_token()
    if token != "RAY_AUTH_TOKEN":
        private["RAY_AUTH_TOKEN_PATH"] = token
    with _environment(private):
        ray = _import_ray()
        private_ray.keep_to_loopback()
        context = ray.init(
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            runtime_env={"env_vars": WORKER_ENVIRONMENT | dict.fromkeys(_HOMES, real_home)},
            **_QUIET | options,
        )
    if context.dashboard_url:
        log.info(
            "Ray dashboard: http://%s (log in with the token in %s)", context.dashboard_url, token
        )
    log.debug("Ray's own logs are in %s/logs", context.address_info["session_dir"])


def _join(address: str) -> None:
    if address != "auto":
        _check_listening(address)
    ray = _import_ray()

    # The cluster needs this package's dependencies, but runs the driver's copy of its code.
    with folder_with_code() as folder:
        environment = {"env_vars": WORKER_ENVIRONMENT, "py_modules": [str(folder / "budgetsweep")]}
        try:
            context = ray.init(address, runtime_env=_job_environment() or environment, **_QUIET)
        except ray.exceptions.AuthenticationError:
            raise token_refused_error(address) from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Could not join the Ray cluster at {address}: {str(error).strip()}\nRun this on "
                "one of its nodes, with the same Ray and Python, or submit a job with "
                "cluster.address: http://HEAD:8265."
            ) from None
    dashboard = f" Its dashboard: http://{context.dashboard_url}" * bool(context.dashboard_url)
    log.info("Joined the Ray cluster at %s.%s", address, dashboard)


@contextmanager
def folder_with_code() -> Iterator[Path]:
    """A temporary folder to upload, with this copy of budgetsweep in it."""
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            Path(budgetsweep.__file__).parent, Path(scratch, "budgetsweep"), ignore=ignore
        )
        yield Path(scratch)


def _import_ray() -> Any:
    import ray

    private_ray.silence_cluster_events()
    return ray


def is_inside_job() -> bool:
    """Whether this process was started by Ray's Jobs API."""
    return _JOB_CONFIG in os.environ


def _job_environment() -> dict[str, Any] | None:
    """In a job, the workers' variables that it lacks: Ray refuses one that is given twice."""
    if not is_inside_job():
        return None
    job = json.loads(os.environ[_JOB_CONFIG]).get("runtime_env") or {}
    given = job.get("env_vars", {})
    return {"env_vars": {name: v for name, v in WORKER_ENVIRONMENT.items() if name not in given}}


def token_refused_error(address: str) -> InputError:
    return InputError(
        f"The Ray cluster at {address} did not accept this machine's token. Copy the head's "
        "~/.ray/auth_token here, or put it in RAY_AUTH_TOKEN."
    )


def _check_listening(address: str) -> None:
    """Ray itself would retry a dead address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Check "
            "cluster.address, or use local."
        ) from None


def _token_place() -> str | None:
    if os.environ.get("RAY_AUTH_TOKEN"):
        return "RAY_AUTH_TOKEN"
    usual = Path.home() / ".ray" / "auth_token"
    return os.environ.get("RAY_AUTH_TOKEN_PATH") or (str(usual) if usual.exists() else None)


def _create_token() -> str:
    """Ray would make one in the private home folder, where the user could not find it."""
    path = Path.home() / ".ray" / "auth_token"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(os.urandom(32).hex())
    return str(path)


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
