"""This test runs a head and two workers that share neither a network stack nor a work folder."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from tests import servers, sweeps

pytestmark = pytest.mark.slow
HEAD = "10.77.0.1"
SWEEP = {
    "data": "chaosnli-s",
    "sweep": {"k": [1, 10, 100], "seeds": 6},
    "training": {"layers": 1, "learning_rate": 1e-3},
}
# One process polls, since starting one for each look would take a core from the sweep.
WAIT_FOR_STATUS = """
from tests import sweeps

def has_come():
    status = sweeps.status("s3://sweeps/three")
    return {condition}

sweeps.wait_for(has_come, 600, pause_seconds={pause})
"""


def start_node(stack, prefix, work, environment, *options):
    """Start a Ray node that has a private, empty folder mounted over `work`."""
    private = {name: f"{work}/{name.lower()}" for name in ("HOME", "TMPDIR", "BUDGETSWEEP_CACHE")}
    script = (
        f"mount -t tmpfs tmpfs {work} && mkdir {' '.join(private.values())} && cd $HOME"
        ' && echo {} > ray_bootstrap_config.yaml && exec "$@"'
    )
    line = [*prefix, "sh", "-c", script, "sh", "ray", "start", "--block", "--disable-usage-stats"]
    line += ["--object-store-memory=500000000", *options]
    inherited = {name: value for name, value in environment.items() if name != "BUDGETSWEEP_DATA"}
    node = subprocess.Popen(line, env=inherited | private, stdout=subprocess.DEVNULL)
    stack.callback(servers.kill_tree, node)
    return node


def test_a_job_on_s3_and_postgres_survives_a_node_and_equals_a_local_run(real_data, tmp_path):
    with ExitStack() as stack:
        head, first, second = stack.enter_context(servers.namespaces(3))
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bs", dir="/tmp")))
        _, environment = stack.enter_context(servers.s3_server(tmp_path / "s3", HEAD, head))
        database = stack.enter_context(servers.postgres(head))
        stack.enter_context(servers.mlflow_server(database, tmp_path / "files", 5000, HEAD, head))
        environment = os.environ | environment | {
            "RAY_AUTH_TOKEN": "a-token-for-this-test",
            "RAY_USAGE_STATS_ENABLED": "0",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }  # fmt: skip
        client = {"prefix": head, "env": environment}

        def join(prefix, number):
            options = [
                f"--address={HEAD}:6379",
                f"--node-ip-address=10.77.0.{number}",
                "--num-cpus=1",
            ]
            return start_node(stack, prefix, work, environment, *options)

        options = [
            f"--node-ip-address={HEAD}",
            f"--dashboard-host={HEAD}",
            f"--temp-dir={work}/ray",
        ]
        start_node(stack, head, work, environment, "--head", "--num-cpus=0", *options)
        model = shutil.copytree(
            find_checkpoint("google/bert_uncased_L-2_H-128_A-2").folder, work / "bert"
        )
        path = sweeps.config_file(
            work,
            model,
            **SWEEP,
            cluster={"address": f"http://{HEAD}:8265", "max_workers": 2},
            tracking={"uri": f"http://{HEAD}:5000"},
        )
        path.write_text(path.read_text().replace(str(work / "out"), "s3://sweeps/three"))
        health = [*head, "curl", "-s", "--noproxy", "*", f"http://{HEAD}:8265/api/healthz"]
        sweeps.wait_for(lambda: not subprocess.run(health, capture_output=True).returncode)
        doomed = join(first, 2)

        def python(code):
            done = subprocess.run(
                [*head, sys.executable, "-c", code], env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        submitted = sweeps.command("run", path, "--detach", **client)
        assert submitted.returncode == 0, submitted.stderr
        assert "is using" in sweeps.command("run", path, "--detach", **client).stderr
        python(WAIT_FOR_STATUS.format(condition='status["done"] > 2', pause=0.3))
        # The rest can only be done by the node that joins now.
        servers.kill_tree(doomed)
        join(second, 3)
        midway = sweeps.status(path, **client)
        assert (midway["state"], 2 < midway["done"] < midway["planned"]) == ("running", True)
        python(WAIT_FOR_STATUS.format(condition='status["state"] != "running"', pause=2))
        log = sweeps.command("logs", path, **client).stdout
        assert "30 of 30 fits done" in log, log

        results = python(
            "import budgetsweep as bs; "
            "print(bs.Result('s3://sweeps/three').fits.to_csv(index=False))"
        )
        keys = python(
            f"from tests.sweeps import fit_runs; runs = fit_runs('http://{HEAD}:5000');"
            "print(*sorted(run.data.tags['budgetsweep.key'] for run in runs))"
        )
        model = shutil.copytree(model, tmp_path / "bert")

    local = sweeps.config(model, tmp_path / "local", **SWEEP)
    sweeps.train_here(local)
    expected = bs.run(local, publish=False).fits
    assert keys.split() == sorted(expected.key)
    frames = [pd.read_csv(io.StringIO(text)) for text in (results, expected.to_csv(index=False))]
    pd.testing.assert_frame_equal(
        *(frame.drop(columns="fit_seconds") for frame in frames), check_exact=True
    )
