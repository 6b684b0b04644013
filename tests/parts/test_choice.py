"""The default finds what is wrong, and only that."""

import pickle
import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from shorthand import fit_plain
from simulated import WILD, autoregressive, coverage, faulty

import smoothbands as sb
from smoothbands.posterior.choice.clues import suggested_parts

FAULTS = ("autocorrelation", "changing_spread", "outliers", "changing_smoothness", "trend", "season")


def claimed_optima(fit):
    return int(found[1]) if (found := re.search(r"at least (\d+)", str(fit))) else 0


@pytest.mark.parametrize("fault", [*FAULTS, "visits"])
def test_each_fault_gets_its_part_and_a_band_that_covers(fault):
    part, found, covered = fault.replace("visits", "autocorrelation"), [], []
    for seed in range(10):
        x, y, curve = faulty(fault, seed)
        fit = sb.fit(x, y)
        found.append(fit.model)
        covered.append(coverage(fit.amplitude_band(at=x), curve))
    assert all(part in model for model in found) and found.count((part,)) >= 7
    assert np.mean(covered) > 0.9
    assert (
        f"The fit allows for {part.replace('_', ' ')}" in str(fit)
        and not fit.diagnostics()[part if part in FAULTS[:4] else "outliers"].fired
    )


def test_faults_are_found_together():
    x, y, curve = faulty("all", n=600)
    fit = sb.fit(x, y)
    assert fit.model == ("autocorrelation", "changing_spread", "outliers", "season")
    assert set(WILD) <= set(fit.downweighted) and len(fit.downweighted) <= 6
    assert coverage(fit.amplitude_band(at=x, level=0.99), curve) > 0.9 and not fit.diagnostics().fired
    assert (
        fit.correlation_length.interval(0.99)[0]
        < -(x[1] - x[0]) / np.log(0.7)
        < fit.correlation_length.interval(0.99)[1]
    )
    assert coverage(fit.noise_band(at=x, level=0.99), 0.12 * 8 ** (x / 10)) > 0.9


def test_where_no_part_is_needed_the_answer_is_the_plain_one():
    plain = 0
    for seed in range(20):
        x, y, _ = faulty("none", seed, n=(50, 300)[seed % 2])
        if (fit := sb.fit(x, y)).model == () and fit.kernel == "squared_exponential":
            plain, other = plain + 1, fit_plain(x, y)
            assert fit.length_scale.interval() == other.length_scale.interval()
            assert_array_equal(fit.amplitude_band().lower, other.amplitude_band().lower)
            assert fit.correlation_length is None and fit.period is None
    assert plain >= 19


def test_what_is_stated_is_kept():
    x, y, _ = faulty("all")
    assert sb.fit(x, y, priors="default").model == sb.fit(x, y, model=[]).model == ()
    assert "season" in sb.fit(x, y, priors=sb.Priors(signal_sd=1.0), model="auto").model
    assert sb.fit(x, y, model=["trend", "autocorrelation"]).model == ("autocorrelation", "trend")
    assert sb.fit(*faulty("none")[:2], model="outliers").model == ("outliers",)
    assert sb.fit(x, y, model="plain", period=0.7).model == ("season",)
    assert "changing_spread" not in sb.fit(x, y, yerr=0.4, noise="known").model
    with pytest.raises(sb.InputError, match="needs family"):
        sb.fit(x, np.abs(y).round(), family="poisson", model=["changing_spread"])


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": kernel} for kernel in ("squared_exponential", "matern32", "spline")),
        *({"yerr": 0.2, "noise": noise} for noise in ("scaled", "known", "jitter")),
        {"mean": "linear"},
        {"family": "student_t"},
        {"family": "student_t", "yerr": 0.1, "noise": "jitter"},
    ],
    ids=str,
)
def test_parts_combine_with_every_option(options):
    x, y, curve = faulty("autocorrelation", 1)
    y[WILD] += 9
    fit = sb.fit(x, y, **options)
    assert "autocorrelation" in fit.model and set(WILD) <= set(fit.downweighted)
    assert (fit.kernel, fit.family) == (options.get("kernel", "matern52"), options.get("family", "gaussian"))
    assert coverage(fit.amplitude_band(at=x, level=0.99), curve) > 0.9 and claimed_optima(fit) <= 3


