"""The answer to a buyer's question, as `advise --json` prints it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from budgetsweep.estimates import Estimate
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import PrintableAnswer, format_order_money

Verdict = Literal["buy", "enough", "no signal", "test set"]
MachineUse = Literal["humans", "both", "machine"]
"""What is trained on; with `machine` nothing is, and its corrected labels are the answers."""


@dataclass(frozen=True)
class Line:
    """One line of an order: this many labels on each of this many items."""

    items: int
    labels_each: int
    labels_owned: int
    """What each of these items has already: 0 for new ones."""
    cost: float


@dataclass(frozen=True)
class Order:
    new_items: int
    new_labels: int
    """Human labels on the new items."""
    extra_labels: int
    """On items that have some."""
    machine_items: int
    """New items that get a machine label. People's labels then go on some of the same ones."""
    cost: float
    left: float
    """The budget, less this cost and that of a test set."""
    gain: Estimate
    """Positive is better, whatever the metric."""
    expected: Estimate
    lines: list[Line]
    checked: bool
    """Whether forecasts have been checked against real purchases this far from the pilot."""
    cost_for_most_gain: float
    """The spend that is expected to bring nine tenths of the gain."""
    machine_items_owned: int = 0
    """Those of `machine_items` that have their machine label in the pool, which is not charged."""

    @property
    def max_depth(self) -> int:
        """The most labels that it takes an item to."""
        return max((line.labels_each + line.labels_owned for line in self.lines), default=0)


@dataclass(frozen=True)
class Alternative:
    """The same money, all spent on new items at one depth."""

    labels_per_item: int
    new_items: int
    cost: float
    expected: Estimate
    wasted_share: float
    """The part of its cost that the cheapest purchase of the same quality would save."""


@dataclass(frozen=True)
class TargetCost:
    """New money to reach a score. None means out of reach."""

    score: float
    cost: float | None
    low: float | None
    high: float | None
    checked: bool


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # for pytest, in programs that import it

    items: int
    labels_per_item: int
    cost: float
    gap: float
    disagreement: float
    """The share of items on which the two models that it was sized with differ."""


@dataclass(frozen=True)
class ClassScore:
    name: str
    items: int
    """Tested items on which it has the most labels."""
    predicted: int
    recall: float | None
    precision: float | None
    average_precision: float | None = None
    """A tag's."""


@dataclass(frozen=True)
class FocusScore:
    """The focus class, flagged from the probability at which its F1 is highest."""

    name: str
    share: float
    """Of the items. It is the average precision of guessing."""
    threshold: float
    recall: float
    precision: float | None


@dataclass(frozen=True)
class MachineChoice:
    use: MachineUse
    cost: float
    expected: Estimate


@dataclass(frozen=True)
class Relabelling:
    """The correction turns this machine label into that class, between these confidences."""

    label: str
    corrected: str
    least_confidence: float | None
    most_confidence: float | None
    """None is no limit."""
    share: float
    """Of the pilot's machine-labelled items."""


@dataclass(frozen=True)
class MachineAdvice:
    comparison: MachineComparison
    useful: bool
    """Whether it is shown to say anything about people's labels."""
    use: MachineUse
    choices: list[MachineChoice]
    accuracy_as_given: float | None = None
    """Of its labels before the correction."""
    relabellings: list[Relabelling] = field(default_factory=list)


@dataclass(frozen=True)
class RoundsSaving:
    """Chosen labels against as many random ones, replayed inside the pilot."""

    labels: int
    gain: Estimate
    saved_share: Estimate


@dataclass(frozen=True)
class ModelScore:
    """One of the models that were compared."""

    name: str
    now: Estimate
    worth_labels: int | None
    """What it would need to catch up with the chosen one. None is out of reach."""
    worth_cost: float | None
    layer: int | None = None
    prediction_time: float | None = None
    """As a multiple of the chosen one's, by its arithmetic."""


@dataclass(frozen=True)
class CurveStep:
    cost: float
    gain: Estimate
    expected: Estimate


@dataclass(frozen=True)
class Advice(PrintableAnswer):
    """Print it for the sentence. `order` is None unless the verdict is `buy`."""

    verdict: Verdict
    dataset: str
    learner: str
    metric: str
    budget: float
    label_cost: float
    item_cost: float
    currency: str
    owned_items: int
    owned_labels: int
    noise_share: Estimate | None
    """None where too few items have two labels."""
    now: Estimate
    classes: list[ClassScore]
    majority_baseline: float
    """The accuracy of always answering with the commonest class."""
    focus: FocusScore | None = None
    order: Order | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    target: TargetCost | None = None
    test_set: TestSet | None = None
    curve: list[CurveStep] = field(default_factory=list)
    """What the best use of each smaller amount is expected to give."""
    machine_cost: float = 0.0
    max_labels_per_item: int | None = None
    machine: MachineAdvice | None = None
    rounds: RoundsSaving | None = None
    sentence: str = ""
    notes: list[str] = field(default_factory=list)
    excluded_labels: int = 0
    """Those of annotators who were left out. They are not among `owned_labels`."""
    model: str = ""
    layer: int | None = None
    """The one that the model's encoder ends with."""
    models: list[ModelScore] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    """For a multi-label task, those that the scores are of."""
    ends: tuple[int, int] | None = None
    """The characters read at a long text's start and end. None reads its start alone."""
    cut_share: float = 0.0
    """Of the items, those that are longer than the model reads."""
    pilot_marks: list[str] = field(default_factory=list)
    """Digests of a few of the owned items, by which `migrate` knows the order's own data."""

    @property
    def uses_machine_alone(self) -> bool:
        """Whether the corrected machine is to be used in place of a trained model."""
        return bool(self.machine and self.machine.use == "machine")

    def money(self, amount: float) -> str:
        """Write an amount in this order's currency.

        Args:
            amount: The amount.

        Returns:
            The amount to the cent, such as "$12.50".
        """
        return format_order_money(amount, self.currency)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(entry: dict[str, Any]) -> "Advice":
        from pydantic import TypeAdapter

        return TypeAdapter(Advice).validate_python(entry)


@dataclass(frozen=True)
class Option:
    """A total, all spent on items with k labels each."""

    k: int
    items: int
    labels: int
    cost: float
    estimate: float
    low: float
    high: float
    extrapolated: bool

    @property
    def expected(self) -> Estimate:
        """The expected score is `estimate`, `low` and `high` as one value."""
        return Estimate(self.estimate, self.low, self.high)


@dataclass(frozen=True)
class Spend(PrintableAnswer):
    """More items or more labels, for someone who owns none."""

    total: float
    metric: str
    currency: str
    sentence: str
    options: list[Option] = field(default_factory=list)
    recommended: Option | None = None
    decisive: bool = False
    """Whether it is within the tolerance of the best at both ends of the noise share's interval."""
    notes: list[str] = field(default_factory=list)
