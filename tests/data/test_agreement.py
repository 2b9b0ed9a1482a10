"""Krippendorff's α matches reference values, and says why where it is undefined."""

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

from budgetsweep.data.agreement import krippendorff_alpha, why_alpha_is_undefined


@pytest.mark.parametrize(("name", "alpha"), [("s", 0.4473), ("m", 0.2828), ("alpha", 0.6478)])
def test_alpha_on_chaosnli(chaosnli, name, alpha):
    assert krippendorff_alpha(chaosnli[name].counts) == pytest.approx(alpha, abs=5e-5)


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=integers(0, 4)))
def test_alpha_matches_the_krippendorff_package(counts):
    assume(why_alpha_is_undefined(counts) is None)
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
    assert krippendorff_alpha(counts) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("counts", "why"), [([[1, 0], [0, 1]], "two labels"), ([[3, 0], [0, 1]], "same class")]
)
def test_an_undefined_alpha_says_why(counts, why):
    assert krippendorff_alpha(np.array(counts)) is None
    assert why in why_alpha_is_undefined(np.array(counts))
