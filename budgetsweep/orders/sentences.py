"""A decision in words. Each note is written for one verdict, so none can contradict it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.budgets.worth import item_worth
from budgetsweep.orders.answer import Advice, ClassScore, Line, Order, RoundsSaving
from budgetsweep.orders.deciding import MAX_TARGET_GROWTH, Decision
from budgetsweep.orders.machine_sentences import describe_machine_purchase, machine_notes
from budgetsweep.scoring.classes import MIN_ITEMS_FOR_THRESHOLD
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.wording import (
    format_count,
    format_percent,
    format_rough_money,
    join_with_and,
    metric_name,
)

WARNING_PREFIX = "Warning: "
_CHECKED_DEPTH = 5
"""The most labels per item in the real purchases."""
_RARELY = 0.1
"""A class that is predicted for under this share of its items is all but never predicted."""


def explain_decision(decision: Decision, *notes: str, **parts: Any) -> Advice:
    """The advice with its words. `notes` come last, and `parts` are further fields of it."""
    advice = replace(decision.advice, **parts)
    headlines = {"buy": _buy, "enough": _enough, "no signal": _no_signal}
    alone = advice.uses_machine_alone
    headline = _machine_alone if alone else headlines.get(advice.verdict)
    said = (headline, _test_set, _target) if headline else (_test_set, _today, _target)
    sentence = " ".join(words for part in said for words in part(decision))
    own = [
        *(() if alone else _class_notes(advice)),
        *machine_notes(advice),
        *(_order_notes(decision, advice.order) if advice.order and not alone else ()),
        *(() if alone else _model_notes(advice)),
        *(_rounds_note(advice.rounds) if advice.rounds else ()),
        *_evidence_notes(decision),
    ]
    return replace(advice, sentence=sentence, notes=[*own, *notes])


def score_name(advice: Advice) -> str:
    name = metric_name(advice.metric)
    return (
        f'{name} on "{advice.focus.name}"' if advice.focus else "mean " * bool(advice.tags) + name
    )


def describe_line(line: Line, on_machine_items: bool = False) -> str:
    each = "each of " * (line.items > 1)
    if not line.labels_owned:
        items = format_count(
            line.items, "machine-labelled item" if on_machine_items else "new item"
        )
        return f"{format_count(line.labels_each, 'label')} on {each}{items}"
    return (
        f"{format_count(line.labels_each, 'more label')} on "
        f"{each}{format_count(line.items, 'item')} that "
        f"{'have' if each else 'has'} {line.labels_owned}"
    )


def human_purchases(advice: Advice) -> list[tuple[str, int, float]]:
    """The order's lines as its sentence has them, each with its labels and its cost."""
    if not (order := advice.order):
        return []
    lines, found = order.lines, []
    if len(new := [line for line in lines if not line.labels_owned]) == 2:
        fewer, more = new
        cost = more.items * advice.label_cost
        first = Line(fewer.items + more.items, fewer.labels_each, 0, fewer.cost + more.cost - cost)
        lines = [first, *lines[2:]]
        found = [(f"1 more on {more.items:,} of them", more.items, cost)]
    each = [
        (describe_line(line, bool(order.machine_items)), line.items * line.labels_each, line.cost)
        for line in lines
    ]
    return each[:1] + found + each[1:]


def describe_certainty(advice: Advice) -> str:
    """How sure an order's gain is, for someone who does not read intervals."""
    if not (order := advice.order):
        return ""
    if not order.checked:
        return "Unsure: the order is far larger than the pilot. Buy a part of it, and ask again."
    if round(order.gain.low, 3) <= 0:
        more = (
            "Label more of a pilot"
            if not order.lines
            else "Buy in parts, and ask again after each,"
        )
        return f"A gain is expected, but there may be none. {more} to be surer."
    if advice.machine and advice.uses_machine_alone:
        *trained, own = (choice.expected for choice in advice.machine.choices)
        is_close = any(own.low <= other.estimate <= own.high for other in trained)
        rival = " A model that is trained with this budget may do as well." * is_close
        return f"Very likely better than today's model, by at least {order.gain.low:.3f}.{rival}"
    if order.gain.low < METRICS[advice.metric].tolerance:
        return f"Very likely a gain, but perhaps as little as {order.gain.low:.3f}."
    return f"Very likely a gain: at least {order.gain.low:.3f}, if new items are like the pilot's."


