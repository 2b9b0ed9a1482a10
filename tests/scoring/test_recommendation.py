"""A recommendation names the cheapest budget that the evidence allows, and says how sure it is."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from budgetsweep import InputError
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.recommendation import Recommendation, recommend
from experiments import validate_advice as validation


def arm(k, strategy="distribution"):
    return Arm(f"Uniform(k={k})", k, 1362, 1362.0 * k, 136.2 * k, strategy, "top 1 layer")


def sweep(means, noise=0.01, seeds=10, prior=0.5):
    """Observations of KL whose means per arm are exactly these."""
    rng = np.random.default_rng(0)
    size = 150 * seeds
    errors = rng.normal(0, 1, (len(means), size)) * np.reshape(noise, (-1, 1))
    values = np.array(means)[:, None] + errors - errors.mean(axis=1, keepdims=True)
    return Observations(
        np.arange(size), np.arange(size) % seeds, values, None, np.full(size, prior)
    )


def advise(arms, observations, metric="kl_nats", **options):
    arms = [arm(k) if isinstance(k, int) else k for k in arms]
    options = {"dataset": "d", "model": "m", "tolerance": 0.02, "currency": "$"} | options
    return recommend(arms, observations, metric, **options)


def test_sentence_names_budget_training_interval_and_saving():
    advice = advise([1, 3, 10], sweep([0.3, 0.21, 0.2]))
    assert advice.recommended == advice.safe == arm(3)
    assert advice.notes == ()
    assert advice.low < advice.estimate == pytest.approx(0.21)
    assert 0.01 < advice.could_lose < 0.012
    assert (advice.saving, advice.saving_share) == pytest.approx((953.4, 0.7))
    for part in (
        "3 labels per item on 1,362",
        "distributions (top 1",
        "0.210 (95%",
        "70% less than 10 labels per item on 1,362 items (cost $1,362)",
    ):
        assert part in str(advice)


def test_noise_does_not_turn_into_spending():
    advice = advise([1, 3, 10], sweep([0.24, 0.21, 0.2], noise=1))
    assert (advice.recommended, advice.safe) == (arm(1), None)
    assert "cannot tell" in advice.notes[0]


def test_says_when_recommended_and_safe_differ():
    advice = advise([1, 3, 10], sweep([0.215, 0.2, 0.2], noise=[0.5, 0.01, 0.01]))
    assert (advice.recommended, advice.safe) == (arm(1), arm(3))
    assert "cannot tell 1 label per item on 1,362 items from 3 labels" in advice.notes[0]


def test_a_budget_past_the_peak_is_not_safe():
    advice = advise([1, 3, 10], sweep([0.2, 0.25, 0.25], noise=[2, 0.01, 0.01]))
    assert advice.safe is None


def test_a_rising_curve_is_noticed_on_a_fine_grid():
    ks = list(range(1, 41))
    advice = advise(ks, sweep(0.4 - 0.03 * np.log2(ks), noise=0.05))
    assert advice.still_improving
    assert "still improving" in advice.notes[-1]


def test_60_against_36_of_72_items_beats_the_prior_though_three_seeds_differ():
    right = np.concatenate([np.arange(24) < hits for hits in (20, 20, 20)]).astype(float)
    prior = np.concatenate([np.arange(24) < hits for hits in (7, 12, 17)]).astype(float)
    observations = Observations(
        np.arange(72), np.arange(72) // 24, np.tile(right, (5, 1)), None, prior
    )
    assert binomtest(24, 24).pvalue < 1e-6  # McNemar's exact test, on the items that differ
    advice = advise([1, 2, 3, 10, 100], observations, "accuracy", tolerance=0.01)
    assert advice.beats_prior and advice.sentence.startswith("Buy 1 label")

    observations = replace(observations, prior=np.where(np.arange(72) < 2, 0, right))
    sentence = advise([1, 2, 3, 10, 100], observations, "accuracy").sentence
    assert "its best has 0.833 against 0.806, on 72 distinct test items" in sentence


def test_the_sentence_warns_when_no_model_beats_the_prior():
    advice = advise([1, 3], sweep([0.3, 0.2], prior=0.2))
    assert advice.beats_prior is False
    assert "class prior" in advice.sentence and "class prior" in advice.notes[0]


def test_higher_accuracy_is_better():
    assert advise([1, 3], sweep([0.6, 0.7]), "accuracy").recommended == arm(3)


def test_equal_costs_are_one_budget_and_twins_do_no_harm():
    arms = [arm(k, strategy) for k in (1, 3, 10) for strategy in ("majority", "distribution")]
    observations = sweep([0.3, 0.3, 0.215, 0.205, 0.4, 0.2])
    observations.values[1] = observations.values[0]
    assert advise(arms, observations).recommended == arm(3, "distribution")
    twins = advise(arms[:2], observations.select_arms([0, 1]))
    assert (twins.recommended, twins.could_lose, twins.saving) == (arms[0], 0, 0)


def test_one_arm():
    advice = advise([3], sweep([0.2]))
    assert (advice.recommended, advice.safe) == (arm(3), None)
    assert "Only one budget" in advice.notes[0]


@pytest.mark.parametrize("seeds", [1, 2])
def test_says_when_seeds_are_too_few(seeds):
    advice = advise([1, 3], sweep([0.2, 0.2], noise=0.001, seeds=seeds))
    assert "too few to measure training noise" in advice.notes[-1]
    assert (advice.safe is None) == (seeds == 1)


def test_cost_cap():
    observations = sweep([0.4, 0.3, 0.2])
    assert advise([1, 3, 10], observations, cost_cap=408.6).recommended == arm(3)
    nothing = advise([1, 3, 10], observations, cost_cap=100)
    assert nothing.recommended is None
    assert "$136.20, above the cap of $100" in nothing.sentence


def test_a_diverged_arm_is_left_out_and_named():
    observations = sweep([0.1, 0.3, 0.2])
    observations.values[0, 7] = np.nan
    advice = advise([1, 3, 10], observations)
    assert advice.recommended == arm(10)
    assert "1 of 3 configurations" in advice.notes[-1]


def test_refuses_a_metric_that_rewards_cleaner_test_labels():
    with pytest.raises(InputError, match="against the reference"):
        advise([1], sweep([0.2]), "accuracy_at_k")


@pytest.mark.parametrize("cost_cap", [None, 1])
def test_is_repeatable_and_survives_json_and_pickle(cost_cap):
    arms = [arm(1), replace(arm(4), policy="UntilLead(lead=3, cap=15)", k=None), arm(10)]
    advice = advise(arms, sweep([0.3, 0.2, 0.2]), cost_cap=cost_cap)
    assert advice == advise(arms, sweep([0.3, 0.2, 0.2]), cost_cap=cost_cap)
    entry = json.loads(json.dumps(advice.to_json(), allow_nan=False))
    assert Recommendation.from_json(entry) == advice == pickle.loads(pickle.dumps(advice))


def test_advice_is_right_on_sweeps_with_known_curves():
    pilots = (validation.Pilot(1500, 10), validation.Pilot(5000, 3, seed_noise=2))
    results = [result for pilot in pilots for result in validation.trials(pilot, 25, seed=1)]
    for claim, target in [
        ("all intervals cover", 0.93),
        ("safe is within tolerance", 0.95),
        ("flat: cheapest", 0.9),
    ]:
        upheld, claimed = validation.tally(results, claim)
        assert claimed >= 10 and upheld >= target * claimed, claim


def test_ample_data_finds_the_cheapest_budget_within_tolerance():
    for result in validation.trials(validation.AMPLE, 2, seed=1):
        assert result["recommended near ideal"] and result["safe near ideal"]


def test_no_more_accuracy_can_be_lost_than_there_is():
    right = np.array([[0, 0, 0, 0], [1, 0, 0, 1]])
    four_items = Observations(np.arange(4), np.zeros(4), right, None, right[0])
    assert advise([1, 3], four_items, "accuracy").could_lose == 1


@settings(max_examples=200)
@given(
    metric=st.sampled_from(["accuracy", "kl_nats"]),
    means=st.lists(st.sampled_from([0.3, 0.33, 0.5, 0.7, 0.97, 1.0]), min_size=1, max_size=4),
    prior=st.sampled_from([0.3, 0.5, 0.7]),
    items=st.sampled_from([5, 30, 300]),
    seeds=st.sampled_from([1, 2, 10]),
)
def test_no_statement_contradicts_another(metric, means, prior, items, seeds):
    rng, size = np.random.default_rng(0), items * seeds
    probabilities = np.array([*means, prior])[:, None] * np.ones(size)
    values = 1.0 * (rng.random(probabilities.shape) < probabilities)
    observations = Observations(
        np.arange(size), np.arange(size) % seeds, values[:-1], None, values[-1]
    )
    advice = advise(list(range(1, len(means) + 1)), observations, metric)
    text, higher = " ".join([advice.sentence, *advice.notes]), metric == "accuracy"
    if not advice.beats_prior:
        assert advice.safe is None and not advice.still_improving
        assert not re.search("Buy|saves|safe choice|still improving", text)
    assert advice.could_lose <= (1 - advice.low if higher else advice.high) + 1e-9
    for loss in re.findall(r"(?:scores at most|by up to) ([\d.]+\d)", text):
        assert float(loss) <= (1 - advice.estimate if higher else advice.estimate) + 1e-3
    if "saves" in text:
        assert advice.could_lose <= 0.1
    assert "Buy" not in replace(advice, secondary=True).sentence
