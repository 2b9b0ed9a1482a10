"""These tests check the processes and the resources that Tune and Train take and give back."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ray
import ray.util.state

import budgetsweep as bs
from budgetsweep.execution.ray import trials
from budgetsweep.execution.ray.actors import start_actor
from budgetsweep.execution.ray.connection import WORKER_ENVIRONMENT
from budgetsweep.execution.ray.mailbox import Mailbox
from budgetsweep.execution.ray.messages import QueuedFit
from budgetsweep.execution.ray.pool import WorkerPool
from budgetsweep.execution.ray.resources import WorkerResources
from tests.sweeps import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_ray")]


def list_actors(**options):
    """List the shared Ray's actors. Without an address, Ray would look for any on the machine."""
    return ray.util.state.list_actors(ray.get_runtime_context().gcs_address, **options)


def count_trial_processes():
    actors = list_actors(limit=10_000)
    return sum(actor.class_name.endswith("Point") for actor in actors)


def test_trials_shorter_than_a_process_start_keep_their_processes(monkeypatch):
    """One trial's process is up before the other's, as when an experiment follows another."""
    monkeypatch.setattr(trials, "keep_workers_running", lambda *_: None)
    for name, value in WORKER_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    mailbox = start_actor(Mailbox)
    before = count_trial_processes()
    fits = [QueuedFit(str(number), "model", None, None, None) for number in range(60)]
    mailbox.submit.remote([{"fits": [(fit.key, fit.key)]} for fit in fits], fits)
    mailbox.set_wanted_workers.remote(1)

    def work():
        try:
            for _ in fits:
                ray.get(mailbox.take_jobs.remote("worker"), timeout=120)
                mailbox.set_wanted_workers.remote(2)
                ray.get(mailbox.finish_jobs.remote("worker", [(b"", {"accuracy": 1.0})]))
        finally:
            mailbox.close.remote()

    with ThreadPoolExecutor(1) as threads:
        worker = threads.submit(work)
        trials.run_trials(mailbox, None, "short")
        worker.result()
    assert sum(event.kind == "done" for event in ray.get(mailbox.pop_events.remote(0))) == len(fits)
    assert count_trial_processes() - before == 2
    ray.kill(mailbox)


def placement_groups_with_cpus():
    groups = ray.util.placement_group_table().items()
    return {
        key for key, group in groups if group["state"] == "CREATED" and "CPU" in group["bundles"][0]
    }


def test_cpus_come_back_from_a_killed_controller_and_from_a_worker_that_is_still_starting():
    config = bs.Config(data="demo", models="unused", sweep={"k": 1})
    pool = WorkerPool(config, WorkerResources(2, 0))
    try:
        pool._mailbox.set_wanted_workers.remote(1)
        first = wait_for(placement_groups_with_cpus)
        alive = [("class_name", "=", "TrainController"), ("state", "=", "ALIVE")]
        [controller] = list_actors(filters=alive)
        psutil.Process(controller.pid).kill()
        wait_for(lambda: placement_groups_with_cpus() - first)  # it needs both CPUs
    finally:
        pool.close()
    wait_for(lambda: ray.available_resources().get("CPU") == 2)
