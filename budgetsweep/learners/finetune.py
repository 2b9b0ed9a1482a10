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
from budgetsweep.data.texts import keep_text_ends, trim_text
from budgetsweep.hashing import digest
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.defaults import PROBE_TARGET_SHARE
from budgetsweep.learners.encoders import MAX_LENGTH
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
    """A baseline is the linear classifier that a fine-tune started as, to measure its gain against.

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

    Examples:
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
        """Replace `init` if it would cut the encoder to fewer layers than are to be trained."""
        self.init = self.init.with_enough_layers(self.layers)

    @property
    def name(self) -> str:
        """The pretrained model's name, as messages and results show it."""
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
        """Fine-tune the model afresh for each fit, and predict that fit's held-out items.

        Args:
            fits: The trainings to run, each with its rows, targets and hyperparameters.

        Returns:
            An iterator over their logits, which trains each fit only when its turn comes.
        """
        return (self._prepared_engine().fit(fit) for fit in self._initialize_fits(fits))

    @override
    def save(self, fit: Fit, folder: Path, choose: ChooseEpoch) -> np.ndarray:
        """Fine-tune, and write the chosen epoch as a model that plain `transformers` can load.

        If this learner drops the embeddings of unused words, a copy that keeps them does the work.

        Args:
            fit: One training's rows, targets, weights and settings.
            folder: Where to write the model and its tokenizer.
            choose: Gets the held-out items' logits so far, and picks the epoch to save and the
                temperature to divide its logits by.

        Returns:
            The held-out items' logits, before any temperature, as epochs × held rows × classes.
        """
        from budgetsweep.learners.engine.saving import fit_keeping_best, save_calibrated

        if not self.whole_vocabulary:
            return replace(self, whole_vocabulary=True).save(fit, folder, choose)
        [fit] = self._initialize_fits([fit])
        engine = self._prepared_engine()
        logits = fit_keeping_best(engine, fit, lambda so_far: choose(so_far).epoch)
        save_calibrated(engine, folder, choose(logits).temperature, self.init.ends)
        return logits

    def describe_fit(self, counts: np.ndarray, machine_targets: np.ndarray | None) -> Fit:
        """Build the `Fit` that trains on every item with people's labels or a machine's.

        If the fine-tune starts from a probe, a linear classifier on the frozen encoder, items with
        more labels weigh more. The weights take a cross-validation, which is quick only for a
        probe, so from any other start all items count alike.

        Args:
            counts: People's label counts, as all items × classes. With tags, each has a no and a
                yes column.
            machine_targets: Probabilities of the same shape from a model's labels, with zeros where
                it gave none, or None. They are the targets of items that no person labelled.

        Returns:
            The training rows, their targets and their weights, with no items to predict yet.
        """
        if self.init.from_probe:
            return weighted_fit(self.probe, counts, machine_targets)
        return weighted_fit(self, counts, machine_targets, equal_weights=True)

    def probe_baseline(self, held_logits: np.ndarray) -> ProbeBaseline | None:
        """Return the linear classifier (probe) that a fit started as, to measure its gain.

        Args:
            held_logits: The fit's logits for its held-out items, as epochs × items × classes. The
                first entry is from before any training.

        Returns:
            The probe and that entry's log-probabilities, or None if the fit started from the
            checkpoint and not from a probe.
        """
        if not self.init.from_probe:
            return None
        return ProbeBaseline(self.probe, log_softmax(held_logits[0], self.data.questions))

    @cached_property
    def probe(self) -> FixedProbe:
        """A learner that fits a linear classifier to what the untrained model's output layer gets.

        The first use loads the model and computes those features for all items. They are kept, and
        each fit gets a new classifier on them.
        """
        engine = self._prepared_engine()
        return FixedProbe(self.data, engine.head_inputs(np.arange(len(self.data))))

    @cached_property
    def tokens(self) -> Tokens:
        """The token ids of all items, as the model reads them."""
        return tokenize(self._shortened_data, self.checkpoint, self.max_length)

    @property
    def truncated_items(self) -> int:
        """The number of items whose texts are too long for the model to read in full.

        It is the larger of two counts: the items cut at the limit on tokens, and those whose middle
        was cut out so that both ends are read.
        """
        whole_texts = zip(
            *(map(trim_text, texts) for texts in self.data.texts.values()), strict=True
        )
        read_texts = zip(*self._shortened_data.texts.values(), strict=True)
        shortened = sum(whole != read for whole, read in zip(whole_texts, read_texts, strict=True))
        return max(self.tokens.truncated_items, shortened)

    @cached_property
    def engine(self) -> "Engine":
        """The loaded model that runs the fits. The first use imports torch."""
        return self.new_engine()

    def new_engine(self, fast: bool = True) -> "Engine":
        """Load the model afresh.

        Args:
            fast: Whether to try the fast path. False forces the model's own forward pass.

        Returns:
            An engine that no other fit uses.
        """
        from budgetsweep.learners.engine.engine import Engine

        return Engine(
            self.checkpoint.folder,
            self.head,
            self.tokens,
            self.layers,
            self.device,
            self.precision,
            fast,
            whole_vocabulary=self.whole_vocabulary,
            init=self.init,
        )

    @cached_property
    def frozen_layers(self) -> FrozenLayers | None:
        """The cache of what the untrained lower layers output, or None if `layers` is "all"."""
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
        """Return the estimated bytes of the untrained lower layers' output for all items, or 0.

        It is 0 if `layers` is "all".
        """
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
        """Point this learner at its model's files on this machine, and set its device.

        A model that is already loaded stays where it is.

        Args:
            folder: The folder of the files, or None to keep the present one.
            device: The torch device, or None for a GPU if there is one.
        """
        self.checkpoint = replace(self.checkpoint, folder=folder or self.folder)
        self.device = device

    def check_loadable(self) -> None:
        """Load the model once and discard it, to find now an error that would stop every fit.

        The weights are mapped into memory and not read, so this is quick.

        Raises:
            InputError: If the model cannot be loaded, or lacks weights that should be pretrained.
        """
        from budgetsweep.learners.engine.models import load_model

        load_model(self.folder, self.head, self.init)

    @override
    def memory_bytes(self, recipe: Recipe) -> tuple[float, float]:
        """Estimate the most memory that one worker needs for a fine-tune.

        Args:
            recipe: The hyperparameters, of which only the batch size matters.

        Returns:
            The GPU's bytes if it runs on a GPU, and the main memory's if it runs on a CPU.
        """
        return self.size.memory_bytes(recipe.batch_size)

    @cached_property
    def _shortened_data(self) -> Annotations:
        """The data with trimmed texts, without the middle of long ones if `init.ends` is set."""
        return keep_text_ends(self.data, self.init.ends)

    def _initialize_fits(self, fits: Iterable[Fit]) -> Iterable[Fit]:
        """Give each fit a probe, a linear classifier on the frozen encoder, if it starts as one.

        Args:
            fits: The trainings to run, which are left unchanged.

        Returns:
            `fits` itself if the fine-tune starts from the checkpoint. Otherwise copies, made
            lazily, that each start with the weights of a probe fitted to their own labels, and have
            its predictions mixed into their targets.
        """
        if not self.init.from_probe:
            return fits
        return (self._start_from_probe(fit, probe) for fit, probe in self.probe.fit_ridges(fits))

    def _start_from_probe(self, fit: Fit, probe: RidgeClassifier) -> Fit:
        """Make a copy of a fit that starts from a fitted linear classifier's weights.

        Args:
            fit: One training's rows, targets, weights and settings.
            probe: The classifier, fitted to the same rows and targets.

        Returns:
            The copy, with the classifier as its initial output layer. Its targets are 70% the given
            ones and 30% the classifier's leave-one-out probabilities, which softens noisy labels.
        """
        predictions = np.exp(probe.held_out_log_probs)
        targets = (1 - PROBE_TARGET_SHARE) * fit.targets + PROBE_TARGET_SHARE * predictions
        head = probe.as_head(options=len(self.data.choices) or 1)
        return replace(fit, initial_head=head, targets=targets.astype(np.float32))

    def _run_frozen_layers(self, rows: np.ndarray) -> list[np.ndarray]:
        """Run the untrained lower layers on some items, loading the model on the first call.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            An array of states × width for each row, or an empty list if no layers are frozen or the
            model cannot go on from stored states.
        """
        return self.engine.frozen_states(rows)

    def _prepared_engine(self) -> "Engine":
        """Return the loaded model, which on the first call is given its frozen layers' output.

        That output is read for all items from the cluster's copy or the disk cache, and computed
        and cached where the cache lacks it. Fits then skip those layers. If there is no cluster's
        copy and it would take over half of the free memory, a warning is logged and it is not read.
        """
        frozen = self.frozen_layers
        if frozen and not self._has_read_states:
            self._has_read_states = True
            is_shared = frozen.shared_states is not None
            if not is_shared and self.state_bytes() > psutil.virtual_memory().available / 2:
                log.warning("The frozen layers' output would fill the memory, so it is not kept.")
            elif states := frozen.read(np.arange(len(self.data))):
                self.engine.network.use_frozen_states(states)
        return self.engine
