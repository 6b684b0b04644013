"""The report in real browsers, whose clocks are in Los Angeles."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

import smoothbands as sb

AWKWARD = {"x": "$x_1$ \\frac{ </script><b>", "y": "<script>window.hacked=1</script> &amp; ${y}"}


def start(name):
    program = shutil.which(name) or shutil.which({"chromium": "google-chrome", "firefox": "firefox-esr"}[name])
    driver = shutil.which(driver_name := {"chromium": "chromedriver", "firefox": "geckodriver"}[name])
    if not (program and driver):
        pytest.skip(f"needs {name} and {driver_name} on the PATH")
    environment = os.environ | {"TZ": "America/Los_Angeles"}
    options = webdriver.FirefoxOptions() if name == "firefox" else webdriver.ChromeOptions()
    options.binary_location = program
    options.add_argument("--headless")
    if name == "firefox":
        return webdriver.Firefox(options, webdriver.FirefoxService(driver, env=environment))
    flags = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver, env=environment))


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with start(request.param) as driver:
        driver.set_window_size(1100, 900)
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Open the report of a result, or the one that is already there. Returns a function that evaluates a script."""

    def of(result=None, **options):
        if result is not None:
            result.report(tmp_path / "report.html", **options)
        browser.get((tmp_path / "report.html").as_uri())
        return lambda script: browser.execute_script(f"return {script}")

    return of


def trace(page, name, chart="curve"):
    return page(f"document.getElementById('{chart}').data.find(trace => trace.name?.startsWith('{name}'))")


def hover(page, index):
    page(f"Plotly.Fx.hover('curve', [{{curveNumber: 0, pointNumber: {index}}}])")
    return page("document.querySelector('#curve .hovertext').textContent")


@pytest.mark.parametrize(("options", "words"), [({"level": 0.8}, "of the length-scale"), ({"by": "edf"}, "(edf)")])
def test_the_sliders_ends_are_the_two_bands(browser, show, wave_fit, options, words):
    page, bands = show(wave_fit, **options), wave_fit.smoothness_bands(**options)
    for key, curve, optima in (
        (Keys.HOME, bands.rough, bands.rough_optima),
        (Keys.END, bands.smooth, bands.smooth_optima),
    ):
        (slider := browser.find_element("id", "slider")).send_keys(key)
        text = browser.find_element("id", "position").text
        assert (
            words in text and text.endswith(f"{len(optima)} optima") and slider.get_attribute("aria-valuetext") == text
        )
        assert_allclose(trace(page, "at the slider")["y"], curve, atol=1e-9)
    ticks = page("[...document.querySelectorAll('#posterior .xtick')].map(tick => tick.textContent)")
    ticks = [float(tick) for tick in ticks if tick]
    assert len(ticks) > 2 and ticks == sorted(set(ticks))
    interval = trace(page, f"{bands.level:.0%} interval", "posterior")["x"]
    assert_allclose([min(interval), max(interval)], wave_fit.length_scale.interval(bands.level))


def test_a_fixed_length_has_no_slider(show, wave):
    assert show(sb.fit(*wave, priors=sb.Priors(length_scale=1.0)))("document.querySelector('input')") is None


def test_names_stay_text_and_nothing_leaves_the_page(browser, show, wave):
    page = show(sb.fit(*AWKWARD.values(), data=dict(zip(AWKWARD.values(), wave, strict=True))), answers=[AWKWARD["y"]])
    assert page("document.querySelector('#curve .ytitle').textContent") == AWKWARD["y"]
    assert AWKWARD["x"] in browser.find_element("tag name", "h1").text
    assert page("[window.hacked, performance.getEntriesByType('resource').length]") == [None, 0]
    assert page("document.querySelectorAll('.modebar-btn, a[href]').length") == 0
    assert browser.name == "firefox" or not browser.get_log("browser")


