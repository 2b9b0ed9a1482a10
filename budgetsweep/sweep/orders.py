"""A sweep's fine-tunes as evidence for an order."""

import logging
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from budgetsweep.advice import class_scores, second_opinion
from budgetsweep.advice.answer import Advice, Outlook
from budgetsweep.advice.deciding import Decision
from budgetsweep.advice.evidence import CurvePoint, Evidence
from budgetsweep.advice.machine_sentences import compared
from budgetsweep.advice.probing import lexical_predictions
from budgetsweep.advice.question import Question, class_number
from budgetsweep.advice.sentences import WARNING, explained
from budgetsweep.analysis.explanations import main_series
from budgetsweep.analysis.machine import compare_machine
from budgetsweep.analysis.study import Study
from budgetsweep.analysis.wording import training
from budgetsweep.buying.probes import probe
from budgetsweep.config.schema import Reporting
from budgetsweep.data.splits import Role
from budgetsweep.errors import InputError
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.sweep.studies import gather
from budgetsweep.training.fits import Recipe

log = logging.getLogger(__name__)


class StudyAdvisor:
    """Answers for one dataset and model, from the series of fits that ends up best."""

    def __init__(self, study: Study, settings: Reporting, complete: bool) -> None:
        self.study, self.settings, self._complete = study, settings, complete
        focus = settings.analysis.focus
        self.focus = None if focus is None else class_number(study.data, focus)

    @property
    def advised(self) -> tuple[str, Recipe]:
        """The strategy and recipe that orders are for, as they are at the dearest budget."""
        if self.study.compared.empty:
            raise InputError("No fit has usable results yet. `budgetsweep run` trains them.")
        rows = self._rows[self._rows.cost >= 0.95 * self._rows.cost.max()]
        row = rows[rows.recipe == rows.recipe.mode()[0]].iloc[0]
        settings = {name: np.array(row[name]).item() for name in vars(Recipe())}
        layers = row.layers if row.layers == "all" else int(row.layers)
        return row.strategy, Recipe(**settings | {"layers": layers})

    @classmethod
    def from_store(cls, store: Store, dataset: str, model: str, summary: Summary) -> Self:
        """With the prices that the report was last written with."""
        plan = Plan.load(store)
        plan.settings = Reporting(**plan.settings.model_dump() | summary.get("settings", {}))
        plan.points = [p for p in plan.points if (p.dataset, p.model) == (dataset, model)]
        scoring = Scoring(plan, store, lambda *_: None)
        scoring.mark_stored(store.intact(plan.all_keys))
        scoring.finish()
        if not (studies := gather(scoring)[1]):
            raise InputError(f"{store.location} has lost its fits. `budgetsweep run` trains them.")
        return cls(studies[0], plan.settings, plan.is_complete(scoring.done))

    def outlook(self) -> Outlook:
        if self.study.compared.empty:
            return Outlook()
        evidence, orders, refusals = self._evidence.judged, [], []
        for total in self.settings.costs.budgets:
            try:
                orders.append(self.order(total))
            except InputError as error:
                refusals.append(f"No order can be given. {error}")
        return Outlook(
            orders,
            class_scores.class_scores(evidence),
            class_scores.majority_baseline(evidence),
            None if self.focus is None else class_scores.focus_score(evidence, self.focus),
            f"the fits on {evidence.fullest.items:,.0f} items",
            list(dict.fromkeys(refusals)),
        )

    def order(self, total: float | None, **options: Any) -> Advice:
        question = self._question(total, options)
        question.goal(self.study.data)
        if self.study.compared.empty or self._rows.k.isna().all():
            raise InputError("An order needs finished fits with a fixed k. List some in sweep.k.")
        evidence, other = self._evidence, self._probe
        rival = None if question.detect is None else lexical_predictions(evidence)
        decision = Decision(evidence, question, probe=other, rival=rival)
        notes = second_opinion.notes(decision, Decision(other, question) if other else None)
        if not other and self.settings.analysis.probe:
            notes.append("The probe's encoder could not be had, so nothing checks this curve.")
        if self._rows.strategy.iloc[0] != "distribution" or not self.settings.select.epoch:
            notes.append(
                "The curve is meant for the distribution strategy with select.epoch. Without "
                "them, small training sets overfit and the gain is overstated."
            )
        if machine := compare_machine(self.study.data):
            notes.append(
                f"{compared(machine)} This order is for people's labels alone; "
                "`budgetsweep advise` also weighs the machine's."
            )
        if not self._complete:
            notes.append(f"{WARNING}the sweep is incomplete, so this order may change.")
        return explained(decision, *notes)

    def _question(self, total: float | None, options: dict[str, Any]) -> Question:
        costs, analysis = self.settings.costs, self.settings.analysis
        if total is None and len(costs.budgets) != 1:
            raise InputError("Give the total to spend, as in result.order(2000).")
        asked = costs.model_dump(exclude={"budgets", "machine_cost"})
        asked["focus"] = None if self.focus is None else analysis.focus
        asked |= options
        asked.setdefault("metric", analysis.metric if asked["focus"] is None else None)
        asked.setdefault("tolerance", analysis.tolerance.get(asked["metric"]))
        return Question.of(budget=costs.budgets[0] if total is None else total, **asked)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """The law is for labels that were bought whatever earlier ones said."""
        study, best = self.study, main_series(self.study).iloc[0]
        rows = study.compared
        rows = rows[(rows.strategy == best.strategy) & (rows.series == best.series)]
        return rows[rows.k.notna()] if rows.k.notna().any() else rows

    @cached_property
    def _evidence(self) -> Evidence:
        study, points = self.study, []
        size = int(study.data.counts.sum(axis=1).max()) + 1
        for _, rows in self._rows.groupby(["policy", "subset"], sort=False):
            purchases = [study.purchases[row] for row in rows.index]
            depths = [p.counts[(p.roles <= Role.DEV) & p.labelled].sum(axis=1) for p in purchases]
            by_depth = np.mean([np.bincount(d.astype(int), minlength=size) for d in depths], axis=0)
            tested = [study.scores[row].per_item for row in rows.index]
            points.append(CurvePoint(by_depth, np.concatenate([t["log_model"] for t in tested])))
        prior = np.concatenate([study.prior[seed].per_item["log_model"] for seed in rows.seed])
        first = self._rows.iloc[0]
        learner = f"{study.model}, trained on {training(first.strategy, first.series)}"
        item_rows = np.concatenate([t["row"] for t in tested])
        return Evidence(study.data, item_rows, points, prior, learner, fine_tuned=True)

    @cached_property
    def _probe(self) -> Evidence | None:
        model = self.settings.analysis.probe
        try:
            return probe(self.study.data, None if model == "auto" else model) if model else None
        except InputError as error:
            log.warning("The order is not checked against a probe: %s", error)
            return None
