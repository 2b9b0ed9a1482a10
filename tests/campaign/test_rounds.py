from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import budgetsweep as bs
from budgetsweep.budgets.prices import Prices, exact_amount
from budgetsweep.budgets.round_selection import Candidates, choose_labels
from budgetsweep.data.splits import Split
from budgetsweep.learners import probe
from tests.campaign import vendor
from tests.campaign.vendor import cli


@pytest.fixture
def place(items, tiny_model):
    """Places a round in the campaign "job", which has no order unless the test has made one."""

    def place(budget=200, **options):
        if not Path("job").exists():
            bs.migrate("pilot.csv", "job", pool="pool.csv")
        options = {"model": tiny_model, "choose": "random" not in options} | options
        return bs.next_round("job", budget, **options)

    return place


@pytest.fixture
def order(items, tiny_model):
    def order(budget, **options):
        return bs.advise(
            "pilot.csv", budget, tolerance=0, model=tiny_model, output="job", **options
        )

    return order


def deliver(wanted="round1.csv", path="delivery.csv"):
    vendor.simulated_vendor(wanted, path)
    return bs.Campaign("job").receive(path, accept=True)


def mean_ambiguity(texts):
    return np.mean([1 - vendor.label_probabilities(text).max() for text in texts])


def test_it_picks_doubtful_items_or_those_of_the_focus_class(place, items):
    assert mean_ambiguity(place().table.tweet) > 1.2 * mean_ambiguity(items.text)
    assert mean_ambiguity(place(redo=True, random=True).table.tweet) == pytest.approx(
        mean_ambiguity(items.text), rel=0.15
    )
    assert set(vendor.ordered().reason) == {"random"}
    focused = place(redo=True, focus="pen").table.tweet
    assert focused.str.contains("writing").mean() > 1.3 * items.text.str.contains("writing").mean()


def test_a_chosen_round_has_sure_items_of_each_class_all_through_it(place):
    probabilities = np.array(
        [vendor.label_probabilities(text) for text in place(budget=240).table.tweet]
    )
    is_sure = probabilities.max(axis=1) > 0.8
    assert all(part.sum() >= 3 for part in np.array_split(is_sure, 4))
    assert len(set(probabilities[is_sure].argmax(axis=1))) == len(vendor.CLASSES)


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
    prices = Prices(exact_amount(0.08), exact_amount(item_cost))
    offer = Candidates(useful, bought, room, np.arange(len(rows)))
    picked, counts = choose_labels(offer, noise, prices, labels, cents / 100)
    assert len(set(picked)) == len(picked) and (counts > 0).all() and (counts <= room[picked]).all()
    assert counts.sum() <= labels
    assert prices.cost(int((bought[picked] == 0).sum()), int(counts.sum())) * 100 <= cents


def test_an_order_is_spent_to_its_end_and_no_further(place, order):
    order(70, pool="pool.csv", label_cost=0.08)
    rounds = 0
    while len((placed := place(budget=None, output=f"{rounds}.csv")).table):
        deliver(f"{rounds}.csv")
        rounds += 1
    assert (rounds, placed.left, vendor.ordered().labels.sum()) == (2, 0, 875)


def test_an_order_is_not_spent_on_depth_because_the_pool_is_short(place, order, items):
    assert order(500, available_items=2_000).order.new_items == 500
    with pytest.raises(bs.InputError, match="500 new items left to buy, and the pool 100"):
        place(budget=None, pool=items[:550], random=True)
    placed = place(budget=None, pool=items[:940], random=True)
    assert placed.table.labels_to_buy.value_counts().to_dict() == {1: 490} and placed.left == 10
    assert "and the pool 490" in placed.notes[0]


def test_no_rounds_are_suggested_once_every_item_is_full(place):
    placed = place(budget=5_000, max_labels_per_item=1, random=True)
    assert placed.notes == ["No item is left that may get another label."]


def test_a_very_deep_order_warns_and_can_be_listed_whole(place, order):
    advice = order(450 * 22, available_items=450)
    assert "Warning: items get up to 25 labels" in "".join(advice.notes)
    assert place(budget=None, random=True).cost == 450 * 22


def test_a_round_is_not_placed_twice(place):
    first = place(output="round1.csv")
    with pytest.raises(bs.InputError, match=r"round1\.csv already exists"):
        place(output="round1.csv", redo=True)
    with pytest.raises(bs.InputError, match=r"None of the labels of round 1.*--redo"):
        place()
    vendor.simulated_vendor("round1.csv", "delivery.csv")
    bs.Campaign("job").receive(pd.read_csv("delivery.csv")[:120], accept=True)
    assert "80 ordered labels have not come" in bs.load("job").reading.notes[-1]
    with pytest.raises(bs.InputError, match="has been delivered"):
        place(redo=True)
    assert not set(place().table.id) & set(first.table.id[120:])


