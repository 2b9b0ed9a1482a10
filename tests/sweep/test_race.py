"""Racing models and recipes, and the fits that it saves."""

from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

import budgetsweep as bs
from budgetsweep.store.store import Store
from budgetsweep.sweep.race import Contender, find_losers
from budgetsweep.tracking.runs import SweepRuns
from budgetsweep.tracking.target import TrackingTarget
from tests import sweeps
from tests.campaign import vendor


class Named(Contender):
    def __str__(self):
        return self.recipe


@pytest.mark.parametrize(
    ("behind", "is_last", "expected"),
    [
        ({"a1": 0, "a2": 0.1, "a3": 0.001}, False, {"a2": "clearly behind a1"}),
        ({"a1": 0.001, "a2": 0}, True, {"a2": "no better than a1"}),
        ({"a1": 0.05, "a2": 0}, False, {"a1": "clearly behind a2"}),
        ({"a1": 0, "b1": 0.005, "c1": 0.1}, True, {"c1": "clearly behind a1"}),
    ],
)
def test_who_is_dropped(behind, is_last, expected):
    """Items differ by whole nats, and a pair's difference has a standard error of 0.01."""
    rng = np.random.default_rng(0)
    items, losses = rng.exponential(1, 200), {}
    for name, gap in behind.items():
        noise = rng.normal(0, 0.1, 200)
        losses[Named(name[0], name)] = items + gap + noise - noise.mean()
    reasons = {loser.recipe: reason for loser, reason in find_losers(losses, is_last)}
    assert reasons.keys() == expected.keys()
    assert all(words in reasons[name] for name, words in expected.items())


@pytest.fixture(scope="module")
def raced(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("race")
    pilot = vendor.pilot(vendor.items(400), str(folder / "pilot.csv"))
    sweep = {"k": [1, 3], "items": [60, 150, "all"], "seeds": 5, "strategies": "distribution"}

    def config(name, design):
        training = {"start": "probe", "layers": 1, "epochs": 1, "learning_rate": [0.3, 1e-4]}
        keys = {"sweep": sweep | {"design": design}, "costs": {"budgets": 500}}
        return sweeps.config(tiny_model, folder / name, data=pilot, training=training, **keys)

    return config, sweeps.finished(config("raced", "curve"), publish=True)


def test_a_ruinous_rate_gets_no_curve_and_the_winners_fits_are_the_grids(raced):
    config, result = raced
    fits, [loser] = result.fits, result.summary["dropped"]
    assert "rate 0.3" in loser["recipe"] and "after 2 seeds: it is clearly" in loser["sentence"]
    assert fits.groupby("learning_rate").size().to_dict() == {0.3: 2, 1e-4: 4 * 5}
    assert set(fits.learning_rate[fits.compared]) == {1e-4} and result.complete
    assert "rate 0.0001" in result.order(500).learner
    assert "Dropped in the race" in Path(result.output, "report.html").read_text(encoding="utf-8")
    grid = sweeps.finished(config("grid", "grid")).fits.drop_duplicates("key").set_index("key")
    assert grid.kl_nats[fits.key].tolist() == fits.kl_nats.tolist()


def test_a_second_run_decides_the_same_and_trains_nothing(raced):
    config, first = raced
    again = bs.run(config("raced", "curve"))
    assert again.summary["fits"] == {"planned": 22, "trained": 0, "reused": 22, "failed": 0}
    assert again.summary["dropped"] == first.summary["dropped"]


def test_the_embedded_database_holds_what_mlflows_client_would_write(raced, tmp_path):
    store = Store(raced[1].output)
    row = raced[1].fits.iloc[0].to_dict()
    logged = []
    for embedded in (True, False):
        uri = f"sqlite:///{tmp_path}/{embedded}.db"
        runs = SweepRuns(TrackingTarget(uri, "test", tmp_path, embedded, True), store)
        runs.log_fits([(row, [{"dev_loss": 0.9}, {"dev_loss": 0.7}])])
        [run] = sweeps.fit_runs(uri)
        assert run.data.tags.pop("mlflow.parentRunId") == runs.parent_run_id
        assert run.info.artifact_uri == (tmp_path / run.info.run_id / "artifacts").as_uri()
        history = MlflowClient(uri).get_metric_history(run.info.run_id, "dev_loss")
        about = run.info.run_name, run.info.status, run.info.user_id, run.info.lifecycle_stage
        logged.append((run.data.to_dictionary(), about, [(m.step, m.value) for m in history]))
    assert logged[0] == logged[1] and logged[0][2] == [(1, 0.9), (2, 0.7)]
