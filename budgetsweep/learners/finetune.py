"""The fine-tune: a Hugging Face model, with its top layers or all of them trained."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil

from budgetsweep.hashing import digest
from budgetsweep.learners import sizing
from budgetsweep.learners.checkpoints import Checkpoint, Head
from budgetsweep.learners.engine.tokens import Tokens, tokenize
from budgetsweep.learners.fits import ALGORITHM, Fit, FitLogits, Recipe
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import ChooseEpoch, Learner

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

log = logging.getLogger(__name__)


@dataclass(eq=False)
class FineTune(Learner):
    """What is loaded once for many fits, each of which brings its recipe."""

    checkpoint: Checkpoint
    head: Head
    layers: int | str = "all"
    max_length: int = 256
    precision: str = "float32"
    device: str | None = None
    """By default a GPU, if there is one."""
    whole_vocabulary: bool = False
    """A model that is to be saved keeps the words that its data lacks."""
    _has_states: bool = field(default=False, init=False)

    is_calibrated = False

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @cached_property
    def key(self) -> str:
        checkpoint, head = self.checkpoint, self.head
        model = (checkpoint.revision, head.fresh, head.outputs, self.layers, self.precision)
        version = checkpoint.training_version(head)
        return digest(ALGORITHM, self.data.text_digest, self.max_length, model, *version)

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        return (self._with_states().fit(fit) for fit in fits)

    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        from budgetsweep.learners.engine.saving import fit_keeping_best, save_calibrated

        engine = replace(self, whole_vocabulary=True)._with_states()
        logits = fit_keeping_best(engine, fit, lambda so_far: choose(so_far).epoch)
        save_calibrated(engine, folder, choose(logits).temperature)
        return logits

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self.data, self.checkpoint, self.max_length)

    @cached_property
    def engine(self) -> "Engine":
        from budgetsweep.learners.engine.engine import Engine

        what = self.checkpoint.folder, self.head, self.tokens, self.layers
        return Engine(*what, self.device, self.precision, whole_vocabulary=self.whole_vocabulary)

    @cached_property
    def frozen(self) -> FrozenLayers | None:
        if self.layers == "all":
            return None
        identity = self.checkpoint.revision, self.max_length, self.precision, self.layers
        return FrozenLayers(self.data, self.name, identity, self._run_frozen, self.state_bytes)

    def state_bytes(self) -> float:
        return sizing.state_bytes(self)

    @property
    def folder(self) -> Path:
        return self.checkpoint.folder

    def place(self, folder: Path | None, device: str | None = None) -> None:
        self.checkpoint = replace(self.checkpoint, folder=folder or self.folder)
        self.device = device

    def check(self) -> None:
        """Weights are mapped and not read, so this is quick."""
        from budgetsweep.learners.engine.models import load_model

        load_model(self.folder, self.head)

    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        return sizing.memory_bytes(self, recipe.batch_size)

    def _run_frozen(self, rows: np.ndarray) -> list[np.ndarray]:
        return self.engine.frozen_states(rows)

    def _with_states(self) -> "Engine":
        if (frozen := self.frozen) and not self._has_states:
            self._has_states = True
            if frozen.given is None and self.state_bytes() > psutil.virtual_memory().available / 2:
                log.warning("The frozen layers' output would fill the memory, so it is not kept.")
            elif states := frozen.read(np.arange(len(self.data))):
                self.engine.network.use_states(states)
        return self.engine
