"""`simulate`: one policy on one pilot."""

from dataclasses import replace

from budgetsweep.budgets.policies import Policy
from budgetsweep.budgets.queues import Sample, shuffle
from budgetsweep.budgets.simulation import check_reachable, replay
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.teaching import PolicyModels


def simulate(
    data: Annotations,
    policy: Policy,
    seed: int = 0,
    *,
    nested: bool = True,
    sample: Sample = "items",
    model: str | None = None,
) -> Annotations:
    """The annotations that `policy` would have bought, with rows in the same order.

    Labels are drawn without replacement, and an item that has too few keeps all it has. Under
    one seed every policy meets an item's labels in the same order, so D_k lies inside D_(k+1);
    `nested=False` reshuffles for each policy. `sample="annotators"` takes the same annotators
    for all items. `model` is the encoder behind `view.predictions`.
    """
    check_reachable(data, policy)
    queues = shuffle(data, seed, sample, "" if nested else policy.name)
    bought = replay(data, policy, queues, seed, models=PolicyModels(Probe(data, model)))
    return replace(data, counts=bought.counts, votes=None, some_votes=None)
