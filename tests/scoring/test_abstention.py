"""The accuracy of a model's surest answers, on synthetic predictions whose truth is known."""

import numpy as np
import pytest
from scipy.stats import betabinom

from budgetsweep.scoring.abstention import accuracy_levels, answer_confidence, majority_of_five


def levels_of(chance_of_being_right, items, seed=0):
    """Measure a two-class model whose confidence is uniform from 0.5 to 1."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.5, 1, items)
    is_right = rng.random(items) < chance_of_being_right(confidence)
    resamples = rng.multinomial(items, np.full(items, 1 / items), 200)
    weights = np.vstack([np.ones(items), resamples]) / items
    log_probs = np.log(np.column_stack([1 - confidence, confidence]))
    return accuracy_levels(log_probs, np.eye(2)[is_right.astype(int)], weights, None)


def test_a_calibrated_model_is_as_right_as_its_mean_confidence_above_the_threshold():
    for level in levels_of(lambda confidence: confidence, 20_000):
        assert level["accuracy"] == pytest.approx((max(level["threshold"], 0.5) + 1) / 2, abs=0.012)


def test_a_model_that_is_sure_without_reason_promises_no_more_than_it_does():
    promised = [
        max(level["accuracy"] for level in levels_of(lambda _: 0.7, 300, seed))
        for seed in range(20)
    ]
    assert np.median(promised) <= 0.71 and max(promised) < 0.85


def test_no_level_rests_on_under_15_items():
    assert min(level["share"] for level in levels_of(lambda confidence: confidence, 80)) == 0.2


def test_with_tags_the_confidence_is_that_of_the_whole_set():
    confidence = answer_confidence(np.array([[0.9, 0.3, 0.2]]), np.array([0.5, 0.25, 0.5]))
    assert confidence == pytest.approx([0.9 * 0.3 * 0.8])


@pytest.mark.parametrize(("agreement", "noise_share"), [(0.8, 0.75), (0.4, 0.5), (0.95, 0.1)])
def test_the_majority_of_five_is_beta_binomial(agreement, noise_share):
    size = noise_share / (1 - noise_share)
    expected = betabinom.sf(2, 5, agreement * size, (1 - agreement) * size)
    assert majority_of_five(np.array(agreement), np.array(noise_share)) == pytest.approx(expected)


def test_single_labels_slips_do_not_count_against_a_model():
    """The model knows each item's class, and every person slips one time in five."""
    rng, weights = np.random.default_rng(0), np.random.default_rng(1).dirichlet([1] * 5_000, 50)
    counts = np.eye(2)[(rng.random(5_000) < 0.8).astype(int)]
    log_probs = np.log(np.tile([0.2, 0.8], (5_000, 1)))
    levels = accuracy_levels(log_probs, counts, weights, None, np.full(50, 0.999))
    assert levels[0]["accuracy"] == pytest.approx(0.942, abs=0.01)  # Binomial, for 3 or more of 5.
