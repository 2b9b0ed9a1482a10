"""This module prints a sweep's results when `run` or `report` ends."""

import shlex
from typing import TYPE_CHECKING, Any

from budgetsweep.cli.order_output import print_class_scores, print_order
from budgetsweep.cli.terminal import print_line, print_paragraph, print_report_table, print_table

if TYPE_CHECKING:
    from budgetsweep.sweep.result import Result

_MAX_TABLE_ROWS = 24
_MAX_FAILURES_SHOWN = 10
_SCORES_CAPTION = (
    'Scores are means over seeds. "accuracy" is against all of an item\'s labels, and in a tie any '
    'leading class is right. "acc. at k" is against only k labels, with ties broken at random, so '
    "it rises with k even if the model does not improve. KL is in nats, and lower is better."
)
_METRIC_HEADINGS = {
    "accuracy_at_k": "acc. at k",
    "accuracy": "accuracy",
    "kl_nats": "KL",
    "kl_nats_calibrated": "KL calib.",
}


def print_sweep_result(result: "Result", all_notes: bool = False) -> None:
    """Print each study's advice and scores, then the failures and where the outputs are.

    A study is the fits of one model on one dataset. Of a multi-label task's tags, only the one that
    has its order is printed. At most 10 failures are shown.

    Args:
        result: A sweep that has been analysed.
        all_notes: Whether to print every note of an order, and not the three most important.

    Raises:
        SystemExit: With status 1, if fits are missing.
    """
    summary = result.summary
    for study in summary["studies"]:
        if study.get("stands_for_all", True):
            _print_study(result, study, all_notes)
    print_line()
    for dropped in summary["dropped"]:
        print_paragraph(dropped["sentence"], "  - ")
    for failure in summary["failures"][:_MAX_FAILURES_SHOWN]:
        print_paragraph(f"{failure['fit']}: {failure['cause']}", "Failed: ")
    counts = ", ".join(f"{count:,} {name}" for name, count in summary["fits"].items())
    print_line(f"Fits: {counts}")
    print_line(f"Report: {result.output}/report.html")
    print_line(f"MLflow: budgetsweep ui {shlex.quote(result.output)}")
    if not result.complete:
        print_line("The sweep is incomplete. `budgetsweep run` trains what is missing.")
        raise SystemExit(1)


def _print_study(result: "Result", study: dict[str, Any], all_notes: bool) -> None:
    """Print the orders or answers, the tables and the warnings for one model on one dataset.

    An order says what to buy with a budget. Without one, the answer to the config's own question
    is printed, and the report has those on other metrics.

    Args:
        result: The analysed sweep, which has the orders and the fits.
        study: The entry of its summary's `studies` for that model and dataset.
        all_notes: Whether to print every note of an order.
    """
    from budgetsweep.orders.answer import Advice, ClassScore
    from budgetsweep.report.tables import tags_table

    print_line(f"\n{study['title']}\n")
    orders = [
        order
        for order in result.summary["orders"]
        if order["dataset"] == study["dataset"] and order["model"] == study["model"]
    ]
    for order in orders:
        print_order(Advice.from_json(order), all_notes)
    # Beside an order, answers that price a total from scratch would read as rival orders.
    if not orders:
        for answer in study["answers"][:1]:
            print_paragraph(f"{answer['question']}: {answer['sentence']}")
            for note in answer["notes"]:
                print_paragraph(note, "  - ")
            print_line()
    if study["classes"]:
        scores = [ClassScore(**score) for score in study["classes"]]
        print_class_scores(scores, study["majority_baseline"], "the models of the largest budget")
        print_line()
    if study.get("tags"):
        print_report_table(tags_table(study["tags"]))
        print_line()
    _print_scores_by_budget(result, study["dataset"], study["model"])
    for warning in study["warnings"]:
        print_paragraph(warning, "  ! ")


def _print_scores_by_budget(result: "Result", dataset: str, model: str) -> None:
    """Print each strategy's and budget's cost and scores as means over seeds, unless too many.

    The scores are accuracy against the bought labels and against all, and KL divergence before and
    after calibration. Subsets of the items and training settings get rows of their own if there are
    several. With more than 24 rows, a line points to the report instead, and with none nothing is
    printed.

    Args:
        result: The analysed sweep. Only its fits that are marked as `compared` count.
        dataset: The name of the dataset whose fits are shown.
        model: The name of the model whose fits are shown.
    """
    from budgetsweep.scoring.seeds import mean_over_seeds
    from budgetsweep.scoring.wording import format_cost

    fits = result.fits
    fits = fits[(fits.dataset == dataset) & (fits.model == model) & fits.compared]
    axes = ["strategy", "policy"]
    if fits.subset.nunique() > 1:
        axes.append("subset")
    if "search" in result.summary or fits.groupby([*axes, "seed"]).size().max() > 1:
        axes.append("recipe")
    costs = fits.groupby(axes).cost.mean()
    own_metrics = result.summary["settings"].get("analysis", {}).get("metrics", ())
    headings = _METRIC_HEADINGS | {metric["name"]: metric["name"] for metric in own_metrics}
    means = mean_over_seeds(fits, axes, list(headings)).join(costs).reset_index()
    means = means.sort_values(["strategy", "cost"], kind="stable")
    if len(means) > _MAX_TABLE_ROWS:
        print_line(f"The {len(means):,} budgets and recipes are in the report and in results.csv.")
    elif len(means):
        currency = result.summary["settings"].get("costs", {}).get("currency", "")
        rows = []
        for _, mean in means.iterrows():
            names = [mean[axis] for axis in axes]
            scores = [f"{mean[metric]:.3f}" for metric in headings]
            rows.append([*names, format_cost(mean.cost, currency), *scores])
        print_table([*axes, "cost", *headings.values()], rows)
        caption = _SCORES_CAPTION
        if "subset" in axes:
            caption += ' "subset" is how many of the items were used.'
        print_paragraph(caption)
