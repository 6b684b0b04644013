"""Integrated squared error on Marron and Wand's (1992) normal mixtures, and coverage under long tails."""

import numpy as np
from KDEpy import FFTKDE
from scipy import stats

import smoothbands as sb
from benchmarks.common import simulate, table

REPEATS = 20
# Each component is (weight, mean, sd).
MIXTURES = {
    "Gaussian": [(1, 0, 1)],
    "skewed": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
    "kurtotic": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    "bimodal": [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
    "separated bimodal": [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
    "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    "trimodal": [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
    "claw": [(1 / 2, 0, 1), *((1 / 10, k / 2 - 1, 1 / 10) for k in range(5))],
}
LONG_TAILS = {"Student-t, 3 df": stats.t(3), "Cauchy": stats.cauchy(), "log-normal, sd 1.5": stats.lognorm(1.5)}
KERNELS = (None, "squared_exponential")


def errors(rng, name, n):
    weights, means, sds = np.transpose(MIXTURES[name])
    which, at = rng.choice(len(weights), n, p=weights), np.linspace(-6, 6, 1024)
    values, truth = rng.normal(means[which], sds[which]), stats.norm.pdf(at[:, None], means, sds) @ weights
    estimates = (
        sb.density(values).amplitude_band(at=at).mean,
        stats.gaussian_kde(values)(at),
        FFTKDE(bw="ISJ").fit(values).evaluate(at),
    )
    return [np.trapezoid((estimate - truth) ** 2, at) for estimate in estimates]


def rows():
    ratios = []
    for name in MIXTURES:
        results = [simulate(errors, REPEATS, name, n).mean(axis=0) for n in (200, 2000)]
        ratios.append([[ours / scipy, ours / isj] for ours, scipy, isj in results])
        yield (
            name,
            *(
                cell
                for result, pair in zip(results, ratios[-1], strict=True)
                for cell in (f"{result[0]:.2g}", *(f"{r:.2f}" for r in pair))
            ),
        )
    means = np.exp(np.mean(np.log(ratios), axis=0))
    yield "**geometric mean**", *(cell for pair in means for cell in ("", *(f"**{ratio:.2f}**" for ratio in pair)))


def covered(rng, name, kernel):
    truth = LONG_TAILS[name]
    at = truth.ppf(np.linspace(0.02, 0.98, 41))
    band = sb.density(truth.rvs(5000, random_state=rng), kernel=kernel).amplitude_band(at=at)
    return np.mean((band.lower < truth.pdf(at)) & (truth.pdf(at) < band.upper))


def coverages():
    for name in LONG_TAILS:
        yield name, *(f"{simulate(covered, REPEATS, name, kernel).mean():.0%}" for kernel in KERNELS)


def run():
    header = (
        "mixture",
        *(cell for n in ("200", "2,000") for cell in (f"error, n = {n}", "over SciPy's", "over ISJ's")),
    )
    table(f"Densities, over {REPEATS} samples each", header, rows())
    table(
        "Coverage of 95% bands under long tails",
        ("density", "default", "with the squared exponential stated"),
        coverages(),
    )
