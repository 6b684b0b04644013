import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from hashlib import sha256

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import smoothbands as sb
from smoothbands.surveys.features import Recipe
from smoothbands.surveys.journal import Journal
from smoothbands.surveys.workers import run_on_cluster


def curves(count, size=30):
    rng = np.random.default_rng(0)
    ids, x = np.repeat(np.arange(count), size), rng.uniform(0, 10, count * size)
    y = np.sin(x * (1 + ids % 3) / 2) + rng.normal(0, 0.2, len(x))
    return pd.DataFrame({"id": ids, "t": x, "v": np.where(ids == 2, 1.0, y), "e": rng.uniform(0.1, 0.3, len(x))})


@pytest.fixture(scope="module")
def frame():
    return curves(30)


@pytest.fixture(scope="module")
def features(frame):
    return sb.fit_groups("t", "v", data=frame, by="id")


@pytest.mark.parametrize("options", [{}, {"kernel": "spline", "yerr": "e"}, {"family": "student_t", "mean": "linear"}])
def test_each_row_is_the_single_fit(frame, options):
    frame = frame[frame["id"] < 4]
    result = sb.fit_groups("t", "v", data=frame, by="id", level=0.9, **options).set_index("id")
    assert result["error"].isna().tolist() == [True, True, False, True] and "every row" in result["error"][2]
    row, fit = result.loc[3], sb.fit("t", "v", data=frame[frame["id"] == 3], **options)
    bands = fit.smoothness_bands(level=0.9)
    assert (row["length_scale_lower"], row["length_scale_upper"]) == fit.length_scale.interval(0.9)
    assert (row["n"], row["edf_median"], row["rough_optima"]) == (30, fit.edf.median, len(bands.rough_optima))
    assert (row["variation_log_bayes_factor"], row["smooth_amplitude"]) == (fit.evidence.log, np.ptp(bands.smooth))
    fine = fit.smoothness_bands(level=0.9, at=np.linspace(bands.x[0], bands.x[-1], 20_000))
    slopes = np.gradient(fine.rough, fine.x)
    assert_allclose([row["rough_steepest_rise"], row["rough_steepest_fall"]], [slopes.max(), -slopes.min()], rtol=0.01)


def test_workers_and_row_order_change_nothing(frame, features):
    assert_frame_equal(
        sb.fit_groups("t", "v", data=frame.sample(frac=1), by="id", n_jobs=2, progress=True), features, check_exact=True
    )


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table, dict])
def test_the_result_is_the_callers_kind_of_frame(frame, features, kind):
    data = kind({name: frame[name].to_numpy()[:120] for name in frame})
    result = sb.fit_groups("t", "v", data=data, by="id")
    assert type(result) is type(data)
    result = pl.DataFrame({**result, "error": result["error"].tolist()} if kind is dict else result)
    assert result.columns == list(features) and result["error"].null_count() == 3
    assert_allclose(result["edf_upper"].to_numpy(), features["edf_upper"][:4])


