"""An output that shares its folder, is copied, loses a file or falls behind its config."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

import budgetsweep as bs
from tests import servers, sweeps
from tests.campaign.vendor import cli

DEMO = bs.load("demo")
SMALL = {
    "sweep": {"k": 2, "seeds": 2, "strategies": "distribution", "items": [50, "all"]},
    "training": {"layers": 0, "epochs": 1},
}


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def save_pilot(folder, items):
    data = DEMO.take(range(items))
    counts = dict(zip(data.classes, data.counts.T, strict=True))
    pd.DataFrame({"id": data.ids, **data.texts, **counts}).to_csv(folder / "pilot.csv", index=False)


@pytest.fixture(scope="module")
def original(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    save_pilot(folder, 300)
    settings = sweeps.settings(tiny_model, "out", data="pilot.csv", **SMALL)
    (folder / "sweep.yaml").write_text(yaml.safe_dump(settings))
    sweeps.finished(folder / "sweep.yaml", publish=True)
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "a copy"))


@pytest.mark.parametrize(
    "name",
    [
        "results.csv",
        "report.html",
        "summary.json",
        "run.json",
        "manifest.json",
        "run.log",
        "plan.npz",
        "job.json",
        "running.json",
        "optuna.db",
        "pvi.parquet",
        ".lock",
    ],
)
@pytest.mark.parametrize("content", ["mine", "[1]"])
def test_a_run_refuses_a_folder_with_the_users_file(tiny_model, tmp_path, name, content):
    out = tmp_path / "out"
    out.mkdir()
    (out / name).write_text(content)
    refused = cli("run", sweeps.config_file(tmp_path, tiny_model), status=2)
    assert name in refused.stderr
    assert contents(out) == {Path(name): content.encode()}


def test_the_users_other_files_outlive_a_run(tiny_model, tmp_path):
    mine = [tmp_path / name for name in (".partial/draft", "figures/mine.png", "notes.txt")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert sweeps.finished(sweeps.config(tiny_model, tmp_path, **SMALL), publish=True).complete
    assert [path.read_text() for path in mine] == ["mine"] * 3


def parent_run(out):
    uri = f"sqlite:///{out}/mlflow.db"
    return MlflowClient(uri), sweeps.fit_runs(uri)[0].data.tags["mlflow.parentRunId"]


def test_a_report_on_a_copy_leaves_the_original_alone(original, copy):
    before = contents(original)
    config = copy / "sweep.yaml"
    config.write_text(config.read_text() + "costs: {label_cost: 7}\n")
    cli("report", config)
    assert bs.Result(copy / "out").fits.cost.min() == 50 * 2 * 7
    assert contents(original) == before
    client, parent = parent_run(copy / "out")
    logged = Path(download_artifacts(f"{client.get_run(parent).info.artifact_uri}/results.csv"))
    assert copy in logged.parents
    assert logged.read_bytes() == (copy / "out" / "results.csv").read_bytes()


def test_a_database_that_copies_share_sends_each_its_own_files(tiny_model, tmp_path):
    tracking = {"uri": f"sqlite:///{tmp_path}/shared.db"}
    sweeps.finished(
        sweeps.config(tiny_model, tmp_path / "first", tracking=tracking, **SMALL), publish=True
    )
    before = contents(shutil.copytree(tmp_path / "first", tmp_path / "second"))
    keys = {"tracking": tracking, "costs": {"label_cost": 7}}
    bs.run(sweeps.config(tiny_model, tmp_path / "second", **keys, **SMALL))
    assert contents(tmp_path / "first") == before


@pytest.mark.slow
@pytest.mark.parametrize("read_only", [False, True])
def test_ui_serves_the_files_of_a_moved_output(copy, tmp_path, read_only):
    import requests

    cli("report", copy / "out")
    out, port = (copy / "out").rename(tmp_path / "moved"), servers.free_port()
    parent = parent_run(out)[1]
    if read_only:
        if os.geteuid():
            servers.missing("a read-only mount needs root")
        subprocess.run(["mount", "--bind", "-o", "ro", out, out], check=True)
    try:
        line = [*sweeps.COMMAND, "ui", out, "--no-browser", "--port", port]
        with servers.serving(line, "127.0.0.1", port):
            address = f"http://127.0.0.1:{port}/get-artifact?path=results.csv&run_uuid={parent}"
            assert requests.get(address, timeout=120).content == (out / "results.csv").read_bytes()
    finally:
        if read_only:
            subprocess.run(["umount", "-l", out], check=True)


@pytest.mark.slow
def test_mlflows_first_view_shows_the_fits_scores(copy, browser):
    cli("report", copy / "out")
    port, printed = servers.free_port(), copy / "printed.txt"
    line = [*sweeps.COMMAND, "ui", copy / "out", "--no-browser", "--port", port]
    with servers.serving(line, "127.0.0.1", port, log_path=printed):
        announcement = rf"MLflow: (http://127\.0\.0\.1:{port}/\S+)\n"
        address = sweeps.wait_for(lambda: re.search(announcement, printed.read_text()))[1]
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.route(re.compile(r"^(?!http://127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(address)
        shown = page.locator('[role=gridcell][col-id*="accuracy"]', has_text="0.").first
        accuracies = pd.read_csv(copy / "out/results.csv").accuracy
        assert (accuracies - float(shown.inner_text(timeout=120_000))).abs().min() < 0.01


@pytest.mark.parametrize("change", ["data", "seeds"])
def test_status_and_report_notice_a_change(copy, change):
    config = copy / "sweep.yaml"
    assert sweeps.status(config)["state"] == "complete"
    if change == "data":
        save_pilot(copy, 301)
    else:
        config.write_text(config.read_text().replace("seeds: 2", "seeds: 5"))
    status = sweeps.status(config)
    expected = ("incomplete", 4, 0) if change == "data" else ("incomplete", 10, 4)
    assert (status["state"], status["planned"], status["done"]) == expected
    report = cli("report", config, status=1)
    assert report.stdout == "" and "has changed" in report.stderr
    assert sweeps.status(copy / "out")["state"] == "complete"


@pytest.mark.parametrize("released", [False, True])
def test_a_grown_pilot_keeps_its_folds(copy, tiny_model, released):
    def folds():
        pilot = str(copy / "pilot.csv")
        planner = sweeps.planned(sweeps.config(tiny_model, copy / "out", data=pilot, **SMALL))
        [data], [split] = planner.plan.datasets.values(), planner.splits.values()
        return dict(zip(data.ids, split.folds, strict=True))

    before = folds()
    if released:
        (copy / "out" / "folds.json").unlink()
    save_pilot(copy, 301)
    sweeps.finished(copy / "sweep.yaml")
    once = folds()
    save_pilot(copy, 400)
    assert before.items() < once.items() < folds().items()
    assert np.ptp(np.bincount(list(folds().values()))) <= 2


def test_missing_files_are_named_with_what_writes_them(copy, monkeypatch):
    (copy / "out" / "results.csv").unlink()
    with pytest.raises(bs.InputError, match="budgetsweep report"):
        _ = bs.Result(copy / "out").fits
    (copy / "out" / "manifest.json").unlink()
    refused = cli("report", copy / "out", status=2)
    assert "`budgetsweep run" in refused.stderr
    sweeps.forbid_training(monkeypatch)
    assert len(bs.run(copy / "sweep.yaml", publish=False).fits) == 4


def test_uneven_folds_weigh_every_item_equally(tiny_model, tmp_path):
    data = DEMO.take(range(300))
    texts = {name: ("ok",) * 150 + column[150:] for name, column in data.texts.items()}
    counts = np.vstack([np.tile(20 * np.eye(3, dtype=int), (50, 1)), data.counts[150:]])
    data = replace(data, texts=texts).with_counts(counts)
    keys = SMALL | {"sweep": {"k": 3, "seeds": 10, "strategies": "distribution"}}
    result = sweeps.finished(sweeps.config(tiny_model, tmp_path, data=data, **keys), publish=True)
    tested = pd.read_parquet(tmp_path / "pvi.parquet").groupby("seed").size()
    assert tested.max() == 150
    for metric in ("accuracy", "kl_nats"):
        true = np.average(result.fits.set_index("seed")[metric], weights=tested)
        assert result.recommend(metric).estimate == pytest.approx(true, abs=1e-6)
    assert abs(true - result.fits.kl_nats.mean()) > 0.05
    client, parent = parent_run(tmp_path)
    assert client.get_run(parent).data.metrics["kl_nats/distribution"] == pytest.approx(true)
    assert "50% of the items are in 1 group" in " ".join(result.recommend("accuracy").notes)


def test_mlflow_tells_fits_apart(original):
    runs = sweeps.fit_runs(f"sqlite:///{original}/out/mlflow.db")
    assert len({run.info.run_name for run in runs}) == len(runs) == 4


def test_a_deleted_experiment_is_not_waited_for(copy):
    client = MlflowClient(f"sqlite:///{copy}/out/mlflow.db")
    client.delete_experiment(client.get_experiment_by_name("test").experiment_id)
    report = cli("report", copy / "out")
    assert "was deleted. Restore it" in report.stderr
    assert "caught up" not in report.stderr and "is behind" not in report.stderr


def test_databricks_needs_a_path_before_anything_is_trained(tiny_model, tmp_path):
    with pytest.raises(bs.InputError, match="/Shared/test"):
        bs.run(sweeps.config(tiny_model, tmp_path, tracking={"uri": "databricks"}))


@pytest.mark.parametrize("name", ["what?", "50%25"])
def test_the_database_stays_inside_an_oddly_named_output(tiny_model, tmp_path, name):
    sweeps.finished(sweeps.config(tiny_model, tmp_path / name, sweep={"k": 1, "seeds": 1}), True)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name / "mlflow.db").stat().st_size


@pytest.mark.parametrize("texts", [False, True])
def test_a_database_elsewhere_gets_texts_only_on_request(tiny_model, tmp_path, texts):
    tracking = {"uri": f"sqlite:///{tmp_path}/shared.db", "texts": texts}
    keys = {"sweep": {"k": 1, "seeds": 1, "strategies": "majority"}, "tracking": tracking}
    sweeps.finished(sweeps.config(tiny_model, tmp_path / "out", **keys), True)
    [tracked_file] = (tmp_path / "out/mlartifacts").rglob("report.html")
    tracked_report = tracked_file.read_text()
    local_report = (tmp_path / "out/report.html").read_text()
    assert any(premise in tracked_report for premise in DEMO.texts["premise"]) == texts
    assert any(premise in local_report for premise in DEMO.texts["premise"])
