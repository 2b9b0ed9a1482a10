"""This module draws the figures that show scores against k, the number of labels per item."""

from collections.abc import Callable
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

MAX_CURVES = 6
"""A panel shows at most this many pairs of strategy and recipe: those with the lowest KL."""
_MAX_TITLE_LENGTH = 50
_AGAINST_BOUGHT_LABELS = "Against the k labels bought"
_AGAINST_ALL_LABELS = "Against all of the pilot's labels"


def draw_accuracy(study: Study) -> Picture:
    """Draw accuracy by labels per item k, scored against the k labels bought and against all.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must put a fixed
            number of labels on all items.

    Returns:
        A figure with two panels. They also show the model before fine-tuning, if it was scored.
    """
    caption = (
        "Buy on the second panel. The first one rises even for a model that never changes, "
        "because its test labels get cleaner with k."
    )
    picture = Picture("accuracy", "Accuracy, scored two ways", caption)
    titles = {"accuracy_at_k": _AGAINST_BOUGHT_LABELS, "accuracy": _AGAINST_ALL_LABELS}
    _draw_curve_panels(
        picture,
        study,
        titles,
        METRICS["accuracy"].axis_label,
        plot_baseline=lambda panel, column: _plot_model_before_fine_tuning(panel, study, column),
    )
    return picture


def draw_divergence(study: Study) -> Picture:
    """Draw the KL divergence from the annotators' labels, by the number of labels per item.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must put a fixed
            number of labels on all items.

    Returns:
        A figure with two panels: as trained, and after calibration with a temperature.
    """
    caption = (
        "Lower is better. Buy on the second panel: what it removes from the first one is "
        "overconfidence, which one temperature fixes for free."
    )
    picture = Picture("divergence", "Distance from the annotators' distribution", caption)
    titles = {"kl_nats": "As trained", "kl_nats_calibrated": "After calibration"}
    _draw_curve_panels(picture, study, titles, METRICS["kl_nats"].axis_label)
    return picture


def draw_information(study: Study) -> Picture:
    """Draw V-information by labels per item k, against the k labels bought and against all.

    V-information is the bits of cross-entropy that a model saves over one that sees no text.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must put a fixed
            number of labels on all items.

    Returns:
        A figure with two panels, each with a line at zero.
    """
    caption = (
        "How much the text tells the model about the label. Below zero, the model is worse than "
        "one that sees no text, which means overfitting."
    )
    picture = Picture("v-information", "Usable information", caption)
    titles = {
        "v_information_bits_at_k": _AGAINST_BOUGHT_LABELS,
        "v_information_bits": _AGAINST_ALL_LABELS,
    }
    _draw_curve_panels(
        picture,
        study,
        titles,
        "V-information (bits)",
        plot_baseline=lambda panel, _: panel.axhline(0, color=GREY, linewidth=0.8),
    )
    return picture


def draw_partial_input(study: Study, fields: str, majority: float) -> Picture:
    """Draw accuracy by labels per item, for models that see the whole input and only a part.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must be of models
            that see only a part of each item.
        fields: The text fields that those models see, in words.
        majority: The accuracy of always answering with the commonest class.

    Returns:
        A figure with a panel for each kind of model, and in both a line at `majority`.
    """
    caption = (
        "A model that sees part of the input should do no better than the majority class. The "
        "height above that line is an artifact, and more labels do not remove it."
    )
    picture = Picture("partial-input", f"What {fields} alone gives away", caption)
    titles = {
        "accuracy": "The whole input",
        "partial_accuracy": f"Only {fields}"[:_MAX_TITLE_LENGTH],
    }
    _draw_curve_panels(
        picture,
        study,
        titles,
        METRICS["accuracy"].axis_label,
        plot_baseline=lambda panel, _: panel.axhline(
            majority, color=GREY, linestyle=":", label="majority class"
        ),
    )
    return picture


