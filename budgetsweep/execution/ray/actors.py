"""These Ray actors run functions for the driver, which is the process that the user started."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import ray

from budgetsweep.execution.ray.resources import driver_node_options

_MAX_ANALYSTS = 8
_CPUS_PER_ANALYST_IN_TRAINING = 8


class Analyst:
    """An actor that does post-processing, such as scoring fits.

    It keeps no state, so a killed one is restarted and asked again.
    """

    def analyse(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in the actor's process.

        Args:
            function: What to call.
            *arguments: Its arguments.

        Returns:
            Its result.
        """
        return function(*arguments)


class Supervisor:
    """An actor that owns a Tune or Train run. Killing it ends every process of that run at once."""

    def supervise(self, function_path: str, *arguments: Any) -> None:
        """Call the function that starts a Tune or Train run, and block until it ends.

        Args:
            function_path: "module.function" within `budgetsweep.execution.ray`. It is given by name
                so that the driver need not import Tune and Train.
            *arguments: The function's arguments.
        """
        module_name, _, function_name = function_path.rpartition(".")
        module = import_module(f"budgetsweep.execution.ray.{module_name}")
        getattr(module, function_name)(*arguments)


class AnalystPool:
    """A pool hands functions to `Analyst` actors in turn.

    The actors reserve no CPU, or a small machine's training workers could not start.
    """

    def __init__(self) -> None:
        self._actors: list[Any] = []
        self._last_used = 0
        self._cluster_cpus = int(ray.cluster_resources().get("CPU", 0))
        self.grow_to(self._cluster_cpus // _CPUS_PER_ANALYST_IN_TRAINING + 1)

    def grow_to(self, size: int) -> None:
        """Start more analysis actors, until there are `size`. The pool never shrinks.

        Args:
            size: How many are wanted in all. It is capped at eight and at the cluster's CPUs, and
                is at least one.
        """
        actor_class = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=5)(Analyst)
        while len(self._actors) < max(1, min(size, self._cluster_cpus, _MAX_ANALYSTS)):
            self._actors.append(actor_class.remote())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Have the next actor call a function, without waiting for it.

        Args:
            function: What to call.
            *arguments: Its arguments.

        Returns:
            A `concurrent.futures.Future` of the result.
        """
        self._last_used = (self._last_used + 1) % len(self._actors)
        return self._actors[self._last_used].analyse.remote(function, *arguments).future()

    def close(self) -> None:
        """Kill all of the actors."""
        for actor in self._actors:
            ray.kill(actor)


def start_actor(actor_class: type) -> Any:
    """Start an actor on the driver's node, without reserving a CPU.

    Its calls are not listed as tasks, since the dashboard shows only the first 10,000.

    Args:
        actor_class: A plain class that takes no arguments.

    Returns:
        The actor's handle.
    """
    as_actor = ray.remote(num_cpus=0, enable_task_events=False, **driver_node_options())
    return as_actor(actor_class).remote()
