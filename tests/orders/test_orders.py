"""Orders add up, and their forecasts hold when the purchase is made on synthetic data."""

import json
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_softmax
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

import budgetsweep as bs
from budgetsweep.budgets.queues import shuffle_labels
from budgetsweep.data.splits import Split
from budgetsweep.learners.ridge import RidgeSolver
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import CurvePoint, Evidence
from budgetsweep.orders.fine_tuning import FINE_TUNING, NO_FINE_TUNING, FineTuningGain
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import OrderRequest
from tests.orders.synthetic import (
    ask,
    cached_advisor,
    cached_evidence,
    probe_evidence,
    synthetic_pilot,
)


def score_after_training(data, features, items, test_rows):
    """Train a probe on the first items, and return its log-likelihood and accuracy on others."""
    rows = np.arange(items)
    shares = data.counts / 3
    log_probs = RidgeSolver(features[rows], rows).fit(shares[rows]).predict(features[test_rows])
    is_correct = shares[test_rows, log_probs.argmax(axis=1)] == shares[test_rows].max(axis=1)
    return np.array([(shares[test_rows] * log_probs).sum(axis=1).mean(), is_correct.mean()])


def test_the_forecast_holds_when_the_purchase_is_made():
    covered = []
    for seed in range(5):
        data, features = synthetic_pilot(30_000, seed=seed)
        pilot, test = np.arange(500), np.arange(5_000, 30_000)
        evidence = probe_evidence(data.take(pilot), features[pilot])
        before = score_after_training(data, features, 500, test)
        after = score_after_training(data, features, 2_000, test)
        for metric, gain in zip(("kl_nats", "accuracy"), after - before, strict=True):
            # Dear items and a cap make the order one that the synthetic data can fill.
            prices = {"item_cost": 100, "max_labels_per_item": 3, "tolerance": 0}
            order = ask(evidence, 1_500 * 103, metric=metric, **prices).order
            assert (order.new_items, order.new_labels) == (1_500, 4_500)
            covered.append(order.gain.low <= gain <= order.gain.high)
            assert gain / 2 < order.gain.estimate < 2 * gain
    assert sum(covered) >= 8


def test_kl_with_a_focus_class_is_that_of_the_class_against_the_rest():
    evidence = cached_evidence()
    human = evidence.counts[:, 0] / evidence.depths
    model = np.exp(evidence.largest_point.log_probs[:, 0])
    expected = stats.entropy([human, 1 - human], [model, 1 - model]).mean()
    advice = ask(evidence, 100, metric="kl_nats", focus=evidence.data.classes[0])
    # The score is carried on from the folds' nine tenths of the pilot to all of it.
    assert expected - 0.005 < advice.now.estimate <= expected
    assert ask(evidence, 100, metric="kl_nats").now.estimate > expected + 0.05


def test_the_majority_baseline_is_the_best_constant_answer():
    evidence = cached_evidence(300, depth=1)  # the classes are about even
    assert ask(evidence, 100).majority_baseline == pytest.approx(
        evidence.data.counts.mean(axis=0).max()
    )


def test_dear_items_are_labelled_more_deeply_than_the_pilots():
    cheap, dear = (ask(cached_evidence(), 10**6, item_cost=price).order for price in (0, 100))
    assert cheap.new_labels == cheap.new_items == 10**6
    assert dear.new_labels > 5 * dear.new_items and dear.extra_labels
    assert not cheap.checked and "unchecked" in ask(cached_evidence(), 10**6).sentence


def test_alternatives_waste_what_the_law_says():
    advice = ask(cached_evidence(), 3_000)
    noise_share = advice.noise_share.estimate
    assert [(a.labels_per_item, a.new_items) for a in advice.alternatives] == [
        (1, 3_000),
        (3, 1_000),
        (5, 600),
    ]
    for other in advice.alternatives:
        k = other.labels_per_item
        assert other.wasted_share == pytest.approx(
            1 - 1 / (k - k * noise_share + noise_share), abs=0.002
        )
        assert other.expected.estimate <= advice.order.expected.estimate


def test_most_of_the_gain_costs_what_is_said():
    order = ask(cached_evidence(), 20_000).order
    cheaper = ask(cached_evidence(), order.cost_for_most_gain).order
    assert cheaper.gain.estimate == pytest.approx(0.9 * order.gain.estimate, rel=0.01)


def test_money_that_gains_nothing_is_left():
    advice = ask(cached_evidence(), 10**7, available_items=3_000)
    assert advice.order.new_items == 2_400 and advice.order.left > 0.95 * 10**7
    assert any("Money is left" in note for note in advice.notes)


