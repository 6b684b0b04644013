"""Twelve kinds of simulated data, each with the mgcv model that someone who knew its kind would choose."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

# The names on the right are those in peers.R.
EXPERTS = {
    "plain": "gam", "correlated": "gamm", "visits": "random", "uneven": "gaulss", "wild": "scat", "spikes": "scat",
    "skewed": "gamma", "burst": "adaptive", "chirp": "adaptive", "jump": "adaptive", "line": "gam", "season": "cyclic",
}  # fmt: skip
ROWS_PER_VISIT = 6


def _hump(x, centre, width):
    return np.exp(-np.square((x - centre) / width))


def true_curve(name, seed, x):
    match name, seed % 3:
        case "burst", _:
            return 8 * expit((x - 0.39) / 0.006) * np.exp(np.minimum(0.4 - x, 0) / 0.06)
        case "chirp", _:
            return 5 * np.sqrt(x - x * x) * np.sin(2.4 * np.pi / (0.2 + x))
        case "jump", _:
            return np.sin(4 * x) + np.where(x > 0.55, 3, 0)
        case "line", _:
            return 3 * x
        case "season", _:
            return 5 * x * x + np.sin(30 * np.pi * x) + np.cos(60 * np.pi * x) / 2
        case _, 0:
            return 1.4 * np.sin(2.6 * np.pi * x)
        case _, 1:
            return 3 * expit(14 * (x - 0.45))
    return 2.6 * _hump(x, 0.3, 0.13) + 1.6 * _hump(x, 0.72, 0.09)


def scenario(name, seed, n=300):
    """x, y and the truth."""
    rng = np.random.default_rng([list(EXPERTS).index(name), seed])
    x, errors = np.sort(rng.random(n)), rng.normal(size=n)
    match name:
        case "correlated":
            x, errors = np.linspace(0, 1, n), lfilter([1], [1, -0.6], errors * np.where(np.arange(n), 0.8, 1))
        case "season":
            x = np.linspace(0, 1, n)
        case "visits":
            visit, count = np.arange(n) // ROWS_PER_VISIT, -(-n // ROWS_PER_VISIT)
            x, errors = np.sort(rng.random(count))[visit], 0.6 * errors + rng.normal(0, 0.8, count)[visit]
        case "uneven":
            errors *= 10**x / 4
        case "wild":
            errors[rng.random(n) < 0.05] *= 10
        case "spikes":
            errors += (rng.random(n) < 0.02) * rng.uniform(10, 30, n)
    truth = true_curve(name, seed, x)
    if name == "skewed":
        return x, np.exp(truth / 2) * rng.gamma(2, 0.5, n), np.exp(truth / 2)
    return x, truth + errors / 2, truth
