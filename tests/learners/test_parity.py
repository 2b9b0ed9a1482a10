"""The engine trains as a plain loop over the stock model does, on the CPU and on any GPU."""

import math

import numpy as np
import pytest
import torch
import transformers
from scipy.special import log_softmax

from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.loop import backpropagate, epoch_orders
from budgetsweep.learners.engine.packed import PackedNetwork
from budgetsweep.learners.engine.tokens import tokenize
from budgetsweep.learners.fits import Fit, Recipe
from budgetsweep.learners.heads import match_head
from tests import tiny

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PACKED = ["bert", "roberta", "xlm-roberta", "camembert", "albert", "distilbert"]
TRAIN, HELD = np.arange(30), np.arange(30, 40)


class PlainTrainer:
    """This is the reference: what a user would write with transformers alone."""

    def __init__(self, folder, family, task, layers):
        self.data = tiny.task_data(task)
        self.family = family
        self.task = task
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = tiny.auto_class(task).from_pretrained(folder).eval()
        if layers != "all":
            top = [f"layer{s}.{n}." for n in range(3 - layers, 3) for s in ("", "s")]
            for name, parameter in self.model.base_model.named_parameters():
                parameter.requires_grad = any(part in name for part in ["pooler", *top])

    def logits(self, rows):
        columns = [[column[row] for row in rows] for column in self.data.texts.values()]
        if self.task == "choice":
            options = [text for texts in zip(*columns[1:], strict=True) for text in texts]
            columns = [np.repeat(columns[0], 3).tolist(), options]
        segments = self.family in ("bert", "albert", "xlnet")
        inputs = self.tokenizer(
            *columns, padding=True, return_token_type_ids=segments, return_tensors="pt"
        )
        if self.task == "choice":
            return self.model(**{k: v.view(len(rows), 3, -1) for k, v in inputs.items()}).logits
        return self.model(**inputs).logits[:, [1, 2, 0]]

    def loss(self, fit, rows):
        logits, targets = self.logits(rows), torch.tensor(fit.targets[rows])
        smoothing = fit.recipe.label_smoothing
        return logits, torch.nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing)

    def train(self, fit):
        recipe = fit.recipe
        trained = [p for p in self.model.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [p for p in trained if p.ndim == 1], "weight_decay": 0},
        ]
        optimizer = torch.optim.AdamW(groups, lr=recipe.learning_rate)
        steps = recipe.epochs * math.ceil(len(TRAIN) / recipe.batch_size)
        schedule = transformers.get_linear_schedule_with_warmup(
            optimizer, math.ceil(recipe.warmup_ratio * steps), steps
        )
        train_logits = np.zeros((recipe.epochs, len(TRAIN), 3))
        held_logits = []
        for epoch, order in enumerate(epoch_orders(fit)):
            for rows in torch.tensor(order).split(recipe.batch_size):
                logits, loss = self.loss(fit, rows.tolist())
                train_logits[epoch, rows.tolist()] = logits.detach().numpy()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(trained, 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            held_logits.append(self.logits(HELD).detach().numpy())
        return train_logits, np.array(held_logits)


def prepare(folder, family, task, layers, micro_batch=None, **options):
    data = tiny.task_data(task)
    checkpoint = find_checkpoint(str(folder))
    head = match_head(checkpoint, data.classes, task == "choice")
    engine = Engine(folder, head, tokenize(data, checkpoint, 64), layers, DEVICE, **options)
    assert isinstance(engine.network, PackedNetwork) == (family in PACKED)
    recipe = Recipe(layers, 1e-3, 8, 2, weight_decay=0.5, warmup_ratio=0.2, label_smoothing=0.1)
    targets = (data.counts[TRAIN] / 20).astype(np.float32)
    return engine, Fit(TRAIN, targets, HELD, 3, recipe=recipe, micro_batch=micro_batch)


def assert_same_training(engine, plain, fit):
    before = plain.logits(HELD).detach().numpy()
    outputs = engine.fit(fit)
    train_logits, held_logits = plain.train(fit)
    assert np.abs(held_logits[-1] - before).max() > 0.02
    # Log-probabilities: a shift of all choices' logits has no gradient, so Adam follows rounding.
    pairs = [(outputs.train_logits, train_logits), (outputs.held_logits, held_logits)]
    for actual, expected in pairs:
        np.testing.assert_allclose(log_softmax(actual, -1), log_softmax(expected, -1), atol=5e-4)


@pytest.mark.parametrize("task", ["single", "pair", "choice"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_logits_gradients_and_training_match_the_stock_model(tmp_path, family, task):
    tiny.save_model(tmp_path, family, task)
    engine, fit = prepare(tmp_path, family, task, "all")
    plain = PlainTrainer(tmp_path, family, task, "all")

    rows = np.array([7, 0, 21, 3, 12, 29, 5])
    engine.reset(fit)
    engine.network.set_training(True)
    [logits] = backpropagate(engine.gradients, rows, len(rows), len(rows))
    expected, loss = plain.loss(fit, rows)
    loss.backward()
    torch.testing.assert_close(logits.cpu(), expected.detach(), atol=2e-5, rtol=1e-4)
    for name, parameter in engine.network.model.named_parameters():
        reference = plain.model.get_parameter(name)
        expected = torch.zeros_like(reference) if reference.grad is None else reference.grad
        if parameter.shape != reference.shape:
            expected = expected[np.unique(engine.network.tokens.ids)]
        actual = torch.zeros_like(expected) if parameter.grad is None else parameter.grad.cpu()
        torch.testing.assert_close(actual, expected, atol=5e-5, rtol=1e-3, msg=name)
    plain.model.zero_grad()

    assert_same_training(engine, plain, fit)


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize(
    ("family", "task", "layers"),
    [
        *[(family, "pair", 1) for family in tiny.FAMILIES if family != "albert"],
        *[(family, "choice", 0) for family in ("bert", "roberta", "albert", "xlnet")],
        ("distilbert", "choice", 2),
        ("deberta-v2", "single", 2),
        ("bert", "single", 3),
    ],
)
def test_top_layers_train_as_in_a_frozen_stock_model(tmp_path, family, task, layers, cached):
    tiny.save_model(tmp_path, family, task)
    engine, fit = prepare(tmp_path, family, task, layers)
    if cached:
        engine.network.use_frozen_states(engine.frozen_states(np.append(TRAIN, HELD)))
        # With the frozen part ruined, only the stored states can give the right answer.
        engine.network.model.get_input_embeddings().weight.data.zero_()
    assert_same_training(engine, PlainTrainer(tmp_path, family, task, layers), fit)


def test_micro_batches_add_up_to_the_whole_batch(tmp_path):
    engine, fit = prepare(tiny.save_model(tmp_path), "bert", "pair", "all", micro_batch=3)
    assert_same_training(engine, PlainTrainer(tmp_path, "bert", "pair", "all"), fit)


@pytest.mark.parametrize("family", ["roberta", "deberta-v2"])
def test_mixed_precision_stays_close_to_float32(tmp_path, family):
    tiny.save_model(tmp_path, family)
    engine, fit = prepare(tmp_path, family, "pair", "all", precision="bfloat16")
    _, held = PlainTrainer(tmp_path, family, "pair", "all").train(fit)
    assert 1e-4 < np.abs(engine.fit(fit).held_logits - held).max() < 0.2


@pytest.mark.parametrize("task", ["pair", "choice"])
def test_the_filler_tokens_that_a_gpu_needs_change_nothing(tmp_path, task):
    engine, fit = prepare(tiny.save_model(tmp_path, task=task), "bert", task, "all")
    engine.network.round_sizes = True
    assert engine.network.make_batch(TRAIN[:8]).sizes[-1] % 256 == 0
    assert_same_training(engine, PlainTrainer(tmp_path, "bert", task, "all"), fit)
