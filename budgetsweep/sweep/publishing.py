"""Showing a sweep's results: the figures, the report and MLflow. No result depends on these."""

import logging

from budgetsweep.orders.conclusions import HEADLINE
from budgetsweep.report.chapter import draw_chapter
from budgetsweep.report.rendering import render
from budgetsweep.sweep.concluding import Results, for_each
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.tracking.mirror import Mirror

log = logging.getLogger(__name__)


def publish(scoring: Scoring, results: Results, mirror: Mirror, fingerprint: str) -> None:
    log.info("Writing the report.")
    store, summary, costs = scoring.store, results.summary, scoring.plan.settings.costs
    chapters = for_each(scoring, draw_chapter, results.studies, results.conclusions, costs)
    figures = {name: raw for chapter in chapters for name, raw in chapter.files().items()}
    summary["figures"] = list(figures)
    for name, raw in figures.items():
        store.write(f"figures/{name}", raw)
    context = {"chapters": chapters, "manifest": store.manifest, "questions": HEADLINE}
    store.write("report.html", render("report.html", summary=summary, **context).encode())
    store.write_json("summary.json", summary | {"fingerprint": fingerprint})
    mirror.conclude(results.studies, summary, fingerprint)
