"""The non-Gaussian families against MCMC on the same models."""

import numpy as np
from scipy import special

import smoothbands as sb
from benchmarks.common import columns, fit_plain, stan_model, table
from smoothbands.model.families import FAMILIES

SAMPLING = {
    "chains": 2,
    "parallel_chains": 1,
    "iter_warmup": 400,
    "iter_sampling": 2500,
    "seed": 1,
    "show_progress": False,
}


def student_t(name, wild=0):
    x, y = columns(name)
    y = y + wild * y.std() * (np.arange(len(y)) % 20 == 7)
    fit, at = fit_plain(x, y, family="student_t"), np.linspace(x.min(), x.max(), 21)
    scaled = FAMILIES["student_t"].for_scales(fit._model.series)
    unit, centre = scaled.sd, np.median(y)
    scales = [np.ptp(x) / 4, 1, scaled.roughness / unit]
    data = {"n": len(x), "m": len(at), "x": x, "at": at, "y": (y - centre) / unit, "scales": scales}
    data["shortest"] = np.median(np.diff(np.unique(x)))
    run = stan_model("student_t").sample(data, inits={"length_scale": np.ptp(x) / 10}, **SAMPLING)
    return fit, at, run, centre + unit * run.stan_variable("curve")


def counts(name, family, **sampling):
    x, y = columns(name)
    at, group = np.unique(x, return_inverse=True)
    link = np.log(y.mean()) if family == "poisson" else np.log(y.mean() / (1 - y.mean()))
    data = {
        "family": 1 + (family == "binomial"),
        "y": np.bincount(group, y),
        "sizes": np.bincount(group),
        "level": link,
    }
    return fit_plain(x, y, family=family), at, *_latent(at, np.ptp(x), np.median(np.diff(at)), data, **sampling)


def rare_events(rows=50_000, bins=51):
    """We are given every row, and Stan their sums in bins."""
    rng, at = np.random.default_rng(0), np.linspace(0, 1, bins)
    x = rng.random(rows)
    y = rng.random(rows) < 0.02 * np.exp(-(((x - 0.5) / 0.03) ** 2) / 2) + 1e-5
    group = np.rint(x * (bins - 1)).astype(int)
    data = {"family": 2, "y": np.bincount(group, y), "sizes": np.bincount(group), "level": special.logit(y.mean())}
    return fit_plain(x, y), at, *_latent(at, 1.0, at[1], data, iter_sampling=1000)


def density(name):
    (values,) = columns(name, "velocity")
    fit = sb.density(values)
    y, edges = np.histogram(values, fit.bins, fit.bounds)
    at, data = (edges[1:] + edges[:-1]) / 2, {"family": 3, "y": y, "sizes": 0 * y, "level": 0.0}
    return fit, at, *_latent(at, np.ptp(edges), edges[1] - edges[0], data)


def _latent(x, span, shortest, data, **sampling):
    data |= {"n": len(x), "x": x, "scale": span / 4, "shortest": shortest}
    data |= {name: data[name].astype(int) for name in ("y", "sizes")}
    run = stan_model("counts").sample(
        data, inits={"length_scale": span / 12, "signal_sd": 1, "shocks": 0 * x}, **SAMPLING | sampling
    )
    return run, run.stan_variable("curve")


def rows():
    for label, case in {
        "Student-t, nile": lambda: student_t("nile"),
        "Student-t, fossil with 5% wild points": lambda: student_t("fossil", wild=3),
        "Poisson, coal_disasters": lambda: counts("coal_disasters", "poisson", iter_sampling=9500),  # a long upper tail
        "binomial, bpd": lambda: counts("bpd", "binomial"),
        "binomial, rare events in 50,000 rows": rare_events,
        "density, galaxies": lambda: density("galaxies"),
    }.items():
        fit, at, run, curves = case()
        ours, theirs = (
            np.array(fit.length_scale.interval()),
            np.quantile(run.stan_variable("length_scale"), (0.025, 0.975)),
        )
        widths = np.diff(np.quantile(curves, (0.025, 0.975), axis=0), axis=0)[0]
        gap = np.max(np.abs(fit.amplitude_band(at=at).mean - curves.mean(axis=0)) / widths)
        size = run.summary().loc["length_scale", "ESS_tail"]
        ends = ["{:.4g} to {:.4g}".format(*pair) for pair in (ours, theirs)]
        yield label, *ends, f"{np.abs(ours / theirs - 1).max():.1%}", f"{gap:.3f}", f"{size:.0f}"


def run():
    header = (
        "case",
        "length interval",
        "Stan's",
        "worse end off by",
        "mean curve off by, in band widths",
        "Stan's tail ESS",
    )
    table("Against Stan", header, rows())
