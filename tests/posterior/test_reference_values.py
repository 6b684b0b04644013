"""Against values computed apart from this package, on real data."""

import json
from pathlib import Path

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from shorthand import fit_plain
from statsmodels import datasets

import smoothbands as sb


def squared(names):
    return sb.Priors(**dict.fromkeys(names, sb.HalfCauchy(squared=True)))


@pytest.mark.parametrize("number", range(21))
def test_dense_quadrature(number, shared):
    reference = json.loads(shared("reference/quadrature.json").read_text())
    case = reference["cases"][number]
    table = sb.read_table(shared(f"data/clean/{case['file']}"))
    options = {name: case[name] for name in ("kernel", "yerr") if name in case}
    priors = "paper" if case.get("squared") == ["signal_sd", "noise_sd"] else squared(case.get("squared", ()))
    fit = fit_plain(case["x"], case["y"], data=table, priors=priors, **options)
    assert_matches(fit, case, reference["levels"], np.std(table[case["y"]]))


@pytest.mark.parametrize("name", ["nile", "sunspots"])
def test_dense_quadrature_on_data_that_come_with_statsmodels(name):
    reference = json.loads(Path(__file__).with_name("quadrature.json").read_text())
    x, y = getattr(datasets, name).load_pandas().data.to_numpy().T
    assert_matches(fit_plain(x, y), reference[name], reference["levels"], y.std())


def assert_matches(fit, case, levels, sd):
    for name in {"length_scale", "signal_sd", "noise_sd", "noise_factor"} & set(case):
        assert_allclose(getattr(fit, name).quantile(levels), case[name], rtol=0.002)
    if "at" in case:
        bands = fit.smoothness_bands(at=case["at"])
        assert_allclose([bands.rough, bands.smooth], [case["rough"], case["smooth"]], atol=0.002 * sd, rtol=0)


@pytest.mark.parametrize("number", range(4))
def test_stan(number, shared, real):
    reference = json.loads(shared("reference/stan.json").read_text())
    case = reference["cases"][number]
    x, y = real(case["file"].removesuffix(".csv"))
    fit = fit_plain(x, y if case["y_transform"] == "none" else (y - 0.7) * 100, priors=squared(case["squared"]))
    errors = (fit.length_scale.quantile(reference["levels"]) - case["length_scale"]) / case["length_scale_mcse"]
    assert np.abs(errors).max() < 3


def test_the_papers_figure_3(real):
    fit = fit_plain(*real("agn_digitised"), priors=squared(["length_scale", "signal_sd", "noise_sd"]))
    bands = fit.smoothness_bands()
    assert np.round(fit.length_scale.interval(), 1).tolist() == [27.5, 115.7]
    assert (len(bands.rough_optima), len(bands.smooth_optima)) == (35, 12)


def test_all_three_modes_of_the_light_curve(real):
    fit = fit_plain(*real("agn_digitised"))
    assert_allclose(fit.length_scale.modes, [50, 120, 420], rtol=0.05)
    assert "3 distinct length-scales" in str(fit)


def test_the_fine_mode_of_the_kepler_curve(shared):
    fit = fit_plain("time", "flux", data=sb.read_table(shared("data/large/kepler_kic10666592.csv")))
    assert_allclose(fit.length_scale.median, 0.0146, rtol=0.02)


@pytest.mark.parametrize("number", [120, 377])
def test_survey_curves(number, shared):
    table = sb.read_table(shared("data/large/crts_transients.csv"))
    ids = table.labels("id")
    x, y = (table[name][ids == np.unique(ids)[number]] for name in ("mjd", "mag"))
    fit = fit_plain(x, y)
    # A coarse dense scan of all lengths says where the mass is, and a fine one gives the quantiles.
    options = {"noises": (0.005, 1.5), "step": 0.025}
    rough = dense.posterior(x, y, lengths=(1e-7, 1e4), length_step=0.3, **options).length_scale[[0, -1]] / np.ptp(x)
    reach = min(max(rough[1] / rough[0], 1.5) ** 1.5, 3e3)
    lengths = rough * [reach**-2, reach]
    expected = dense.posterior(
        x, y, lengths=lengths, length_step=min(np.log(lengths[1] / lengths[0]) / 90, 0.1), **options
    )
    for name, values in zip(("length_scale", "signal_sd", "noise_sd"), expected, strict=False):
        assert_allclose(getattr(fit, name).quantile(dense.LEVELS), values, rtol=0.005)


def test_fossil_dips_and_band(real):
    """From 60,000 dense posterior draws."""
    fit = fit_plain(*real("fossil"))
    probabilities = [fit.dip(between=(95, 102), prominence=size).probability for size in (1e-5, 2.5e-5, 5e-5)]
    assert_allclose(probabilities, [0.84, 0.53, 0.12], atol=0.02)
    deep = fit.dip(between=(108, 121), prominence=2.5e-5)
    assert deep.probability > 0.99
    assert_allclose(deep.location.quantile([0.025, 0.5, 0.975]), [113.6, 114.4, 115.3], atol=0.15)
    band = fit.amplitude_band(at=[92, 98, 105, 114, 122])
    expected = np.array([
        [354.2, 408.5, 443.5, 235.3, 466.5], [324.6, 376.9, 428.8, 218.7, 451.7], [383.4, 438.0, 458.1, 253.3, 481.3],
    ])  # fmt: skip
    errors = (np.array([band.mean, band.lower, band.upper]) - 0.707) * 1e6 - expected
    assert np.abs(errors / (expected[2] - expected[1])).max() < 0.02


def test_the_papers_figure_2(real):
    x, y = real("agn_digitised")
    fit, at = fit_plain(x, y), np.linspace(x.min(), x.max(), 3000)
    band = fit.amplitude_band(at=at, simultaneous=True)

    def check(values):
        return fit.check_curve(lambda t: np.interp(t, at, values))

    wiggle, high, mean = check(band.mean + 0.1 * np.sin(at / 4)), check(band.upper - 0.05), check(band.mean)
    assert wiggle.inside_band and wiggle.roughness_pvalue < 0.01
    assert high.inside_band and high.fit_pvalue < 0.01
    assert mean.inside_band and min(mean.fit_pvalue, mean.roughness_pvalue) > 0.05
