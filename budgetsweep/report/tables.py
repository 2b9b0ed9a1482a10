"""The report's tables, as text."""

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

_MOST_ROWS = 60


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    folded: bool = False
    quotes_texts: bool = False

    def __post_init__(self) -> None:
        """A column that is empty in every row is left out."""
        used = [
            any(cell not in ("", "–") for cell in cells) for cells in zip(*self.rows, strict=True)
        ]
        if not all(used):
            object.__setattr__(self, "header", list(compress(self.header, used)))
            object.__setattr__(self, "rows", [list(compress(row, used)) for row in self.rows])


def number_cell(value: float | None, number_format: str = ".2f") -> str:
    """Write a number that may be missing, for a table.

    Args:
        value: The number, or None.
        number_format: Its format.

    Returns:
        The number, or a dash, which `TextTable` counts as an empty cell.
    """
    return "–" if value is None else format(value, number_format)


def recommendations_table(recommendations: list[Recommendation]) -> TextTable:
    rows = [
        [
            metric_name(entry.metric),
            f"{arm.describe()}; {arm.strategy}",
            format_cost(arm.cost, entry.currency),
            entry.expected.describe(),
            f"{entry.could_lose:.3f}",
            entry.safe.describe() if entry.safe else "none shown",
        ]
        for entry in recommendations
        if (arm := entry.recommended) and entry.expected
    ]
    return TextTable(
        "The advice for every metric",
        "Recommended: the cheapest budget that nothing clearly beats. Safe: the cheapest shown to "
        "be within tolerance of every dearer one. Intervals are 95%.",
        ["Metric", "Recommended", "Cost", "Expected", "Could lose", "Safe"],
        rows,
    )


def spending_table(spend: Spend) -> TextTable:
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
    title = f"Ways to spend {format_cost(spend.total, spend.currency)} from scratch: {name}"
    return TextTable(
        title,
        "The same total at each depth, as if no labels were owned.",
        ["Labels per item", "Items", "Cost", f"Expected {name}", "Basis"],
        rows,
    )


def apparent_gain_table(study: Study) -> TextTable:
    rows = [
        [
            row.strategy,
            row.recipe,
            f"{row.from_k} to {row.to_k}",
            *(f"{100 * value:+.1f}" for value in row[-3:]),
        ]
        for row in explanations.decompose_gain(study).head(_MOST_ROWS).itertuples()
    ]
    return TextTable(
        "Where the apparent gain comes from",
        "The rise in accuracy against the k labels bought, in points. Only the last column is a "
        "better model, and the advice says whether that is more than noise.",
        ["Strategy", "Recipe", "k", "Apparent gain", "Cleaner test labels", "Better model"],
        rows,
    )


def accuracy_range_table(study: Study) -> TextTable:
    against = {"accuracy_at_k": "the k labels bought", "accuracy": "all labels"}
    rows = [
        [
            row.strategy,
            row.recipe,
            against[row.measure],
            f"{row.lowest:.3f} (k = {row.lowest_k})",
            f"{row.highest:.3f} (k = {row.highest_k})",
        ]
        for row in explanations.accuracy_range(study).head(_MOST_ROWS).itertuples()
    ]
    return TextTable(
        "Lowest and highest accuracy",
        "Means over seeds. The extremes of a flat, noisy curve fall at arbitrary k.",
        ["Strategy", "Recipe", "Scored against", "Lowest", "Highest"],
        rows,
    )


def lowest_pvi_table(study: Study) -> TextTable:
    data, rows = study.data, []
    for item in explanations.lowest_pvi(study).itertuples():
        labels = ", ".join(
            f"{name} {n}" for name, n in zip(data.classes, data.counts[item.row], strict=True) if n
        )
        texts = [column[item.row][:500] for column in data.texts.values()]
        rows.append([*texts, labels, data.classes[item.predicted], f"{item.pvi_bits:.2f}"])
    return TextTable(
        "The items with the lowest PVI",
        "Test items on which the text misleads the model most, at the dearest budget. Look for "
        "unclear items or guidelines.",
        [*data.texts, "Labels", "Model", "PVI (bits)"],
        rows,
        folded=True,
        quotes_texts=True,
    )


def scores_table(study: Study, currency: str) -> TextTable:
    # The counts of right answers come before the losses, and a headline metric leads each group.
    metrics = sorted(
        fit_metrics(study.data.is_ordinal),
        key=lambda metric: (not metric.counts_answers, metric.key not in HEADLINE_QUESTIONS),
    )
    names = {metric.key: metric.heading for metric in metrics if metric.heading}
    names |= {"tie_rate": "Ties", "ran_out_rate": "Ran out"}
    means = mean_over_seeds(study.compared_rows, ARM_COLUMNS, list(names))
    means = means.join(study.compared_rows.groupby(ARM_COLUMNS)[["items", "labels", "cost"]].mean())
    means = means.sort_values("cost", kind="stable")
    step = -(-len(means) // _MOST_ROWS)
    rows = [
        [
            policy,
            strategy,
            recipe,
            f"{row['items']:,.0f}",
            f"{row.labels / row['items']:.1f}",
            format_cost(row.cost, currency),
        ]
        + [f"{row[name]:.3f}" for name in names]
        for (policy, _, strategy, recipe), row in means.iloc[::step].iterrows()
    ]
    return TextTable(
        "Scores by budget",
        "Means over seeds, against all of the pilot's labels. Ties and running out of labels are "
        "shares of the bought items."
        + f" One row in {step} is shown; results.csv has all."
        * (step > 1),
        ["Policy", "Strategy", "Recipe", "Items", "Labels per item", "Cost", *names.values()],
        rows,
        folded=True,
    )


def tags_table(entries: list[dict[str, Any]]) -> TextTable:
    forms = {
        "ticked": ".1%",
        "alpha": ".2f",
        "v_information_bits": ".3f",
        "negative_pvi": ".0%",
        "hard": ".1%",
    }
    return TextTable(
        "What is learnt of each tag",
        "At the largest budget. V-information is in bits, and a negative PVI marks an item that "
        "the text misleads on. pvi.parquet and cartography.parquet have each tag's items.",
        ["Tag", "Ticked", "α", "V-information", "Negative PVI", "Hard"],
        [
            [entry["tag"], *(number_cell(entry[key], form) for key, form in forms.items())]
            for entry in sorted(entries, key=lambda entry: -entry["ticked"])
        ],
    )


def cue_words_table(table: WordCounts, title: str) -> TextTable:
    rows = [
        [
            name,
            ", ".join(
                f"{table.words[row][:40]} ({table.counts[row, column]:,}/{table.totals[row]:,})"
                for row in table.cue_rows(column)
            ),
        ]
        for column, name in enumerate(table.classes)
    ]
    return TextTable(
        title,
        "The words with the highest smoothed PMI for each class, strongest first, each with its "
        "uses in that class and in all.",
        ["Class", "Words"],
        rows,
        quotes_texts=True,
    )
