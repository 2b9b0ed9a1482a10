"""This module chooses the names, scores, curves and notes that MLflow shows for a sweep."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.scoring.fit_scores import MEASURES, ORDINAL_MEASURES
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary

_FIT_PARAMETERS = ("dataset", "model", "strategy", "seed", "policy", "k", "items", *vars(Recipe()))
_FIT_METRICS = (
    *MEASURES,
    *ORDINAL_MEASURES,
    "labels",
    "cost",
    "tie_rate",
    "temperature",
    "fit_seconds",
)
_MEASURES_OVER_K = (
    "accuracy",
    "accuracy_at_k",
    "kl_nats",
    "kl_nats_calibrated",
    "v_information_bits",
)
_ORDER_FIGURES = ("new_items", "new_labels", "extra_labels", "cost", "left")
_MAX_RUN_NAME_LENGTH = 250
_MAX_NOTE_LENGTH = 4900


class Curve(NamedTuple):
    """A curve is one metric of the sweep's parent run in MLflow.

    Attributes:
        name_parts: The parts of its name, which MLflow shows with slashes between them.
        values_by_step: Its values. A step is k, a trial's number, or 0 for a single figure.
    """

    name_parts: list[str]
    values_by_step: dict[int, float]


def point_identity(key: str, settings: Mapping[str, Any]) -> str:
    """Tell the runs of points that share a fit apart.

    Args:
        key: The fit's key.
        settings: The point's row of results.csv, or its run's parameters.

    Returns:
        A hash that is the same for both.
    """
    return digest(
        key, [str(settings.get(name)) for name in ("dataset", "model", "strategy", "policy")]
    )


def fit_run_name(row: dict[str, Any], manifest: Mapping[str, Any]) -> str:
    """Name a fit's MLflow run after what the sweep varies, so that fits can be told apart.

    The budget, the strategy and the seed are always named. The dataset and the model are if there
    are several, or for the dataset if it is a tag. The recipe is if the config has `overrides` or
    several values of a hyperparameter.

    Args:
        row: The fit's row of results.csv.
        manifest: The output's manifest, which shows what the sweep varies.

    Returns:
        A name such as "k=3 on 50 items distribution seed 0". One over 250 characters loses its
        start.
    """
    config = manifest["config"]
    parts = []
    if len(manifest["data"]) > 1 or isinstance(row.get("tag"), str):
        parts.append(row["dataset"])
    if len(manifest["models"]) > 1:
        parts.append(row["model"])
    parts.append(f"k={row['k']}" if row["k"] else row["policy"])
    if row["subset"] != "all":
        parts.append(f"on {row['subset']} items")
    parts.append(f"{row['strategy']} seed {row['seed']}")
    varies_training = any(
        isinstance(values, list | dict) and len(values) > 1
        for values in config["training"].values()
    )
    if config["overrides"] or varies_training:
        parts.append(f"({row['recipe']})")
    return " ".join(parts)[-_MAX_RUN_NAME_LENGTH:]


def fit_parameters(row: dict[str, Any]) -> dict[str, str]:
    """Pick the settings that a fit's run shows as its parameters.

    Args:
        row: The fit's row of results.csv.

    Returns:
        Its dataset, model, strategy, seed, policy, k, items and hyperparameters, as text by name,
        without those that are None.
    """
    return {name: str(row[name]) for name in _FIT_PARAMETERS if row[name] is not None}


def fit_metrics(
    row: dict[str, Any], epochs: list[dict[str, float]], custom: Sequence[str] = ()
) -> list[tuple[str, float, int]]:
    """Pick the numbers that a fit's run shows as its metrics.

    Args:
        row: The fit's row of results.csv.
        epochs: For each epoch, its losses by name.
        custom: The names of the user's own metrics.

    Returns:
        Each finite number's name, value and step. The step is 0 for the row's scores, and the
        epoch, from 1, for a loss.

    Examples:
        >>> fit_metrics({"accuracy": 0.8, "cost": math.nan}, [{"dev_loss": 0.9}])
        [('accuracy', 0.8, 0), ('dev_loss', 0.9, 1)]
    """
    metrics = [(name, row[name], 0) for name in (*_FIT_METRICS, *custom) if name in row]
    for epoch, losses in enumerate(epochs, 1):
        metrics += [(name, value, epoch) for name, value in losses.items()]
    return [(name, float(value), step) for name, value, step in metrics if math.isfinite(value)]


def sweep_curves(studies: list[Study], summary: Summary) -> Iterator[Curve]:
    """List the metrics of the sweep's parent run in MLflow, each with its values by step.

    Args:
        studies: The scores of each pair of a dataset and a model.
        summary: The contents of summary.json.

    Yields:
        The mean scores by k, the number of labels per item; then any search's scores and costs by
        trial; then the amounts in any purchase order, each as a single value at step 0.
    """
    has_several_studies = len(studies) > 1
    for study in studies:
        yield from _curves_over_k(study, has_several_studies)
    yield from _search_curves(summary)
    yield from _order_figures(summary, has_several_studies)


def sweep_note(summary: Summary) -> str:
    """Write the description that MLflow shows on the sweep's parent run.

    Args:
        summary: The contents of summary.json.

    Returns:
        A paragraph for each purchase order, with its notes, or without orders one for each headline
        answer of each dataset and model. It is escaped for Markdown, and cut to 4,900 characters.
    """
    if summary["orders"]:
        paragraphs = [
            " ".join([f"{order['dataset']}, {order['model']}.", order["sentence"], *order["notes"]])
            for order in summary["orders"]
        ]
    else:
        paragraphs = [
            f"{study['title']}. {answer['question']}: {answer['sentence']}"
            for study in summary["studies"]
            for answer in study["answers"]
        ]
    return re.sub(r"([\\`*_\[\]<>$|])", r"\\\1", "\n\n".join(paragraphs))[:_MAX_NOTE_LENGTH]


def _curves_over_k(study: Study, with_study_name: bool) -> Iterator[Curve]:
    """Yield MLflow curves of the main scores against k, the number of labels per item.

    Args:
        study: The scored fits of one dataset and model. Only fits with a fixed k on all items
            count.
        with_study_name: Whether the curves' names include the dataset and the model.

    Yields:
        For each strategy, recipe and measure in `_MEASURES_OVER_K`, three curves with k as the
        step: the mean over seeds, and the ends of the 95% interval that the report gives. The
            user's own metrics count too.
    """
    study_name = [study.data.name, study.model] if with_study_name else []
    has_several_recipes = study.uniform_rows.series.nunique() > 1
    if study.uniform_rows.empty:
        return
    for measure in (*_MEASURES_OVER_K, *study.custom_metrics):
        arms = study.uniform_rows[["strategy", "series", "k"]].join(
            study.intervals(measure), how="inner"
        )
        for (strategy, recipe), rows in arms.set_index("k").groupby(["strategy", "series"]):
            series_name = [*study_name, strategy, *([recipe] if has_several_recipes else [])]
            yield Curve([measure, *series_name], rows.estimate.to_dict())
            for end in ("low", "high"):
                yield Curve([f"{measure} {end}", *series_name], rows[end].to_dict())


def _search_curves(summary: Summary) -> Iterator[Curve]:
    """Yield MLflow curves for the Optuna searches in summary.json, if there are any.

    Yields:
        For each dataset and model, the dev score and the cost by trial number, from 1, without the
        trials that failed. If there is a winner, its score on the items set aside follows, at step
        0.
    """
    for search in summary.get("search", {}).get("studies", ()):
        trials = {
            number: trial
            for number, trial in enumerate(search["trials"], 1)
            if trial["dev"] is not None
        }
        search_name = ["search", search["dataset"], search["model"]]
        dev_scores = {number: trial["dev"] for number, trial in trials.items()}
        costs = {number: trial["cost"] for number, trial in trials.items()}
        yield Curve([*search_name, f"dev {search['metric']}"], dev_scores)
        yield Curve([*search_name, "cost"], costs)
        if holdout := search["holdout"]:
            yield Curve([*search_name, f"holdout {search['metric']}"], {0: holdout["estimate"]})


def _order_figures(summary: Summary, with_study_name: bool) -> Iterator[Curve]:
    """Yield the amounts in each purchase order as MLflow metrics, with one value at step 0.

    Args:
        summary: The contents of summary.json. Advice that has no order is skipped.
        with_study_name: Whether the metrics' names include the dataset and the model.

    Yields:
        The order's new items, new and extra labels, cost and money left, and its expected gain with
        the ends of its interval. Each is named after the order's total.
    """
    for entry in summary["orders"]:
        study_name = [entry["dataset"], entry["model"]] if with_study_name else []
        if order := entry["order"]:
            figures = {name: order[name] for name in _ORDER_FIGURES}
            figures |= {f"gain {bound}": value for bound, value in order["gain"].items()}
            for name, value in figures.items():
                yield Curve(["order", *study_name, f"{entry['budget']:g}", name], {0: value})
