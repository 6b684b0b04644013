import io
import os
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import smoothbands as sb

AWKWARD = {"x": "$x_1$ \\frac{ </script><b>", "y": "<script>window.hacked=1</script> &amp; ${y}"}


def labelled(ax):
    return {line.get_label().split(" (")[0]: line for line in ax.lines}


def test_the_two_curves(wave_fit):
    ax, bands = plt.subplots()[1], wave_fit.smoothness_bands()
    assert wave_fit.plot(ax) is ax and not ax.collections
    lines = labelled(ax)
    assert (lines["rough"].get_linestyle(), lines["smooth"].get_linestyle()) == ("-", "--")
    assert_allclose(lines["rough"].get_xydata().T, [bands.x, bands.rough])
    assert_allclose(lines["smooth"].get_ydata(), bands.smooth)
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.get_legend().texts)) == ("x", "y", 3)


def test_both_uncertainties_and_the_slope(wave_fit):
    slopes = wave_fit.slope_intervals()
    for ax in (wave_fit.plot(amplitude=True), wave_fit.plot_slope()):
        assert_allclose(
            labelled(ax)["credibly decreasing"].get_xdata()[0], slopes.start[slopes.direction == "decreasing"][0]
        )
        assert len(ax.collections) == 1


def test_posterior_over_prior(wave, wave_fit):
    lines = labelled(wave_fit.plot_length_scale())
    lengths, posterior = lines["posterior"].get_data()
    assert_allclose(np.trapezoid(posterior, np.log(lengths)), 1, atol=0.005)
    shares = lengths / (np.ptp(wave[0]) / 4)
    assert_allclose(lines["prior"].get_ydata(), 2 / np.pi * shares / (1 + shares**2), rtol=1e-4)


def test_error_bars_diagnostics_and_the_map(wave, wave_fit):
    (bars,) = sb.fit(*wave, yerr=0.2).plot().collections
    assert_allclose([np.ptp(segment[:, 1]) for segment in bars.get_segments()], 0.4)
    assert_allclose(wave_fit.plot_diagnostics().lines[1].get_ydata(), wave_fit.diagnostics().residuals)
    result = sb.sizer(*wave)
    ax = result.plot(fit=wave_fit)
    assert_allclose([line.get_ydata()[0] for line in ax.lines], result.credible_bandwidths(wave_fit))
    assert len(ax.figure.axes) == 2 and len(ax.get_legend().texts) == 5


def test_names_stay_text(wave):
    fit = sb.fit(*AWKWARD.values(), data=dict(zip(AWKWARD.values(), wave, strict=True)))
    for ax in (fit.plot(), fit.plot_slope(), fit.plot_length_scale(), fit.plot_diagnostics()):
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(picture := io.StringIO(), format="svg")
        assert "$x_1$ \\frac{" in picture.getvalue()
    assert "<script>" not in fit._repr_html_() and "data:image/png" in fit._repr_html_()


@pytest.fixture(scope="module")
def million():
    rng = np.random.default_rng(0)
    x = rng.random(1_000_000)
    return sb.fit(np.datetime64("2020-01-01") + (x * 1e14).astype("m8[us]"), np.sin(9 * x) + rng.normal(0, 0.3, len(x)))


def test_a_million_points_make_a_small_picture(million):
    ax = million.plot()
    ax.figure.savefig(picture := io.StringIO(), format="svg")
    assert ax.images[0].get_array().sum() == 1_000_000 and len(picture.getvalue()) < 1e6


@pytest.fixture(scope="module")
def browser():
    programs = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not all(programs):
        pytest.skip("needs chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


def test_the_reports_slider(browser, wave, tmp_path):
    from selenium.webdriver import Keys

    fit = sb.fit(*AWKWARD.values(), data=dict(zip(AWKWARD.values(), wave, strict=True)))
    fit.report(path := tmp_path / "report.html")
    browser.get(path.as_uri())
    bands = fit.smoothness_bands()
    for keys, text, curve in (
        ((Keys.HOME, Keys.RIGHT), "2.5% quantile", bands.rough),
        ((Keys.END, Keys.LEFT), "97.5% quantile", bands.smooth),
    ):
        browser.find_element("id", "slider").send_keys(*keys)
        position = browser.find_element("id", "position").text
        assert position.startswith(text) and position.endswith("3 optima")
        assert_allclose(browser.execute_script("return document.getElementById('curve').data[3].y"), curve, atol=1e-5)
    assert browser.find_element("css selector", "#curve .ytitle").get_attribute("textContent") == AWKWARD["y"]
    assert AWKWARD["x"] in browser.find_element("tag name", "h1").text
    assert browser.execute_script("return [window.hacked, performance.getEntriesByType('resource').length]") == [
        None,
        0,
    ]
    assert not browser.get_log("browser")


def test_the_report_of_a_million_points(browser, million, tmp_path):
    million.report(path := tmp_path / "report.html")
    browser.get(path.as_uri())
    assert path.stat().st_size < 8e6 and "50% quantile" in browser.find_element("id", "position").text
    assert "2021" in browser.find_element("css selector", "#curve .xaxislayer-above").get_attribute("textContent")
    assert not browser.get_log("browser")


def test_invert_y(wave_fit):
    assert wave_fit.plot(invert_y=True).yaxis_inverted() and not wave_fit.plot().yaxis_inverted()
