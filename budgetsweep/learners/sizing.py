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
_FLOAT_BYTES = 4
_ACTIVATION_BYTES = 80
"""What training keeps for the backward pass, per token, layer and unit of width."""
_DEFAULT_DEPTH = 12
_OPTIMIZER_FLOPS = 200
"""A step moves each trained weight through memory several times, which costs about this much."""


@dataclass(frozen=True, eq=False)
class FineTuneSize:
    """A fine-tune's size holds all that its memory and work depend on, apart from its recipe.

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
        """Return the bytes of the untrained lower layers' float32 output for all items.

        That is a vector for each token, or for each sequence if only the head of a BERT-like model
        is trained. It is 0 if `layers` is "all".
        """
        if self.layers == "all":
            return 0
        # A head alone mostly needs one state per sequence, and not one per token.
        is_pooled = self.layers == 0 and self.checkpoint.has_fast_path
        states = len(self.tokens.lengths if is_pooled else self.tokens.ids)
        return _FLOAT_BYTES * self.checkpoint.width * states

    def memory_bytes(self, batch_size: int) -> tuple[float, float]:
        """Estimate the most memory that one worker needs.

        Args:
            batch_size: The items in a step.

        Returns:
            The GPU's bytes if it runs on a GPU, and the main memory's if it runs on a CPU. The
            second counts Ray's processes, but not the frozen layers' stored output, which workers
            share there.
        """
        checkpoint = self.checkpoint
        layers = self._trained_layers
        if self.layers == "all":
            trained_bytes = checkpoint.weight_bytes
        else:
            trained_bytes = _FLOAT_BYTES * self._weights_per_layer * layers
        longest = np.sort(self.tokens.lengths)[-batch_size * self.tokens.sequences_per_item :]
        padded_tokens = len(longest) * longest[-1]
        activation_bytes = _ACTIVATION_BYTES * checkpoint.width * max(layers, 1) * padded_tokens
        # Weights, their pristine copy, two gradients, AdamW's two moments and a bfloat16 copy.
        training_bytes = checkpoint.weight_bytes + 6 * trained_bytes + activation_bytes
        gpu_bytes = _CUDA_CONTEXT_BYTES + training_bytes + self.state_bytes()
        return gpu_bytes, _PROCESS_BYTES + training_bytes

    def fit_work(self, recipe: Recipe) -> tuple[float, float]:
        """Estimate the work of one fine-tune that trains on 80% of the items and predicts the rest.

        Running the frozen layers is not counted.

        Args:
            recipe: The fit's hyperparameters.

        Returns:
            Its floating-point operations, and its overhead in Python. The unit of that is the time
            of one training step of a bare two-layer head.
        """
        layers = self._trained_layers
        head_weights = self.checkpoint.width**2
        weight_uses = self._token_layer_passes * self._weights_per_layer
        weight_uses += len(self.tokens.lengths) * head_weights
        # 80% of the items are trained on at 6 operations a weight, and 20% predicted at 2.
        flops_per_epoch = (0.8 * 6 + 0.2 * 2) * weight_uses
        steps = recipe.epochs * math.ceil(0.8 * self.tokens.items / recipe.batch_size)
        trained_weights = layers * self._weights_per_layer + head_weights
        flops = recipe.epochs * flops_per_epoch + steps * _OPTIMIZER_FLOPS * trained_weights
        fixed_overhead = 3 if self.checkpoint.has_fast_path else 6
        return flops, steps * (fixed_overhead + 6 * layers)

    def frozen_flops(self) -> float:
        """Return the floating-point operations of one pass of the frozen layers over all items."""
        frozen_layers = self._depth - self._trained_layers
        return 2 * len(self.tokens.ids) * frozen_layers * self._weights_per_layer

    @property
    def _token_layer_passes(self) -> int:
        """How often a token goes through a trained layer when all items are run once.

        It is the total over all tokens and layers. A model that pads its batches counts double. A
        BERT-like one that starts from its checkpoint counts one token per sequence in its last
        layer.
        """
        tokens = len(self.tokens.ids)
        layers = self._trained_layers
        if not self.checkpoint.has_fast_path:
            return 2 * tokens * layers  # About half of a padded batch is padding.
        if self.init.from_probe or not layers:
            return tokens * layers
        # The last layer computes one position alone, since the head does not read their mean.
        return tokens * (layers - 1) + len(self.tokens.lengths)

    @property
    def _depth(self) -> int:
        """The number of layers that the encoder keeps, taken to be 12 if that is not known."""
        return self.init.layer or self.checkpoint.depth or _DEFAULT_DEPTH

    @property
    def _trained_layers(self) -> int:
        """The number of layers that are trained, with "all" turned into a number."""
        return self.layers if isinstance(self.layers, int) else self._depth

    @property
    def _weights_per_layer(self) -> int:
        """The usual number of weights in one transformer layer, which is 12 × the width squared."""
        return 12 * self.checkpoint.width**2
