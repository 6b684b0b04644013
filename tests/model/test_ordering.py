import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from smoothbands.data.intake import read_series
from smoothbands.data.ordering import median, sort_order

DESIGNS = {
    "uniform": lambda rng, n: rng.random(n),
    "closer than the keys": lambda rng, n: rng.integers(0, 50, n) / 50 + 1e-14 * rng.random(n),
    "crowding both ends": lambda rng, n: np.abs(rng.integers(0, 2, n) - rng.random(n) ** 60),
    "tied": lambda rng, n: rng.random(n).round(2),
}


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("n", [5, 3000, 150_001])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_order_is_that_of_a_stable_sort(design, n, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    values = DESIGNS[design](np.random.default_rng(0), n)
    order, ordered = sort_order(values)
    assert_array_equal(order, np.argsort(values, kind="stable"))
    assert_array_equal(ordered, np.sort(values))
    assert median(values) == np.median(values) and median(values[1:]) == np.median(values[1:])


@pytest.mark.parametrize("n", [40, 65_537, 200_000])
def test_scales_taken_in_parts_are_those_of_the_whole(n):
    y = 1e6 + np.linspace(0, 3, n) + np.random.default_rng(0).normal(size=n)
    series = read_series(np.arange(n), y)
    assert_allclose([series.sd, series.roughness], [np.std(y, ddof=1), np.std(np.abs(np.diff(y)), ddof=1)], rtol=1e-9)
