"""Brief features that repeat, at signal-to-noise ratios from 10 to 50 over the whole record."""

import numpy as np

import smoothbands as sb
from benchmarks.common import table

SETS = 16


def _vee(u):
    return 1.3 * np.maximum(1 - np.abs(u) / 1.5, 0)


# Of the distance from the feature, and from the opposite phase, in half-widths.
SHAPES = {
    "box": lambda u, v: -1.0 * (np.abs(u) < 1),
    "rounded transit": lambda u, v: -(np.maximum(1 - u * u, 0) ** 0.25),
    "binary": lambda u, v: -_vee(u) - _vee(v) / 2,
    "pulse": lambda u, v: np.exp(-u * u / 1.3),
    "flare": lambda u, v: 1.3 * (u > 0) * np.exp(-np.abs(u) / 2),
}


def trial(name, seed):
    rng = np.random.default_rng([list(SHAPES).index(name), seed])
    n, cycles = rng.choice([300, 800, 2000]), rng.uniform(5, 40)
    x = np.linspace(0, 1, n) if seed % 2 else np.sort(rng.random(n))
    share, turns = max(10 ** rng.uniform(-1.75, -0.9), 12 / n), x * cycles + rng.random()
    u, v = (((turns + shift) % 1 - 0.5) / (share / 2) for shift in (0, 0.5))
    truth = np.sin(5 * x) / 2 + 10 ** rng.uniform(1, 1.7) / np.sqrt(n * share) * SHAPES[name](u, v)
    fit = sb.fit(x, truth + rng.normal(size=n))
    band = fit.amplitude_band(at=x)
    covered = (band.lower < truth) & (truth < band.upper)
    found = fit.period is not None and abs(fit.period.median * cycles - 1) < 0.01
    return found, np.sqrt(np.mean((band.mean - truth) ** 2)), covered.mean(), covered[np.abs(u) < 0.6].mean()


def rows():
    results = {name: [trial(name, seed) for seed in range(SETS)] for name in SHAPES}
    for name, own in (results | {"all": np.concatenate(list(results.values()))}).items():
        found, error, covered, within = np.mean(own, axis=0)
        yield name, f"{found:.0%}", f"{error:.2f}", f"{covered:.0%}", f"{within:.0%}"


def run():
    header = ("shape", "period within 1%", "error, in sds of the noise", "95% band covers", "within the feature")
    table("Brief features that repeat", header, rows())
