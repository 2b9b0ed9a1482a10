"""An output of each release that stored something new, from synthetic data and a tiny BERT.

The folders are never regenerated: they stand for what users have on their disks. Figures are
left out for size, and MLflow's database is kept as SQL.
"""

import json
import shutil
import sqlite3
from pathlib import Path

import optuna
import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from budgetsweep.config.reading import read_config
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


def test_it_resumes_elsewhere_without_training_and_keeps_its_mlflow_runs(
    released, tmp_path, monkeypatch
):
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
    runs_now = {run.info.run_id for run in sweeps.fit_runs(uri, "released")}
    assert runs_now >= runs and len(runs_now) == len(before)  # A shared fit had only one run.
    assert "How many labels to buy" in (moved / "out" / "report.html").read_text()
    assert not released.exists() and list(moved.glob("out/mlartifacts/*/artifacts/results.csv"))


@pytest.fixture
def searched(tmp_path):
    here = Path(__file__).parent
    folder = Path(shutil.copytree(here / "search-1", tmp_path / "search"))
    shutil.copy(here / "format-1-orders/synthetic.csv", folder)
    database = sqlite3.connect(folder / "out/optuna.db")
    database.executescript((folder / "optuna.sql").read_text())
    database.close()
    return folder


def stored_study(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/out/optuna.db")


@pytest.mark.parametrize("command", [("report", "out"), ("run", "sweep.yaml")], ids=str)
def test_a_stored_study_gets_real_values_names_and_durations(searched, command, monkeypatch):
    sweeps.forbid_training(monkeypatch)
    before, values = bs.Result(searched / "out"), [t.values for t in stored_study(searched).trials]
    fits = before.fits
    assert sweeps.status(searched / "sweep.yaml")["state"] == "complete"
    vendor.cli(command[0], searched / command[1])
    study = stored_study(searched)
    assert study.metric_names == ["kl_nats_calibrated", "cost"]
    assert [trial.values for trial in study.trials] == values
    for trial, first in zip(study.trials, range(0, 8, 2), strict=True):
        rows = fits[first : first + 2]
        for axis in ("k", "strategy", "learning_rate", "warmup_ratio"):
            assert trial.params[axis] == rows[axis][first]
        assert trial.duration.total_seconds() == pytest.approx(rows.fit_seconds.sum(), abs=1e-4)
    after = bs.Result(searched / "out")
    assert_same_results(after, fits)
    assert after.summary["search"]["best"] == before.summary["search"]["best"]


def test_a_stored_study_goes_on_with_more_trials(searched):
    values = [trial.values for trial in stored_study(searched).trials]
    sweeps.finished(read_config(searched / "sweep.yaml", ["search.trials=7"]))
    trials = stored_study(searched).trials
    assert len(trials) == 7 and [trial.values for trial in trials[:4]] == values
