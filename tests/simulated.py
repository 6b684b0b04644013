"""Seeded data with one known fault each. Each function returns x, y and the true curve at x."""

import numpy as np
from scipy.signal import lfilter


def autoregressive(rng, n, coefficient):
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], rng.normal(size=n + 200))[200:]


def faulty(fault, seed=0, n=300):
    rng = np.random.default_rng([seed, len(fault)])
    x, noise = np.sort(rng.uniform(0, 10, n)), rng.normal(0, 0.4, n)
    if fault in ("autocorrelation", "season", "all"):
        x = np.linspace(0, 10, n)
    if fault == "visits":
        x, noise = x[::5].repeat(5), noise / 2 + rng.normal(0, 0.4, n // 5).repeat(5)
    curve = 1.5 * np.sin(0.8 * x)
    if fault in ("autocorrelation", "all"):
        noise = 0.4 * autoregressive(rng, n, 0.7)
    if fault in ("changing_spread", "all"):
        noise *= 0.3 * 8 ** (x / 10)
    if fault in ("outliers", "all"):
        noise[WILD] += [7, -9, 12, 8]
    if fault == "changing_smoothness":
        curve = 6 * np.exp(-np.maximum(x - 4, 0) / 0.7) / (1 + np.exp(-(x - 3.9) / 0.07))
    if fault == "trend":
        curve = 0.5 * x
    if fault in ("season", "all"):
        curve = curve + np.sin(2 * np.pi * x / 0.7) + 0.4 * np.cos(4 * np.pi * x / 0.7)
    return x, curve + noise, curve


def epidemic(seed):
    """Daily cases, which halve at weekends."""
    days = np.arange(140.0)
    truth = (3 + 800 * np.exp(-(((days - 60) / 16) ** 2) / 2)) * np.resize([1.2, 1.15, 1.1, 1.1, 1, 0.6, 0.5], 140)
    return days, np.random.default_rng(seed).negative_binomial(60, 60 / (60 + truth)).astype(float), truth


def rain(seed):
    """Monthly, with a dry half of the year."""
    truth = 2 + 30 * np.maximum(np.sin((months := np.arange(360.0)) * np.pi / 6), 0) ** 2
    return months, np.random.default_rng(seed).gamma(0.6, truth / 0.6).round(1), truth


WILD = [20, 71, 102, 145]


def coverage(band, truth):
    return np.mean((band.lower <= truth) & (truth <= band.upper))
