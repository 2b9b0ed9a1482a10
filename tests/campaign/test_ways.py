"""From `start` to each way's end, with simulated people and simulated language models.

A text has a *secret* class, which depends on its exact words so that no small model can learn it.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import budgetsweep as bs
from tests.campaign import vendor
from tests.campaign.chat import COST, PRICE, completion, likeliest_class
from tests.campaign.vendor import CLASSES, cli

ALL_ITEMS = vendor.items(1_500).sample(frac=1, random_state=0)
ITEMS, FRESH = ALL_ITEMS[:1_200], ALL_ITEMS[1_200:]
PILOT_ITEMS = 228


def chance(text, salt=""):
    """A number from 0 to 1 that is fixed by a text."""
    return zlib.crc32(f"{salt}{text[::-1]}".encode()) % 1_000 / 1_000


def secret_class(text):
    return CLASSES[int(3 * chance(text))]


def partly_secret_class(text):
    """The verbs give the class of a text that repeats one, and otherwise it is secret."""
    return (
        likeliest_class(text)
        if vendor.label_probabilities(text).max() > 0.9
        else secret_class(text)
    )


def as_json(model):
    return lambda text, _: completion(json.dumps({"label": model(text)}))


def reach_a_pilot(tiny_model, person, budget=100, **options):
    """Start a campaign, and have its pilot labelled by people who all answer alike."""
    terms = {"classes": CLASSES, "label_cost": 0.1, "model": tiny_model} | options
    bs.start(ITEMS, budget, output="job", **terms)
    job = bs.Campaign("job")
    wanted = job.next().table
    rows = wanted.loc[wanted.index.repeat(wanted.labels_to_buy), ["id", "text"]]
    job.receive(rows.assign(label=rows.text.map(person)), accept=True)
    return job


def test_a_machine_that_knows_more_than_a_model_can_is_used_itself(tiny_model, chat):
    """It says "pen" for "broom" and the reverse, which people's labels correct."""
    swapped = {"bike": "bike", "broom": "pen", "pen": "broom"}
    job = reach_a_pilot(tiny_model, partly_secret_class)
    chat.reply = as_json(lambda text: swapped[partly_secret_class(text)])
    job.label("sim", chat.url, PRICE)
    advice = job.advise()
    rest = len(ITEMS) - PILOT_ITEMS
    assert (advice.way.use, advice.way.expected.estimate) == ("machine", 1)
    assert advice.way.cost_per_1000 == pytest.approx(1_000 * COST)
    assert advice.order.cost == pytest.approx(rest * COST) and "Keep the other" in advice.sentence
    assert advice.person.estimate == 1 and advice.ways[0].difference.high < -0.1
    page = BeautifulSoup(Path("job/report.html").read_text(), "html.parser")
    assert '"sim" itself (this order)' in page.text and "One person" in page.text

    assert job.status().missing_machine_labels == rest
    assert "has yet to label 972 items" in job.dataset().notes[0]
    assert job.label("sim", chat.url, PRICE).labels == rest
    assert len(set(chat.texts)) == len(chat.texts) == len(ITEMS)
    cli("dataset", "job", "-o", "labelled.csv")
    table = pd.read_csv("labelled.csv").merge(ITEMS, on="id", suffixes=("_written", ""))
    assert table.source.value_counts().to_dict() == {"machine": rest, "people": PILOT_ITEMS}
    assert (table.label == table.text.map(partly_secret_class)).all()

    fresh = job.label("sim", chat.url, PRICE, texts=FRESH).table
    assert fresh.label.tolist() == FRESH.text.map(partly_secret_class).tolist()
    assert job.status().machine_spent == pytest.approx(chat.billed)

    many = job.advise(volume=10**7)
    assert not many.way.sent_share and many.ways[-1].ruled_out == "over the budget"


