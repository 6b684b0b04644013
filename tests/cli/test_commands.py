import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import smoothbands as sb
from smoothbands.tables.writing import replacing


def test_fit_uses_the_first_two_columns_and_says_so(command, wave_file, wave_fit):
    assert command("fit", wave_file).stdout == f"{wave_fit}\nColumns: x = Time, y = Height.\n"
    assert command("fit", "-", input=wave_file.read_bytes()).stdout.startswith(str(wave_fit))


def test_json_and_files(command, wave_file, wave_fit, tmp_path):
    outputs = {"--plot": "a.svg", "--curves": "curves.csv", "--draws": "draws.csv"}
    files = [part for option, name in outputs.items() for part in (option, tmp_path / name)]
    facts = command(
        "fit",
        wave_file,
        "--x",
        "TIME",
        "--y",
        2,
        "--level",
        0.8,
        "--band",
        "simultaneous",
        "--size",
        3,
        "--json",
        *files,
    ).facts
    assert facts["n"] == 80 and facts["optima"] == {"rough": 3, "smooth": 3}
    for name in ("length_scale", "signal_sd", "noise_sd"):
        assert_allclose([facts[name]["lower"], facts[name]["upper"]], getattr(wave_fit, name).interval(0.8))
    curves = sb.read_table(tmp_path / "curves.csv")
    assert_allclose(curves["rough"], wave_fit.smoothness_bands(level=0.8, at=curves["x"]).rough)
    assert_allclose(curves["upper"], facts["band"]["upper"])
    assert list(sb.read_table(tmp_path / "draws.csv")) == ["x", "draw_1", "draw_2", "draw_3"]
    assert {path.name for path in tmp_path.iterdir()} == {"wave.csv", *outputs.values()}


def test_every_question(command, wave_file, wave_fit, tmp_path):
    at = np.linspace(0, 10, 100)
    np.savetxt(tmp_path / "truth.txt", np.transpose([at, 3 + np.sin(at)]))
    asked = [
        "--dip",
        2,
        8,
        "--peak",
        0,
        3,
        "--prominence",
        0.5,
        "--monotone",
        "--optima-count",
        "--slopes",
        "--diagnostics",
        "--bayes-factor",
        "linear",
        "--compare-kernels",
        "--check-curve",
        tmp_path / "truth.txt",
    ]
    facts = command("fit", wave_file, *asked, "--json").facts
    assert facts["peak"]["probability"] == wave_fit.peak(between=(0, 3), prominence=0.5).probability
    assert facts["monotone"]["mixed"] == 1 and facts["check_curve"]["inside_band"] and facts["bayes_factor"]["log"] > 10
    assert {"dip", "optima_count", "slope_intervals", "kernels", "diagnostics"} <= set(facts)
    assert str(wave_fit.slope_intervals()) in command("fit", wave_file, *asked).stdout


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--kernel spline --yerr error", {"kernel": "spline", "yerr": "error"}),
        (
            "--kernel matern32 --yerr 3 --noise jitter --band prediction --new-size 0.2",
            {"kernel": "matern32", "yerr": "error", "noise": "jitter"},
        ),
        ("--family student_t --df 3 --mean linear", {"family": "student_t", "df": 3, "mean": "linear"}),
        ("--priors paper --mean 2.5", {"priors": "paper", "mean": 2.5}),
        ("--noise-sd 0.3", {"priors": sb.Priors(noise_sd=0.3)}),
    ],
)
def test_model_options(command, wave_file, arguments, options):
    expected = sb.fit("Time", "Height", data=sb.read_table(wave_file), **options)
    assert (
        command("fit", wave_file, *arguments.split(), "--json").facts["length_scale"]["median"]
        == expected.length_scale.median
    )


def test_counts_with_dates(command, tmp_path):
    days, rng = np.arange(90), np.random.default_rng(0)
    rows = zip(np.datetime64("2024-01-01") + days, rng.binomial(30, 0.5 + 0.3 * np.sin(days / 10)), strict=True)
    (path := tmp_path / "a.csv").write_text("date,wins,games\n" + "".join(f"{day},{wins},30\n" for day, wins in rows))
    asked = ("--family", "binomial", "--trials", "games", "--dip", "2024-01-20", "2024-03-15", "--prominence", 0.2)
    facts = command("fit", path, *asked, "--json", "--plot", tmp_path / "a.pdf").facts
    assert 10 < facts["length_scale"]["median"] < 30 and facts["dip"]["location"]["median"].startswith("2024-02")


def test_density_and_sizer(command, wave_file, wave, tmp_path):
    facts = command(
        "density", wave_file, "--bounds", 0, "none", "--json", "--plot", tmp_path / "d.png", "--figure", "both"
    ).facts
    assert facts["length_scale"]["median"] == sb.density(wave[0], bounds=(0, None)).length_scale.median
    facts = command(
        "sizer", wave_file, "--json", "--plot", tmp_path / "s.png", "--invert-y", "--cells", tmp_path / "s.csv"
    ).facts
    assert facts["sign"] == sb.sizer(*wave).sign.tolist() and sb.read_table(tmp_path / "s.csv").rows == 21 * 401
    assert "density" in command("sizer", wave_file, "--density", "--x", 2).stdout


