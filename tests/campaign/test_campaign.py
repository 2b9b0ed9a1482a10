"""The folder of `advise -o`: its money, its deliveries and its receipt."""

import json
import resource
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.campaign.reviewing import chance_wrong
from budgetsweep.config.reading import read_config
from tests import sweeps
from tests.campaign import tools, vendor
from tests.campaign.vendor import cli

ITEMS = vendor.items(2_000)


def start(model, folder="job", budget=100, **options):
    options = {"pool": "pool.csv", "label_cost": 0.1, "tolerance": 0, "model": model} | options
    return bs.advise("pilot.csv", budget, output=folder, **options)


@pytest.fixture(scope="module")
def _started(tmp_path_factory, tiny_model):
    """450 items with 3 labels, and an order of 1,000 single labels for 100."""
    folder = tmp_path_factory.mktemp("campaign")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        vendor.pilot(ITEMS[:450])
        ITEMS.to_csv("pool.csv", index=False)
        start(tiny_model)
        start(tiny_model, "deep", item_cost=3, budget=400)
    return folder


@pytest.fixture
def job(_started):
    shutil.copytree(_started, ".", dirs_exist_ok=True)
    return bs.Campaign("job")


def labels_of(data):
    return Counter(
        {(data.ids[r], data.classes[c]): data.counts[r, c] for r, c in np.argwhere(data.counts)}
    )


def bought(folder="job"):
    return labels_of(bs.load(folder)) - labels_of(bs.load("pilot.csv"))


def pairs(rows):
    return Counter(zip(rows.id, rows.label, strict=True))


@pytest.mark.parametrize("shape", tools.SHAPES + tools.ONE_PER_ITEM)
def test_a_round_survives_the_trip_through_each_tool(job, shape):
    for folder in ["job", "deep"][: 1 + (shape in tools.SHAPES)]:
        wanted = bs.Campaign(folder).next(28, output=f"{folder}.csv").table
        rows = vendor.answers(pd.read_csv(f"{folder}.csv"))
        columns = {"label": "*ing*"} if shape is tools.google_forms else {}
        found = bs.Campaign(folder).receive(tools.write(shape, rows, f"{folder}.out"), **columns)
        assert (found.verdict, found.labels) == ("accepted", wanted.labels_to_buy.sum()), (
            found.reasons
        )
        assert bought(folder) == pairs(rows)


@pytest.mark.parametrize("shape", [tools.label_studio, tools.argilla, tools.mturk, tools.ids_alone])
def test_the_documented_form_reads_the_same_deliveries(job, shape, tiny_model):
    asked = ["--pool", "pool.csv", "--order", "job", "--budget", 50]
    cli("next", "pilot.csv", *asked, "-o", "r1.csv")
    rows = vendor.answers(pd.read_csv("r1.csv"))
    files = ["pilot.csv", tools.write(shape, rows, "d1.out")]
    assert labels_of(bs.load(files)) - labels_of(bs.load("pilot.csv")) == pairs(rows)
    assert "leaves 90 units" in cli("next", *files, *asked).stderr
    assert bought() == pairs(rows)


def test_a_pilot_beside_a_tools_export_is_kept_without_any_ledger(job):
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


def lose_the_ledger():
    Path("pilot.csv.ledger").unlink()


def cut_the_ledger():
    lines = Path("pilot.csv.ledger").read_text().splitlines(keepends=True)
    Path("pilot.csv.ledger").write_text("".join(lines[:300]))


def join_the_files():
    rows = vendor.answers(pd.read_csv("r1.csv"))
    counts = pd.crosstab([rows.id, rows.tweet], rows.label).add_prefix("n_").reset_index()
    pd.concat([pd.read_csv("pilot.csv"), counts]).to_csv("all.csv", index=False)
    return ["all.csv"]


def edit_the_order():
    for path in map(Path, ("job/order.json", "order.json")):
        order = json.loads(path.read_text())
        order["order"]["lines"][0] |= {"items": 500, "cost": 50}
        path.write_text(json.dumps(order))


def mistype_the_ledger():
    return ["pilot.csv", "d1.csv", "--ledger", "pilot.ledger"]


@pytest.mark.parametrize("order", ["job", "order.json"])
@pytest.mark.parametrize(
    "mishap", [lose_the_ledger, cut_the_ledger, join_the_files, edit_the_order, mistype_the_ledger]
)
def test_a_spent_order_is_not_spent_again(job, mishap, order):
    shutil.copy("job/order.json", "order.json")
    asked = {"pool": "pool.csv", "order": order, "random": True}
    assert bs.next_round("pilot.csv", output="r1.csv", **asked).cost == 100
    tools.write(
        tools.vendors_ids if order == "job" else tools.filled_in,
        vendor.answers(pd.read_csv("r1.csv")),
        "d1.csv",
    )
    files = mishap() or ["pilot.csv", "d1.csv"]
    try:
        again = bs.next_round(files[:2], **asked, **{"ledger": files[3]} if files[3:] else {})
    except bs.InputError as error:
        assert any(word in str(error) for word in ("ledger", "edited", "Unmatched"))
    else:
        assert again.cost == 0


