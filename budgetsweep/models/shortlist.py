"""This module decides which encoders get compared, within limits on their size, speed and time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import Checkpoint, find_checkpoint
from budgetsweep.learners.devices import flops_per_second, has_gpu
from budgetsweep.learners.encoders import Encoder, default_encoders, tokens_per_item
from budgetsweep.orders.request import OrderRequest


class Entrant(NamedTuple):
    """An entrant is an encoder that takes part in a comparison.

    Attributes:
        encoder: Its path, its shape, and what other datasets say of it.
        checkpoint: Its files.
    """

    encoder: Encoder
    checkpoint: Checkpoint


@dataclass(frozen=True, eq=False)
class Shortlist:
    """A shortlist knows which encoders the user could run on a dataset, and what trying them takes.

    Times are estimates for this machine, which leave out downloads and count no cached text.

    Attributes:
        data: The labelled items.
        limits: The request whose `max_megabytes`, `max_milliseconds` and `minutes` apply.
        named: The encoders that the user named, as Hub names or folders, in place of the defaults.
    """

    data: Annotations
    limits: OrderRequest
    named: Sequence[str] = ()

    @cached_property
    def encoders(self) -> list[Encoder]:
        """The named or default encoders that can be exported within the limits.

        Raises:
            InputError: If there is none, or a named one cannot be found.
        """
        if allowed := [one for one in self._listed if self.allows(one, one.lowest_layer)]:
            return allowed
        raise InputError(
            f"No encoder keeps to the limits. {' '.join(self.exclusions())} Give a higher limit, "
            "or name a smaller encoder with --model. A campaign remembers its last order's limits."
        )

    def exclusions(self) -> list[str]:
        """Say which encoders the limits rule out, whatever layer they would end with.

        Returns:
            A sentence for each, with what it needs and the limit that this breaks.
        """
        limits, sentences = self.limits, []
        for encoder in self._listed:
            layers = encoder.lowest_layer
            if self.allows(encoder, layers):
                continue
            megabytes = encoder.megabytes(layers)
            if limits.max_megabytes and megabytes > limits.max_megabytes:
                need = f"{megabytes:,.0f} MB, and --max-megabytes is {limits.max_megabytes:g}"
            else:
                need = (
                    f"about {self.milliseconds(encoder, layers):.2g} ms a text here, and "
                    f"--max-milliseconds is {limits.max_milliseconds:g}"
                )
            sentences.append(f"{encoder.path} is left out: it takes at least {need}.")
        return sentences

    def describe(self, checkpoint: Checkpoint, path: str) -> Encoder:
        """Describe a model whose files are at hand.

        Args:
            checkpoint: The model.
            path: Its name on the Hub, or its folder.

        Returns:
            Its entry in the default list for this data, or else its shape alone.
        """
        listed = (encoder for encoder in self._defaults if encoder.path == path)
        return next(listed, None) or Encoder.of(checkpoint, path)

    def entrants(self, encoders: Sequence[Encoder]) -> list[Entrant]:
        """Find some encoders' files, downloading them if need be.

        Args:
            encoders: Some of `encoders`.

        Returns:
            Each with its checkpoint, in the same order.
        """
        return [
            Entrant(encoder, self._checkpoints.get(encoder.path) or find_checkpoint(encoder.path))
            for encoder in encoders
        ]

    def allows(self, encoder: Encoder, layers: int | None) -> bool:
        """Tell whether a model keeps to the limits on size and on the time for a text.

        Args:
            encoder: The encoder.
            layers: The number of its layers that the model keeps, or None for all.

        Returns:
            Whether it is estimated to.
        """
        limits = self.limits
        if limits.max_megabytes and encoder.megabytes(layers) > limits.max_megabytes:
            return False
        most = limits.max_milliseconds
        return not most or self.milliseconds(encoder, layers) <= most

    def milliseconds(self, encoder: Encoder, layers: int | None = None) -> float:
        """Estimate the time of a forward pass for one of this dataset's items, in a batch.

        Args:
            encoder: The encoder.
            layers: The number of its layers that are run, or None for all.

        Returns:
            The milliseconds.
        """
        return 1_000 * self._tokens * encoder.flops_per_token(layers) / flops_per_second()

    def minutes(self, encoder: Encoder, items: float, layers: int | None = None) -> float:
        """Estimate the time of forward passes for many items.

        Args:
            encoder: The encoder.
            items: Their number.
            layers: The number of layers that each passes through, or None for all.

        Returns:
            The minutes.
        """
        return items * self.milliseconds(encoder, layers) / 60_000

    def for_an_order(self, items: int) -> list[Encoder]:
        """Choose the encoders that `advise` compares.

        Those are all named ones. Of the defaults, it takes the large ones only on a GPU, so that it
        is quick and its answer does not depend on the processor. If the user gave it `minutes`, it
        takes the smallest and as many others as fit in those.

        Args:
            items: The number of items that each has to encode.

        Returns:
            Some of `encoders`, and at least one.
        """
        if self.named:
            return self.encoders
        smallest, *others = self.encoders
        if self.limits.minutes is None:
            return [smallest, *(one for one in others if not one.is_large or has_gpu())]
        minutes_left = self.limits.minutes - self.minutes(smallest, items)
        return [smallest, *within_time(others, lambda one: self.minutes(one, items), minutes_left)]

    @cached_property
    def _listed(self) -> list[Encoder]:
        """The encoders that the user named, or else the defaults, before any limit."""
        named = [self.describe(checkpoint, path) for path, checkpoint in self._checkpoints.items()]
        return named or list(self._defaults)

    @cached_property
    def _checkpoints(self) -> dict[str, Checkpoint]:
        """The named encoders' files, by their paths."""
        return {path: find_checkpoint(path) for path in self.named}

    @cached_property
    def _defaults(self) -> tuple[Encoder, ...]:
        """The default encoders for this data's language and task."""
        return default_encoders(self.data)

    @cached_property
    def _tokens(self) -> float:
        """The mean number of tokens that a model reads of an item."""
        return tokens_per_item(self.data)


def within_time(
    encoders: Sequence[Encoder], minutes_of: Callable[[Encoder], float], minutes: float
) -> list[Encoder]:
    """Choose as many encoders as there is time for, the most promising first.

    Args:
        encoders: Those to choose from.
        minutes_of: Gives the time that one takes.
        minutes: The time for all.

    Returns:
        The chosen ones, in their given order.
    """
    chosen = []
    for encoder in sorted(encoders, key=lambda one: -one.lead):
        if minutes_of(encoder) <= minutes:
            minutes -= minutes_of(encoder)
            chosen.append(encoder)
    return [encoder for encoder in encoders if encoder in chosen]


def format_minutes(minutes: float) -> str:
    """Round a time up to whole minutes, as `--minutes` takes them.

    Args:
        minutes: The estimate.

    Returns:
        Words such as "1 minute" or "90 minutes".
    """
    whole = max(math.ceil(minutes), 1)
    return "1 minute" if whole == 1 else f"{whole:,} minutes"
