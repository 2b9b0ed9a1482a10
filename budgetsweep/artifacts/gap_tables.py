"""A gap result as tables of text, for the terminal and for the page."""

from typing import Any

import pandas as pd

from budgetsweep.artifacts.result import GIVEAWAYS, Gaps
from budgetsweep.report.tables import TextTable

METRICS = {"accuracy_gap": "Accuracy gap", "f1_gap": "Macro F1 gap"}


def titles(result: Gaps) -> dict[str, str]:
    return {d["name"]: d["name"] + " (synthetic)" * d["synthetic"] for d in result.datasets}


def gap_heading(result: Gaps) -> str:
    model = f"{result.model}, fine-tuned" if result.finetuned else f"softmax on {result.model}"
    fields = ", ".join(dict.fromkeys(name for d in result.datasets for name in d["visible"]))
    repeats = result.repeats["repeat"].nunique()
    return (
        f"Seeing only {fields} · {'TF-IDF' if result.model == 'tfidf' else model} · "
        f"{repeats} split{'s' * (repeats != 1)}"
    )


def gap_tables(result: Gaps) -> list[TextTable]:
    found = [_own(result)]
    if len(result.datasets) > 1:
        found += [*(_matrix(result, metric) for metric in METRICS), _overlap(result)]
    return [table for table in (*found, _tests(result), _giveaways(result)) if table.rows]


def _own(result: Gaps) -> TextTable:
    def gap(cell: dict[str, Any], metric: str) -> str:
        low, high = cell[f"{metric}_low"], cell[f"{metric}_high"]
        return f"{cell[metric]:.1f}" + ("" if pd.isna(low) else f" ({low:.1f} to {high:.1f})")

    rows = [
        [
            titles(result)[cell["train"]],
            f"{cell['train_items']:,.0f}",
            *(gap(cell, metric) for metric in METRICS),
            f"{cell['majority_accuracy_gap']:.1f}, {cell['majority_f1_gap']:.1f}",
            f"{cell['v_information_bits']:.3f}",
        ]
        for cell in result.gaps.query("train == test").to_dict("records")
    ]
    return TextTable(
        "Each dataset's own gap",
        "Points above uniform guessing, with 95% intervals. Without an artifact, the accuracy gap "
        "is no more than the majority class's.",
        ["Dataset", "Trained on", *METRICS.values(), "Majority's gaps", "V-information (bits)"],
        rows,
    )


def _grid(result: Gaps, title: str, reading: str, cells: list[str]) -> TextTable:
    names = list(titles(result).values())
    rows = [[name, *cells[n * len(names) :][: len(names)]] for n, name in enumerate(names)]
    return TextTable(title, reading, ["A \\ B", *names], rows)


def _matrix(result: Gaps, metric: str) -> TextTable:
    cells = [
        "all overlap" if pd.isna(mean) else f"{mean:.1f}" + ("" if pd.isna(sd) else f" ± {sd:.1f}")
        for mean, sd in zip(result.gaps[metric], result.gaps[f"{metric}_sd"], strict=True)
    ]
    reading = "Trained on A and tested on B: the mean and standard deviation over splits."
    return _grid(result, f"{METRICS[metric]} of A on B", reading, cells)


def _overlap(result: Gaps) -> TextTable:
    cells = [
        f"{cell.test_items:,.0f}; {cell.overlap_removed:,.0f}; "
        + ("–" if pd.isna(cell.majority_accuracy_gap) else f"{cell.majority_accuracy_gap:.1f}")
        for cell in result.gaps.itertuples()
    ]
    reading = (
        "Items of B that were tested; those removed for sharing a text with A's training part; "
        "the accuracy gap of A's majority class."
    )
    return _grid(result, "Tested; overlap removed; majority's gap", reading, cells)


def _tests(result: Gaps) -> TextTable:
    def outcome(t: float, freedom: float, p: float) -> str:
        chance = "< 0.001" if p < 0.001 else f"= {p:.3f}"
        return "–" if pd.isna(t) else f"t({freedom:.0f}) = {t:.2f}, p {chance}"

    rows = [
        [
            f"{test.first} − {test.second}",
            METRICS.get(test.metric, "Seconds per item"),
            f"{test.difference:.1f}",
            outcome(test.corrected_t, test.corrected_df, test.corrected_p),
            outcome(test.t, test.df, test.p),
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


def _giveaways(result: Gaps) -> TextTable:
    items = result.pvi[result.pvi.pvi_bits > 0].groupby("dataset", sort=False).head(GIVEAWAYS)
    return TextTable(
        "The items given away most",
        "Those whose visible text alone tells most about their label, when held out.",
        ["Text", "Dataset", "Label", "PVI (bits)"],
        [[i.text[:200], i.dataset, i.label, f"{i.pvi_bits:.2f}"] for i in items.itertuples()],
    )