def test_asking_again_adds_no_money_unless_it_is_meant(job, tiny_model):
    rows = vendor.answers(job.next(600).table)
    start(tiny_model, budget=110)
    assert (job.status().budget, job.status().left) == (110, 50)
    job.receive(rows)
    with pytest.raises(bs.InputError, match="600 labels that this data lacks"):
        start(tiny_model)
    assert job.advise().budget == 50 and job.status().left == 50
    assert job.advise(30).owned_labels == 1_950
    assert (job.status().budget, job.status().spent, job.status().left) == (90, 60, 30)


def test_an_order_of_another_pilot_is_refused(job):
    vendor.pilot(ITEMS[1_000:1_450], "other.csv")
    shutil.copy("job/order.json", "order.json")
    for order, pool in (("job", "pool.csv"), ("order.json", "pool.csv")):
        assert (
            "other items"
            in cli("next", "other.csv", "--pool", pool, "--order", order, status=2).stderr
        )


def test_redo_cannot_erase_a_round_that_was_delivered(job):
    rows = vendor.answers(job.next(100).table)
    job.receive(rows.assign(label=rows.label + "s"))
    assert "--redo" not in cli("next", "job", status=2).stderr
    cli("next", "job", "--redo", status=2)
    assert job.receive(rows).labels == 100
    assert "has been delivered" in cli("next", "job", "--redo", status=2).stderr


def test_labels_of_a_withdrawn_round_are_not_lost(job):
    rows = vendor.answers(job.next(100).table)
    job.next(10, redo=True)
    assert "--redo replaced" in " ".join(job.receive(rows).reasons)
    job.receive(accept=True)
    assert bought() == pairs(rows) and job.status().spent == 10


def test_what_is_missing_repeated_unmatched_or_unknown_is_said(job):
    rows = vendor.answers(job.next(100).table)[["id", "who", "label"]].rename(
        columns={"who": "worker"}
    )
    odd = pd.concat(
        [rows[:90], rows[:5], rows[:1].assign(id="nobody"), rows[90:93].assign(label="bikes")]
    )
    odd.to_csv("d.csv", index=False)
    said = json.loads(cli("receive", "job", "d.csv", "--json", status=1).stdout)
    assert (said["verdict"], said["labels"], bought()) == ("held", 94, {})
    for words in (
        "Unmatched: 1 ",
        'Unknown classes: 3 labels are "bikes"',
        "Repeated: 5",
        "Missing: 10",
    ):
        assert words in " ".join(said["reasons"] + said["notes"])
    cli("receive", "job", "d.csv", "--accept")
    assert bought() == pairs(rows[:90])
    cli("receive", "job", "d.csv", "--accept", "--label-map", "bikes=bike")
    assert bought().total() == 93 and bs.load("job").classes == vendor.CLASSES


@pytest.mark.parametrize("shape", [tools.ids_alone, tools.label_studio])
def test_an_export_that_holds_all_so_far_counts_each_label_once(job, shape):
    deep = bs.Campaign("deep")
    rows = vendor.answers(deep.next(28).table).sample(frac=1, random_state=0)
    for size in (10, 10, 28):
        assert deep.receive(tools.write(shape, rows[:size], "d.out")).verdict == "accepted"
        assert bought("deep") == pairs(rows[:size])


def test_an_annotators_later_answer_replaces_the_first(job):
    rows = vendor.answers(job.next(20).table)
    job.receive(tools.write(tools.label_studio, rows, "d.json"))
    rows.loc[0, "label"] = next(name for name in vendor.CLASSES if name != rows.label[0])
    assert "Changed: 1" in " ".join(
        job.receive(tools.write(tools.label_studio, rows, "d.json")).notes
    )
    assert bought() == pairs(rows)


