"""The engine's fits repeat exactly, survive a lack of memory, and can be stored and resumed."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.engine import engine as engine_module
from budgetsweep.learners.engine.base_stage import save_model, train_base
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.kernels import dropout
from budgetsweep.learners.engine.loop import backpropagate, epoch_orders
from budgetsweep.learners.engine.saving import fit_keeping_best
from budgetsweep.learners.engine.stock import StockNetwork
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.fits import Fit, FitLogits, Recipe
from budgetsweep.learners.heads import match_head
from tests import tiny

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DATA = tiny.task_data("pair")
TARGETS = (DATA.counts[:30] / 20).astype(np.float32)
FIT = Fit(
    np.arange(30), TARGETS, np.arange(30, 40), recipe=Recipe("all", 1e-3, 8, 2), epoch_size=30
)


def load_engine(folder, head=None, **options):
    checkpoint = find_checkpoint(str(folder))
    head = match_head(checkpoint, DATA.classes, False, head)
    return Engine(folder, head, tokenize(DATA, checkpoint, 64), device=DEVICE, **options)


@pytest.mark.parametrize("head", [None, "new"])
@pytest.mark.parametrize(("family", "layers"), [("bert", "all"), ("roberta", 1), ("xlnet", 1)])
def test_a_fit_does_not_depend_on_what_its_worker_ran_before(tmp_path, family, layers, head):
    tiny.save_model(tmp_path, family, dropout=0.1)
    alone = load_engine(tmp_path, head, layers=layers).fit(FIT)
    used = load_engine(tmp_path, head, layers=layers)
    other = used.fit(replace(FIT, seed=1))
    used.fit(replace(FIT, recipe=Recipe(layers, 1e30, 5, 1), targets=TARGETS[::-1]))
    after = used.fit(FIT)
    assert np.array_equal(after.train_logits, alone.train_logits)
    assert np.array_equal(after.held_logits, alone.held_logits)
    assert not np.allclose(other.held_logits, alone.held_logits)


def test_training_reaches_soft_targets_which_binary_cross_entropy_would_not(tmp_path):
    targets = np.tile(np.float32([0.6, 0.3, 0.1]), (30, 1))
    fit = replace(FIT, recipe=Recipe("all", 1e-2, 30, 80), targets=targets)
    logits = load_engine(tiny.save_model(tmp_path)).fit(fit).train_logits[-1]
    # Sigmoids fitted to these targets would give a softmax of .74, .21, .05.
    np.testing.assert_allclose(torch.tensor(logits).softmax(dim=1), targets, atol=0.02)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "albert"])
def test_dropout_shakes_logits_as_much_as_in_the_stock_model(tmp_path, family):
    tiny.save_model(tmp_path, family, dropout=0.2)
    spreads = []
    for fast in (True, False):
        network = load_engine(tmp_path, fast=fast).network
        network.set_training(True)
        torch.manual_seed(0)
        with torch.no_grad():
            spreads.append(network(network.make_batch(np.zeros(3000, dtype=int))).std(dim=0).cpu())
    torch.testing.assert_close(*spreads, atol=0, rtol=0.07)


def test_frozen_layers_run_without_dropout(tmp_path):
    engine = load_engine(tiny.save_model(tmp_path, dropout=0.3), layers=1)
    engine.network.set_training(True)
    first, second = (engine.network.frozen_states(np.arange(5)) for _ in range(2))
    assert torch.equal(first, second)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    values = dropout(torch.ones(999, 1001), torch.nn.Dropout(0.1))
    assert (values == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert values.max() == pytest.approx(1 / 0.9, abs=1e-4)


def test_a_subset_is_cycled_to_the_same_number_of_steps():
    [order, _] = epoch_orders(replace(FIT, epoch_size=100))
    assert len(order) == 100
    assert set(np.bincount(order)) == {3, 4}


def leave_room_for_two_rows(engine, monkeypatch):
    make_batch = engine.network.make_batch

    def make_small_batch(rows):
        if len(rows) > 2 and torch.is_grad_enabled():
            raise torch.OutOfMemoryError
        return make_batch(rows)

    monkeypatch.setattr(engine.network, "make_batch", make_small_batch)


def test_out_of_memory_halves_the_micro_batch_and_keeps_the_batch(tmp_path, monkeypatch):
    engine = load_engine(tiny.save_model(tmp_path))
    expected = engine.fit(FIT)
    leave_room_for_two_rows(engine, monkeypatch)
    outputs = engine.fit(FIT)
    assert outputs.facts["micro_batch"] == 2
    np.testing.assert_allclose(outputs.held_logits, expected.held_logits, atol=5e-4)


def test_a_base_stage_out_of_memory_goes_on_with_the_same_batch(tmp_path, monkeypatch):
    engine = load_engine(tiny.save_model(tmp_path))
    expected = engine.fit(FIT).held_logits[-1]
    leave_room_for_two_rows(engine, monkeypatch)
    train_base(engine, FIT, resume=None, checkpoint_seconds=1e9, on_checkpoint=print, on_step=int)
    engine.network.set_training(False)
    with torch.no_grad():
        logits = engine.network(engine.network.make_batch(FIT.held_rows))
    np.testing.assert_allclose(logits.cpu(), expected, atol=5e-4)


def test_a_fast_path_that_disagrees_with_the_model_is_not_used(tmp_path, monkeypatch):
    find_parts = engine_module.find_parts
    monkeypatch.setattr(
        engine_module, "find_parts", lambda m: replace(find_parts(m), first_position=1)
    )
    assert isinstance(load_engine(tiny.save_model(tmp_path)).network, StockNetwork)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_a_step_never_waits_for_the_gpu(tmp_path):
    engine = load_engine(tiny.save_model(tmp_path, dropout=0.1), precision="bfloat16")
    assert isinstance(engine.gradients, engine_module.GraphedGradients)
    engine.fit(FIT)
    optimizer = engine_module.Optimizer(engine.gradients.parameters, FIT.recipe, 30)
    torch.cuda.set_sync_debug_mode("error")
    try:
        backpropagate(engine.gradients, next(epoch_orders(FIT))[:8], 8, 8)
        optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert optimizer.steps == 1


def test_outputs_survive_storage():
    outputs = FitLogits(np.ones((2, 3, 2), np.float32), np.zeros((2, 1, 2), np.float32), {"a": 1})
    again = FitLogits.from_bytes(outputs.to_bytes())
    assert again.facts == {"a": 1}
    assert np.array_equal(again.train_logits, outputs.train_logits)
    assert np.array_equal(again.held_logits, outputs.held_logits)


def test_a_resumed_base_equals_an_unbroken_one_and_names_its_outputs(tmp_path):
    source = tiny.save_model(tmp_path / "source", dropout=0.1, labels=["a", "b", "c"])
    order = ["neutral", "contradiction", "entailment"]
    checkpoints = []
    steps = []

    def train(resume, folder):
        engine = load_engine(source, order, whole_vocabulary=True)
        train_base(
            engine,
            FIT,
            resume=resume,
            checkpoint_seconds=0,
            on_checkpoint=checkpoints.append,
            on_step=steps.append,
        )
        save_model(engine, tmp_path / folder)
        return find_checkpoint(str(tmp_path / folder))

    whole = train(None, "whole")
    resumed = train(checkpoints[4], "resumed")
    assert steps == [1, 2, 3, 4, 5, 6, 7, 8, 6, 7, 8]
    assert whole.revision == resumed.revision != find_checkpoint(str(source)).revision
    assert list(whole.config["id2label"].values()) == order


def test_texts_over_the_limit_are_cut_and_counted(tmp_path):
    checkpoint = find_checkpoint(str(tiny.save_model(tmp_path)))
    texts = {"text": ("the baker " * 20, "the baker", "the [PAD] baker")}
    tokens = tokenize(replace(DATA.take(range(3)), texts=texts), checkpoint, 16)
    assert (tokens.lengths[:2].tolist(), tokens.truncated_items) == ([16, 4], 1)
    assert tokens.pad_id not in tokens.ids


def test_a_checkpoint_with_missing_layers_is_refused(tmp_path):
    config = tiny.save_model(tmp_path) / "config.json"
    config.write_text(
        config.read_text().replace('"num_hidden_layers": 3', '"num_hidden_layers": 4')
    )
    with pytest.raises(bs.InputError, match=r"no weights for .*layer\.3"):
        load_engine(tmp_path)


def pretend_a_gpu(engine):
    """Return a function that stores the frozen states on the CPU as it would on a GPU."""
    shards = engine.frozen_states(np.arange(40))
    return lambda: engine.network._copy_states_to_device(shards)


def test_frozen_states_reach_a_gpu_once_and_change_nothing(tmp_path, monkeypatch):
    engine = load_engine(tiny.save_model(tmp_path), layers=1)
    expected = engine.fit(FIT)
    store_states = pretend_a_gpu(engine)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "cat", lambda *_: pytest.fail("a second copy"))
        store_states()
    assert engine.network.has_frozen_states
    np.testing.assert_allclose(engine.fit(FIT).held_logits, expected.held_logits, atol=5e-4)


@pytest.mark.parametrize("when", ["placing", "training"])
def test_frozen_states_that_do_not_fit_on_a_gpu_are_computed_again(tmp_path, monkeypatch, when):
    def no_room(*_, **__):
        raise torch.OutOfMemoryError

    engine = load_engine(tiny.save_model(tmp_path), layers=1)
    expected = engine.fit(FIT)
    store_states = pretend_a_gpu(engine)
    monkeypatch.setattr(engine.network, "_stored_states", no_room)
    with monkeypatch.context() as patch:
        if when == "placing":
            patch.setattr(torch, "empty", no_room)
        store_states()
    outputs = engine.fit(FIT)
    assert outputs.facts["micro_batch"] == 8 and not engine.network.has_frozen_states
    np.testing.assert_allclose(outputs.held_logits, expected.held_logits, atol=5e-4)


def test_an_attempt_that_ran_out_of_memory_leaves_no_epochs_behind(tmp_path, monkeypatch):
    engine = load_engine(tiny.save_model(tmp_path))
    real, calls = engine_module.backpropagate, []

    def out_of_memory_in_the_second_epoch(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise torch.OutOfMemoryError
        return real(*arguments)

    monkeypatch.setattr(engine_module, "backpropagate", out_of_memory_in_the_second_epoch)
    assert len(fit_keeping_best(engine, FIT, lambda _: 0)) == FIT.recipe.epochs
