"""Actors that run functions for the driver."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import ray

from budgetsweep.execution.ray.resources import beside_driver


class Analyst:
    """Post-processing. It keeps no state, so a killed one is restarted and asked again."""

    def analyse(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


class Supervisor:
    """Owns a Tune or Train run. Killing it ends every process of that run at once."""

    def supervise(self, function: str, *arguments: Any) -> None:
        # By name, so that the driver need not import Tune and Train.
        module, _, name = function.rpartition(".")
        getattr(import_module(f"budgetsweep.execution.ray.{module}"), name)(*arguments)


class Analysts:
    """A pool of analysis actors. They hold no CPU, or a small machine's workers could not start."""

    def __init__(self) -> None:
        self._actors: list[Any] = []
        self._turn, self._cpus = 0, int(ray.cluster_resources().get("CPU", 0))
        self.grow(self._cpus // 8 + 1)

    def grow(self, wanted: int) -> None:
        actor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=5)(Analyst)
        while len(self._actors) < max(1, min(wanted, self._cpus, 8)):
            self._actors.append(actor.remote())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """As an executor's: returns a `concurrent.futures.Future`."""
        self._turn = (self._turn + 1) % len(self._actors)
        return self._actors[self._turn].analyse.remote(function, *arguments).future()

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


def start_actor(kind: type) -> Any:
    """Its calls are not listed as tasks, since the dashboard shows only the first 10,000."""
    return ray.remote(num_cpus=0, enable_task_events=False, **beside_driver())(kind).remote()
