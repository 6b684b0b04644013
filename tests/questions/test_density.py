import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import smoothbands as sb


@pytest.fixture(scope="module")
def two_humps():
    rng = np.random.default_rng(0)
    return np.append(rng.normal(55, 6, 150), rng.normal(80, 6, 250))


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern32", "spline"])
def test_every_curve_integrates_to_one(two_humps, kernel):
    density = sb.density(two_humps, kernel=kernel)
    bands, at = density.smoothness_bands(), np.linspace(*density.bounds, 500)
    assert_allclose(np.trapezoid([bands.rough, bands.smooth], bands.x), 1, atol=1e-3)
    assert_allclose(np.trapezoid(density.sample(20, at=at), at), 1, atol=2e-3)
    assert density.mode_count().median == bands.smooth_optima.maxima == 2
    assert density.dip(between=(55, 80), prominence=0.005).probability > 0.99
    assert_allclose(density.peak(between=(70, 95), prominence=0.01).location.median, 80, atol=2.5)
    band, truth = density.amplitude_band(at=[55, 80, 500]), stats.norm.pdf(0, 0, 6) * np.array([3 / 8, 5 / 8, 0])
    assert np.all((band.lower <= truth) & (truth <= band.upper))


def test_halving_the_bins_changes_little(two_humps):
    usual = sb.density(two_humps)
    assert_allclose(
        sb.density(two_humps, bins=2 * usual.bins).length_scale.interval(), usual.length_scale.interval(), rtol=0.02
    )


def test_units_and_order_change_nothing(two_humps):
    plain, moved = sb.density(two_humps), sb.density(1e-6 * two_humps[::-1] + 3)
    assert_allclose(moved.length_scale.median, 1e-6 * plain.length_scale.median, rtol=1e-5)
    assert_allclose(moved.smoothness_bands().rough, 1e6 * plain.smoothness_bands().rough, rtol=1e-4)


@pytest.mark.parametrize(("step", "digits"), [(1, 9), (5, 9), (0.3, 9), (1 / 2.54, 2)])
def test_rounding_leaves_no_comb(step, digits):
    values = np.random.default_rng(0).normal(50, 10, 20_000)
    density = sb.density((np.round(values / step) * step).round(digits))
    assert density.smoothness_bands().rough_optima.maxima == 1 and "rounded" in str(density)


@pytest.mark.parametrize("truth", [stats.cauchy(), stats.lognorm(1.5)], ids=["Cauchy", "log-normal"])
def test_95_percent_bands_cover_under_long_tails(truth):
    at = truth.ppf(np.linspace(0.02, 0.98, 41))
    bands = [sb.density(truth.rvs(5000, random_state=seed)).amplitude_band(at=at) for seed in range(8)]
    assert np.mean([(band.lower < truth.pdf(at)) & (truth.pdf(at) < band.upper) for band in bands]) > 0.92


def test_a_few_log_spaced_values_leave_the_length_in_doubt():
    density = sb.density(np.logspace(-6, 0, 27))
    low, high = density.length_scale.interval()
    assert high > 3 * low and density.bins < 500


def test_long_tails_keep_the_bulk_and_its_derivatives():
    density = sb.density(stats.cauchy.rvs(size=5000, random_state=0))
    assert_allclose(density.amplitude_band(at=[-3, 0, 1]).mean, stats.cauchy.pdf([-3, 0, 1]), rtol=0.1)
    band = density.amplitude_band(at=[-30, -3, 0, 1, 10], level=0.999)
    truth = stats.cauchy.pdf(band.x)
    assert np.all((band.lower < truth) & (truth < band.upper) & (band.upper < 3 * band.lower))
    assert density.mode_count().median == 1
    at = np.linspace(1, 9, 4000)
    value, slope, bend = (density.sample(5, at=at, derivative=order) for order in range(3))
    assert_allclose(value[:, -1] - value[:, 0], np.trapezoid(slope, at), rtol=1e-3)
    assert_allclose(slope[:, -1] - slope[:, 0], np.trapezoid(bend, at), rtol=1e-3)


def test_hard_bounds():
    density = sb.density(np.random.default_rng(0).exponential(size=2000), bounds=(0, None))
    assert_allclose(density.smoothness_bands(at=[-0.01, 0, 1]).rough, [0, 1, np.exp(-1)], rtol=0.1)
    assert density.mode_count().median == 1 and density.bounds[0] == pytest.approx(0, abs=1e-12)


def test_dates_and_missing_values(two_humps):
    dates = np.append(np.datetime64("2020-01-01") + two_humps.astype("m8[D]"), np.datetime64("NaT", "D"))
    density = sb.density(dates)
    assert density.n == 400 and density.length_scale.median.dtype.kind == "m" and "dropped 1" in str(density)
    density.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3, 9], {"bounds": (0, 5)}, "1 of the values lie outside the bounds.*row 4"),
        ([1, 2, 3], {"bounds": (5, 0)}, "lower first"),
        ([1, 1, 2, 2], {}, "3 distinct"),
        ([1, 2, np.inf], {}, "infinite"),
        ([1, 2, 3], {"bins": 2}, "bins"),
    ],
)
def test_bad_input(values, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.density(values, **options)


def test_old_faithful(real):
    bands = sb.density(*real("faithful", "waiting")).smoothness_bands()
    assert bands.smooth_optima.maxima == bands.rough_optima.maxima == 2


def test_a_point_mass_is_named():
    values = np.random.default_rng(0).normal(3, 1, 300) * (np.arange(300) % 3 > 0)
    assert "100 values equal 0.000" in str(sb.density(values))


@pytest.mark.parametrize("seed", range(4))
def test_a_sharp_edge_without_bounds(seed):
    """The search passes through signals so large that exp(f) overflows."""
    values = np.random.default_rng(seed).lognormal(0, 1.2, 2000)
    band, truth = sb.density(values).amplitude_band(at=[1, 3], level=0.999), stats.lognorm.pdf([1, 3], 1.2)
    assert np.all((band.lower < truth) & (truth < band.upper) & (band.upper < 2 * truth))


def test_sharp_edges_invent_no_modes():
    rng = np.random.default_rng(0)
    for values in (rng.random(2000), rng.random(20_000), rng.exponential(size=2000), np.repeat(np.arange(1, 6), 2000)):
        assert sb.density(values).mode_count().median == 1
    counts, at = rng.geometric(0.5, 2000), np.linspace(0.5, 1.5, 50)
    assert_allclose(np.trapezoid(sb.density(counts).amplitude_band(at=at).mean, at), np.mean(counts == 1), rtol=0.04)
