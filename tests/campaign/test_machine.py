"""A simulated machine's labels."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import budgetsweep as bs
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.orders.machine_evidence import list_relabellings
from budgetsweep.scoring.machine import compare_machine
from tests import sweeps
from tests.campaign import vendor
from tests.campaign.vendor import CLASSES, cli


@pytest.fixture
def machine(items):
    """It knows each text's likeliest class, but swaps two of the names. Only the pool has it."""
    probabilities = np.array([vendor.label_probabilities(text) for text in items.text])
    machine_labels = np.array(CLASSES)[[1, 0, 2]][probabilities.argmax(axis=1)]
    table = items.assign(llm=machine_labels, sure=100 * probabilities.max(axis=1))
    table.to_csv("pool.csv", index=False)
    return table


def ask(model, budget=100, **options):
    reading = {"machine": "llm", "machine_confidence": "sure", "pool": "pool.csv"}
    return bs.advise("pilot.csv", budget, model=model, tolerance=0, **reading | options)


def make_the_pilot_noisy(items):
    """Leave one careless label per item, so that a model still has much to learn."""
    rng, rows = np.random.default_rng(0), items[:450]
    chances = [0.5 * vendor.label_probabilities(text) + 0.5 / 3 for text in rows.text]
    rows.assign(label=[rng.choice(CLASSES, p=p) for p in chances]).to_csv("pilot.csv", index=False)


def test_it_is_no_annotator_and_is_compared_with_one():
    rows = [
        ("a", "a", "a", "a"),
        ("a", "b", "b", "a"),
        ("b", "b", "b", "b"),
        ("b", "b", "b", ""),
    ] * 20
    table = pd.DataFrame(rows, columns=["ann", "bo", "cy", "gpt4o"]).assign(text=range(80))
    with pytest.raises(bs.InputError, match=r'(?s)"gpt4o" is named like a model.*--machine'):
        bs.load(table)
    assert bs.load(table, label=["ann", "bo", "cy", "gpt4o"]).counts.sum() == 300
    data = bs.load(table, label=["ann", "bo", "cy"], machine="gpt4o")
    assert data.counts.sum(axis=0).tolist() == [80, 160]
    table.to_csv("labels.csv", index=False)
    facts = json.loads(
        cli("inspect", "labels.csv", "--label", "ann,bo,cy", "--machine", "gpt4o", "--json").stdout
    )
    comparison = facts["machine"]
    assert comparison["items"] == 60
    assert comparison["machine_agrees"] == pytest.approx(7 / 9)
    assert comparison["person_agrees"] == pytest.approx(7 / 9)
    assert [*comparison["classes"][0].values()][1:] == pytest.approx([1, 3 / 4, 2 / 3, 4 / 9])


def test_a_few_repeated_items_do_not_stand_for_the_machines_whole_record():
    """It is right on the 40 items with two labels, and wrong on the 160 with one."""
    rows = [("a", "a", "a"), ("b", "b", "b")] * 20 + [("a", "", "b"), ("b", "", "a")] * 80
    table = pd.DataFrame(rows, columns=["ann", "bo", "llm"]).assign(text=range(200))
    comparison = compare_machine(bs.load(table, label=["ann", "bo"], machine="llm"))
    assert (comparison.items, comparison.person_agrees) == (200, 1)
    assert comparison.machine_agrees == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("llm", "sure", "message"),
    [
        (["x", "y", "x"], [1, 1, 1], 'row 1: the machine label "x" is not one of a, b'),
        (["a", "b", "b"], [1, 1, 1], "another"),
        (["a", "a", "b"], [1, 1, "high"], 'the confidence "high" is not a number'),
    ],
)
def test_a_bad_column_is_named(llm, sure, message):
    table = pd.DataFrame({"text": ["x", "x", "y"], "label": ["a", "b", "b"], "m": llm, "c": sure})
    with pytest.raises(bs.InputError, match=message):
        bs.load(table, machine="m", machine_confidence="c")


def test_a_machine_that_no_model_can_match_is_corrected_and_used_alone(machine, tiny_model):
    machine.loc[:449, "llm"] = np.array(CLASSES)[[1, 0, 2]][bs.load("pilot.csv").counts.argmax(1)]
    machine.assign(llm=machine.llm[:1_000]).to_csv("pool.csv", index=False)
    alone = ask(tiny_model, machine_cost=0.01, output="order")
    assert alone.machine.comparison.machine_agrees < 0.45
    assert (alone.machine.use, alone.order.new_labels, alone.order.cost) == ("machine", 0, 10)
    assert (alone.order.machine_items, alone.order.machine_items_owned) == (1_550, 550)
    assert all(other.wasted_share >= 0.89 for other in alone.alternatives)
    counts, machine_labels = bs.load("pilot.csv").counts, machine.llm[:450].map(CLASSES.index)
    right = counts[np.arange(450), machine_labels] == counts.max(axis=1)
    assert alone.machine.accuracy_as_given == pytest.approx(right.mean())
    changes = {(change.label, change.corrected) for change in alone.machine.relabellings}
    assert changes == {("bike", "broom"), ("broom", "bike")}
    answer = BeautifulSoup(Path("order/report.html").read_text(), "html.parser").select_one(
        ".answer"
    )
    assert '"bike" into "broom"' in answer.text and "budgetsweep dataset" in answer.text
    with pytest.raises(bs.InputError, match=r"no labels from people.*1,000 items"):
        bs.next_round("order")
    corrected = pd.read_csv("order/machine.csv").merge(machine, on="id")
    assert len(corrected) == 2_000 and corrected.corrected.notna().sum() == 1_000
    corrected = corrected.dropna(subset="corrected")
    assert (corrected.corrected[corrected.llm == "bike"] == "broom").all()


