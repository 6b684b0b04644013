"""Matern 3/2 against celerite2, and the cost of the other noise models."""

import time

import emcee
import numpy as np
from scipy.optimize import minimize

from benchmarks.common import duration, fit_plain, installed, seconds, synthetic, table

START = np.log([0.1, 1.0, 0.3])


def celerite_posterior(x, y):
    celerite2 = installed("celerite2")
    order = np.argsort(x)
    x, y, scales = x[order], (y - np.median(y))[order], np.array([0.25, y.std(), np.abs(np.diff(y[order])).std()])

    def log_density(logs):
        length, signal, noise = values = np.exp(logs)
        process = celerite2.GaussianProcess(celerite2.terms.Matern32Term(sigma=signal, rho=length))
        process.compute(x, diag=np.full(len(x), noise**2), quiet=True)
        return max(process.log_likelihood(y), -1e12) + np.sum(logs - np.log1p((values / scales) ** 2))

    return log_density


def optimum(x, y):
    log_density = celerite_posterior(x, y)
    return minimize(lambda logs: -log_density(logs), START, method="L-BFGS-B", bounds=[(-8, 4)] * 3).x


def chain_seconds(x, y):
    """Until the length has an effective sample size of 1000, after 200 steps of burn-in."""
    start, sampler = time.perf_counter(), emcee.EnsembleSampler(16, 3, celerite_posterior(x, y))
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(optimum(x, y) + 0.05 * np.random.default_rng(1).normal(size=(16, 3)), 1000)
    while 16 * (sampler.iteration - 200) / sampler.get_autocorr_time(discard=200, tol=0)[0] < 1000:
        sampler.run_mcmc(None, 200)
    return time.perf_counter() - start


def against_celerite():
    for n in (300, 10_000, 100_000, 1_000_000):
        x, y = synthetic(n)
        ours = seconds(lambda: fit_plain(x, y, kernel="matern32").smoothness_bands(), warm=n < 10**6)
        point = seconds(lambda: optimum(x, y), warm=n < 10**5)
        chain = chain_seconds(x, y) if n <= 10_000 else None
        yield (
            f"{n:,}",
            duration(ours),
            duration(point),
            f"{point / ours:.1f}",
            *([duration(chain), f"{chain / ours:,.0f}"] if chain else ["", ""]),
        )


def noise_models():
    for kernel, sizes in (
        ("squared_exponential", (100, 300, 1000, 10_000, 10**6)),
        ("matern32", (100, 300, 1000, 10_000, 10**5)),
    ):
        for n in sizes:
            x, y = synthetic(n)
            models = (
                {},
                {"yerr": np.random.default_rng(1).uniform(0.1, 0.4, n), "noise": "jitter"},
                {"family": "student_t"},
            )
            plain, *others = (
                seconds(lambda: fit_plain(x, y, kernel=kernel, **model).smoothness_bands(), 0.3) for model in models
            )
            yield kernel, f"{n:,}", duration(plain), *(f"{cost / plain:.1f}" for cost in others)


def run():
    header = (
        "n",
        "fit and smoothness bands",
        "celerite2, one L-BFGS fit",
        "times faster",
        "celerite2 with emcee",
        "times faster",
    )
    table("Matern 3/2 against celerite2", header, against_celerite())
    table(
        "Other noise models",
        ("kernel", "n", "plain fit", "jitter, in plain fits", "Student-t, in plain fits"),
        noise_models(),
    )