def test_student_t_takes_jitter():
    rng = np.random.default_rng(0)
    x, errors = rng.uniform(0, 10, 600), rng.uniform(0.05, 0.4, 600)
    y = np.sin(x) + np.hypot(errors, 0.3) * rng.standard_t(4, 600)
    fit = sb.fit(x, y, yerr=errors, noise="jitter", family="student_t", model="plain")
    assert_allclose(fit.noise_sd.median, 0.3, rtol=0.15)
    assert 0.93 < coverage(fit.prediction_band(at=x, yerr=errors), y) < 0.97


def test_strong_correlation_is_not_claimed_as_optima():
    x, curve = np.arange(720.0), 2 * np.sin(np.arange(720) / 90)
    fits = [sb.fit(x, curve + autoregressive(np.random.default_rng(seed), 720, 0.8)) for seed in range(12)]
    assert np.mean([coverage(fit.amplitude_band(at=x), curve) for fit in fits]) > 0.9
    assert max(map(claimed_optima, fits)) <= 3 and not any("season" in fit.model for fit in fits)


def test_offsets_of_nearly_tied_rows_are_no_curve():
    rng = np.random.default_rng(0)
    x = rng.random(60).repeat(6) + rng.uniform(0, 1e-4, 360)
    fit = sb.fit(x, rng.normal(size=60).repeat(6) + rng.normal(0, 0.7, 360))
    assert fit.model == ("autocorrelation",) and fit.evidence.log < 1


def test_a_random_walk_is_named_with_its_time_scale():
    held = 0
    for seed in range(5):
        x = np.sort((rng := np.random.default_rng(seed)).uniform(0, 3000, 300))
        y = np.linalg.cholesky(np.exp(-np.abs(x - x[:, None]) / 200) + 0.01 * np.eye(300)) @ rng.normal(size=300)
        ends = re.search(r"random walk, with a time-scale of \S+ \(95% interval (\S+) to (\S+)\)", str(sb.fit(x, y)))
        held += float(ends[1]) < 200 < float(ends[2].replace(",", ""))
    assert held >= 4 and "random walk" not in str(sb.fit(*faulty("none")[:2]))


@pytest.mark.parametrize("rows", [3, 5, 12])
def test_a_run_of_rows_is_signal_and_a_lone_row_is_not(rows):
    x, y, curve = faulty("none", n=500)
    y[200 : 200 + rows] -= 5
    y[400] -= 5
    fit = sb.fit(x, y)
    assert fit.downweighted.tolist() == [400] and fit.weights[400] == 0 and fit.n == 500
    assert_allclose(np.mean((curve - fit.amplitude_band(at=x).mean)[200 : 200 + rows]), 5, rtol=0.12)


def test_outliers_alone_give_the_plain_fit_to_the_rest():
    x, y, _ = faulty("outliers")
    fit, rest = sb.fit(x, y), fit_plain(np.delete(x, WILD), np.delete(y, WILD))
    assert fit.downweighted.tolist() == [102, 71, 145, 20]
    assert_allclose(fit.length_scale.interval(), rest.length_scale.interval(), rtol=1e-9)
    assert fit.log_evidence > fit_plain(x, y).log_evidence + 100


