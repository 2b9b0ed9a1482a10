"""This module decides what each Ray worker gets, and counts how many of them a cluster holds."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray

from budgetsweep.config.schema import Cluster
from budgetsweep.errors import InputError

log = logging.getLogger(__name__)

MAX_WORKERS_PER_GPU = 4
"""Processes take turns on a GPU, so more than a few only cost memory."""
_USABLE_GPU_MEMORY_SHARE = 0.9


@dataclass(frozen=True)
class GpuInfo:
    """The memory and abilities of a kind of GPU.

    Attributes:
        memory_bytes: Its total memory.
        bfloat16: Whether it computes in bfloat16.
    """

    memory_bytes: int
    bfloat16: bool


@dataclass(frozen=True)
class WorkerResources:
    """The resources of one training worker.

    Attributes:
        cpus: The CPUs that it reserves.
        gpus: The share of a GPU that it reserves, or 0.
        memory_bytes: An estimate of its main memory, which limits how many run at once but is not
            reserved.
    """

    cpus: int
    gpus: float
    memory_bytes: float = 0

    def __str__(self) -> str:
        """Describe the reservation for a message, as "2 CPU" or "2 CPU and 0.25 GPU"."""
        if self.gpus:
            return f"{self.cpus} CPU and {self.gpus:g} GPU"
        return f"{self.cpus} CPU"

    def capacity(self, by_memory: bool = False) -> int:
        """Count how many such workers the nodes that are alive now can hold.

        It goes by the nodes' total CPUs and GPUs, whether they are in use or not.

        Args:
            by_memory: Whether a node's memory limits them too. Memory alone never brings a node
                below one worker.

        Returns:
            The number of workers, summed over the nodes.
        """
        total = 0
        for node in live_node_resources():
            workers = int(node.get("CPU", 0) // self.cpus)
            if self.gpus:
                workers_per_gpu = math.floor(1 / self.gpus + 1e-9)
                workers = min(workers, int(node.get("GPU", 0)) * workers_per_gpu)
            if by_memory:
                workers_in_memory = int(node.get("memory", 0) // (self.memory_bytes or 1))
                workers = min(workers, max(1, workers_in_memory))
            total += workers
        return total


def find_gpu(settings: Cluster) -> GpuInfo | None:
    """Find out what kind of GPU workers will get, by running a small task on one.

    It waits for as long as all GPUs are taken.

    Args:
        settings: The config's `cluster` section.

    Returns:
        The GPU's memory and whether it has bfloat16. It is None if the settings ask for no GPU, no
        node has one, or torch cannot use it, which is logged as a warning.
    """
    if settings.gpus_per_worker == 0 or not _any_node_has_gpu():
        return None
    task = ray.remote(num_cpus=0, num_gpus=0.01)(_describe_gpu).remote()
    ended, _ = ray.wait([task], timeout=20)
    if not ended:
        log.info("Waiting for a GPU to come free.")
    gpu_or_problem = ray.get(task)
    if isinstance(gpu_or_problem, str):
        log.warning("The cluster's GPU cannot be used, so fits run on CPUs: %s.", gpu_or_problem)
        return None
    return gpu_or_problem


def automatic_gpu_share(gpu: GpuInfo, needed_bytes: float) -> float:
    """Work out the share of a GPU that a worker reserves under `gpus_per_worker: auto`.

    Args:
        gpu: The kind of GPU.
        needed_bytes: The GPU memory that one worker needs.

    Returns:
        1 / n, rounded down to four decimals, where n is the number of workers that fit into 90% of
        the GPU's memory, kept from 1 to 4.
    """
    workers_in_memory = int(_USABLE_GPU_MEMORY_SHARE * gpu.memory_bytes / needed_bytes)
    workers = min(MAX_WORKERS_PER_GPU, max(1, workers_in_memory))
    return math.floor(1e4 / workers) / 1e4


def choose_worker_resources(
    settings: Cluster, gpu: GpuInfo | None, gpu_bytes: float, host_bytes: float = 0
) -> WorkerResources:
    """Decide what each worker gets, and check that some node can give it that.

    A joined cluster with `max_workers` set is taken to be able to grow. If no node suits there,
    that is only a warning.

    Args:
        settings: The config's `cluster` section, whose `gpus_per_worker` may be "auto".
        gpu: The kind of GPU that the cluster has, if any.
        gpu_bytes: The GPU memory that one worker needs.
        host_bytes: The main memory that one worker needs.

    Returns:
        One worker's resources.

    Raises:
        InputError: If no node has them, and the cluster cannot grow.
    """
    gpus = settings.gpus_per_worker
    if isinstance(gpus, str):
        gpus = automatic_gpu_share(gpu, gpu_bytes) if gpu else 0
        if not gpu and settings.can_grow and not _any_node_has_gpu():
            log.warning(
                "No GPU node is up, so workers ask for CPUs alone, also on GPU nodes that join. "
                "To train on those, set cluster.gpus_per_worker and training.precision."
            )
    resources = WorkerResources(settings.cpus_per_worker, gpus, host_bytes)
    if resources.capacity():
        return resources
    if settings.can_grow:
        log.warning("No node has %s for a worker yet. Waiting for one to join.", resources)
        return resources
    max_cpus = max(node.get("CPU", 0) for node in live_node_resources())
    max_gpus = max(node.get("GPU", 0) for node in live_node_resources())
    message = (
        f"A worker needs {resources}, but no node has that: the most is {max_cpus:g} CPU and "
        f"{max_gpus:g} GPU. Lower cluster.cpus_per_worker or cluster.gpus_per_worker."
    )
    if settings.address != "local":
        message += " To wait for an autoscaler, set cluster.max_workers."
    raise InputError(message)


def placement_group_prefix(run: str) -> str:
    """Say how the names of a Train run's placement groups begin, so that they can be found.

    Args:
        run: The run's name.

    Returns:
        "JOB-RUN-", with the id of the Ray job, so that no other job on the cluster uses it.
    """
    return f"{ray.get_runtime_context().get_job_id()}-{run}-"


def free_placement_groups(run: str) -> None:
    """Remove a Train run's placement groups, which Ray would keep reserved until the job ends.

    Args:
        run: The run's name. The groups of runs that are named `run-…` are released too.
    """
    prefix = placement_group_prefix(run)
    for group in ray.util.placement_group_table().values():
        if group["name"].startswith(prefix) and group["state"] != "REMOVED":
            with suppress(ValueError):  # Its run has just removed it.
                ray.util.remove_placement_group(ray.util.get_placement_group(group["name"]))


def driver_node_options() -> dict[str, Any]:
    """Pin an actor to the calling driver's node, so that it is not lost with a worker node.

    Returns:
        Keyword arguments for `ray.remote`.
    """
    return {"label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}


def driver_memory_bytes() -> float:
    """Look up the memory of the calling driver's node.

    Returns:
        Ray's `memory` resource for that node: its total, and not what is free.
    """
    node_id = ray.get_runtime_context().get_node_id()
    return sum(
        node["Resources"].get("memory", 0) for node in ray.nodes() if node["NodeID"] == node_id
    )


def live_node_resources() -> list[dict[str, float]]:
    """List the resources of the cluster's nodes that are alive.

    Returns:
        For each node, its totals under Ray's names, such as "CPU", "GPU" and "memory".
    """
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _any_node_has_gpu() -> bool:
    """Say whether any live node of the Ray cluster has a GPU, free or not."""
    return any(node.get("GPU") for node in live_node_resources())


def _describe_gpu() -> GpuInfo | str:
    """Return the first GPU's memory and bfloat16 support, or as text why torch cannot use it."""
    import torch

    from budgetsweep.learners.engine.gpu import gpu_problem, has_bfloat16

    if problem := gpu_problem():
        return problem
    properties = torch.cuda.get_device_properties(0)
    return GpuInfo(properties.total_memory, bfloat16=has_bfloat16(torch.device("cuda")))
