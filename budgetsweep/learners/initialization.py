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
        """Rebuild a fine-tune's starting point from what a sweep stored about it.

        Args:
            stored: What `to_json` returned.

        Returns:
            The start from the checkpoint if `stored` is None or empty. Otherwise a start from a
            probe (a linear classifier on the frozen encoder), with the stored `layer` and `ends`.
        """
        if not stored:
            return CHECKPOINT_INIT
        ends = stored.get("ends")
        return ProbeInit(stored["layer"], (ends[0], ends[1]) if ends else None)

    @abstractmethod
    def to_json(self) -> dict[str, Any] | None:
        """Return what a sweep stores: `layer` and `ends`, or None for a checkpoint start."""

    @abstractmethod
    def key_parts(self) -> tuple[object, ...]:
        """Return what this starting point adds to the hash that stored fits are found by.

        That is nothing for a start from the checkpoint. Changing the values orphans stored fits.
        """

    @abstractmethod
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        """Find the classification head that training starts with.

        Args:
            data: The dataset, for its classes.
            checkpoint: The model, which may have a trained head.
            setting: The config's `models.head`: the classes in the order of the checkpoint's
                outputs, "new" for a fresh head, or None to match them by name.

        Returns:
            A new head, or the checkpoint's with its outputs matched to the classes.
        """

    @abstractmethod
    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse hyperparameters that would give no classifier from this starting point.

        Args:
            recipe: The hyperparameters.

        Raises:
            InputError: If there are no epochs and the start is the checkpoint. A start from a
                fitted linear classifier accepts any recipe.
        """

    @abstractmethod
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        """Decide how long an epoch is when only some of the training items have labels.

        Args:
            bought_rows: The number of training items that have labels.
            all_rows: The number of training items that could have been bought.

        Returns:
            The number of rows in an epoch: `bought_rows` for a start from a fitted linear
            classifier, and `all_rows` for one from the checkpoint. Fewer items are repeated to fill
            it.
        """

    @abstractmethod
    def subset_warnings(self, all_rows: int) -> list[str]:
        """Say what someone must do to repeat the results of fits on subsets of the items.

        Args:
            all_rows: The number of training items that could have been bought.

        Returns:
            For a start from the checkpoint, a sentence for the report, which says that subsets were
            repeated to fill epochs of `all_rows`. For a start from a probe, an empty list.
        """

    @abstractmethod
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        """List the states of a model that may be kept when no best epoch is looked for.

        Args:
            evaluations: The number of times that a fit predicted its held-out items.

        Returns:
            Indices into those predictions. The last is the end of training. A fit that starts as a
            fitted linear classifier also offers 0, which is that classifier before any training.
        """

    @abstractmethod
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        """Tell whether a fit's scores include what training an encoder adds to its probe.

        A probe is a linear classifier on the frozen encoder.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            True if the fit starts as the probe and then trains some of the encoder's layers.
        """

    def with_enough_layers(self, trained_layers: int | str) -> "Initialization":
        """Make sure that the encoder is not cut to fewer layers than are to be trained.

        Args:
            trained_layers: The number of top layers that are trained, or "all".

        Returns:
            A copy whose `layer`, which the encoder ends with, is at least `trained_layers`. If the
            encoder is not cut or all layers are trained, it is this same object.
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
        """Make a start from a linear classifier on the frozen encoder, in an exportable form.

        Args:
            checkpoint: The encoder.
            layer: The layer that it ends with, or None for its usual one. A model that cannot be
                saved with the mean over its tokens keeps all its layers and its own pooling.
            ends: The numbers of characters that are read at a long text's start and at its end, or
                None to read its start alone.

        Returns:
            An initialization that takes the mean over tokens at that layer, or whose `layer` is
            None if the model keeps its own pooling.
        """
        if not checkpoint.can_save_mean_pooling:
            return cls(None, ends)
        return cls(layer or checkpoint.default_pooling_layer, ends)

    @override
    def to_json(self) -> dict[str, Any]:
        """Return what a sweep stores about this start: a dict of `layer` and `ends`."""
        return {"layer": self.layer, "ends": self.ends}

    @override
    def key_parts(self) -> tuple[object, ...]:
        """Return what this adds to the hash of a stored fit: a tuple of its one `to_json` dict."""
        return (self.to_json(),)

    @override
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        """Describe a new classification head, which a fitted linear classifier's weights will fill.

        Args:
            data: The dataset, for its classes.
            checkpoint: Ignored, along with any trained head that it has.
            setting: Ignored.

        Returns:
            A fresh head with an output for each class or tag, in the data's order.
        """
        return Head.new(data)

    @override
    def check_recipe(self, recipe: Recipe) -> None:
        """Accept any hyperparameters, since the model is a fitted classifier before any training.

        Args:
            recipe: Ignored.
        """
        pass

    @override
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        """Make an epoch one pass over the labelled items, however few they are.

        Args:
            bought_rows: The number of training items that have labels.
            all_rows: The number that could have been labelled, which is ignored.

        Returns:
            `bought_rows`.
        """
        # The head needs no steps to be found, so a subset is trained as `export` would train it.
        return bought_rows

    @override
    def subset_warnings(self, all_rows: int) -> list[str]:
        """Give no warning about fits on subsets of the items, which are trained in the usual way.

        Args:
            all_rows: Ignored.

        Returns:
            An empty list.
        """
        return []

    @override
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        """Offer the model before and after training, for when no best epoch is looked for.

        Args:
            evaluations: The number of times that a fit predicted its held-out items.

        Returns:
            The first and the last index into those predictions. Both are 0 if there were no epochs.
        """
        return [0, evaluations - 1]

    @override
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        """Tell whether a fit trains the encoder, beyond the linear classifier that it starts as.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            True if the recipe has at least one epoch and at least one trained layer.
        """
        return bool(recipe.epochs and recipe.layers)