def test_skew_is_not_outliers_and_shapes_the_prediction():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(0, 10, 1500), rng.uniform(0, 10, 20_000)
    fit = sb.fit(x, np.sin(x) + rng.gamma(3, 1 / 3, len(x)))
    band, y = fit.prediction_band(at=new, level=0.9), np.sin(new) + rng.gamma(3, 1 / 3, len(new))
    assert len(fit.downweighted) <= 2 and abs(np.mean(band.mean - np.sin(new)) - 1) < 0.06
    assert_allclose([np.mean(y < band.lower), np.mean(y > band.upper)], 0.05, atol=0.025)


def test_predictions_follow_the_local_spread_and_the_last_rows():
    (x, y, _), (new_x, new_y, _) = faulty("changing_spread"), faulty("changing_spread", 1, n=8000)
    band = sb.fit(x, y).prediction_band(at=new_x)
    assert_allclose(((band.lower < new_y) & (new_y < band.upper)).reshape(4, -1).mean(axis=1), 0.95, atol=0.04)
    x, y, _ = faulty("autocorrelation")
    near, far = sb.fit(np.delete(x, np.s_[100:130]), np.delete(y, np.s_[100:130])).prediction_band(at=x[[100, 115]]).sd
    assert near < 0.8 * far


def test_a_stretch_of_zeros_does_not_prove_that_there_is_no_noise():
    x = (rng := np.random.default_rng(0)).uniform(0, 10, 400)
    y = np.maximum(x - 3 + rng.normal(0, 0.6, 400), 0)
    band = sb.fit(x, y).prediction_band(at=[1, 8])
    assert 0.01 < band.sd[0] < 0.3 and 1.8 < np.diff([band.lower[1], band.upper[1]]) < 3.2


def test_three_doses_give_no_spikes():
    rng, x = np.random.default_rng(0), np.repeat([0.5, 1, 2], 20)
    bands = sb.fit(x, np.repeat([10.6, 19.7, 26.1], 20) + rng.normal(0, 4, 60)).smoothness_bands()
    assert np.abs(np.gradient(bands.rough, bands.x)).max() < 30


@pytest.mark.parametrize("fault", [*FAULTS, "visits", "all"])
@pytest.mark.parametrize(("a", "b", "c", "d"), [(86400, 1.7e9, -1e-13, 0), (-2, 0, 1e6, 1e7)])
def test_units_offsets_sign_and_row_order_change_nothing(fault, a, b, c, d):
    x, y, _ = faulty(fault, 2, n=200)
    order, at = np.random.default_rng(0).permutation(len(x)), np.linspace(-1, 11, 30)
    first, moved = sb.fit(x, y), pickle.loads(pickle.dumps(sb.fit(a * x[order] + b, c * y[order] + d)))
    assert moved.model == first.model and set(order[moved.downweighted]) == set(first.downweighted)
    assert_allclose(np.divide(moved.length_scale.interval(), abs(a)), first.length_scale.interval(), rtol=1e-3)
    ours, theirs = first.smoothness_bands(at=at), moved.smoothness_bands(at=a * at + b)
    assert_allclose((np.array([theirs.rough, theirs.smooth]) - d) / c, [ours.rough, ours.smooth], atol=1e-3)
    for band in ("amplitude_band", "prediction_band"):
        ours, theirs = getattr(first, band)(at=at), getattr(moved, band)(at=a * at + b)
        assert_allclose(
            np.sort((np.array([theirs.lower, theirs.upper]) - d) / c, 0), [ours.lower, ours.upper], atol=1e-3
        )


def test_a_long_record_with_correlated_noise():
    x, y, curve = faulty("autocorrelation", n=200_000)
    fit = sb.fit(x, y)
    assert fit.model == ("autocorrelation",) and claimed_optima(fit) in (2, 3)
    assert_allclose(fit.correlation_length.median, -x[1] / np.log(0.7), rtol=0.15)
    assert coverage(fit.amplitude_band(at=x[::500], level=0.99), curve[::500]) > 0.9


