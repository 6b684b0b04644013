"""`sb.fit(x, y).amplitude_band()`, against point fits with their bands."""

import tracemalloc

import numpy as np

import smoothbands as sb
from benchmarks.common import duration, in_r, installed, seconds, table
from benchmarks.scenarios import EXPERTS, scenario

SEEDS = range(6)
# A random effect for each of 500 visits, or a correlation matrix of 3,000 rows, takes mgcv many seconds.
SLOW_SEEDS = range(2)


def ours(x, y):
    return seconds(lambda: sb.fit(x, y).amplitude_band(), 0.2)


def by_gamfit(x, y):
    gamfit = installed("gamfit")
    at = {"x": np.linspace(x.min(), x.max(), 400)}
    return seconds(lambda: gamfit.fit({"x": x, "y": y}, "y ~ s(x, k=40)").predict(at, interval=0.95), 0.2)


def compared(name, n, seeds, *peers):
    """Our median time, and the median of each peer's time over ours. Each peer is timed beside us."""
    times = np.array([[time(*scenario(name, seed, n)[:2]) for time in (ours, *peers)] for seed in seeds])
    return duration(np.median(times[:, 0])), *(f"{r:.2g}" for r in np.median(times[:, 1:] / times[:, :1], axis=0))


def by_bam(x, y):
    return in_r("bam", x=x, y=y)[0]


def without_parts():
    for n in (100, 300, 1000, 10_000, 100_000):
        yield f"{n:,}", *compared("plain", n, SEEDS, by_bam, by_gamfit)
    yield "1,000,000", *compared("plain", 10**6, SEEDS[:3], by_bam), ""


def with_parts():
    for name, model in list(EXPERTS.items())[1:]:

        def by_expert(x, y):
            return in_r("expert", model, x=x, y=y)[0]

        cases = (300, SEEDS[:3], by_expert), (3000, SLOW_SEEDS, by_expert), (100_000, SLOW_SEEDS, by_bam)
        yield name, *(cell for case in cases for cell in compared(name, *case))


def memory():
    for name in ("plain", "correlated", "wild", "season"):
        x, y, _ = scenario(name, 0, 4_000_000)
        tracemalloc.start()
        sb.fit(x, y).amplitude_band()
        yield name, tracemalloc.get_traced_memory()[1] // len(x)
        tracemalloc.stop()


def run():
    table("Where no part is needed", ("n", "time", "times faster than `bam`", "than gamfit"), without_parts())
    header = ("data", "n = 300", "times faster", "3,000", "times faster", "100,000", "times faster than `bam`")
    table("Where a part is needed, against the expert's call", header, with_parts())
    table("Memory, at 4 million rows", ("data", "bytes a row"), memory())
