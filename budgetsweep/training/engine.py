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

from budgetsweep.training.checkpoints import Head
from budgetsweep.training.families import parts_of
from budgetsweep.training.fits import ALGORITHM, Fit, FitLogits
from budgetsweep.training.gradients import Gradients, GraphedGradients, graphs_work
from budgetsweep.training.kernels import keep_freed_memory
from budgetsweep.training.loop import Optimizer, backpropagate, chunks, epoch_orders, set_targets
from budgetsweep.training.models import draw_fresh_weights, load_model
from budgetsweep.training.network import Network
from budgetsweep.training.packed import PackedNetwork
from budgetsweep.training.stock import StockNetwork
from budgetsweep.training.tokens import Tokens

log = logging.getLogger(__name__)
T = TypeVar("T")
AfterEpoch = Callable[[int, np.ndarray], None]
"""Gets the epoch's number, from 1, and the held rows' logits."""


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
        device: str | torch.device = "cpu",
        precision: str = "float32",
        fast: bool = True,
        whole_vocabulary: bool = False,
    ) -> None:
        keep_freed_memory()
        self.device, self._precision = torch.device(device), precision
        network: Network | None = None
        probe = np.arange(min(4, tokens.items))
        model, self._fresh = load_model(folder, head)
        if fast and (parts := parts_of(model)):
            expected = _probe(StockNetwork(model, head, tokens, torch.device("cpu")), probe)
            network = PackedNetwork(
                model, parts, head, tokens, self.device, layers, whole_vocabulary
            )
            if not torch.allclose(_probe(network, probe), expected, atol=1e-3, rtol=1e-3):
                log.warning("The fast path does not match %s, so it is not used.", folder)
                network, model = None, load_model(folder, head)[0]
        self.network = network or StockNetwork(model, head, tokens, self.device, layers)
        self._graphed = self.device.type == "cuda" and network is not None
        if self._graphed and not graphs_work(self.network, precision, probe):
            log.warning("CUDA graphs do not work here, so training is slower than it could be.")
            self._graphed = False
        self.gradients = self._new_gradients()
        self._pristine = [parameter.detach().clone() for parameter in self.gradients.parameters]

    def fit(self, fit: Fit, after_epoch: AfterEpoch | None = None) -> FitLogits:
        """Train from the pristine weights. Out of memory, start over with smaller micro-batches."""
        micro = min(fit.micro_batch or fit.recipe.batch_size, fit.recipe.batch_size)
        return self.within_memory(partial(self._fit, fit, after_epoch), micro)[0]

    def within_memory(self, attempt: Callable[[int], T], micro: int) -> tuple[T, int]:
        """Call `attempt` with a micro-batch, halved until it fits. Also returns the one used."""
        wanted = micro
        while True:
            try:
                return attempt(micro), micro
            except torch.OutOfMemoryError:
                if micro == 1 and not self.network.drop_states():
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

    def reset(self, fit: Fit) -> None:
        """Return to the checkpoint's weights, with this fit's seed and targets."""
        with torch.no_grad():
            for parameter, pristine in zip(self.gradients.parameters, self._pristine, strict=True):
                parameter.copy_(pristine)
        draw_fresh_weights(self.network.model, self._fresh, fit.seed)
        set_targets(self.gradients, fit)
        torch.manual_seed(fit.seed)

    @torch.no_grad()
    def frozen_states(self, rows: np.ndarray) -> np.ndarray | None:
        """The frozen layers' output for these rows, for `network.use_states`."""
        self.network.set_training(False)
        pieces = []
        for batch in chunks(rows, 32):
            with self.gradients.autocast():
                states = self.network.frozen_states(batch)
            if states is None:
                return None
            pieces.append(states.float())
        return torch.cat(pieces).cpu().numpy()

    def _fit(self, fit: Fit, after_epoch: AfterEpoch | None, micro: int) -> FitLogits:
        started, started_at = time.perf_counter(), time.time()
        self.reset(fit)
        optimizer = Optimizer(self.gradients.parameters, fit.recipe, fit.epoch_size)
        # Prediction keeps no activations, so it has room for more rows than training.
        held_batches = chunks(fit.held_rows, 4 * micro)
        orders, seen, held = list(epoch_orders(fit)), [], []
        for order in orders:
            self.network.set_training(True)
            logits = []
            for rows in chunks(fit.train_rows[order], fit.recipe.batch_size):
                logits += backpropagate(self.gradients, rows, len(rows), micro)
                optimizer.step()
            seen.append(torch.cat(logits))
            held.append(self._predict(held_batches))
            if after_epoch:
                after_epoch(len(held), held[-1].cpu().numpy())
        held_logits = torch.stack(held or [self._predict(held_batches)]).cpu().numpy()
        train_logits = np.zeros((len(orders), *fit.targets.shape), dtype=np.float32)
        for epoch, order in enumerate(orders):
            train_logits[epoch, order] = seen[epoch].cpu().numpy()
        facts = {
            "fit_seconds": time.perf_counter() - started,
            "started_at": started_at,
            "device": self.device.type,
            "threads": torch.get_num_threads(),
            "micro_batch": micro,
            "algorithm": ALGORITHM,
        }
        return FitLogits(train_logits, held_logits, facts)

    @torch.no_grad()
    def _predict(self, batches: list[np.ndarray]) -> torch.Tensor:
        self.network.set_training(False)
        with self.gradients.autocast():
            return torch.cat([self.network(self.network.batch(rows)) for rows in batches])

    def _new_gradients(self) -> Gradients:
        return (GraphedGradients if self._graphed else Gradients)(self.network, self._precision)


@torch.no_grad()
def _probe(network: Network, rows: np.ndarray) -> torch.Tensor:
    network.set_training(False)
    return network(network.batch(rows)).cpu()
