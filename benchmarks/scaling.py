"""Time and memory at ten million rows, and the gain from a second core."""

import os
import sys

from benchmarks.common import duration, measured, table

SCRIPT = """
import smoothbands as sb
from benchmarks.common import seconds, synthetic
x, y = synthetic({n}, "{kind}")
print(seconds(lambda: sb.fit(x, y, kernel="{kernel}", model="plain").smoothness_bands(), 5))
"""


def rows():
    for kernel, kind, n in (
        ("squared_exponential", "smooth", 10**6),
        ("squared_exponential", "smooth", 10**7),
        ("squared_exponential", "fine", 10**6),
        ("matern32", "smooth", 10**5),
        ("matern32", "smooth", 10**6),
    ):
        command = [sys.executable, "-c", SCRIPT.format(n=n, kind=kind, kernel=kernel)]
        (one, memory), (two, _) = (measured(command, os.environ | {"OMP_NUM_THREADS": count}) for count in "12")
        yield kernel, kind, f"{n:,}", duration(float(one)), duration(float(two)), f"{memory / 1e9:.2f} GB"


def run():
    table("Large fits", ("kernel", "input", "n", "one core", "two cores", "peak memory of the process"), rows())
