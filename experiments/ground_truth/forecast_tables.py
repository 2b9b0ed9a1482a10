"""The forecast beside its rivals, and without each of its parts. Needs no data.

    python -m experiments.ground_truth.forecast_tables

The exponent, the allowances, fine-tuning's multiple and the rivals' constants are set on the other
datasets, for each dataset in turn. The shape of fine-tuning's part is fixed. Datasets weigh
alike, and every purchase counts, whether or not `advise` would have ordered it.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.forecast_errors import (
    PER_CLASS_ALLOWANCES,
    USUAL_ALLOWANCES,
    Z_95,
    Allowances,
    GainParts,
)
from budgetsweep.orders.power_law import EXPONENT
from budgetsweep.scoring.metrics import METRICS
from experiments.ground_truth import exported
from experiments.ground_truth.forecasts import EXPONENTS
from experiments.ground_truth.market import TASKS
from experiments.ground_truth.replay import SMALL_PILOT
from experiments.ground_truth.score_files import read_scores
from experiments.ground_truth.summaries import (
    judged,
    mean_by_dataset,
    read_tasks,
    show,
    show_differences,
)

SHAPES = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6)
SAMPLINGS = (0, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.14, 0.2, 0.3)
MULTIPLES = (0, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.5, 3)
RELATIVE_ERRORS = (0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8)
SHIPPED = "as shipped"
"""Our forecast with the product's own constants, which were set on all of these datasets."""
PER_CLASS = ("macro_f1", "average_precision")

Forecast = pd.DataFrame
"""The purchases, with a forecast's `estimate`, `low` and `high` and how they did."""


def average(rows: pd.DataFrame, value: str) -> float:
    """Average a loss over datasets, with each metric in units of its mean gain."""
    scaled = rows[value] / rows.groupby("metric").gain.transform("mean")
    return float(scaled.groupby(rows.file).mean().mean())


def tuned(candidates: dict[Hashable, Forecast], value: str, title: str = "") -> Forecast:
    """Give each dataset the candidate that does best on the others, and print those picks."""
    files = next(iter(candidates.values())).file

    def best(rows: pd.Series) -> Hashable:
        return min(candidates, key=lambda key: average(candidates[key][rows], value))

    picks = {file: best(files != file) for file in files.unique()}
    if title:
        folds = pd.Series(list(picks.values())).value_counts().to_dict()
        print(f"{title}: {best(files.notna())} on all datasets, and with one left out {folds}")
    return pd.concat([candidates[key][files == file] for file, key in picks.items()]).sort_index()


def with_interval(rows: pd.DataFrame, allowances: Allowances) -> Forecast:
    low, high = allowances.interval(GainParts(*(rows[name] for name in GainParts._fields)))
    return judged(rows.assign(low=low, high=high))


def on_curve(
    rows: pd.DataFrame,
    estimate: Callable[[float], pd.Series],
    title: str = "",
    shapes: tuple[float, ...] = SHAPES,
    samplings: tuple[float, ...] = SAMPLINGS,
) -> Forecast:
    """Set a curve's exponent by its error, and then its allowances by their interval score."""
    candidates = {own: rows.assign(estimate=estimate(own)) for own in EXPONENTS}
    for own in candidates.values():
        own["error"] = (own.estimate - own.gain).abs()
    centred = tuned(candidates, "error", title and f"{title}, exponent")
    parts = []
    for is_per_class, own in centred.groupby(centred.metric.isin(PER_CLASS)):
        intervals = {
            key: with_interval(own, Allowances(*key)) for key in product(shapes, samplings)
        }
        kind = "per class" if is_per_class else "usual"
        parts.append(tuned(intervals, "interval_score", title and f"{title}, {kind} allowances"))
    return pd.concat(parts).sort_index()