def test_probes_never_test_on_chosen_items_or_train_on_test_items(items):
    drawn = np.resize(["random", "chosen", "test"], 450)
    for _, test, rest in Split(
        replace(bs.load("pilot.csv"), drawn=tuple(drawn))
    ).cross_validation_folds():
        assert set(drawn[test]) == {"random", "test"}
        assert set(drawn[rest]) == {"random", "chosen"}


def test_chosen_items_say_nothing_of_the_noise_or_the_classes(items, tiny_model):
    data = bs.load("pilot.csv")
    disputed = replace(data, ids=tuple(f"c{n}" for n in range(450)))
    disputed = disputed.with_counts(0 * data.counts + [0, 1, 2])
    disputed = replace(disputed, texts={"tweet": tuple(items.text[450:900])})
    both = replace(data.followed_by(disputed), drawn=("random",) * 450 + ("chosen",) * 450)
    alone, mixed = (bs.advise(labels, 900, model=tiny_model) for labels in (data, both))
    assert [s.items for s in mixed.classes] == pytest.approx(
        [s.items for s in alone.classes], abs=15
    )
    assert mixed.noise_share.estimate <= alone.noise_share.estimate


def test_without_the_new_options_it_points_to_the_pool(items):
    pd.concat([pd.read_csv("pilot.csv"), items[450:].rename(columns={"text": "tweet"})]).to_csv(
        "all.csv", index=False
    )
    done = cli("next", "all.csv", "-o", "wanted.csv")
    assert "1,550 left out: no label. `advise` and `next` take" in done.stderr
    assert set(pd.read_csv("wanted.csv").labels_so_far) == {3}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--pool", "other.csv"], "give the pool's items ids of their own"),
        (["--pool", "pool.csv", "--policy", "Uniform(k=3)"], "leave out --policy"),
        (["--focus", "pens"], 'Did you mean "pen"'),
        (["--order", "job"], "keeps its own order"),
        (["--random", "--policy", "Uniform(k=4)"], "leave out --policy"),
    ],
)
def test_mistakes_are_named_and_record_nothing(items, words, message):
    items.assign(id=items.id[::-1].to_numpy()).to_csv("other.csv", index=False)
    bs.migrate("pilot.csv", "job")
    assert message in cli("next", "job", *words, status=2).stderr
    assert vendor.ordered().empty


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
        bs.simulate(data.with_counts(counts), Looking(), model=tiny_model)
    assert np.array_equal(seen[0], seen[1]) and not np.array_equal(seen[0], seen[2])
    assert seen[2][0] == pytest.approx(seen[0][0], abs=0.02)
    truth = np.array([vendor.label_probabilities(text) for text in data.texts["tweet"]])
    assert (seen[0].argmax(axis=1) == truth.argmax(axis=1)).mean() > 0.5


def test_what_a_model_left_in_the_pool_is_no_random_sample(place):
    for number, options in enumerate([{}, {"random": True}]):
        place(output=f"{number}.csv", **options)
        deliver(f"{number}.csv", f"delivery{number}.csv")
    data = bs.load("job")
    assert len(data) > 700 and (~data.is_chosen).sum() == 450


def test_a_pilots_layout_is_not_forced_on_its_delivery(place):
    table = pd.read_csv("pilot.csv").rename(columns=lambda name: name.removeprefix("n_"))
    table.assign(bike=table.bike + table.index % 2).to_csv("pilot.csv", index=False)
    with pytest.raises(bs.InputError, match="--layout"):
        bs.load("pilot.csv")
    bs.migrate("pilot.csv", "job", pool="pool.csv", layout="counts")
    place(output="round1.csv")
    deliver()
    assert bs.load("job").counts.sum() == 3 * 450 + 225 + 200


POLICY = ["--policy", "UntilLead(3, 9)", "--label-cost", 0.5, "--budget", 40]


def test_a_policy_on_plain_files_is_a_question_that_stores_nothing(items):
    before = set(Path().iterdir())
    first = cli("next", "pilot.csv", *POLICY)
    assert "Buy 40 labels" in first.stderr and "for 20 units" in first.stderr
    assert cli("next", "pilot.csv", *POLICY).stdout == first.stdout
    assert set(Path().iterdir()) == before

    Path("round1.csv").write_text(first.stdout)
    vendor.simulated_vendor("round1.csv", "delivery1.csv")
    assert bs.load(["pilot.csv", "delivery1.csv"]).counts.sum() == 3 * 450 + 40
    assert cli("next", "pilot.csv", "delivery1.csv", *POLICY).stdout != first.stdout


def test_a_policys_round_is_in_a_campaign_like_any_other(items):
    bs.migrate("pilot.csv", "job")
    assert "for 20 units" in cli("next", "job", *POLICY, "-o", "round1.csv").stderr
    assert vendor.ordered().id.tolist() == pd.read_csv("round1.csv").id.tolist()
    assert "--redo" in cli("next", "job", *POLICY, status=2).stderr
    deliver()
    assert "Round 2" in cli("next", "job", *POLICY).stderr
    assert vendor.ordered().price.sum() == 40
