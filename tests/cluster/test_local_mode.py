"""These tests run the command line, which starts a private Ray each time."""

import re
import subprocess
import sys

import pytest

import budgetsweep as bs
from experiments import faults
from tests import servers, sweeps
from tests.campaign.vendor import cli

pytestmark = pytest.mark.slow


def test_nothing_is_lost_to_kills(tmp_path):
    chosen = ["Train worker", "analysis actor", "Tune trial", "driver, kill -9", "driver, Ctrl-C"]
    assert list(faults.survive(tmp_path, chosen, seed=0)) == chosen


def test_local_mode_stays_on_loopback_and_keeps_quiet(tiny_model, tmp_path):
    path = sweeps.config_file(tmp_path, tiny_model)
    trace = tmp_path / "trace"
    watch = [servers.require("strace"), "-f", "--seccomp-bpf", "-qq", "-o", trace]
    watch += ["-e", "trace=bind,connect,sendto,sendmsg", "-e", "signal=none", "-s", "64"]
    # The namespace has an outward-facing address that Ray could pick, but nothing behind it.
    with servers.namespaces(1) as [host]:
        done = sweeps.command("run", path, prefix=[*host, *watch])
    assert done.returncode == 0, done.stderr
    calls = re.findall(
        r'(\w+)\(.*?htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()
    )
    assert len(calls) > 50
    assert {
        call for call in calls if call[2] not in ("127.0.0.1", "::1", "::ffff:127.0.0.1")
    } == set()
    assert re.search(r"Ray dashboard: http://127.0.0.1:\d+ \(log in with the token in", done.stderr)
    expected_starts = (
        "Starting Ray",
        "Ray dashboard",
        "Each worker",
        "test: ",
        "Analysing",
        "Writing the report",
        "The frozen layers",
        "Reusing the output",
        "Analysed 1 of 1 studies.",
    )
    assert [line for line in done.stderr.splitlines() if not line.startswith(expected_starts)] == []
    assert done.stdout.split()[:2] == ["demo", "(synthetic)"]


def test_a_second_run_is_refused_and_stop_ends_the_first(tiny_model, tmp_path):
    path = sweeps.config_file(tmp_path, tiny_model, sweep={"k": "1..20", "seeds": 50})
    with subprocess.Popen(
        [*sweeps.COMMAND, "run", path], stderr=subprocess.PIPE, text=True
    ) as first:
        try:
            sweeps.wait_for((tmp_path / "out" / "run.json").exists)
            second = cli("run", path, "--set", "sweep.seeds=1", status=1)
            assert f"Another run (process {first.pid}" in second.stderr
            assert sweeps.status(path)["state"] == "running"
            processes = faults.family(first)
            assert "Stopped" in sweeps.command("stop", path).stdout
            assert first.wait(30) == 1
            sweeps.wait_for(lambda: not faults.alive(processes), 30)
        finally:
            first.kill()
    assert sweeps.status(path)["state"] == "incomplete"
    assert "Ray dashboard" in cli("logs", path).stdout


def test_a_quarter_of_a_gpu_runs_four_fits_at_once_and_never_five(tiny_model, tmp_path):
    # Five workers are asked for and there are CPUs for six, so only the GPU can hold one back.
    cluster = {"address": "auto", "gpus_per_worker": 0.25, "max_workers": 5}
    training = {"layers": "all", "epochs": 4}
    sweep = {"k": [2, 3], "seeds": 6}
    path = sweeps.config_file(tmp_path, tiny_model, cluster=cluster, training=training, sweep=sweep)
    on_a_declared_gpu = (
        "import budgetsweep as bs\n"
        "from budgetsweep.execution.ray.connection import connect_to_ray\n"
        "with connect_to_ray('local', num_cpus=6, num_gpus=1):\n"
        f"    assert bs.run('{path}', publish=False).complete"
    )
    subprocess.run([sys.executable, "-c", on_a_declared_gpu], check=True, timeout=900)
    facts = [fit.facts for fit in sweeps.stored_fits(tmp_path / "out").values()]
    spans = [(fit["started_at"], fit["started_at"] + fit["fit_seconds"]) for fit in facts]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 4


def test_a_search_that_is_killed_resumes_to_the_same_trials(tiny_model, tmp_path):
    changes = {"sweep": {"k": "1..20", "seeds": 2}, "search": {"trials": 12, "batch": 3}}
    path = sweeps.config_file(tmp_path, tiny_model, **changes)
    out = tmp_path / "out"
    with subprocess.Popen([*sweeps.COMMAND, "run", path]) as first:
        try:
            sweeps.wait_for(lambda: len(list(out.glob("fits/*.npz"))) > 8)
            orphans = faults.family(first)
        finally:
            first.kill()
    assert (out / "optuna.db").exists() and not (out / "summary.json").exists()
    written = {file: file.stat().st_mtime_ns for file in out.glob("fits/*.npz")}
    assert sweeps.command("run", path).returncode == 0
    assert written == {file: file.stat().st_mtime_ns for file in written}
    whole = sweeps.finished(sweeps.config(tiny_model, tmp_path / "whole", **changes))
    assert bs.Result(out).summary["search"] == whole.summary["search"]
    sweeps.wait_for(lambda: not faults.alive(orphans), 120)
