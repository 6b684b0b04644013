import numpy as np
import pytest
from numpy.testing import assert_allclose
from shorthand import fit_plain

import smoothbands as sb
from smoothbands.questions.turning import deepest_dips, largest_moves


def test_depths_and_moves_follow_their_definitions():
    curves = np.random.default_rng(0).normal(size=(12, 30))
    for column, curve in enumerate(curves.T):
        depths = [min(curve[: t + 1].max(), curve[t:].max()) - curve[t] for t in range(12)]
        changes = np.triu(curve - curve[:, None])
        assert [part[column] for part in deepest_dips(curves)] == [max(depths), np.argmax(depths)]
        assert [part[column] for part in largest_moves(curves)] == [changes.max(), -changes.min()]


def test_a_real_dip_and_its_mirror_image(wave, wave_fit):
    dip, peak = (
        wave_fit.dip(between=(2, 8), prominence=1),
        fit_plain(wave[0], -wave[1]).peak(between=(2, 8), prominence=1),
    )
    for found in (dip, peak):
        assert found.probability > 0.99 and found.monte_carlo_error < 0.001
        assert_allclose([found.location.median, found.depth.median], [1.5 * np.pi, 1.9], atol=0.2)
    assert str(dip).startswith("The probability of a dip of at least 1 between 2.0 and 8.0 is over 0.99")
    absent = wave_fit.dip(between=(0, 3), prominence=1)
    assert absent.probability == 0 and absent.location is None and absent.to_dict()["location"] is None


def test_monotone(wave_fit):
    answers = {"increasing": (5, 7.5), "decreasing": (2, 4.5), "flat": (4.6, 4.8), "mixed": None}
    for name, window in answers.items():
        result = wave_fit.monotone(prominence=0.5, between=window)
        assert getattr(result, name) > 0.99
        assert_allclose(sum(getattr(result, key) for key in answers), 1)


def test_optima_count_and_slopes(wave_fit):
    count = wave_fit.optima_count(prominence=0.4)
    assert count.median == count.modes[0] == 3 and count.pmf(3) > 0.9 and count.pmf(99) == 0
    stretches = list(wave_fit.slope_intervals())
    assert {direction for *_, direction in stretches} == {"increasing", "decreasing"}
    for start, end, direction in stretches:
        assert np.all(np.cos(np.linspace(start, end)) * (1 if direction == "increasing" else -1) > 0)


@pytest.mark.parametrize(
    "truth", [lambda x: 0 * x, lambda x: 4 / (1 + np.exp(-20 * (x - 0.5)))], ids=["noise", "sigmoid"]
)
def test_a_dip_as_deep_as_the_noise_is_rarely_probable(truth):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 100)
    assert (
        sum(fit_plain(x, truth(x) + rng.normal(size=100)).dip(prominence=1).probability > 0.9 for _ in range(20)) <= 1
    )


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern12", "spline"])
def test_check_curve(wave, kernel):
    x, y = wave
    fit = fit_plain(x, y, kernel=kernel)

    def near_the_truth(t):
        return 3.08 + np.sin(t)

    # The fast sum of squares against the plain one, on a curve whose p-value is far from 0 and 1.
    sums = np.sum((y - fit.sample(8000, at=x)) ** 2, axis=1)
    expected = np.mean(sums >= np.sum((y - near_the_truth(x)) ** 2))
    assert_allclose(fit.check_curve(near_the_truth).fit_pvalue, expected, atol=0.025)
    flat = fit.check_curve(lambda t: 3.0)
    assert not flat.inside_band and flat.fit_pvalue == 0 and flat.roughness_pvalue == 1 and "implausible" in str(flat)


def test_a_wiggle_inside_the_band_is_too_rough(wave_fit):
    result = wave_fit.check_curve(lambda t: wave_fit.amplitude_band(at=t).mean + 0.03 * np.sin(30 * t))
    assert result.inside_band and result.fit_pvalue > 0.5 and result.roughness_pvalue == 0


