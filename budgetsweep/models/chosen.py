"""This module describes the model that a campaign trains. The fields' names are stored."""

from dataclasses import dataclass, field
from typing import Literal

from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.lengths import TextEnds


@dataclass(frozen=True)
class ChosenModel:
    """A chosen model is an encoder with the way to train it, as one comparison has settled them.

    Attributes:
        chosen_by: The command that compared: "advise", "export", or "run" for a sweep.
        name: What messages call the encoder.
        path: Its name on the Hugging Face Hub, or its folder.
        revision: Its commit on the Hub, or None for a folder.
        layer: The layer that it ends with, or None if it keeps its own pooling.
        ends: The characters that are read at a long text's start and end. None reads its start.
        items: The number of labelled items that there were for the comparison.
        compared: The paths or names of the encoders that took part.
        recipe: The hyperparameters of a sweep's winner, or None for the default ones.
        strategy: The name of the rule that turns labels into training targets.
        beat_its_probe: Whether a sweep has shown the recipe to improve on the probe.
        after_orders: The number of orders that the campaign had when it stored this choice.
    """

    chosen_by: Literal["advise", "export", "run"]
    name: str
    path: str
    revision: str | None
    layer: int | None
    ends: TextEnds | None
    items: int = 0
    compared: list[str] = field(default_factory=list)
    recipe: Recipe | None = None
    strategy: str = "distribution"
    beat_its_probe: bool = False
    after_orders: int = 0

    def __str__(self) -> str:
        """Name the encoder, with its layer and a sweep's recipe."""
        details = [f"up to layer {self.layer}"] if self.layer else []
        details += [str(self.recipe)] if self.recipe else []
        return f"{self.name} ({'; '.join(details)})" if details else self.name
