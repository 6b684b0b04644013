import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from numpy.testing import assert_allclose

import smoothbands as sb


@pytest.fixture(scope="module")
def sharp():
    x = np.linspace(0, 7, 3000)
    return sb.fit(x, np.exp(np.sin(x)) + np.random.default_rng(0).normal(0, 0.002, 3000))


def test_measurements_are_refined_off_the_grid(sharp):
    found = sharp.highest(between=(0, 5)), sharp.lowest()
    for distribution, truth in (
        (found[0].location, np.pi / 2), (found[0].height, np.e), (found[1].location, 1.5 * np.pi),
        (sharp.crossing(2).location, np.arcsin(np.log(2))), (sharp.crossing(1, between=(1, 7)).location, np.pi),
    ):  # fmt: skip
        low, high = distribution.interval(0.999)
        assert low < truth < high < low + 0.01
    assert sharp.crossing(5).probability == 0 and sharp.crossing(5).location is None


def test_measurements_agree_with_dense_draws(wave_fit):
    x = np.linspace(0.5, 7, 3000)
    draws, window = wave_fit.sample(8000, at=x, rng=1), (0.5, 7)
    for distribution, values in (
        (wave_fit.lowest(window).location, x[draws.argmin(axis=1)]),
        (wave_fit.lowest(window).height, draws.min(axis=1)),
        (wave_fit.crossing(2.8, window).location, x[(draws < 2.8).argmax(axis=1)]),
        (wave_fit.measure(lambda x, curve: np.trapezoid(curve, x), window), np.trapezoid(draws, x)),
    ):
        levels = [0.025, 0.5, 0.975]
        assert_allclose(distribution.quantile(levels), np.quantile(values, levels), atol=0.25 * values.std())


def test_an_end_and_a_gap_are_named():
    x = np.append(np.linspace(0, 6.5, 100), np.linspace(15, 19.5, 80))
    fit = sb.fit(x, np.sin(2 * x) + np.random.default_rng(0).normal(0, 0.1, 180), model="plain")
    assert "end of the record" in str(fit.highest((18.3, 19.5))) and fit.highest((18.3, 19.5)).at_an_end > 0.5
    for answer in (fit.highest((7, 14)), fit.crossing(0, (9, 14)), fit.measure(lambda x, curve: curve.mean())):
        assert "no data from 6.5 to 15.0" in str(answer)
    assert "no data" not in str(fit.highest((0, 2))) + str(fit.crossing(0.5))


def test_dates_durations_and_undefined_measures():
    days = pd.date_range("2020-01-01", periods=200).to_numpy()
    y = np.exp(-(((np.arange(200) - 80) / 25) ** 2)) + np.random.default_rng(0).normal(0, 0.03, 200)
    fit = sb.fit(days, y * u.Jy)
    assert abs(fit.highest().location.median - days[80]) < np.timedelta64(2, "D")
    assert abs(fit.crossing(500 * u.mJy).location.median - days[59]) < np.timedelta64(2, "D")
    width = fit.measure(lambda x, curve: np.ptp(x[curve > 0.5]))
    assert abs(width.median / np.timedelta64(1, "D") - 41.6) < 2 and "days" in str(width)
    assert abs(fit.measure(lambda x, curve: x[curve.argmax()]).median - days[80]) < np.timedelta64(2, "D")
    middle = fit.highest().height.median
    assert "undefined in" in str(fit.measure(lambda x, curve: 1.0 if curve.max() > middle else np.nan))
    for function, message in ((lambda x, curve: curve, "one number"), (lambda x, curve: "a", "'a'"), (3, "function")):
        with pytest.raises(sb.InputError, match=message):
            fit.measure(function)


def test_questions_run_across_the_join_of_a_cycle():
    hours = (rng := np.random.default_rng(0)).uniform(0, 24, 200)
    fit = sb.fit(hours, np.cos(hours * np.pi / 12) + rng.normal(0, 0.3, 200), cyclic=(0, 24))
    assert fit.peak(prominence=0.5).probability > 0.99 and fit.optima_count(prominence=0.5).median == 2
    for answer in (
        fit.highest(),
        fit.peak(prominence=0.3, between=(18, 6)),
        fit.peak(prominence=0.3, between=(18, 30)),
    ):
        low, high = answer.location.interval()
        assert 0 <= answer.location.median < 24 and high - low < 4 and np.cos(low * np.pi / 12) > 0.8
        assert "none" not in str(answer) and "end of" not in str(answer)


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(1)
    a, b = rng.uniform(0, 10, 200), rng.uniform(2, 14, 200)
    bump = np.exp(-((a - 6) ** 2))
    return sb.fit(a, np.sin(a) + bump + rng.normal(0, 0.2, 200)), sb.fit(b, np.sin(b) + rng.normal(0, 0.2, 200))


