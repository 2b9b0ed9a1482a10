"""This module draws data maps, and how items move between their regions as labels are added.

A data map places each training item by the mean and the variability, over epochs, of the
probability that the model gives its label. Its regions are easy, ambiguous and hard.
"""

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

MAX_INTERACTIVE_POINTS = 1000
_MAX_TOOLTIP_CHARACTERS = 240


def select_map_fits(study: Study, maps: DataMaps) -> pd.DataFrame:
    """Choose the fits whose data maps are shown: the cheapest, a middle and the dearest budget.

    A data map shows how confidently and steadily a fit learnt each training item. The fits are of
    the first seed, and of the one way of training that `main_series` picks.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        maps: Each fit's division of its training items into the regions easy, ambiguous and hard.

    Returns:
        Up to three rows of the study's table, in order of cost. There are none if no such fit has a
        map.
    """
    series = main_series(study)
    mapped = study.table.loc[sorted(maps.regions)]
    fits = mapped[
        (mapped.strategy == series.strategy.iloc[0])
        & (mapped.recipe == series.recipe.mode().iloc[0])
        & (mapped.seed == series.seed.iloc[0])
        & mapped.policy.isin(series.policy)
        & mapped.subset.isin(series.subset)
    ].sort_values("cost")
    if fits.empty:
        return fits
    return fits.iloc[sorted({0, len(fits) // 2, len(fits) - 1})]


def draw_data_maps(study: Study, maps: DataMaps, fits: pd.DataFrame) -> Picture:
    """Draw some fits' data maps side by side, with each item coloured by its region.

    A data map places each training item by the variability and the mean, over epochs, of the
    probability that the model gave its label.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        maps: Each fit's division of its training items into the regions easy, ambiguous and hard.
        fits: The rows of the study's table to draw, as `select_map_fits` gives them.

    Returns:
        A figure with a panel for each fit, and a line at the variability from which items are
        ambiguous.
    """
    caption = (
        "Each mark is a training item. Easy ones are learnt at once, hard ones never (often a "
        "wrong label), and on ambiguous ones the model changes its mind."
    )
    picture = Picture("data-maps", "Data maps", caption)
    first = fits.iloc[0]
    heading = f"{study.title} · {first.strategy}, seed {first.seed}"
    with draw_panels(picture, len(fits), heading, share_y=True) as axes:
        for panel, (row, fit) in zip(axes, fits.iterrows(), strict=True):
            confidence, variability, _ = study.dynamics[row]
            for number, region in enumerate(REGIONS):
                in_region = maps.regions[row] == number
                panel.scatter(
                    variability[in_region],
                    confidence[in_region],
                    s=7,
                    alpha=0.6,
                    linewidths=0,
                    label=region,
                    rasterized=True,
                    **series_style(number),
                )
            panel.axvline(maps.thresholds[first.strategy, first.recipe], color=GREY, linestyle=":")
            panel.set(
                title=_budget_title(fit), xlabel="Variability (SD of probability)", ylim=(0, 1)
            )
            panel.set_xlim(0, _variability_axis_limit(study, fits))
        axes[0].set_ylabel("Confidence (mean probability)")
    return picture


def map_points(study: Study, maps: DataMaps, fits: pd.DataFrame) -> dict[str, Any]:
    """Collect the data from which the page draws maps that show an item's text under the pointer.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        maps: Each fit's division of its training items into the regions easy, ambiguous and hard.
        fits: The rows of the study's table to show, as `select_map_fits` gives them.

    Returns:
        Plain values for templates/maps.js, on a fixed sample of at most 1,000 items. `maps` has a
        title and points for each fit, and a point is its item's position in `texts`, the
        variability and the mean of its probability over epochs, its region and its class. `texts`
        is cut to 240 characters a field. There are also the x limit `widest`, the `classes`, and
        whether the items were `sampled`.
    """
    data = study.data
    sample = np.sort(np.argsort(data.id_hashes)[:MAX_INTERACTIVE_POINTS])
    panels = []
    for row, fit in fits.iterrows():
        purchase = study.purchases[row]
        confidence, variability, _ = study.dynamics[row]
        is_sampled = np.isin(purchase.train_rows, sample)
        items = purchase.train_rows[is_sampled]
        points = zip(
            np.searchsorted(sample, items).tolist(),
            variability[is_sampled].astype(float).round(4).tolist(),
            confidence[is_sampled].astype(float).round(3).tolist(),
            maps.regions[row][is_sampled].tolist(),
            purchase.gold[items].tolist(),
            strict=True,
        )
        panels.append({"title": _budget_title(fit), "points": list(points)})
    return {
        "maps": panels,
        "widest": _variability_axis_limit(study, fits),
        "classes": data.classes,
        "texts": [
            [column[item][:_MAX_TOOLTIP_CHARACTERS] for column in data.texts.values()]
            for item in sample
        ],
        "sampled": len(data) > MAX_INTERACTIVE_POINTS,
    }


def draw_transitions(study: Study, maps: DataMaps, fits: pd.DataFrame) -> Picture | None:
    """Draw how training items move between easy, ambiguous and hard as labels per item grow.

    Args:
        study: The scored fits of the dataset and model, which only give the figure its heading.
        maps: The fits' data maps, with the counts of items that move between those regions.
        fits: The rows that `select_map_fits` gives. The first one's way of training is shown.

    Returns:
        A figure with two panels: each direction's share of the moves since the fewest labels per
        item, and the share of items that move, beside that between seeds. It is None if no item
        changes its region between budgets.
    """
    first, table = fits.iloc[0], maps.transitions
    table = table[(table.strategy == first.strategy) & (table.recipe == first.recipe)]
    moves = table[table.from_region != table.to_region]
    budget_moves = moves[moves.comparison == "budget"]
    if not budget_moves["items"].sum():
        return None
    first_k = budget_moves.from_k.iloc[0]
    picture = Picture(
        "transitions",
        "How items change region",
        f"Where items move between k = {first_k} and each larger k, and then how many move. The "
        "dashed line is the noise floor: what moves when only the seed changes.",
    )
    with draw_panels(picture, 2, f"{study.title} · {first.strategy}") as (directions, amounts):
        _plot_move_directions(directions, budget_moves)
        for comparison, linestyle, label in (
            ("budget", "-", f"moved since k = {first_k}"),
            ("noise", "--", "moved between seeds"),
        ):
            all_items = _count_items_by_k(table[table.comparison == comparison])
            if all_items.empty:
                continue
            percent = 100 * _count_items_by_k(moves[moves.comparison == comparison]) / all_items
            plot_over_k(
                amounts, percent, label=label, color="black", linestyle=linestyle, marker="."
            )
        amounts.set(ylabel="Training items that move (%)", ylim=(0, None))
        format_k_axis(amounts, table.k)
    return picture


def _plot_move_directions(panel: Any, moves: pd.DataFrame) -> None:
    """Plot, by labels per item, each direction's percentage of the items that change region.

    The regions are easy, ambiguous and hard, so there are six lines.

    Args:
        panel: The Matplotlib axes to draw on.
        moves: Rows of the transitions table whose `from_region` and `to_region` differ, with their
            `k` and their number of `items`.
    """
    totals = _count_items_by_k(moves)
    for number, (source, target) in enumerate(permutations(REGIONS, 2)):
        one_way = moves[(moves.from_region == source) & (moves.to_region == target)]
        percent = 100 * _count_items_by_k(one_way) / totals
        plot_over_k(panel, percent, label=f"{source} → {target}", **series_style(number))
    panel.set_ylabel("Share of all moves (%)")
    format_k_axis(panel, totals.index)


def _count_items_by_k(transitions: pd.DataFrame) -> pd.Series:
    """Add up the `items` column of a table, for each number of labels per item.

    Args:
        transitions: Rows that each count the training items that go from one region of a data map
            to another, or stay.

    Returns:
        The sums, indexed by rising `k`.
    """
    return transitions.groupby("k")["items"].sum()


def _budget_title(fit: pd.Series) -> str:
    """Name the labels that a fit was trained on, for the title of its panel.

    Args:
        fit: The fit's row of results.

    Returns:
        Words such as "k = 3" if it has a fixed number of labels per item. Otherwise the name of its
        policy, which is the rule for how many labels each item gets.
    """
    return fit.policy if pd.isna(fit.k) else f"k = {fit.k}"


def _variability_axis_limit(study: Study, fits: pd.DataFrame) -> float:
    """Compute the upper x limit that some fits' data maps share.

    Args:
        study: The scored fits, with each training item's variability: the standard deviation, over
            epochs, of the probability of its label.
        fits: The rows of the study's table that are drawn.

    Returns:
        1.05 times the highest variability in those fits, and at least 0.01.
    """
    limits = [1.05 * float(study.dynamics[row].variability.max()) for row in fits.index]
    return max(0.01, *limits)
