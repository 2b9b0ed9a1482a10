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


def allocator(noise_share, item=0, label=1, owned=None, **limits):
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
    first = rng.binomial(depth := rng.integers(1, 6, 50_000), rng.choice([0.1, 0.9], 50_000))
    counts = np.column_stack([first, depth - first])
    found = estimate_noise_share(counts, np.full(counts.shape, 0.5))
    assert found == pytest.approx(0.36, abs=0.01)


@pytest.mark.parametrize(
    ("noise_share", "item_cost", "depth"), [(0.9, 0, 1), (0.5, 9, 3), (0.8, 1, 2), (0.9, 100, 30)]
)
def test_the_best_depth_is_the_square_root_rules(noise_share, item_cost, depth):
    assert allocator(noise_share, item_cost).best_depth == depth


def test_when_items_run_out_the_money_goes_into_depth():
    allocation = allocator(
        0.8, label=0.08, owned={3: 1_000}, items_for_sale=25_000
    ).best_allocation(exact_amount(3_000))
    assert (allocation.new, allocation.extra_labels) == ({1: 12_500, 2: 12_500}, 0)


def test_dear_items_make_labels_on_owned_ones_the_first_buy():
    allocation = allocator(0.8, item=10, owned={1: 100}).best_allocation(exact_amount(200))
    assert (allocation.new_items, allocation.owned) == (0, {3: 100})


@pytest.mark.parametrize("noise_share", [0.3, 0.7, 0.9])
@pytest.mark.parametrize("item", [0, 2, 10])
def test_no_other_basket_is_worth_clearly_more(noise_share, item):
    own = allocator(noise_share, item, owned={2: 40}, items_for_sale=60, max_depth=6)

    def value(items, labels):
        low, more = divmod(labels, max(items, 1))
        return (items - more) * item_worth(low, noise_share) + more * item_worth(
            low + 1, noise_share
        )

    for money in (50, 300, 900):
        best = max(
            value(items, labels) + value(40, 80 + min(160, money - items * item - labels))
            for items in range(61)
            for labels in range(items, min(6 * items, money - items * item) + 1)
        )
        found = own.effective_items(own.best_allocation(Fraction(money)))
        assert best - item_worth(6, noise_share) < found <= best + 1e-9


@settings(max_examples=300)
@given(
    cents=st.integers(1, 10**11),
    label=st.integers(1, 5_000),
    item=st.integers(0, 50_000),
    noise_share=st.floats(0, 0.95),
    owned=st.dictionaries(st.integers(1, 12), st.integers(1, 500), min_size=1),
    for_sale=st.one_of(st.just(math.inf), st.integers(0, 10**5)),
    deepest=st.integers(1, 30),
)
def test_no_basket_breaks_the_budget_or_a_limit(
    cents, label, item, noise_share, owned, for_sale, deepest
):
    own = allocator(
        noise_share, item / 1000, label / 1000, owned, items_for_sale=for_sale, max_depth=deepest
    )
    allocation = own.best_allocation(exact_amount(cents / 100))
    labels = allocation.new_labels + allocation.extra_labels
    assert allocation.new_items * item + labels * label <= 10 * cents
    assert allocation.new_items <= for_sale and max(allocation.new, default=1) <= deepest
    assert max(allocation.owned) <= max(deepest, *owned)
    assert (
        sum(allocation.owned.elements()) == sum(Counter(owned).elements()) + allocation.extra_labels
    )


def test_the_cheapest_basket_for_a_worth():
    own = allocator(0.5, owned={1: 100}, items_for_sale=100, max_depth=3)
    assert own.cost(own.cheapest_allocation(150)) == 50
    assert own.cost(own.cheapest_allocation(299.999)) == 100 + 2 * 200
    assert own.cheapest_allocation(301) is None
