"""Searching a sweep's axes with Optuna, through the same workers and store as a grid."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from budgetsweep.config.schema import Search
from budgetsweep.data.splits import Role
from budgetsweep.estimates import Estimate
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import FitLogits
from budgetsweep.paths import sqlite_address
from budgetsweep.progress import Progress
from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import score_margins
from budgetsweep.scoring.fit_scores import score_items
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.scores import score_arms
from budgetsweep.store.plan import Point
from budgetsweep.store.run_log import remove_terminal_handlers
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Planner
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.search_space import Candidate, list_candidates

STUDY_FILE = "optuna.db"


def run_search(planner: Planner, scoring: PointScorer, train: Callable[[Progress], None]) -> None:
    """The study is saved whole after each batch, and the sampler is seeded by the trial number.

    So a killed search asks for the same batch again, and finds its finished fits in the store.
    """
    remove_terminal_handlers("optuna")
    plan, store, settings = planner.plan, scoring.store, planner.config.search
    assert settings
    spaces = [list_candidates(planner, subject, settings) for subject in planner.dataset_models]
    total = len(planner.config.sweep.seeds) * sum(min(settings.trials, len(s)) for s in spaces)
    plan.searching = True
    with TemporaryDirectory() as scratch, Progress("Search", total, "fits") as progress:
        file = Path(scratch, STUDY_FILE)
        file.write_bytes(store.read(STUDY_FILE) or b"")
        storage = optuna.storages.RDBStorage(sqlite_address(file))
        for subject, space in zip(planner.dataset_models, spaces, strict=True):
            planner.add_untouched_baseline(subject)
            searcher = _Searcher(planner, scoring, subject, space, settings, storage)
            while batch := searcher.next_batch():
                train(progress)
                searcher.record_scores(batch)
                store.write(STUDY_FILE, file.read_bytes())
            plan.searches.append(searcher.outcome())
        progress.total = len(plan.keys)
        storage.engine.dispose()
    plan.searching = False


class _Searcher:
    """One dataset and model's study."""

    def __init__(
        self,
        planner: Planner,
        scoring: PointScorer,
        subject: DatasetModel,
        space: list[Candidate],
        settings: Search,
        storage: Any,
    ) -> None:
        self._planner, self._scoring = planner, scoring
        self._subject, self._space, self._settings = subject, space, settings
        self._by_name = {candidate.name: candidate for candidate in space}
        self._metric = FIT_METRICS[settings.metric]
        self._axes: dict[str, Any] = {
            axis: optuna.distributions.IntDistribution(0, max(c.position[axis] for c in space))
            for axis in space[0].position
        }
        self._points: dict[Candidate, list[Point]] = {}
        self._values: dict[Candidate, float] = {}
        config = planner.config
        # Anything that would change a stored trial's score starts another study.
        bought = [
            planner.purchase(subject.data.name, c.allotment, seed).digest
            for c in space
            for seed in config.sweep.seeds
        ]
        identity = digest(
            [
                list(self._by_name),
                bought,
                subject.data.digest,
                subject.revision,
                vars(subject.head),
            ],
            *subject.init.key_parts(),
            [planner.precision, config.training.max_length, [c.cost for c in space]],
            [settings.model_dump(exclude={"trials"}), config.select.model_dump()],
        )
        quality: Any = "maximize" if self._metric.higher_is_better else "minimize"
        self._study = optuna.create_study(
            storage=storage,
            study_name=f"{subject.data.name} {subject.checkpoint.name} {identity[:8]}",
            directions=[quality] if settings.max_cost else [quality, "minimize"],
            load_if_exists=True,
        )
        self._stored = [
            self._by_name[trial.user_attrs["configuration"]] for trial in self._study.trials
        ]

    def next_batch(self) -> list[Candidate]:
        """Add the next configurations to the plan: first those of an earlier run, then new ones."""
        room = min(self._settings.trials, len(self._space)) - len(self._points)
        batch = self._stored[len(self._points) :][:room]
        if not batch:
            for _ in range(min(room, self._settings.batch)):
                batch.append(self._suggest(batch))
        planner = self._planner
        for choice in batch:
            where = (self._subject, choice.allotment, choice.strategy, choice.recipe)
            self._points[choice] = [
                planner.add_point(*where, seed) for seed in planner.config.sweep.seeds
            ]
        return batch

    def record_scores(self, batch: list[Candidate]) -> None:
        self._scoring.finish()
        for choice in batch:
            # Against the reference: a budget's own labels would reward a high k for nothing.
            fits = self._item_scores(choice, Role.DEV)
            values = [self._metric.score(fit) for fit in fits or ()]
            items = [len(fit["row"]) for fit in fits or ()]
            self._values[choice] = float(np.average(values, weights=items)) if fits else math.nan
            if choice not in self._stored:
                self._study.add_trial(self._as_trial(choice))
                self._stored.append(choice)

    def outcome(self) -> dict[str, Any]:
        metric, usable = (
            self._settings.metric,
            [c for c, v in self._values.items() if not math.isnan(v)],
        )
        loss = {choice: -self._metric.sign * self._values[choice] for choice in usable}
        front: list[Candidate] = []
        for choice in sorted(usable, key=lambda c: (c.cost, loss[c])):
            if not front or loss[choice] < loss[front[-1]]:
                front.append(choice)
        # Without a cap, the winner is the cheapest that is as good as the best, within tolerance.
        slack = (
            0
            if self._settings.max_cost
            else self._planner.plan.settings.analysis.tolerances[metric]
        )
        best = next((c for c in front if loss[c] <= loss[front[-1]] + slack), None)
        return {
            "dataset": self._subject.data.name,
            "model": self._subject.checkpoint.name,
            "metric": metric,
            "max_cost": self._settings.max_cost,
            "configurations": len(self._space),
            "trials": [
                vars(self._as_arm(c))
                | {"dev": None if math.isnan(v) else v, "on_front": c in front}
                for c, v in self._values.items()
            ],
            "best": best and vars(self._as_arm(best)),
            "dev": best and self._values[best],
            "holdout": best and self._holdout_estimate(best),
        }

    def _suggest(self, pending: list[Candidate]) -> Candidate:
        untried = [c for c in self._space if c not in self._points and c not in pending]
        seed = int(digest(self._settings.seed, len(self._points) + len(pending))[:7], 16)
        if self._settings.sampler == "random" or not self._axes:
            return untried[np.random.default_rng(seed).integers(len(untried))]
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, n_startup_trials=10)
        scratch = optuna.create_study(directions=self._study.directions, sampler=sampler)
        scratch.add_trials([self._as_trial(choice) for choice in self._values])
        wish = scratch.ask(self._axes).params

        # A wish that is tried already, or over the cap, becomes the nearest one that is neither.
        def distance(choice: Candidate) -> float:
            return sum(
                ((choice.position[a] - wish[a]) / axis.high) ** 2 for a, axis in self._axes.items()
            )

        return min(untried, key=distance)

    def _as_trial(self, choice: Candidate) -> FrozenTrial:
        value = self._values[choice]
        values = [value, choice.cost][: len(self._study.directions)]
        return create_trial(
            state=TrialState.FAIL if math.isnan(value) else TrialState.COMPLETE,
            values=None if math.isnan(value) else values,
            params=choice.position,
            distributions=self._axes,
            user_attrs={"configuration": choice.name, "cost": choice.cost},
        )

    def _item_scores(self, choice: Candidate, role: Role) -> list[dict[str, np.ndarray]] | None:
        """Per seed, the items' scores. None if any seed failed, which a mean would hide."""
        scoring, fits = self._scoring, []
        for point in self._points[choice]:
            scored = scoring.scored.get(point)
            if not scored or not scored.scores.per_item:
                return None
            outputs = FitLogits.from_bytes(scoring.store.read_fits([point.key])[point.key])
            inputs = scoring.scoring_input(point, outputs.held_logits)
            epoch = scored.row["epoch"] - point.recipe.epochs - 1  # from the end
            fits.append(score_items(inputs, epoch, scored.row["temperature"], role))
        return fits

    def _holdout_estimate(self, choice: Candidate) -> dict[str, float]:
        metric, fits = self._metric, self._item_scores(choice, Role.HOLDOUT) or []
        seeds = [point.seed for point in self._points[choice]]
        groups = self._planner.splits[self._subject.data.name].groups
        scores = score_arms(Observations.from_fits(metric, [fits], seeds, groups), metric.key)
        mean, margin = float(scores.estimate[0]), float(score_margins(scores)[0])
        holdout = Estimate(mean, metric.clip(mean - margin), metric.clip(mean + margin))
        return vars(holdout) | {"items": len(fits[0]["row"])}

    def _as_arm(self, choice: Candidate) -> Arm:
        points = self._points[choice]
        bills = [self._planner.plan.purchases[point.purchase].label_statistics for point in points]
        items, labels = (
            float(np.mean([bill[name] for bill in bills])) for name in ("items", "labels")
        )
        amounts = round(items), labels, choice.cost
        return Arm(points[0].policy, points[0].k, *amounts, choice.strategy, str(choice.recipe))
