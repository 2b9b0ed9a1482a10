"""One dataset and model's part of the report."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any

from budgetsweep.advice.answer import Outlook
from budgetsweep.advice.sentences import never_predicted
from budgetsweep.analysis.arms import Arm
from budgetsweep.analysis.findings import HEADLINE, Findings, conclude
from budgetsweep.analysis.maps import Maps, draw_maps
from budgetsweep.analysis.study import Study
from budgetsweep.analysis.wording import expectation, metric_name, priced, training
from budgetsweep.config.schema import Reporting
from budgetsweep.hashing import digest
from budgetsweep.report import artifacts, costs, curves, maps, order, order_tables, tables
from budgetsweep.report.drawing import Picture
from budgetsweep.report.tables import Table

QUESTIONS = {
    "accuracy": "If you need the most likely class",
    "kl_nats_calibrated": "If you need the spread of opinions",
}


@dataclass(eq=False)
class Chapter:
    names: dict[str, str]
    title: str
    about: str
    findings: Findings
    maps: Maps
    outlook: Outlook
    sheets: list[order.Sheet] = field(default_factory=list)
    classes: Table | None = None
    answers: list[dict[str, Any]] = field(default_factory=list)
    blocks: list[Picture | Table] = field(default_factory=list)
    map_points: dict[str, Any] | None = None

    @property
    def slug(self) -> str:
        readable = re.sub(r"[^a-z0-9]+", "-", " ".join(self.names.values()).lower()).strip("-")
        return f"{readable[:80]}-{digest(self.names)[:4]}"

    def files(self) -> dict[str, bytes]:
        blocks = [*(sheet.curve for sheet in self.sheets), *self.blocks]
        pictures = [block for block in blocks if isinstance(block, Picture)]
        return {
            f"{self.slug}-{p.name}.{kind}": raw for p in pictures for kind, raw in p.formats.items()
        }

    def in_brief(self, metric: str) -> list[str]:
        """A cell of the table that opens a report on several studies."""
        advice = next((r for r in self.findings.recommendations if r.metric == metric), None)
        if not advice or not advice.recommended:
            return ["Too few usable fits"]
        if not advice.beats_prior:
            return ["No model is shown to beat the class prior"]
        return [
            priced(advice.recommended, advice.currency),
            f"{metric_name(metric)} {advice.estimate:.3f}, could lose {advice.could_lose:.3f}",
            *["still improving at the largest budget"] * advice.still_improving,
        ]

    def digest(self) -> dict[str, Any]:
        """An entry of `studies` in summary.json."""
        return self.names | {
            "title": self.title,
            "answers": self.answers,
            "warnings": self.findings.warnings,
            "classes": [asdict(score) for score in self.outlook.classes],
            "majority_baseline": self.outlook.majority_baseline,
            "focus": self.outlook.focus and asdict(self.outlook.focus),
        }


def write_chapter(
    study: Study,
    settings: Reporting,
    outlook: Outlook,
    search: dict[str, Any] | None,
    complete: bool = True,
) -> Chapter:
    analysis, currency = settings.analysis, settings.costs.currency
    cap = settings.search.max_cost if settings.search else None
    findings = conclude(
        study,
        analysis.tolerances,
        **settings.costs.model_dump(exclude={"max_labels_per_item"}),
        cost_cap=cap,
        complete=complete,
        caveats=never_predicted(outlook.classes),
        best_epoch=settings.select.epoch,
        secondary=bool(outlook.orders or (search and search["best"])),
    )
    findings.warnings[:0] = outlook.warnings
    found = draw_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence)
    names = {"dataset": study.data.name, "model": study.model}
    chapter = Chapter(names, curves.heading(study), _about(study), findings, found, outlook)
    if not len(study.compared):
        return chapter
    blocks, rows = chapter.blocks, study.compared
    unit = currency or "labels" * ((settings.costs.label_cost, settings.costs.item_cost) == (1, 0))

    for number, advice in enumerate(outlook.orders, 1):
        chapter.sheets.append(order.sheet(advice, f"order-{number}"))
    if outlook.majority_baseline is not None:
        chapter.classes = order_tables.classes(
            outlook.classes, outlook.majority_baseline, outlook.fullest
        )
    if search and search["best"]:
        chapter.answers.append(_search_answer(search, currency))
        blocks.append(costs.search(study, search, unit))
    for metric in HEADLINE:
        for spend in findings.spending:
            if spend.metric == metric:
                chapter.answers.append(_answer(f"{QUESTIONS[metric]}, from scratch", spend))
                blocks.append(tables.spending(spend))
    for entry in findings.recommendations:
        # A search's trials are a lopsided sample, and its winner is the answer.
        if entry.metric in HEADLINE and not (search and search["best"]):
            scope = ", among the budgets tried" if findings.spending else ""
            chapter.answers.append(_answer(QUESTIONS[entry.metric] + scope, entry))
    _drop_repeated_notes(chapter.answers)

    if findings.spending or len(study.uniform) < len(rows):
        blocks.append(costs.frontier(study, findings, unit))
    if len(study.uniform):
        blocks += [curves.accuracy(study), tables.gain(study), curves.divergence(study)]
    blocks += [tables.advice(findings.recommendations), tables.scores(study, currency)]
    if len(study.uniform):
        blocks += [tables.extremes(study), curves.information(study)]
    if settings.artifacts:
        evidence, warnings = artifacts.evidence(study, settings.artifacts)
        blocks += evidence
        findings.warnings.extend(warnings)
    if len(shown := maps.shown_rows(study, found)):
        blocks += filter(
            None, [maps.data_maps(study, found, shown), maps.transitions(study, found, shown)]
        )
        chapter.map_points = maps.map_points(study, found, shown)
    blocks.append(tables.lowest_pvi(study))
    return chapter


def _answer(question: str, advice: Any) -> dict[str, Any]:
    return {"question": question, "sentence": advice.sentence, "notes": list(advice.notes)}


def _drop_repeated_notes(answers: list[dict[str, Any]]) -> None:
    seen: set[str] = set()
    for answer in answers:
        answer["notes"] = [note for note in answer["notes"] if note not in seen]
        seen.update(answer["notes"])


def _search_answer(search: dict[str, Any], currency: str) -> dict[str, Any]:
    arm, holdout, metric = Arm.from_budget(search["best"]), search["holdout"], search["metric"]
    sentence = (
        f"The winner of {len(search['trials'])} trials among {search['configurations']:,} "
        f"configurations is {priced(arm, currency)}, trained on "
        f"{training(arm.strategy, arm.recipe)}. "
        f"On {holdout['items']:,} items that the search never saw, it has "
        f"{expectation(metric, holdout['estimate'], holdout['low'], holdout['high'])}."
    )
    return {"question": f"The search, on {metric_name(metric)}", "sentence": sentence, "notes": []}


def _about(study: Study) -> str:
    data, depth = study.data, study.data.counts.sum(axis=1)
    each = f"{depth.min()}" if depth.min() == depth.max() else f"{depth.min()} to {depth.max()}"
    seeds = study.compared.seed.nunique()
    text = f"{len(data):,} items with {each} labels each; {seeds} seed{'s' * (seeds != 1)}."
    if dropped := data.reading.dropped:
        text += (
            f" Left out when reading: {'; '.join(f'{why} ({n:,})' for why, n in dropped.items())}."
        )
    return f"{text} {data.credit}".strip()