def test_a_difference_is_that_of_independent_draws(pair):
    difference = sb.difference(*pair)
    band = difference.amplitude_band()
    assert_allclose(band.x[[0, -1]], [pair[1].amplitude_band().x[0], pair[0].amplitude_band().x[-1]])
    draws = pair[0].sample(20_000, at=band.x[::40], rng=1) - pair[1].sample(20_000, at=band.x[::40], rng=2)
    for edges in (
        np.array([band.lower, band.upper])[:, ::40],
        np.quantile(difference.sample(20_000, at=band.x[::40]), (0.025, 0.975), axis=0),
    ):
        assert np.all(np.abs(edges - np.quantile(draws, (0.025, 0.975), axis=0)) < 0.12 * draws.std(axis=0))
    ((start, end, direction),) = difference.intervals()
    assert 4.5 < start < 5.5 < 6.5 < end < 8 and direction == "above" and "is higher from" in str(difference)
    assert abs(difference.highest().location.median - 6) < 0.3 and difference.peak(prominence=0.5).probability > 0.99
    assert_allclose(sb.difference(*pair[::-1]).amplitude_band(at=band.x).upper, -band.lower, atol=1e-9)


def test_a_difference_converts_units_and_clocks(wave):
    x, y = wave
    first = sb.fit(x * u.day, y * u.Jy)
    same = sb.difference(first, sb.fit(24 * x * u.h, 1000 * y * u.mJy))
    assert_allclose([same.amplitude_band(derivative=k).mean for k in (0, 1)], 0, atol=1e-4)
    dates = np.datetime64("2020-01-01") + (x * 864e8).astype("m8[us]")
    later = sb.difference(sb.fit(dates, y), sb.fit(dates[x > 3], y[x > 3] - 1)).amplitude_band()
    assert abs(later.x[0] - dates[x > 3].min()) < np.timedelta64(1, "s") and np.abs(later.mean - 1).max() < 0.3
    for other, message in (
        (sb.fit(dates, y), "kinds of x"),
        (sb.fit(x + 50, y), "no range"),
        (sb.fit(x, y * u.m), "units"),
    ):
        with pytest.raises(sb.InputError, match=message):
            sb.difference(first, other)


def test_predictions_and_residuals_follow_the_callers_rows(wave):
    x, y = np.append(wave[0], [np.nan, wave[0][0]]), np.ma.append(wave[1], [1.0, wave[1][0]])
    y[5] = np.ma.masked
    fit = sb.fit(x, y)
    assert_allclose(np.delete(fit.predict(), 80), fit.amplitude_band(at=np.delete(x, 80)).mean, rtol=1e-9)
    assert_allclose(fit.predict([3, 1]), fit.amplitude_band(at=[3, 1]).mean, rtol=1e-9)
    assert np.isnan(fit.residuals).sum() == 3 and np.isnan(fit.residuals[[5, 80]]).all()
    assert_allclose(fit.residuals[10:80], wave[1][10:] - fit.predict()[10:80])


def test_bands_print_their_numbers(wave_fit):
    band = wave_fit.amplitude_band(at=[2.5, 4])
    assert_allclose(np.loadtxt(str(band).splitlines()[2:]).T, list(band.to_dict().values()), rtol=1e-4)
    assert len(str(wave_fit.amplitude_band()).splitlines()) == 13
    assert "maximum" in str(wave_fit.smoothness_bands().rough_optima)


def test_methods_name_what_was_done(wave):
    text = sb.fit(*wave, kernel="matern32", model=["trend"], priors=sb.Priors(noise_sd=0.25)).methods()
    assert all(words in text for words in ("Matern 3/2", "trend", "fixed value of 0.25", sb.__version__, "Faraway"))


def test_a_window_may_be_open_or_lie_ahead():
    x = np.arange(100.0)
    fit = sb.fit(x, np.random.default_rng(0).normal(x, 2))
    assert fit.crossing(120).probability == 0 and "in the record" in str(fit.crossing(120))
    ahead = fit.crossing(120, between=(105, 150))
    assert ahead.location.median == pytest.approx(120, abs=2) and "so this window has none" in str(ahead)
    assert str(fit.lowest((50, None))) == str(fit.lowest((50, 99)))


def test_a_question_sees_every_one_of_many_cycles():
    x = np.sort((rng := np.random.default_rng(0)).uniform(0, 1000, 400))
    fit = sb.fit(x, rng.normal(np.sin(2 * np.pi * x / 0.57), 0.1), model=["season"])
    assert len(fit._curves.grid_for_questions().points) >= 6 * np.ptp(x) / 0.57 > 2 * len(fit.amplitude_band().x)


def test_an_answer_says_what_it_could_not_see():
    y = np.random.default_rng(0).normal(size=100) - 10 * np.isin(np.arange(100), [50, 51])
    assert "leaves out 2 outlying rows" in str(sb.fit(np.arange(100), y).dip(between=(40, 60), prominence=3))
    dates = pd.date_range("2010", "2018", freq="5D")
    dates = dates[(dates.month >= 5) & (dates.month <= 9)]
    summers = sb.fit(dates, np.random.default_rng(0).normal(-12 * np.cos(2 * np.pi * dates.day_of_year / 365.25)))
    assert "There are no data from 2012-09" in str(summers.lowest(("2012-11", "2013-03")))
    assert "no data" not in str(summers.highest(("2012-05-15", "2012-09-15")))
