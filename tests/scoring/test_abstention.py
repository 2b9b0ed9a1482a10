"""The accuracy of a model's surest answers, on synthetic predictions whose truth is known."""

import numpy as np
import pytest

from budgetsweep.scoring.abstention import accuracy_levels, answer_confidence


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
