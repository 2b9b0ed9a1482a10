"""This module writes the headline of advice: the few sentences that say what to buy."""

from collections.abc import Iterator

from budgetsweep.orders.answer import Advice, Order
from budgetsweep.orders.deciding import MAX_TARGET_GROWTH, Decision
from budgetsweep.orders.machine_sentences import describe_unused_machines, machine_way_sentences
from budgetsweep.orders.phrases import describe_test_set, human_bill_lines, score_name
from budgetsweep.scoring.wording import format_count, join_with_and

_MAX_OWNED_ITEM_LINES = 2
"""If an order has more lines for owned items, its sentence gives only their total."""


def write_headline(decision: Decision, advice: Advice) -> str:
    """Put a decision's verdict into words, with any test set and the cost of any target.

    Args:
        decision: The decision on what to buy from people, with its learning curve.
        advice: That decision's advice, or advice that weighs it against using a machine.

    Returns:
        The sentences that make up `Advice.sentence`, as one string: which training labels to buy or
        why none, then any test set, and then what any unmet target score would cost.
    """
    sentences: list[str] = []
    if advice.uses_machine:
        sentences += machine_way_sentences(advice)
    elif advice.verdict == "buy":
        sentences += _buy_sentences(decision)
    elif advice.verdict == "enough":
        sentences += _enough_sentences(decision)
    elif advice.verdict == "no signal":
        sentences.append(_no_signal_sentence(decision))
    if advice.ways and not advice.uses_machine:
        sentences.append(describe_unused_machines(advice))
    sentences += _test_set_sentences(decision, advice)
    if advice.verdict == "test set":
        sentences.append(f"Today's {score_name(advice)} is {decision.current_score.describe()}.")
    for sentence in _target_sentences(decision):
        if advice.uses_machine:
            sentence = f"With people's labels alone, {sentence[0].lower()}{sentence[1:]}"
        sentences.append(sentence)
    return " ".join(sentences)


def _buy_sentences(decision: Decision) -> Iterator[str]:
    """Yield a sentence each on what the order buys and costs, what it should gain, and why.

    More than two lines of labels for owned items are summed into one phrase. The money left is
    named only if there is no test set, whose own sentences name it.

    Args:
        decision: A decision whose advice has an order.
    """
    advice, format_money = decision.advice, decision.request.format_money
    order = advice.order
    assert order is not None
    purchases = [line.description for line in human_bill_lines(advice)]
    owned_item_lines = [line for line in order.lines if line.labels_owned]
    if len(owned_item_lines) > _MAX_OWNED_ITEM_LINES:
        items = sum(line.items for line in owned_item_lines)
        summary = (
            f"{format_count(order.extra_labels, 'more label')} on the {items:,} items of yours"
        )
        if items < advice.owned_items:
            summary += " that have the fewest"
        purchases[-len(owned_item_lines) :] = [summary]
    left = ""
    if order.left and not advice.test_set:
        left = f", which leaves {format_money(order.left)}"
    yield f"Buy {join_with_and(purchases)}, for {format_money(order.cost)}{left}."

    gain = order.gain
    interval_name = "95% interval" if order.checked else "unchecked range"
    yield (
        f"Expect {score_name(advice)} to go from {decision.current_score.estimate:.3f} to "
        f"{order.expected.estimate:.3f}, a gain of {gain.estimate:.3f} ({interval_name} "
        f"{gain.low:z.3f} to {gain.high:z.3f})."
    )
    yield _explain_labels_per_item(decision, order)


def _explain_labels_per_item(decision: Decision, order: Order) -> str:
    """Say in a sentence why an order divides its money between items and labels as it does.

    Args:
        decision: The decision, with its prices, limits and noise share.
        order: The training labels that it says to buy.
    """
    allocator, request = decision.allocator, decision.request
    if not (noise_share := decision.advice.noise_share):
        return "The pilot does not show yet what a second label on an item is worth."
    if allocator.max_depth == 1:
        return "Each item gets one label, since that is your limit."
    benefit = (
        "Repeated labels average out annotators' disagreement, which is "
        f"{noise_share.estimate:.0%} of the model's error."
    )
    repeats_labels = order.extra_labels or order.new_labels > order.new_items
    if repeats_labels and order.new_items >= allocator.items_for_sale:
        return f"No more items are for sale, so the rest goes to further labels on them. {benefit}"
    if allocator.best_depth == 1:
        return (
            "At these prices, a new item teaches the model more than another label on an old one."
        )
    return (
        f"Each new item costs {request.format_money(request.item_cost)} on top of its labels, so "
        f"it pays to label it more than once. {benefit}"
    )


