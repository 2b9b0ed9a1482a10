"""This module searches a sweep's axes with Optuna, using the same workers and store as a grid."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState, create_trial

from budgetsweep.budgets.strategies import FROM_SHARES
from budgetsweep.config.schema import Search
from budgetsweep.hashing import digest
from budgetsweep.own_code import fingerprint
from budgetsweep.progress import Progress
from budgetsweep.scoring.arms import Arm
from budgetsweep.store.optuna_file import (
    StudyFile,
    check_storage,
    open_study,
    open_study_file,
    set_duration,
)
from budgetsweep.store.optuna_migration import upgrade_studies
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Planner
from budgetsweep.sweep.scoring import PointScorer
from budgetsweep.sweep.search_space import SearchSpace, Suggester
from budgetsweep.sweep.search_trials import PRUNING_SEEDS, Trial, TrialJudge


def run_search(planner: Planner, scorer: PointScorer, train: Callable[[Progress], None]) -> None:
    """Run or resume the config's search for each dataset and model, a batch of trials at a time.

    Each trial tries one budget, strategy and recipe, under every seed unless it is pruned. Its fits
    are added to the plan, and each search's outcome to `plan.searches`.

    Optuna's study is saved whole to the output's optuna.db after each batch. A killed search asks
    for the same batch again, and finds its finished fits in the store.

    Args:
        planner: The sweep's planner, with its precision set. Its config must have a `search`.
        scorer: The scorer of its plan.
        train: Trains the fits that the plan has so far and the store lacks, and shows that on the
            progress bar that it is given.

    Raises:
        InputError: If even the cheapest budget for a dataset is over `search.max_cost`, or the
            user's sampler or storage cannot be used.
    """
    plan = planner.plan
    settings = planner.config.search
    assert settings
    check_storage(settings.storage)
    plan.searching = True
    with open_study_file(scorer.store) as file, Progress("Search", 0, "fits") as progress:
        upgrade_studies(file, scorer.store)
        searchers = [
            _Searcher(planner, scorer, pair, settings, file) for pair in planner.dataset_models
        ]
        for searcher, dataset_model in zip(searchers, planner.dataset_models, strict=True):
            planner.add_untouched_baseline(dataset_model)
            while batch := searcher.next_batch():
                for _ in searcher.add_seeds(batch):
                    progress.total = len(plan.keys) + sum(one.most_fits_left for one in searchers)
                    train(progress)
                searcher.record_scores(batch)
                file.save()
                file.copy_to(settings.storage)
            plan.searches.append(searcher.outcome())
        progress.total = len(plan.keys)
    plan.searching = False


class _Searcher:
    """A searcher chooses and scores the trials of one dataset and model, in one Optuna study.

    Args:
        planner: The planner that the trials' points are added to.
        scorer: The scorer of its plan.
        dataset_model: The dataset and the model.
        settings: The config's `search` section.
        file: The output's optuna.db, which may hold this study from an earlier run.
    """

    def __init__(
        self,
        planner: Planner,
        scorer: PointScorer,
        dataset_model: DatasetModel,
        settings: Search,
        file: StudyFile,
    ) -> None:
        self._planner = planner
        self._scorer = scorer
        self._dataset_model = dataset_model
        self._settings = settings
        self._file = file
        self._seeds = planner.config.sweep.seeds
        self._space = SearchSpace(planner, dataset_model, settings.max_cost)
        self._most_trials = min(settings.trials, self._space.size or settings.trials)
        self._metric = planner.plan.settings.analysis.definitions[settings.metric]
        self._judge = TrialJudge(
            scorer, self._metric, planner.splits[dataset_model.data.name].groups
        )
        self._trials: list[Trial] = []
        objectives = {settings.metric: "maximize" if self._metric.higher_is_better else "minimize"}
        if not settings.max_cost:
            objectives["cost"] = "minimize"
        self._objectives, directions = list(objectives), list(objectives.values())
        self._suggester = Suggester(self._space, settings, directions)
        self._study = open_study(file.storage, self._study_name(), directions, self._objectives)
        self._recorded = self._load_recorded_trials()

    @property
    def most_fits_left(self) -> int:
        """The number of fits that this search may still add to the plan."""
        trials = len([trial for trial in self._trials if trial.is_live])
        trials += self._most_trials - len(self._trials)
        planned = sum(len(trial.points) for trial in self._trials if trial.is_live)
        return trials * len(self._seeds) - planned

    def next_batch(self) -> list[Trial]:
        """Choose the next configurations to try.

        Returns:
            An earlier run's trials, all at once, if they have not been taken up yet, and otherwise
            up to `search.batch` new ones. The list is empty once `search.trials` configurations, or
            all that there are, have been chosen.
        """
        batch = []
        if self._recorded and not self._trials:
            for stored in list(self._recorded.values())[: self._most_trials]:
                candidate = self._space.find(stored.user_attrs["configuration"], stored.params)
                self._suggester.take_up(candidate)
                batch.append(Trial(candidate))
        else:
            for _ in range(min(self._most_trials - len(self._trials), self._settings.batch)):
                if not (suggested := self._suggester.suggest()):
                    self._most_trials = len(self._trials) + len(batch)
                    break
                batch.append(Trial(suggested))
        self._trials += batch
        return batch

    def add_seeds(self, batch: list[Trial]) -> Iterator[None]:
        """Give a batch's trials more and more seeds, and prune those that fall clearly behind.

        An earlier run's trials get at once the seeds that they had then.

        Args:
            batch: The result of `next_batch`.

        Yields:
            Nothing, each time that the plan has new points. They must be trained before the next.
        """
        is_new = batch[0].candidate.name not in self._recorded
        rungs = [len(self._seeds)]
        if is_new and self._settings.prune:
            rungs = [seeds for seeds in PRUNING_SEEDS if seeds < len(self._seeds)] + rungs
        for seeds in rungs:
            live = [trial for trial in batch if trial.is_live]
            if not live:
                return
            for trial in live:
                stored = self._recorded.get(trial.candidate.name)
                if stored and stored.state == TrialState.PRUNED:
                    trial.is_pruned, trial.score = True, stored.user_attrs["estimate"]
                    self._add_points(trial, stored.user_attrs["seeds"])
                else:
                    self._add_points(trial, seeds)
            yield
            self._scorer.finish()
            for trial in live:
                self._judge.score_new_points(trial)
            if seeds < len(self._seeds):
                self._judge.prune(live, self._trials, seeds, by_cost=not self._settings.max_cost)

    def record_scores(self, batch: list[Trial]) -> None:
        """Tell the sampler how a batch's trials did, and add the new ones to Optuna's study.

        Args:
            batch: The result of `next_batch`, after `add_seeds` has ended.
        """
        # The points came seed by seed, and a resumed search must list them in the same order.
        points = [point for trial in batch for point in trial.points]
        self._planner.plan.points[-len(points) :] = points
        for trial in batch:
            trial.score = self._judge.final_score(trial)
            values = [trial.score, trial.candidate.cost][: len(self._objectives)]
            self._suggester.tell(trial.candidate, None if trial.has_failed else values)
            if trial.is_pruned:
                self._planner.plan.pruned += map(str, trial.points)
            if trial.candidate.name not in self._recorded:
                self._study.add_trial(self._as_optuna_trial(trial, values))

    def outcome(self) -> dict[str, Any]:
        """Choose the winner of the finished search, and score it on the holdout.

        With `search.max_cost`, the winner is the best on the dev items. Without it, it is the
        cheapest whose dev score is within the metric's tolerance of the best. The holdout is the
        items that were set aside for the winner alone.

        Returns:
            The search's entry in summary.json, with all `trials`, the winner as `best`, and its
            `dev` and `holdout` scores. If all trials failed, those three are None.
        """
        settings = self._settings
        losses = {
            trial: -self._metric.sign * trial.score for trial in self._trials if trial.is_live
        }
        front = _pareto_front(losses)
        tolerance = 0.0
        if not settings.max_cost:
            tolerance = self._planner.plan.settings.analysis.tolerances[settings.metric]
        winner = next((one for one in front if losses[one] <= losses[front[-1]] + tolerance), None)
        return {
            "dataset": self._dataset_model.data.name,
            "model": self._dataset_model.name,
            "metric": settings.metric,
            "max_cost": settings.max_cost,
            "configurations": self._space.size,
            "trials": [
                vars(self._as_arm(trial))
                | {
                    "params": self._space.parameters(trial.candidate),
                    "seeds": len(trial.points),
                    "pruned": trial.is_pruned,
                    "dev": None if trial.has_failed else trial.score,
                    "on_front": trial in front,
                }
                for trial in self._trials
            ],
            "best": vars(self._as_arm(winner)) if winner else None,
            "dev": winner.score if winner else None,
            "holdout": self._judge.holdout_estimate(winner) if winner else None,
        }

    def _add_points(self, trial: Trial, seeds: int) -> None:
        """Add to the plan and to a trial the points that it lacks to have this many seeds."""
        candidate = trial.candidate
        trial.points += [
            self._planner.add_point(
                self._dataset_model, candidate.allotment, candidate.strategy, candidate.recipe, seed
            )
            for seed in self._seeds[len(trial.points) : seeds]
        ]

    def _load_recorded_trials(self) -> dict[str, FrozenTrial]:
        """Read the study's trials by their configurations' names, on the axes of the whole space.

        A migrated study has only the axes that its own trials span, and is written again.
        """
        space, trials = self._space, self._study.trials
        if not all(trial.distributions.items() <= space.distributions.items() for trial in trials):
            for trial in trials:
                trial.params = space.parameters(space.find(trial.user_attrs["configuration"], {}))
                trial.distributions = {axis: space.distributions[axis] for axis in trial.params}
            self._study = self._file.rewrite(self._study, self._objectives, trials)
        return {trial.user_attrs["configuration"]: trial for trial in trials}

    def _study_name(self) -> str:
        """Name the Optuna study after the dataset, the model and a hash of the search's inputs.

        So anything that would change a stored trial's score starts another study, while more
        `search.trials` go on with the same one. Stored studies are found by this name.
        """
        planner, dataset_model, grid = self._planner, self._dataset_model, self._space.grid
        config, settings = planner.config, self._settings
        purchases = [
            planner.purchase(dataset_model.data.name, candidate.allotment, seed).digest
            for candidate in grid
            for seed in self._seeds
        ]
        max_length = config.training.model_dump()["max_length"]
        parts: list[object] = [
            [
                [candidate.name for candidate in grid],
                purchases,
                dataset_model.data.digest,
                dataset_model.revision,
                vars(dataset_model.head),
            ],
            *dataset_model.init.key_parts(),
            [planner.precision, max_length, [candidate.cost for candidate in grid]],
            [
                settings.model_dump(exclude={"trials", "prune", "storage"}),
                config.select.model_dump(),
            ],
        ]
        if self._space.ranges or not settings.prune:
            parts.append(
                [settings.prune, {name: vars(one) for name, one in self._space.ranges.items()}]
            )
        own_code = [
            one for one in (*config.sweep.strategies, settings.sampler) if not isinstance(one, str)
        ]
        own_code += [metric for metric in config.analysis.metrics if metric.name == settings.metric]
        parts += map(fingerprint, own_code)
        if dataset_model.custom:
            parts.append(dataset_model.custom.fingerprint)
        if set(planner.strategies) - set(FROM_SHARES):
            parts.append(dataset_model.data.labels.annotator)
        return f"{dataset_model.data.name} {dataset_model.name} {digest(*parts)[:8]}"

    def _as_optuna_trial(self, trial: Trial, values: list[float]) -> FrozenTrial:
        """Describe an ended trial, with its value on each objective, as Optuna stores it."""
        candidate = trial.candidate
        parameters = self._space.parameters(candidate)
        attributes = {
            "configuration": candidate.name,
            "cost": candidate.cost,
            "seeds": len(trial.points),
        }
        state = TrialState.FAIL if trial.has_failed else TrialState.COMPLETE
        if trial.is_pruned:
            state, attributes["estimate"] = TrialState.PRUNED, trial.score
        # Optuna takes intermediate values only where there is one objective.
        steps = range(1, len(trial.dev) + 1) if len(values) == 1 else ()
        frozen = create_trial(
            state=state,
            values=values if trial.is_live else None,
            params=parameters,
            distributions={axis: self._space.distributions[axis] for axis in parameters},
            user_attrs=attributes,
            intermediate_values={seeds: self._judge.mean_score(trial, seeds) for seeds in steps},
        )
        set_duration(frozen, trial.facts)
        return frozen

    def _as_arm(self, trial: Trial) -> Arm:
        """Describe a trial by what it bought and how it was trained, without scores.

        Returns:
            An `Arm` with its policy, k, cost, strategy and recipe, and its numbers of training and
            dev items (rounded) and labels, as means over its seeds.
        """
        bought = [
            self._planner.plan.purchases[one.purchase].label_statistics for one in trial.points
        ]
        return Arm(
            policy=trial.points[0].policy,
            k=trial.points[0].k,
            items=round(float(np.mean([statistics["items"] for statistics in bought]))),
            labels=float(np.mean([statistics["labels"] for statistics in bought])),
            cost=trial.candidate.cost,
            strategy=trial.candidate.strategy,
            recipe=str(trial.candidate.recipe),
        )


def _pareto_front(losses: dict[Trial, float]) -> list[Trial]:
    """List, from the cheapest up, the trials whose loss is lower than every cheaper one's.

    Args:
        losses: Each trial's dev score, signed so that lower is better.

    Returns:
        Those trials, so the last has the lowest loss. Of equally dear ones, only the best can be
        listed. It is empty if `losses` is.
    """
    front: list[Trial] = []
    for trial in sorted(losses, key=lambda trial: (trial.candidate.cost, losses[trial])):
        if not front or losses[trial] < losses[front[-1]]:
            front.append(trial)
    return front