def _draw_curve_panels(
    picture: Picture,
    study: Study,
    titles: dict[str, str],
    y_label: str,
    plot_baseline: Callable[[Any, str], object] | None = None,
) -> None:
    """Plot two scores by labels per item side by side, and render them into a picture.

    Args:
        picture: The picture, which is changed in place. It gets the image files, and its caption
            gains a sentence on the error bands.
        study: The scored fits of a sweep, for one dataset and one model.
        titles: Each panel's title, by the column of the study's table that it shows.
        y_label: The label of the y axis that the panels share.
        plot_baseline: Takes a panel and its column, and adds a line to compare the curves with.
    """
    picture.caption += " Bands are one standard error over seeds."
    with draw_panels(picture, 2, study.title, share_y=True) as axes:
        for panel, (column, title) in zip(axes, titles.items(), strict=True):
            _plot_best_series(panel, study, column)
            panel.set_title(title)
            if plot_baseline:
                plot_baseline(panel, column)
        axes[0].set_ylabel(y_label)


def _plot_best_series(panel: Any, study: Study, column: str) -> None:
    """Plot a score by labels per item, with a curve for each of the six best ways of training.

    A way is a pair of strategy (the rule that makes training targets) and recipe (the
    hyperparameters). The best have the lowest mean calibrated KL, whichever score is plotted. Each
    curve is a mean over seeds with an error band, and the x axis is formatted too.

    Args:
        panel: The Matplotlib axes to draw on.
        study: The scored fits. Only those with a fixed number of labels on all items are used.
        column: The score's column in the study's table.
    """
    rows = study.uniform_rows
    by_series = rows.groupby(["strategy", "series"])
    best_series = by_series.kl_nats_calibrated.mean().nsmallest(MAX_CURVES).index
    has_several_recipes = rows.series.nunique() > 1
    for number, (strategy, recipe) in enumerate(sorted(best_series)):
        label = f"{strategy}, {recipe}" if has_several_recipes else f"trained on the {strategy}"
        series_rows = by_series.get_group((strategy, recipe))
        _plot_mean_with_band(panel, series_rows, column, label=label, **series_style(number))
    format_k_axis(panel, rows.k)


def _plot_model_before_fine_tuning(panel: Any, study: Study, column: str) -> None:
    """Plot the score of the model before fine-tuning, by labels per item, as a dashed grey line.

    It is a mean over the seeds of the trained fits. Nothing is drawn if that model was not scored.

    Args:
        panel: The Matplotlib axes to draw on.
        study: The scored fits of a sweep, for one dataset and one model.
        column: The score's column in the study's table.
    """
    trained, rows = study.uniform_rows, study.untouched
    rows = rows[rows.seed.isin(trained.seed) & rows.k.isin(trained.k)]
    if rows.empty:
        return
    seed_weights = trained.groupby("seed").weight.first()
    rows = rows.assign(weight=rows.seed.map(seed_weights))
    means = mean_over_seeds(rows, "k", [column])[column]
    marker = "x" if len(means) == 1 else ""
    panel.plot(
        means.index, means, color=GREY, linestyle="--", marker=marker, label="not fine-tuned"
    )


def _plot_mean_with_band(panel: Any, rows: pd.DataFrame, column: str, **style: str) -> None:
    """Plot a score's mean over seeds by labels per item, in a band of one standard error.

    Args:
        panel: The Matplotlib axes to draw on.
        rows: One curve's rows of results, one for each fit, with the columns `k` and `weight`.
        column: The score's column.
        **style: Keyword arguments for Matplotlib's `plot`. They must have a `color`, which the band
            shares.
    """
    curve = curve_over_k(rows, column)
    mean, error = curve["mean"], curve.error.fillna(0)
    plot_over_k(panel, mean, **style)
    panel.fill_between(
        mean.index, mean - error, mean + error, color=style["color"], alpha=0.13, linewidth=0
    )