def test_groups_as_panels(command, wave, wave_fit, tmp_path):
    lines = [f"{band},{x},{y}" for band in ("=SUM(A1)", "$x_1$") for x, y in zip(*wave, strict=True)]
    (path := tmp_path / "a.csv").write_text("\n".join(["band,t,v", *lines, "lone,1,2"]))
    facts = command(
        "fit", path, "--by", "band", "--json", "--plot", tmp_path / "a.png", "--curves", tmp_path / "c.csv"
    ).facts
    assert [group.get("n") for group in facts["groups"]] == [80, 80, None] and "3 distinct" in facts["groups"][2][
        "error"
    ]
    with (tmp_path / "c.csv").open() as file:
        assert {row["band"] for row in csv.DictReader(file)} == {"$x_1$", "'=SUM(A1)"}
    assert "mix several values of 'band'" in command("fit", path, "--x", "t", "--y", "v").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--x depth", "one of: Time, Height, error"),
        ("--x 1 --y time", "given twice"),
        ("--level 95", "between 0 and 1"),
        ("--dip 2 8", "needs --prominence"),
        ("--dip 8 2 --prominence 1", "reversed"),
        ("--plot a.jpg", ".png or .svg"),
        ("--plot absent/a.png", "does not exist"),
        ("--curves wave.csv", "overwrite the input"),
        ("--noise known", "Give --yerr"),
        ("--curves a.csv --draws a.csv", "its own file"),
        ("--kernel rbf", "Choose from"),
        ("--family poisson", "whole number"),
        ("--where error>9", "No row has"),
        ("--date-format %Q", "format"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(command, wave_file, monkeypatch, arguments, message):
    monkeypatch.chdir(wave_file.parent)
    before = wave_file.read_bytes()
    result = command("fit", wave_file, *arguments.split(), status=2)
    assert not result.stdout and result.stderr.count("\n") == 1 and message in result.stderr
    assert os.listdir() == ["wave.csv"] and wave_file.read_bytes() == before


def test_a_fill_number_is_named_on_standard_error(command, wave_file):
    wave_file.write_text(wave_file.read_text() + "5,-999,1\n")
    result = command("fit", wave_file, "--json")
    assert result.facts["n"] == 80 and "--missing=-999" in result.stderr


def test_a_failed_write_keeps_the_old_file(wave_file):
    before = wave_file.read_bytes()
    with pytest.raises(sb.InputError, match="No space"), replacing(wave_file) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert wave_file.read_bytes() == before and len(list(wave_file.parent.iterdir())) == 1


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["survey", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "smoothbands", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "Usage" in result.stdout and not loaded & {"numpy", "scipy", "numba", "matplotlib", "duckdb", "narwhals"}


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        (["--figure", "slope"], "Add --plot"),
        (["--band", "pointwise"], "--curves or --json"),
        (["--invert-y", "--slopes"], "only the picture"),
    ],
)
def test_options_that_would_surprise_get_a_note(command, wave_file, options, remark):
    assert remark in command("fit", wave_file, *options).stderr


@pytest.mark.parametrize(("rows_each", "noted"), [(40, True), (1, False)])
def test_pooling_several_objects_gets_a_note(command, wave, tmp_path, rows_each, noted):
    rows = np.transpose([*wave, np.arange(80) // rows_each])
    np.savetxt(path := tmp_path / "stars.csv", rows, delimiter=",", header="day,mag,ID", comments="")
    assert ("smoothbands survey" in command("fit", path).stderr) == noted


def test_quarters_are_dates(command, tmp_path):
    lines = [f"{2015 + k // 4}{['Q', '-Q', ' q'][k % 3]}{k % 4 + 1},{np.sin(k / 3) + k % 2 / 9}" for k in range(24)]
    (path := tmp_path / "sales.csv").write_text("\n".join(["quarter,sales", *lines]))
    assert list(sb.read_table(path)["quarter"][:3].astype("M8[D]").astype(str)) == [
        "2015-01-01",
        "2015-04-01",
        "2015-07-01",
    ]
    assert command("fit", path, "--json").facts["n"] == 24


def test_messages_and_help_speak_of_the_commands_own_options(command, wave_file):
    assert "--family=student_t" in command("fit", wave_file, "--df", 3, status=2).stderr
    assert "<bool>" not in command("fit", "--help").stdout + command("--help").stdout
    text = wave_file.read_text().replace("Height", '"with missing"')
    wave_file.write_text(text)
    assert "y = with missing" in command("fit", wave_file).stdout
