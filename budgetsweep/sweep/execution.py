"""Getting missing fits trained and stored. Ray is started only when there are some."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from budgetsweep.config.schema import Config
from budgetsweep.sweep.cluster.connection import connected
from budgetsweep.sweep.cluster.messages import Event, Workload
from budgetsweep.sweep.cluster.shipping import Parcel
from budgetsweep.sweep.logbook import quieten
from budgetsweep.sweep.planner import Setup, Work
from budgetsweep.sweep.scoring import Submit, here
from budgetsweep.sweep.sizing import gpu_bytes
from budgetsweep.sweep.storage.store import Store
from budgetsweep.sweep.subjects import Subject
from budgetsweep.training.tokens import Tokens, tokenize

if TYPE_CHECKING:
    from budgetsweep.sweep.cluster.actors import Analysts
    from budgetsweep.sweep.cluster.pool import Pool
    from budgetsweep.sweep.cluster.resources import Card, Share

log = logging.getLogger(__name__)


class Execution:
    """What it starts is ended by `stack`."""

    def __init__(self, config: Config, store: Store, stack: ExitStack) -> None:
        self._config, self._store, self._stack = config, store, stack
        self._tokens: dict[tuple[str, str], Tokens] = {}
        self._loadable: set[Subject] = set()
        self._pool: Pool | None = None
        self._analysts: Analysts | None = None
        self._share: Share | None = None
        self.cut: dict[tuple[str, str], int] = {}

    @property
    def analyse(self) -> Submit:
        """On the analysis actors once there are any, and until then in this process."""
        return self._analysts.submit if self._analysts else here

    @cached_property
    def card(self) -> "Card | None":
        """The cluster's kind of GPU. Asking connects to the cluster."""
        self._stack.enter_context(connected(self._config.cluster.address))
        from budgetsweep.sweep.cluster.resources import find_card

        return find_card(self._config.cluster)

    def precision(self) -> str:
        """`auto` sticks to an output's first choice, or another machine would retrain it."""
        asked = self._config.training.precision
        if asked != "auto":
            return asked
        return self._store.manifest.get("precision") or (
            "bfloat16" if self.card and self.card.bfloat16 else "float32"
        )

    def check(self, work: list[Work]) -> None:
        """Find what would stop this work, before anything in the output changes."""
        for subject in dict.fromkeys(item.setup.subject for item in work):
            self._try_loading(subject)
        card = self.card
        from budgetsweep.sweep.cluster.base_training import check_room
        from budgetsweep.sweep.cluster.resources import worker_share

        kinds = {(item.setup, item.recipe.batch_size) for item in work}
        needed = max(gpu_bytes(setup, self._tokenised(setup), size) for setup, size in kinds)
        self._share = worker_share(self._config.cluster, card, needed)
        for base in filter(None, {item.setup.subject.base for item in work}):
            check_room(base, self._share, self._config.cluster.can_grow)

    def train(self, work: dict[str, Work], keep_states: bool = False) -> Iterator[list[Event]]:
        """Train these fits. Each is in the store by the time that its `done` event is yielded."""
        assert self._share, "check() comes first"
        from budgetsweep.sweep.cluster.actors import Analysts
        from budgetsweep.sweep.cluster.pool import Pool

        if not self._pool:
            self._pool = Pool(self._config, self._share, self._workload)
            self._stack.callback(self._pool.close)
            self._analysts = Analysts()
            self._stack.callback(self._analysts.close)
            log.info("Each worker gets %s.", self._share)
        for events in self._pool.run(work, keep_states):
            for event in events:
                if event.kind == "done":
                    self._store.write_fit(event.key, event.value)
            yield events

    def train_bases(self, work: list[Work]) -> None:
        """Before the pool starts, since its workers would hold the resources."""
        from budgetsweep.sweep.cluster.base_training import check_room, stored_base, train_base

        for setup in dict.fromkeys(item.setup for item in work):
            if (base := setup.subject.base) and self._share and not stored_base(base, self._store):
                share = check_room(base, self._share, can_grow=True)
                train_base(base, self._store, share, self._config.training.micro_batch)

    def release(self, studies: int) -> None:
        """End training, and give its CPUs to the analysis of this many studies."""
        if self._pool and self._analysts:
            self._pool.release()
            self._analysts.grow(studies)

    def _try_loading(self, subject: Subject) -> None:
        """Weights are mapped and not read, so this is quick."""
        if subject not in self._loadable:
            import transformers

            from budgetsweep.training.models import load_model

            quieten("transformers")
            transformers.logging.disable_progress_bar()
            load_model(subject.checkpoint.folder, (subject.base or subject).head)
            self._loadable.add(subject)

    def _tokenised(self, setup: Setup) -> Tokens:
        checkpoint, data = setup.subject.checkpoint, setup.data
        index = (data.text_digest, checkpoint.revision)
        if index not in self._tokens:
            self._tokens[index] = tokenize(data, checkpoint, setup.max_length)
        tokens, names = self._tokens[index], (data.name, checkpoint.name)
        if setup.visible is None and names not in self.cut:
            self.cut[names] = tokens.cut
            if tokens.cut:
                log.warning(
                    "%s: %s of %s items are cut at %d tokens for %s. The limit is "
                    "training.max_length, or the model's own.",
                    *(
                        data.name,
                        f"{tokens.cut:,}",
                        f"{len(data):,}",
                        tokens.lengths.max(),
                        names[1],
                    ),
                )
        return tokens

    def _workload(self, setup: Setup) -> Workload:
        subject = setup.subject
        parcel = Parcel.of(self._folder(subject), subject.revision)
        return Workload(parcel, subject.head, self._tokenised(setup), setup.layers, setup.precision)

    def _folder(self, subject: Subject) -> Path:
        from budgetsweep.sweep.cluster.base_training import stored_base

        folder = (
            stored_base(subject.base, self._store) if subject.base else subject.checkpoint.folder
        )
        assert folder, "train_bases() comes first"
        return folder
