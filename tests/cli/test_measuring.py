import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import smoothbands as sb
from smoothbands.questions import amplitude


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"t": rng.uniform(0, 10, 200).round(3), "band": ["g", "r"] * 100, "z": rng.normal(size=200).round(2)}
    )
    rows["v"] = (
        np.sin(rows["t"]) + (rows["band"] == "g") * np.exp(-((rows["t"] - 6) ** 2)) + rng.normal(0, 0.1, 200)
    ).round(3)
    rows.loc[3, "v"], rows["note"] = np.nan, "=1+1"
    rows[["t", "v", "band", "z", "note"]].to_csv("a.csv", index=False)
    return rows


def test_a_saved_fit_takes_new_questions(command, frame):
    questions = shlex.split("--highest --lowest --crossing 0.5 --between 2 9 --json")
    first = command("fit", "a.csv", "--covariates", "z,band", "--save", "a.fit", *questions).facts
    second = command("fit", "a.fit", *questions, "--plot", "a.png", "--residuals", "r.csv").facts
    assert_allclose(second["diagnostics"].pop("statistic"), first["diagnostics"].pop("statistic"), rtol=1e-9)
    assert second == first
    assert first["highest"] == sb.load("a.fit").highest((2, 9)).to_dict() and list(first["coefficients"]) == [
        "z",
        "band[r]",
    ]
    assert first["version"] == sb.__version__ and "half-Cauchy" in first["priors"]["length_scale"]
    assert "--kernel cannot change" in command("fit", "a.fit", "--kernel", "spline", status=2).stderr
    assert "overwrite the input" in command("fit", "a.csv", "--save", "a.csv", status=2).stderr


@pytest.mark.parametrize("by", [[], ["--by", "band"]])
def test_residuals_keep_every_row_and_column(command, frame, by):
    command("fit", "a.csv", "--residuals", "r.csv", *by)
    found, rows = pd.read_csv("r.csv"), frame[frame["band"] == "r"] if by else frame
    assert list(found) == ["t", "v", "band", "z", "note", "curve", "residual"] and found["note"][0] == "'=1+1"
    fit = sb.fit("t", "v", data=rows)
    assert_allclose(found.loc[rows.index, ["t", "curve", "residual"]].T, [rows["t"], fit.predict(), fit.residuals])


def test_a_difference_is_on_one_grid(command, frame):
    arguments = shlex.split("fit a.csv --by band --difference --highest --curves d.csv --plot d.png --report d.html")
    assert "g is higher from" in command(*arguments).stdout
    found = pd.read_csv("d.csv")
    assert_allclose(found["mean"], found["curve of g"] - found["curve of r"], atol=1e-9)
    assert np.all(found["simultaneous_lower"] < found["lower"])
    assert abs(command(*arguments, "--json").facts["difference"]["highest"]["location"]["median"] - 6) < 0.3
    assert "needs two groups" in command("fit", "a.csv", "--by", "note", "--difference", status=2).stderr


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_survey_names_parts_periods_checks_and_extremes(command, tmp_path, out):
    days, rng = np.arange(200), np.random.default_rng(0)
    curves = {"burst": 8 * np.exp(-np.abs(days - 80) / 4), "cycle": np.sin(days * np.pi / 6.5)}
    frame = pd.concat(
        pd.DataFrame({"id": key, "t": pd.date_range("2020-01-01", periods=200), "v": y + rng.normal(0, 0.2, 200)})
        for key, y in curves.items()
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    command("survey", tmp_path / "a.csv", "--by", "id", "--out", tmp_path / out)
    written = pd.read_csv(tmp_path / out) if out.endswith("csv") else pd.read_parquet(tmp_path / out)
    for found in (written, sb.fit_groups("t", "v", data=frame, by="id")):
        assert (
            "changing_smoothness" in found["parts"][0]
            and "season" in found["parts"][1]
            and found["checks"][1] == "none"
        )
        assert abs(pd.Timestamp(found["highest_location"][0]) - pd.Timestamp("2020-03-21")) < pd.Timedelta(days=1)
        assert 7 < found["highest_height"][0] < 8.5
    assert_allclose(written["period"], [np.nan, 13], rtol=0.01)


def test_a_band_is_computed_once_for_all_outputs(command, wave_file, tmp_path, monkeypatch):
    calls, compute = [], amplitude.amplitude_band
    monkeypatch.setattr(amplitude, "amplitude_band", lambda *arguments: calls.append(1) or compute(*arguments))
    outputs = ("--curves", tmp_path / "a.csv", "--plot", tmp_path / "a.png", "--report", tmp_path / "a.html")
    assert command("fit", wave_file, "--band", "pointwise", "--json", *outputs).facts["band"] and len(calls) == 1


def test_a_season_on_the_log_scale_is_not_taken_from_counts(command, tmp_path):
    x = np.arange(60)
    np.savetxt(tmp_path / "a.csv", np.transpose([x, 20 + 9 * (x % 6 < 3) + x % 5]), "%d", ",")
    options = "--family poisson --period 6 --part season --residuals"
    result = command("fit", tmp_path / "a.csv", *options.split(), tmp_path / "b.csv", status=2)
    assert "--part trend" in result.stderr and not (tmp_path / "b.csv").exists()


def test_a_saved_fit_writes_the_x_of_rows_whose_y_is_missing(command, frame):
    x = np.arange(50.0)
    sb.fit(x, np.where(x == 7, np.nan, np.sin(x / 8) + 0.1 * np.sin(x**2))).save("gappy.fit")
    command("fit", "gappy.fit", "--residuals", "r.csv")
    found = pd.read_csv("r.csv")
    assert_allclose(found["x"], x, atol=1e-12)
    assert found["curve"].notna().all() and list(np.flatnonzero(found["residual"].isna())) == [7]


@pytest.mark.parametrize("band", [[], ["--band", "simultaneous"]])
def test_a_difference_draws_its_simultaneous_band_once(command, frame, monkeypatch, band):
    calls, original = [], amplitude.Envelope
    monkeypatch.setattr(amplitude, "Envelope", lambda *arguments: calls.append(1) or original(*arguments))
    command(*shlex.split("fit a.csv --by band --difference --json --plot d.png --curves d.csv --report d.html"), *band)
    assert len(calls) == 1


def test_the_level_reaches_every_interval(frame, command, wave_file):
    asked = "fit", wave_file, "--highest", "--crossing", 3, "--dip", 3, 7, "--prominence", 0.5, "--optima-count"
    assert "95%" not in command(*asked, "--level", 0.5).stdout
    narrow, wide = (command(*asked, "--json", "--level", level).facts for level in (0.5, 0.99))
    for name in ("highest", "crossing", "dip"):
        assert wide[name]["location"]["lower"] < narrow[name]["location"]["lower"] and narrow[name]["level"] == 0.5


def test_a_crossing_takes_in_the_forecast(frame, command):
    months = pd.date_range("2015", periods=96, freq="MS")
    pd.DataFrame({"month": months, "y": np.random.default_rng(0).normal(np.arange(96))}).to_csv("m.csv", index=False)
    crossing = command("fit", "m.csv", "--ahead", 730, "--crossing", 108, "--json").facts["crossing"]
    assert crossing["probability"] > 0.9 and crossing["location"]["median"][:7] in ("2023-12", "2024-01")
    assert "is in days" in command("fit", "m.csv", "--period", 12, status=2).stderr
