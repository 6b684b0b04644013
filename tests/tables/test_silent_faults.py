"""Inputs that could be read wrongly without anyone noticing, and odd ones that must not be refused."""

import csv
import datetime
import io
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time, TimeDelta
from numpy.testing import assert_allclose, assert_array_equal

import smoothbands as sb

pytestmark = pytest.mark.filterwarnings("ignore::smoothbands.tables.conversion.ReadingWarning")
X = np.arange(1.0, 31)
Y = np.round(12 + np.sin(X / 4) + np.random.default_rng(0).normal(0, 0.1, 30), 2)
ROWS = [f"{x:g} {y}" for x, y in zip(X, Y, strict=True)]
CSV = [row.replace(" ", ",") for row in ROWS]


@pytest.fixture
def read(tmp_path):
    def of_lines(lines, **options):
        (tmp_path / "a.txt").write_text("\n".join(lines) + "\n")
        return sb.read_table(tmp_path / "a.txt", **options)

    return of_lines


BYTE_BY_BYTE = [
    "Title: An example", "=" * 80, "Byte-by-byte Description of file: a.txt", "-" * 80,
    "   Bytes Format Units   Label    Explanations", "-" * 80, "   1-  6 F6.1   d       x        Day",
    "   8- 12 F5.2   mag     y        Brightness", "-" * 80,
]  # fmt: skip
FILES = {
    "backslashes": ["x,y,note", *(f'{row},"\\"thin, high\\" cloud"' for row in CSV)],
    "paths": ["x,y,note,more", *(f'{row},"C:\\a\\",b' for row in CSV)],
    "trailing words": ["x y", *ROWS[:-2], *(f"{row}  Provisional" for row in ROWS[-2:])],
    "stars": ["x y", *(row + "*" * (k % 7 == 3) for k, row in enumerate(ROWS))],
    "padding": ["Instrument: X100" + "\0" * 20, "x;y", *(f"{x:g};{y:.3f}" for x, y in zip(X, Y, strict=True))],
    "byte by byte": [*BYTE_BY_BYTE, *(f"{x:6.1f} {y:5.2f}" for x, y in zip(X, Y, strict=True))],
    "three-line header": ["x,y,seasonal", ",,adjusted", ",[mm],[mm]", *(f"{row},1" for row in CSV)],
    "commented rows": ["# x y z", "# 0.5 10", *(f"{row} 1" for row in ROWS)],
    "semicolons above spaces": ["x;y", *ROWS],
    "empty cells among tabs": [
        "x\ta\tb\ty",
        *(f"{x}\t{'1' * (k % 2)}\t{'2' * (1 - k % 2)}\t{y}" for k, (x, y) in enumerate(zip(X, Y, strict=True)))
    ],
}  # fmt: skip


@pytest.mark.parametrize("name", FILES)
def test_odd_text_gives_the_clean_columns(name, read):
    table = read(FILES[name])
    assert_allclose([table["x"], table["y"]], [X, Y])


def test_the_delimiter_and_the_header_can_be_stated(read):
    table = read(["x~y", "what it~measures", *(row.replace(" ", "~") for row in ROWS)], delimiter="~", header=1)
    assert_allclose([table["x"], table["y"]], [X, Y])
    assert read(["0,1", *CSV], header=0).rows == 31
    for options, message in (({"delimiter": "ab"}, "Give one character"), ({"header": 99}, "no line 99")):
        with pytest.raises(sb.InputError, match=message):
            read(CSV, **options)


def test_keys_are_kept_as_written(read, command, tmp_path):
    lines = ["id,x,y", *(f"{key},{row}" for key in ("1.1", '"1.10"') for row in CSV)]
    assert read(lines, where="id=1.10").rows == 30 and read(lines, where="x=1.0").rows == 2
    assert sb.fit_groups("x", "y", data=read(lines), by="id")["id"].tolist() == ["1.1", "1.10"]
    keys = np.array([2**63 + 1, 2**63 + 2], np.uint64)
    pd.DataFrame({"id": keys.repeat(30), "tag": "a\rb", "x": [*X, *X], "y": [*Y, *Y]}).to_parquet(
        tmp_path / "a.parquet"
    )
    for suffix in ("parquet", "csv"):
        command(
            "survey",
            tmp_path / "a.parquet",
            "--by",
            "id",
            "--by",
            "tag",
            "--jobs",
            1,
            "--out",
            tmp_path / f"out.{suffix}",
        )
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")["id"], keys)
    rows = list(csv.reader(io.StringIO((tmp_path / "out.csv").read_bytes().decode(), newline="")))
    assert [row[:2] for row in rows[1:]] == [[str(key), "a\rb"] for key in keys]