def test_a_model_of_ones_own_learns_from_the_machine_and_passes_on_what_it_is_unsure_of(
    tiny_model, chat
):
    job = reach_a_pilot(tiny_model, likeliest_class, budget=22, own_model=True)
    job.label("sim", chat.url, PRICE)
    advice = job.advise()
    assert (advice.way.use, advice.way.human_labels) == ("both", 0)
    assert advice.order.cost == pytest.approx(advice.order.machine_items * COST)
    assert job.label("sim", chat.url, PRICE).labels == advice.order.machine_items > 300
    exported = job.export("model")
    assert f"{advice.order.machine_items:,} model-labelled items" in exported.sentences[0]

    FRESH.to_csv("fresh.csv", index=False)
    cli("predict", "model", "fresh.csv", "--accuracy", 0.97, "-o", "first.csv")
    first, truth = pd.read_csv("first.csv"), FRESH.text.map(likeliest_class).to_numpy()
    assert 0 < first.unsure.sum() < 200 and (first.label == truth)[~first.unsure].mean() >= 0.95
    assert (
        "can promise"
        in cli(
            "predict", "model", "fresh.csv", "--accuracy", 0.99999, "-o", "never.csv", status=2
        ).stderr
    )

    chat.requests.clear()
    terms = ["--llm", "sim", "--url", chat.url, "--price", "2,8"]
    cli("label", "job", *terms, "--texts", "first.csv", "-o", "second.csv")
    second = pd.read_csv("second.csv")
    assert sorted(chat.texts) == sorted(FRESH.text[first.unsure.to_numpy()])
    assert (second.source == np.where(first.unsure, "machine", "model")).all()
    assert (second.label == np.where(first.unsure, truth, first.label)).all()


def test_every_machine_is_compared_and_a_useless_one_gets_no_money(tiny_model, chat):
    job = reach_a_pilot(tiny_model, partly_secret_class)
    chat.reply = as_json(lambda text: CLASSES[int(3 * chance(text, "guess"))])
    job.label("guesser", chat.url, PRICE)
    assert not job.advise().uses_machine

    chat.reply = as_json(partly_secret_class)
    job.label("knower", chat.url, PRICE)
    advice = job.advise()
    assert [machine.name for machine in advice.machines] == ["guesser", "knower"]
    assert advice.way.machine == "knower"
    assert job.label("guesser", chat.url, PRICE).labels == 0

    # Until people get more than the pilot, each answer becomes the order.
    cli("advise", "job", "--own-model")
    assert not bs.Campaign("job").advise().way.sent_share
    cli("advise", "job", "--no-own-model")
    assert job.status().missing_machine_labels == len(ITEMS) - PILOT_ITEMS
    assert job.status().budget == pytest.approx(100)


def test_tags_go_the_whole_way(tiny_model, chat):
    def tags(text):
        return [name for name in CLASSES if chance(text, name) < 0.4 and name[:2] != text[:2]]

    job = reach_a_pilot(tiny_model, lambda text: json.dumps(tags(text)), multi_label=True)
    chat.reply = lambda text, _: completion(json.dumps({"tags": tags(text)}))
    job.label("sim", chat.url, PRICE)
    advice = job.advise()
    assert (advice.way.use, advice.way.expected.estimate) == ("machine", pytest.approx(1))
    job.label("sim", chat.url, PRICE)
    finished = job.dataset()
    assert finished.table.label.tolist() == ["; ".join(tags(text)) for text in finished.table.text]
    for name, share in finished.shares.items():
        assert share.low < np.mean([name in tags(text) for text in ITEMS.text]) < share.high


def test_the_shares_are_peoples_though_the_machine_overuses_a_class(tiny_model, chat):
    job = reach_a_pilot(tiny_model, secret_class)
    chat.reply = as_json(lambda text: "pen" if chance(text, "bias") < 0.3 else secret_class(text))
    job.label("sim", chat.url, PRICE)
    job.advise()
    job.label("sim", chat.url, PRICE)
    finished = job.dataset()
    share = finished.shares["pen"]
    assert share.low < (ITEMS.text.map(secret_class) == "pen").mean() < share.high
    assert (finished.table.label == "pen").mean() > share.high


# Machines that come as columns


