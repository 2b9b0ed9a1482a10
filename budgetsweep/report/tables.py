"""This module builds the tables of a sweep's report, as text."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any

from budgetsweep.orders.answer import Spend
from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS
from budgetsweep.scoring import explanations
from budgetsweep.scoring.cues import WordCounts
from budgetsweep.scoring.metrics import fit_metrics
from budgetsweep.scoring.recommendation import Recommendation
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study
from budgetsweep.scoring.wording import format_cost, metric_name

_MAX_ROWS = 60
_MAX_TEXT_CHARACTERS = 500
_MAX_WORD_CHARACTERS = 40


@dataclass(frozen=True)
class TextTable:
    """A text table has cells that are formatted already, for a page or a terminal.

    A column that is empty or a dash in every row is left out.

    Attributes:
        title: Its heading.
        caption: A line on how to read it.
        header: The name of each column.
        rows: The cells of each row. A page leaves out a table that has none.
        folded: Whether a page shows it closed at first.
        quotes_texts: Whether it has words from the items' texts, which may be private.

    Examples:
        >>> table = TextTable("Scores", "", ["Class", "Recall"], [["bike", "–"], ["pen", ""]])
        >>> table.header, table.rows
        (['Class'], [['bike'], ['pen']])
    """

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    folded: bool = False
    quotes_texts: bool = False

    def __post_init__(self) -> None:
        """Remove from `header` and `rows` the columns that are empty or a dash in every row.

        A table without rows keeps its header.
        """
        columns = zip(*self.rows, strict=True)
        is_used = [any(cell not in ("", "–") for cell in column) for column in columns]
        if not all(is_used):
            object.__setattr__(self, "header", list(compress(self.header, is_used)))
            object.__setattr__(self, "rows", [list(compress(row, is_used)) for row in self.rows])


def number_cell(value: float | None, number_format: str = ".2f") -> str:
    """Write a number that may be missing, for a table.

    Args:
        value: The number, or None.
        number_format: A specification for `format`, such as ".1%".

    Returns:
        The formatted number, or for None a dash, which `TextTable` counts as an empty cell.
    """
    return "–" if value is None else format(value, number_format)


def recommendations_table(recommendations: list[Recommendation]) -> TextTable:
    """Tabulate the budget that is recommended for each metric.

    That is the cheapest budget that no other beats significantly and by more than the tolerance,
    which is a difference too small to pay for.

    Args:
        recommendations: A recommendation for each metric.

    Returns:
        A table with a row for each that recommends a budget. It has the budget's cost and score,
        the most by which another could be better, and the "safe" budget: the cheapest that is shown
        to be within the tolerance of every more expensive one.
    """
    rows = []
    for recommendation in recommendations:
        arm = recommendation.recommended
        if not arm or not recommendation.expected:
            continue
        if not recommendation.beats_prior:
            finding = "none is shown to beat the class prior"
            rows.append([metric_name(recommendation.metric), finding, *["–"] * 4])
            continue
        rows.append(
            [
                metric_name(recommendation.metric),
                f"{arm.describe()}; {arm.strategy}",
                format_cost(arm.cost, recommendation.currency),
                recommendation.expected.describe(),
                f"{recommendation.could_lose:.3f}",
                recommendation.safe.describe() if recommendation.safe else "none shown",
            ]
        )
    return TextTable(
        "The advice for every metric",
        "Recommended: the cheapest budget that nothing clearly beats. Safe: the cheapest shown to "
        "be within tolerance of every more expensive one. Intervals are 95%.",
        ["Metric", "Recommended", "Cost", "Expected", "Could lose", "Safe"],
        rows,
    )


def spending_table(spend: Spend) -> TextTable:
    """Tabulate the ways to spend an amount of money, for someone who owns no labels.

    Args:
        spend: The purchases that were compared for one amount and metric.

    Returns:
        A table with a row for each one's labels per item, items, cost and expected score, and
        whether that score is extrapolated beyond the sizes that were trained on.
    """
    rows = [
        [
            str(option.k),
            f"{option.items:,}",
            format_cost(option.cost, spend.currency),
            option.expected.describe(),
            "extrapolated" if option.extrapolated else "within the pilot",
        ]
        for option in spend.options
    ]
    name = metric_name(spend.metric)
    return TextTable(
        f"Ways to spend {format_cost(spend.total, spend.currency)} from scratch: {name}",
        "The same total at each number of labels per item, as if no labels were owned.",
        ["Labels per item", "Items", "Cost", f"Expected {name}", "Basis"],
        rows,
    )


def apparent_gain_table(study: Study) -> TextTable:
    """Tabulate how much of accuracy's rise is cleaner test labels, and how much a better model.

    The rise is from the fewest to the most labels per item, where test items get as many labels as
    training items do.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.

    Returns:
        A table in percentage points, with a row for each strategy (the rule that makes training
        targets) and recipe (the hyperparameters) that has at least two numbers of labels per item.
        It has at most 60 rows.
    """
    rows = [
        [
            row.strategy,
            row.recipe,
            f"{row.from_k} to {row.to_k}",
            f"{100 * row.gain:+.1f}",
            f"{100 * row.cleaner_labels:+.1f}",
            f"{100 * row.better_model:+.1f}",
        ]
        for row in explanations.decompose_gain(study).head(_MAX_ROWS).itertuples()
    ]
    return TextTable(
        "Where the apparent gain comes from",
        "How much accuracy against the k bought labels rises, in points. Only the last column is "
        "due to a better model. The advice says whether that is more than noise.",
        ["Strategy", "Recipe", "k", "Apparent gain", "Cleaner test labels", "Better model"],
        rows,
    )


def accuracy_range_table(study: Study) -> TextTable:
    """Tabulate the lowest and the highest mean accuracy over the numbers of labels per item, k.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.

    Returns:
        A table with two rows for each strategy (the rule that makes training targets) and recipe
        (the hyperparameters): against the k labels bought, and against all labels. Each extreme
        comes with its k, and there are at most 60 rows.
    """
    reference_names = {"accuracy_at_k": "the k labels bought", "accuracy": "all labels"}
    rows = [
        [
            row.strategy,
            row.recipe,
            reference_names[row.measure],
            f"{row.lowest:.3f} (k = {row.lowest_k})",
            f"{row.highest:.3f} (k = {row.highest_k})",
        ]
        for row in explanations.accuracy_range(study).head(_MAX_ROWS).itertuples()
    ]
    return TextTable(
        "Lowest and highest accuracy",
        "Means over seeds. The extremes of a flat, noisy curve fall at arbitrary k.",
        ["Strategy", "Recipe", "Scored against", "Lowest", "Highest"],
        rows,
    )


def lowest_pvi_table(study: Study) -> TextTable:
    """Tabulate the test items with the lowest pointwise V-information at the most expensive budget.

    An item's PVI is the bits by which the model predicts its labels better than one that sees no
    text, so the text misleads where it is negative.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.

    Returns:
        A table of up to ten items' texts, labels, predicted classes and PVI, the lowest first.
        Texts are cut to 500 characters. It is folded, and marked as quoting texts.
    """
    data = study.data
    rows = []
    for item in explanations.lowest_pvi(study).itertuples():
        counts = zip(data.classes, data.counts[item.row], strict=True)
        labels = ", ".join(f"{name} {count}" for name, count in counts if count)
        texts = [column[item.row][:_MAX_TEXT_CHARACTERS] for column in data.texts.values()]
        rows.append([*texts, labels, data.classes[item.predicted], f"{item.pvi_bits:.2f}"])
    return TextTable(
        "The items with the lowest PVI",
        "Test items on which the text misleads the model most, at the most expensive budget. Look "
        "for unclear items or guidelines.",
        [*data.texts, "Labels", "Model", "PVI (bits)"],
        rows,
        folded=True,
        quotes_texts=True,
    )


def scores_table(study: Study, currency: str) -> TextTable:
    """Tabulate the mean scores over seeds of every budget and way of training, the cheapest first.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        currency: The sign or code that costs are shown with.

    Returns:
        A folded table of the items, labels per item and cost, a column for each metric, and the
        shares of items whose labels tied or ran out. Of more than 60 rows, only every nth is kept,
        so that at most 60 are left.
    """
    # The counts of right answers come before the losses, and a headline metric leads each group.
    metrics = sorted(
        [*fit_metrics(study.data.is_ordinal), *map(study.definition, study.custom_metrics)],
        key=lambda metric: (not metric.counts_answers, metric.key not in HEADLINE_QUESTIONS),
    )
    headings = {metric.key: metric.heading for metric in metrics if metric.heading}
    headings |= {"tie_rate": "Ties", "ran_out_rate": "Ran out"}
    means = mean_over_seeds(study.compared_rows, ARM_COLUMNS, list(headings))
    means = means.join(study.compared_rows.groupby(ARM_COLUMNS)[["items", "labels", "cost"]].mean())
    means = means.sort_values("cost", kind="stable")

    step = math.ceil(len(means) / _MAX_ROWS)
    rows = []
    for (policy, _, strategy, recipe), row in means.iloc[::step].iterrows():
        purchase = [
            f"{row['items']:,.0f}",
            f"{row.labels / row['items']:.1f}",
            format_cost(row.cost, currency),
        ]
        scores = [f"{row[column]:.3f}" for column in headings]
        rows.append([policy, strategy, recipe, *purchase, *scores])
    caption = (
        "Means over seeds, against all of the pilot's labels. Ties and running out of labels are "
        "shares of the bought items."
    )
    if step > 1:
        caption += f" One row in {step} is shown; results.csv has all."
    return TextTable(
        "Scores by budget",
        caption,
        ["Policy", "Strategy", "Recipe", "Items", "Labels per item", "Cost", *headings.values()],
        rows,
        folded=True,
    )


def tags_table(entries: list[dict[str, Any]]) -> TextTable:
    """Tabulate how common each tag is, how well people agree on it, and what is learnt of it.

    Args:
        entries: A summary of each tag, as `explanations.tag_summary` gives it.

    Returns:
        A table with a row for each tag, the commonest first. It has the share of labels that tick
        it, Krippendorff's α, the V-information in bits, the share of test items on which the text
        misleads the model, and the share of training items that are hard to learn.
    """
    rows = [
        [
            entry["tag"],
            number_cell(entry["ticked"], ".1%"),
            number_cell(entry["alpha"], ".2f"),
            number_cell(entry["v_information_bits"], ".3f"),
            number_cell(entry["negative_pvi"], ".0%"),
            number_cell(entry["hard"], ".1%"),
        ]
        for entry in sorted(entries, key=lambda entry: -entry["ticked"])
    ]
    return TextTable(
        "What is learnt of each tag",
        "At the largest budget. V-information is in bits, and a negative PVI marks an item that "
        "the text misleads on. pvi.parquet and cartography.parquet have each tag's items.",
        ["Tag", "Ticked", "α", "V-information", "Negative PVI", "Hard"],
        rows,
    )


def cue_words_table(word_counts: WordCounts, title: str) -> TextTable:
    """Tabulate the words that point most strongly to each class.

    Args:
        word_counts: How often each word is used in each class.
        title: The table's heading.

    Returns:
        A table with a row for each class, marked as quoting texts. It lists the words with the
        highest smoothed pointwise mutual information, each with its uses in that class and in all.
    """
    rows = []
    for column, class_name in enumerate(word_counts.classes):
        cues = [
            f"{word_counts.words[row][:_MAX_WORD_CHARACTERS]} "
            f"({word_counts.counts[row, column]:,}/{word_counts.totals[row]:,})"
            for row in word_counts.cue_rows(column)
        ]
        rows.append([class_name, ", ".join(cues)])
    return TextTable(
        title,
        "The words with the highest smoothed PMI for each class, strongest first, each with its "
        "uses in that class and in all.",
        ["Class", "Words"],
        rows,
        quotes_texts=True,
    )
