"""What the command and the adapters add to the calls that they wrap."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
from seaborn._core.groupby import GroupBy

import smoothbands as sb
from benchmarks.common import data_file, duration, in_turn, seconds, synthetic, table
from smoothbands.adapters import arviz, plotnine, seaborn, sklearn
from smoothbands.cli import app

SIZES = (100, 10_000, 1_000_000)


def start_up(folder):
    def run(*arguments, **environment):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)

    fit = ("-m", "smoothbands", "fit", data_file("clean/fossil.csv"), "--plot", folder / "fossil.png")
    base, warm = in_turn(lambda: run("-c", "import scipy.linalg, matplotlib.pyplot"), lambda: run(*fit), rounds=7)
    first = seconds(lambda: run(*fit, NUMBA_CACHE_DIR=str(folder / "empty")), 0, warm=False)
    for name, cost in (
        ("`import scipy.linalg, matplotlib.pyplot`", base),
        ("`--help`", seconds(lambda: run("-m", "smoothbands", "--help"), 1)),
        ("`fit --plot` on the fossil data", warm),
        ("compiling, on the first run only", first - warm),
    ):
        yield name, duration(cost), f"{cost / base:.2f}"


def _command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(list(map(str, arguments)), standalone_mode=False)


def _saved(folder, n):
    x, y = synthetic(n)
    pd.DataFrame({"x": x, "y": y}).to_csv(path := folder / f"{n}.csv", index=False)
    return path, x, y


def commands(folder):
    paths = [_saved(folder, n)[0] for n in SIZES]
    plot = ("--plot", folder / "plot.png")
    for name, *options in (("fit",), ("fit", *plot), ("density", "--x", "y"), ("sizer",), ("sizer", *plot)):
        times = [seconds(lambda: _command(name, path, *options)) for path in paths]
        yield f"`{name}{' --plot' * ('--plot' in options)}`", *map(duration, times)


def large_file(folder):
    path, x, y = _saved(folder, 10**6)
    reader = seconds(lambda: duckdb.connect().read_csv(str(path)).fetchnumpy(), 2)
    fit, whole = seconds(lambda: str(sb.fit(x, y)), 1), seconds(lambda: _command("fit", path), 3)
    yield duration(reader), duration(fit), duration(whole), f"{whole / (reader + fit):.2f}"


def adapters():
    for n in (1000, 100_000):
        x, y = synthetic(n)
        frame, groups, fit = pd.DataFrame({"x": x, "y": y}), GroupBy(["group"]), sb.fit(x, y)
        grouped = frame.assign(group=1)
        parameters, stat = (
            {"method_args": {}, "level": 0.95, "se": True, "fullrange": False},
            plotnine.stat_smoothness(),
        )
        curves, band = (lambda: sb.fit(x, y).smoothness_bands()), (lambda: sb.fit(x, y).amplitude_band())
        for name, wrapped, adapted in (
            ("seaborn, curves", curves, lambda: seaborn.SmoothnessBands()(frame, groups, "x", {})),
            ("seaborn, band", band, lambda: seaborn.AmplitudeBand()(frame, groups, "x", {})),
            ("plotnine, curves", curves, lambda: stat.compute_group(grouped, None)),
            ("plotnine, band", band, lambda: plotnine.amplitude_band(frame, None, parameters)),
            (
                "scikit-learn",
                lambda: sb.fit(x, y).amplitude_band(at=x[:400]),
                lambda: sklearn.SmoothbandsRegressor().fit(x[:, None], y).predict(x[:400, None]),
            ),
            ("ArviZ", lambda: fit.joint_sample(2000), lambda: arviz.posterior(fit)),
        ):
            plain, whole = in_turn(wrapped, adapted)
            yield name, f"{n:,}", duration(plain), f"{whole / plain - 1:+.0%}"


def run():
    with tempfile.TemporaryDirectory() as folder:
        table("Adapters", ("adapter", "n", "the calls that it wraps", "added"), adapters())
        table(
            "A CSV file of a million rows",
            ("DuckDB alone", "fit and summary", "the command, after start-up", "ratio to their sum"),
            large_file(Path(folder)),
        )
        table("Commands, after start-up", ("command", *(f"n = {n:,}" for n in SIZES)), commands(Path(folder)))
        table("Start-up", ("step", "time", "in imports"), start_up(Path(folder)))
