"""Trends, seasons, cycles and changing smoothness, and the answers that follow from them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import autoregressive, coverage, faulty

import smoothbands as sb


@pytest.fixture(scope="module")
def seasonal():
    x = np.arange(0, 15, 1 / 12)
    season = np.sin(2 * np.pi * x) + 0.5 * np.cos(4 * np.pi * x)
    y = 0.3 * x + season + np.random.default_rng(0).normal(0, 0.2, len(x))
    return x, y, season, sb.fit(x, y)


def test_a_season_and_its_trend_come_apart(seasonal):
    x, _, season, fit = seasonal
    assert fit.model == ("trend", "season") and fit.period.interval()[0] < 1 < fit.period.interval()[1]
    whole, trend, cycle = (fit.amplitude_band(at=x, part=part) for part in (None, "trend", "season"))
    assert_allclose(trend.mean + cycle.mean, whole.mean, atol=1e-9)
    assert coverage(trend, 0.3 * x) > 0.9 and coverage(cycle, season) > 0.9
    assert fit.monotone(prominence=0.3, part="trend").increasing > 0.99 and fit.monotone(prominence=0.3).mixed > 0.99
    assert fit.optima_count(prominence=1.5, part="season").median == 28  # two a year, less one at each end
    assert list(fit.slope_intervals(part="trend").direction) == ["increasing"]
    assert fit.check_curve(lambda x: 0.3 * x, part="trend").inside_band
    assert fit.bayes_factor("linear", part="trend").log < 0 < fit.bayes_factor("linear").log
    assert fit.bayes_factor(part="season").log > 50
    assert "of the trend, season aside: 0 on the roughest credible curve, 0 on the smoothest" in str(fit)
    assert_allclose(fit.joint_sample(500)["period"].mean(), 1, atol=0.002)


def test_a_forecast_carries_both_on(seasonal):
    at = np.arange(15, 18, 1 / 12)
    band = seasonal[3].amplitude_band(at=at)
    assert_allclose(band.mean, 0.3 * at + np.sin(2 * np.pi * at) + 0.5 * np.cos(4 * np.pi * at), atol=0.2)


def test_plots_of_the_parts(seasonal):
    x, y, season, fit = seasonal
    points = fit.plot(part="trend").lines[0].get_ydata()
    assert_allclose(points, y - season, atol=0.15)
    assert fit.plot(at=np.linspace(0, 20, 200)).get_xlim()[1] > 20
    x, y, _ = faulty("all")
    labels = sb.fit(x, y).plot().get_legend_handles_labels()[1]
    assert {"set aside", "with correlated noise"} <= set(labels)


def test_a_part_that_is_absent(wave):
    fit = sb.fit(*wave)
    assert_allclose(fit.amplitude_band(part="trend").mean, fit.amplitude_band().mean)
    for part, message in (("season", "found no season"), ("noise", "Choose from: trend, season")):
        with pytest.raises(sb.InputError, match=message):
            fit.amplitude_band(part=part)


@pytest.mark.parametrize("period", [0.6137, 17.3])
def test_a_period_in_nightly_data_with_yearly_gaps_is_not_an_alias(period):
    rng, nights = np.random.default_rng(0), np.arange(1500)
    x = nights[(nights % 365 < 200) & (rng.random(1500) < 0.3)]
    x = x + rng.normal(0, 0.06, len(x))
    fit = sb.fit(x, np.sin(2 * np.pi * x / period) + 0.4 * np.sin(4 * np.pi * x / period) + rng.normal(0, 0.2, len(x)))
    low, high = fit.period.interval(0.999)
    assert low < period < high < 1.001 * low


def test_dates_prefer_the_calendar_and_a_period_can_be_stated():
    days = np.arange(1100)
    dates, noise = np.datetime64("2020-01-01") + days, np.random.default_rng(0).normal(size=1100)
    assert sb.fit(dates, 2 * (days % 7 > 4) + noise).period.interval() == (np.timedelta64(7, "D"),) * 2
    yearly = np.sin(2 * np.pi * days / 365.25) + noise
    for period in (None, "year", 365.2425, np.timedelta64(31_556_952, "s")):
        assert_allclose(sb.fit(dates, yearly, period=period).period.median / np.timedelta64(1, "D"), 365.2425)


@pytest.mark.parametrize("shape", ["eclipse", "sawtooth"])
def test_a_season_with_a_sharp_shape(shape):
    x = np.sort((rng := np.random.default_rng(0)).random(400))
    phase = 12.3 * x % 1
    curve = -3 * np.exp(-((20 * phase - 10) ** 2)) if shape == "eclipse" else 2 * phase * -np.expm1(30 * (phase - 1))
    fit = sb.fit(x, curve + rng.normal(0, 0.2, 400))
    band = fit.amplitude_band(at=x)
    assert fit.model == ("season",) and np.std(band.mean - curve) < 0.07
    assert np.mean((band.lower < curve) & (curve < band.upper)) > 0.88


@pytest.mark.parametrize("seed", [0, 1])
def test_rounding_adds_no_part_to_a_long_and_precise_season(seed):
    x = np.linspace(0, 10, 100_000)
    assert sb.fit(x, np.sin(2 * np.pi * x) + np.random.default_rng(seed).normal(0, 0.01, len(x)), period=1).model == (
        "season",
    )


def test_noise_has_no_season():
    for seed in range(24):
        rng, x = np.random.default_rng(seed), np.arange(200.0)
        assert sb.fit(x, np.sin(x / 40) + autoregressive(rng, 200, (0, 0.6, 0.9)[seed % 3])).period is None


def test_a_cycle_that_wanders_stays_in_the_curve_and_is_carried_across_a_gap():
    rng, x = np.random.default_rng(1), np.arange(330.0)
    curve = np.sin(2 * np.pi * x / 11 + np.cumsum(rng.normal(0, 0.13, len(x))))
    gap = (x > 150) & (x < 166)
    fit = sb.fit(x[~gap], (curve + rng.normal(0, 0.1, len(x)))[~gap])
    assert fit.period is None and np.std(fit.amplitude_band(at=x[~gap]).mean - curve[~gap]) < 0.12
    assert np.std(fit.prediction_band(at=x[gap]).mean - curve[gap]) < 0.4


def test_a_line_is_fitted_as_one_through_a_gap_and_beyond():
    x, y, _ = faulty("trend")
    kept, at = np.abs(x - 5) > 2, np.array([-10, 5, 20])
    assert_allclose(sb.fit(x[kept], y[kept]).amplitude_band(at=at).mean, 0.5 * at, atol=0.4)


def test_a_burst_has_a_short_length_and_flat_years():
    x, y, _ = faulty("changing_smoothness")
    fit = sb.fit(x, y)
    band, optima = fit.length_band(at=[1, 3.9, 9]), fit.smoothness_bands().smooth_optima
    assert band.upper[1] < band.lower[[0, 2]].min()
    assert_allclose(optima.position, [4.08], atol=0.1)
    assert_allclose(np.exp(np.log(fit.length_band(at=x).mean).mean()), fit.length_scale.median, rtol=0.25)
    assert fit.plot_length_band().get_yscale() == "log"


def test_without_those_parts_the_local_bands_are_level(wave_fit):
    for band, posterior in (
        (wave_fit.length_band(), wave_fit.length_scale),
        (wave_fit.noise_band(), wave_fit.noise_sd),
    ):
        assert_allclose(np.transpose([band.lower, band.upper]) / posterior.interval(), 1, rtol=1e-9)


def test_log_spaced_doses_need_no_logarithm():
    x = np.geomspace(1e-4, 100, 200)
    fit = sb.fit(x, np.sin(np.log(x)) + np.random.default_rng(0).normal(0, 0.2, 200))
    assert np.std(fit.amplitude_band(at=x).mean - np.sin(np.log(x))) < 0.08
    assert len(fit.smoothness_bands().smooth_optima) == 4 and not fit.diagnostics().fired


@pytest.mark.parametrize("kernel", [None, "spline"])
def test_a_cycle_joins_up(kernel):
    x = (rng := np.random.default_rng(0)).uniform(-24, 48, 200)
    fit = sb.fit(x, np.cos(2 * np.pi * x / 24) + rng.normal(0, 0.2, 200), cyclic=(0, 24), kernel=kernel)
    for derivative in (0, 1):
        draws = fit.sample(5, at=[0, 24 - 1e-7, -48], derivative=derivative)
        assert_allclose(draws, draws[:, [0, 0, 0]], atol=1e-5)
    assert_allclose(np.sort((fit.smoothness_bands().smooth_optima.position + 6) % 24), [6, 18], atol=0.5)


@pytest.mark.parametrize("model", ["plain", "auto"])
def test_a_periodic_mean_is_not_aliased(model):
    x = np.arange(0, 200, 1 / 12)
    y = 3 * np.sin(2 * np.pi * x) + x / 10 + np.random.default_rng(0).normal(size=len(x))
    fit = sb.fit(x, y, model=model, mean=[lambda x: np.sin(2 * np.pi * x), lambda x: np.cos(2 * np.pi * x)])
    assert fit.optima_count(prominence=1).median == len(fit.smoothness_bands().smooth_optima) == 400
    assert len(fit.slope_intervals()) == 401


def test_a_ripple_along_a_flat_stretch_is_not_an_optimum():
    counts = []
    for seed in range(10):
        x = (rng := np.random.default_rng(seed)).random(300)
        counts.append(len(sb.fit(x, np.tanh(10 * x - 5) + rng.normal(0, 0.2, 300)).smoothness_bands().smooth_optima))
    assert counts.count(0) >= 9


def test_the_command_takes_every_option(seasonal, command, tmp_path):
    x, y, _, fit = seasonal
    np.savetxt(path := tmp_path / "a.csv", np.transpose([x, y]), delimiter=",", header="t,y", comments="")
    facts = command("fit", path, "--json", "--part", "trend", "--monotone", "--prominence", 0.3, "--at", "16,2").facts
    assert (
        facts["model"] == ["trend", "season"]
        and facts["kernel"] == "matern52"
        and facts["monotone"]["increasing"] > 0.99
    )
    assert_allclose(facts["band"]["mean"], fit.amplitude_band(at=[16, 2], part="trend").mean)
    out = tmp_path / "out.csv"
    text = command(
        "fit", path, "--ahead", 2, "--band", "prediction", "--curves", out, "--plot", tmp_path / "a.png"
    ).stdout
    table = np.genfromtxt(out, delimiter=",", names=True)
    assert_allclose(table["x"][[0, -1]], [0, x[-1] + 2], atol=1e-9)
    assert f"At {x[-1] + 2:.3f}: {table['mean'][-1]:.3g} (95% prediction band" in text
    facts = command("fit", path, "--json", "--model", "trend,autocorrelation", "--period", 1, "--band", "noise").facts
    assert facts["model"] == ["autocorrelation", "trend", "season"] and facts["band"]["kind"] == "noise"
    assert (
        "wraps round"
        in command("fit", path, "--cyclic", 0, 1, "--plot", tmp_path / "b.png", "--figure", "local_length").stdout
    )
    assert "found no season" in command("fit", path, "--model", "plain", "--part", "season", status=2).stderr
    assert "positive length" in command("fit", path, "--ahead", -1, status=2).stderr


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_the_alias_of_a_slow_wave_is_no_season(jitter):
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(0, 100, 10.0), 30) + rng.normal(0, jitter, 300)
    fit = sb.fit(x, np.sin(x / 8) + rng.normal(0, 0.3, 300))
    assert fit.period is None
    assert np.abs(fit.predict(at=[15, 35]) - np.sin([15 / 8, 35 / 8])).max() < 0.3


@pytest.mark.parametrize(("n", "size"), [(1000, 0.12), (15_000, 0.04)])
def test_a_small_season_is_found_on_a_large_curve(n, size):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, n)
    fit = sb.fit(x, np.sin(x / 8) + size * np.sin(2 * np.pi * x / 3) + rng.normal(0, 0.3, n))
    assert abs(fit.period.median - 3) < 0.02


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_a_season_that_the_curve_could_absorb_is_found_on_a_hump(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, 150))
    y = rng.poisson(10 * np.exp(2 * np.exp(-((x - 5) ** 2) / 3) + 0.5 * np.sin(2 * np.pi * x)))
    assert abs(sb.fit(x, y, family="poisson").period.median - 1) < 0.02


def test_a_week_is_not_drawn_between_its_days():
    days = np.datetime64("2024-01-01") + np.arange(200)
    riders = np.where(np.arange(200) % 7 > 4, 1.0, 15.0)
    fit = sb.fit(days, riders + np.random.default_rng(0).normal(0, 0.3, 200))
    assert_allclose([fit.lowest().height.median, fit.smoothness_bands().rough.min()], 1, atol=0.3)
    assert len(fit.amplitude_band().x) == 200


def test_every_question_about_a_week_keeps_to_its_days():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=140, tz="Europe/London")
    riders = 10 - 5.0 * (np.arange(140) % 7 > 4) + rng.normal(0, 0.2, 140)
    fit = sb.fit(days, riders)
    assert Counter(fit.slope_intervals().direction) == {"increasing": 19, "decreasing": 20}
    assert fit.peak(prominence=0.3, between=(days[70], days[73])).probability < 0.05
    assert "higher" not in str(sb.difference(fit, sb.fit(days[5:], rng.normal(10, 0.2, 135))).intervals())
    some = rng.random(140) < 0.5
    assert sb.fit(days[some], riders[some]).highest().height.median < 10.4


@pytest.mark.parametrize("seed", range(3))
def test_six_doses_over_two_decades_saturate(seed):
    doses = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 3)
    band = sb.fit(doses, np.random.default_rng(seed).normal(200 * doses / (doses + 0.06), 12)).amplitude_band(at=[0.83])
    assert 150 < band.lower[0] < band.upper[0] < 220


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_a_lone_dip_on_a_trend_is_not_correlated_noise(seed):
    x = np.arange(120.0)
    trend = x / 40 - 2 * np.exp(-(((x - 60) / 3) ** 2) / 2)
    fit = sb.fit(x, np.random.default_rng(seed).normal(trend + 2 * np.sin(x * np.pi / 6), 0.4))
    assert fit.dip(between=(40, 80), prominence=0.5, part="trend").probability > 0.9
