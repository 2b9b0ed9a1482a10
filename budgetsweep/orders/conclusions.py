"""All that a sweep concludes about one dataset and model, before any of it is drawn."""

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


@dataclass(eq=False)
class Conclusions:
    names: dict[str, str]
    title: str
    search: dict[str, Any] | None
    currency: str
    is_best: bool = True
    """Of its dataset's models. The others get no order."""
    stands_for_all: bool = True
    """False for all of a multi-label task's tags but the one that has its order."""
    task_name: str | None = None
    """That task's name."""
    tags: list[dict[str, Any]] = field(default_factory=list)
    orders: list[Advice] = field(default_factory=list)
    """One for each total that the config lists."""
    spending: list[Spend] = field(default_factory=list)
    recommendations: list[Recommendation] = field(default_factory=list)
    classes: list[ClassScore] = field(default_factory=list)
    majority_baseline: float | None = None
    focus: FocusScore | None = None
    scored_fits: str = ""
    """The fits that the classes' scores are of."""
    warnings: list[str] = field(default_factory=list)
    maps: DataMaps = field(default_factory=DataMaps)
    partial_input: PartialInputFindings | None = None
    machine: MachineComparison | None = None

    @property
    def answers(self) -> list[dict[str, Any]]:
        """The headline comparisons, each as a question, a sentence and the notes not given yet."""
        asked: list[tuple[Any, str]] = [(spend, ", from scratch") for spend in self.spending]
        # A search's trials are a lopsided sample, and its winner is the answer.
        scope = ", among the budgets tried" * bool(self.spending)
        asked += [(entry, scope) for entry in self.recommendations if not self.search]
        found, seen = [self._winner(self.search)] if self.search else [], set[str]()
        for entry, scope in asked:
            if entry.metric in HEADLINE_QUESTIONS:
                question, notes = (
                    HEADLINE_QUESTIONS[entry.metric],
                    [n for n in entry.notes if n not in seen],
                )
                found += [{"question": question + scope, "sentence": str(entry), "notes": notes}]
                seen.update(notes)
        return found

    def to_summary_entry(self) -> dict[str, Any]:
        """Of `studies` in summary.json."""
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
            "machine": self.machine and asdict(self.machine),
            "focus": self.focus and asdict(self.focus),
        }

    def _winner(self, search: dict[str, Any]) -> dict[str, Any]:
        arm, holdout, metric = Arm(**search["best"]), search["holdout"], search["metric"]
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
