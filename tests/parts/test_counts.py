"""Counts and yes/no responses under the default."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from shorthand import fit_plain
from simulated import coverage

import smoothbands as sb
from smoothbands.checks.student import student_quantile
from smoothbands.model.families import FAMILIES

X = np.linspace(0, 10, 200)


def test_the_dispersed_densities_are_scipys():
    counts, totals, f = np.array([0.0, 3, 40]), np.array([5.0, 9, 60]), np.array([-1.0, 0.2, 0.9])
    poisson, binomial = (FAMILIES[name].with_dispersion(0.2) for name in ("poisson", "binomial"))
    assert_allclose(
        poisson.dispersed_log_densities(counts, totals, f), stats.nbinom.logpmf(counts, 5, 5 / (5 + totals * np.exp(f)))
    )
    p = special.expit(f)
    assert_allclose(
        binomial.dispersed_log_densities(counts, totals, f), stats.betabinom.logpmf(counts, totals, 4 * p, 4 * (1 - p))
    )


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersion_is_found_and_the_bands_cover(family):
    covered = []
    for seed in range(8):
        rng, curve = np.random.default_rng(seed), special.expit(np.sin(X))
        if family == "poisson":
            y, size = rng.poisson(30 * curve * rng.gamma(3, 1 / 3, len(X))), {"exposure": 30}
        else:
            y, size = rng.binomial(30, rng.beta(9 * curve, 9 * (1 - curve))), {"trials": 30}
        fit = sb.fit(X, y, family=family, **size)
        assert "overdispersion" in fit.model and fit.edf.median < 15 and not fit.diagnostics()["overdispersion"].fired
        covered.append([coverage(fit.amplitude_band(at=X), curve), coverage(fit.prediction_band(at=X, **size), y / 30)])
    assert np.all(np.mean(covered, axis=0) > 0.92) and "times the variance" in str(fit)


def test_flat_overdispersed_counts_are_no_curve_and_poisson_ones_need_no_part():
    curves = parts = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        curves += sb.fit(X, rng.negative_binomial(3, 0.1, len(X)), family="poisson").evidence.log > np.log(3)
        parts += bool(sb.fit(X, rng.poisson(10 * np.exp(np.sin(X))), family="poisson").model)
    assert curves <= 1 and parts <= 1


def test_counts_take_a_season():
    trend, season = 20 * np.exp(0.1 * X), 0.5 * np.sin(2 * np.pi * X)
    fit = sb.fit(X, np.random.default_rng(0).poisson(trend * np.exp(season)), family="poisson")
    assert "season" in fit.model and "overdispersion" not in fit.model
    assert_allclose(fit.amplitude_band(at=X, part="trend").mean, trend, rtol=0.08)
    assert_allclose(fit.amplitude_band(at=X, part="season").mean, season, atol=0.12)
    assert np.std(fit.plot(part="trend").lines[0].get_ydata() - trend) < 8
    assert np.std(fit.plot(part="season").lines[0].get_ydata() - season) < 0.25


def test_rare_events_give_one_answer_however_they_are_written():
    x = (rng := np.random.default_rng(0)).random(50_001)
    y = rng.random(len(x)) < 0.02 * np.exp(-(((x - 0.5) / 0.03) ** 2) / 2) + 1e-5
    trials, edges = np.histogram(x, 200, (0, 1))
    binned = sb.fit(edges[1:] - 0.0025, np.histogram(x[y], edges)[0], trials=trials, family="binomial")
    for n in (50_000, 50_001):
        assert_allclose(sb.fit(x[:n], y[:n]).length_scale.interval(), binned.length_scale.interval(), rtol=0.03)


def test_two_values_are_a_yes_or_no(command, tmp_path):
    y = np.random.default_rng(0).random(len(X)) < special.expit(X - 5)
    expected = sb.fit(X, y, family="binomial").amplitude_band(at=[1, 9]).mean
    for values in (
        y,
        y * 1.0,
        np.where(y, "Yes", "No"),
        pd.Series(np.where(y, "dead", "alive")),
        np.where(y, "a", "none"),
    ):
        fit = sb.fit(X, values)
        assert fit.family == "binomial" and "only two values" in str(fit)
        assert_allclose(fit.amplitude_band(at=[1, 9]).mean, expected)
    assert (
        sb.fit(X, y, family="gaussian").family == sb.fit(X, y + 1).family == sb.fit(X, y, yerr=1).family == "gaussian"
    )
    pd.DataFrame({"dose": X, "fate": np.where(y, "dead", "alive")}).to_csv(tmp_path / "a.csv", index=False)
    assert "probability of fate = dead" in command("fit", tmp_path / "a.csv").stdout


def test_spelling_out_the_default_prior_changes_nothing():
    y = np.random.default_rng(0).negative_binomial(3, 0.1, len(X))
    usual, spelt = (
        fit_plain(X, y, family="poisson", priors=sb.Priors(length_scale=p)) for p in (None, sb.HalfCauchy(2.5))
    )
    assert spelt.length_scale.interval() == usual.length_scale.interval()
    assert usual.diagnostics()["prior_sensitivity"].statistic < 1.5


def test_student_quantiles():
    scores, freedom = stats.norm.ppf([[0.001], [1e-6], [0.2]]), np.tile([2, 2.7, 9, 300], (3, 1))
    assert_allclose(student_quantile(scores, freedom), -stats.t.ppf(stats.norm.cdf(scores), freedom), rtol=2e-3)
    assert_allclose(student_quantile(scores[0, 0], 2), 22.327, rtol=1e-4)


def test_a_cauchy_prediction_band_reaches_far_enough():
    fit = fit_plain(X, np.random.default_rng(0).standard_cauchy(len(X)), family="student_t", df=1)
    band = fit.prediction_band(at=[5], level=0.999)
    assert_allclose((band.upper - band.lower) / 2, stats.cauchy.ppf(0.9995) * fit.noise_sd.median, rtol=0.04)


@pytest.mark.parametrize("model", ["plain", "auto"])
def test_a_report_on_six_log_spaced_rows(model, tmp_path):
    y, errors = [-0.028, -0.218, 0.214, 0.497, -0.678, -0.373], [0.208, 0.577, 0.43, 0.316, 0.38, 0.448]
    fit = sb.fit(
        np.logspace(-6, 0, 6), y, yerr=errors, noise="known", kernel="matern52", family="student_t", model=model
    )
    fit.report(tmp_path / "a.html")
    assert "Length-scale" in (tmp_path / "a.html").read_text("utf-8")


def test_a_run_of_zeros_against_mcmc():
    """Differential-evolution Metropolis on the process itself, at fixed hyperparameters."""
    rng, x, walkers = np.random.default_rng(0), np.linspace(0, 1, 100), 100
    y = rng.poisson(20 * np.exp(-(((x - 0.25) / 0.07) ** 2) / 2))
    values, vectors = np.linalg.eigh(6.5**2 * np.exp(-(((x[:, None] - x) / 0.3) ** 2) / 2))
    basis = vectors[:, -10:] * np.sqrt(values[-10:])

    def density(scores):
        f = np.minimum(np.log(y.mean()) + basis @ scores, 50)
        return y @ f - np.exp(f).sum(axis=0) - (scores**2).sum(axis=0) / 2

    halves, kept = rng.normal(0, 0.01, (2, 10, walkers)), []
    for step in range(5000):
        moving, others = halves[step % 2], halves[1 - step % 2]
        gaps = others[:, rng.permutation(walkers)] - others[:, rng.permutation(walkers)]
        trials = moving + gaps * rng.uniform(0.1, 0.6, walkers)
        accepted = np.log(rng.random(walkers)) < density(trials) - density(moving)
        moving[:, accepted] = trials[:, accepted]
        if step > 2000 and step % 5 == 0:
            kept.append(y.mean() * np.exp(basis[50::7] @ moving))
    rates, fit = np.hstack(kept), sb.fit(x, y, family="poisson", priors=sb.Priors(length_scale=0.3, signal_sd=6.5))
    band = fit.amplitude_band(at=x[50::7])
    assert band.mean == pytest.approx(rates.mean(axis=1), rel=0.3)
    assert band.upper == pytest.approx(np.quantile(rates, 0.975, axis=1), rel=0.35)


def test_a_rate_that_is_all_but_unknown_has_a_mean_inside_its_band():
    x, y = np.append(np.linspace(0, 1, 40), 1000), np.append(np.random.default_rng(0).poisson(3, 40), 2)
    band = sb.fit(x, y, family="poisson", mean="quadratic").amplitude_band()
    assert np.all((band.lower <= band.mean) & (band.mean <= band.upper))


@pytest.mark.parametrize("dispersed", [False, True])
def test_closed_days_are_set_aside(dispersed, tmp_path):
    rng, days = np.random.default_rng(0), np.arange(300.0)
    rate, closed = 100 + 30 * np.sin(days / 40), rng.random(300) < 0.05
    visits = rng.poisson(rate * (rng.gamma(50, 0.02, 300) if dispersed else 1)) * ~closed
    fit = sb.fit(days, visits, family="poisson")
    assert fit.model == ("outliers", "overdispersion")[: 1 + dispersed]
    assert sorted(fit.downweighted) == np.flatnonzero(closed).tolist()
    without = sb.fit(days[~closed], visits[~closed], family="poisson")
    for other in (without, sb.fit(days, visits, family="poisson", model=fit.model)):
        assert_allclose(fit.predict(days), other.predict(days), rtol=0.005)
    assert f"Set aside {closed.sum()} outlying rows" in str(fit) and "Check:" not in str(fit)
    assert_allclose(fit.residuals[closed], -rate[closed], rtol=0.1)
    fit.save(tmp_path / "fit")
    assert_allclose(sb.load(tmp_path / "fit").predict(), fit.predict())


def test_zeros_that_chance_or_a_timetable_explains_stay():
    rng, days = np.random.default_rng(0), np.arange(140.0)
    assert "outliers" not in sb.fit(days, rng.poisson(4, 140), family="poisson").model
    assert sb.fit(days, rng.poisson(60 * (days % 7 < 6)), family="poisson").model[-1] == "season"
    exposure, counts = np.where(days == 70, 0.01, 1), rng.poisson(60, 140) * ((days > 1) & (days != 70))
    assert "outliers" not in sb.fit(days, counts, family="poisson", exposure=exposure).model


def test_closed_sundays_are_a_season_even_if_days_are_missing():
    rng = np.random.default_rng(1)
    days = np.flatnonzero(rng.random(280) > 0.15)
    fit = sb.fit(days, rng.poisson(60 * (days % 7 < 6)), family="poisson", period=7)
    assert "outliers" not in fit.model and fit.predict([139.0])[0] < 3


def test_the_season_of_counts_with_closed_days_is_drawn():
    rng, days = np.random.default_rng(0), np.arange(200.0)
    visits = rng.poisson(100 + 30 * np.sin(days)) * ~np.isin(days, [11, 40, 58, 97, 103, 150, 171])
    fit = sb.fit(days, visits, family="poisson")
    assert fit.model == ("outliers", "season")
    drawn = {line.get_label(): line.get_ydata() for line in fit.plot(part="season").lines}
    assert len(drawn["data"]) == 200 and len(drawn["set aside"]) == np.sum(visits == 0)
    assert np.abs(drawn["data"][visits > 0]).max() < 0.8 and drawn["set aside"].max() < -4


def test_spells_are_no_curve(tmp_path):
    """In this Markov chain, 2.3 days say as much as one independent one."""
    rng, wet = np.random.default_rng(0), [False]
    for chance in rng.random(999):
        wet.append(chance < 0.2 + 0.4 * wet[-1])
    fit = sb.fit(days := np.arange(1000), wet, mean="constant")
    assert_allclose(fit.predict(), 1 / 3, atol=0.06)
    assert_allclose(
        fit.measure(lambda x, curve: curve.mean()).interval(0.68), np.add(np.mean(wet), [-0.023, 0.023]), atol=0.007
    )
    assert "come in spells" in str(fit) and "Check:" not in str(fit) and fit.evidence.log < 1
    assert set(fit.prediction_band(at=days[:3]).upper) == {1}
    fit.save(tmp_path / "fit")
    assert str(sb.load(tmp_path / "fit")) == str(fit)


def test_a_step_from_no_to_yes_is_no_spell():
    fit = sb.fit(days := np.arange(400), days > 200)
    assert "spells" not in str(fit) and np.abs(fit.predict() - (days > 200)).mean() < 0.02


def test_many_closed_days_do_not_hide_the_curve():
    rng, days = np.random.default_rng(0), np.arange(500)
    rate = 100 + 30 * np.sin(days / 60)
    assert_allclose(
        sb.fit(days, rng.poisson(rate) * (rng.random(500) > 0.3), family="poisson").predict(), rate, rtol=0.07
    )
