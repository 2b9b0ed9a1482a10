"""These types hold the answer to a buyer's request, as `advise --json` prints it.

The names of their fields are the keys of the JSON that campaigns and sweeps store. Amounts of money
are in the request's currency, and scores and gains are in its metric.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from budgetsweep.estimates import Estimate
from budgetsweep.scoring.machine import MachineComparison
from budgetsweep.scoring.wording import PrintableAnswer, format_order_money

Verdict = Literal["buy", "enough", "no signal", "test set", "pilot"]
"""The advice in a word: buy training labels, buy none since they would gain too little or are not
needed, buy none since no model beats the classes' shares, buy only a test set, or buy a pilot or
more of one before anything else is decided."""

NO_DIFFERENCE = Estimate(0.0, 0.0, 0.0)

MachineUse = Literal["humans", "both", "machine"]
"""Whose labels are trained on. With `machine` nothing is trained, and the machine's corrected
labels are the answers."""


@dataclass(frozen=True)
class Line:
    """A line of an order buys the same number of human labels on each of some items.

    Attributes:
        items: The number of items.
        labels_each: The labels to buy for each of them.
        labels_owned: The labels that each has already, which is 0 for new items.
        cost: The price of the line. It includes new items, unless they come with machine labels.
    """

    items: int
    labels_each: int
    labels_owned: int
    cost: float


@dataclass(frozen=True)
class Order:
    """An order says which training labels to buy, and what they are expected to gain.

    Attributes:
        new_items: The number of items that are added to the data.
        new_labels: The human labels on those items.
        extra_labels: The human labels on items that have some already.
        machine_items: The new items that get a machine label. Human labels on new items then go
            on some of the same ones.
        cost: The price of the whole order.
        left: The budget, less this cost and that of a test set.
        gain: The expected change in the score. Positive is better, whatever the metric.
        expected: The expected score after the purchase.
        lines: The human labels, first those on new items and then those on owned ones.
        checked: Whether forecasts have been checked against real purchases this far from the pilot.
        cost_for_most_gain: The spend that is expected to bring nine tenths of the gain.
        machine_items_owned: Those of `machine_items` whose machine label is in the pool already,
            and is not charged.
    """

    new_items: int
    new_labels: int
    extra_labels: int
    machine_items: int
    cost: float
    left: float
    gain: Estimate
    expected: Estimate
    lines: list[Line]
    checked: bool
    cost_for_most_gain: float
    machine_items_owned: int = 0

    @property
    def max_depth(self) -> int:
        """The most human labels, owned and bought, that an item in the order ends up with.

        It is 0 if the order buys no human labels.
        """
        return max((line.labels_each + line.labels_owned for line in self.lines), default=0)


@dataclass(frozen=True)
class Alternative:
    """An alternative spends the order's budget on new items that all get equally many labels.

    Attributes:
        labels_per_item: The labels on each new item.
        new_items: The number of items that are bought.
        cost: Their price, with their labels.
        expected: The expected score after this purchase.
        wasted_share: The part of its cost that the cheapest purchase of the same quality would
            save.
    """

    labels_per_item: int
    new_items: int
    cost: float
    expected: Estimate
    wasted_share: float


@dataclass(frozen=True)
class TargetCost:
    """A target's cost is the new money that it takes to reach a score. None means out of reach.

    Attributes:
        score: The target.
        cost: The amount at which the expected score reaches it.
        low: The amount at which the better end of the score's interval does.
        high: The amount at which the worse end does.
        checked: Whether forecasts have been checked against real purchases as large as `cost`.
    """

    score: float
    cost: float | None
    low: float | None
    high: float | None
    checked: bool


@dataclass(frozen=True)
class TestSet:
    """A test set is bought so that two models with a given gap in score can be told apart.

    Attributes:
        items: The number of items to buy. It is 0 if the test items that are owned suffice.
        labels_per_item: The labels on each of them.
        cost: Their price, with their labels.
        gap: The difference in score that it can detect.
        disagreement: The share of items on which the two models that it was sized with differ.
    """

    __test__ = False  # Otherwise pytest would collect it from programs that import it.

    items: int
    labels_per_item: int
    cost: float
    gap: float
    disagreement: float


@dataclass(frozen=True)
class ClassScore:
    """A class score says how well a model finds one class or tag, on held-out items.

    Attributes:
        name: The class or tag.
        items: The number of tested items on which it has the most labels.
        predicted: The number of tested items for which the model predicts it.
        recall: The model's recall, or None if the class has no items.
        precision: The model's precision, or None if it never predicts the class.
        average_precision: A tag's average precision. None for a class, or a tag without items.
    """

    name: str
    items: int
    predicted: int
    recall: float | None
    precision: float | None
    average_precision: float | None = None


@dataclass(frozen=True)
class FocusScore:
    """A focus score says how well the class that matters most is found by a threshold.

    Attributes:
        name: The class or tag.
        share: Its share of the items, which is also the average precision of guessing.
        threshold: The probability from which flagging an item gives the highest F1, or 0.5 if the
            class is too rare to judge or has not been learnt.
        recall: The recall of such a threshold, on items that were not used to set the threshold.
        precision: Its precision on those items, or None if none is flagged.
    """

    name: str
    share: float
    threshold: float
    recall: float
    precision: float | None


@dataclass(frozen=True)
class MachineChoice:
    """A machine choice is one way to a classifier, with or without a machine's labels.

    Attributes:
        use: Whose labels this way uses.
        cost: What it costs in new money.
        expected: The score that it is expected to reach.
    """

    use: MachineUse
    cost: float
    expected: Estimate


@dataclass(frozen=True)
class Relabelling:
    """A relabelling is a change of class that the correction makes to a machine's labels.

    Attributes:
        label: The class that the machine gave.
        corrected: The class that the correction turns it into.
        least_confidence: The machine's lowest confidence at which it does. None is no limit.
        most_confidence: The machine's highest confidence at which it does. None is no limit.
        share: The share of the pilot's machine-labelled items that are changed in this way.
    """

    label: str
    corrected: str
    least_confidence: float | None
    most_confidence: float | None
    share: float


@dataclass(frozen=True)
class MachineAdvice:
    """Machine advice says how good a machine's labels are, and how to use them.

    Attributes:
        comparison: How its labels compare with one person's.
        useful: Whether it is shown to say anything about people's labels.
        use: The way that is advised.
        choices: All the ways that were compared. The corrected machine alone is the last.
        accuracy_as_given: The accuracy of its labels before the correction, if it can be measured.
        relabellings: The changes of class that the correction makes, the commonest first.
        price: What it costs to have it label one text, if that is known.
        is_callable: Whether `label` got its labels, and so can get more. Otherwise it is a column.
        unlabelled_items: The number of the pool's new items that lack its label.
    """

    comparison: MachineComparison
    useful: bool
    use: MachineUse
    choices: list[MachineChoice]
    accuracy_as_given: float | None = None
    relabellings: list[Relabelling] = field(default_factory=list)
    price: float | None = None
    is_callable: bool = False
    unlabelled_items: int = 0

    @property
    def name(self) -> str:
        """The machine's name."""
        return self.comparison.name


