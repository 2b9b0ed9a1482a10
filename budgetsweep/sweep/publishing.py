"""Showing a sweep's results: the figures, the report and MLflow. No result depends on these."""

import logging

from budgetsweep.orders.conclusions import HEADLINE_QUESTIONS
from budgetsweep.report.chapter import Chapter, draw_chapter
from budgetsweep.report.rendering import render
from budgetsweep.sweep.concluding import SweepConclusions, map_studies
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.tracking.mirror import MlflowMirror

log = logging.getLogger(__name__)

_FURTHER_TAGS = 3


def publish(
    scoring: PointScorer, results: SweepConclusions, mirror: MlflowMirror, fingerprint: str
) -> None:
    log.info("Writing the report.")
    store, summary, costs = scoring.store, results.summary, scoring.plan.settings.costs
    shown = _studies_to_draw(results)
    studies, found = ([own[n] for n in shown] for own in (results.studies, results.conclusions))
    chapters = map_studies(scoring, draw_chapter, studies, found, costs)  # type: ignore[arg-type]
    figures = {name: raw for chapter in chapters for name, raw in chapter.figure_files().items()}
    summary["figures"] = list(figures)
    for name, raw in figures.items():
        store.write(f"figures/{name}", raw)

    def page(shown: list[Chapter]) -> bytes:
        context = {"chapters": shown, "manifest": store.manifest, "questions": HEADLINE_QUESTIONS}
        return render("report.html", summary=summary, **context).encode()

    store.write("report.html", whole := page(chapters))
    store.write_json("summary.json", summary | {"fingerprint": fingerprint})
    sent = whole if mirror.accepts_texts else page([own.without_texts() for own in chapters])
    mirror.add_results(results.studies, summary, fingerprint, sent)


def _studies_to_draw(results: SweepConclusions) -> list[int]:
    """Of many tags, the one with the order and the commonest others. A table has them all."""
    studies, leads = results.studies, [own.stands_for_all for own in results.conclusions]
    others = [number for number, lead in enumerate(leads) if not lead]
    others.sort(key=lambda number: -studies[number].data.counts[:, 1].sum())
    return [number for number, lead in enumerate(leads) if lead] + others[:_FURTHER_TAGS]
