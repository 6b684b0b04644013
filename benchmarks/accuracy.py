"""The error and coverage of the curve on fixed test functions, beside mgcv, scikit-learn and loess."""

import warnings

import numpy as np
from scipy import signal as filters
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from skmisc.loess import loess

import smoothbands as sb
from benchmarks.common import in_r, signal, simulate, table
from smoothbands.questions.smoothness import supported_optima

REPEATS, SIZES, NOISES = 25, (100, 400), (0.2, 0.6)  # Each function is scaled to an sd of 1.
AT = np.linspace(0, 1, 101)
FUNCTIONS = {
    "line": lambda x: x,
    "parabola": lambda x: (x - 0.4) ** 2,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "four cycles": lambda x: np.sin(8 * np.pi * x),
    "sigmoid": lambda x: np.tanh(10 * (x - 0.5)),
    "two humps": lambda x: stats.beta.pdf(x, 12, 7) + 0.7 * stats.beta.pdf(x, 3, 11),
    "bump on a slope": lambda x: x + np.exp(-((x - 0.5) ** 2) / 0.008),
    "chirp": signal,
}
BROKEN = {
    "jump": lambda x: np.sin(4 * x) + (x > 0.505),
    "changing smoothness": lambda x: np.sqrt(x * (1 - x)) * np.sin(2.2 * np.pi / (x + 0.1)),
    "changing noise": FUNCTIONS["sine"],
    "autocorrelated noise": FUNCTIONS["sine"],
}


def truth(name, x):
    function = (FUNCTIONS | BROKEN)[name]
    return function(x) / function(AT).std()


def data(rng, name, n, noise):
    x, errors = np.sort(np.append(rng.random(n - 2), [0, 1])), rng.normal(0, noise, n)
    if name == "changing noise":
        errors *= 0.2 + 1.6 * x
    if name == "autocorrelated noise":
        errors = filters.lfilter([0.8], [1, -0.6], errors)
    return x, truth(name, x) + errors


def scores(curve, mean, lower, upper):
    """The root mean squared error, and the pointwise coverage."""
    return np.sqrt(np.mean((mean - curve) ** 2)), np.mean((lower <= curve) & (curve <= upper))


def ours(rng, name, n, noise, kernel=None):
    x, y = data(rng, name, n, noise)
    fit, curve, fine = sb.fit(x, y, kernel=kernel), truth(name, AT), truth(name, np.linspace(0, 1, 2001))
    band, whole, bands = fit.amplitude_band(at=AT), fit.amplitude_band(at=AT, simultaneous=True), fit.smoothness_bands()
    optima = sum(len(filters.find_peaks(sign * fine, prominence=bands.prominence)[0]) for sign in (1, -1))
    fewest, most = sorted((len(bands.smooth_optima), len(bands.rough_optima)))
    held = scores(curve, whole.mean, whole.lower, whole.upper)[1] == 1
    return (
        *scores(curve, band.mean, band.lower, band.upper),
        held,
        fewest <= optima <= most,
        supported_optima(fit._curves, bands) <= optima,
        bool(fit.model),
    )


def python_peers(rng, name, n, noise):
    (x, y), curve = data(rng, name, n, noise), truth(name, AT)
    with warnings.catch_warnings(action="ignore"):
        process = GaussianProcessRegressor(1.0 * RBF(0.1) + WhiteKernel(0.1), normalize_y=True).fit(x[:, None], y)
    mean, sd = process.predict(AT[:, None], return_std=True)
    sd = np.sqrt(np.maximum(sd**2 - process.kernel_.k2.noise_level * y.var(), 0))
    # loess's span is chosen by generalised cross-validation.
    fits = [loess(x, y, span=span) for span in (0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.0)]
    for fit in fits:
        fit.fit()
    best = min(fits, key=lambda fit: np.sum(fit.outputs.fitted_residuals**2) / (n - fit.outputs.trace_hat) ** 2)
    prediction = best.predict(AT, stderror=True)
    centre, half = np.array(prediction.values), 1.96 * np.array(prediction.stderr)
    return *scores(curve, mean, mean - 1.96 * sd, mean + 1.96 * sd), *scores(
        curve, centre, centre - half, centre + half
    )


def mgcv(cases):
    x, y = np.concatenate([np.hstack(simulate(data, REPEATS, *case)) for case in cases], axis=1)
    sizes = np.repeat([n for _, n, _ in cases], REPEATS)
    results = in_r("reml", x=x, y=y, at=AT, group=np.repeat(np.arange(len(sizes)), sizes)).reshape(
        len(cases), REPEATS, -1
    )
    for (name, *_), result in zip(cases, results, strict=True):
        curve, parts = truth(name, AT), [(row[: len(AT)], row[len(AT) : -1], row[-1]) for row in result]
        yield np.mean(
            [
                (*scores(curve, m, m - 1.96 * sd, m + 1.96 * sd), np.all(np.abs(m - curve) <= k * sd))
                for m, sd, k in parts
            ],
            axis=0,
        )


def compare(names, settings):
    """Means by function and setting: ours, then mgcv's, then the other peers'."""
    cases = [(name, *setting) for name in names for setting in settings]
    results = [
        [simulate(method, REPEATS, *case, *more).mean(axis=0) for case in cases]
        for method, more in ((ours, ()), (python_peers, ()), (ours, ("matern52",)))
    ]
    return [
        np.reshape(part, (len(names), len(settings), -1))
        for part in (results[0], list(mgcv(cases)), results[1], results[2])
    ]


def ratio(first, second):
    return f"{np.exp(np.mean(np.log(first / second))):.2f}"


def shares(*arrays):
    return [f"{np.mean(values):.0%}" for values in arrays]


def run():
    own, gam, peers, matern = compare(FUNCTIONS, [(n, noise) for n in SIZES for noise in NOISES])
    rows = [*enumerate(FUNCTIONS), (slice(None), "**all**")]
    table(
        "The mean curve's error, over each peer's",
        ("function", "mgcv", "scikit-learn", "loess", "with matern52, over mgcv"),
        (
            (
                name,
                *(ratio(own[k, :, 0], other) for other in (gam[k, :, 0], peers[k, :, 0], peers[k, :, 2])),
                ratio(matern[k, :, 0], gam[k, :, 0]),
            )
            for k, name in rows
        ),
    )
    table(
        "Coverage at 95%",
        (
            "function",
            "pointwise",
            "mgcv",
            "scikit-learn",
            "loess",
            "simultaneous",
            "mgcv",
            "optima between the counts",
            'summary\'s "at least" holds',
        ),
        (
            (
                name,
                *shares(
                    own[k, :, 1],
                    gam[k, :, 1],
                    peers[k, :, 1],
                    peers[k, :, 3],
                    own[k, :, 2],
                    gam[k, :, 2],
                    own[k, :, 3],
                    own[k, :, 4],
                ),
            )
            for k, name in rows
        ),
    )
    own, gam, _, matern = compare(BROKEN, [(400, noise) for noise in NOISES])
    table(
        "Data that break the plain model",
        (
            "case",
            "error over mgcv's",
            "with matern52",
            "pointwise coverage",
            "mgcv's",
            "a part is added: low noise",
            "high noise",
        ),
        (
            (
                name,
                ratio(own[k, :, 0], gam[k, :, 0]),
                ratio(matern[k, :, 0], gam[k, :, 0]),
                *shares(own[k, :, 1], gam[k, :, 1], *own[k, :, 5]),
            )
            for k, name in enumerate(BROKEN)
        ),
    )
