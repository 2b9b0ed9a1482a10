"""The classes' shares from a few human labels and many predictions, on synthetic items."""

import numpy as np
import pytest
from scipy.stats import binomtest

from budgetsweep.scoring.shares import estimate_shares

ITEMS, SAMPLE = 20_000, 200


def estimates(true_share, right_share, repeats=400):
    """Estimate one class's share many times, beside a machine that says it whenever it guesses."""
    rng = np.random.default_rng(0)
    for _ in range(repeats):
        human = rng.random(ITEMS) < true_share
        said = np.where(rng.random(ITEMS) < right_share, human, True)
        human, said = np.eye(2)[human.astype(int)], np.eye(2)[said.astype(int)]
        yield estimate_shares(human[:SAMPLE], said[:SAMPLE], said[SAMPLE:], np.arange(SAMPLE))[1]


@pytest.mark.parametrize("true_share", [0.02, 0.3])
@pytest.mark.parametrize("right_share", [0, 0.6, 0.98])
def test_the_interval_holds_however_biased_the_machine_is(true_share, right_share):
    held = [one.low <= true_share <= one.high for one in estimates(true_share, right_share)]
    assert np.mean(held) >= 0.92


def test_a_good_machine_narrows_the_interval():
    def width(right_share):
        return np.mean([one.high - one.low for one in estimates(0.3, right_share, 20)])

    assert width(0.9) < 0.6 * width(0)


def test_without_a_useful_machine_it_is_wilsons_interval():
    human = np.eye(2)[(np.arange(1_000) < 70).astype(int)]
    flat = np.full((1_000, 2), 0.5)
    share = estimate_shares(human, flat, flat, np.arange(1_000))[1]
    expected = binomtest(70, 1_000).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(expected, abs=1e-4)


def test_copies_of_an_item_count_once():
    human = np.eye(2)[np.arange(100) % 2].repeat(4, axis=0)
    share = estimate_shares(human, 0 * human, human[:0], np.arange(100).repeat(4))[0]
    assert share.high - share.low == pytest.approx(0.195, abs=0.005)
