import numpy as np
import pytest
from scipy import signal
from shorthand import fit_plain

RESIDUAL_CHECKS = {"autocorrelation", "changing_spread", "changing_smoothness", "outliers"}


def fired(*data, **options):
    return {check.name for check in fit_plain(*data, **options).diagnostics().fired}


@pytest.mark.parametrize(("n", "digits"), [(30, 9), (150, 9), (150, 2), (1500, 9)])
def test_residual_checks_rarely_fire_on_well_specified_data(n, digits):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        x = rng.random(n).round(digits)
        alarms += bool(fired(x, np.sin(rng.uniform(2, 12) * x) + rng.normal(0, 0.3, n)) & RESIDUAL_CHECKS)
    assert alarms < 10


def test_each_check_fires_on_its_fault():
    rng = np.random.default_rng(0)
    x, noise = np.linspace(0, 1, 600), rng.normal(0, 0.1, 600)
    curve = np.sin(6 * x)
    assert not fired(x, curve + noise)
    assert "autocorrelation" in fired(x, curve + signal.lfilter([1], [1, -0.4], noise))
    assert "changing_spread" in fired(x, curve + noise * (1 + 3 * x))
    assert "changing_smoothness" in fired(x, curve + noise + (x > 0.5))
    assert "outliers" in fired(x, curve + noise + (np.arange(600) % 100 == 50))
    assert "short_record" in fired(x[::30], x[::30] + noise[::30])
    assert "prior_sensitivity" in fired(x[::30], noise[::30])
    assert "sparse_record" in fired(x[::12], np.sin(60 * x[::12]) + noise[::12])
    assert "overdispersion" in fired(x.round(1), rng.poisson(20 * rng.lognormal(0, 0.4, 600)), family="poisson")


def test_the_summary_starts_with_the_evidence(wave, wave_fit):
    lines = str(wave_fit).splitlines()
    assert lines[0].startswith("There is strong evidence of a curve") and "95% interval" in lines[1]
    assert "support at least 3" in lines[2] and lines[3:] == ["Used 80 rows."]


def test_noise_is_rarely_called_a_curve(wave):
    rng = np.random.default_rng(0)
    summaries = [str(fit_plain(wave[0], rng.normal(size=80))) for _ in range(40)]
    doubtful = [text for text in summaries if text.startswith(("There is no evidence", "There is little evidence"))]
    assert len(doubtful) >= 37 and not any("support at least" in text for text in doubtful)


def test_skewed_noise_is_not_mistaken_for_a_curve():
    rng = np.random.default_rng(0)
    assert fit_plain(rng.random(3000), rng.exponential(size=3000)).evidence.log < 1


@pytest.mark.parametrize("noise", ["scaled", "known", "jitter"])
@pytest.mark.parametrize(("stated", "verdict"), [(0.1, "too small"), (0.25, None), (0.6, "too large")])
def test_the_summary_judges_stated_errors(wave, noise, stated, verdict):
    summary = str(fit_plain(*wave, yerr=stated, noise=noise))
    assert f"errors are {verdict}" in summary if verdict else "errors are too" not in summary


def test_ripples_along_a_flat_stretch_are_not_claimed_as_optima():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 300)
    fits = [fit_plain(x, np.tanh(10 * (x - 0.5)) + rng.normal(0, 0.2, 300)) for _ in range(20)]
    assert sum(len(fit.smoothness_bands().smooth_optima) > 0 for fit in fits) > 15
    assert sum("support at least" in str(fit) for fit in fits) <= 2


def test_whole_number_responses_do_not_look_like_uneven_scatter():
    dose = np.repeat([0, 1, 2, 4, 8, 16], 20)
    responses = (np.round(np.log1p(dose) + np.random.default_rng(seed).normal(0, 0.7, 120)) for seed in range(40))
    assert sum(fit_plain(dose, y).diagnostics()["changing_spread"].fired for y in responses) <= 3
