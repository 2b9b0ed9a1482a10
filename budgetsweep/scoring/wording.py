"""Numbers, metrics and arms as they read in advice."""

from typing import Any

from budgetsweep.budgets.strategies import STRATEGIES
from budgetsweep.estimates import Estimate
from budgetsweep.scoring.arms import Arm
from budgetsweep.scoring.metrics import METRICS


class PrintableAnswer:
    """An answer with a `sentence` and `notes`. Print it for the sentence."""

    def __str__(self: Any) -> str:
        return self.sentence

    def _repr_pretty_(self: Any, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text("\n- ".join((self.sentence, *self.notes)))


def metric_name(metric: str) -> str:
    return METRICS[metric].name


def format_cost(amount: float, currency: str = "") -> str:
    """Write the cost of a replayed budget, which from 1,000 up is rounded to whole units.

    Args:
        amount: The cost.
        currency: A symbol, which goes before the amount, or a code, which goes after it.

    Returns:
        Words such as "$1,200" or "1,200 EUR", or without a currency the bare number.
    """
    return _with_currency(round(amount) if amount >= 1000 else amount, currency)


def format_order_money(amount: float, currency: str) -> str:
    """Write an amount in an order. Someone signs it, so it is to the cent and never a bare number.

    Args:
        amount: The amount.
        currency: As for `money`.

    Returns:
        Words such as "$1,200.50", or without a currency "1,200.50 units".
    """
    return _with_currency(amount, currency or ("unit" if amount == 1 else "units"))


def format_rough_money(amount: float, currency: str) -> str:
    """Write an amount that is forecast and not billed, to two significant figures.

    Args:
        amount: The amount.
        currency: As for `money`.

    Returns:
        The rounded amount, as `order_money` writes it.
    """
    return format_order_money(float(f"{amount:.2g}"), currency)


def _with_currency(amount: float, currency: str) -> str:
    if abs(amount - round(amount)) < 1e-9:
        number = f"{amount:,.0f}"
    elif amount >= 1 or abs(amount - round(amount, 2)) < 1e-9:
        number = f"{amount:,.2f}"
    else:
        number = f"{amount:.3g}"  # One label may cost a fraction of a cent.
    return f"{number} {currency}" if currency.isalpha() else f"{currency}{number}"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def join_with_and(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def format_percent(share: float) -> str:
    """A share that is never rounded to nothing or to all."""
    return "under 1%" if share < 0.005 else "over 99%" if share >= 0.995 else f"{share:.0%}"


def describe_arm_with_cost(arm: Arm, currency: str) -> str:
    return f"{arm.describe()} (cost {format_cost(arm.cost, currency)})"


def describe_training(strategy: str, recipe: str) -> str:
    """What follows "train on"."""
    targets = STRATEGIES[strategy].name
    return f"{targets} ({recipe})" if recipe else targets


def describe_score(metric: str, score: Estimate) -> str:
    """Write a score with its metric and its interval, as it follows "expect" in advice.

    Args:
        metric: The metric's key.
        score: The score.

    Returns:
        Words such as "accuracy 0.810 (95% interval 0.790 to 0.830)".
    """
    interval = f"95% interval {score.low:.3f} to {score.high:.3f}"
    return f"{metric_name(metric)} {score.estimate:.3f} ({interval})"


def how_to_narrow(seeds: int) -> str:
    return f"{'More seeds or a' if seeds < 10 else 'A'} larger pilot would narrow this."


def prior_note(metric: str, seeds: int) -> str:
    return (
        f"No model beats the class prior on {metric_name(metric)} by more than noise, so this "
        f"pilot says little about what labels are worth. Try {'ten seeds, ' * (seeds < 10)}a "
        "stronger model or more items."
    )


def few_seeds_notes(seeds: int) -> list[str]:
    if seeds > 2:
        return []
    subject, effect = (
        ("One seed is", "the intervals guess at it, and no budget is called safe")
        if seeds == 1
        else ("Two seeds are", "the intervals are wide")
    )
    return [
        f"{subject} too few to measure training noise, so {effect}. "
        "Run at least 3 seeds; 10 test every item."
    ]
