"""Fits in this process, one after another, for tests and benchmarks."""

from collections.abc import Callable, Iterator, Mapping

from budgetsweep.execution.events import Event
from budgetsweep.execution.planned import ModelSetup, PlannedFit, state_shards
from budgetsweep.training.engine import Engine
from budgetsweep.training.tokens import Tokens


def run_inline(
    fits: Mapping[str, PlannedFit],
    tokens_of: Callable[[ModelSetup], Tokens],
    micro_batch: int | None,
) -> Iterator[list[Event]]:
    for setup in dict.fromkeys(fit.setup for fit in fits.values()):
        subject, tokens = setup.subject, tokens_of(setup)
        engine = Engine(
            subject.checkpoint.folder, subject.head, tokens, setup.layers, "cpu", setup.precision
        )
        if setup.layers != "all":
            shards = [engine.frozen_states(rows) for rows in state_shards(tokens)]
            if known := [shard for shard in shards if shard is not None]:
                engine.network.use_states(known)
        for key, planned in fits.items():
            if planned.setup is setup:
                yield [Event("done", key, engine.fit(planned.fit(micro_batch)).to_bytes())]