def never_predicted_warnings(scores: list[ClassScore]) -> list[str]:
    """A warning that must travel with every answer, or nothing."""
    rare = [score for score in scores if score.predicted < _RARELY * score.items]
    missed = [f'"{s.name}" ({s.predicted:,} of {format_count(s.items, "item")})' for s in rare]
    if len(missed) > 5:
        missed[4:] = [f"{len(missed) - 4} other classes"]
    never = "all but never" if any(score.predicted for score in rare) else "never"
    return (
        [f"{WARNING_PREFIX}the model {never} predicts {join_with_and(missed)}."] if missed else []
    )


def _buy(decision: Decision) -> Iterator[str]:
    advice, money = decision.advice, decision.request.format_money
    order = advice.order
    assert order is not None
    what = [words for words, *_ in human_purchases(advice)]
    if len(topped := [line for line in order.lines if line.labels_owned]) > 2:
        items = sum(line.items for line in topped)
        fewest = " that have the fewest" * (items < advice.owned_items)
        labels = format_count(order.extra_labels, "more label")
        what[-len(topped) :] = [f"{labels} on the {items:,} items of yours{fewest}"]
    if order.machine_items:
        what.insert(0, describe_machine_purchase(order))
    left = f", which leaves {money(order.left)}" if order.left and not advice.test_set else ""
    yield f"Buy {join_with_and(what)}, for {money(order.cost)}{left}."
    gain, span = order.gain, "95% interval" if order.checked else "unchecked range"
    yield (
        f"Expect {score_name(advice)} to go from {advice.now.estimate:.3f} to "
        f"{order.expected.estimate:.3f}, a gain of {gain.estimate:.3f} ({span} {gain.low:.3f} to "
        f"{gain.high:.3f})."
    )


def _machine_alone(decision: Decision) -> Iterator[str]:
    advice, money = decision.advice, decision.request.format_money
    assert advice.machine is not None
    *trained, machine = advice.machine.choices
    if order := advice.order:
        purchase = describe_machine_purchase(order)
        yield f"Buy {purchase}, for {money(order.cost)}, and no training labels."
    else:
        yield "Buy no training labels."
    best = max(
        (choice.expected.estimate for choice in trained), key=lambda s: decision.goal.sign * s
    )
    yield (
        f'Use "{advice.machine.comparison.name}" itself, corrected by your labels: its '
        f"{score_name(advice)} is {machine.expected.describe()}, against "
        f"{advice.now.estimate:.3f} for today's model and an expected {best:.3f} for one that is "
        "trained with this budget."
    )


def _enough(decision: Decision) -> Iterator[str]:
    advice, request = decision.advice, decision.request
    now = f"{score_name(advice)} is {advice.now.describe()} with the labels that you own"
    if decision.target_is_met:
        yield f"Buy no training labels: {now}, which meets the target of {request.target:g}."
    elif decision.nothing_is_for_sale:
        yield (
            f"Buy no training labels: {now}. No new items are left, and your items have all the "
            "labels that they may have or can use."
        )
    else:
        yield (
            f"Buy no training labels with this budget: {now}, and the best use of the "
            f"{request.format_money(decision.training_budget)} to spend is expected to gain "
            f"{decision.gain(decision.full_allocation).describe()}. Under "
            f"{request.negligible_gain:g} is "
            "not worth paying for; if it is to you, lower the tolerance."
        )
        if least := decision.least_worthwhile_budget:
            yield f"That much gain takes about {request.format_rough_money(least)}."


def _no_signal(decision: Decision) -> Iterator[str]:
    focus = decision.advice.focus
    about = f'tells "{focus.name}" from the rest' if focus else "predicts its labels"
    yield (
        f"Buy no training labels yet: no model trained on this pilot {about} better than the "
        "classes' shares alone do."
    )


def _test_set(decision: Decision) -> Iterator[str]:
    advice, money = decision.advice, decision.request.format_money
    if (tests := advice.test_set) and not tests.items:
        yield f"Your test set can tell apart two models that differ by {tests.gap:g}."
    elif tests:
        line = Line(tests.items, tests.labels_per_item, 0, tests.cost)
        yield (
            f"To tell apart two models that differ by {tests.gap:g}, buy a test set of "
            f"{describe_line(line)}, drawn at random, for {money(tests.cost)}."
        )
        if decision.request.budget is not None:
            left = advice.order.left if advice.order else decision.training_budget
            yield f"That leaves {money(left)}."


def _today(decision: Decision) -> Iterator[str]:
    advice = decision.advice
    yield f"Today's {score_name(advice)} is {advice.now.describe()}."


