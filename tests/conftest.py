import os
from pathlib import Path

import pytest
from hypothesis import settings

import budgetsweep as bs

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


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
