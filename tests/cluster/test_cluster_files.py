"""These tests check the files under cluster/, as far as can be done without a cloud."""

import json
import ntpath
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import yaml

from budgetsweep.execution.ray.connection import private_head_environment
from budgetsweep.execution.ray.jobs import api
from tests.servers import require

CLUSTER = Path(__file__).parents[2] / "cluster"


def test_the_launcher_config_fits_rays_own_schema():
    schema = json.loads((files("ray.autoscaler") / "ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((CLUSTER / "launcher.yaml").read_text()), schema)


def test_the_slurm_script_passes_shellcheck():
    subprocess.run([require("shellcheck"), CLUSTER / "slurm.sh"], check=True)


def test_the_ray_job_names_the_pinned_ray_and_a_config_that_the_image_holds():
    job = yaml.safe_load((CLUSTER / "rayjob.yaml").read_text())["spec"]
    pins = (CLUSTER.parent / "constraints.txt").read_text().split()
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in pins
    config = job["entrypoint"].split()[2].removeprefix("/app/")
    assert (CLUSTER.parent / config).is_file()
    assert f"COPY {Path(config).parent} " in (CLUSTER / "Dockerfile").read_text()


def test_the_ray_job_gets_a_token():
    job = yaml.safe_load((CLUSTER / "rayjob.yaml").read_text())["spec"]
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}


def test_a_head_on_windows_finds_the_private_home_too(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", "C:\\Users\\someone")
    for name, value in private_head_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert Path(ntpath.expanduser("~/ray_bootstrap_config.yaml")).is_file()


def test_the_upload_limit_is_rays():
    from ray._private.ray_constants import DASHBOARD_CLIENT_MAX_SIZE

    assert api.MAX_UPLOAD_BYTES == DASHBOARD_CLIENT_MAX_SIZE
