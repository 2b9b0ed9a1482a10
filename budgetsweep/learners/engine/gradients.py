"""One batch's forward and backward pass."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.private import add_all, zero_all


class Gradients:
    """Adds the gradient of soft cross-entropy against `targets` to the parameters' `grad`."""

    def __init__(self, network: Network, precision: str) -> None:
        self.network, self.precision = network, precision
        self.parameters = network.parameters()
        shape = (network.tokens.items, len(network.head.classes) * (1 + network.head.multi_label))
        self.targets = torch.zeros(shape, device=network.device)

    def autocast(self) -> torch.autocast:
        mixed = self.precision == "bfloat16"
        return torch.autocast(self.network.device.type, torch.bfloat16, mixed, cache_enabled=False)

    def clear(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def add(self, batch: Batch, weight: float) -> Tensor:
        """Add `weight` × the gradient of the batch's summed loss, and return its logits."""
        logits, loss = self._loss(batch, weight)
        loss.backward()
        return logits

    def _loss(self, batch: Batch, weight: float) -> tuple[Tensor, Tensor]:
        with self.autocast():
            logits = self.network(batch)
        # Never the model's own loss: given float labels, it becomes binary cross-entropy.
        targets = self.targets.index_select(0, batch.parts[0])
        each = logits.view(-1, 2) if self.network.head.multi_label else logits
        return logits.detach(), (targets * each.log_softmax(dim=1).view_as(targets)).sum() * -weight


class GraphedGradients(Gradients):
    """The same through CUDA graphs, one per batch shape, kept from fit to fit.

    At these batch sizes a GPU finishes each kernel before Python can launch the next.
    """

    def __init__(self, network: Network, precision: str) -> None:
        super().__init__(network, precision)
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()
        self._totals = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, total in zip(self.parameters, self._totals, strict=True):
            parameter.grad = total

    def clear(self) -> None:
        zero_all(self._totals)

    def add(self, batch: Batch, weight: float) -> Tensor:
        shape = (batch.sizes, batch.blocks, weight, self.network.has_frozen_states)
        if shape not in self._graphs:
            self._graphs[shape] = self._record(replace(batch, joined=batch.joined.clone()), weight)
        graph, inputs, logits = self._graphs[shape]
        inputs.copy_(batch.joined)
        graph.replay()
        return logits.clone()

    def _record(self, batch: Batch, weight: float) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        def differentiate() -> tuple[Tensor, tuple[Tensor, ...]]:
            logits, loss = self._loss(batch, weight)
            return logits, torch.autograd.grad(loss, self.parameters, materialize_grads=True)

        graph = torch.cuda.CUDAGraph()
        # The rehearsal must not use up random numbers, or a fit would depend on earlier fits.
        with torch.random.fork_rng([self.network.device]):
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):  # also restores the stream if recording fails
                differentiate()
                with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                    logits, gradients = differentiate()
                    add_all(self._totals, [part.contiguous() for part in gradients])
        return graph, batch.joined, logits


def graphs_work(network: Network, precision: str, rows: np.ndarray) -> bool:
    """Whether a graph that is recorded on these rows gives the right gradient in another order."""
    network.set_training(False)
    found = []
    try:
        for kind in (Gradients, GraphedGradients):
            gradients = kind(network, precision)
            gradients.targets[::2, 0] = gradients.targets[1::2, 1] = 1
            for order in (rows, rows[::-1]):
                gradients.clear()
                logits = gradients.add(network.make_batch(order), 1.0)
            norms = [0.0 if p.grad is None else float(p.grad.norm()) for p in gradients.parameters]
            found.append((logits, torch.tensor(norms)))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return False
    finally:
        network.model.zero_grad()
    pairs = zip(*found, strict=True)
    return all((ours - plain).norm() <= 0.02 * plain.norm() for plain, ours in pairs)
