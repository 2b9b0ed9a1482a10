"""This module draws the figures that show scores against cost."""

from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS
from budgetsweep.report.drawing import GREY, Picture, draw_panels, format_cost_axis, series_style
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study

_MAX_POLICIES_IN_LEGEND = 7


def draw_frontier(study: Study, totals: list[float], unit: str) -> Picture:
    """Draw every budget's accuracy and KL against its cost, with the best that each cost reaches.

    A budget is a policy, which is a rule for how many labels each item gets, on a number of items.
    Each is shown as its mean over seeds, with the way of training that is best on that metric.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        totals: The amounts of money that the user has, which are marked with vertical lines.
        unit: The unit of the cost axis, or an empty string.

    Returns:
        A figure with a panel for accuracy and one for calibrated KL, and a line for each policy.
    """
    picture = Picture(
        "frontier",
        "What each amount buys",
        "Each mark is a budget with its best strategy and recipe; a line joins one policy on more "
        "and more items. Aim for high accuracy or low KL, as far left as you can.",
    )
    means = mean_over_seeds(study.compared_rows, ARM_COLUMNS, list(HEADLINE_QUESTIONS))
    means = means.join(study.compared_rows.groupby(ARM_COLUMNS).cost.mean()).reset_index()
    policies = list(means.groupby("policy").cost.max().sort_values().index)
    if len(policies) > _MAX_POLICIES_IN_LEGEND:
        # Policies of one kind then share an entry, which leaves out their arguments.
        legend_labels = {policy: policy.partition("(")[0] for policy in policies}
    else:
        legend_labels = {policy: policy for policy in policies}
    distinct_labels = dict.fromkeys(legend_labels.values())
    styles = {label: series_style(number) for number, label in enumerate(distinct_labels)}

    with draw_panels(picture, 2, study.title) as axes:
        for panel, metric in zip(axes, HEADLINE_QUESTIONS, strict=True):
            sign = METRICS[metric].sign
            ranked = means.sort_values(metric, ascending=sign < 0)
            budgets = ranked.drop_duplicates(["policy", "subset"]).sort_values("cost")
            best_so_far = sign * np.maximum.accumulate(sign * budgets[metric])
            panel.step(
                budgets.cost,
                best_so_far,
                where="post",
                color="#bbbbbb",
                linewidth=3,
                label="best so far",
            )
            for policy, label in legend_labels.items():
                rows = budgets[budgets.policy == policy]
                panel.plot(rows.cost, rows[metric], linewidth=1, label=label, **styles[label])
            for total in set(totals):
                panel.axvline(total, color=GREY, linestyle=":", label="your budget")
            panel.set_ylabel(METRICS[metric].axis_label)
            format_cost_axis(panel, unit)
    return picture


def draw_search(study: Study, outcome: dict[str, Any], unit: str) -> Picture:
    """Draw the dev scores of a search's trials, in their order and against their cost.

    A trial is one configuration that the search tried. Those without a dev score are left out.

    Args:
        study: The scored fits of the dataset and model, which give the figure its heading and
            metric.
        outcome: The search's trials and winner, as summary.json has them.
        unit: The unit of the cost axis, or an empty string.

    Returns:
        A figure with two panels. The first has the best score so far, and the second marks the
        Pareto front and the winner.
    """
    metric = study.definitions[outcome["metric"]]
    direction = "Higher" if metric.higher_is_better else "Lower"
    picture = Picture(
        "search",
        "The search",
        f"{direction} is better. Each mark is a configuration's dev score against all of the "
        "pilot's labels. The best of many dev scores is too high by chance, so quote the holdout "
        "score. A pruned trial's score is estimated from its first seeds.",
    )
    trials = {
        number: trial
        for number, trial in enumerate(outcome["trials"], 1)
        if trial["dev"] is not None
    }
    table = pd.DataFrame.from_dict(trials, orient="index")
    is_pruned = table.get("pruned", pd.Series(False, table.index))
    kinds = {
        "trial": (table[~is_pruned], series_style(0)),
        "pruned": (table[is_pruned], {"color": GREY, "marker": "x"}),
    }
    front = sorted((trial["cost"], trial["dev"]) for trial in trials.values() if trial["on_front"])
    better_of = np.maximum if metric.higher_is_better else np.minimum
    best_so_far = better_of.accumulate(table.dev)

    with draw_panels(picture, 2, study.title, share_y=True) as (history, by_cost):
        for label, (rows, style) in kinds.items():
            if len(rows):
                history.plot(rows.index, rows.dev, linestyle="", label=label, **style)
                by_cost.plot(rows.cost, rows.dev, linestyle="", **style)
        history.step(table.index, best_so_far, where="post", color=GREY, label="best so far")
        history.set(xlabel="Trial", ylabel=metric.axis_label.replace("test", "dev"))
        by_cost.plot(
            *zip(*front, strict=True),
            drawstyle="steps-post",
            label="Pareto front",
            **series_style(1),
        )
        by_cost.plot(outcome["best"]["cost"], outcome["dev"], "k*", markersize=14, label="winner")
        format_cost_axis(by_cost, unit)
    return picture
