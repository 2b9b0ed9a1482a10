"""The docs' examples run, and their references hold."""

import ast
import json
import re
import runpy
import shlex
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import budgetsweep as bs
from budgetsweep.config.reading import read_config
from docs import write_config_page
from tests import sweeps
from tests.artifacts import simulated
from tests.campaign import vendor
from tests.campaign.chat import chat_server

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_config_page_is_what_the_schema_says():
    assert write_config_page.PAGE.read_text(encoding="utf-8") == write_config_page.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for name, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)", page.read_text(encoding="utf-8")):
        text = (page.parent / (name or page.name)).read_text(encoding="utf-8")
        headings = [re.sub(r"[^\w -]", "", h).lower() for h in re.findall(r"(?m)^#+ (.*)", text)]
        assert anchor in [heading.replace(" ", "-") for heading in headings], name


def test_the_site_has_every_page_and_every_public_name():
    listed = re.findall(r"(?m): ([\w-]+\.md)$", (ROOT / "mkdocs.yml").read_text())
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))
    names = re.findall(r"(?m)^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text())
    assert set(names) == {*bs.__all__, *bs.artifacts.__all__} - {"artifacts"}


def test_nothing_is_installed_by_our_name():
    """The package is on no index, so that would fetch nothing, or a stranger's package."""
    for file in (*PAGES, *ROOT.glob("budgetsweep/**/*.py")):
        text = file.read_text(encoding="utf-8")
        assert not re.search(r"pip install ['\"]?budgetsweep", text), file


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The files that the examples name, made from the synthetic demo."""
    monkeypatch.chdir(tmp_path)
    data = bs.simulate(bs.load("demo").take(range(150)), bs.Uniform(3))
    item, label = np.divmod(np.repeat(np.arange(data.counts.size), data.counts.ravel()), 3)
    table = pd.DataFrame({"id": data.ids, **data.texts}).iloc[item]
    for name in ("pilot", "labels", "a", "b"):
        table.assign(label=np.array(data.classes)[label]).to_csv(f"{name}.csv", index=False)
    Path("premises.txt").write_text("".join(f"Scene number {n}.\n" for n in range(40)))


def simulate_the_crowd(folder):
    """Write the batches that would come back for the writing task in `folder`."""
    words = json.loads((folder / "task.json").read_text())["constraints"].values()
    written = []
    for number, hit in enumerate(simulated.hits(folder)):
        answers = {
            f"sentence_{premise}_{n}": f"It is {required[0]} in case {number} {premise} {n}."
            for premise in range(1, len(hit))
            for n, required in enumerate(words, 1)
            if hit.get(f"premise_{premise}")
        }
        written.append(simulated.assignment(hit, answers))
    simulated.save_batch("written.csv", written)
    bs.artifacts.validate(folder, "written.csv")
    votes = []
    for hit, voter in product(simulated.hits(folder / "validation"), "abc"):
        sentences = {k.split("_")[1]: v for k, v in hit.items() if k.startswith("hypothesis") and v}
        answers = {f"label_{n}": simulated.NLI[int(s[-2]) - 1] for n, s in sentences.items()}
        votes.append(simulated.assignment(hit, answers, f"simulated-voter-{voter}"))
    simulated.save_batch("votes.csv", votes)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and "tutorial" not in p.stem],
    ids=lambda p: p.name,
)
def test_python_examples_run(page, readers_folder, capsys):
    names = {} if page.stem in ("python", "extending") else {"bs": bs}  # those show their imports
    for statement in ast.parse("".join(blocks(page, "python"))).body:
        if "validate(" in (code := ast.unparse(statement)):
            simulate_the_crowd(Path("round2"))
        exec(code, names)
    assert names.keys() & {"data", "result"}
    if page.name == "extending.md":
        assert "demo (synthetic): 600 items" in capsys.readouterr().out


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "yaml")], ids=lambda p: p.name)
def test_yaml_examples_are_valid(page):
    for text in blocks(page, "yaml"):
        keys = {"data": "demo", "models": "any", "sweep": {"k": 1}} | yaml.safe_load(text)
        assert bs.Config(**keys).model_fields_set == set(keys)


def commands(*scripts):
    lines = "".join(scripts).replace("\\\n", " ").splitlines()
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))]


@pytest.mark.slow
def test_the_commands_on_artifacts_run(readers_folder):
    for words in commands(blocks(ROOT / "docs/artifacts.md", "sh")[0]):
        if "validate" in words:
            simulate_the_crowd(Path("round2"))
        vendor.cli(*words)
    assert Path("gaps/report.html").is_file()


@pytest.mark.slow
def test_the_guides_commands_run(tmp_path, monkeypatch, tiny_model):
    """On synthetic data and a tiny model, with a simulated vendor and language model."""
    monkeypatch.chdir(tmp_path)
    items = vendor.items(1_250)
    items[:1_200].to_csv("texts.csv", index=False)
    items[1_200:].to_csv("new.csv", index=False)
    Path("how.txt").write_text("Say which tool the person needs.")

    def run(words):
        options = ["--model", tiny_model, "--tolerance", 0] if words[0] == "start" else []
        vendor.cli(*[stand_ins.get(word, word) for word in words], *options)
        if words[0] == "next":
            vendor.simulated_vendor(words[-1], words[-1].replace(".csv", "-labelled.csv"))

    guide = commands(*blocks(ROOT / "docs/guide.md", "sh"))
    with chat_server() as chat:
        stand_ins = {"fine,offensive": ",".join(vendor.CLASSES)}
        stand_ins["http://127.0.0.1:8000/v1"] = chat.url
        for words in guide:
            run(words)
    assert len(pd.read_csv("labelled.csv")) == 1_200 and len(pd.read_csv("labels.csv")) == 50


@pytest.mark.parametrize(
    "path", [ROOT / "cluster.yaml", *sorted(ROOT.glob("experiments/*.yaml"))], ids=lambda p: p.name
)
def test_shipped_configs_are_valid(path):
    assert read_config(path).destination.startswith(str(ROOT / "runs"))


def test_the_papers_study_has_its_30000_points():
    config = read_config(ROOT / "experiments/paper.yaml")
    sweep = config.sweep
    sizes = map(len, (config.data, config.models, sweep.k, sweep.seeds, sweep.strategies))
    assert list(sizes) == [3, 5, 100, 10, 2]


def test_help_loads_no_heavy_library():
    done = sweeps.command("--help", prefix=["env", "PYTHONPROFILEIMPORTTIME=1"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "torch", "ray", "mlflow"}


@pytest.fixture
def run_example(shared_ray, tiny_model, tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), str(tiny_model)])
        result = runpy.run_path(str(ROOT / "examples" / name))["result"]
        assert result.complete, result.summary["failures"]
        return result

    return run


@pytest.mark.slow
def test_the_strategy_example_ends_in_a_table_and_a_figure(run_example, real_data, capsys):
    result = run_example("custom_strategy.py", real_data / "large/md_agreement.jsonl.gz")
    assert len((ROOT / "examples/custom_strategy.py").read_text().splitlines()) < 60
    assert result.fits[result.fits.k == 5].groupby("strategy").brier.mean().nunique() == 4
    header = r"budget & majority & distribution & dawid\_skene & TrustThoseWhoAgree() \\"
    assert header in capsys.readouterr().out
    assert Path("brier.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_metric_example_searches_on_its_metric(run_example):
    [search] = run_example("custom_metric.py").summary["search"]["studies"]
    assert (
        search["dev"]
        >= max(trial["dev"] for trial in search["trials"] if not trial["pruned"]) - 0.01
    )
    assert search["metric"] == "expected_agreement" and 0.2 < search["holdout"]["estimate"] < 1


@pytest.mark.slow
def test_the_loss_example_trains_another_model(run_example):
    assert run_example("custom_loss.py").fits.groupby("model").kl_nats.mean().nunique() == 2


@pytest.mark.slow
def test_the_lora_example_learns(run_example):
    for fit in sweeps.stored_fits(run_example("lora.py").output).values():
        assert np.abs(fit.held_logits[-1] - fit.held_logits[0]).max() > 1e-3


@pytest.mark.slow
def test_the_custom_policy_example_runs(run_example, capsys):
    costs = run_example("custom_policy.py").fits.groupby("policy").cost.mean()
    assert 2 * 540 < costs["SettleDisputes()"] < 4 * 540
    assert "label" in capsys.readouterr().out
