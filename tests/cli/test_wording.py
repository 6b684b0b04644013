"""What is printed is what was asked for, in the caller's terms."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest

import smoothbands as sb
from smoothbands.questions import measurements


def test_durations_are_printed_from_zero(wave):
    fit = sb.fit(pd.to_timedelta(100 + wave[0], unit="D"), wave[1])
    assert "at 104." in str(fit.lowest())


def test_times_of_day_are_given_and_printed_as_the_file_has_them(command, tmp_path):
    minutes = np.arange(600, 720)
    y = np.cos((minutes - 660) / 25) + np.random.default_rng(0).normal(0, 0.02, 120)
    pd.DataFrame({"t": [f"{m // 60}:{m % 60:02}:00" for m in minutes], "y": y}).to_csv(tmp_path / "a.csv", index=False)
    assert "At 11:00:00.0: 1 (95%" in command("fit", tmp_path / "a.csv", "--at", "11:00").stdout
    assert "like 22:30:00" in command("fit", tmp_path / "a.csv", "--at", "0.5", status=2).stderr


def test_a_slope_is_not_printed_as_a_height(command, wave_file):
    assert "the slope is -0." in command("fit", wave_file, "--at", 3, "--derivative", 1).stdout


@pytest.mark.parametrize("option", [("--between", 1, 2), ("--prominence", 1), ("--derivative", 1), ("--new-size", 1)])
def test_an_option_that_nothing_uses_gets_a_note(command, wave_file, option):
    assert f"{option[0]} has no effect without" in command("fit", wave_file, *option).stderr


def test_a_crossing_of_zero_uses_its_window(command, wave_file):
    assert "no effect" not in command("fit", wave_file, "--crossing", 0, "--between", 1, 2).stderr


def test_modes_are_counted_at_the_stated_prominence(command, wave_file):
    result = command("density", wave_file, "--prominence", 0.2)
    assert "stand out by at least 0.2" in result.stdout and "no effect" not in result.stderr


def test_credible_bandwidths_have_the_maps_level(command, wave_file):
    narrow, wide = (command("sizer", wave_file, "--level", level, "--json").facts for level in (0.5, 0.99))
    assert narrow["credible_bandwidths"][0] > wide["credible_bandwidths"][0]


def test_compact_dates_in_markers_conditions_and_covariates(command, tmp_path, wave):
    days = pd.date_range("2024-01-01", periods=80).strftime("%Y%m%d")
    frame = pd.DataFrame({"d": days, "y": wave[1], "z": 200001 + np.arange(80) % 12})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert "like 20240101" in command("fit", path, "--where", "d>=2024-02-01", status=2).stderr
    assert "  z: " in command("fit", path, "--missing", "00.00.0000", "--covariates", "z").stdout


def test_the_methods_describe_this_fit(wave):
    assert "a straight line that had a flat prior" in sb.fit(*wave, kernel="spline").methods()
    fit = sb.fit(*wave, period=3)
    assert f"({fit._model.parts[-1].harmonics} harmonics)" in fit.methods()


def test_a_count_has_no_quantile_beyond_1(wave_fit):
    with pytest.raises(sb.InputError, match="between 0 and 1"):
        wave_fit.optima_count(prominence=0.5).quantile(7)


def test_durations_count_from_zero_in_coefficients_and_keep_one_form():
    hours, noise = np.linspace(240, 480, 100), np.random.default_rng(0).normal(0, 0.05, 100)
    fit = sb.fit(pd.to_timedelta(hours, unit="h"), 2 + hours / 48 + noise, mean="linear")
    assert abs(fit.coefficients["constant"].median - 2) < 0.5
    assert "at -0:10:" in str(
        sb.fit(pd.to_timedelta(hours - 370.5, unit="m"), noise - (hours / 12 - 30) ** 2).highest()
    )


def test_quantities_are_converted_to_the_unit_of_y(wave):
    fit = sb.fit(wave[0], wave[1] * u.m, yerr=np.full(80, 25) * u.cm)
    assert fit.prediction_band(at=[5], yerr=25 * u.cm).upper == fit.prediction_band(at=[5], yerr=0.25).upper
    in_cm, in_m = fit.check_curve(lambda x: (300 + 100 * np.sin(x)) * u.cm), fit.check_curve(lambda x: 3 + np.sin(x))
    assert str(in_cm) == str(in_m)


def test_a_measure_refines_its_grid_for_log_spaced_x_and_says_when_it_cannot(monkeypatch):
    monkeypatch.setattr(measurements, "_CALLS", 64)
    x = np.logspace(-3, 2, 100)
    fit = sb.fit(x, x / (x + 0.003) + np.random.default_rng(1).normal(0, 0.05, 100))

    def half_way(x, curve):
        assert np.ptp(np.diff(x)) < 1e-9
        return x[np.argmax(curve > 0.5)]

    found = fit.measure(half_way)
    assert 0.002 < found.median < 0.004 and "narrower window" not in repr(found)
    monkeypatch.setattr(measurements, "_MOST_EVEN", 5000)
    assert "narrower window" in repr(fit.measure(half_way))
    assert 0.002 < fit.measure(half_way, between=(0.001, 0.01)).median < 0.004


def test_a_density_converts_its_argument_to_the_unit_of_y(wave):
    fit = sb.fit(wave[0], wave[1] * u.m, model="plain")
    for found in fit.highest().height, fit.dip(prominence=0.1).depth:
        assert found.pdf(100 * found.median * u.cm) == pytest.approx(found.pdf(found.median))
        assert found.pdf([100 * found.median * u.cm]) == pytest.approx([found.pdf(found.median)])
    with pytest.raises(sb.InputError, match="plain number"):
        fit.edf.pdf(5 * u.cm)


def test_only_errors_are_in_the_unit_of_y(wave):
    data = {"x": wave[0], "y": np.round(5 * wave[1]) * u.ct, "t": np.full(80, 2.0) * u.s}
    fit = sb.fit("x", "y", data=data, family="poisson", exposure="t", model="plain")
    assert fit.prediction_band(at=[5], exposure=2 * u.min).upper == fit.prediction_band(at=[5], exposure=120).upper
    with pytest.raises(sb.InputError, match="yerr is in s"):
        sb.fit("x", "y", data=data, yerr="t")


def test_a_note_names_only_options_that_the_command_has(command, wave_file):
    assert "without --band or --draws." in command("density", wave_file, "--derivative", 1).stderr
