"""Counts against mgcv's gam, and the cost of a large density."""

import numpy as np

import smoothbands as sb
from benchmarks.common import duration, in_r, seconds, signal, table


def counts():
    """The median of five data sets: both sides iterate, so one set can flatter either."""
    for family in ("poisson", "binomial"):
        for n in (300, 10_000):
            times = []
            for seed in range(5):
                x = (rng := np.random.default_rng(seed)).random(n)
                y = rng.poisson(np.exp(1 + signal(x))) if family == "poisson" else rng.logistic(size=n) < 2 * signal(x)
                times.append(
                    (
                        in_r("gam", family, x=x, y=y)[0],
                        seconds(lambda: sb.fit(x, y, family=family).amplitude_band(), 0.2),
                    )
                )
            peer, ours = np.median(times, axis=0)
            yield family, f"{n:,}", duration(peer), duration(ours), f"{peer / ours:.2f}"


def densities():
    rng = np.random.default_rng(0)
    values = rng.normal(size=10**6) + 3 * (rng.random(10**6) < 0.3)
    small, large = (seconds(lambda: sb.density(values[:n]).smoothness_bands()) for n in (1000, None))
    sort = seconds(lambda: np.sort(values))
    yield duration(small), duration(sort), duration(large), f"{(large - sort) / small:.1f}"


def run():
    table(
        "Counts against mgcv", ("family", "n", "`gam` and its band", "fit and amplitude band", "times faster"), counts()
    )
    table(
        "Densities",
        ("1,000 values", "sorting a million", "a million values", "less the sort, in small ones"),
        densities(),
    )