def _enough_sentences(decision: Decision) -> Iterator[str]:
    """Yield the sentences that say to buy no training labels, with today's score and the reason.

    Args:
        decision: A decision whose verdict is "enough".

    Yields:
        The first reason that applies: the target score is met, nothing is for sale, or the budget
        would gain under the tolerance. The last is followed by the money that would gain that much,
        if such an amount is found.
    """
    advice, request = decision.advice, decision.request
    score = decision.current_score.describe()
    today = f"{score_name(advice)} is {score} with the labels that you own"
    if decision.target_is_met:
        yield f"Buy no training labels: {today}, which meets the target of {request.target:g}."
    elif decision.nothing_is_for_sale:
        yield (
            f"Buy no training labels: {today}. No new items are left, and your items have all the "
            "labels that they may have or can use."
        )
    else:
        gain = decision.gain(decision.full_allocation)
        yield (
            f"Buy no training labels with this budget: {today}, and the best use of the "
            f"{request.format_money(decision.training_budget)} to spend is expected to gain "
            f"{gain.describe()}. A gain under {request.negligible_gain:g} counts as too small to "
            "pay for. To buy anyway, lower the tolerance."
        )
        if worthwhile_budget := decision.least_worthwhile_budget:
            yield (
                "A gain of that size would cost about "
                f"{request.format_rough_money(worthwhile_budget)}."
            )


def _no_signal_sentence(decision: Decision) -> str:
    """Return the sentence that says to buy nothing yet, since no model beats the classes' shares.

    It names the class that matters most, if the decision has one.
    """
    focus = decision.advice.focus
    task = f'tell "{focus.name}" from the rest' if focus else "predict its labels"
    return (
        f"Buy no training labels yet: no model trained on this pilot is shown to {task} better "
        "than the class frequencies alone do."
    )


def _test_set_sentences(decision: Decision, advice: Advice) -> Iterator[str]:
    """Yield which test set to buy and what money that leaves, if one was asked for.

    Args:
        decision: The decision, with its request and the money that is left for training.
        advice: The answer, with the test set and any order.

    Yields:
        Nothing if no test set was asked for, and one sentence if the owned test items suffice.
        Otherwise the items and labels to buy with their cost, and then, if the request has a
        budget, the money left after that and any order.
    """
    test_set, format_money = advice.test_set, decision.request.format_money
    if not test_set:
        return
    if not test_set.items:
        yield f"Your test set can tell apart two models that differ by {test_set.gap:g}."
        return
    yield (
        f"To tell apart two models that differ by {test_set.gap:g}, buy a test set of "
        f"{describe_test_set(test_set)}, drawn at random, for {format_money(test_set.cost)}."
    )
    if decision.request.budget is not None:
        left = advice.order.left if advice.order else decision.training_budget
        yield f"That leaves {format_money(left)}."


def _target_sentences(decision: Decision) -> Iterator[str]:
    """Yield a sentence on what the request's target score would cost, or that it is out of reach.

    Args:
        decision: The decision on what a request should buy, with its advice and its learning curve.

    Yields:
        At most one sentence, and none if no target was priced or it is met. A cost comes with its
        range, and says so if it is over the money for training or further out than forecasts have
        been checked.
    """
    target, request = decision.advice.target, decision.request
    if not target or decision.target_is_met:
        return
    if target.cost is None:
        if request.available_items:
            limit = "with the items that there are"
        else:
            limit = f"with up to {MAX_TARGET_GROWTH:,} times the labels that you own"
        caveat = "" if target.low is None else ", unless the pilot understates the score"
        yield f"The target of {target.score:g} is out of reach {limit}{caveat}."
        return

    format_money = request.format_rough_money
    low = format_money(target.low) if target.low else "nothing"
    high = f"to {format_money(target.high)}" if target.high else "up to no known limit"
    unchecked = "" if target.checked else "unchecked; "
    sentence = (
        f"Reaching {target.score:g} would cost about {format_money(target.cost)} "
        f"({unchecked}from {low} {high})"
    )
    if request.budget is not None and target.cost > decision.training_budget:
        limit = "what is left after the test set" if decision.test_set else "the budget"
        sentence += f", which is more than {limit}"
    yield f"{sentence}."
