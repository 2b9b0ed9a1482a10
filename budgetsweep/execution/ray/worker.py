"""What a Ray Train worker does. It imports the training code late: its controller need not."""

import gc
import logging
import traceback
from typing import TYPE_CHECKING, Any

import numpy as np
import ray

from budgetsweep.execution.events import Event
from budgetsweep.execution.importing import import_models
from budgetsweep.execution.ray.messages import ModelPayload, QueuedFit, StateShard

if TYPE_CHECKING:
    from budgetsweep.training.engine import Engine

log = logging.getLogger(__name__)


def run_fits(config: dict[str, Any]) -> None:
    """Do what the mailbox holds until it closes."""
    mailbox, name = config["mailbox"], config["worker"]
    prepare_process(mailbox, config["threads"])
    engines = EngineCache(mailbox)
    next_job = mailbox.take.remote(name)
    while job := ray.get(next_job):
        try:
            result = engines.run(job)
        except Exception as error:
            traceback.print_exc()
            ray.get(mailbox.fail.remote(name, f"{type(error).__name__}: {error}"))
            if "CUDA error" in str(error):
                raise  # only a new process can use the card again
            engines, next_job = EngineCache(mailbox), mailbox.take.remote(name)
        else:
            next_job = mailbox.finish_and_take.remote(name, *result)


def prepare_process(mailbox: Any, threads: int) -> None:
    import_models()
    gc.freeze()
    import torch
    import transformers

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            mailbox.post.remote(Event("notice", value=record.getMessage()))

    torch.set_num_threads(threads)
    transformers.logging.disable_progress_bar()
    logging.getLogger("budgetsweep").addHandler(Forward(logging.WARNING))


def build_engine(mailbox: Any, payload: ModelPayload, whole_vocabulary: bool = False) -> "Engine":
    from budgetsweep.training.cards import why_unusable
    from budgetsweep.training.engine import Engine

    folder = payload.files.unpack(lambda *chunk: ray.get(mailbox.read.remote(*chunk)))
    # A worker that was given no GPU can still see the machine's.
    device = "cuda" if ray.get_gpu_ids() else "cpu"
    if device == "cuda" and (cause := why_unusable()):
        device = "cpu"
        log.warning("A worker has a GPU that torch cannot use, so it trains on the CPU: %s.", cause)
    arguments = payload.head, payload.tokens, payload.layers, device, payload.precision
    return Engine(folder, *arguments, whole_vocabulary=whole_vocabulary)


class EngineCache:
    """Keeps one model's engine loaded."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._engine: Engine | None = None
        self._loaded, self._asked_for_states = "", False

    def run(self, job: QueuedFit | StateShard) -> tuple[Any, dict[str, float]]:
        """The result for the driver, and the scores for Tune."""
        if self._engine is None or job.model != self._loaded:
            self._engine, self._asked_for_states = None, False
            gc.collect()
            [payload] = ray.get(ray.get(self._mailbox.payload.remote(job.model)))
            self._engine, self._loaded = build_engine(self._mailbox, payload), job.model
        if isinstance(job, StateShard):
            return self._engine.frozen_states(job.rows), {}
        if not self._asked_for_states:
            if shards := ray.get(ray.get(self._mailbox.states.remote(job.model))):
                self._engine.network.use_states(shards)
            self._asked_for_states = True
        outputs = self._engine.fit(job.fit)
        return outputs.to_bytes(), _scores(outputs.held_logits[-1, job.tested], job.reference)


def _scores(logits: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """At the last epoch and uncalibrated. The analysis makes the choices on dev."""
    from budgetsweep.analysis import metrics
    from budgetsweep.analysis.calibration import log_softmax

    return {
        "accuracy": float(metrics.correct(logits.argmax(axis=1), reference).mean()),
        "kl_nats": float(metrics.kl_nats(metrics.shares(reference), log_softmax(logits)).mean()),
    }
