"""The default fit with its amplitude band, on data that need each part."""

import tracemalloc

import numpy as np
from scipy.signal import lfilter

import smoothbands as sb
from benchmarks.common import duration, fit_plain, in_r, seconds, table

FAULTS = ("none", "autocorrelation", "changing_spread", "outliers", "changing_smoothness", "season", "four at once")
SIZES = (300, 3000, 100_000, 1_000_000)


def faulty(fault, n):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, n)
    curve, noise = np.sin(9 * x), rng.normal(0, 0.4, n)
    if fault in ("autocorrelation", FAULTS[-1]):
        noise = lfilter([0.6], [1, -0.8], noise)
    if fault in ("changing_spread", FAULTS[-1]):
        noise *= 0.3 * 8**x
    if fault in ("outliers", FAULTS[-1]):
        noise += (rng.random(n) < 0.02) * rng.normal(0, 8, n)
    if fault in ("season", FAULTS[-1]):
        curve += np.sin(2 * np.pi * 20.3 * x)
    if fault == "changing_smoothness":
        curve = 6 * np.exp(-np.abs(x - 0.4) / 0.03)
    return x, curve + noise


def bytes_per_row(x, y):
    tracemalloc.start()
    sb.fit(x, y).amplitude_band()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak // len(x)


def rows():
    data = [faulty("none", n) for n in SIZES]
    yield "`bam`, on none", *(duration(in_r("bam", x=x, y=y)[0]) for x, y in data), ""
    yield (
        '`model="plain"`, on none',
        *(duration(seconds(lambda: fit_plain(*pair).amplitude_band())) for pair in data),
        "",
    )
    for fault in FAULTS:
        data = [faulty(fault, n) for n in SIZES]
        times = (duration(seconds(lambda: sb.fit(*pair).amplitude_band(), warm=len(pair[0]) < 1000)) for pair in data)
        yield fault, *times, bytes_per_row(*faulty(fault, 4_000_000))


def run():
    table("The default", ("fault", *(f"n = {n:,}" for n in SIZES), "bytes a row, at 4 million"), rows())
