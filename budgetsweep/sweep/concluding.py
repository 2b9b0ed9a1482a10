"""This module turns a sweep's stored fits into its results: the tables and the summary."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from budgetsweep.config.schema import Reporting
from budgetsweep.orders.conclusions import Conclusions
from budgetsweep.orders.missed_classes import missed_class_warnings, missed_classes
from budgetsweep.progress import LINE_SECONDS
from budgetsweep.report.paper_tables import build_paper_tables
from budgetsweep.scoring import findings, partial_input
from budgetsweep.scoring.explanations import tag_summary
from budgetsweep.scoring.machine import compare_machine
from budgetsweep.scoring.maps import TRANSITION_COLUMNS, compute_maps
from budgetsweep.scoring.recommendation import recommend
from budgetsweep.scoring.study import Study
from budgetsweep.spreadsheet import write_csv
from budgetsweep.store.migrations import refuse_foreign_predictions
from budgetsweep.store.ownership import TABLES_HEADING, TABLES_INDEX, refuse_foreign_tables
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
    """A sweep's conclusions hold all that it has found, ready to be drawn and tracked.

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

    It scores any stored fit that is not scored yet, and replaces results.csv, transitions.csv, the
    three Parquet tables, tables/ and summary.json. An earlier report and its figures are deleted.
    Drawing new ones, and tracking, are left to `publish`.

    Args:
        scorer: The plan and the output, with the stored fits marked. It need not have finished.

    Returns:
        The studies (the scored fits of each dataset and model), what was concluded from each, and
        the content of summary.json.

    Raises:
        InputError: If a table would replace a file of the user's.
    """
    log.info("Analysing.")
    plan = scorer.plan
    store = scorer.store
    refuse_foreign_predictions(store)
    refuse_foreign_tables(store)
    scorer.finish()
    table, studies = gather_studies(scorer)
    conclusions = analyse(scorer, studies)
    _delete_report(store)
    _write_tables(store, table, studies, conclusions)
    scorer.custom_scores.save()
    summary = _build_summary(plan, scorer.stored_keys, store.run_state(), conclusions)
    summary["tables"] = _write_paper_tables(store, studies)
    store.write_json("summary.json", summary)
    return SweepConclusions(studies, conclusions, summary)


def analyse(scorer: PointScorer, studies: list[Study]) -> list[Conclusions]:
    """Work out the orders, recommendations, maps and warnings of each study. Nothing is written.

    Args:
        scorer: The plan and the output.
        studies: The scored fits of each dataset and model.

    Returns:
        What is concluded from each, in order.
    """
    plan = scorer.plan
    complete = plan.is_complete(scorer.stored_keys)
    # Here and not on an actor, since the probe that checks an order needs the driver's cache.
    conclusions = _conclude_orders(studies, plan, complete, scorer.store)
    conclusions = map_studies(
        scorer, _add_comparisons, studies, conclusions, plan.settings, complete
    )
    _add_tag_summaries(studies, conclusions)
    return conclusions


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
        studies: The scored fits of each dataset and model.
        conclusions: Each study's conclusions, in the same order. A Ray actor works on a copy, so
            what the function changes in them may be lost unless it returns them.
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
    """Count a plan's fits by what became of them.

    Baselines, which are the fits on empty or partial input and the model without fine-tuning, are
    left out.

    Args:
        plan: The plan, whose fits are counted.
        stored_keys: The keys of the fits that are done.
        run_state: The latest run's record, which says what it reused and what failed.

    Returns:
        The `fits` of summary.json: the numbers `planned`, `trained` by the latest run, `reused`
        from earlier runs, and `failed` and still not stored.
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
    """Start each study's conclusions, with what to buy and the scores of each class.

    Args:
        studies: The scored fits of each dataset and model, or of each tag and model.
        plan: The plan, with the prices and the totals to spend.
        complete: Whether the sweep has all of its fits. If not, orders carry a warning.
        store: The output, of which only the manifest is read.

    Returns:
        New conclusions for each study, in order. Only a dataset's best model gets orders. Of a
        multi-label task's tags, all but the one that stands for the task get empty conclusions.
    """
    advisors = StudyAdvisor.for_studies(studies, plan.settings, complete, store.manifest)
    by_title = {advisor.study.title: advisor.conclusions(advisors) for advisor in advisors}
    return [
        by_title.get(study.title) or _empty_conclusions(study, plan.settings) for study in studies
    ]