@dataclass(frozen=True)
class Way:
    """A way to a classifier, with what it costs and how good it is expected to be.

    Attributes:
        use: "humans" is a model on people's labels, and "both" one on a machine's corrected labels
            too. "hybrid" is a model that sends what it is least sure of to the machine, and
            "machine" is the corrected machine itself.
        machine: The machine's name, or "" if none is used.
        human_labels: The further labels that people give.
        machine_items: The new items whose machine labels are trained on.
        sent_share: The share of the texts to classify that go to the machine.
        cost: The new money that it takes once, before any text is classified.
        cost_per_1000: The price of classifying 1,000 texts. It is None if the machine's is unknown.
        total_cost: Both together, for the advice's `volume`.
        expected: The score that it is expected to reach, against people's labels.
        difference: How much better it is than the recommended way, paired on the same items.
        recommended: Whether the order is for this way.
        ruled_out: Why it could not be recommended, whatever its score, or "".
    """

    use: Literal["humans", "both", "hybrid", "machine"]
    machine: str
    human_labels: int
    machine_items: int
    sent_share: float
    cost: float
    cost_per_1000: float | None
    total_cost: float
    expected: Estimate
    difference: Estimate = NO_DIFFERENCE
    recommended: bool = False
    ruled_out: str = ""


@dataclass(frozen=True)
class BreakEven:
    """A break-even is the number of texts to classify from which another way is the better buy.

    Attributes:
        volume: That number.
        way: The position of the other way in the advice's `ways`.
    """

    volume: int
    way: int


