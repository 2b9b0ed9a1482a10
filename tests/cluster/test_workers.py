"""These tests check placement, failures and the base stage, on the shared Ray."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
import ray.util.state
import yaml
from safetensors.numpy import load_file

import budgetsweep as bs
from budgetsweep.execution.ray.connection import WORKER_ENVIRONMENT
from budgetsweep.learners.engine.base_stage import train_base
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.sweep.submission import submit
from tests import servers, sweeps, tiny
from tests.campaign.vendor import cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_ray")]


def test_fits_that_always_fail_are_named_and_the_others_finish(tiny_model, tmp_path):
    broken = tiny.save_model(tmp_path / "broken")
    model = tiny.auto_class("pair").from_pretrained(broken)
    model.resize_token_embeddings(5)  # it loads, but lacks most of its tokenizer's words
    model.save_pretrained(broken)
    sweep = {"k": 3, "seeds": 2, "strategies": "majority"}
    # With no room for frozen states, this also shows a sweep going on without them.
    cluster = {"max_workers": 1, "gpus_per_worker": 0, "cache_gb": 0}
    path = sweeps.config_file(
        tmp_path, "", models=[str(broken), str(tiny_model)], sweep=sweep, cluster=cluster
    )
    done = cli("run", path, status=1)
    assert "Fits: 4 planned, 2 trained, 0 reused, 2 failed" in done.stdout
    assert "raise cluster.cache_gb" in done.stderr
    page = (tmp_path / "out" / "report.html").read_text()
    assert "demo, broken, Uniform(k=3), majority" in page
    assert "IndexError" in page
    assert sweeps.status(path)["failed"] == 2


def test_two_base_workers_train_what_one_process_would(tmp_path):
    model = tiny.save_model(tmp_path / "model", task="choice")
    data = tiny.task_data("choice", 140)
    base = {
        "data": data.take(range(55, 140)),
        "workers": 2,
        "epochs": 2,
        "learning_rate": 1e-3,
        "batch_size": 13,
    }
    sweep = {"k": 3, "seeds": 1, "strategies": "majority"}
    config = sweeps.config(
        model, tmp_path / "out", data=data.take(range(60)), base=base, sweep=sweep
    )
    assert bs.run(config, publish=False).complete
    manifest = json.loads(Path(config.output, "manifest.json").read_text())
    assert manifest["bases"][0]["removed"] == 5

    stage = sweeps.planned(config).dataset_models[0].base
    engine = Engine(
        model, stage.head, tokenize(stage.rows.data, stage.checkpoint, 256), whole_vocabulary=True
    )
    train_base(
        engine,
        stage.make_fit(None),
        resume=None,
        checkpoint_seconds=1e9,
        on_checkpoint=print,
        on_step=int,
    )
    name = "bert.encoder.layer.0.intermediate.dense.weight"
    weights = load_file(Path(config.output, "bases", stage.key, "model.safetensors"))[name]
    assert np.abs(weights - load_file(model / "model.safetensors")[name]).max() > 1e-3
    np.testing.assert_allclose(
        weights, engine.network.model.get_parameter(name).detach(), atol=1e-4
    )


def test_a_full_disk_ends_the_run_clearly_and_it_resumes(tiny_model, tmp_path):
    if os.geteuid():
        servers.missing("mounting a small disk needs root")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    try:
        tracking = {"uri": f"sqlite:///{tmp_path}/mlflow.db"}
        config = sweeps.config(tiny_model, disk, sweep={"k": [2, 3], "seeds": 5}, tracking=tracking)

        def fill():
            sweeps.wait_for(lambda: len(list(disk.glob("fits/*"))) > 2)
            with suppress(OSError):
                (disk / "ballast").write_bytes(bytes(2**25))

        with ThreadPoolExecutor() as pool, pytest.raises(bs.SweepError, match="No space left"):
            pool.submit(fill)
            bs.run(config)
        (disk / "ballast").unlink()
        stored_fits = len(sweeps.stored_fits(disk))
        assert (
            bs.run(config).summary["fits"]["reused"] == stored_fits - 1
        )  # one is the untouched model
        sweeps.assert_matches_a_plain_loop(config, tmp_path / "plain")
        assert len(sweeps.fit_runs(tracking["uri"])) == 20
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


@contextmanager
def all_cpus_taken():
    """Reserve the shared Ray's CPUs, so that a sweep cannot finish before the block does."""
    group = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    try:
        assert group.wait(300)
        yield
    finally:
        ray.util.remove_placement_group(group)


