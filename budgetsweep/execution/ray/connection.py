"""This module starts a private Ray that stays on loopback, or joins an existing cluster."""

import json
import logging
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import budgetsweep
from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.ray import private as private_ray

log = logging.getLogger(__name__)

WORKER_ENVIRONMENT = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # It is a process per worker; Tune retries instead.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "256",
    "TOKENIZERS_PARALLELISM": "false",
}
"""The environment variables that all of a sweep's Ray processes get."""

_HOME_VARIABLES = ("HOME", "USERPROFILE")  # Windows goes by the second.
_JOB_CONFIG_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
_QUIET_OPTIONS = {
    "log_to_driver": False,
    "logging_level": logging.ERROR,
    "configure_logging": False,
}
_MAX_TEMP_PATH_LENGTH = 30
"""Ray's sockets go into the temporary folder, and their paths must be short."""


@contextmanager
def connect_to_ray(
    address: str = "local", name: str = "budgetsweep", **local_options: object
) -> Iterator[None]:
    """Keep this process connected to Ray for the length of a `with` block.

    A process that is already connected keeps its connection, also after the block. Otherwise Ray's
    usage statistics are turned off in this process's environment, and a private Ray may create
    ~/.ray/auth_token.

    Args:
        address: "local" to start a private Ray on this machine, or else "auto" or the HOST:PORT
            of a cluster to join.
        name: What the dashboard calls this process's job.
        **local_options: Further arguments of `ray.init` for a private Ray, such as `num_cpus`.

    Yields:
        Nothing, once Ray can be used. A Ray that this has started ends with the block.

    Raises:
        InputError: If the cluster cannot be joined.
        SweepError: If a private Ray does not start.

    Examples:
        >>> with connect_to_ray("local", num_cpus=2):  # doctest: +SKIP
        ...     import ray
        ...     ray.cluster_resources()["CPU"]
        2.0
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    os.environ.setdefault("RAY_SCHEDULER_EVENTS", "0")
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    with tempfile.TemporaryDirectory(prefix="budgetsweep-", ignore_cleanup_errors=True) as home:
        try:
            if address == "local":
                _start_local_ray(Path(home), name, local_options)
            else:
                _join_cluster(address, name)
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, sigterm_handler)  # ray.init has replaced it.
            yield
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


def private_head_environment(home: Path) -> dict[str, str]:
    """Prepare a home folder and variables under which a Ray head stays on loopback.

    Unless its home folder holds a bootstrap config, a head asks cloud metadata addresses who it is,
    even with usage statistics off. So this writes an empty ray_bootstrap_config.yaml into `home`.

    Args:
        home: A scratch folder. That file must not go into the user's real home.

    Returns:
        The environment variables to start the head with. It then listens on loopback alone, and
        calls nobody.

    Examples:
        >>> private_head_environment(Path.cwd())["HOME"] == str(Path.cwd())
        True
        >>> Path("ray_bootstrap_config.yaml").read_text()
        '{}'
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # This selects loopback on Linux too.
        "RAY_USAGE_STATS_ENABLED": "0",
        **dict.fromkeys(_HOME_VARIABLES, str(home)),
    }


@contextmanager
def folder_with_code() -> Iterator[Path]:
    """Make a temporary folder to upload to a cluster, with this copy of budgetsweep in it.

    Yields:
        The folder, which is removed after the block.
    """
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            Path(budgetsweep.__file__).parent, Path(scratch, "budgetsweep"), ignore=ignore
        )
        yield Path(scratch)


def as_ray_name(name: str) -> str:
    """Make a sweep's name fit for the id of a job or the name of a Tune experiment.

    Args:
        name: Any text.

    Returns:
        Up to 40 of its ASCII letters and digits, with dashes between words, or "sweep" without any.
    """
    return "-".join(re.findall("[A-Za-z0-9]+", name))[:40] or "sweep"


def is_inside_job() -> bool:
    """Tell whether this process was started by Ray's Jobs API.

    Returns:
        True if it was.
    """
    return _JOB_CONFIG_VARIABLE in os.environ


def token_refused_error(address: str) -> InputError:
    """Build the error for a cluster that has refused this machine's authentication token.

    Args:
        address: The cluster's address.

    Returns:
        The error, for the caller to raise.
    """
    return InputError(
        f"The Ray cluster at {address} did not accept this machine's token. Copy the head's "
        "~/.ray/auth_token here, or put it in RAY_AUTH_TOKEN."
    )


def _start_local_ray(home: Path, name: str, options: dict[str, object]) -> None:
    """Start a Ray that listens on loopback alone, connect to it, and log its dashboard's address.

    If the user has no Ray token, one is written to ~/.ray/auth_token.

    Args:
        home: A scratch folder that the head takes for its home, and that gets an empty bootstrap
            config. Workers get the user's real home folder back.
        name: The job's name.
        options: Further arguments of `ray.init`.
    """
    log.info("Starting Ray on this machine.")
    worker_variables = WORKER_ENVIRONMENT | dict.fromkeys(_HOME_VARIABLES, str(Path.home()))
    head_variables = private_head_environment(home) | {"RAY_ADDRESS": "local"}
    # Ray would start an idle process for each core, and our actors can use none of them.
    head_variables["RAY_prestart_worker_first_driver"] = "0"
    # Fits would otherwise give way to Ray's housekeeping.
    head_variables["RAY_worker_niceness"] = "0"
    # Packages installed with --user are found through the home folder.
    package_parent = str(Path(budgetsweep.__file__).parents[1])
    head_variables["PYTHONPATH"] = os.pathsep.join([*sys.path, package_parent])
    is_temp_path_long = len(tempfile.gettempdir()) > _MAX_TEMP_PATH_LENGTH
    if is_temp_path_long and "RAY_TMPDIR" not in os.environ and Path("/tmp").is_dir():
        head_variables["RAY_TMPDIR"] = "/tmp"
    token_location = _find_token_location() or _create_token_file()
    if token_location != "RAY_AUTH_TOKEN":
        head_variables["RAY_AUTH_TOKEN_PATH"] = token_location
    with _temporary_environment(head_variables):
        ray = _import_ray()
        private_ray.keep_to_loopback()
        context = _init_patiently(
            lambda: ray.init(
                include_dashboard=True,
                dashboard_host="127.0.0.1",
                runtime_env={"env_vars": worker_variables},
                job_config=ray.job_config.JobConfig(metadata={"job_name": name}),
                **(_QUIET_OPTIONS | options),
            )
        )
    if context.dashboard_url:
        log.info(
            "Ray dashboard: http://%s (log in with the token in %s)",
            context.dashboard_url,
            token_location,
        )
    log.debug("Ray's own logs are in %s/logs", context.address_info["session_dir"])