@dataclass(frozen=True)
class CheckpointInit(Initialization):
    """The model keeps the checkpoint's pooling, and its head if that has the data's classes."""

    layer: None = field(default=None, init=False)
    ends: None = field(default=None, init=False)

    from_probe = False
    first_epoch = 1

    @override
    def to_json(self) -> None:
        """Return None, which is how a sweep stores a start from the checkpoint."""
        return None

    @override
    def key_parts(self) -> tuple[object, ...]:
        """Return an empty tuple, since this start adds nothing to the hash of a stored fit."""
        return ()

    @override
    def starting_head(
        self, data: Annotations, checkpoint: Checkpoint, setting: HeadSetting = None
    ) -> Head:
        """Find the classification head that training starts with, keeping a trained one that fits.

        Args:
            data: The dataset, for its classes.
            checkpoint: The model, which may have a trained head.
            setting: The config's `models.head`: the classes in the order of the checkpoint's
                outputs, "new" for a fresh head, or None to match them by name.

        Returns:
            The checkpoint's head with its outputs matched to the classes. It is a fresh one for a
            task with tags, if `setting` is "new", or if the checkpoint has none that fits.

        Raises:
            InputError: If the head has an output for each class, but their names do not say which.
        """
        if data.tags:
            return Head.new(data)
        return match_head(checkpoint, data.classes, bool(data.choices), setting)

    @override
    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse hyperparameters without epochs, which would leave the checkpoint untrained.

        Args:
            recipe: The hyperparameters.

        Raises:
            InputError: If `recipe.epochs` is 0.
        """
        if not recipe.epochs:
            raise InputError("training.epochs: 0 is the probe alone. Set training.start to probe.")

    @override
    def epoch_size(self, bought_rows: int, all_rows: int) -> int:
        """Make an epoch as long as all training items, so that a subset gets as many steps.

        Args:
            bought_rows: The number of training items that have labels, which is ignored.
            all_rows: The number that could have been labelled.

        Returns:
            `all_rows`. Fewer items are repeated to fill it.
        """
        # With fewer steps, a subset would lose for being undertrained, and not for its size.
        return all_rows

    @override
    def subset_warnings(self, all_rows: int) -> list[str]:
        """Warn that fits on subsets of the items were repeated to fill full-length epochs.

        Args:
            all_rows: The number of rows in such an epoch.

        Returns:
            One sentence for the report, which says to train for as many steps.
        """
        return [
            f"An epoch here is {all_rows:,} training rows, so a smaller budget's items are "
            "repeated to fill it. To match these scores, train for the same number of steps."
        ]

    @override
    def final_epoch_candidates(self, evaluations: int) -> list[int]:
        """Offer only the end of training, for when no best epoch is looked for.

        Args:
            evaluations: The number of times that a fit predicted its held-out items.

        Returns:
            A list of the last index into those predictions.
        """
        return [evaluations - 1]

    @override
    def fine_tunes_probe(self, recipe: Recipe) -> bool:
        """Say that a fit from the checkpoint does not start as a fitted linear classifier.

        Args:
            recipe: Ignored.

        Returns:
            False.
        """
        return False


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
    """Turn the config's `training.start` into a fine-tune's starting point and its head.

    Args:
        start: "probe" to start from a linear classifier on the frozen encoder, or "checkpoint" to
            start from the model as it is. None takes the probe unless a trained head fits the data.
        data: The dataset.
        checkpoint: The model.
        head_setting: The config's `models.head`: the classes in the order of the checkpoint's
            outputs, "new" for a fresh head, or None to match them by name.
        base_head: The head of a base stage, which is an earlier fine-tune on other data, or None.
            It replaces the checkpoint's.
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
