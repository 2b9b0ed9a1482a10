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
    metric_name,
)

HEADLINE_QUESTIONS = {
    "accuracy": "If you need the most likely class",
    "kl_nats_calibrated": "If you need the spread of opinions",
}
"""The metrics that a report leads with, each with the heading that its answer stands under."""


@dataclass(eq=False)
class Conclusions:
    """Conclusions are the orders, recommendations and explanations for one dataset and model.

    Attributes:
        names: The names of the dataset and the model, under the keys "dataset" and "model".
        title: Both names, as a heading.
        search: The trials and winner of a search over configurations, as in summary.json, or None.
        currency: The sign or code that amounts are shown with.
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
        """The answers that a report leads with, each a dict of `question`, `sentence` and `notes`.

        A search's winner comes first, if a search ran. Then come the ways to spend each total from
        scratch, and without a search the recommended budgets, both for accuracy and calibrated KL
        only. A note that an earlier answer has is not repeated.
        """
        answers = []
        comparisons: list[tuple[Spend | Recommendation, str]] = [
            (spend, ", from scratch") for spend in self.spending
        ]
        if self.search:
            # A search's trials are a lopsided sample, so its winner replaces the recommendations.
            answers.append(self._describe_search_winner(self.search))
        else:
            scope = ", among the budgets tried" if self.spending else ""
            comparisons += [(recommendation, scope) for recommendation in self.recommendations]

        notes_given: set[str] = set()
        for comparison, scope in comparisons:
            if comparison.metric not in HEADLINE_QUESTIONS:
                continue
            question = HEADLINE_QUESTIONS[comparison.metric] + scope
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
            A dictionary of `question`, `sentence` and an empty list of `notes`. The sentence gives
            the winner's budget, cost and training, and its score on items that the search never
            saw.
        """
        arm = Arm(**search["best"])
        holdout, metric = search["holdout"], search["metric"]
        score = Estimate(holdout["estimate"], holdout["low"], holdout["high"])
        sentence = (
            f"The winner of {len(search['trials'])} trials among {search['configurations']:,} "
            f"configurations is {describe_arm_with_cost(arm, self.currency)}, trained on "
            f"{describe_training(arm.strategy, arm.recipe)}. "
            f"On {holdout['items']:,} items that the search never saw, it has "
            f"{describe_score(metric, score)}."
        )
        question = f"The search, on {metric_name(metric)}"
        return {"question": question, "sentence": sentence, "notes": []}
