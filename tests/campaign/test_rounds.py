import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import budgetsweep as bs
from budgetsweep.budgets.choosing import Offer, spend
from budgetsweep.budgets.prices import Prices, exact
from budgetsweep.data.splits import Split
from budgetsweep.learners import probe
from tests.campaign import vendor
from tests.campaign.vendor import cli


@pytest.fixture
def place(items, tiny_model):
    def place(*files, budget=200, **options):
        options = {
            "pool": "pool.csv",
            "model": tiny_model,
            "choose": "random" not in options,
        } | options
        return bs.next_round(["pilot.csv", *files], budget, **options)

    return place


@pytest.fixture
def delivered(place):
    place(output="round1.csv")
    vendor.simulated_vendor("round1.csv", "delivery.csv")
    return ["pilot.csv", "delivery.csv"]


def doubt(texts):
    return np.mean([1 - vendor.chances(text).max() for text in texts])


def test_it_picks_doubtful_items_or_those_of_the_focus_class(place, items):
    assert doubt(place().table.tweet) > 1.2 * doubt(items.text)
    assert doubt(place(redo=True, random=True).table.tweet) == pytest.approx(
        doubt(items.text), rel=0.15
    )
    assert set(vendor.ledger().reason) == {"random"}
    focused = place(redo=True, focus="pen").table.tweet
    assert focused.str.contains("writing").mean() > 1.3 * items.text.str.contains("writing").mean()


def test_a_chosen_round_has_sure_items_of_each_class_all_through_it(place):
    chances = np.array([vendor.chances(text) for text in place(budget=240).table.tweet])
    is_sure = chances.max(axis=1) > 0.8
    assert all(part.sum() >= 3 for part in np.array_split(is_sure, 4))
    assert len(set(chances[is_sure].argmax(axis=1))) == len(vendor.CLASSES)


def test_dear_items_move_the_money_to_further_labels(place):
    cheap, dear = place().table, place(redo=True, item_cost=1_000).table
    assert (cheap.labels_so_far == 0).mean() > 0.9 and (dear.labels_so_far == 3).all()


def test_a_text_is_offered_and_encoded_once(place, items, encoded, monkeypatch):
    monkeypatch.setattr(probe, "_PART_ITEMS", 300)
    copies = items.assign(id="copy-" + items.id, text=items.text.str.upper())
    pd.concat([items, copies]).to_csv("pool.csv", index=False)
    table = place(budget=5_000, max_labels_per_item=1).table
    assert sorted(table.tweet.str.lower()) == sorted(items.text[450:])
    place(redo=True)
    assert len(encoded) == len(items)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), st.integers(0, 5)), min_size=1),
    st.floats(0, 0.95),
    st.sampled_from([0, 0.03, 7]),
    st.integers(1, 60),
    st.integers(0, 2_000),
)
def test_a_round_keeps_to_its_labels_money_and_depths(rows, noise, item_cost, labels, cents):
    useful, bought, room = map(np.array, zip(*rows, strict=True))
    prices = Prices(exact(0.08), exact(item_cost))
    offer = Offer(useful, bought, room, np.arange(len(rows)))
    picked, counts = spend(offer, noise, prices, labels, cents / 100)
    assert len(set(picked)) == len(picked) and (counts > 0).all() and (counts <= room[picked]).all()
    assert counts.sum() <= labels
    assert prices.of(int((bought[picked] == 0).sum()), int(counts.sum())) * 100 <= cents


def test_an_order_is_spent_to_its_end_and_no_further(place, tiny_model):
    options = {"label_cost": 0.08, "tolerance": 0, "model": tiny_model}
    order, files = bs.advise("pilot.csv", 70, pool="pool.csv", **options), []
    while len(
        (placed := place(*files, budget=None, order=order, output=f"{len(files)}.csv")).table
    ):
        vendor.simulated_vendor(f"{len(files)}.csv", f"delivery{len(files)}.csv")
        files.append(f"delivery{len(files)}.csv")
    assert (len(files), placed.left, vendor.ledger().labels.sum()) == (2, 0, 875)


def test_an_order_is_not_spent_on_depth_because_the_pool_is_short(place, items, tiny_model):
    order = bs.advise("pilot.csv", 500, available_items=2_000, tolerance=0, model=tiny_model)
    assert order.order.new_items == 500
    items[:550].to_csv("pool.csv", index=False)
    with pytest.raises(bs.InputError, match="500 new items left to buy, and the pool 100"):
        place(budget=None, order=order, random=True)
    items[:940].to_csv("pool.csv", index=False)
    placed = place(budget=None, order=order, random=True)
    assert placed.table.labels_to_buy.value_counts().to_dict() == {1: 490} and placed.left == 10
    assert "and the pool 490" in placed.notes[0]


