"""Serving MLflow's UI on loopback."""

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
    """Serve until Ctrl-C. `tracked` is where the runs are, and their page within the UI."""
    target, page = tracked
    if not target.artifact_folder:
        return ready(redact(target.uri).replace("***@", "").rstrip("/") + page)
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Choose one with --port."
        ) from None
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": target.uri,  # not an argument, where a password would show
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
            while not _answers(f"{address}/health") and server.poll() is None:
                time.sleep(0.3)
            if server.poll() is None:
                ready(address + page)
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


def _answers(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).close()
    except OSError:
        return False
    return True
