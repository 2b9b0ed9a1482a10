"""This module turns the result of `gap` into tables of text, for the terminal and for the page."""

from typing import Any

import pandas as pd

from budgetsweep.artifacts.result import GIVEAWAYS_PER_DATASET, Gaps
from budgetsweep.report.tables import TextTable

GAP_TITLES = {"accuracy_gap": "Accuracy gap", "f1_gap": "Macro F1 gap"}
"""How each gap's column is headed."""


def dataset_titles(result: Gaps) -> dict[str, str]:
    """Say how each dataset is shown to the user.

    Args:
        result: What `gap` measured.

    Returns:
        For each dataset's name, that name with "(synthetic)" after it where that is so.
    """
    titles = {}
    for dataset in result.datasets:
        name = dataset["name"]
        titles[name] = f"{name} (synthetic)" if dataset["synthetic"] else name
    return titles


def gap_heading(result: Gaps) -> str:
    """Describe in one line how a result was measured.

    Args:
        result: What `gap` measured.

    Returns:
        A line with the fields that the classifier saw, the classifier and the number of splits,
        such as "Seeing only hypothesis · TF-IDF · 100 splits".
    """
    if result.model == "tfidf":
        classifier = "TF-IDF"
    elif result.finetuned:
        classifier = f"{result.model}, fine-tuned"
    else:
        classifier = f"softmax on {result.model}"
    fields = dict.fromkeys(name for dataset in result.datasets for name in dataset["visible"])
    repeats = result.repeats["repeat"].nunique()
    splits = "1 split" if repeats == 1 else f"{repeats} splits"
    return f"Seeing only {', '.join(fields)} · {classifier} · {splits}"


def gap_tables(result: Gaps) -> list[TextTable]:
    """Lay the result of `gap` out as tables of text.

    A gap is the points by which a model that sees only a part of the input beats uniform guessing.

    Args:
        result: What `gap` measured.

    Returns:
        First each dataset's gap on itself. With several datasets, each one's gaps on the others,
        their overlap and the t-tests follow. Last come the items that are given away most. A
        table without rows is left out.
    """
    tables = [_within_dataset_table(result)]
    if len(result.datasets) > 1:
        tables += [_cross_dataset_table(result, metric) for metric in GAP_TITLES]
        tables.append(_overlap_table(result))
    tables += [_t_test_table(result), _giveaway_table(result)]
    return [table for table in tables if table.rows]


def _within_dataset_table(result: Gaps) -> TextTable:
    """Tabulate how far a model on a part of the input beats guessing, on its own dataset.

    Args:
        result: What `gap` measured.

    Returns:
        A row per dataset, with the training size, the gaps (points above uniform guessing) in
        accuracy and macro F1 with any 95% intervals, the gaps of always answering the commonest
        class, and the V-information in bits.
    """
    titles = dataset_titles(result)
    rows = [
        [
            titles[cell["train"]],
            f"{cell['train_items']:,.0f}",
            *(_format_gap_with_interval(cell, metric) for metric in GAP_TITLES),
            f"{cell['majority_accuracy_gap']:.1f}, {cell['majority_f1_gap']:.1f}",
            f"{cell['v_information_bits']:.3f}",
        ]
        for cell in result.gaps.query("train == test").to_dict("records")
    ]
    return TextTable(
        "Each dataset's own gap",
        "Points above uniform guessing, with 95% intervals. Without an artifact, the accuracy gap "
        "is no more than the majority class's.",
        ["Dataset", "Trained on", *GAP_TITLES.values(), "Majority's gaps", "V-information (bits)"],
        rows,
    )


def _cross_dataset_table(result: Gaps, metric: str) -> TextTable:
    """Tabulate one kind of gap for a model that is trained on each dataset and tested on each.

    Args:
        result: What `gap` measured.
        metric: "accuracy_gap" or "f1_gap", which are that score's points above uniform guessing.

    Returns:
        A row per training set and a column per test set, with the mean ± standard deviation over
        splits.
    """
    cells = [
        _format_mean_and_sd(mean, sd)
        for mean, sd in zip(result.gaps[metric], result.gaps[f"{metric}_sd"], strict=True)
    ]
    explanation = "Trained on A and tested on B: the mean and standard deviation over splits."
    return _train_by_test_table(result, f"{GAP_TITLES[metric]} of A on B", explanation, cells)


