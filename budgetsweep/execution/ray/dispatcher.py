"""The actor from which Train workers take their next fit.

Starting a Train worker costs far more than a small fit, so workers live for the whole sweep
and pull work. Nobody idles while fits remain, and a dead worker's fit goes to another.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray

from budgetsweep.execution.events import Event
from budgetsweep.execution.ray.messages import HEARTBEAT_SECONDS, QueuedFit
from budgetsweep.execution.ray.shipping import read_chunk
from budgetsweep.training.fits import Fit

MOST_ERRORS = 3
MOST_LOSSES = 6
SILENCE_SECONDS = 10 * HEARTBEAT_SECONDS


@dataclass
class _Loadable:
    reference: Any
    states: dict[str, Any] = field(default_factory=dict)
    """Task key → the object that holds its frozen states, or None until it is computed."""

    @property
    def ready(self) -> bool:
        return all(shard is not None for shard in self.states.values())


class Dispatcher:
    def __init__(self) -> None:
        self._workloads: dict[str, _Loadable] = {}
        self._queue: dict[str, QueuedFit] = {}
        self._held: dict[str, QueuedFit] = {}
        self._heard: dict[str, float] = {}
        self._events: list[Event] = []
        self._change = asyncio.Event()
        self._closed = False
        self._wanted = self._failed_starts = 0

    # For the driver

    async def add_workload(self, key: str, boxed: list[Any], state_tasks: list[QueuedFit]) -> None:
        self._workloads[key] = _Loadable(boxed[0], {task.key: None for task in state_tasks})
        await self.submit(state_tasks)

    async def drop_workload(self, key: str) -> None:
        del self._workloads[key]

    async def submit(self, tasks: list[QueuedFit]) -> None:
        self._queue |= {task.key: task for task in tasks}
        self._announce()

    async def want_workers(self, count: int) -> None:
        self._wanted = count

    async def events(self, timeout: float) -> list[Event]:
        if not self._events:
            await self._wait(timeout)
        for worker, heard in list(self._heard.items()):
            if time.monotonic() - heard > SILENCE_SECONDS:
                self._bury(worker)
        events, self._events = self._events, []
        return events

    async def close(self) -> None:
        self._closed = True
        self._announce()

    # For Tune

    async def workers_wanted(self) -> int | None:
        return None if self._closed else self._wanted

    async def trial_failed(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts > 2 * self._wanted + 2:
            await self.post(Event("fatal", value=f"Ray Train workers keep failing: {cause}"))

    # For workers

    async def take(self, worker: str, loaded: str | None) -> QueuedFit | None:
        """The next task, preferably for the loaded workload; None once all is over.

        A worker is named `trial/process`.
        """
        self._failed_starts = 0
        trial = worker.partition("/")[0]
        for other in [name for name in self._heard if name.partition("/")[0] == trial]:
            if other != worker:  # a trial has one worker, so the one before this is dead
                self._bury(other)
        self._heard[worker] = time.monotonic()
        while not self._closed:
            runnable = [task for task in self._queue.values() if self._can_run(task)]
            # A call left waiting by a dead worker must not be handed a task.
            if runnable and worker in self._heard:
                task = next((task for task in runnable if task.workload == loaded), runnable[0])
                self._held[worker] = self._queue.pop(task.key)
                return task
            await self._wait(1)
        return None

    async def heartbeat(self, worker: str) -> None:
        self._heard[worker] = time.monotonic()

    async def workload(self, key: str) -> list[Any]:
        return [self._workloads[key].reference]

    async def states(self, key: str) -> list[Any]:
        return list(self._workloads[key].states.values())

    async def read(self, path: Path, offset: int) -> bytes:
        return await asyncio.to_thread(read_chunk, path, offset)

    async def finish(self, worker: str, result: Any) -> None:
        if (task := self._held.pop(worker, None)) is None:
            return  # it was given up for dead, and another has its task
        if isinstance(task.work, Fit):
            await self.post(Event("done", task.key, result))
        elif result is None:
            self._skip_cache(task, "this model's layers do not allow it")
        elif task.key in (states := self._states_of(task)):
            # Put again, so that the states outlive the worker that made them.
            states[task.key] = ray.put(result)
            self._announce()

    async def fail(self, worker: str, cause: str) -> None:
        if task := self._held.pop(worker, None):
            task.errors += 1
            self._retry(task, cause, task.errors < MOST_ERRORS)

    async def post(self, event: Event) -> None:
        self._events.append(event)
        self._announce()

    def _can_run(self, task: QueuedFit) -> bool:
        return not isinstance(task.work, Fit) or self._workloads[task.workload].ready

    def _states_of(self, task: QueuedFit) -> dict[str, Any]:
        return self._workloads[task.workload].states if task.workload in self._workloads else {}

    def _bury(self, worker: str) -> None:
        del self._heard[worker]
        if (task := self._held.pop(worker, None)) is None:
            return
        task.losses += 1
        if task.losses >= MOST_LOSSES // 2 and isinstance(fit := task.work, Fit):
            # Deaths that follow one fit around are likely the out-of-memory killer's.
            task.work = replace(
                fit, micro_batch=max(1, (fit.micro_batch or fit.recipe.batch_size) // 2)
            )
            notice = "A fit keeps losing its worker, and is tried with a smaller micro-batch."
            self._events.append(Event("notice", task.key, notice))
        cause = f"its worker died {task.losses} times, perhaps for lack of memory"
        self._retry(task, cause, task.losses < MOST_LOSSES)

    def _retry(self, task: QueuedFit, cause: str, again: bool) -> None:
        if isinstance(task.work, Fit) and not again:
            self._events.append(Event("failed", task.key, cause))
        elif not again:
            self._skip_cache(task, cause)
        elif isinstance(task.work, Fit) or task.key in self._states_of(task):
            self._queue = {task.key: task} | self._queue
        self._announce()

    def _skip_cache(self, task: QueuedFit, cause: str) -> None:
        if states := self._states_of(task):
            self._queue = {key: other for key, other in self._queue.items() if key not in states}
            states.clear()
            message = f"Frozen layers are run in every fit, and not once: {cause}."
            self._events.append(Event("notice", task.workload, message))
            self._announce()

    def _announce(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def _wait(self, timeout: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._change.wait(), timeout)
