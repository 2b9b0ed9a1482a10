"""A total spent from scratch is read off the order's curve."""

import numpy as np
import pytest

from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.spending import spend_from_scratch
from tests.orders.synthetic import (
    ask,
    cached_advisor,
    cached_evidence,
    probe_evidence,
    synthetic_pilot,
)


def spend(evidence, total, metric="kl_nats", **options):
    """Spend a total from scratch, and check that no option costs more than it."""
    request = OrderRequest.from_options(budget=total, metric=metric, currency="$", **options)
    curve = cached_advisor(evidence).curve(request.resolve_goal(evidence.data))
    answer = spend_from_scratch(curve, request, metric)
    assert all(option.cost <= total for option in answer.options)
    return answer


def test_each_option_holds_when_it_is_bought():
    data, features = synthetic_pilot(30_000, depth=5)
    pilot, test = np.arange(28_000, 30_000), np.arange(8_000, 28_000)
    answer = spend(probe_evidence(data.take(pilot), features[pilot]), 1_250, "accuracy")
    assert [(option.k, option.items) for option in answer.options] == [
        (1, 1_250),
        (3, 416),
        (5, 250),
    ]
    for option in answer.options:
        rows = np.arange(option.items)
        rng = np.random.default_rng(0)
        bought = [rng.multivariate_hypergeometric(counts, option.k) for counts in data.counts[rows]]
        model = RidgeSolver(features[rows], rows).fit(np.array(bought) / option.k)
        predicted = model.predict(features[test]).argmax(axis=1)
        is_correct = data.counts[test, predicted] == data.counts[test].max(axis=1)
        assert option.low < is_correct.mean() < option.high and not option.extrapolated


def test_it_agrees_with_the_order_for_the_same_labels():
    advice = ask(
        cached_evidence(), 3_000, metric="kl_nats", item_cost=100 / 3, label_cost=1 / 3, tolerance=0
    )
    [three] = [other for other in advice.alternatives if other.labels_per_item == 3]
    [same] = [
        option
        for option in spend(cached_evidence(), 3 * (600 + three.new_items)).options
        if option.k == 3
    ]
    assert same.estimate == pytest.approx(three.expected.estimate, abs=5e-4) and same.extrapolated


def test_dear_items_get_more_labels():
    cheap, dear = (spend(cached_evidence(), 10**5, item_cost=price) for price in (0, 100))
    assert cheap.recommended.k == 1 and dear.recommended.k > 5
    assert cheap.decisive and cheap.sentence.startswith("With $100,000, the best choice is")
    options = spend(cached_evidence(), 300, label_cost=0.1, item_cost=0.2).options
    assert [option.items for option in options if option.k != 2] == [1_000, 600, 428]


def test_money_is_left_when_items_run_out():
    best = spend(cached_evidence(), 10**6, available_items=1_000).recommended
    assert best.items == 1_000 and 3 < best.k < 100


def test_few_items_are_no_worse_than_the_classes_shares():
    evidence = cached_evidence()
    [*_, fewest] = spend(evidence, 10, "accuracy").options
    assert fewest.estimate == pytest.approx(ask(evidence, 10).majority_baseline, abs=0.05)


def test_it_says_why_there_is_no_advice():
    assert "buys no item" in spend(cached_evidence(), 5, item_cost=10).sentence
    assert spend(cached_evidence(strength=0), 1_000).recommended is None
    assert not spend(cached_evidence(depth=1), 1_000).decisive
