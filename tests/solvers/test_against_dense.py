import math
from fractions import Fraction

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from shorthand import fit_plain

import smoothbands as sb
from smoothbands.evidence.interface import solver_for
from smoothbands.model.kernels import KERNELS
from smoothbands.solvers.banded.compression import Masses, Pyramid
from smoothbands.solvers.interface import Points

DESIGNS = {
    "even": lambda rng: np.linspace(0, 1, 150),
    "gaps": lambda rng: np.append(rng.uniform(0, 0.2, 120), rng.uniform(0.9, 1, 60)),
    "clusters": lambda rng: np.repeat(rng.uniform(0.01, 0.99, 8), 40) + rng.normal(0, 1e-4, 320),
    "near ties": lambda rng: np.repeat(rng.uniform(0, 0.99, 60), 2) + np.tile([0, 1e-14], 60),
    "compressed": lambda rng: rng.random(700),
}


def problem(design, noise=0.3):
    rng = np.random.default_rng(0)
    x = np.unique(DESIGNS[design](rng))
    return Points(
        x, rng.uniform(0.3, 2, len(x)), np.array([np.sin(9 * x) + rng.normal(0, noise, len(x)), np.ones(len(x))])
    )


@pytest.mark.parametrize("kernel", dense.STATIONARY)
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("noise", "top"), [(1.0, 30.0), (1e-3, 1e7)])
def test_evidence(kernel, design, noise, top):
    x, weights, columns = points = problem(design, noise)
    ratios = top * np.exp(0.75 * np.arange(-15, 1))
    for length in (1e-5, 2e-3, 0.15, 4.0):
        evidence = solver_for(KERNELS[kernel], points).evidence(length, ratios)
        for lane in (0, 11):
            covariance = np.diag(1 / weights) + ratios[lane] * dense.correlation(kernel, x, x, length)
            determinant = np.linalg.slogdet(covariance)[1] + np.log(weights).sum()
            assert_allclose(evidence.log_determinant[lane], determinant, atol=1e-4)
            gram = columns @ np.linalg.solve(covariance, columns.T)
            scale = np.sqrt(np.outer(np.diag(gram), np.diag(gram)))
            assert_allclose(evidence.gram[..., lane] / scale, gram / scale, atol=1e-5)


@pytest.mark.parametrize("kernel", dense.STATIONARY)
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("ratios", [np.array([4e4]), np.geomspace(0.1, 40, 16)], ids=["one lane", "sixteen"])
def test_means_and_variances_of_every_derivative(kernel, design, ratios):
    x, weights, columns = points = problem(design)
    at = np.sort(np.concatenate([np.linspace(-0.5, 1.5, 30), x[5:9], x[5:6]]))
    for length in (1e-3, 0.08, 2.0):
        conditional = solver_for(KERNELS[kernel], points).condition(length, ratios, at)
        for derivative in range(KERNELS[kernel].derivatives + 1):
            mean, covariance = dense.conditional(
                kernel, x, columns[0], 1 / weights, length, ratios[-1] ** 0.5, at, derivative
            )
            sd = np.sqrt(np.diag(covariance))
            assert_allclose(conditional.mean(derivative)[:, 0, -1] / sd, mean / sd, atol=1e-3)
            assert_allclose(conditional.variance(derivative)[:, -1], sd**2, rtol=1e-4)


@pytest.mark.parametrize("kernel", dense.STATIONARY)
def test_draws_have_the_dense_covariance(kernel):
    x, weights, columns = points = problem("gaps")
    at, derivative = np.linspace(-0.1, 1.1, 25), KERNELS[kernel].derivatives
    conditional = solver_for(KERNELS[kernel], points).condition(0.2, np.full(16, 9.0), at)
    for order in {0, derivative}:
        draws = conditional.deviations(order, 2500, np.random.default_rng(0)).reshape(len(at), -1)
        covariance = dense.conditional(kernel, x, columns[0], 1 / weights, 0.2, 3.0, at, order)[1]
        scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        assert_allclose(np.cov(draws) / scale, covariance / scale, atol=0.03)  # four standard errors


@pytest.mark.parametrize("kernel", dense.STATIONARY)
@pytest.mark.parametrize("length", [1e-3, 0.1])
def test_smoothing_with_weights_that_differ_by_lane(kernel, length):
    x, rng = problem("gaps").x, np.random.default_rng(1)
    weights, y, ratios = rng.uniform(1e-3, 2, (len(x), 16)), rng.normal(size=(len(x), 16)), np.geomspace(0.1, 100, 16)
    evidence, moments = solver_for(KERNELS[kernel], Points(x, weights, y[None])).smooth(length, ratios)
    mean, covariance = dense.conditional(kernel, x, y[:, 9], 1 / weights[:, 9], length, ratios[9] ** 0.5, x)
    assert_allclose(moments.mean(0)[:, 0, 9], mean, atol=1e-5)
    assert_allclose(moments.variance(0)[:, 9], np.diag(covariance), rtol=1e-4)
    assert_allclose(evidence.gram[0, 0, 9], np.dot(weights[:, 9] * y[:, 9], y[:, 9] - mean), rtol=1e-6)


