"""What the tables of several experiments share: equal weights for datasets, and their intervals."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from experiments.ground_truth.market import TASKS
from experiments.ground_truth.score_files import SCORES, read_scores


def read_tasks(kinds: Iterable[str], names: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Read scores/KIND-TASK.csv for some tasks, all of one version, as a table for each kind."""
    files = {key: SCORES / "{}-{}.csv".format(*key) for key in product(kinds, names)}
    read_scores(*files.values())
    tables: dict[str, list[pd.DataFrame]] = {}
    for (kind, name), file in files.items():
        tables.setdefault(kind, []).append(read_scores(file).assign(dataset=name))
    return {kind: pd.concat(parts, ignore_index=True) for kind, parts in tables.items()}


def mean_by_dataset(table: pd.DataFrame, value: str, columns: str) -> pd.DataFrame:
    """Average a value by dataset and `columns`. Two tasks on one dataset count as one."""
    by_task = table.pivot_table(value, "dataset", columns)
    first_names = {source.file: name for name, source in reversed(TASKS.items())}
    return by_task.groupby(lambda name: first_names[TASKS[name].file]).mean()


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.round(4).to_string()}")


def margin_95(values: pd.DataFrame | pd.Series) -> pd.Series | float:
    """Half the width of the 95% t-interval of a mean, or of each column's."""
    return stats.t.ppf(0.975, values.count() - 1) * values.sem()


def show_differences(title: str, means: pd.DataFrame, ours: str) -> None:
    """Print datasets × methods, and each method's excess over ours with its 95% t-interval."""
    excess = means.sub(means[ours], axis=0)
    margin = margin_95(excess)
    summary = {"mean": means.mean(), "  ±": margin_95(means), "median": means.median()}
    summary[f"less {ours}"] = excess.mean()
    summary |= {"  from": excess.mean() - margin, "  to": excess.mean() + margin}
    show(title, pd.concat([means, pd.DataFrame(summary).T]))


def interval_score(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gneiting and Raftery's, for 95% intervals: the width, and 40 times any miss."""
    return high - low + 40 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    """Score forecasts, given as `estimate`, `low` and `high`, against the true `gain`."""
    return rows.assign(
        covered=rows.gain.between(rows.low, rows.high),
        half_width=(rows.high - rows.low) / 2,
        error=(rows.estimate - rows.gain).abs(),
        interval_score=interval_score(rows.low, rows.high, rows.gain),
    )
