"""Seasons whose size or scatter changes, and those that are seen only in part."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from simulated import autoregressive, coverage, epidemic, rain

import smoothbands as sb


@pytest.mark.parametrize(("seed", "dated"), [(0, True), (1, False)])
def test_the_week_in_an_epidemic_rises_and_falls_with_it(seed, dated):
    days, cases, truth = epidemic(seed)
    x = pd.date_range("2020-03-01", periods=len(days)) if dated else days
    fit = sb.fit(x, cases)
    assert "Its size rises and falls with the trend" in str(fit) and not len(fit.other_periods)
    assert_allclose(fit.period.median / (np.timedelta64(1, "D") if dated else 1), 7, rtol=0.01)
    assert np.linalg.norm(fit.predict(x) - truth) < 0.65 * np.linalg.norm(cases - truth)
    assert coverage(fit.amplitude_band(at=x), truth) > 0.8


def test_such_a_season_has_its_slope_and_ignores_units_sign_and_direction():
    days, cases, _ = epidemic(2)
    first, second = sb.fit(days, cases), sb.fit(9 - 3 * days, 1e4 - cases / 7)
    assert_allclose(second.predict(9 - 3 * days), 1e4 - first.predict(days) / 7, atol=0.02)
    at, step = np.arange(30.3, 90, 3), 1e-3
    slopes = (first.amplitude_band(at=at + step).mean - first.amplitude_band(at=at - step).mean) / (2 * step)
    assert_allclose(first.amplitude_band(at=at, derivative=1).mean, slopes, atol=0.02 * np.abs(slopes).max())


def test_a_steady_season_does_not_follow_the_trend():
    days, _, _ = epidemic(0)
    y = 20 * np.exp(-(((days - 60) / 20) ** 2)) + np.sin(2 * np.pi * days / 7)
    fit = sb.fit(days, np.random.default_rng(0).normal(y, 0.4))
    assert "season" in fit.model and "rises and falls with" not in str(fit)


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_wet_months_are_no_outliers(seed):
    months, y, truth = rain(seed)
    fit, wet = sb.fit(months, y), truth > 20
    assert fit.model == ("changing_spread", "season") and fit.evidence.log > 5
    assert fit.predict(months[wet]).mean() > 0.7 * y[wet].mean()
    noise = fit.noise_band(at=np.array([363.0, 369.0])).mean  # the next year's wettest and driest months
    assert noise[0] > 5 * noise[1]


def test_rare_frosts_stay_in_the_curve():
    rng, months = np.random.default_rng(4), np.arange(480)
    chances = np.array([0.5, 0.25, 0.05, 0, 0, 0, 0, 0, 0, 0, 0.03, 0.35])[months % 12]
    y = (rng.random(480) < chances) * np.ceil(rng.exponential(7, 480))
    fit = sb.fit(months, y)
    assert fit.predict(months[::12]).mean() > 0.5 * y[::12].mean() and not len(fit.downweighted)
    assert_allclose(fit.predict().mean(), y.mean(), atol=y.std() / 480**0.5 / 2)


@pytest.mark.parametrize("dated", [True, False])
def test_summers_alone_still_show_a_year(dated):
    dates = pd.date_range("2010", "2016", freq="5D")
    dates = dates[(dates.month >= 5) & (dates.month <= 9)]
    years = (dates - dates[0]).days.to_numpy() / 365.25
    y = np.random.default_rng(2).normal(10 - 12 * np.cos(2 * np.pi * (dates.day_of_year - 15) / 365.25), 1.5)
    period = sb.fit(dates if dated else years, y).period.median
    assert_allclose(period / (np.timedelta64(8766, "h") if dated else 1), 1, rtol=0.01)


@pytest.mark.parametrize("second", [0.1, 0.4])
def test_weather_is_not_the_trend(second):
    days = np.arange(1461.0)
    weather = lfilter([1], [1, -0.7 * (1 + second), second], np.random.default_rng(1).normal(size=len(days)))
    truth = 8 * np.sin(2 * np.pi * days / 365.25)
    fit = sb.fit(days, truth + 3 * weather / weather.std())
    assert fit.model == ("autocorrelation", "season") and fit.edf.median < 15
    assert coverage(fit.amplitude_band(at=days), truth) > 0.85


@pytest.mark.parametrize("period", [None, 365.25])
def test_a_rivers_year_is_found_beneath_floods(period):
    """The expert is told the period, and to take logarithms."""
    truth = np.exp(np.sin(angles := 2 * np.pi * (days := np.arange(0.0, 2500, 3)) / 365.25))
    flow = truth * np.exp(0.4 * autoregressive(np.random.default_rng(0), len(days), 0.9**3) - 0.08)
    waves = np.transpose([angles**0, *(wave(k * angles) for wave in (np.sin, np.cos) for k in (1, 2))])
    expert = np.exp(waves @ np.linalg.lstsq(waves, np.log(flow))[0] + 0.08)
    error = np.std(sb.fit(days, flow, period=period).predict(days) - truth)
    assert error < 1.5 * np.std(expert - truth) < 0.4 * np.std(flow - truth)


def test_a_strong_daily_cycle_in_yes_or_no():
    chances = 1 / (1 + np.exp(1 - 2.5 * np.sin(2 * np.pi * (hours := np.arange(2000.0)) / 24)))
    fit = sb.fit(hours, np.random.default_rng(0).random(2000) < chances)
    assert_allclose(fit.period.median, 24, rtol=0.002)
    assert np.std(fit.predict(hours) - chances) < 0.05


def test_growing_sales_keep_one_shape_of_week():
    days = np.arange(730.0)
    truth = np.exp(days / 365 + np.sin(days / 80) / 5) * np.resize([1.2, 1.1, 1.1, 1, 1.1, 0.8, 0.7], 730)
    fit = sb.fit(days, truth * np.random.default_rng(0).normal(1, 0.05, 730))
    assert "rises and falls with the trend" in str(fit) and "shape changes" not in str(fit)


def test_a_cyclic_curve_with_a_season_joins_up():
    days, cases, _ = epidemic(0)
    fit = sb.fit(days, np.roll(cases, -42), cyclic=(0, 140), period=7, model=["changing_spread"])
    assert_allclose(*fit.predict([0, 139.9999]), rtol=0.01)