def _target(decision: Decision) -> Iterator[str]:
    target, about = decision.advice.target, decision.request.format_rough_money
    if not target or decision.target_is_met:
        return
    if target.cost is None:
        reach = (
            "with the items that there are"
            if decision.request.available_items
            else f"with up to {MAX_TARGET_GROWTH:,} times the labels that you own"
        )
        yield f"The target of {target.score:g} is out of reach {reach}" + (
            "." if target.low is None else ", unless the pilot understates the score."
        )
        return
    low = about(target.low) if target.low else "nothing"
    span = (
        f"from {low} to {about(target.high)}" if target.high else f"from {low} up to no known limit"
    )
    limit = "what is left after the test set" if decision.test_set else "the budget"
    is_over = decision.request.budget is not None and target.cost > decision.training_budget
    over = f", which is more than {limit}" * is_over
    yield (
        f"Reaching {target.score:g} would cost about {about(target.cost)} "
        f"({'' if target.checked else 'unchecked; '}{span}){over}."
    )


def _class_notes(advice: Advice) -> Iterator[str]:
    focus = advice.focus
    if (
        advice.tags
        and not focus
        and (rare := [s.name for s in advice.classes if s.name not in advice.tags])
    ):
        yield (
            f"The scores are means over {format_count(len(advice.tags), 'tag')}. The pilot has "
            "too few "
            f"items with {join_with_and(rare)} to judge, though the model learns those too."
        )
    for warning in never_predicted_warnings(advice.classes) * (not advice.tags):
        remedy = " If a class matters most, make it the focus: the order is then about that class."
        yield warning + remedy * (focus is None and advice.verdict != "no signal")
    if focus and advice.verdict != "no signal":
        precision = "" if focus.precision is None else f" and precision {focus.precision:.2f}"
        yield (
            f'The model will often miss "{focus.name}" by itself. Flag every item whose '
            f"chance of it is {focus.threshold:.2f} or more: that has recall {focus.recall:.2f}"
            f"{precision} today. It is the majority label on {focus.share:.1%} of the items, so "
            f"guessing has an average precision of {focus.share:.3f}."
        )
        own = next(score for score in advice.classes if score.name == focus.name)
        if own.items < MIN_ITEMS_FOR_THRESHOLD:
            yield (
                f"{WARNING_PREFIX}these scores rest on {format_count(own.items, 'item')} of "
                f'"{focus.name}", '
                "so they are rough. A larger pilot would firm them up."
            )


def _order_notes(decision: Decision, order: Order) -> Iterator[str]:
    advice, request, data = decision.advice, decision.request, decision.evidence.data
    money = request.format_money
    if not advice.noise_share:
        items = decision.items_to_repeat
        yield (
            "Too few items have two labels to tell what a second one is worth"
            + (", so this order is about items alone. " if order.new_items else ". ")
            + (
                f"To learn it, have {items:,} random items labelled again by other people "
                f"({money(request.prices.cost(0, items))} more), and ask again."
                if order.new_items
                else "Put this order's labels on random items, by other people, and ask again."
            )
        )
    if order.left >= request.item_cost + request.label_cost * decision.allocator.best_depth:
        gains_little = decision.allocator.cost(decision.full_allocation) > order.cost + 1e-9
        yield "Money is left because the items run out, and " + (
            f"further labels on them would gain under {request.negligible_gain / 10:g}."
            if gains_little
            else "they get all the labels that they may have or can use."
            if advice.noise_share
            else "the worth of further labels is unknown."
        )
    if order.cost_for_most_gain < 0.95 * order.cost:
        most = request.format_rough_money(order.cost_for_most_gain)
        yield (
            f"Nine tenths of the gain comes with the first {most} or so. If the last tenth is "
            "not worth the rest, ask again with that budget."
        )
    first = next(decision.allocator.allocation_steps(decision.training_budget))
    if first.new_items and (deepening := order.cost - float(decision.allocator.cost(first))) > 1e-9:
        yield (
            f"The items run out at {money(decision.allocator.cost(first))}. The other "
            f"{money(deepening)} buys further labels, on random items, and is expected to add "
            f"{order.gain.estimate - decision.gain(first).estimate:.3f}."
        )
    if not decision.curve.has_bent:
        yield "The curve has not begun to bend, so the gain may be larger than is forecast."
    if not order.checked:
        yield (
            "This order goes further beyond the pilot than forecasts of the gain have been "
            "checked. For a firmer one, start with a part of the order and ask again."
        )
    depths = sorted((decision.allocation.owned + decision.allocation.new).keys())
    if advice.noise_share and len(depths) > 1:
        shown = depths[:4]
        weights = item_worth(np.array(shown), advice.noise_share.estimate)
        each = [
            f"{w:.1f} for {format_count(k, 'label')}" for k, w in zip(shown, weights, strict=True)
        ]
        yield f"Train on each item's label shares, with a weight of {join_with_and(each)}."
    deepest = order.max_depth
    if deepest > 2 * max(_CHECKED_DEPTH, np.median(data.counts.sum(axis=1))):
        yield (
            f"{WARNING_PREFIX}items get up to {deepest} labels, and orders have been checked "
            "against real "
            f"purchases of at most {_CHECKED_DEPTH}. Find more items if you can, or set the most "
            "labels per item."
        )
    people = (
        len(np.unique(data.labels.by_people.annotator)) if data.names_all_annotators else deepest
    )
    if deepest > people:
        yield (
            f"Some items get {deepest} labels, and the pilot has "
            f"{format_count(people, 'annotator')}. "
            "If that is all that you have, set the most labels per item."
        )


