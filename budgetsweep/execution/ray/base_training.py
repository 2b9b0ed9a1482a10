"""The base stage on Ray Train. Checkpoints and the finished model travel to the driver's store."""

import io
import logging
import math
import os
import socket
import tempfile
import zipfile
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
from budgetsweep.execution.ray.worker import placed, prepare_process
from budgetsweep.learners.checkpoints import model_files
from budgetsweep.progress import Progress
from budgetsweep.store.store import Store

log = logging.getLogger(__name__)

MOST_ERRORS = 3


def check_room(stage: BaseStage, share: WorkerResources, can_grow: bool) -> WorkerResources:
    """A base worker's share. NCCL cannot put two ranks on one card."""
    share, workers = WorkerResources(share.cpus, math.ceil(share.gpus)), stage.rows.settings.workers
    if share.capacity() < workers and not can_grow:
        raise InputError(
            f"base.workers is {workers}, but the cluster has room for {share.capacity()} with "
            f"{share} each. Lower it."
        )
    return share


def train_base(
    stage: BaseStage, store: Store, share: WorkerResources, micro_batch: int | None
) -> None:
    checkpoint, rows = stage.checkpoint, stage.rows
    job = (ModelPayload.of(stage.make_learner()), stage.make_fit(micro_batch))
    steps = stage.recipe.epochs * math.ceil(len(rows.data) / stage.recipe.batch_size)
    saved, prefix = f"bases/{stage.key}.checkpoint", f"bases/{stage.key}"
    name, failures = f"base-{stage.key[:8]}", 0
    with Progress(f"Base stage of {checkpoint.name}", steps, "steps") as progress:
        progress.begin(0)
        while True:
            resume = _usable(store.read(saved))
            mailbox, supervisor = start_actor(Mailbox), start_actor(Supervisor)
            config = {
                "mailbox": mailbox,
                "job": ray.put((*job, resume)),
                "checkpoint_seconds": rows.settings.checkpoint_seconds,
            }
            arguments = (_train, config, share, name, rows.settings.workers)
            run = supervisor.supervise.remote("train_runs.run_trainer", *arguments)
            try:
                while True:
                    over = ray.wait([run], timeout=0)[0]
                    for event in ray.get(mailbox.pop_events.remote(1.0)):
                        if event.kind == "step":
                            progress.advance_to(event.value)
                        elif event.kind == "checkpoint":
                            store.write(saved, event.value)
                            failures = 0
                        elif event.kind == "model":
                            for file, content in event.value.items():
                                store.write(f"{prefix}/{file}", content)
                            store.write_json(f"{prefix}.json", store.file_sizes(prefix))
                            return store.delete(saved)
                    if over:
                        ray.get(run)
            except ray.exceptions.RayError as error:
                failures += 1
                cause = str(error).strip().splitlines()[-1]
                if failures == MOST_ERRORS:
                    raise SweepError(
                        f"The base stage of {checkpoint.name} keeps failing: {cause}"
                    ) from None
                log.warning("The base stage failed (%s), and resumes from its checkpoint.", cause)
            finally:
                ray.kill(supervisor)
                ray.kill(mailbox)
                free_placement_groups(name)


def _usable(checkpoint: bytes | None) -> np.ndarray | None:
    if checkpoint and not zipfile.is_zipfile(io.BytesIO(checkpoint)):
        log.warning("The base stage's checkpoint is damaged, so it starts again.")
        return None
    return np.frombuffer(checkpoint, dtype=np.uint8) if checkpoint else None


def _train(config: dict[str, Any]) -> None:
    from ray import train

    from budgetsweep.learners.engine import base_stage

    mailbox, context = config["mailbox"], train.get_context()
    prepare_process(mailbox, config["threads"])
    payload, fit, resume = ray.get(config["job"])
    engine = placed(mailbox, payload).engine
    if context.get_world_size() > 1:
        _join_group(context.get_world_rank(), context.get_world_size(), engine.device.type)
    base_stage.train_base(
        engine,
        fit,
        resume=None if resume is None else resume.tobytes(),
        checkpoint_seconds=config["checkpoint_seconds"],
        on_checkpoint=lambda raw: ray.get(mailbox.post.remote(Event("checkpoint", value=raw))),
        on_step=lambda step: mailbox.post.remote(Event("step", value=step)),
    )
    if context.get_world_rank() == 0:
        with tempfile.TemporaryDirectory() as folder:
            base_stage.save_model(engine, Path(folder))
            files = {file.name: file.read_bytes() for file in model_files(Path(folder))}
        ray.get(mailbox.post.remote(Event("model", value=files)))


def _join_group(rank: int, world: int, device: str) -> None:
    """A process group that listens on the node's Ray address alone, which is loopback locally."""
    import psutil
    from ray.train.collective import broadcast_from_rank_zero
    from torch import distributed

    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == host for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    listener = socket.create_server((host, 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener.getsockname() if listener else None)
    meeting = distributed.TCPStore(
        host, port, world, rank == 0, master_listen_fd=listener.detach() if listener else None
    )
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, store=meeting, rank=rank, world_size=world)
