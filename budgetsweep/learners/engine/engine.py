"""This module keeps a model loaded, and runs one fit after another on it."""

import gc
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from budgetsweep.errors import InputError
from budgetsweep.learners.engine.families import find_parts
from budgetsweep.learners.engine.gpu import choose_device, retry_in_smaller_batches
from budgetsweep.learners.engine.gradients import (
    Gradients,
    GraphedGradients,
    Loss,
    cuda_graphs_work,
)
from budgetsweep.learners.engine.kernels import keep_freed_memory, use_onednn_for_inference
from budgetsweep.learners.engine.loop import (
    Optimizer,
    backpropagate,
    epoch_orders,
    set_targets,
    split_into_batches,
)
from budgetsweep.learners.engine.models import draw_fresh_weights, find_output_layer, load_model
from budgetsweep.learners.engine.network import Network
from budgetsweep.learners.engine.packed import PackedNetwork
from budgetsweep.learners.engine.stock import StockNetwork
from budgetsweep.learners.engine.tokens import Tokens
from budgetsweep.learners.fits import ALGORITHM_VERSION, Fit, FitLogits, LinearHead
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import CHECKPOINT_INIT, Initialization

log = logging.getLogger(__name__)

T = TypeVar("T")
AfterEpoch = Callable[[np.ndarray], None]
"""Gets the logits of the held rows, as rows × classes, each time that they are predicted."""
OnStep = Callable[[int], None]
"""Gets the number of the optimizer's steps that are done."""

_SAMPLE_ITEMS = 4
"""The items on which a shortcut is compared with the plain computation."""
_CPU_ENCODING_ITEMS = 32
_GPU_ENCODING_ITEMS = 128
_PREDICTION_BATCH_FACTOR = 4
"""Prediction keeps no activations, so it has room for this many times the rows of training."""


