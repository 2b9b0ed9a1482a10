"""A new learner is one class, and every client takes it."""

from contextlib import ExitStack

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import budgetsweep as bs
from budgetsweep.budgets.purchases import Buyer
from budgetsweep.campaign.ranking import rank_items
from budgetsweep.data.texts import model_inputs
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.execution.session import Session
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import Fit, FitLogits, LinearHead, Recipe
from budgetsweep.learners.heads import match_head
from budgetsweep.learners.learner import Learner
from budgetsweep.learners.probe import Probe
from budgetsweep.learners.tfidf import TfIdf
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.cross_validation import measure_learning_curve
from budgetsweep.orders.request import OrderRequest
from budgetsweep.orders.sentences import explain_decision
from budgetsweep.store.store import Store
from tests import sweeps, tiny

TICKETS = bs.load("demo-tickets")


class NaiveBayes(Learner):
    name = key = "naive Bayes"

    def fit(self, fits):
        words = CountVectorizer().fit_transform(model_inputs(self.data)[0])
        for fit in fits:
            uses = words[fit.train_rows].T @ fit.targets + 1
            logits = words[fit.held_rows] @ np.log(uses / uses.sum(axis=0))
            yield FitLogits(np.empty(0), logits[None] / 2)


def test_a_learner_of_ones_own_gives_an_order_and_a_round():
    learner = NaiveBayes(TICKETS)
    advice = explain_decision(
        Advisor(measure_learning_curve(learner)).decide(OrderRequest.from_options(budget=2_000))
    )
    assert (advice.verdict, advice.learner, advice.order.cost) == ("buy", "naive Bayes", 2_000)
    assert advice.majority_baseline < advice.now.estimate < advice.order.expected.estimate
    assert np.ptp(rank_items(learner, None, False, learner.split.trainable).usefulness) > 0.1
    with pytest.raises(bs.InputError, match="naive Bayes cannot be saved"):
        learner.save(None, None, None)


@pytest.mark.slow
def test_any_learner_runs_on_ray_as_it_does_here(shared_ray, tmp_path):
    learner = TfIdf(TICKETS)
    bought = Buyer(learner.split).buy(bs.Uniform(1), 0)
    planned = PlannedFit(learner, Recipe(), "a fit", 0, bought, "distribution")
    store = Store(str(tmp_path))
    with ExitStack() as stack:
        session = Session(sweeps.config("none", tmp_path), store, stack)
        list(session.fit({"key": planned}))
    sweeps.assert_same_fits(store, {"key": next(learner.fit([planned.make_fit()]))})


def fine_tune(data, folder, layers=1):
    checkpoint = find_checkpoint(str(folder))
    return FineTune(data, checkpoint, match_head(checkpoint, data.classes, False, "new"), layers)


@pytest.mark.parametrize("make", [lambda data, _: TfIdf(data), Probe, fine_tune])
def test_the_heavier_of_two_opposed_labels_wins(make, tiny_model):
    learner = make(tiny.task_data("single", 60), tiny_model)
    rows = np.arange(60)
    targets = np.eye(3, dtype=np.float32)[rows % 2]
    recipe = Recipe(1, 1e-2, epochs=5)
    for heavy in (0, 1):
        weights = np.where(rows % 2 == heavy, 10.0, 1.0)
        [outputs] = learner.fit(
            [Fit(rows[:40], targets[:40], rows[40:], 0, weights[:40], recipe=recipe)]
        )
        assert np.mean(outputs.held_logits[-1].argmax(axis=1) == heavy) > 0.8


def test_a_fit_starts_from_the_head_that_it_is_given(tiny_model):
    head = LinearHead(np.zeros((3, 32), np.float32), np.float32([1, 2, 3]))
    fit = Fit(
        np.arange(0), np.zeros((0, 3)), np.arange(5), initial_head=head, recipe=Recipe(1, epochs=0)
    )
    [outputs] = fine_tune(tiny.task_data("single", 5), tiny_model).fit([fit])
    assert outputs.held_logits.tolist() == [[[1, 2, 3]] * 5]


def test_export_reuses_the_frozen_layers_of_the_sweep(tiny_model, tmp_path, encoded):
    result = sweeps.finished(
        sweeps.config(
            tiny_model,
            tmp_path / "out",
            sweep={"k": 1, "seeds": 1},
            training={"layers": 1, "start": "probe"},
        )
    )
    encoded_by_sweep = len(encoded)
    texts = len(set(zip(*model_inputs(bs.load("demo")), strict=True)))
    assert encoded_by_sweep == 2 * texts  # Once to choose the layer, and once for the fits.
    result.export(tmp_path / "model")
    assert len(encoded) == encoded_by_sweep
