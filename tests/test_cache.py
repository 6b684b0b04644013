"""Compiled code is never stale, and a bad cache costs only time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import smoothbands

CALLER = """
from smoothbands.called import number
from smoothbands.compiled.jit import compiled

@compiled
def outer():
    return number()
"""


def test_a_change_in_a_called_file_and_a_truncated_cache(tmp_path):
    package = tmp_path / "smoothbands"
    (package / "compiled").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(Path(smoothbands.__file__).parent / "compiled" / "jit.py", package / "compiled")
    (package / "caller.py").write_text(CALLER)

    def result(number):
        (package / "called.py").write_text(f"import numba\nnumber = numba.njit(lambda: {number})\n")
        script = "from smoothbands.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        return subprocess.check_output(
            [sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment, text=True
        ).split()

    assert [result(1), result(1), result(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    for suffix in ("nbc", "nbi"):
        for file in package.rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:40])
        assert [result(2), result(2)] == [["2", "0"], ["2", "1"]]
