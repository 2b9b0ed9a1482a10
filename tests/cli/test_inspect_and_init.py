import json
import os
import tempfile
from pathlib import Path

import click
import pytest

import budgetsweep as bs
from budgetsweep.cli import main
from budgetsweep.config.reading import read_config
from budgetsweep.learners import devices, encoders
from budgetsweep.readers.source import DataSource
from tests.campaign.vendor import cli


@pytest.fixture(autouse=True)
def _in_a_folder_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def run(*arguments, status=0):
    return cli(*arguments, status=status).output


def pilot(text="this is the text of item", labels=("yes", "no", "no"), items=40, name="pilot.csv"):
    rows = [f"{text} {n},w{w},{label}" for n in range(items) for w, label in enumerate(labels)]
    Path(name).write_text("\n".join(["text,worker,label", *rows]), encoding="utf-8")
    return name


def test_inspect_as_json():
    Path("a.csv").write_text("text,label\nx,a\nx,a\ny,a\ny,b\nz,b\nz,b\nw,\n")
    facts = json.loads(run("inspect", "a.csv", "--json"))
    assert (facts["layout"], facts["items"], facts["tied_items"]) == ("long", 3, 1)
    assert (facts["label_totals"], facts["dropped"]) == ({"a": 3, "b": 3}, {"no label": 1})
    assert facts["krippendorff_alpha"] == pytest.approx(1 - (2 / 6) / (18 / 30))


def test_inspect_prints_users_text_as_text():
    output = run("inspect", pilot(labels=["[bold]x", "\x1b[2Jy"]))
    assert "[bold]x" in output and "\\x1b[2Jy" in output and "\x1b" not in output
    Path("one.csv").write_text("text,label\nx,a\ny,b")
    assert "undefined: no item has two labels" in run("inspect", "one.csv")


def test_every_reading_option_has_a_flag():
    inspect = main.commands["inspect"]
    parameters = inspect.get_params(click.Context(inspect, help_option_names=[]))
    flags = {parameter.name.removeprefix("reading_") for parameter in parameters}
    assert flags - {"data", "as_json"} == set(DataSource.model_fields) - {"path"}


def test_flags_reach_the_reader():
    flags = ["--label-map", '1=low,"2=high, very"', "--label-map", "3="]
    facts = json.loads(run("inspect", pilot(labels="123"), "--json", *flags))
    assert facts["label_totals"] == {"low": 40, "high, very": 40}
    assert "OLD=NEW" in run("inspect", "pilot.csv", "--label-map", "1", status=2)
    assert 'no column "x"' in run("inspect", "pilot.csv", "--text", "x", status=2)


def test_init_without_data_writes_the_demo():
    run("init")
    config = read_config("cluster.yaml")
    assert (config.data[0].path, config.models[0].path) == ("demo", encoders.PAIR_MODELS[0].path)
    assert (config.sweep.k, len(config.sweep.seeds)) == ([1, 3, 5, 10, 20], 5)
    assert (config.training.layers, config.sweep.items) == ([3], ["all"])
    assert config.training.start == "probe"


def test_init_never_overwrites_unasked():
    Path("cluster.yaml").write_text("mine")
    assert "--force" in run("init", status=2)
    assert Path("cluster.yaml").read_text() == "mine"
    run("init", "--force")
    assert read_config("cluster.yaml").name == "demo"


def test_the_config_reads_the_data_as_init_did():
    files = [pilot(name="a: #1.csv"), pilot("this is the other", name="null")]
    run("init", *files, "-o", "sub/sweep.yaml", "--label-map", "yes=null or no,no=010")
    config = read_config("sub/sweep.yaml")
    [data] = map(bs.load, config.data)
    assert (len(data), data.classes) == (80, ("10", "null or no"))
    assert (config.sweep.k, config.training.learning_rate) == ([1, 2, 3], [3e-4])


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("this is the text of an item that we have", encoders.ENGLISH_MODELS[0].path),
        ("cheap flights", encoders.ENGLISH_MODELS[0].path),
        ("das ist ein Text und er ist nicht lang", encoders.MULTILINGUAL_MODELS[0].path),
        ("servizio pessimo e mai più", encoders.MULTILINGUAL_MODELS[0].path),
        ("Lieferung kam kaputt an", encoders.MULTILINGUAL_MODELS[0].path),
        ("barang bagus dan pengiriman cepat", encoders.MULTILINGUAL_MODELS[0].path),
        ("これは文です", encoders.MULTILINGUAL_MODELS[0].path),
    ],
)
def test_the_model_suits_the_language(text, model):
    run("init", pilot(text))
    assert read_config("cluster.yaml").models[0].path == model


def test_a_large_pilot_starts_with_a_subset():
    run("init", pilot("this is the long text " * 20, items=2_000))
    [items] = read_config("cluster.yaml").sweep.items
    assert 500 <= items < 1_000


@pytest.mark.parametrize(("items", "seeds"), [(400, 10), (3_000, 5), (8_000, 3)])
def test_a_cpu_gets_seeds_enough_to_test_1500_items(items, seeds):
    run("init", pilot(items=items))
    assert len(read_config("cluster.yaml").sweep.seeds) == seeds


def test_costs_are_comments_until_they_are_given():
    run("init", "--label-cost", "0.00005", "--budget", "300", "--budget", "1e3")
    costs = read_config("cluster.yaml").costs
    assert (costs.label_cost, costs.budgets) == (0.00005, [300, 1000])
    assert read_config("cluster.yaml").select.epoch
    run("init", "--force")
    assert read_config("cluster.yaml").costs.budgets == []
    before, after = Path("cluster.yaml").read_text().split("# costs:")
    Path("cluster.yaml").write_text(before + "costs:" + after.replace("\n# ", "\n"))
    costs = read_config("cluster.yaml").costs
    assert costs.model_fields_set == set(type(costs).model_fields)
    assert "above 0" in run("init", "--force", "--budget", "nan", status=2)


@pytest.fixture
def nvidia_smi(monkeypatch):
    """Put a driver's tool on the PATH. `tmp_path` may be in /dev/shm, where nothing may run."""
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder, "nvidia-smi")
        driver.write_text("#!/bin/sh\necho 'GPU 0: a card'\n")
        driver.chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        yield


def test_a_gpu_counts_only_if_torch_can_use_it_and_leaves_the_recipe_alone(nvidia_smi, monkeypatch):
    assert not devices.has_gpu()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr("budgetsweep.learners.engine.gpu.gpu_problem", lambda: None)
    assert devices.has_gpu()
    run("init")
    on_gpu = read_config("cluster.yaml").training
    monkeypatch.setattr("budgetsweep.learners.engine.gpu.gpu_problem", lambda: "an old driver")
    assert "GPU cannot be used, so the CPU is: an old driver" in run("init", "--force")
    assert not devices.has_gpu() and read_config("cluster.yaml").training == on_gpu


def test_init_refuses_data_that_cannot_be_swept():
    Path("ids.csv").write_text("task,worker,label\n1,a,x\n1,b,y")
    assert "--texts" in run("init", "ids.csv", status=2)
    assert "too few" in run("init", pilot(items=5), status=2)
    assert not Path("cluster.yaml").exists()
