"""A pool whose texts are of another kind than the pilot's stops every command that takes it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.jobs import ITEMS, start

TICKETS = pd.DataFrame({"id": range(600), "text": bs.load("demo-tickets").texts["text"]})


@pytest.fixture(autouse=True)
def _tickets(_in_a_folder):
    TICKETS.to_csv("tickets.csv", index=False)


def warns(advice):
    return any(note.startswith("Warning: the pool's texts are unlike") for note in advice.notes)


@pytest.mark.parametrize(
    "words",
    [
        ("advise", "pilot.csv", "--budget", 100, "-o", "new"),
        ("advise", "pilot.csv", "--budget", 100, "-o", "job"),
        ("advise", "job", "--budget", 100),
        ("next", "job", "-o", "round.csv"),
        ("export", "job", "-o", "model"),
    ],
    ids=lambda words: "-".join(map(str, words)),
)
def test_it_stops_before_anything_is_encoded_or_stored(job, words, encoded):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    message = " ".join(vendor.cli(*words, "--pool", "tickets.csv", status=2).stderr.split())
    assert "tickets are unlike those of pilot" in message
    assert "as the pilot" in message and "--accept" in message
    assert files() == before and not encoded


def test_an_accepted_pool_is_used_with_a_warning_and_the_option_is_not_kept(items, tiny_model):
    assert warns(start(tiny_model, pool="tickets.csv", budget=30, accept=True))
    assert "texts are unlike the pilot" in Path("job/report.html").read_text()
    job = bs.Campaign("job")
    assert warns(job.advise())
    with pytest.raises(bs.InputError, match="unlike"):
        job.next(pool="tickets.csv")
    assert set(job.next(20, pool="tickets.csv", accept=True).table.tweet) <= set(TICKETS.text)
    done = vendor.cli("export", "job", "-o", "model", "--pool", "tickets.csv", "--accept")
    assert "unlike" in done.stderr and Path("model/config.json").exists()


def test_a_sweeps_export_stops_too(items, tiny_model):
    keys = {"k": 1, "seeds": 1, "strategies": "distribution"}
    models = {"path": str(tiny_model), "head": "new"}
    config = sweeps.config(tiny_model, "out", data="pilot.csv", sweep=keys, models=models)
    result = sweeps.finished(config)
    with pytest.raises(bs.InputError, match="unlike"):
        result.export("model", pool="tickets.csv")
    with pytest.raises(bs.InputError, match="machine labels"):
        result.export("model", pool="tickets.csv", accept=True)


def test_a_pool_that_also_lists_the_pilot_is_judged_by_its_new_items(job):
    with pytest.raises(bs.InputError, match="unlike"):
        job.next(pool=pd.concat([ITEMS[:450], TICKETS[:100]]))


@pytest.mark.parametrize(
    "pool",
    [
        ITEMS[450:].assign(text="Subject: " + ITEMS.text.str.upper()),
        ITEMS[450:][ITEMS.text[450:].str.count("cycling") > 1],
        pd.concat([ITEMS[450:1_150], TICKETS[:300]]),
        ITEMS[450:455],
    ],
    ids=["restyled", "one-class", "partly-foreign", "five-items"],
)
def test_a_mild_shift_passes(job, pool):
    assert not warns(job.advise(pool=pool))


def test_real_reviews_stop_a_pilot_of_tweets_and_further_tweets_do_not(real_data, tiny_model):
    tweets = bs.load(real_data / "large/md_agreement.jsonl.gz")
    pilot = tweets.take(np.random.default_rng(0).choice(len(tweets), 200, replace=False))
    reviews = pd.read_json(real_data / "large/vader_movies.jsonl.gz", lines=True)[["text"]]
    with pytest.raises(bs.InputError, match="unlike"):
        bs.advise(pilot, 100, pool=reviews, model=tiny_model)
    assert not warns(bs.advise(pilot, 100, pool=tweets, model=tiny_model))
