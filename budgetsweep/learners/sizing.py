"""This module estimates a fine-tune's memory and work from its model's shape and its tokens."""

import math
from dataclasses import dataclass

import numpy as np

from budgetsweep.learners.checkpoints import Checkpoint
from budgetsweep.learners.engine.tokens import Tokens
from budgetsweep.learners.fits import Recipe
from budgetsweep.learners.initialization import Initialization

_CUDA_CONTEXT_BYTES = 1e9
_PROCESS_BYTES = 0.9e9
_OPTIMIZER_FLOPS = 200
"""A step moves each trained weight through memory several times, which costs about this much."""


@dataclass(frozen=True, eq=False)
class FineTuneSize:
    """This holds all that a fine-tune's memory and work depend on, apart from its recipe.

    Attributes:
        checkpoint: The model.
        tokens: The data's tokens.
        layers: The number of top layers that are trained, or "all".
        init: What the model starts as, which may leave out its top layers.
    """

    checkpoint: Checkpoint
    tokens: Tokens
    layers: int | str
    init: Initialization

    def state_bytes(self) -> float:
        """Return the size of the frozen layers' output for all items."""
        if self.layers == "all":
            return 0
        # A head alone mostly needs one state per sequence, and not one per token.
        is_pooled = self.layers == 0 and self.checkpoint.has_fast_path
        states = len(self.tokens.lengths if is_pooled else self.tokens.ids)
        return 4 * self.checkpoint.width * states

    def memory_bytes(self, batch_size: int) -> tuple[float, float]:
        """Estimate the most memory that one worker needs.

        Args:
            batch_size: The items in a step.

        Returns:
            The bytes on a GPU, and the bytes on a CPU. The second counts Ray's processes, but not
            the frozen states, which workers share there.
        """
        checkpoint, layers = self.checkpoint, self._trained_layers
        if self.layers == "all":
            trained_bytes = checkpoint.weight_bytes
        else:
            trained_bytes = 4 * self._layer_weights * layers
        longest = np.sort(self.tokens.lengths)[-batch_size * self.tokens.sequences_per_item :]
        activations = 80 * checkpoint.width * max(layers, 1) * len(longest) * longest[-1]
        # Weights, their pristine copy, two gradients, AdamW's two moments and a bfloat16 copy.
        training = checkpoint.weight_bytes + 6 * trained_bytes + activations
        return _CUDA_CONTEXT_BYTES + training + self.state_bytes(), _PROCESS_BYTES + training

    def fit_work(self, recipe: Recipe) -> tuple[float, float]:
        """Estimate the work of one fit.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            Its floating-point operations, and its time in Python, in steps of a bare two-layer
            head.
        """
        tokens, layers, weights = self.tokens, self._trained_layers, self._layer_weights
        head = self.checkpoint.width**2
        if self.checkpoint.has_fast_path:
            # The last layer computes one position alone, unless the head reads their mean.
            cheap = 0 if self.init.from_probe else min(layers, 1)
            passes = len(tokens.ids) * (layers - cheap) + len(tokens.lengths) * cheap
        else:
            passes = 2 * len(tokens.ids) * layers  # about half of a padded batch is padding
        # 80% of the items are trained on at 6 operations a weight, and 20% predicted at 2.
        per_epoch = (0.8 * 6 + 0.2 * 2) * (passes * weights + len(tokens.lengths) * head)
        steps = recipe.epochs * math.ceil(0.8 * tokens.items / recipe.batch_size)
        flops = recipe.epochs * per_epoch + steps * _OPTIMIZER_FLOPS * (layers * weights + head)
        return flops, steps * ((3 if self.checkpoint.has_fast_path else 6) + 6 * layers)

    def frozen_flops(self) -> float:
        """Return the operations of running the frozen layers over all items once."""
        frozen_layers = self._depth - self._trained_layers
        return 2 * len(self.tokens.ids) * frozen_layers * self._layer_weights

    @property
    def _depth(self) -> int:
        return self.init.layer or self.checkpoint.depth or 12

    @property
    def _trained_layers(self) -> int:
        return self.layers if isinstance(self.layers, int) else self._depth

    @property
    def _layer_weights(self) -> int:
        return 12 * self.checkpoint.width**2
