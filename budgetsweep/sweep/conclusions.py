"""All that is concluded from one study, before any of it is drawn or written."""

from dataclasses import asdict
from typing import Any

from budgetsweep.advice.answer import Outlook
from budgetsweep.advice.sentences import never_predicted
from budgetsweep.analysis import partial_input
from budgetsweep.analysis.answers import answers
from budgetsweep.analysis.findings import conclude
from budgetsweep.analysis.machine import compare_machine
from budgetsweep.analysis.maps import compute_maps
from budgetsweep.analysis.study import Study
from budgetsweep.config.schema import Reporting
from budgetsweep.report.chapter import Conclusions


def conclude_study(
    study: Study,
    settings: Reporting,
    outlook: Outlook,
    search: dict[str, Any] | None,
    complete: bool,
) -> Conclusions:
    analysis, search = settings.analysis, search if search and search["best"] else None
    findings = conclude(
        study,
        analysis.tolerances,
        **settings.costs.model_dump(exclude={"max_labels_per_item", "machine_cost"}),
        cost_cap=settings.search.max_cost if settings.search else None,
        complete=complete,
        caveats=never_predicted(outlook.classes),
        best_epoch=settings.select.epoch,
        secondary=bool(outlook.orders or search),
    )
    partial, compared = None, len(study.compared)
    if (option := settings.artifacts) and compared:
        partial = partial_input.examine(study, option.visible(study.data), option.warn_gap)
    return Conclusions(
        names={"dataset": study.data.name, "model": study.model},
        title=study.title,
        outlook=outlook,
        findings=findings,
        answers=answers(findings, search, settings.costs.currency) if compared else [],
        warnings=[*outlook.warnings, *findings.warnings, *(partial.warnings if partial else ())],
        maps=compute_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence),
        search=search,
        partial_input=partial,
        machine=compare_machine(study.data),
    )


def study_entry(found: Conclusions) -> dict[str, Any]:
    """An entry of `studies` in summary.json."""
    return found.names | {
        "title": found.title,
        "answers": found.answers,
        "warnings": found.warnings,
        "classes": [asdict(score) for score in found.outlook.classes],
        "majority_baseline": found.outlook.majority_baseline,
        "machine": found.machine and asdict(found.machine),
        "focus": found.outlook.focus and asdict(found.outlook.focus),
    }
