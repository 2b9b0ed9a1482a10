"""This module turns a sweep's stored fits into its results: the tables and the summary."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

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
from budgetsweep.store.store import Store
from budgetsweep.sweep.orders import StudyAdvisor
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.studies import gather_studies
from budgetsweep.sweep.tables import write_cartography, write_predictions, write_pvi

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class SweepConclusions:
    """This holds all that a sweep has found, ready to be drawn and tracked.

    Attributes:
        studies: The scored points of each dataset and model, or of each tag and model.
        conclusions: What was concluded from each study, in the same order.
        summary: The content of summary.json.
    """

    studies: list[Study]
    conclusions: list[Conclusions]
    summary: Summary


def conclude(scorer: PointScorer) -> SweepConclusions:
    """Analyse the fits that are stored, however few, and write the tables and summary.json.

    An earlier report is deleted. Drawing a new one, and tracking, are left to `publish`.

    Args:
        scorer: The plan and the output, with the stored fits marked. It need not have finished.

    Returns:
        The studies, their conclusions and the summary.

    Raises:
        InputError: If a table would replace a file of the user's.
    """
    log.info("Analysing.")
    plan = scorer.plan
    store = scorer.store
    refuse_foreign_predictions(store)
    scorer.finish()
    table, studies = gather_studies(scorer)
    complete = plan.is_complete(scorer.stored_keys)
    # Here and not on an actor, since the probe that checks an order needs the driver's cache.
    conclusions = _conclude_orders(studies, plan, complete, store)
    conclusions = map_studies(
        scorer, _add_comparisons, studies, conclusions, plan.settings, complete
    )
    _add_tag_summaries(studies, conclusions)
    _delete_report(store)
    _write_tables(store, table, studies, conclusions)
    summary = _build_summary(plan, scorer.stored_keys, store.run_state(), conclusions)
    store.write_json("summary.json", summary)
    return SweepConclusions(studies, conclusions, summary)


def map_studies(
    scorer: PointScorer,
    function: Callable[..., T],
    studies: list[Study],
    conclusions: list[Conclusions],
    *shared: Any,
) -> list[T]:
    """Call a function for each study, on the analysis actors if there are any, and wait for all.

    Args:
        scorer: Its `submit` decides where the calls run.
        function: Takes a study, its conclusions, and then `shared`.
        studies: The studies.
        conclusions: Their conclusions, in the same order. An actor works on a copy.
        *shared: Further arguments, which are the same for every call.

    Returns:
        The function's result for each study, in order.
    """
    futures = [
        scorer.submit(function, study, study_conclusions, *shared)
        for study, study_conclusions in zip(studies, conclusions, strict=True)
    ]
    while unfinished := wait(futures, LINE_SECONDS).not_done:
        log.info("%d of %d studies to go.", len(unfinished), len(studies))
    return [future.result() for future in futures]


def count_fits(plan: Plan, stored_keys: set[str], run_state: RunState) -> dict[str, int]:
    """Count a plan's fits by what became of them, leaving out baselines.

    Args:
        plan: The plan.
        stored_keys: The keys of the fits that are done.
        run_state: The latest run's record, which says what it reused and what failed.

    Returns:
        The `fits` of summary.json: the numbers `planned`, `trained`, `reused` and `failed`.
    """
    keys = plan.keys
    done = len(keys & stored_keys)
    reused = min(run_state.get("reused", 0), done)
    failed_keys = set(run_state.get("failures", ())) - stored_keys
    return {
        "planned": len(keys),
        "trained": done - reused,
        "reused": reused,
        "failed": len(keys & failed_keys),
    }


def _conclude_orders(
    studies: list[Study], plan: Plan, complete: bool, store: Store
) -> list[Conclusions]:
    """Start each study's conclusions, with its orders, ways to spend and class scores.

    Of a multi-label task's studies only one gets those, and the others start empty.
    """
    advisors = StudyAdvisor.for_studies(studies, plan.settings, complete, store.manifest)
    by_title = {
        advisor.study.title: advisor.conclusions(plan.searches, advisors) for advisor in advisors
    }
    return [
        by_title.get(study.title) or _empty_conclusions(study, plan.settings) for study in studies
    ]


def _empty_conclusions(study: Study, settings: Reporting) -> Conclusions:
    """Return conclusions without an order, for a tag that does not stand for its whole task."""
    return Conclusions(
        names={"dataset": study.data.name, "model": study.model},
        title=study.title,
        search=None,
        currency=settings.costs.currency,
        is_best=False,
        stands_for_all=False,
    )


def _add_comparisons(
    study: Study, conclusions: Conclusions, settings: Reporting, complete: bool
) -> Conclusions:
    """Add to a study's conclusions its best replayed budgets, data maps, warnings and caveats.

    The conclusions are changed in place, and returned too, since an actor works on a copy.
    """
    analysis = settings.analysis
    arms, _ = study.arms
    conclusions.warnings += findings.list_warnings(study, settings.select.epoch)
    conclusions.maps = compute_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence)
    conclusions.machine = compare_machine(study.data)
    if not arms:
        return conclusions
    caveats = (
        *never_predicted_warnings(conclusions.classes),
        *findings.list_caveats(study, complete),
    )
    conclusions.spending = [replace(spend, notes=list(caveats)) for spend in conclusions.spending]
    # An order or a search's winner is the main answer, where there is one.
    is_secondary = bool(conclusions.orders or conclusions.search)
    for metric in study.metrics:
        recommendation = recommend(
            arms,
            study.observations(metric),
            metric,
            dataset=conclusions.names["dataset"],
            model=conclusions.names["model"],
            tolerance=analysis.tolerances[metric],
            currency=conclusions.currency,
            cost_cap=settings.search.max_cost if settings.search else None,
        )
        conclusions.recommendations.append(
            replace(recommendation, notes=recommendation.notes + caveats, secondary=is_secondary)
        )
    if artifacts := settings.artifacts:
        conclusions.partial_input = partial_input.examine_partial_input(
            study, artifacts.visible_fields(study.data), artifacts.warn_gap
        )
        conclusions.warnings += conclusions.partial_input.warnings
    return conclusions


def _add_tag_summaries(studies: list[Study], conclusions: list[Conclusions]) -> None:
    """Give the conclusions that stand for a multi-label task its name, and a row for each tag."""
    pairs = list(zip(studies, conclusions, strict=True))
    for study, study_conclusions in pairs:
        task = study.multi_label_data
        if not task or not study_conclusions.stands_for_all:
            continue
        study_conclusions.task_name = task.name
        study_conclusions.tags = [
            tag_summary(tag_study, tag_conclusions.maps)
            for tag_study, tag_conclusions in pairs
            if tag_study.multi_label_data is task
            and tag_study.model == study.model
            and len(tag_study.compared_rows)
        ]


def _delete_report(store: Store) -> None:
    """Delete an earlier run's report and figures, which would pass for current ones."""
    summary = store.read_json("summary.json") or {}
    for name in summary.get("figures", ()):
        store.delete(f"figures/{name}")
    store.delete("report.html")


