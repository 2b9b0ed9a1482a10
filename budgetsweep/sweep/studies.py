"""Gathering scored points into a table, and into a study per dataset and model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from budgetsweep.data.splits import Role
from budgetsweep.learners.fits import FitLogits
from budgetsweep.scoring.fit_scores import MEASURES, FitScores, score_items, summarise_item_scores
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.scoring.study import Study, mark_chosen
from budgetsweep.store.plan import Point
from budgetsweep.sweep.scoring import COLUMNS, PointScorer

STUDY_COLUMNS = ("chosen", "compared", "weight")
"""The columns of results.csv that depend on other rows."""


def gather_studies(scoring: PointScorer) -> tuple[pd.DataFrame, list[Study]]:
    """results.csv, in the plan's order, and the studies that have any scored point."""
    plan = scoring.plan
    scored = [scoring.scored[point] for point in plan.points if point in scoring.scored]
    table = pd.DataFrame([item.row for item in scored], columns=COLUMNS)
    table = table.astype({"k": "Int64", "epoch": "Int64", "subset": str, "layers": str})
    dropped = {(own["dataset"], own["model"], own["recipe"]) for own in plan.dropped}
    points = [own.point for own in scored]
    is_left = [(p.dataset, p.model, str(p.recipe)) not in dropped for p in points]
    table["chosen"] = mark_chosen(table, plan.settings.select.recipe) & np.array(is_left, bool)
    table["compared"], table["weight"] = False, 0.0
    studies = []
    for (_, model), rows in table.groupby(["dataset", "model"], sort=False):
        if not rows.chosen.any():
            continue
        members = [scored[row] for row in rows.index]
        points = [member.point for member in members]
        study = Study(
            data=scoring.data(points[0].dataset, points[0].tag),
            multi_label_data=None if points[0].tag is None else plan.datasets[points[0].dataset],
            model=model,
            table=rows.reset_index(drop=True),
            scores=[member.scores for member in members],
            purchases=[plan.purchases[point.purchase] for point in points],
            prior={
                seed: _score_class_prior(scoring, p)
                for seed, p in {p.seed: p for p in points}.items()
            },
            untouched=_score_untouched_model(scoring, points),
            choose_recipe=plan.settings.select.recipe,
        )
        table.loc[rows.index[study.compared_rows.index], "compared"] = True
        table.loc[rows.index[study.compared_rows.index], "weight"] = (
            study.compared_rows.weight.to_numpy()
        )
        studies.append(study)
    return table[[*COLUMNS, *STUDY_COLUMNS]], studies


def _score_class_prior(scoring: PointScorer, point: Point) -> FitScores:
    """A model that always answers with the class shares of the training items' reference."""
    inputs = scoring.scoring_input(point, np.empty(0))
    purchase = inputs.purchase
    prior = log_prior(label_shares(inputs.reference[purchase.roles == Role.TRAIN]))
    inputs = replace(inputs, held_logits=np.tile(prior, (1, len(purchase.held_rows), 1)))
    per_item = score_items(inputs, 0, 1.0, Role.TEST)
    return FitScores(summarise_item_scores(per_item, inputs.ordinal), per_item=per_item)


def _score_untouched_model(scoring: PointScorer, points: list[Point]) -> pd.DataFrame:
    key = scoring.plan.untouched.get(points[0].dataset, {}).get(points[0].model)
    records = []
    if key in scoring.stored_keys:
        logits = FitLogits.from_bytes(scoring.store.read_fits([key])[key]).held_logits
        for point in {(p.k, p.seed): p for p in points if p.k and p.subset == "all"}.values():
            held = scoring.plan.purchases[point.purchase].held_rows
            inputs = replace(scoring.scoring_input(point, logits[:, held]), strategy="distribution")
            values = summarise_item_scores(score_items(inputs, 0, 1.0, Role.TEST), inputs.ordinal)
            records.append({"k": point.k, "seed": point.seed, **values})
    return pd.DataFrame(records, columns=["k", "seed", *MEASURES])
