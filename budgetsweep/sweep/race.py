"""Under `design: curve`, models and recipes race on the whole pilot, and the rest get no curve.

All contenders meet the same seeds, and are compared item by item on dev. The outcome follows from
the stored fits alone, so a resumed run decides the same. Tune's and Optuna's pruners compare
trials' means without pairing, and by whichever ends first.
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
"""In nats. A recipe that cannot lead by this much is not worth further fits."""


class Contender(NamedTuple):
    dataset_model: DatasetModel
    recipe: Recipe

    def __str__(self) -> str:
        return f"{self.dataset_model.checkpoint.name} ({self.recipe})"


class Race:
    def __init__(self, planner: Planner, store: Store) -> None:
        self._planner, self._store, config = planner, store, planner.config
        self._left = [
            Contender(own, recipe) for own in planner.dataset_models for recipe in own.recipes
        ]
        sweep, is_crowded = config.sweep, len(self._left) > len(planner.plan.datasets)
        is_on = sweep.design == "curve" and sweep.k and is_crowded and allows_races(store.manifest)
        heats = sorted({min(seeds, len(sweep.seeds)) for seeds in HEAT_SEEDS})
        self._heats = heats if is_on and not (config.search or config.select.recipe) else []
        self._losses = cache(self._dev_losses)

    def extend_plan(self, failed: Collection[str] = ()) -> bool:
        """Add what is known to be needed. False if that must be trained before more is known."""
        planner = self._planner
        while self._heats:
            keys = {own: self._add_heat_fits(own) for own in self._left}
            wanted = {key for own in keys.values() for key in own}
            stored = self._store.intact_keys(wanted)
            planner.plan.searching = bool(wanted - stored - set(failed))
            if planner.plan.searching:
                return False
            losses = {
                own: np.concatenate([self._losses(own, *fit) for fit in keys[own].items()])
                for own in self._left
                if keys[own].keys() <= stored
            }
            for name in planner.plan.datasets:
                self._drop_losers(
                    [own for own in self._left if own.dataset_model.data.name == name], losses
                )
            self._heats.pop(0)
        planner.add_grid(self._left)
        return True

    def guess_plan(self) -> None:
        """For an estimate: the whole plan, if each model's first recipe were to win."""
        if not self.extend_plan():
            self._planner.add_grid({own.dataset_model: own for own in self._left[::-1]}.values())

    def _add_heat_fits(self, contender: Contender) -> dict[str, int]:
        """Its fits up to this heat, and their seeds."""
        planner, (subject, recipe) = self._planner, contender
        sweep = planner.config.sweep
        strategy = "distribution" if "distribution" in sweep.strategies else sweep.strategies[0]
        return {
            planner.add_point(subject, planner.largest_allotment, strategy, recipe, seed).key: seed
            for seed in sweep.seeds[: self._heats[0]]
        }

    def _dev_losses(self, contender: Contender, key: str, seed: int) -> np.ndarray:
        data, config = contender.dataset_model.data, self._planner.config
        bought = self._planner.purchase(data.name, self._planner.largest_allotment, seed)
        dev = bought.roles[bought.held_rows] == Role.DEV
        logits = FitLogits.from_bytes(self._store.read_fits([key])[key]).held_logits[:, dev]
        counts = data.tallies[bought.held_rows[dev]]
        if not np.isfinite(logits).all():
            return np.full(len(counts), np.nan)
        width = counts.shape[1] // data.questions
        labels = logits.reshape(len(logits), -1, width), counts.reshape(-1, width)
        epoch, temperature, _ = choose_epoch(*labels, config.select.epoch, "calibrated_loss")
        focus = find_class_number(data, config.analysis.focus) if config.analysis.focus else None
        tags = range(data.questions) if focus is None else [focus]
        goal = Goal("kl_nats", focus, tuple((n, 1 / len(tags)) for n in tags if data.tags))
        return goal.item_losses(counts, log_softmax(logits[epoch] / temperature, data.questions))

    def _drop_losers(self, field: list[Contender], losses: dict[Contender, np.ndarray]) -> None:
        sound = {own: losses[own] for own in field if np.isfinite(losses.get(own, np.nan)).all()}
        reasons = {own: "its training failed" for own in field if own not in sound and sound}
        reasons |= dict(find_losers(sound, is_last_heat=len(self._heats) == 1))
        for own, reason in reasons.items():
            self._left.remove(own)
            after = format_count(self._heats[0], "seed")
            self._planner.plan.dropped.append(
                {
                    "dataset": own.dataset_model.data.name,
                    "model": own.dataset_model.checkpoint.name,
                    "recipe": str(own.recipe),
                    "sentence": f"{own} was dropped after {after}: {reason}.",
                }
            )


def find_losers(
    losses: dict[Contender, np.ndarray], is_last_heat: bool
) -> Iterator[tuple[Contender, str]]:
    """A model goes once it is clearly behind. Of a model's recipes, one is left in the end."""

    def behind(own: Contender, other: Contender) -> tuple[float, float]:
        gaps = losses[own] - losses[other]
        return float(gaps.mean()), float(gaps.std() / len(gaps) ** 0.5)

    def leader(field: list[Contender]) -> Contender:
        """The first that is listed, of those within a standard error of the best."""
        best = min(field, key=lambda own: losses[own].mean())
        return next(own for own in field if np.less_equal(*behind(own, best)))

    subjects = dict.fromkeys(own.dataset_model for own in losses)
    leads = {one: leader([own for own in losses if own.dataset_model is one]) for one in subjects}
    for own in losses:
        lead, best = (
            leads[own.dataset_model],
            min(leads.values(), key=lambda own: losses[own].mean()),
        )
        gap, error = behind(own, rival := best if own is lead else lead)
        said = f"dev loss {gap:+.3f} ± {2 * error:.3f} nats"
        if gap > 2 * error:
            yield own, f"it is clearly behind {rival} ({said})"
        elif own is not lead and (is_last_heat or gap - 2 * error > -_MIN_LEAD_NATS):
            yield own, f"it is no better than {rival} ({said})"
