"""What the quadrature skips on large or faint data, against the same solvers asked for everything."""

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from shorthand import fit_plain

from smoothbands.evidence.interface import solver_for
from smoothbands.model.kernels import KERNELS
from smoothbands.posterior.lattice import lengths
from smoothbands.posterior.lattice.posterior import LatticePosterior
from smoothbands.posterior.lattice.ratio_and_noise import LOWEST, NODES, SPACING
from smoothbands.posterior.lattice.slices import Slice, Slicer
from smoothbands.posterior.lattice.weak_signal import extend_down
from smoothbands.solvers.interface import Points

SIGNALS = {
    "fine on a trend": lambda x: np.sin(3 * x) + 0.5 * np.sin(1500 * x),
    "two close scales": lambda x: np.sin(300 * x) + 0.1 * np.sin(800 * x),
    "two far scales": lambda x: np.sin(40 * x) + 0.06 * np.sin(2000 * x),
    "a square wave": lambda x: np.sign(np.sin(200 * x)),
}


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_sharp_peak_is_where_a_fine_scan_puts_it(signal):
    x = (rng := np.random.default_rng(0)).random(30_000)
    found = fit_plain(x, SIGNALS[signal](x) + rng.normal(0, 0.3, len(x)))._posterior
    low, high = found.marginal("length_scale").quantiles(np.array([1e-6, 1 - 1e-6]))
    coarse = np.arange(-10, 1, 0.1)
    lengths = np.union1d(coarse[(coarse < low - 0.01) | (coarse > high + 0.01)], np.linspace(low, high, 40))
    slicer, every_ratio = Slicer(found.model, found.likelihood), Slice(0, 0, None, 0, 0, 1e9, reach=(-99, 99))
    scanned = LatticePosterior(found.model, found.likelihood, slices=[slicer.at(t, (every_ratio,)) for t in lengths])
    for name in ("length_scale", "signal_sd", "noise_sd"):
        ours, theirs = (posterior.marginal(name).quantiles(np.array(dense.LEVELS)) for posterior in (found, scanned))
        assert_allclose(ours, theirs, atol=0.002)
    assert_allclose(found.log_evidence, scanned.log_evidence, atol=0.01)


@pytest.mark.parametrize("options", [{}, {"mean": "linear"}, {"kernel": "matern32"}, {"yerr": 1, "noise": "jitter"}])
@pytest.mark.parametrize("length", [1e-4, 0.01, 3.0])
def test_the_series_for_faint_signals_is_used_only_where_it_is_right(length, options):
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    if "yerr" in options:
        options = options | {"yerr": 0.5 + np.abs(x)}
    likelihood = fit_plain(x, y, **options)._posterior.likelihood
    ratios = np.exp(LOWEST - np.log(len(x)) + SPACING * np.arange(48))
    solved = np.concatenate([likelihood.terms(length, part).reshape(16, -1) for part in np.split(ratios, 3)])
    used = []
    for first in range(1, 40):
        table = np.full((NODES, solved.shape[1]), np.nan)
        table[first:48] = solved[first:]
        if extend_down(table, first, likelihood.count):
            used.append(first)
            sensitivities = np.resize([1, 1 / 2, len(x) / 2, 1], solved.shape[1])
            assert_allclose((table[:first] - solved[:first]) * sensitivities, 0, atol=5e-4)
    assert 3 in used and 39 not in used


def hidden_mode(name):
    """Data whose best length is far below a lesser mode, with a deep valley between."""
    rng, n = np.random.default_rng(1), 9000
    x, noise = rng.random(n), rng.normal(size=n)
    if name == "each night has its own offset":
        x = np.repeat(x[::3], 3)
        return x, np.sin(8 * x) + np.repeat(rng.normal(0, 0.3, n // 3), 3) + 0.1 * noise, {}
    if name == "known errors are too small":
        return x, 0.3 * np.sin(8 * x) + 0.3 * noise, {"yerr": 0.2, "noise": "known"}
    if name == "only the errors vary":
        return x, 0.1 * np.sin(8 * x) + noise, {"yerr": np.exp(rng.normal(0, 0.3, n))}
    x[:500], noise[:500] = x[500:1000] + 1e-10, noise[500:1000] + rng.normal(0, 1e-3, 500)
    return x, 0.5 * np.sin(8 * x) + noise, {}


@pytest.mark.parametrize(
    "name",
    [
        "each night has its own offset",
        "known errors are too small",
        "only the errors vary",
        "near repeats",
    ],
)
def test_a_short_scan_finds_the_mode_that_a_full_one_does(name, monkeypatch):
    x, y, options = hidden_mode(name)
    short = fit_plain(x, y, **options)
    monkeypatch.setattr(lengths, "_FULL_SCAN", 10**9)
    full = fit_plain(x, y, **options)
    assert full.length_scale.median < 1e-3
    assert_allclose(short.length_scale.interval(), full.length_scale.interval(), rtol=0.005)
    assert_allclose(short.log_evidence, full.log_evidence, atol=0.01)


def test_faint_fine_structure_that_cannot_win_is_not_chased(monkeypatch):
    x = (rng := np.random.default_rng(0)).random(60_000)
    y = np.sin(5 * x) + 0.06 * np.sin(1500 * x) + rng.normal(0, 0.3, len(x))
    short = fit_plain(x, y)
    monkeypatch.setattr(lengths, "_FULL_SCAN", 10**9)
    assert_allclose(short.length_scale.interval(), fit_plain(x, y).length_scale.interval(), rtol=0.005)
    assert -11 < short._posterior._log_lengths[0] < np.log(1 / 1500)


def test_lengths_below_every_gap_have_the_dense_likelihood():
    x, y = np.linspace(0, 1, 2500), np.random.default_rng(0).normal(size=2500)
    ratios = np.geomspace(1e-3, 1e3, 16)
    solver = solver_for(KERNELS["squared_exponential"], Points(x, np.full(len(x), 2.0), y[None]))
    for length in (1e-6, 7e-5):  # The second is just too long for the closed form.
        covariance = np.eye(len(x)) / 2 + ratios[9] * dense.correlation("squared_exponential", x, x, length)
        evidence = solver.evidence(length, ratios)
        assert_allclose(evidence.log_determinant[9], np.linalg.slogdet(2 * covariance)[1], atol=1e-4)
        assert_allclose(evidence.gram[0, 0, 9], y @ np.linalg.solve(covariance, y), rtol=1e-6)