@pytest.mark.parametrize(("metric", "step"), [("accuracy", 0.01), ("kl_nats", -0.02)])
def test_a_targets_price_buys_the_target(metric, step):
    score = ask(cached_evidence(), 100, metric=metric).now.estimate + step
    target = ask(cached_evidence(), 100, metric=metric, target=score).target
    bought = ask(cached_evidence(), target.cost, metric=metric, tolerance=0).order
    assert bought.expected.estimate == pytest.approx(score, abs=2e-4)
    assert target.low < target.cost < (target.high or np.inf)


def test_a_target_may_be_met_or_out_of_reach():
    met, beyond = (ask(cached_evidence(), 5_000, target=score) for score in (0.5, 0.99))
    assert (met.verdict, met.order) == ("enough", None)
    assert beyond.target.cost is None and "out of reach" in beyond.sentence


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_labels_are_no_signal(seed):
    advice = ask(cached_evidence(strength=0, seed=seed), 10_000)
    assert (advice.verdict, advice.order, advice.alternatives) == ("no signal", None, [])


def test_a_curve_that_has_levelled_off_is_enough():
    advice = ask(cached_evidence(3_000, width=3), 100_000)
    assert (advice.verdict, advice.order) == ("enough", None)


def test_a_curve_that_has_not_begun_to_bend_goes_by_the_same_rule():
    data, features = synthetic_pilot(3_000)
    points = [
        CurvePoint(np.array([0, 0, 0, items]), log_softmax(skill * features[:, 0, :3], axis=1))
        for items, skill in ((300, 0.0), (600, 0.001), (1_200, 0.003), (2_400, 0.02))
    ]
    evidence = Evidence(Split(data), np.arange(3_000), points, points[0].log_probs, "a model")
    assert ask(evidence, 30, metric="kl_nats").verdict == "enough"
    advice = ask(evidence, 30, metric="kl_nats", tolerance=0)
    assert advice.verdict == "buy" and advice.order.gain.high < 0.02
    assert any("not begun to level off" in note for note in advice.notes)


def test_single_labels_give_advice_on_items_and_a_way_to_learn_the_rest():
    advice = ask(cached_evidence(depth=1), 5_000, item_cost=9)
    assert advice.noise_share is None
    assert (advice.order.new_items, advice.order.new_labels) == (500, 500)
    [items] = re.findall(r"have (\d+) random items labelled again", " ".join(advice.notes))
    without_new_items = ask(cached_evidence(depth=1), 5_000, available_items=600, tolerance=0)
    assert without_new_items.order.extra_labels == int(items)


def test_classes_and_the_focus_are_scored_as_sklearn_does():
    evidence = cached_evidence(1_500, depth=1, strength=0.3, rarity=3.0)
    advice = ask(evidence, 5_000)
    gold = evidence.counts.argmax(axis=1)
    predicted = evidence.largest_point.log_probs.argmax(axis=1)
    precision, recall, _, items = precision_recall_fscore_support(gold, predicted, zero_division=0)
    assert [(c.items, c.recall, c.precision or 0) for c in advice.classes] == [
        pytest.approx(row) for row in zip(items, recall, precision, strict=True)
    ]
    assert advice.notes[0].startswith(f'Warning: the model never predicts "rare" (0 of {items[0]} ')
    evidence = cached_evidence(1_500, rarity=3.0)
    focused = ask(evidence, 5_000, focus="Rare")
    is_rare = evidence.counts[:, 0] > 1
    expected = average_precision_score(is_rare, evidence.largest_point.log_probs[:, 0])
    assert (focused.metric, focused.focus.name) == ("average_precision", "rare")
    assert focused.now.estimate == pytest.approx(expected, abs=0.01)
    assert focused.focus.recall > focused.classes[0].recall


@pytest.mark.parametrize("item_cost", [0, 20])
def test_a_test_set_has_the_power_that_it_promises(item_cost):
    data, features = synthetic_pilot(20_000, depth=20)
    rng = np.random.default_rng(1)
    model, rival = (
        log_softmax(features[:, 0, :3] + rng.normal(0, s, (20_000, 3)), 1) for s in (0.3, 0.6)
    )
    points = [CurvePoint(np.array([0, 0, 0, n]), model * (1 - 50 / n)) for n in (500, 1_000, 2_000)]
    pilot = bs.simulate(data, bs.Uniform(3))
    evidence = Evidence(
        Split(pilot), np.arange(20_000), points, np.log(np.full(model.shape, 1 / 3)), "a model"
    )
    better = np.eye(3)[model.argmax(axis=1)] - np.eye(3)[rival.argmax(axis=1)]
    gap = (better * data.counts).sum(axis=1).mean() / 20
    request = OrderRequest.from_options(budget=10**6, detect=gap, item_cost=item_cost, tolerance=0)
    advice = Decision(cached_advisor(evidence).curve(Goal("accuracy")), request, rival).advice
    test_set = advice.test_set
    assert (test_set.labels_per_item > 1) == bool(item_cost)
    assert advice.order.cost + test_set.cost + advice.order.left == 10**6
    rows = rng.integers(20_000, size=(1_000, test_set.items))
    labels = rng.multinomial(test_set.labels_per_item, data.counts[rows] / 20)
    is_significant = stats.ttest_1samp((labels * better[rows]).sum(axis=2), 0, axis=1).pvalue < 0.05
    assert 0.74 < is_significant.mean() < 0.86


