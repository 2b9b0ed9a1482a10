"""This module sizes a pilot for texts that have no labels, and extends one that settles nothing."""

from dataclasses import replace
from fractions import Fraction

from budgetsweep.budgets.prices import exact_amount
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.orders.answer import Advice, Line
from budgetsweep.orders.phrases import human_bill_lines, way_name
from budgetsweep.orders.request import MIN_PILOT_ITEMS, OrderRequest
from budgetsweep.orders.ways import WayComparison
from budgetsweep.scoring.wording import join_with_and

REPEATED_ITEMS, PILOT_DEPTH = 36, 3
"""So many of a pilot's items get so many labels, which is just enough to show how often people
agree. The others get one, since more items choose a way better than deeper ones. Two labels would
often tie, which flatters every score."""
MOST_OF_THE_BUDGET = Fraction(1, 2)
"""A pilot and its extensions together never take more than this share of the money."""

_USUAL_SHARE_OF_BUDGET = Fraction(3, 20)
_FEWEST_LABELS, _MOST_LABELS = 300, 1_500
_LABELS_PER_CLASS = 20
_FEWEST_ITEMS = MIN_PILOT_ITEMS + 10
"""A few of the items may never get their label."""
_FEWEST_ADDED_ITEMS = 30


def plan_first_pilot(texts: Annotations, request: OrderRequest) -> Advice:
    """Order the first labels for a task.

    The pilot takes 15% of the budget, kept between 300 and 1,500 labels, or 20 labels for each
    class if that is more. It never takes over half of the budget.

    Args:
        texts: All the items, none of which has a person's label.
        request: The budget, the prices and the other options.

    Returns:
        Advice with the verdict "pilot", and no scores.

    Raises:
        InputError: If there are under 110 items, or half of the budget does not label that many.
    """
    if len(texts) < _FEWEST_ITEMS:
        raise InputError(
            f"{texts.name} has {len(texts):,} different texts, and a pilot takes {_FEWEST_ITEMS}. "
            "Find more, or simply have people label all of these."
        )
    budget, single_price = exact_amount(request.budget or 0), request.prices.cost(1, 1)
    least_budget = _FEWEST_ITEMS * single_price / MOST_OF_THE_BUDGET
    if budget < least_budget:
        raise InputError(
            f"A pilot takes {_FEWEST_ITEMS} labelled items and at most half of the money, so "
            f"--budget must be {request.format_money(least_budget)} or more at these prices."
        )
    fewest = max(_FEWEST_LABELS, _LABELS_PER_CLASS * len(texts.outcomes))
    usual = min(_USUAL_SHARE_OF_BUDGET * budget, _MOST_LABELS * single_price)
    money = min(max(usual, fewest * single_price), MOST_OF_THE_BUDGET * budget)
    lines = _divide(money, request, len(texts), is_first=True)
    advice = _with_pilot(unscored_advice(texts.take([]), request), lines, "Start with a pilot.")
    note = (
        "Where an item needs several labels, get them from different people. To compare a "
        "language model, let it label the same items with `budgetsweep label`. Then run "
        "`budgetsweep advise`."
    )
    return replace(advice, notes=[note])


def why_pilot_is_unsettled(advice: Advice, comparison: WayComparison | None) -> str:
    """Say why a pilot does not settle what to buy.

    Args:
        advice: What it would advise.
        comparison: The ways to a classifier, if any were compared.

    Returns:
        A sentence if no model has learnt anything, or if the way that looks best is expected to
        fall short of the true best by more than the tolerance. Otherwise "".
    """
    if advice.verdict == "no signal":
        return "No model has learnt anything from it yet."
    if comparison and advice.way:
        # A buyer with no tolerance at all would otherwise never get an answer.
        goal, request = comparison.decision.goal, comparison.decision.request
        if comparison.expected_regret > max(request.negligible_gain, goal.definition.tolerance):
            return f"So far {way_name(advice.way)} looks best, but another way may well be better."
    return ""


