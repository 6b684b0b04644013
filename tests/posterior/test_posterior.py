"""The quadrature against the dense reference, on the cases that are hard for it."""

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from shorthand import fit_plain

import smoothbands as sb


def case(name):
    rng = np.random.default_rng(3)
    x = rng.random(50)
    noise = rng.normal(size=50)
    clusters = np.repeat(x[:10], 5)
    return {
        "pure noise": (x, noise),
        "even pure noise": (np.arange(50.0), noise),
        "line": (x, 2 * x + 0.3 * noise),
        "five points": (x[:5], noise[:5]),
        "three points": (x[:3], noise[:3]),
        "clusters": (clusters + rng.normal(0, 1e-4, 50), np.sin(7 * clusters) + 0.2 * noise),
        "ties": (clusters, np.repeat(noise[:10], 5) + 0.3 * noise),
        "gap": (np.where(x > 0.5, x + 3, x), np.cos(9 * x) + 0.2 * noise),
        "low noise": (x, np.sin(14 * x) + 0.004 * noise),
        "two scales": (x, np.sin(4 * x) + 0.3 * np.sin(45 * x) + 0.2 * noise),
    }[name]


def assert_same(fit, expected, rtol=0.005):
    assert_allclose(fit.length_scale.quantile(dense.LEVELS), expected.length_scale, rtol=rtol)
    assert_allclose(fit.signal_sd.quantile(dense.LEVELS), expected.signal_sd, rtol=rtol)
    if expected.noise is not None:
        assert_allclose((fit.noise_sd or fit.noise_factor).quantile(dense.LEVELS), expected.noise, rtol=rtol)
    # The reference takes the edf from a histogram of its grid, whose steps are 2% or, near zero, more.
    assert_allclose(fit.edf.quantile(dense.LEVELS), expected.edf, rtol=0.02, atol=0.001)


@pytest.mark.parametrize(
    "name",
    [
        "pure noise",
        "even pure noise",
        "line",
        "five points",
        "three points",
        "clusters",
        "ties",
        "gap",
        "low noise",
        "two scales",
    ],
)
def test_hard_cases(name):
    x, y = case(name)
    few = len(x) < 10
    expected = dense.posterior(
        x,
        y,
        noises=(1e-5, 300 if few else 3),
        step=0.08 if few else 0.05,
        length_step=0.03 if name == "low noise" else 0.08,
        lengths=(0.01, 1) if name == "low noise" else (1e-7, 1e5),
    )
    fit = fit_plain(x, y)
    assert_same(fit, expected)
    assert_allclose(fit.log_evidence, expected.log_evidence, atol=0.002)


@pytest.mark.parametrize("kernel", dense.STATIONARY[1:])
@pytest.mark.parametrize("name", ["clusters", "two scales"])
def test_matern(kernel, name):
    x, y = case(name)
    assert_same(
        fit_plain(x, y, kernel=kernel), dense.posterior(x, y, kernel, lengths=(1e-3, 1e5), noises=(1e-4, 2), step=0.05)
    )


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern32"])
@pytest.mark.parametrize(("noise", "stated"), [("scaled", 0.5), ("known", 1), ("jitter", 0.5), ("jitter", 1.5)])
def test_stated_errors(kernel, noise, stated):
    rng = np.random.default_rng(1)
    x, errors = rng.random(24).round(2), rng.uniform(0.05, 0.4, 24)
    y = np.sin(8 * x) + errors * rng.normal(size=24)
    expected = dense.posterior(
        x, y, kernel, stated * errors, noise, lengths=(2e-3, 30), noises=(1e-5, 3), step=0.1, length_step=0.12
    )
    fit = fit_plain(x, y, kernel=kernel, yerr=stated * errors, noise=noise)
    assert_allclose(fit.length_scale.quantile(dense.LEVELS), expected.length_scale, rtol=0.005)
    assert_allclose(fit.signal_sd.quantile(dense.LEVELS), expected.signal_sd, rtol=0.005)
    assert_allclose(fit.log_evidence, expected.log_evidence, atol=0.002)
    if noise != "known":
        assert_allclose((fit.noise_sd or fit.noise_factor).quantile(dense.LEVELS), expected.noise, rtol=0.005)


@pytest.mark.parametrize(("mean", "powers"), [("constant", 1), ("linear", 2), ("quadratic", 3)])
def test_integrated_means_and_their_bayes_factors(mean, powers):
    x, y = case("two scales")
    expected = dense.posterior(x, y, powers=powers, noises=(1e-4, 3), step=0.05)
    assert_same(fit_plain(x, y, mean=mean), expected)
    assert_allclose(
        fit_plain(x, y).bayes_factor(mean).log, expected.log_evidence - expected.null_log_evidence, atol=0.002
    )


def test_a_basis_of_functions_is_the_same_as_its_polynomial():
    x, y = case("line")
    fit = fit_plain(x, y)
    assert_allclose(fit.bayes_factor([lambda t: 1.0, lambda t: 5 * t]).log, fit.bayes_factor("linear").log, atol=1e-3)
    assert -2.5 < fit.bayes_factor("linear").log < 0 < fit.bayes_factor("constant").log


def test_scipy_priors():
    x, y = case("two scales")
    length, signal, noise = stats.gamma(2, scale=0.1), stats.halfnorm(scale=0.4), stats.lognorm(0.2, scale=0.6)
    expected = dense.posterior(
        x, y, priors=(length.logpdf, signal.logpdf, noise.logpdf), lengths=(1e-4, 5), noises=(0.05, 4)
    )
    assert_same(fit_plain(x, y, priors=sb.Priors(length_scale=length, signal_sd=signal, noise_sd=noise)), expected)


