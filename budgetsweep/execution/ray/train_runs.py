"""Ray Train: one run for each long-lived worker, and one for a base stage."""

import tempfile
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import ray
from ray import train

from budgetsweep.execution.ray.private import make_lean_trainer_class
from budgetsweep.execution.ray.resources import (
    WorkerResources,
    free_placement_groups,
    placement_group_prefix,
)
from budgetsweep.execution.ray.worker import run_fits


def keep_workers(mailbox: Any, share: WorkerResources, name: str) -> None:
    """As many as are wanted, until the mailbox closes. An autoscaler sees those that wait."""

    def serve(worker: str) -> None:
        cause = "it ended"
        try:
            run_trainer(run_fits, {"mailbox": mailbox, "worker": worker}, share, worker)
        except Exception as error:  # Train wraps whatever ended the worker
            cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        free_placement_groups(worker)
        mailbox.worker_ended.remote(worker, cause)

    runs: list[threading.Thread] = []
    numbers = count(1)
    while (wanted := ray.get(mailbox.workers_wanted.remote())) is not None:
        runs = [run for run in runs if run.is_alive()]
        for _ in range(wanted - len(runs)):
            worker = f"{name}-worker-{next(numbers)}"
            runs.append(threading.Thread(target=serve, args=(worker,), daemon=True))
            runs[-1].start()
        time.sleep(0.5)
    for run in runs:
        run.join()


def run_trainer(
    loop: Callable[[dict[str, Any]], None],
    config: dict[str, Any],
    share: WorkerResources,
    name: str,
    workers: int = 1,
) -> None:
    resources = {"CPU": share.cpus} | ({"GPU": share.gpus} if share.gpus else {})
    with tempfile.TemporaryDirectory(prefix="budgetsweep-train-") as scratch:
        make_lean_trainer_class(placement_group_prefix(name))(
            loop,
            train_loop_config=config | {"threads": share.cpus},
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu=bool(share.gpus), resources_per_worker=resources
            ),
            run_config=train.RunConfig(name=name, storage_path=scratch),
        ).fit()