def write_columns(**machines):
    """Write a pilot of 400 items and a pool, both with a column for each machine."""
    table = ITEMS.assign(**{name: ITEMS.text.map(model) for name, model in machines.items()})
    pilot = table[:400].assign(label=ITEMS.text[:400].map(partly_secret_class))
    pilot.to_csv("pilot.csv", index=False)
    table.to_csv("pool.csv", index=False)
    return pilot


def mostly_right(text):
    return "pen" if chance(text, "slip") < 0.15 else partly_secret_class(text)


def test_a_machine_is_scored_only_where_it_answered(tiny_model):
    pilot = write_columns(llm=lambda text: mostly_right(text) if chance(text, "half") < 0.5 else "")
    answered = pilot[pilot.llm != ""]
    advice = bs.advise("pilot.csv", 300, pool="pool.csv", machine="llm", model=tiny_model)
    accuracy = (answered.llm == answered.label).mean()
    assert advice.way.use == "machine" and not advice.machine.relabellings
    assert any(f"only {len(answered)} of 400" in note for note in advice.notes)
    # The correction changes no label, so it cannot change the accuracy.
    assert advice.way.expected.estimate == pytest.approx(accuracy, abs=1e-5)
    assert advice.machine.accuracy_as_given == pytest.approx(accuracy, abs=1e-5)


def test_each_machine_option_counts_and_what_is_labelled_is_not_ordered(tiny_model):
    write_columns(good=mostly_right, poor=secret_class)
    words = ["pilot.csv", "--pool", "pool.csv", "--budget", 300, "--model", tiny_model, "--json"]
    words += ["--machine", "good", "--machine", "poor", "--machine-cost", 0.01]
    assert "once for each machine" in cli("advise", *words, status=2).stderr
    advice = json.loads(cli("advise", *words, "--machine-cost", 0.002, "-o", "job").stdout)
    itself = {way["machine"]: way for way in advice["ways"] if way["use"] == "machine"}
    assert (itself["good"]["cost_per_1000"], itself["poor"]["cost_per_1000"]) == (10, 2)
    assert itself["good"]["recommended"] and advice["order"] is None
    assert not any("Have it label" in note for note in advice["notes"])
    corrected = pd.read_csv("job/machine.csv").merge(ITEMS, on="id")
    assert corrected.corrected.tolist() == corrected.text.map(mostly_right).tolist()
    assert len(corrected) == len(ITEMS)


def test_a_model_of_ones_own_is_not_sold_human_labels_that_add_nothing(tiny_model):
    table = ITEMS.assign(llm=ITEMS.text.map(likeliest_class))
    table[:110].assign(label=table.llm).to_csv("pilot.csv", index=False)
    options = {"machine": "llm", "machine_cost": 0.001, "label_cost": 0.08, "own_model": True}
    advice = bs.advise("pilot.csv", 330, pool=ITEMS, model=tiny_model, **options)
    assert (advice.way.use, advice.way.human_labels) == ("both", 0) and advice.order.cost < 1.1


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_two_labels_per_item_flatter_no_way(tiny_model, metric):
    """People toss a coin, so anything is right half of the time. Half of their pairs are split."""
    rng = np.random.default_rng(0)
    tosses = {name: rng.choice(["yes", "no"], len(ITEMS)) for name in ("ann", "bo", "llm")}
    reading = {"label": ["ann", "bo"], "machine": "llm", "accept": True}
    advice = bs.advise(ITEMS.assign(**tosses), 100, model=tiny_model, metric=metric, **reading)
    scores = [way.expected.estimate for way in advice.ways]
    assert max(*scores, advice.majority_baseline, advice.machine.accuracy_as_given) < 0.56


def test_a_pilot_too_small_to_learn_from_buys_the_machines_labels_in_bulk(tiny_model):
    table = ITEMS.assign(llm=ITEMS.text.map(secret_class))
    table[:110].assign(label=table.llm).to_csv("pilot.csv", index=False)
    options = {"machine": "llm", "machine_cost": 0.001, "label_cost": 0.08, "own_model": True}
    order = bs.advise("pilot.csv", 10, pool=ITEMS, model=tiny_model, **options).order
    assert (order.machine_items, order.checked) == (len(ITEMS) - 110, False)
