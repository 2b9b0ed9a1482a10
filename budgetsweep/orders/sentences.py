"""This module puts a decision into words, by adding a headline and notes to its advice.

Each note is written only for the verdicts that it suits, so none can contradict the headline.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from budgetsweep.data.splits import family_notes
from budgetsweep.orders.answer import (
    Advice,
    ClassScore,
    FocusScore,
    ModelScore,
    RoundsSaving,
    TestSet,
)
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.headline import write_headline
from budgetsweep.orders.machine_sentences import machine_notes
from budgetsweep.orders.missed_classes import missed_class_warnings, missed_classes
from budgetsweep.orders.order_notes import order_notes, training_weight_notes
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.scoring.classes import MIN_ITEMS_FOR_THRESHOLD
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.wording import (
    format_count,
    format_percent,
    format_rough_money,
    join_with_and,
)

_CUT_SHARE_FOR_NOTE = 0.01
_CUT_SHARE_FOR_WARNING = 0.2
_DEPTH_OF_CLEAN_REFERENCE = 10
"""Against the majority of fewer labels than this, a note says that the score reads low."""


def explain_decision(
    decision: Decision, *notes: str, advice: Advice | None = None, **fields: Any
) -> Advice:
    """Complete a decision's advice with its sentence and its notes.

    Args:
        decision: The decision on what a request should buy, with its advice and its learning curve.
        *notes: The caller's notes, which follow those on the order.
        advice: Advice that weighs the decision against using a machine, in place of its own.
        **fields: Further fields of `Advice` to set, such as `model` and `rounds`.

    Returns:
        A copy of its advice with those fields, the `sentence` that says what to buy, and the
        `notes`. Those that may change what the buyer does come first, and the background last.
    """
    advice = replace(advice or decision.advice, **fields)
    sentence = write_headline(decision, advice)
    all_notes: list[str] = []
    if not advice.uses_machine:  # They are about a model on people's labels.
        all_notes += _class_notes(advice)
    all_notes += machine_notes(advice)
    order_for_people = None if advice.uses_machine else advice.order
    if order_for_people:
        all_notes += order_notes(decision, order_for_people)
    all_notes += _next_step_notes(decision, advice)
    all_notes += notes
    if advice.rounds:
        all_notes.append(_rounds_saving_note(advice.rounds))
    if not advice.uses_machine_alone:
        all_notes += _model_notes(advice)
    all_notes += _evidence_notes(decision, advice)
    if order_for_people:
        all_notes += training_weight_notes(decision)
    return replace(advice, sentence=sentence, notes=all_notes)


def describe_certainty(advice: Advice) -> str:
    """Say how sure an order's gain is, for someone who does not read intervals.

    Args:
        advice: The answer on which labels to buy.

    Returns:
        A sentence or two, or an empty string if there is no order. It says "unsure" if the order is
        larger than forecasts were checked for, and that there may be no gain if the interval's
        lower end rounds to 0 or less. Otherwise it calls a gain very likely, and quotes that lower
        end.
    """
    order = advice.order
    if not order:
        return ""
    if not order.checked and not order.lines:
        return "Unsure: the pilot is small for this forecast. Ask again once the labels are in."
    if not order.checked:
        return "Unsure: the order is far larger than the pilot. Buy a part of it, and ask again."
    least_gain = order.gain.low
    if round(least_gain, 3) <= 0:
        step = "Buy in parts, and ask again after each," if order.lines else "Label more of a pilot"
        return f"A gain is expected, but there may be none. {step} to be surer."
    if advice.machine and advice.uses_machine_alone:
        text = f"Very likely better than today's model, by at least {least_gain:.3f}."
        *trained_scores, machine_score = (choice.expected for choice in advice.machine.choices)
        if any(
            machine_score.low <= score.estimate <= machine_score.high for score in trained_scores
        ):
            text += " A model that is trained with this budget may do as well."
        return text
    if advice.uses_machine:
        return f"Very likely better than today's model, by at least {least_gain:.3f}."
    if least_gain < METRICS[advice.metric].tolerance:
        return f"Very likely a gain, but perhaps as little as {least_gain:.3f}."
    return f"Very likely a gain: at least {least_gain:.3f}, if new items are like the pilot's."


def _class_notes(advice: Advice) -> Iterator[str]:
    """Yield the notes on single classes or tags that go with advice.

    Args:
        advice: The answer on which labels to buy.

    Yields:
        A warning on any classes or tags that the model all but never gets right. With tags and no
        focus, those that are too rare to judge get a note of their own instead. Then the notes on
        the focus class, the one that matters most, if there is one and the verdict is not "no
        signal".
    """
    has_signal = advice.verdict != "no signal"
    unjudged_tags = []
    if advice.tags and not advice.focus:
        unjudged_tags = [score.name for score in advice.classes if score.name not in advice.tags]
    judged = [score for score in advice.classes if score.name not in unjudged_tags]
    for warning in missed_class_warnings(missed_classes(judged)):
        if has_signal and not advice.focus:
            warning += (
                " If a class matters most, make it the focus: the order is then about that class."
            )
        yield warning
    if unjudged_tags:
        yield (
            f"The scores are means over {format_count(len(advice.tags), 'tag')}. The pilot has "
            f"too few items with {join_with_and(unjudged_tags)} to judge, though the model "
            "learns those too."
        )
    if advice.focus and has_signal:
        yield from _focus_notes(advice.focus, advice.classes)


def _focus_notes(focus: FocusScore, classes: list[ClassScore]) -> Iterator[str]:
    """Yield the notes on how to find the one class that matters most.

    Args:
        focus: That class's share of items and best threshold, with the recall and precision at it.
        classes: The scores of all classes, from which its number of items is taken.

    Yields:
        A note on the probability from which to flag it, and then a warning if it has fewer than 30
        items.
    """
    precision = "" if focus.precision is None else f" and precision {focus.precision:.2f}"
    yield (
        f'The model will often miss "{focus.name}" by itself. Flag every item whose '
        f"chance of it is {focus.threshold:.2f} or more: that has recall {focus.recall:.2f}"
        f"{precision} today. It is the majority label on {focus.share:.1%} of the items, so "
        f"guessing has an average precision of {focus.share:.3f}."
    )
    items = next(score.items for score in classes if score.name == focus.name)
    if items < MIN_ITEMS_FOR_THRESHOLD:
        yield (
            f"{WARNING_PREFIX}these scores rest on {format_count(items, 'item')} of "
            f'"{focus.name}", so they are rough. A larger pilot would make them more reliable.'
        )


def _rounds_saving_note(rounds: RoundsSaving) -> str:
    """Write the note on what share of the labels may be saved by letting a model choose the items.

    Args:
        rounds: The comparison, inside the pilot, of chosen labels with as many random ones.

    Returns:
        A note with the saved share and its interval, or that none is shown if the estimate is 0. It
        also gives the gain in score, and says that the order is for random items.
    """
    share = rounds.saved_share
    if share.estimate:
        saving = (
            f"may save about {share.estimate:.0%} of the labels "
            f"({share.low:.0%} to {share.high:.0%})"
        )
    else:
        saving = "is not shown to save labels"
    return (
        f"`budgetsweep next --choose` {saving} for the probe alone: inside the pilot, "
        f"{rounds.labels:,} chosen labels gained {rounds.gain.describe()} over as many random "
        "ones. This order is for random items."
    )


def _model_notes(advice: Advice) -> Iterator[str]:
    """Yield notes on texts too long for the model, and on how the other models compare with it.

    Args:
        advice: The answer on which labels to buy.

    Yields:
        Which part of a long text is read, if at least 1% of the items are cut, and as a warning
        above 20%. Then, unless the verdict is "no signal", one note that names the scored model and
        says how far behind each other one is.
    """
    if advice.cut_share >= _CUT_SHARE_FOR_NOTE:
        prefix = WARNING_PREFIX if advice.cut_share > _CUT_SHARE_FOR_WARNING else ""
        part_read = "its start"
        if advice.ends:
            part_read = f"its first {advice.ends[0]:,} and last {advice.ends[1]:,} characters"
        yield (
            f"{prefix}{advice.cut_share:.0%} of the items are longer than the model reads. Of "
            f"each, it reads only {part_read}."
        )
    if advice.verdict == "no signal":
        return
    sentences = [
        f"The scores are for the model that `budgetsweep export` trains: {advice.learner}."
    ]
    sentences += [_describe_other_model(model, advice.currency) for model in advice.models[1:]]
    yield " ".join(sentences)


def _describe_other_model(model: ModelScore, currency: str) -> str:
    """Write a sentence on how far a model is behind the one that was chosen for the order.

    Args:
        model: The other model's comparison with the chosen one.
        currency: The sign or code that amounts are shown with.

    Returns:
        The labels and money that it needs to catch up, or that no number will do, or at 0 labels
        that it is not shown to be better. Its relative time to predict follows, if known.
    """
    if model.worth_labels is None:
        standing = "is too far behind to catch up with more labels"
    elif model.worth_labels:
        rounded_labels = float(f"{model.worth_labels:.2g}")
        cost = format_rough_money(model.worth_cost or 0, currency)
        standing = f"would need about {rounded_labels:,.0f} more labels ({cost}) to catch up"
    else:
        standing = "is not shown to be better"
    if model.prediction_time:
        standing += f", and takes {model.prediction_time:.2g} times as long to predict"
    return f"{model.name} {standing}."


def _next_step_notes(decision: Decision, advice: Advice) -> Iterator[str]:
    """Yield what to check if no model learnt anything, or if a target is only just met."""
    if advice.verdict == "no signal":
        yield (
            "Check with `budgetsweep inspect` that the right text and labels are read, and that "
            "annotators agree. A larger pilot may show a signal that is faint."
        )
    if decision.target_is_met and advice.target and advice.target.high != 0:
        yield "The target lies inside the score's interval. A larger test set would settle it."


def _evidence_notes(decision: Decision, advice: Advice) -> Iterator[str]:
    """Yield the notes on what an answer's numbers rest on.

    Args:
        decision: The decision on what to buy from people, with its evidence.
        advice: The answer.

    Yields:
        Those that apply, on: right answers that are counted against fewer than 10 labels per item,
        families of near copies, items that a model chose, excluded annotators, the test set's
        power, and the unit of cost if there is no currency and a label costs 1.
    """
    evidence = decision.evidence
    scored = evidence.scored_subset
    depth = int(np.median(scored.depths))
    if decision.goal.definition.counts_answers and depth < _DEPTH_OF_CLEAN_REFERENCE:
        reference = "single labels" if depth == 1 else f"the majority of {depth} labels"
        items = round(scored.item_weights.sum())
        which = "all" if items == advice.owned_items else f"{items:,} of"
        yield (
            f"Scores are on {which} your {advice.owned_items:,} items, "
            f"against {reference}. More test labels per item would raise them."
        )
    yield from family_notes(evidence.split)
    chosen_items = evidence.data.is_chosen.sum()
    if advice.order and chosen_items:
        yield (
            f"{chosen_items:,} of your items were chosen by a model. They are trained on, and the "
            "forecast is for more of the same mix; scores are on the other items alone."
        )
    if advice.excluded_labels:
        labels = format_count(advice.excluded_labels, "label")
        yield f"{labels} of excluded annotators are left out of this."
    if advice.test_set:
        yield _test_set_note(decision, advice.test_set)
    if advice.label_cost == 1 and not advice.currency:
        yield "A unit is the price of one label. Set the label cost and currency to see money."


def _test_set_note(decision: Decision, test_set: TestSet) -> str:
    """Write the note on a test set's statistical power, and the two models that it was sized with.

    Args:
        decision: The decision, which has the metric and any limit on the available items.
        test_set: The test set to buy.

    Returns:
        A note with the power, the level, and how often the probe and a TF-IDF model disagree. It
        adds that more items may be cheaper, if they are limited and each gets several labels.
    """
    metric = decision.goal.definition
    scoring = ", scored on single labels" if metric.counts_answers and metric.per_label else ""
    note = (
        f"The test set has a power of 80% at the 5% level{scoring}. It is sized on the probe and a "
        f"TF-IDF model, which disagree on {format_percent(test_set.disagreement)} of the items. "
        "Models that disagree more often need a larger one."
    )
    if test_set.labels_per_item > 1 and decision.request.available_items:
        note += " With more items to draw from, it may be cheaper."
    return note