@pytest.mark.parametrize("design", ["correlated", "visits"])
def test_classic_sizer_is_not_fooled(design):
    flagged = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, y = np.arange(360.0), autoregressive(rng, 360, 0.7)
        if design == "visits":
            x, y = rng.random(60).repeat(6), rng.normal(size=60).repeat(6) + rng.normal(0, 0.7, 360)
        flagged.append([sb.sizer(x, y, independent=flag).sign.any(axis=1).mean() for flag in (False, True)])
    assert np.mean(flagged, axis=0)[0] < 0.06 and np.mean(flagged, axis=0)[1] > 0.3
    assert sb.sizer(x, y + 8 * x / x.max()).sign[-1].min() == 1


def test_no_check_advises_what_is_in_use():
    x, y, _ = faulty("autocorrelation")
    message = (
        fit_plain(x, y, kernel="matern32", priors=sb.Priors(length_scale=3.0)).diagnostics()["autocorrelation"].message
    )
    assert 'model="auto"' in message and "matern12" in message and "matern32" not in message


@pytest.mark.parametrize("fault", ["spread", "wild", "step"])
def test_wide_bins_give_the_answer_of_narrow_ones(fault, monkeypatch):
    rng = np.random.default_rng(1)
    x, noise = np.sort(rng.random(2500)), rng.normal(0, 0.4, 2500)
    noise *= {"spread": 0.3 * 8**x, "wild": np.where(rng.random(2500) < 0.03, 12, 1), "step": 1}[fault]
    y = np.sin(7 * x) + 3 * (x > 0.55) * (fault == "step") + noise
    quick = sb.fit(x, y)
    monkeypatch.setattr("smoothbands.posterior.choice.wide_bins.WIDE_BINS", 10_000)
    slow = sb.fit(x, y)
    band, exact = quick.amplitude_band(at=x), slow.amplitude_band(at=x)
    assert quick.model == slow.model != ()
    assert np.abs(band.upper - exact.upper).max() < 0.2 * exact.sd.max()
    if fault != "wild":
        assert len(quick._posterior.located.composite.groups.x) < {"spread": 400, "step": 500}[fault]


@pytest.mark.parametrize(("fault", "most_groups"), [("season", 900), ("stated season", 900), ("correlated", 1400)])
def test_wide_bins_serve_for_a_season_or_for_briefly_correlated_noise(fault, most_groups, monkeypatch):
    rng = np.random.default_rng(2)
    x, noise = np.linspace(0, 1, 40_000), rng.normal(0, 0.5, 40_000)
    season = np.sin(26 * np.pi * x) + np.cos(104 * np.pi * x) / 3
    y = np.sin(5 * x) + (lfilter([1], [1, -0.6], noise) if fault == "correlated" else season + noise)
    options = {"period": 1 / 13} if fault == "stated season" else {}
    quick = sb.fit(x, y, **options)
    monkeypatch.setattr("smoothbands.posterior.choice.wide_bins.WIDE_BINS", 40_000)
    slow = sb.fit(x, y, **options)
    band, exact = quick.amplitude_band(at=x[::37]), slow.amplitude_band(at=x[::37])
    assert quick.model == slow.model != ()
    assert len(quick._posterior.located.composite.groups.x) < most_groups
    assert np.max(np.abs(band.mean - exact.mean) / exact.sd) < 0.25
    assert_allclose(band.sd, exact.sd, rtol=0.15)
    assert quick.noise_sd.median == pytest.approx(slow.noise_sd.median, rel=0.01)


def test_a_fit_that_leaves_no_clue_is_what_the_search_would_keep(monkeypatch):
    skipped = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.random(200)
        y = np.sin((4 + seed) * x) + rng.normal(0, 0.4, 200)
        if suggested_parts(sb.fit(x, y, model="plain")._posterior) == []:
            skipped += 1
            with monkeypatch.context() as patch:
                patch.setattr("smoothbands.posterior.choice.best.suggested_parts", lambda plain: None)
                assert sb.fit(x, y).model == ()
    assert skipped >= 4


