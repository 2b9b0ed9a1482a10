"""Writing a sweep's results: tables, figures, the report and the summary."""

import logging
import time
from concurrent.futures import Future, as_completed
from typing import Any

import pandas as pd

from budgetsweep.analysis.answers import QUESTIONS
from budgetsweep.analysis.maps import TRANSITION_COLUMNS
from budgetsweep.analysis.study import Study
from budgetsweep.config.schema import Reporting
from budgetsweep.progress import LINE_SECONDS
from budgetsweep.report.chapter import Chapter, Conclusions, draw_chapter
from budgetsweep.report.rendering import render
from budgetsweep.spreadsheet import write_csv
from budgetsweep.store.ownership import refuse_foreign_predictions
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import RunState, Summary
from budgetsweep.sweep.conclusions import conclude_study, study_entry
from budgetsweep.sweep.orders import StudyAdvisor
from budgetsweep.sweep.published import count_fits
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.sweep.studies import gather
from budgetsweep.sweep.tables import write_cartography, write_predictions, write_pvi
from budgetsweep.tracking.mirror import Mirror

log = logging.getLogger(__name__)


def publish(scoring: Scoring, mirror: Mirror, fingerprint: str) -> None:
    """Write every output from the fits that are stored, however many those are."""
    log.info("Analysing and writing the report.")
    plan, store = scoring.plan, scoring.store
    refuse_foreign_predictions(store)
    scoring.finish()
    table, studies = gather(scoring)
    with store.writing("results.csv") as path:
        write_csv(table, path)
    with store.writing("pvi.parquet") as path:
        write_pvi(path, studies)
    with store.writing("predictions.parquet") as path:
        write_predictions(path, studies)
    chapters = _write_chapters(scoring, studies)
    conclusions = [chapter.found for chapter in chapters]
    with store.writing("cartography.parquet") as path:
        write_cartography(path, studies, [found.maps for found in conclusions])
    with store.writing("transitions.csv") as path:
        moves = [found.maps.transitions for found in conclusions]
        write_csv(pd.concat(moves) if moves else pd.DataFrame(columns=TRANSITION_COLUMNS), path)

    figures = {name: raw for chapter in chapters for name, raw in chapter.files().items()}
    for name, raw in figures.items():
        store.write(f"figures/{name}", raw)
    # A figure left from a wider sweep would pass for a current one.
    for name in set((store.read_json("summary.json") or {}).get("figures", ())) - set(figures):
        store.delete(f"figures/{name}")

    summary = _summary(plan, scoring.done, store.run_state(), conclusions, list(figures))
    page = render(
        "report.html",
        summary=summary,
        chapters=chapters,
        manifest=store.manifest,
        questions=QUESTIONS,
    )
    store.write("report.html", page.encode())
    store.write_json("summary.json", summary | {"fingerprint": fingerprint})
    mirror.conclude(studies, summary, fingerprint)


def _write_chapters(scoring: Scoring, studies: list[Study]) -> list[Chapter]:
    plan, told = scoring.plan, time.monotonic()
    searches = {(entry["dataset"], entry["model"]): entry for entry in plan.searches}
    complete = plan.is_complete(scoring.done)
    futures: list[Future[Chapter]] = []

    def tell() -> None:
        nonlocal told
        if time.monotonic() - told > LINE_SECONDS:
            told = time.monotonic()
            log.info("Analysed %d of %d studies.", sum(f.done() for f in futures), len(studies))

    for study in studies:
        search = searches.get((study.data.name, study.model))
        outlook = StudyAdvisor(study, plan.settings, complete).outlook()
        futures.append(
            scoring.submit(_conclude_and_draw, study, plan.settings, outlook, search, complete)
        )
        tell()  # without Ray, submitting is what takes the time
    for _ in as_completed(futures):
        tell()
    return [future.result() for future in futures]


def _conclude_and_draw(study: Study, settings: Reporting, *context: Any) -> Chapter:
    """Together, so that a study travels to an analysis actor once."""
    return draw_chapter(study, conclude_study(study, settings, *context), settings.costs)


def _summary(
    plan: Plan, done: set[str], record: RunState, conclusions: list[Conclusions], figures: list[str]
) -> Summary:
    summary: Summary = {
        "name": plan.settings.name,
        "complete": plan.is_complete(done),
        "plan": plan.identity(),
        "missing": len(plan.all_keys - done),
        "settings": plan.settings.model_dump(mode="json", include={"select", "costs", "analysis"}),
        "fits": count_fits(plan, done, record),
        "failures": [entry for key, entry in record.get("failures", {}).items() if key not in done],
        "orders": [
            advice.to_json() | found.names
            for found in conclusions
            for advice in found.outlook.orders
        ],
        "recommendations": [
            advice.to_json() for found in conclusions for advice in found.findings.recommendations
        ],
        "spending": [
            found.names | spend.to_json()
            for found in conclusions
            for spend in found.findings.spending
        ],
        "studies": list(map(study_entry, conclusions)),
        "figures": figures,
    }
    if plan.searches:
        trials = sum(len(search["trials"]) for search in plan.searches)
        summary["search"] = {
            "trials": trials,
            "best": plan.searches[0]["best"],
            "studies": plan.searches,
        }
    return summary
