"""Getting fits trained and stored. Ray is started only when there are some."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.connection import connect_to_ray
from budgetsweep.execution.ray.messages import Event
from budgetsweep.learners.engine import import_torch_and_transformers
from budgetsweep.learners.hardware import cpu_has_bfloat16
from budgetsweep.learners.learner import Learner
from budgetsweep.store.run_log import remove_terminal_handlers
from budgetsweep.store.store import Store

if TYPE_CHECKING:
    from budgetsweep.execution.ray.cluster import ClusterTraining

log = logging.getLogger(__name__)

Submit = Callable[..., Future[Any]]
"""Calls a function with arguments, on an analysis actor or in this process."""


def call_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Call a function in this process. This is the `Submit` for when Ray has not been started.

    Args:
        function: What to call.
        *arguments: Its arguments.

    Returns:
        A future that already has the result.
    """
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


class Session:
    """What it starts is ended by `stack`. With `inline`, fits run in this process."""

    def __init__(
        self, config: Config, store: Store, stack: ExitStack, inline: bool = False
    ) -> None:
        self._config, self._store, self._stack, self._inline = config, store, stack, inline
        self.checked_learners: set[Learner] = set()
        self.submit_analysis: Submit = call_now
        """On the analysis actors once there are any, and until then in this process."""

    def choose_precision(self) -> str:
        """`auto` sticks to an output's first choice, or another machine would retrain it."""
        asked = self._config.training.precision
        if asked != "auto" or self._inline or "precision" in self._store.manifest:
            return self._store.resolve_precision(asked)
        gpu = self._start_cluster(meanwhile=import_torch_and_transformers).gpu
        # Another cluster's nodes may lack it, and would then be many times slower.
        on_cpu = self._config.cluster.address == "local" and cpu_has_bfloat16()
        return "bfloat16" if (gpu.bfloat16 if gpu else on_cpu) else "float32"

    def check(self, fits: Iterable[PlannedFit]) -> None:
        """Raise what would stop these fits, and make room for them. It changes no file."""
        kinds = {(fit.learner, fit.recipe): fit for fit in fits}.values()

        def read_models() -> None:
            import_torch_and_transformers()
            remove_terminal_handlers("transformers")
            for fit in kinds:
                if fit.learner not in self.checked_learners:
                    (fit.base.make_learner() if fit.base else fit.learner).check_loadable()
                    fit.learner.memory_bytes(fit.recipe)  # tokenises, while Ray starts
                    self.checked_learners.add(fit.learner)

        if not self._inline:
            return self._start_cluster(meanwhile=read_models).expect(kinds)
        read_models()
        if any(fit.base for fit in kinds):
            raise SweepError("A base stage is trained on Ray, so it cannot run inline.")

    def fit(
        self, fits: Mapping[str, PlannedFit], more_to_come: bool = False
    ) -> Iterator[list[Event]]:
        """Train these, by key. Each is in the store before its `done` event is yielded."""
        if not fits:
            return
        self.check(fits.values())
        if self._inline:
            heard = self._fit_here(fits)
        else:
            heard = self._cluster.fit(fits, more_to_come)
            self.submit_analysis = self._cluster.analysts.submit
        for events in heard:
            for event in events:
                if event.kind == "done":
                    self._store.write_fit(event.key, event.value)
            yield events

    def release_workers(self, studies: int) -> None:
        """End training, and give its CPUs to the analysis of this many studies."""
        if self.submit_analysis is not call_now:
            self._cluster.release(studies)

    def _fit_here(self, fits: Mapping[str, PlannedFit]) -> Iterator[list[Event]]:
        for learner in dict.fromkeys(fit.learner for fit in fits.values()):
            keys = [key for key, fit in fits.items() if fit.learner is learner]
            own = (fits[key].make_fit(self._config.training.micro_batch) for key in keys)
            for key, outputs in zip(keys, learner.fit(own), strict=True):
                yield [Event("done", key, outputs.to_bytes())]

    def _start_cluster(self, meanwhile: Callable[[], None]) -> "ClusterTraining":
        """Starting Ray is mostly waiting, so other work goes on beside it."""
        import_module("huggingface_hub.constants")  # it reads HOME, which Ray starts without
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(meanwhile)
            cluster = self._cluster
        work.result()
        return cluster

    @cached_property
    def _cluster(self) -> "ClusterTraining":
        self._stack.enter_context(connect_to_ray(self._config.cluster.address))
        from budgetsweep.execution.ray.cluster import ClusterTraining

        return ClusterTraining(self._config, self._store, self._stack)
