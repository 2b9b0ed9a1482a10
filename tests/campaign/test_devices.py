"""The paths for a GPU, as far as a machine without one can take them."""

from pathlib import Path

import numpy as np
import pytest
import torch

import budgetsweep as bs
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.engine import gpu
from budgetsweep.learners.engine.packed import PackedNetwork
from budgetsweep.learners.probe import Probe
from budgetsweep.models.setups import default_fine_tune
from tests.campaign import vendor
from tests.campaign.vendor import cli

ITEMS = vendor.items(60)


@pytest.mark.parametrize(("generation", "precision"), [(7, "float32"), (8, "bfloat16")])
def test_a_card_changes_the_precision_if_it_has_bfloat16_and_never_the_recipe(
    generation, precision, tiny_model, monkeypatch
):
    data, checkpoint = bs.load("demo"), find_checkpoint(str(tiny_model))
    monkeypatch.setenv("BUDGETSWEEP_DEVICE", "cpu")
    _, on_cpu = default_fine_tune(data, checkpoint)
    monkeypatch.setattr(gpu, "choose_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 5))
    learner, on_card = default_fine_tune(data, checkpoint)
    assert (learner.precision, on_card) == (precision, on_cpu)


@pytest.mark.parametrize("command", ["advise", "export", "predict", "evaluate"])
def test_a_device_that_cannot_be_used_is_refused(command, job, model, monkeypatch):
    words = {
        "advise": ["job"],
        "export": ["job", "-o", "saved"],
        "predict": [model, "pool.csv"],
        "evaluate": [model, "pilot.csv"],
    }[command]
    assert "is not a device" in cli(command, *words, "--device", "tpu", status=2).stderr
    assert "cuda:99 cannot be used" in cli(command, *words, "--device", "cuda:99", status=2).stderr
    monkeypatch.setenv("BUDGETSWEEP_DEVICE", "cuda:99")
    assert "cuda:99 cannot be used" in cli(command, *words, status=2).stderr
    assert not Path("saved").exists()


def test_the_option_beats_the_variable(model, monkeypatch):
    monkeypatch.setenv("BUDGETSWEEP_DEVICE", "cuda:99")
    assert len(bs.predict(model, ITEMS, device="cpu")) == 60


def leave_room_for(rows, monkeypatch):
    make_batch = PackedNetwork.make_batch

    def make_small_batch(self, some):
        if len(some) > rows:
            raise torch.OutOfMemoryError
        return make_batch(self, some)

    monkeypatch.setattr(PackedNetwork, "make_batch", make_small_batch)


def test_encoding_and_predicting_go_on_in_smaller_batches(model, tiny_model, monkeypatch):
    def features(cache):
        monkeypatch.setenv("BUDGETSWEEP_CACHE", cache)
        return Probe(bs.load(vendor.pilot(ITEMS)), tiny_model).features(np.arange(60))

    expected, answers = features("roomy"), bs.predict(model, ITEMS).filter(like="p_")
    leave_room_for(5, monkeypatch)
    np.testing.assert_allclose(features("tight"), expected, atol=1e-5)
    np.testing.assert_allclose(bs.predict(model, ITEMS).filter(like="p_"), answers, atol=1e-5)


def test_no_room_for_one_text_is_an_error_that_names_the_way_out():
    def fail(_):
        raise torch.OutOfMemoryError

    with pytest.raises(bs.InputError, match="--device cpu"):
        gpu.retry_in_smaller_batches(fail, 8)
