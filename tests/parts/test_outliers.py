"""Which rows are errors, and which only look like them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import coverage

import smoothbands as sb


def sensor(seed, n=600):
    rng, x = np.random.default_rng(seed), np.arange(float(n))
    curve = 20 + 3 * np.sin(x / 80)
    return rng, x, curve + rng.normal(0, 0.3, n), curve


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["zeros", "runs of zeros", "spikes", "ends"])
def test_errors_are_all_set_aside(kind, seed):
    rng, x, y, curve = sensor(seed)
    wrong = {
        "runs of zeros": np.concatenate([80 * k + np.arange(k) for k in range(1, 8)]),
        "ends": np.array([0, 1, 599]),
    }.get(kind, rng.choice(600, 66, replace=False))
    y[wrong] = y[wrong] + 15 if kind == "spikes" else rng.random(3) if kind == "ends" else 0
    fit = sb.fit(x, y)
    assert fit.model == ("outliers",) and set(wrong) <= set(fit.downweighted) and len(fit.downweighted) < len(wrong) + 3
    assert_allclose(fit.predict(), curve, atol=0.25)


@pytest.mark.parametrize(
    ("closed", "glitches"),
    [(np.r_[100:139, 300:339, 500:539], []), (np.r_[100:107, 300:307, 500:507], []), (np.r_[550:600], [50, 200, 310])],
)
def test_a_shutdown_is_no_dropout(closed, glitches):
    _, x, y, _ = sensor(0)
    y[closed] = y[glitches] = 0
    fit = sb.fit(x, y)
    assert sorted(fit.downweighted) == glitches and np.abs(fit.predict()[closed]).max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_flare_keeps_its_peak(seed):
    _, x, y, curve = sensor(seed)
    flares = sum(size * (x >= start) * np.exp(-np.abs(x - start) / 6) for start, size in ((100, 15), (400, 8)))
    fit = sb.fit(x, y + flares)
    assert not len(fit.downweighted)
    assert fit.highest().height.median == pytest.approx((curve + flares).max(), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_coarse_rounding_makes_no_outliers_jumps_or_season(seed):
    x = np.arange(1000.0)
    curve = 20 + 2 * np.sin(x / 150)
    y = np.round(curve + np.random.default_rng(seed).normal(0, 0.15, 1000))
    fit = sb.fit(x, y)
    assert not {"outliers", "season"} & set(fit.model) and "jump" not in str(fit)
    assert np.std(fit.predict() - curve) < 0.16
    y[500] = 60
    assert list(sb.fit(x, y).downweighted) == [500]


@pytest.mark.parametrize("seed", [3, 8])
def test_sparse_counts_keep_their_events(seed):
    x = np.arange(500.0)
    y = np.random.default_rng(seed).poisson(0.1 + 0.08 * np.sin(x / 60))
    fit = sb.fit(x, y)
    assert not len(fit.downweighted) and fit.predict().mean() == pytest.approx(y.mean(), rel=0.2)


def test_rainfall_has_a_season_without_brief_features():
    rng, x = np.random.default_rng(1), np.arange(1826.0)
    chance = 0.3 + 0.2 * np.sin(2 * np.pi * x / 365.25)
    fit = sb.fit(x, (rng.random(1826) < chance) * rng.exponential(8, 1826))
    assert "season" in fit.model and "brief" not in str(fit) and not len(fit.downweighted)
    assert coverage(fit.amplitude_band(at=x), 8 * chance) > 0.9


def test_log_normal_noise_keeps_its_tail_and_makes_no_event():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 10, 500)
    assert sb.fit(x, np.exp(np.sin(x / 2) + rng.normal(size=500))).model == ("changing_spread",)


@pytest.mark.parametrize("seed", [4, 6, 13])
def test_a_long_tail_that_first_looked_gross_is_taken_back(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 500)
    fit = sb.fit(x, y := rng.lognormal(np.sin(x / 2)))
    assert fit.model == ("changing_spread",) and fit.predict().mean() > 0.95 * y.mean()


@pytest.mark.parametrize("size", [2, 10])
def test_a_tenth_of_the_rows_wild_on_one_side_are_not_a_long_tail(size):
    for rng in map(np.random.default_rng, range(5, 10)):
        x = np.linspace(0, 10, 200)
        y, wild = rng.normal(np.sin(x), 0.2), rng.choice(200, 20, replace=False)
        y[wild] += size
        assert sb.fit(x, y).noise_sd.median < 0.3


def test_spikes_are_told_from_a_skewed_noise_that_they_overlap():
    rng, x = np.random.default_rng(0), np.linspace(0, 7, 1000)
    y = np.sin(x) + 0.2 * (rng.gamma(2, size=1000) - 2)
    y[rng.choice(1000, 100, replace=False)] += rng.uniform(2, 5, 100)
    assert np.abs(sb.fit(x, y).predict() - np.sin(x)).mean() < 0.08


@pytest.mark.parametrize("step", [1e-9, 0.25])
def test_ties_that_agree_but_for_the_wild_rows(step):
    x = np.arange(60.0).repeat(2)
    truth = step * np.round(np.sin(x / 5) / step)
    y = truth + 15 * np.isin(np.arange(120), [31, 80])
    fit = sb.fit(x, y)
    assert sorted(fit.downweighted) == [31, 80] and fit.n == len(fit.residuals) == 120
    assert np.abs(fit.predict(x) - truth).max() < max(step, 0.01)
