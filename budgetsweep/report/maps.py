"""This module draws data maps, and how items move between their regions as labels are added.

A data map places each training item by the mean and the variability, over epochs, of the
probability that the model gives its label. Its regions are easy, ambiguous and hard.
"""

from collections.abc import Mapping, Sequence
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
from budgetsweep.scoring.cartography import AMBIGUOUS, REGIONS
from budgetsweep.scoring.explanations import main_series
from budgetsweep.scoring.maps import DataMaps
from budgetsweep.scoring.study import Study

MAX_INTERACTIVE_POINTS = 1000
_MAX_TOOLTIP_CHARACTERS = 240


def select_map_fits(
    study: Study, maps: DataMaps, ks: Sequence[int] = (), **which: Any
) -> pd.DataFrame:
    """Choose the fits whose data maps are shown: the lowest, a middle and the highest budget.

    A data map shows how confidently and steadily a fit learnt each training item. Unless others
    are asked for, the fits are of the first seed, and of the way of training that `main_series`
    picks.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        maps: Each fit's division of its training items into the regions easy, ambiguous and hard.
        ks: The numbers of labels per item to show, in place of those three budgets.
        **which: Another `strategy`, `recipe` or `seed`.

    Returns:
        Rows of the study's table, in order of cost. There are none if no such fit has a map.
    """
    series = main_series(study)
    mapped = study.table.loc[sorted(maps.regions)]
    first = series.iloc[0]
    wanted = {
        "strategy": first.strategy,
        "recipe": series.recipe.mode()[0],
        "seed": first.seed,
    } | which
    fits = mapped[(mapped[list(wanted)] == pd.Series(wanted)).all(axis=1)].sort_values("cost")
    if ks:
        return fits[fits.k.isin(ks) & (fits.subset == "all")]
    fits = fits[fits.policy.isin(series.policy) & fits.subset.isin(series.subset)]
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
        "Each mark is a training item. On ambiguous ones, the probability of the label varied most "
        "between epochs. Of the rest, it was high on easy ones and low on hard ones."
    )
    correctness = np.concatenate(
        [study.dynamics[row].correctness[maps.regions[row] == AMBIGUOUS] for row in fits.index]
    )
    if len(correctness):
        changed = ((correctness > 0) & (correctness < 1)).mean()
        caption += (
            f" {changed:.0%} of the ambiguous ones were right in some epochs and wrong in others."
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


def draw_main_matrices(study: Study, maps: DataMaps, fits: pd.DataFrame) -> Picture:
    """Draw the transitions from the smallest k to the largest, beside those between two seeds.

    Args:
        study: The scored fits of the dataset and model, which only give the figure its heading.
        maps: The fits' data maps, with transitions between at least two values of k.
        fits: The rows that `select_map_fits` gives. The first one's way of training is shown.

    Returns:
        A figure with a matrix of regions × regions for each, or with one seed only the first.
    """
    first, table = fits.iloc[0], maps.transitions
    table = table[(table.strategy == first.strategy) & (table.recipe == first.recipe)]
    from_k, to_k = table.from_k.min(), table.k.max()
    matrices = {}
    for comparison, title, rows, columns in (
        ("budget", "With more labels", f"k = {from_k}", f"k = {to_k}"),
        ("noise", f"With another seed, at k = {to_k}", "One seed", "The next seed"),
    ):
        part = table[(table.comparison == comparison) & (table.k == to_k)]
        if len(part):
            matrix = part.pivot_table("items", "from_region", "to_region", "sum")
            matrix = matrix.reindex(index=REGIONS, columns=REGIONS)
            matrices[title] = matrix.rename_axis(index=rows, columns=columns)
    return draw_matrices(matrices, f"{study.title} · {first.strategy}")


def draw_matrices(matrices: Mapping[str, pd.DataFrame], heading: str) -> Picture:
    """Draw transition matrices side by side, shaded by each cell's share of its row.

    Args:
        matrices: By title, counts of items as regions before × regions after, with named axes.
        heading: A line of small print above them.

    Returns:
        The figure.
    """
    picture = Picture(
        "transition-matrix",
        "The transition matrix",
        "Training items by their region before (rows) and after (columns), over all seeds. "
        "A percentage is a share of its row, so the diagonal is what stays.",
    )
    with draw_panels(picture, len(matrices), heading, width=4.5 * len(matrices)) as axes:
        for panel, (title, matrix) in zip(axes, matrices.items(), strict=True):
            counts = matrix.to_numpy()
            shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            for (row, column), share in np.ndenumerate(shares):
                text, colour = (
                    f"{counts[row, column]:,}\n{share:.0%}",
                    "white" if share > 0.6 else "black",
                )
                panel.text(column, row, text, ha="center", va="center", color=colour)
            panel.set_xticks(range(len(REGIONS)), REGIONS)
            panel.set_yticks(range(len(REGIONS)), REGIONS)
            panel.set(title=title, ylabel=matrix.index.name, xlabel=matrix.columns.name)
            panel.grid(False)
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
