"""Simulation-based calibration: draw data from the model, and rank the true length in its posterior.

The default priors take their scales from the data, so data cannot be drawn from them. These priors are fixed.
"""

import numpy as np
from scipy import interpolate, special, stats

import smoothbands as sb
from benchmarks.common import simulate, table

SETS, ROWS = 1000, 60
LENGTH, SIGNAL, NOISE = stats.lognorm(0.8, scale=0.15), stats.lognorm(0.4), stats.lognorm(0.5, scale=0.3)
BANDWIDTH = stats.lognorm(0.5, scale=0.06)
CORRELATIONS = {
    "squared_exponential": lambda t: np.exp(-(t**2) / 2),
    "matern12": lambda t: np.exp(-t),
    "matern32": lambda t: (1 + 3**0.5 * t) * np.exp(-(3**0.5) * t),
    "matern52": lambda t: (1 + 5**0.5 * t + 5 * t**2 / 3) * np.exp(-(5**0.5) * t),
}
PARTS = ("autocorrelation", "changing_spread", "changing_smoothness")
CASES = [
    *((kernel, noise, ROWS) for noise in ("gaussian", "student_t") for kernel in (*CORRELATIONS, "spline")),
    # With counts the spline's line matters, and its flat prior cannot be drawn from.
    *((kernel, noise, ROWS) for noise in ("poisson", "binomial") for kernel in CORRELATIONS),
    ("squared_exponential", "jitter", ROWS),
    *(("squared_exponential", noise, 20_000) for noise in ("gaussian", "poisson")),
]


def rank(rng, kernel, family, n):
    x = np.append(rng.random(n - 2), [0, 1])
    knots = x if n == ROWS else np.linspace(0, 1, 400)
    priors = {"length_scale": BANDWIDTH} if kernel == "spline" else {"length_scale": LENGTH, "signal_sd": SIGNAL}
    length, signal, noise = (prior.rvs(random_state=rng) for prior in (priors["length_scale"], SIGNAL, NOISE))
    if kernel == "spline":
        low, high = np.minimum.outer(x, x), np.maximum.outer(x, x)
        covariance = noise**2 / (ROWS * length**4) * low**2 * (3 * high - low) / 6
    else:
        covariance = signal**2 * CORRELATIONS[kernel](np.abs(knots[:, None] - knots) / length)
    f = rng.multivariate_normal(np.zeros(len(knots)), covariance, method="eigh", check_valid="ignore")
    f = f if knots is x else interpolate.make_interp_spline(knots, f, k=5)(x)

    options = {"family": family}
    if family == "poisson":
        y, options["exposure"] = rng.poisson(3 * np.exp(f)), 3
    elif family == "binomial":
        y = rng.random(n) < special.expit(f)
    elif family == "jitter":
        options = {"yerr": rng.uniform(0.1, 0.5, n), "noise": "jitter"}
        y = rng.normal(f, np.hypot(options["yerr"], noise))
    else:
        y = f + noise * (rng.standard_t(4, n) if family == "student_t" else rng.normal(size=n))
    if family not in ("poisson", "binomial"):
        priors["noise_sd"] = NOISE
    if np.ptp(y.astype(float)) == 0:  # Leaving out sets by their data alone keeps the ranks uniform.
        return rank(rng, kernel, family, n)
    levels = np.linspace(0, 1, 2001)
    return np.interp(
        length,
        sb.fit(x, y, kernel=kernel, mean=0.0, priors=sb.Priors(**priors), **options).length_scale.quantile(levels),
        levels,
    )


def with_part(rng, name, n=100):
    """The length's rank, and the share of the curve that is in its band, for data drawn with this part."""
    rng = rng.spawn(len(PARTS))[PARTS.index(name)]  # Otherwise every part would get the same true lengths.
    x, given = np.append(rng.random(n - 2), [0, 1]), {"length_scale": LENGTH, "signal_sd": SIGNAL, "noise_sd": NOISE}
    options = {"model": [name], "kernel": "matern52", "mean": 0.0, "priors": sb.Priors(**given)}
    x.sort()
    posterior = sb.fit(x, rng.normal(size=n), **options)._posterior  # It lays the part out over these x.
    (part,) = posterior.model.parts
    while True:
        nodes = {key: prior.rvs(1, random_state=rng) for key, prior in given.items()}
        nodes[name] = rng.normal(size=(part.size, 1))
        if np.log(rng.random()) < part.log_prior(nodes) - part.log_odds:
            break
    terms = posterior.terms(nodes, x)
    independent, correlated = (np.ravel(v) * np.ones(n) for v in posterior.model.noise_variances(terms, None))
    apart = np.abs(terms.positions[0] - terms.positions[0].T) / nodes["length_scale"]
    f, shared = (
        rng.multivariate_normal(np.zeros(n), correlation, method="eigh", check_valid="ignore")
        for correlation in (CORRELATIONS["matern52"](apart), np.exp(-np.abs(x - x[:, None]) / terms.memory))
    )
    f *= nodes["signal_sd"]
    fit = sb.fit(x, rng.normal(f + shared * correlated**0.5, independent**0.5), **options)
    band, levels = fit.amplitude_band(at=x), np.linspace(0, 1, 2001)
    inside = (band.lower <= f) & (f <= band.upper)
    return np.interp(nodes["length_scale"][0], fit.length_scale.quantile(levels), levels), inside.mean()


def verdicts(ranks):
    covered = (f"{np.mean(np.abs(ranks - 0.5) < level / 2):.1%}" for level in (0.5, 0.95))
    return *covered, f"{stats.kstest(ranks, 'uniform').pvalue:.2f}"


def rows_with_parts():
    for name in PARTS:
        ranks, inside = simulate(with_part, SETS, name).T
        yield name, *verdicts(ranks), f"{inside.mean():.1%}"


def rows():
    for kernel, family, n in CASES:
        yield kernel, family, f"{n:,}", *verdicts(simulate(rank, SETS, kernel, family, n))


def run():
    header = ("kernel", "noise", "n", "50% interval covers", "95% interval covers", "p for uniform ranks")
    table("With a part", ("part", *header[3:], "95% band covers"), rows_with_parts())
    table(f"Calibration of the length-scale, over {SETS:,} sets", header, rows())
