"""This module starts Ray Train runs: one for each long-lived worker, and one for a base stage."""

import tempfile
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import ray
from ray import train

from budgetsweep.execution.ray.messages import Event, Stage
from budgetsweep.execution.ray.private import make_lean_trainer_class
from budgetsweep.execution.ray.resources import (
    WorkerResources,
    free_placement_groups,
    placement_group_prefix,
)
from budgetsweep.execution.ray.worker import run_fits


def keep_workers_running(mailbox: Any, resources: WorkerResources, run_name: str) -> None:
    """Start as many workers as the mailbox wants, and replace those that end, until it closes.

    Each worker is a Train run in a thread. An autoscaler sees those that wait for resources.

    Args:
        mailbox: The `Mailbox` actor, which queues the workers' jobs and says how many should be up.
        resources: What each worker gets.
        run_name: How the workers' names begin.
    """
    mailbox.post_event.remote(Event("stage", value=Stage.TRAIN))
    threads: list[threading.Thread] = []
    numbers = count(1)
    while (wanted_workers := ray.get(mailbox.get_wanted_workers.remote())) is not None:
        threads = [thread for thread in threads if thread.is_alive()]
        for _ in range(wanted_workers - len(threads)):
            worker = f"{run_name}-worker-{next(numbers)}"
            thread = threading.Thread(
                target=_run_worker, args=(mailbox, resources, worker), daemon=True
            )
            threads.append(thread)
            thread.start()
        time.sleep(0.5)
    for thread in threads:
        thread.join()


def run_trainer(
    train_loop: Callable[[dict[str, Any]], None],
    config: dict[str, Any],
    resources: WorkerResources,
    run_name: str,
    workers: int = 1,
) -> None:
    """Start a Ray Train run, and block until it ends.

    If a worker fails, Train's error is raised here.

    Args:
        train_loop: The function that each worker runs.
        config: That function's argument. It also gets "threads", the worker's number of CPUs.
        resources: What each worker gets.
        run_name: The run's name, by which `free_placement_groups` finds its resources.
        workers: The number of workers.
    """
    per_worker: dict[str, float] = {"CPU": resources.cpus}
    if resources.gpus:
        per_worker["GPU"] = resources.gpus
    with tempfile.TemporaryDirectory(prefix="budgetsweep-train-") as scratch:
        trainer_class = make_lean_trainer_class(placement_group_prefix(run_name))
        trainer = trainer_class(
            train_loop,
            train_loop_config=config | {"threads": resources.cpus},
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu=bool(resources.gpus), resources_per_worker=per_worker
            ),
            run_config=train.RunConfig(name=run_name, storage_path=scratch),
        )
        trainer.fit()


def _run_worker(mailbox: Any, resources: WorkerResources, worker: str) -> None:
    """Run one training worker as a Ray Train run, and block until it ends.

    Its resources are then freed, and the mailbox is told why it ended. Its error is not raised.

    Args:
        mailbox: The `Mailbox` actor, from which the worker takes its jobs.
        resources: The CPUs and the share of a GPU that it reserves.
        worker: Its name, which is also the run's.
    """
    cause = "it ended"
    try:
        run_trainer(run_fits, {"mailbox": mailbox, "worker": worker}, resources, worker)
    except Exception as error:  # Train wraps whatever ended the worker.
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
    free_placement_groups(worker)
    mailbox.worker_ended.remote(worker, cause)
