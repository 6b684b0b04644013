"""Whether the default adds the right parts, and whether their integration agrees with MCMC."""

import numpy as np
from scipy.signal import lfilter

import smoothbands as sb
from benchmarks.common import columns, simulate, table
from smoothbands.questions.smoothness import supported_optima


def autoregressive(rng, n, coefficient):
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], rng.normal(size=n + 500))[500:]


def plain_data(rng):
    n, length, noise = rng.choice([40, 100, 300, 800]), *np.exp(rng.uniform(np.log([0.02, 0.05]), np.log([0.6, 1.5])))
    x = rng.random(n)
    covariance = np.exp(-(((x - x[:, None]) / length) ** 2) / 2) + noise**2 * np.eye(n)
    return bool(sb.fit(x, np.linalg.cholesky(covariance) @ rng.normal(size=n)).model)


def no_season(rng):
    n = rng.choice([60, 150, 400, 1000])
    x, noise = np.arange(n), autoregressive(rng, n, rng.choice([-0.3, 0, 0.5, 0.8, 0.95, 0.99]))
    return sb.fit(x, rng.integers(3) * np.sin(5 * x / n) + noise).period is not None


def strong_correlation(rng):
    x = np.arange(720)
    curve = rng.uniform(1, 2) * np.sin(2 * np.pi * (rng.uniform(1, 3) * x / 720 + rng.random()))
    fit = sb.fit(x, curve + autoregressive(rng, 720, 0.8))
    band, optima = fit.amplitude_band(at=x), np.count_nonzero(np.diff(np.sign(np.diff(curve))))
    return np.mean((band.lower < curve) & (curve < band.upper)), supported_optima(
        fit._curves, fit.smoothness_bands()
    ) <= optima


def fooled_sizer(rng):
    x, y = np.arange(400), autoregressive(rng, 400, 0.6)
    return [sb.sizer(x, y, independent=flag).sign.any(axis=1).mean() for flag in (False, True)]


def choices():
    yield "data from the plain model get a part", 1000, simulate(plain_data, 1000).mean()
    yield "data without a season get one", 1000, simulate(no_season, 1000).mean()
    covered, holds = simulate(strong_correlation, 200).mean(axis=0)
    yield "AR(1) of 0.8, 720 rows: the 95% band covers", 200, covered
    yield 'the same: the summary\'s "at least" holds', 200, holds
    default, independent = simulate(fooled_sizer, 200).mean(axis=0)
    yield "AR(1) of 0.6, no curve: SiZer rows flagged", 200, default
    yield "the same with `independent=True`", 200, independent


def sampled_lengths(fit, walkers=128, steps=12_000):
    """Differential-evolution Metropolis on every parameter, shapes included. It shares only the density."""
    rng, posterior = np.random.default_rng(0), fit._posterior
    density = posterior.located.density
    points = density.points(posterior.random(walkers, rng))
    heights, kept, half = density(points), [], walkers // 2
    for step in range(steps):
        for moving, others in ((slice(half), points[:, half:]), (slice(half, None), points[:, :half])):
            gaps = others[:, rng.permutation(half)] - others[:, rng.permutation(half)]
            trials = points[:, moving] + gaps * rng.uniform(0.3, 2, half) / np.sqrt(len(points))
            new = density(trials)
            accepted = np.log(rng.random(half)) < new - heights[moving]
            points[:, moving][:, accepted], heights[moving][accepted] = trials[:, accepted], new[accepted]
        if step > steps / 4 and step % 10 == 0:
            kept.append(density.nodes(points)["length_scale"])
    return np.concatenate(kept) * fit._curves.axis.span


def against_mcmc():
    for name in ("nile", "global_temperature", "age_income", "agn_digitised", "lidar", "mcycle"):
        fit = sb.fit(*columns(name))
        ours, theirs = np.array(fit.length_scale.interval()), np.quantile(sampled_lengths(fit), (0.025, 0.975))
        ends = (f"{low:.3g} to {high:.3g}" for low, high in (ours, theirs))
        yield name, ", ".join(fit.model), *ends, f"{np.abs(ours / theirs - 1).max():.0%}"


def run():
    table(
        "The choice of parts",
        ("", "sets", "share"),
        ((what, f"{sets:,}", f"{share:.1%}") for what, sets, share in choices()),
    )
    table(
        "Models with parts against MCMC",
        ("data", "parts", "length interval", "by MCMC", "worse end off by"),
        against_mcmc(),
    )
