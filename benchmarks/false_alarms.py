"""How often each answer cries wolf, and what wild points cost."""

import numpy as np

import smoothbands as sb
from benchmarks.common import signal, simulate, table

RESIDUAL_CHECKS = {"autocorrelation", "changing_spread", "changing_smoothness", "outliers"}


def dip(rng, height):
    x = rng.random(200)
    fit = sb.fit(x, height / (1 + np.exp(-20 * (x - 0.5))) + rng.normal(size=200))
    probability = fit.dip(prominence=1).probability
    return probability > 0.5, probability > 0.95, fit.evidence.log > np.log(3)


def checks(rng, n):
    x = rng.random(n)
    fit = sb.fit(x, np.sin(rng.uniform(2, 12) * x) + rng.normal(0, 0.3, n))
    return bool({check.name for check in fit.diagnostics().fired} & RESIDUAL_CHECKS)


def sizer(rng, n, design):
    x = rng.random(n) if design == "uniform" else rng.choice(rng.random(12), n) + rng.normal(0, 0.01, n)
    y = rng.normal(size=n)
    rows = sb.sizer(x, y).sign.any(axis=1)
    return *rows, sb.sizer(x, y, quantile="global").sign.any()


def wild_points(rng):
    x, at = rng.random(300), np.linspace(0.01, 0.99, 100)
    clean = signal(x) + rng.normal(0, 0.3, 300)
    wild = clean + (np.arange(300) < 15) * rng.choice([-1, 1], 300) * rng.uniform(2, 10, 300)
    fits = [sb.fit(x, y, family=family) for family in ("gaussian", "student_t") for y in (clean, wild)]
    return [np.sqrt(np.mean((fit.amplitude_band(at=at).mean - signal(at)) ** 2)) for fit in fits]


def percents(shares):
    return [f"{share:.1%}" for share in np.atleast_1d(shares)]


def sizer_rows():
    for n in (200, 2000):
        for design in ("uniform", "clustered"):
            *rows, maps = simulate(sizer, 500, n, design).mean(axis=0)
            yield f"{n:,}", design, *percents([np.mean(rows), max(rows), maps])


def run():
    header = ("truth", "probability over 0.5", "over 0.95", "summary reports a curve")
    truths = {"pure noise": 0, "a rising sigmoid": 4}
    table(
        "A dip as deep as the noise sd, in 200 sets of 200 points",
        header,
        ((name, *percents(simulate(dip, 200, height).mean(axis=0))) for name, height in truths.items()),
    )
    table(
        "Residual checks on 400 well-specified sets",
        ("n", "any fires"),
        ((f"{n:,}", *percents(simulate(checks, 400, n).mean())) for n in (30, 100, 1000)),
    )
    table(
        "SiZer on 500 sets of pure noise",
        ("n", "x", 'rows flagged under "row"', "the worst row", 'maps flagged under "global"'),
        sizer_rows(),
    )
    errors = simulate(wild_points, 60).mean(axis=0).reshape(2, 2)
    rows = (
        (name, f"{clean:.3f}", f"{wild:.3f}", f"{wild / clean:.2f}")
        for name, (clean, wild) in zip(("gaussian", "student_t"), errors, strict=True)
    )
    table("The curve's error with 5% wild points, over 60 sets of 300", ("family", "clean", "wild", "ratio"), rows)
