"""Every public name says what it takes and what it returns, and the examples are true."""

import ast
import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import pytest

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor

PACKAGE = Path(bs.__file__).parent
FILES = sorted(PACKAGE.rglob("*.py"))
WITH_EXAMPLES = [file for file in FILES if ">>>" in file.read_text(encoding="utf-8")]
MAIN_NAMES = [name for name in bs.__all__ if not name.endswith("Error")]
EXAMPLE_SWEEP = """\
data: pilot.csv
models: encoder
sweep: {k: [1, 3], items: [60, 120, all], design: curve, seeds: 2, strategies: distribution}
training: {start: probe, layers: 0, epochs: 1, precision: float32}
cluster: {max_workers: 1, gpus_per_worker: 0}
"""


def relative(file):
    return file.relative_to(PACKAGE).as_posix()


def public_definitions(parent):
    for node in parent.body:
        is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        if is_definition and not node.name.startswith("_"):
            yield node
            if isinstance(node, ast.ClassDef):
                yield from public_definitions(node)


def argument_names(function):
    arguments = (node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg))
    return [name for name in arguments if name not in ("self", "cls") and name[0] != "_"]


def faults_of(node):
    decorators = " ".join(map(ast.unparse, node.decorator_list))
    if not (text := ast.get_docstring(node)):
        return [] if re.search(r"override|overload|\.setter", decorators) else ["no docstring"]
    if re.search(r"\.(command|group)\(", decorators):
        return []  # Its docstring is its help, and its options have their own.
    if isinstance(node, ast.ClassDef):
        constructors = [child for child in node.body if getattr(child, "name", "") == "__init__"]
        names = [name for constructor in constructors for name in argument_names(constructor)]
    else:
        names = argument_names(node)
    faults = [
        f"{name} is not listed" for name in names if not re.search(rf"(?m)^ +\**{name}:", text)
    ]
    returns = ast.unparse(getattr(node, "returns", None) or ast.Constant(None))
    names_result = re.search(r"(?m)^(Returns?|Yields?)\b", text) or "property" in decorators
    if returns not in ("None", "NoReturn") and not names_result:
        faults.append("what it returns is not said")
    return faults


@pytest.mark.parametrize("file", FILES, ids=relative)
def test_the_module_and_its_public_names_are_documented(file):
    module = ast.parse(file.read_text(encoding="utf-8"))
    assert (ast.get_docstring(module) or " ").splitlines()[0].endswith((".", "?"))
    faults = {node.name: faults_of(node) for node in public_definitions(module)}
    assert {name: problems for name, problems in faults.items() if problems} == {}


@pytest.mark.parametrize("name", MAIN_NAMES)
def test_the_main_names_have_an_example(name):
    assert ">>>" in inspect.getdoc(getattr(bs, name))


@pytest.fixture(scope="session")
def example_files(tiny_model, tmp_path_factory):
    """A folder with a synthetic pilot.csv and pool.csv, and a tiny model called encoder."""
    folder = tmp_path_factory.mktemp("examples")
    items = vendor.items(2_000)
    vendor.named_pilot(items[:300], folder / "pilot.csv")
    items.to_csv(folder / "pool.csv", index=False)
    shutil.copytree(tiny_model, folder / "encoder")
    return folder


@pytest.fixture(scope="session")
def example_files_with_sweep(example_files, tmp_path_factory):
    """Those files with sweep.yaml and its finished output, runs/sweep, which needs no Ray."""
    folder = shutil.copytree(example_files, tmp_path_factory.mktemp("examples") / "with sweep")
    (folder / "sweep.yaml").write_text(EXAMPLE_SWEEP)
    sweeps.finished(folder / "sweep.yaml")
    return folder


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=relative)
def test_the_examples_give_what_they_show(file, tmp_path, monkeypatch, request):
    """Each module's examples run in their own copy of the example files."""
    needs_sweep = file.parent == PACKAGE / "sweep"
    files = request.getfixturevalue("example_files_with_sweep" if needs_sweep else "example_files")
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    name = ".".join(("budgetsweep", *Path(relative(file)).with_suffix("").parts))
    module = importlib.import_module(name.removesuffix(".__init__"))
    outcome = doctest.testmod(module, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted and not outcome.failed
