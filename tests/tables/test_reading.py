import datetime as dt
import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose, assert_array_equal

import smoothbands as sb
from smoothbands.tables import reading
from smoothbands.tables.conversion import ReadingWarning

X, Y = [1.5, 2.25, 3.0, 1004.5], [-0.5, 12.75, 3e-5, 8.0]
CLEAN = "day,flux\n1.5,-0.5\n2.25,12.75\n3,3e-5\n1004.5,8\n"
ROWS = CLEAN.split("\n", 1)[1]
COMMAS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def from_content(content, **options):
        path = tmp_path / "the [1st] file's name.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sb.read_table(path, **options)

    return from_content


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": ("Température °C\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": COMMAS,
    "decimal commas and tabs": COMMAS.replace(";", "\t"),
    "decimal commas and spaces": COMMAS.replace(";", "  "),
    "quoted decimal commas": '"' + COMMAS.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands": CLEAN.replace("1004.5", '"1,004.5"'),
    "continental thousands": COMMAS.replace("1004,5", "1.004,5"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned": "  day    flux\n  1.5    -0.5\n  2.25   12.75\n  3      3D-5\n1004.5\t8\n",
    "titles": "Light curve, 2024\nStation 12\n\n" + CLEAN,
    "padded title": "Light curve,\n,\n" + CLEAN + ",\n,\n",
    "excel hint": "sep=,\n" + CLEAN,
    "comments": "# made in 2024, by hand\n" + CLEAN.replace("3,", "# 2.5,7\n3,"),
    "commented header": "# notes\n# day flux\n" + ROWS.replace(",", " "),
    "units": CLEAN.replace("flux\n", "flux\n(d),[mJy]\n"),
    "bare units": CLEAN.replace("flux\n", "flux\nd,mJy\n"),
    "wrapped note": "day,flux,note\n" + ROWS.replace("\n", ',"a\n\n# b, c"\n'),
    "rule": CLEAN.replace(",", " ").replace("flux\n", "flux\n--- ----\n"),
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "a line of spaces": CLEAN.replace("3,", "   \n3,"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("3,", "day,flux\n3,"),
    "unicode minus": CLEAN.replace("-0", "\u22120"),
    "write.table": '"day" "flux"\n"1" 1.5 -0.5\n"2" 2.25 12.75\n"94" 3 3e-05\n"4" 1004.5 8\n',
    "write.csv": '"","day","flux"\n"1",1.5,-0.5\n"2",2.25,12.75\n"3",3,3e-05\n"4",1004.5,8\n',
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_table_however_it_was_saved(read, form):
    table = read(SAME[form])
    assert table.data_columns() == (["day", "flux", "note"] if form == "wrapped note" else ["day", "flux"])
    assert (table["day"].tolist(), table["flux"].tolist()) == (X, Y)


@pytest.mark.parametrize(
    "text", [ROWS, "A title\n" + ROWS, COMMAS.split("\n", 1)[1], "Observed at two sites\n" + ROWS.replace(",", " ")]
)
def test_no_header_loses_no_row(read, text):
    assert {name: values.tolist() for name, values in read(text).items()} == {"column 1": X, "column 2": Y}


def test_binary_formats(tmp_path):
    frame = pd.DataFrame(
        {"day": X, "flux": [*Y[:3], None], "band": list("ggrg"), "when": pd.date_range("2020-01-30", periods=4)}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    table = Table(
        {
            "day": X,
            "flux": MaskedColumn(Y, mask=[0, 0, 0, 1]),
            "band": list("ggrg"),
            "when": frame["when"].astype(str).tolist(),
        }
    )
    for name, form in (("a.fits", "fits"), ("a.ecsv", "ascii.ecsv"), ("a.tbl", "ascii.ipac")):
        table.write(tmp_path / name, format=form)
    for path in tmp_path.iterdir():
        read = sb.read_table(path, where="band=g")
        assert_array_equal([read["day"], read["flux"]], [[1.5, 2.25, 1004.5], [-0.5, 12.75, np.nan]], err_msg=path.name)
        assert read["when"][2] == np.datetime64("2020-02-02")


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%Y%m%d",
        "%m/%d/%Y %I:%M:%S %p",
        "%a, %d %b %Y",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_dates(read, form, delimiter):
    times = [dt.datetime(1958, 1, 2) + k * dt.timedelta(days=13, hours=6 * ("%M" in form)) for k in range(5)]
    table = read(f"when{delimiter}y\n" + "".join(f"{time:{form}}{delimiter}{k}\n" for k, time in enumerate(times)))
    assert table.measurements("WHEN").tolist() == times


def test_times_with_offsets_months_and_aligned_times(read):
    assert (
        read("t,y\n2020-06-01T12:00:00+02:00,1\n2020-12-01 12:00:00+01:00,2\n")["t"].astype(str).tolist()[1][:13]
        == "2020-12-01T11"
    )
    assert read("t,y\n1958-03,1\n1958-04,2\n")["t"][1] == np.datetime64("1958-04-01")
    assert read("t y\n2020-06-01 12:30 1\n2020-06-02 01:00 2\n")["t"][0] == np.datetime64("2020-06-01T12:30")
    assert read("t,y\n00:10:00,1\n25:00:30,2\n")["t"][1] == np.timedelta64(90_030, "s")


@pytest.mark.parametrize(
    ("cells", "message", "option", "expected"),
    [
        (
            ["01/02/2020", "01/03/2020"],
            "day or the month.*'%d/%m/%Y'",
            {"date_format": "%d/%m/%Y"},
            dt.datetime(2020, 3, 1),
        ),
        (["31/01/98", "28/02/98"], "date_format", {"date_format": "%d/%m/%y"}, dt.datetime(1998, 2, 28)),
        (['"1,234"', '"2,500"'], "decimal or thousands", {"decimal": "."}, 2500),
        (["<12.8", "11.5"], "limits such as '<12.8'", {"drop_limits": True}, 11.5),
        (["cloud", "4", "5"], "'cloud' in row 2", {"missing": "cloud"}, 5),
    ],
)
def test_what_cannot_be_read_names_its_cause_and_its_option(read, cells, message, option, expected):
    text = "x,y\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(["NA", *cells]))
    with pytest.raises(sb.InputError, match=message):
        sb.fit("x", "y", data=read(text))
    with warnings.catch_warnings(action="ignore"):
        assert read(text, **option).measurements("y").tolist()[-1] == expected


@pytest.mark.parametrize("marker", ["", "NA", "***", "n/a", "#N/A", "NaN", "-", "null"])
def test_missing_markers(read, marker):
    assert_array_equal(read(f"x,y\n{marker},1\n2,{marker}\n3,4\n5,6\n")["y"], [1, np.nan, 4, 6])


@pytest.mark.parametrize("fill", ["-99.99", "-999", "-9999.0", "9999", "1e20"])
def test_fill_numbers_are_named_and_never_fitted(read, fill):
    text = f"x,y\n1,315.7\n2,{fill}\n3,317.5\n4,410\n"
    with pytest.warns(ReadingWarning, match="missing="):
        assert np.isnan(read(text)["y"][1])
    with warnings.catch_warnings(action="error"):
        assert np.isnan(read(text, missing=fill)["y"][1]) and read(text, keep_fills=True)["y"][1] == float(fill)


def test_nines_among_their_neighbours_are_data(read):
    assert not np.isnan(read("x,y\n1,-99\n2,-80\n3,40\n4,99\n")["y"]).any()


def test_a_footer_is_left_out_and_named(read):
    with pytest.warns(ReadingWarning, match="Source"):
        assert read(CLEAN + "Total,20.25\n\nSource: the 2024 survey\n")["day"].tolist() == X


def test_a_slip_in_any_row_is_reported(read):
    for row, text in (
        (1, CLEAN.replace("1.5", "1.5x")),
        (4, CLEAN.replace("1004.5", "1OO4.5")),
        (30_001, "day,y\n" + "1,2\n" * 30_000 + "x,3\n4,5\n"),
    ):
        with pytest.raises(sb.InputError, match=f"in row {row:,}"):
            read(text).measurements("day")


def test_selecting_rows(read):
    text = "id,band,mag\n007,g,1\n7,r,2\n12345678901234567890,g,3\n12345678901234567891,,<4\n"
    for where, rows in (
        ("BAND=g", 2),
        ("band=g,r", 3),
        ("band!=g", 2),
        ("band=", 1),
        ("id=12345678901234567891", 1),
        (["band=g", "mag>=2"], 1),
    ):
        assert read(text, where=where).rows == rows
    assert read(text).labels("id")[0] == "007"
    with pytest.raises(sb.InputError, match="holds: g, r"):
        read(text, where="band=o'clock")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("day,flux\n", "no rows of numbers"),
        (bytes(range(256)) * 9, "not text"),
        (b"PAR1 broken", "whole"),
        (b"PK\x03\x04 broken", "workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "ended"),
        (b"SIMPLE  = broken", "FITS"),
        ("x,y\n1,5,2,3\n2,5,3,1\n", "2 names, but its rows have 4"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", "row 2"),
    ],
)
def test_files_that_cannot_be_read(read, content, message):
    with pytest.raises(sb.InputError, match=message):
        read(content)


def test_size_limit_and_missing_extra(read, monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "python_calamine", None)
    with pytest.raises(sb.InputError, match=r"\[excel\]"):
        read(b"PK\x03\x04")
    monkeypatch.setattr(reading, "LARGEST_FILE", 1000)
    for content in (CLEAN * 100, gzip.compress(CLEAN.encode() * 1000)):
        with pytest.raises(sb.InputError, match="Convert it to Parquet"):
            read(content)


@pytest.mark.filterwarnings("ignore::smoothbands.tables.conversion.ReadingWarning")
@pytest.mark.parametrize(
    ("name", "options", "columns", "rows", "first"),
    [
        ("GLB.Ts+dSST.csv", {}, ("year", "J-D"), 142, (1880, -0.16)),
        ("Nile.xlsx", {}, (1, 2), 100, (1871, 1120)),
        ("OB03235_OGLE.tbl.txt", {}, (1, 2), 285, (2452125.68449, 19.409)),
        ("aavso_u_scorpii.csv", {"drop_limits": True}, (1, 2), 108, None),
        ("co2_mm_mlo.txt", {}, (3, 4), 712, (1958.208, 315.71)),
        ("fossil_write_table.txt", {}, (1, 2), 106, (91.785253, 0.707343)),
        ("kplr010666592-2009131110544_slc.fits", {}, ("time", "pdcsap_flux"), 14_234, None),
        ("starBLG234.6.I.218982.dat", {}, (1, 2), 640, (2127.52182, 16.318)),
        ("temperaturas.csv", {}, (1, 2), 84, (1976, 25.2)),
        ("tev-000058-lc.ecsv", {}, ("time", "flux"), 202, (53114, 2.80811e-12)),
        ("ztf_lc_dr19.csv", {"where": "catflags=0"}, ("mjd", "mag"), 1358, (58269.4823264, 18.3566856)),
    ],
)
def test_real_files(shared, name, options, columns, rows, first):
    table = sb.read_table(shared(f"data/asis/{name}"), **options)
    values = np.array([table.measurements(column) for column in columns])
    assert np.isfinite(values).all(axis=0).sum() == rows
    if first:
        assert_allclose(values[:, 0], first, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::smoothbands.tables.conversion.ReadingWarning")
@pytest.mark.parametrize(
    ("text", "options", "column", "expected"),
    [
        ("Wert\n1,5\n2,25\n3,7\n", {"decimal": ","}, "Wert", [1.5, 2.25, 3.7]),
        ("A title\n1,5\n2,25\n3,7\n", {"decimal": "."}, 2, [5, 25, 7]),
        ("Jahr;Umsatz\n2019;990\n2020;1.020\n2021;1.100\n", {"decimal": ","}, 2, [990, 1020, 1100]),
        ("sample,depth,v\n#1,1,2.0\nS2,2,2.5\n# gone\n#3,3,3.1\n", {}, "depth", [1, 2, 3]),
        ("0,1\n100,2.0\n101,2.5\n102,3.1\n", {}, 1, [100, 101, 102]),
        ("0,1\n1,3\n2,2\n", {}, 1, [0, 1, 2]),
        (",0,1\n0,100,2.0\n1,101,2.5\n2,102,3.1\n", {}, "0", [100, 101, 102]),
        ("Sales report\nDate,2022,2023\n2023-01-01,5.1,1\n2023-01-02,5.2,2\n", {}, "2022", [5.1, 5.2]),
        ("Sales report\nDate,2022\n2023-01-01,5.1\n2023-01-02,5.2\n", {}, "2022", [5.1, 5.2]),
        ('x,"Temp\n(C)"\n1,2.5\n2,3.5\n', {}, "Temp (C)", [2.5, 3.5]),
        ("date time v\n2023-01-01 12:00:00 5.1\n2023-01-02 13:00:00 5.2\n", {}, "v", [5.1, 5.2]),
        ("t,v\n23:00,1\n23:30,2\n00:30,3\n", {}, "t", [dt.timedelta(hours=hours) for hours in (23, 23.5, 24.5)]),
        (
            "t,v\n" + "".join(f"20{k // 12 + 23}{k % 12 + 1:02},1\n" for k in range(9, 15)),
            {},
            "t",
            [dt.datetime(2023 + k // 12, k % 12 + 1, 1) for k in range(9, 15)],
        ),
    ],
)
def test_lookalikes(read, text, options, column, expected):
    assert read(text, **options).measurements(column).tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("day,mag,err\n1,12.0,0.11\n2,12.5,0.12,cloudy\n3,13.1,0.10\n", {}, "row 2 .*cloudy.* the 3 values"),
        ("Wert\n1,5\n2,25\n3,7\n", {}, "one number with a decimal comma, or two"),
        ("Jahr;Umsatz\n2019;990\n2020;1.020\n2021;1.100\n", {}, "decimal or thousands"),
        ("v,t\n1,Jan-23\n2,Feb-23\n", {}, "date_format"),
        (CLEAN, {"where": "day!=3 & flux>0"}, "several conditions"),
    ],
)
def test_lookalikes_that_need_a_word_from_the_user(read, text, options, message):
    with pytest.raises(sb.InputError, match=message):
        read(text, **options).measurements(2)


def test_a_workbook_with_a_sheet_of_notes_first(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Collected by hand"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"day": X, "flux": Y}).to_excel(book, sheet_name="Data", index=False)
    assert sb.read_table(path)["flux"].tolist() == Y