def test_a_correction_that_depends_on_the_confidence_says_where():
    sure = np.tile([1, 2, 3, 4], 100)
    machine_labels = np.repeat(["a", "b"], 200)
    label = np.where(sure <= 2, "b", machine_labels)
    table = pd.DataFrame({"text": range(400), "label": label, "llm": machine_labels, "sure": sure})
    data = bs.load(table, text="text", label="label", machine="llm", machine_confidence="sure")
    [relabelling] = list_relabellings(data, MachineLabelCorrection(data, np.arange(400)))
    assert astuple(relabelling) == ("a", "b", None, 2, 0.25)


def test_machine_labels_to_train_on_are_billed_unless_the_pool_has_them(machine, tiny_model):
    make_the_pilot_noisy(machine[["id", "text"]])
    free = ask(tiny_model, machine_cost=50, own_model=True).order
    assert free.machine_items == free.machine_items_owned == 1_550
    assert free.cost == free.new_labels + free.extra_labels
    machine.assign(llm=machine.llm[:1_000]).to_csv("pool.csv", index=False)
    both = ask(tiny_model, machine_cost=0.01, item_cost=0.02, own_model=True, output="both")
    order = both.order
    assert both.machine.use == "both" and order.new_items == order.machine_items > 1_000
    bill = 0.03 * order.machine_items - 0.01 * 550 + order.new_labels + order.extra_labels
    assert order.cost == pytest.approx(bill) == pytest.approx(100 - order.left)
    page = BeautifulSoup(Path("both/report.html").read_text(), "html.parser")
    bill_rows = page.find(string="Budget").find_parent("table").select("tbody tr")[:-1]
    rows = [[cell.text for cell in row.select("th, td")] for row in bill_rows]
    assert sum(float(cost.split()[0]) for *_, cost in rows) == pytest.approx(100)
    assert ask(tiny_model, machine_cost=500, own_model=True).order.machine_items == 550
    assert ask(tiny_model, budget=1, machine_cost=0.01, own_model=True).order.lines == []
    placed = bs.next_round("both")
    assert placed.cost == order.new_labels + order.extra_labels


@pytest.mark.parametrize("missing", [0, 0.5])
def test_a_useless_column_leaves_the_order_as_it_was(machine, tiny_model, missing):
    rng = np.random.default_rng(0)
    machine_labels = np.where(rng.random(len(machine)) < missing, "", rng.permutation(machine.llm))
    machine.assign(llm=machine_labels).to_csv("pool.csv", index=False)
    without = bs.advise("pilot.csv", 100, pool="pool.csv", model=tiny_model, tolerance=0)
    advice = ask(tiny_model, machine_cost=0)
    assert (advice.order, advice.machine.useful) == (without.order, False)


def test_only_the_machine_labels_that_there_are_count(machine, tiny_model):
    machine.assign(llm=machine.llm.where(machine.index % 2 == 0)).to_csv("pool.csv", index=False)
    words = ["pilot.csv", "--budget", 100, "--pool", "pool.csv", "--model", tiny_model]
    assert "Person agrees" in cli("advise", *words, "--machine", "llm", "-o", "order").stdout
    assert "Person agrees" in Path("order/report.html").read_text()
    assert "Neither" in cli("advise", *words, "--machine", "lm", status=2).stderr
    make_the_pilot_noisy(machine[["id", "text"]])
    assert ask(tiny_model, own_model=True).order.machine_items == 775


def test_a_sweep_replays_the_probes_rule_and_machine_labels(machine, tiny_model):
    vendor.pilot(machine[:450])
    policies = [{"by_probe": {"labels_per_item": 1.5}}, {"with_machine": {"k": 1}}]
    sweep = {"k": [1], "policies": policies, "items": [100], "seeds": 2}
    config = sweeps.config(
        tiny_model,
        "out",
        data={"path": "pilot.csv", "machine": "llm", "machine_confidence": "sure"},
        models={"path": str(tiny_model), "head": "new"},
        sweep=sweep | {"strategies": "distribution"},
        training={"layers": "all", "learning_rate": 1e-3, "epochs": 6},
        costs={"machine_cost": 0.1},
        analysis={"probe": str(tiny_model)},
    )
    result = sweeps.finished(config)
    fits = result.fits.groupby("policy")[["labels", "machine_items", "cost", "kl_nats"]].mean()
    assert fits.iloc[:, :3].to_numpy().tolist() == [[150, 0, 150], [100, 0, 100], [100, 271, 127.1]]
    assert fits.kl_nats["WithMachine(k=1)"] < fits.kl_nats["Uniform(k=1)"]
    assert result.summary["studies"][0]["machine"]["items"] == 450
    sweeps.concluded("out")
    pd.testing.assert_frame_equal(bs.Result("out").fits, result.fits)
    exported = result.export("model", pool="pool.csv")
    assert "1,550 model-labelled items" in exported.sentences[0]
