"""The mailbox is the actor through which Tune's trials hand their fits to Train's workers.

Starting a Train worker costs far more than a small fit, so workers live long and a trial does not
start one. Tune decides what runs and retries it, and Train notices a dead worker. The mailbox only
passes things on. Ray may reorder calls to an async actor, so a caller waits for any call that its
next one depends on.

A job is a fit, or a shard of a model's frozen states. Frozen states are the output of the layers
that are not trained, which is computed once for all of the model's fits.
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

_WORKER_DEATH_LIMIT = 3
"""Once a job has lost this many workers, a fit gets a smaller micro-batch and a shard fails."""
_TRIAL_START_SECONDS = 20
_WORKER_DIED = "its worker kept dying, perhaps for lack of memory"


Job = QueuedFit | StateShard
Outcome = tuple[Any, dict[str, float]] | str
"""A job's result for the driver and its scores for Tune, or why it failed."""


class FitError(Exception):
    """A fit has failed. This is raised in its trial, so that Tune tries it again."""


@dataclass
class _Model:
    """What the mailbox keeps for one learner.

    Attributes:
        payload: A Ray reference to its `ModelPayload`.
        states: For each shard's number, a Ray reference to its frozen states, or None until they
            are computed. It is empty if every fit runs the frozen layers itself.
    """

    payload: Any
    states: dict[int, Any]


