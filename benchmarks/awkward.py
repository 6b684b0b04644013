"""Faults that the yardstick lacks, for which the plain model is the only peer."""

import numpy as np
from scipy.signal import lfilter

import smoothbands as sb
from benchmarks.common import simulate, table

SETS = 40


def steps(rng):
    x = np.arange(1000.0)
    truth = np.sin(x / 100) + sum(rng.choice([-3, 2]) * (x > place) for place in rng.uniform(50, 950, 3))
    return x, truth + rng.normal(0, 0.2, len(x)), truth


def flares(rng):
    x = np.arange(1000.0)
    truth = sum(rng.uniform(10, 60) * (x > at) * np.exp(-np.abs(x - at) / 6) for at in rng.uniform(50, 950, 3))
    return x, truth + rng.normal(size=len(x)), truth


def dropouts(rng):
    x = np.arange(1000.0)
    truth = 20 + 3 * np.sin(x / 80)
    return x, (truth + rng.normal(0, 0.3, len(x))) * (rng.random(len(x)) > 0.1), truth


def doses(rng):
    """The curve is also judged between them, where y is missing."""
    truth = 100 / (1 + (x := np.repeat(np.logspace(-3, 3, 13), 3)) / rng.lognormal())
    return x, np.where(np.arange(len(x)) // 3 % 2, np.nan, rng.normal(truth, 4)), truth


def growth(rng):
    truth = np.exp((x := np.arange(100.0)) / 9)
    return x, truth * rng.normal(1, 0.1, len(x)), truth


def log_normal(rng):
    logs = np.sin((x := rng.uniform(0, 10, 500)) / 2)
    return x, rng.lognormal(logs), np.exp(logs + 0.5)


def rounded(rng):
    truth = 2 * np.sin((x := np.arange(1000.0)) / 150)
    return x, np.round(rng.normal(truth, 0.15)), truth


def two_modes(rng):
    x, (first, second) = rng.uniform(0, 300, 300), rng.uniform(0.3, 3, 2)
    truth = np.sin(2 * np.pi * x / first) + np.sin(2 * np.pi * x / second + 1) / 2
    return x, rng.normal(truth, 0.2), truth


def tides(rng):
    x, sizes = np.arange(1440.0), np.array([1, 0.35, 0.2, 0.3, 0.2])
    truth = np.sin(2 * np.pi * (x[:, None] / [12.4206, 12, 12.6583, 23.9345, 25.8193] + rng.random(5))) @ sizes
    return x, truth + lfilter([0.04], [1, -0.9], rng.normal(size=len(x))) + rng.normal(0, 0.03, len(x)), truth


def weekends(rng):
    x = np.arange(24 * 56.0)
    truth = (2 + np.sin(np.pi * x / 12)) * (1 - 0.4 * (x // 24 % 7 > 4))
    return x, rng.normal(truth, 0.2), truth


def weather(rng):
    truth = 8 * np.sin(2 * np.pi * (x := np.arange(1461.0)) / 365.25)
    return x, truth + lfilter([2], [1, -0.9, 0.25], rng.normal(size=len(x))), truth


def epidemic(rng):
    week = np.resize([1.2, 1.15, 1.1, 1.1, 1, 0.6, 0.5], len(x := np.arange(140.0)))
    truth = week * (3 + 800 * np.exp(-(((x - 60) / 16) ** 2) / 2))
    return x, rng.negative_binomial(60, 60 / (60 + truth)), truth


def rain(rng):
    truth = 2 + 30 * np.maximum(np.sin((x := np.arange(360.0)) * np.pi / 6), 0) ** 2
    return x, rng.gamma(0.6, truth / 0.6), truth


def faint_step(rng):
    truth = np.sin(5 * (x := np.linspace(0, 1, 300))) + 3 * (x > rng.uniform(0.3, 0.7))
    return x, rng.normal(truth), truth


def corner(rng):
    truth = 3 * np.maximum(15 - (x := rng.normal(14, 8, 365)), 0)
    return x, rng.normal(truth, 4), truth


def spells(rng):
    wet = [False]
    for chance in rng.random(729):
        wet.append(chance < 0.2 + 0.4 * wet[-1])
    return np.arange(730.0), np.array(wet), np.full(730, 1 / 3)


KINDS = {
    "a step of 3 sds": faint_step, "a corner": corner, "wet and dry spells": spells,
    "three steps": steps, "three sudden flares": flares, "a tenth of the rows dropped to 0": dropouts,
    "seven tenfold doses": doses, "exponential growth": growth, "log-normal noise": log_normal,
    "y rounded to 7 sds of its noise": rounded, "two periods, sparsely seen": two_modes,
    "five tides and a surge": tides, "hours, with lower weekends": weekends,
    "a year under AR(2) weather": weather, "an epidemic with a week": epidemic, "monthly rain with a dry season": rain,
}  # fmt: skip


def trial(rng, name):
    x, y, truth = KINDS[name](rng)
    ours, plain = (sb.fit(x, y, model=model).amplitude_band(at=x) for model in ("auto", "plain"))
    ratio = np.linalg.norm(ours.mean - truth) / np.linalg.norm(plain.mean - truth)
    return np.log(ratio), *(np.mean((band.lower <= truth) & (truth <= band.upper)) for band in (ours, plain))


def rows():
    for name in KINDS:
        log_ratio, *covered = simulate(trial, SETS, name).mean(axis=0)
        yield name, f"{np.exp(log_ratio):.2f}", *(f"{share:.0%}" for share in covered)


def run():
    table("Awkward data", ("data", "error over the plain model's", "95% band covers", "the plain one covers"), rows())
