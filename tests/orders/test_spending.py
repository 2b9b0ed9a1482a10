"""A total spent from scratch is read off the order's curve."""

import numpy as np
import pytest

from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.spending import spend_from_scratch
from tests.orders.synthetic import advisor, ask, evidence, probe_evidence, world


def spend(found, total, metric="kl_nats", **options):
    request = OrderRequest.from_options(budget=total, metric=metric, currency="$", **options)
    answer = spend_from_scratch(
        advisor(found).curve(request.resolve_goal(found.data)), request, metric
    )
    assert all(option.cost <= total for option in answer.options)
    return answer


def test_each_option_holds_when_it_is_bought():
    data, features = world(30_000, depth=5)
    pilot, test = np.arange(28_000, 30_000), np.arange(8_000, 28_000)
    answer = spend(probe_evidence(data.take(pilot), features[pilot]), 1_250, "accuracy")
    assert [(o.k, o.items) for o in answer.options] == [(1, 1_250), (3, 416), (5, 250)]
    for option in answer.options:
        rows, rng = np.arange(option.items), np.random.default_rng(0)
        bought = [rng.multivariate_hypergeometric(own, option.k) for own in data.counts[rows]]
        model = RidgeSolver(features[rows], rows).fit(np.array(bought) / option.k)
        said = model.predict(features[test]).argmax(axis=1)
        right = data.counts[test, said] == data.counts[test].max(axis=1)
        assert option.low < right.mean() < option.high and not option.extrapolated


def test_it_agrees_with_the_order_for_the_same_labels():
    order = ask(
        evidence(), 3_000, metric="kl_nats", item_cost=100 / 3, label_cost=1 / 3, tolerance=0
    )
    [three] = [other for other in order.alternatives if other.labels_per_item == 3]
    [same] = [o for o in spend(evidence(), 3 * (600 + three.new_items)).options if o.k == 3]
    assert same.estimate == pytest.approx(three.expected.estimate, abs=5e-4) and same.extrapolated


def test_dear_items_get_more_labels():
    cheap, dear = (spend(evidence(), 10**5, item_cost=price) for price in (0, 100))
    assert cheap.recommended.k == 1 < 5 < dear.recommended.k
    assert cheap.decisive and cheap.sentence.startswith("With $100,000, the best choice is")
    assert [
        o.items for o in spend(evidence(), 300, label_cost=0.1, item_cost=0.2).options if o.k != 2
    ] == [1_000, 600, 428]


def test_money_is_left_when_items_run_out():
    best = spend(evidence(), 10**6, available_items=1_000).recommended
    assert best.items == 1_000 and 3 < best.k < 100


def test_few_items_are_no_worse_than_the_classes_shares():
    found = evidence()
    [*_, fewest] = spend(found, 10, "accuracy").options
    assert fewest.estimate == pytest.approx(ask(found, 10).majority_baseline, abs=0.05)


def test_it_says_why_there_is_no_advice():
    assert "buys no item" in spend(evidence(), 5, item_cost=10).sentence
    assert spend(evidence(strength=0), 1_000).recommended is None
    assert not spend(evidence(depth=1), 1_000).decisive
