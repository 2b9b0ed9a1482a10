"""This module races models and recipes on the whole pilot, so that losers get no learning curve.

A race is held under `design: curve`. It has up to two heats, each of which trains the remaining
contenders on more seeds. All meet the same seeds, and are compared item by item on dev. The outcome
follows from the stored fits alone, so a resumed run decides the same. The pruners of Tune and
Optuna would not do: they compare the means of trials without pairing, and by whichever ends first.
"""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from budgetsweep.data.splits import Role
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.orders.goal import Goal
from budgetsweep.orders.request import find_class_number
from budgetsweep.scoring.calibration import log_softmax
from budgetsweep.scoring.fit_scores import choose_epoch
from budgetsweep.scoring.wording import format_count
from budgetsweep.store.migrations import allows_races
from budgetsweep.store.store import Store
from budgetsweep.sweep.dataset_models import DatasetModel
from budgetsweep.sweep.planner import Planner

HEAT_SEEDS = (2, 4)
"""The numbers of seeds after which contenders are dropped."""
_MIN_LEAD_NATS = 0.01
"""A recipe that cannot lead by this much is not worth further fits."""


class Contender(NamedTuple):
    """A contender is one model with one recipe, which races the others on the same dataset.

    Attributes:
        dataset_model: The dataset and the model.
        recipe: The hyperparameters.
    """

    dataset_model: DatasetModel
    recipe: Recipe

    def __str__(self) -> str:
        """Name the model and the recipe, as the report does."""
        return f"{self.dataset_model.name} ({self.recipe})"


