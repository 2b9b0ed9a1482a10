"""The tiny model reads 78 tokens."""

import numpy as np
import pandas as pd
import pytest
import transformers

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import pipeline_probabilities

ITEMS = vendor.items(300)


def padded(before, after):
    rng = np.random.default_rng(0)
    words = [
        [" ".join(rng.choice(vendor.PLACES, size)) for size in (before, after)] for _ in ITEMS.text
    ]
    texts = [
        f"{start} {text * 3} {end}".strip()
        for text, (start, end) in zip(ITEMS.text + " ", words, strict=True)
    ]
    pd.read_csv(vendor.pilot(ITEMS)).assign(tweet=texts).to_csv("pilot.csv", index=False)
    return pd.Series(texts, ITEMS.id)


def test_a_signal_at_the_end_is_found_and_exported(tiny_model):
    texts = padded(400, 0)
    for _ in range(2):  # the second time from the cache
        advice = bs.advise("pilot.csv", 500, model=tiny_model, output="job")
        assert advice.now.low > advice.majority_baseline and advice.ends
        assert "100% of the items are longer than the model reads" in " ".join(advice.notes)
    exported = bs.Campaign("job").export("model")
    held = texts[list(exported.ids)].tolist()
    answers = transformers.pipeline("text-classification", "model", device="cpu")(
        held, top_k=None, truncation=True
    )
    stock_probabilities = pipeline_probabilities(answers)
    np.testing.assert_allclose(stock_probabilities, exported.probabilities, atol=1e-3)
    np.testing.assert_allclose(
        bs.predict("model", pd.DataFrame({"tweet": held})).filter(like="p_"),
        stock_probabilities,
        atol=1e-3,
    )


def test_a_sweep_reads_the_end_too(tiny_model):
    padded(400, 0)
    keys = {
        "data": "pilot.csv",
        "sweep": {"k": 3, "seeds": 3},
        "training": {"start": "probe", "epochs": 0},
    }
    assert sweeps.finished(sweeps.config(tiny_model, "out", **keys)).fits.accuracy.mean() > 0.55


def test_a_signal_in_the_middle_is_not_called_none(tiny_model):
    padded(100, 100)
    with pytest.raises(bs.InputError, match="the words of the whole texts predict the labels"):
        bs.advise("pilot.csv", 500, model=tiny_model)
