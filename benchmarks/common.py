"""Test signals, timing, peers in other languages, and printed tables."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import smoothbands as sb

HERE = Path(__file__).parent
DATA = Path(os.environ.get("SMOOTHBANDS_DATA", HERE.parent.parent / "shared" / "data"))

# A wave on a slow trend: its amplitude, and the number of points to a radian.
CYCLES = {"fine": (0.5, 15), "finest": (0.5, 5), "faint and fine": (0.05, 80)}

fit_plain = partial(sb.fit, model="plain")


class Unavailable(Exception):
    """A peer or a data file is missing, so a section is skipped."""


def signal(x):
    return np.sin(12 * x) + 0.5 * np.sin(40 * x**2)


def synthetic(n, kind="smooth", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    if kind == "tied":
        x = x.round(2)
    if kind == "clustered":
        x = (rng.integers(0, 30, n) ** 1.3 + rng.normal(0, 0.05, n)) / 80
    curve = 0 * x if kind == "noise" else signal(x)
    if kind in CYCLES:
        amplitude, points = CYCLES[kind]
        curve = np.sin(3 * x) + amplitude * np.sin(x * n / points)
    if kind == "rough":
        curve = np.interp(x, np.linspace(0, 1, 500), np.cumsum(rng.normal(0, 0.1, 500)))
    return x, curve + rng.normal(0, 0.3, n)


def data_file(name):
    if not (path := DATA / name).exists():
        raise Unavailable(f"{name} is not in {DATA}; set SMOOTHBANDS_DATA")
    return path


def columns(name, *wanted):
    table = sb.read_table(data_file(f"clean/{name}.csv"))
    return [table[column] for column in wanted or list(table)[:2]]


def seconds(work, budget=0.5, warm=True):
    """The median of as many runs as fit in the budget, after one to warm up."""
    times = []
    while len(times) < 1 + warm or (sum(times[warm:]) < budget and len(times) < 30):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[warm:]))


def in_turn(*works, rounds=30):
    """The median time of each, run by turns so that a drift in the machine's speed falls on all alike."""
    return np.median([[seconds(work, 0, warm=False) for work in works] for _ in range(1 + rounds)][1:], axis=0)


def measured(command, environment=None):
    """What a command prints, and the peak memory in bytes of its largest process."""
    # A process inherits its parent's peak, so a small one stands between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    *output, peak = subprocess.check_output(
        [sys.executable, "-c", launcher, *command], text=True, env=environment, cwd=HERE.parent
    ).splitlines()
    return "\n".join(output), int(peak) * (1 if sys.platform == "darwin" else 1024)


def simulate(trial, count, *arguments):
    """trial(rng, *arguments) for the seeds below `count`, on every core."""
    return np.array(Parallel(-1)(delayed(trial)(np.random.default_rng(seed), *arguments) for seed in range(count)))


def in_r(script, *arguments, **arrays):
    """Run a script with each array as a variable, and return the numbers in its `result`."""
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, float).tofile(Path(folder, name))
        subprocess.run(["Rscript", HERE / "peers.R", folder, script, *map(str, arguments)], check=True)
        return np.fromfile(Path(folder, "result"))


def installed(name):
    try:
        return import_module(name)
    except ImportError:
        raise Unavailable(f"{name} is not installed") from None


def stan_model(name):
    try:
        import cmdstanpy

        cmdstanpy.cmdstan_path()
    except ImportError, ValueError:
        raise Unavailable("CmdStan was not found; set CMDSTAN") from None
    cmdstanpy.disable_logging()
    built = Path(tempfile.gettempdir(), "smoothbands-stan")
    built.mkdir(exist_ok=True)
    return cmdstanpy.CmdStanModel(stan_file=shutil.copy2(HERE / "stan" / f"{name}.stan", built))


def duration(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def table(title, header, rows):
    """Print as Markdown, a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
