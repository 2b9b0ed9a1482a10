"""What is used of libraries beyond their public APIs still exists, and does what we rely on."""

import inspect

import pytest
import torch

from budgetsweep.execution.ray import private as private_ray
from budgetsweep.learners.engine import private as private_torch


def test_ray_has_what_is_replaced():
    from ray._private import ray_constants, worker
    from ray.tune.execution.tune_controller import TuneController

    trainer = private_ray.make_lean_trainer_class("unused-").__base__
    assert "PlacementGroupCleanerCallback(" in inspect.getsource(trainer._create_default_callbacks)
    assert "scaling_policy=" in inspect.getsource(trainer.fit)
    assert "DatasetsCallback(" in inspect.getsource(trainer._create_default_callbacks)
    assert "self._get_trial_checkpoints()" in inspect.getsource(TuneController.save_to_dir)
    assert hasattr(ray_constants, "ENABLE_RAY_CLUSTER")
    assert "print_to_stdstream" in inspect.getsource(worker.connect)


def test_torchs_shortcuts_equal_the_public_ways():
    left, right, bias = torch.randn(4, 3), torch.randn(5, 3), torch.randn(5)
    if private_torch.has_onednn_product():
        product = private_torch.onednn_product(left, right, bias)
        assert torch.allclose(product, left @ right.T + bias, atol=1e-5)
    totals = [left.clone()]
    private_torch.zero_all(totals)
    private_torch.add_all(totals, [left])
    assert totals[0].equal(left)
    weight = torch.zeros(1, requires_grad=True)
    weight.grad, optimizer = torch.full((1,), 8.0), torch.optim.AdamW([weight], fused=True)
    private_torch.step_with_gradients_divided(optimizer, torch.tensor(4.0))
    assert optimizer.state[weight]["exp_avg"].item() == pytest.approx(0.1 * 8 / 4)
