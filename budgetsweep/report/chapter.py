"""One dataset and model's part of the report."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from budgetsweep.config.schema import Costs
from budgetsweep.hashing import digest
from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS, Conclusions
from budgetsweep.report import costs, curves, maps, order, order_tables, tables
from budgetsweep.report.drawing import Picture
from budgetsweep.report.tables import TextTable
from budgetsweep.scoring.partial_input import PartialInputFindings
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import describe_arm_with_cost, metric_name


@dataclass(eq=False)
class Chapter:
    conclusions: Conclusions
    description: str
    sheets: list[order.OrderSheet] = field(default_factory=list)
    classes: TextTable | None = None
    blocks: list[Picture | TextTable] = field(default_factory=list)
    map_points: dict[str, Any] | None = None

    @property
    def slug(self) -> str:
        readable = re.sub(
            r"[^a-z0-9]+", "-", " ".join(self.conclusions.names.values()).lower()
        ).strip("-")
        return f"{readable[:80]}-{digest(self.conclusions.names)[:4]}"

    def figure_files(self) -> dict[str, bytes]:
        blocks = [*(sheet.curve for sheet in self.sheets), *self.blocks]
        pictures = [block for block in blocks if isinstance(block, Picture)]
        return {
            f"{self.slug}-{p.name}.{kind}": raw for p in pictures for kind, raw in p.formats.items()
        }

    def without_texts(self) -> "Chapter":
        blocks = [own for own in self.blocks if isinstance(own, Picture) or not own.quotes_texts]
        points = self.map_points and self.map_points | {
            "texts": [[]] * len(self.map_points["texts"])
        }
        return replace(self, blocks=blocks, map_points=points)

    def overview_cell(self, metric: str) -> list[str]:
        """A cell of the table that opens a report on several studies."""
        advice = next((r for r in self.conclusions.recommendations if r.metric == metric), None)
        if not advice or not advice.recommended:
            return ["Too few usable fits"]
        if not advice.beats_prior:
            return ["No model is shown to beat the class prior"]
        return [
            describe_arm_with_cost(advice.recommended, advice.currency),
            f"{metric_name(metric)} {advice.estimate:.3f}, could lose {advice.could_lose:.3f}",
            *["still improving at the largest budget"] * advice.still_improving,
        ]


def draw_chapter(study: Study, found: Conclusions, costs_in: Costs) -> Chapter:
    chapter = Chapter(found, _about(study))
    if not len(study.compared_rows):
        return chapter
    blocks, rows, currency = chapter.blocks, study.compared_rows, costs_in.currency
    unit = currency or "labels" * ((costs_in.label_cost, costs_in.item_cost) == (1, 0))
    chapter.sheets = [
        order.build_order_sheet(one, f"order-{n}") for n, one in enumerate(found.orders, 1)
    ]
    if found.majority_baseline is not None:
        chapter.classes = order_tables.class_scores_table(
            found.classes, found.majority_baseline, found.scored_fits
        )
    if found.tags:
        blocks.append(tables.tags_table(found.tags))
    if found.machine:
        blocks.append(order_tables.machine_comparison_table(found.machine))
    if found.search:
        blocks.append(costs.draw_search(study, found.search, unit))
    blocks += [
        tables.spending_table(s)
        for name in HEADLINE_QUESTIONS
        for s in found.spending
        if s.metric == name
    ]
    if found.spending or len(study.uniform_rows) < len(rows):
        blocks.append(costs.draw_frontier(study, [s.total for s in found.spending], unit))
    if len(study.uniform_rows):
        blocks += [
            curves.draw_accuracy(study),
            tables.apparent_gain_table(study),
            curves.draw_divergence(study),
        ]
    blocks += [
        tables.recommendations_table(found.recommendations),
        tables.scores_table(study, currency),
    ]
    if len(study.uniform_rows):
        blocks += [tables.accuracy_range_table(study), curves.draw_information(study)]
    if found.partial_input:
        blocks += partial_input_blocks(study, found.partial_input)
    if len(shown := maps.select_map_fits(study, found.maps)):
        blocks += filter(
            None,
            [
                maps.draw_data_maps(study, found.maps, shown),
                maps.draw_transitions(study, found.maps, shown),
            ],
        )
        chapter.map_points = maps.map_points(study, found.maps, shown)
    blocks.append(tables.lowest_pvi_table(study))
    return chapter


def partial_input_blocks(study: Study, partial: PartialInputFindings) -> list[Picture | TextTable]:
    """Draw what the `artifacts` option adds to a chapter.

    Args:
        study: The chapter's study.
        partial: What a part of the input was found to give away.

    Returns:
        The curve of the partial-input model and the table of cue words, where there are any.
    """
    blocks: list[Picture | TextTable] = []
    if partial.majority_accuracy is not None:
        blocks.append(curves.draw_partial_input(study, partial.fields, partial.majority_accuracy))
    if partial.words:
        blocks.append(tables.cue_words_table(partial.words, f"Cue words in {partial.fields}"))
    return blocks


def _about(study: Study) -> str:
    data, depth = study.data, study.data.counts.sum(axis=1)
    each = f"{depth.min()}" if depth.min() == depth.max() else f"{depth.min()} to {depth.max()}"
    seeds = study.compared_rows.seed.nunique()
    text = f"{len(data):,} items with {each} labels each; {seeds} seed{'s' * (seeds != 1)}."
    if dropped := data.reading.dropped:
        text += (
            f" Left out when reading: {'; '.join(f'{why} ({n:,})' for why, n in dropped.items())}."
        )
    return f"{text} {data.credit}".strip()