def test_a_job_can_be_stopped_and_resumed_and_brings_its_results_back_to_a_folder(
    tiny_model, tmp_path
):
    class Twice(bs.Policy):
        def request(self, view):
            return 2 - view.bought

    dashboard = f"http://{ray._private.worker.global_worker.node.webui_url}"
    cluster = {"address": dashboard, "max_workers": 1, "gpus_per_worker": 0}
    sweep = {"k": 1, "seeds": 2, "policies": [Twice()]}
    config = sweeps.config(tiny_model, tmp_path / "out", cluster=cluster, sweep=sweep)
    sweeps.train_here(config, lambda work: work.purchase and work.seed == 0)
    with all_cpus_taken():
        submit(config)  # `run --detach` takes a file, which cannot hold this policy.
        sweeps.wait_for(
            lambda: "Each worker gets" in cli("logs", config.output).stdout, pause_seconds=0.5
        )
        sweeps.wait_for(lambda: sweeps.status(config.output)["state"] == "running")
        assert cli("stop", config.output).stdout.startswith("Stopped")
    assert sweeps.status(config.output)["state"] == "incomplete"
    result = bs.run(config)
    assert result.summary["fits"] == {"planned": 6, "trained": 3, "reused": 3, "failed": 0}
    sweeps.assert_matches_a_plain_loop(config, tmp_path / "plain")
    # With one label, the two strategies share a fit, and each has a run.
    assert len(sweeps.fit_runs(f"sqlite:///{result.output}/mlflow.db")) == 8


@pytest.mark.parametrize(
    ("kind", "trouble", "message"),
    [
        ("port", "dead", "No Ray cluster answers"),
        ("http", "dead", "No Ray dashboard answers"),
        ("port", "token", "did not accept this machine's token"),
        ("http", "token", "did not accept this machine's token"),
        ("port", "version", "Version mismatch"),
    ],
)
def test_a_cluster_that_cannot_be_used_is_a_clear_error(
    tiny_model, tmp_path, kind, trouble, message
):
    node = ray._private.worker.global_worker.node
    address = node.webui_url if kind == "http" else node.address
    if trouble == "dead":
        address = f"127.0.0.1:{servers.free_port()}"
    if kind == "http":
        address = f"http://{address}"
    path = sweeps.config_file(tmp_path, tiny_model, cluster={"address": address})
    older = "import ray; ray.__version__ = '2.0.0'; " if trouble == "version" else ""
    environment = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    if trouble == "token":
        environment["RAY_AUTH_TOKEN"] = "wrong"
    line = [sys.executable, "-c", f"{older}from budgetsweep.cli import main; main()", "run", path]
    done = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert message in done.stderr


def test_a_model_too_large_to_upload_is_refused_with_the_way_that_works(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    with (model / "large.txt").open("wb") as file:
        file.truncate(300 * 10**6)
    dashboard = f"http://{ray._private.worker.global_worker.node.webui_url}"
    with pytest.raises(bs.InputError, match=r"at most 100 MiB.*address: auto"):
        bs.run(sweeps.config(model, tmp_path / "out", cluster={"address": dashboard}))
    assert not (tmp_path / "out").exists()


def test_the_ray_jobs_entry_point_runs_and_its_workers_get_their_variables(tiny_model, tmp_path):
    from ray.job_submission import JobSubmissionClient

    job = yaml.safe_load((Path(__file__).parents[2] / "cluster/rayjob.yaml").read_text())
    words = shlex.split(job["spec"]["entrypoint"])
    words[:3] = [*sweeps.COMMAND, "run", sweeps.config_file(tmp_path, tiny_model)]
    # What a machine without a bucket or a GPU has to change.
    here = [f"output={tmp_path}/out", "cluster.gpus_per_worker=0", "cluster.max_workers=1"]
    words += [word for key in (*here, "sweep={k: 1, seeds: 1}") for word in ("--set", key)]
    client = JobSubmissionClient(f"http://{ray._private.worker.global_worker.node.webui_url}")
    started = client.submit_job(entrypoint=shlex.join(map(str, words)))
    driver = sweeps.wait_for(lambda: client.get_job_info(started).job_id)
    environments = []

    def has_ended():
        for actor in ray.util.state.list_actors(client.get_address(), [("job_id", "=", driver)]):
            if "TrainWorker" in actor.class_name and actor.pid:
                with suppress(psutil.Error):
                    environments.append(psutil.Process(actor.pid).environ())
        return client.get_job_status(started).is_terminal()

    sweeps.wait_for(has_ended, 600, pause_seconds=0.5)
    assert client.get_job_status(started) == "SUCCEEDED", client.get_job_logs(started)
    assert bs.Result(tmp_path / "out").complete
    assert any(WORKER_ENVIRONMENT.items() <= variables.items() for variables in environments)
