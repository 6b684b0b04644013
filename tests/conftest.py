import gc
import json
import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from typer.testing import CliRunner

import smoothbands as sb
from smoothbands.cli import app

matplotlib.use("agg")
SHARED = Path(os.environ.get("SMOOTHBANDS_DATA", Path(__file__).parents[2] / "shared" / "data")).parent


def pytest_configure():
    # Workers inherit this. With a BLAS pool each, they fight for the cores and the dense references crawl.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    # The libraries' objects are many and never freed, so collections need not keep walking through them.
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def shared():
    """The path of a file among the real data, which are not part of the repository."""

    def find(name):
        if not (path := SHARED / name).exists():
            pytest.skip(f"needs the real data: {name} is absent")
        return path

    return find


@pytest.fixture(scope="session")
def real(shared):
    def columns(name, *wanted):
        table = np.genfromtxt(shared(f"data/clean/{name}.csv"), delimiter=",", names=True)
        return [table[column] for column in wanted or table.dtype.names[:2]]

    return columns


@pytest.fixture(scope="session")
def wave():
    rng = np.random.default_rng(8)
    x = rng.uniform(0, 10, 80)
    return x, 3 + np.sin(x) + rng.normal(0, 0.25, 80)


@pytest.fixture(scope="session")
def wave_fit(wave):
    return sb.fit(*wave, model="plain")


@pytest.fixture
def wave_file(wave, tmp_path):
    path = tmp_path / "wave.csv"
    np.savetxt(path, np.transpose([*wave, 0.2 + wave[0] / 100]), delimiter=",", header="Time,Height,error", comments="")
    return path


@pytest.fixture
def command():
    """Run the command, and return its result. With --json, `.facts` is what it printed."""

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        if "--json" in arguments and not status:
            result.facts = json.loads(result.stdout)
        return result

    return run


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
