import numpy as np
import pytest

import smoothbands as sb

TEXT = """day,compact,flag,ok,site
2024-01-31,20240131,0,TRUE,"Paris, TX"
2024-02-01,20240201,0.0,FALSE,Paris
2024-02-02,20240202,1,FALSE,Rome
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("flag=0", 2),
        ("flag!=0.0", 1),
        ("ok!=false", 1),
        ("site=Paris, TX", 1),
        ("site=Paris,Rome", 2),
        ("day>2024-01-31", 2),
    ],
)
def test_rows_that_are_kept(path, condition, rows):
    assert sb.read_table(path, where=[condition]).rows == rows


@pytest.mark.parametrize("condition", ["day>01/02/24", "day!=01/02/24", "compact!=2024-02-01", "flag>0,5"])
def test_a_value_that_cannot_be_compared_is_refused(path, condition):
    with pytest.raises(sb.InputError, match="Write it like"):
        sb.read_table(path, where=[condition])


def test_a_night_runs_on_past_a_blank_time_and_takes_positions_after_midnight(tmp_path):
    rows = [
        f"{'' if m == 1440 else f'{m // 60 % 24:02}:{m % 60:02}:00'},{m / 60 + m % 7 / 100}"
        for m in range(1320, 1620, 10)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["t,y", *rows]))
    with pytest.warns(UserWarning, match="midnight"):
        fit = sb.fit("t", "y", data=sb.read_table(tmp_path / "a.csv"))
    assert np.allclose(fit.predict(["23:00", "01:00", "25:00"]), [23, 25, 25], atol=0.1)


@pytest.mark.parametrize("units", ["YYYY-MM-DD,m3/s", "sec,rpm"])
def test_a_line_of_units_is_not_the_header(tmp_path, units):
    (tmp_path / "a.csv").write_text(f"Time,Flow\n{units}\n1,2\n2,3\n3,5\n")
    assert list(sb.read_table(tmp_path / "a.csv")) == ["Time", "Flow"]


def log_of(folder, hours):
    (folder / "a.csv").write_text("\n".join(["t,hour", *(f"{hour % 24:02}:00:00,{hour}" for hour in hours)]))
    return folder / "a.csv"


@pytest.mark.parametrize("objects", [1, 3])
@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["t>23:00"], [24, 25, 26, 27]),
        (["t>=23:00", "t<02:00"], [23, 24, 25]),
        (["t>00:30", "t>23:00", "t<=26:00"], [25, 26]),
        (["t<23:00"], [21, 22]),
        (["t=01:00"], [25]),
    ],
)
def test_conditions_follow_a_night_past_midnight(tmp_path, objects, where, kept):
    assert list(sb.read_table(log_of(tmp_path, [*range(21, 28)] * objects), where=where)["hour"]) == kept * objects


@pytest.mark.parametrize("hours", [range(9, 80), [*range(8, 22)] * 2, [22, 3, 15, 9, 23, 1]])
def test_times_that_are_not_one_night_are_compared_as_written(tmp_path, hours):
    table = sb.read_table(log_of(tmp_path, hours), where="t>12:00")
    assert list(table["hour"]) == [hour for hour in hours if hour % 24 > 12]


def test_times_keep_their_zone_when_the_first_rows_are_left_out(tmp_path):
    rows = (f"2024-01-01T{k // 60:02}:{k % 60:02}:00+01:00,{k}" for k in range(1100))
    (tmp_path / "a.csv").write_text("\n".join(["t,k", *rows]))
    assert sb.read_table(tmp_path / "a.csv", where="k>1050").is_in_utc("t")
