import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from shorthand import fit_plain


@pytest.fixture(scope="module")
def gappy():
    rng = np.random.default_rng(2)
    x = np.append(rng.uniform(0, 4, 30), rng.uniform(7, 10, 20))
    return x, np.sin(1.3 * x) + 0.2 * x + rng.normal(0, 0.3, 50)


def test_curves_are_the_conditional_means_at_the_ends_of_the_interval(wave, wave_fit):
    x, y = wave
    at = np.array([7.0, -2.0, 3.3, 7.0, 12.0])
    bands = wave_fit.smoothness_bands(level=0.8, at=at)
    for length, curve in zip(wave_fit.length_scale.interval(0.8), (bands.rough, bands.smooth), strict=True):
        mean, _ = dense.conditional(
            "squared_exponential",
            x,
            y - np.median(y),
            wave_fit.noise_sd.median**2,
            length,
            wave_fit.signal_sd.median,
            at,
        )
        assert_allclose(curve, np.median(y) + mean, atol=1e-6)
    assert_allclose(bands.to_dict()["x"], at)


@pytest.mark.parametrize("kernel", dense.STATIONARY)
def test_optima_are_scipys_on_a_very_fine_grid(kernel):
    rng = np.random.default_rng(1)
    x = np.repeat(rng.uniform(0, 100, 25), 4) + rng.normal(0, 0.2, 100)
    y = np.sin(x) + rng.normal(0, 0.3, 100)
    fit, at = fit_plain(x, y, kernel=kernel), np.union1d(np.linspace(x.min(), x.max(), 50_000), x)
    optima, curve = fit.smoothness_bands(at=[1.0]).rough_optima, fit.smoothness_bands(at=at).rough
    for kind, sign in (("maximum", 1), ("minimum", -1)):
        peaks = signal.find_peaks(sign * curve, prominence=0.01 * np.std(y, ddof=1))[0]
        assert_allclose(optima.height[optima.kind == kind], curve[peaks], atol=2e-3)
    assert_allclose(np.interp(optima.position, at, curve), optima.height, atol=2e-3)
    assert len(fit.smoothness_bands(prominence=1.5).rough_optima) < len(optima)


def test_the_default_grid_draws_a_very_rough_curve_smoothly():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.uniform(0, 1000, 30), 8) + rng.uniform(0, 0.05, 240)
    fit = fit_plain(x, np.sin(150 * x) + rng.normal(0, 0.05, 240))
    bands = fit.smoothness_bands()
    middles = (bands.x[1:] + bands.x[:-1]) / 2
    assert fit.length_scale.median < 0.05 and len(bands.x) < 10_000
    assert_allclose(fit.smoothness_bands(at=middles).rough, (bands.rough[1:] + bands.rough[:-1]) / 2, atol=0.02)


@pytest.mark.parametrize("kernel", dense.STATIONARY)
def test_bands_by_edf_have_that_edf_and_are_the_most_probable(kernel, wave):
    x, y = wave
    fit = fit_plain(x, y, kernel=kernel)
    assert fit.smoothness_bands().by == ("length_scale" if kernel == "squared_exponential" else "edf")
    for level in (0.025, 0.975):
        nodes = fit._posterior.at_smoothness(1 - level, "edf")
        length, ratio = nodes["length_scale"][0] * np.ptp(x), (nodes["signal_sd"] / nodes["noise_sd"]) ** 2
        values = np.linalg.eigvalsh(dense.correlation(kernel, x, x, length)) * ratio
        assert_allclose(np.sum(values / (1 + values)), fit.edf.quantile(level), rtol=0.003)
        assert fit.length_scale.quantile(0.005) < length < fit.length_scale.quantile(0.995)


