import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

import budgetsweep as bs

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

SHARED_MEMORY = Path("/dev/shm")
MIN_FREE_BYTES = 4 * 2**30


def pytest_configure():
    """Keep the tests' files in memory if there is room, since SQLite waits for a disk to sync."""
    if (
        os.access(SHARED_MEMORY, os.W_OK)
        and shutil.disk_usage(SHARED_MEMORY).free >= MIN_FREE_BYTES
    ):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(SHARED_MEMORY))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group the tests for parallel runs, and order the groups so that the processes end together.

    A file's tests share their fixtures, so they stay in one process, and so do all that use the
    shared Ray. Those take longest and go first, followed by the other tests of clusters.
    """
    on_ray = {item.path for item in items if "shared_ray" in item.fixturenames}
    for item in items:
        group = "ray" if item.path in on_ray else f"{item.path.parent.name}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: (item.path not in on_ray, item.path.parent.name != "cluster"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets, which are not part of the project."""
    folder = os.environ.get("BUDGETSWEEP_DATA")
    if not folder:
        pytest.skip("set BUDGETSWEEP_DATA to the folder of public datasets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chaosnli(real_data):
    return {name: bs.load(f"chaosnli-{name}") for name in ("s", "m", "alpha")}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["BUDGETSWEEP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_ray(private_cache):
    """One loopback-only Ray for all tests in this process."""
    import ray

    from budgetsweep.execution.ray.connection import connect_to_ray

    with (
        TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder,
        connect_to_ray("local", num_cpus=2, _temp_dir=folder),
    ):
        # `ray start` writes this file. Without it, a job joins any Ray on the machine, which may be
        # that of a test in another process.
        Path(folder, "ray_current_cluster").write_text(ray.get_runtime_context().gcs_address)
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests import tiny

    return tiny.save_model(tmp_path_factory.mktemp("models") / "tiny", dropout=0.1)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.servers import require

    path = require("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """Grows by an entry for each item that goes through a frozen encoder, from an empty cache."""
    from budgetsweep.learners.frozen import FrozenLayers

    rows, real = [], FrozenLayers.compute
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        FrozenLayers, "compute", lambda self, some: rows.extend(some) or real(self, some)
    )
    return rows


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time they were made, and parallel workers must agree on test names."""
    return argname if isinstance(val, bytes) else None
