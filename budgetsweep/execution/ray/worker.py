"""A Ray Train worker runs this code, which takes jobs from the mailbox and does them.

The training code is imported late, since the worker's controller loads this module too.
"""

import gc
import logging
import time
import traceback
from typing import Any

import numpy as np
import ray

from budgetsweep.execution.ray.mailbox import Outcome
from budgetsweep.execution.ray.messages import Event, ModelPayload, QueuedFit, Stage, StateShard
from budgetsweep.learners.engine import import_torch_and_transformers
from budgetsweep.learners.learner import Learner

log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.5
"""Fits that are shorter than this come several to a message."""


def run_fits(config: dict[str, Any]) -> None:
    """Take jobs from the mailbox and do them, until it closes. This is a worker's main loop.

    The mailbox is the Ray actor that queues jobs: fits to train, and rows to run frozen layers
    over. A job's error is printed and reported as its outcome. Only a CUDA error is also raised,
    which ends the worker.

    Args:
        config: Has "mailbox" (the actor), "worker" (this worker's name) and "threads" (for torch).
    """
    mailbox = config["mailbox"]
    worker = config["worker"]
    mailbox.post_event.remote(Event("stage", value=Stage.TORCH))
    prepare_worker_process(mailbox, config["threads"])
    runner = JobRunner(mailbox)
    jobs = ray.get(mailbox.take_jobs.remote(worker))
    while jobs:
        outcomes: list[Outcome] = []
        start_time = time.perf_counter()
        for job in jobs:
            try:
                outcomes.append(runner.run(job))
            except Exception as error:
                traceback.print_exc()
                cause = f"{type(error).__name__}: {error}"
                outcomes.append(cause)
                if "CUDA error" in cause:
                    ray.get(mailbox.finish_jobs.remote(worker, outcomes + [cause] * len(jobs)))
                    raise  # Only a new process can use the GPU again.
                runner = JobRunner(mailbox)
        max_jobs = int(_BATCH_SECONDS * len(jobs) / (time.perf_counter() - start_time)) + 1
        jobs = ray.get(mailbox.finish_and_take_jobs.remote(worker, outcomes, max_jobs))


def prepare_worker_process(mailbox: Any, threads: int) -> None:
    """Import torch, set its thread count, and forward this package's warnings to the driver.

    Args:
        mailbox: The `Mailbox` actor, which passes the warnings on.
        threads: The number of threads that torch may use.
    """
    import_torch_and_transformers()
    gc.freeze()
    import torch

    class MailboxHandler(logging.Handler):
        """A log handler that sends messages to the driver."""

        def emit(self, record: logging.LogRecord) -> None:
            """Send a log record's message to the driver as a "notice" event, without waiting."""
            mailbox.post_event.remote(Event("notice", value=record.getMessage()))

    torch.set_num_threads(threads)
    logging.getLogger("budgetsweep").addHandler(MailboxHandler(logging.WARNING))


def set_up_learner(mailbox: Any, payload: ModelPayload) -> Any:
    """Make a learner from the driver ready to train here: fetch its files, and choose its device.

    Args:
        mailbox: The `Mailbox` actor, through which files come from the driver's disk.
        payload: The learner, and the listing of its files.

    Returns:
        The payload's own learner, changed in place. It uses a GPU if Ray gave this worker one and
        torch can use it. If torch cannot, a warning is logged and it uses the CPU.
    """
    from budgetsweep.learners.engine.gpu import gpu_problem

    folder = None
    if payload.files:
        folder = payload.files.ensure_local_copy(
            lambda path, offset: ray.get(mailbox.read_file_chunk.remote(path, offset))
        )
    # A worker that was given no GPU can still see the machine's.
    device = "cuda" if ray.get_gpu_ids() else "cpu"
    if device == "cuda" and (cause := gpu_problem()):
        device = "cpu"
        log.warning("A worker has a GPU that torch cannot use, so it trains on the CPU: %s.", cause)
    payload.learner.set_location(folder, device)
    return payload.learner


class JobRunner:
    """A runner does a worker's jobs, and keeps the last job's learner loaded for the next.

    Args:
        mailbox: The `Mailbox` actor, which has the learners and their frozen states.
    """

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._learner: Learner | None = None

    def run(self, job: QueuedFit | StateShard) -> tuple[Any, dict[str, float]]:
        """Train a fit, or run a model's frozen layers over some rows (a shard).

        Args:
            job: What to do.

        Returns:
            The result for the driver, and the scores for Tune. For a fit, those are its logits as
            bytes, and its last epoch's `accuracy` and `kl_nats` on the test items. For a shard,
            they are the layers' output and an empty dict.
        """
        if isinstance(job, StateShard):
            self._mailbox.post_event.remote(Event("stage", value=Stage.FROZEN_LAYERS))
        learner = self._load_learner(job.learner_key)
        layers = learner.frozen_layers
        if layers and isinstance(job, StateShard):
            return layers.compute(job.rows), {}
        if layers and layers.shared_states is None:
            shards = ray.get(ray.get(self._mailbox.get_states.remote(job.learner_key)))
            layers.shared_states = {key: state for shard in shards for key, state in shard.items()}
        assert isinstance(job, QueuedFit)
        [logits] = learner.fit([job.fit])
        options = job.test_counts.shape[1] // learner.data.questions
        test_logits = logits.held_logits[-1, job.is_test_row].reshape(-1, options)
        test_counts = job.test_counts.reshape(-1, options)
        return logits.to_bytes(), _score_for_tune(test_logits, test_counts)

    def _load_learner(self, key: str) -> Learner:
        """Return the learner with this key, fetched from the driver unless it is loaded.

        Only one is kept, so another that is loaded is freed first.
        """
        if self._learner is None or key != self._learner.key:
            self._learner = None
            gc.collect()
            [payload] = ray.get(ray.get(self._mailbox.get_payload.remote(key)))
            self._learner = set_up_learner(self._mailbox, payload)
        return self._learner


def _score_for_tune(logits: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """Score a fit's logits against people's labels, for Tune to show.

    The scores are uncalibrated. The analysis later chooses the epoch and the temperature on the dev
    items.

    Args:
        logits: Items × classes: the predictions for the test items.
        counts: Items × classes: their human labels.

    Returns:
        The means over the items, as "accuracy" (from 0 to 1) and "kl_nats" (the KL divergence).
    """
    from budgetsweep.scoring import metrics
    from budgetsweep.scoring.calibration import log_softmax

    accuracy = metrics.accuracy(counts, logits)
    kl_nats = metrics.kl_nats(metrics.label_shares(counts), log_softmax(logits))
    return {"accuracy": float(accuracy.mean()), "kl_nats": float(kl_nats.mean())}
