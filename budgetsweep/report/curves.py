"""Figures of scores over k."""

from typing import Any

import pandas as pd

from budgetsweep.report.drawing import AXIS_NAMES, GREY, Picture, k_axis, over_k, panels, style
from budgetsweep.scoring.seeds import curve_over_k, over_seeds
from budgetsweep.scoring.study import Study

MOST_CURVES = 6
_BANDS = "Bands are one standard error over seeds."


def accuracy(study: Study) -> Picture:
    picture = Picture(
        "accuracy",
        "Accuracy, scored two ways",
        "Buy on the second panel. The first one rises even for a model that never changes, "
        f"because its test labels get cleaner with k. {_BANDS}",
    )
    titles = {
        "accuracy_at_k": "Against the k labels bought",
        "accuracy": "Against all of the pilot's labels",
    }
    with panels(picture, 2, study.title, share_y=True) as axes:
        for panel, (measure, title) in zip(axes, titles.items(), strict=True):
            _draw(panel, study, measure, title)
            _untouched(panel, study, measure)
        axes[0].set_ylabel(AXIS_NAMES["accuracy"])
    return picture


def divergence(study: Study) -> Picture:
    picture = Picture(
        "divergence",
        "Distance from the annotators' distribution",
        "Lower is better. Buy on the second panel: what it removes from the first one is "
        f"overconfidence, which one temperature fixes for free. {_BANDS}",
    )
    with panels(picture, 2, study.title, share_y=True) as axes:
        _draw(axes[0], study, "kl_nats", "As trained")
        _draw(axes[1], study, "kl_nats_calibrated", "After calibration")
        axes[0].set_ylabel(AXIS_NAMES["kl_nats"])
    return picture


def information(study: Study) -> Picture:
    picture = Picture(
        "v-information",
        "Usable information",
        "How much the text tells the model about the label. Below zero, the model is worse than "
        f"one that sees no text, which means overfitting. {_BANDS}",
    )
    with panels(picture, 2, study.title, share_y=True) as axes:
        _draw(axes[0], study, "v_information_bits_at_k", "Against the k labels bought")
        _draw(axes[1], study, "v_information_bits", "Against all of the pilot's labels")
        axes[0].set_ylabel("V-information (bits)")
        for panel in axes:
            panel.axhline(0, color=GREY, linewidth=0.8)
    return picture


def partial_input(study: Study, fields: str, majority: float) -> Picture:
    picture = Picture(
        "partial-input",
        f"What {fields} alone gives away",
        "A model that sees part of the input should do no better than the majority class. The "
        f"height above that line is an artifact, and more labels do not remove it. {_BANDS}",
    )
    with panels(picture, 2, study.title, share_y=True) as axes:
        _draw(axes[0], study, "accuracy", "The whole input")
        _draw(axes[1], study, "partial_accuracy", f"Only {fields}"[:50])
        axes[0].set_ylabel(AXIS_NAMES["accuracy"])
        for panel in axes:
            panel.axhline(majority, color=GREY, linestyle=":", label="majority class")
    return picture


def _draw(panel: Any, study: Study, measure: str, title: str) -> None:
    rows = study.uniform
    by_series = rows.groupby(["strategy", "series"])
    best = by_series.kl_nats_calibrated.mean().nsmallest(MOST_CURVES).index
    for number, (strategy, recipe) in enumerate(sorted(best)):
        label = (
            f"{strategy}, {recipe}" if rows.series.nunique() > 1 else f"trained on the {strategy}"
        )
        _curve(
            panel, by_series.get_group((strategy, recipe)), measure, label=label, **style(number)
        )
    k_axis(panel, rows.k)
    panel.set_title(title)


def _untouched(panel: Any, study: Study, measure: str) -> None:
    rows = study.untouched
    rows = rows[rows.seed.isin(study.uniform.seed) & rows.k.isin(study.uniform.k)]
    if len(rows):
        weights = study.uniform.groupby("seed").weight.first()
        means = over_seeds(rows.assign(weight=rows.seed.map(weights)), "k", [measure])[measure]
        marker = "x" if len(means) == 1 else ""
        panel.plot(
            means.index, means, color=GREY, linestyle="--", marker=marker, label="not fine-tuned"
        )


def _curve(panel: Any, rows: pd.DataFrame, measure: str, **look: str) -> None:
    curve = curve_over_k(rows, measure)
    mean, error = curve["mean"], curve.error.fillna(0)
    over_k(panel, mean, **look)
    panel.fill_between(
        mean.index, mean - error, mean + error, color=look["color"], alpha=0.13, linewidth=0
    )
