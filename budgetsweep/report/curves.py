"""Figures of scores over k."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from budgetsweep.report.drawing import (
    GREY,
    Picture,
    draw_panels,
    format_k_axis,
    plot_over_k,
    series_style,
)
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.seeds import curve_over_k, mean_over_seeds
from budgetsweep.scoring.study import Study

MOST_CURVES = 6
_AT_K, _ALL = "Against the k labels bought", "Against all of the pilot's labels"
_Add = Callable[[Any, str], object]


def draw_accuracy(study: Study) -> Picture:
    reading = (
        "Buy on the second panel. The first one rises even for a model that never changes, "
        "because its test labels get cleaner with k."
    )
    picture = Picture("accuracy", "Accuracy, scored two ways", reading)
    titles = {"accuracy_at_k": _AT_K, "accuracy": _ALL}
    return _two(picture, study, titles, METRICS["accuracy"].axis_label, partial(_untouched, study))


def draw_divergence(study: Study) -> Picture:
    reading = (
        "Lower is better. Buy on the second panel: what it removes from the first one is "
        "overconfidence, which one temperature fixes for free."
    )
    picture = Picture("divergence", "Distance from the annotators' distribution", reading)
    titles = {"kl_nats": "As trained", "kl_nats_calibrated": "After calibration"}
    return _two(picture, study, titles, METRICS["kl_nats"].axis_label, lambda *_: None)


def draw_information(study: Study) -> Picture:
    reading = (
        "How much the text tells the model about the label. Below zero, the model is worse than "
        "one that sees no text, which means overfitting."
    )
    picture = Picture("v-information", "Usable information", reading)
    titles = {"v_information_bits_at_k": _AT_K, "v_information_bits": _ALL}
    return _two(picture, study, titles, "V-information (bits)", _level(0, linewidth=0.8))


def draw_partial_input(study: Study, fields: str, majority: float) -> Picture:
    reading = (
        "A model that sees part of the input should do no better than the majority class. The "
        "height above that line is an artifact, and more labels do not remove it."
    )
    picture = Picture("partial-input", f"What {fields} alone gives away", reading)
    titles = {"accuracy": "The whole input", "partial_accuracy": f"Only {fields}"[:50]}
    line = _level(majority, linestyle=":", label="majority class")
    return _two(picture, study, titles, METRICS["accuracy"].axis_label, line)


def _two(picture: Picture, study: Study, titles: dict[str, str], axis: str, add: _Add) -> Picture:
    picture.caption += " Bands are one standard error over seeds."
    with draw_panels(picture, 2, study.title, share_y=True) as axes:
        for panel, (measure, title) in zip(axes, titles.items(), strict=True):
            _draw(panel, study, measure, title)
            add(panel, measure)
        axes[0].set_ylabel(axis)
    return picture


def _level(height: float, **look: Any) -> _Add:
    return lambda panel, _: panel.axhline(height, color=GREY, **look)


def _draw(panel: Any, study: Study, measure: str, title: str) -> None:
    rows = study.uniform_rows
    by_series = rows.groupby(["strategy", "series"])
    best = by_series.kl_nats_calibrated.mean().nsmallest(MOST_CURVES).index
    for number, (strategy, recipe) in enumerate(sorted(best)):
        label = (
            f"{strategy}, {recipe}" if rows.series.nunique() > 1 else f"trained on the {strategy}"
        )
        _curve(
            panel,
            by_series.get_group((strategy, recipe)),
            measure,
            label=label,
            **series_style(number),
        )
    format_k_axis(panel, rows.k)
    panel.set_title(title)


def _untouched(study: Study, panel: Any, measure: str) -> None:
    rows = study.untouched
    rows = rows[rows.seed.isin(study.uniform_rows.seed) & rows.k.isin(study.uniform_rows.k)]
    if len(rows):
        weights = study.uniform_rows.groupby("seed").weight.first()
        means = mean_over_seeds(rows.assign(weight=rows.seed.map(weights)), "k", [measure])[measure]
        marker = "x" if len(means) == 1 else ""
        panel.plot(
            means.index, means, color=GREY, linestyle="--", marker=marker, label="not fine-tuned"
        )


def _curve(panel: Any, rows: pd.DataFrame, measure: str, **look: str) -> None:
    curve = curve_over_k(rows, measure)
    mean, error = curve["mean"], curve.error.fillna(0)
    plot_over_k(panel, mean, **look)
    panel.fill_between(
        mean.index, mean - error, mean + error, color=look["color"], alpha=0.13, linewidth=0
    )
