"""The fine-tune: a Hugging Face model, with its top layers or all of them trained."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import psutil

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import keep_text_ends
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.defaults import MAX_LENGTH, PROBE_TARGET_SHARE
from budgetsweep.learners.engine.tokens import Tokens, tokenize
from budgetsweep.learners.fits import ALGORITHM_VERSION, Fit, FitLogits, Recipe
from budgetsweep.learners.frozen import FrozenLayers
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import CHECKPOINT_INIT, Initialization
from budgetsweep.learners.learner import ChooseEpoch, Learner
from budgetsweep.learners.probe import FixedProbe
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.learners.sizing import FineTuneSize
from budgetsweep.scoring.calibration import log_softmax

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

log = logging.getLogger(__name__)


class ProbeBaseline(NamedTuple):
    """This is the probe that a fine-tune started as, with its log-probabilities for held rows."""

    learner: Learner
    log_probs: np.ndarray


@dataclass(eq=False)
class FineTune(Learner):
    """What is loaded once for many fits, each of which brings its recipe."""

    checkpoint: Checkpoint
    head: Head
    layers: int | str = "all"
    max_length: int = MAX_LENGTH
    precision: str = "float32"
    init: Initialization = CHECKPOINT_INIT
    device: str | None = None
    """By default a GPU, if there is one."""
    whole_vocabulary: bool = False
    """A model that is to be saved keeps the words that its data lacks."""
    _has_states: bool = field(default=False, init=False)

    is_calibrated = False

    def __post_init__(self) -> None:
        self.init = self.init.with_enough_layers(self.layers)

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @cached_property
    def key(self) -> str:
        checkpoint, head = self.checkpoint, self.head
        model = (checkpoint.revision, head.fresh, head.outputs, self.layers, self.precision)
        version: list[object] = [*checkpoint.training_version(head.fresh), *self.init.key_parts()]
        if head.multi_label:
            version.append("tags")
        return digest(ALGORITHM_VERSION, self.data.text_digest, self.max_length, model, *version)

    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        return (self._with_states().fit(fit) for fit in self._started(fits))

    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        from budgetsweep.learners.engine.saving import fit_keeping_best, save_calibrated

        if not self.whole_vocabulary:
            return replace(self, whole_vocabulary=True).save(fit, folder, choose)
        [fit], engine = self._started([fit]), self._with_states()
        logits = fit_keeping_best(engine, fit, lambda so_far: choose(so_far).epoch)
        save_calibrated(engine, folder, choose(logits).temperature, self.init.ends)
        return logits

    def describe_fit(self, counts: np.ndarray, machine_targets: np.ndarray | None) -> Fit:
        """Describe a fit on every item that has people's labels or a machine's.

        Weighing items by their number of labels takes a cross-validation. That is quick for the
        probe that a fine-tune starts from, and without such a probe all items count alike.

        Args:
            counts: People's labels for all items, as `Annotations.tallies` has them.
            machine: Targets for the items without such labels, if there are any.

        Returns:
            The fit's rows, targets and weights. It has no held rows yet.
        """
        if self.init.from_probe:
            return weighted_fit(self.probe, counts, machine_targets)
        return weighted_fit(self, counts, machine_targets, equal_weights=True)

    def probe_baseline(self, held_logits: np.ndarray) -> ProbeBaseline | None:
        """Return the probe that a fit started as, to measure what training added.

        Args:
            held_logits: The fit's logits, epochs × held rows × classes.

        Returns:
            The probe and its predictions, or None if the fit started from the checkpoint.
        """
        if not self.init.from_probe:
            return None
        return ProbeBaseline(self.probe, log_softmax(held_logits[0], self.data.questions))

    @cached_property
    def probe(self) -> FixedProbe:
        """On what the last layer gets from the untrained model. Each fit solves its own."""
        engine, rows = self._with_states(), np.arange(len(self.data))
        return FixedProbe(self.data, engine.head_inputs(rows))

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self._read, self.checkpoint, self.max_length)

    @property
    def truncated_items(self) -> int:
        pairs = zip(
            *(zip(*own.texts.values(), strict=True) for own in (self.data, self._read)), strict=True
        )
        return max(self.tokens.truncated_items, sum(whole != read for whole, read in pairs))

    @cached_property
    def _read(self) -> Annotations:
        return keep_text_ends(self.data, self.init.ends)

    @cached_property
    def engine(self) -> "Engine":
        from budgetsweep.learners.engine.engine import Engine

        what = self.checkpoint.folder, self.head, self.tokens, self.layers
        return Engine(*what, self.device, self.precision, True, self.whole_vocabulary, self.init)

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        if self.layers == "all":
            return None
        identity: tuple[object, ...] = (
            self.checkpoint.revision,
            self.max_length,
            self.precision,
            self.layers,
        )
        if self.init.layer:
            identity += (self.init.layer,)
        return FrozenLayers(self._read, self.name, identity, self._run_frozen, self.state_bytes)

    def state_bytes(self) -> float:
        """Return the size of the frozen layers' output for all items."""
        return self.size.state_bytes()

    @property
    def size(self) -> FineTuneSize:
        """Return the estimates of memory and work. The first call tokenizes the data."""
        return FineTuneSize(self.checkpoint, self.tokens, self.layers, self.init)

    @property
    def folder(self) -> Path:
        return self.checkpoint.folder

    def set_location(self, folder: Path | None, device: str | None = None) -> None:
        self.checkpoint = replace(self.checkpoint, folder=folder or self.folder)
        self.device = device

    def check_loadable(self) -> None:
        """Weights are mapped and not read, so this is quick."""
        from budgetsweep.learners.engine.models import load_model

        load_model(self.folder, self.head, self.init)

    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        return self.size.memory_bytes(recipe.batch_size)

    def _started(self, fits: Iterable[Fit]) -> Iterable[Fit]:
        if not self.init.from_probe:
            return fits
        options, share = len(self.data.choices) or 1, PROBE_TARGET_SHARE
        return (
            replace(
                fit,
                initial_head=own.as_head(options),
                targets=((1 - share) * fit.targets + share * np.exp(own.held_out_log_probs)).astype(
                    np.float32
                ),
            )
            for fit, own in self.probe.fit_ridges(fits)
        )

    def _run_frozen(self, rows: np.ndarray) -> list[np.ndarray]:
        return self.engine.frozen_states(rows)

    def _with_states(self) -> "Engine":
        if (frozen := self.frozen_layers) and not self._has_states:
            self._has_states = True
            if (
                frozen.shared_states is None
                and self.state_bytes() > psutil.virtual_memory().available / 2
            ):
                log.warning("The frozen layers' output would fill the memory, so it is not kept.")
            elif states := frozen.read(np.arange(len(self.data))):
                self.engine.network.use_frozen_states(states)
        return self.engine
