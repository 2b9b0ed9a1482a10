"""Training, `predict` and a stock pipeline read a text alike, and `predict` loses no row."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import transformers
from tokenizers import ByteLevelBPETokenizer

import budgetsweep as bs
from budgetsweep.readers.pools import read_pool
from tests import tiny
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities
from tests.campaign.vendor import cli

ITEMS = vendor.items(200)
BIKE, PEN = "baker cycling cycling cycling park", "nurse writing writing writing park"
PADDINGS = [("", " " * 900), (" \t", "\n"), ("\xa0\x1c", "\u3000\x85"), ("\r\n" * 200, "")]


def assert_read_alike(encoder, texts):
    """Export from these texts, and compare the three on them with blanks around, and CRLF."""
    pilot = pd.read_csv(vendor.pilot(ITEMS)).assign(tweet=texts)
    pilot.to_csv("pilot.csv", index=False)
    bs.advise("pilot.csv", 500, model=encoder, output="job")
    exported = bs.Campaign("job").export("model")
    held = pilot.set_index("id").tweet[list(exported.ids)]
    classify = transformers.pipeline("text-classification", "model", device="cpu")
    for before, after in [("", ""), *PADDINGS]:
        padded = [before + text.replace("\n", "\r\n") + after for text in held[:5]]
        stock = pipeline_probabilities(classify(padded, top_k=None, truncation=True))
        np.testing.assert_allclose(stock, exported.probabilities[:5], atol=1e-3)
    predicted = bs.predict("model", pd.DataFrame({"tweet": padded})).filter(like="p_")
    np.testing.assert_allclose(predicted, stock, atol=1e-3)
    return exported


def test_blanks_do_not_push_a_long_texts_end_out(tiny_model):
    filler = " ".join(vendor.PLACES * 30)
    texts = [f"{filler}\n{text}\n{text}\n{text}" for text in ITEMS.text]
    assert assert_read_alike(tiny_model, texts).facts["ends"]


def test_a_tokenizer_that_has_tokens_for_blanks_gets_none_that_training_lacked(tmp_path):
    core = ByteLevelBPETokenizer()
    core.train_from_iterator(ITEMS.text, 400, special_tokens=["<s>", "<pad>", "</s>", "<unk>"])
    trained = json.loads(core.to_str())["model"]
    tokenizer = transformers.RobertaTokenizer(trained["vocab"], list(map(tuple, trained["merges"])))
    tokenizer.add_tokens("   ")  # ModernBERT has such tokens.
    folder = tiny.save_model(tmp_path / "roberta", "roberta", "single")
    encoder = transformers.AutoModel.from_pretrained(folder)
    encoder.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    encoder.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    assert_read_alike(folder, [f"{text}\nin   a park" for text in ITEMS.text])


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        (f"{BIKE}\n{PEN}\n\n{PEN}\n", ["bike", "pen", "", "pen"]),
        (f"{BIKE}\n\n{PEN}\n\n", ["bike", "pen"]),
        (f"{BIKE}\n{PEN}\n{BIKE}\n", ["bike", "pen", "bike"]),
        (f"{PEN}\n", ["pen"]),
        (f"t9,{BIKE}\nt10,{PEN}\n", ["bike", "pen"]),
        (f"Kommentar\n{BIKE}\n{PEN}\n", ["bike", "pen"]),
        (f"Customer message\n{BIKE}\n{PEN}\n", ["bike", "pen"]),
        (f"Timestamp,What did you do today?\n1,{BIKE}\n2,{PEN}\n", ["bike", "pen"]),
        (f'text\n{BIKE}; so\n"{PEN}, too"\n{PEN}|\n{PEN}\n', ["bike", "pen", "pen", "pen"]),
    ],
    ids=[
        "list",
        "double-spaced",
        "repeat",
        "one",
        "ids",
        "a word",
        "a phrase",
        "a form",
        "stray marks",
    ],
)
def test_the_first_row_is_a_text_unless_it_is_a_header(model, content, labels):
    Path("texts.csv").write_text(content)
    assert bs.predict(model, "texts.csv").label.fillna("").tolist() == labels


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (f"love it\n{PEN}\n{BIKE}\n", "--header-row"),
        (f"Text of the review\n{PEN}\n{BIKE}\n", "--header-row"),
        (f"7,love it\n8,{PEN}\n9,{BIKE}\n", "--header-row"),
        (f"{PEN}, well\n{BIKE}\n{PEN} garden, too\n", "--delimiter|--header-row"),
        (f"{PEN}, {PEN}\n{BIKE}\n{BIKE}, too\n", "--delimiter"),
    ],
)
def test_a_doubtful_file_is_a_question(model, content, option):
    Path("texts.txt").write_text(content)
    with pytest.raises(bs.InputError, match=option):
        bs.predict(model, "texts.txt")
    if not content.startswith("7"):
        assert len(bs.predict(model, "texts.txt", header_row=0, delimiter="tab")) == 3


def test_files_whose_headers_differ_are_all_answered(model):
    for name, content in {
        "a": f"tweet\n{PEN}",
        "b": f"text\n{BIKE}",
        "c": f"{PEN}\n{BIKE}",
    }.items():
        Path(f"{name}.csv").write_text(content)
    labels = bs.predict(model, ["a.csv", "b.csv", "c.csv"]).label
    assert labels.tolist() == ["pen", "bike", "pen", "bike"]


def test_a_pool_without_a_header_keeps_its_first_item():
    Path("pool.csv").write_text(f"{BIKE}\n{PEN}\n")
    assert read_pool("pool.csv", bs.load(vendor.pilot(ITEMS)), {}).texts["tweet"] == (BIKE, PEN)


def test_a_row_without_a_text_is_null_in_json_and_empty_in_a_workbook(model):
    def strict(text):
        return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    Path("texts.csv").write_text(f"id,tweet\na,{PEN}\nb,\n")
    for suffix in ("json", "jsonl", "xlsx"):
        cli("predict", model, "texts.csv", "-o", f"out.{suffix}")
    rows = strict(Path("out.json").read_text())
    assert rows == list(map(strict, Path("out.jsonl").read_text().splitlines()))
    assert rows[0]["flagged"] is True and list(rows[1].values()) == ["b", *[None] * 5]
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[2] == ("b", *[None] * 5)