def _empty_conclusions(study: Study, settings: Reporting) -> Conclusions:
    """Return blank conclusions, for a tag that is not the one with its task's order.

    Args:
        study: The scored fits of one tag of a multi-label task and one model.
        settings: The report's settings, of which only the currency is used.

    Returns:
        Conclusions that have only names, with `is_best` and `stands_for_all` false.
    """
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
    """Add to a study's conclusions all that comes from comparing the budgets that were tried.

    It always adds warnings, data maps and the comparison of any machine's labels with people's. If
    some budget has usable scores, it also adds a recommended budget for each metric, caveats on
    those and on the ways to spend, and with `artifacts` what part of the input gives away.

    Args:
        study: The scored fits of one dataset and model.
        conclusions: Its conclusions so far, which are changed in place.
        settings: The config's sections that a report depends on, with the tolerances.
        complete: Whether the sweep has all of its fits. If not, a caveat says so.

    Returns:
        The same `conclusions`, since a Ray actor works on a copy.
    """
    analysis = settings.analysis
    arms, _ = study.arms
    conclusions.warnings += findings.list_warnings(study, settings.select.epoch)
    conclusions.maps = compute_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence)
    conclusions.machine = compare_machine(study.data)
    if not arms:
        return conclusions
    caveats = (
        *missed_class_warnings(missed_classes(conclusions.classes)),
        *findings.list_caveats(study, complete),
    )
    conclusions.spending = [replace(spend, notes=list(caveats)) for spend in conclusions.spending]
    # An order or a search's winner is the main answer, where there is one.
    is_secondary = bool(conclusions.orders or conclusions.search)
    for metric in study.metrics:
        recommendation = recommend(
            arms,
            study.observations(metric),
            study.definitions[metric],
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
    """Give a multi-label task's main conclusions the task's name and a summary of each tag.

    For each model, one tag's conclusions stand for the whole task. Their `task_name` and `tags` are
    set in place. Tags without usable fits get no summary, and other tasks are left alone.

    Args:
        studies: The scored fits of each dataset and model, or of each tag and model.
        conclusions: Each study's conclusions, in the same order.
    """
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
    """Delete report.html and the figures that the stored summary.json lists, if they exist.

    They are an earlier run's, and would pass for current ones.
    """
    summary = store.read_json("summary.json") or {}
    for name in summary.get("figures", ()):
        store.delete(f"figures/{name}")
    store.delete("report.html")


def _write_tables(
    store: Store, results: pd.DataFrame, studies: list[Study], conclusions: list[Conclusions]
) -> None:
    """Write a sweep's five tables into its output, replacing earlier ones.

    They are results.csv, pvi.parquet, cartography.parquet, transitions.csv and predictions.parquet.
    Without studies, the last four have their columns and no rows.

    Args:
        store: The output.
        results: The table to write as results.csv.
        studies: The scored fits of each dataset and model, which have the per-item scores.
        conclusions: Each study's conclusions, in the same order, which have the data maps.
    """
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


def _write_paper_tables(store: Store, studies: list[Study]) -> list[str]:
    """Write the tables for a paper as CSV and LaTeX, in place of an earlier run's.

    Returns:
        The names of their files in tables/.
    """
    tables = list(build_paper_tables(studies, store.manifest.get("config", {})))
    names = [f"{table.name}.{extension}" for table in tables for extension in ("csv", "tex")]
    for name in set((store.read_json("summary.json") or {}).get("tables", ())) - set(names):
        store.delete(f"tables/{name}")
    lines = [TABLES_HEADING, "", *(f"{table.name}: {table.caption}" for table in tables)]
    store.write(f"tables/{TABLES_INDEX}", "\n".join([*lines, ""]).encode())
    for table in tables:
        with store.writing(f"tables/{table.name}.csv") as path:
            write_csv(table.values, path)
        store.write(f"tables/{table.name}.tex", table.to_latex().encode())
    return names


def _build_summary(
    plan: Plan, stored_keys: set[str], run_state: RunState, conclusions: list[Conclusions]
) -> Summary:
    """Put together the content of summary.json, without writing it.

    Args:
        plan: The sweep's plan.
        stored_keys: The keys of the fits that are done.
        run_state: The latest run's record, which says what it reused and what failed.
        conclusions: What was concluded for each dataset and model.

    Returns:
        The summary. Its `figures` are empty until `publish` adds them, and it has `search` only
        after a search.
    """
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
        "tables": [],
    }
    if searches := plan.searches:
        trials = sum(len(search["trials"]) for search in searches)
        summary["search"] = {"trials": trials, "best": searches[0]["best"], "studies": searches}
    return summary
