import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import rel_entr

import budgetsweep as bs
from tests import sweeps, tiny
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities
from tests.campaign.vendor import cli

SWEEP = {"k": [3], "seeds": 2, "strategies": "distribution"}


@pytest.mark.parametrize(
    ("family", "task", "layers"),
    [
        ("roberta", "pair", "all"),
        ("distilbert", "single", 1),
        ("xlnet", "pair", 0),
        ("bert", "choice", 1),
    ],
)
@pytest.mark.parametrize("start", ["probe", "checkpoint"])
def test_stock_transformers_gives_the_engines_probabilities(family, task, layers, start, tmp_path):
    data, model = tiny.task_data(task, 120), tiny.save_model(tmp_path / "tiny", family, task)
    training = {"layers": layers, "learning_rate": 1e-2, "epochs": 3, "start": start}
    config = sweeps.config(
        model, "out", data=data, sweep=SWEEP, training=training, select={"epoch": True}
    )
    exported = sweeps.finished(config).export("model")
    rows = pd.DataFrame(data.texts, data.ids).loc[list(exported.ids)].to_numpy().tolist()
    if task == "choice":
        premises = [premise for premise, *options in rows for _ in options]
        options = [option for _, *options in rows for option in options]
        inputs = transformers.AutoTokenizer.from_pretrained("model")(
            premises, options, padding=True, return_token_type_ids=True
        )
        inputs = {key: torch.tensor(value).unflatten(0, (-1, 3)) for key, value in inputs.items()}
        loaded = transformers.AutoModelForMultipleChoice.from_pretrained("model")
        stock_probabilities = loaded(**inputs).logits.softmax(dim=1).detach()
    else:
        if task == "pair":
            texts = [{"text": first, "text_pair": second} for first, second in rows]
        else:
            texts = [text for [text] in rows]
        answers = transformers.pipeline("text-classification", "model", device="cpu")(
            texts, top_k=None
        )
        stock_probabilities = [
            [{a["label"]: a["score"] for a in row}[c] for c in data.classes] for row in answers
        ]
    np.testing.assert_allclose(stock_probabilities, exported.probabilities, atol=1e-3)
    ours = bs.predict("model", data).set_index("id").loc[list(exported.ids)]
    np.testing.assert_allclose(ours.filter(like="p_"), exported.probabilities, atol=1e-3)


def test_a_decoder_that_pads_on_the_left_is_saved_as_it_was_trained(tmp_path):
    size = tiny.save_tokenizer(folder := tmp_path / "gpt")
    transformers.AutoTokenizer.from_pretrained(folder, padding_side="left").save_pretrained(folder)
    config = transformers.GPT2Config(
        vocab_size=size, n_embd=32, n_layer=2, n_head=2, pad_token_id=1, initializer_range=0.2
    )
    transformers.GPT2Model(config).save_pretrained(folder)
    table = vendor.items(300)
    table["text"] = [text + " park" * (n % 7) for n, text in enumerate(table.text)]
    bs.advise(vendor.pilot(table), 500, model=folder, output="campaign")
    exported = bs.Campaign("campaign").export("model")
    texts = table.set_index("id").text[list(exported.ids)].tolist()
    answers = transformers.pipeline("text-classification", "model", device="cpu")(
        texts, top_k=None, batch_size=16
    )
    stock_probabilities = pipeline_probabilities(answers)
    np.testing.assert_allclose(stock_probabilities, exported.probabilities, atol=1e-3)


def test_a_ruinous_recipe_does_not_beat_the_probe(items, tiny_model):
    model, training = (
        {"path": str(tiny_model), "head": "new"},
        {"layers": "all", "learning_rate": 0.5},
    )
    for start in ("probe", "checkpoint"):
        keys = {
            "data": "pilot.csv",
            "models": model,
            "sweep": SWEEP,
            "training": training | {"start": start},
        }
        facts = (
            sweeps.finished(sweeps.config(tiny_model, start, **keys)).export(f"{start}-model").facts
        )
        assert (facts["from_probe"], facts["epoch"]) == (True, 0)
        assert facts["score"]["low"] > 0.5  # guessing has a third


@pytest.fixture
def swept(tiny_model):
    path = sweeps.config_file(".", tiny_model, sweep=SWEEP)
    return sweeps.finished(bs.Config(**sweeps.settings(tiny_model, "out", sweep=SWEEP))), path


def test_it_never_overwrites_unasked(swept):
    def files():
        """All is the same every time, but for the measured speed."""
        speed = rb'about [\d.]+ ms|"milliseconds_per_text": [\d.]+'
        return {file: re.sub(speed, b"", file.read_bytes()) for file in Path("model").iterdir()}

    cli("export", "out", "-o", "model")
    before = files()
    assert "--force" in cli("export", "out", "-o", "model", status=2).stderr
    cli("export", "out", "-o", "model", "--force")
    assert before == files()
    Path("model/notes.txt").write_text("mine")
    assert "notes.txt" in cli("export", "out", "-o", "model", "--force", status=2).stderr
    assert "demo (synthetic)" in Path("model/README.md").read_text()


def test_a_config_that_has_moved_on_is_not_exported(swept, tiny_model):
    path = sweeps.config_file(".", tiny_model, sweep=SWEEP | {"seeds": 3})
    assert "(sweep.seeds) has changed" in cli("export", path, "-o", "model", status=1).stderr


def test_predictions_give_the_calibrated_scores(swept):
    data, table = bs.load("demo"), pd.read_parquet("out/predictions.parquet")
    human = pd.DataFrame(data.counts / 20, data.ids, data.classes)
    for fit in swept[0].fits.itertuples():
        predicted = table[table.key == fit.key].pivot(
            index="item", columns="class", values="probability"
        )
        kl = rel_entr(human.loc[predicted.index, predicted.columns], predicted).sum(axis=1).mean()
        assert kl == pytest.approx(fit.kl_nats_calibrated, abs=1e-5)


def test_a_users_own_predictions_in_a_released_output_are_kept():
    shutil.copytree(Path(__file__).parents[1] / "compatibility/format-1/out", "out")
    Path("out/predictions.parquet").write_text("mine")
    assert "Move it" in cli("report", "out", status=2).stderr
    assert Path("out/predictions.parquet").read_text() == "mine"
