"""The tutorials and the README's quickstart run as they are written, and print what they show."""

import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def is_close(shown, printed):
    """Another processor may train a slightly different model."""
    first, second = (float(number.replace(",", "")) for number in (shown, printed))
    return second == pytest.approx(first, rel=0.12, abs=0.02 if "." in shown else 0)


def missing_parts(shown, printed):
    """The parts between "…" that the output lacks. Their numbers need only be close."""
    printed, missing = " ".join(printed.replace("─", "").split()), []
    for part in shown.replace("─", "").split("…"):
        part = " ".join(part.split())
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, part)))
        numbers = re.findall(NUMBER, part)
        if not any(all(map(is_close, numbers, m.groups())) for m in re.finditer(pattern, printed)):
            missing.append(part)
    return missing


def follow(page):
    """Run a page's blocks, and yield each output that it shows with the one that was printed."""
    names, printed = {}, ""
    for language, code in re.findall(r"(?s)```(\w+)\n(.*?)```", page.read_text(encoding="utf-8")):
        if language == "sh":
            printed = shell(code)
        elif language == "yaml":
            Path("study.yaml").write_text(code)
        elif language == "python":
            with redirect_stdout(StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        elif language == "text":
            yield code, printed


def test_an_output_with_other_words_or_numbers_is_noticed():
    printed = "Buy 1,200 labels,\n  for $96. Expect 0.751.\nReport: x"
    assert missing_parts("Buy 1,210 labels, for $96. … Report: x", printed) == []
    assert missing_parts("Buy 1,200 items… Expect 0.951.", printed) == [
        "Buy 1,200 items",
        "Expect 0.951.",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["buyer", "researcher"])
def test_the_tutorial_prints_what_it_shows(reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = list(follow(ROOT / f"docs/tutorial-{reader}.md"))
    assert len(outputs) >= 5
    for shown, printed in outputs:
        assert shown.strip() and missing_parts(shown, printed) == [], printed


@pytest.mark.slow
def test_the_quickstart_prints_what_the_readme_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cluster.yaml").write_bytes((ROOT / "cluster.yaml").read_bytes())
    [shown] = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"))
    printed = shell("budgetsweep run cluster.yaml")
    assert missing_parts(shown, printed) == [], printed
