"""Brief features that repeat: how they are found, and that nothing else passes for one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import smoothbands as sb
from smoothbands.model.parts.eclipses import Eclipse, Folding
from smoothbands.model.parts.folding import Residuals

CYCLES = 17.3


def transits(n, depth, share, *, second=0.0, even=False, seed=0):
    """x, y, the truth, and which rows are well within a deepest eclipse."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, n) if even else np.sort(np.append([0, 1], rng.random(n - 2)))
    apart = np.abs((CYCLES * x + 0.2) % 1 - 0.5)
    truth = np.sin(4 * x) / 2 - depth * (apart < share / 2) - second * (apart > 0.5 - share / 2)
    return x, truth + rng.normal(size=n), truth, apart < share / 4


def eclipses_of(fit):
    return [eclipse for part in fit._model.parts for eclipse in getattr(part, "eclipses", ())]


@pytest.mark.parametrize(
    "options",
    [
        {"n": 300, "depth": 12, "share": 0.04},  # Each has one row or none, which looks like a wild one.
        {"n": 1200, "depth": 1.8, "share": 0.04, "even": True},  # No harmonic stands out alone.
        {"n": 1200, "depth": 6, "share": 0.03},
        {"n": 1200, "depth": 6, "share": 0.04, "second": 3},  # The periodogram's peak is at half the period.
    ],
    ids=["sparse", "shallow", "deep", "binary"],
)
def test_transits_have_their_period_and_their_depth(options):
    x, y, truth, within = transits(**options)
    fit = sb.fit(x, y)
    band = fit.amplitude_band(at=x)
    assert set(fit.model) - {"outliers"} == {"season"} and len(eclipses_of(fit)) == 1 + ("second" in options)
    assert not within[fit.downweighted].any()
    assert fit.period.median == pytest.approx(1 / CYCLES, rel=2e-3)
    assert abs(np.mean((band.mean - truth)[within])) < 2.5 * np.mean(band.sd[within]) < 0.5 * options["depth"]
    assert np.mean((band.lower < truth) & (truth < band.upper)) > 0.9
    assert "brief feature" in str(fit)


def test_units_offsets_signs_and_order_change_nothing():
    x, y, _, _ = transits(400, 5, 0.05)
    order = np.random.default_rng(0).permutation(len(x))
    fit, other = sb.fit(x, y), sb.fit(7 - 30 * x[order], 3 - y[order] / 50)
    assert len(eclipses_of(fit)) == 1
    assert_allclose(eclipses_of(other), eclipses_of(fit))
    assert_allclose(50 * (3 - other.amplitude_band(at=7 - 30 * x).mean), fit.amplitude_band(at=x).mean, atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_derivatives_and_the_grid_follow_an_eclipse(sign):
    x, y, _, _ = transits(400, 5, 0.05)
    fit, at, step = sb.fit(sign * x, y), sign * np.linspace(0.3, 0.36, 90), 1e-7
    for derivative in (1, 2):
        after, before = (fit.amplitude_band(at=at + k, derivative=derivative - 1).mean for k in (step, -step))
        exact = fit.amplitude_band(at=at, derivative=derivative).mean
        assert_allclose(exact, (after - before) / (2 * step), atol=1e-4 * np.abs(exact).max())
    drawn, fine = fit.amplitude_band(), fit.amplitude_band(at=at)
    assert_allclose(np.interp(at, drawn.x, drawn.mean), fine.mean, atol=0.15)


def test_the_box_is_level_and_a_bin_sees_its_average():
    turns, eclipse = np.linspace(0, 1, 4001)[:, None], Eclipse(0.5, 0.04)
    sharp = Folding(turns, np.zeros_like(turns), np.zeros(len(turns)), np.ones(1), np.zeros(1))
    columns = eclipse.columns(sharp, np.ones(1), 0)[..., 0].T
    assert_allclose(columns[0, 1950:2050], 0.08**-0.5, rtol=1e-4)
    assert np.abs(columns[:, :1500]).max() < 1e-99
    blurred = eclipse.columns(sharp._replace(blurs=np.full(len(turns), 0.01**2)), np.ones(1), 0)[..., 0].T
    kernel = norm.pdf(np.arange(-300, 301), scale=40)
    assert_allclose(blurred, [np.convolve(column, kernel, "same") for column in columns], atol=1e-6)


def test_one_low_quarter_is_not_drawn_sharply():
    """Rows at four phases cannot show anything brief, and a sharp eclipse would swing wildly between them."""
    rng, rows = np.random.default_rng(0), np.arange(200)
    scores = rng.normal(size=200) - 3 * (rows % 4 == 3) * (rows > 100)
    assert all(box.eclipse.gap > 0.15 for box in Residuals(rows / 199, scores, False).beside(49.8, 1, loose=False))
    x = np.sort(rng.random(200))
    [box] = Residuals(x, rng.normal(size=200) - 3 * (49.8 * x % 1 < 0.1), False).beside(49.8, 1, loose=False)
    assert box.eclipse.gap < 0.02


def test_a_peak_in_one_month_repeats_each_year_and_is_drawn_calmly():
    months = np.arange("2000-01", "2020-01", dtype="M8[M]").astype("M8[D]")
    y = 5.0 * (np.arange(240) % 12 == 11) + np.random.default_rng(2).normal(0, 0.2, 240)
    fit = sb.fit(months, y)
    band = fit.amplitude_band()
    assert fit.model == ("season",) and fit.period.median / np.timedelta64(1, "D") == pytest.approx(365.25, abs=0.01)
    assert band.lower.min() > -0.6 and 5 < band.upper.max() < 5.8


@pytest.mark.parametrize(("n", "period"), [(600, 500), (6000, 600)])
def test_what_happened_once_does_not_repeat(n, period):
    x = np.arange(float(n))
    y = np.sin(2 * np.pi * x / period) + 3 * (np.abs(x - 260) < 4) + np.random.default_rng(1).normal(0, 0.3, n)
    assert not eclipses_of(sb.fit(x, y, period=period))


def test_wild_rows_and_smooth_seasons_are_no_eclipses():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, noise = rng.random(300), rng.normal(0, 0.4, 300)
        extra = np.sin(60 * x) if seed % 3 == 0 else (rng.random(300) < 0.04) * rng.uniform(4, 8, 300)
        assert not eclipses_of(sb.fit(x, np.sin(4 * x) + extra + noise))
