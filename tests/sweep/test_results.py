"""The tables, figures and MLflow runs that a researcher works with, and what they state."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from mlflow import MlflowClient

import budgetsweep as bs
from budgetsweep.report.paper_tables import PaperTable
from tests import sweeps
from tests.campaign.vendor import cli

DATA = bs.load("demo").take(range(200))


@pytest.fixture(scope="module")
def result(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    DATA.to_pandas().to_csv(folder / "pilot.csv", index=False)
    path = sweeps.config_file(
        folder,
        tiny_model,
        data="pilot.csv",
        models=[
            {"path": str(tiny_model), "name": name, "layer": n}
            for n, name in ((2, "a_1"), (3, "b"))
        ],
        sweep={"k": [1, 3, 10], "seeds": 3},
        training={"start": "probe", "layers": 0, "epochs": 3, "learning_rate": 0.01},
        analysis={"metric": "kl_nats_calibrated"},
        tracking={"tags": {"paper": "budgets"}},
    )
    return sweeps.finished(path, publish=True)


@pytest.fixture(scope="module")
def uri(result):
    return f"sqlite:///{result.output}/mlflow.db"


def parent_of(uri):
    [run_id] = {run.data.tags["mlflow.parentRunId"] for run in sweeps.fit_runs(uri)}
    return MlflowClient(uri).get_run(run_id)


def test_the_per_item_tables_have_the_texts(result):
    text_of = dict(zip(DATA.ids, DATA.texts["hypothesis"], strict=True))
    for table, items in ((result.pvi, 20), (result.cartography, 160)):
        assert len(table) == 36 * items
        assert table.hypothesis.tolist() == [text_of[item] for item in table["item"]]


def test_a_transition_matrix_counts_items_between_any_two_ks(result):
    which = {"model": "b", "strategy": "majority"}
    moves = result.transitions.query(
        "model == 'b' and strategy == 'majority' and comparison == 'budget'"
    )
    expected = moves[moves.k == 10].pivot_table("items", "from_region", "to_region", "sum")
    matrix = result.transition_matrix(1, 10, **which)
    assert list(matrix) == ["easy", "ambiguous", "hard"]
    assert (matrix == expected.loc[matrix.index, matrix.columns]).all(axis=None)
    assert result.transition_matrix(3, 10, **which).sum().tolist() == matrix.sum().tolist()
    assert result.transition_matrix(3, 10, seed=1, **which).sum(axis=None) == 160
    drawn = result.plot_transitions(1, 10, **which).axes[0].texts
    assert [int(text.get_text().split()[0]) for text in drawn] == matrix.to_numpy().ravel().tolist()
    with pytest.raises(bs.InputError, match="Choose strategy= from 'majority', 'distribution'"):
        result.transition_matrix(1, 10, model="b")


def test_curves_overlay_models_and_maps_are_drawn_for_any_strategy_and_seed(result):
    fits = result.fits[result.fits.strategy == "majority"]
    lines = result.plot("kl_nats", strategy="majority").axes[0].lines
    assert [line.get_label() for line in lines] == ["a_1", "b"]
    expected = fits.groupby(["model", "k"]).kl_nats.mean()
    np.testing.assert_allclose(np.concatenate([line.get_ydata() for line in lines]), expected)
    [panel] = result.plot_maps(3, model="b", strategy="majority", seed=2).axes
    rows = result.cartography.query(
        "model == 'b' and strategy == 'majority' and seed == 2 and k == 3"
    )
    heights = np.concatenate([marks.get_offsets()[:, 1] for marks in panel.collections])
    np.testing.assert_allclose(np.sort(heights), np.sort(rows.confidence))
    figure = result.figures["pilot/b/transition-matrix"]
    assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")


def test_the_papers_tables_have_means_and_standard_deviations(result):
    point = ["model", "strategy", "k"]
    expected = result.fits.groupby(point).accuracy_at_k.agg(["mean", "std"])
    table = result.table("accuracy_at_k").set_index(point).sort_index()
    np.testing.assert_allclose(table[["mean", "std"]], expected)
    curve = expected.loc["a_1", "majority"]
    best = curve["mean"].idxmax()
    cell = rf"{curve['mean'][best]:.3f} $\pm$ {curve['std'][best]:.3f} ({best})"
    [line] = [
        line
        for line in result.latex("accuracy-range").splitlines()
        if r"a\_1 & majority & accuracy\_at" in line
    ]
    assert line.endswith(rf"{cell} \\")
    assert result.table("datasets").iloc[0].tolist() == ["pilot", 200, 4000, 3, 20, 0]
    assert set(result.table("hyperparameters").learning_rate) == {0.01}
    assert len(result.table("lowest-pvi")) == 20


def test_text_stays_text_in_latex():
    cells = pd.DataFrame({"a&b": ["[1] 5% of $x_i\n\n\\input{secret}"]})
    assert PaperTable("t", "One\nline", cells, cells).to_latex().splitlines()[4:7] == [
        r"a\&b \\",
        r"\midrule",
        r"{[}1{]} 5\% of \$x\_i \textbackslash{}input\{secret\} \\",
    ]


def test_the_users_own_tables_are_not_overwritten(result, tmp_path):
    output = Path(shutil.copytree(result.output, tmp_path / "out"))
    shutil.rmtree(output / "tables")
    (output / "tables").mkdir()
    (output / "tables/datasets.tex").write_text("mine")
    assert "datasets.tex" in cli("report", output, status=2).stderr
    assert (output / "tables/datasets.tex").read_text() == "mine"


def test_the_report_and_a_notebook_open_with_the_answer_that_was_asked_for(result):
    [best] = [study for study in result.summary["studies"] if study["best"]]
    sentence = result.recommend("kl_nats_calibrated", model=best["model"]).sentence
    page = Path(result.output, "report.html").read_text()
    top = page[page.index("<h1>") : page.index('class="overview"')]
    assert top.count('class="answer"') == 1 and sentence.partition(". ")[0] in top
    assert sentence in result._repr_html_() and "The models on pilot" in page


def test_the_report_says_how_many_ambiguous_items_change(result):
    maps = result.cartography.query("model == 'b' and strategy == 'distribution' and seed == 0")
    changed = maps[maps.region == "ambiguous"].correctness.between(0, 1, "neither").mean()
    page = Path(result.output, "report.html").read_text()
    assert f" {changed:.0%} of the ambiguous ones were right in some" in page
    assert "changes its mind" not in page


@pytest.mark.parametrize("per", ["label", "item"])
@pytest.mark.parametrize("tags", [False, True])
def test_annotations_come_back_from_their_data_frame(per, tags):
    data = DATA
    if tags:
        ticks = [[["red"], ["red", "big"], []], [["big"], [], []]] * 20
        frame = pd.DataFrame(
            {"text": DATA.texts["premise"][:40], "id": DATA.ids[:40], "labels": ticks}
        )
        data = bs.load(frame, multi_label=True)
    options = {"multi_label": tags or None, "total": "total" if tags and per == "item" else None}
    options = {name: value for name, value in options.items() if value}
    again = bs.load(data.to_pandas(per), classes=list(data.outcomes), **options)
    assert (again.ids, again.texts) == (data.ids, data.texts)
    assert again.tallies.tolist() == data.tallies.tolist()
    assert again.names_annotators == (per == "label" and not tags)


def test_mlflow_has_every_point_with_its_user_commit_dataset_and_tags(result, uri):
    folder = Path(result.output).parent
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    runs = sweeps.fit_runs(uri)
    points = sorted(
        (r.data.params["model"], r.data.params["strategy"], int(r.data.params["k"])) for r in runs
    )
    assert points == sorted(
        result.fits[["model", "strategy", "k"]].itertuples(index=False, name=None)
    )
    for run in [*runs, parent_of(uri)]:
        tags = run.data.tags
        assert (tags["mlflow.source.git.commit"], tags["paper"]) == (commit, "budgets")
        assert run.info.user_id == tags["mlflow.user"] != "unknown"
        assert [one.dataset.name for one in run.inputs.dataset_inputs] == ["pilot"]


def test_mlflows_interval_is_the_reports(result, uri):
    advice, client = result.recommend("accuracy", model="b"), MlflowClient(uri)
    arm = advice.recommended
    for name, expected in (("", advice.estimate), (" low", advice.low), (" high", advice.high)):
        history = client.get_metric_history(
            parent_of(uri).info.run_id, f"accuracy{name}/pilot/b/{arm.strategy}"
        )
        assert {point.step: point.value for point in history}[arm.k] == pytest.approx(expected)
    assert advice.high - advice.low > 0.1


@pytest.mark.parametrize(("texts", "ids"), [(True, "ids"), (False, "ids"), (False, "texts")])
def test_texts_reach_another_database_only_when_allowed(tiny_model, tmp_path, texts, ids):
    secrets = tuple(f"{text} secret{n}" for n, text in enumerate(DATA.texts["premise"]))
    data = replace(DATA, texts={"text": secrets}, ids=secrets if ids == "texts" else DATA.ids)
    config = sweeps.config(
        tiny_model,
        tmp_path / "out",
        data=data,
        sweep={"k": 1, "seeds": 1},
        training={"start": "probe", "layers": 0, "epochs": 2},
        tracking={"uri": f"sqlite:///{tmp_path}/team.db", "texts": texts},
    )
    sweeps.finished(config, publish=True)
    files = {path.name: path for path in tmp_path.glob("out/mlartifacts/**/*.*")}
    assert {"pvi.parquet", "cartography.parquet", "scores-accuracy.tex"} <= files.keys()
    contents = [
        pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        for path in files.values()
    ]
    assert any(b" secret" in content for content in contents) == texts


def test_an_export_is_logged_as_a_model_that_loads_and_predicts(result, uri, tmp_path, monkeypatch):
    exported = result.export(tmp_path / "model", mlflow=True)
    texts = pd.DataFrame(DATA.texts).head(7)
    expected = bs.predict(exported.folder, texts).drop(columns="id")
    shutil.rmtree(exported.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    answers = mlflow.pyfunc.load_model(exported.model_uri).predict(texts)
    pd.testing.assert_frame_equal(answers, expected)
    assert [f"models:/{one.model_id}" for one in parent_of(uri).outputs.model_outputs] == [
        exported.model_uri
    ]


KILLED = """
import os, sys, time
from contextlib import ExitStack
from budgetsweep.store.store import Store
from budgetsweep.tracking.mirror import MlflowMirror
from budgetsweep.tracking.target import TrackingTarget
store = Store(sys.argv[1])
mirror = MlflowMirror(TrackingTarget.of_output(store, None), store)
mirror.start(ExitStack())
mirror.wait()
print(flush=True)
time.sleep(600)
"""


def test_a_run_whose_driver_is_killed_does_not_stay_running(result, tmp_path):
    output = shutil.copytree(result.output, tmp_path / "out")
    uri = f"sqlite:///{output}/mlflow.db"
    command = [sys.executable, "-c", KILLED, output]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as driver:
        try:
            driver.stdout.readline()
            assert parent_of(uri).info.status == "RUNNING"
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
    sweeps.wait_for(lambda: parent_of(uri).info.status == "KILLED", 120, 1)


def test_collapsed_fits_are_blamed_on_their_rate_and_not_on_a_policy(tiny_model, tmp_path):
    training = {"start": "probe", "layers": 0, "epochs": 1, "learning_rate": [1e-4, 1e-3]}
    sweep = {"k": [1, 3], "seeds": 2, "strategies": "majority"}
    fits = sweeps.finished(
        sweeps.config(tiny_model, tmp_path, data=DATA, sweep=sweep, training=training)
    ).fits
    stored = sweeps.stored_fits(tmp_path)
    collapsed = {
        key: replace(stored[key], held_logits=stored[key].held_logits * 0 + [5, 0, 0])
        for key in fits.key[(fits.learning_rate == 1e-3) & (fits.k == 1)]
    }
    sweeps.overwrite_fits(tmp_path, collapsed)
    # As in a search, the high rate has been tried with only one policy.
    for key in fits.key[(fits.learning_rate == 1e-3) & (fits.k == 3)]:
        (tmp_path / "fits" / f"{key}.npz").unlink()
    warnings = sweeps.concluded(tmp_path).summary["studies"][0]["warnings"]
    assert warnings[0].startswith(
        "2 of 6 points (all with learning_rate 0.001) predicted one class"
    )
    assert "Uniform" not in warnings[0]


def test_a_setting_that_most_sound_fits_share_is_not_blamed():
    from budgetsweep.scoring.findings import _HYPERPARAMETERS, _training_warnings

    fits = pd.DataFrame(dict.fromkeys([*_HYPERPARAMETERS, "strategy", "subset", "policy"], [0] * 8))
    fits = fits.assign(dropout=np.arange(8) / 10, collapsed=False, diverged=False)
    fits["v_information_bits"] = [1, -1, 1, 1, 1, 1, 1, -1]
    assert _training_warnings(fits, True)[0].startswith("2 of 8 points did worse")
