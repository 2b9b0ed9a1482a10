"""These tests run Ray's autoscaler, with fake nodes on this machine and no route out."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests import servers, sweeps

pytestmark = pytest.mark.slow
HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"  # not "auto", which takes any Ray on the machine, such as another test's
LIST_WORKER_NODES = f"""
import json, ray
ray.init("{ADDRESS}", logging_level="error", log_to_driver=False)
workers = [node for node in ray.nodes() if "node:__internal_head__" not in node["Resources"]]
print("nodes", json.dumps([node["Alive"] for node in workers]))
"""


def test_a_sweep_brings_nodes_up_and_lets_them_go(tiny_model, tmp_path):
    provider = {"type": "fake_multinode", "gcs_address": ADDRESS}
    provider |= dict.fromkeys(
        ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
    )
    cluster = {"cluster_name": "fake", "provider": provider, "head_node_type": "ray.head.default"}
    cluster |= {"max_workers": 2, "upscaling_speed": 1, "idle_timeout_minutes": 0.1}
    cluster |= {"auth": {}, "file_mounts": {}, "cluster_synced_files": []}
    for step in (
        "initialization",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    ):
        cluster[f"{step}_commands"] = []
    small = {"CPU": 1, "object_store_memory": 200_000_000}
    cluster["available_node_types"] = {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": small, "node_config": {}, "min_workers": 0, "max_workers": 2},
    }
    (tmp_path / "autoscaling.yaml").write_text(yaml.safe_dump(cluster))
    with ExitStack() as stack:
        [inside] = stack.enter_context(servers.namespaces(1))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bs", dir="/tmp")))
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": str(home),
            "RAY_TMPDIR": str(home),
            "RAY_AUTH_TOKEN": "a-token-for-this-test",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "0",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        start = ["ray", "start", "--head", "--block", "--num-cpus=0", "--disable-usage-stats"]
        start += ["--object-store-memory=200000000", f"--node-ip-address={HEAD}"]
        start += ["--include-dashboard=false", f"--autoscaling-config={tmp_path}/autoscaling.yaml"]
        stack.enter_context(servers.serving(start, HEAD, 6379, inside, env=environment))

        def are_workers_alive():
            """Return a flag for each worker node there has been, or None if Ray is not up."""
            line = [*inside, sys.executable, "-c", LIST_WORKER_NODES]
            done = subprocess.run(
                line, env=environment, capture_output=True, text=True, timeout=120
            )
            match = re.search(r"nodes (\[.*\])", done.stdout)
            return json.loads(match[1]) if match else None

        def have_workers_come_and_gone():
            alive = are_workers_alive()
            return bool(alive) and not any(alive)

        sweeps.wait_for(lambda: are_workers_alive() == [])
        settings = {"address": ADDRESS, "max_workers": 2, "gpus_per_worker": 0}
        path = sweeps.config_file(tmp_path, tiny_model, cluster=settings)
        done = sweeps.command("run", path, prefix=inside, env=environment)
        assert done.returncode == 0, done.stderr
        assert "Waiting for one to join" in done.stderr and "0 failed" in done.stdout
        sweeps.wait_for(have_workers_come_and_gone, pause_seconds=3)