def extend_pilot(
    advice: Advice, request: OrderRequest, spent: float, items_left: int, reason: str
) -> Advice | None:
    """Order as much of a pilot again as has been bought, in place of what some advice says to buy.

    Args:
        advice: What the pilot so far would advise, or `unscored_advice`.
        request: The money that is left, the prices and the other options.
        spent: The money that the pilot has cost so far.
        items_left: The number of items that have no label.
        reason: A sentence on why the pilot does not do.

    Returns:
        The advice with the verdict "pilot" and no other purchase. It is None if under 30 items can
        be added before the pilot has taken half of all the money.
    """
    so_far = exact_amount(spent)
    room = MOST_OF_THE_BUDGET * (so_far + exact_amount(request.budget or 0)) - so_far
    lines = _divide(min(so_far, room), request, items_left, is_first=False) if room > 0 else []
    if sum(line.items for line in lines) < _FEWEST_ADDED_ITEMS:
        return None
    undecided = replace(
        advice,
        order=None,
        alternatives=[],
        curve=[],
        test_set=None,
        target=None,
        rounds=None,
        break_even=None,
        ways=[replace(way, recommended=False) for way in advice.ways],
        machine=advice.machine and replace(advice.machine, use="humans"),
        machines=[replace(machine, use="humans") for machine in advice.machines],
        notes=[
            "Once those labels have come, let any machine label the same items, and ask again. "
            "The pilot's labels are trained on too."
        ],
    )
    return _with_pilot(undecided, lines, f"Extend the pilot. {reason}")


def unscored_advice(labelled: Annotations, request: OrderRequest) -> Advice:
    """Describe a task whose labels are too few to score anything on.

    Args:
        labelled: The items that have labels, which may be none.
        request: The budget, the prices and the other options.

    Returns:
        Advice with the verdict "pilot", which has no scores and buys nothing yet.
    """
    return Advice(
        verdict="pilot",
        dataset=labelled.title,
        learner="",
        metric=request.metric_for(labelled),
        budget=request.budget or 0.0,
        label_cost=request.label_cost,
        item_cost=request.item_cost,
        currency=request.currency,
        owned_items=len(labelled),
        owned_labels=int(labelled.counts.sum()),
        noise_share=None,
        now=None,
        classes=[],
        majority_baseline=0.0,
        max_labels_per_item=request.max_labels_per_item,
    )


def _divide(money: Fraction, request: OrderRequest, items: int, is_first: bool) -> list[Line]:
    """Divide a pilot's money between items with one label and items with several.

    Args:
        money: The most that may be spent.
        request: The prices, and any limit on an item's labels.
        items: The number of items that there are. If they run out, more of them are repeated.
        is_first: Whether these are the first labels. Only then are some items set aside to be
            repeated, as far as that leaves money for 110 items.

    Returns:
        A line for each kind that is bought, the single labels first.
    """
    prices = request.prices
    depth = min(PILOT_DEPTH, request.max_labels_per_item or PILOT_DEPTH)
    single_price, repeat_price = prices.cost(1, 1), prices.cost(0, depth - 1)
    repeated, fewest_items = (REPEATED_ITEMS, _FEWEST_ITEMS) if is_first else (0, 0)
    labelled = min(max((money - repeated * repeat_price) // single_price, fewest_items), items)
    repeated = 0
    if repeat_price:
        repeated = min((money - labelled * single_price) // repeat_price, labelled)
    return [
        Line(int(count), labels, 0, float(prices.cost(count, count * labels)))
        for count, labels in ((labelled - repeated, 1), (repeated, depth))
        if count
    ]


def _with_pilot(advice: Advice, lines: list[Line], opening: str) -> Advice:
    """Return a copy of some advice that buys these lines, with a sentence after the opening one."""
    advice = replace(advice, verdict="pilot", pilot=lines)
    cost = sum((exact_amount(line.cost) for line in lines), Fraction())
    purchases = join_with_and([line.description for line in human_bill_lines(advice)])
    left = float(exact_amount(advice.budget) - cost)
    sentence = (
        f"{opening} Buy {purchases}, drawn at random, for {advice.money(float(cost))}. That keeps "
        f"{advice.money(left)} for what the pilot shows to be worth buying."
    )
    return replace(advice, sentence=sentence)