@settings(max_examples=150)
@given(
    pilot=st.sampled_from([{}, {"depth": 1}, {"strength": 0}, {"items": 3_000, "width": 3}]),
    cents=st.one_of(st.integers(1, 10**4), st.integers(1, 10**10)),
    label=st.integers(1, 300),
    item=st.sampled_from([0, 0, 7, 1_000]),
    more_items=st.one_of(st.none(), st.just(0), st.integers(0, 50_000)),
    max_depth=st.one_of(st.none(), st.integers(1, 7)),
    metric=st.sampled_from(["accuracy", "kl_nats", "macro_f1", "js_distance"]),
    target=st.sampled_from([None, None, 0.3, 0.8]),
)
def test_every_answer_adds_up_and_agrees_with_itself(
    pilot, cents, label, item, more_items, max_depth, metric, target
):
    evidence = cached_evidence(**pilot)
    options = {"label_cost": label / 100, "item_cost": item / 100, "max_labels_per_item": max_depth}
    options["available_items"] = None if more_items is None else len(evidence.data) + more_items
    try:
        advice = ask(evidence, cents / 100, metric=metric, target=target, **options)
    except bs.InputError as error:
        assert "buys nothing" in str(error) and cents < label + item
        return
    assert bs.Advice.from_json(json.loads(json.dumps(advice.to_json(), allow_nan=False))) == advice
    order = advice.order
    text = " ".join([advice.sentence, *advice.notes])
    assert (order is not None) == (advice.verdict == "buy")
    assert (order is None) == advice.sentence.startswith("Buy no ")
    if not order:
        assert not re.search("this order|Expect |Money is left", text, re.IGNORECASE)
        return
    spent = order.new_items * item + (order.new_labels + order.extra_labels) * label
    assert 0 < spent <= cents
    assert order.gain.estimate >= (0.02 if metric == "kl_nats" else 0.01)
    assert Decimal(str(order.cost)) * 100 == spent == cents - Decimal(str(order.left)) * 100
    assert sum(line.cost for line in order.lines) == pytest.approx(order.cost)
    assert more_items is None or order.new_items <= more_items
    assert all(line.labels_each + line.labels_owned <= (max_depth or 1_000) for line in order.lines)
    for value in (order.gain, order.expected, advice.now):
        assert value.low <= value.estimate <= value.high
    assert abs(order.expected.estimate - advice.now.estimate) == pytest.approx(order.gain.estimate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0.05, "label_cost": 0.08}, "buys nothing"),
        ({"budget": float("nan")}, "--budget"),
        ({"label_cost": 0}, "--label-cost"),
        ({"item_cost": -1}, "--item-cost"),
        ({"focus": "rares"}, 'Did you mean "rare"'),
        ({"metric": "acuracy"}, 'Did you mean "accuracy"'),
        ({"metric": "average_precision"}, "--focus"),
        ({"target": 85}, "Write 85% as 0.85"),
        ({"available_items": 500}, "give 1100"),
    ],
)
def test_a_question_that_cannot_be_answered_names_the_way_out(options, message):
    data, _ = synthetic_pilot(600)
    with pytest.raises(bs.InputError, match=message):
        bs.advise(data, **{"budget": 1_000} | options)


def test_items_that_the_data_keeps_for_testing_are_not_training_data():
    evidence = cached_evidence()
    half = replace(evidence, split=Split(replace(evidence.data, splits=("train", "test") * 300)))
    order = ask(half, 10**6, available_items=600, max_labels_per_item=4, tolerance=0).order
    assert order.extra_labels == 300


def test_a_delivery_of_single_labels_does_not_change_the_items_that_are_scored():
    data, features = synthetic_pilot(2_400, depth=np.repeat([3, 1], [600, 1_800]))
    grown = probe_evidence(data, features)
    predicted = grown.largest_point.log_probs[np.argsort(grown.rows)].argmax(axis=1)
    is_correct = (data.counts == data.counts.max(axis=1, keepdims=True))[
        np.arange(2_400), predicted
    ]
    assert is_correct[:600].mean() > is_correct.mean() + 0.05
    assert ask(grown, 1_000).now.estimate == pytest.approx(is_correct[:600].mean(), abs=0.005)