@pytest.mark.parametrize(
    ("kernel", "derivative", "powers"),
    [
        ("squared_exponential", 0, 0),
        ("squared_exponential", 1, 2),
        ("squared_exponential", 2, 0),
        ("matern32", 0, 1),
        ("matern52", 1, 0),
    ],
)
def test_amplitude_bands_in_gaps_and_beyond_the_data(gappy, kernel, derivative, powers):
    x, y = gappy
    at = np.linspace(-1, 12, 40)
    hyperparameters = dense.posterior(
        x, y, kernel, powers=powers, lengths=(1e-3, 1e3), noises=(0.05, 2), step=0.06, draws=10_000
    ).draws
    draws = dense.curve_draws(x, y, hyperparameters, at, 8, kernel, derivative, powers)
    fit = fit_plain(x, y, kernel=kernel, mean=("median", "constant", "linear")[powers])
    lower, upper = expected = np.quantile(draws, (0.025, 0.975), axis=0)

    band = fit.amplitude_band(at=at, derivative=derivative)
    assert np.abs(([band.lower, band.upper] - expected) / (upper - lower)).max() < 0.02
    assert np.abs((band.mean - draws.mean(axis=0)) / (upper - lower)).max() < 0.01
    ours = fit.sample(40_000, at=at, derivative=derivative)
    assert np.abs((np.quantile(ours, (0.025, 0.975), axis=0) - expected) / (upper - lower)).max() < 0.03
    whole = fit.amplitude_band(at=at, derivative=derivative, simultaneous=True)
    assert abs(np.mean(np.all((draws >= whole.lower) & (draws <= whole.upper), axis=1)) - 0.95) < 0.01


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": "matern52", "mean": "quadratic"}, {"family": "poisson"}, {"family": "binomial", "trials": 20}],
)
def test_one_seed_gives_the_same_functions_for_every_derivative(wave, options):
    fit = fit_plain(wave[0], wave[1].round() if "family" in options else wave[1], **options)
    at = np.linspace(2, 2.2, 2001)
    value, slope, bend = (fit.sample(20, at=at, derivative=order, rng=4) for order in range(3))
    for upper, lower in ((value, slope), (slope, bend)):
        assert_allclose(upper[:, -1] - upper[:, 0], np.trapezoid(lower, at), atol=2e-3)
    assert not np.array_equal(value, fit.sample(20, at=at, rng=5))
    assert fit.sample(0, at=at).shape == (0, 2001)


@pytest.mark.parametrize(
    ("options", "new", "noise"),
    [
        ({}, {}, lambda fit: stats.norm(0, fit.noise_sd.median)),
        ({"yerr": 0.1}, {"yerr": 0.3}, lambda fit: stats.norm(0, 0.3 * fit.noise_factor.median)),
        ({"yerr": 0.1, "noise": "known"}, {"yerr": [0.3, 0.3]}, lambda fit: stats.norm(0, 0.3)),
        (
            {"yerr": 0.1, "noise": "jitter"},
            {"yerr": 0.3},
            lambda fit: stats.norm(0, np.hypot(0.3, fit.noise_sd.median)),
        ),
        ({"family": "student_t"}, {}, lambda fit: stats.t(4, 0, fit.noise_sd.median)),
    ],
)
def test_prediction_band_is_the_noise_when_the_curve_is_known(options, new, noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 20_000)
    fit = fit_plain(x, np.sin(x) + rng.normal(0, 0.2, len(x)), **options)
    band = fit.prediction_band(at=[5, 5], **new)
    assert_allclose((band.upper - band.lower) / 2, noise(fit).ppf(0.975), rtol=0.01)


def test_many_points_cost_little_and_lose_nothing(wave_fit):
    at = np.linspace(-1, 11, 200_001)
    many, few = wave_fit.amplitude_band(at=at), wave_fit.amplitude_band(at=at[::5000])
    assert_allclose(many.upper[::5000], few.upper, atol=1e-4)
    assert wave_fit.sample(3, at=at).shape == (3, len(at))


def test_one_lane_at_a_time_gives_the_same_band(wave_fit, monkeypatch):
    usual = wave_fit.amplitude_band(at=[2, 5, 8])
    monkeypatch.setattr("smoothbands.posterior.curves._LARGEST_FOOTPRINT", 0)
    assert_allclose(wave_fit.amplitude_band(at=[2, 5, 8]).upper, usual.upper, atol=0.01)
    assert_allclose(np.quantile(wave_fit.sample(8000, at=[2, 5, 8]), 0.975, axis=0), usual.upper, atol=0.015)


def test_tables_are_ready_for_a_data_frame(wave_fit):
    import polars as pl

    bands = wave_fit.smoothness_bands()
    for result in (
        bands,
        bands.rough_optima,
        wave_fit.amplitude_band(),
        wave_fit.slope_intervals(),
        wave_fit.diagnostics(),
        wave_fit.optima_count(prominence=0.2),
    ):
        assert pl.DataFrame(result.to_dict()).columns == list(result.to_dict())
    assert_array_equal(bands.smooth_optima.kind, ["maximum", "minimum", "maximum"])


@pytest.mark.parametrize("options", [{"mean": "linear"}, {"kernel": "spline"}, {"mean": np.cos, "kernel": "matern52"}])
@pytest.mark.parametrize("derivative", [0, 1])
def test_draws_have_the_mean_and_sd_of_the_band(wave, options, derivative):
    fit, at = fit_plain(*wave, **options), np.linspace(-1, 11, 9)
    band, draws = fit.amplitude_band(at=at, derivative=derivative), fit.sample(4000, at=at, derivative=derivative)
    assert_allclose((draws.mean(axis=0) - band.mean) / band.sd, 0, atol=0.07)  # over four standard errors
    assert_allclose(draws.std(axis=0), band.sd, rtol=0.06)
