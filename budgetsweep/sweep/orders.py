"""This module works out purchase orders from a sweep's stored fine-tunes."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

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
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.models.sweep_probes import rival_probe
from budgetsweep.orders import class_scores
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.answer import Advice, ModelScore, Spend
from budgetsweep.orders.conclusions import Conclusions
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.deciding import Decision
from budgetsweep.orders.evidence import Evidence, HeldOutPredictions, is_clearly_positive
from budgetsweep.orders.fine_tuning import FINE_TUNING, NO_FINE_TUNING
from budgetsweep.orders.forecast_errors import SWEEP_SHAPE_ERROR
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.machine_sentences import describe_comparison
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.orders.request import OrderRequest, find_class_number, goal_for_tags
from budgetsweep.orders.sentences import explain_decision
from budgetsweep.orders.spending import spend_from_scratch
from budgetsweep.scoring.explanations import SERIES_COLUMNS, main_series
from budgetsweep.scoring.machine import compare_machine
from budgetsweep.scoring.metrics import METRICS
from budgetsweep.scoring.study import Study
from budgetsweep.scoring.wording import describe_training
from budgetsweep.store.migrations import stored_start
from budgetsweep.store.records import Manifest, Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.studies import load_studies

log = logging.getLogger(__name__)

_DEAREST_COST_SHARE = 0.95
"""Fits that cost this share of the dearest one count as the same budget, since seeds differ."""


class _BetterProbe(NamedTuple):
    """A better probe has beaten a sweep's fits on the same encoder.

    Attributes:
        init: Its layer, and its way of reading long texts.
        evidence: Its cross-validated learning curve.
    """

    init: Initialization
    evidence: Evidence


class StudyAdvisor:
    """An advisor says what to buy for one dataset and model, going by a sweep's fits.

    It uses the fits of one strategy and recipe, the main series: that with the lowest calibrated KL
    at the most expensive budget, among those trained on label distributions if there are any, or
    else a search's winner.

    Args:
        study: The scored points. For a multi-label task, it is the study of the tag that chooses
            the recipe.
        settings: The prices, and the settings of the analysis.
        complete: Whether the sweep has all of its fits. If not, orders carry a warning.
        manifest: The output's manifest, which says where the model is and how it was initialized.
        tag_studies: For a multi-label task, the studies of all of its tags.

    Attributes:
        data: The dataset, with all of its tags if it has any.
        init: What the sweep's fits started from.
        is_custom: Whether the model is a learner of the user's own.
        focus: The number of the class or tag that matters most, or None.
    """

    def __init__(
        self,
        study: Study,
        settings: Reporting,
        complete: bool,
        manifest: Manifest,
        tag_studies: Sequence[Study] = (),
    ) -> None:
        self.study = study
        self.settings = settings
        self.data = study.multi_label_data or study.data
        self._complete = complete
        self._tag_studies = tag_studies
        self._stored_model = manifest.get("models", {}).get(study.model, {})
        self.init = Initialization.from_json(stored_start(self._stored_model, self.data.name))
        self.is_custom = bool(self._stored_model.get("custom"))
        self._truncated_items = sum(
            entry["items"]
            for entry in manifest.get("cut", ())
            if entry["dataset"] == self.data.name and entry["model"] == study.model
        )
        focus = settings.analysis.focus
        self.focus = None if focus is None else find_class_number(self.data, focus)

    @classmethod
    def from_store(cls, store: Store, dataset: str, model: str, summary: Summary) -> Self:
        """Build an advisor by scoring one dataset and model's stored fits again.

        Args:
            store: The sweep's output.
            dataset: The dataset's name.
            model: The model's name.
            summary: The output's summary, whose prices and settings are those that the report was
                last written with.

        Returns:
            The advisor, with those prices and settings.

        Raises:
            InputError: If the output no longer has those fits.
        """
        scorer, studies = load_studies(store, summary, (dataset, model))
        plan = scorer.plan
        complete = plan.is_complete(scorer.stored_keys)
        return cls.for_studies(studies, plan.settings, complete, store.manifest)[0]

    @classmethod
    def for_studies(
        cls, studies: list[Study], settings: Reporting, complete: bool, manifest: Manifest
    ) -> list[Self]:
        """Build an advisor for each dataset and model.

        The tags of a multi-label task share one, in which the focus tag, or else the commonest,
        stands for all.

        Args:
            studies: The scored fits of each dataset and model, or of each tag and model.
            settings: The prices, and the settings of the analysis.
            complete: Whether the sweep has all of its fits.
            manifest: The output's manifest.

        Returns:
            The advisors, in the order of the studies.
        """
        groups: dict[tuple[str, str], list[Study]] = defaultdict(list)
        for study in studies:
            data = study.multi_label_data or study.data
            groups[data.name, study.model].append(study)

        def tag_priority(study: Study) -> tuple[bool, int]:
            """Return a tag's sort key: whether it is `analysis.focus`, then its number of ticks."""
            is_focus = fold(study.data.classes[-1]) == fold(settings.analysis.focus or "")
            return is_focus, study.data.counts[:, -1].sum()

        advisors = []
        for group in groups.values():
            main_study = max(group, key=tag_priority)
            tag_studies = group if main_study.multi_label_data else []
            advisors.append(cls(main_study, settings, complete, manifest, tag_studies))
        return advisors

    @property
    def advised_training(self) -> tuple[str, Recipe]:
        """The name of the strategy, and the hyperparameters, that orders and exports are for.

        They are those of the best-scoring learning curve. Where `select.recipe` lets the recipe
        vary by fit, it is the commonest among the fits that cost at least 95% of the dearest.

        Raises:
            InputError: If no fit has usable results.
        """
        self._require_results()
        series = self._series_rows
        dearest = series[series.cost >= _DEAREST_COST_SHARE * series.cost.max()]
        row = dearest[dearest.recipe == dearest.recipe.mode()[0]].iloc[0]
        return row.strategy, self.study.recipes[row.recipe]

    @property
    def checkpoint(self) -> Checkpoint:
        """The pretrained model that the sweep started from, found again at its stored revision.

        Raises:
            InputError: If it cannot be found, or has changed since the sweep.
        """
        revision = self._stored_model["revision"]
        checkpoint = find_checkpoint(self._stored_model["path"], self.study.model, revision)
        if checkpoint.revision != revision:
            raise InputError(
                f"{checkpoint.name} is no longer as the sweep found it. `budgetsweep run` sweeps "
                "it again."
            )
        return checkpoint

    @cached_property
    def learnt_nats(self) -> float:
        """How far the model's test cross-entropy is below that of guessing the classes' shares.

        It is in nats per item, for the fits on the most data, and higher is better. Without usable
        fits it is -inf. If `costs.budgets` is set, it is for the model that `export` would save,
        which is a linear probe on the frozen encoder where that does better.
        """
        if self.study.compared_rows.empty:
            return -np.inf
        evidence = self._advisor.evidence if self.settings.costs.budgets else self._evidence
        return self._nats_beyond_prior(evidence)

    @cached_property
    def standing_nats(self) -> float:
        """What models are ranked by: `learnt_nats`, or the same with a pool's machine labels.

        The second applies if the sweep has trained on such a pool, as an export will too.
        """
        evidence = self._pool_evidence
        return self._nats_beyond_prior(evidence) if evidence else self.learnt_nats

    def as_chosen(self, path: str, compared: list[str]) -> ChosenModel:
        """Describe the model that this sweep's orders are for, as a campaign would train it.

        Args:
            path: The encoder's name on the Hub, or its folder on this machine.
            compared: The names of all of the sweep's models.

        Returns:
            The encoder, with its layer and the advised recipe. Where a probe on another layer beat
            the fits, it has that layer and the default recipe.

        Raises:
            InputError: If no fit has usable results, or they are not shown to beat the class prior,
                so that nothing can be said about which model is best.
        """
        strategy, recipe = self.advised_training
        evidence, goal = self._pool_evidence or self._advisor.evidence, self.goal("kl_nats")
        prior, fitted = (
            goal.losses(evidence, log_probs)
            for log_probs in (evidence.log_prior, evidence.largest_point.log_probs)
        )
        if not is_clearly_positive(prior - fitted):
            raise InputError(
                "No model is shown to have learnt anything. More seeds test more items."
            )
        revision = None if Path(path).is_dir() else self._stored_model["revision"]
        probe = self._better_probe
        init = probe.init if probe else self.init.with_enough_layers(recipe.layers)
        model = ChosenModel(
            "run", self.study.model, path, revision, init.layer, init.ends, len(self.data), compared
        )
        if probe:
            return model
        series = self._series_rows
        epochs = series.epoch[series.cost >= _DEAREST_COST_SHARE * series.cost.max()]
        beat_its_probe = self.settings.select.epoch and bool((epochs > 0).mean() > 0.5)
        return replace(model, recipe=recipe, strategy=strategy, beat_its_probe=beat_its_probe)

    def conclusions(self, advisors: Sequence[Self]) -> Conclusions:
        """Work out what to buy for this dataset and model, and score each of its classes.

        Args:
            advisors: All of the sweep's advisors, this one included. Only the model of a dataset
                that has the highest `standing_nats` gets orders, one for each of `costs.budgets`.

        Returns:
            New conclusions, without the comparisons of replayed budgets and the data maps. Without
            usable fits, they have no orders and no scores.
        """
        study = self.study
        names = {"dataset": study.data.name, "model": study.model}
        settings = self.settings
        conclusions = Conclusions(
            names, study.title, study.search, settings.costs.currency, settings.analysis.metric
        )
        same_data = [advisor for advisor in advisors if advisor.data is self.data]
        if len(same_data) > 1:
            conclusions.is_best = max(same_data, key=lambda advisor: advisor.standing_nats) is self
        if study.compared_rows.empty:
            return conclusions
        if conclusions.is_best:
            self._add_orders(conclusions, [advisor for advisor in same_data if advisor is not self])
        if (study.compared_rows.subset != "all").any() and self._stored_model.get("path"):
            conclusions.warnings += self.init.subset_warnings(study.purchases[0].epoch_size)
        evidence = self._evidence.scored_subset
        conclusions.classes = class_scores.score_classes(evidence)
        conclusions.majority_baseline = class_scores.majority_baseline(evidence)
        if self.focus is not None:
            conclusions.focus = class_scores.score_focus(evidence, self.focus)
        conclusions.scored_fits = f"the fits on {evidence.largest_point.items:,.0f} items"
        return conclusions

    def spend(self, total: float | None, metric: str) -> Spend:
        """Weigh more items against more labels per item, for someone who owns no labels yet.

        Args:
            total: The money to spend, or None for the config's only total.
            metric: The key of the metric to improve.

        Returns:
            The forecast for several numbers of labels per item at that total, and the best of them.

        Raises:
            InputError: If the task has tags, the fits do not give a learning curve, or `total` is
                None and the config has not exactly one.
        """
        self.data.refuse_tags("`spend`")
        request = self._build_request(total, {"metric": metric, "focus": None})
        self._require_results()
        curve = self._advisor.curve(request.resolve_goal(self.data))
        return spend_from_scratch(curve, request, metric)

    def order(self, total: float | None, rivals: Sequence[Self] = (), **options: Any) -> Advice:
        """Work out what to buy with new money, on top of the labels that are owned.

        Args:
            total: The money to spend, or None for the config's only total.
            rivals: The advisors of the dataset's other models, which the advice compares.
            **options: Options of `advise`, which replace the config's.

        Returns:
            The order, with its sentence and notes.

        Raises:
            InputError: If an option is not valid, `total` is None and the config has not exactly
                one, or no finished fits with a fixed number of labels per item give a learning
                curve.
        """
        request = self._build_request(total, options)
        request.resolve_goal(self.data)  # A bad goal is refused before the probe, which is slow.
        if self.study.compared_rows.empty or self._series_rows.k.isna().all():
            raise InputError("An order needs finished fits with a fixed k. List some in sweep.k.")
        decision = self._advisor.decide(request)
        notes = self._order_notes(decision)
        return explain_decision(
            decision,
            *notes,
            model=self.study.model,
            layer=(self._better_probe or self).init.layer,
            models=self._compare_models(decision, request, rivals),
            ends=self.init.ends,
            cut_share=self._truncated_items / len(self.data),
        )

    def goal(self, metric: str) -> Goal:
        """Pair a metric with the classes or tags that it is to be measured on.

        Args:
            metric: The metric's key.

        Returns:
            The metric on the class or tag of `analysis.focus`, if there is one. Otherwise it is on
            all classes, or on those tags that have enough items to be judged, with rarer ones
            weighted up.

        Raises:
            InputError: If the task has tags and no focus, and no tag has enough items.
        """
        if not self._tag_studies:
            return Goal(metric, self.focus)
        if self.focus is None:
            return goal_for_tags(self.data, metric)
        return Goal(metric, self.focus, ((self.focus, 1.0),))

    def _require_results(self) -> None:
        """Raise `InputError` unless some budget of this dataset and model has usable scores."""
        if self.study.compared_rows.empty:
            raise InputError("No fit has usable results yet. `budgetsweep run` trains them.")

    def _add_orders(self, conclusions: Conclusions, rivals: Sequence[Self]) -> None:
        """Add to the conclusions a purchase order for each total under `costs.budgets`.

        Unless the task has tags, each total also gets, for each metric, the best way to spend it
        for someone who owns no labels. An `InputError` is not raised: its message replaces the
        conclusions' warnings, and the next total is tried.

        Args:
            conclusions: This dataset and model's conclusions, which are changed in place.
            rivals: The advisors of the dataset's other models, which the orders compare it with.
        """
        for total in self.settings.costs.budgets:
            try:
                conclusions.orders.append(self.order(total, rivals))
                if not self._tag_studies:
                    conclusions.spending += [
                        self.spend(total, metric)
                        for metric in self.study.metrics
                        if metric in METRICS
                    ]
            except InputError as error:
                conclusions.warnings = [f"No order can be given. {error}"]

    def _order_notes(self, decision: Decision) -> list[str]:
        """List the caveats that an order has because it comes from this sweep, not `advise`.

        Args:
            decision: What was decided to buy, with the learning curve that it rests on.

        Returns:
            A sentence for each of these that holds: the order is for a probe that beat the
            fine-tune, or else the curve lacks the distribution strategy or `select.epoch`; the data
            has machine labels, which the order ignores; no signal was found; the sweep is
            incomplete.
        """
        notes = []
        if probe := self._better_probe:
            setting = "training.start to probe"
            if self.init.from_probe:
                setting = f"models.layer to {probe.init.layer}"
            notes.append(
                f"{WARNING_PREFIX}the fine-tuned model is behind a probe on the same encoder, so "
                f"this order is for the probe. Set {setting}, to fine-tune from there."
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
        return notes

    def _compare_models(
        self, decision: Decision, request: OrderRequest, rivals: Sequence[Self]
    ) -> list[ModelScore]:
        """List this model's score, and each rival's with the labels that it needs to catch up.

        Args:
            decision: The order that was worked out for this model.
            request: The prices and options of that order. Rivals are given the same budget.
            rivals: The advisors of the dataset's other models. Those without usable fits are
                skipped.

        Returns:
            This model first, with no labels and no cost. Then each rival's present score, and the
            further labels and money with which it would match this model now. Those two are None if
            that is beyond what its curve can forecast.
        """
        scores = [ModelScore(self.study.model, decision.current_score, 0, 0.0, self.init.layer)]
        rival_request = request.model_copy(
            update={"detect": None, "budget": decision.advice.budget}
        )
        for rival in rivals:
            if rival.study.compared_rows.empty:
                continue
            rival_decision = rival._advisor.decide(rival_request)
            nats_behind = self.learnt_nats - rival.learnt_nats
            labels, cost = cost_to_catch_up(decision, rival_decision.curve, nats_behind)
            scores.append(
                ModelScore(
                    rival.study.model, rival_decision.current_score, labels, cost, rival.init.layer
                )
            )
        return scores

    def _build_request(self, total: float | None, options: dict[str, Any]) -> OrderRequest:
        """Build the request for an order from the config's prices, focus, metric and tolerance.

        Args:
            total: The money to spend, or None for the only total under `costs.budgets`.
            options: Options of `advise`, which replace the config's. With a focus or with tags, the
                config's metric is not used, and the request chooses one unless these name it.

        Raises:
            InputError: If `total` is None and the config has not exactly one, or an option is not
                valid.
        """
        costs = self.settings.costs
        analysis = self.settings.analysis
        if total is None:
            if len(costs.budgets) != 1:
                raise InputError("Give the total to spend, as in result.order(2000).")
            total = costs.budgets[0]
        request_options = costs.model_dump(exclude={"budgets", "machine_cost"})
        request_options["focus"] = None if self.focus is None else analysis.focus
        request_options |= options
        # With a focus or with tags, the request chooses the metric.
        uses_config_metric = request_options["focus"] is None and not self._tag_studies
        uses_config_metric &= analysis.metric in METRICS
        request_options.setdefault("metric", analysis.metric if uses_config_metric else None)
        request_options.setdefault("tolerance", analysis.tolerance.get(request_options["metric"]))
        return OrderRequest.from_options(budget=total, **request_options)

    @cached_property
    def _series_rows(self) -> pd.DataFrame:
        """The rows of results.csv that the forecast rests on: those of one strategy and recipe.

        That pair has the lowest calibrated KL at the most expensive budget, among those trained on
        label distributions if there are any. Only seeds that all budgets have are kept. If any of
        the rows have a fixed number of labels per item, k, only those are kept, since the forecast
        is for labels that were bought whatever earlier ones said.
        """
        best = main_series(self.study).iloc[0]
        rows = self.study.compared_rows
        rows = rows[(rows.strategy == best.strategy) & (rows.series == best.series)]
        return rows[rows.k.notna()] if rows.k.notna().any() else rows

    @cached_property
    def _evidence(self) -> Evidence:
        """The test predictions of the best strategy and recipe's fits, as a learning curve.

        The curve has a point for each policy and number of items, which holds all of its seeds. The
        predictions of the class prior come with it. It never stands for a separate probe.
        """
        return self._evidence_of(self._series_rows)

    @cached_property
    def _pool_evidence(self) -> Evidence | None:
        """The test predictions of the best fits that trained on a pool's machine labels, if any."""
        rows = self.study.compared_rows
        has_pool = [self.study.purchases[row].pool_targets is not None for row in rows.index]
        if not any(has_pool):
            return None
        rows = rows[has_pool]
        by_training = [self._evidence_of(own) for _, own in rows.groupby(SERIES_COLUMNS)]
        return max(by_training, key=self._nats_beyond_prior)

    def _evidence_of(self, series_rows: pd.DataFrame) -> Evidence:
        """Gather the test predictions of rows of results.csv that share a strategy and recipe."""
        studies = self._tag_studies or [self.study]
        budgets = [rows for _, rows in series_rows.groupby(["policy", "subset"], sort=False)]
        curve_points = [
            [self._test_predictions(row, studies) for row in rows.index] for rows in budgets
        ]
        # Every budget has the same seeds, in the same order.
        log_priors = [
            np.hstack([study.prior[seed].per_item["log_probs"][0] for study in studies])
            for seed in budgets[-1].seed
        ]
        first = series_rows.iloc[0]
        name = f"{self.study.model}, trained on {describe_training(first.strategy, first.series)}"
        return Evidence.from_predictions(Split(self.data), curve_points, log_priors, name)

    def _test_predictions(self, row: int, studies: Sequence[Study]) -> HeldOutPredictions:
        """Gather one fit's test predictions, and how many labels it was trained with.

        Args:
            row: The fit's row in each study's table.
            studies: The scored fits of this dataset and model: one study, or one for each tag.

        Returns:
            The number of human labels on each training and dev item that was bought, the test
            items' positions in the dataset, and their calibrated log-probabilities, test items ×
            classes. The columns of several tags stand side by side.
        """
        purchase = self.study.purchases[row]
        is_paid_for = (purchase.roles <= Role.DEV) & purchase.is_labelled
        labels_per_item = purchase.counts[is_paid_for].sum(axis=1)
        item_scores = [study.scores[row].per_item for study in studies]
        log_probs = np.hstack([scores["log_probs"] for scores in item_scores])
        return HeldOutPredictions(labels_per_item, item_scores[0]["row"], log_probs)

    @cached_property
    def _advisor(self) -> Advisor:
        """The `Advisor` that forecasts and decides orders, for the model that `export` would save.

        It goes by the sweep's fits, with widened forecast errors. If a separate probe, which is a
        linear classifier on the frozen encoder, has a lower cross-entropy, it goes by that probe's
        cross-validation instead. The first use may run that cross-validation.

        Raises:
            InputError: If no fit has usable results.
        """
        _, recipe = self.advised_training
        if probe := self._better_probe:
            # The fine-tune may overtake it with more labels, or it may not.
            tuning = replace(FINE_TUNING, multiple=FINE_TUNING.multiple / 2, relative_error=1.0)
            return Advisor(probe.evidence, fine_tuning=tuning)
        if self.init.fine_tunes_probe(recipe):
            return Advisor(
                self._evidence, SWEEP_SHAPE_ERROR, replace(FINE_TUNING, is_measured=True)
            )
        return Advisor(self._evidence, SWEEP_SHAPE_ERROR, NO_FINE_TUNING)

    @cached_property
    def _better_probe(self) -> _BetterProbe | None:
        """The probe that `advise` would choose on the sweep's encoder, if it beats the fits.

        A probe is a linear classifier on the frozen encoder. It is better if its cross-validated
        cross-entropy is further below the class prior's than that of the sweep's largest fits.

        It is None if it is no better, `analysis.probe` is null, the learner is the user's own, the
        fits started from that probe anyway, or an `InputError` prevents the check, which is logged
        as a warning.
        """
        if not self.settings.analysis.probe or self.is_custom:
            return None
        try:
            checkpoint = self.checkpoint
            if init := rival_probe(self.data, checkpoint, self.init):
                probe = exportable_probe(self.data, checkpoint, init.layer, init.ends)
                evidence = measure_learning_curve(probe)
                if self._nats_beyond_prior(evidence) > self._nats_beyond_prior(self._evidence):
                    return _BetterProbe(init, evidence)
        except InputError as error:
            log.warning("The order is not checked against a probe: %s", error)
        return None

    def _nats_beyond_prior(self, evidence: Evidence) -> float:
        """Measure how much better a model predicts than always guessing the classes' shares.

        Args:
            evidence: A learning curve's held-out predictions. Those from the most training data
                count.

        Returns:
            The cross-entropy of that guess minus the model's, in nats per item, so higher is
            better. With a focus class or tag, it is on that alone.
        """
        goal = self.goal("kl_nats")
        prior_losses = goal.losses(evidence, evidence.log_prior)
        model_losses = goal.losses(evidence, evidence.largest_point.log_probs)
        return float((prior_losses - model_losses)[0])