class Race:
    """A race fills a grid's plan heat by heat, leaving out the models and recipes that fall behind.

    A heat trains each remaining model and recipe on the largest budget, with the first two seeds
    and then the first four, and compares their losses on the dev items. Where the config calls for
    no race, there are no heats, and the whole grid is planned at once.

    Args:
        planner: The planner that points are added to. Its precision must be set.
        store: The output, whose stored fits decide the heats.
    """

    def __init__(self, planner: Planner, store: Store) -> None:
        self._planner = planner
        self._store = store
        self._contenders = [
            Contender(dataset_model, recipe)
            for dataset_model in planner.dataset_models
            for recipe in dataset_model.recipes
        ]
        self._heats: list[int] = []  # The number of seeds in each heat that is still to be decided.
        if self._is_needed():
            seeds = len(planner.config.sweep.seeds)
            self._heats = sorted({min(heat_seeds, seeds) for heat_seeds in HEAT_SEEDS})
        self._cached_dev_losses = cache(self._dev_losses)

    def extend_plan(self, failed: Collection[str] = ()) -> bool:
        """Decide each heat whose fits are stored, and add the points that are known to be needed.

        A heat compares the remaining models and recipes on a few seeds, and drops those that are
        behind. Once all heats are decided, the whole grid is added for those that are left. The
        planner's plan is changed in place, with its `dropped` and `searching`. Nothing is trained.

        Args:
            failed: The keys of fits that were given up on, which are not waited for.

        Returns:
            True if the plan is now whole. False if it has a heat that must be trained first, after
            which this is to be called again.
        """
        plan = self._planner.plan
        while self._heats:
            fits = {contender: self._add_heat_fits(contender) for contender in self._contenders}
            heat_keys = {key for seed_by_key in fits.values() for key in seed_by_key}
            stored_keys = self._store.intact_keys(heat_keys)
            plan.searching = bool(heat_keys - stored_keys - set(failed))
            if plan.searching:
                return False
            losses = {}
            for contender, seed_by_key in fits.items():
                if seed_by_key.keys() <= stored_keys:
                    losses[contender] = np.concatenate(
                        [
                            self._cached_dev_losses(contender, key, seed)
                            for key, seed in seed_by_key.items()
                        ]
                    )
            for dataset in plan.datasets:
                self._drop_losers(dataset, losses)
            self._heats.pop(0)
        self._planner.add_grid(self._contenders)
        return True

    def guess_plan(self) -> None:
        """Fill the plan for a dry run, as if each model's first remaining recipe were to win.

        Heats whose fits are stored are decided as usual, so the guess is made only if one is still
        open. The planner's plan is changed in place, and nothing is trained.
        """
        if self.extend_plan():
            return
        winners: dict[DatasetModel, Contender] = {}
        for contender in self._contenders:
            winners.setdefault(contender.dataset_model, contender)
        self._planner.add_grid(winners.values())

    def _is_needed(self) -> bool:
        """Say whether models and recipes should race, so that only the winners get a full curve.

        Returns:
            True if all of these hold: `sweep.design` is "curve", `sweep.k` is set, there is neither
            a search nor `select.recipe`, a dataset has more than one pair of a model and a recipe,
            and the output does not date from before there were races.
        """
        config = self._planner.config
        if config.sweep.design != "curve" or not config.sweep.k:
            return False
        if config.search or config.select.recipe:
            return False
        has_rivals = len(self._contenders) > len(self._planner.plan.datasets)
        return has_rivals and allows_races(self._store.manifest)

    def _add_heat_fits(self, contender: Contender) -> dict[str, int]:
        """Add to the plan the fits by which a contender is judged in the current heat.

        They have the sweep's largest k and number of items, with any pool's machine labels, and
        there is one for each of the heat's seeds, which are the sweep's first few. They train on
        label distributions if the sweep has that strategy, and otherwise with its first.

        Args:
            contender: A model with one recipe, on one dataset.

        Returns:
            Each fit's seed, by the key that the fit is stored under.
        """
        planner = self._planner
        sweep = planner.config.sweep
        strategy = "distribution" if "distribution" in planner.strategies else planner.strategies[0]
        allotment = planner.racing_allotment(contender.dataset_model.data.name)
        seed_by_key = {}
        for seed in sweep.seeds[: self._heats[0]]:
            point = planner.add_point(
                contender.dataset_model, allotment, strategy, contender.recipe, seed
            )
            seed_by_key[point.key] = seed
        return seed_by_key

    def _dev_losses(self, contender: Contender, key: str, seed: int) -> np.ndarray:
        """Score one of a race's stored fits on each dev item, against all of the item's labels.

        The fit is scored at its last epoch, or with `select.epoch` its best, and with a temperature
        that is fitted on the same items.

        Args:
            contender: The dataset, model and recipe that the fit is of.
            key: The key that the fit is stored under.
            seed: The fit's seed, which decides the dev items.

        Returns:
            A cross-entropy in nats for each dev item. With `analysis.focus` it is on that class or
            tag alone, and otherwise tags count equally. If any dev logit is not finite, all are
            NaN.
        """
        data = contender.dataset_model.data
        config = self._planner.config
        purchase = self._planner.purchase(
            data.name, self._planner.racing_allotment(data.name), seed
        )
        is_dev = purchase.roles[purchase.held_rows] == Role.DEV
        logits = FitLogits.from_bytes(self._store.read_fits([key])[key]).held_logits[:, is_dev]
        counts = data.tallies[purchase.held_rows[is_dev]]
        if not np.isfinite(logits).all():
            return np.full(len(counts), np.nan)
        # Each tag of an item counts as a row, so that all tags share an epoch and a temperature.
        options = counts.shape[1] // data.questions
        epoch, temperature, _ = choose_epoch(
            logits.reshape(len(logits), -1, options),
            counts.reshape(-1, options),
            config.select.epoch,
            "calibrated_loss",
        )
        focus = find_class_number(data, config.analysis.focus) if config.analysis.focus else None
        tag_weights: tuple[tuple[int, float], ...] = ()
        if data.tags:
            tags = range(data.questions) if focus is None else [focus]
            tag_weights = tuple((tag, 1 / len(tags)) for tag in tags)
        log_probs = log_softmax(logits[epoch] / temperature, data.questions)
        return Goal("kl_nats", focus, tag_weights).item_losses(counts, log_probs)

    def _drop_losers(self, dataset: str, losses: dict[Contender, np.ndarray]) -> None:
        """Take the current heat's losers on one dataset out of the race, and record why.

        A contender, which is a model with one recipe, loses if `find_losers` says so, or if its
        losses are missing or not finite. If that is so for all of the dataset's contenders, none is
        dropped. Each loser gets an entry in the plan's `dropped`.

        Args:
            dataset: The dataset's name.
            losses: Each contender's loss in nats on the heat's dev items. Other datasets' are
                ignored.
        """
        rivals = [
            contender
            for contender in self._contenders
            if contender.dataset_model.data.name == dataset
        ]
        finite_losses = {
            contender: losses[contender]
            for contender in rivals
            if contender in losses and np.isfinite(losses[contender]).all()
        }
        if not finite_losses:
            return
        reasons = {
            contender: "its training failed"
            for contender in rivals
            if contender not in finite_losses
        }
        reasons.update(find_losers(finite_losses, is_last_heat=len(self._heats) == 1))
        seeds = format_count(self._heats[0], "seed")
        for contender, reason in reasons.items():
            self._contenders.remove(contender)
            self._planner.plan.dropped.append(
                {
                    "dataset": dataset,
                    "model": contender.dataset_model.name,
                    "recipe": str(contender.recipe),
                    "sentence": f"{contender} was dropped after {seeds}: {reason}.",
                }
            )


