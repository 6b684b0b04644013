import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from shorthand import fit_plain

import smoothbands as sb
from smoothbands.posterior.lattice import likelihoods

LIKELIHOODS = {
    "student_t": lambda y, f: stats.t.logpdf(y, 4, f, 0.4),
    "poisson": lambda y, f: stats.poisson.logpmf(y, 2 * np.exp(f)),
    "binomial": lambda y, f: stats.binom.logpmf(y, 2, special.expit(f)),
}


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern32"])
@pytest.mark.parametrize("family", LIKELIHOODS)
def test_evidence_and_curve_against_plain_monte_carlo(family, kernel):
    x, y = np.array([0, 0.1, 0.1, 0.3, 0.45, 0.5, 0.8, 1.0]), np.array([0, 1, 0, 2, 2, 1, 0, 0])
    distinct, group = np.unique(x, return_inverse=True)
    root = np.linalg.cholesky(1.44 * dense.correlation(kernel, distinct, distinct, 0.4) + 1e-12 * np.eye(7))
    f = 0.2 + np.random.default_rng(0).standard_normal((600_000, 7)) @ root.T
    logs = LIKELIHOODS[family](y, f[:, group]).sum(axis=1)
    curves, weights = (
        {"student_t": f, "poisson": np.exp(f), "binomial": special.expit(f)}[family],
        special.softmax(logs),
    )
    mean = weights @ curves

    options = {"poisson": {"exposure": 2}, "binomial": {"trials": 2}}.get(family, {})
    priors = sb.Priors(length_scale=0.4, signal_sd=1.2, noise_sd=0.4 if family == "student_t" else None)
    fit = fit_plain(x, y, family=family, kernel=kernel, mean=0.2, priors=priors, **options)
    band = fit.amplitude_band(at=distinct)
    assert_allclose(fit.log_evidence, special.logsumexp(logs) - np.log(len(logs)), atol=0.08)
    assert np.abs((band.mean - mean) / (band.upper - band.lower)).max() < 0.03
    link = {"student_t": np.positive, "poisson": np.log, "binomial": special.logit}[family]
    assert_allclose(
        link(fit.sample(20_000, at=distinct)).std(axis=0), np.sqrt(weights @ (f - weights @ f) ** 2), rtol=0.1
    )


@pytest.mark.parametrize("family", LIKELIHOODS)
def test_one_expansion_agrees_with_propagation(family, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.random(2500)
    f = np.sin(10 * x)
    y = {
        "student_t": f + 0.3 * rng.standard_t(2, 2500),
        "poisson": rng.poisson(np.exp(f)),
        "binomial": rng.random(2500) < special.expit(f),
    }
    quick = fit_plain(x, y[family], family=family)
    monkeypatch.setattr(likelihoods, "_EXPAND_FROM", np.inf)
    full = fit_plain(x, y[family], family=family)
    assert type(quick._posterior.likelihood) is not type(full._posterior.likelihood)
    assert_allclose(quick.length_scale.interval(), full.length_scale.interval(), rtol=0.03)
    ours, theirs = quick.amplitude_band(at=x[:30]), full.amplitude_band(at=x[:30])
    assert np.abs((ours.upper - theirs.upper) / (theirs.upper - theirs.lower)).max() < 0.06


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "matern32"}, {"kernel": "spline"}, {"yerr": 0.25}, {"yerr": 0.25, "noise": "known"}]
)
@pytest.mark.parametrize("size", [8, 1e6])
def test_wild_points_are_down_weighted(wave, options, size):
    x, y = wave
    wild = [3, 30, 31, 60]
    clean = fit_plain(np.delete(x, wild), np.delete(y, wild), family="student_t", **options)
    fit = fit_plain(x, y + size * np.isin(np.arange(80), wild), family="student_t", **options)
    assert sorted(fit.downweighted) == wild and np.all(fit.weights[wild] < 0.02) and np.median(fit.weights) > 0.9
    assert_allclose(fit.length_scale.median, clean.length_scale.median, rtol=0.15)
    assert_allclose(fit.amplitude_band(at=x).mean, clean.amplitude_band(at=x).mean, atol=0.12)
    assert "down-weighted 4 outlying rows" in str(fit)


def test_many_degrees_of_freedom_give_the_gaussian_fit(wave, wave_fit):
    fit = fit_plain(*wave, family="student_t", df=100)
    for name in ("length_scale", "signal_sd", "noise_sd", "edf"):
        assert_allclose(getattr(fit, name).interval(), getattr(wave_fit, name).interval(), rtol=0.02)
    assert wave_fit.weights is None


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern52", "spline"])
def test_pooled_trials_are_the_same_as_single_ones(kernel):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 20)
    outcomes = rng.random((20, 8)) < special.expit(2 * np.sin(x))[:, None]
    single = fit_plain(np.repeat(x, 8), outcomes.ravel(), family="binomial", kernel=kernel)
    pooled = fit_plain(x, outcomes.sum(axis=1), family="binomial", trials=8, kernel=kernel)
    assert_allclose(single.amplitude_band(at=x).mean, pooled.amplitude_band(at=x).mean, atol=0.01)
    assert pooled.dip(between=(2, 8), prominence=0.3).probability > 0.95
    band = pooled.amplitude_band(simultaneous=True)
    assert band.lower.min() > 0 and band.upper.max() < 1
    assert np.all(8 * pooled.prediction_band(at=x, trials=8).upper % 1 == 0)


@pytest.mark.parametrize(
    ("family", "y"),
    [
        ("binomial", np.arange(60) >= 30),
        ("binomial", np.arange(60) == 7),
        ("poisson", 1.0 * (np.arange(60) == 59)),
        ("poisson", np.where(np.arange(60) < 30, 0, 10**6)),
        ("poisson", np.full(60, 3)),
        ("poisson", 10**8 + 10**4 * (np.arange(60) % 3)),
    ],
    ids=["separated", "one success", "one event", "zero then huge", "constant", "huge"],
)
def test_extreme_counts_give_sound_answers(family, y):
    x = np.arange(60.0)
    fit = fit_plain(x, y, family=family)
    band, bands = fit.amplitude_band(at=x), fit.smoothness_bands()
    assert np.isfinite([*band.lower, *band.upper, *bands.rough, *bands.smooth, fit.evidence.log]).all()
    assert_allclose(band.mean.mean(), y.mean(), rtol=0.3)
    if y[:30].sum() == 0 and y[30:].all():
        assert band.mean[:25].max() < 0.1 * y.max() and band.mean[35:].min() > 0.9 * y.max()
        assert band.upper[5:25].max() < 10
    assert "nan" not in str(fit)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("events", [[7, 20], [7, 9], [3, 31, 32, 55]])
def test_a_spline_finds_nothing_in_a_few_events(family, events):
    x = np.arange(60.0)
    fit = fit_plain(x, np.isin(x, events), family=family, kernel="spline")
    band = fit.amplitude_band(at=x)
    assert fit.evidence.log < np.log(3) and np.median(band.upper) < 0.3 and band.upper.max() < 2


def test_a_spline_stays_down_across_a_long_run_of_zeros():
    x = np.arange(30.0)
    band = fit_plain(x, 50 * (x == 7), family="poisson", kernel="spline").amplitude_band(at=[7, 25])
    assert band.mean[0] > 10 * band.upper[1] and band.upper[1] < 5
