import dense
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from simulated import autoregressive

import smoothbands as sb


def rows(n=150, ties=False, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n).round(0 if ties else 9)
    frame = pd.DataFrame({"x": x, "z": 50 + rng.normal(size=n) + 0.2 * x, "site": rng.choice(list("abc"), n)})
    frame["truth"] = np.sin(x) + 0.7 * (frame["z"] - 51) - 1.0 * (frame["site"] == "c")
    return frame.assign(y=frame["truth"] + rng.normal(0, 0.3, n))


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(
    ("kernel", "model"), [("squared_exponential", "plain"), ("matern52", "plain"), ("matern52", ["trend"])]
)
def test_against_dense_generalised_least_squares(kernel, model, ties):
    frame, priors = rows(ties=ties), sb.Priors(length_scale=1.5, signal_sd=1.0, noise_sd=0.3)
    fit = sb.fit(
        "x", "y", data=frame, covariates=["z", "site"], mean="linear", kernel=kernel, priors=priors, model=model
    )
    x, at = frame["x"].to_numpy(), np.array([1.0, 4.5])
    design = np.array([x**0, x, frame["z"], frame["site"] == "b", frame["site"] == "c"], float)

    def covariance(a, b):
        t = np.abs(a[:, None] - b) / 1.5
        own = np.exp(-(t**2) / 2) if kernel != "matern52" else (1 + 5**0.5 * t + 5 * t**2 / 3) * np.exp(-(5**0.5) * t)
        if model == "plain":
            return own
        bends = ((((v - x.min()) / np.ptp(x) - 0.5) ** 2 - 1 / 12) * 0.5 * 180**0.5 * fit._model.unit for v in (a, b))
        return own + np.outer(*bends)

    inverse = np.linalg.inv(covariance(x, x) + 0.09 * np.eye(len(x)))
    spread = np.linalg.inv(design @ inverse @ design.T)
    slopes = spread @ design @ inverse @ frame["y"].to_numpy()
    for name, slope, sd in list(
        zip(("constant", "linear", "z", "site[b]", "site[c]"), slopes, np.diag(spread) ** 0.5, strict=True)
    )[2:]:
        assert_allclose(fit.coefficients[name].interval(), slope + 1.96 * sd * np.array([-1, 1]), atol=0.01 * sd)
    means = np.array([at**0, at, *np.outer(design[2:].mean(axis=1), [1, 1])])
    curve = slopes @ means + covariance(at, x) @ inverse @ (frame["y"].to_numpy() - slopes @ design)
    assert_allclose(fit.predict(at), curve, atol=1e-4)
    assert_allclose(fit.residuals, 0.09 * inverse @ (frame["y"].to_numpy() - slopes @ design), atol=1e-4)


def test_the_means_own_coefficients_are_in_the_callers_units():
    x = np.linspace(1990, 2020, 200)
    y = 5 + 0.3 * x - 0.01 * (x - 2000) ** 2 + np.random.default_rng(0).normal(0, 0.05, 200)
    fit = sb.fit(x, y, mean="quadratic", priors=sb.Priors(signal_sd=1e-6))
    assert_allclose([d.median for d in fit.coefficients.values()], np.polyfit(x, y, 2)[::-1], rtol=1e-5)
    assert list(fit.coefficients) == ["constant", "linear", "quadratic"] and not sb.fit(x, y).coefficients


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (300, {"family": "student_t"}), (2000, {"family": "student_t"}), (300, {"yerr": 0.2, "noise": "jitter"}),
        (300, {"kernel": "spline"}), (300, {"model": ["autocorrelation", "changing_spread", "outliers"]}),
        (20_000, {"model": ["changing_spread"]}), (20_000, {}), (300, {"family": "poisson"}),
        (3000, {"family": "poisson", "model": ["trend"]}), (1500, {"family": "binomial"}),
    ],
)  # fmt: skip
def test_every_model_recovers_them(n, options):
    frame, rng = rows(n, ties=n == 300), np.random.default_rng(1)
    if options.get("family") == "poisson":
        frame["y"] = rng.poisson(np.exp(1 + frame["truth"]))
    elif options.get("family") == "binomial":
        frame["y"] = rng.logistic(size=n) < frame["truth"]
    fit = sb.fit("x", "y", data=frame, covariates=["z", "site"], **options)
    for name, truth in (("z", 0.7), ("site[b]", 0.0), ("site[c]", -1.0)):
        low, high = fit.coefficients[name].interval(0.999)
        assert low < truth < high < low + 45 / np.sqrt(n)
    assert "site[c]" in str(fit) and not [
        c for c in fit.diagnostics().fired if c.name in ("outliers", "overdispersion")
    ]
    assert abs(np.corrcoef(fit.residuals, frame["z"])[0, 1]) < 0.1 and fit.plot().lines


