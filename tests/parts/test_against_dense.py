"""Each part, alone and with the others, against dense algebra."""

import itertools

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special
from simulated import epidemic, faulty

import smoothbands as sb
from smoothbands.data.groups import Binning
from smoothbands.evidence.composite import WITH_NOISE
from smoothbands.model.parts.waves import harmonics
from smoothbands.posterior.choice.baseline import baseline
from smoothbands.posterior.cubature.posterior import CubaturePosterior
from smoothbands.posterior.curves import Curves

PARTS = ("autocorrelation", "changing_spread", "changing_smoothness", "trend", "season")
AT = np.linspace(-0.1, 1.1, 37)


def awkward(noise=0.3, n=90):
    """With ties, a gap and a tight cluster."""
    rng = np.random.default_rng(4)
    x = np.sort(
        np.concatenate([rng.uniform(0, 4, n // 2).round(1), rng.normal(6, 1e-4, 8), rng.uniform(7, 10, n // 2)])
    )
    errors = rng.uniform(0.5, 1.5, len(x)) * noise
    return x, np.sin(x) + 0.5 * np.sin(5 * x) + errors * rng.normal(size=len(x)), errors


def columns_of(model, nodes, x):
    """Written out from the formulas in the manual."""
    blocks = {"trend": np.empty((0, len(x))), "season": np.empty((0, len(x)))}
    for part in model.parts:
        if part.name == "trend":
            t, signal = x - 0.5, nodes["signal_sd"][0]
            bend = np.where(np.abs(t) < 0.5, t**2, np.abs(t) - 0.25) - 1 / 12
            blocks["trend"] = np.array([1 + 0 * t, 12**0.5 * t, 45**0.5 * bend * signal / (signal + np.exp(-7))])
        for corner in (each for each in part.breaks if each.turn):
            beyond = x - corner.places[int(15 * special.ndtr(nodes[part.name][0, 0]))]
            blocks["trend"] = corner.turn * np.maximum([beyond, -beyond], 0)
        if part.name == "season":
            size, drift, decay = nodes["season"][:3, 0]
            t, k = (x - 0.5) * (-1 if part.mirrored else 1), np.arange(1, part.harmonics + 1)[:, None]
            sizes = 0.3 * np.exp(1.5 * size + 0.5 * drift * t) * k ** -np.exp(0.3 + 0.7 * decay)
            if part.heights:
                floor, heights = np.exp(2 * nodes["season"][3 + part.free, 0] - 2), np.array(part.heights)
                sizes *= (np.interp(x, np.linspace(0, 1, len(heights)), heights) + floor) / (heights.mean() + floor)
            angles = 2 * np.pi * k * t / part.lengths(nodes)["period"]
            blocks["season"] = np.vstack([sizes * np.cos(angles), sizes * np.sin(angles)])
            for cycles, size, *_ in part.tones:
                waves = size * np.array([np.cos(2 * np.pi * cycles * t), np.sin(2 * np.pi * cycles * t)])
                blocks["season"] = np.vstack([blocks["season"], waves, waves * t])
    return blocks


def covariances(fit, nodes, a, b):
    """Of the trend, the season and the correlated noise."""
    model, length, signal = fit._model, nodes["length_scale"][0], nodes["signal_sd"][0]
    first, second = (fit._posterior.terms(nodes, x) for x in (a, b))
    left, right = columns_of(model, nodes, a), columns_of(model, nodes, b)
    trend = signal**2 * dense.correlation(fit.kernel, first.positions[0][:, 0], second.positions[0][:, 0], length)
    share = first.correlated if model.noise in ("scaled", "known") else first.correlated / (1 + first.correlated)
    sizes = np.outer(*(np.exp(np.ravel(t.log_spread)) * np.ones(len(at)) for t, at in ((first, a), (second, b))))
    noise = share * nodes["noise_sd"] ** 2 * sizes * np.exp(-np.abs(a[:, None] - b) / first.memory)
    return trend + left["trend"].T @ right["trend"], left["season"].T @ right["season"], noise


def independent_variances(fit, nodes):
    model = fit._model
    terms = fit._posterior.terms(nodes, model.series.x)
    variance = np.ravel(nodes["noise_sd"] * np.exp(terms.log_spread)) ** 2 * np.ones(fit.n)
    if model.noise in ("scaled", "known"):
        return variance * model.errors**2 * np.mean(model.errors**-2)
    return variance / (1 + terms.correlated) + (model.errors**2 if model.noise == "jitter" else 0)


CASES = [
    *(([part], "matern52", None, 0.3) for part in PARTS),
    *((PARTS, kernel, None, 0.3) for kernel in dense.STATIONARY),
    *((PARTS, "matern52", noise, 0.3) for noise in ("scaled", "known", "jitter")),
    *((PARTS, "matern32", None, sd) for sd in (1e-3, 5.0)),
]


@pytest.mark.parametrize(("parts", "kernel", "noise", "sd"), CASES)
def test_likelihood_and_curves_at_fixed_hyperparameters(parts, kernel, noise, sd):
    x, y, errors = awkward(sd)
    period = 2 * np.pi / 5 if "season" in parts else None
    fit = sb.fit(x, y, model=parts, kernel=kernel, yerr=errors if noise else None, noise=noise, period=period)
    assert_matches_dense(fit)


def test_a_season_with_a_tone():
    x, y, _ = awkward(0.1, 200)
    fit = sb.fit(x, y + 0.5 * np.sin(17 * x), period=2 * np.pi / 5)
    assert_allclose(fit.other_periods, [2 * np.pi / 17], rtol=3e-3)
    assert_matches_dense(fit)


def test_a_season_that_follows_the_trend():
    fit = sb.fit(*epidemic(0)[:2])
    assert "with the trend" in str(fit) and "with the season" in str(fit)
    assert_matches_dense(fit)


def test_a_corner():
    x, _, _ = awkward(n=200)
    fit = sb.fit(x, np.random.default_rng(0).normal(abs(x - 8.5), 0.03), model=["changing_smoothness"])
    assert fit._model.columns == 2
    assert_matches_dense(fit)


def assert_matches_dense(fit):
    model, posterior, rows = fit._model, fit._posterior, fit._model.series.x
    block = posterior.blocks[1].nodes
    likelihoods = posterior.located.composite.log_likelihood(block)
    for lane in (0, 9):
        nodes = {name: values[..., [lane]] for name, values in block.items()}
        trend, season, correlated = covariances(fit, nodes, rows, rows)
        whole = trend + season + correlated + np.diag(independent_variances(fit, nodes))
        inverse = np.linalg.inv(whole)
        expected = np.linalg.slogdet(2 * np.pi * model.unit**2 * whole)[1] + model.response @ inverse @ model.response
        expected += posterior.floor**2 * np.sum(1 / independent_variances(fit, nodes))
        assert_allclose(likelihoods[lane], -expected / 2, atol=2e-3)
        assert_allclose(posterior.located.composite.edf(nodes), np.sum((trend + season) * inverse), rtol=2e-3)

        across, own = np.array(covariances(fit, nodes, AT, rows)), np.array(covariances(fit, nodes, AT, AT))
        for part, terms in {None: [0, 1], "trend": [0], "season": [1], WITH_NOISE: [0, 1, 2]}.items():
            cross, latent = across[terms].sum(axis=0), posterior.condition(block, AT, part)
            assert_allclose(latent.mean(0)[:, lane], cross @ inverse @ model.response, atol=1e-4)
            sds = np.sqrt(np.diag(own[terms].sum(axis=0) - cross @ linalg.solve(whole, cross.T, assume_a="pos")))
            approximate = part == WITH_NOISE and fit.kernel == "squared_exponential"
            assert_allclose(np.sqrt(latent.variance(0)[:, lane]), sds, rtol=0.15 if approximate else 1e-3, atol=1e-6)


def test_left_out_residuals_are_those_of_leaving_each_row_out():
    x, y, _ = awkward()
    fit = sb.fit(x, y, model=PARTS[:4])
    nodes, rows = fit._posterior.peak, fit._model.series.x
    inverse = np.linalg.inv(sum(covariances(fit, nodes, rows, rows)) + np.diag(independent_variances(fit, nodes)))
    assert_allclose(fit.diagnostics().residuals, inverse @ fit._model.response / np.sqrt(np.diag(inverse)), atol=1e-5)


@pytest.mark.parametrize(("kernel", "mean"), [("spline", "median"), ("matern32", "quadratic"), ("matern52", [np.cos])])
def test_the_two_integrators_agree_where_both_apply(kernel, mean):
    x, y, _ = faulty("none", n=150)
    plain = sb.fit(x, y, kernel=kernel, mean=mean, model="plain")
    other = sb.Fit(Curves(CubaturePosterior(baseline(plain._model, plain._posterior, Binning(150)))))
    assert_allclose(other.log_evidence, plain.log_evidence, atol=0.05)
    for name in ("length_scale", "noise_sd", "edf"):
        assert_allclose(getattr(other, name).interval(0.9), getattr(plain, name).interval(0.9), rtol=0.06)
    ours, theirs = (fit.amplitude_band(at=10 * AT) for fit in (other, plain))
    assert np.max(np.abs(ours.mean - theirs.mean) / theirs.sd) < 0.05
    assert_allclose(ours.sd, theirs.sd, rtol=0.04)


def test_the_posterior_with_correlated_noise_is_that_of_a_dense_grid():
    x, y, _ = faulty("autocorrelation", n=70)
    fit = sb.fit(x, y, model=["autocorrelation"], priors=sb.Priors(signal_sd=1.5))
    t, gap, span = np.abs(x[:, None] - x), x[1] - x[0], np.ptp(x)
    lengths, noises = np.geomspace(0.3, 100, 30), np.geomspace(0.15, 4, 100)
    scores, logs = np.linspace(-3, 3.6, 20), []
    for length, memory_score, share_score in itertools.product(lengths, scores, scores):
        memory = 1 / (np.exp(-0.5 - 2 * memory_score) / gap + 2 / length + 1 / (0.3 * span))
        share = special.expit(1.6 * np.sinh(0.3 * share_score) / 0.3)
        root = np.linalg.inv(np.linalg.cholesky(share * np.exp(-t / memory) + (1 - share) * np.eye(len(x))))
        values, vectors = np.linalg.eigh(root @ dense.correlation("matern52", x, x, length) @ root.T)
        pivots, squares = (
            noises[:, None] ** 2 + 1.5**2 * np.maximum(values, 0),
            (vectors.T @ root @ (y - np.median(y))) ** 2,
        )
        prior = dense.half_cauchy(span / 4)(length) + np.log(length) - 6 / (1 + (length / (0.07 * span)) ** 3)
        prior += (
            dense.half_cauchy(dense.noise_scale(x, y))(noises) + np.log(noises) - (memory_score**2 + share_score**2) / 2
        )
        logs.append(prior + np.log(np.diag(root)).sum() - np.sum(np.log(pivots) + squares / pivots, axis=1) / 2)
    masses = special.softmax(np.reshape(logs, (len(lengths), -1, len(noises))))
    assert_allclose(
        fit.length_scale.quantile(dense.LEVELS), dense._quantiles(np.log(lengths), masses.sum((1, 2))), rtol=0.05
    )
    assert_allclose(
        fit.noise_sd.quantile(dense.LEVELS), dense._quantiles(np.log(noises), masses.sum((0, 1))), rtol=0.05
    )


@pytest.mark.parametrize("options", [{"model": PARTS, "period": 0.7}, {"cyclic": (0, 10), "model": PARTS[:3]}])
def test_derivatives_are_those_of_the_curve(options):
    x, y, _ = faulty("changing_spread" if "cyclic" in options else "all", n=200)
    fit, at, step = sb.fit(x, y, **options), np.linspace(-1, 11, 41) + 0.013, 1e-5
    for derivative, part in itertools.product((1, 2), (None, "trend")):
        after, before = (
            fit.amplitude_band(at=at + k, derivative=derivative - 1, part=part).mean for k in (step, -step)
        )
        band = fit.amplitude_band(at=at, derivative=derivative, part=part)
        assert_allclose(band.mean, (after - before) / (2 * step), atol=1e-3 * np.abs(band.mean).max())
        draws = fit.sample(12_000, at=at, derivative=derivative, part=part)
        assert_allclose(draws.std(axis=0), band.sd, rtol=0.15)


def test_the_warp_is_the_integral_of_its_slope():
    fit = sb.fit(*faulty("changing_smoothness")[:2])
    x = np.linspace(-0.2, 1.2, 200_001)
    warp, slope = (v[:, 0] for v in fit._posterior.terms(fit._posterior.peak, x, 1).positions)
    assert slope.min() > 0 and slope.max() > 20 * slope.min()
    assert_allclose(warp - warp[0], integrate.cumulative_trapezoid(slope, x, initial=0), atol=1e-5)


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern52"])
def test_a_cycle_has_the_kernel_wrapped_round(kernel):
    x, y, _ = faulty("none", n=100)
    priors = sb.Priors(length_scale=1.5, signal_sd=1.2, noise_sd=0.4)
    fit, at = sb.fit(x, y, cyclic=(0, 10), kernel=kernel, priors=priors), 10 * AT

    def wrapped(a, b):
        return 1.2**2 * sum(dense.correlation(kernel, a, b + 10 * k, 1.5) for k in range(-4, 5))

    weights = np.linalg.solve(wrapped(x, x) + 0.4**2 * np.eye(len(x)), y - np.median(y))
    assert_allclose(fit.amplitude_band(at=at).mean, np.median(y) + wrapped(at, x) @ weights, atol=2e-3)


def test_harmonics():
    rng = np.random.default_rng(0)
    turns, envelope, sizes = rng.uniform(-1e3, 1e3, (70, 5)), rng.random((70, 5)), rng.random((6, 5))
    blurs, rates = 1e-3 * np.maximum(rng.normal(size=70), 0), 2 * np.pi * np.arange(1, 7)[:, None, None]
    waves = envelope * sizes[:, None] * np.exp(1j * rates * turns - rates**2 * blurs[:, None] / 2)
    found = harmonics(turns, np.log(envelope), sizes, blurs).swapaxes(0, 1)
    assert_allclose(found, np.concatenate([waves.real, waves.imag]), atol=1e-10)


@pytest.mark.parametrize("fault", ["autocorrelation", "changing_spread", "changing_smoothness", "season"])
def test_bins_give_nearly_what_every_row_does(fault, monkeypatch):
    x, y, _ = faulty(fault, n=8000)
    monkeypatch.setattr("smoothbands.posterior.choice.long_records._SHORT_BINS", 0)
    binned = sb.fit(x, y, model=[fault])
    monkeypatch.setattr("smoothbands.posterior.choice.baseline.NARROW_BINS", 8000)
    monkeypatch.setattr("smoothbands.posterior.choice.wide_bins.WIDE_BINS", 8000)
    whole = sb.fit(x, y, model=[fault])
    if fault == "changing_smoothness":
        # This warp has two modes that tie, with its step at one knot or the next. The rows must judge the same one.
        same = binned._posterior.located.repooled(Binning(8000), afresh=False)
        assert same.modes[0].height > whole._posterior.located.modes[0].height - 0.2
        whole = sb.Fit(Curves(CubaturePosterior(same)))
        # At the burst's onset a few nodes make most of the sd, so another sample of them would hide the bins' effect.
        whole._posterior.blocks = binned._posterior.blocks
    assert binned._posterior.located.composite.groups.binned and not whole._posterior.located.composite.groups.binned
    ours, theirs = (fit.amplitude_band(at=x[::50]) for fit in (binned, whole))
    assert np.max(np.abs(ours.mean - theirs.mean) / theirs.sd) < 0.25
    assert_allclose(ours.sd, theirs.sd, rtol=0.15)


def test_the_length_under_a_warp_is_that_of_a_markov_chain():
    rng = np.random.default_rng(3)
    x = np.sort(rng.random(80))
    fit = sb.fit(x, rng.normal(np.sin(9 * x**3), 0.3), model=["changing_smoothness"])
    density = fit._posterior.located.density
    points = density.points(fit._posterior.random(128, rng))
    heights, lengths = density(points), []
    for _ in range(1500):  # Differential evolution, over every parameter.
        trials = points + rng.uniform(0.1, 0.7, 128) * np.subtract(*(points[:, rng.permutation(128)] for _ in "ab"))
        moved = np.log(rng.random(128)) < (new := density(trials)) - heights
        points, heights = np.where(moved, trials, points), np.where(moved, new, heights)
        lengths.append(density.nodes(points)["length_scale"] * np.ptp(x))
    below = [np.mean(np.array(lengths[300:]) < end) for end in fit.length_scale.interval()]
    assert_allclose(below, [0.025, 0.975], atol=0.01)
