"""A probe's features are the encoder's own, and the cache of them is right and bounded."""

import numpy as np
import pytest
import torch
import transformers

import budgetsweep as bs
from budgetsweep.data.texts import model_inputs
from budgetsweep.learners import frozen
from budgetsweep.learners.probe import Probe
from tests import tiny


def encode(data, model, pooling="upper"):
    return Probe(data, model, pooling).features(np.arange(len(data)))


@pytest.mark.parametrize("family", ["albert", "deberta-v2", "xlnet", "distilbert"])
@pytest.mark.parametrize("task", ["single", "pair", "choice"])
def test_features_are_the_stock_encoders_one_text_at_a_time(tmp_path, family, task):
    folder = tiny.save_model(tmp_path, family)
    data = tiny.task_data(task, 5)
    model = transformers.AutoModel.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    firsts, means = (encode(data, str(folder), how) for how in ("first", "upper"))
    assert firsts.shape == (5, 3 if task == "choice" else 1, 32)
    texts = zip(*filter(None, model_inputs(data)), strict=True)
    for text, first, mean in zip(texts, firsts.reshape(-1, 32), means.reshape(-1, 32), strict=True):
        segments = family in ("albert", "xlnet")
        inputs = tokenizer(*text, return_tensors="pt", return_token_type_ids=segments)
        with torch.no_grad():
            states = [
                s[0].numpy() for s in model(**inputs, output_hidden_states=True).hidden_states
            ]
        assert first == pytest.approx(states[-1][-1 if family == "xlnet" else 0], abs=1e-3)
        upper = [layer.mean(axis=0) / np.linalg.norm(layer.mean(axis=0)) for layer in states[2:]]
        assert mean == pytest.approx(np.mean(upper, axis=0), abs=1e-4)


def test_a_grown_dataset_encodes_only_its_new_texts(tiny_model, encoded):
    data = tiny.task_data("pair", 30)
    first = encode(data.take(range(20)), str(tiny_model))
    again = encode(data.take(range(29, -1, -1)), str(tiny_model))
    assert len(encoded) == len(set(zip(*model_inputs(data), strict=True)))
    assert (again[:9:-1] == first).all()


def test_another_model_is_not_served_from_the_cache(tmp_path, encoded):
    data = tiny.task_data("pair", 4)
    folder = tiny.save_model(tmp_path / "model")
    before = encode(data, str(folder))
    tiny.save_model(folder, num_hidden_layers=2)
    assert not np.allclose(encode(data, str(folder)), before)


def test_the_cache_is_bounded(tiny_model, encoded, tmp_path, monkeypatch):
    data = bs.load("demo")
    monkeypatch.setattr(frozen, "CACHE_BYTES", 80_000)
    whole = encode(data, str(tiny_model))
    first_time = len(encoded)
    assert encode(data, str(tiny_model)) == pytest.approx(whole, abs=1e-5)
    assert first_time < len(encoded)


def test_it_goes_on_without_a_cache_that_cannot_be_made_or_is_damaged(
    tiny_model, tmp_path, monkeypatch
):
    data = tiny.task_data("pair", 4)
    expected = encode(data, tiny_model)
    (tmp_path / "file").touch()
    (tmp_path / "states").mkdir()
    (tmp_path / "states" / "cache.db").write_bytes(b"no database" * 1_000)
    for folder in (tmp_path / "file", tmp_path):
        monkeypatch.setenv("BUDGETSWEEP_CACHE", str(folder))
        assert encode(data, tiny_model) == pytest.approx(expected, abs=1e-6)