def test_several_keys_missing_keys_dates_and_no_rows(frame):
    frame = frame[frame["id"] < 2].assign(
        band=["g", None] * 30, t=lambda f: pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(f["t"], "D")
    )
    result = sb.fit_groups("t", "v", data=frame, by=["id", "band"])
    assert result["band"].isna().tolist() == [False, True, False, True] and result["n"].tolist() == [15] * 4
    assert result["length_scale_median"][0] == sb.fit("t", "v", data=frame[:30:2]).length_scale.median
    assert sb.fit_groups("t", "v", data=frame[:0], by=["id", "band"]).dtypes.equals(result.dtypes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "Choose from"),
        ({"kernal": 1}, "no option kernal"),
        ({"by": "star"}, "no column 'star'"),
        ({"noise": "known"}, "Give yerr"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_wrong_option_is_an_error_not_a_row(frame, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.fit_groups("t", "v", data=frame, **{"by": "id", **options})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_on_each_kind_of_input(command, frame, features, tmp_path, suffix):
    frame = frame[frame["id"] < 5]
    frame.sample(frac=1).to_csv(tmp_path / "long.csv", index=False)
    frame.assign(part=np.arange(150) % 2).to_parquet(tmp_path / "set", partition_cols=["part"], index=False)
    (tmp_path / "objects").mkdir()
    for key, group in frame.groupby("id"):
        group[["t", "v"]].to_csv(tmp_path / "objects" / f"{key}.csv", index=False)
    for source, by in (("long.csv", ["--by", "id"]), ("set", ["--by", "id"]), ("objects", [])):
        out = tmp_path / f"out.{suffix}"
        result = command("survey", tmp_path / source, *by, "--out", out, "--contact-sheet", tmp_path / "sheet.png")
        assert "5 curves" in result.stdout and "1 could not be fitted" in result.stdout
        table = pd.read_csv(out) if suffix == "csv" else pd.read_parquet(out)
        numbers = features.columns[1:].difference(["parts", "checks", "error"])
        assert_allclose(table[numbers].astype(float), features[numbers][:5].astype(float), rtol=0)
        assert table["parts"].dropna().tolist() == features["parts"][:5].dropna().tolist()
    assert not list(tmp_path.glob("*.progress")) and (tmp_path / "sheet.png").exists()


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A survey long enough to interrupt, and the output of an unbroken run."""
    folder = tmp_path_factory.mktemp("survey")
    curves(144).to_parquet(folder / "in.parquet")
    arguments = ["survey", str(folder / "in.parquet"), "--by", "id", "--out"]
    subprocess.run([sys.executable, "-m", "smoothbands", *arguments, folder / "whole.csv", "--jobs", "1"], check=True)
    return arguments, (folder / "whole.csv").read_text()


def start_until_some_are_done(arguments, out):
    process = subprocess.Popen([sys.executable, "-m", "smoothbands", *map(str, arguments)])
    journal, deadline = out.with_name(f"{out.name}.progress"), time.monotonic() + 120
    while not (journal.exists() and journal.stat().st_size > 25_000):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    return process


def test_a_killed_run_resumes_and_only_as_it_was(command, survey, tmp_path):
    arguments, whole = [*survey[0], out := tmp_path / "out.csv", "--jobs", 2], survey[1]
    process = start_until_some_are_done(arguments, out)
    process.kill()
    process.wait()
    assert not out.exists()
    assert "differs in --kernel" in command(*arguments, "--kernel", "matern32", status=2).stderr
    stamp = os.stat(arguments[1]).st_mtime_ns
    os.utime(arguments[1], ns=(stamp, stamp + 10**9))
    assert "differs in the input files" in command(*arguments, status=2).stderr
    os.utime(arguments[1], ns=(stamp, stamp))
    assert "Resuming after" in command(*arguments, "--jobs", 1).stderr
    assert out.read_text() == whole and os.listdir(tmp_path) == ["out.csv"]


def test_a_progress_file_of_format_1_finishes_under_the_plain_model(command, tmp_path):
    """The settings are as the released version wrote them."""
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(4), 60)
    t = rng.random(240)
    pd.DataFrame({"id": ids, "t": t, "v": 3 * t + rng.standard_t(1, 240) / 10}).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    arguments = ["survey", path, "--by", "id", "--jobs", 1, "--out"]
    command(*arguments, tmp_path / "plain.csv", "--model", "plain")
    command(*arguments, tmp_path / "auto.csv")
    expected = pd.read_csv(tmp_path / "plain.csv")
    assert not expected.equals(pd.read_csv(tmp_path / "auto.csv"))
    expected = expected.drop(columns=expected.loc[:, "parts":"lowest_height"].columns)

    inputs = sha256(repr((str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)).encode()).hexdigest()
    unset = "x y yerr exposure trials noise df length_scale signal_sd noise_sd where missing decimal date_format sheet"
    settings = dict.fromkeys(unset.split()) | {
        "format": 1, "inputs": inputs, "by": ["id"], "level": 0.95, "kernel": "squared_exponential", "mean": "median",
        "priors": "default", "family": "gaussian", "keep_fills": False, "drop_limits": False,
    }  # fmt: skip
    with closing(sqlite3.connect(tmp_path / "out.csv.progress")) as database, database:
        database.executescript("CREATE TABLE settings (json TEXT); CREATE TABLE rows (json TEXT)")
        database.execute("INSERT INTO settings VALUES (?)", (json.dumps(settings),))
        database.execute("INSERT INTO rows VALUES (?)", (json.dumps([*expected.astype(object).iloc[0, :-1], None]),))
    assert "differs in --model" in command(*arguments, tmp_path / "out.csv", "--model", "auto", status=2).stderr
    assert "Resuming after 1 of 4" in command(*arguments, tmp_path / "out.csv").stderr
    assert (tmp_path / "out.csv").read_text() == expected.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def client():
    """A new one for each test, since Dask does not always replace a worker that was killed."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(**options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def kill_a_worker(client):
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)


def test_a_dask_frame_stays_lazy_and_survives_a_lost_worker(client, survey, tmp_path):
    curves(144).sample(frac=1, random_state=0).to_parquet(tmp_path / "in.parquet", row_group_size=600, index=False)
    lazy = sb.fit_groups("t", "v", data=dd.read_parquet(tmp_path / "in.parquet", split_row_groups=True), by="id")
    assert isinstance(lazy, dd.DataFrame) and not client.has_what().get(next(iter(client.nthreads())))
    running = client.compute(lazy)
    while (
        not any(str(key).startswith("('_fit_frame") for keys in client.has_what().values() for key in keys)
        and not running.done()
    ):
        time.sleep(0.02)
    kill_a_worker(client)
    assert running.result().sort_values("id").to_csv(index=False, lineterminator="\n") == survey[1]


def test_the_command_on_a_cluster_survives_a_lost_worker(client, survey, tmp_path):
    process = start_until_some_are_done(
        [*survey[0], out := tmp_path / "out.csv", "--scheduler", client.scheduler.address], out
    )
    kill_a_worker(client)
    assert process.wait(120) == 0 and out.read_text() == survey[1]


def test_files_agree_on_their_columns_and_keep_their_notes(command, frame, tmp_path):
    (folder := tmp_path / "objects").mkdir()
    group = frame[frame["id"] == 0]
    group[["t", "v"]].to_csv(folder / "a.csv", index=False)
    (folder / "b.csv").write_text(group[["v", "t"]].to_csv(index=False) + "-999,5\n")
    group[["e", "v"]].to_csv(folder / "c.csv", index=False)
    assert "b.csv: The column 'v' has -999" in command("survey", folder, "--out", tmp_path / "out.csv").stderr
    result = pd.read_csv(tmp_path / "out.csv")
    assert result["edf_median"][0] == result["edf_median"][1] and "no column 't'" in result["error"][2]


def test_a_curve_that_keeps_killing_workers_fails_alone(client, wave):
    groups = [("good", {"x": wave[0], "y": wave[1]}), ("fatal", partial(os._exit, 1))]
    (batch,) = run_on_cluster(Recipe({}, ("x", "y"), 0.95), groups, client.scheduler.address)
    assert [row["error"] for _, row in batch] == [None, "The fit killed its workers."]


def test_a_full_disk_keeps_the_finished_rows(tmp_path):
    journal = Journal(tmp_path / "out.csv", [], {}, restart=False)
    journal.add([(("a",), {"n": 1})])
    journal._database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sb.InputError, match="Free some space"):
        journal.add([(("b",), {"n": "1" * 100_000})])
    journal._database.close()
    assert Journal(tmp_path / "out.csv", [], {}, restart=False).done == 1


def test_each_group_has_its_own_covariates():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": [1, 2] * 80, "t": rng.random(160), "dose": rng.normal(size=160)})
    rows["y"] = np.sin(6 * rows["t"]) + rows["id"] * rows["dose"] + rng.normal(0, 0.1, 160)
    found = sb.fit_groups("t", "y", data=rows, by="id", covariates=["dose"])
    assert np.all(np.abs(found["noise_sd_median"] - 0.1) < 0.03)


def test_two_words_are_a_yes_or_no_in_every_group():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": [1, 2] * 60, "t": rng.random(120), "said": rng.choice(["yes", "no"], 120)})
    words, numbers = (
        sb.fit_groups("t", "said", data=data, by="id") for data in (rows, rows.assign(said=rows["said"] == "yes"))
    )
    assert words["error"].isna().all() and words.equals(numbers)