def _write_tables(
    store: Store, results: pd.DataFrame, studies: list[Study], conclusions: list[Conclusions]
) -> None:
    """Write `results` as results.csv, and the per-item and transition tables, into the output."""
    maps = [study_conclusions.maps for study_conclusions in conclusions]
    transitions = [study_maps.transitions for study_maps in maps]
    if not studies:
        transitions = [pd.DataFrame(columns=TRANSITION_COLUMNS)]
    with store.writing("results.csv") as path:
        write_csv(results, path)
    with store.writing("pvi.parquet") as path:
        write_pvi(path, studies)
    with store.writing("cartography.parquet") as path:
        write_cartography(path, studies, maps)
    with store.writing("transitions.csv") as path:
        write_csv(pd.concat(transitions), path)
    with store.writing("predictions.parquet") as path:
        write_predictions(path, studies)


def _build_summary(
    plan: Plan, stored_keys: set[str], run_state: RunState, conclusions: list[Conclusions]
) -> Summary:
    """Put together the content of summary.json, without the figures, which `publish` adds."""
    orders = []
    recommendations = []
    spending = []
    for study_conclusions in conclusions:
        names = study_conclusions.names
        orders += [advice.to_json() | names for advice in study_conclusions.orders]
        recommendations += [entry.to_json() for entry in study_conclusions.recommendations]
        spending += [names | asdict(spend) for spend in study_conclusions.spending]
    failures = run_state.get("failures", {})
    summary: Summary = {
        "name": plan.settings.name,
        "complete": plan.is_complete(stored_keys),
        "plan": plan.identity(),
        "missing": len(plan.all_keys - stored_keys),
        "settings": plan.settings.model_dump(mode="json", include={"select", "costs", "analysis"}),
        "fits": count_fits(plan, stored_keys, run_state),
        "failures": [failure for key, failure in failures.items() if key not in stored_keys],
        "dropped": plan.dropped,
        "orders": orders,
        "recommendations": recommendations,
        "spending": spending,
        "studies": [study_conclusions.to_summary_entry() for study_conclusions in conclusions],
        "figures": [],
    }
    if searches := plan.searches:
        trials = sum(len(search["trials"]) for search in searches)
        summary["search"] = {"trials": trials, "best": searches[0]["best"], "studies": searches}
    return summary