def test_no_rounds_are_suggested_once_every_item_is_full(place):
    placed = place(budget=5_000, max_labels_per_item=1, random=True)
    assert placed.notes == ["No item is left that may get another label."]


def test_a_very_deep_order_warns_and_can_be_listed_whole(place, tiny_model):
    order = bs.advise("pilot.csv", 450 * 22, available_items=450, tolerance=0, model=tiny_model)
    assert "Warning: items get up to 25 labels" in "".join(order.notes)
    assert place(budget=None, order=order, random=True, pool=None).cost == 450 * 22


def test_an_order_stays_spent_when_its_wording_changes(place, tiny_model):
    order = bs.advise("pilot.csv", 300, pool="pool.csv", tolerance=0, model=tiny_model)
    assert place(order=order, output="round1.csv").left == 100
    vendor.simulated_vendor("round1.csv", "delivery.csv")
    assert place("delivery.csv", order=replace(order, notes=[])).cost == 100


def test_an_order_notices_labels_that_are_read_in_another_way(place, items, tiny_model):
    rows = items[:450].merge(pd.DataFrame({"annotator": list("abc")}), how="cross")
    labels = [vendor.CLASSES[vendor.chances(text).argmax()] for text in rows.text]
    rows.assign(label=labels).to_csv("pilot.csv", index=False)
    reading = {"label_map": {"pen": "ink"}, "exclude": ["c"]}
    order = bs.advise("pilot.csv", 300, pool="pool.csv", tolerance=0, model=tiny_model, **reading)
    with pytest.raises(bs.InputError, match=r'class "ink".*--label-map'):
        place(order=order)
    assert "left out 450 labels" in place(order=order, label_map=reading["label_map"]).notes[0]
    assert "left out" not in "".join(place(order=order, redo=True, **reading).notes)


def test_a_round_is_not_placed_twice(place):
    first = place(output="round1.csv")
    with pytest.raises(bs.InputError, match=r"round1\.csv already exists"):
        place(output="round1.csv", redo=True)
    with pytest.raises(bs.InputError, match=r"None of the labels of round 1.*--redo"):
        place()
    vendor.simulated_vendor("round1.csv", "delivery.csv")
    pd.read_csv("delivery.csv")[:120].to_csv("part.csv", index=False)
    assert "80 ordered labels have not come" in bs.load(["pilot.csv", "part.csv"]).reading.notes[-1]
    with pytest.raises(bs.InputError, match="has been delivered"):
        place("part.csv", redo=True)
    assert not set(place("part.csv").table.id) & set(first.table.id[120:])


def test_a_delivery_that_is_passed_twice_is_noticed(delivered):
    labels = bs.load(delivered).counts.sum()
    again = bs.load([*delivered, "delivery.csv"])
    assert again.counts.sum() == labels and "listed twice" in " ".join(again.reading.notes)
    shutil.copy("delivery.csv", "copy.csv")
    pd.read_csv("delivery.csv")[::-1].to_csv("sorted.csv", index=False)
    for twin in ("copy.csv", "sorted.csv"):
        with pytest.raises(bs.InputError, match="Pass each delivery once"):
            bs.load([*delivered, twin])


def test_the_ledger_is_found_in_any_order_and_missed_aloud(delivered):
    assert bs.load(delivered[::-1]).is_chosen.sum() == bs.load(delivered).is_chosen.sum() > 150
    options = {"text": "tweet", "label": "n_*", "layout": "counts"}
    assert bs.load(delivered, **options).digest == bs.load(delivered).digest
    renamed = [shutil.copy("pilot.csv", "renamed.csv"), "delivery.csv"]
    assert "pass for a random sample" in bs.load(renamed).reading.notes[-1]
    assert bs.load(renamed, ledger="pilot.csv.ledger").is_chosen.any()
    Path("pilot.csv.ledger").write_text("id,round\n")
    with pytest.raises(bs.InputError, match="line 1 is no entry"):
        bs.load(delivered)


def test_probes_never_test_on_chosen_items_or_train_on_test_items(items):
    drawn = np.resize(["random", "chosen", "test"], 450)
    for _, test, rest in Split(
        replace(bs.load("pilot.csv"), drawn=tuple(drawn))
    ).cross_validation():
        assert set(drawn[test]) == {"random", "test"}
        assert set(drawn[rest]) == {"random", "chosen"}