@pytest.mark.parametrize("n", [5000, 70_000], ids=["its own pilot", "a shared pilot"])
def test_low_noise_keeps_its_residuals(n):
    """y'y - ... would have no correct digits here. The reference is a least-squares fit in the same bumps."""
    rng = np.random.default_rng(0)
    x, length, ratio = np.sort(rng.random(n)), 0.3, 5e13 / n
    y = np.sin(5 * x) + rng.normal(0, 1e-5, len(x))
    bumps = np.sqrt(np.sqrt(2 / np.pi) / 3) * np.exp(-(((x[:, None] - np.arange(-2.5, 3.5, length / 3)) / length) ** 2))
    stacked = np.vstack([bumps, np.eye(bumps.shape[1]) / np.sqrt(ratio)])
    expected = np.linalg.lstsq(stacked, np.pad(y, (0, bumps.shape[1])), rcond=1e-15)[1][0]
    solver = solver_for(KERNELS["squared_exponential"], Points(x, np.ones(len(x)), y[None]))
    assert_allclose(
        solver.evidence(length, ratio * np.exp(0.75 * np.arange(-15, 1))).gram[0, 0, -1], expected, rtol=1e-5
    )


def test_compression_keeps_sums_of_smooth_functions():
    rng = np.random.default_rng(0)
    x = np.sort(np.concatenate([rng.random(50_000), 0.5 + rng.normal(0, 1e-7, 5000), [0, 1]]))
    rows = rng.normal(1, 1, (2, len(x)))
    nodes, compressed = Pyramid(Masses(x, rows)).level(4)
    assert len(nodes) == 16 * 12
    assert_allclose(compressed @ np.cos(20 * nodes), rows @ np.cos(20 * x), rtol=1e-10)


@pytest.mark.parametrize("penalty", [1e-3, 0.5, 200.0])
def test_spline_is_scipys(penalty):
    rng = np.random.default_rng(0)
    x = np.cumsum(rng.uniform(0.1, 0.3, 60))
    y, at = np.sin(x) + rng.normal(0, 0.2, 60), np.linspace(x[0], x[-1], 200)
    priors = sb.Priors(length_scale=(penalty * np.ptp(x) / len(x)) ** 0.25)
    fit, expected = fit_plain(x, y, kernel="spline", priors=priors), make_smoothing_spline(x, y, lam=penalty)
    assert_allclose(fit.smoothness_bands(at=at).rough, expected(at), atol=1e-8, rtol=0)
    assert_allclose(fit.amplitude_band(at=at, derivative=1).mean, expected(at, 1), atol=1e-7, rtol=0)
    assert_allclose(
        fit.edf.median, np.trace([make_smoothing_spline(x, e, lam=penalty)(x) for e in np.eye(60)]), rtol=1e-4
    )


@pytest.mark.parametrize("mean", ["linear", "quadratic"])
@pytest.mark.parametrize("bandwidth", [0.1, 1e-4, 2e-7])
def test_spline_keeps_its_digits_across_long_gaps(bandwidth, mean):
    """Doubles cannot hold this dense matrix, so the reference is in exact fractions."""
    rng = np.random.default_rng(0)
    x = np.sort(np.concatenate([[0, 1], np.repeat([0.3, 0.55, 0.8], 4) + 1e-6 * rng.random(12)]))
    y = rng.normal(size=len(x))
    fit = fit_plain(x, y, kernel="spline", mean=mean, priors=sb.Priors(length_scale=bandwidth, noise_sd=1))

    n, size, exact = len(x), 2 + (mean == "quadratic"), np.array([Fraction(value) for value in x])
    low, high = np.minimum.outer(exact, exact), np.maximum.outer(exact, exact)
    covariance = np.eye(n, dtype=int) + low**2 * (3 * high - low) / (6 * n * Fraction(bandwidth) ** 4)
    columns = np.array([*(exact**k for k in range(size)), [Fraction(value) for value in y]])
    matrix, pivots = np.block([[covariance, columns.T], [columns, np.zeros((size + 1, size + 1), int)]]), []
    while len(matrix):
        pivots.append(abs(matrix[0, 0]))
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / matrix[0, 0]
    powers = np.vander(x, size)
    log_determinant = sum(map(math.log, pivots[:-1])) - np.linalg.slogdet(powers.T @ powers / n)[1]
    expected = -(log_determinant + float(pivots[-1]) + (n - size) * np.log(2 * np.pi)) / 2
    assert_allclose(fit.log_evidence, expected, atol=1e-3)


def test_a_spline_band_does_not_depend_on_the_other_points_asked_for(wave):
    fit = fit_plain(*wave, kernel="spline")
    assert_allclose(fit.amplitude_band(at=[-8, 0.2, 1]).sd[1:], fit.amplitude_band(at=[0.2, 1]).sd, rtol=1e-6)


@pytest.mark.parametrize("width", [1e-2, 1e-6])
def test_a_spline_on_tight_clusters_keeps_its_noise(width):
    rng, n = np.random.default_rng(2), 1500
    x = np.sort(rng.random(12)[rng.integers(12, size=n)] + width * rng.random(n))
    fit = fit_plain(x, np.cumsum(rng.normal(size=n)) / 30 + rng.normal(0, 0.1, n), kernel="spline")
    assert_allclose(fit.noise_sd.median, 0.1, rtol=0.15)
    assert "floor" not in str(fit)