@dataclass(frozen=True)
class RoundsSaving:
    """A saving from rounds compares labels on items that a model chose with as many random ones.

    Both purchases are replayed inside the pilot.

    Attributes:
        labels: The number of labels that each purchase has.
        gain: How much better the score is with the chosen labels.
        saved_share: The share of random labels that choosing saves, for the same score.
    """

    labels: int
    gain: Estimate
    saved_share: Estimate


@dataclass(frozen=True)
class ModelScore:
    """A model score describes one of the models that were compared for an order.

    Attributes:
        name: The model's name.
        now: Its score with the labels that are owned.
        worth_labels: The further labels that it would need to catch up with the chosen model.
            None is out of reach.
        worth_cost: The price of those labels.
        layer: The layer that its encoder ends with, if one was chosen.
        prediction_time: Its time to predict as a multiple of the chosen model's, by the amount of
            arithmetic that each does.
    """

    name: str
    now: Estimate
    worth_labels: int | None
    worth_cost: float | None
    layer: int | None = None
    prediction_time: float | None = None


@dataclass(frozen=True)
class CurveStep:
    """A curve step is what the best use of one amount of money is expected to give.

    Attributes:
        cost: The amount.
        gain: The expected change in the score. Positive is better.
        expected: The expected score.
        gain_by_probe: The expected change without what fine-tuning adds. It is None in an order
            that was stored without it.
    """

    cost: float
    gain: Estimate
    expected: Estimate
    gain_by_probe: Estimate | None = None


