"""Metrics, calibration, PVI and data maps match libraries and values worked out by hand."""

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy
from sklearn.metrics import f1_score

from budgetsweep.scoring import classes, metrics
from budgetsweep.scoring.calibration import fit_temperature, log_softmax
from budgetsweep.scoring.cartography import (
    TrainingDynamics,
    assign_regions,
    compute_dynamics,
    count_transitions,
)
from budgetsweep.scoring.information import log_prior, pvi_bits


@pytest.mark.parametrize(
    ("name", "js", "kl"), [("s", 0.3829, 0.5455), ("m", 0.3022, 0.3557), ("alpha", 0.3205, 0.4060)]
)
def test_a_uniform_guess_scores_what_chaosnlis_authors_report(chaosnli, name, js, kl):
    human = metrics.label_shares(chaosnli[name].counts)
    uniform = log_softmax(np.zeros_like(human))
    assert metrics.js_distance(human, uniform).mean() == pytest.approx(js, abs=1e-4)
    assert metrics.kl_nats(human, uniform).mean() == pytest.approx(kl, abs=1e-4)


def test_distances_and_f1_match_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    human = metrics.label_shares(rng.multinomial(3, [0.5, 0.3, 0.2, 0], 50))
    log_probs = log_softmax(rng.normal(size=(50, 4)) * [3, 3, 3, 0] - [0, 0, 0, 9])
    model, predicted, gold = np.exp(log_probs), log_probs.argmax(axis=1), human.argmax(axis=1)
    np.testing.assert_allclose(metrics.kl_nats(human, log_probs), entropy(human, model, axis=1))
    np.testing.assert_allclose(
        metrics.js_distance(human, log_probs), jensenshannon(human, model, axis=1)
    )
    assert metrics.MACRO_F1.score({"predicted": predicted, "gold": gold}) == pytest.approx(
        f1_score(gold, predicted, average="macro")
    )


def test_kl_stays_finite_for_a_wildly_confident_model():
    log_probs = log_softmax(np.array([[2000.0, 0]]))
    assert metrics.kl_nats(np.array([[0.0, 1]]), log_probs) == pytest.approx(2000)


def test_any_tied_class_is_right():
    counts = np.array([[2, 2, 1]] * 3)
    assert classes.is_correct_prediction(np.arange(3), counts).tolist() == [True, True, False]
    assert classes.resolve_gold(np.arange(3), counts, np.array([1, 0, 1])).tolist() == [0, 1, 1]


def test_a_temperature_undoes_overconfidence():
    human = np.random.default_rng(0).dirichlet([1, 1, 1], 200)
    assert fit_temperature(3 * np.log(human), 1e9 * human) == pytest.approx(3, abs=1e-4)
    assert fit_temperature(-np.log(human), 1e9 * human) == 50
    assert fit_temperature(np.empty((0, 3)), np.empty((0, 3))) == 1


@pytest.mark.parametrize("items", [2, 5, 19])
def test_a_few_dev_labels_do_not_ruin_a_calibrated_model(items):
    rng, losses = np.random.default_rng(0), []
    truth = rng.dirichlet([0.5, 0.5], 2000).clip(1e-3, 1 - 1e-3)
    for _ in range(200):
        dev = rng.choice(truth, items)
        temperature = fit_temperature(np.log(dev), rng.multinomial(1, dev))
        losses.append(entropy(truth, np.exp(np.log(truth) / temperature), axis=1).mean())
    assert np.mean(losses) < 0.02  # the tolerance; the plain maximum-likelihood T loses over 0.3


def test_pvi_by_hand():
    null = log_prior(np.array([[1.0, 0], [1, 0]]))  # (2 + 1, 0 + 1) / 4
    np.testing.assert_allclose(np.exp(null), [0.75, 0.25])
    human = np.array([[0, 1], [1, 0], [0.5, 0.5]])
    model = np.log([[0.5, 0.5], [0.375, 0.625], [0.1875, 0.8125]])
    # log2(.5/.25) = 1; log2(.375/.75) = -1; half of log2(1/4) and half of log2(3.25)
    np.testing.assert_allclose(pvi_bits(human, model, null), [1, -1, -1 + 1.7004397 / 2])


def test_cartography_by_hand():
    gold_probability = np.array([[0.9, 0.2, 0.1], [0.9, 0.8, 0.3]])
    logits = np.log(np.stack([1 - gold_probability, gold_probability], axis=2))
    dynamics = compute_dynamics(logits, np.array([1, 1, 1]))
    np.testing.assert_allclose(dynamics.confidence, [0.9, 0.5, 0.2], atol=1e-6)
    np.testing.assert_allclose(dynamics.variability, [0, 0.3, 0.1], atol=1e-6)
    assert dynamics.correctness.tolist() == [1, 0.5, 0]
    assert assign_regions(dynamics, threshold=0.2).tolist() == [0, 1, 2]


def test_borders_count_as_steady_and_easy():
    on_both = TrainingDynamics(np.array([0.5]), np.array([0.25]), np.array([1.0]))
    assert assign_regions(on_both, threshold=0.25).tolist() == [0]


def test_transitions_count_only_items_that_are_in_both_fits():
    matrix = count_transitions(np.array([0, 0, 1, 1, 2, -1, 2]), np.array([0, 1, 0, 0, 2, 1, -1]))
    assert matrix.tolist() == [[1, 1, 0], [2, 0, 0], [0, 0, 1]]


def test_a_few_labels_move_the_temperature_by_their_share_of_the_total():
    logits, counts = np.log([[0.9, 0.1]]), np.array([[50, 50]])
    # A quarter of 0.5 and three quarters of 0.9 is 0.8, whose odds are 4 where they were 9.
    assert fit_temperature(logits, counts, min_total_labels=400) == pytest.approx(
        np.log(9) / np.log(4)
    )
