"""Getting fits trained and stored. Ray is started only when there are some."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.dataset_models import DatasetModel
from budgetsweep.execution.events import Event
from budgetsweep.execution.importing import import_models
from budgetsweep.execution.planned import ModelSetup, PlannedFit
from budgetsweep.execution.ray.connection import connected
from budgetsweep.execution.submitting import Submit, call_now
from budgetsweep.store.logbook import quieten
from budgetsweep.store.store import Store
from budgetsweep.training.tokens import Tokens, tokenize

if TYPE_CHECKING:
    from budgetsweep.execution.ray.cluster import ClusterTraining

log = logging.getLogger(__name__)


class Session:
    """What it starts is ended by `stack`. With `inline`, fits run in this process."""

    def __init__(
        self, config: Config, store: Store, stack: ExitStack, inline: bool = False
    ) -> None:
        self._config, self._store, self._stack, self._inline = config, store, stack, inline
        self._tokens: dict[tuple[str, str], Tokens] = {}
        self._loadable: set[DatasetModel] = set()
        self.cut: dict[tuple[str, str], int] = {}
        """Dataset and model → items over the length limit."""
        self.analyse: Submit = call_now
        """On the analysis actors once there are any, and until then in this process."""

    def precision(self) -> str:
        """`auto` sticks to an output's first choice, or another machine would retrain it."""
        asked = self._config.training.precision
        if asked != "auto" or self._inline or "precision" in self._store.manifest:
            return self._store.precision(asked)
        gpu = self._start_cluster(meanwhile=import_models).gpu
        return "bfloat16" if gpu and gpu.bfloat16 else "float32"

    def check(self, fits: Iterable[PlannedFit]) -> None:
        """Raise what would stop these fits, and make room for them. It changes no file."""
        kinds = dict.fromkeys((fit.setup, fit.recipe.batch_size) for fit in fits)

        def read_models() -> None:
            import_models()
            for setup, _ in kinds:
                self._try_loading(setup.subject)
                self._tokenised(setup)

        if not self._inline:
            return self._start_cluster(meanwhile=read_models).expect(kinds)
        read_models()
        if any(setup.subject.base for setup, _ in kinds):
            raise SweepError("A base stage is trained on Ray, so it cannot run inline.")

    def fit(
        self, fits: Mapping[str, PlannedFit], more_to_come: bool = False
    ) -> Iterator[list[Event]]:
        """Train these, by key. Each is in the store before its `done` event is yielded."""
        if not fits:
            return
        self.check(fits.values())
        if self._inline:
            from budgetsweep.execution.inline import run_inline

            heard = run_inline(fits, self._tokenised, self._config.training.micro_batch)
        else:
            heard = self._cluster.fit(fits, more_to_come)
            self.analyse = self._cluster.analysts.submit
        for events in heard:
            for event in events:
                if event.kind == "done":
                    self._store.write_fit(event.key, event.value)
            yield events

    def release(self, studies: int) -> None:
        """End training, and give its CPUs to the analysis of this many studies."""
        if self.analyse is not call_now:
            self._cluster.release(studies)

    def _start_cluster(self, meanwhile: Callable[[], None]) -> "ClusterTraining":
        """Starting Ray is mostly waiting, so other work goes on beside it."""
        import_module("huggingface_hub.constants")  # it reads HOME, which Ray starts without
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(meanwhile)
            cluster = self._cluster
        work.result()
        return cluster

    @cached_property
    def _cluster(self) -> "ClusterTraining":
        self._stack.enter_context(connected(self._config.cluster.address))
        from budgetsweep.execution.ray.cluster import ClusterTraining

        return ClusterTraining(self._config, self._store, self._stack, self._tokenised)

    def _try_loading(self, subject: DatasetModel) -> None:
        """Weights are mapped and not read, so this is quick."""
        if subject not in self._loadable:
            import transformers

            from budgetsweep.training.models import load_model

            quieten("transformers")
            transformers.logging.disable_progress_bar()
            load_model(subject.checkpoint.folder, (subject.base or subject).head)
            self._loadable.add(subject)

    def _tokenised(self, setup: ModelSetup) -> Tokens:
        checkpoint, data = setup.subject.checkpoint, setup.data
        index = (data.text_digest, checkpoint.revision)
        if index not in self._tokens:
            self._tokens[index] = tokenize(data, checkpoint, setup.max_length)
        tokens, names = self._tokens[index], (data.name, checkpoint.name)
        if setup.visible is None and names not in self.cut:
            self.cut[names] = tokens.cut
            if tokens.cut:
                log.warning(
                    f"{data.name}: {tokens.cut:,} of {len(data):,} items are cut at "
                    f"{tokens.lengths.max()} tokens for {checkpoint.name}. The limit is "
                    "training.max_length, or the model's own."
                )
        return tokens
