"""All that is used of Ray beyond its public API. pyproject.toml caps Ray at the tested version."""

import logging
from typing import Any

log = logging.getLogger(__name__)


def silence_cluster_events() -> None:
    """Ray prints them on standard output even with log_to_driver off, and has no switch."""
    from ray._private import worker

    worker.print_to_stdstream = lambda data, *_, **__: log.debug("Ray: %s", " ".join(data["lines"]))


def keep_to_loopback() -> None:
    """Ray reads the variable for this when it is imported, which may have been earlier."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


def lean_trainer() -> Any:
    """The class that TorchTrainer extends, less two actors for Ray Data, which goes unused.

    TorchTrainer adds a process group that listens on every interface, which one worker has no
    use for, and makes the controller import torch.
    """
    import ray
    from ray.train.v2._internal.execution.callback import ControllerCallback
    from ray.train.v2._internal.execution.worker_group import RayTrainWorker
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    class UnlistedPolls(ControllerCallback):
        """A task each second would soon crowd the fits out of the dashboard's list."""

        def after_controller_start(self, train_run_context: Any) -> None:
            ray.method(enable_task_events=False)(RayTrainWorker.poll_status)

    class LeanTrainer(DataParallelTrainer):
        def _create_default_callbacks(self) -> list[Any]:
            callbacks = [*super()._create_default_callbacks(), UnlistedPolls()]
            return [hook for hook in callbacks if type(hook).__name__ != "DatasetsCallback"]

    return LeanTrainer
