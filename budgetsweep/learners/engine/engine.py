"""A loaded model that runs one fit after another."""

import gc
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from budgetsweep.learners.engine.families import find_parts
from budgetsweep.learners.engine.gpu import has_usable_gpu
from budgetsweep.learners.engine.gradients import Gradients, GraphedGradients, graphs_work
from budgetsweep.learners.engine.kernels import keep_freed_memory, use_onednn_for_inference
from budgetsweep.learners.engine.loop import (
    Optimizer,
    backpropagate,
    epoch_orders,
    set_targets,
    split_into_batches,
)
from budgetsweep.learners.engine.models import draw_fresh_weights, last_layer, load_model
from budgetsweep.learners.engine.network import Network
from budgetsweep.learners.engine.packed import PackedNetwork
from budgetsweep.learners.engine.stock import StockNetwork
from budgetsweep.learners.engine.tokens import Tokens
from budgetsweep.learners.fits import ALGORITHM_VERSION, Fit, FitLogits
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import CHECKPOINT_INIT, Initialization

log = logging.getLogger(__name__)
T = TypeVar("T")
AfterEpoch = Callable[[np.ndarray], None]
"""Gets the held rows' logits."""
OnStep = Callable[[int], None]


class Engine:
    """One model, dataset and choice of layers. A fit's result never depends on earlier fits.

    `fast=False` forces the model's own forward pass. `whole_vocabulary` keeps the model fit to
    be saved and used on other texts.
    """

    def __init__(
        self,
        folder: Path,
        head: Head,
        tokens: Tokens,
        layers: int | str = "all",
        device: str | None = "cpu",
        precision: str = "float32",
        fast: bool = True,
        whole_vocabulary: bool = False,
        init: Initialization = CHECKPOINT_INIT,
    ) -> None:
        keep_freed_memory()
        device = device or ("cuda" if has_usable_gpu() else "cpu")
        self.device, self._precision = torch.device(device), precision
        network: Network | None = None
        probe = np.arange(min(4, tokens.items))
        model, self._fresh = load_model(folder, head, init)
        if fast and (parts := find_parts(model)):
            expected = _probe(StockNetwork(model, head, tokens, torch.device("cpu")), probe)
            network = PackedNetwork(
                model, parts, head, tokens, self.device, layers, whole_vocabulary
            )
            if not torch.allclose(_probe(network, probe), expected, atol=1e-3, rtol=1e-3):
                log.warning("The fast path does not match %s, so it is not used.", folder)
                network, model = None, load_model(folder, head, init)[0]
        self.network = network or StockNetwork(model, head, tokens, self.device, layers)
        if layers == 0 and init.from_probe:
            use_onednn_for_inference(model.base_model)
        self._graphed = self.device.type == "cuda" and network is not None
        if self._graphed and not graphs_work(self.network, precision, probe):
            log.warning("CUDA graphs do not work here, so training is slower than it could be.")
            self._graphed = False
        self.gradients = self._new_gradients()
        self._pristine = [parameter.detach().clone() for parameter in self.gradients.parameters]

    def fit(
        self, fit: Fit, after_epoch: AfterEpoch | None = None, on_step: OnStep | None = None
    ) -> FitLogits:
        """Train from the pristine weights. Out of memory, start over with smaller micro-batches."""
        micro = min(fit.micro_batch or fit.recipe.batch_size, fit.recipe.batch_size)
        return self.retry_within_memory(partial(self._fit, fit, after_epoch, on_step), micro)[0]

    def retry_within_memory(self, attempt: Callable[[int], T], micro: int) -> tuple[T, int]:
        """Call `attempt` with a micro-batch, halved until it fits. Also returns the one used."""
        wanted = micro
        while True:
            try:
                return attempt(micro), micro
            except torch.OutOfMemoryError:
                if micro == 1 and not self.network.drop_frozen_states():
                    raise
            micro = (micro + 1) // 2 if micro > 1 else wanted
            log.warning("Out of memory: trying again with %d items per forward pass.", micro)
            targets = self.gradients.targets
            self.gradients = Gradients(self.network, self._precision)  # lets go of the graphs
            self.gradients.clear()
            gc.collect()
            torch.cuda.empty_cache()
            self.gradients = self._new_gradients()
            self.gradients.targets = targets

    @torch.no_grad()
    def reset(self, fit: Fit) -> None:
        """Return to the checkpoint's weights, with this fit's seed and targets."""
        self._restore()
        draw_fresh_weights(self.network.model, self._fresh, fit.seed)
        if fit.initial_head:
            layer = last_layer(self.network.model, self.network.head)
            layer.weight.copy_(torch.from_numpy(fit.initial_head.weights))
            if layer.bias is None:  # a decoder's
                layer.weight.add_(
                    torch.from_numpy(fit.initial_head.bias_as_weights).to(self.device)
                )
            else:
                layer.bias.copy_(torch.from_numpy(fit.initial_head.bias))
        set_targets(self.gradients, fit)
        torch.manual_seed(fit.seed)

    @torch.no_grad()
    def frozen_states(self, rows: np.ndarray) -> list[np.ndarray]:
        """The frozen layers' output for each of these rows, or none if it cannot be reused."""
        pieces = self._in_batches(self.network.frozen_states, rows)
        sizes = self.network.state_lengths.reshape(self.network.tokens.items, -1)[rows].sum(axis=1)
        return np.split(np.concatenate(pieces), np.cumsum(sizes)[:-1]) if pieces else []

    @torch.no_grad()
    def features(self, rows: np.ndarray, first: bool = False) -> np.ndarray:
        """Rows × options × layers × width, as `Network.features`."""
        found = np.concatenate(self._in_batches(partial(self.network.features, first=first), rows))
        return found.reshape(len(rows), -1, *found.shape[1:])

    @torch.no_grad()
    def head_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Rows × options × width: what the untrained model's last layer gets."""
        self._restore()
        network, layer = self.network, last_layer(self.network.model, self.network.head)
        weight, bias = layer.weight, layer.bias
        identity = torch.eye(layer.in_features, device=self.device)
        layer.weight = nn.Parameter(identity)
        layer.bias = None if bias is None else nn.Parameter(0 * identity[0])
        try:
            found = self._in_batches(
                lambda some: network.head_outputs(network.make_batch(some)).flatten(), rows
            )
        finally:
            layer.weight, layer.bias = weight, bias
        return np.concatenate(found).reshape(len(rows), -1, layer.in_features)

    def _restore(self) -> None:
        for parameter, pristine in zip(self.gradients.parameters, self._pristine, strict=True):
            parameter.copy_(pristine)

    def _in_batches(
        self, run: Callable[[np.ndarray], torch.Tensor | None], rows: np.ndarray
    ) -> list[np.ndarray]:
        self.network.set_training(False)
        with self.gradients.autocast():
            found = map(run, split_into_batches(rows, 32 if self.device.type == "cpu" else 128))
            return [piece.float().cpu().numpy() for piece in found if piece is not None]

    def _fit(
        self, fit: Fit, after_epoch: AfterEpoch | None, on_step: OnStep | None, micro: int
    ) -> FitLogits:
        started, started_at = time.perf_counter(), time.time()
        self.reset(fit)
        optimizer = Optimizer(self.gradients.parameters, fit.recipe, fit.rows_per_epoch)
        # Prediction keeps no activations, so it has room for more rows than training.
        held_batches = split_into_batches(fit.held_rows, 4 * micro)
        orders, seen, held = list(epoch_orders(fit)), [], []

        def predict() -> None:
            held.append(self._predict(held_batches))
            if after_epoch:
                after_epoch(held[-1].cpu().numpy())

        if fit.initial_head or not orders:
            predict()
        for order in orders:
            self.network.set_training(True)
            logits = []
            for rows in split_into_batches(fit.train_rows[order], fit.recipe.batch_size):
                logits += backpropagate(self.gradients, rows, len(rows), micro)
                optimizer.step()
                if on_step:
                    on_step(optimizer.steps)
            seen.append(torch.cat(logits))
            predict()
        held_logits = torch.stack(held).cpu().numpy()
        train_logits = np.zeros((len(orders), *fit.targets.shape), dtype=np.float32)
        for epoch, order in enumerate(orders):
            train_logits[epoch, order] = seen[epoch].cpu().numpy()
        facts = {
            "fit_seconds": time.perf_counter() - started,
            "started_at": started_at,
            "device": self.device.type,
            "threads": torch.get_num_threads(),
            "micro_batch": micro,
            "algorithm": ALGORITHM_VERSION,
        }
        return FitLogits(train_logits, held_logits, facts)

    @torch.no_grad()
    def _predict(self, batches: list[np.ndarray]) -> torch.Tensor:
        self.network.set_training(False)
        with self.gradients.autocast():
            return torch.cat([self.network(self.network.make_batch(rows)) for rows in batches])

    def _new_gradients(self) -> Gradients:
        return (GraphedGradients if self._graphed else Gradients)(self.network, self._precision)


@torch.no_grad()
def _probe(network: Network, rows: np.ndarray) -> torch.Tensor:
    network.set_training(False)
    return network(network.make_batch(rows)).cpu()
