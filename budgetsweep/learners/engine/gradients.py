"""This module runs one batch's forward and backward pass, plainly or as a CUDA graph."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from budgetsweep.errors import InputError
from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.private import add_all, zero_all

_GRAPH_TOLERANCE = 0.02
"""The relative difference from the plain computation within which a graph counts as right."""

Loss = Callable[[Tensor, Tensor], Tensor]
"""Maps logits and targets, both items × classes, to a loss for each item."""


class Gradients:
    """A `Gradients` accumulates the gradient of soft cross-entropy in the parameters' `grad`.

    Args:
        network: The model, bound to its dataset.
        precision: "float32", or "bfloat16" for mixed precision.

    Attributes:
        parameters: The parameters that are trained.
        targets: All items × classes, with a no and a yes column for each tag. They start as zeros,
            and each fit fills in its training rows.
        loss: The user's loss, which gets each tag of an item as a row, or None for cross-entropy.
    """

    def __init__(self, network: Network, precision: str) -> None:
        self.network = network
        self.precision = precision
        self.parameters = network.parameters()
        self.loss: Loss | None = None
        columns = len(network.head.classes)
        if network.head.multi_label:
            columns *= 2
        self.targets = torch.zeros((network.tokens.items, columns), device=network.device)

    def autocast(self) -> torch.autocast:
        """Return a context that computes in bfloat16 if that is the precision, or does nothing."""
        is_mixed = self.precision == "bfloat16"
        return torch.autocast(
            self.network.device.type, torch.bfloat16, enabled=is_mixed, cache_enabled=False
        )

    def clear(self) -> None:
        """Discard the accumulated gradients, by setting each trained parameter's `grad` to None."""
        for parameter in self.parameters:
            parameter.grad = None

    def add(self, batch: Batch, weight: float) -> Tensor:
        """Run a batch forward and backward, and add its gradient to those accumulated.

        Args:
            batch: The index arrays for some items, from the network's `make_batch`.
            weight: The factor on the sum of their cross-entropies against the stored targets.

        Returns:
            The batch's detached logits, as rows × classes.
        """
        logits, loss = self._logits_and_loss(batch, weight)
        loss.backward()
        return logits

    def _logits_and_loss(self, batch: Batch, weight: float) -> tuple[Tensor, Tensor]:
        """Run a batch forward, and compute its soft cross-entropy against the stored targets.

        Args:
            batch: The index arrays for some items, from the network's `make_batch`.
            weight: The factor on the loss.

        Returns:
            The detached logits as rows × classes, and `weight` times the loss in nats, summed over
            the items and any tags. No backward pass has been run.
        """
        with self.autocast():
            logits = self.network(batch)
        # Never the model's own loss: given float labels, it becomes binary cross-entropy.
        targets = self.targets.index_select(0, batch.parts[0])
        by_question = logits.view(-1, 2) if self.network.head.multi_label else logits
        if self.loss:
            losses = self.loss(by_question, targets.view_as(by_question))
            if getattr(losses, "shape", None) != (len(by_question),):
                raise InputError(
                    "A learner's loss must be a tensor with a loss per item, and no mean."
                )
            return logits.detach(), losses.sum() * weight
        log_probs = by_question.log_softmax(dim=1).view_as(targets)
        return logits.detach(), (targets * log_probs).sum() * -weight


class _RecordedPass(NamedTuple):
    """A CUDA graph, with the tensor that it reads a batch from and the one it writes logits to."""

    graph: torch.cuda.CUDAGraph
    inputs: Tensor
    logits: Tensor