def test_priors_with_hard_limits():
    x, y = case("two scales")
    length, noise = stats.uniform(0.2, 0.3), stats.uniform(0.1, 0.2)
    fit = fit_plain(x, y, priors=sb.Priors(length_scale=length, noise_sd=noise))
    step, sd = np.log(3) / 200, np.std(y, ddof=1)
    expected = dense.posterior(
        x, y, priors=(lambda value: 0 * value, None, lambda value: 0 * value), lengths=np.array([0.2, 0.5]) / np.ptp(x),
        noises=(0.1 * np.exp(step / 2) / sd, 0.3 / sd), step=step, length_step=0.02,
    )  # fmt: skip
    assert_same(fit, expected)
    assert fit.noise_sd.quantile(1) <= 0.3 and fit.length_scale.quantile(0) >= 0.2


@pytest.mark.parametrize(
    "fixed", [{"length_scale": 0.2}, {"signal_sd": 0.7}, {"noise_sd": 0.3}, {"signal_sd": 0.7, "noise_sd": 0.3}]
)
def test_a_fixed_number_is_the_limit_of_a_narrow_prior(fixed):
    x, y = case("two scales")
    fit = fit_plain(x, y, priors=sb.Priors(**fixed))
    narrow = fit_plain(
        x, y, priors=sb.Priors(**{name: stats.lognorm(0.003, scale=value) for name, value in fixed.items()})
    )
    for name in ("length_scale", "signal_sd", "noise_sd"):
        expected = np.full(5, fixed[name]) if name in fixed else getattr(narrow, name).quantile(dense.LEVELS)
        assert_allclose(getattr(fit, name).quantile(dense.LEVELS), expected, rtol=0.003)
    assert_allclose(fit.log_evidence, narrow.log_evidence, atol=0.003)


def test_all_fixed_is_a_plain_gaussian_process():
    x, y = case("gap")
    fit, at = (
        fit_plain(x, y, mean=0.1, priors=sb.Priors(length_scale=0.2, signal_sd=0.7, noise_sd=0.3)),
        np.linspace(-1, 5, 40),
    )
    mean, covariance = dense.conditional("squared_exponential", x, y - 0.1, 0.09, 0.2, 0.7, at)
    assert_allclose(
        fit.amplitude_band(at=at).upper, 0.1 + mean + stats.norm.ppf(0.975) * np.sqrt(np.diag(covariance)), atol=1e-4
    )
    assert "as fixed" in str(fit)


def test_fine_oscillation_on_a_slow_trend_is_found():
    rng = np.random.default_rng(0)
    x = rng.random(100_000)
    fit = fit_plain(x, np.sin(4 * x) + 0.3 * np.sin(6000 * x) + rng.normal(0, 0.3, len(x)))
    assert 1 / 6000 < fit.length_scale.median < 3 / 6000
    assert abs(len(fit.smoothness_bands().smooth_optima) - 6000 / np.pi) < 3


def test_compressed_fit_equals_the_dense_one():
    rng = np.random.default_rng(0)
    x = rng.random(500)
    y = np.sin(8 * x) + rng.normal(0, 0.3, len(x))
    assert_same(
        fit_plain(x, y), dense.posterior(x, y, lengths=(0.05, 1.5), noises=(0.25, 0.6), step=0.015, length_step=0.06)
    )


def test_densities_and_modes_agree_with_quantiles(wave_fit):
    for distribution in (wave_fit.length_scale, wave_fit.signal_sd, wave_fit.noise_sd, wave_fit.edf):
        values = np.linspace(*distribution.interval(0.9), 200)
        assert_allclose(np.trapezoid(distribution.pdf(values), values), 0.9, atol=1e-3)
        (mode,) = distribution.modes
        assert_allclose(mode, values[np.argmax(values * distribution.pdf(values))], rtol=0.01)
        assert distribution.pdf(-1.0) == 0


@pytest.mark.parametrize("slope", [1 / 100, 1 / 300])
def test_fine_structure_is_found_under_a_trend_that_reaches_the_cap(slope):
    x = np.arange(100_000)
    fit = fit_plain(x, slope * x + np.sin(x / 20) + np.random.default_rng(0).normal(0, 0.2, len(x)))
    assert_allclose(fit.noise_sd.median, 0.2, rtol=0.02)


def test_a_long_random_walk():
    assert (
        3
        < fit_plain(np.arange(20_000), np.cumsum(np.random.default_rng(0).normal(size=20_000))).length_scale.median
        < 30
    )


@pytest.mark.parametrize(("n", "noise"), [(10_000, 1e-4), (100_000, 3e-4), (100_000, 3e-5)])
def test_slight_noise_is_measured_and_the_cap_disclosed(n, noise):
    x = (rng := np.random.default_rng(0)).uniform(0, 10, n)
    fit = fit_plain(x, np.sin(x) + rng.normal(0, noise, n))
    assert_allclose(fit.noise_sd.median, noise, rtol=0.03)
    assert_allclose(fit.smoothness_bands(at=x[:50]).smooth, np.sin(x[:50]), atol=noise / 4)
    assert "arithmetic limits the length-scale" in str(fit)


def test_a_mean_hopelessly_far_from_the_data_is_refused(wave):
    with pytest.raises(sb.InputError, match="double precision"):
        fit_plain(wave[0], wave[1] + 1e9, mean=0)


def test_the_floor_is_not_mentioned_where_it_makes_no_difference():
    x = np.random.default_rng(5).random(4000)
    fit = fit_plain(x, 1.0 * (x > 0.5), family="gaussian")
    assert fit.noise_sd.median > 0.01 and "floor" not in str(fit) and fit.diagnostics().fired