def test_compare_kernels():
    rng = np.random.default_rng(0)
    x = np.arange(400.0)
    assert sb.compare_kernels(x, np.cumsum(rng.normal(size=400))).best == "matern12"
    smooth = sb.compare_kernels(x, np.sin(x / 20) + np.sin(x / 31) + rng.normal(0, 0.02, 400), mean="linear")
    assert smooth.best == "squared_exponential" and "spline" in smooth.fits and np.isclose(smooth.probability.sum(), 1)
    with pytest.raises(sb.InputError, match='mean="linear"'):
        sb.compare_kernels(x, x, kernels=["spline", "matern32"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.dip(between=(3, 3), prominence=1), "empty"),
        (lambda fit: fit.peak(between=(5, 3), prominence=1), "reversed"),
        (lambda fit: fit.dip(between=(50, 60), prominence=1), "outside the data"),
        (lambda fit: fit.dip(between=3, prominence=1), "two positions"),
        (lambda fit: fit.monotone(prominence=-1), "prominence is -1"),
        (lambda fit: fit.optima_count(prominence=np.nan), "prominence"),
        (lambda fit: fit.smoothness_bands(level=95), "between 0 and 1"),
        (lambda fit: fit.amplitude_band(level=0), "between 0 and 1"),
        (lambda fit: fit.slope_intervals(level=1), "between 0 and 1"),
        (lambda fit: fit.length_scale.quantile(2), "between 0 and 1"),
        (lambda fit: fit.smoothness_bands(at=[]), "empty"),
        (lambda fit: fit.smoothness_bands(at=[1, np.nan]), "missing"),
        (lambda fit: fit.smoothness_bands(by="width"), "length_scale, edf"),
        (lambda fit: fit.sample(10, derivative=3), "from 0 to 2"),
        (lambda fit: fit.sample(10**9), "size"),
        (lambda fit: fit.sample(1, rng="seed"), "rng"),
        (lambda fit: fit.prediction_band(yerr=1), "Leave out yerr"),
        (lambda fit: fit.bayes_factor("cubic"), "constant, linear"),
        (lambda fit: fit.check_curve([1, 2]), "function of x"),
    ],
)
def test_bad_questions(wave_fit, ask, message):
    with pytest.raises(sb.InputError, match=message):
        ask(wave_fit)


def test_questions_that_a_kernel_cannot_answer(wave):
    rough, spline = fit_plain(*wave, kernel="matern12"), fit_plain(*wave, kernel="spline", yerr=0.2)
    for ask in (
        rough.slope_intervals, lambda: rough.optima_count(prominence=1), lambda: rough.sample(1, derivative=1),
        lambda: spline.amplitude_band(derivative=2), lambda: spline.bayes_factor("constant"), spline.prediction_band,
    ):  # fmt: skip
        with pytest.raises(sb.InputError):
            ask()
    assert spline.signal_sd is None and spline.noise_sd is None and spline.bayes_factor("linear").log > 10


def test_a_wiggle_cannot_hide_between_the_points(wave, wave_fit):
    step = np.ptp(wave[0]) / 300
    assert wave_fit.check_curve(lambda t: 3 + np.sin(t) + 0.02 * np.sin(2 * np.pi * t / step)).roughness_pvalue == 0


def test_an_answer_that_rests_on_a_gap_says_so():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 10, 150), rng.uniform(20, 30, 150))
    fit = fit_plain(x, np.sin(3 * x) + rng.normal(0, 0.2, 300))
    for between in ((12, 18), (9.5, 20.5)):
        assert "no data from 10.0 to 20." in str(fit.dip(between=between, prominence=0.5))
    assert "no data from" in str(fit.monotone(between=(12, 18), prominence=0.5))
    assert "no data" not in f"{fit.dip(between=(2, 8), prominence=0.5)}{fit.optima_count(prominence=0.5)}"