class Mailbox:
    """An async actor that queues trials for Tune, jobs for workers and events for the driver.

    Ray references cross it inside lists, since Ray would fetch one that is passed bare.
    """

    def __init__(self) -> None:
        self._models: dict[str, _Model] = {}
        self._waiting_trials: deque[TrialConfig] = deque()
        self._starting_trials: set[str] = set()
        """The first fit of each trial that Tune has been given, and that is not running yet."""
        self._unfinished_fits: dict[str, QueuedFit] = {}
        self._scores: dict[str, asyncio.Future[dict[str, float]]] = {}
        self._failure_causes: dict[str, str] = {}
        self._worker_deaths_by_job = Counter[str]()
        self._queue: list[Job] = []
        self._jobs_by_worker: dict[str, list[Job]] = {}
        self._started_workers: set[str] = set()
        self._ended_workers: set[str] = set()
        self._events: list[Event] = []
        self._change = asyncio.Event()
        self._closed = False
        self._wanted_workers = 0
        self._peak_wanted_workers = 0
        self._failed_starts = 0

    # For the driver

    async def add_model(
        self,
        key: str,
        payload_in_list: list[Any],
        states: dict[int, Any],
        missing_shards: list[StateShard],
    ) -> None:
        """Register a learner, and queue the shards of its frozen states that are still needed.

        Frozen states are the output of the layers that are not trained, and a shard is that of some
        of the items.

        Args:
            key: The learner's key.
            payload_in_list: A list of one Ray reference, to its `ModelPayload`.
            states: For each shard's number, a reference to its states, or None if it is missing.
            missing_shards: The jobs that compute the missing ones. Its fits wait for these.
        """
        self._models[key] = _Model(payload_in_list[0], states)
        self._queue += missing_shards
        self._wake_waiters()

    async def drop_model(self, key: str) -> None:
        """Forget a learner and the output of its frozen layers, so that Ray can free their memory.

        Args:
            key: The learner's key.
        """
        del self._models[key]

    async def submit(self, trials: list[TrialConfig], fits: list[QueuedFit]) -> None:
        """Queue trials for Tune. Workers get a fit only once its trial asks for it.

        Args:
            trials: The trials, in the order in which to run them.
            fits: The trainings that they name, with their arrays.
        """
        self._waiting_trials += trials
        self._unfinished_fits |= {fit.key: fit for fit in fits}
        self._wake_waiters()

    async def set_wanted_workers(self, count: int) -> None:
        """Say how many workers should be up, which is also how many trials run at once.

        Args:
            count: The number of workers. Lowering it ends none that are up.
        """
        self._wanted_workers = count
        self._peak_wanted_workers = max(count, self._peak_wanted_workers)

    async def pop_events(self, timeout_seconds: float) -> list[Event]:
        """Hand over the events that have been posted since the last call, and forget them.

        Args:
            timeout_seconds: If there are none, the longest to wait for something to happen.

        Returns:
            The events, oldest first. There may be none.
        """
        if not self._events:
            await self._wait_for_change(timeout_seconds)
        events = self._events
        self._events = []
        return events

    async def close(self) -> None:
        """Announce that no more work will come, so that Tune and the workers end."""
        self._closed = True
        self._wake_waiters()

    # For Tune

    async def next_trial(self, running_trials: int) -> TrialConfig | None:
        """Hand Tune the next trial, if a worker is free for it.

        With nothing running and nothing queued, it first waits for up to a second.

        Args:
            running_trials: How many trials Tune has now.

        Returns:
            The trial's config, which leaves the queue. It is None if none is queued, or as many
            trials are running as workers are wanted.
        """
        if not running_trials and not self._waiting_trials and not self._closed:
            await self._wait_for_change(1)
        if not self._waiting_trials or running_trials >= self._wanted_workers:
            return None
        trial = self._waiting_trials.popleft()
        first_key, _ = trial["fits"][0]
        self._starting_trials.add(first_key)
        return trial

    async def wait_for_starting_trials(self) -> None:
        """Wait, for up to 20 seconds, until the trials that are starting now have begun to run.

        A trial calls this before it ends. Tune gives an ended trial's process to a trial whose
        process is still starting, and kills that one. With trials shorter than a start, it would
        start and kill processes for ever.

        Trials that have not begun by then are no longer counted as starting.
        """
        awaited = set(self._starting_trials)
        deadline = time.monotonic() + _TRIAL_START_SECONDS
        while awaited & self._starting_trials and time.monotonic() < deadline:
            await self._wait_for_change(1)
        self._starting_trials -= awaited

    async def is_closed(self) -> bool:
        """Tell whether the driver has announced that no more work will come.

        Returns:
            True once `close` has been called.
        """
        return self._closed

    async def fit(self, *keys: str) -> list[dict[str, float]]:
        """Queue a trial's fits for the workers, and wait until all of them have ended.

        A trial that is tried again gets what an earlier try began or finished.

        Args:
            *keys: The keys of fits that the driver has submitted.

        Returns:
            Each fit's test scores by name, in the order of `keys`. They are empty for a fit that
            has been given up on, after failing twice running with the same cause.

        Raises:
            FitError: If a fit has failed, and should be tried again.
        """
        self._starting_trials.difference_update(keys)
        for key in keys:
            if key not in self._scores:
                self._scores[key] = asyncio.get_running_loop().create_future()
                self._queue.append(self._unfinished_fits[key])
        self._wake_waiters()
        futures = [self._scores[key] for key in keys]
        await asyncio.wait(futures)  # One that fails must not keep the others from finishing.
        return [future.result() for future in futures]

    async def trial_ended(self, keys: list[str]) -> None:
        """Forget a trial that Tune is done with, and report its unfinished fits as failed.

        Those fits also leave the queue, and the driver gets a "failed" event with each one's last
        cause.

        Args:
            keys: The keys of the trial's fits.
        """
        self._starting_trials.difference_update(keys)
        for key in keys:
            self._scores.pop(key, None)
            if self._unfinished_fits.pop(key, None) is not None:
                self._queue = [job for job in self._queue if job.key != key]
                cause = self._failure_causes.pop(key, "its trial kept dying")
                await self.post_event(Event("failed", key, cause))

    # For Train. A worker is named after its run.

    async def get_wanted_workers(self) -> int | None:
        """Tell how many workers should be up.

        Returns:
            The number that the driver last set, or None once the mailbox is closed.
        """
        return None if self._closed else self._wanted_workers

    async def take_jobs(
        self, worker: str, max_jobs: int = 1, previous_job: Job | None = None
    ) -> list[Job]:
        """Wait until a job can run, and assign it to a worker.

        A job is a fit to train, or some rows to run a model's frozen layers over. A fit can run
        once that output is there, and the driver gets a "started" event for it.

        Args:
            worker: The worker's name.
            max_jobs: The most jobs to assign at once.
            previous_job: The worker's last job. It gets several jobs only if they and this one are
                fits of the same learner and hyperparameters, which take about as long.

        Returns:
            The jobs, or an empty list once the mailbox is closed or the worker has ended.
        """
        self._started_workers.add(worker)
        self._failed_starts = 0
        while not self._closed and worker not in self._ended_workers:
            if runnable := list(islice(filter(self._can_run, self._queue), max_jobs)):
                similar = list(takewhile(partial(_are_similar_fits, previous_job), runnable))
                jobs = similar if similar else runnable[:1]
                self._jobs_by_worker[worker] = jobs
                for job in jobs:
                    self._queue.remove(job)
                    if isinstance(job, QueuedFit):
                        await self.post_event(Event("started", job.key))
                return jobs
            await self._wait_for_change(1)
        return []

    async def get_payload(self, key: str) -> list[Any]:
        """Look up what a worker needs to load a learner.

        Args:
            key: The learner's key.

        Returns:
            A list of one Ray reference, to its `ModelPayload`.
        """
        return [self._models[key].payload]

    async def get_states(self, key: str) -> list[Any]:
        """Look up the stored output of a learner's frozen layers, which comes in shards of items.

        Args:
            key: The learner's key.

        Returns:
            A Ray reference for each shard, or an empty list if every fit runs the frozen layers
            itself.
        """
        return list(self._models[key].states.values())

    async def read_file_chunk(self, path: Path, offset: int) -> bytes:
        """Read a part of a file on the driver's node, for a worker that cannot see that disk.

        Args:
            path: The file.
            offset: The position of the first byte.

        Returns:
            Up to `shipping.CHUNK_BYTES` bytes.
        """
        return await asyncio.to_thread(read_chunk, path, offset)

    async def finish_jobs(self, worker: str, outcomes: list[Outcome]) -> None:
        """Record how the jobs that a worker holds have ended.

        Results go on to the driver. A fit's scores or its error go to the Tune trial that waits for
        it.

        Args:
            worker: The worker's name.
            outcomes: For each of its jobs in order, a pair of the result and the scores, or the
                cause of its failure as text. Any beyond those are ignored.
        """
        for job, outcome in zip(self._jobs_by_worker.pop(worker, ()), outcomes, strict=False):
            if isinstance(outcome, str):
                await self._record_failure(job, outcome)
            else:
                result, scores = outcome
                await self._record_success(job, result, scores)

    async def finish_and_take_jobs(
        self, worker: str, outcomes: list[Outcome], max_jobs: int
    ) -> list[Job]:
        """Record how a worker's jobs have ended, then wait for its next ones, in one remote call.

        Args:
            worker: The worker's name.
            outcomes: For each of the jobs that it holds in order, a pair of the result and the
                scores, or the cause of its failure as text.
            max_jobs: The most jobs to assign next.

        Returns:
            The next jobs, or an empty list once the worker should end.
        """
        previous_job = self._jobs_by_worker.get(worker, [None])[-1]
        await self.finish_jobs(worker, outcomes)
        return await self.take_jobs(worker, max_jobs, previous_job)

    async def worker_ended(self, worker: str, cause: str) -> None:
        """Record that a worker is gone. Its fits fail, and its shards are queued again.

        A shard is some rows to run a model's frozen layers over. At a shard's third lost worker,
        the model's fits are left to run those layers themselves. A failed fit is retried by Tune,
        and from its third lost worker on, its micro-batch is halved each time. If more than 2n + 2
        workers in a row end before they ask for a job, where n is the most that were wanted, the
        driver gets a "fatal" event.

        Args:
            worker: The worker's name.
            cause: Why it ended, for that event's message.
        """
        self._ended_workers.add(worker)
        if worker not in self._started_workers:
            self._failed_starts += 1
        if self._failed_starts > 2 * self._peak_wanted_workers + 2 and not self._closed:
            await self.post_event(Event("fatal", value=f"Ray Train workers keep failing: {cause}"))
        for job in self._jobs_by_worker.pop(worker, ()):
            self._worker_deaths_by_job[job.key] += 1
            keeps_dying = self._worker_deaths_by_job[job.key] >= _WORKER_DEATH_LIMIT
            if isinstance(job, StateShard) and not keeps_dying:
                self._queue.append(job)
                self._wake_waiters()
                continue
            if isinstance(job, QueuedFit) and keeps_dying:
                await self._halve_micro_batch(job)
            await self._record_failure(job, _WORKER_DIED)

    async def post_event(self, event: Event) -> None:
        """Leave an event for the driver to collect.

        Args:
            event: What has happened.
        """
        self._events.append(event)
        self._wake_waiters()

    async def _record_success(self, job: Job, result: Any, scores: dict[str, float]) -> None:
        """Pass a finished job's result on to the driver, as a "done" or a "states" event.

        A fit's trial also gets its scores. A shard's result is kept for the model's fits, but an
        empty one makes them run the frozen layers themselves. A job that is no longer awaited is
        ignored.

        Args:
            job: A fit, or a shard, which is some rows to run a model's frozen layers over.
            result: The fit's logits as bytes, or the output of those layers.
            scores: The fit's test scores by name, for Tune.
        """
        if isinstance(job, QueuedFit) and job.key in self._unfinished_fits:
            del self._unfinished_fits[job.key]
            await self.post_event(Event("done", job.key, result))
            self._scores[job.key].set_result(scores)
        elif isinstance(job, StateShard) and not result:
            await self._give_up_on_states(job, "this model's layers do not allow it")
        elif isinstance(job, StateShard) and job.number in self._model_states(job):
            # They are put again, so that they outlive the worker that made them.
            states_reference = ray.put(result)
            self._model_states(job)[job.number] = states_reference
            await self.post_event(Event("states", job.key, states_reference))

    async def _record_failure(self, job: Job, cause: str) -> None:
        """Deal with a job that has failed, which for a fit makes its Tune trial raise `FitError`.

        Tune then tries the fit again. But one that fails twice running with the same cause ends
        with empty scores, unless that cause is a dead worker, a CUDA error or a lack of memory.
        After a failed shard, each fit of the model runs the frozen layers itself.

        Args:
            job: A fit, or a shard, which is some rows to run a model's frozen layers over.
            cause: The error, as text.
        """
        if isinstance(job, StateShard):
            await self._give_up_on_states(job, cause)
        elif job.key in self._unfinished_fits:
            is_repeat = self._failure_causes.get(job.key) == cause
            self._failure_causes[job.key] = cause
            if is_repeat and not _is_machine_fault(cause):
                # Tune retries every trial that raises, so this one ends without scores instead.
                self._scores[job.key].set_result({})
            else:
                self._scores.pop(job.key).set_exception(FitError(cause))

    async def _halve_micro_batch(self, job: QueuedFit) -> None:
        """Halve the micro-batch of a fit whose workers keep dying, and tell the driver.

        Deaths that follow one fit around are likely the out-of-memory killer's.

        Args:
            job: The fit, which is changed in place. Its micro-batch, the most items in one forward
                pass, starts from the batch size if it had none, and never goes below 1.
        """
        micro_batch = max(1, (job.fit.micro_batch or job.fit.recipe.batch_size) // 2)
        job.fit = replace(job.fit, micro_batch=micro_batch)
        notice = "A fit keeps losing its worker, and is tried with a smaller micro-batch."
        await self.post_event(Event("notice", job.key, notice))

    async def _give_up_on_states(self, shard: StateShard, cause: str) -> None:
        """Stop sharing the output of a model's frozen layers, so that each fit computes it itself.

        What was computed is dropped, the model's other shards leave the queue, and the driver gets
        a notice. Nothing happens if that was done before.

        Args:
            shard: The job that failed, which was to run those layers over some rows.
            cause: Why, for the notice.
        """
        if states := self._model_states(shard):
            states.clear()
            self._queue = [
                job
                for job in self._queue
                if isinstance(job, QueuedFit) or job.learner_key != shard.learner_key
            ]
            message = f"Frozen layers are run in every fit, and not once: {cause}."
            await self.post_event(Event("notice", shard.learner_key, message))

    def _can_run(self, job: Job) -> bool:
        """Tell whether a job can start.

        A job that runs frozen layers always can. A fit can once no shard of its model's frozen
        layers' output is still missing.
        """
        return isinstance(job, StateShard) or all(self._model_states(job).values())

    def _model_states(self, job: Job) -> dict[int, Any]:
        """Look up the shared output of the frozen layers of a job's model.

        Returns:
            The mailbox's own dict, which callers may change, with a Ray reference or None (not yet
            computed) for each shard's number. It is empty if the model was dropped or shares none.
        """
        return self._models[job.learner_key].states if job.learner_key in self._models else {}

    def _wake_waiters(self) -> None:
        """Wake every call that is in `_wait_for_change`."""
        self._change.set()
        self._change = asyncio.Event()

    async def _wait_for_change(self, timeout_seconds: float) -> None:
        """Sleep until the mailbox's contents change or the time is up, without raising."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._change.wait(), timeout_seconds)


def _is_machine_fault(cause: str) -> bool:
    """Tell whether a failure's text names a dead worker, a CUDA error or a lack of memory.

    Another worker, or the same one later, may then well succeed.
    """
    return cause == _WORKER_DIED or "CUDA error" in cause or "out of memory" in cause.lower()


def _are_similar_fits(first: Job | None, second: Job) -> bool:
    """Tell whether both jobs are fits with the same learner and hyperparameters.

    They then take about as long. It is False if `first` is None, or either job only runs frozen
    layers.
    """
    return (
        isinstance(first, QueuedFit)
        and isinstance(second, QueuedFit)
        and first.learner_key == second.learner_key
        and first.fit.recipe == second.fit.recipe
    )
