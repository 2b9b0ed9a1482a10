"""Tune's trials, with this process standing in for the Train workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import ray
import ray.util.state

from budgetsweep.execution.ray import trials
from budgetsweep.execution.ray.actors import start_actor
from budgetsweep.execution.ray.connection import WORKER_ENVIRONMENT
from budgetsweep.execution.ray.mailbox import Mailbox
from budgetsweep.execution.ray.messages import QueuedFit

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_ray")]


def trial_processes():
    actors = ray.util.state.list_actors(limit=10_000)
    return sum(actor.class_name.endswith("Point") for actor in actors)


def test_trials_shorter_than_a_process_start_keep_their_processes(monkeypatch):
    """One trial's process is up before the other's, as when an experiment follows another."""
    monkeypatch.setattr(trials, "keep_workers", lambda *_: None)
    for name, value in WORKER_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    mailbox, before = start_actor(Mailbox), trial_processes()
    fits = [QueuedFit(str(number), "model", None, None, None) for number in range(60)]
    mailbox.submit.remote([{"fits": [(fit.key, fit.key)]} for fit in fits], fits)
    mailbox.want_workers.remote(1)

    def work():
        try:
            for _ in fits:
                ray.get(mailbox.take.remote("worker"), timeout=120)
                mailbox.want_workers.remote(2)
                mailbox.finish.remote("worker", b"", {"accuracy": 1.0})
        finally:
            mailbox.close.remote()

    with ThreadPoolExecutor(1) as threads:
        worker = threads.submit(work)
        trials.run_trials(mailbox, None, "short")
        worker.result()
    assert sum(event.kind == "done" for event in ray.get(mailbox.events.remote(0))) == len(fits)
    assert trial_processes() - before == 2
    ray.kill(mailbox)
