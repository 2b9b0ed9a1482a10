"""This module holds all that is used of Ray beyond its public API.

pyproject.toml caps Ray at the tested version.
"""

import logging
import uuid
from typing import Any

log = logging.getLogger(__name__)


def silence_cluster_events() -> None:
    """Send Ray's cluster events to the debug log.

    Ray prints them on standard output even with `log_to_driver` off, and has no switch for that. So
    its printing function is replaced, for the rest of this process.
    """
    from ray._private import worker

    worker.print_to_stdstream = lambda data, *_, **__: log.debug("Ray: %s", " ".join(data["lines"]))


def keep_to_loopback() -> None:
    """Make a Ray that this process starts listen on loopback alone.

    Ray reads the environment variable for this when it is imported, which may have been earlier.
    """
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


def skip_trial_snapshots() -> None:
    """Stop Tune from saving every trial at an experiment's end, a third of a trial's time.

    It patches Tune's controller class, for the rest of this process.
    """
    from ray.tune.execution.tune_controller import TuneController

    TuneController._get_trial_checkpoints = lambda _: {}


def make_lean_trainer_class(group_prefix: str) -> Any:
    """Make the class that TorchTrainer extends, less the helpers that each cost a process.

    TorchTrainer adds a process group that listens on every interface, which one worker has no
    use for, and makes the controller import torch. Ray Data goes unused, so its actors go, with
    the one that shares a cluster with it. Placement groups get names, so that the caller can
    remove them, in place of an actor per run that watches for a dead controller.

    Args:
        group_prefix: How the names of the run's placement groups begin.

    Returns:
        A subclass of `DataParallelTrainer`.
    """
    import ray
    from ray.train.v2._internal.execution.callback import ControllerCallback
    from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy
    from ray.train.v2._internal.execution.worker_group import RayTrainWorker, worker_group
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    class PatchController(ControllerCallback):
        """A callback that patches Ray inside the process of the run's controller."""

        def after_controller_start(self, train_run_context: Any) -> None:
            """Keep status polls out of the dashboard, and give placement groups names.

            It patches Ray in this process, so that each name is `group_prefix` and a random suffix.
            Ray's `train_run_context` is not used.
            """
            # A task each second would soon crowd the fits out of the dashboard's list.
            ray.method(enable_task_events=False)(RayTrainWorker.poll_status)
            worker_group.placement_group = lambda **options: ray.util.placement_group(
                name=group_prefix + uuid.uuid4().hex[:8], **options
            )

    class UncoordinatedScaling(FixedScalingPolicy):
        """A scaling policy without the actor that shares a cluster between Train and Ray Data.

        An autoscaler still sees the placement group that waits.
        """

        def after_controller_start(self, train_run_context: Any) -> None:
            """Do nothing, where the base class would contact the autoscaling coordinator."""

        def _maybe_send_resource_request(self) -> None:
            """Do nothing, where the base class would ask an actor to reserve resources."""

    class LeanTrainer(DataParallelTrainer):
        """A trainer that starts fewer processes than its base class."""

        def _create_default_callbacks(self) -> list[Any]:
            """Return Ray's default callbacks and `PatchController`, less two that start actors.

            Those are the ones for Ray Data and for cleaning up placement groups.
            """
            callbacks = [*super()._create_default_callbacks(), PatchController()]
            unused = ("DatasetsCallback", "PlacementGroupCleanerCallback")
            return [callback for callback in callbacks if type(callback).__name__ not in unused]

        def _initialize_and_run_controller(self, **options: Any) -> Any:
            """Run Train's controller as the base class does, with no autoscaling coordinator.

            Args:
                **options: The base method's arguments, in which `scaling_policy` is replaced.
            """
            options["scaling_policy"] = UncoordinatedScaling(self.scaling_config)
            return super()._initialize_and_run_controller(**options)

    return LeanTrainer
