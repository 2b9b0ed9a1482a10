"""This module serves MLflow's UI on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress

import psutil

from budgetsweep.errors import InputError, SweepError
from budgetsweep.redaction import redact
from budgetsweep.tracking.target import TrackingTarget


def serve(tracked: tuple[TrackingTarget, str], port: int, ready: Callable[[str], None]) -> None:
    """Serve MLflow's UI for a sweep until Ctrl-C.

    It starts MLflow's server as a child process on 127.0.0.1, blocks, and ends the server on Ctrl-C
    or SIGTERM. If the sweep is tracked on a server, nothing is started: `ready` gets that server's
    page, and the call returns.

    Args:
        tracked: Where the sweep's runs are, and the path of their page within the UI.
        port: The loopback port to serve on.
        ready: Is called with the page's address once it can be opened.

    Raises:
        InputError: If the port cannot be used.
        SweepError: If MLflow's server ends by itself.
    """
    target, page_path = tracked
    if not target.artifact_folder:
        ready(redact(target.uri).replace("***@", "").rstrip("/") + page_path)
        return
    _check_port_is_free(port)
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": target.uri,  # As an argument, its password would show.
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    address = f"http://127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host=127.0.0.1",
        f"--port={port}",
        "--workers=1",
    ]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryDirectory() as scratch:
        server = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, cwd=scratch
        )
        try:
            while not _is_reachable(f"{address}/health") and server.poll() is None:
                time.sleep(0.3)
            if server.poll() is None:
                ready(address + page_path)
            server.wait()
            output.seek(0)
            raise SweepError(f"MLflow's server ended:\n{output.read()[-1500:]}")
        except KeyboardInterrupt:
            pass
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in psutil.Process(server.pid).children(recursive=True):
                    process.terminate()
            server.terminate()


def _check_port_is_free(port: int) -> None:
    """Raise `InputError` unless a server could listen on this loopback port."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Choose one with --port."
        ) from None


def _is_reachable(url: str) -> bool:
    """Tell whether a request to a URL succeeds within two seconds. Proxies are not used."""
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).close()
    except OSError:
        return False
    return True