def _init_patiently(start: Callable[[], Any]) -> Any:
    """Start a private Ray, and try once more if that fails, as it can on a busy machine.

    Ray gives its own processes a fixed time to start, and leaves them running when that is up.

    Args:
        start: The call of `ray.init`.

    Returns:
        What it returns.

    Raises:
        SweepError: If the second try fails too.
    """
    ray = sys.modules["ray"]
    for is_last_try in (False, True):
        earlier_processes = set(psutil.Process().children(recursive=True))
        try:
            return start()
        except Exception as error:  # Ray raises a bare Exception for a timeout.
            log.debug("Ray did not start", exc_info=error)
            ray.shutdown()
            for process in set(psutil.Process().children(recursive=True)) - earlier_processes:
                with suppress(psutil.Error):
                    if str(Path(str(ray.__file__)).parent) in " ".join(process.cmdline()):
                        process.kill()
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            if is_last_try:
                raise SweepError(
                    f"Ray did not start: {cause}. If this machine is busy, run this again when "
                    "fewer other programs are. Finished fits are kept."
                ) from None
            log.info("Ray did not start (%s), and is started again.", cause)


def _join_cluster(address: str, name: str) -> None:
    """Connect this process to a running Ray cluster, and send it this package's code.

    Args:
        address: "auto", or the head's HOST:PORT.
        name: The job's name.

    Raises:
        InputError: If nothing listens there, the token is refused, or Ray cannot join.
    """
    if address != "auto":
        _check_listening(address)
    ray = _import_ray()

    # The cluster needs this package's dependencies, but runs the driver's copy of its code.
    with folder_with_code() as folder:
        try:
            context = ray.init(
                address,
                runtime_env=_runtime_environment(folder),
                job_config=ray.job_config.JobConfig(metadata={"job_name": name}),
                **_QUIET_OPTIONS,
            )
        except ray.exceptions.AuthenticationError:
            raise token_refused_error(address) from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Could not join the Ray cluster at {address}: {str(error).strip()}\nRun this on "
                "one of its nodes, with the same Ray and Python, or submit a job with "
                "cluster.address: http://HEAD:8265."
            ) from None
    dashboard = f" Its dashboard: http://{context.dashboard_url}" if context.dashboard_url else ""
    log.info("Joined the Ray cluster at %s.%s", address, dashboard)


def _runtime_environment(code_folder: Path) -> dict[str, Any]:
    """Return the `runtime_env` for joining a cluster: the workers' variables and this package.

    Inside a Ray job, it has only the variables that the job lacks, since Ray refuses one that is
    given twice.

    Args:
        code_folder: A folder with a copy of the package in `budgetsweep/`. It is not used inside a
            job.
    """
    if not is_inside_job():
        return {"env_vars": WORKER_ENVIRONMENT, "py_modules": [str(code_folder / "budgetsweep")]}
    job_environment = json.loads(os.environ[_JOB_CONFIG_VARIABLE]).get("runtime_env") or {}
    job_variables = job_environment.get("env_vars", {})
    missing = {
        name: value for name, value in WORKER_ENVIRONMENT.items() if name not in job_variables
    }
    return {"env_vars": missing}


def _import_ray() -> Any:
    """Import and return `ray`, with its cluster events sent to our log and not the terminal."""
    import ray

    private_ray.silence_cluster_events()
    return ray


def _check_listening(address: str) -> None:
    """Open and close a TCP connection to HOST:PORT, which Ray would go on trying for minutes.

    Raises:
        InputError: If the connection fails, or is not made within 5 seconds.
    """
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Check "
            "cluster.address, or use local."
        ) from None


def _find_token_location() -> str | None:
    """Find where the user's Ray authentication token is, without reading a file.

    Returns:
        "RAY_AUTH_TOKEN" if that variable is set, or else the path in RAY_AUTH_TOKEN_PATH, or else
        that of ~/.ray/auth_token if it exists, or else None.
    """
    if os.environ.get("RAY_AUTH_TOKEN"):
        return "RAY_AUTH_TOKEN"
    default_path = Path.home() / ".ray" / "auth_token"
    if given_path := os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return given_path
    return str(default_path) if default_path.exists() else None


def _create_token_file() -> str:
    """Write a random token to ~/.ray/auth_token, and return that path.

    A new file can be read by its owner alone, and an existing one is overwritten. Ray would make
    one in the private home folder, where the user could not find it.
    """
    path = Path.home() / ".ray" / "auth_token"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(os.urandom(32).hex())
    return str(path)


@contextmanager
def _temporary_environment(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables for a `with` block, and restore them afterwards."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
