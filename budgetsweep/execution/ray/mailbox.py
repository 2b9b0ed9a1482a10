"""The actor through which Tune's trials hand their fits to long-lived Train workers.

Starting a Train worker costs far more than a small fit, so a trial does not start its own. Tune
decides what runs and retries it, and Train notices a dead worker. This only passes things on.
Ray may reorder calls to an async actor, so a caller waits for any that its next one depends on.
"""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import ray

from budgetsweep.execution.ray.messages import Event, QueuedFit, StateShard, TrialConfig
from budgetsweep.execution.ray.shipping import read_chunk

_LOSSES_TO_SHRINK = 3
_TRIAL_START_SECONDS = 20
_WORKER_DIED = "its worker kept dying, perhaps for lack of memory"


Job = QueuedFit | StateShard
Outcome = tuple[Any, dict[str, float]] | str
"""A job's result for the driver and its scores for Tune, or why it failed."""


class FitError(Exception):
    pass


@dataclass
class _Model:
    payload: Any
    states: dict[int, Any]
    """A shard's number → the object that holds its frozen states, or None until it is computed."""


class Mailbox:
    def __init__(self) -> None:
        self._models: dict[str, _Model] = {}
        self._trials: deque[TrialConfig] = deque()
        self._starting: set[str] = set()
        """The first fit of each trial that Tune has been given, and that is not running yet."""
        self._fits: dict[str, QueuedFit] = {}
        self._results: dict[str, asyncio.Future[dict[str, float]]] = {}
        self._causes: dict[str, str] = {}
        self._losses = Counter[str]()
        self._queue: list[Job] = []
        self._held: dict[str, list[Job]] = {}
        self._started: set[str] = set()
        self._ended: set[str] = set()
        self._events: list[Event] = []
        self._change = asyncio.Event()
        self._closed = False
        self._wanted = self._most_wanted = self._failed_starts = 0

    # For the driver

    async def add_model(
        self, key: str, boxed: list[Any], states: dict[int, Any], missing: list[StateShard]
    ) -> None:
        self._models[key] = _Model(boxed[0], states)
        self._queue += missing
        self._announce()

    async def drop_model(self, key: str) -> None:
        del self._models[key]

    async def submit(self, trials: list[TrialConfig], fits: list[QueuedFit]) -> None:
        self._trials += trials
        self._fits |= {fit.key: fit for fit in fits}
        self._announce()

    async def want_workers(self, count: int) -> None:
        self._wanted, self._most_wanted = count, max(count, self._most_wanted)

    async def pop_events(self, timeout: float) -> list[Event]:
        if not self._events:
            await self._wait(timeout)
        events, self._events = self._events, []
        return events

    async def close(self) -> None:
        self._closed = True
        self._announce()

    # For Tune

    async def next_trial(self, running: int) -> TrialConfig | None:
        """None while all workers are busy. With nothing to do at all, it waits for a moment."""
        if not running and not self._trials and not self._closed:
            await self._wait(1)
        if not self._trials or running >= self._wanted:
            return None
        trial = self._trials.popleft()
        self._starting.add(trial["fits"][0][0])
        return trial

    async def wait_for_starting_trials(self) -> None:
        """A trial calls this before it ends.

        Tune gives an ended trial's process to a trial whose own is still starting, and kills that
        one. With trials shorter than a start, it would start and kill processes for ever.
        """
        awaited, deadline = set(self._starting), time.monotonic() + _TRIAL_START_SECONDS
        while awaited & self._starting and time.monotonic() < deadline:
            await self._wait(1)
        self._starting -= awaited

    async def is_closed(self) -> bool:
        return self._closed

    async def fit(self, *keys: str) -> list[dict[str, float]]:
        """Their scores. A trial that is tried again gets what an earlier try began or finished."""
        self._starting.difference_update(keys)
        for key in keys:
            if key not in self._results:
                self._results[key] = asyncio.get_running_loop().create_future()
                self._queue.append(self._fits[key])
        self._announce()
        results = [self._results[key] for key in keys]
        await asyncio.wait(results)  # one that fails must not keep the others from finishing
        return [own.result() for own in results]

    async def trial_ended(self, keys: list[str]) -> None:
        self._starting.difference_update(keys)
        for key in keys:
            self._results.pop(key, None)
            if self._fits.pop(key, None) is not None:
                self._queue = [job for job in self._queue if job.key != key]
                await self.post(Event("failed", key, self._causes.pop(key, "its trial kept dying")))

    # For Train. A worker is named after its run.

    async def workers_wanted(self) -> int | None:
        return None if self._closed else self._wanted

    async def take(self, worker: str, most: int = 1, like: Job | None = None) -> list[Job]:
        """What to do next, or nothing once all is over. Several only if `like` the last."""
        self._started.add(worker)
        self._failed_starts = 0
        while not self._closed and worker not in self._ended:
            if jobs := list(islice(filter(self._can_run, self._queue), most)):
                jobs = list(takewhile(partial(_are_alike, like), jobs)) or jobs[:1]
                self._held[worker] = jobs
                for job in jobs:
                    self._queue.remove(job)
                    if isinstance(job, QueuedFit):
                        await self.post(Event("started", job.key))
                return jobs
            await self._wait(1)
        return []

    async def payload(self, key: str) -> list[Any]:
        return [self._models[key].payload]

    async def states(self, key: str) -> list[Any]:
        return list(self._models[key].states.values())

    async def read(self, path: Path, offset: int) -> bytes:
        return await asyncio.to_thread(read_chunk, path, offset)

    async def finish(self, worker: str, outcomes: list[Outcome]) -> None:
        for job, outcome in zip(self._held.pop(worker, ()), outcomes, strict=False):
            await (
                self._fail(job, outcome) if isinstance(outcome, str) else self._keep(job, *outcome)
            )

    async def finish_and_take(self, worker: str, outcomes: list[Outcome], most: int) -> list[Job]:
        last = self._held.get(worker, [None])[-1]
        await self.finish(worker, outcomes)
        return await self.take(worker, most, last)

    async def worker_ended(self, worker: str, cause: str) -> None:
        self._ended.add(worker)
        self._failed_starts += worker not in self._started
        if self._failed_starts > 2 * self._most_wanted + 2 and not self._closed:
            await self.post(Event("fatal", value=f"Ray Train workers keep failing: {cause}"))
        for job in self._held.pop(worker, ()):
            self._losses[job.key] += 1
            if isinstance(job, StateShard) and self._losses[job.key] < _LOSSES_TO_SHRINK:
                self._queue.append(job)
                self._announce()
                continue
            if isinstance(job, QueuedFit) and self._losses[job.key] >= _LOSSES_TO_SHRINK:
                await self._shrink(job)
            await self._fail(job, _WORKER_DIED)

    async def post(self, event: Event) -> None:
        self._events.append(event)
        self._announce()

    async def _keep(self, job: Job, result: Any, scores: dict[str, float]) -> None:
        if isinstance(job, QueuedFit) and job.key in self._fits:
            del self._fits[job.key]
            await self.post(Event("done", job.key, result))
            self._results[job.key].set_result(scores)
        elif isinstance(job, StateShard) and not result:
            await self._do_without_states(job, "this model's layers do not allow it")
        elif isinstance(job, StateShard) and job.number in self._states_of(job):
            # Put again, so that the states outlive the worker that made them.
            self._states_of(job)[job.number] = kept = ray.put(result)
            await self.post(Event("states", job.key, kept))

    async def _fail(self, job: Job, cause: str) -> None:
        if isinstance(job, StateShard):
            await self._do_without_states(job, cause)
        elif job.key in self._fits:
            is_repeat = self._causes.get(job.key) == cause
            self._causes[job.key] = cause
            if is_repeat and not _is_machine_fault(cause):
                # Tune retries every trial that raises, so this one ends without scores instead.
                self._results[job.key].set_result({})
            else:
                self._results.pop(job.key).set_exception(FitError(cause))

    async def _shrink(self, job: QueuedFit) -> None:
        """Deaths that follow one fit around are likely the out-of-memory killer's."""
        micro_batch = max(1, (job.fit.micro_batch or job.fit.recipe.batch_size) // 2)
        job.fit = replace(job.fit, micro_batch=micro_batch)
        notice = "A fit keeps losing its worker, and is tried with a smaller micro-batch."
        await self.post(Event("notice", job.key, notice))

    async def _do_without_states(self, shard: StateShard, cause: str) -> None:
        if states := self._states_of(shard):
            states.clear()
            self._queue = [
                job for job in self._queue if isinstance(job, QueuedFit) or job.model != shard.model
            ]
            message = f"Frozen layers are run in every fit, and not once: {cause}."
            await self.post(Event("notice", shard.model, message))

    def _can_run(self, job: Job) -> bool:
        return isinstance(job, StateShard) or all(self._states_of(job).values())

    def _states_of(self, job: Job) -> dict[int, Any]:
        return self._models[job.model].states if job.model in self._models else {}

    def _announce(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def _wait(self, timeout: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._change.wait(), timeout)


def _is_machine_fault(cause: str) -> bool:
    """Whether another worker, or the same one later, may well succeed."""
    return cause == _WORKER_DIED or "CUDA error" in cause or "out of memory" in cause.lower()


def _are_alike(one: Job | None, other: Job) -> bool:
    """Whether they should take about as long."""
    return (
        isinstance(one, QueuedFit)
        and isinstance(other, QueuedFit)
        and (one.model, one.fit.recipe) == (other.model, other.fit.recipe)
    )