def test_chosen_items_say_nothing_of_the_noise_or_the_classes(items, tiny_model):
    data = bs.load("pilot.csv")
    disputed = replace(
        data, ids=tuple(f"c{n}" for n in range(450)), counts=0 * data.counts + [0, 1, 2]
    )
    disputed = replace(disputed, texts={"tweet": tuple(items.text[450:900])})
    both = replace(data.followed_by(disputed), drawn=("random",) * 450 + ("chosen",) * 450)
    alone, mixed = (bs.advise(own, 900, model=tiny_model) for own in (data, both))
    assert [s.items for s in mixed.classes] == pytest.approx(
        [s.items for s in alone.classes], abs=15
    )
    assert mixed.noise_share.estimate <= alone.noise_share.estimate


def test_without_the_new_options_it_points_to_the_pool(items):
    pd.concat([pd.read_csv("pilot.csv"), items[450:].rename(columns={"text": "tweet"})]).to_csv(
        "all.csv", index=False
    )
    assert "1,550 left out: no label. `advise` and `next` take" in cli("next", "all.csv").stderr
    assert set(vendor.ledger("all.csv.ledger").labels_before) == {3}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--pool", "other.csv"], "give the pool's items ids of their own"),
        (["--pool", "pool.csv", "--policy", "Uniform(k=3)"], "leave out --policy"),
        (["--focus", "pens"], 'Did you mean "pen"'),
        (["--order", "not.json"], "is not an order"),
        (["--random", "--policy", "Uniform(k=4)"], "leave out --policy"),
    ],
)
def test_mistakes_are_named_and_record_nothing(items, words, message):
    items.assign(id=items.id[::-1].to_numpy()).to_csv("other.csv", index=False)
    Path("not.json").write_text(json.dumps({"verdict": "buy"}))
    assert message in cli("next", "pilot.csv", *words, status=2).stderr
    assert not list(Path().glob("*.ledger"))


def test_a_policy_sees_predictions_from_its_own_labels_alone(items, tiny_model, encoded):
    class Looking(bs.Policy):
        def request(self, view):
            if view.bought.any():
                seen.append(view.predictions)
            return (np.arange(450) < 300) & (view.bought == 0)

    data, seen = bs.load("pilot.csv"), []
    bs.simulate(data, bs.UntilLead(2, 3), model=tiny_model)
    assert not encoded
    for changed in (slice(0), slice(300, None), slice(0, 1)):
        counts = data.counts.copy()
        counts[changed] = 3 * np.eye(3, dtype=int)[counts[changed].argmin(axis=1)]
        bs.simulate(replace(data, counts=counts), Looking(), model=tiny_model)
    assert np.array_equal(seen[0], seen[1]) and not np.array_equal(seen[0], seen[2])
    assert seen[2][0] == pytest.approx(seen[0][0], abs=0.02)
    truth = np.array([vendor.chances(text) for text in data.texts["tweet"]])
    assert (seen[0].argmax(axis=1) == truth.argmax(axis=1)).mean() > 0.5


def test_what_a_model_left_in_the_pool_is_no_random_sample(place, delivered):
    place("delivery.csv", random=True, output="round2.csv")
    vendor.simulated_vendor("round2.csv", "later.csv")
    data = bs.load([*delivered, "later.csv"])
    assert len(data) > 700 and (~data.is_chosen).sum() == 450


def test_a_pilots_layout_is_not_forced_on_its_delivery(delivered):
    table = pd.read_csv("pilot.csv").rename(columns=lambda name: name.removeprefix("n_"))
    table.assign(bike=table.bike + table.index % 2).to_csv("pilot.csv", index=False)
    with pytest.raises(bs.InputError, match="--layout"):
        bs.load(delivered)
    assert bs.load(delivered, layout="counts").counts.sum() == 3 * 450 + 225 + 200


def test_a_policys_round_is_in_the_ledger_like_any_other(items):
    words = [
        "next",
        "pilot.csv",
        "--policy",
        "UntilLead(3, 9)",
        "--label-cost",
        0.5,
        "--budget",
        40,
    ]
    assert "for 20 units" in cli(*words, "-o", "round1.csv").stderr
    assert vendor.ledger().id.tolist() == pd.read_csv("round1.csv").id.tolist()
    assert "--redo" in cli(*words, status=2).stderr
    vendor.simulated_vendor("round1.csv", "delivery1.csv")
    assert "Round 2" in cli(*words, "delivery1.csv").stderr
    assert vendor.ledger().price.sum() == 40
