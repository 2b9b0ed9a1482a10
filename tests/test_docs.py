"""The docs' examples run, and their references hold."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from budgetsweep.config.reading import read_config
from docs import write_config_page
from tests import sweeps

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


def test_the_python_pages_examples_run(capsys):
    for code in blocks(ROOT / "docs/python.md", "python"):
        exec(code, {})
    assert "demo (synthetic): 600 items" in capsys.readouterr().out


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


@pytest.mark.slow
def test_the_custom_policy_example_runs(shared_ray, tiny_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["custom_policy.py", str(tiny_model)])
    result = runpy.run_path(str(ROOT / "examples/custom_policy.py"))["result"]
    costs = result.fits.groupby("policy").cost.mean()
    assert 2 * 540 < costs["SettleDisputes()"] < 4 * 540
    assert "label" in capsys.readouterr().out


def test_help_loads_no_heavy_library():
    done = sweeps.command("--help", prefix=["env", "PYTHONPROFILEIMPORTTIME=1"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "torch", "ray", "mlflow"}
