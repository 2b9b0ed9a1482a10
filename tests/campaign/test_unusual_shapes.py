"""A campaign keeps the answer to a question about its pilot, and serves every shape of text."""

import numpy as np
import pandas as pd
import pytest
from transformers import pipeline

import budgetsweep as bs
from budgetsweep.campaign.storage import read_log
from tests.campaign import vendor
from tests.campaign.vendor import cli
from tests.readers.votes import offered

ITEMS = vendor.items(400)
PEOPLE = ["ada", "ben", "cy"]


def votes(table, people):
    """Return items × people of class numbers."""
    rng = np.random.default_rng(len(table))
    return np.array([rng.choice(3, people, p=vendor.label_probabilities(t)) for t in table.text])


def ratings(table, path):
    """Save a column of numbers per person, which could as well be counts."""
    table.assign(**dict(zip(PEOPLE, votes(table, 3).T, strict=True))).to_csv(path, index=False)
    return path


def start(pilot, model, **reading):
    ITEMS.to_csv("pool.csv", index=False)
    bs.advise(pilot, 300, pool="pool.csv", model=model, tolerance=0, output="job", **reading)
    return bs.Campaign("job")


def test_the_answer_for_the_pilot_reads_a_delivery_and_another_shape_is_asked_about(tiny_model):
    job = start(ratings(ITEMS[:200], "pilot.csv"), tiny_model, layout="wide")
    job.receive(ratings(ITEMS[200:300], "first.csv"), accept=True)
    assert bs.load("job").counts.sum() == 900

    rest = ITEMS[300:]
    rest.assign(label=votes(rest, 1)[:, 0], worker="dee", status=["ok", "rejected"] * 50).to_csv(
        "second.csv", index=False
    )
    answers = offered(cli("receive", "job", "second.csv", status=2))
    assert answers == [["--skip", "status=rejected"], ["--skip", "none"]]
    cli("receive", "job", "second.csv", *answers[0], "--accept")
    assert bs.load("job").counts.sum() == 950


def intensities(table, path, highest=3):
    rows = table.merge(pd.DataFrame({"annotator": PEOPLE}), how="cross")
    strengths = {verb: rows.text.str.count(verb).clip(upper=highest) for verb in vendor.VERBS}
    rows.assign(**strengths).to_csv(path, index=False)
    return path


def test_the_cut_for_intensities_holds_for_deliveries(tiny_model):
    job = start(intensities(ITEMS[:200], "pilot.csv"), tiny_model, multi_label=True, bins=2)
    with pytest.raises(bs.InputError, match="reaches 2"):
        job.receive(intensities(ITEMS[200:], "ticks.csv", highest=1), accept=True)
    job.receive(intensities(ITEMS[200:], "more.csv"), accept=True)
    data = bs.load("job")
    expected = [3 * (ITEMS.text.str.count(tag) >= 2).sum() for tag in data.tags]
    assert data.tallies.sum(axis=0)[1::2].tolist() == expected


def write_records(table):
    table.to_json("records.jsonl", orient="records", lines=True)
    return "records.jsonl"


def test_a_model_of_dialogues_and_ties_reads_files_as_it_was_trained(tiny_model):
    items = pd.DataFrame(
        {
            "prompt": [[{"role": "baker", "content": text}] for text in ITEMS.text[:150]],
            "response_a": ITEMS.text[150:300].tolist(),
            "response_b": ITEMS.text[250:].tolist(),
        }
    )
    labels = np.array(["A", "B", "tie"])[votes(ITEMS[:150], 3)].tolist()
    bs.advise(write_records(items.assign(labels=labels)), 300, model=tiny_model, output="job")
    assert read_log(bs.Campaign("job").folder).pilot.fields == tuple(items)
    folder = bs.Campaign("job").export("model").folder
    ours = bs.predict(folder, items).iloc[1]
    pair = {"text": f"baker: {ITEMS.text[1]}\n{ITEMS.text[151]}", "text_pair": ITEMS.text[251]}
    for answer in pipeline("text-classification", str(folder))(pair, top_k=None):
        assert ours[f"p_{answer['label']}"] == pytest.approx(answer["score"], abs=1e-3)
    assert "The first reply." in (folder / "README.md").read_text()
    others = items.assign(response_b=ITEMS.text[:150], labels=labels)
    assert "tie" in cli("evaluate", folder, write_records(others)).stdout
