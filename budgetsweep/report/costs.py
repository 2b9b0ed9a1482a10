"""Figures of quality against cost."""

from typing import Any

import numpy as np

from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS
from budgetsweep.report.drawing import GREY, Picture, draw_panels, format_cost_axis, series_style
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study

_MOST_POLICIES = 7


def draw_frontier(study: Study, totals: list[float], unit: str) -> Picture:
    picture = Picture(
        "frontier",
        "What each amount buys",
        "Each mark is a budget with its best strategy and recipe; a line joins one policy on more "
        "and more items. Aim for high accuracy or low KL, as far left as you can.",
    )
    means = mean_over_seeds(study.compared_rows, ARM_COLUMNS, list(HEADLINE_QUESTIONS))
    means = means.join(study.compared_rows.groupby(ARM_COLUMNS).cost.mean()).reset_index()
    policies = list(means.groupby("policy").cost.max().sort_values().index)
    if len(policies) > _MOST_POLICIES:  # too many for a legend: one entry per kind
        kind = {policy: policy.partition("(")[0] for policy in policies}
    else:
        kind = {policy: policy for policy in policies}
    looks = {name: series_style(number) for number, name in enumerate(dict.fromkeys(kind.values()))}
    with draw_panels(picture, 2, study.title) as axes:
        for panel, metric in zip(axes, HEADLINE_QUESTIONS, strict=True):
            sign = METRICS[metric].sign
            ranked = means.sort_values(metric, ascending=sign < 0)
            best = ranked.drop_duplicates(["policy", "subset"]).sort_values("cost")
            reach = sign * np.maximum.accumulate(sign * best[metric])
            panel.step(
                best.cost, reach, where="post", color="#bbbbbb", linewidth=3, label="best so far"
            )
            for policy in policies:
                rows = best[best.policy == policy]
                panel.plot(
                    rows.cost, rows[metric], linewidth=1, label=kind[policy], **looks[kind[policy]]
                )
            for total in set(totals):
                panel.axvline(total, color=GREY, linestyle=":", label="your budget")
            panel.set_ylabel(METRICS[metric].axis_label)
            format_cost_axis(panel, unit)
    return picture


def draw_search(study: Study, outcome: dict[str, Any], unit: str) -> Picture:
    metric = METRICS[outcome["metric"]]
    better = "Higher" if metric.higher_is_better else "Lower"
    picture = Picture(
        "search",
        "The search",
        f"{better} is better. Each mark is a configuration's dev score against all of the pilot's "
        "labels. The best of many dev scores is flattered by luck, so quote the holdout score.",
    )
    trials = [
        (n, trial) for n, trial in enumerate(outcome["trials"], 1) if trial["dev"] is not None
    ]
    numbers, values = [n for n, _ in trials], [trial["dev"] for _, trial in trials]
    front = sorted((trial["cost"], trial["dev"]) for _, trial in trials if trial["on_front"])
    running = (np.maximum if metric.higher_is_better else np.minimum).accumulate(values)
    with draw_panels(picture, 2, study.title, share_y=True) as (history, by_cost):
        history.plot(numbers, values, linestyle="", label="trial", **series_style(0))
        history.step(numbers, running, where="post", color=GREY, label="best so far")
        history.set(xlabel="Trial", ylabel=metric.axis_label.replace("test", "dev"))
        by_cost.plot(
            [trial["cost"] for _, trial in trials], values, linestyle="", **series_style(0)
        )
        by_cost.plot(
            *zip(*front, strict=True),
            drawstyle="steps-post",
            label="Pareto front",
            **series_style(1),
        )
        by_cost.plot(outcome["best"]["cost"], outcome["dev"], "k*", markersize=14, label="winner")
        format_cost_axis(by_cost, unit)
    return picture