def _rounds_note(rounds: RoundsSaving) -> Iterator[str]:
    saved = rounds.saved_share
    saving = (
        f"may save about {saved.estimate:.0%} of the labels ({saved.low:.0%} to {saved.high:.0%})"
        if saved.estimate
        else "is not shown to save labels"
    )
    yield (
        f"`budgetsweep next --choose` {saving} for the probe alone: inside the pilot, "
        f"{rounds.labels:,} chosen labels gained {rounds.gain.describe()} over as many random "
        "ones. This order is for random items."
    )


def _model_notes(advice: Advice) -> Iterator[str]:
    if advice.cut_share >= 0.01:
        read = (
            "its first {:,} and last {:,} characters".format(*advice.ends)
            if advice.ends
            else "its start"
        )
        yield (
            f"{WARNING_PREFIX * (advice.cut_share > 0.2)}{advice.cut_share:.0%} of the items are "
            "longer "
            f"than the model reads. Of each, it reads only {read}."
        )
    if advice.verdict == "no signal":
        return
    words = [f"The scores are for {advice.learner}, which `budgetsweep export` trains."]
    for other in advice.models[1:]:
        cost = format_rough_money(other.worth_cost or 0, advice.currency)
        if other.worth_labels is None:
            worth = "is too far behind for labels to make up"
        elif other.worth_labels:
            worth = (
                f"would need about {float(f'{other.worth_labels:.2g}'):,.0f} more labels ({cost}) "
                "to catch up"
            )
        else:
            worth = "is not shown to be better"
        time = other.prediction_time
        speed = f", and takes {time:.2g} times as long to predict" if time else ""
        words.append(f"{other.name} {worth}{speed}.")
    yield " ".join(words)


def _evidence_notes(decision: Decision) -> Iterator[str]:
    advice, evidence = decision.advice, decision.evidence
    depth, metric = evidence.scored_subset.depths, decision.goal.definition
    if advice.verdict == "no signal":
        yield (
            "Check with `budgetsweep inspect` that the right text and labels are read, and that "
            "annotators agree. A larger pilot may show a signal that is faint."
        )
    if decision.target_is_met and advice.target and advice.target.high != 0:
        yield "The target lies inside the score's interval. A larger test set would settle it."
    if metric.counts_answers and np.median(depth) < 10:
        usual = int(np.median(depth))
        against = "single labels" if usual == 1 else f"the majority of {usual} labels"
        tested = f"{evidence.scored_subset.item_weights.sum():,.0f} of your"
        yield (
            f"Scores are on {tested} {advice.owned_items:,} items, against {against}. The same "
            "model would score higher against more labels."
        )
    if advice.order and (chosen := evidence.data.is_chosen.sum()):
        yield (
            f"{chosen:,} of your items were chosen by a model. They are trained on, and the "
            "forecast is for more of the same mix; scores are on the other items alone."
        )
    if excluded := advice.excluded_labels:
        yield f"{format_count(excluded, 'label')} of excluded annotators are left out of this."
    if tests := advice.test_set:
        single = ", scored on single labels" if metric.counts_answers and metric.per_label else ""
        yield (
            f"The test set has a power of 80% at the 5% level{single}. It is sized on the probe "
            f"and a TF-IDF model, which disagree on {format_percent(tests.disagreement)} of the "
            "items. "
            "Models that disagree more often need a larger one."
            + " With more items to draw from, it may be cheaper."
            * (tests.labels_per_item > 1 and bool(decision.request.available_items))
        )
    if advice.label_cost == 1 and not advice.currency:
        yield "A unit is the price of one label. Set the label cost and currency to see money."
