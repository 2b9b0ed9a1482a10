"""A spreadsheet runs no cell of the CSV files that budgetsweep writes."""

import csv
import io

import pandas as pd

from budgetsweep.spreadsheet import write_csv


def write_and_parse(frame):
    """Write a table as CSV, and return the rows that a CSV reader finds."""
    buffer = io.BytesIO()
    write_csv(frame, buffer)
    return list(csv.reader(io.StringIO(buffer.getvalue().decode(), newline="")))


def test_text_that_would_run_as_a_formula_is_marked_as_text():
    texts = ["=1+1", "+A1", "-2+3", "@user hi", " =1", "\t1", "＝1"]
    frame = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts)})
    assert write_and_parse(frame) == [["'=name", "kind"], *([f"'{text}"] * 2 for text in texts)]
    assert list(frame["=name"]) == texts


def test_numbers_and_plain_text_are_left_alone():
    frame = pd.DataFrame(
        {"x": [-0.5, None], "k": pd.array([-1, None]), "class": ["-1", None], "t": ["a\r=b", "é"]}
    )
    assert write_and_parse(frame)[1:] == [["-0.5", "-1", "-1", "a\r=b"], ["", "", "", "é"]]


def test_a_path_works_as_a_buffer_does(tmp_path):
    write_csv(pd.DataFrame({"text": ["=1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "text\n'=1\n"