def test_cells_are_not_misread(read):
    with pytest.raises(sb.InputError, match="'1_1'"):
        read(["x,y", *CSV, "31,1_1"]).measurements("y")
    times = read(["t,y", "2024-03-30 12:00 GMT,1", "2024-07-01 12:00:00 BST,2", "2024-07-01 12:00 PDT,3"])["t"]
    assert_array_equal(times, np.array(["2024-03-30T12", "2024-07-01T11", "2024-07-01T19"], "M8[us]"))
    with pytest.raises(sb.InputError, match="IST, which is not one known zone"):
        read(["t,y", *(f"2024-07-0{k} 12:00 IST,{k}" for k in range(1, 5))]).measurements("t")
    with pytest.raises(sb.InputError, match="%d/%m/%y"):
        read(["t,y", *(f"0{k}/02/23,{k}" for k in range(1, 5))], date_format="%d/%m/%Y").measurements("t")
    table = read(["t,y", *(f"{1990 + x:g},{100 * y:.0f}" for x, y in zip(X, Y, strict=True))], date_format="%Y")
    assert_allclose(sb.fit("t", "y", data=table).amplitude_band(at="2000-01-01").mean, 100 * Y[9], rtol=0.02)
    assert read(["rownames,x,y", *(f"{k},{row}" for k, row in enumerate(CSV, 1))]).data_columns() == ["x", "y"]
    assert (
        np.isnan(
            read(["x,y", *(f"{x},{4 * y - 10 * (x % 2)}" for x, y in zip(X, Y, strict=True)), *["31,99.99"] * 3])["y"]
        ).sum()
        == 3
    )


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_huge_integers_are_refused_from_any_frame(series):
    with pytest.raises(sb.InputError, match="too large and close together"):
        sb.fit(series(10**18 + X.astype(int)), Y)


def test_excel_numbers_are_not_asked_about(tmp_path):
    pd.DataFrame({"x": [2.125, 3.375, 4.625, 125], "y": [1.125, 2.375, 3.625, 990]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert_allclose(sb.read_table(tmp_path / "a.xlsx").measurements("y"), [1.125, 2.375, 3.625, 990])


def test_parquet_folders_and_times(tmp_path):
    root = tmp_path / "y=7" / "set"
    for folder in ("id=01", "id=a%20b", "_temporary/id=3"):
        (root / folder).mkdir(parents=True)
        pd.DataFrame({"x": X, "y": Y}).to_parquet(root / folder / "part.parquet")
    table = sb.read_table(root)
    assert_allclose(table["y"], [*Y, *Y])
    assert set(table.labels("id")) == {"01", "a b"}

    frame = pd.DataFrame(
        {freq: pd.period_range("2020-03-01", periods=3, freq=freq) for freq in ("Y", "Q", "M", "W", "D", "h")}
    )
    frame.assign(wait=pd.to_timedelta([1, 2, 3], "h"), clock=[datetime.time(k) for k in (1, 2, 3)]).to_parquet(
        tmp_path / "a.parquet"
    )
    pl.DataFrame({"wait": [datetime.timedelta(hours=k) for k in (1, 2, 3)]}).write_parquet(tmp_path / "b.parquet")
    table, hours = sb.read_table(tmp_path / "a.parquet"), np.array([1, 2, 3], "m8[h]")
    for freq in frame:
        assert_array_equal(table[freq], frame[freq].dt.to_timestamp())
    for column in (table["wait"], table["clock"], sb.read_table(tmp_path / "b.parquet")["wait"]):
        assert_array_equal(column, hours)


def test_fits_tables(tmp_path):
    times = Time("2016-12-31T23:59:60") + TimeDelta(X[:3] - 1, format="jd")
    ragged = np.array([np.arange(k) for k in (1, 2, 3)], object)
    table = Table({"time": times, "flux": Y[:3], "where": SkyCoord(X[:3], X[:3], unit="deg"), "more": ragged})
    with warnings.catch_warnings(action="ignore"):
        table.write(tmp_path / "a.fits")
        table[["time", "flux", "where"]].write(tmp_path / "a.ecsv")
    for name in ("a.fits", "a.ecsv"):
        found = sb.read_table(tmp_path / name)
        assert found.data_columns()[:2] == ["time", "flux"]
        assert found["time"][1] == np.datetime64("2017-01-01T23:59:59")

    def unit(values, kind=fits.BinTableHDU, form="I", **keywords):
        made = kind.from_columns([fits.Column("v", form, array=np.array(values))], name="DATA")
        for key, value in keywords.items():
            made.header[key] = value
        return made

    units = [unit([1, -9, 3], TNULL1=-9, TSCAL1=0.5), unit([-32767, 32767, -32765], TNULL1=32767, TZERO1=32768)]
    fits.HDUList([fits.PrimaryHDU(), *units, unit([1, -9, 3], fits.TableHDU, "I4", TNULL1="-9")]).writeto(
        tmp_path / "b.fits"
    )
    for sheet, expected in ((None, [0.5, np.nan, 1.5]), ("2", [1, np.nan, 3]), ("3", [1, np.nan, 3])):
        assert_allclose(sb.read_table(tmp_path / "b.fits", sheet=sheet, keep_fills=True)["v"], expected)


def test_a_table_can_be_shared_by_threads(read):
    table = read(["x,y", *CSV])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: (table.rows, table.labels("x")[k % 30], table["y"][k % 30]), range(200)))
    assert results == [(30, f"{X[k % 30]:g}", Y[k % 30]) for k in range(200)]


