"""This module trains a base stage on Ray Train, and brings its model to the driver's store.

Workers do not share the driver's disk, so checkpoints and the finished model travel as events.
"""

import io
import logging
import math
import os
import socket
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ray

from budgetsweep.errors import InputError, SweepError
from budgetsweep.execution.bases import BaseStage
from budgetsweep.execution.ray.actors import Supervisor, start_actor
from budgetsweep.execution.ray.mailbox import Mailbox
from budgetsweep.execution.ray.messages import Event, ModelPayload
from budgetsweep.execution.ray.resources import WorkerResources, free_placement_groups
from budgetsweep.execution.ray.worker import prepare_worker_process, set_up_learner
from budgetsweep.learners.checkpoints import model_files
from budgetsweep.progress import Progress
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)

MAX_FAILURES = 3
"""A base stage is given up after this many failures without a new checkpoint between them."""


def base_worker_resources(
    stage: BaseStage, fit_resources: WorkerResources, can_grow: bool
) -> WorkerResources:
    """Work out what each worker of a base stage gets, and check that the cluster has room.

    Args:
        stage: The base stage, which is a long fine-tune on other data that fits start from. Its
            settings give the number of workers.
        fit_resources: What a worker for ordinary fits gets.
        can_grow: Whether more nodes may join, in which case a lack of room is no error.

    Returns:
        The same CPUs, and the GPU share rounded up, since NCCL cannot put two ranks on one GPU.

    Raises:
        InputError: If the cluster cannot hold all of the workers at once, and cannot grow.
    """
    resources = WorkerResources(fit_resources.cpus, math.ceil(fit_resources.gpus))
    workers = stage.rows.settings.workers
    if resources.capacity() < workers and not can_grow:
        raise InputError(
            f"base.workers is {workers}, but the cluster has room for {resources.capacity()} with "
            f"{resources} each. Lower it."
        )
    return resources


def train_base(
    stage: BaseStage, store: Store, resources: WorkerResources, micro_batch: int | None
) -> None:
    """Train a base stage on Ray, and write the model to the store.

    A base stage is a long fine-tune on other data, which a sweep's fits start from. Training
    resumes from the store's checkpoint, both at the start and after a failure. That checkpoint is
    deleted once the model is stored.

    Args:
        stage: What to train.
        store: The output, which gets the checkpoints and then the model under `bases/`.
        resources: What each worker gets.
        micro_batch: The most items in one forward pass, or None to leave that to the engine.

    Raises:
        SweepError: If it fails three times without reaching a new checkpoint.
    """
    model_name = stage.checkpoint.name
    settings = stage.rows.settings
    payload = ModelPayload.from_learner(stage.make_learner())
    fit = stage.make_fit(micro_batch)
    steps = stage.recipe.epochs * math.ceil(len(stage.rows.data) / stage.recipe.batch_size)
    checkpoint_file = f"bases/{stage.key}.checkpoint"
    run_name = f"base-{stage.key[:8]}"
    failures = 0
    with Progress(f"Base stage of {model_name}", steps, "steps") as progress:
        progress.begin(0)
        while True:
            checkpoint = _checkpoint_as_array(store.read(checkpoint_file))
            mailbox = start_actor(Mailbox)
            supervisor = start_actor(Supervisor)
            config = {
                "mailbox": mailbox,
                "job": ray.put((payload, fit, checkpoint)),
                "checkpoint_seconds": settings.checkpoint_seconds,
            }
            run = supervisor.supervise.remote(
                "train_runs.run_trainer",
                _train_on_worker,
                config,
                resources,
                run_name,
                settings.workers,
            )
            try:
                for event in _follow_run(run, mailbox):
                    if event.kind == "step":
                        progress.advance_to(event.value)
                    elif event.kind == "checkpoint":
                        store.write(checkpoint_file, event.value)
                        failures = 0
                    elif event.kind == "model":
                        _store_model(store, stage.key, event.value)
                        store.delete(checkpoint_file)
                        return
            except ray.exceptions.RayError as error:
                failures += 1
                cause = str(error).strip().splitlines()[-1]
                if failures == MAX_FAILURES:
                    raise SweepError(
                        f"The base stage of {model_name} keeps failing: {cause}"
                    ) from None
                log.warning("The base stage failed (%s), and resumes from its checkpoint.", cause)
            finally:
                ray.kill(supervisor)
                ray.kill(mailbox)
                free_placement_groups(run_name)


