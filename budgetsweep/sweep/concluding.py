"""A sweep's results, from the fits that are stored: the tables and the summary."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from budgetsweep.config.schema import Reporting
from budgetsweep.orders.conclusions import Conclusions
from budgetsweep.orders.sentences import never_predicted_warnings
from budgetsweep.progress import LINE_SECONDS
from budgetsweep.scoring import findings, partial_input
from budgetsweep.scoring.explanations import tag_summary
from budgetsweep.scoring.machine import compare_machine
from budgetsweep.scoring.maps import TRANSITION_COLUMNS, compute_maps
from budgetsweep.scoring.recommendation import recommend
from budgetsweep.scoring.study import Study
from budgetsweep.spreadsheet import write_csv
from budgetsweep.store.migrations import refuse_foreign_predictions
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import RunState, Summary
from budgetsweep.sweep.orders import StudyAdvisor
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.studies import gather_studies
from budgetsweep.sweep.tables import write_cartography, write_predictions, write_pvi

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepConclusions:
    studies: list[Study]
    conclusions: list[Conclusions]
    summary: Summary


def conclude(scoring: PointScorer) -> SweepConclusions:
    """However many fits there are. It neither draws nor tracks."""
    log.info("Analysing.")
    plan, store = scoring.plan, scoring.store
    refuse_foreign_predictions(store)
    scoring.finish()
    table, studies = gather_studies(scoring)
    complete = plan.is_complete(scoring.stored_keys)
    # Here and not on an actor, since the probe that checks an order needs the driver's cache.
    advisors = StudyAdvisor.for_studies(studies, plan.settings, complete, store.manifest)
    led = {
        advisor.study.title: advisor.conclusions(plan.searches, advisors) for advisor in advisors
    }
    ordered = [
        led.get(study.title) or _empty_conclusions(study, plan.settings) for study in studies
    ]
    conclusions = map_studies(scoring, _add_comparisons, studies, ordered, plan.settings, complete)
    for study, found in zip(studies, conclusions, strict=True):
        if study.multi_label_data and found.stands_for_all:
            found.task_name = study.multi_label_data.name
            found.tags = [
                tag_summary(own, other.maps)
                for own, other in zip(studies, conclusions, strict=True)
                if (own.multi_label_data, own.model) == (study.multi_label_data, study.model)
                and len(own.compared_rows)
            ]
    # An earlier run's report would pass for a current one.
    for name in (store.read_json("summary.json") or {}).get("figures", ()):
        store.delete(f"figures/{name}")
    store.delete("report.html")
    moves = [pd.DataFrame(columns=TRANSITION_COLUMNS)] * (not studies)
    moves += [found.maps.transitions for found in conclusions]
    writers: dict[str, Callable[[Any], None]] = {
        "results.csv": lambda path: write_csv(table, path),
        "pvi.parquet": lambda path: write_pvi(path, studies),
        "cartography.parquet": lambda p: write_cartography(
            p, studies, [c.maps for c in conclusions]
        ),
        "transitions.csv": lambda path: write_csv(pd.concat(moves), path),
        "predictions.parquet": lambda path: write_predictions(path, studies),
    }
    for name, write in writers.items():
        with store.writing(name) as path:
            write(path)
    summary = _build_summary(plan, scoring.stored_keys, store.run_state(), conclusions)
    store.write_json("summary.json", summary)
    return SweepConclusions(studies, conclusions, summary)


def _empty_conclusions(study: Study, settings: Reporting) -> Conclusions:
    names = {"dataset": study.data.name, "model": study.model}
    return Conclusions(names, study.title, None, settings.costs.currency, False, False)


def map_studies(
    scoring: PointScorer, work: Any, studies: list[Study], found: list[Conclusions], *shared: Any
) -> list[Any]:
    """On the analysis actors, if there are any."""
    futures = [scoring.submit(work, *own, *shared) for own in zip(studies, found, strict=True)]
    while left := len(wait(futures, LINE_SECONDS).not_done):
        log.info("%d of %d studies to go.", left, len(studies))
    return [future.result() for future in futures]


def count_fits(plan: Plan, done: set[str], record: RunState) -> dict[str, int]:
    keys = plan.keys
    reused = min(record.get("reused", 0), len(keys & done))
    return {
        "planned": len(keys),
        "trained": len(keys & done) - reused,
        "reused": reused,
        "failed": len(keys & set(record.get("failures", ())) - done),
    }


def _add_comparisons(
    study: Study, found: Conclusions, settings: Reporting, complete: bool
) -> Conclusions:
    """Add the comparisons of the replayed budgets, and their explanations."""
    analysis, arms = settings.analysis, study.arms[0]
    found.warnings += findings.list_warnings(study, settings.select.epoch)
    found.maps = compute_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence)
    found.machine = compare_machine(study.data)
    if not arms:
        return found
    caveats = (*never_predicted_warnings(found.classes), *findings.list_caveats(study, complete))
    found.spending = [replace(spend, notes=list(caveats)) for spend in found.spending]
    asked: dict[str, Any] = {"currency": found.currency, **found.names}
    asked["cost_cap"], secondary = (
        settings.search and settings.search.max_cost,
        found.orders or found.search,
    )
    for metric in study.metrics:
        entry = recommend(
            arms, study.observations(metric), metric, tolerance=analysis.tolerances[metric], **asked
        )
        notes = entry.notes + caveats
        found.recommendations.append(replace(entry, notes=notes, secondary=bool(secondary)))
    if option := settings.artifacts:
        found.partial_input = partial_input.examine_partial_input(
            study, option.visible_fields(study.data), option.warn_gap
        )
        found.warnings += found.partial_input.warnings
    return found


def _build_summary(
    plan: Plan, done: set[str], record: RunState, found: list[Conclusions]
) -> Summary:
    summary: Summary = {
        "name": plan.settings.name,
        "complete": plan.is_complete(done),
        "plan": plan.identity(),
        "missing": len(plan.all_keys - done),
        "settings": plan.settings.model_dump(mode="json", include={"select", "costs", "analysis"}),
        "fits": count_fits(plan, done, record),
        "failures": [entry for key, entry in record.get("failures", {}).items() if key not in done],
        "dropped": plan.dropped,
        "orders": [advice.to_json() | own.names for own in found for advice in own.orders],
        "recommendations": [entry.to_json() for own in found for entry in own.recommendations],
        "spending": [own.names | asdict(spend) for own in found for spend in own.spending],
        "studies": [own.to_summary_entry() for own in found],
        "figures": [],
    }
    if searches := plan.searches:
        trials = sum(len(search["trials"]) for search in searches)
        summary["search"] = {"trials": trials, "best": searches[0]["best"], "studies": searches}
    return summary
