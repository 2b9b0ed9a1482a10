"""These functions start real servers for tests, on loopback or in a private network namespace."""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from tests.sweeps import wait_for

ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"
PASSWORD = "test-database-password"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_CLONE_NEWNET = 0x40000000


def missing(reason):
    """Skip a test that lacks a tool or a right, or fail it if BUDGETSWEEP_REQUIRE_TOOLS is set."""
    if os.environ.get("BUDGETSWEEP_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    """Return a program's path. If it is not installed, end the test as `missing` does."""
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    path = shutil.which(program, path=os.pathsep.join(folders[::-1]))
    if not path:
        missing(f"{program} is not installed; .ci/run shows how to get it")
    return path


def free_port():
    """Return a loopback port that nothing listens on at the moment."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill_tree(process):
    """Kill a `Popen` process and all of its descendants, and wait for it to end."""
    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    process.wait()


def _succeeds(command, **options):
    """Run a command quietly, and tell whether its exit status is 0."""
    return subprocess.run(command, capture_output=True, **options).returncode == 0


@contextmanager
def serving(command, host, port, prefix=(), log_path=None, **options):
    """Run a server for a `with` block, which begins once its port takes connections.

    Args:
        command: The server's command line.
        host: The address that it listens on.
        port: Its port.
        prefix: Words to put before every command, such as those that enter a network namespace.
        log_path: A file for what it prints, in place of a temporary one.
        **options: Further arguments of `subprocess.Popen`.

    Yields:
        The server's process, which is killed with its descendants after the block.
    """
    probe = [*prefix, "bash", "-c", f"exec 3<>/dev/tcp/{host}/{port}"]
    with log_path.open("a+") if log_path else tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*prefix, *map(str, command)], stdout=log, stderr=log, **options)
        try:
            wait_for(lambda: process.poll() is not None or _succeeds(probe))
            log.seek(0)
            assert process.poll() is None, log.read()[-3000:]
            yield process
        finally:
            kill_tree(process)


def s3_environment(host, port):
    """Return the variables that send an S3 client to a test server, and nowhere else."""
    return {
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_server(folder, host="127.0.0.1", prefix=()):
    """Run SeaweedFS with a bucket called sweeps, and yield its process and a client's variables."""
    port = free_port()
    command = [
        require("weed"),
        "server",
        "-s3",
        f"-dir={folder}",
        f"-ip={host}",
        f"-ip.bind={host}",
    ]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
    command += [f"-s3.port={port}", "-s3.port.iceberg=0"]
    for part in ("master", "volume", "filer"):
        command += [f"-{part}.port={free_port()}", f"-{part}.port.grpc={free_port()}"]
    command.append(f"-s3.port.grpc={free_port()}")
    environment = s3_environment(host, port)
    folder.mkdir()
    with serving(command, host, port, prefix, env=os.environ | environment, cwd=folder) as process:
        create = "import boto3; boto3.client('s3').create_bucket(Bucket='sweeps')"
        line = [*prefix, sys.executable, "-c", create]
        wait_for(lambda: _succeeds(line, env=os.environ | environment), 90)
        yield process, environment


@contextmanager
def postgres(prefix=()):
    """Run PostgreSQL on loopback, and yield a database's address with a password in it."""
    initdb = require("initdb")
    server = require("postgres")
    port = free_port()
    as_user = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if as_user:
            shutil.chown(folder, "postgres")
        create = [
            initdb,
            "-D",
            "data",
            "-U",
            "mlflow",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-N",
        ]
        subprocess.run([*as_user, *create], cwd=folder, check=True, capture_output=True)
        command = [*as_user, server, "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", folder]
        with serving(command, "127.0.0.1", port, prefix, cwd=folder):
            yield f"postgresql+psycopg2://mlflow:{PASSWORD}@127.0.0.1:{port}/postgres"


def mlflow_server(database, folder, port, host="127.0.0.1", prefix=()):
    """Return a context in which an MLflow server runs on this database, with files in `folder`."""
    command = [sys.executable, "-m", "mlflow", "server", f"--host={host}", f"--port={port}"]
    command += [
        "--workers=1",
        f"--backend-store-uri={database}",
        f"--artifacts-destination={folder}",
    ]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving(command, host, port, prefix, env=environment)


@contextmanager
def http_server(handler, server_class=ThreadingHTTPServer):
    """Serve requests with a handler class on a free loopback port, and yield the address."""
    with server_class(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Gate:
    """A gate is a loopback port in front of another, which a test can shut to stage an outage.

    Args:
        port: The loopback port that it forwards to.

    Attributes:
        url: The address for clients.
        open: Set it to False to cut every connection that then sends anything.
        refused: How often it has done so.
    """

    def __init__(self, port):
        self._target_port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.open = True
        self.refused = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        """Connect each new client to the target port, with a thread for each direction."""
        while True:
            client = self._listener.accept()[0]
            with suppress(OSError):
                server = socket.create_connection(("127.0.0.1", self._target_port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink):
        """Copy bytes from one socket to another until either ends or the gate is shut."""
        with suppress(OSError):
            while chunk := source.recv(65536):
                if not self.open:
                    self.refused += 1
                    break
                sink.sendall(chunk)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()


@contextmanager
def only_loopback():
    """Put this thread, and what it starts, in a new network namespace that has only loopback."""
    ip = require("ip")
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as original_namespace:
        if libc.unshare(_CLONE_NEWNET):
            missing("network namespaces need root")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            libc.setns(original_namespace.fileno(), _CLONE_NEWNET)


@contextmanager
def label_studio(folder, user, port=8080):
    """Run Label Studio with an account for `user`, and yield its address.

    It must be inside `only_loopback`, since it would otherwise report to its makers.
    """
    interfaces = [name for _, name in socket.if_nameindex() if not name.startswith(("sit", "tunl"))]
    assert interfaces == ["lo"]
    command = [require("label-studio"), "start", "--internal-host", "127.0.0.1", "--port", port]
    command += ["--no-browser", "--username", user, "--password", PASSWORD]
    quiet = {
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
    }
    with serving(command, "127.0.0.1", port, env=os.environ | quiet):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def ollama(folder, name, port=11434):
    """Run Ollama with a tiny chat model of this name, and yield its address.

    The `with` block runs inside `only_loopback`, so the server can reach nothing.
    """
    from huggingface_hub import snapshot_download

    program = require("ollama")
    weights = snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "model.safetensors"])
    shutil.copytree(weights, folder / "model")
    (folder / "Modelfile").write_text("FROM ./model\nPARAMETER num_ctx 512\nPARAMETER num_thread 1")
    private = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    options = {"env": os.environ | private, "cwd": folder}
    with only_loopback(), serving([program, "serve"], "127.0.0.1", port, **options):
        create = [program, "create", name, "-f", "Modelfile"]
        subprocess.run(create, check=True, capture_output=True, **options)
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def namespaces(count):
    """Make hosts 10.77.0.1, .2, … on a bridge with no route out, and yield a prefix for each."""
    ip = require("ip")
    if os.geteuid():
        missing("network namespaces need root")
    names = [f"bs{os.getpid()}-{number}" for number in range(count)]

    def run(name, line):
        """Run an `ip` command inside the named namespace."""
        subprocess.run([ip, "-n", name, *line.split()], check=True)

    try:
        for number, name in enumerate(names):
            subprocess.run([ip, "netns", "add", name], check=True)
            run(name, "link set lo up")
            if number:
                run(name, f"link add net type veth peer name to{number} netns {names[0]}")
                run(names[0], f"link set to{number} master net up")
            else:
                run(name, "link add net type bridge")
            run(name, f"addr add 10.77.0.{number + 1}/24 dev net")
            run(name, "link set net up")
        yield [[ip, "netns", "exec", name] for name in names]
    finally:
        for name in names:
            inside = subprocess.run([ip, "netns", "pids", name], capture_output=True, text=True)
            for pid in inside.stdout.split():
                with suppress(psutil.Error):
                    psutil.Process(int(pid)).kill()
            subprocess.run([ip, "netns", "delete", name], capture_output=True)
