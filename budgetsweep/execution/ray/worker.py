"""What a Ray Train worker does. It imports the training code late: its controller need not."""

import gc
import logging
import time
import traceback
from typing import Any

import numpy as np
import ray

from budgetsweep.execution.ray.mailbox import Outcome
from budgetsweep.execution.ray.messages import Event, ModelPayload, QueuedFit, StateShard
from budgetsweep.learners.engine import import_torch_and_transformers
from budgetsweep.learners.learner import Learner

log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.5
"""Fits that are shorter come several to a message."""


def run_fits(config: dict[str, Any]) -> None:
    """Do what the mailbox holds until it closes."""
    mailbox, name = config["mailbox"], config["worker"]
    prepare_process(mailbox, config["threads"])
    loaded, jobs = LoadedLearner(mailbox), ray.get(mailbox.take.remote(name))
    while jobs:
        outcomes, started = list[Outcome](), time.perf_counter()
        for job in jobs:
            try:
                outcomes.append(loaded.run(job))
            except Exception as error:
                traceback.print_exc()
                outcomes.append(cause := f"{type(error).__name__}: {error}")
                if "CUDA error" in cause:
                    ray.get(mailbox.finish.remote(name, outcomes + [cause] * len(jobs)))
                    raise  # only a new process can use the card again
                loaded = LoadedLearner(mailbox)
        most = int(_BATCH_SECONDS * len(jobs) / (time.perf_counter() - started)) + 1
        jobs = ray.get(mailbox.finish_and_take.remote(name, outcomes, most))


def prepare_process(mailbox: Any, threads: int) -> None:
    import_torch_and_transformers()
    gc.freeze()
    import torch

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            mailbox.post.remote(Event("notice", value=record.getMessage()))

    torch.set_num_threads(threads)
    logging.getLogger("budgetsweep").addHandler(Forward(logging.WARNING))


def placed(mailbox: Any, payload: ModelPayload) -> Any:
    """Its learner, with its files on this machine."""
    from budgetsweep.learners.engine.gpu import gpu_problem

    files = payload.files
    folder = files.unpack(lambda *chunk: ray.get(mailbox.read.remote(*chunk))) if files else None
    # A worker that was given no GPU can still see the machine's.
    device = "cuda" if ray.get_gpu_ids() else "cpu"
    if device == "cuda" and (cause := gpu_problem()):
        device = "cpu"
        log.warning("A worker has a GPU that torch cannot use, so it trains on the CPU: %s.", cause)
    payload.learner.set_location(folder, device)
    return payload.learner


class LoadedLearner:
    """Keeps one learner from fit to fit."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._learner: Learner | None = None

    def run(self, job: QueuedFit | StateShard) -> tuple[Any, dict[str, float]]:
        """The result for the driver, and the scores for Tune."""
        if self._learner is None or job.model != self._learner.key:
            self._learner = None
            gc.collect()
            [payload] = ray.get(ray.get(self._mailbox.payload.remote(job.model)))
            self._learner = placed(self._mailbox, payload)
        learner = self._learner
        if (frozen := learner.frozen_layers) and isinstance(job, StateShard):
            return frozen.compute(job.rows), {}
        if frozen and frozen.shared_states is None:
            shards = ray.get(ray.get(self._mailbox.states.remote(job.model)))
            frozen.shared_states = {key: own for shard in shards for key, own in shard.items()}
        assert isinstance(job, QueuedFit)
        [outputs] = learner.fit([job.fit])
        width = job.reference.shape[1] // learner.data.questions
        pair = outputs.held_logits[-1, job.tested], job.reference
        return outputs.to_bytes(), _scores(*(own.reshape(-1, width) for own in pair))


def _scores(logits: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """At the last epoch and uncalibrated. The analysis makes the choices on dev."""
    from budgetsweep.scoring import metrics
    from budgetsweep.scoring.calibration import log_softmax

    return {
        "accuracy": float(metrics.accuracy(reference, logits).mean()),
        "kl_nats": float(
            metrics.kl_nats(metrics.label_shares(reference), log_softmax(logits)).mean()
        ),
    }
