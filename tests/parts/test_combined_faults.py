"""Two faults at once, either of which could hide or mimic the other."""

import numpy as np
import pytest
from scipy.signal import lfilter
from simulated import coverage

import smoothbands as sb


@pytest.mark.parametrize("seed", [9, 14])
def test_counts_that_rise_and_fall_are_not_correlated_noise(seed):
    x = np.arange(300.0)
    rate = np.exp(1 + 2 * np.sin(x / 17) * np.cos(x / 50))
    assert np.std(sb.fit(x, np.random.default_rng(seed).poisson(rate)).predict() - rate) < 0.25 * rate.std()


def test_nor_are_two_humps_of_gamma_noise():
    rng = np.random.default_rng(13)
    mean = np.exp(1.5 * np.sin(x := rng.uniform(0, 10, 300)))
    assert np.std(sb.fit(x, mean * rng.gamma(4, 0.25, 300)).predict() - mean) < 0.25 * mean.std()


def test_predictions_follow_the_whole_change_in_spread():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 200)
    fit = sb.fit(x, np.exp(-3 * x) * rng.exponential(size=200))
    loud, quiet = fit.noise_band(at=[0.1, 0.9]).mean
    assert 0.6 < loud / quiet / np.exp(2.4) < 1.5
    band, new = fit.prediction_band(at=[0.9]), np.exp(-2.7) * rng.exponential(size=10_000)
    assert 0.9 < np.mean((band.lower < new) & (new < band.upper)) < 0.99


def test_an_epidemic_surely_rises_and_falls():
    rng, days = np.random.default_rng(0), np.arange(150.0)
    cases = rng.poisson(1000 * np.exp(-(((days - 75) / 25) ** 2)) * rng.gamma(10, 0.1, 150))
    slopes = sb.fit(days, cases, family="poisson").slope_intervals()
    assert list(slopes.direction) == ["increasing", "decreasing"] and slopes.end[0] > 60 and slopes.start[1] < 90


@pytest.mark.parametrize("seed", [15, 28, 32])
def test_correlated_noise_that_grows_is_not_a_busier_curve(seed):
    x, noise = np.arange(300), lfilter([0.6], [1, -0.8], np.random.default_rng(seed).normal(size=300))
    fit = sb.fit(x, np.sin(x / 40) + 0.1 * np.exp(x / 120) * noise)
    assert fit.model == ("autocorrelation", "changing_spread")


def test_the_noise_band_allows_for_skew():
    covered = []
    for rng in map(np.random.default_rng, range(10)):
        sds = 0.1 * np.exp((x := np.linspace(0, 10, 400)) / 4)
        band = sb.fit(x, np.sin(x) + sds * (rng.exponential(size=400) - 1)).noise_band(at=x)
        covered.append(coverage(band, sds))
    assert np.mean(covered) > 0.85


def test_a_burst_does_not_hide_correlated_noise():
    x, found = np.arange(300), []
    for rng in map(np.random.default_rng, range(10)):
        y = np.sin(x / 40) + 3 * np.exp(-(((x - 165) / 5) ** 2)) + lfilter([0.16], [1, -0.85], rng.normal(size=300))
        found.append("autocorrelation" in sb.fit(x, y).model)
    assert sum(found) >= 9


def test_correlated_noise_does_not_multiply_a_period():
    x = np.arange(300)
    for rng in map(np.random.default_rng, range(8)):
        y = np.sin(x / 40) + 0.7 * np.sin(np.pi * x / 6 + 1) + 0.3 * np.sin(np.pi * x / 3)
        assert abs(sb.fit(x, y + lfilter([0.16], [1, -0.85], rng.normal(size=300))).period.median - 12) < 0.1


@pytest.mark.parametrize("seed", [0, 3])
def test_a_peak_is_not_drawn_through_its_louder_noise(seed):
    x = np.arange(150.0)
    y = (5 + 100 * np.exp(-(((x - 70) / 10) ** 2) / 2)) * np.random.default_rng(seed).normal(1, 0.1, 150)
    fit = sb.fit(x, y)
    assert "changing_spread" in fit.model and fit.dip(between=(55, 85), prominence=5).probability < 0.1
