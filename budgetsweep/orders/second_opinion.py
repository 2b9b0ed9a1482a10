"""Where a fine-tuned curve and the probe's disagree."""

from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.sentences import interval, score_name


def notes(tuned: Decision, probed: Decision | None) -> list[str]:
    found = [f"The scores are for {tuned.evidence.learner}."]
    if probed is None or tuned.advice.verdict == "no signal":
        return found
    if not probed.curve.has_signal:
        return [*found, "The probe finds no signal where fine-tuning does, so it is no check."]
    if tuned.curve.lags or not tuned.curve.learns:
        found.append(
            f"Fine-tuning is still behind {probed.evidence.learner}, which has "
            f"{score_name(tuned.advice)} {interval(probed.now)}. The forecast lets it catch up in "
            "part, but more epochs or a higher rate may do that without any labels: try them first."
        )
    allocation = tuned.allocation or tuned.whole_budget
    own, other = tuned.gain(allocation), probed.gain(allocation)
    if not (own.low <= other.estimate <= own.high and other.low <= own.estimate <= other.high):
        found.append(
            f"The fine-tuned curve and the probe's disagree: for the same purchase, the probe "
            f"forecasts a gain of {interval(other)}."
        )
    if (
        allocation.new_items
        and (depth := probed.allocator.best_depth) != tuned.allocator.best_depth
    ):
        found.append(
            f"While items last, the probe's best depth is {depth} and the fine-tuned model's "
            f"{tuned.allocator.best_depth}: the noise share belongs to the model too."
        )
    return found