def test_quantities_keep_their_units():
    times = Time("2020-01-01") + TimeDelta(X / 1440, format="jd")
    fit = sb.fit(times, Y * u.Jy, priors=sb.Priors(length_scale=480 * u.s))
    assert fit.length_scale.median == np.timedelta64(8, "m")
    assert_allclose(fit.amplitude_band(at=times.tt).mean, fit.amplitude_band(at=times).mean, atol=1e-6)
    assert (
        fit.dip(prominence=500 * u.mJy, between=(times[5], times[-1].tai)).to_dict()
        == fit.dip(prominence=0.5, between=times[[5, -1]]).to_dict()
    )

    fit = sb.fit(X * u.km, Y)
    assert_allclose(fit.amplitude_band(at=Table({"a": [5000.0] * u.m})["a"]).mean, fit.amplitude_band(at=5).mean)
    assert (
        fit.peak(prominence=0.2, between=(1000 * u.m, 12 * u.km)).probability
        == fit.peak(prominence=0.2, between=(1, 12)).probability
    )
    with pytest.raises(sb.InputError, match="does not suit the data"):
        fit.amplitude_band(at=3 * u.s)
    assert sb.fit(TimeDelta(X, format="jd"), Y, period=TimeDelta(8 * u.d)).period.median == np.timedelta64(8, "D")


@pytest.mark.parametrize("model", ["plain", "auto"])
def test_a_row_that_says_nothing_changes_nothing(model):
    fit = sb.fit(np.append(X, 7.5), np.append(Y, 5e9), yerr=np.append(0.1 + 0 * X, 1e10), model=model)
    assert_allclose(fit.length_scale.interval(), sb.fit(X, Y, yerr=0.1, model=model).length_scale.interval(), rtol=0.03)
    assert "such as row 31" in str(fit) and fit.smoothness_bands().prominence < 0.01 and fit.plot().get_ylim()[1] < 15


def test_a_dip_is_placed_between_grid_points_and_an_overhang_is_named():
    x = np.linspace(0, 10, 2000)
    fit = sb.fit(x, np.sin(x) + np.random.default_rng(0).normal(0, 0.01, 2000))
    low, high = fit.dip(prominence=0.5).location.interval(0.999)
    assert low < 1.5 * np.pi < high < low + 0.01
    assert "The data run only from" in str(fit.dip(prominence=0.5, between=(-3, 2)))
    with pytest.raises(sb.InputError, match="from 1 to 100,000"):
        fit.joint_sample(10**6, at=[1])


def test_a_stray_cell_fails_only_its_curve_and_a_damaged_progress_file_can_be_discarded(read, command, tmp_path):
    read(["id,x,y", *(f"{key},{row}" for key in "ab" for row in CSV), "b,31,cloud"])
    arguments = ["survey", tmp_path / "a.txt", "--by", "id", "--jobs", 1, "--out", tmp_path / "out.csv"]
    (tmp_path / "out.csv.progress").write_bytes(b"not a database" * 100)
    assert "add --restart" in command(*arguments, status=2).stderr
    command(*arguments, "--restart")
    errors = pd.read_csv(tmp_path / "out.csv")["error"]
    assert pd.isna(errors[0]) and "has cloud" in errors[1]


def test_wide_decimals(tmp_path):
    values = pa.array([Decimal("1234.5"), Decimal("-2.25")], pa.decimal256(50, 10))
    pq.write_table(pa.table({"a": values}), tmp_path / "a.parquet")
    assert_allclose(sb.read_table(tmp_path / "a.parquet")["a"], [1234.5, -2.25])