def test_what_fine_tuning_adds_is_in_the_gain_and_can_turn_enough_into_buy():
    tolerance = 1.2 * ask(cached_evidence(), 20_000, metric="kl_nats").order.gain.estimate
    request = OrderRequest.from_options(budget=20_000, metric="kl_nats", tolerance=tolerance)
    alone = Advisor(cached_evidence(), fine_tuning=NO_FINE_TUNING).decide(request)
    tuned = Advisor(cached_evidence(), fine_tuning=FINE_TUNING).decide(request)
    assert (alone.advice.verdict, tuned.advice.verdict) == ("enough", "buy")
    probes = alone.gain(alone.full_allocation)
    assert tuned.advice.order.gain.high - tuned.advice.order.gain.low > probes.high - probes.low


def evidence_on_a_power_law(level, nats_left, classes=3, exponent=0.45):
    """Single labels of one class, whose loss is level + nats_left · (items / 1,000)^−exponent."""
    ids, names = tuple(map(str, range(1_000))), tuple(map(str, range(classes)))
    counts = np.eye(classes, dtype=int)[[0] * 1_000]
    data = bs.Annotations.from_counts("law", ids, {"text": ids}, names, counts, synthetic=True)

    def log_probs(loss):
        right = np.exp(-loss)
        return np.log(np.tile([right] + [(1 - right) / (classes - 1)] * (classes - 1), (1_000, 1)))

    points = [
        CurvePoint(np.array([0, n]), log_probs(level + nats_left * (n / 1_000) ** -exponent))
        for n in (125, 250, 500, 1_000)
    ]
    return Evidence(Split(data), np.arange(1_000), points, log_probs(1.1), "a model")


@pytest.mark.parametrize("nats_left", [0.0, 0.002, 0.05])
def test_fine_tuning_adds_a_multiple_of_what_the_probe_has_left_to_gain(nats_left):
    """An encoder that knows the task, or a rare tag, has little left, however much is learnt."""
    fine_tuning = FineTuningGain(multiple=2, from_items=1_000)
    evidence = evidence_on_a_power_law(0.3, nats_left)
    curve = Advisor(evidence, fine_tuning=fine_tuning).curve(Goal("kl_nats"))
    # At 2¹⁰ times the items, the probe has 2^−4.5 of its gain left, and fine-tuning an eighth.
    expected = nats_left * (1 - 2**-4.5 + 2 * 7 / 8)
    assert curve.gain(1_000, 1_024_000).estimate == pytest.approx(expected, abs=1e-5)
    assert curve.added_by_fine_tuning(900) == 0


def test_a_steep_curve_raises_the_upper_bound_and_not_the_estimate():
    steep, gentle = (
        Advisor(evidence_on_a_power_law(level, 0.1)).curve(Goal("kl_nats")) for level in (0.9, 0.3)
    )
    assert (steep.has_bent, gentle.has_bent) == (False, True)
    first, second = (curve.gain(1_000, 16_000) for curve in (steep, gentle))
    assert first.estimate == pytest.approx(second.estimate, rel=1e-3)
    assert first.high > 1.5 * second.high


@pytest.mark.parametrize("exponent", [0.1, 0.2, 0.8])
def test_the_shape_of_a_curve_over_many_classes_moves_the_forecast(exponent):
    few, many = (
        Advisor(evidence_on_a_power_law(0.1, 0.2, classes, exponent), fine_tuning=NO_FINE_TUNING)
        .curve(Goal("kl_nats"))
        .gain(1_000, 16_000)
        for classes in (3, 30)
    )
    true_gain = 0.2 * (1 - 16**-exponent)
    assert abs(many.estimate - true_gain) < 0.7 * abs(few.estimate - true_gain)
    assert true_gain < many.high


def test_noisy_labels_lower_what_fine_tuning_adds():
    multiples = [FineTuningGain(2).adjust_for_noise(share).multiple for share in (0.1, 0.875)]
    assert multiples == pytest.approx([4, 1])


def test_a_refused_budget_names_the_least_that_pays():
    refused = ask(cached_evidence(), 50)
    [amount] = re.findall(r"A gain of that size would cost about ([\d,]+) units", refused.sentence)
    least = float(amount.replace(",", ""))
    assert [ask(cached_evidence(), share * least).verdict for share in (0.9, 1.1)] == [
        "enough",
        "buy",
    ]


@pytest.mark.parametrize("first", [1, 2, 3])
def test_labelling_disputed_items_again_does_not_move_the_noise_share(first):
    data, features = synthetic_pilot(3_000, depth=7)
    queues = shuffle_labels(data, 0)
    looked_at = np.full(3_000, max(first, 2))
    disputed = queues.counts_after(looked_at).max(axis=1) < looked_at
    relabelled = data.with_counts(queues.counts_after(np.where(disputed, 7, first)))
    fair = ask(probe_evidence(data, features), 1_000).noise_share.estimate
    corrected = ask(probe_evidence(relabelled, features), 1_000).noise_share.estimate
    assert corrected == pytest.approx(fair, abs=0.04)
