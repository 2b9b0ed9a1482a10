"""The tutorial's simulated annotators answer a campaign's lists, and nothing else."""

from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from tests.campaign.vendor import cli

CLASSES = "billing,delivery,returns,technical"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo", "texts")


def test_a_list_gets_the_labels_that_it_asks_for_from_different_annotators():
    cli("start", "texts.csv", "--classes", CLASSES, "--budget", 2_000, "-o", "job")
    cli("next", "job", "-o", "pilot.xlsx")
    cli("demo", "annotate", "pilot.xlsx", "-o", "labels.csv")
    wanted = pd.read_excel("pilot.xlsx").set_index("id").labels_to_buy
    assert pd.read_csv("labels.csv").groupby("id").annotator.nunique().to_dict() == dict(wanted)
    assert "None is outstanding" in cli("receive", "job", "labels.csv").stdout


def test_the_test_tickets_are_other_ones_and_their_annotators_mostly_agree():
    test = bs.load("test.csv")
    assert not set(test.texts["text"]) & set(pd.read_csv("texts.csv").text)
    # A label is the right team's with .85, or with .69 on the seven tickets in ten with an aside.
    agreement = (test.counts * (test.counts - 1)).sum() / (6 * len(test))
    assert agreement == pytest.approx(0.3 * 0.73 + 0.7 * 0.525, abs=0.04)


def test_other_files_are_refused_and_none_is_overwritten():
    assert "exists" in cli("demo", "texts", status=2).stderr
    assert "labels_to_buy" in cli("demo", "annotate", "texts.csv", "-o", "x.csv", status=2).stderr
    Path("own.csv").write_text("id,text,labels_so_far,labels_to_buy\n1,My own text.,0,1\n")
    assert "know only" in cli("demo", "annotate", "own.csv", "-o", "x.csv", status=2).stderr
    assert not Path("x.csv").exists()
