"""Every example in the manual runs, and prints what the manual says that it prints."""

import doctest
import inspect
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stand_ins

import smoothbands as sb
from smoothbands import fitting
from smoothbands.densities import estimate as densities
from smoothbands.model import priors

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(python|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
READS = re.compile(r'(?:read_table\("|smoothbands (?:fit|density|sizer) )(\w+\.csv)')
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text("utf-8"))
]


needs_pygam = pytest.mark.skipif(not find_spec("pygam"), reason="pyGAM has no build for this Python")


def files_read_by(page):
    return set(READS.findall("".join(code for _, code, _ in BLOCK.findall(page.read_text("utf-8")))))


@pytest.fixture
def data_files(shared, tmp_path):
    """Puts files in the test's folder, and says if they are real. If not, simulated ones of the same form stand in."""

    def provide(names):
        try:
            for name in names:
                (tmp_path / name).symlink_to(shared(f"data/{'asis' if name.startswith('ztf') else 'clean'}/{name}"))
        except pytest.skip.Exception:
            for name in names:
                (tmp_path / name).unlink(missing_ok=True)
                stand_ins.write(tmp_path / name)
            return False
        return True

    return provide


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, data_files, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    real, names = data_files(files_read_by(page)), {}
    for language, code, output in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            capsys.readouterr()
            exec(code, names)
            if output and real:
                assert capsys.readouterr().out == output
            elif "print(" in code:
                assert capsys.readouterr().out.strip()
        for line in re.findall(r"(?m)^smoothbands (.*)", code):
            assert command(*shlex.split(line)).stdout


@pytest.mark.parametrize("module", [fitting, densities, priors])
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_editors_can_read_every_public_signature():
    public = [getattr(sb, name) for name in sb.__all__]
    members = [member for kind in filter(inspect.isclass, public) for _, member in inspect.getmembers(kind)]
    signatures = [str(inspect.signature(function)) for function in filter(inspect.isfunction, public + members)]
    assert any("Axes" in signature for signature in signatures)


def run_example(name, *arguments, folder):
    script = [sys.executable, ROOT / "examples" / f"{name}.py", *arguments]
    return subprocess.run(script, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_nile(tmp_path):
    output = run_example("nile", folder=tmp_path)
    assert "abruptly at 1898." in output and "Check:" not in output
    assert (tmp_path / "nile.png").exists()


@needs_pygam
def test_paper_figures(data_files, tmp_path):
    real = data_files(["agn_digitised.csv", "fossil.csv"])
    output = run_example("paper_figures", ".", folder=tmp_path)
    assert "Fossils: length-scale" in output and len(list(tmp_path.glob("figure?.png"))) == 4
    assert not real or ("too rough" in output and "fits the data too poorly" in output and "35 optima" in output)


def test_classifying_curves_that_differ_only_in_shape(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Workers would take longer to start than the work does.
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(30), 60)
    days = rng.uniform(0, 100, len(ids))
    mag = np.sin(days / np.where(ids % 2, 2, 8)) + rng.normal(0, 0.1, len(ids))
    pd.DataFrame({"id": ids, "mjd": days, "mag": mag, "magerr": 0.1, "label": ids % 2}).to_csv(tmp_path / "a.csv")
    output = run_example("classify_survey", "a.csv", "--repeats", "1", folder=tmp_path)
    assert "With shape features: balanced accuracy 1.000" in output
