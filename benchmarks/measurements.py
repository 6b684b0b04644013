"""How often the 95% intervals of measurements hold the truth."""

import numpy as np

import smoothbands as sb
from benchmarks.common import simulate, table

SETS, ROWS = 500, 150
NAMES = (
    "a peak's time", "its height", "a crossing", "an area", "a covariate's coefficient",
    "a difference's simultaneous band",
)  # fmt: skip
FINE = np.linspace(0, 1, 20_001)


def holds(rng):
    centre, width, height, effect = rng.uniform([0.35, 0.1, 2, -1], [0.55, 0.2, 4, 1])

    def curve(x):
        return height * np.exp(-(((x - centre) / width) ** 2) / 2)

    def gap(x):
        return effect * np.sin(3 * x)

    (x, other), (first, second, dose) = rng.random((2, ROWS)), rng.normal(0, 0.4, (3, ROWS))
    fit = sb.fit(x, curve(x) + first)
    peak, window = fit.highest(), (FINE >= 0.2) & (FINE <= 0.8)
    adjusted = sb.fit(x, curve(x) + first + effect * dose, covariates={"dose": dose})
    band = sb.difference(sb.fit(other, curve(other) + gap(other) + second), fit).amplitude_band(simultaneous=True)
    pairs = (
        (peak.location, centre),
        (peak.height, height),
        (fit.crossing(height / 2, between=(centre, x.max())).location, centre + width * np.sqrt(np.log(4))),
        (fit.measure(lambda x, f: np.trapezoid(f, x), between=(0.2, 0.8)), 0.6 * curve(FINE[window]).mean()),
        (adjusted.coefficients["dose"], effect),
    )
    ends = [(*found.interval(), truth) for found, truth in pairs] + [(band.lower, band.upper, gap(band.x))]
    return [np.all((lower <= truth) & (truth <= upper)) for lower, upper, truth in ends]


def run():
    shares = simulate(holds, SETS).mean(axis=0)
    rows = ((name, f"{share:.1%}") for name, share in zip(NAMES, shares, strict=True))
    table(f"Measurements, over {SETS} sets of {ROWS} rows", ("measurement", "covered"), rows)
