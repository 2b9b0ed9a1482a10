"""This module shows a sweep's results as figures, a report and MLflow runs.

No result depends on it.
"""

import logging

from budgetsweep.config.schema import Costs
from budgetsweep.orders.conclusions import Conclusions, questions_for
from budgetsweep.report.chapter import Chapter, draw_chapter
from budgetsweep.report.curves import draw_model_overlays
from budgetsweep.report.drawing import Picture
from budgetsweep.report.rendering import render
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Manifest, Summary
from budgetsweep.sweep.concluding import SweepConclusions, map_studies
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.tracking.mirror import MlflowMirror

log = logging.getLogger(__name__)

_FURTHER_TAGS = 3
"""How many tags get a chapter, besides those that stand for a multi-label task."""


def publish(
    scorer: PointScorer, results: SweepConclusions, mirror: MlflowMirror, fingerprint: str
) -> None:
    """Write the figures and report.html, and queue the results for MLflow.

    summary.json is written again too, with the figures' names and the fingerprint. MLflow is not
    waited for.

    Args:
        scorer: The plan and the output. Figures are drawn on its Ray actors, if it has any.
        results: The result of `conclude`. Its summary gains the figures' names.
        mirror: The writer to MLflow. Its copy of the report has texts only if it accepts them.
        fingerprint: A hash of the release, settings, plan and fits, by which a later run tells
            whether the report is current.
    """
    log.info("Writing the report.")
    store = scorer.store
    summary = results.summary
    drawn = _studies_to_draw(results)
    chapters = map_studies(
        scorer,
        _render_chapter,
        [results.studies[number] for number in drawn],
        [results.conclusions[number] for number in drawn],
        scorer.plan.settings.costs,
    )
    figures = {
        name: content for chapter in chapters for name, content in chapter.figure_files().items()
    }
    overlays = draw_model_overlays(results.studies)
    for picture in overlays:
        figures |= {f"{picture.name}.{kind}": content for kind, content in picture.formats.items()}
    summary["figures"] = list(figures)
    for name, content in figures.items():
        store.write(f"figures/{name}", content)

    report = _render_report(chapters, overlays, summary, store.manifest)
    store.write("report.html", report)
    store.write_json("summary.json", summary | {"fingerprint": fingerprint})
    if not mirror.accepts_texts:
        chapters = [chapter.without_texts() for chapter in chapters]
        report = _render_report(chapters, overlays, summary, store.manifest)
    mirror.add_results(results.studies, summary, fingerprint, report)


def _render_chapter(study: Study, conclusions: Conclusions, costs: Costs) -> Chapter:
    """Draw a study's chapter, and turn its figures into files while still on the actor."""
    chapter = draw_chapter(study, conclusions, costs)
    chapter.figure_files()
    return chapter


def _render_report(
    chapters: list[Chapter], overlays: list[Picture], summary: Summary, manifest: Manifest
) -> bytes:
    """Return the HTML of the sweep's report, encoded as UTF-8, without writing it.

    Args:
        chapters: The text and figures for each dataset and model that is shown.
        overlays: The figures that show several models together.
        summary: The content of summary.json.
        manifest: The output's record of the data, models and versions that were used.
    """
    best = [
        one.conclusions for one in chapters if one.conclusions.is_best and one.conclusions.answers
    ]
    # Several models on one dataset still have one answer. Orders and searches have their own table.
    has_lead = len(best) == 1 < len(chapters) and not summary["orders"] and "search" not in summary
    return render(
        "report.html",
        summary=summary,
        chapters=chapters,
        manifest=manifest,
        overlays=overlays,
        lead=best[0] if has_lead else None,
        questions=questions_for(summary["settings"]["analysis"]["metric"]),
    ).encode()


def _studies_to_draw(results: SweepConclusions) -> list[int]:
    """Choose which studies, each of one dataset or tag and one model, get a report chapter.

    A task with classes always does. For a multi-label task, so does the tag that stands for it. Of
    all the sweep's other studies of tags, only the `_FURTHER_TAGS` with the most ticks do.

    Returns:
        Positions in `results.studies`, with those further tags last.
    """
    main_studies = []
    other_tags = []
    for number, conclusions in enumerate(results.conclusions):
        if conclusions.stands_for_all:
            main_studies.append(number)
        else:
            other_tags.append(number)
    other_tags.sort(key=lambda number: -results.studies[number].data.counts[:, 1].sum())
    return main_studies + other_tags[:_FURTHER_TAGS]
