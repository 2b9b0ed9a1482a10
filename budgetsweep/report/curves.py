"""This module draws the figures that show scores against k, the number of labels per item."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from budgetsweep.hashing import digest
from budgetsweep.report.drawing import (
    COLOURS,
    GREY,
    Picture,
    draw_panels,
    format_k_axis,
    plot_over_k,
    series_style,
)
from budgetsweep.scoring.explanations import main_series
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.seeds import curve_over_k, mean_over_seeds
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import describe_training

MAX_CURVES = 6
"""A panel shows at most this many pairs of strategy and recipe: those with the lowest KL."""
_MAX_TITLE_LENGTH = 50
_AGAINST_BOUGHT_LABELS = "Against the k labels bought"
_AGAINST_ALL_LABELS = "Against all of the pilot's labels"

_MOST_BANDS = 8
"""More bands than this hide each other and the curves."""


def draw_accuracy(study: Study) -> Picture:
    """Draw accuracy by labels per item k, scored against the k labels bought and against all.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must put a fixed
            number of labels on all items.

    Returns:
        A figure with two panels. They also show the model before fine-tuning, if it was scored.
    """
    caption = (
        "Decide by the second panel. The first one rises even for a model that never changes, "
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
        "Lower is better. Decide by the second panel. It differs from the first only by "
        "temperature scaling, which removes overconfidence at no cost."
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


def draw_custom_metric(study: Study, name: str) -> Picture:
    """Draw one of the user's own metrics by labels per item.

    Args:
        study: The scored fits of a sweep, for one dataset and one model. Some must put a fixed
            number of labels on all items.
        name: The metric's name.

    Returns:
        A figure with one panel.
    """
    direction = "Higher" if study.definitions[name].higher_is_better else "Lower"
    picture = Picture(f"metric-{name}", name, f"{direction} is better.")
    _draw_curve_panels(picture, study, {name: _AGAINST_ALL_LABELS}, name)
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


def curve_rows(studies: Sequence[Study]) -> pd.DataFrame:
    """Gather the rows of results that make curves over k.

    Args:
        studies: The scored fits of some models on one dataset.

    Returns:
        Those of their compared rows that have a fixed number of labels on all items.
    """
    return pd.concat([study.uniform_rows for study in studies], ignore_index=True)


def draw_overlay(study: Study, rows: pd.DataFrame, measures: Sequence[str]) -> Picture:
    """Draw scores by labels per item, with the curves of several models on the same axes.

    Args:
        study: Any of the dataset's studies, for its title and its metrics.
        rows: The rows of results to draw, as `curve_rows` gives them.
        measures: The columns to draw, each in a panel.

    Returns:
        A figure with a curve for each model, strategy and recipe, named by what they differ in.
    """
    picture = Picture(
        f"models-{digest(study.data.name)[:4]}",
        f"The models on {study.data.title}",
        "Each curve is a model's best way of training. A band is one standard error over seeds.",
    )
    names = ["model", "strategy", "series"]
    curves = rows.groupby(names, sort=False)
    named = [name for name in names if rows[name].nunique() > 1] or ["strategy"]
    if rows.model.nunique() == len(curves) > 1:
        named = ["model"]
    width = 9.0 if len(measures) > 1 else 6.0
    with draw_panels(picture, len(measures), study.data.title, width=width) as axes:
        for panel, measure in zip(axes, measures, strict=True):
            for number, (_, curve) in enumerate(curves):
                label = ", ".join(curve[named].iloc[0])
                linestyle = ("-", "--", ":")[number // len(COLOURS) % 3]
                style = series_style(number)
                style = style | {"label": label, "linestyle": linestyle}
                if len(curves) <= _MOST_BANDS:
                    _plot_mean_with_band(panel, curve, measure, **style)
                else:
                    plot_over_k(panel, curve_over_k(curve, measure)["mean"], **style)
            metric = study.definitions.get(measure)
            panel.set_ylabel(metric.axis_label if metric else measure)
            format_k_axis(panel, rows.k)
    return picture


def draw_model_overlays(studies: Sequence[Study]) -> list[Picture]:
    """Draw the models' accuracy and KL together, for each dataset that has curves of several.

    Args:
        studies: The scored fits of each dataset and model. Those of tags are left out.

    Returns:
        A figure for each such dataset.
    """
    by_dataset: dict[str, list[Study]] = {}
    for study in studies:
        if len(study.uniform_rows) and not study.multi_label_data and not study.search:
            by_dataset.setdefault(study.data.name, []).append(study)
    return [
        draw_overlay(
            own[0],
            pd.concat(map(main_series, own), ignore_index=True),
            ["accuracy", "kl_nats_calibrated"],
        )
        for own in by_dataset.values()
        if len(own) > 1
    ]


def _draw_curve_panels(
    picture: Picture,
    study: Study,
    titles: dict[str, str],
    y_label: str,
    plot_baseline: Callable[[Any, str], object] | None = None,
) -> None:
    """Plot scores by labels per item side by side, into a picture.

    Args:
        picture: The picture, which is changed in place. It gets the figure, and its caption
            gains a sentence on the error bands.
        study: The scored fits of a sweep, for one dataset and one model.
        titles: Each panel's title, by the column of the study's table that it shows.
        y_label: The label of the y axis that the panels share.
        plot_baseline: Takes a panel and its column, and adds a line to compare the curves with.
    """
    picture.caption += " Bands are one standard error over seeds."
    with draw_panels(picture, len(titles), study.title, share_y=True) as axes:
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
        label = (
            f"{strategy}, {recipe}"
            if has_several_recipes
            else f"trained on {describe_training(strategy, '')}"
        )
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