def _overlap_table(result: Gaps) -> TextTable:
    """Tabulate how many items were tested on, for each pair of a training set and a test set.

    Args:
        result: What `gap` measured.

    Returns:
        A row per training set and a column per test set. A cell has three means over the splits:
        the items tested, those removed for sharing a text with the training part, and the points of
        accuracy above uniform guessing from always answering the commonest training class.
    """
    cells = []
    for cell in result.gaps.itertuples():
        majority_gap = cell.majority_accuracy_gap
        majority_text = "–" if pd.isna(majority_gap) else f"{majority_gap:.1f}"
        cells.append(f"{cell.test_items:,.0f}; {cell.overlap_removed:,.0f}; {majority_text}")
    explanation = (
        "Items of B that were tested; those removed for sharing a text with A's training part; "
        "the accuracy gap of A's majority class."
    )
    title = "Tested; overlap removed; majority's gap"
    return _train_by_test_table(result, title, explanation, cells)


def _train_by_test_table(result: Gaps, title: str, explanation: str, cells: list[str]) -> TextTable:
    """Arrange cells, given row by row, with a row per training set and a column per test set.

    Args:
        result: What `gap` measured, for the datasets' names.
        title: The table's title.
        explanation: The sentence that is shown with it.
        cells: The text of each cell, n × n for n datasets.
    """
    names = list(dataset_titles(result).values())
    width = len(names)
    rows = [[name, *cells[row * width : (row + 1) * width]] for row, name in enumerate(names)]
    return TextTable(title, explanation, ["A \\ B", *names], rows)


def _t_test_table(result: Gaps) -> TextTable:
    """Tabulate the corrected and the plain t-test of each difference between two datasets.

    Args:
        result: What `gap` measured.

    Returns:
        A row for each pair of datasets and each measure that was tested: the points above guessing
        in accuracy or macro F1, or the seconds to write an item. The corrected test allows for the
        overlap between splits, and is a dash for seconds. There may be no rows.
    """
    rows = [
        [
            f"{test.first} − {test.second}",
            GAP_TITLES.get(test.metric, "Seconds per item"),
            f"{test.difference:.1f}",
            _format_t_test(test.corrected_t, test.corrected_df, test.corrected_p),
            _format_t_test(test.t, test.df, test.p),
        ]
        for test in result.tests.itertuples()
    ]
    return TextTable(
        "Differences between datasets",
        "For gaps, go by the corrected test. The plain one takes splits of one dataset for "
        "independent, and finds differences that are not there.",
        ["Datasets", "Measure", "Difference", "Corrected t-test", "Plain t-test"],
        rows,
    )


def _giveaway_table(result: Gaps) -> TextTable:
    """Tabulate each dataset's ten items whose visible text alone tells most about their label.

    Args:
        result: What `gap` measured.

    Returns:
        A row per item, with the first 200 characters of that text, the dataset, the label, and the
        PVI: how many bits better the model predicts it than the class shares do. Items whose PVI is
        not above 0 are left out.
    """
    informative = result.pvi[result.pvi.pvi_bits > 0]
    items = informative.groupby("dataset", sort=False).head(GIVEAWAYS_PER_DATASET)
    return TextTable(
        "The items given away most",
        "Those whose visible text alone tells most about their label, when held out.",
        ["Text", "Dataset", "Label", "PVI (bits)"],
        [
            [item.text[:200], item.dataset, item.label, f"{item.pvi_bits:.2f}"]
            for item in items.itertuples()
        ],
    )


def _format_gap_with_interval(cell: dict[str, Any], metric: str) -> str:
    """Write a score's points above guessing as "9.7 (8.1 to 11.3)", or as "9.7" without bounds.

    Args:
        cell: A row of `Gaps.gaps`, which is for one training set and one test set.
        metric: The column to write, "accuracy_gap" or "f1_gap". Its bounds end in "_low" and
            "_high".
    """
    low = cell[f"{metric}_low"]
    high = cell[f"{metric}_high"]
    if pd.isna(low):
        return f"{cell[metric]:.1f}"
    return f"{cell[metric]:.1f} ({low:.1f} to {high:.1f})"


def _format_mean_and_sd(mean: float, sd: float) -> str:
    """Write a mean and its standard deviation as "9.7 ± 1.2", or as "9.7" if `sd` is NaN.

    A mean of NaN is written as "all overlap", since no item was left to test.
    """
    if pd.isna(mean):
        return "all overlap"
    return f"{mean:.1f}" if pd.isna(sd) else f"{mean:.1f} ± {sd:.1f}"


def _format_t_test(t: float, degrees_of_freedom: float, p: float) -> str:
    """Write a test as "t(198) = 2.31, p = 0.022", or as a dash if `t` is NaN.

    A p below 0.001 is written as "p < 0.001".
    """
    if pd.isna(t):
        return "–"
    p_text = "< 0.001" if p < 0.001 else f"= {p:.3f}"
    return f"t({degrees_of_freedom:.0f}) = {t:.2f}, p {p_text}"
