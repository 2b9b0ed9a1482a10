"""What a user is told while Ray starts, and when it does not."""

import subprocess
import sys

import pytest

from tests import sweeps

SLOW_RAYLET = """
import sys, psutil
from budgetsweep.cli import main
from budgetsweep.execution.ray import connection

def import_ray(real=connection._import_ray):
    ray = real()
    start = ray._private.node.Node.start_ray_processes

    def time_out(node):
        tries.append(psutil.Process().children(recursive=True))
        if len(tries) <= int(sys.argv[2]):
            raise Exception("The current node timed out during startup. This could happen")
        start(node)

    ray._private.node.Node.start_ray_processes = time_out
    return ray

tries = []
connection._import_ray = import_ray
if sys.argv[1] == "connect":
    with connection.connect_to_ray("local", "my sweep", num_cpus=1):
        worker = sys.modules["ray"]._private.worker.global_worker
        names = worker.core_worker.get_job_config().metadata
        assert names["job_name"] == "my sweep"
        assert len(tries) == 2 and tries[0]
        assert all(not one.is_running() or one.status() == "zombie" for one in tries[0])
else:
    main(["run", sys.argv[1]])
"""


@pytest.mark.slow
def test_a_start_that_times_out_once_is_made_again_and_the_job_has_its_name():
    subprocess.run([sys.executable, "-c", SLOW_RAYLET, "connect", "1"], check=True, timeout=600)


@pytest.mark.slow
def test_a_start_that_keeps_timing_out_ends_in_a_message(tiny_model, tmp_path):
    command = [sys.executable, "-c", SLOW_RAYLET, sweeps.config_file(tmp_path, tiny_model), "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Ray did not start: The current node timed out" in done.stderr