def find_losers(
    losses: dict[Contender, np.ndarray], is_last_heat: bool
) -> Iterator[tuple[Contender, str]]:
    """Decide which contenders, each a model with one recipe, to drop from a dataset's race.

    A model's leading recipe is its first whose mean loss is within one standard error of the
    model's lowest. It is compared with the best of the leaders, and the model's other recipes are
    compared with it. Any contender goes once it is behind by more than two standard errors. A
    recipe that does not lead also goes if even two standard errors would not put it
    `_MIN_LEAD_NATS` ahead, or after the last heat, so that in the end each model has at most one.

    Args:
        losses: Each contender's loss in nats on the same dev items, in the config's order.
        is_last_heat: Whether no further comparison, on more seeds, follows.

    Yields:
        Each loser, and a clause that says why it is dropped.
    """
    by_model: dict[DatasetModel, list[Contender]] = {}
    for contender in losses:
        by_model.setdefault(contender.dataset_model, []).append(contender)
    leaders = {model: _choose_leader(recipes, losses) for model, recipes in by_model.items()}
    for contender in losses:
        rival = leaders[contender.dataset_model]
        is_leader = contender is rival
        if is_leader:
            rival = min(leaders.values(), key=lambda leader: losses[leader].mean())
        gap, standard_error = _paired_difference(losses[contender], losses[rival])
        margin = 2 * standard_error
        comparison = f"dev loss {gap:+.3f} ± {margin:.3f} nats"
        if gap > margin:
            yield contender, f"it is clearly behind {rival} ({comparison})"
        elif not is_leader and (is_last_heat or gap - margin > -_MIN_LEAD_NATS):
            yield contender, f"it is no better than {rival} ({comparison})"


def _choose_leader(contenders: list[Contender], losses: dict[Contender, np.ndarray]) -> Contender:
    """Return the first contender whose mean loss is within one standard error of the lowest.

    Args:
        contenders: One model's recipes, in the config's order, so that near ties go to the earlier.
        losses: Each one's loss on the same dev items. The standard error is that of the
            item-by-item difference from the contender with the lowest mean.
    """
    best = min(contenders, key=lambda contender: losses[contender].mean())
    for contender in contenders:
        gap, standard_error = _paired_difference(losses[contender], losses[best])
        if gap <= standard_error:
            return contender
    return best


def _paired_difference(losses: np.ndarray, other_losses: np.ndarray) -> tuple[float, float]:
    """Return the mean of `losses - other_losses` over the same items, and its standard error."""
    differences = losses - other_losses
    return float(differences.mean()), float(differences.std() / len(differences) ** 0.5)
