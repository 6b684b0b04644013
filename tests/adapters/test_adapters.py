import arviz
import dense
import numpy as np
import pandas as pd
import plotnine as p9
import pytest
import seaborn.objects as so
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import smoothbands as sb
from smoothbands.adapters.arviz import posterior
from smoothbands.adapters.plotnine import amplitude_band, stat_smoothness
from smoothbands.adapters.seaborn import AmplitudeBand, SmoothnessBands
from smoothbands.adapters.sklearn import SmoothbandsRegressor


@pytest.fixture
def frame(wave):
    """Two groups in each of two facets. The second group is the first plus 2."""
    return pd.concat(
        [
            pd.DataFrame({"t": wave[0], "v": wave[1] + 2 * k, "group": "ab"[k], "facet": facet})
            for k in (0, 1)
            for facet in "pq"
        ]
    )


def assert_has_both_curves_for_each_group(axes, fit, styles=None):
    bands = fit.smoothness_bands()
    expected = sorted((curve + shift).tolist() for curve in (bands.rough, bands.smooth) for shift in (0, 2))
    for ax in axes:
        lines = [line for line in ax.lines if len(line.get_ydata()) == len(bands.x)]
        assert_allclose(sorted(np.asarray(line.get_ydata()).tolist() for line in lines), expected, atol=1e-6)
        assert not styles or sorted(line.get_linestyle() for line in lines) == styles


def test_seaborn(frame, wave_fit):
    plot = (
        so.Plot(frame, "t", "v", color="group")
        .facet("facet")
        .add(so.Band(), AmplitudeBand())
        .add(so.Line(), SmoothnessBands())
    )
    axes = plot.plot()._figure.axes
    assert_has_both_curves_for_each_group(axes, wave_fit)
    assert_allclose(axes[1].patches[0].get_xy()[:, 1].max(), wave_fit.amplitude_band().upper.max())


def test_seaborn_with_dates_sideways(wave, wave_fit):
    frame = pd.DataFrame({"t": pd.Timestamp("2020-01-01") + pd.to_timedelta(wave[0], "D"), "v": wave[1]})
    (ax,) = so.Plot(frame, "v", "t").add(so.Path(), SmoothnessBands(curve="rough"), orient="y").plot()._figure.axes
    assert_allclose(ax.lines[0].get_xdata(), wave_fit.smoothness_bands().rough, atol=1e-5)


def test_plotnine(frame, wave_fit):
    base = p9.ggplot(frame, p9.aes("t", "v", color="group")) + p9.facet_wrap("facet")
    assert_has_both_curves_for_each_group((base + stat_smoothness()).draw().axes, wave_fit, ["-", "-", "--", "--"])
    ax = (base + p9.geom_smooth(method=amplitude_band, level=0.8, method_args={"mean": "median"})).draw().axes[0]
    band = wave_fit.amplitude_band(level=0.8)
    assert_allclose(ax.lines[0].get_ydata(), band.mean)
    assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 1].max(), band.upper.max())


@parametrize_with_checks(
    [SmoothbandsRegressor(column=0)],
    expected_failed_checks=lambda _: {"check_regressors_train": "its target depends on a feature other than the first"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_sklearn_pipeline(wave, wave_fit):
    x, y = wave[0][:, None], wave[1]
    pipeline = make_pipeline(StandardScaler(), SmoothbandsRegressor())
    band = wave_fit.amplitude_band(at=wave[0])
    assert_allclose(pipeline.fit(x, y).predict(x, return_std=True), [band.mean, band.sd], atol=1e-6)
    assert cross_val_score(pipeline, x, y).mean() > 0.75
    with pytest.raises(sb.InputError, match="2 features"):
        SmoothbandsRegressor().fit(np.hstack([x, x]), y)


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern32"])
def test_arviz(wave, kernel):
    fit = sb.fit(*wave, kernel=kernel)
    draws = posterior(fit, draws=1000, at=[2, 12])
    data = arviz.from_dict({"posterior": draws})
    assert data.posterior["curve"].shape == (4, 1000, 2) and float(arviz.rhat(data)["length_scale"]) < 1.01
    for name in ("length_scale", "signal_sd", "noise_sd"):
        assert_allclose(
            np.quantile(draws[name], [0.1, 0.5, 0.9]), getattr(fit, name).quantile([0.1, 0.5, 0.9]), rtol=0.04
        )
    expected = dense.posterior(*wave, kernel, lengths=(0.01, 100), noises=(0.1, 1), draws=4000).draws
    logs = np.log([draws[name].ravel() for name in ("length_scale", "signal_sd")])
    assert_allclose(np.corrcoef(logs)[0, 1], np.corrcoef(np.log(expected.T))[0, 1], atol=0.04)
    # Far from the data, each curve strays as far as its own signal sd allows.
    assert np.corrcoef(np.abs(draws["curve"][..., 1].ravel() - 3), logs[1])[0, 1] > 0.05


def test_a_tiny_group_does_not_stop_plotnine():
    rows = pd.DataFrame({"x": [*range(20), 1, 2], "y": [*np.sin(np.arange(20.0)), 0, 1], "g": ["a"] * 20 + ["b"] * 2})
    figure = (p9.ggplot(rows, p9.aes("x", "y", color="g")) + p9.geom_smooth(method=amplitude_band)).draw()
    assert len(figure.axes[0].lines) == 1
