"""A fine-tune starts from a probe's weights or from its checkpoint, as `training.start` says.

What differs between the two is a method of `Initialization`, so callers need not ask which they
hold. This module needs no torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from typing_extensions import override

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.heads import Head, match_head
from budgetsweep.learners.lengths import TextEnds

HeadSetting = Sequence[str] | str | None
"""The config's `models.head`: the classes in the order of the outputs, "new", or nothing."""


@dataclass(frozen=True)
class Initialization(ABC):
    """An initialization says what a fine-tune's model is before its first training step.

    Attributes:
        layer: The layer that the encoder ends with, where the mean over tokens is taken. None
            keeps the whole model and its pooling.
        ends: The characters that are read at a long text's start and end. None reads its start
            alone.
        from_probe: The value that budgetsweep.json records under this name.
        first_epoch: The number of the epoch that a fit's first held logits belong to. Epoch 0 is
            the model before any training.
    """

    layer: int | None = None
    ends: TextEnds | None = None

    from_probe: ClassVar[bool]
    first_epoch: ClassVar[int]

    @staticmethod
    def from_json(stored: Mapping[str, Any] | None) -> "Initialization":
        """Rebuild an initialization from a sweep's manifest.

        Args:
            stored: What `to_json` returned.

        Returns:
            The initialization that was stored.
        """
        if not stored:
            return CHECKPOINT_INIT
        ends = stored.get("ends")
        return ProbeInit(stored["layer"], (ends[0], ends[1]) if ends else None)

    @abstractmethod
    def to_json(self) -> dict[str, Any] | None:
        """Return the value that a sweep's manifest stores."""

    @abstractmethod
    def key_parts(self) -> tuple[object, ...]:
        """Return the values that this adds to a hash. Changing them orphans stored fits."""

    @abstractmethod
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        """Find the classification head that training starts with.

        Args:
            data: The dataset, for its classes.
            checkpoint: The model, which may have a trained head.
            setting: What the user said about that head.

        Returns:
            A new head, or the checkpoint's with its outputs matched to the classes.
        """

    @abstractmethod
    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse a recipe that would give no classifier from this start.

        Args:
            recipe: The hyperparameters.

        Raises:
            InputError: If the recipe cannot be used.
        """

    @abstractmethod
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        """Decide how long an epoch is when only some of the training items were bought.

        Args:
            bought_rows: The number of training items that have labels.
            all_rows: The number of training items that could have been bought.

        Returns:
            The number of rows in an epoch. Fewer items are repeated to fill it.
        """

    @abstractmethod
    def subset_warnings(self, all_rows: int) -> list[str]:
        """Say what someone must do to repeat the results of fits on subsets of the items.

        Args:
            all_rows: The number of training items that could have been bought.

        Returns:
            Sentences for the report, or none if such fits were trained in the usual way.
        """

    @abstractmethod
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        """List the states of a model that may be kept when no best epoch is looked for.

        Args:
            evaluations: The number of times that a fit predicted its held rows.

        Returns:
            Indices into the fit's held logits, of which the last is the end of training.
        """

    @abstractmethod
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        """Tell whether a fit's scores include what training an encoder adds to its probe.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            True if the fit starts as the probe and then trains some of the encoder's layers.
        """

    @abstractmethod
    def rival_probes(self, get_checkpoint: Callable[[], Checkpoint]) -> list["ProbeInit"]:
        """List the probes that may beat a fine-tune, and that its own fit does not try.

        Args:
            get_checkpoint: Returns the model. That may take a download, so it is called only if
                there is a rival.

        Returns:
            The probes that must be fitted separately for a comparison.
        """

    def with_enough_layers(self, trained_layers: int | str) -> "Initialization":
        """Return a copy whose encoder has at least the layers that are to be trained.

        Args:
            trained_layers: The number of top layers that are trained, or "all".

        Returns:
            The initialization, with a higher `layer` if that is needed.
        """
        if self.layer and isinstance(trained_layers, int):
            return replace(self, layer=max(self.layer, trained_layers))
        return self


@dataclass(frozen=True)
class ProbeInit(Initialization):
    """The head starts with the weights of a probe on the fit's labels (Kumar et al., 2022)."""

    from_probe = True
    first_epoch = 0

    @classmethod
    def for_checkpoint(
        cls, checkpoint: Checkpoint, layer: int | None = None, ends: TextEnds | None = None
    ) -> "ProbeInit":
        """Make the initialization with which this model can be saved as a stock classifier.

        Args:
            checkpoint: The encoder.
            layer: The layer that it ends with, or None for its usual one. A model that cannot be
                saved with the mean over its tokens keeps all its layers and its own pooling.
            ends: The characters that are read at a long text's start and end.

        Returns:
            The initialization.
        """
        if not checkpoint.can_save_mean_pooling:
            return cls(None, ends)
        return cls(layer or checkpoint.default_pooling_layer, ends)

    @override
    def to_json(self) -> dict[str, Any]:
        return {"layer": self.layer, "ends": self.ends}

    @override
    def key_parts(self) -> tuple[object, ...]:
        return (self.to_json(),)

    @override
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        return Head.new(data)

    @override
    def check_recipe(self, recipe: Recipe) -> None:
        pass  # Any recipe will do, since one without epochs gives the probe.

    @override
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        # The head needs no steps to be found, so a subset is trained as `export` would train it.
        return bought_rows

    @override
    def subset_warnings(self, all_rows: int) -> list[str]:
        return []

    @override
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        return [0, evaluations - 1]

    @override
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        return bool(recipe.epochs and recipe.layers)

    @override
    def rival_probes(self, get_checkpoint: Callable[[], Checkpoint]) -> list["ProbeInit"]:
        return []


