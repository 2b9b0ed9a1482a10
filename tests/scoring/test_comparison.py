"""Intervals over items and seeds match the classical ones where those apply."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, recall_score

from budgetsweep.scoring.arms import Observations
from budgetsweep.scoring.comparison import compare_arms, score_margins
from budgetsweep.scoring.metrics import MACRO_F1
from budgetsweep.scoring.scores import score_arms


def observations(values, item, seed, gold=None):
    return Observations(item, seed, values, gold, values[0], None)


def test_seeds_of_unequal_size_weigh_each_item_equally():
    results = observations(np.array([[1, 1, 1, 0]]), np.arange(4), np.array([7, 7, 7, 2]))
    assert score_arms(results, "accuracy").estimate == pytest.approx([0.75])


def test_macro_f1_and_its_noise_match_scikit_learn_and_a_plain_jackknife():
    rng = np.random.default_rng(0)
    gold, predicted = rng.choice(5, (2, 1, 40), p=[0.5, 0.4, 0.04, 0.03, 0.03])
    scores = score_arms(observations(predicted, np.arange(40), np.zeros(40), gold), "macro_f1")
    assert scores.estimate[0] == pytest.approx(f1_score(gold[0], predicted[0], average="macro"))
    without = [
        f1_score(np.delete(gold, i), np.delete(predicted, i), average="macro") for i in range(40)
    ]
    assert scores.item_covariance[0, 0] == pytest.approx(39 * np.var(without))


def test_the_jackknife_of_another_mean_over_classes_matches_leaving_each_item_out():
    def mean_recall(gold, predicted):
        return recall_score(gold, predicted, labels=np.unique(gold), average="macro")

    rng = np.random.default_rng(0)
    gold, predicted = rng.choice(5, (2, 3, 30), p=[0.5, 0.4, 0.04, 0.03, 0.03])
    metric = replace(MACRO_F1, per_class=lambda hits, predicted, true: hits / true)
    scores, pseudo_values = metric.jackknife(predicted, gold)
    for model, labels in enumerate(zip(gold, predicted, strict=True)):
        assert scores[model] == pytest.approx(mean_recall(*labels))
        without = [mean_recall(*np.delete(labels, item, axis=1)) for item in range(30)]
        assert pseudo_values[model] == pytest.approx(-29 * np.array(without))


def test_two_arms_with_much_training_noise_get_the_paired_t_interval():
    rng = np.random.default_rng(0)
    seed = np.arange(1000) % 5
    values = rng.normal(0, 0.01, (2, 1000)) + rng.normal(0, 1, (2, 5))[:, seed]
    scores = score_arms(observations(values, np.arange(1000), seed), "kl_nats")
    expected = stats.ttest_rel(*scores.per_seed).confidence_interval()
    differences = compare_arms(scores, True)
    assert differences.margin[0, 1] == pytest.approx((expected.high - expected.low) / 2, rel=0.05)


def test_many_arms_get_tukeys_width_and_item_noise_counts_once():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 1, (12, 5000))
    scores = score_arms(observations(values, np.arange(5000), np.arange(5000) % 10), "kl_nats")
    tukey = stats.studentized_range.ppf(0.95, 12, 5000) / np.sqrt(5000)
    assert 1 <= np.median(compare_arms(scores, True).margin) / tukey < 1.25


def test_testing_the_same_items_again_adds_no_certainty():
    values = np.tile(np.random.default_rng(0).normal(0, 1, (1, 400)), 10)
    results = observations(values, np.tile(np.arange(400), 10), np.repeat(np.arange(10), 400))
    expected = stats.t.ppf(0.975, 399) * stats.sem(values[0, :400])
    assert score_margins(score_arms(results, "kl_nats"))[0] == pytest.approx(expected, rel=0.05)


def test_copies_within_a_group_add_no_certainty():
    values = np.random.default_rng(0).normal(0, 1, (2, 300))
    group, seed = np.arange(300), np.arange(300) % 10
    once = score_arms(observations(values, group, seed), "kl_nats")
    copied = score_arms(observations(*(a.repeat(8, -1) for a in (values, group, seed))), "kl_nats")
    assert score_margins(copied) == pytest.approx(score_margins(once), rel=0.03)
    assert compare_arms(copied, True).margin == pytest.approx(
        compare_arms(once, True).margin, rel=0.03
    )


def test_models_that_never_disagree_on_few_items_are_not_shown_equal():
    values = np.tile(np.arange(60) % 4 > 0, (2, 1))
    scores = score_arms(observations(values, np.arange(60), np.arange(60) % 3), "accuracy")
    assert compare_arms(scores, True).margin[0, 1] > 0.04
