"""Sweeps through Ray Tune, Ray Train, the analysis actors and MLflow, on a tiny model."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import budgetsweep as bs
from tests import sweeps

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first(shared_ray, tiny_model, tmp_path_factory):
    class SecondOpinion(bs.Policy):  # local, so no worker could import it
        def request(self, view):
            doubtful = (view.bought == 1) & (view.counts[:, 1] == 1)
            return (view.bought == 0) | doubtful

    sweep = {"k": [1, 3], "seeds": 3, "policies": [SecondOpinion()]}
    output = tmp_path_factory.mktemp("sweep")
    config = sweeps.config(tiny_model, output, sweep=sweep, cluster={"max_workers": 2})
    return config, bs.run(config)


def test_workers_give_exactly_what_one_plain_process_gives(first, tmp_path, monkeypatch):
    config, _ = first
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path / "cache"))
    sweeps.assert_matches_a_plain_loop(config, tmp_path)


def test_every_point_has_a_row_and_equal_work_runs_once(first):
    _, result = first
    fits = result.fits
    assert len(fits) == 3 * 3 * 2
    assert (fits[fits.k == 1].groupby("seed").key.nunique() == 1).all()
    assert result.summary["fits"] == {"planned": 15, "trained": 15, "reused": 0, "failed": 0}
    assert set(fits[fits.k == 3].labels) == {3 * 540}
    custom = fits[fits.policy == "SecondOpinion()"]
    assert custom.k.isna().all()
    assert custom.cost.between(541, 2 * 540).all()


def test_the_outputs_are_all_there_and_agree(first):
    _, result = first
    folder = Path(result.output)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["store_format"] == 1
    assert manifest["data"]["demo"]["synthetic"]
    point = ["policy", "strategy", "seed"]
    pvi = pd.read_parquet(folder / "pvi.parquet").groupby(point).pvi_bits.mean()
    expected = result.fits.set_index(point).v_information_bits.sort_index()
    np.testing.assert_allclose(pvi, expected, atol=1e-5)
    assert len(pd.read_parquet(folder / "cartography.parquet")) == 18 * 480
    moves = pd.read_csv(folder / "transitions.csv")
    assert set(
        moves[moves.comparison == "budget"].groupby(["strategy", "seed"])["items"].sum()
    ) == {480}
    assert {path.suffix for path in (folder / "figures").iterdir()} == {".png", ".pdf"}
    assert "demo (synthetic)" in (folder / "report.html").read_text()
    assert result.recommend("kl_nats").recommended.cost in set(
        result.fits.groupby("policy").cost.mean()
    )
    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert not any(b"simulated-0" in content for content in stored)


def test_mlflow_has_a_parent_and_one_child_per_point(first):
    _, result = first
    uri = f"sqlite:///{result.output}/mlflow.db"
    client, runs = MlflowClient(uri), sweeps.fit_runs(uri)
    assert sorted(run.data.tags["budgetsweep.key"] for run in runs) == sorted(result.fits.key)
    row = result.fits.set_index("key").loc[[runs[0].data.tags["budgetsweep.key"]]].iloc[0]
    assert runs[0].data.metrics["kl_nats"] == pytest.approx(row.kl_nats)
    assert runs[0].data.params["seed"] == str(row.seed)
    assert [m.step for m in client.get_metric_history(runs[0].info.run_id, "train_loss")] == [1, 2]
    [parent] = {run.data.tags["mlflow.parentRunId"] for run in runs}
    assert client.get_run(parent).info.status == "FINISHED"
    curve = {m.step: m.value for m in client.get_metric_history(parent, "accuracy/majority")}
    majority = result.fits[result.fits.strategy == "majority"]
    assert curve == pytest.approx(majority.groupby("k").accuracy.mean().to_dict())
    assert {"figures", "results.csv", "report.html"} <= {
        f.path for f in client.list_artifacts(parent)
    }


def test_a_wider_sweep_trains_only_what_is_new_or_damaged(first, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("budgetsweep"), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "budgetsweep")
    config, result = first
    output = Path(shutil.copytree(result.output, tmp_path / "copy"))
    damaged = output / "fits" / f"{result.fits.key[0]}.npz"
    damaged.write_bytes(damaged.read_bytes()[:2000])
    times = {path: path.stat().st_mtime_ns for path in damaged.parent.iterdir() if path != damaged}

    wider = config.model_copy(deep=True, update={"output": str(output)})
    wider.sweep.k = [1, 2, 3]
    wider.cluster.max_workers = 1
    again = bs.run(wider)
    assert again.summary["fits"] == {"planned": 21, "trained": 7, "reused": 14, "failed": 0}
    assert "Reusing 14 fits" in caplog.text and "Reusing the output of the frozen" in caplog.text
    assert times == {path: path.stat().st_mtime_ns for path in times}
    old = again.fits[again.fits.k.fillna(0) != 2].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        old.drop(columns="fit_seconds"), result.fits.drop(columns="fit_seconds")
    )
    assert len(sweeps.fit_runs(f"sqlite:///{output}/mlflow.db")) == 24
    assert bs.run(wider).summary["fits"] == {"planned": 21, "trained": 0, "reused": 21, "failed": 0}


def test_resources_that_no_node_has_are_refused_and_results_are_left_alone(first):
    config, result = first
    before = {
        path: path.read_bytes() for path in Path(result.output).glob("*.*") if path.suffix != ".log"
    }
    greedy = config.model_copy(deep=True)
    greedy.sweep.k, greedy.cluster.cpus_per_worker = [7], 64
    with pytest.raises(bs.InputError, match="needs 64 CPU, but no node has that"):
        bs.run(greedy)
    assert before == {path: path.read_bytes() for path in before}


def test_fits_are_tasks_named_after_their_points(first):
    import ray
    from ray.util.state import list_tasks

    address = ray.get_runtime_context().gcs_address
    tasks = list_tasks(address, limit=10_000, raise_on_missing_output=False)
    names = {task.name for task in tasks}
    assert {"k=3 seed=1 majority", "SecondOpinion() seed=2 distribution"} <= names
    assert not {"Mailbox.next_trial", "Mailbox.pop_events", "RayTrainWorker.poll_status"} & names
