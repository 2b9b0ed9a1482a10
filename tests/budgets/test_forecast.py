"""Forecasts of label quality match exact values, and say when they cannot be made."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import gammaln
from scipy.stats import dirichlet_multinomial

import budgetsweep as bs
from budgetsweep.budgets.forecast_model import (
    DirichletMixture,
    MixturePrior,
    SparseCounts,
    penalised_loss,
)
from experiments.validate_forecast import exact, replayed, synthetic

EXACT_AGREEMENT = {
    "s": [0.7590, 0.8663, 0.9042, 0.9380],
    "m": [0.6547, 0.7741, 0.8314, 0.8836],
    "alpha": [0.8838, 0.9477, 0.9627, 0.9769],
}
KS = (1, 5, 10, 20)


def annotations(counts):
    counts = np.array(counts)
    ids = tuple(map(str, range(len(counts))))
    return bs.Annotations.from_counts(
        "pilot", ids, {"text": ids}, tuple("abcdefghijklmnopqrst"[: counts.shape[1]]), counts
    )


def test_likelihood_matches_scipy_and_its_gradient_is_right():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5, (30, 3)) * [1, 1, 0]
    mixture = DirichletMixture(rng.normal(size=(3, 4)))
    counts = rng.permuted(counts, axis=1)
    totals = counts.sum(axis=1)
    sparse_counts = SparseCounts(counts)
    probability = mixture.weights @ [
        dirichlet_multinomial.pmf(counts, alpha, totals) for alpha in mixture.concentrations
    ]
    log_orders = gammaln(totals + 1) - gammaln(counts + 1).sum(axis=1)
    assert mixture.log_likelihood(sparse_counts) == pytest.approx(np.log(probability) - log_orders)

    def loss_and_gradient(parameters):
        prior = MixturePrior(np.ones((3, 4)), 0.6)
        return penalised_loss(parameters, sparse_counts, np.arange(30.0), prior)

    point = mixture.parameters.ravel()
    slope = approx_fprime(point, lambda parameters: loss_and_gradient(parameters)[0], 1e-6)
    assert loss_and_gradient(point)[1] == pytest.approx(slope, abs=1e-2)


@pytest.mark.parametrize("name", EXACT_AGREEMENT)
def test_three_labels_predict_chaosnli_at_any_k(chaosnli, name):
    data, truth = chaosnli[name], EXACT_AGREEMENT[name]
    assert [exact(data.counts, k)["agreement"] for k in KS] == pytest.approx(truth, abs=1e-4)
    forecasts = [bs.forecast(bs.simulate(data, bs.Uniform(3), seed), KS) for seed in range(2)]
    estimates = [[forecast.agreement[k].estimate for k in KS] for forecast in forecasts]
    errors = np.abs(estimates - np.array(truth))
    assert errors.mean(axis=0).max() < 0.02


def test_intervals_cover_a_population_that_is_no_dirichlet_mixture():
    rng = np.random.default_rng(0)
    odds = np.exp(rng.normal([1, 0, -0.5], 2, (3000, 3)))
    full = annotations(rng.multinomial(60, odds / odds.sum(axis=1, keepdims=True)))
    policy = bs.UntilLead(2, 9)
    forecast = bs.forecast(bs.simulate(full, bs.Uniform(4)), [2, 9], panel=60, policy=policy)
    pairs = [
        (getattr(forecast, measure)[k], truth)
        for k in (2, 9)
        for measure, truth in exact(full.counts, k).items()
    ]
    pairs += [
        (getattr(forecast.policy, measure), truth)
        for measure, truth in replayed(full, policy, 3).items()
    ]
    for interval, truth in pairs:
        assert interval.low < truth < interval.high
    assert forecast.agreement[9].high - forecast.agreement[9].low < 0.07


def test_many_classes_are_not_memorised():
    rng = np.random.default_rng(0)
    full = annotations(rng.multinomial(100, rng.dirichlet([0.03] * 20, 1500)))
    agreement = bs.forecast(bs.simulate(full, bs.Uniform(3)), 10).agreement[10]
    assert agreement.estimate == pytest.approx(exact(full.counts, 10)["agreement"], abs=0.05)


def test_three_labels_for_many_classes_get_wide_intervals_and_a_warning():
    full = synthetic(6)
    forecast = bs.forecast(bs.simulate(full, bs.Uniform(3)), 10)
    assert forecast.agreement[10].low < exact(full.counts, 10)["agreement"]
    assert "too hopeful" in forecast.notes[1]


def test_order_of_rows_and_classes_and_unused_ones_do_not_matter():
    pilot = bs.simulate(bs.load("demo"), bs.Uniform(3))
    counts = np.pad(pilot.counts[::-1, ::-1], ((0, 0), (0, 1)))
    other = replace(pilot, classes=(*pilot.classes[::-1], "unused")).with_counts(counts)
    assert bs.forecast(pilot, 5) == bs.forecast(other, 5)


def test_what_is_certain_has_no_interval():
    forecast = bs.forecast(annotations([[3, 0], [0, 3], [2, 1], [0, 0]] * 10), [1, 3, 9], panel=9)
    assert forecast.items == 30
    assert (forecast.agreement[9].low, forecast.js_distance[9].high, forecast.tie_rate[3].high) == (
        1,
        0,
        0,
    )
    assert "not of a model" in forecast.notes[0]
    assert "Only 30 items" in forecast.notes[1] and "overlap" in forecast.notes[2]


def test_annotators_who_always_agree():
    forecast = bs.forecast(annotations([[3, 0], [0, 3]] * 200), 1)
    assert forecast.agreement[1].estimate > 0.99
    assert forecast.policy.labels_per_item.low == 3


@pytest.mark.parametrize(
    ("counts", "question", "words"),
    [
        ([[1, 0], [0, 1]], {}, "no item has more than one label"),
        ([[3, 0]], {}, 'every label is "a"'),
        ([[2, 1]], {"k": 0}, "not 0"),
        ([[2, 1]], {"k": []}, "whole numbers"),
        ([[2, 1]], {"k": [1, 2.5]}, "not 2.5"),
        ([[2, 1]], {"k": 101}, "raise panel"),
        ([[2, 1]], {"panel": 1}, "panel must"),
        ([[2, 1]], {"policy": bs.Uniform(3)}, "Only UntilLead"),
        ([[2, 1]], {"policy": bs.UntilLead(3, 200)}, "Lower its cap"),
    ],
)
def test_says_why_it_cannot(counts, question, words):
    with pytest.raises(bs.InputError, match=words):
        bs.forecast(annotations(counts * 50), **question)


def test_data_that_is_not_read_yet_is_refused():
    with pytest.raises(bs.InputError, match="read yours with"):
        bs.forecast("demo")
