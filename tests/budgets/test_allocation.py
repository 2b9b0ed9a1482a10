"""Money is divided between items and labels so that it buys the most effective items."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from budgetsweep.budgets.allocation import Allocator
from budgetsweep.budgets.prices import Prices, exact_amount
from budgetsweep.budgets.worth import estimate_noise_share, item_worth


def make_allocator(noise_share, item=0, label=1, owned=None, **limits):
    return Allocator(
        Prices(exact_amount(label), exact_amount(item)),
        Counter(owned or {3: 100}),
        noise_share,
        **limits,
    )


def test_worth_by_hand():
    assert item_worth(np.array([0, 1, 3, 10**9]), 0.75) == pytest.approx([0, 1, 2, 4])


def test_the_noise_share_of_a_known_crowd():
    # Half of the items are 90:10 and half 10:90, and the model knows nothing: 0.18 / 0.5.
    rng = np.random.default_rng(0)
    depth = rng.integers(1, 6, 50_000)
    first = rng.binomial(depth, rng.choice([0.1, 0.9], 50_000))
    counts = np.column_stack([first, depth - first])
    noise_share = estimate_noise_share(counts, np.full(counts.shape, 0.5))
    assert noise_share == pytest.approx(0.36, abs=0.01)


@pytest.mark.parametrize(
    ("noise_share", "item_cost", "depth"), [(0.9, 0, 1), (0.5, 9, 3), (0.8, 1, 2), (0.9, 100, 30)]
)
def test_the_best_depth_is_the_square_root_rules(noise_share, item_cost, depth):
    assert make_allocator(noise_share, item_cost).best_depth == depth


def test_when_items_run_out_the_money_goes_into_depth():
    allocator = make_allocator(0.8, label=0.08, owned={3: 1_000}, items_for_sale=25_000)
    allocation = allocator.best_allocation(exact_amount(3_000))
    assert (allocation.new, allocation.extra_labels) == ({1: 12_500, 2: 12_500}, 0)


def test_dear_items_make_labels_on_owned_ones_the_first_buy():
    allocation = make_allocator(0.8, item=10, owned={1: 100}).best_allocation(exact_amount(200))
    assert (allocation.new_items, allocation.owned) == (0, {3: 100})


@pytest.mark.parametrize("noise_share", [0.3, 0.7, 0.9])
@pytest.mark.parametrize("item", [0, 2, 10])
def test_no_other_allocation_is_worth_clearly_more(noise_share, item):
    allocator = make_allocator(noise_share, item, owned={2: 40}, items_for_sale=60, max_depth=6)

    def precision(depth):
        # An item's target has the item's variance, and the annotators' divided by their number.
        return 1 / (1 - noise_share + noise_share / depth) if depth else 0

    def spread_evenly(items, labels):
        depth, deeper_items = divmod(labels, max(items, 1))
        return (items - deeper_items) * precision(depth) + deeper_items * precision(depth + 1)

    for money in (50, 300, 900):
        best = max(
            spread_evenly(items, labels)
            + spread_evenly(40, 80 + min(160, money - items * item - labels))
            for items in range(61)
            for labels in range(items, min(6 * items, money - items * item) + 1)
        )
        allocation = allocator.best_allocation(Fraction(money))
        reached = sum(map(precision, (allocation.owned + allocation.new).elements()))
        assert best - precision(6) < reached <= best + 1e-9
        assert allocator.effective_items(allocation) == pytest.approx(reached)


@settings(max_examples=300)
@given(
    cents=st.integers(1, 10**11),
    label=st.integers(1, 5_000),
    item=st.integers(0, 50_000),
    noise_share=st.floats(0, 0.95),
    owned=st.dictionaries(st.integers(1, 12), st.integers(1, 500), min_size=1),
    for_sale=st.one_of(st.just(math.inf), st.integers(0, 10**5)),
    max_depth=st.integers(1, 30),
)
def test_no_allocation_breaks_the_budget_or_a_limit(
    cents, label, item, noise_share, owned, for_sale, max_depth
):
    allocator = make_allocator(
        noise_share, item / 1000, label / 1000, owned, items_for_sale=for_sale, max_depth=max_depth
    )
    allocation = allocator.best_allocation(exact_amount(cents / 100))
    labels = allocation.new_labels + allocation.extra_labels
    assert allocation.new_items * item + labels * label <= 10 * cents
    assert allocation.new_items <= for_sale and max(allocation.new, default=1) <= max_depth
    assert max(allocation.owned) <= max(max_depth, *owned)
    assert (
        sum(allocation.owned.elements()) == sum(Counter(owned).elements()) + allocation.extra_labels
    )


def test_the_cheapest_allocation_for_a_worth():
    allocator = make_allocator(0.5, owned={1: 100}, items_for_sale=100, max_depth=3)
    assert allocator.cost(allocator.cheapest_allocation(150)) == 50
    assert allocator.cost(allocator.cheapest_allocation(299.999)) == 100 + 2 * 200
    assert allocator.cheapest_allocation(301) is None
