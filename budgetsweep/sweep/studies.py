"""This module gathers scored points into a table, and into a study per dataset and model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep.config.schema import Reporting
from budgetsweep.data.splits import Role
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import FitLogits
from budgetsweep.scoring.fit_scores import MEASURES, FitScores, score_items, summarise_item_scores
from budgetsweep.scoring.information import log_prior
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.scoring.study import Study, mark_chosen
from budgetsweep.store.plan import Plan, Point
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.scoring import COLUMNS, STUDY_COLUMNS, PointScorer, ScoredPoint


def load_studies(
    store: Store, summary: Summary, only: tuple[str, str] | None = None
) -> tuple[PointScorer, list[Study]]:
    """Score an output's stored fits again, as its results were last written.

    Args:
        store: The output.
        summary: Its summary, with the prices and settings that the report was written with.
        only: The names of the one dataset and model that are wanted. The default is all.

    Returns:
        The scorer, which has the plan, and the studies.

    Raises:
        InputError: If the output no longer has those fits.
    """
    plan = Plan.load(store)
    plan.settings = Reporting(**plan.settings.model_dump() | summary["settings"])
    plan.points = [point for point in plan.points if only in (None, (point.dataset, point.model))]
    scorer = PointScorer(plan, store)
    scorer.mark_stored(store.intact_keys(plan.all_keys))
    scorer.finish()
    _, studies = gather_studies(scorer)
    if not studies:
        raise InputError(f"{store.location} has lost its fits. `budgetsweep run` trains them.")
    return scorer, studies


def gather_studies(scorer: PointScorer) -> tuple[pd.DataFrame, list[Study]]:
    """Build the table of results.csv from the points scored so far, and group it for comparison.

    A point is one budget, trained one way under one seed. A study holds the points of one dataset
    (or tag) and model. Nothing is written.

    Args:
        scorer: The plan, and its points' scores so far.

    Returns:
        The table, in the plan's order, and the studies. A point is marked as `chosen` unless its
        recipe lost a race, its trial was pruned, or with `select.recipe` was not the best on dev. A
        dataset and model without a chosen point stay in the table, but get no study.
    """
    plan = scorer.plan
    scored_points = [scorer.scored[point] for point in plan.points if point in scorer.scored]
    columns = [*COLUMNS, *(metric.name for metric in plan.settings.analysis.metrics)]
    table = pd.DataFrame([scored.row for scored in scored_points], columns=columns)
    table = table.astype({"k": "Int64", "epoch": "Int64", "max_length": "Int64"})
    table = table.astype({"dropout": float, "subset": str, "layers": str})
    losers = {(loser["dataset"], loser["model"], loser["recipe"]) for loser in plan.dropped}
    points = [scored.point for scored in scored_points]
    is_loser = [(point.dataset, point.model, str(point.recipe)) in losers for point in points]
    pruned = set(plan.pruned)
    table["pruned"] = np.array([bool(pruned) and str(point) in pruned for point in points], bool)
    remaining = table[~np.array(is_loser, bool) & ~table.pruned]
    chosen = mark_chosen(remaining, plan.settings.select.recipe)
    table["chosen"] = chosen.reindex(table.index, fill_value=False).astype(bool)
    table["compared"] = False
    table["weight"] = 0.0
    studies = []
    for _, rows in table.groupby(["dataset", "model"], sort=False):
        if not rows.chosen.any():
            continue
        study = _build_study(scorer, rows, [scored_points[row] for row in rows.index])
        compared_index = rows.index[study.compared_rows.index]
        table.loc[compared_index, "compared"] = True
        table.loc[compared_index, "weight"] = study.compared_rows.weight.to_numpy()
        studies.append(study)
    return table[[*columns, *STUDY_COLUMNS]], studies


def _build_study(
    scorer: PointScorer, rows: pd.DataFrame, scored_points: list[ScoredPoint]
) -> Study:
    """Build the study that holds the scored fits of one dataset (or tag) and model.

    It also scores two baselines: the class prior, and the model without fine-tuning.

    Args:
        scorer: The plan and the output.
        rows: That dataset and model's rows of results.csv, with the column `chosen`.
        scored_points: The scores behind each of those rows, in the same order.
    """
    plan = scorer.plan
    points = [scored.point for scored in scored_points]
    first = points[0]
    point_by_seed = {point.seed: point for point in points}
    return Study(
        data=scorer.scored_data(first.dataset, first.tag),
        multi_label_data=None if first.tag is None else plan.datasets[first.dataset],
        model=first.model,
        table=rows.reset_index(drop=True),
        scores=[scored.scores for scored in scored_points],
        purchases=[plan.purchases[point.purchase] for point in points],
        prior={seed: _score_class_prior(scorer, point) for seed, point in point_by_seed.items()},
        untouched=_score_untouched_model(scorer, points),
        choose_recipe=plan.settings.select.recipe,
        definitions=plan.settings.analysis.definitions,
        recipes={str(point.recipe): point.recipe for point in points},
        search=next((one for one in plan.searches if _is_search_of(one, first)), None),
    )


def _is_search_of(search: dict[str, Any], point: Point) -> bool:
    """Say whether a search's outcome has a winner, and is for a point's dataset and model."""
    return bool(search["best"]) and (search["dataset"], search["model"]) == (
        point.dataset,
        point.model,
    )


def _score_class_prior(scorer: PointScorer, point: Point) -> FitScores:
    """Score a model that always predicts the classes' shares, on one seed's test items.

    The shares come from all the human labels of that seed's training items, bought or not.

    Args:
        scorer: The plan, which has the data and the split.
        point: Any planned point with the wanted dataset, tag and seed.

    Returns:
        The scores, as means and per test item.
    """
    inputs = scorer.scoring_input(point, np.empty(0))
    purchase = inputs.purchase
    prior = log_prior(label_shares(inputs.reference[purchase.roles == Role.TRAIN]))
    inputs = replace(inputs, held_logits=np.tile(prior, (1, len(purchase.held_rows), 1)))
    per_item = score_items(inputs, 0, 1.0, Role.TEST)
    identity = (point.dataset, point.tag, "prior", point.seed)
    scorer.custom_scores.add_to(per_item, inputs.reference, identity)
    return FitScores(summarise_item_scores(per_item, inputs.ordinal), per_item=per_item)


def _score_untouched_model(scorer: PointScorer, points: list[Point]) -> pd.DataFrame:
    """Score a model as it is before the sweep fine-tunes it, as a baseline.

    Args:
        scorer: The plan and the output, from which the model's stored predictions are read.
        points: The planned points of one dataset and model. Only those that buy a fixed number of
            labels, k, for all items count.

    Returns:
        A row for each k and seed, with the scores on that seed's test items. It is empty if no such
        predictions are stored, as for a model whose head is untrained.
    """
    key = scorer.plan.untouched.get(points[0].dataset, {}).get(points[0].model)
    rows = []
    if key in scorer.stored_keys:
        logits = FitLogits.from_bytes(scorer.store.read_fits([key])[key]).held_logits
        by_k_and_seed = {
            (point.k, point.seed): point for point in points if point.k and point.subset == "all"
        }
        for point in by_k_and_seed.values():
            held_rows = scorer.plan.purchases[point.purchase].held_rows
            inputs = scorer.scoring_input(point, logits[:, held_rows])
            inputs = replace(inputs, strategy="distribution")
            scores = summarise_item_scores(score_items(inputs, 0, 1.0, Role.TEST), inputs.ordinal)
            rows.append({"k": point.k, "seed": point.seed, **scores})
    return pd.DataFrame(rows, columns=["k", "seed", *MEASURES])