@pytest.mark.parametrize("n", [1000, 100_000])
def test_a_wave_suggests_no_warp_however_close_its_rows(n):
    x = (rng := np.random.default_rng(0)).random(n)
    suggested = suggested_parts(fit_plain(x, np.sin(8 * x) + rng.normal(0, 0.4, n))._posterior)
    assert "changing_smoothness" not in [part.name for part in suggested]


@pytest.mark.parametrize("period", [0.98, 1.003])
def test_nightly_rows_show_a_period_near_a_day(period):
    rng = np.random.default_rng(0)
    nights = rng.choice(2000, 80, replace=False) + rng.normal(0, 0.08, 80)
    x = np.add.outer(nights, 0.007 * np.arange(4)).ravel()
    fit = sb.fit(x, np.sin(2 * np.pi * x / period) + rng.normal(0, 0.4, 320))
    assert_allclose(fit.period.median, period, rtol=1e-3)


def test_a_steep_line_in_bins_has_no_outliers_at_its_ends():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    assert set(sb.fit(x, 5000 * x + rng.normal(size=len(x))).model) <= {"trend"}


def test_humps_are_not_tried_as_a_season(monkeypatch):
    """Their spectrum has a peak at a few cycles, and each trial costs more than the plain fit."""
    monkeypatch.setattr("smoothbands.model.parts.season.Season.apply", None)
    x = (rng := np.random.default_rng(0)).random(10_000)
    y = 2.6 * np.exp(-(((x - 0.3) / 0.13) ** 2)) + 1.6 * np.exp(-(((x - 0.72) / 0.09) ** 2))
    assert sb.fit(x, y + rng.normal(0, 0.5, len(x))).period is None


def test_a_few_sharp_cycles_are_a_season():
    x = (rng := np.random.default_rng(0)).random(300)
    fit = sb.fit(x, 2 * np.exp(3 * np.cos(2 * np.pi * 4.8 * x) - 3) + 4 * np.sin(7 * x) + rng.normal(0, 0.3, 300))
    assert fit.period.median == pytest.approx(1 / 4.8, rel=0.02)


def test_setting_rows_aside_keeps_memory_under_200_bytes_a_row():
    x = np.sort((rng := np.random.default_rng(0)).random(10**6))
    y = np.sin(8 * x) + rng.normal(0, 0.5, len(x)) * np.where(rng.random(len(x)) < 0.05, 10, 1)
    sb.fit(x[::100], y[::100])  # Compiling takes memory too.
    tracemalloc.start()
    fit, peak = sb.fit(x, y), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "outliers" in fit.model and peak < 200 * len(x)


def test_the_other_waves_of_a_long_tide_are_no_noise():
    rng, x = np.random.default_rng(0), np.arange(7000.0)
    waves = (1, 12.42), (0.35, 12), (0.3, 23.93), (0.2, 25.82), (0.2, 12.66)
    tide = sum(size * np.cos(2 * np.pi * x / period + rng.uniform(0, 6)) for size, period in waves)
    fit = sb.fit(x, tide + 0.1 * autoregressive(rng, 7000, 0.95))
    assert np.std(fit.predict() - tide) < 0.12


def test_skewed_noise_is_seldom_taken_for_a_changing_spread():
    draws = (np.random.default_rng(seed).lognormal(size=200) for seed in range(15))
    assert sum("changing_spread" in sb.fit(np.arange(200), y).model for y in draws) <= 3


def test_noise_in_proportion_to_a_peak_is_not_drawn():
    x = np.arange(50.0)
    truth = 1 + 50 * np.exp(-(((x - 25) / 6) ** 2) / 2)
    draws = [truth * np.random.default_rng(seed).normal(1, 0.25, 50) for seed in range(8)]
    ratios = [np.linalg.norm(sb.fit(x, y).predict(x) - truth) / np.linalg.norm(y - truth) for y in draws]
    assert np.mean(ratios) < 0.6
