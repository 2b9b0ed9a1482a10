"""The probe's mathematics agrees with scikit-learn, and with data whose truth is known."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegressionCV, Ridge
from sklearn.metrics import average_precision_score, log_loss, precision_recall_curve

from budgetsweep.learners import ridge
from budgetsweep.scoring import classes


def synthetic_task(items, width=20, options=1, strength=1.0):
    """Return random features, the true probabilities, and a label drawn from those."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(items, options, width)).astype(np.float32)
    logits = features[:, :, 0] if options > 1 else features[:, 0, :3] + [0, 1, -1]
    truth = softmax(strength * logits, axis=1)
    return features, truth, np.array([rng.multinomial(1, row) for row in truth])


@pytest.mark.parametrize(("items", "width"), [(60, 8), (30, 50)])
@pytest.mark.parametrize("group_size", [1, 3])
def test_the_left_out_scores_are_those_of_refitted_ridge_regressions(
    items, width, group_size, monkeypatch
):
    features, _, labels = synthetic_task(items, width)
    groups = np.arange(items) % (items // group_size)
    weights = np.tile([0.5, 1.5], items // 2)
    left_out_scores = []

    def record_without_calibrating(scores, *_):
        left_out_scores.append(scores)
        return np.ones(3), 0.0

    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    monkeypatch.setattr(ridge, "fit_class_calibration", record_without_calibrating)
    fitted = ridge.RidgeSolver(features, groups, weights).fit(labels)
    x = features[:, 0].astype(float)
    centred = x - np.average(x, axis=0, weights=weights)
    plain = Ridge(2 * np.average((centred**2).sum(axis=1), weights=weights))
    assert fitted.weights == pytest.approx(plain.fit(x, labels, weights).coef_.T, abs=1e-4)
    for group in set(groups):
        rest = groups != group
        expected = plain.fit(x[rest], labels[rest], weights[rest]).predict(x[~rest])
        mean = np.average(labels[rest], axis=0, weights=weights[rest])
        assert left_out_scores[0][~rest] == pytest.approx(expected - mean, abs=1e-3)


def test_it_is_as_good_as_a_tuned_logistic_regression():
    features, _, labels = synthetic_task(4_000)
    gold = labels.argmax(axis=1)
    fitted = ridge.RidgeSolver(features[:1_000], np.arange(1_000)).fit(labels[:1_000])
    rival = LogisticRegressionCV(scoring="neg_log_loss", l1_ratios=[0], use_legacy_attributes=False)
    rival.fit(features[:1_000, 0], gold[:1_000])
    loss = log_loss(gold[1_000:], np.exp(fitted.predict(features[1_000:])))
    assert loss < log_loss(gold[1_000:], rival.predict_proba(features[1_000:, 0])) + 0.005


def test_options_are_scored_against_each_other():
    features, truth, labels = synthetic_task(1_500, options=3, strength=2)
    shared = np.random.default_rng(1).normal(0, 5, (1_500, 1, 20)).astype(np.float32)
    fitted = ridge.RidgeSolver((features + shared)[:1_000], np.arange(1_000)).fit(labels[:1_000])
    assert np.abs(np.exp(fitted.predict(features[1_000:])) - truth[1_000:]).mean() < 0.05


def test_noise_is_not_fitted_even_where_items_have_copies():
    features, _, labels = synthetic_task(600, width=300, strength=0)
    rows = np.arange(200).repeat(3)
    fitted = ridge.RidgeSolver(features[rows], rows).fit(labels[rows])
    assert -(labels[200:] * fitted.predict(features[200:])).sum(axis=1).mean() < np.log(3) + 0.05


def test_blank_features_and_an_absent_class_give_the_prior():
    labels = np.eye(3)[[0] * 30 + [1] * 10]
    blank = np.ones((40, 1, 5), dtype=np.float32)
    probabilities = np.exp(ridge.RidgeSolver(blank, np.arange(40)).fit(labels).predict(blank))
    assert probabilities[0] == pytest.approx([0.75, 0.25, 0], abs=0.02)


def test_average_precision_and_the_threshold_are_sklearns():
    rng = np.random.default_rng(0)
    positive = rng.random(300) < 0.2
    scores = (positive + rng.normal(size=300)).round(1)
    weights = rng.random((3, 300))
    expected = [average_precision_score(positive, scores, sample_weight=w) for w in weights]
    assert classes.average_precision(scores, positive, weights) == pytest.approx(expected)
    precision, recall, thresholds = precision_recall_curve(positive, scores)
    is_allowed = recall <= 2 * precision  # It flags at most twice as many as are positive.
    best = (is_allowed * precision * recall / np.maximum(precision + recall, 1e-9)).argmax()
    assert classes.best_threshold(scores, positive) == thresholds[best]
