"""The fine-tune: a Hugging Face model, with its top layers or all of them trained."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.learners import sizing
from budgetsweep.learners.checkpoints import Checkpoint, Head
from budgetsweep.learners.defaults import MAX_LENGTH, PROBES_SHARE, default_recipe
from budgetsweep.learners.engine.tokens import Tokens, tokenize
from budgetsweep.learners.fits import ALGORITHM, Fit, FitLogits, Recipe, Start
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.learner import ChooseEpoch, Learner
from budgetsweep.learners.lengths import Ends
from budgetsweep.learners.probe import FixedProbe

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

log = logging.getLogger(__name__)


@dataclass(eq=False)
class FineTune(Learner):
    """What is loaded once for many fits, each of which brings its recipe."""

    checkpoint: Checkpoint
    head: Head
    layers: int | str = "all"
    max_length: int = MAX_LENGTH
    precision: str = "float32"
    start: Start | None = None
    device: str | None = None
    """By default a GPU, if there is one."""
    whole_vocabulary: bool = False
    """A model that is to be saved keeps the words that its data lacks."""
    _has_states: bool = field(default=False, init=False)

    is_calibrated = False

    def __post_init__(self) -> None:
        if self.start and self.start.layer and isinstance(self.layers, int):
            self.start = replace(self.start, layer=max(self.start.layer, self.layers))

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @cached_property
    def key(self) -> str:
        checkpoint, head = self.checkpoint, self.head
        model = (checkpoint.revision, head.fresh, head.outputs, self.layers, self.precision)
        version: tuple[object, ...] = (
            *checkpoint.training_version(head),
            *([vars(self.start)] if self.start else ()),
        )
        version += ("tags",) * head.multi_label
        return digest(ALGORITHM, self.data.text_digest, self.max_length, model, *version)

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        return (self._with_states().fit(fit) for fit in self._started(fits))

    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        from budgetsweep.learners.engine.saving import fit_keeping_best, save_calibrated

        if not self.whole_vocabulary:
            return replace(self, whole_vocabulary=True).save(fit, folder, choose)
        [fit], engine = self._started([fit]), self._with_states()
        logits = fit_keeping_best(engine, fit, lambda so_far: choose(so_far).epoch)
        save_calibrated(
            engine, folder, choose(logits).temperature, self.start.ends if self.start else None
        )
        return logits

    @cached_property
    def probe(self) -> FixedProbe:
        """On what the last layer gets from the untrained model. Each fit solves its own."""
        engine, rows = self._with_states(), np.arange(len(self.data))
        return FixedProbe(self.data, engine.head_inputs(rows))

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self._read, self.checkpoint, self.max_length)

    @property
    def cut_items(self) -> int:
        pairs = zip(
            *(zip(*own.texts.values(), strict=True) for own in (self.data, self._read)), strict=True
        )
        return max(self.tokens.cut, sum(whole != read for whole, read in pairs))

    @cached_property
    def _read(self) -> Annotations:
        return keep_text_ends(self.data, self.start.ends if self.start else None)

    @cached_property
    def engine(self) -> "Engine":
        from budgetsweep.learners.engine.engine import Engine

        what = self.checkpoint.folder, self.head, self.tokens, self.layers
        return Engine(*what, self.device, self.precision, True, self.whole_vocabulary, self.start)

    @cached_property
    def frozen(self) -> FrozenLayers | None:
        if self.layers == "all":
            return None
        identity: tuple[object, ...] = (
            self.checkpoint.revision,
            self.max_length,
            self.precision,
            self.layers,
        )
        identity += (self.start.layer,) if self.start and self.start.layer else ()
        return FrozenLayers(self._read, self.name, identity, self._run_frozen, self.state_bytes)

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

        load_model(self.folder, self.head, self.start)

    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        return sizing.memory_bytes(self, recipe.batch_size)

    def _started(self, fits: Iterable[Fit]) -> Iterable[Fit]:
        if not self.start:
            return fits
        options, share = len(self.data.choices) or 1, PROBES_SHARE
        return (
            replace(
                fit,
                start=own.as_head(options),
                targets=((1 - share) * fit.targets + share * np.exp(own.held_out)).astype(
                    np.float32
                ),
            )
            for fit, own in self.probe.solve(fits)
        )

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


def default_fine_tune(
    data: Annotations, checkpoint: Checkpoint, layer: int | None = None, ends: Ends | None = None
) -> tuple[FineTune, Recipe]:
    """The model that an order is for, as this machine trains it."""
    from budgetsweep.learners.engine.cards import has_usable_card

    if checkpoint.is_t5:
        raise InputError(
            f"{checkpoint.name} cannot be saved as a classifier that `transformers` loads. Ask "
            "`advise` again with another --model, or with none."
        )
    start = Start((layer or checkpoint.usual_layer) if checkpoint.saves_mean else None, ends)
    recipe = default_recipe(checkpoint.width, gpu := has_usable_card())
    depth, layers = start.layer or checkpoint.depth or 0, recipe.layers
    if isinstance(layers, int) and (layers > depth or checkpoint.config["model_type"] == "albert"):
        recipe = replace(recipe, layers="all")
    head = Head.new(data)
    precision = "bfloat16" if gpu else "float32"
    return FineTune(data, checkpoint, head, recipe.layers, MAX_LENGTH, precision, start), recipe
