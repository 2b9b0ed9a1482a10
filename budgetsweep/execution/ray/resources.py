"""What each worker gets, and how many of them a cluster holds."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray

from budgetsweep.config.schema import Cluster
from budgetsweep.errors import InputError

log = logging.getLogger(__name__)

MOST_PER_CARD = 4
"""Processes take turns on a card, so more than a few only cost memory."""


@dataclass(frozen=True)
class GpuInfo:
    memory_bytes: int
    bfloat16: bool


@dataclass(frozen=True)
class WorkerResources:
    """One worker's resources."""

    cpus: int
    gpus: float
    memory_bytes: float = 0
    """An estimate, which limits how many run at once but is not reserved."""

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def capacity(self, by_memory: bool = False) -> int:
        """How many such workers the nodes that are alive now can hold."""
        total = 0
        for node in nodes():
            by_cpu = int(node.get("CPU", 0) // self.cpus)
            by_gpu = (
                int(node.get("GPU", 0)) * math.floor(1 / self.gpus + 1e-9) if self.gpus else by_cpu
            )
            fitting = max(1, int(node.get("memory", 0) // (self.memory_bytes or 1)))
            total += min(by_cpu, by_gpu, fitting if by_memory else by_cpu)
        return total


def find_card(settings: Cluster) -> GpuInfo | None:
    """The kind of GPU that workers will get; None without one, or if torch cannot use it."""
    if settings.gpus_per_worker == 0 or not any(node.get("GPU") for node in nodes()):
        return None
    probe = ray.remote(num_cpus=0, num_gpus=0.01)(_describe_card).remote()
    if not ray.wait([probe], timeout=20)[0]:
        log.info("Waiting for a GPU to come free.")
    card = ray.get(probe)
    if isinstance(card, str):
        log.warning("The cluster's GPU cannot be used, so fits run on CPUs: %s.", card)
        return None
    return card


def card_share(card: GpuInfo, needed_bytes: float) -> float:
    """What `gpus_per_worker: auto` comes to."""
    workers = min(MOST_PER_CARD, max(1, int(0.9 * card.memory_bytes / needed_bytes)))
    return math.floor(1e4 / workers) / 1e4


def worker_share(
    settings: Cluster, card: GpuInfo | None, needed_bytes: float, host_bytes: float = 0
) -> WorkerResources:
    """Resolve `gpus_per_worker`, and refuse a share that no node can give."""
    gpus = settings.gpus_per_worker
    if isinstance(gpus, str):
        gpus = card_share(card, needed_bytes) if card else 0
        if not card and settings.can_grow and not any(node.get("GPU") for node in nodes()):
            log.warning(
                "No GPU node is up, so workers ask for CPUs alone, also on GPU nodes that join. "
                "To train on those, set cluster.gpus_per_worker and training.precision."
            )
    share = WorkerResources(settings.cpus_per_worker, gpus, host_bytes)
    if share.capacity():
        return share
    if settings.can_grow:
        log.warning("No node has %s for a worker yet. Waiting for one to join.", share)
        return share
    most = {kind: max(node.get(kind, 0) for node in nodes()) for kind in ("CPU", "GPU")}
    autoscaling = (
        ""
        if settings.address == "local"
        else " To wait for an autoscaler, set cluster.max_workers."
    )
    raise InputError(
        f"A worker needs {share}, but no node has that: the most is {most['CPU']:g} CPU and "
        f"{most['GPU']:g} GPU. Lower cluster.cpus_per_worker or "
        f"cluster.gpus_per_worker.{autoscaling}"
    )


def placement_group_prefix(run: str) -> str:
    """Say how the names of a Train run's placement groups begin, so that they can be found.

    Args:
        run: The run's name.

    Returns:
        A prefix that no other job on the cluster uses.
    """
    return f"{ray.get_runtime_context().get_job_id()}-{run}-"


def free_placement_groups(run: str) -> None:
    """Release a Train run's resources. Ray would keep a killed run's until the whole job ends.

    Args:
        run: The run's name. The groups of runs that are named `run-…` are released too.
    """
    prefix = placement_group_prefix(run)
    for group in ray.util.placement_group_table().values():
        if group["name"].startswith(prefix) and group["state"] != "REMOVED":
            with suppress(ValueError):  # Its run has just removed it.
                ray.util.remove_placement_group(ray.util.get_placement_group(group["name"]))


def beside_driver() -> dict[str, Any]:
    """Options for an actor that must not be lost with a worker node."""
    return {"label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}


def driver_memory() -> float:
    here = ray.get_runtime_context().get_node_id()
    return sum(own["Resources"].get("memory", 0) for own in ray.nodes() if own["NodeID"] == here)


def nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _describe_card() -> GpuInfo | str:
    import torch

    from budgetsweep.learners.engine.gpu import gpu_problem

    if cause := gpu_problem():
        return cause
    card = torch.cuda.get_device_properties(0)
    return GpuInfo(card.total_memory, card.major >= 8)
