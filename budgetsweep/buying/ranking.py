"""What a probe on the labels so far expects of each item, owned or in the pool."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.advice.goal import Goal
from budgetsweep.advice.machine_evidence import FEWEST_WITH_BOTH, MOST_POOL_ITEMS
from budgetsweep.advice.question import FEWEST_ITEMS
from budgetsweep.analysis.information import log_prior
from budgetsweep.analysis.metrics import cross_entropy_nats, shares
from budgetsweep.analysis.teaching import Correction, teach
from budgetsweep.budgets.choosing import usefulness
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, noise_share_of
from budgetsweep.buying.probes import default_encoder
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import item_groups
from budgetsweep.training.frozen import encode, encode_in_parts


@dataclass(frozen=True, eq=False)
class Ranking:
    usefulness: np.ndarray
    """For the owned items, and then the pool's."""
    noise_share: float
    chooses: bool
    notes: list[str]


def rank(
    owned: Annotations, pool: Annotations | None, focus: int | None, model: str | None, even: bool
) -> Ranking:
    """With `even`, all items are equally useful, and only the noise share is wanted."""
    rows, equal = np.flatnonzero(~owned.is_test), np.ones(len(owned) + len(pool or ()))
    if len(rows) < FEWEST_ITEMS:
        note = f"Under {FEWEST_ITEMS} items have labels, so these are drawn at random."
        return Ranking(equal, UNKNOWN_NOISE_SHARE, False, [note])
    data, model, notes = owned.take(rows), model or default_encoder(owned), []
    features, groups = encode(data, model), item_groups(data)
    probe = teach(features, data.counts, groups)
    goal = Goal("kl_nats", focus)
    if not even and (taught := _machine_targets(data, pool, goal)):
        others, targets = taught
        both = data.followed_by(others)
        every = np.concatenate([features, encode(others, model)])
        apart = np.append(groups, len(data) + np.arange(len(others)))
        helped = teach(every, both.counts, apart, np.pad(targets, ((len(data), 0), (0, 0))))
        if _losses(goal, data, helped.held_out).mean() < _losses(goal, data, probe.held_out).mean():
            probe = helped
            notes.append(f"The probe also learnt from {len(others):,} corrected machine labels.")
    counts, log_model = goal.narrowed(data.counts, probe.held_out[: len(data)])
    noise_share = noise_share_of(counts, np.exp(log_model))
    if even:
        return Ranking(equal, noise_share, False, notes)
    if not _beats_the_prior(goal, data, probe.held_out, errors=0):
        note = "The probe has learnt nothing to choose by yet, so these are drawn at random."
        return Ranking(equal, noise_share, False, [note])
    useful = np.zeros(len(owned))
    useful[rows] = usefulness(np.exp(probe.held_out[: len(data)]), focus)
    parts = encode_in_parts(pool, model) if pool else ()
    new = [usefulness(np.exp(probe.predict(part)), focus) for part in parts]
    return Ranking(np.concatenate([useful, *new]), noise_share, True, notes)


def _machine_targets(
    data: Annotations, pool: Annotations | None, goal: Goal
) -> tuple[Annotations, np.ndarray] | None:
    """Some of the pool's items with their corrected machine labels, if those say anything."""
    sample = data.take(np.flatnonzero(~data.is_chosen))
    if not (pool and pool.machine and sample.machine) or not pool.machine.known.any():
        return None
    correction = Correction(sample.machine, sample.counts)
    if sample.machine.known.sum() < FEWEST_WITH_BOTH or not _beats_the_prior(
        goal, sample, correction.held_out, errors=2
    ):
        return None
    rows = np.flatnonzero(pool.machine.known)
    rows = rows[np.argsort(pool.id_hashes[rows])[:MOST_POOL_ITEMS]]
    return pool.take(rows), np.exp(correction.apply(pool.machine.take(rows)))


def _beats_the_prior(goal: Goal, data: Annotations, log_model: np.ndarray, errors: float) -> bool:
    prior = np.tile(log_prior(shares(data.counts)), (len(data), 1))
    learnt = _losses(goal, data, prior) - _losses(goal, data, log_model)
    return bool(learnt.mean() > errors * learnt.std() / len(data) ** 0.5)


def _losses(goal: Goal, data: Annotations, log_model: np.ndarray) -> np.ndarray:
    counts, log_model = goal.narrowed(data.counts, log_model[: len(data)])
    return cross_entropy_nats(shares(counts), log_model)
