"""What `run` and `report` print when they end."""

import shlex
import shutil
import textwrap
from typing import TYPE_CHECKING

from budgetsweep.cli.terminal import say, say_table

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result

_MOST_ROWS = 24
_SHOWN = {
    "accuracy_at_k": "acc. at k",
    "accuracy": "accuracy",
    "kl_nats": "KL",
    "kl_nats_calibrated": "KL calib.",
}


def say_result(result: "Result") -> None:
    """The advice, then each study's table. Exits with 1 if fits are missing."""
    summary = result.summary
    for study in summary["studies"]:
        say(f"\n{study['title']}\n")
        for answer in study["answers"]:
            _paragraph(f"{answer['question']}: {answer['sentence']}", "")
            for note in answer["notes"]:
                _paragraph(note, "  - ")
            say()
        _table(result, study["dataset"], study["model"])
        for warning in study["warnings"]:
            _paragraph(warning, "  ! ")
    say()
    for failure in summary["failures"][:10]:
        _paragraph(f"{failure['fit']}: {failure['cause']}", "Failed: ")
    counts = ", ".join(f"{count:,} {name}" for name, count in summary["fits"].items())
    say(f"Fits: {counts}")
    say(f"Report: {result.output}/report.html")
    say(f"MLflow: budgetsweep ui {shlex.quote(result.output)}")
    if not result.complete:
        say("The sweep is incomplete. `budgetsweep run` trains what is missing.")
        raise SystemExit(1)


def _paragraph(text: str, lead: str) -> None:
    width = min(100, shutil.get_terminal_size((100, 0)).columns)
    say(textwrap.fill(text, width, initial_indent=lead, subsequent_indent=" " * len(lead)))


def _table(result: "Result", dataset: str, model: str) -> None:
    fits = result.fits
    rows = fits[(fits.dataset == dataset) & (fits.model == model) & fits.compared]
    axes = ["strategy", "policy"] + ["subset"] * (rows.subset.nunique() > 1)
    if rows.groupby([*axes, "seed"]).size().max() > 1:
        axes.append("recipe")
    means = rows.groupby(axes, sort=False)[["cost", *_SHOWN]].mean().reset_index()
    means = means.sort_values(["strategy", "cost"], kind="stable")
    if len(means) > _MOST_ROWS:
        say(f"The {len(means):,} budgets and recipes are in the report and in results.csv.")
    elif len(means):
        cells = [
            [
                *(row[axis] for axis in axes),
                f"{row.cost:,.0f}",
                *(f"{row[name]:.3f}" for name in _SHOWN),
            ]
            for _, row in means.iterrows()
        ]
        say_table([*axes, "cost", *_SHOWN.values()], cells)
        _paragraph(
            'Means over seeds, against all of the pilot\'s labels. "acc. at k" is '
            "against the budget's own, which get cleaner with k. KL is in nats, lower is better.",
            "",
        )
