"""Data maps and transitions: as figures, and as points for the page to draw."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.report.drawing import (
    GREY,
    Picture,
    draw_panels,
    format_k_axis,
    plot_over_k,
    series_style,
)
from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.scoring.explanations import main_series
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.study import Study

MOST_POINTS = 1000
_MOST_CHARACTERS = 240
READING = (
    "Each mark is a training item. Easy ones are learnt at once, hard ones never (often a wrong "
    "label), and on ambiguous ones the model changes its mind."
)


def select_map_fits(study: Study, maps: DataMaps) -> pd.DataFrame:
    """Up to three budgets of one seed, strategy and recipe, from the cheapest to the dearest."""
    series, table = main_series(study), study.table.loc[sorted(maps.regions)]
    rows = table[
        (table.strategy == series.strategy.iloc[0])
        & (table.recipe == series.recipe.mode().iloc[0])
        & (table.seed == series.seed.iloc[0])
        & table.policy.isin(series.policy)
        & table.subset.isin(series.subset)
    ].sort_values("cost")
    return rows.iloc[sorted({0, len(rows) // 2, len(rows) - 1})] if len(rows) else rows


def draw_data_maps(study: Study, maps: DataMaps, rows: pd.DataFrame) -> Picture:
    first = rows.iloc[0]
    picture = Picture("data-maps", "Data maps", READING)
    title = f"{study.title} · {first.strategy}, seed {first.seed}"
    with draw_panels(picture, len(rows), title, share_y=True) as axes:
        for panel, (row, point) in zip(axes, rows.iterrows(), strict=True):
            confidence, variability, _ = study.dynamics[row]
            for number, region in enumerate(REGIONS):
                inside = maps.regions[row] == number
                points = variability[inside], confidence[inside]
                panel.scatter(
                    *points,
                    s=7,
                    alpha=0.6,
                    linewidths=0,
                    label=region,
                    rasterized=True,
                    **series_style(number),
                )
            panel.axvline(maps.thresholds[first.strategy, first.recipe], color=GREY, linestyle=":")
            panel.set(title=_budget(point), xlabel="Variability (SD of probability)", ylim=(0, 1))
            panel.set_xlim(0, _widest(study, rows))
        axes[0].set_ylabel("Confidence (mean probability)")
    return picture


def map_points(study: Study, maps: DataMaps, rows: pd.DataFrame) -> dict[str, Any]:
    """The same maps for the page, which shows an item's text under the pointer."""
    data = study.data
    sample = np.sort(np.argsort(data.id_hashes)[:MOST_POINTS])
    drawn = []
    for row, point in rows.iterrows():
        purchase, (confidence, variability, _) = (
            study.purchases[row],
            study.dynamics[row],
        )
        kept = np.isin(purchase.train_rows, sample)
        items = purchase.train_rows[kept]
        columns = (
            np.searchsorted(sample, items),
            variability[kept].astype(float).round(4),
            confidence[kept].astype(float).round(3),
            maps.regions[row][kept],
            purchase.gold[items],
        )
        drawn.append(
            {
                "title": _budget(point),
                "points": list(zip(*(c.tolist() for c in columns), strict=True)),
            }
        )
    return {
        "maps": drawn,
        "widest": _widest(study, rows),
        "classes": data.classes,
        "texts": [
            [text[item][:_MOST_CHARACTERS] for text in data.texts.values()] for item in sample
        ],
        "sampled": len(data) > MOST_POINTS,
    }


def draw_transitions(study: Study, maps: DataMaps, rows: pd.DataFrame) -> Picture | None:
    table, first = maps.transitions, rows.iloc[0]
    table = table[(table.strategy == first.strategy) & (table.recipe == first.recipe)]
    moved = table[table.from_region != table.to_region]
    real = moved[moved.comparison == "budget"]
    if not real["items"].sum():
        return None
    start = real.from_k.iloc[0]
    picture = Picture(
        "transitions",
        "How items change region",
        f"Where items move between k = {start} and each larger k, and then how many move. The "
        "dashed line is the noise floor: what moves when only the seed changes.",
    )
    with draw_panels(picture, 2, f"{study.title} · {first.strategy}") as (kinds, amounts):
        totals = real.groupby("k")["items"].sum()
        for number, (source, target) in enumerate(permutations(REGIONS, 2)):
            cell = real[(real.from_region == source) & (real.to_region == target)]
            shares = 100 * cell.groupby("k")["items"].sum() / totals
            plot_over_k(kinds, shares, label=f"{source} → {target}", **series_style(number))
        kinds.set_ylabel("Share of all moves (%)")
        format_k_axis(kinds, totals.index)
        looks = {
            "budget": ("-", f"moved since k = {start}"),
            "noise": ("--", "moved between seeds"),
        }
        for comparison, (line, label) in looks.items():
            some, every = (
                t[t.comparison == comparison].groupby("k")["items"].sum() for t in (moved, table)
            )
            if len(every):
                look = {"color": "black", "linestyle": line, "marker": "."}
                plot_over_k(amounts, 100 * some / every, label=label, **look)
        amounts.set(ylabel="Training items that move (%)", ylim=(0, None))
        format_k_axis(amounts, table.k)
    return picture


def _budget(point: pd.Series) -> str:
    return point.policy if pd.isna(point.k) else f"k = {point.k}"


def _widest(study: Study, rows: pd.DataFrame) -> float:
    return max(0.01, *(1.05 * float(study.dynamics[row].variability.max()) for row in rows.index))
