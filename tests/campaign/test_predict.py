"""`predict`: each row of a table gets its answer, in its place."""

from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from tests.campaign.vendor import cli

BIKE, PEN = "baker cycling cycling cycling park", "nurse writing writing writing park"


def test_it_numbers_rows_keeps_all_of_them_and_never_overwrites(model):
    texts = [PEN, "", PEN, "cycling " * 500]
    pd.DataFrame({"tweet": texts, "n": 1}).to_csv("texts.csv", index=False)
    cli("predict", model, "texts.csv", "-o", "predictions.jsonl")
    predictions = pd.read_json("predictions.jsonl", lines=True)
    assert list(predictions) == ["id", "label", "p_bike", "p_broom", "p_pen", "flagged"]
    assert list(predictions.id) == [1, 2, 3, 4]
    assert predictions.label.fillna("").tolist() == ["pen", "", "pen", "bike"]
    assert predictions.flagged.fillna(-1).tolist() == [1, -1, 1, 0]
    before = Path("predictions.jsonl").read_bytes()
    cli("predict", model, "texts.csv", "-o", "predictions.jsonl", status=2)
    assert Path("predictions.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        (f'tweet\n{BIKE}\n""\n{PEN}\n', ["bike", "", "pen"]),
        (f"tweet\n\n{BIKE}\n{PEN}\n\n\n{BIKE}\n\n", ["", "bike", "pen", "", "", "bike"]),
        (f"tweet,n\n{BIKE},1\n,\n{PEN},1\n", ["bike", "", "pen"]),
        (f"tweet\n\n{BIKE}\n\n{PEN}\n\n", ["bike", "pen"]),
    ],
    ids=["quoted", "blank lines", "commas", "double-spaced"],
)
def test_an_empty_row_keeps_its_place(model, content, labels):
    Path("a.csv").write_text(content)
    Path("b.csv").write_text(content.replace("park", "garden"))
    predictions = bs.predict(model, ["a.csv", "b.csv"])
    assert predictions.label.fillna("").tolist() == 2 * labels
    assert predictions.id.astype(int).tolist() == list(range(1, 2 * len(labels) + 1))


def test_a_wrong_folder_is_told_from_a_missing_one(model):
    assert "is no model" in cli("predict", model.parent, "texts.csv", status=2).stderr
    assert "does not exist" in cli("predict", "modle", "texts.csv", status=2).stderr
