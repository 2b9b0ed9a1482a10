"""This module fine-tunes a Hugging Face model, training its top layers or all of them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import psutil
from typing_extensions import override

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
from budgetsweep.learners.ridge import RidgeClassifier
from budgetsweep.learners.sample_weights import weighted_fit
from budgetsweep.learners.sizing import FineTuneSize
from budgetsweep.scoring.calibration import log_softmax

if TYPE_CHECKING:
    from budgetsweep.learners.engine.engine import Engine

log = logging.getLogger(__name__)


class ProbeBaseline(NamedTuple):
    """This is the probe that a fine-tune started as, against which its gain is measured.

    Attributes:
        learner: The probe.
        log_probs: Its log-probabilities for the fit's held rows.
    """

    learner: Learner
    log_probs: np.ndarray


@dataclass(eq=False)
class FineTune(Learner):
    """This learner fine-tunes a pretrained model, which it loads once for many fits.

    Each fit brings its recipe. Nothing is tokenized or loaded until it is needed.

    Attributes:
        checkpoint: The pretrained model.
        head: How the model's outputs map to the data's classes.
        layers: The number of top layers that are trained, or "all". With 0, only the head is.
        max_length: The most tokens of a sequence that are read.
        precision: "float32", or "bfloat16" for mixed precision.
        init: Whether fits start from a probe or from the checkpoint.
        device: The torch device. The default is a GPU, if there is one.
        whole_vocabulary: Whether to keep the embeddings of words that the data lacks, as a model
            that is to be saved must.

    Example:
        >>> import budgetsweep as bs
        >>> from budgetsweep.learners.checkpoints import find_checkpoint
        >>> data = bs.load("pilot.csv")
        >>> learner = FineTune(data, find_checkpoint("encoder"), Head.new(data), layers=1)
        >>> train, held = np.arange(200), np.arange(200, 300)
        >>> fit = Fit(train, data.counts[train] / 3, held, recipe=Recipe(layers=1, epochs=2))
        >>> [logits] = learner.fit([fit])
        >>> logits.held_logits.shape
        (2, 100, 3)
    """

    checkpoint: Checkpoint
    head: Head
    layers: int | str = "all"
    max_length: int = MAX_LENGTH
    precision: str = "float32"
    init: Initialization = CHECKPOINT_INIT
    device: str | None = None
    whole_vocabulary: bool = False
    _has_read_states: bool = field(default=False, init=False)

    is_calibrated = False

    def __post_init__(self) -> None:
        """Make sure that the encoder keeps at least the layers that are to be trained."""
        self.init = self.init.with_enough_layers(self.layers)

    @property
    def name(self) -> str:
        """The checkpoint's name."""
        return self.checkpoint.name

    @cached_property
    def key(self) -> str:
        """A hash of the texts, the model, its head and all settings that a `Fit` does not hold."""
        head = self.head
        model = (self.checkpoint.revision, head.fresh, head.outputs, self.layers, self.precision)
        extras: list[object] = list(self.checkpoint.training_version(head.fresh))
        extras.extend(self.init.key_parts())
        if head.multi_label:
            extras.append("tags")
        return digest(ALGORITHM_VERSION, self.data.text_digest, self.max_length, model, *extras)

    @override
    def fit(self, fits: Iterable[Fit]) -> Iterator[FitLogits]:
        return (self._prepared_engine().fit(fit) for fit in self._initialize_fits(fits))

    @override
    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        from budgetsweep.learners.engine.saving import fit_keeping_best, save_calibrated

        if not self.whole_vocabulary:
            return replace(self, whole_vocabulary=True).save(fit, folder, choose)
        [fit] = self._initialize_fits([fit])
        engine = self._prepared_engine()
        logits = fit_keeping_best(engine, fit, lambda so_far: choose(so_far).epoch)
        save_calibrated(engine, folder, choose(logits).temperature, self.init.ends)
        return logits

    def describe_fit(self, counts: np.ndarray, machine_targets: np.ndarray | None) -> Fit:
        """Describe a fit on every item that has people's labels or a machine's.

        Weighing items by their number of labels takes a cross-validation. That is quick for the
        probe that a fine-tune starts from, and without such a probe all items count alike.

        Args:
            counts: People's labels for all items, as `Annotations.tallies` has them.
            machine_targets: Targets for the items without such labels, if there are any.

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
        """A probe on the inputs of the untrained model's output layer, fitted anew for each fit."""
        engine = self._prepared_engine()
        return FixedProbe(self.data, engine.head_inputs(np.arange(len(self.data))))

    @cached_property
    def tokens(self) -> Tokens:
        """The token ids of all items, as the model reads them."""
        return tokenize(self._shortened_data, self.checkpoint, self.max_length)

    @property
    def truncated_items(self) -> int:
        """The number of items whose texts are too long for the model to read in full."""
        whole_texts = zip(*self.data.texts.values(), strict=True)
        read_texts = zip(*self._shortened_data.texts.values(), strict=True)
        shortened = sum(whole != read for whole, read in zip(whole_texts, read_texts, strict=True))
        return max(self.tokens.truncated_items, shortened)

    @cached_property
    def engine(self) -> "Engine":
        """The loaded model that runs the fits. The first use imports torch."""
        from budgetsweep.learners.engine.engine import Engine

        return Engine(
            self.checkpoint.folder,
            self.head,
            self.tokens,
            self.layers,
            self.device,
            self.precision,
            whole_vocabulary=self.whole_vocabulary,
            init=self.init,
        )

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        """The cached output of the layers that are not trained, or None if all are trained."""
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
        return FrozenLayers(
            self._shortened_data, self.name, identity, self._run_frozen_layers, self.state_bytes
        )

    def state_bytes(self) -> float:
        """Return the size of the frozen layers' output for all items."""
        return self.size.state_bytes()

    @property
    def size(self) -> FineTuneSize:
        """The estimates of memory and work. The first use tokenizes the data."""
        return FineTuneSize(self.checkpoint, self.tokens, self.layers, self.init)

    @property
    def folder(self) -> Path:
        """The folder of the checkpoint's files."""
        return self.checkpoint.folder

    @override
    def set_location(self, folder: Path | None, device: str | None = None) -> None:
        self.checkpoint = replace(self.checkpoint, folder=folder or self.folder)
        self.device = device

    def check_loadable(self) -> None:
        """Load the model once, to raise now the `InputError` that would stop every fit.

        The weights are mapped into memory and not read, so this is quick.
        """
        from budgetsweep.learners.engine.models import load_model

        load_model(self.folder, self.head, self.init)

    @override
    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        return self.size.memory_bytes(recipe.batch_size)

    @cached_property
    def _shortened_data(self) -> Annotations:
        """The data with the middle cut out of long texts, if the initialization asks for that."""
        return keep_text_ends(self.data, self.init.ends)

    def _initialize_fits(self, fits: Iterable[Fit]) -> Iterable[Fit]:
        """Make each fit start from a probe on its labels, unless fits start from the checkpoint."""
        if not self.init.from_probe:
            return fits
        return (self._start_from_probe(fit, probe) for fit, probe in self.probe.fit_ridges(fits))

    def _start_from_probe(self, fit: Fit, probe: RidgeClassifier) -> Fit:
        """Make a probe a fit's initial head, and mix its held-out predictions into the targets."""
        predictions = np.exp(probe.held_out_log_probs)
        targets = (1 - PROBE_TARGET_SHARE) * fit.targets + PROBE_TARGET_SHARE * predictions
        head = probe.as_head(options=len(self.data.choices) or 1)
        return replace(fit, initial_head=head, targets=targets.astype(np.float32))

    def _run_frozen_layers(self, rows: np.ndarray) -> list[np.ndarray]:
        """Compute the frozen layers' output for each row, loading the model on the first call."""
        return self.engine.frozen_states(rows)

    def _prepared_engine(self) -> "Engine":
        """Return the engine, having once given it the frozen layers' output if memory allows."""
        frozen = self.frozen_layers
        if frozen and not self._has_read_states:
            self._has_read_states = True
            is_shared = frozen.shared_states is not None
            if not is_shared and self.state_bytes() > psutil.virtual_memory().available / 2:
                log.warning("The frozen layers' output would fill the memory, so it is not kept.")
            elif states := frozen.read(np.arange(len(self.data))):
                self.engine.network.use_frozen_states(states)
        return self.engine
