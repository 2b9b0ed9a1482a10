"""These tests check what is decided about GPUs, on ones that are only declared."""

import logging

import pytest
import torch

from budgetsweep.config.schema import Cluster
from budgetsweep.execution.ray import resources
from budgetsweep.learners.engine.gpu import gpu_problem


@pytest.mark.parametrize(
    ("gpu_gb", "share"), [(4, 1), (8, 1), (12, 0.5), (16, 0.3333), (24, 0.25), (80, 0.25)]
)
def test_auto_shares_a_gpu_by_its_memory(monkeypatch, gpu_gb, share):
    monkeypatch.setattr(resources, "live_node_resources", lambda: [{"CPU": 16, "GPU": 2}])
    worker = resources.choose_worker_resources(
        Cluster(), resources.GpuInfo(gpu_gb * 10**9, True), 4.5e9
    )
    assert (worker.gpus, worker.capacity()) == (share, 2 * round(1 / share))


def test_a_cluster_that_has_no_gpu_yet_is_told_what_to_set(monkeypatch):
    monkeypatch.setattr(resources, "live_node_resources", lambda: [{"CPU": 0}])
    warnings = []
    monkeypatch.setattr(
        logging.getLogger(resources.__name__), "warning", lambda text, *_: warnings.append(text)
    )
    resources.choose_worker_resources(Cluster(address="auto", max_workers=8), None, 1e9)
    assert "set cluster.gpus_per_worker" in warnings[0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_an_unusable_gpu_comes_with_its_cause(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built without CUDA" in gpu_problem() == resources._describe_gpu()
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert "Update the driver" in gpu_problem()


def test_a_laptop_runs_no_more_workers_than_its_memory_holds(monkeypatch):
    monkeypatch.setattr(resources, "live_node_resources", lambda: [{"CPU": 16, "memory": 5e9}])
    worker = resources.choose_worker_resources(Cluster(), None, 0, host_bytes=1.2e9)
    assert (worker.capacity(), worker.capacity(by_memory=True)) == (16, 4)
