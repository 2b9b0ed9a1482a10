"""What a pilot shows of a machine: how good it is once corrected, and how well it teaches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from budgetsweep.advice.answer import Relabelling
from budgetsweep.advice.evidence import CurvePoint, Evidence
from budgetsweep.advice.goal import Goal
from budgetsweep.advice.probing import folds
from budgetsweep.analysis.metrics import correct
from budgetsweep.analysis.probe import TrainingSet
from budgetsweep.analysis.teaching import Correction
from budgetsweep.data.annotations import Annotations, MachineLabels
from budgetsweep.data.splits import item_groups
from budgetsweep.errors import InputError

FEWEST_WITH_BOTH = 50
MOST_POOL_ITEMS = 5_000
"""Further items of a pool are forecast, and not trained on."""
_SIZES = 4


@dataclass(frozen=True, eq=False)
class MachineEvidence:
    human: Evidence
    goal: Goal
    corrected: np.ndarray
    """The corrected machine's `log_model`, for the observations of `human`."""
    taught: Evidence | None
    """Probes on corrected machine labels alone. None if those say nothing about people's."""
    labelled_pool: int
    """New items that have a machine label already."""

    @cached_property
    def correction(self) -> Correction:
        return pilot_correction(self.human.data)

    def owned(self, items: int) -> int:
        """Of this many new items' machine labels. The pool's are taken first."""
        return min(items, self.labelled_pool)


def machine_evidence(
    human: Evidence,
    goal: Goal,
    pool: Annotations | None,
    encode: Callable[[Annotations], np.ndarray],
) -> MachineEvidence:
    data, own = human.data, human.data.machine
    assert own is not None
    if (both := int((own.known & ~data.is_chosen & ~data.is_test).sum())) < FEWEST_WITH_BOTH:
        raise InputError(
            f'{both} random items of {data.name} have both "{own.name}" and a person\'s label, and '
            f"correcting it takes {FEWEST_WITH_BOTH}. Let the machine label the pilot too."
        )
    corrected, corrections = np.empty_like(human.log_prior), []
    for _, test, rest, observations in folds(data):
        rest = rest[~data.is_chosen[rest]]
        corrections.append(Correction(own.take(rest), data.counts[rest]))
        corrected[observations] = corrections[-1].apply(own.take(test))
    others = np.flatnonzero(pool.machine.known) if pool and pool.machine else np.arange(0)
    found = MachineEvidence(human, goal, corrected, None, len(others))
    learnt = goal.losses(human, human.log_prior) - goal.losses(human, corrected)
    if np.quantile(learnt[1:], 0.025) <= 1e-6:
        return found
    features = encode(data)
    if pool and len(others):
        pool = pool.take(others[np.argsort(pool.id_hashes[others])[:MOST_POOL_ITEMS]])
        assert pool.machine is not None
        features, own = np.concatenate([features, encode(pool)]), own.followed_by(pool.machine)
    return replace(found, taught=_taught(human, features, own, corrections))


def accuracy_as_given(evidence: Evidence) -> float | None:
    assert evidence.data.machine is not None
    own = evidence.data.machine.take(evidence.rows)
    weights = evidence.item_weights * own.known
    right = correct(own.label, evidence.counts)
    return float(np.average(right, weights=weights)) if weights.any() else None


def pilot_correction(data: Annotations) -> Correction:
    """Learnt on all of the random training items."""
    sample = data.take(np.flatnonzero(~data.is_chosen & ~data.is_test))
    assert sample.machine is not None
    return Correction(sample.machine, sample.counts)


def relabellings(data: Annotations, correction: Correction) -> list[Relabelling]:
    """What the correction does to the pilot's machine labels, the commonest change first."""
    assert data.machine is not None
    own = data.machine.take(np.flatnonzero(data.machine.known))
    corrected, found = correction.apply(own).argmax(axis=1), []
    for said, becomes in sorted({*zip(own.label.tolist(), corrected.tolist(), strict=True)}):
        if said == becomes:
            continue
        given, rated = own.label == said, np.isfinite(own.confidence)
        changed = given & (corrected == becomes)
        among, inside = own.confidence[given & rated], own.confidence[changed & rated]
        least = float(inside.min()) if len(inside) and inside.min() > among.min() else None
        most = float(inside.max()) if len(inside) and inside.max() < among.max() else None
        names = data.classes[said], data.classes[becomes]
        found.append(Relabelling(*names, least, most, float(changed.mean())))
    return sorted(found, key=lambda change: -change.share)


def _taught(
    human: Evidence, features: np.ndarray, machine: MachineLabels, corrections: list[Correction]
) -> Evidence:
    """The pilot's rows come first in `features` and `machine`, and then the pool's."""
    data, pool = human.data, np.arange(len(human.data), len(features))
    groups = np.concatenate([item_groups(data), pool])
    counts = np.pad(data.counts, ((0, len(pool)), (0, 0)))
    predicted = np.empty((_SIZES, *human.log_prior.shape), dtype=np.float32)
    sizes = np.zeros(_SIZES)
    for (_, test, rest, observations), correction in zip(folds(data), corrections, strict=True):
        rows = np.concatenate([rest[machine.known[rest]], pool])
        targets = np.exp(correction.apply(machine.take(rows)))
        for number, size in enumerate(np.geomspace(len(rows) / 8, len(rows), _SIZES).round()):
            train = rows[: int(size)]
            probe = TrainingSet(features[train], groups[train]).fit(
                targets[: int(size)], counts[train]
            )
            predicted[number, observations] = probe.predict(features[test])
            sizes[number] += size * len(test) / len(human.rows)
    points = [CurvePoint(np.array([0, n]), own) for n, own in zip(sizes, predicted, strict=True)]
    return replace(human, points=points)