def by_purchase(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the rows of each metric, size of pilot and purchase that several datasets have."""
    for _, same in rows.groupby(["metric", rows.pilot == SMALL_PILOT, "times", "depth"]):
        if same.file.nunique() > 1:
            yield same


def with_others_margin(rows: pd.DataFrame) -> Forecast:
    """Give estimates the margin that holds 95% of the other datasets' gains for that purchase."""
    parts = []
    for same in by_purchase(rows):
        errors = (same.gain - same.estimate).abs()
        margins = {file: errors[same.file != file].quantile(0.95) for file in same.file.unique()}
        margin = same.file.map(margins)
        parts.append(same.assign(low=same.estimate - margin, high=same.estimate + margin))
    return judged(pd.concat(parts).sort_index())


def constant(rows: pd.DataFrame) -> Forecast:
    """The other datasets' median gain for that purchase."""
    parts = []
    for same in by_purchase(rows):
        medians = {file: same.gain[same.file != file].median() for file in same.file.unique()}
        parts.append(same.assign(estimate=same.file.map(medians)))
    return with_others_margin(pd.concat(parts))


def probe_forecasts(rows: pd.DataFrame) -> dict[str, Forecast]:
    """Ours, its rivals, and ours without each part."""

    def ours(exponent: float) -> pd.Series:
        return rows.rate * rows[f"nats {exponent}"]

    assert np.allclose(ours(EXPONENT), rows.estimate, atol=1e-3), "The product's exponent differs."
    rates = pd.Series(np.nan, rows.index)
    for (metric, file), own in rows.groupby(["metric", "file"]):
        others = rows[(rows.metric == metric) & (rows.file != file)]
        in_nats = others[f"nats {EXPONENT}"].sum()
        rates[own.index] = others.gain.sum() / in_nats if len(others) else own.rate
    return {
        "ours": on_curve(rows, ours, "Probes"),
        SHIPPED: pd.concat(
            with_interval(own, PER_CLASS_ALLOWANCES if is_per_class else USUAL_ALLOWANCES)
            for is_per_class, own in rows.groupby(rows.metric.isin(PER_CLASS))
        ),
        "constant": constant(rows),
        "plain power law": on_curve(rows, lambda exponent: rows[f"plain {exponent}"]),
        "one exchange rate": on_curve(rows, lambda exponent: rates * rows[f"nats {exponent}"]),
        "no shape": on_curve(rows, ours, shapes=(0,)),
        "no sampling": on_curve(rows, ours, samplings=(0,)),
        "no unbent": on_curve(rows.assign(if_unbent=0.0), ours),
    }


def with_exported_gains(forecast: Forecast) -> Forecast:
    """Keep the purchases that `exported` made, with its gains in place of the probe's."""
    scores = read_scores(exported.RESULTS).sort_values("new_items").groupby(["dataset", "seed"])
    gains = scores.last(numeric_only=True) - scores.first(numeric_only=True)
    rows = forecast[(forecast.times == exported.TIMES_THE_PILOT) & (forecast.pilot != SMALL_PILOT)]
    rows = rows[[key in gains.index for key in zip(rows.dataset, rows.seed, strict=True)]]
    rows = rows[~rows.metric.isin(["macro_f1", "js_distance"])]
    return rows.assign(
        gain=[
            METRICS[row.metric].sign
            * gains.loc[(row.dataset, row.seed), row.metric.removeprefix("kl_")]
            for row in rows.itertuples()
        ]
    )


def widened(rows: pd.DataFrame, relative_error: float) -> Forecast:
    """Add fine-tuning's part to the probe's forecast, as `Curve.gain` does."""
    estimate, doubt = rows.estimate + rows.added, Z_95 * relative_error * rows.added
    low = estimate - np.hypot(rows.estimate - rows.low, doubt)
    high = estimate + np.hypot(rows.high - rows.estimate, doubt)
    return judged(rows.assign(estimate=estimate, low=low, high=high))


def with_fine_tuning(rows: Forecast, title: str = "") -> Forecast:
    """Set what fine-tuning adds by its error, and then its doubt by the interval score."""
    candidates = {multiple: rows.assign(added=multiple * rows.added) for multiple in MULTIPLES}
    for own in candidates.values():
        own["error"] = widened(own, 0).error
    centred = tuned(candidates, "error", title and f"{title}, multiple")
    intervals = {error: widened(centred, error) for error in RELATIVE_ERRORS}
    return tuned(intervals, "interval_score", title and f"{title}, relative error")


def rescaled(rows: pd.DataFrame, column: str) -> Forecast:
    """A rival's gain, times the other datasets' median ratio of the true gain to it."""
    estimates = pd.Series(np.nan, rows.index)
    for (metric, file), own in rows.groupby(["metric", "file"]):
        others = rows[(rows.metric == metric) & (rows.file != file)]
        if len(others):
            estimates[own.index] = own[column] * (others.gain / others[column]).median()
    return with_others_margin(rows.assign(estimate=estimates).dropna(subset="estimate"))


def export_forecasts(probes: dict[str, Forecast]) -> dict[str, Forecast]:
    rows = with_exported_gains(probes["ours"])
    shipped = with_exported_gains(probes[SHIPPED])
    return {
        "ours": with_fine_tuning(rows, "Exports"),
        SHIPPED: widened(
            shipped.assign(added=FINE_TUNING.multiple * shipped.added), FINE_TUNING.relative_error
        ),
        "constant": constant(rows),
        "plain power law": rescaled(rows, f"plain {EXPONENT}"),
        "loss's power law": rescaled(rows, f"nats {EXPONENT}"),
        "no fine-tuning": judged(rows),
    }


def compare(title: str, methods: dict[str, Forecast]) -> None:
    table = pd.concat([own.assign(method=name) for name, own in methods.items()])
    for metric, own in table.groupby("metric"):
        for value in ("error", "interval_score"):
            means = mean_by_dataset(own, value, "method")
            show_differences(f"{title}, {metric}: {value}", means, "ours")
        columns = ["estimate", "gain", "half_width", "covered"]
        means = pd.DataFrame({key: mean_by_dataset(own, key, "method")[SHIPPED] for key in columns})
        show(f"{title}, {metric}: {SHIPPED}", pd.concat([means, means.agg(["mean"])]))


def read_forecasts() -> pd.DataFrame:
    rows = read_tasks(["forecasts"], TASKS)["forecasts"]
    return rows.assign(file=rows.dataset.map(lambda name: TASKS[name].file))


if __name__ == "__main__":
    probes = probe_forecasts(read_forecasts())
    compare("Probes", probes)
    compare("Exports", export_forecasts(probes))
