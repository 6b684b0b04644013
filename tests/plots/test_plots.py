import io
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib import font_manager
from numpy.testing import assert_allclose

import smoothbands as sb
from smoothbands.plots.panels import draw_panels

AWKWARD = {"x": "$x_1$ \\frac{ </script><b>", "y": "<script>window.hacked=1</script> &amp; ${y}"}


def labelled(ax):
    return {line.get_label().split(" (")[0]: line for line in ax.lines}


def test_the_two_curves(wave_fit):
    ax, bands = plt.subplots()[1], wave_fit.smoothness_bands()
    assert wave_fit.plot(ax, amplitude=False) is ax and not ax.collections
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
    (bars,) = sb.fit(*wave, yerr=0.2).plot(amplitude=False).collections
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


def test_invert_y(wave_fit):
    assert wave_fit.plot(invert_y=True).yaxis_inverted() and not wave_fit.plot().yaxis_inverted()


def test_the_default_has_a_band_and_can_reach_past_the_data(wave_fit):
    assert [band.get_label() for band in wave_fit.plot().collections] == ["95% pointwise band"]
    ax = wave_fit.plot(between=(5, 14), prediction=True)
    assert_allclose([ax.get_xlim(), labelled(ax)["rough"].get_xdata()[[0, -1]]], [(5, 14)] * 2)
    outer, inner = (np.ptp(band.get_paths()[0].vertices[:, 1]) for band in ax.collections)
    assert outer > inner


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_legend_stays_clear_of_titles_neighbours_and_data(wave_fit, layout):
    figure, axes = plt.subplots(2, 3, figsize=(11, 7), layout=layout)
    for k, ax in enumerate(axes.flat):
        wave_fit.plot(ax, amplitude=k % 2 == 0 or None).set_title("A title")
    axes[0, 1].invert_yaxis()
    figure.draw_without_rendering()
    for ax in axes.flat:
        box = ax.get_legend().get_window_extent()
        assert ax.bbox.padded(1).count_contains(box.corners()) == 4
        assert not box.count_contains(ax.transData.transform(labelled(ax)["data"].get_xydata()))


def test_two_fits_on_one_axes_differ(wave, wave_fit):
    ax = sb.fit(wave[0], -wave[1]).plot(wave_fit.plot(color="red", label="_$a$"), color="green", label="b")
    assert {line.get_color() for line in ax.lines} == {"red", "green"}
    assert [text.get_text().split(":")[0].strip("\u200b") for text in ax.get_legend().texts] == [
        "_$a$",
        "_$a$",
        "b",
        "b",
    ]


def test_words_agree_with_the_eye():
    x = np.arange(60.0)
    fading = sb.fit(x, 8 + x / 10 + np.random.default_rng(0).normal(0, 0.1, 60))
    assert "credibly increasing" in labelled(fading.plot(amplitude=True))
    assert [name for name in labelled(fading.plot(amplitude=True, invert_y=True)) if "cred" in name] == [
        "credibly falling"
    ]


def test_the_overview_has_a_panel_for_each_part_in_use(wave, wave_fit):
    fit = sb.fit(*wave, model=["changing_spread", "changing_smoothness"], period=3)
    titles = [ax.get_title("left") for ax in fit.plot_parts().axes]
    assert titles == ["The curve", "The trend", "The season", "The local length-scale", "The noise", "One cycle"]
    assert len(wave_fit.plot_parts().axes) == 1


@pytest.mark.parametrize(("shift", "shared"), [(1, True), (100, False)])
def test_panels_share_y_when_each_still_fills_it(wave, wave_fit, shift, shared):
    draw_panels(figure := plt.figure(), [("a", wave_fit.plot), ("b", sb.fit(wave[0], wave[1] + shift).plot)], True)
    assert (figure.axes[0].get_ylim() == figure.axes[1].get_ylim()) == shared
    assert figure.axes[0].get_ylim()[0] < wave[1].min() and figure.axes[1].get_ylim()[1] > wave[1].max() + shift


def test_letters_come_from_an_installed_font_or_are_missed_once(wave, monkeypatch):
    fonts = [str(path) for path in Path(matplotlib.get_data_path(), "fonts", "ttf").glob("STIXGeneral.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: fonts)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for label in ("\N{SCRIPT SMALL G}\N{CIRCLED LATIN CAPITAL LETTER A}", "\U00030000\U00030001", "\U00030002"):
            ax = sb.fit("x", label, data={"x": wave[0], label: wave[1]}).plot()
            ax.figure.savefig(io.BytesIO())
            assert len(caught) == (label >= "\U00030000")


def test_many_cycles_are_folded_and_do_not_hide_the_data():
    rng = np.random.default_rng(0)
    x = np.append(0, rng.uniform(0, 300, 200))
    y = np.sin(2 * np.pi * x / 0.61) + np.sin(2 * np.pi * x / 0.46) / 2 + rng.normal(0, 0.05, len(x))
    whole, _, folded = sb.fit(x, y).plot_parts().axes
    assert [line.get_alpha() < 0.2 for line in whole.lines] == [False, True, True]
    assert folded.get_xlabel().startswith("phase, in cycles of 0.61")
    for phases, values in (line.get_data() for line in folded.lines):
        assert np.std(values - np.sin(2 * np.pi * phases)) < 0.06


def test_a_named_fit_of_many_cycles_is_in_the_legend():
    x = np.arange(3000.0)
    fit = sb.fit(x, np.random.default_rng(0).normal(np.sin(x), 0.2))
    assert [text.get_text().split(" (")[0] for text in fit.plot(label="star").get_legend().get_texts()] == [
        "star: rough",
        "star: smooth",
    ]
