"""The default on real data that the plain model gets wrong."""

import numpy as np
from numpy.testing import assert_allclose
from simulated import coverage

import smoothbands as sb


def test_a_supernova_is_one_outburst(real):
    bands = sb.fit(*real("crts_sn_CSS120825")).smoothness_bands()
    assert len(bands.smooth_optima) <= 3 and np.ptp(bands.smooth[bands.x < 55900]) < 0.15 and np.ptp(bands.smooth) > 3


def test_two_years_of_co2_are_forecast(real):
    x, y = real("co2_monthly")
    band = sb.fit(x[:-24], y[:-24]).prediction_band(at=x[-24:])
    assert np.sqrt(np.mean((band.mean - y[-24:]) ** 2)) < 1.5 and coverage(band, y[-24:]) >= 20 / 24


def test_the_motorcycle_keeps_its_trough(real):
    fit = sb.fit(*real("mcycle"))
    assert "changing_spread" in fit.model and fit.smoothness_bands().smooth.min() < -110


def test_the_sunspots_have_no_season(real):
    fit = sb.fit(*real("sunspots_yearly"))
    assert fit.period is None and fit.smoothness_bands().smooth_optima.maxima == 28


def test_kepler_keeps_its_transits(shared):
    table = np.genfromtxt(shared("data/large/kepler_kic10666592.csv"), delimiter=",", names=True)
    level = np.median(table["flux"])
    depth = level - np.median(table["flux"][np.abs(table["time"] - 121.358) < 0.015])
    table = table[::4]  # The whole file takes half a minute.
    assert_allclose(level - sb.fit(table["time"], table["flux"]).predict([121.358]), depth, rtol=0.1)


def test_correlated_noise_claims_no_false_optima(shared):
    fit = sb.fit(*np.loadtxt(shared("cases/correlated_noise.csv"), delimiter=",", skiprows=1).T)
    assert fit.model == ("autocorrelation",) and len(fit.smoothness_bands().smooth_optima) <= 2
