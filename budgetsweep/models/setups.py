"""This module decides how the model that is exported gets trained."""

import numpy as np

from budgetsweep.budgets.worth import worth
from budgetsweep.data.annotations import Annotations
from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.finetune import default_fine_tune
from budgetsweep.learners.lengths import Ends
from budgetsweep.models.exporting import Trainee
from budgetsweep.orders.fine_tuning import FINE_TUNING


def default_setup(
    data: Annotations,
    checkpoint: Checkpoint,
    layer: int | None,
    ends: Ends | None,
    noise_share: float,
) -> Trainee:
    """Set up the training of the model that an order of `advise` is for.

    Args:
        data: The items to train on. Those without people's labels have a machine's.
        checkpoint: The encoder.
        layer: The layer that the encoder ends with, or None for its usual one.
        ends: The characters that are read at a long text's start and end, if it is cut that way.
        noise_share: The part of a label's variance that is noise, which sets what labels are worth.

    Returns:
        The default fine-tune, which is favoured over its probe if there are enough labels.
    """
    effective_items = worth(np.maximum(data.counts.sum(axis=1), 1), noise_share).sum()
    learner, recipe = default_fine_tune(data, checkpoint, layer, ends)
    is_favoured = bool(effective_items > FINE_TUNING.from_items)
    return Trainee(learner, recipe, best_epoch=False, is_favoured=is_favoured)
