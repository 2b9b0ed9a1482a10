"""An output of each release that stored something new, from synthetic data and a tiny BERT.

The folders are never regenerated: they stand for what users have on their disks. Figures are
left out for size, and MLflow's database is kept as SQL.
"""

import json
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def released(request, tmp_path):
    folder = Path(shutil.copytree(request.param, tmp_path / "sweep"))
    database = sqlite3.connect(folder / "out" / "mlflow.db")
    database.executescript(
        (folder / "mlflow.sql").read_text().replace("OUTPUT", str(folder / "out"))
    )
    database.close()
    return folder


def keys_in(value, path=""):
    if isinstance(value, list):
        return {key for entry in value for key in keys_in(entry, path)}
    entries = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(keys_in(entry, f"{path}.{key}") for key, entry in entries))


def assert_same_results(result, before):
    assert result.complete
    pd.testing.assert_frame_equal(result.fits[before.columns], before, atol=1e-6)


def migrate_as_told(config, monkeypatch):
    """Run the line that `run` prints for data with a ledger, and put the campaign in the config."""
    monkeypatch.chdir(config.parent)
    words = vendor.migrate_line(vendor.cli("run", config, status=2).stderr)
    vendor.cli(*words)
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"data": words[-1]}))


def test_it_opens_and_gives_the_same_results_again(released):
    opened = bs.Result(released / "out")
    before, advice = opened.fits, opened.recommend("kl_nats")
    for target in ("out", "sweep.yaml"):
        printed = vendor.cli("status", released / target, "--json").stdout
        assert json.loads(printed)["state"] == "complete"
    result = sweeps.concluded(released / "out")
    assert_same_results(result, before)
    assert result.recommend("kl_nats").recommended == advice.recommended
    released_keys = {key for key in keys_in(opened.summary) if ".spending." not in key}
    assert released_keys - {".fingerprint", ".figures"} <= keys_in(result.summary)


def test_it_resumes_elsewhere_without_training_or_new_mlflow_runs(released, tmp_path, monkeypatch):
    sweeps.forbid_training(monkeypatch)
    moved = released.rename(tmp_path / "moved")
    before, uri = bs.Result(moved / "out").fits, f"sqlite:///{moved}/out/mlflow.db"
    runs = {run.info.run_id for run in sweeps.fit_runs(uri, "released")}
    config = moved / "sweep.yaml"
    if list(moved.glob("*.ledger")):
        migrate_as_told(config, monkeypatch)
    result = bs.run(config)
    assert result.summary["fits"] == {"planned": 6, "trained": 0, "reused": 6, "failed": 0}
    assert_same_results(result, before)
    assert len(runs) == 6
    assert {run.info.run_id for run in sweeps.fit_runs(uri, "released")} == runs
    assert "How many labels to buy" in (moved / "out" / "report.html").read_text()
    assert not released.exists() and list(moved.glob("out/mlartifacts/*/artifacts/results.csv"))
