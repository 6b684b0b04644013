"""Records with more than one period."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import smoothbands as sb


def wave(x, period, phase=0.0):
    return np.sin(2 * np.pi * x / period + phase)


def covered(band, truth):
    return np.mean((band.lower < truth) & (truth < band.upper))


def two_modes(x):
    return 0.3 * wave(x, 0.613, 1) + 0.15 * wave(x, 0.457, 2)


@pytest.fixture(scope="module")
def star():
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(0, 300, 300))
    return x, two_modes(x) + rng.normal(0, 0.04, len(x))


def test_a_second_mode_is_not_left_in_the_noise(star):
    fit = sb.fit(*star)
    assert fit.model == ("season",) and "a second wave, with a period of 0.457" in str(fit)
    assert_allclose([fit.period.median, *fit.other_periods], [0.613, 0.457], rtol=1e-4)
    assert_allclose(sb.fit(*star, model=fit.model).other_periods, fit.other_periods, rtol=1e-5)
    assert_allclose(fit.noise_sd.median, 0.04, rtol=0.1)
    assert covered(fit.amplitude_band(at=star[0]), two_modes(star[0])) > 0.85
    assert np.abs(fit.predict(star[0], part="trend")).max() < 0.02

    at, step = np.array([-200.0, 50.0, 320.0]), 1e-4
    for order in (1, 2):
        before, after = (fit.amplitude_band(at=at + h, derivative=order - 1).mean for h in (-step, step))
        assert_allclose(fit.amplitude_band(at=at, derivative=order).mean, (after - before) / (2 * step), rtol=1e-4)


def test_a_survey_gives_the_second_period(star):
    rows = sb.fit_groups("x", "y", data=pd.DataFrame({"x": star[0], "y": star[1], "id": 1}), by="id", n_jobs=1)
    assert_allclose(rows["second_period"], 0.457, rtol=1e-4)


def test_units_sign_and_direction_change_nothing(star):
    x, y = star
    first, second = sb.fit(x, y), sb.fit(50 - 24 * x, 7 - 1000 * y)
    assert_allclose(second.other_periods, 24 * first.other_periods, rtol=1e-6)
    assert_allclose(second.predict(50 - 24 * x), 7 - 1000 * first.predict(x), atol=0.05)


def test_tides_under_a_surge_are_found_together_and_forecast():
    rng, hours, periods = np.random.default_rng(0), np.arange(1000.0), (12.4206, 12.0, 23.9345)
    tide = sum(size * wave(hours, period, size) for size, period in zip((1, 0.4, 0.25), periods, strict=True))
    surge = lfilter([0.04], [1, -0.9], rng.normal(size=len(hours))) + rng.normal(0, 0.03, len(hours))
    fit = sb.fit(hours[:900], (tide + surge)[:900])
    assert fit.model == ("autocorrelation", "season")
    assert_allclose([fit.period.median, *fit.other_periods], periods, rtol=2e-3)
    assert np.std(fit.predict(hours[900:]) - tide[900:]) < 0.05


def test_two_years_beside_a_week_are_forecast():
    days, dates = np.arange(1095), pd.date_range("2021-01-01", periods=1095)
    truth = 2 * wave(days, 365.2425) + 0.5 * wave(days, 365.2425 / 2, 1) + (days % 7 > 4)
    fit = sb.fit(dates[:730], (truth + np.random.default_rng(0).normal(0, 0.4, len(days)))[:730])
    assert_allclose(sorted(np.append(fit.other_periods, fit.period.median) / np.timedelta64(1, "D")), [7, 365.2425])
    assert np.std(fit.predict(dates[730:]) - truth[730:]) < 0.1
    assert len(fit.amplitude_band().x) == 730


@pytest.mark.parametrize("dated", [True, False])
def test_a_week_that_modulates_a_day_is_one_further_period(dated):
    hours = np.arange(0, 168 * 7, 2)
    truth = (2 + wave(hours, 24)) * (1 - 0.5 * np.exp(3 * (wave(hours, 168) - 1)))
    x = np.datetime64("2024-01-01T00") + hours if dated else hours
    fit = sb.fit(x[:-84], (truth + np.random.default_rng(0).normal(0, 0.05, len(x)))[:-84])
    periods = np.append(fit.period.median, fit.other_periods) / (np.timedelta64(1, "h") if dated else 1)
    assert_allclose(periods, [24, 168], rtol=3e-3)
    assert np.std(fit.predict(x[-84:]) - truth[-84:]) < 0.03


def test_a_burst_does_not_hide_a_season():
    x = np.arange(360) / 12
    y = wave(x, 1) + 4 * np.exp(-(((x - 14) / 0.3) ** 2)) + np.random.default_rng(0).normal(0, 0.2, len(x))
    fit = sb.fit(x, y)
    assert fit.model == ("changing_smoothness", "season") and abs(fit.period.median - 1) < 0.002


def test_a_shape_that_changes_is_followed():
    x = np.arange(360.0)
    truth = wave(x, 12) + 0.6 * (x / 180 - 1) * wave(x, 6)
    fit = sb.fit(x, truth + np.random.default_rng(0).normal(0, 0.2, len(x)))
    assert not len(fit.other_periods) and "Its shape changes along x." in str(fit)
    assert covered(fit.amplitude_band(at=x), truth) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_a_wandering_cycle_is_not_split_into_tones(seed):
    shocks = np.random.default_rng(seed).normal(size=(2, 1500))
    y = lfilter([1], [1, -2 * 0.98 * np.cos(2 * np.pi / 15), 0.98**2], shocks[0]) + shocks[1]
    assert not len(sb.fit(np.arange(500), y[1000:]).other_periods)
