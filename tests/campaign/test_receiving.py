"""Deliveries: each tool's export, and what is missing, repeated or wrong in them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from tests import sweeps
from tests.campaign import tools, vendor
from tests.campaign.jobs import ITEMS, bought, pairs, start
from tests.campaign.vendor import cli


@pytest.mark.parametrize("shape", tools.SHAPES + tools.ONE_PER_ITEM)
def test_a_round_survives_the_trip_through_each_tool(job, shape):
    for folder in ["job"] if shape in tools.ONE_PER_ITEM else ["job", "deep"]:
        wanted = bs.Campaign(folder).next(28, output=f"{folder}.csv").table
        rows = vendor.answers(pd.read_csv(f"{folder}.csv"))
        columns = {"label": "*ing*"} if shape is tools.google_forms else {}
        result = bs.Campaign(folder).receive(tools.write(shape, rows, f"{folder}.out"), **columns)
        assert (result.verdict, result.labels) == ("accepted", wanted.labels_to_buy.sum()), (
            result.reasons
        )
        assert bought(folder) == pairs(rows)


def test_a_pilot_beside_a_tools_export_reads_as_one_dataset(job):
    wanted = (
        ITEMS[450:500].rename(columns={"text": "tweet"}).assign(labels_so_far=0, labels_to_buy=2)
    )
    rows = vendor.answers(wanted.assign(budgetsweep_id=wanted.id))
    Path("d.json").write_text(tools.label_studio(rows).replace("budgetsweep_id", "key"))
    assert bs.load(["pilot.csv", "d.json"]).counts.sum() == 3 * 450 + 100


@pytest.mark.parametrize(
    ("form", "damage"), [("{:06}", int), ("1{:08}1234567891", lambda name: f"{int(name):.14E}")]
)
def test_ids_that_a_spreadsheet_has_changed_are_matched(tiny_model, form, damage):
    items = ITEMS[:600].assign(id=[form.format(n) for n in range(600)])
    vendor.pilot(items[:300])
    items.to_csv("pool.csv", index=False)
    start(tiny_model, budget=20, detect=0.2)
    rows = vendor.answers(bs.Campaign("job").next(random=True).table)
    bs.Campaign("job").receive(rows.assign(id=rows.id.map(damage))[["id", "label"]])
    assert bought() == pairs(rows) and bs.load("job").is_test.sum() > 20


def test_what_is_missing_repeated_unmatched_or_unknown_is_said(job):
    rows = vendor.answers(job.next(100).table)[["id", "who", "label"]].rename(
        columns={"who": "worker"}
    )
    odd = pd.concat(
        [rows[:90], rows[:5], rows[:1].assign(id="nobody"), rows[90:93].assign(label="bikes")]
    )
    odd.to_csv("d.csv", index=False)
    result = json.loads(cli("receive", "job", "d.csv", "--json", status=1).stdout)
    assert (result["verdict"], result["labels"], bought()) == ("held", len(odd), {})
    for words in (
        "Unmatched: 1 ",
        'Unknown classes: 3 labels with "bikes"',
    ):
        assert words in " ".join(result["reasons"])
    accepted = cli("receive", "job", "d.csv", "--accept").stdout
    assert "Repeated: 5" in accepted and "Missing: 10" in accepted
    assert bought() == pairs(rows[:90])
    cli("receive", "job", "d.csv", "--accept", "--label-map", "bikes=bike")
    assert bought().total() == 93 and bs.load("job").classes == vendor.CLASSES


@pytest.mark.parametrize("shape", [tools.ids_alone, tools.label_studio])
def test_an_export_that_holds_all_so_far_counts_each_label_once(job, shape):
    deep = bs.Campaign("deep")
    rows = vendor.answers(deep.next(28).table).sample(frac=1, random_state=0)
    for size in (10, 10, 28):
        path = tools.write(shape, rows[:size], "d.out")
        assert deep.receive(path, replace=shape is tools.ids_alone).verdict == "accepted"
        assert bought("deep") == pairs(rows[:size])


def test_an_annotators_later_answer_replaces_the_first(job):
    rows = vendor.answers(job.next(20).table)
    job.receive(tools.write(tools.label_studio, rows, "d.json"))
    rows.loc[0, "label"] = next(name for name in vendor.CLASSES if name != rows.label[0])
    assert "Changed: 1" in " ".join(
        job.receive(tools.write(tools.label_studio, rows, "d.json")).notes
    )
    assert bought() == pairs(rows)


def test_labels_that_ignore_the_texts_are_held(job):
    cli("next", "job", "--random", "-o", "r1.csv")
    rows, rng = vendor.answers(pd.read_csv("r1.csv")), np.random.default_rng(0)

    def spoilt(part, shape=tools.vendors_ids):
        delivery = rows.assign(who=[f"person{n % 4}" for n in range(len(rows))])
        delivery.loc[part, "label"] = rng.permutation(delivery.label[part])
        return tools.write(shape, delivery, "d1.csv")

    assert "person2 (" in " ".join(job.receive(spoilt(rows.index % 4 == 2)).reasons)
    assert "about row 701 to 1,001" in " ".join(job.receive(spoilt(rows.index >= 700)).reasons)
    shuffled = spoilt(rng.random(1_000) < 0.5, tools.texts_alone)
    assert "follow the texts only" in " ".join(
        cli("receive", "job", shuffled, status=1).stdout.split()
    )
    assert (
        bought() == {}
        and not job.status().go_on
        and "person" not in Path("job/report.html").read_text()
    )
    assert job.receive(tools.write(tools.ids_alone, rows, "d1.csv")).verdict == "accepted"


def test_a_second_file_is_checked_against_the_first(tiny_model):
    vendor.named_pilot(ITEMS[:450])
    later = pd.read_csv(vendor.named_pilot(ITEMS[450:800], "later.csv"))
    files, rng = ["pilot.csv", "later.csv"], np.random.default_rng(0)
    assert bs.advise(files, 100, model=tiny_model).owned_items == 800
    for labels, words in (
        (rng.permutation(later.label), "follow the texts"),
        (later.label.replace("pen", "pens"), "spellings"),
    ):
        later.assign(label=labels).to_csv("later.csv", index=False)
        with pytest.raises(bs.InputError, match=words):
            bs.advise(files, 100, model=tiny_model)
        with pytest.raises(bs.InputError, match=words):
            sweeps.finished(sweeps.config(tiny_model, "out", data={"path": files}))
        cli("next", *files, "--model", tiny_model, status=1)


def test_test_items_stay_so_when_their_annotator_is_excluded(tiny_model):
    vendor.named_pilot(ITEMS[:450])
    ITEMS.to_csv("pool.csv", index=False)
    tests = start(tiny_model, detect=0.15).test_set.items
    job = bs.Campaign("job")
    rows = vendor.answers(job.next(tests).table.rename(columns={"text": "tweet"}))
    rows["annotator"] = np.resize(["good", "bad"], tests)
    job.receive(rows[["id", "annotator", "label"]], exclude=["bad"])
    assert bs.load("job").is_test.sum() == (tests + 1) // 2
    spent = job.status().spent
    again = job.next(outstanding=True, not_for=True).table
    assert set(again.id) == set(rows.id[rows.annotator == "bad"])
    job.receive(vendor.answers(again.rename(columns={"text": "tweet"}))[["id", "label"]])
    assert bs.load("job").is_test.sum() == tests and job.status().spent == spent


@pytest.mark.parametrize("with_names", [False, True])
def test_a_file_that_comes_again_with_corrections_replaces_itself(job, with_names):
    job.next(200, output="list.csv")
    rows = vendor.answers(pd.read_csv("list.csv"))
    rows = rows[["budgetsweep_id", "id", "label"]].rename(columns={"budgetsweep_id": "Ref"})
    assert job.receive(rows.drop(columns="id")).labels == 200
    turned = dict(zip(vendor.CLASSES, np.roll(vendor.CLASSES, 1), strict=True))
    rows.loc[:7, "label"] = rows.label[:8].map(turned)
    for labels in (8, 0):
        again = job.receive(rows.assign(worker="ada") if with_names else rows, replace=True)
        assert (again.verdict, again.labels, bought()) == ("accepted", labels, pairs(rows))
