"""The whole posterior and both curves, against one point fit by mgcv's bam, and against MCMC."""

import time

import numpy as np

from benchmarks.common import columns, duration, fit_plain, in_r, seconds, stan_model, synthetic, table
from smoothbands.data.intake import read_series


def against_bam():
    for n in (100, 300, 1000, 10_000, 100_000, 1_000_000):
        x, y = synthetic(n)
        peer = in_r("bam", x=x, y=y)[0]
        bands, band = (
            seconds(lambda: fit_plain(x, y).smoothness_bands()),
            seconds(lambda: fit_plain(x, y).amplitude_band()),
        )
        yield f"{n:,}", duration(peer), duration(bands), f"{peer / bands:.1f}", duration(band), f"{peer / band:.1f}"


def against_stan():
    x, y = columns("fossil")
    series, model = read_series(x, y), stan_model("gaussian")
    scales = [np.ptp(x) / 4, 1, series.roughness / series.sd]
    start = time.perf_counter()
    data = {"n": len(x), "x": x, "y": (y - np.median(y)) / series.sd, "scales": scales}
    model.sample(data, chains=4, parallel_chains=1, seed=1, show_progress=False)
    peer, ours = time.perf_counter() - start, seconds(lambda: fit_plain(x, y).smoothness_bands())
    yield duration(peer), duration(ours), f"{peer / ours:,.0f}"


def run():
    header = (
        "n",
        "`bam` and its band",
        "fit and smoothness bands",
        "times faster",
        "fit and amplitude band",
        "times faster",
    )
    table("Against mgcv", header, against_bam())
    table(
        "Against Stan, on the fossil data",
        ("4 chains of 1000 + 1000", "fit and smoothness bands", "times faster"),
        against_stan(),
    )