class Engine:
    """An engine trains one model on one dataset, with one choice of layers, for many fits.

    A fit's result never depends on earlier fits. The fast path and CUDA graphs are each compared
    with the plain computation on a few items, and are not used if they differ.

    Args:
        folder: The pretrained model's files.
        head: How the model's outputs map to the data's classes.
        tokens: The tokenized dataset.
        layers: The number of top layers that are trained, or "all".
        device: The torch device, or None for the user's choice, or else a GPU if there is one.
        precision: "float32", or "bfloat16" for mixed precision.
        fast: Whether to try the fast path. False forces the model's own forward pass.
        whole_vocabulary: Whether to keep the embeddings of words that the data lacks, so that the
            model can be saved and used on other texts.
        init: Whether fits start from a probe or from the checkpoint.

    Attributes:
        device: The device that the model is on.
        network: The model, bound to the dataset.
        gradients: What runs the forward and backward passes.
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
        self.device = torch.device(device) if device else choose_device()
        is_cpu = self.device.type == "cpu"
        self._encoding_items = _CPU_ENCODING_ITEMS if is_cpu else _GPU_ENCODING_ITEMS
        self._precision = precision
        sample_rows = np.arange(min(_SAMPLE_ITEMS, tokens.items))
        model, self._fresh_names = load_model(folder, head, init)

        packed: Network | None = None
        parts = find_parts(model) if fast else None
        if parts:
            cpu = torch.device("cpu")
            expected = _predict_rows(StockNetwork(model, head, tokens, cpu), sample_rows)
            packed = PackedNetwork(
                model, parts, head, tokens, self.device, layers, whole_vocabulary
            )
            actual = _predict_rows(packed, sample_rows)
            if not torch.allclose(actual, expected, atol=1e-3, rtol=1e-3):
                log.warning("The fast path does not match %s, so it is not used.", folder)
                packed = None
                model, _ = load_model(folder, head, init)  # The fast path has changed the first.
        self.network = packed or StockNetwork(model, head, tokens, self.device, layers)
        if layers == 0 and init.from_probe:
            use_onednn_for_inference(model.base_model)

        self._loss: Loss | None = None
        self._is_adapted = False
        self._dropout: float | None = None
        self._loaded_dropout = {
            module: module.p for module in model.modules() if isinstance(module, nn.Dropout)
        }
        self._uses_graphs = self.device.type == "cuda" and packed is not None
        if self._uses_graphs and not cuda_graphs_work(self.network, precision, sample_rows):
            log.warning("CUDA graphs do not work here, so training is slower than it could be.")
            self._uses_graphs = False
        self.gradients = self._new_gradients()
        self._pristine = [parameter.detach().clone() for parameter in self.gradients.parameters]

    def fit(
        self,
        fit: Fit,
        after_epoch: AfterEpoch | None = None,
        on_step: OnStep | None = None,
        on_start: Callable[[], None] | None = None,
    ) -> FitLogits:
        """Train from the weights that the model was loaded with, and leave it trained.

        If the GPU runs out of memory, the fit starts over with fewer items per forward pass.

        Args:
            fit: What to train on, and what to predict.
            after_epoch: Gets the held-out items' logits, as rows × classes, after each epoch. If
                the fit has an initial head or no epochs, it also gets them before any training.
            on_step: Gets the number of steps that are done, after each.
            on_start: Is called before each attempt, so that a caller can forget an abandoned one.

        Returns:
            The logits of the training rows and of the held-out items for each epoch, with facts
            about the run, such as its time.
        """
        micro_batch = min(fit.micro_batch or fit.recipe.batch_size, fit.recipe.batch_size)

        def attempt(items_per_pass: int) -> FitLogits:
            """Run the whole fit with this many items in a forward pass."""
            if on_start:
                on_start()
            return self._attempt_fit(fit, after_epoch, on_step, items_per_pass)

        logits, _ = self.retry_within_memory(attempt, micro_batch)
        return logits

    def use_loss(self, loss: Loss) -> None:
        """Train with another loss than cross-entropy from now on, and so without CUDA graphs.

        Args:
            loss: The user's loss.
        """
        self._loss = loss
        self._uses_graphs = False
        self.gradients = self._new_gradients()

    def adapt(self, change: Callable[[Any], Any], fit: Fit) -> None:
        """Let the user change the model that one fit starts from. The engine is then for that fit.

        Args:
            change: Takes the model, and returns the one to train. The engine must not be `fast`.
            fit: The fit, whose first weights are set before the change.

        Raises:
            InputError: If the result is no torch module, or has nothing to train.
        """
        self.reset(fit)
        model = change(self.network.model)
        if not isinstance(model, nn.Module) or not any(p.requires_grad for p in model.parameters()):
            raise InputError(
                "A learner's adapt must return a torch module with parameters to train."
            )
        self.network.model = model.to(self.device)
        self._is_adapted = True
        self.gradients = self._new_gradients()
        self._pristine = [parameter.detach().clone() for parameter in self.gradients.parameters]

    def retry_within_memory(self, attempt: Callable[[int], T], micro_batch: int) -> tuple[T, int]:
        """Run a computation, halving its items per forward pass whenever GPU memory runs out.

        If even one item is too many, the frozen layers' stored output is dropped from the GPU, and
        the halving starts again from the first size. Each retry logs a warning, and discards the
        gradients and any CUDA graphs.

        Args:
            attempt: The computation, which gets the number of items per forward pass.
            micro_batch: The first number to try.

        Returns:
            The computation's result, and the number of items per forward pass that worked.

        Raises:
            torch.OutOfMemoryError: If one item is too many and there is nothing left to drop.
        """
        first_size = micro_batch
        while True:
            try:
                return attempt(micro_batch), micro_batch
            except torch.OutOfMemoryError:
                if micro_batch == 1 and not self.network.drop_frozen_states():
                    raise
            micro_batch = (micro_batch + 1) // 2 if micro_batch > 1 else first_size
            log.warning("Out of memory: trying again with %d items per forward pass.", micro_batch)
            self._release_gradient_memory()

    @torch.no_grad()
    def reset(self, fit: Fit) -> None:
        """Undo all training, and prepare the model for a fit.

        This changes the weights and the loss's targets in place, and seeds torch's global
        generator.

        Args:
            fit: Gives the seed for new weights and dropout, the targets, and any initial head.
        """
        self._restore_pristine_weights()
        self._set_dropout(fit.recipe.dropout)
        if not self._is_adapted:
            draw_fresh_weights(self.network.model, self._fresh_names, fit.seed)
            if fit.initial_head:
                self._set_output_layer(fit.initial_head)
        set_targets(self.gradients, fit)
        torch.manual_seed(fit.seed)

    @torch.no_grad()
    def frozen_states(self, rows: np.ndarray) -> list[np.ndarray]:
        """Run the layers that are not trained, so that their output can be stored and reused.

        Args:
            rows: The items' positions.

        Returns:
            For each row, its states × width: one per token, or one per sequence if only the head of
            a BERT-like model is trained. The list is empty if no layers are frozen, or the model
            cannot go on from stored states.
        """
        batches = self._evaluate_in_batches(self.network.frozen_states, rows)
        if not batches:
            return []
        lengths_by_item = self.network.state_lengths.reshape(self.network.tokens.items, -1)
        states_per_row = lengths_by_item[rows].sum(axis=1)
        return np.split(np.concatenate(batches), np.cumsum(states_per_row)[:-1])

    @torch.no_grad()
    def features(self, rows: np.ndarray, first: bool = False) -> np.ndarray:
        """Encode some items into one vector for each of the model's layers.

        Args:
            rows: The items' positions.
            first: Whether to take the first token's state, in place of the mean over tokens.

        Returns:
            Rows × options × layers × width. The embeddings count as the first of the layers. Only a
            multiple-choice task has more than one option.
        """
        encode = partial(self.network.features, first=first)
        by_sequence = np.concatenate(self._evaluate_in_batches(encode, rows))
        return by_sequence.reshape(len(rows), -1, *by_sequence.shape[1:])

    @torch.no_grad()
    def head_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Undo all training, and compute the vectors that the model's output layer gets.

        Args:
            rows: The items' positions.

        Returns:
            Rows × options × width. Only a multiple-choice task has more than one option.
        """
        self._restore_pristine_weights()
        network = self.network

        def flat_outputs(batch_rows: np.ndarray) -> torch.Tensor:
            """Return the output layer's inputs for the items at these positions, flattened.

            The layer passes them on, since its weights are the identity meanwhile.
            """
            return network.head_outputs(network.make_batch(batch_rows)).flatten()

        # With the identity as its weights, the layer passes its inputs on.
        layer = find_output_layer(network.model, network.head)
        weight, bias = layer.weight, layer.bias
        layer.weight = nn.Parameter(torch.eye(layer.in_features, device=self.device))
        if bias is not None:
            layer.bias = nn.Parameter(torch.zeros(layer.in_features, device=self.device))
        try:
            batches = self._evaluate_in_batches(flat_outputs, rows)
        finally:
            layer.weight, layer.bias = weight, bias
        return np.concatenate(batches).reshape(len(rows), -1, layer.in_features)

    def _attempt_fit(
        self, fit: Fit, after_epoch: AfterEpoch | None, on_step: OnStep | None, micro_batch: int
    ) -> FitLogits:
        """Reset the model and run a whole fit once, without catching a lack of memory.

        Args:
            fit: What to train on, and what to predict.
            after_epoch: If given, gets the held-out items' logits each time that they are
                predicted: after each epoch, and before training if the fit has an initial head or
                no epochs.
            on_step: If given, gets the number of the optimizer's steps that are done, after each.
            micro_batch: The most items in a forward pass of training. Prediction takes four times
                that.

        Returns:
            The logits of the training rows and of the held-out items for each epoch, with facts
            about the run, such as its time. The model is left trained.
        """
        timer_start = time.perf_counter()
        started_at = time.time()
        self.reset(fit)
        optimizer = Optimizer(self.gradients.parameters, fit.recipe, fit.rows_per_epoch)
        held_batches = split_into_batches(fit.held_rows, _PREDICTION_BATCH_FACTOR * micro_batch)
        orders = list(epoch_orders(fit))
        train_by_epoch = []
        held_by_epoch = []

        def predict_held_rows() -> None:
            """Record the held-out items' present logits, and pass them to any callback."""
            held_by_epoch.append(self._predict_batches(held_batches))
            if after_epoch:
                after_epoch(held_by_epoch[-1].cpu().numpy())

        if fit.initial_head or not orders:
            predict_held_rows()
        for order in orders:
            self.network.set_training(True)
            logits = []
            for rows in split_into_batches(fit.train_rows[order], fit.recipe.batch_size):
                logits += backpropagate(self.gradients, rows, len(rows), micro_batch)
                optimizer.step()
                if on_step:
                    on_step(optimizer.steps)
            train_by_epoch.append(torch.cat(logits))
            predict_held_rows()

        held_logits = torch.stack(held_by_epoch).cpu().numpy()
        train_logits = np.zeros((len(orders), *fit.targets.shape), dtype=np.float32)
        for epoch, order in enumerate(orders):
            train_logits[epoch, order] = train_by_epoch[epoch].cpu().numpy()
        facts = {
            "fit_seconds": time.perf_counter() - timer_start,
            "started_at": started_at,
            "device": self.device.type,
            "threads": torch.get_num_threads(),
            "micro_batch": micro_batch,
            "algorithm": ALGORITHM_VERSION,
        }
        return FitLogits(train_logits, held_logits, facts)

    @torch.no_grad()
    def _predict_batches(self, batches: list[np.ndarray]) -> torch.Tensor:
        """Predict some items without dropout or gradients, and leave the model in evaluation mode.

        Args:
            batches: The items' positions, as an array for each forward pass.

        Returns:
            Rows × classes of logits for all batches in order, on the model's device.
        """
        self.network.set_training(False)
        with self.gradients.autocast():
            return torch.cat([self.network(self.network.make_batch(rows)) for rows in batches])

    def _evaluate_in_batches(
        self, compute: Callable[[np.ndarray], torch.Tensor | None], rows: np.ndarray
    ) -> list[np.ndarray]:
        """Apply a computation to some items batch by batch, and leave the model in evaluation mode.

        Args:
            compute: Gets a batch's positions, and returns a tensor or None.
            rows: The items' positions, which are taken 32 at a time on a CPU and 128 on a GPU.
                Once the GPU has run out of memory, they are taken in smaller batches.

        Returns:
            A float32 array for each batch, in order. A result of None is left out.
        """
        self.network.set_training(False)

        def compute_all(batch_size: int) -> list[np.ndarray]:
            """Apply the computation to all rows, this many at a time."""
            with self.gradients.autocast():
                results = map(compute, split_into_batches(rows, batch_size))
                return [result.float().cpu().numpy() for result in results if result is not None]

        arrays, self._encoding_items = retry_in_smaller_batches(compute_all, self._encoding_items)
        return arrays

    def _restore_pristine_weights(self) -> None:
        """Set the trainable parameters back to the values that they were loaded with."""
        for parameter, pristine in zip(self.gradients.parameters, self._pristine, strict=True):
            parameter.copy_(pristine)

    def _set_dropout(self, rate: float | None) -> None:
        """Give all dropout modules one rate, or with None the rates that they were loaded with."""
        if rate == self._dropout:
            return
        self._dropout = rate
        for module, loaded_rate in self._loaded_dropout.items():
            module.p = loaded_rate if rate is None else rate
        if self._uses_graphs:  # A graph has the rate that it was recorded with.
            self._release_gradient_memory()

    def _set_output_layer(self, head: LinearHead) -> None:
        """Overwrite the model's output layer with the weights and bias in `head`.

        If the layer has no bias, a matrix that has the same effect at the mean input is added to
        its weights.
        """
        layer = find_output_layer(self.network.model, self.network.head)
        layer.weight.copy_(torch.from_numpy(head.weights))
        if layer.bias is None:  # A decoder's has none.
            layer.weight.add_(torch.from_numpy(head.bias_as_weights).to(self.device))
        else:
            layer.bias.copy_(torch.from_numpy(head.bias))

    def _release_gradient_memory(self) -> None:
        """Free the gradients and any CUDA graphs, and set up new ones with the same targets."""
        targets = self.gradients.targets
        self.gradients = Gradients(self.network, self._precision)  # This lets go of the graphs.
        self.gradients.clear()
        gc.collect()
        torch.cuda.empty_cache()
        self.gradients = self._new_gradients()
        self.gradients.targets = targets

    def _new_gradients(self) -> Gradients:
        """Create what runs the forward and backward passes, with CUDA graphs where those work.

        The new object is returned and not stored, and its targets are zeros.
        """
        if self._uses_graphs:
            return GraphedGradients(self.network, self._precision)
        gradients = Gradients(self.network, self._precision)
        gradients.loss = self._loss
        return gradients


@torch.no_grad()
def _predict_rows(network: Network, rows: np.ndarray) -> torch.Tensor:
    """Predict some items in one batch without gradients, and leave the network in evaluation mode.

    Args:
        network: The model, bound to its dataset.
        rows: The items' positions in that dataset.

    Returns:
        Rows × classes of logits, on the CPU.
    """
    network.set_training(False)
    return network(network.make_batch(rows)).cpu()
