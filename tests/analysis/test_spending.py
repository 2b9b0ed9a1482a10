import json
import pickle

import numpy as np
import pytest

from budgetsweep.analysis.arms import Arm, Observations
from budgetsweep.analysis.extrapolation import locate
from budgetsweep.analysis.scores import score
from budgetsweep.analysis.spending import Spend, advise_spend
from experiments import validate_advice as validation

SIZES = (125, 250, 500, 1000)


def observed(means, noise):
    errors = np.random.default_rng(0).normal(0, noise, (len(means), 1500))
    values = np.array(means)[:, None] + errors
    return Observations(np.arange(1500), np.arange(1500) % 10, values, None, np.full(1500, 2.0))


def items_matter(k, n):
    return 0.1 + 4 / n**0.5 + 0.01 / k


def labels_matter(k, n):
    return 0.1 + 0.1 / n**0.5 + 0.3 / k


def advise(truth, total, ks=(1, 2, 4), sizes=SIZES, noise=0.002, **options):
    arms = [
        Arm(f"Uniform(k={k})", k, n, k * n, k * n, "distribution", "top 1 layer")
        for k in ks
        for n in sizes
    ]
    observations = observed([truth(arm.k, arm.items) for arm in arms], noise)
    options = {"label_cost": 1, "item_cost": 0, "available_items": None} | options
    spend = advise_spend(
        arms, observations, "kl_nats", total=total, tolerance=0.02, currency="$", **options
    )
    entry = json.loads(json.dumps(spend.to_json(), allow_nan=False))
    assert Spend.from_json(entry) == spend == pickle.loads(pickle.dumps(spend))
    assert all(option.cost <= total for option in spend.options)
    return spend


@pytest.mark.parametrize("exponent", [0.2, 0.5, 1])
def test_a_power_law_is_followed(exponent):
    def truth(n):
        return 0.1 + 0.05 * (n / 1000) ** -exponent

    seen = observed([truth(n) for n in SIZES], 0.001)
    scores = score(seen, "kl_nats")
    points = inside, between, beyond = [
        locate(np.array(SIZES), scores, n) for n in (500, 700, 4000)
    ]
    assert [point.extrapolated for point in points] == [False, False, True]
    assert inside.weights @ scores.estimate == pytest.approx(seen.values[2].mean())
    assert between.weights @ scores.estimate == pytest.approx(truth(700), abs=between.doubt)
    assert beyond.weights @ scores.estimate == pytest.approx(truth(4000), abs=0.002)
    assert 2 * beyond.doubt > truth(1000) - truth(4000) - 0.002


@pytest.mark.parametrize(("sizes", "target"), [(SIZES, 4001), (SIZES, 50), (SIZES[2:], 2000)])
def test_extrapolation_is_bounded(sizes, target):
    scores = score(observed([0.2] * len(sizes), 0.01), "kl_nats")
    assert locate(np.array(sizes), scores, target) is None


@pytest.mark.parametrize(("truth", "best"), [(items_matter, (1, 1000)), (labels_matter, (4, 250))])
def test_compares_measured_budgets_at_equal_spend(truth, best):
    spend = advise(truth, 1000)
    assert [(o.k, o.items) for o in spend.options] == [(1, 1000), (2, 500), (4, 250)]
    assert (spend.recommended.k, spend.recommended.items) == best
    assert spend.decisive and spend.sentence.startswith("With $1,000, the best choice is")
    assert not any(option.extrapolated for option in spend.options)


def test_items_have_a_price():
    spend = advise(items_matter, 300, label_cost=0.1, item_cost=0.2)
    assert [option.items for option in spend.options] == [1000, 750, 500]


def test_a_total_beyond_the_pilot_is_marked_as_extrapolated():
    spend = advise(items_matter, 4000)
    assert [option.extrapolated for option in spend.options] == [True, True, False]
    assert spend.recommended.k == 1 and "extrapolated" in spend.sentence
    assert all(o.low < items_matter(o.k, o.items) < o.high for o in spend.options)


def test_noise_is_not_a_confident_claim():
    spend = advise(lambda k, n: 0.5, 4000, noise=0.5)
    assert not spend.decisive
    assert "best guess" in spend.sentence and "cannot tell" in spend.sentence


def test_a_high_k_does_not_win_for_being_the_only_one_in_reach():
    spend = advise(items_matter, 12_000)
    assert spend.recommended is None
    assert [option.estimate is None for option in spend.options] == [True, True, False]
    assert "Out of reach: 1 label per item on 12,000 items and 2 labels" in spend.sentence
    assert "cannot compare budgets from scratch" in spend.sentence
    assert "no reason to prefer it" in spend.notes[0] and "available_items" in spend.notes[1]


@pytest.mark.parametrize(
    ("total", "sizes", "words"),
    [
        (1e6, SIZES, "from scratch"),
        (2000, (1000,), "sweep.items"),
        (50, SIZES, "fewer items than any"),
        (0.5, SIZES, "buys no item"),
    ],
)
def test_says_why_there_is_no_advice(total, sizes, words):
    spend = advise(items_matter, total, sizes=sizes)
    assert spend.recommended is None and words in spend.sentence


def test_money_is_left_over_when_items_run_out_and_labels_do_not_pay():
    spend = advise(items_matter, 1e6, available_items=1000)
    assert (spend.recommended.k, spend.recommended.items) == (1, 1000)
    assert "leaves $999,000" in spend.sentence
    assert advise(labels_matter, 1e6, available_items=1000).recommended.k == 4


def test_one_policy_is_no_comparison():
    spend = advise(items_matter, 1000, ks=(2,))
    assert not spend.decisive and "No other policy" in spend.sentence


def test_intervals_hold_on_noisy_curves_with_known_truth():
    rng, pilot = np.random.default_rng(1), validation.Pilot(1500, 10)
    results = [validation.spend_trial(metric, pilot, rng) for metric in validation.METRICS * 25]
    for claim in ("all intervals cover", "loss bound holds"):
        assert validation.tally(results, claim)[0] >= 45
