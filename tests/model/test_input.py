import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose
from scipy import stats

import smoothbands as sb
from smoothbands.data import intake, ordering

HOLDERS = {
    "list": lambda v: [None if np.isnan(item) else item for item in v.tolist()],
    "decimals": lambda v: [None if np.isnan(item) else Decimal(item) for item in v.tolist()],
    "masked": lambda v: np.ma.array(np.nan_to_num(v, nan=1e9), mask=np.isnan(v)),
    "one column": lambda v: v[:, None],
    "pandas": pd.Series,
    "pandas nullable": lambda v: pd.Series(v).astype("Float64"),
    "pandas objects": lambda v: pd.Series(v).astype("Float64").astype(object),
    "pandas index": pd.Index,
    "polars": lambda v: pl.Series(v, nan_to_null=True),
    "arrow": lambda v: pa.array(v, from_pandas=True),
    "astropy column": lambda v: MaskedColumn(np.nan_to_num(v, nan=1e9), mask=np.isnan(v)),
    "astropy quantity": lambda v: Masked(np.nan_to_num(v, nan=1e9) * u.m, mask=np.isnan(v)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_missing_values_are_dropped_and_reported(holder, wave, wave_fit):
    x, y = np.append(wave[0], [np.nan, 4.0]), np.append(wave[1], [1.0, np.nan])
    fit = sb.fit(HOLDERS[holder](x), HOLDERS[holder](y))
    assert fit.n == 80 and fit.length_scale.median == wave_fit.length_scale.median
    assert "dropped 2 rows with a missing value" in str(fit)


@pytest.mark.parametrize(
    "frame", [dict, pd.DataFrame, pl.DataFrame, pa.table, Table, lambda d: pd.DataFrame(d).to_records()]
)
def test_columns_by_name(frame, wave, wave_fit):
    data = frame({"age": wave[0], "ratio": wave[1]})
    assert sb.fit("age", "ratio", data=data).length_scale.median == wave_fit.length_scale.median
    with pytest.raises(sb.InputError, match=r"no column 'depth'.*age, ratio"):
        sb.fit("depth", "ratio", data=data)


def test_quantities_convert_to_each_others_units(wave):
    table = QTable({"t": wave[0] * u.s, "h": wave[1] * u.m, "e": np.full(80, 25.0) * u.cm})
    fit = sb.fit("t", "h", data=table, yerr="e")
    assert_allclose(fit.noise_factor.median, sb.fit(*wave, yerr=0.25).noise_factor.median)
    assert_allclose(fit.smoothness_bands(at=[2000, 3000] * u.ms).x, [2, 3])
    assert fit.plot().get_ylabel() == "h (m)"


START, ZONE = np.datetime64("2021-03-24T00:00:00", "us"), "Europe/London"  # The clocks change four days later.
CLOCKS = {
    "numpy": lambda t: t,
    "nanoseconds": lambda t: t.astype("M8[ns]"),
    "datetimes": lambda t: t.tolist(),
    "pandas": pd.Series,
    "polars": pl.Series,
    "astropy": Time,
    "zoned datetimes": lambda t: [item.replace(tzinfo=dt.UTC).astimezone(ZoneInfo(ZONE)) for item in t.tolist()],
    "zoned pandas": lambda t: pd.DatetimeIndex(t, tz="UTC").tz_convert(ZONE),
    "zoned polars": lambda t: pl.Series(t).dt.replace_time_zone("UTC").dt.convert_time_zone(ZONE),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_times_come_back_as_times(clock, wave, wave_fit):
    times = START + (wave[0] * 86_400e6).astype("m8[us]")
    fit, day = sb.fit(CLOCKS[clock](times), wave[1]), np.timedelta64(1, "D")
    assert_allclose(fit.length_scale.median / day, wave_fit.length_scale.median, rtol=1e-6)
    assert_allclose(
        fit.length_scale.pdf(fit.length_scale.median),
        wave_fit.length_scale.pdf(wave_fit.length_scale.median),
        rtol=1e-5,
    )
    bands, plain = fit.smoothness_bands(at=CLOCKS[clock](times[:5])), wave_fit.smoothness_bands(at=wave[0][:5])
    assert_allclose(bands.rough, plain.rough, atol=1e-6)
    positions = pd.DatetimeIndex(bands.smooth_optima.position)
    assert str(positions.tz) == (ZONE if "zoned" in clock else "None")
    days = (pd.to_datetime(positions, utc=True).tz_localize(None) - START) / day
    assert_allclose(days, plain.smooth_optima.position, atol=1e-5)
    assert "2021-03-2" in str(fit.dip(between=("2021-03-26", "2021-03-31"), prominence=0.5))
    assert "hours" in str(fit) or "days" in str(fit)
    fit.plot(amplitude=True).figure.canvas.draw()


def test_durations_dates_and_their_priors(wave):
    hours = (wave[0] * 3.6e9).astype("m8[us]")
    fit = sb.fit(hours, wave[1], priors=sb.Priors(length_scale=dt.timedelta(hours=2)))
    assert fit.length_scale.median == np.timedelta64(2, "h") and fit.smoothness_bands().x.dtype.kind == "m"
    years = [dt.date(1500 + 6 * k, 1, 1) for k in range(80)]
    fit = sb.fit(years, wave[1], priors=sb.Priors(length_scale=sb.HalfCauchy(np.timedelta64(9000, "D"))))
    assert fit.length_scale.quantile(0.999) > np.timedelta64(300 * 365, "D")
    with pytest.raises(sb.InputError, match="must hold dates"):
        fit.smoothness_bands(at=[1.0, 2.0])


def test_the_mean_can_be_a_number_or_a_function(wave):
    x, y = wave
    assert_allclose(sb.fit(x, y, mean=7).smoothness_bands(at=[500]).rough, 7)
    fit = sb.fit(x, y, mean=lambda t: 3 + np.sin(t), priors=sb.Priors(length_scale=1))
    assert_allclose(fit.amplitude_band(at=[20, 50], derivative=1).mean, np.cos([20, 50]), atol=1e-8)
    assert_allclose(fit.amplitude_band(at=[20, 50], derivative=2).mean, -np.sin([20, 50]), atol=1e-8)
    assert str(fit).startswith("There is no evidence of a curve beyond the given shape")


def test_exact_repeats_are_dropped_and_reported(wave, wave_fit):
    fit = sb.fit(*(np.append(column, column[:10]) for column in wave))
    assert fit.n == 80 and fit.length_scale.interval() == wave_fit.length_scale.interval()
    assert "dropped 10 rows that repeated another exactly" in str(fit)


def test_repeats_are_kept_among_ties_that_differ_or_with_known_noise(wave):
    x, y = (np.append(column, column[:10]) for column in wave)
    assert sb.fit(x, y, yerr=0.25, noise="known").n == 90
    assert sb.fit(x, y + (np.arange(90) == 89) * 0.1).n == 90


@pytest.mark.parametrize("options", [{}, {"kernel": "matern52"}, {"kernel": "spline"}, {"family": "student_t"}])
@pytest.mark.parametrize(("n", "noise"), [(150, 0), (400, 0), (400, 1e-7), (30_000, 0)])
def test_no_noise_gets_a_floor_and_says_so(options, n, noise):
    x = np.linspace(0, 10, n)
    fit = sb.fit(x, np.sin(x) + np.random.default_rng(0).normal(0, noise, n), **options)
    bands = fit.smoothness_bands()
    assert_allclose([bands.rough, bands.smooth], np.sin([bands.x] * 2), atol=0.005)
    assert len(bands.rough_optima) == 3
    assert "floor sets the interval" in str(fit) and not len(fit.diagnostics().outliers)


def test_an_exact_line_takes_sd_y_as_its_noise_scale():
    x = np.arange(50.0)
    assert (read := intake.read_series(x, 0.1 * x)).roughness == read.sd
    bands = sb.fit(x, 0.1 * x).smoothness_bands()
    assert_allclose(bands.rough, 0.1 * bands.x, atol=0.002)


def test_a_wild_y_is_named(wave):
    y = wave[1].copy()
    y[36] += 33 * 0.25
    fit, plain = sb.fit(wave[0], y), sb.fit(wave[0], y, model="plain")
    assert "Row 37 (index 36" in str(plain) and 'family="student_t"' in str(plain)
    assert "Set aside 1 outlying row, namely row 37." in str(fit)
    assert fit.diagnostics().outliers.tolist() == plain.diagnostics().outliers.tolist() == [36]


def test_a_stray_x_names_the_gap(wave):
    assert f"gap with no data from {wave[0].max():.2f} to 400.00" in str(
        sb.fit(np.append(wave[0], 400), np.append(wave[1], 3))
    )


X, Y = np.arange(6.0), np.array([1.0, 3, 2, 5, 4, 6])


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, [1, 2, np.inf, 4, 5, 6], {}, "y is infinite in row 3"),
        (X, np.ones(6), {}, "y is 1 in every row"),
        ([1, 1, 2, 2, 1, 2], Y, {}, "at least 3 distinct"),
        ([], [], {}, "at least 3 distinct"),
        (X, Y[:5], {}, "x has 6, y has 5"),
        (X, [1, 2, "three", 4, 5, 6], {}, "text 'three' in row 3"),
        (X, pd.Series(list("abcdef")), {}, "text 'a' in row 1"),
        (X, pl.Series(list("abcdef")), {}, "text 'a' in row 1"),
        (X, Y * 1j, {}, "real numbers"),
        (X, np.ones((6, 2)), {}, "single column"),
        (X, np.full(6, np.nan), {}, "Every value of y is missing"),
        (X, Y * 1e200, {}, "Change its units"),
        ("age", Y, {}, "data="),
        (X, Y, {"yerr": [1, 1, 0, 1, 1, -1]}, "yerr is 0 in row 3"),
        (X, Y, {"yerr": [1, 1, 1e-9, 1, 1, 1]}, "too far from the typical"),
        (X, Y, {"noise": "known"}, "Give yerr"),
        (X, Y, {"model": "best"}, "Choose from: auto, plain, autocorrelation"),
        (X, Y, {"model": ["trend", "auto"]}, "A part of the model cannot be 'auto'"),
        (X, Y, {"model": 3}, "model cannot be 3"),
        (X, Y, {"period": -1}, "Give a positive number"),
        (X, Y, {"period": [1, 2]}, "Give a positive number"),
        (X, Y, {"period": "month"}, "Choose from: year, week, day"),
        (X, Y, {"period": "year"}, "needs dates or times"),
        (X, Y, {"cyclic": 24}, "the two values of x that are the same place"),
        (X, Y, {"cyclic": (24, 0)}, "a start that is before the end"),
        (X, Y, {"cyclic": (0, 24), "mean": "linear"}, "cannot have a trend"),
        (X, Y, {"kernel": "rbf"}, "Choose from: squared_exponential"),
        (X, Y, {"mean": "cubic"}, "mean cannot be"),
        (X, Y, {"mean": lambda t: t[:2]}, "gave 2 values"),
        (X[:3], Y[:3], {"mean": "quadratic"}, "simpler"),
        (X, Y, {"mean": [np.sin, np.sin]}, "repeats the ones before"),
        (X, Y, {"priors": "flat"}, "default, paper"),
        (X, Y, {"priors": sb.Priors(noise_sd=-1)}, "positive number"),
        (X, Y, {"priors": sb.Priors(noise_sd=1e-12, signal_sd=1)}, "double precision"),
        (X, Y, {"priors": sb.Priors(noise_sd=stats.lognorm)}, "needs its parameters"),
        (X, Y, {"priors": sb.Priors(noise_sd=stats.poisson(3))}, "continuous SciPy"),
        (X, Y, {"priors": sb.Priors(noise_sd=stats.uniform(-2, 1))}, "no positive value"),
        (X, Y, {"priors": sb.Priors(signal_sd=1), "kernel": "spline"}, "has no signal_sd"),
        (X, Y, {"df": 3}, "student_t"),
        (X, Y, {"exposure": 2}, 'use family="poisson"'),
        (X, -Y, {"family": "poisson"}, "y is -1 in row 1"),
        (X, Y / 2, {"family": "poisson"}, "whole number"),
        (X, 0 * Y, {"family": "poisson"}, "0 in every row"),
        (X, Y, {"family": "poisson", "exposure": 0}, "must be positive"),
        (X, Y, {"family": "binomial", "trials": 5}, "y is 6 in row 6. It cannot exceed"),
        (X, Y > 0, {"family": "binomial"}, "Every trial is a success"),
        (X, X > 2, {"family": "binomial", "kernel": "spline"}, "separated"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit(x, y, **options)


def test_too_many_rows_are_refused_at_once():
    endless = np.broadcast_to(1.0, intake.MOST_ROWS + 1)
    with pytest.raises(sb.InputError, match="100,000,000 rows"):
        sb.fit(endless, endless)


def test_sorting_is_exact_for_values_that_differ_in_their_last_bits():
    values = np.random.default_rng(0).permutation(np.append(0.5 + np.arange(5000) * 2e-16, [0, 1]))
    order, ordered = ordering.sort_order(values)
    assert np.array_equal(order, np.argsort(values)) and np.array_equal(ordered, values[order])


def test_no_levels_give_no_quantiles(wave_fit):
    assert wave_fit.noise_sd.quantile([]).shape == wave_fit.edf.quantile([]).shape == (0,)
