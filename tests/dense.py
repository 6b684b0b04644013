"""The model in plain dense algebra, on fixed grids. It shares no code with the fast paths that it checks."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, special
from scipy.interpolate import CubicSpline

STATIONARY = ("squared_exponential", "matern12", "matern32", "matern52")
LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def correlation(kernel, a, b, length, left=0, right=0):
    """k(a, b), differentiated `left` times in a and `right` times in b."""
    t, order = np.subtract.outer(a, b) / length, left + right
    if kernel == "squared_exponential":
        return (-1) ** left * special.eval_hermitenorm(order, t) * np.exp(-(t**2) / 2) / length**order
    rate = {"matern12": 1, "matern32": 3**0.5, "matern52": 5**0.5}[kernel]
    polynomial = np.polynomial.Polynomial({"matern12": [1], "matern32": [1, 1], "matern52": [1, 1, 1 / 3]}[kernel])
    for _ in range(order):
        polynomial = polynomial.deriv() - polynomial
    s = rate * np.abs(t)
    return (-1) ** right * np.where(t < 0, -1, 1) ** order * polynomial(s) * np.exp(-s) * (rate / length) ** order


def conditional(kernel, x, y, variances, length, signal, at, derivative=0, powers=0):
    """The mean and covariance at `at`, with a flat prior on a polynomial of `powers` terms."""
    return conditioner(kernel, x, y, length, at, derivative, powers)(variances, signal)


def conditioner(kernel, x, y, length, at, derivative, powers):
    """`conditional` at one length, as a function of the noise's variances and the signal's sd."""
    among_rows, across = correlation(kernel, x, x, length), correlation(kernel, at, x, length, derivative)
    among_points = correlation(kernel, at, at, length, derivative, derivative)
    terms = [np.polynomial.Polynomial.basis(k, domain=(x.min(), x.max())) for k in range(powers)]
    basis, basis_at = np.transpose([term(x) for term in terms]), np.transpose([t.deriv(derivative)(at) for t in terms])

    def given(variances, signal):
        factor = linalg.cho_factor(signal**2 * among_rows + np.diag(variances * np.ones(len(x))))
        cross = signal**2 * across
        smoother = linalg.cho_solve(factor, cross.T).T
        mean, covariance = smoother @ y, signal**2 * among_points - smoother @ cross.T
        if powers:
            left = basis_at - smoother @ basis
            inverse = np.linalg.inv(basis.T @ linalg.cho_solve(factor, basis))
            mean = mean + left @ inverse @ basis.T @ linalg.cho_solve(factor, y)
            covariance = covariance + left @ inverse @ left.T
        return mean, covariance

    return given


def half_cauchy(scale):
    return lambda value: np.log(2 / (np.pi * scale)) - np.log1p((value / scale) ** 2)


def noise_scale(x, y):
    return np.mean([np.std(np.abs(np.diff(y[np.lexsort((sign * y, x))])), ddof=1) for sign in (1, -1)])


def _quantiles(logs, masses):
    fine = np.linspace(logs[0], logs[-1], 20 * len(logs))
    cumulative = CubicSpline(logs, masses).antiderivative()(fine)
    return np.exp(np.interp(LEVELS, np.maximum.accumulate(cumulative / cumulative[-1]), fine))


class Posterior(NamedTuple):
    length_scale: np.ndarray  # this and the next three are quantiles at LEVELS
    signal_sd: np.ndarray
    noise: np.ndarray
    edf: np.ndarray
    log_evidence: float
    null_log_evidence: float
    draws: np.ndarray  # rows of (length, signal, noise)


def posterior(
    x, y, kernel="squared_exponential", errors=None, noise="scaled", powers=0, priors=(None, None, None),
    lengths=(1e-7, 1e5), noises=(2e-3, 5), step=0.04, length_step=0.08, draws=0,
):  # fmt: skip
    """`lengths` and `noises` bound the grids, in spans and in sd(y). `priors` are log densities."""
    span, sd, n = np.ptp(x), np.std(y, ddof=1), len(x)
    errors, noise = (np.ones(n), "estimated") if errors is None else (errors, noise)
    defaults = span / 4, sd, 1.0 if noise == "scaled" else noise_scale(x, y)
    priors = [prior or half_cauchy(scale) for prior, scale in zip(priors, defaults, strict=True)]
    low, high = np.log(span * np.array(lengths))
    log_lengths = np.linspace(low, high, int((high - low) / length_step) + 1)
    a = np.log(sd) + step * np.arange(-12 / step, 9 / step)
    v = np.log(sd * noises[0] / (np.median(errors) if noise == "scaled" else 1))
    v = np.zeros(1) if noise == "known" else v + step * np.arange(np.log(noises[1] / noises[0]) / step)
    log_prior = (priors[1](np.exp(a)) + a + np.log(step))[:, None]
    noise_prior = 0.0 * v if noise == "known" else priors[2](np.exp(v)) + v + np.log(step)
    centred, basis = y - np.median(y), np.vander((x - x.mean()) / span, powers)

    def spectrum(matrix, scales):
        """The eigenvalues and squared data, after whitening and projecting out the basis, and the Jacobian."""
        contrasts = linalg.null_space((basis / scales[:, None]).T) if powers else np.eye(n)
        values, vectors = np.linalg.eigh(contrasts.T @ (matrix / np.outer(scales, scales)) @ contrasts)
        gram = basis.T @ (basis / scales[:, None] ** 2)
        constant = -np.log(scales).sum() - (np.linalg.slogdet(gram)[1] + len(values) * np.log(2 * np.pi)) / 2
        return np.maximum(values, 0), (vectors.T @ contrasts.T @ (centred / scales)) ** 2, constant

    def table(matrix):
        """The log-likelihood and the edf, over (a, v)."""
        if noise == "jitter":
            parts = [on_lattice(spectrum(matrix, np.hypot(errors, np.exp(value))), np.zeros(1)) for value in v]
            return np.concatenate(parts, axis=2)
        return on_lattice(spectrum(matrix, errors), v)

    def on_lattice(parts, v):
        values, squares, constant = parts
        pivots = 1 + np.exp(2 * (a[0] - v[-1] + step * np.arange(len(a) + len(v) - 1)))[:, None] * values
        inverses = 1 / pivots
        by_ratio = np.log(pivots).sum(1), inverses @ squares, powers + (1 - inverses).sum(1)
        determinant, residual, edf = (sliding_window_view(terms, len(v))[:, ::-1] for terms in by_ratio)
        return (constant - len(values) * v) - determinant / 2 - residual * (np.exp(-2 * v) / 2), edf

    rng, totals, signal_parts, noise_parts, edf_parts, picks = np.random.default_rng(0), [], [], [], [], []
    edf_edges = np.linspace(-30, np.log(n) + 0.01, 60_000)
    for log_length in log_lengths:
        logs, edf = table(correlation(kernel, x, x, np.exp(log_length)))
        logs += log_prior + noise_prior
        rows, columns = np.nonzero(logs > (peak := logs.max()) - 25)  # The rest hold under 1e-5 of the mass.
        masses = np.exp(logs[rows, columns] - peak)
        totals.append(peak + np.log(masses.sum()) + priors[0](np.exp(log_length)) + log_length)
        masses /= masses.sum()
        signal_parts.append(np.bincount(rows, masses, len(a)))
        noise_parts.append(np.bincount(columns, masses, len(v)))
        cells = (np.log(np.maximum(edf[rows, columns], 1e-12)) - edf_edges[0]) / (edf_edges[1] - edf_edges[0])
        edf_parts.append(np.bincount(cells.astype(int), masses, len(edf_edges)).astype(np.float32))
        picks.append((rows * len(v) + columns)[np.cumsum(masses).searchsorted(rng.random(draws) * (1 - 1e-9))])
    densities = special.softmax(totals)
    weights = densities * np.concatenate([[0.5], np.ones(len(totals) - 2), [0.5]])
    weights /= weights.sum()
    chosen = rng.choice(len(weights), draws, p=weights)
    rows, columns = np.divmod(np.array(picks)[chosen, np.arange(draws)], len(v))
    return Posterior(
        _quantiles(log_lengths, densities), _quantiles(a, weights @ signal_parts),
        _quantiles(v, weights @ noise_parts) if len(v) > 1 else None,
        np.exp(np.interp(LEVELS, np.cumsum(weights @ edf_parts), edf_edges)),
        special.logsumexp(totals) + np.log(log_lengths[1] - log_lengths[0]),
        special.logsumexp(table(np.zeros((n, n)))[0][0] + noise_prior),
        np.exp(np.transpose([log_lengths[chosen], a[rows], v[columns]])),
    )  # fmt: skip


def curve_draws(x, y, hyperparameters, at, each, kernel="squared_exponential", derivative=0, powers=0):
    centre, draws = np.median(y), np.random.default_rng(1).standard_normal((len(hyperparameters), each, len(at)))
    for length in np.unique(hyperparameters[:, 0]):  # They lie on a grid, so many share their matrices.
        given = conditioner(kernel, x, y - centre, length, at, derivative, powers)
        for k in np.flatnonzero(hyperparameters[:, 0] == length):
            mean, covariance = given(hyperparameters[k, 2] ** 2, hyperparameters[k, 1])
            values, vectors = np.linalg.eigh(covariance)
            draws[k] = mean + draws[k] @ (vectors * np.sqrt(np.maximum(values, 0))).T
    return np.concatenate(draws) + (0 if derivative else centre)


def local_linear(x, y, at, bandwidth, weights=1.0):
    """SiZer's slope, its standard error and the sum of the kernel weights, with no binning."""

    def smoothers(points):
        distances = x - points[:, None]
        kernel = np.exp(-((distances / bandwidth) ** 2) / 2) + 1e-300
        shares = kernel * weights / np.sum(kernel * weights, axis=1, keepdims=True)
        centre = np.sum(shares * distances, axis=1, keepdims=True)
        spread = np.sum(shares * (distances - centre) ** 2, axis=1, keepdims=True)
        slope = shares * (distances - centre) / (spread + 1e-10 * bandwidth**2)
        return shares - centre * slope, slope, kernel

    squares = weights * (y - smoothers(x)[0] @ y) ** 2
    _, slope, kernel = smoothers(at)
    return slope @ y, np.sqrt(kernel @ squares / kernel.sum(1) * np.sum(slope**2 / weights, axis=1)), kernel.sum(1)
