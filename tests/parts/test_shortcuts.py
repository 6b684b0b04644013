"""The quick ways in which a model with parts is computed, against the plain ones."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import faulty

import smoothbands as sb
from smoothbands.compiled.elementary import exp_plus, quick_log
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.memory import allocate, load, store
from smoothbands.data.groups import Binning
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.interface import lanewise_solver
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.kernels import KERNELS
from smoothbands.posterior.cubature.sampling import herd
from smoothbands.solvers.interface import Lanewise


@compiled
def _elementary(values):
    logs, excesses = allocate(len(values), values), allocate(len(values), values)
    for k in range(len(values)):
        store(logs, k, quick_log(load(values, k)))
        store(excesses, k, exp_plus(load(values, k) * -1.0, -1.0))
    return logs, excesses


def test_logarithms_and_exponentials_of_lanes():
    values = np.append(np.geomspace(1e-300, 1e300, 1600), np.linspace(0.01, 9, 1600)).reshape(-1, 16)
    logs, excesses = _elementary(values)
    assert_allclose(logs, np.log(values), rtol=1e-15, atol=1e-13)
    assert_allclose(excesses, np.expm1(-values), rtol=1e-10)


@pytest.mark.parametrize("length", [1e-3, 0.1, 30.0])
def test_the_quick_transition_is_the_careful_one_up_to_its_limit(length):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(8).repeat(40) + rng.normal(0, 1e-3, 320) * rng.choice([1, 1e-9], 320))
    ones, ratios = np.ones((320, 16)), np.geomspace(1e-3, 5e3, 16)
    y = np.sin(x / length)[:, None] * ratios**0.5 + rng.normal(size=(320, 16))
    solver = lanewise_solver(KERNELS["matern52"], Lanewise(x, x[:, None], length * ones[0], ones, ratios, None, x))
    quick = solver.evidence([y[:, None]])
    careful = solver.condition(y[:, None], x[:1], x[:1, None]).evidence
    assert_allclose(quick.log_determinant, careful.log_determinant, atol=1e-7, rtol=0)
    assert_allclose(quick.gram, careful.gram, atol=1e-6, rtol=0)


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("lanes", [16, 48])
def test_columns_may_come_in_stretches(correlated, lanes):
    rng = np.random.default_rng(0)
    x, ratios = np.sort(rng.random(200).round(2)), np.geomspace(0.1, 100, lanes)
    weights, loadings, *columns = rng.uniform(0.5, 2, (5, 200, lanes))
    noise = loadings if correlated else None, 30 * ratios
    problem = Lanewise(x, np.outer(x, ratios), np.ones(lanes), weights, ratios, *noise)
    solver, columns = lanewise_solver(KERNELS["matern52"], problem), np.stack(columns, axis=1)
    whole, pieced = solver.evidence([columns]), solver.evidence(np.split(columns, [1, 70, 199]))
    assert_allclose(pieced.log_determinant, whole.log_determinant, rtol=1e-9)
    assert_allclose(pieced.gram, whole.gram, atol=1e-8)


def test_a_bin_leaves_the_scatter_that_its_correlated_rows_have():
    x, y, _ = faulty("autocorrelation", n=600)
    posterior = sb.fit(x, y, model=["autocorrelation", "changing_spread"])._posterior
    composite = Composite(posterior.model, Pooled.of(posterior.model, Binning(50)), 0.0)
    groups, terms = composite.groups, composite.terms(posterior.peak, composite.groups.x)
    independent, correlated = (values[:, 0] for values in posterior.model.noise_variances(terms, None))
    for k, inside in enumerate(composite.noise(terms, inside=True).inside[:, 0]):
        rows = posterior.model.series.x[groups.starts[k] :][: int(groups.counts[k])]
        correlations = np.exp(-np.abs(rows[:, None] - rows) / terms.memory)
        expected = independent[k] + correlated[k] * (1 - correlations.mean()) * len(rows) / (len(rows) - 1)
        assert_allclose(inside, expected, rtol=1e-7)


def test_herded_points_have_the_moments_of_all():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 500)) * [[1], [100], [0.01]]
    weights = np.exp(points[0]) / np.exp(points[0]).sum()
    few, means = points[:, herd(points, weights, 48)], points @ weights
    sds = np.sqrt((points - means[:, None]) ** 2 @ weights)
    assert np.all(np.abs(few.mean(axis=1) - means) < 0.04 * sds)  # Random ones would be off by 0.14.
    assert_allclose(few.std(axis=1), sds, rtol=0.06)


@pytest.mark.parametrize("n", [15, 200])
@pytest.mark.parametrize("name", ["length_prior", "signal_prior", "noise_prior"])
def test_a_shifted_prior_gives_what_a_refit_does(name, n):
    x, y, _ = faulty("none", n=n)
    posterior, levels = sb.fit(x, y, model="plain")._posterior, np.array([0.025, 0.975])
    prior = posterior.model.scaled_prior(name, 1 / 3)
    refitted = posterior.refitted(replace(posterior.model, **{name: prior})).marginal("length_scale")
    assert_allclose(posterior.smoothness_under(name, prior).quantiles(levels), refitted.quantiles(levels), atol=0.02)


@pytest.mark.parametrize("design", ["random", "nightly"])
def test_bins_allow_for_uneven_gaps_in_correlated_noise(design, monkeypatch):
    monkeypatch.setattr("smoothbands.posterior.choice.long_records._SHORT_BINS", 0)
    rng, n = np.random.default_rng(1), 12_000
    x = np.sort(rng.random(n)) * n if design == "random" else np.arange(n) // 3 * 3 + np.arange(n) % 3 * 0.03
    kept = np.exp(-np.diff(x, prepend=-np.inf) / 0.2)
    noise = rng.normal(size=n) * np.sqrt(1 - kept**2)
    for i in range(1, n):
        noise[i] += kept[i] * noise[i - 1]
    binned = sb.fit(x, np.sin(8 * x / n) + 0.5 * noise + rng.normal(0, 0.2, n))._posterior.located
    assert binned.composite.groups.binned
    ours, exact = (
        located.composite.condition(located.peaks[0], np.linspace(0.1, 0.9, 9), None).variance(0) ** 0.5
        for located in (binned, binned.repooled(Binning(n), afresh=False))
    )
    assert_allclose(ours, exact, rtol=0.07)