def test_labels_that_ignore_the_texts_are_held_by_every_command(job, tiny_model):
    cli("next", "pilot.csv", "--pool", "pool.csv", "--order", "job", "--random", "-o", "r1.csv")
    rows, rng = vendor.answers(pd.read_csv("r1.csv")), np.random.default_rng(0)

    def spoilt(part, shape=tools.vendors_ids):
        own = rows.assign(who=[f"person{n % 4}" for n in range(len(rows))])
        own.loc[part, "label"] = rng.permutation(own.label[part])
        return tools.write(shape, own, "d1.csv")

    assert "person2 (" in " ".join(job.receive(spoilt(rows.index % 4 == 2)).reasons)
    assert "about row 701 to 1,001" in " ".join(job.receive(spoilt(rows.index >= 700)).reasons)
    files = ["pilot.csv", spoilt(rng.random(1_000) < 0.5, tools.texts_alone)]
    assert (
        "follow the texts only"
        in cli("advise", *files, "--budget", 9, "--model", tiny_model, status=1).stderr
    )
    cli("next", *files, "--order", "job", status=1)
    with pytest.raises(bs.InputError, match="follow the texts only"):
        sweeps.finished(sweeps.config(tiny_model, "out", data={"path": files}))
    assert (
        bought() == {}
        and not job.status().go_on
        and "person" not in Path("job/report.html").read_text()
    )
    assert job.receive(tools.write(tools.ids_alone, rows, "d1.csv")).verdict == "accepted"


def test_a_second_file_is_checked_without_a_ledger_too(tiny_model):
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


@pytest.mark.parametrize("depth", [1, 3])
def test_the_list_is_the_order_for_a_pilot_without_disagreement(tiny_model, depth):
    sure = [vendor.CLASSES[vendor.chances(text).argmax()] for text in ITEMS.text[:450]]
    ITEMS[:450].assign(label=sure).merge(
        pd.DataFrame({"annotator": range(depth)}), how="cross"
    ).to_csv("pilot.csv", index=False)
    ITEMS.to_csv("pool.csv", index=False)
    [line] = start(tiny_model, item_cost=2, budget=1_000).order.lines
    table = bs.Campaign("job").next(random=True).table
    assert Counter(zip(table.labels_so_far, table.labels_to_buy, strict=True)) == {
        (0, line.labels_each): line.items
    }


def test_test_items_stay_so_when_their_annotator_is_excluded(tiny_model):
    vendor.named_pilot(ITEMS[:450])
    ITEMS.to_csv("pool.csv", index=False)
    tests = start(tiny_model, detect=0.15).test_set.items
    job = bs.Campaign("job")
    rows = vendor.answers(job.next(tests).table.rename(columns={"text": "tweet"}))
    rows["annotator"] = np.resize(["good", "bad"], tests)
    job.receive(rows[["id", "annotator", "label"]], exclude=["bad"])
    assert bs.load("job").is_test.sum() == (tests + 1) // 2
    again = job.next(random=True, not_for=True).table
    assert set(again.id) & set(rows.id) == set(rows.id[rows.annotator == "bad"])
    job.receive(vendor.answers(again.rename(columns={"text": "tweet"}))[["id", "label"]])
    assert bs.load("job").is_test.sum() == tests and job.status().left == 0


def test_a_top_up_list_says_who_has_labelled_an_item(tiny_model):
    vendor.named_pilot(ITEMS[:450])
    start(tiny_model, pool=None, available_items=450)
    assert set(bs.Campaign("job").next(50, not_for=True).table.not_for) == {"a; b; c"}


def test_a_renumbered_pool_cannot_order_a_text_twice(job):
    first = job.next(100).table
    job.receive(vendor.answers(first[:10]))
    ITEMS.assign(id="n" + ITEMS.id[::-1].to_numpy()).to_csv("renumbered.csv", index=False)
    assert not set(job.next(random=True, pool="renumbered.csv").table.tweet) & set(first.tweet)


def test_of_two_commands_at_once_one_places_the_round(job):
    runs = [
        subprocess.Popen(
            [*sweeps.COMMAND, "next", "job", "-o", f"{n}.csv"], stderr=subprocess.DEVNULL
        )
        for n in "ab"
    ]
    assert sorted(run.wait() for run in runs) == [0, 2]
    [listed] = map(pd.read_csv, Path().glob("[ab].csv"))
    assert job.status().outstanding_labels == len(listed)