def test_units_order_and_the_size_of_an_effect_change_nothing():
    frame = rows(ties=True)
    frame.loc[7, "y"] += 6
    first = sb.fit("x", "y", data=frame, covariates=["z", "site"])
    other = frame.assign(y=frame["y"] + 100 * frame["z"], z=-frame["z"] / 1000).sample(frac=1, random_state=0)
    second = sb.fit("x", "y", data=pl.from_pandas(other), covariates=["site", "z"])
    assert first.downweighted.tolist() == [7] and second.model == first.model
    assert_allclose(second.length_scale.interval(), first.length_scale.interval(), rtol=1e-4)
    assert_allclose(-second.coefficients["z"].median / 1000 - 100, first.coefficients["z"].median, rtol=1e-4)


def test_missing_and_collinear_values():
    frame = rows().assign(twice=lambda f: 2 * f["z"] + 1, same=3.0, time=lambda f: 5 * f["x"], none=np.nan)
    frame.loc[3, "site"], frame.loc[4, "y"] = None, np.nan
    fit = sb.fit("x", "y", data=frame, covariates=["z", "site"])
    assert "dropped 2 rows with a missing value" in str(fit) and np.isnan(fit.predict()[3])
    assert abs(fit.predict()[4] - frame["truth"][4]) < 0.3
    for names, message in (
        (["z", "twice"], "'z' and 'twice' are collinear"), (["time"], "'x' and 'time' are collinear"),
        (["same"], "same in every"), (["none"], "missing"), (["absent"], "no column 'absent'"),
    ):  # fmt: skip
        with pytest.raises(sb.InputError, match=message):
            sb.fit("x", "y", data=frame, covariates=names)


def test_an_effect_that_grows_along_x_is_noticed():
    rng = np.random.default_rng(0)
    x, fired = np.tile(np.arange(20.0), 10), []
    for growth in [0.1] + [0.0] * 30:
        z = rng.integers(0, 2, 200)
        y = np.sin(x / 4) + z * (1 + growth * x) + rng.normal(0, 0.2 + x / 40)
        fired.append(sb.fit(x, y, covariates={"diet": z}).diagnostics()["changing_effect"].fired)
    assert fired[0] and sum(fired[1:]) <= 2


@pytest.mark.parametrize("parts", [["autocorrelation"], []])
def test_left_out_errors_are_those_of_a_refit_by_dense_algebra(parts):
    """A row's leverage includes that of its own covariates."""
    rng, x = np.random.default_rng(0), np.arange(120.0)
    z = rng.normal(size=120) * np.where(x == 50, 6, 1)
    y = np.cos(x / 20) + 2 * z + 0.36 * autoregressive(rng, 120, 0.7 if parts else 0)
    posterior = sb.fit(x, y, covariates={"z": z}, model=parts or "plain")._posterior
    model, nodes, rows = posterior.model, posterior.peak, posterior.model.series.x
    terms = posterior.terms(nodes, rows)
    independent, correlated = model.noise_variances(terms, None)
    covariance = nodes["signal_sd"] ** 2 * dense.correlation(model.kernel.name, rows, rows, nodes["length_scale"][0])
    covariance += independent * np.eye(120) + correlated * np.exp(-np.abs(rows - rows[:, None]) / terms.memory)
    precision = np.linalg.inv(covariance + 1e5 * model.series.terms.T @ model.series.terms)
    assert_allclose(posterior.left_out_residuals(), precision @ model.response / precision.diagonal() ** 0.5, atol=0.01)


@pytest.mark.parametrize("model", ["plain", ["trend"]])
def test_a_difference_takes_both_curves_at_the_same_covariates(model):
    """Shifting a covariate and y together, along the same law, changes only how far its effect is carried."""
    frames = rows(seed=1), rows(seed=2).eval("z = z + 3").eval("y = y + 2.1")
    fits = [sb.fit("x", "y", data=frame, covariates=["z", "site"], model=model) for frame in frames]
    difference, at = sb.difference(*fits), [2.0, 5.0, 8.0]
    assert not len(difference.intervals()) and "covariates' means over the rows of both" in str(difference)
    band, draws = difference.amplitude_band(at=at), difference.sample(4000, at=at)
    assert np.abs(band.mean).max() < 0.25
    assert_allclose([draws.mean(axis=0), draws.std(axis=0)], [band.mean, band.sd], atol=0.008)
    assert np.all(band.sd > np.hypot(*(fit.amplitude_band(at=at).sd for fit in fits)))
