"""Steps, and x that is spaced by its logarithm: two things that a warp draws."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulated import coverage

import smoothbands as sb
from smoothbands.model.parts.break_scan import CORNER, STEP, Split, Stretch
from smoothbands.model.parts.knots import Hats


def stepped(n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 100, n))
    curve = x / 50 + 3 * (x > 30) + 4 * (x > 71)
    return x, curve + rng.normal(0, 0.2, n), curve


@pytest.mark.parametrize("n", [200, 1000, 30_000])
def test_a_step_is_drawn_between_its_two_rows_and_does_not_ring(n):
    x, y, curve = stepped(n)
    fit = sb.fit(x, y)
    assert fit._model.breaks.size == 4 and "jumps or turns abruptly at" in str(fit)
    assert len(fit.downweighted) < n / 2000 + 1
    assert np.abs(fit.predict() - curve).max() < 3 * 0.2 * 2 / (0.3 * n) ** 0.5  # sds at the end of a line
    assert np.diff(fit.amplitude_band().mean).min() > -0.01 and fit.amplitude_band(at=x).sd.max() < 0.2 * 7 / n**0.5
    assert fit.highest().height.median == pytest.approx(9, abs=0.1)


def test_a_step_may_be_anywhere_between_its_two_rows():
    x = np.arange(200.0)
    fit = sb.fit(x, (x > 100) + np.random.default_rng(0).normal(0, 0.05, 200))
    assert fit.crossing(0.5).location.interval() == pytest.approx((100.03, 100.97), abs=0.04)
    band = fit.amplitude_band(at=np.linspace(99, 102, 301), simultaneous=True)
    assert band.lower[150] < 0.02 and band.upper[150] > 0.98 and band.upper[0] - band.lower[0] < 0.2
    assert "abruptly at 100.5" in str(fit.slope_intervals())


@pytest.mark.parametrize("noise", [0.01, 0.001])
def test_a_kink_is_drawn_calmly(noise):
    x, between = np.arange(200.0), np.linspace(90, 110, 400)
    fit = sb.fit(x, np.maximum(x - 100.3, 0) / 10 + np.random.default_rng(1).normal(0, noise, 200))
    assert_allclose(fit.predict(between), np.maximum(between - 100.3, 0) / 10, atol=0.05)


def test_steps_survive_units_signs_order_and_saving(tmp_path):
    x, y, _ = stepped(300)
    fit, order = sb.fit(x, y), np.random.default_rng(0).permutation(300)
    other = sb.fit((5 - 1e3 * x)[order], (7 - 1e-3 * y)[order])
    assert_allclose(other.predict(5 - 1e3 * x), 7 - 1e-3 * fit.predict(x), atol=1e-5, rtol=0)
    fit.save(tmp_path / "fit")
    assert str(sb.load(tmp_path / "fit")) == str(fit)


@pytest.mark.parametrize("width", [0.3, 1.0])
def test_a_steep_rise_is_no_jump(width):
    x = np.linspace(0, 100, 1000)
    fit = sb.fit(x, 10 * expit((x - 40) / width) + np.random.default_rng(0).normal(0, 0.1, 1000))
    assert "changing_smoothness" in fit.model and "jump" not in str(fit)


def test_a_change_across_a_long_gap_is_no_jump():
    x = np.append(np.arange(100.0), np.arange(160.0, 260))
    fit = sb.fit(x, 5 * (x > 130) + np.random.default_rng(0).normal(0, 0.1, 200))
    assert "jump" not in str(fit) and fit.amplitude_band(at=[130]).sd[0] > 0.2


def test_a_square_wave_does_not_overshoot():
    x = np.linspace(0.01, 100, 1000)
    fit = sb.fit(x, np.sign(np.sin(x / 1.16)) + np.random.default_rng(0).normal(0, 0.1, 1000))
    assert np.abs(fit.amplitude_band().mean).max() < 1.15


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "doses", [[0, 0.01, 0.1, 1, 10, 100], 10.0 ** np.arange(-3, 5)], ids=["with a control", "seven decades"]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_log_spaced_doses_give_the_curve_between_them_too(doses, seed, sign):
    x, between = np.repeat(doses, 3), np.array([0.03, 0.3, 3, 30, 50])
    fit = sb.fit(sign * x, 100 / (1 + 2 * x) + np.random.default_rng(seed).normal(0, 4, len(x)))
    assert fit.model == ("changing_smoothness",) and "The data support at least" not in str(fit)
    assert_allclose(fit.predict(sign * between), 100 / (1 + 2 * between), atol=10)


def test_log_spaced_doses_of_a_binomial_are_not_overdispersion():
    x = np.append(0, np.logspace(-3, 3, 13))
    chance = 0.02 + 0.96 * x / (x + 0.5)
    fit = sb.fit(x, np.random.default_rng(4).binomial(50, chance), family="binomial", trials=50)
    assert fit.model == ("changing_smoothness",) and coverage(fit.amplitude_band(at=x), chance) > 0.85


@pytest.mark.parametrize("seed", [16, 20, 24])
def test_growth_with_its_noise_is_a_curve(seed):
    curve = np.exp(np.arange(100) / 9)
    fit = sb.fit(np.arange(100), curve * (1 + 0.1 * np.random.default_rng(seed).normal(size=100)))
    assert_allclose(fit.predict()[30:], curve[30:], rtol=0.25)


@pytest.mark.parametrize("lanes", [1, 5, 32])
def test_the_warp_is_the_integral_of_its_slope(lanes):
    rng = np.random.default_rng(0)
    knots, slopes = np.sort([0, 1, *rng.random(6) ** 2]), rng.uniform(0.1, 3, (8, lanes))
    x = np.linspace(0, 1.2, 60_001)
    dense = np.transpose([np.interp(x, knots, column) for column in slopes.T])
    assert_allclose(Hats.at(knots, x, 1) @ slopes, dense)
    assert_allclose((Hats.at(knots, x, 0) @ slopes)[1:], np.cumsum(dense[1:] + dense[:-1], axis=0) * 1e-5, atol=1e-6)


@pytest.mark.parametrize(("n", "period"), [(150, 7), (400, 30), (20_000, 500)])
def test_a_season_does_not_hide_a_step(n, period):
    x = np.arange(float(n))
    y = np.sin(2 * np.pi * x / period) + 4 * (x >= 0.6 * n) + np.random.default_rng(0).normal(0, 0.2, n)
    fit = sb.fit(x, y)
    assert abs(fit.period.median / period - 1) < 0.01
    assert np.abs(fit.predict(x, part="trend") - 4 * (x >= 0.6 * n)).max() < 0.25


@pytest.mark.parametrize(("n", "height"), [(100, 4), (300, 3), (3000, 2), (30_000, 1)])
def test_a_step_of_a_few_sds_does_not_ring(n, height):
    x = np.linspace(0, 1, n)
    curve = x + height * (x > 0.58)
    fit = sb.fit(x, np.random.default_rng(0).normal(curve))
    assert len(fit._model.breaks) == 1 and coverage(fit.amplitude_band(at=x), curve) > 0.9
    assert fit.peak(prominence=height / 8, between=(0.5, 0.7)).probability < 0.1


def test_a_faint_steps_place_is_as_uncertain_as_its_rows_leave_it():
    """The reference sums over every gap, with a free level on each side."""
    x = np.arange(400.0)
    y = np.random.default_rng(3).normal(1.5 * (x > 150))
    left = np.cumsum(y - y.mean())[:-1] ** 2 * 400 / (x[1:] * (400 - x[1:]))
    chances = np.exp((left - left.max()) / 2).cumsum()
    expected = np.interp([0.1, 0.5, 0.9], chances / chances[-1], x[1:])
    found = sb.fit(x, y).crossing(0.75, between=(100, 200)).location.quantile([0.1, 0.5, 0.9])
    assert np.ptp(expected) > 3
    assert_allclose(found, expected, atol=0.25 * np.ptp(expected))


def test_a_step_in_counts_only_rises():
    x = np.arange(120.0)
    fit = sb.fit(x, np.random.default_rng(0).poisson(np.where(x > 60, 200, 100)), family="poisson")
    assert fit.monotone(prominence=20).increasing > 0.9 and fit.highest().height.interval()[0] < 203


def test_a_corner_is_not_rounded_off(tmp_path):
    x, noise = np.arange(200.0), np.random.default_rng(1).normal(0, 0.3, 200)
    stick, tent = sb.fit(x, np.maximum(x - 100, 0) / 10 + noise), sb.fit(x, 5 - abs(x - 90) / 20 + noise)
    assert [(round(start / 5), direction) for start, _, direction in stick.slope_intervals()] == [(20, "increasing")]
    assert len(stick._model.breaks) == 1
    assert_allclose(tent.highest().height.median, 5, atol=0.12)
    assert_allclose(tent.amplitude_band(at=[60, 120], derivative=1).mean, [0.05, -0.05], atol=0.005)
    assert_allclose(sb.fit(-x, 9 * (abs(x - 90) / 20 - noise)).predict(-x), 45 - 9 * tent.predict(), atol=0.1)
    tent.save(tmp_path / "fit")
    assert str(sb.load(tmp_path / "fit").highest()) == str(tent.highest())


@pytest.mark.parametrize("noise", [1e-3, 3.0])
def test_the_scan_for_breaks_is_least_squares(noise):
    rng = np.random.default_rng(0)
    x, weights = np.sort(np.append(rng.random(50), rng.normal(0.3, 1e-3, 10))), rng.uniform(0.2, 5, 60)
    y = np.sin(5 * x) + (x > 0.6) + noise * rng.normal(size=60)
    fitted = Stretch(x, y, weights, False).fitted([Split(CORNER, 40)], 3)

    def shape(order, gap):
        return (x <= x[gap]) * ((x[gap] + x[gap + 1]) / 2 - x) ** order

    for order, degree, gap in itertools.product((STEP, CORNER), range(4), (5, 20, 33, 52)):
        design = np.transpose([shape(CORNER, 40), shape(order, gap), *(x**k for k in range(degree + 1))])
        misfit = np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5)[1][0]
        assert_allclose(fitted.with_another[order, degree, gap], misfit, rtol=1e-6)


def test_a_box_and_a_recent_step_are_breaks():
    x, noise = np.arange(300.0), np.random.default_rng(0).normal(size=300)
    for curve, count in ((-3.0 * (abs(x - 135) < 15), 2), (5.0 * (x > 293), 1)):
        fit = sb.fit(x, curve + noise)
        assert len(fit._model.breaks) == count and fit.peak(prominence=1).probability < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_sigmoid_is_no_jump(seed):
    x = np.arange(500.0)
    assert "abruptly" not in str(sb.fit(x, np.random.default_rng(seed).normal(3 * expit((x - 230) / 10))))


def test_a_cyclic_curve_with_a_corner_joins_up():
    x = np.arange(200.0)
    fit = sb.fit(x, np.random.default_rng(1).normal(5 - abs(x - 70) / 20, 0.3), cyclic=(0, 200))
    assert_allclose(*fit.predict([0, 199.9999]), atol=0.01)
