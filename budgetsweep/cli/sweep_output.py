"""What `run` and `report` print when they end."""

import shlex
from typing import TYPE_CHECKING

from budgetsweep.cli.order_output import print_class_scores, print_order
from budgetsweep.cli.terminal import print_line, print_paragraph, print_report_table, print_table

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result

_MOST_ROWS = 24
_SHOWN = {
    "accuracy_at_k": "acc. at k",
    "accuracy": "accuracy",
    "kl_nats": "KL",
    "kl_nats_calibrated": "KL calib.",
}


def print_sweep_result(result: "Result") -> None:
    """The advice, then each study's table. Exits with 1 if fits are missing."""
    from budgetsweep.orders.answer import Advice, ClassScore
    from budgetsweep.report.tables import tags_table

    summary = result.summary
    for study in summary["studies"]:
        if not study.get("stands_for_all", True):
            continue
        print_line(f"\n{study['title']}\n")
        names = study["dataset"], study["model"]
        orders = [o for o in summary["orders"] if (o["dataset"], o["model"]) == names]
        for entry in orders:
            print_order(Advice.from_json(entry))
        # Beside an order, answers that price a total from scratch would read as rival orders.
        for answer in () if orders else study["answers"]:
            print_paragraph(f"{answer['question']}: {answer['sentence']}")
            for note in answer["notes"]:
                print_paragraph(note, "  - ")
            print_line()
        if study["classes"]:
            scores = [ClassScore(**score) for score in study["classes"]]
            print_class_scores(scores, study["majority_baseline"])
            print_line()
        if study.get("tags"):
            print_report_table(tags_table(study["tags"]))
            print_line()
        _table(result, study["dataset"], study["model"])
        for warning in study["warnings"]:
            print_paragraph(warning, "  ! ")
    print_line()
    for loser in summary["dropped"]:
        print_paragraph(loser["sentence"], "  - ")
    for failure in summary["failures"][:10]:
        print_paragraph(f"{failure['fit']}: {failure['cause']}", "Failed: ")
    counts = ", ".join(f"{count:,} {name}" for name, count in summary["fits"].items())
    print_line(f"Fits: {counts}")
    print_line(f"Report: {result.output}/report.html")
    print_line(f"MLflow: budgetsweep ui {shlex.quote(result.output)}")
    if not result.complete:
        print_line("The sweep is incomplete. `budgetsweep run` trains what is missing.")
        raise SystemExit(1)


def _table(result: "Result", dataset: str, model: str) -> None:
    from budgetsweep.scoring.seeds import mean_over_seeds

    fits = result.fits
    rows = fits[(fits.dataset == dataset) & (fits.model == model) & fits.compared]
    axes = ["strategy", "policy"] + ["subset"] * (rows.subset.nunique() > 1)
    if rows.groupby([*axes, "seed"]).size().max() > 1:
        axes.append("recipe")
    means = (
        mean_over_seeds(rows, axes, list(_SHOWN)).join(rows.groupby(axes).cost.mean()).reset_index()
    )
    means = means.sort_values(["strategy", "cost"], kind="stable")
    if len(means) > _MOST_ROWS:
        print_line(f"The {len(means):,} budgets and recipes are in the report and in results.csv.")
    elif len(means):
        cells = [
            [
                *(row[axis] for axis in axes),
                f"{row.cost:,.0f}",
                *(f"{row[name]:.3f}" for name in _SHOWN),
            ]
            for _, row in means.iterrows()
        ]
        print_table([*axes, "cost", *_SHOWN.values()], cells)
        print_paragraph(
            'Means over seeds, against all of the pilot\'s labels. "acc. at k" is '
            "against the budget's own, which get cleaner with k. KL is in nats, lower is better."
        )
