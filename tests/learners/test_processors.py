"""Every path that the processor selects is forced on, so that any machine tests them all."""

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.learners.engine import kernels
from tests import sweeps, tiny

DATA = tiny.task_data("pair", 60)


@pytest.fixture
def force_onednn(monkeypatch, tmp_path):
    """Switches oneDNN's product on or off, and returns a list that grows with each use of it."""
    if not kernels.has_onednn_product():
        pytest.skip("this build of torch has no oneDNN")
    uses = []
    product = kernels.onednn_product

    def counted_product(*operands):
        uses.append(1)
        return product(*operands)

    def force(is_on):
        monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path / f"cache-{is_on}"))
        monkeypatch.setattr(kernels, "prefers_onednn", lambda: is_on)
        return uses

    monkeypatch.setattr(kernels, "onednn_product", counted_product)
    return force


@pytest.mark.parametrize("start", ["probe", "checkpoint"])
@pytest.mark.parametrize("layers", [0, 1, "all"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["bert", "deberta-v2"])
def test_a_fit_gives_the_same_logits_with_either_matrix_product(
    tmp_path, force_onednn, family, precision, layers, start
):
    model = tiny.save_model(tmp_path / "model", family)
    logits = []
    for is_on in (False, True):
        uses = force_onednn(is_on)
        config = sweeps.config(
            model,
            tmp_path / f"out-{is_on}",
            data=DATA,
            sweep={"k": 3, "seeds": 1, "strategies": "distribution"},
            analysis={"probe": None},
            training={"layers": layers, "start": start, "epochs": 1, "learning_rate": 1e-4},
        )
        config.training.precision = precision
        fits = sweeps.train_here(config).values()
        logits.append(np.concatenate([fit.held_logits.ravel() for fit in fits]))
    assert np.isfinite(logits[0]).all()
    np.testing.assert_allclose(*logits, atol=2e-3)
    if family == "bert" and precision == "float32":
        assert uses


def test_predict_gives_the_same_probabilities_with_either_matrix_product(
    tmp_path, force_onednn, tiny_model
):
    config = sweeps.config(
        tiny_model, tmp_path / "out", sweep={"k": 3, "seeds": 1}, analysis={"probe": None}
    )
    sweeps.finished(config).export(tmp_path / "model")
    force_onednn(False)
    expected = bs.predict(tmp_path / "model", DATA)
    uses = force_onednn(True)
    uses.clear()
    pd.testing.assert_frame_equal(bs.predict(tmp_path / "model", DATA), expected, atol=1e-4)
    assert uses
