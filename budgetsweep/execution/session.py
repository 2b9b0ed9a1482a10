"""A session trains fits and stores their logits, and starts Ray only when it needs to."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from budgetsweep.config.schema import Config
from budgetsweep.errors import SweepError
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.ray.connection import connect_to_ray
from budgetsweep.execution.ray.messages import Event
from budgetsweep.learners.engine import import_torch_and_transformers
from budgetsweep.learners.hardware import cpu_has_bfloat16
from budgetsweep.learners.learner import Learner
from budgetsweep.store.run_log import remove_terminal_handlers
from budgetsweep.store.store import Store

if TYPE_CHECKING:
    from budgetsweep.execution.ray.cluster import ClusterTraining

log = logging.getLogger(__name__)

Submit = Callable[..., Future[Any]]
"""Calls a function with arguments, on an analysis actor or in this process."""


def call_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Call a function in this process. This is the `Submit` for when Ray has not been started.

    An error of the function is raised here, and not kept in the future.

    Args:
        function: What to call.
        *arguments: Its arguments.

    Returns:
        A future that already has the result.
    """
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


class Session:
    """A session trains fits for one run, on Ray or in this process, and writes them to the store.

    Args:
        config: The settings for training and for the cluster.
        store: The output that gets each fit's logits.
        stack: Ends all that the session has started, when it closes.
        inline: Whether to train in this process, without Ray.

    Attributes:
        checked_learners: The learners that `check` has found to load.
        submit_analysis: Runs a function on the analysis actors once there are any, and until
            then in this process.

    Examples:
        >>> import budgetsweep as bs
        >>> from budgetsweep.budgets.purchases import Purchase
        >>> from budgetsweep.data.splits import Role
        >>> from budgetsweep.learners.fits import Recipe
        >>> from budgetsweep.learners.tfidf import TfIdf
        >>> import numpy as np
        >>> data = bs.load("pilot.csv")
        >>> roles = np.where(np.arange(len(data)) < 240, Role.TRAIN, Role.TEST)
        >>> gold = data.counts.argmax(axis=1)
        >>> purchase = Purchase(data.counts, roles, gold, np.zeros(len(data), dtype=bool))
        >>> fit = PlannedFit(TfIdf(data), Recipe(), "TF-IDF", 0, purchase, "majority")
        >>> config = bs.Config(data="pilot.csv", models="encoder", sweep={"k": 1})
        >>> with ExitStack() as stack:
        ...     session = Session(config, Store("out"), stack, inline=True)
        ...     for events in session.fit({"first": fit}):
        ...         print([(event.kind, event.key) for event in events])
        [('done', 'first')]
    """

    def __init__(
        self, config: Config, store: Store, stack: ExitStack, inline: bool = False
    ) -> None:
        self._config = config
        self._store = store
        self._stack = stack
        self._inline = inline
        self.checked_learners: set[Learner] = set()
        self.submit_analysis: Submit = call_now

    def choose_precision(self) -> str:
        """Resolve `training.precision`, which for `auto` may start Ray to look at its GPU.

        `auto` sticks to an output's first choice, or another machine would train it all again. For
        a new output it is bfloat16 if the cluster's GPU has that or, without a GPU, if Ray is local
        and this CPU has it. Otherwise, and for a session that trains in this process, it is
        float32.

        Returns:
            "float32" or "bfloat16".
        """
        requested = self._config.training.precision
        if requested != "auto" or self._inline or "precision" in self._store.manifest:
            return self._store.resolve_precision(requested)
        gpu = self._start_cluster(meanwhile=import_torch_and_transformers).gpu
        # Another cluster's nodes may lack it, and would then be many times slower.
        cpus_have_bfloat16 = self._config.cluster.address == "local" and cpu_has_bfloat16()
        has_bfloat16 = gpu.bfloat16 if gpu else cpus_have_bfloat16
        return "bfloat16" if has_bfloat16 else "float32"

    def check(self, fits: Iterable[PlannedFit]) -> None:
        """Raise now whatever would stop these fits, and size Ray's workers for them.

        It starts Ray unless the session is inline, and changes no file of the output.

        Args:
            fits: The fits that are going to be trained.

        Raises:
            InputError: If a model cannot be loaded, or no node has room for a worker.
            SweepError: If the session is inline (it trains in this process) and a fit needs a base
                stage, which is a long fine-tune on other data that it starts from.
        """
        distinct_fits = {(fit.learner, fit.recipe): fit for fit in fits}.values()
        if self._inline:
            self._check_learners(distinct_fits)
            if any(fit.base for fit in distinct_fits):
                raise SweepError("A base stage is trained on Ray, so it cannot run inline.")
        else:
            cluster = self._start_cluster(meanwhile=lambda: self._check_learners(distinct_fits))
            cluster.size_workers_for(distinct_fits)

    def fit(
        self, fits: Mapping[str, PlannedFit], more_to_come: bool = False
    ) -> Iterator[list[Event]]:
        """Train fits, and write each one's logits to the store.

        A fit is one training of a model. Nothing happens until the iterator is read.

        Args:
            fits: The fits, by the keys that they are to be stored under.
            more_to_come: Whether the cluster should keep the models and the output of their
                frozen layers for a later call.

        Yields:
            A list of the events since the last yield, such as "started", "done" and "failed". It
            may be empty. A fit is in the store before its "done" event is yielded.

        Raises:
            InputError: If a model cannot be loaded, or no node has room for a worker.
            SweepError: If Ray or its workers fail as a whole. On Ray, one fit's failure is only an
                event.
        """
        if not fits:
            return
        self.check(fits.values())
        if self._inline:
            event_batches = self._fit_inline(fits)
        else:
            event_batches = self._cluster.fit(fits, more_to_come)
            self.submit_analysis = self._cluster.analysts.submit
        for events in event_batches:
            for event in events:
                if event.kind == "done":
                    self._store.write_fit(event.key, event.value)
            yield events

    def release_workers(self, studies: int) -> None:
        """End training on Ray, if there was any, and give its CPUs to the analysis.

        Args:
            studies: How many pairs of a dataset and a model there are to analyse. Each gets an
                analysis actor, as far as the CPUs allow.
        """
        if self.submit_analysis is not call_now:
            self._cluster.release_workers(studies)

    def _check_learners(self, fits: Iterable[PlannedFit]) -> None:
        """Check that these fits' models load, and add their learners to `checked_learners`.

        Those that are in it already are skipped. It also imports torch and transformers, keeps the
        latter's log off the terminal, and tokenises the texts.

        Args:
            fits: The planned trainings. For one that starts from a fine-tune on other data (a base
                stage), the model that the stage starts from is checked.

        Raises:
            InputError: If a model cannot be loaded.
        """
        import_torch_and_transformers()
        remove_terminal_handlers("transformers")
        for fit in fits:
            if fit.learner not in self.checked_learners:
                # A learner with a base stage has no checkpoint until that stage has been trained.
                first_learner = fit.base.make_learner() if fit.base else fit.learner
                first_learner.check_loadable()
                fit.learner.memory_bytes(fit.recipe)  # This tokenises the texts while Ray starts.
                self.checked_learners.add(fit.learner)

    def _fit_inline(self, fits: Mapping[str, PlannedFit]) -> Iterator[list[Event]]:
        """Train fits in this process, one learner's after another's, without storing them.

        Args:
            fits: The planned trainings, by key.

        Yields:
            For each fit, a list of one "done" event with its key and its logits as bytes.
        """
        micro_batch = self._config.training.micro_batch
        for learner in dict.fromkeys(fit.learner for fit in fits.values()):
            keys = [key for key, fit in fits.items() if fit.learner is learner]
            learner_fits = (fits[key].make_fit(micro_batch) for key in keys)
            for key, logits in zip(keys, learner.fit(learner_fits), strict=True):
                yield [Event("done", key, logits.to_bytes())]

    def _start_cluster(self, meanwhile: Callable[[], None]) -> "ClusterTraining":
        """Start or join Ray if that has not been done, and do other work during the wait.

        Args:
            meanwhile: A function that is run in a thread, even if Ray is up. It is waited for, and
                its error is raised here.

        Returns:
            The session's object that trains on Ray.
        """
        # This module reads HOME on import, and HOME points elsewhere while Ray starts.
        import_module("huggingface_hub.constants")
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(meanwhile)
            cluster = self._cluster
        work.result()
        return cluster

    @cached_property
    def _cluster(self) -> "ClusterTraining":
        """The object that trains on Ray. Its first use starts Ray, or joins a cluster."""
        self._stack.enter_context(connect_to_ray(self._config.cluster.address, self._config.name))
        from budgetsweep.execution.ray.cluster import ClusterTraining

        return ClusterTraining(self._config, self._store, self._stack)
