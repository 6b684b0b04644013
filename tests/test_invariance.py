"""Units, offsets, sign and row order change nothing."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smoothbands as sb

MODELS = {
    "default": {},
    "matern32": {"kernel": "matern32"},
    "spline": {"kernel": "spline"},
    "linear": {"mean": "linear"},
    "scaled": {"noise": "scaled"},
    "jitter": {"noise": "jitter", "kernel": "matern52"},
    "student_t": {"family": "student_t"},
}


def data(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 70).round(1)
    return x, np.sin(x * rng.uniform(0.5, 2)) + rng.normal(0, 0.3, 70), rng.uniform(0.1, 0.3, 70)


def fitted(x, y, errors, options):
    return sb.fit(x, y, yerr=errors if "noise" in options else None, **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("seed", "a", "b", "c", "d"), [(0, 1e-9, 3e-7, 1e12, -5e13), (1, 86400, 1.7e9, -1e-13, 0), (2, -2, 0, 1, 1e4)]
)
def test_units_offsets_and_sign(model, seed, a, b, c, d):
    x, y, errors = data(seed)
    at = np.linspace(-1, 11, 30)
    plain, moved = fitted(x, y, errors, MODELS[model]), fitted(a * x + b, c * y + d, abs(c) * errors, MODELS[model])
    assert_allclose(np.divide(moved.length_scale.interval(), abs(a)), plain.length_scale.interval(), rtol=1e-4)
    assert_allclose(moved.edf.interval(), plain.edf.interval(), rtol=1e-4)
    assert_allclose(moved.evidence.log, plain.evidence.log, atol=1e-3)
    ours, theirs = plain.smoothness_bands(at=at), moved.smoothness_bands(at=a * at + b)
    assert_allclose((np.array([theirs.rough, theirs.smooth]) - d) / c, [ours.rough, ours.smooth], atol=1e-4)
    assert_allclose(np.sort((theirs.rough_optima.position - b) / a), ours.rough_optima.position, atol=0.01)
    assert [check.name for check in moved.diagnostics().fired] == [check.name for check in plain.diagnostics().fired]


@pytest.mark.parametrize("model", MODELS)
def test_row_order_and_pickling_change_not_one_digit(model):
    x, y, errors = data(3)
    order = np.random.default_rng(0).permutation(len(x))
    first, second = fitted(x, y, errors, MODELS[model]), fitted(x[order], y[order], errors[order], MODELS[model])
    str(second)
    for other in (second, pickle.loads(pickle.dumps(second))):
        assert other.length_scale.interval() == first.length_scale.interval()
        assert_array_equal(other.smoothness_bands().rough, first.smoothness_bands().rough)
        assert_array_equal(other.sample(5, at=x), first.sample(5, at=x))


def test_rates_do_not_depend_on_the_unit_of_exposure():
    rng = np.random.default_rng(0)
    x, exposure = rng.uniform(0, 10, 60), rng.uniform(1, 5, 60)
    y = rng.poisson(exposure * np.exp(np.sin(x)))
    plain, moved = (
        sb.fit(x, y, family="poisson", exposure=exposure),
        sb.fit(7 * x, y, family="poisson", exposure=1e6 * exposure),
    )
    assert_allclose(moved.length_scale.interval(), 7 * np.array(plain.length_scale.interval()), rtol=1e-4)
    assert_allclose(1e6 * moved.smoothness_bands(at=7 * x).rough, plain.smoothness_bands(at=x).rough, rtol=1e-4)


def test_the_paper_priors_do_depend_on_units():
    x, y, _ = data(0)
    assert (
        sb.fit(x, 1e-6 * y, priors="paper").length_scale.median
        > 1.02 * sb.fit(x, 1e6 * y, priors="paper").length_scale.median
    )


@pytest.mark.parametrize(
    ("kernel", "cycles"), [("squared_exponential", 3), ("squared_exponential", 2000), ("matern32", 3)]
)
def test_the_number_of_threads_changes_not_one_digit(kernel, cycles, monkeypatch):
    x = (rng := np.random.default_rng(0)).random(150_000)
    y, results = np.sin(2 * np.pi * cycles * x) + rng.normal(0, 0.3, len(x)), []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fit = sb.fit(x, y, kernel=kernel, model="plain")
        results.append([*fit.length_scale.interval(), *fit.smoothness_bands().rough])
    assert results[0] == results[1]
