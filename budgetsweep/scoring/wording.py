"""This module writes numbers, money, metrics and arms as they read in advice."""

from typing import Any

from budgetsweep.budgets.strategies import BUILT_IN_STRATEGIES
from budgetsweep.estimates import Estimate
from budgetsweep.scoring.arms import Arm
from budgetsweep.scoring.metrics import METRICS


class PrintableAnswer:
    """A printable answer has a `sentence` and `notes`, and prints as its sentence."""

    def __str__(self: Any) -> str:
        """Return the answer's sentence."""
        return self.sentence

    def _repr_pretty_(self: Any, printer: Any, cycle: bool) -> None:
        """Show the sentence in a notebook, with the notes as a list below it.

        Args:
            printer: IPython's pretty printer, which the text is written to.
            cycle: IPython's flag for an object that contains itself. It is not used.
        """
        printer.text("\n- ".join((self.sentence, *self.notes)))


def metric_name(metric: str) -> str:
    """Look up what a metric is called in a sentence.

    Args:
        metric: The metric's key, such as "kl_nats".

    Returns:
        Its name, such as "KL divergence". The key of one of the user's own is its name.
    """
    return METRICS[metric].name if metric in METRICS else metric


def format_cost(amount: float, currency: str = "") -> str:
    """Write the cost of a budget that a sweep tried. From 1,000 up it is rounded to whole units.

    Args:
        amount: The cost.
        currency: A code of letters alone, which goes after the amount, or a symbol, which goes
            before.

    Returns:
        Words such as "$1,200" or "1,200 EUR", or without a currency the bare number.
    """
    return _with_currency(round(amount) if amount >= 1000 else amount, currency)


def format_order_money(amount: float, currency: str) -> str:
    """Write an amount in an order. Someone signs it, so it is to the cent and never a bare number.

    A whole amount has no decimals, and one below 1 with a fraction of a cent has three significant
    figures.

    Args:
        amount: The amount.
        currency: A code of letters alone, which goes after the amount, a symbol, which goes before
            it, or "" for none.

    Returns:
        Words such as "$1,200.50", or without a currency "1,200.50 units".
    """
    if not currency:
        currency = "unit" if amount == 1 else "units"
    return _with_currency(amount, currency)


def format_rough_money(amount: float, currency: str) -> str:
    """Write an amount that is forecast and not billed, to two significant figures.

    Args:
        amount: The amount.
        currency: A code of letters alone, which goes after the amount, a symbol, which goes before
            it, or "" for none.

    Returns:
        Words such as "$1,200" for 1,234, or without a currency "1,200 units".
    """
    return format_order_money(float(f"{amount:.2g}"), currency)


def _with_currency(amount: float, currency: str) -> str:
    """Write an amount with the decimals that it needs, after a symbol or before a code.

    Args:
        amount: The money. A whole amount gets no decimals, one below 1 with a fraction of a cent
            gets three significant figures, and any other gets two decimals.
        currency: A code if it is all letters, and else a symbol, which may be "".

    Returns:
        Words such as "$1,200", "3.50 EUR" or "$0.0125".
    """
    if abs(amount - round(amount)) < 1e-9:
        number = f"{amount:,.0f}"
    elif amount >= 1 or abs(amount - round(amount, 2)) < 1e-9:
        number = f"{amount:,.2f}"
    else:
        number = f"{amount:.3g}"  # One label may cost a fraction of a cent.
    return f"{number} {currency}" if currency.isalpha() else f"{currency}{number}"


def format_count(number: int, noun: str) -> str:
    """Write a number with its noun, which gets an "s" unless the number is 1.

    Args:
        number: How many there are.
        noun: The noun, in the singular.

    Returns:
        Words such as "1 label" or "1,200 labels".
    """
    if number != 1:
        noun += "s"
    return f"{number:,} {noun}"


def join_with_and(names: list[str]) -> str:
    """Join names into a list for a sentence.

    Args:
        names: At least one name.

    Returns:
        Words such as "a", "a and b" or "a, b and c".
    """
    parts = [", ".join(names[:-1]), names[-1]]
    return " and ".join(part for part in parts if part)


def format_percent(share: float) -> str:
    """Write a share as a whole percentage, but never round it to nothing or to all.

    Args:
        share: A share from 0 to 1.

    Returns:
        Words such as "42%". A share below 0.005, even 0, is "under 1%", and one from 0.995 up, even
        1, is "over 99%".
    """
    if share < 0.005:
        return "under 1%"
    if share >= 0.995:
        return "over 99%"
    return f"{share:.0%}"


def describe_arm_with_cost(arm: Arm, currency: str) -> str:
    """Describe an arm's budget and its cost for a sentence.

    Args:
        arm: A purchase of labels that was trained on in one way. The training is not described.
        currency: A code of letters alone, which goes after the amount, a symbol, which goes before
            it, or "" for none.

    Returns:
        Words such as "3 labels per item on 1,000 items (cost $300)".
    """
    return f"{arm.describe()} (cost {format_cost(arm.cost, currency)})"


def describe_training(strategy: str, recipe: str) -> str:
    """Describe how a model is trained, in the words that follow "train on" in advice.

    Args:
        strategy: The key of the strategy that makes the targets.
        recipe: The training settings in words, or "" to leave them out.

    Returns:
        Words such as "label distributions (top 1 layer)".
    """
    targets = BUILT_IN_STRATEGIES.get(strategy, f"the targets of {strategy}")
    return f"{targets} ({recipe})" if recipe else targets


def describe_score(metric: str, score: Estimate) -> str:
    """Write a score with its metric and its interval, as it follows "expect" in advice.

    Args:
        metric: The metric's key.
        score: The score.

    Returns:
        Words such as "accuracy 0.810 (95% interval 0.790 to 0.830)".
    """
    interval = f"95% interval {score.low:z.3f} to {score.high:z.3f}"
    return f"{metric_name(metric)} {score.estimate:.3f} ({interval})"


def how_to_narrow(seeds: int) -> str:
    """Write the sentence that says what would narrow a comparison's intervals.

    Args:
        seeds: The number of seeds that were run. Ten test every item.

    Returns:
        A sentence that suggests a larger pilot, and more seeds if there are fewer than ten.
    """
    if seeds < 10:
        return "More seeds or a larger pilot would narrow this."
    return "A larger pilot would narrow this."


def prior_note(metric: str, seeds: int) -> str:
    """Write the note for a sweep in which no model beats always predicting the class prior.

    Args:
        metric: The key of the metric that they were compared on.
        seeds: The number of seeds that were run.

    Returns:
        Two sentences: the finding, and what to try.
    """
    remedies = "a stronger model or more items"
    if seeds < 10:
        remedies = f"ten seeds, {remedies}"
    return (
        f"No model beats the class prior on {metric_name(metric)} by more than noise, so this "
        f"pilot says little about what labels are worth. Try {remedies}."
    )


def few_seeds_notes(seeds: int) -> list[str]:
    """Warn if a sweep has too few seeds to measure training noise.

    Args:
        seeds: The number of seeds that were run.

    Returns:
        One note for one seed, that the intervals guess at the noise, or for two, that they are
        wide. The list is empty for more.
    """
    if seeds > 2:
        return []
    if seeds == 1:
        subject = "One seed is"
        effect = "the intervals guess at it, and no budget is called safe"
    else:
        subject = "Two seeds are"
        effect = "the intervals are wide"
    return [
        f"{subject} too few to measure training noise, so {effect}. "
        "Run at least 3 seeds; 10 test every item."
    ]
