"""This module chooses the probe that a sweep's fits start from: its layer, and its ends of texts.

A sweep is told its encoders and compares them by fine-tuning. So these functions settle only the
rest, and without looking at an order's goal.
"""

import logging

import numpy as np

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import NO_MEAN_POOLING_NOTE, Checkpoint
from budgetsweep.learners.initialization import Initialization, ProbeInit
from budgetsweep.learners.lengths import TextEnds, Truncation
from budgetsweep.learners.probe import exportable_probe
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.models.choice import MOST_ITEMS, comparison_sample
from budgetsweep.scoring.metrics import cross_entropy_nats, label_shares

log = logging.getLogger(__name__)


def check_layer(checkpoint: Checkpoint, requested: int | None) -> int | None:
    """Settle the layer that a sweep's linear classifier (probe) reads, without trying any.

    Args:
        checkpoint: The encoder.
        requested: The layer that is wanted, from 1, or None for five sixths of the encoder's depth.

    Returns:
        The layer. For a model that cannot be saved with the mean over its tokens it is None,
        whatever was requested, and a note is logged.

    Raises:
        InputError: If the encoder has no such layer.
    """
    layer = ProbeInit.for_checkpoint(checkpoint, requested).layer
    if layer is None:
        log.info(NO_MEAN_POOLING_NOTE, checkpoint.name)
    elif layer > (checkpoint.depth or 0):
        raise InputError(f"models.layer is {layer}, and {checkpoint.name} has {checkpoint.depth}.")
    return layer


def choose_layer(data: Annotations, checkpoint: Checkpoint, ends: TextEnds | None) -> int | None:
    """Find the layer on which a linear classifier (probe) has the least loss, as `advise` does.

    Args:
        data: The labelled items, of which up to 2,000 are encoded.
        checkpoint: The encoder.
        ends: The characters that are read at a long text's start and end, or None for its start.

    Returns:
        The layer, or None for a model that cannot be saved with the mean over its tokens.
    """
    if not checkpoint.can_save_mean_pooling:
        return None
    sample, rows, counts = comparison_sample(data)
    shares = label_shares(sample.tallies[rows])
    probes = exportable_probe(sample, checkpoint, None, ends).probes_by_layer()
    losses = {
        layer: cross_entropy_nats(shares, predict_out_of_sample(probe, rows, counts)).mean()
        for layer, probe in probes.items()
    }
    return min(losses, key=losses.__getitem__)


def rival_probe(
    data: Annotations, checkpoint: Checkpoint, init: Initialization
) -> ProbeInit | None:
    """Find the probe that `advise` would choose, if a sweep's fits do not start from it anyway.

    Args:
        data: The sweep's dataset.
        checkpoint: Its encoder.
        init: What its fits start from.

    Returns:
        That probe, which may beat the fits, or None.
    """
    best = ProbeInit(choose_layer(data, checkpoint, init.ends), init.ends)
    return None if best == init else best


def choose_ends(data: Annotations, checkpoint: Checkpoint, max_length: int) -> TextEnds | None:
    """Find out whether a sweep should read both ends of long texts, or only their starts.

    A linear classifier on the encoder's usual layer is cross-validated both ways, on up to 2,000
    items and as many characters each, and the lower cross-entropy wins. Nothing is tried if under
    5% of the items are too long, or the task is multiple choice.

    Args:
        data: The labelled items.
        checkpoint: The encoder.
        max_length: The tokens that are kept of each text.

    Returns:
        The characters to read at a text's start and at its end, or None to read its start alone.
    """
    ends = Truncation.measure(data, checkpoint, max_length).ends
    if not ends:
        return None
    sample = data.take(np.flatnonzero(Split(data).is_random_trainable)[:MOST_ITEMS])

    def loss_nats(characters: TextEnds) -> float:
        """Cross-validate a linear classifier on the sampled items, with long texts cut in one way.

        Args:
            characters: The numbers of characters that are kept at a text's start and at its end.

        Returns:
            The mean held-out cross-entropy.
        """
        probe = exportable_probe(sample, checkpoint, None, characters)
        log_probs = predict_out_of_sample(probe, np.arange(len(sample)), sample.tallies)
        return float(cross_entropy_nats(label_shares(sample.tallies), log_probs).mean())

    start_only = (sum(ends), 1)
    return ends if loss_nats(start_only) > loss_nats(ends) else None