@dataclass(frozen=True)
class Advice(PrintableAnswer):
    """Advice says which labels to buy with a budget, and why. Print it for its sentence.

    Attributes:
        verdict: "buy", "enough", "no signal", "test set" or "pilot".
        dataset: The pilot's title.
        learner: The model that the scores are for, in words.
        metric: The key of the metric that scores and gains are in.
        budget: The new money. Where none was given, it is the cost of the test set.
        label_cost: The price of one human label.
        item_cost: The price of one new item, before any label.
        currency: The sign or code that amounts are shown with.
        owned_items: The number of items in the pilot.
        owned_labels: The number of human labels on them.
        noise_share: The part of the model's error that is annotators' disagreement. It is None
            where too few items have two labels.
        now: The score with the labels that are owned. It is None for a pilot that cannot be scored.
        classes: How well each class or tag is found with those labels.
        majority_baseline: The accuracy of always answering with the commonest class.
        focus: How well the focus class is found, if there is one.
        order: The training labels to buy. It is None unless the verdict is "buy".
        alternatives: The same money, all spent on new items with 1, 3 or 5 labels each.
        target: What the target score would cost, if one was asked for.
        test_set: The test set to buy, if one was asked for.
        curve: What the best use of each smaller amount is expected to give.
        machine_cost: The price of one machine label.
        max_labels_per_item: The buyer's limit on an item's labels, if any.
        machine: How to use the chosen machine's labels, if the pilot has any. Where no machine is
            used, it is the best one.
        rounds: What choosing the items would save, if that was measured.
        sentence: The answer in words.
        notes: Warnings and details that go with the sentence.
        excluded_labels: The labels of annotators who were left out. They are not among
            `owned_labels`.
        model: The name of the chosen encoder.
        layer: The layer that it ends with, if one was chosen.
        models: All the encoders that were compared, the chosen one first.
        tags: For a multi-label task, the tags that the scores are of.
        ends: The characters that are read at a long text's start and end. None reads its start
            alone.
        cut_share: The share of items that are longer than the model reads.
        pilot_marks: Digests of a few of the owned items, by which `migrate` recognises the data
            that the order was made for.
        machines: The same as `machine` for every machine that was compared.
        ways: The ways to a classifier that were compared, if there is a machine.
        volume: The number of texts to classify that their total costs are for.
        break_even: The volume at which another way takes over, unless the buyer gave a volume.
        person: One person's score against an item's other labels, if it can be measured.
        pilot: With the verdict "pilot", the random items to have labelled.

    Examples:
        >>> import budgetsweep as bs
        >>> advice = bs.advise(
        ...     "pilot.csv", 50, label_cost=0.1, currency="$", tolerance=0, model="encoder"
        ... )
        >>> advice.verdict, advice.owned_labels, advice.money(advice.order.cost)
        ('buy', 900, '$50')
        >>> print(advice)
        Buy ... for $50. Expect accuracy to go from ...
        >>> bs.Advice.from_json(advice.to_json()) == advice
        True
    """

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
    now: Estimate | None
    classes: list[ClassScore]
    majority_baseline: float
    focus: FocusScore | None = None
    order: Order | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    target: TargetCost | None = None
    test_set: TestSet | None = None
    curve: list[CurveStep] = field(default_factory=list)
    machine_cost: float = 0.0
    max_labels_per_item: int | None = None
    machine: MachineAdvice | None = None
    rounds: RoundsSaving | None = None
    sentence: str = ""
    notes: list[str] = field(default_factory=list)
    excluded_labels: int = 0
    model: str = ""
    layer: int | None = None
    models: list[ModelScore] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    ends: tuple[int, int] | None = None
    cut_share: float = 0.0
    pilot_marks: list[str] = field(default_factory=list)
    machines: list[MachineAdvice] = field(default_factory=list)
    ways: list[Way] = field(default_factory=list)
    volume: int = 0
    break_even: BreakEven | None = None
    person: Estimate | None = None
    pilot: list[Line] = field(default_factory=list)

    @property
    def lines(self) -> list[Line]:
        """The labels to buy from people, for a pilot or for training, but not for a test set."""
        return self.order.lines if self.order else self.pilot

    @property
    def way(self) -> Way | None:
        """The recommended way to a classifier, or None if none were compared."""
        return next((way for way in self.ways if way.recommended), None)

    @property
    def uses_machine(self) -> bool:
        """Whether a machine's labels are trained on, or are among the classifier's answers."""
        if self.way:
            return self.way.use != "humans"
        return self.machine is not None and self.machine.use != "humans"

    @property
    def uses_machine_alone(self) -> bool:
        """Whether the advice is to train nothing, and to classify with a model annotator instead.

        That annotator's labels are first corrected, by what people's labels show of its errors.
        """
        return self.machine is not None and self.machine.use == "machine"

    def money(self, amount: float) -> str:
        """Write an amount in this order's currency.

        Args:
            amount: The amount.

        Returns:
            Words such as "$12.50" or "$8", or without a currency "12.50 units".
        """
        return format_order_money(amount, self.currency)

    def to_json(self) -> dict[str, Any]:
        """Convert the advice to plain values that can be written as JSON.

        Returns:
            A dictionary with a key for each attribute.
        """
        return asdict(self)

    @staticmethod
    def from_json(entry: dict[str, Any]) -> "Advice":
        """Rebuild advice from its JSON, and check the types of its values.

        Args:
            entry: A dictionary as `to_json` returns it.

        Returns:
            The advice.

        Raises:
            pydantic.ValidationError: If a required key is missing, or a value has the wrong type.
        """
        from pydantic import TypeAdapter

        return TypeAdapter(Advice).validate_python(entry)


@dataclass(frozen=True)
class Option:
    """An option spends a total from scratch, on items that all get equally many labels.

    Attributes:
        k: The labels on each item.
        items: The number of items that are bought.
        labels: The number of labels in all.
        cost: The price of the items and their labels.
        estimate: The expected score.
        low: The lower end of its 95% interval.
        high: The upper end of that interval.
        extrapolated: Whether the purchase is smaller or larger than any that was trained on.
    """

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
        """The expected score and its 95% interval: `estimate`, `low` and `high` as one value."""
        return Estimate(self.estimate, self.low, self.high)


@dataclass(frozen=True)
class Spend(PrintableAnswer):
    """A spend tells someone who owns no labels whether to buy more items or more labels on each.

    Attributes:
        total: The money to spend.
        metric: The key of the metric that the options are compared on.
        currency: The sign or code that amounts are shown with.
        sentence: The answer in words.
        options: The recommended option and those with 1, 3 and 5 labels per item, in order of k.
        recommended: The best option, or None if nothing should or can be bought.
        decisive: Whether it is within the tolerance of the best at both ends of the interval of the
            noise share, the part of the model's error that is annotators' disagreement.
        notes: Warnings that go with the sentence.
    """

    total: float
    metric: str
    currency: str
    sentence: str
    options: list[Option] = field(default_factory=list)
    recommended: Option | None = None
    decisive: bool = False
    notes: list[str] = field(default_factory=list)