def _follow_run(run: Any, mailbox: Any) -> Iterator[Event]:
    """Yield the events that a Train run posts, without end, even once the run has succeeded.

    Args:
        run: A Ray reference to the call that runs it.
        mailbox: The `Mailbox` actor that its workers post to.

    Raises:
        RayError: If the run has failed, after the events that it left.
    """
    while True:
        ended, _ = ray.wait([run], timeout=0)
        yield from ray.get(mailbox.pop_events.remote(1.0))
        if ended:
            ray.get(run)


def _store_model(store: Store, key: str, files: dict[str, bytes]) -> None:
    """Write a base model's files, and then the listing of their sizes that marks it as whole.

    Args:
        store: The sweep's output, which gets `bases/KEY/` and `bases/KEY.json`.
        key: The hash of the fine-tune on other data (the base stage) that made the model.
        files: Each file's content, by its name.
    """
    prefix = f"bases/{key}"
    for name, content in files.items():
        store.write(f"{prefix}/{name}", content)
    store.write_json(f"{prefix}.json", store.file_sizes(prefix))


def _checkpoint_as_array(checkpoint: bytes | None) -> np.ndarray | None:
    """Wrap a training checkpoint's bytes in a uint8 array, for Ray to send to the workers.

    Returns:
        The array. It is None if there are no bytes or, with a warning, if they are not a zip
        archive.
    """
    if not checkpoint:
        return None
    if not zipfile.is_zipfile(io.BytesIO(checkpoint)):
        log.warning("The base stage's checkpoint is damaged, so it starts again.")
        return None
    return np.frombuffer(checkpoint, dtype=np.uint8)


def _train_on_worker(config: dict[str, Any]) -> None:
    """Run one Train worker's part of a base stage, and post its progress to the mailbox.

    A base stage is a long fine-tune on other data, which a sweep's fits start from. The mailbox is
    the actor that passes steps and checkpoints to the driver. The worker of rank 0 also posts the
    finished model's files.

    Args:
        config: Has "mailbox", "threads" (for torch), "checkpoint_seconds" (the time between
            checkpoints), and "job", a Ray reference to the learner, the fit and the checkpoint to
            resume from or None.
    """
    from ray import train

    from budgetsweep.learners.engine import base_stage

    mailbox = config["mailbox"]
    context = train.get_context()
    prepare_worker_process(mailbox, config["threads"])
    payload, fit, checkpoint = ray.get(config["job"])
    engine = set_up_learner(mailbox, payload).engine
    if context.get_world_size() > 1:
        _join_process_group(context.get_world_rank(), context.get_world_size(), engine.device.type)

    def post_and_wait(event: Event) -> None:
        """Post an event, and block until the mailbox has it."""
        ray.get(mailbox.post_event.remote(event))

    base_stage.train_base(
        engine,
        fit,
        resume=None if checkpoint is None else checkpoint.tobytes(),
        checkpoint_seconds=config["checkpoint_seconds"],
        on_checkpoint=lambda content: post_and_wait(Event("checkpoint", value=content)),
        on_step=lambda step: mailbox.post_event.remote(Event("step", value=step)),
    )
    if context.get_world_rank() == 0:
        with tempfile.TemporaryDirectory() as folder:
            base_stage.save_model(engine, Path(folder))
            files = {file.name: file.read_bytes() for file in model_files(Path(folder))}
        post_and_wait(Event("model", value=files))


def _join_process_group(rank: int, world_size: int, device: str) -> None:
    """Join the other workers in a `torch.distributed` process group.

    The group listens on the node's Ray address alone, which for a local Ray is loopback. For that,
    GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME are set if they are not. It blocks until all have
    joined.

    Args:
        rank: This worker's number, from 0. Worker 0 opens the port on which they meet.
        world_size: The number of workers.
        device: "cuda" for the NCCL backend. Anything else gets Gloo.
    """
    import psutil
    from ray.train.collective import broadcast_from_rank_zero
    from torch import distributed

    node_address = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == node_address for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    listener = socket.create_server((node_address, 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener.getsockname() if listener else None)
    rendezvous = distributed.TCPStore(
        host, port, world_size, rank == 0, master_listen_fd=listener.detach() if listener else None
    )
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, store=rendezvous, rank=rank, world_size=world_size)
