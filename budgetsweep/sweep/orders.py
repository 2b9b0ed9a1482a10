"""A sweep's fine-tunes as evidence for an order."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from budgetsweep.config.schema import Reporting
from budgetsweep.data.spelling import fold
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.initialization import Initialization
from budgetsweep.learners.probe import exportable_probe
from budgetsweep.models.choice import cost_to_catch_up
from budgetsweep.orders import class_scores
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice, ModelScore, Spend
from budgetsweep.orders.conclusions import Conclusions
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.curve import FORECAST_ERRORS, UNCALIBRATED_SHAPE_ERROR
from budgetsweep.orders.evidence import Evidence, HeldOutPredictions
from budgetsweep.orders.fine_tuning import FINE_TUNING, NO_FINE_TUNING
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_sentences import describe_comparison
from budgetsweep.orders.request import OrderRequest, find_class_number, goal_for_tags
from budgetsweep.orders.sentences import WARNING_PREFIX, explain_decision
from budgetsweep.orders.spending import spend_from_scratch
from budgetsweep.scoring.explanations import main_series
from budgetsweep.scoring.machine import compare_machine
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import describe_training
from budgetsweep.store.migrations import stored_start
from budgetsweep.store.plan import Plan
from budgetsweep.store.records import Manifest, Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.studies import gather_studies

log = logging.getLogger(__name__)

_ERRORS = replace(
    FORECAST_ERRORS,
    shape=FORECAST_ERRORS.shape + UNCALIBRATED_SHAPE_ERROR,
    counting_shape=FORECAST_ERRORS.counting_shape + UNCALIBRATED_SHAPE_ERROR,
)


class StudyAdvisor:
    """Answers for one dataset and model, from the series of fits that ends up best."""

    def __init__(
        self,
        study: Study,
        settings: Reporting,
        complete: bool,
        manifest: Manifest,
        tags: Sequence[Study] = (),
    ) -> None:
        """For a multi-label task, `tags` are the studies of all, and `study` chooses the recipe."""
        self.data, self._tags = study.multi_label_data or study.data, tags
        self.study, self.settings, self._complete = study, settings, complete
        self._source = manifest.get("models", {}).get(study.model, {})
        self.init = Initialization.from_json(stored_start(self._source, self.data.name))
        cuts = [
            own
            for own in manifest.get("cut", ())
            if (own["dataset"], own["model"]) == (self.data.name, study.model)
        ]
        self._cut = sum(own["items"] for own in cuts)
        focus = settings.analysis.focus
        self.focus = None if focus is None else find_class_number(self.data, focus)

    @property
    def advised_training(self) -> tuple[str, Recipe]:
        """The strategy and recipe that orders are for, as they are at the dearest budget."""
        if self.study.compared_rows.empty:
            raise InputError("No fit has usable results yet. `budgetsweep run` trains them.")
        rows = self._series_rows[self._series_rows.cost >= 0.95 * self._series_rows.cost.max()]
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
        scoring = PointScorer(plan, store)
        scoring.mark_stored(store.intact_keys(plan.all_keys))
        scoring.finish()
        if not (studies := gather_studies(scoring)[1]):
            raise InputError(f"{store.location} has lost its fits. `budgetsweep run` trains them.")
        return cls.for_studies(
            studies, plan.settings, plan.is_complete(scoring.stored_keys), store.manifest
        )[0]

    @classmethod
    def for_studies(
        cls, studies: list[Study], settings: Reporting, complete: bool, manifest: Manifest
    ) -> list[Self]:
        """One for each dataset and model. Of tags, the focus or the commonest stands for all."""
        groups = defaultdict[Any, list[Study]](list)
        for study in studies:
            groups[(study.multi_label_data or study.data).name, study.model].append(study)

        def weight(study: Study) -> tuple[bool, int]:
            return fold(study.data.classes[-1]) == fold(
                settings.analysis.focus or ""
            ), study.data.counts[:, -1].sum()

        return [
            cls(
                max(own, key=weight),
                settings,
                complete,
                manifest,
                own * bool(own[0].multi_label_data),
            )
            for own in groups.values()
        ]

    @property
    def checkpoint(self) -> Checkpoint:
        """The model that the sweep started from, at the same revision."""
        source = self._source
        found = find_checkpoint(source["path"], self.study.model, source["revision"])
        if found.revision != source["revision"]:
            raise InputError(
                f"{found.name} is no longer as the sweep found it. `budgetsweep run` sweeps it "
                "again."
            )
        return found

    @cached_property
    def learnt_nats(self) -> float:
        """Beyond the classes' shares, by the model that `export` would save."""
        if self.study.compared_rows.empty:
            return -np.inf
        return self._nats_beyond_prior(
            self._advisor.evidence if self.settings.costs.budgets else self._evidence
        )

    def conclusions(self, searches: list[dict[str, Any]], everyone: Sequence[Self]) -> Conclusions:
        """The part of them that is about buying."""
        study, costs = self.study, self.settings.costs
        names = {"dataset": study.data.name, "model": study.model}
        search = next((s for s in searches if s["best"] and names.items() <= s.items()), None)
        found = Conclusions(names, study.title, search, costs.currency)
        rivals = [own for own in everyone if own.data is self.data]
        found.is_best = len(rivals) == 1 or max(rivals, key=lambda own: own.learnt_nats) is self
        if study.compared_rows.empty:
            return found
        for total in costs.budgets if found.is_best else ():
            try:
                found.orders.append(self.order(total, [own for own in rivals if own is not self]))
                found.spending += [self.spend(total, m) for m in study.metrics if not self._tags]
            except InputError as error:
                found.warnings = [f"No order can be given. {error}"]
        if (study.compared_rows.subset != "all").any():
            found.warnings += self.init.subset_warnings(study.purchases[0].epoch_size)
        evidence = self._evidence.scored_subset
        found.classes = class_scores.score_classes(evidence)
        found.majority_baseline = class_scores.majority_baseline(evidence)
        found.focus = None if self.focus is None else class_scores.score_focus(evidence, self.focus)
        found.scored_fits = f"the fits on {evidence.largest_point.items:,.0f} items"
        return found

    def spend(self, total: float | None, metric: str) -> Spend:
        self.data.refuse_tags("`spend`")
        request = self._build_request(total, {"metric": metric, "focus": None})
        if self.study.compared_rows.empty:
            raise InputError("No fit has usable results yet. `budgetsweep run` trains them.")
        return spend_from_scratch(
            self._advisor.curve(request.resolve_goal(self.data)), request, metric
        )

    def order(self, total: float | None, rivals: Sequence[Self] = (), **options: Any) -> Advice:
        request = self._build_request(total, options)
        request.resolve_goal(self.data)  # before the probe, which is slow
        if self.study.compared_rows.empty or self._series_rows.k.isna().all():
            raise InputError("An order needs finished fits with a fixed k. List some in sweep.k.")
        decision, notes = self._advisor.decide(request), []
        if decision.evidence is not self._evidence:
            notes.append(
                f"{WARNING_PREFIX}the fine-tuned model is behind a probe on the same encoder, so "
                "this order is for the probe. Set training.start to probe, to fine-tune from there."
            )
        elif self._series_rows.strategy.iloc[0] != "distribution" or not self.settings.select.epoch:
            notes.append(
                "The curve is meant for the distribution strategy with select.epoch. Without "
                "them, small training sets overfit and the gain is overstated."
            )
        if machine := compare_machine(self.study.data):
            notes.append(
                f"{describe_comparison(machine)} This order is for people's labels alone; "
                "`budgetsweep advise` also weighs the machine's."
            )
        if decision.advice.verdict == "no signal":
            notes.append(
                "`budgetsweep advise` may find one: it tests on every item, and compares encoders "
                "and their layers."
            )
        if not self._complete:
            notes.append(f"{WARNING_PREFIX}the sweep is incomplete, so this order may change.")
        layer = self.init.layer
        models = [ModelScore(self.study.model, decision.current_score, 0, 0.0, layer)]
        for other in (own for own in rivals if not own.study.compared_rows.empty):
            theirs = other._advisor.decide(
                request.model_copy(update={"detect": None, "budget": decision.advice.budget})
            )
            worth = cost_to_catch_up(decision, theirs.curve, self.learnt_nats - other.learnt_nats)
            models.append(
                ModelScore(other.study.model, theirs.current_score, *worth, other.init.layer)
            )
        read = {"ends": self.init.ends, "cut_share": self._cut / len(self.data)}
        return explain_decision(
            decision, *notes, model=self.study.model, layer=layer, models=models, **read
        )

    def _build_request(self, total: float | None, options: dict[str, Any]) -> OrderRequest:
        costs, analysis = self.settings.costs, self.settings.analysis
        if total is None and len(costs.budgets) != 1:
            raise InputError("Give the total to spend, as in result.order(2000).")
        asked = costs.model_dump(exclude={"budgets", "machine_cost"})
        asked["focus"] = None if self.focus is None else analysis.focus
        asked |= options
        asked.setdefault(
            "metric", analysis.metric if asked["focus"] is None and not self._tags else None
        )
        asked.setdefault("tolerance", analysis.tolerance.get(asked["metric"]))
        return OrderRequest.from_options(
            budget=costs.budgets[0] if total is None else total, **asked
        )

    @cached_property
    def _series_rows(self) -> pd.DataFrame:
        """The law is for labels that were bought whatever earlier ones said."""
        study, best = self.study, main_series(self.study).iloc[0]
        rows = study.compared_rows
        rows = rows[(rows.strategy == best.strategy) & (rows.series == best.series)]
        return rows[rows.k.notna()] if rows.k.notna().any() else rows

    @cached_property
    def _evidence(self) -> Evidence:
        study, each, points = self.study, self._tags or [self.study], []
        for _, rows in self._series_rows.groupby(["policy", "subset"], sort=False):
            bought = [study.purchases[row] for row in rows.index]
            depths = [p.counts[(p.roles <= Role.DEV) & p.is_labelled].sum(axis=1) for p in bought]
            tests = [[own.scores[row].per_item for own in each] for row in rows.index]
            points.append(
                [
                    HeldOutPredictions(
                        own, found[0]["row"], np.hstack([t["log_probs"] for t in found])
                    )
                    for own, found in zip(depths, tests, strict=True)
                ]
            )
        priors = [
            np.hstack([own.prior[seed].per_item["log_probs"][0] for own in each])
            for seed in rows.seed
        ]
        first = self._series_rows.iloc[0]
        learner = f"{study.model}, trained on {describe_training(first.strategy, first.series)}"
        return Evidence.from_predictions(Split(self.data), points, priors, learner)

    @cached_property
    def _advisor(self) -> Advisor:
        """`export` saves the better of the sweep's model and its probe, so order for that."""
        recipe = self.advised_training[1]
        if probe_advisor := self._better_probe_advisor():
            return probe_advisor
        if self.init.fine_tunes_probe(recipe):
            return Advisor(self._evidence, _ERRORS, replace(FINE_TUNING, is_measured=True))
        return Advisor(self._evidence, _ERRORS, NO_FINE_TUNING)

    def _better_probe_advisor(self) -> Advisor | None:
        """Return an advisor for a separate probe, if one learns more than the sweep's fits."""
        if not self.settings.analysis.probe:
            return None
        get_checkpoint = cache(lambda: self.checkpoint)  # Finding it hashes the model's files.
        try:
            for rival in self.init.rival_probes(get_checkpoint):
                probed = measure_learning_curve(
                    exportable_probe(self.data, get_checkpoint(), rival.layer)
                )
                if self._nats_beyond_prior(probed) > self._nats_beyond_prior(self._evidence):
                    # The fine-tune may overtake it with more labels, or it may not.
                    tuning = replace(FINE_TUNING, nats=FINE_TUNING.nats / 2, relative_error=1.0)
                    return Advisor(probed, fine_tuning=tuning)
        except InputError as error:
            log.warning("The order is not checked against a probe: %s", error)
        return None

    def goal(self, metric: str) -> Goal:
        if self._tags and self.focus is None:
            return goal_for_tags(self.data, metric)
        return Goal(metric, self.focus, ((self.focus or 0, 1.0),) * bool(self._tags))

    def _nats_beyond_prior(self, evidence: Evidence) -> float:
        goal, own = self.goal("kl_nats"), evidence.largest_point.log_probs
        return float((goal.losses(evidence, evidence.log_prior) - goal.losses(evidence, own))[0])
