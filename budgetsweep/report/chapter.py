"""This module assembles a chapter, which is one dataset and model's part of a sweep's report."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from budgetsweep.config.schema import Costs
from budgetsweep.hashing import digest
from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS, Conclusions
from budgetsweep.report import costs, curves, maps, order_tables, tables
from budgetsweep.report.drawing import Picture
from budgetsweep.report.order import OrderSheet, build_order_sheet
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.partial_input import PartialInputFindings
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import describe_arm_with_cost, metric_name

_MAX_SLUG_NAME_LENGTH = 80


@dataclass(eq=False)
class Chapter:
    """A chapter holds the finished figures and tables for one dataset and model.

    Attributes:
        conclusions: What the sweep concludes about them.
        description: A few sentences on the data and the number of seeds.
        sheets: The figures and tables of each order.
        classes: The table of each class's recall and precision, if there are usable fits.
        blocks: The figures and tables of the evidence, in the order of the page.
        map_points: The data for the page's interactive data maps, if there are any.
    """

    conclusions: Conclusions
    description: str
    sheets: list[OrderSheet] = field(default_factory=list)
    classes: TextTable | None = None
    blocks: list[Picture | TextTable] = field(default_factory=list)
    map_points: dict[str, Any] | None = None

    @property
    def slug(self) -> str:
        """The chapter's name in links and files, such as "pilot-bert-base-3f2a".

        It is the names of the dataset and the model, in lower case with hyphens and cut to 80
        characters, and then four characters of their hash.
        """
        names = self.conclusions.names
        readable = re.sub(r"[^a-z0-9]+", "-", " ".join(names.values()).lower()).strip("-")
        return f"{readable[:_MAX_SLUG_NAME_LENGTH]}-{digest(names)[:4]}"

    @property
    def pictures(self) -> list[Picture]:
        """The figures of the orders and of the evidence."""
        pictures = [sheet.curve for sheet in self.sheets if sheet.curve]
        return pictures + [block for block in self.blocks if isinstance(block, Picture)]

    def figure_files(self) -> dict[str, bytes]:
        """Collect the chapter's figures as the contents of files, without writing any.

        Returns:
            The bytes of each figure's PNG and PDF, by a file name that starts with the chapter's
            slug.
        """
        return {
            f"{self.slug}-{picture.name}.{extension}": content
            for picture in self.pictures
            for extension, content in picture.formats.items()
        }

    def without_texts(self) -> "Chapter":
        """Remove all that quotes the items' texts, for a page that is sent elsewhere.

        Returns:
            A copy without the tables that quote texts, and with no texts in its data maps.
        """
        blocks = [
            block for block in self.blocks if isinstance(block, Picture) or not block.quotes_texts
        ]
        map_points = self.map_points
        if map_points:
            map_points = map_points | {"texts": [[] for _ in map_points["texts"]]}
        return replace(self, blocks=blocks, map_points=map_points)

    def overview_cell(self, metric: str) -> list[str]:
        """Sum up the budget that is recommended for a metric, for a cell of a report's overview.

        The overview is the table that compares a sweep's datasets and models. The budget is the
        cheapest that no other beats significantly and by more than the tolerance.

        Args:
            metric: The metric's key.

        Returns:
            The lines of the cell: the budget with its cost, then its score with the most by which
            another could be better, and a third if the score is still improving at the largest
            budget. It is one line with the reason if too few fits are usable, or if no model beats
            the class prior.
        """
        matches = (entry for entry in self.conclusions.recommendations if entry.metric == metric)
        recommendation = next(matches, None)
        if not recommendation or not recommendation.recommended:
            return ["Too few usable fits"]
        if not recommendation.beats_prior:
            return ["This model is not shown to beat the class prior"]
        lines = [
            describe_arm_with_cost(recommendation.recommended, recommendation.currency),
            f"{metric_name(metric)} {recommendation.estimate:.3f}, "
            f"could lose {recommendation.could_lose:.3f}",
        ]
        if recommendation.still_improving:
            lines.append("still improving at the largest budget")
        return lines


def draw_chapter(study: Study, conclusions: Conclusions, cost_settings: Costs) -> Chapter:
    """Draw all the figures and tables for one dataset and model.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        conclusions: The orders, recommendations and other findings that were computed from those
            fits.
        cost_settings: The config's prices and currency.

    Returns:
        That part of the report, in memory. It has no figures or tables if no fit is usable.
    """
    chapter = Chapter(conclusions, _describe_study(study))
    if study.compared_rows.empty:
        return chapter
    chapter.sheets = [
        build_order_sheet(advice, f"order-{number}")
        for number, advice in enumerate(conclusions.orders, 1)
    ]
    if conclusions.majority_baseline is not None:
        chapter.classes = order_tables.class_scores_table(
            conclusions.classes, conclusions.majority_baseline, conclusions.scored_fits
        )

    blocks = chapter.blocks
    if conclusions.tags:
        blocks.append(tables.tags_table(conclusions.tags))
    if conclusions.machine:
        blocks.append(order_tables.machine_comparison_table(conclusions.machine))
    blocks += _cost_blocks(study, conclusions, _cost_unit(cost_settings))
    blocks += _score_blocks(study, conclusions, cost_settings.currency)
    if conclusions.partial_input:
        blocks += partial_input_blocks(study, conclusions.partial_input)

    map_fits = maps.select_map_fits(study, conclusions.maps)
    if not map_fits.empty:
        blocks.append(maps.draw_data_maps(study, conclusions.maps, map_fits))
        if transitions := maps.draw_transitions(study, conclusions.maps, map_fits):
            blocks += [maps.draw_main_matrices(study, conclusions.maps, map_fits), transitions]
        chapter.map_points = maps.map_points(study, conclusions.maps, map_fits)
    blocks.append(tables.lowest_pvi_table(study))
    return chapter


def partial_input_blocks(study: Study, partial: PartialInputFindings) -> list[Picture | TextTable]:
    """Draw what a report shows of models that see only a part of each item, such as a hypothesis.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        partial: What that part was found to give away, for the config's `artifacts` option.

    Returns:
        A figure of those models' accuracy by labels per item, if there is such a curve. Then a
        table of the words that point to each class, if they could be counted. It may be empty.
    """
    blocks: list[Picture | TextTable] = []
    if partial.majority_accuracy is not None:
        blocks.append(curves.draw_partial_input(study, partial.fields, partial.majority_accuracy))
    if partial.words:
        blocks.append(tables.cue_words_table(partial.words, f"Cue words in {partial.fields}"))
    return blocks


def _cost_unit(cost_settings: Costs) -> str:
    """Name the unit of a figure's cost axis.

    Args:
        cost_settings: The config's prices and currency.

    Returns:
        The currency if there is one. Otherwise "labels" if a label costs 1 and an item nothing, and
        else an empty string.
    """
    if cost_settings.currency:
        return cost_settings.currency
    if cost_settings.label_cost == 1 and cost_settings.item_cost == 0:
        return "labels"
    return ""


def _cost_blocks(study: Study, conclusions: Conclusions, unit: str) -> list[Picture | TextTable]:
    """Draw the figures and tables of a report that show what money buys.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        conclusions: The orders, recommendations and other findings that were computed from those
            fits.
        unit: The unit of the cost axes, or an empty string.

    Returns:
        The figure of the search, if one ran. A table of the ways to spend each total from scratch,
        for accuracy and calibrated KL. The figure of scores against cost, if there are such totals
        or any budget is other than a fixed number of labels on all items. The list may be empty.
    """
    blocks: list[Picture | TextTable] = []
    if conclusions.search:
        blocks.append(costs.draw_search(study, conclusions.search, unit))
    for metric in HEADLINE_QUESTIONS:
        blocks += [
            tables.spending_table(spend) for spend in conclusions.spending if spend.metric == metric
        ]
    has_other_budgets = len(study.uniform_rows) < len(study.compared_rows)
    if conclusions.spending or has_other_budgets:
        totals = [spend.total for spend in conclusions.spending]
        blocks.append(costs.draw_frontier(study, totals, unit))
    return blocks


def _score_blocks(
    study: Study, conclusions: Conclusions, currency: str
) -> list[Picture | TextTable]:
    """Draw the figures and tables of a report that show the budgets' scores.

    Args:
        study: The scored fits of a sweep, for one dataset and one model.
        conclusions: The orders, recommendations and other findings that were computed from those
            fits.
        currency: The sign or code that costs are shown with.

    Returns:
        The tables of the recommended budgets and of all scores. If any budget puts a fixed number
        of labels on all items, they stand among the curves of accuracy, KL and V-information by
        labels per item, and two tables on accuracy's rise and range.
    """
    summary_tables: list[Picture | TextTable] = [
        tables.recommendations_table(conclusions.recommendations),
        tables.scores_table(study, currency),
    ]
    rows = study.uniform_rows
    # A search over ranges gives each recipe one k, and single marks are no curve.
    if rows.empty or (study.search and rows.groupby(["strategy", "series"]).k.nunique().max() == 1):
        return summary_tables
    return [
        curves.draw_accuracy(study),
        tables.apparent_gain_table(study),
        curves.draw_divergence(study),
        *(curves.draw_custom_metric(study, name) for name in study.custom_metrics),
        *summary_tables,
        tables.accuracy_range_table(study),
        curves.draw_information(study),
    ]


def _describe_study(study: Study) -> str:
    """Write the few sentences that open a report's chapter on one dataset and model.

    Args:
        study: The scored fits of that dataset and model.

    Returns:
        The numbers of items, labels per item and seeds, then what was left out when the data was
        read, and the data's attribution, where there are any.
    """
    data = study.data
    depths = data.counts.sum(axis=1)
    depth_range = f"{depths.min()}"
    if depths.max() != depths.min():
        depth_range += f" to {depths.max()}"
    seeds = study.compared_rows.seed.nunique()
    noun = "seed" if seeds == 1 else "seeds"
    text = f"{len(data):,} items with {depth_range} labels each; {seeds} {noun}."
    if data.reading.dropped:
        reasons = [f"{reason} ({count:,})" for reason, count in data.reading.dropped.items()]
        text += f" Left out when reading: {'; '.join(reasons)}."
    return f"{text} {data.credit}".strip()
