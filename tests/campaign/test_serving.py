"""An export runs where people serve models: in ONNX Runtime, half precision and older libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import softmax
from tokenizers import Tokenizer

import budgetsweep as bs
from budgetsweep.learners.engine import onnx_file
from tests import servers, tiny
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities
from tests.campaign.vendor import cli

ITEMS = vendor.items(200)
FILLER = " ".join(vendor.PLACES * 30)
LONG_TEXTS = [f"{FILLER} {text} {text} {text}" for text in ITEMS.text]


@pytest.fixture(scope="module")
def long_model(tmp_path_factory, tiny_model):
    """It reads both ends of a text, so its tokenizer is not of the encoder's own class."""
    folder = tmp_path_factory.mktemp("long")
    pilot = pd.read_csv(vendor.pilot(ITEMS, folder / "pilot.csv")).assign(tweet=LONG_TEXTS)
    assert bs.advise(pilot, 500, model=tiny_model, output=folder / "job").ends
    return bs.Campaign(folder / "job").export(folder / "model", onnx=True).folder


def predicted(model, texts):
    return bs.predict(model, pd.DataFrame({"tweet": texts})).filter(like="p_").to_numpy()


def test_tokenizer_json_and_the_onnx_file_are_enough_to_serve(long_model):
    texts = [*LONG_TEXTS[:3], "baker cycling", "park " * 5_000]
    tokenizer = Tokenizer.from_file(str(long_model / "tokenizer.json"))
    assert len(tokenizer.encode(". " * 100)) == 78
    tokenizer.enable_padding(pad_id=1)
    encoded = tokenizer.encode_batch(texts)
    names = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = {name: np.array([getattr(e, part) for e in encoded]) for name, part in names.items()}
    [logits] = onnxruntime.InferenceSession(long_model / "model.onnx").run(["logits"], inputs)
    np.testing.assert_allclose(softmax(logits, axis=1), predicted(long_model, texts), atol=1e-4)
    assert sys.prefix.encode() not in (long_model / "model.onnx").read_bytes()
    assert "model.onnx" in json.loads((long_model / "budgetsweep.json").read_text())["files"]


def test_transformers_4_gives_the_same_answers(long_model):
    folder = os.environ.get("BUDGETSWEEP_TRANSFORMERS_4")
    if not folder:
        servers.missing("BUDGETSWEEP_TRANSFORMERS_4 is not set; .ci/run shows how to install it")
    script = """
import json, sys, transformers
assert transformers.__version__.startswith("4.57")
classify = transformers.pipeline("text-classification", sys.argv[1], device="cpu")
print(json.dumps(classify(sys.argv[2:], top_k=None, truncation=True)))
"""
    command = [sys.executable, "-c", script, long_model, *LONG_TEXTS[:3]]
    answers = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder})
    old = pipeline_probabilities(json.loads(answers))
    np.testing.assert_allclose(old, predicted(long_model, LONG_TEXTS[:3]), atol=1e-4)


def test_a_norm_that_is_spelt_out_in_half_precision_does_not_overflow(long_model, monkeypatch):
    """Older ONNX opsets have no layer norm, so its squares are taken in the model's precision."""

    def spelt_out(x, _, weight, bias, eps):
        centred = x - x.mean(dim=-1, keepdim=True)
        return (
            centred / ((centred * centred).mean(dim=-1, keepdim=True) + eps).sqrt() * weight + bias
        )

    expected = predicted(long_model, LONG_TEXTS[:20])
    monkeypatch.setattr(torch.nn.functional, "layer_norm", spelt_out)
    classify = transformers.pipeline("text-classification", str(long_model), dtype=torch.float16)
    halved = pipeline_probabilities(classify(LONG_TEXTS[:20], top_k=None, truncation=True))
    np.testing.assert_allclose(halved, expected, atol=0.02)


def test_the_card_has_the_size_the_time_and_the_accuracy_by_share(long_model):
    facts = json.loads((long_model / "budgetsweep.json").read_text())
    card = (long_model / "README.md").read_text()
    weights = (long_model / "model.safetensors").stat().st_size / 1e6
    assert facts["megabytes"] == pytest.approx(weights, abs=0.1)
    assert f"about {facts['milliseconds_per_text']:g} ms a text" in card
    assert f"| 100% | {int(100 * facts['accuracy_levels'][0]['accuracy']) / 100:.2f} |" in card


def test_a_wrong_onnx_file_is_not_handed_over_and_the_model_is_kept(job, monkeypatch):
    convert = onnx_file._convert

    def convert_another_model(folder, *rest):
        convert(tiny.save_model(Path("other"), hidden_size=16), *rest)
        Path("other/model.onnx").rename(folder / "model.onnx")

    monkeypatch.setattr(onnx_file, "_convert", convert_another_model)
    said = cli("export", "job", "-o", "model", "--onnx", status=1).stderr
    assert "The model is saved" in said and "a probability is off by" in said
    assert not Path("model/model.onnx").exists() and len(predicted("model", ["baker"])) == 1


def test_missing_packages_are_named_before_any_training(job, monkeypatch):
    monkeypatch.setattr(onnx_file, "_PACKAGES", ("onnx", "no_such_package"))
    said = cli("export", "job", "-o", "model", "--onnx", status=2).stderr
    assert "pip install onnx no_such_package" in said and "Training" not in said


@pytest.mark.slow
def test_a_multiple_choice_model_converts_too(tmp_path):
    data, model = (
        tiny.task_data("choice", 150),
        tiny.save_model(tmp_path / "tiny", "roberta", "choice"),
    )
    bs.advise(data, 500, model=model, output="job")
    assert bs.Campaign("job").export("model", onnx=True).facts["has_onnx"]
