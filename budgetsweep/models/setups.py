"""This module decides how the model that is exported gets trained, for a campaign or a sweep.

A campaign has the default recipe or a sweep's winner, and weighs the result against its probe. A
sweep's own export repeats the advised recipe as it was trained.
"""

from dataclasses import dataclass, replace

import numpy as np

from budgetsweep.budgets.strategies import Strategy
from budgetsweep.budgets.worth import item_worth
from budgetsweep.config.schema import Select
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.defaults import default_recipe
from budgetsweep.learners.encoders import MAX_LENGTH
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.initialization import HeadSetting, Initialization, ProbeInit
from budgetsweep.learners.lengths import TextEnds
from budgetsweep.models.chosen import ChosenModel
from budgetsweep.orders.fine_tuning import FINE_TUNING


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    """A training setup describes one way to train the model that is exported.

    Attributes:
        learner: The model and its data.
        recipe: The hyperparameters.
        strategy: The name of the rule that turns labels into targets.
        best_epoch: Whether the epoch that is best on dev is kept. Otherwise it is the last one, or
            the probe that training started from if that is better.
        by: What best means, as in the config's `select.by`.
        micro_batch: The items in a forward pass, if that is fewer than a batch.
        is_favoured: Whether the fine-tune (True) or the probe that it starts from (False) is
            expected to win. The other must then be clearly better on dev. None favours neither.
        strategy_rule: The strategy itself, unless it needs only each item's shares.
    """

    learner: FineTune
    recipe: Recipe
    strategy: str = "distribution"
    best_epoch: bool = True
    by: str = "calibrated_loss"
    micro_batch: int | None = None
    is_favoured: bool | None = None
    strategy_rule: Strategy | None = None


def default_fine_tune(
    data: Annotations,
    checkpoint: Checkpoint,
    layer: int | None = None,
    ends: TextEnds | None = None,
    recipe: Recipe | None = None,
) -> tuple[FineTune, Recipe]:
    """Make the fine-tune that `advise` forecasts for.

    It starts from a linear classifier on the frozen encoder. Only its precision depends on the
    machine: that is bfloat16 on a GPU that has it, and otherwise float32.

    Args:
        data: The items to train on.
        checkpoint: The encoder.
        layer: The layer that the encoder ends with, or None for its usual one.
        ends: The numbers of characters that are read at a long text's start and at its end, or None
            to read its start alone.
        recipe: The hyperparameters, or None for the default ones. No more layers are trained than
            the encoder keeps, and all of an ALBERT's are.

    Returns:
        The untrained learner, and its hyperparameters.

    Raises:
        InputError: If the encoder is a T5, which cannot be saved as a classifier.
    """
    from budgetsweep.learners.engine.gpu import choose_device, has_bfloat16  # torch is slow.

    if checkpoint.is_t5:
        raise InputError(
            f"{checkpoint.name} cannot be saved as a classifier that `transformers` loads. Ask "
            "`advise` again with another --model, or with none."
        )
    init = ProbeInit.for_checkpoint(checkpoint, layer, ends)
    recipe = recipe or default_recipe(checkpoint.width, len(data))
    if isinstance(recipe.layers, int) and recipe.layers:
        depth = init.layer or checkpoint.depth
        shares_weights = checkpoint.config["model_type"] == "albert"
        layers = "all" if shares_weights or not depth else min(recipe.layers, depth)
        recipe = replace(recipe, layers=layers)
    head = init.starting_head(data, checkpoint)
    precision = "bfloat16" if has_bfloat16(choose_device()) else "float32"
    return FineTune(data, checkpoint, head, recipe.layers, MAX_LENGTH, precision, init), recipe


def campaign_setup(
    data: Annotations, checkpoint: Checkpoint, model: ChosenModel, noise_share: float
) -> TrainingSetup:
    """Set up the training of a campaign's model: a fine-tune that starts from a linear classifier.

    Args:
        data: The items to train on. Those without people's labels have a machine's.
        checkpoint: The model's encoder.
        model: Its layer, its way of reading long texts, and any recipe that a sweep chose.
        noise_share: The share of a model's error that is annotators' disagreement. It sets how many
            items with one label an item with several is worth.

    Returns:
        A setup that keeps either the fine-tune or that classifier. The fine-tune is favoured, so
        that the classifier must be clearly better on the dev items, if a sweep has shown it to win
        or the data is worth over 1,100 items with one label. Otherwise the classifier is favoured.
    """
    learner, recipe = default_fine_tune(data, checkpoint, model.layer, model.ends, model.recipe)
    depths = np.maximum(data.counts.sum(axis=1), 1)
    is_favoured = model.beat_its_probe or favours_fine_tune(depths, noise_share)
    best_epoch = model.recipe is not None  # A sweep's recipe may have more epochs than are good.
    return TrainingSetup(learner, recipe, model.strategy, best_epoch, is_favoured=is_favoured)


def favours_fine_tune(depths: np.ndarray, noise_share: float) -> bool:
    """Say whether there are enough labels to expect a fine-tune to beat the probe it starts from.

    Args:
        depths: The number of labels on each labelled item.
        noise_share: The share of a model's error that is annotators' disagreement.

    Returns:
        Whether the items are worth over 1,100 items with one label.
    """
    return bool(item_worth(depths, noise_share).sum() > FINE_TUNING.from_items)


def sweep_setups(
    data: Annotations,
    checkpoint: Checkpoint,
    init: Initialization,
    recipe: Recipe,
    *,
    rival: ProbeInit | None,
    strategy: str,
    select: Select,
    head_setting: HeadSetting,
    max_length: int,
    precision: str,
    micro_batch: int | None,
) -> list[TrainingSetup]:
    """Set up the training of the model that a sweep advises, and of a probe that may beat it.

    A probe is a linear classifier on the frozen encoder.

    Args:
        data: The items to train on. Those without people's labels have a machine's.
        checkpoint: The model that the sweep's fits started from.
        init: Whether those fits started from a probe or from the checkpoint as it is.
        recipe: The advised hyperparameters.
        rival: Another probe on that model, which may beat the fine-tune, or None.
        strategy: The name of the advised rule that turns an item's labels into its target.
        select: Whether the sweep kept a fit's best epoch, and by which measure.
        head_setting: The config's `models.head`: the classes in the order of the checkpoint's
            outputs, "new" for a fresh head, or None to match them by name.
        max_length: The tokens that are kept of each text.
        precision: "float32" or "bfloat16".
        micro_batch: The items in a forward pass, if that is fewer than a batch.

    Returns:
        The advised fine-tune's setup, and then that of the rival, unless the model is a T5.
    """

    def fine_tune(init: Initialization, layers: int | str) -> FineTune:
        """Make an untrained learner on the sweep's data and model.

        Args:
            init: Whether it starts from a fitted linear classifier or from the checkpoint as it is.
            layers: The number of top layers that it trains, or "all". With 0, only the head is.

        Returns:
            The learner, with the head that this start calls for.
        """
        head = init.starting_head(data, checkpoint, head_setting)
        return FineTune(data, checkpoint, head, layers, max_length, precision, init)

    advised = fine_tune(init, recipe.layers)
    setups = [TrainingSetup(advised, recipe, strategy, select.epoch, select.by, micro_batch)]
    if rival and not checkpoint.is_t5:  # A probe on T5 cannot be saved as a classifier.
        setups.append(TrainingSetup(fine_tune(rival, 0), Recipe(layers=0, epochs=0)))
    return setups