@pytest.mark.parametrize("room", [1_000, 100_000])
def test_a_full_disk_leaves_neither_list_nor_round(job, room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = sweeps.command("next", "job", "-o", "r1.csv", preexec_fn=fill)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert not list(Path().glob("*r1*")) and job.status().spent == 0


def test_a_users_own_machine_file_is_never_overwritten(job, tiny_model):
    start(tiny_model, ".")
    ITEMS.assign(llm="pen").to_csv("machine.csv", index=False)
    before = Path("machine.csv").read_bytes()
    with pytest.raises(bs.InputError, match="would be overwritten"):
        start(tiny_model, ".", pool="machine.csv", machine="llm")
    assert Path("machine.csv").read_bytes() == before


@pytest.mark.parametrize("kind", ["json", "jsonl", "tsv", "xlsx", "parquet"])
def test_the_extension_picks_the_lists_format(job, kind):
    table = job.next(40, output=f"r.{kind}").table
    read = {
        "jsonl": lambda p: pd.read_json(p, lines=True),
        "tsv": lambda p: pd.read_csv(p, sep="\t"),
        "xlsx": pd.read_excel,
    }
    found = read.get(kind, getattr(pd, f"read_{kind}", None))(f"r.{kind}")
    assert found.tweet.str.lstrip("'").tolist() == table.tweet.tolist() and list(found) == list(
        table
    )


def test_the_receipt_adds_up_and_sees_a_gain_and_a_loss(job):
    empty = json.loads(cli("status", "job", "--json").stdout)
    assert [empty[key] for key in ("budget", "spent", "left", "promised", "realised")] == [
        100,
        0,
        100,
        None,
        None,
    ]
    rows = vendor.answers(job.next(900).table)
    spoilt = bs.Campaign(shutil.copytree("job", "copy"))
    job.receive(rows[:800])
    receipt = job.status()
    assert (receipt.spent, receipt.left, receipt.outstanding, receipt.outstanding_labels) == (
        90,
        10,
        10,
        100,
    )
    order = json.loads(Path("job/order.json").read_text())["order"]
    assert 0 < receipt.promised.estimate < order["gain"]["estimate"]
    assert receipt.realised.low < receipt.promised.estimate < receipt.realised.high
    spoilt.receive(
        rows.assign(
            label=rows.label.map(dict(zip(vendor.CLASSES, np.roll(vendor.CLASSES, 1), strict=True)))
        ),
        accept=True,
    )
    assert spoilt.status().realised.high < 0 and spoilt.status().sentence.startswith("Stop")


def test_the_receipt_fits_a_phone(job, browser):
    job.receive(vendor.answers(job.next(300).table))
    job.status()
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("job/report.html").resolve().as_uri())
    assert page.locator("img").count() == 2 and "Promised and realised" in page.inner_text("body")
    assert page.evaluate(
        "[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_review_finds_planted_errors_and_takes_their_corrections(job):
    rows = vendor.answers(job.next(1_000).table)
    chances = np.array([vendor.chances(text) for text in rows.tweet])
    planted = rows.index[chances.max(axis=1) > 0.9][::8][:30]
    rows.loc[planted, "label"] = np.array(vendor.CLASSES)[chances[planted].argmin(axis=1)]
    assert job.receive(rows).verdict == "accepted"
    cli("review", "job", "-o", "review.csv")
    doubted, before = pd.read_csv("review.csv"), bs.load("job")
    assert list(doubted) == ["id", "tweet", "label", "suggested", "chance_wrong"]
    assert doubted.id[:50].isin(rows.id[planted]).sum() > 15  # by chance, 1
    doubted.assign(label=doubted.suggested)[:20].to_csv("fixed.csv", index=False)
    for _ in range(2):
        cli("receive", "job", "fixed.csv")
    after = bs.load("job")
    assert (after.reference == before.counts).all() and after.counts.sum() == before.counts.sum()
    assert (after.counts != before.counts).any(axis=1).sum() == 20


@pytest.mark.parametrize("with_names", [False, True])
def test_a_file_that_comes_again_with_corrections_replaces_itself(job, with_names):
    job.next(200, output="list.csv")
    rows = vendor.answers(pd.read_csv("list.csv"))
    rows = rows[["budgetsweep_id", "id", "label"]].rename(columns={"budgetsweep_id": "Ref"})
    assert job.receive(rows.drop(columns="id")).labels == 200
    turned = dict(zip(vendor.CLASSES, np.roll(vendor.CLASSES, 1), strict=True))
    rows.loc[:7, "label"] = rows.label[:8].map(turned)
    for labels in (8, 0):
        again = job.receive(rows.assign(worker="ada") if with_names else rows)
        assert (again.verdict, again.labels, bought()) == ("accepted", labels, pairs(rows))


def test_a_label_is_doubted_for_all_of_its_rivals():
    counts, chances = np.array([[0, 1, 0]]), np.array([[0.45, 0.1, 0.45]])
    drawn = np.random.default_rng(0).dirichlet(4 * chances[0] + counts[0], 100_000)
    wrong = chance_wrong(counts, chances, np.array([0.5, 0.8, 0.5]))[2]
    assert wrong == pytest.approx((drawn.argmax(axis=1) != 1).mean(), abs=0.01)


def test_init_needs_no_budget(job, tiny_model):
    job.receive(vendor.answers(job.next(300).table))
    cli("init", "job", "-o", "sweeps/job.yaml")
    config = read_config("sweeps/job.yaml")
    assert (config.costs.budgets, config.costs.label_cost, config.models[0].path) == (
        [70],
        0.1,
        str(tiny_model),
    )
    assert len(bs.load(config.data[0])) == 750
