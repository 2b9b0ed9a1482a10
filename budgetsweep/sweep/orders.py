"""A sweep's fine-tunes as evidence for an order."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from budgetsweep.config.schema import Reporting
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.probe import Probe
from budgetsweep.orders import class_scores, second_opinion
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice, Spend
from budgetsweep.orders.conclusions import Conclusions
from budgetsweep.orders.cross_validation import learning_curve
from budgetsweep.orders.curve import FORECAST_ERRORS, UNCALIBRATED_SHAPE
from budgetsweep.orders.evidence import Evidence, Tested
from budgetsweep.orders.machine_sentences import compared
from budgetsweep.orders.request import OrderRequest, class_number
from budgetsweep.orders.sentences import WARNING, explained
from budgetsweep.orders.spending import spend_from_scratch
from budgetsweep.scoring.explanations import main_series
from budgetsweep.scoring.machine import compare_machine
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import training
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.sweep.studies import gather

log = logging.getLogger(__name__)

_ERRORS = replace(
    FORECAST_ERRORS,
    shape=FORECAST_ERRORS.shape + UNCALIBRATED_SHAPE,
    counting_shape=FORECAST_ERRORS.counting_shape + UNCALIBRATED_SHAPE,
)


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
        plan.settings = Reporting(**plan.settings.model_dump() | summary["settings"])
        plan.points = [p for p in plan.points if (p.dataset, p.model) == (dataset, model)]
        scoring = Scoring(plan, store)
        scoring.mark_stored(store.intact(plan.all_keys))
        scoring.finish()
        if not (studies := gather(scoring)[1]):
            raise InputError(f"{store.location} has lost its fits. `budgetsweep run` trains them.")
        return cls(studies[0], plan.settings, plan.is_complete(scoring.done))

    def conclusions(self, searches: list[dict[str, Any]]) -> Conclusions:
        """The part of them that is about buying."""
        study, costs = self.study, self.settings.costs
        names = {"dataset": study.data.name, "model": study.model}
        search = next((s for s in searches if s["best"] and names.items() <= s.items()), None)
        found = Conclusions(names, study.title, search, costs.currency)
        if study.compared.empty:
            return found
        for total in costs.budgets:
            try:
                found.orders.append(self.order(total))
                found.spending += [self.spend(total, metric) for metric in study.metrics]
            except InputError as error:
                found.warnings = [f"No order can be given. {error}"]
        evidence = self._evidence.multiply_labelled
        found.classes = class_scores.class_scores(evidence)
        found.majority_baseline = class_scores.majority_baseline(evidence)
        found.focus = None if self.focus is None else class_scores.focus_score(evidence, self.focus)
        found.fullest = f"the fits on {evidence.fullest.items:,.0f} items"
        return found

    def spend(self, total: float | None, metric: str) -> Spend:
        request = self._request(total, {"metric": metric, "focus": None})
        return spend_from_scratch(
            self._advisor.curve(request.goal(self.study.data)), request, metric
        )

    def order(self, total: float | None, **options: Any) -> Advice:
        request = self._request(total, options)
        request.goal(self.study.data)  # before the probe, which is slow
        decision, check = self._advisor.decide(request), self._advisor.check
        checked = (
            check.decide(request.model_copy(update={"detect": None}))
            if check and request.budget
            else None
        )
        notes = second_opinion.notes(decision, checked)
        if not check and self.settings.analysis.probe:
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

    def _request(self, total: float | None, options: dict[str, Any]) -> OrderRequest:
        costs, analysis = self.settings.costs, self.settings.analysis
        if total is None and len(costs.budgets) != 1:
            raise InputError("Give the total to spend, as in result.order(2000).")
        asked = costs.model_dump(exclude={"budgets", "machine_cost"})
        asked["focus"] = None if self.focus is None else analysis.focus
        asked |= options
        asked.setdefault("metric", analysis.metric if asked["focus"] is None else None)
        asked.setdefault("tolerance", analysis.tolerance.get(asked["metric"]))
        return OrderRequest.of(budget=costs.budgets[0] if total is None else total, **asked)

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
        for _, rows in self._rows.groupby(["policy", "subset"], sort=False):
            bought = [study.purchases[row] for row in rows.index]
            depths = [p.counts[(p.roles <= Role.DEV) & p.labelled].sum(axis=1) for p in bought]
            pairs = zip(depths, (study.scores[row].per_item for row in rows.index), strict=True)
            points.append([Tested(own, test["row"], test["log_probs"]) for own, test in pairs])
        priors = [study.prior[seed].per_item["log_probs"][0] for seed in rows.seed]
        first = self._rows.iloc[0]
        learner = f"{study.model}, trained on {training(first.strategy, first.series)}"
        return Evidence.of(Split(study.data), points, priors, learner)

    @cached_property
    def _advisor(self) -> Advisor:
        if self.study.compared.empty or self._rows.k.isna().all():
            raise InputError("An order needs finished fits with a fixed k. List some in sweep.k.")
        analysis, check = self.settings.analysis, None
        try:
            if analysis.probe:
                check = Advisor(learning_curve(Probe(self.study.data, analysis.encoder)))
        except InputError as error:
            log.warning("The order is not checked against a probe: %s", error)
        return Advisor(self._evidence, _ERRORS, check)
