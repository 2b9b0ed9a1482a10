import csv
import io
import json

import pytest

from tests.campaign.vendor import cli


def run(*words):
    return cli(*words, status=None)


def test_forecast_json():
    agreement = json.loads(run("forecast", "demo", "--k", "1,4..5", "--json").stdout)["agreement"]
    assert list(agreement) == ["1", "4", "5"]
    assert all(0 < one["low"] < one["estimate"] < one["high"] < 1 for one in agreement.values())


def test_forecast_says_that_it_is_about_labels():
    text = run("forecast", "demo", "--policy", "until_lead(2, cap=7)").stdout
    assert "UntilLead(lead=2, cap=7)" in text and "not of a model" in text


def test_next_writes_the_same_csv_to_a_pipe_and_to_a_new_file(tmp_path):
    words, path = ("next", "demo", "--policy", "Uniform(22)", "--budget", 7), tmp_path / "next.csv"
    result = run(*words)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert list(rows[0]) == [
        "id",
        "premise",
        "hypothesis",
        "labels_so_far",
        "labels_to_buy",
    ]
    assert [row["labels_to_buy"] for row in rows] == ["1"] * 7
    assert "Buy 7 labels on 7 labelled items" in result.stderr
    assert run(*words, "-o", path).stdout == ""
    assert run("next", "demo", "-o", path).exit_code == 2
    assert path.read_bytes() == result.stdout_bytes


def test_next_with_nothing_to_buy():
    result = run("next", "demo")
    assert len(result.stdout.splitlines()) == 1 and "asks for no more" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["forecast", "demo", "--k", "5..1"], "cannot read"),
        (["forecast", "demo", "--k", "500"], "raise panel"),
        (["next", "demo", "--policy", "UntilLead(3)"], "is not a policy"),
        (["next", "demo", "--policy", "print(1)"], "is not a policy"),
        (["next", "demo", "--policy", "3 labels"], "is not a policy"),
        (["next", "demo", "--policy", "Uniform(0)"], "whole number"),
        (["next", "demo", "-o", "no/such/folder.csv"], "cannot be written"),
    ],
)
def test_mistakes_are_explained(words, message):
    result = run(*words)
    assert result.exit_code == 2 and message in result.stderr