def test_hover_gives_the_files_value_in_any_zone(show, wave, command, tmp_path):
    y = wave[1].round(3)
    page = show(sb.fit(pd.date_range("1990-05-05", periods=80, freq="7D"), y))
    assert page("new Date(0).getTimezoneOffset()") == 480 and hover(page, 0) == f"1990-05-05, {y[0]}"
    assert hover(show(sb.fit((2458200.657 + 23 * np.arange(80)).round(3), y)), 3) == f"2458269.657, {y[3]}"
    zoned = pd.date_range("2021-03-10 06:30", periods=80, tz="America/New_York")
    assert hover(page := show(sb.fit(zoned, y)), 20).startswith("2021-03-30 06:30:00,")
    assert "America/New_York" in page("document.querySelector('#curve .xtitle').textContent")
    pd.DataFrame({"t": zoned, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    command("fit", tmp_path / "a.csv", "--report", tmp_path / "report.html")
    assert hover(page := show(), 20).startswith("2021-03-30 10:30:00,")
    assert page("document.querySelector('#curve .xtitle').textContent") == "t (UTC)"


def test_the_page_has_all_that_the_terminal_says(browser, show, command, wave, tmp_path):
    y = [f"<{2.3}" if value < 2.3 else value for value in wave[1].round(2) + 9 * (np.arange(80) == 9)]
    pd.DataFrame({"t": wave[0], "level": y, "flag": 0}).to_csv(tmp_path / "pond.csv", index=False)
    asked = "--dip 3 7 --peak 0.5 3 --prominence 0.5 --monotone --optima-count --slopes --bayes-factor linear --highest"
    options = "--bands-by edf --where flag=0 --at 4 --report"
    said = command("fit", tmp_path / "pond.csv", *asked.split(), *options.split(), tmp_path / "report.html")
    page, text = show(), browser.find_element("tag name", "body").text
    notes = [line for line in said.stderr.splitlines() if line.startswith("Note")]
    assert notes and all(line.strip() in text for line in said.stdout.splitlines() + notes)
    assert [
        words for words in ("pond.csv", "flag=0", "kernel", "fires above", "limit", "set aside") if words not in text
    ] == []
    windows = page("curve.layout.shapes.filter(shape => shape.y1 == 1).map(shape => [shape.x0, shape.x1])")
    assert_allclose(windows, [[0.5, 3], [3, 7]])


def test_densities_and_groups_have_reports(show, command, wave, tmp_path):
    pd.DataFrame({"t": wave[0], "y": wave[1], "g": ["a", "<b>"] * 40}).to_csv(path := tmp_path / "a.csv", index=False)
    command("density", path, "--report", tmp_path / "report.html")
    assert "mode" in show()("position.textContent")
    command("fit", path, "--by", "g", "--report", tmp_path / "report.html")
    assert show()("[...document.querySelectorAll('h2')].map(title => title.textContent)") == ["g = <b>", "g = a"]
    assert show()("[...document.querySelectorAll('output')].map(text => text.textContent.slice(0, 3))") == ["50%"] * 2


@pytest.mark.parametrize("n", [200_000, 1_000_000])
def test_zooming_in_shows_points(browser, show, tmp_path, n):
    times = np.datetime64("2020-01-01") + np.arange(n) * np.timedelta64(60, "s")
    y = np.sin(9 * np.arange(n) / n) + np.random.default_rng(0).normal(0, 0.3, n)
    page = show(sb.fit(times, y, model="plain"))
    assert trace(page, "data")["type"] == "heatmap" and (tmp_path / "report.html").stat().st_size < (
        12e6 if n < 1e6 else 8e6
    )
    page("Plotly.relayout('curve', {'xaxis.range': ['2020-02-01', '2020-02-01 12:00']}) && 0")
    browser.execute_async_script("setTimeout(arguments[0], 300)")
    points = trace(page, "data")
    assert points["x"][0] == "2020-02-01" and points["y"][0] == y[31 * 1440]
    assert len(points["x"]) == 720 if n < 1e6 else len(points["x"]) >= 36


def test_the_keyboard_and_the_mouse_move_the_chart(browser, show, wave_fit):
    page, chart = show(wave_fit), browser.find_element("id", "curve")
    chart.send_keys("+")
    before = page("curve.layout.xaxis.range")
    chart.send_keys(Keys.RIGHT)
    assert_allclose(page("curve.layout.xaxis.range"), np.array(before) + np.ptp(before) / 4)
    assert "y against x" in chart.accessible_name
    chart.send_keys("0")
    ActionChains(browser).move_to_element(chart).click_and_hold().move_by_offset(90, 60).move_by_offset(
        9, 9
    ).release().perform()
    assert np.ptp(page("curve.layout.xaxis.range")) < 2


def test_at_a_phones_width(browser, wave, tmp_path):
    label = "mean daily concentration of dissolved organic carbon in the upper lake, in milligrams per litre"
    sb.fit("x", label, data={"x": wave[0], label: wave[1]}).report(tmp_path / "report.html")
    (tmp_path / "phone.html").write_text('<iframe src="report.html" width="390" height="800" frameborder="0"></iframe>')
    browser.get((tmp_path / "phone.html").as_uri())  # A desktop browser's own window cannot be so narrow.
    browser.switch_to.frame(0)

    def page(script):
        return browser.execute_script(f"return {script}")

    assert page("innerWidth") == 390 >= page("document.documentElement.scrollWidth")
    assert page("curve.layout.dragmode") is False and "pan-y" in page("getComputedStyle(curve).touchAction")
    chart, title, legend, frame = (
        page(f"document.querySelector('#curve{part}').getBoundingClientRect().toJSON()")
        for part in ("", " .ytitle", " .legend", " .nsewdrag")
    )
    assert chart["top"] <= title["top"] and title["bottom"] <= chart["bottom"] and chart["left"] <= title["left"] + 1
    assert legend["bottom"] <= frame["top"] and legend["right"] <= chart["right"] and frame["height"] > 200
    assert re.sub(r"\s", "", page("document.querySelector('#curve .ytitle').textContent")) == label.replace(" ", "")


def test_every_chart_of_a_season_is_drawn(show):
    x = np.arange(120.0)
    page = show(sb.fit(x, np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 120)))
    assert page("Object.keys(charts).filter(name => document.getElementById(name).data.length)") == [
        "curve", "part-0", "part-1", "part-2", "posterior", "residuals",
    ]  # fmt: skip
    phases = list(trace(page, "data", "part-2")["x"])
    assert len(phases) == 120 and phases == sorted(phases) and phases[-1] < 1