@dataclass(frozen=True)
class CheckpointInit(Initialization):
    """The model keeps the checkpoint's pooling, and its head if that has the data's classes."""

    layer: None = field(default=None, init=False)
    ends: None = field(default=None, init=False)

    from_probe = False
    first_epoch = 1

    @override
    def to_json(self) -> None:
        return None

    @override
    def key_parts(self) -> tuple[object, ...]:
        return ()

    @override
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        if data.tags:
            return Head.new(data)
        return match_head(checkpoint, data.classes, bool(data.choices), setting)

    @override
    def check_recipe(self, recipe: Recipe) -> None:
        if not recipe.epochs:
            raise InputError("training.epochs: 0 is the probe alone. Set training.start to probe.")

    @override
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        # With fewer steps, a subset would lose for being undertrained, and not for its size.
        return all_rows

    @override
    def subset_warnings(self, all_rows: int) -> list[str]:
        return [
            f"An epoch here is {all_rows:,} training rows however many items are bought, so "
            "fewer are passed over more often. Train for as many steps."
        ]

    @override
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        return [evaluations - 1]

    @override
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        return False

    @override
    def rival_probes(self, get_checkpoint: Callable[[], Checkpoint]) -> list[ProbeInit]:
        return [ProbeInit.for_checkpoint(get_checkpoint())]


CHECKPOINT_INIT = CheckpointInit()


def resolve_start(
    start: str | None,
    data: Annotations,
    checkpoint: Checkpoint,
    *,
    head_setting: HeadSetting,
    base_head: Head | None,
    choose_probe: Callable[[], ProbeInit],
) -> tuple[Initialization, Head]:
    """Turn the config's `training.start` into an initialization and its head.

    Args:
        start: "probe" or "checkpoint". None takes the probe unless there is a trained head.
        data: The dataset.
        checkpoint: The model.
        head_setting: What the user said about the checkpoint's head.
        base_head: The head that a base stage trains first, which replaces the checkpoint's.
        choose_probe: Chooses the probe. That may encode the data, so it is called only if needed.

    Returns:
        The initialization, and the head that fits start with.
    """
    if start != "probe":
        head = base_head or CHECKPOINT_INIT.starting_head(data, checkpoint, head_setting)
        if start == "checkpoint" or not head.fresh:
            return CHECKPOINT_INIT, head
    init = choose_probe()
    return init, init.starting_head(data, checkpoint)