class GraphedGradients(Gradients):
    """A `GraphedGradients` accumulates gradients through CUDA graphs, one for each shape of batch.

    At these batch sizes a GPU finishes each kernel before Python can launch the next, and a graph
    launches them all at once. The graphs are kept from fit to fit.

    Args:
        network: The model, bound to its dataset, on a GPU.
        precision: "float32", or "bfloat16" for mixed precision.
    """

    def __init__(self, network: Network, precision: str) -> None:
        super().__init__(network, precision)
        self._passes: dict[Hashable, _RecordedPass] = {}
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()
        self._totals = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, total in zip(self.parameters, self._totals, strict=True):
            parameter.grad = total

    def clear(self) -> None:
        """Set the accumulated gradients to zero in place, since the graphs write to that memory."""
        zero_all(self._totals)

    @override
    def add(self, batch: Batch, weight: float) -> Tensor:
        """Add a batch's gradient to those accumulated, by replaying a CUDA graph.

        A graph is recorded and kept the first time that a shape of batch and a weight occur.

        Args:
            batch: The index arrays for some items, from the network's `make_batch`.
            weight: The factor on the sum of their cross-entropies against the stored targets.

        Returns:
            A copy of the batch's logits, as rows × classes.
        """
        key = (batch.sizes, batch.blocks, weight, self.network.has_frozen_states)
        if key not in self._passes:
            self._passes[key] = self._record(replace(batch, joined=batch.joined.clone()), weight)
        recorded = self._passes[key]
        recorded.inputs.copy_(batch.joined)
        recorded.graph.replay()
        return recorded.logits.clone()

    def _record(self, batch: Batch, weight: float) -> _RecordedPass:
        """Capture as a CUDA graph the pass that adds the gradient of a batch of this shape.

        The accumulated gradients and the random generator's state are left as they were.

        Args:
            batch: Index arrays for some items. Its tensor becomes the graph's input, which later
                batches overwrite.
            weight: The factor on the summed loss, which is fixed in the graph.

        Returns:
            The graph, the tensor that it reads a batch from, and the one that it writes logits to.
        """

        def differentiate() -> tuple[Tensor, tuple[Tensor, ...]]:
            """Return the batch's logits, and its weighted loss's gradient for each parameter."""
            logits, loss = self._logits_and_loss(batch, weight)
            return logits, torch.autograd.grad(loss, self.parameters, materialize_grads=True)

        graph = torch.cuda.CUDAGraph()
        # The warm-up pass must not use up random numbers, or a fit would depend on earlier fits.
        with torch.random.fork_rng([self.network.device]):
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):  # This restores the stream if recording fails.
                differentiate()
                with torch.cuda.graph(graph, self._memory_pool, self._stream, "thread_local"):
                    logits, gradients = differentiate()
                    add_all(self._totals, [gradient.contiguous() for gradient in gradients])
        return _RecordedPass(graph, batch.joined, logits)


def cuda_graphs_work(network: Network, precision: str, rows: np.ndarray) -> bool:
    """Test whether CUDA graphs compute a network's gradients rightly on this machine.

    A graph is recorded on some rows, and replayed on them in reverse order.

    The network is left in evaluation mode, without gradients.

    Args:
        network: The model, on a GPU.
        precision: "float32" or "bfloat16".
        rows: A few items to test on.

    Returns:
        True if the logits and the gradients' norms are within 2% of the plain computation's. False
        if they are not, or a pass fails with a `RuntimeError`.

    Raises:
        torch.OutOfMemoryError: If the GPU runs out of memory.
    """
    network.set_training(False)
    results = []
    try:
        for gradients_class in (Gradients, GraphedGradients):
            gradients = gradients_class(network, precision)
            gradients.targets[::2, 0] = 1
            gradients.targets[1::2, 1] = 1
            for order in (rows, rows[::-1]):
                gradients.clear()
                logits = gradients.add(network.make_batch(order), 1.0)
            norms = [
                0.0 if parameter.grad is None else float(parameter.grad.norm())
                for parameter in gradients.parameters
            ]
            results.append((logits, torch.tensor(norms)))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return False
    finally:
        network.model.zero_grad()
    plain_results, graphed_results = results
    return all(
        (graphed - plain).norm() <= _GRAPH_TOLERANCE * plain.norm()
        for plain, graphed in zip(plain_results, graphed_results, strict=True)
    )
