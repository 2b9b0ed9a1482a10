"""What a Ray Train worker does. It imports the training code late: its controller need not."""

import gc
import logging
import threading
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import ray

from budgetsweep.execution.events import Event
from budgetsweep.execution.ray.messages import HEARTBEAT_SECONDS, ModelPayload, QueuedFit
from budgetsweep.training.fits import Fit

if TYPE_CHECKING:
    from budgetsweep.training.engine import Engine

log = logging.getLogger(__name__)


def run_fits(config: dict[str, Any]) -> None:
    """Take tasks from the dispatcher until it closes."""
    dispatcher, name = config["dispatcher"], f"{config['trial']}/{uuid.uuid4().hex[:8]}"
    prepare_process(dispatcher, config["threads"])
    bench = EngineCache(dispatcher)
    with _heartbeats(dispatcher, name):
        while task := ray.get(dispatcher.take.remote(name, bench.loaded)):
            try:
                result = bench.run(task)
            except Exception as error:
                traceback.print_exc()
                ray.get(dispatcher.fail.remote(name, f"{type(error).__name__}: {error}"))
                if "CUDA error" in str(error):
                    raise  # only a new process can use the card again
                bench = EngineCache(dispatcher)
            else:
                ray.get(dispatcher.finish.remote(name, result))


def prepare_process(dispatcher: Any, threads: int) -> None:
    import torch
    import transformers

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            dispatcher.post.remote(Event("notice", value=record.getMessage()))

    torch.set_num_threads(threads)
    transformers.logging.disable_progress_bar()
    logging.getLogger("budgetsweep").addHandler(Forward(logging.WARNING))


def build_engine(
    dispatcher: Any, workload: ModelPayload, whole_vocabulary: bool = False
) -> "Engine":
    from budgetsweep.training.cards import why_unusable
    from budgetsweep.training.engine import Engine

    folder = workload.parcel.unpack(lambda *chunk: ray.get(dispatcher.read.remote(*chunk)))
    # A worker that was given no GPU can still see the machine's.
    device = "cuda" if ray.get_gpu_ids() else "cpu"
    if device == "cuda" and (cause := why_unusable()):
        device = "cpu"
        log.warning("A worker has a GPU that torch cannot use, so it trains on the CPU: %s.", cause)
    arguments = workload.head, workload.tokens, workload.layers, device, workload.precision
    return Engine(folder, *arguments, whole_vocabulary=whole_vocabulary)


class EngineCache:
    """Keeps one workload's engine loaded."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._engine: Engine | None = None
        self._asked_for_states = False
        self.loaded: str | None = None

    def run(self, task: QueuedFit) -> Any:
        if self._engine is None or task.workload != self.loaded:
            self._engine, self._asked_for_states = None, False
            gc.collect()
            [workload] = ray.get(ray.get(self._dispatcher.workload.remote(task.workload)))
            self._engine, self.loaded = build_engine(self._dispatcher, workload), task.workload
        if not isinstance(task.work, Fit):
            return self._engine.frozen_states(task.work)
        if not self._asked_for_states:
            if shards := ray.get(ray.get(self._dispatcher.states.remote(task.workload))):
                self._engine.network.use_states(shards)
            self._asked_for_states = True
        return self._engine.fit(task.work).to_bytes()


@contextmanager
def _heartbeats(dispatcher: Any, name: str) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            dispatcher.heartbeat.remote(name)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
