import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import smoothbands as sb
from smoothbands.sizers.significance import independent_tests


def design(name, n, rng):
    clustered = rng.choice(rng.random(12), n) + rng.normal(0, 0.004, n)
    return {"uniform": rng.random(n), "clustered": clustered, "tied": rng.integers(0, 25, n) / 24}[name]


@pytest.mark.parametrize("name", ["uniform", "clustered", "tied"])
@pytest.mark.parametrize(("noise", "weighted"), [(0.3, False), (0.003, False), (0.3, True)])
def test_against_the_unbinned_formulas(name, noise, weighted):
    rng = np.random.default_rng(0)
    x, errors = design(name, 500, rng), rng.uniform(0.5, 2, 500) if weighted else np.ones(500)
    y = 100 + np.sin(12 * x) + noise * errors * rng.normal(size=500)
    result = sb.sizer(x, y, yerr=errors if weighted else None)
    for row in np.flatnonzero(result.bandwidths >= 4 * np.ptp(x) / 400):
        slope, error, mass = dense.local_linear(x, y, result.x, result.bandwidths[row], errors**-2)
        kept = ~result.sparse[row]
        assert np.all(mass[kept] > 4.99)
        for ours, theirs in ((result.slope, slope), (result.standard_error, error)):
            assert np.abs(ours[row] - theirs)[kept].max(initial=0) <= 0.01 * np.abs(theirs[kept]).max(initial=0)


def test_classes_follow_the_row_quantile_when_many_points_carry_each_cell():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    y = np.sin(12 * x) + rng.normal(size=2000)
    result, agree = sb.sizer(x, y), []
    for row in range(3, 21):
        slope, error, _ = dense.local_linear(x, y, result.x, result.bandwidths[row])
        theta = 2 * stats.norm.cdf(np.sqrt(3 * np.log(401)) * np.ptp(x) / 400 / (2 * result.bandwidths[row])) - 1
        critical = stats.norm.ppf((1 + 0.95 ** (1 / max(theta * 401, 1))) / 2)
        agree.append(np.sign(slope) * (np.abs(slope) > critical * error) == result.sign[row])
    assert np.mean(agree) >= 0.99


def test_the_rules_are_ordered(wave):
    flagged = [
        np.count_nonzero(sb.sizer(*wave, quantile=rule).sign) for rule in ("pointwise", "blocks", "row", "global")
    ]
    assert flagged[0] > flagged[1] > flagged[3] and flagged[0] > flagged[2] > flagged[3] > 0
    assert_allclose(independent_tests("blocks", np.array([10.0, 500.0]), 200, 401, np.array([0.02, 1])), [20, 1])


@pytest.mark.parametrize("name", ["uniform", "clustered"])
def test_false_alarms_on_noise(name):
    rng = np.random.default_rng(0)
    data = [(design(name, 200, rng), rng.normal(size=200)) for _ in range(100)]
    assert np.mean([sb.sizer(x, y).sign.any(axis=1) for x, y in data]) <= 0.08
    assert np.mean([sb.sizer(x, y, quantile="global").sign.any() for x, y in data]) <= 0.08


def test_units_sign_and_order(wave):
    x, y = wave
    plain, moved = sb.sizer(x, y), sb.sizer(1e6 + 50 * x[::-1], -1e-9 * y[::-1])
    assert_array_equal(moved.sign, -plain.sign)
    assert_allclose(moved.slope[~plain.sparse], -2e-11 * plain.slope[~plain.sparse], rtol=1e-5)


def test_an_exactly_flat_stretch_is_not_flagged():
    x = np.linspace(0, 1, 1000)
    assert not sb.sizer(x, np.maximum(x, 0.7)).sign[:6, :150].any()


def test_bayesian_signs_hold_jointly(wave, wave_fit):
    result = sb.sizer(*wave, method="bayes", fit=wave_fit)
    draws, agree = wave_fit.sample(2000, at=result.x, rng=7), np.ones(2000, bool)
    for bandwidth, signs in zip(result.bandwidths, result.sign, strict=True):
        for column in np.flatnonzero(signs):
            weights = stats.norm.pdf(result.x, result.x[column], bandwidth)
            agree &= draws @ (weights * (result.x - np.average(result.x, weights=weights))) * signs[column] > 0
    assert abs(agree.mean() - 0.95) < 0.02 and np.count_nonzero(result.sign) > 1000
    assert_array_equal(sb.sizer(*wave, method="bayes").sign, result.sign)


def test_credible_bandwidths_match_the_degrees_of_freedom(wave, wave_fit):
    x, y = wave
    for bandwidth, edf in zip(sb.sizer(x, y).credible_bandwidths(wave_fit), wave_fit.edf.interval()[::-1], strict=True):
        trace = 0
        for centre in x:
            basis = np.vander(x - centre, 2)
            trace += np.linalg.inv(basis.T @ (basis * np.exp(-(((x - centre) / bandwidth) ** 2) / 2)[:, None]))[1, 1]
        assert_allclose(trace, edf, rtol=0.01)


def test_density_sizer():
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(0, 1, 600), rng.normal(6, 1, 400))
    result = sb.density_sizer(values)
    distances = (values - result.x[:, None]) / result.bandwidths[10]
    terms = distances * stats.norm.pdf(distances) / result.bandwidths[10] ** 2
    assert_allclose(result.slope[10], terms.mean(axis=1), atol=1e-7)
    assert_allclose(result.standard_error[10], stats.sem(terms, axis=1), atol=1e-7)
    assert result.sign[10, np.searchsorted(result.x, [-1, 1, 5, 7])].tolist() == [1, -1, 1, -1]
    assert sb.density_sizer(values.round()).sparse[:10].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": "all"}, "row, global"),
        ({"method": "bayes", "quantile": "blocks"}, "Choose from"),
        ({"kernel": "matern32"}, 'method="bayes"'),
        ({"points": 10**6}, "points"),
        ({"bandwidths": [1e-9]}, "more points"),
    ],
)
def test_bad_options(wave, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.sizer(*wave, **options)


@pytest.mark.parametrize("method", ["classic", "bayes"])
def test_fossil(real, method):
    result = sb.sizer(*real("fossil"), method=method)
    fall, rise, dip = np.searchsorted(result.x, [110, 118, 101])
    assert (
        (result.sign[:, fall] == -1).any()
        and (result.sign[:, rise] == 1).any()
        and not (result.sign[:, dip] == 1).any()
    )
