"""This module holds all that a sweep concludes about one dataset and model, before it is drawn."""

from dataclasses import asdict, dataclass, field
from typing import Any

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import Advice, ClassScore, FocusScore, Spend
from budgetsweep.scoring.arms import Arm
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.partial_input import PartialInputFindings
from budgetsweep.scoring.recommendation import Recommendation
from budgetsweep.scoring.wording import (
    describe_arm_with_cost,
    describe_score,
    describe_training,
    format_count,
    metric_name,
)

HEADLINE_QUESTIONS = {
    "accuracy": "If you need the most likely class",
    "kl_nats_calibrated": "If you need good probabilities",
}
"""The metrics that a report always answers for, each with the heading of its answer."""


def questions_for(metric: str) -> dict[str, str]:
    """List the questions that a report answers, with the one that its config asks first.

    Args:
        metric: The key under `analysis.metric`.

    Returns:
        Each metric's key, with the heading that its answer stands under.
    """
    return {metric: f"If you go by {metric_name(metric)}"} | HEADLINE_QUESTIONS


@dataclass(eq=False)
class Conclusions:
    """Conclusions are the orders, recommendations and explanations for one dataset and model.

    Attributes:
        names: The names of the dataset and the model, under the keys "dataset" and "model".
        title: Both names, as a heading.
        search: The trials and winner of a search over configurations, as in summary.json, or None.
        currency: The sign or code that amounts are shown with.
        metric: The key of the metric that the config asks about.
        is_best: Whether this is the best of the dataset's models. The others get no order.
        stands_for_all: False for all of a multi-label task's tags but the one that has its order.
        task_name: The multi-label task's name, on the tag that has its order.
        tags: On that tag, a summary of each of the task's tags.
        orders: An order for each total that the config lists.
        spending: How to spend each of those totals from scratch, for each metric.
        recommendations: For each metric, the cheapest of the budgets tried that no other beats
            significantly and by more than the tolerance.
        classes: The recall and precision of each class.
        majority_baseline: The accuracy of always answering with the commonest class.
        focus: How well the focus class is found, if there is one.
        scored_fits: The fits that `classes` is measured on, in words.
        warnings: What may make the results misleading.
        maps: The data maps, and the items' moves between their regions.
        partial_input: What a part of the input gives away, if that was tested.
        machine: How a machine's labels compare with one person's, if the data has any.
    """

    names: dict[str, str]
    title: str
    search: dict[str, Any] | None
    currency: str
    metric: str = "accuracy"
    is_best: bool = True
    stands_for_all: bool = True
    task_name: str | None = None
    tags: list[dict[str, Any]] = field(default_factory=list)
    orders: list[Advice] = field(default_factory=list)
    spending: list[Spend] = field(default_factory=list)
    recommendations: list[Recommendation] = field(default_factory=list)
    classes: list[ClassScore] = field(default_factory=list)
    majority_baseline: float | None = None
    focus: FocusScore | None = None
    scored_fits: str = ""
    warnings: list[str] = field(default_factory=list)
    maps: DataMaps = field(default_factory=DataMaps)
    partial_input: PartialInputFindings | None = None
    machine: MachineComparison | None = None

    @property
    def answers(self) -> list[dict[str, Any]]:
        """The report's answers, each a dict of `question`, `sentence` and `notes`.

        The first is to the config's own question: a search's winner, or else the recommended budget
        on its metric. Without a search, those on accuracy and calibrated KL follow. The ways to
        spend each total from scratch come last. A note that an earlier answer has is not repeated.
        """
        answers = []
        questions = questions_for(self.metric)
        comparisons: list[tuple[Spend | Recommendation, str]] = []
        if self.search:
            # A search's trials are a lopsided sample, so its winner replaces the recommendations.
            answers.append(self._describe_search_winner(self.search))
        else:
            scope = ", among the budgets tried" if self.spending else ""
            by_metric = {one.metric: one for one in self.recommendations}
            comparisons += [(by_metric[key], scope) for key in questions if key in by_metric]
        comparisons += [(spend, ", from scratch") for spend in self.spending]

        notes_given: set[str] = set()
        for comparison, scope in comparisons:
            if comparison.metric not in questions:
                continue
            question = questions[comparison.metric] + scope
            notes = [note for note in comparison.notes if note not in notes_given]
            answers.append({"question": question, "sentence": str(comparison), "notes": notes})
            notes_given.update(notes)
        return answers

    def to_summary_entry(self) -> dict[str, Any]:
        """Convert the conclusions to their entry under `studies` in summary.json.

        Returns:
            Plain values: the names, the headline answers, the warnings, and the scores of the
            classes, tags and any model annotator. Orders, spending and recommendations are left
            out, since summary.json has them under other keys.
        """
        return self.names | {
            "title": self.title,
            "best": self.is_best,
            "stands_for_all": self.stands_for_all,
            "tags": self.tags,
            "whole": self.task_name,
            "answers": self.answers,
            "warnings": self.warnings,
            "classes": [asdict(score) for score in self.classes],
            "majority_baseline": self.majority_baseline,
            "machine": asdict(self.machine) if self.machine else None,
            "focus": asdict(self.focus) if self.focus else None,
        }

    def _describe_search_winner(self, search: dict[str, Any]) -> dict[str, Any]:
        """Write the answer that names the best configuration that a search found, and its score.

        Args:
            search: The search's trials, winner and holdout score, as summary.json has them.

        Returns:
            A dictionary of `question`, `sentence` and `notes`. The sentence gives
            the winner's budget, cost and training, and its score on items that the search never
            saw.
        """
        arm = Arm(**search["best"])
        holdout, metric = search["holdout"], search["metric"]
        score = Estimate(holdout["estimate"], holdout["low"], holdout["high"])
        trials = format_count(len(search["trials"]), "trial")
        if search["configurations"]:
            trials += f" among {format_count(search['configurations'], 'configuration')}"
        sentence = (
            f"The winner of {trials} is {describe_arm_with_cost(arm, self.currency)}, trained on "
            f"{describe_training(arm.strategy, arm.recipe)}. "
            f"On {holdout['items']:,} items that the search never saw, it has "
            f"{describe_score(metric, score)}."
        )
        notes = []
        if pruned := sum(trial.get("pruned", False) for trial in search["trials"]):
            notes.append(
                f"Pruned for being clearly behind after a few seeds: {pruned} of the trials."
            )
        question = f"The search, on {metric_name(metric)}"
        return {"question": question, "sentence": sentence, "notes": notes}
