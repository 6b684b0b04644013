"""A group is read just as it would be in a file of its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import faulty

import smoothbands as sb


def surveyed(command, frame, folder, how, *options, out="out.csv"):
    if how == "long":
        frame.to_csv(folder / "in.csv", index=False)
        arguments = [folder / "in.csv", "--by", "id"]
    else:
        (folder / "in").mkdir()
        for key, group in frame.groupby("id"):
            group.drop(columns="id").to_csv(folder / "in" / f"{key}.csv", index=False)
        arguments = [folder / "in"]
    command("survey", *arguments, "--jobs", 1, "--out", folder / out, *options)
    return pd.read_csv(folder / out) if out.endswith("csv") else pd.read_parquet(folder / out)


@pytest.mark.parametrize("how", ["long", "files"])
def test_times_of_day_run_past_midnight(command, tmp_path, how):
    minutes = np.repeat(np.arange(21 * 60, 27 * 60, 6), 2)
    y = np.cos((minutes - 25 * 60) / 90) + np.random.default_rng(0).normal(0, 0.05, len(minutes))
    times = [f"{m // 60 % 24:02}:{m % 60:02}:00" for m in minutes]
    frame = pd.DataFrame({"t": times, "y": y, "id": np.arange(len(y)) % 2})
    result = surveyed(command, frame, tmp_path, how)
    assert_allclose(result["highest_location"] * 24, 25, atol=0.2)
    assert_allclose(result["highest_height"], 1, atol=0.05)


@pytest.mark.parametrize("how", ["long", "files"])
def test_a_few_compact_months_are_dates_as_in_the_other_groups(command, tmp_path, how):
    months = [*range(201101, 201113), 201111, 201112, 201201, 201202, 201203]
    frame = pd.DataFrame({"t": months, "y": [*np.sin(np.arange(12) / 3), 0, 2, 3, 2.1, 0.1], "id": [0] * 12 + [1] * 5})
    result = surveyed(command, frame, tmp_path, how, out="out.parquet")
    assert abs(result["highest_location"][1] - pd.Timestamp("2012-01-01")) < pd.Timedelta(days=20)


@pytest.mark.parametrize("how", ["long", "files"])
def test_two_words_are_a_yes_or_no(command, tmp_path, how):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 200).round(4)
    frame = pd.DataFrame({"x": x, "y": np.where(x > rng.logistic(size=200), "dead", "alive"), "id": np.arange(200) % 2})
    alone = [sb.fit("x", "y", data=group).edf.median for _, group in frame.groupby("id")]
    assert_allclose(surveyed(command, frame, tmp_path, how)["edf_median"], alone)
    assert sb.sizer("x", "y", data=frame).sign.max() == 1


def test_categories_that_are_numbers_stay_categories():
    (x, y, _), site = faulty("plain", n=120), np.arange(120) % 3
    frame = pd.DataFrame({"x": x, "y": y + 2 * (site == 1), "site": pd.Categorical(site), "id": 0})
    features = sb.fit_groups("x", "y", data=frame, by="id", covariates=["site"])
    assert_allclose(features["noise_sd_median"], sb.fit("x", "y", data=frame, covariates=["site"]).noise_sd.median)
    assert features["noise_sd_median"][0] < 0.5


def test_every_length_is_a_duration_if_x_holds_dates():
    frame = pd.DataFrame({"t": pd.date_range("2020", periods=300), "y": faulty("autocorrelation")[1], "id": 0})
    features = sb.fit_groups("t", "y", data=frame, by="id")
    assert pd.Timedelta(days=1) < features["correlation_length"][0] < pd.Timedelta(days=10)


def written(folder, header, rows):
    (path := folder / "a.csv").write_text("\n".join([header, *rows]))
    return path


def test_a_stray_cell_does_not_change_how_the_other_groups_are_read(tmp_path):
    rows = [f"{k // 2};{10 + np.sin(k / 9) + k % 3 / 10:.3f};{'ab'[k % 2]}".replace(".", ",") for k in range(60)]
    table = sb.read_table(written(tmp_path, "x;y;g", [*rows, "31;err;a"]))
    features = sb.fit_groups("x", "y", data=table, by="g")
    assert "err" in features["error"][0] and 10.9 < features["highest_height"][1] < 11.3
    rows = [f"{k % 12 + 1:02}/01/2020,{k % 5},{'ab'[k // 12]}" for k in range(24)]
    with pytest.raises(sb.InputError, match="day or the month"):
        sb.fit_groups("x", "y", data=sb.read_table(written(tmp_path, "x,y,g", [*rows, "unknown,1,a"])), by="g")


def test_a_stray_cell_among_limits_fails_only_its_group(tmp_path):
    rows = [f"{k},{10 + np.sin(k / 9) + k % 3 / 10:.3f},{'ab'[k % 2]}" for k in range(60)]
    table = sb.read_table(written(tmp_path, "x,y,g", [*rows, "42,<9,a", "61,err,b"]), limits="literal")
    assert [error is None for error in sb.fit_groups("x", "y", data=table, by="g")["error"]] == [True, False]


def test_a_fill_value_is_found_in_its_own_group(tmp_path):
    rows = [f"{k},{level + np.sin(k / 5) + k % 3 / 10:.3f},{level}" for level in (10, 500) for k in range(30)]
    with pytest.warns(UserWarning, match="99.99"):
        features = sb.fit_groups(
            "x", "y", data=sb.read_table(written(tmp_path, "x,y,g", [*rows, "9.5,99.99,10"])), by="g"
        )
    assert list(features["n"]) == [30, 30]


def test_a_missing_word_is_no_word(tmp_path):
    rows = [f"{k},{'dead' if k % 7 > 3 else 'alive'},{'mf'[k % 2]},{k % 5},1" for k in range(60)]
    table = sb.read_table(written(tmp_path, "x,y,sex,z,g", [*rows, "60,NA,NA,3,1"]))
    assert sb.fit("x", "y", data=table).n == 60
    assert list(sb.fit("x", "z", data=table, covariates=["sex"]).coefficients) == ["sex[m]"]
    with pytest.warns(UserWarning, match="'dead' was read as 1"):
        assert sb.fit_groups("x", "y", data=table, by="g")["n"] == [60]


def test_the_word_for_yes_is_reported_whatever_it_holds(command, tmp_path):
    (tmp_path / "in").mkdir()
    written(tmp_path / "in", "x,y", [f"{k},{'state = up' if k % 7 > 3 else 'down'}" for k in range(40)])
    result = command("survey", tmp_path / "in", "--jobs", 1, "--model", "plain", "--out", tmp_path / "out.csv")
    assert "'y' has two words, of which 'state = up' was read as 1" in result.stderr
