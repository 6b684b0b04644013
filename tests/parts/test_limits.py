"""Rows that give only a limit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from simulated import coverage, faulty

import smoothbands as sb


def censored(seed, fault="none"):
    x, y, curve = faulty(fault, seed)
    floor = np.quantile(y, 0.3)
    return x, np.maximum(y, floor), -1.0 * (y < floor), curve


def test_the_band_covers_with_three_rows_in_ten_censored():
    fits = [(sb.fit(x, y, limit=side), x, curve) for x, y, side, curve in map(censored, range(10))]
    assert np.mean([coverage(fit.amplitude_band(at=x), curve) for fit, x, curve in fits]) > 0.9
    assert_allclose(np.mean([fit.noise_sd.median for fit, _, _ in fits]), 0.4, rtol=0.05)
    assert "among them 90 limits" in str(fits[0][0])


def test_a_line_has_the_tobit_estimates():
    x, y, side, _ = censored(0, "trend")
    fit = sb.fit(x, y, limit=side, mean="linear", priors=sb.Priors(length_scale=5.0, signal_sd=1e-6))

    def cost(p):
        z = (y - p[0] - p[1] * x) / np.exp(p[2])
        return -np.where(side, stats.norm.logcdf(z), stats.norm.logpdf(z) - p[2]).sum()

    best = optimize.minimize(cost, [0, 0.5, -1])
    band = fit.amplitude_band(at=[0, 10])
    assert_allclose(band.mean, best.x[0] + best.x[1] * band.x, atol=0.01)
    assert_allclose(band.sd[0], best.hess_inv[0, 0] ** 0.5, rtol=0.1)
    assert_allclose(fit.noise_sd.median, np.exp(best.x[2]), rtol=0.02)


def test_sign_errors_and_groups():
    x, y, side, _ = censored(1)
    fit, errors = sb.fit(x, y, limit=side, yerr=0.4), np.where(side, np.nan, 0.4)
    assert_allclose(
        sb.fit(x, -y, limit=-side, yerr=errors).amplitude_band(at=x).mean, -fit.amplitude_band(at=x).mean, atol=1e-3
    )
    frame = pd.DataFrame({"x": x, "y": y, "side": side, "id": 1})
    features = sb.fit_groups("x", "y", data=frame, by="id", limit="side", yerr=0.4)
    assert_allclose(features["length_scale_median"], fit.length_scale.median)
    assert sb.fit(x, y, limit=0 * side).log_evidence == sb.fit(x, y).log_evidence
    for options, message in (
        ({"limit": 2 * side}, "must be 0 if measured"),
        ({"limit": side, "family": "student_t"}, "Limits need"),
    ):
        with pytest.raises(sb.InputError, match=message):
            sb.fit(x, y, **options)


def test_a_wild_row_among_limits_is_set_aside():
    x, y, side, curve = censored(0)
    y[40] += 8
    fit = sb.fit(x, y, limit=side)
    assert fit.downweighted.tolist() == [40] and np.std(fit.amplitude_band(at=x).mean - curve) < 0.12


def test_a_nova_is_not_bright_before_it_erupts(shared):
    fit = sb.fit(1, 2, data=sb.read_table(shared("data/asis/aavso_u_scorpii.csv"), limits="magnitudes"))
    before, peak = fit.amplitude_band(at=[2451233.5, 2451235.3]).mean
    assert before > 14.3 and peak < 9


def test_arrows_point_where_the_value_lies():
    x, y, side, _ = censored(0)
    fit = sb.fit(x, y, limit=side)
    for invert, arrow in ((False, "down"), (True, "up")):
        (line,) = (line for line in fit.plot(invert_y=invert).lines if line.get_label() == "limit")
        assert arrow in line.get_marker() and len(line.get_xdata()) == 90


def test_the_direction_in_a_file_is_never_silent(command, tmp_path):
    x, y, side, curve = censored(0)
    trough = x[curve.argmin()]

    def run(name, values, *options, status=0):
        cells = [f"{'<' * bool(s)}{value:.3f}" for s, value in zip(side, values, strict=True)]
        pd.DataFrame({"t": x, name: cells}).to_csv(tmp_path / "a.csv", index=False)
        return command("fit", tmp_path / "a.csv", "--json", "--at", trough, *options, status=status)

    lead, star = run("lead", y), run("Magnitude", 15 - y)
    assert "read as below" in lead.stderr and "fainter than" in star.stderr
    assert_allclose([lead.facts["band"]["mean"][0], 15 - star.facts["band"]["mean"][0]], -1.5, atol=0.3)
    assert "--limits=magnitudes" in run("V", 15 - y, status=2).stderr
    assert run("V", 15 - y, "--limits", "magnitudes").facts["band"] == star.facts["band"]
    assert run("V", 15 - y, "--drop-limits").facts["n"] == 210


def test_limits_in_a_file_reach_groups_and_surveys(command, tmp_path):
    x = np.linspace(0, 10, 60)
    y = (12 + 2 * np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 60)).round(2)
    rows = [f"{key},{a},{b if b < 13 else '<13'}" for key in "ab" for a, b in zip(x, y, strict=True)]
    (tmp_path / "each").mkdir()
    (path := tmp_path / "a.csv").write_text("\n".join(["id,day,mag", *rows]))
    (tmp_path / "each" / "a.csv").write_text("\n".join(["id,day,mag", *rows[:60]]))
    expected, columns = sb.fit(x, np.minimum(y, 13), limit=1 * (y >= 13)).edf.median, ("--x", "day", "--y", "mag")
    found = [command("fit", path, "--by", "id", "--json").facts["groups"][0]["edf"]["median"]]
    for source in ((path, "--by", "id"), (tmp_path / "each",)):
        assert "fainter than" in command("survey", *source, *columns, "--out", tmp_path / "out.csv").stderr
        found.append(sb.read_table(tmp_path / "out.csv")["edf_median"][0])
    with pytest.warns(UserWarning, match="fainter than"):
        found.append(sb.fit_groups("day", "mag", data=sb.read_table(path), by="id")["edf_median"][0])
    assert found == pytest.approx([expected] * 4, rel=1e-6)


def test_a_mask_does_not_say_which_side_and_the_classic_map_takes_no_limits(wave):
    x, y = wave
    with pytest.raises(sb.InputError, match="which side"):
        sb.fit(x, y, limit=y < 2.5)
    fit = sb.fit(x, np.maximum(y, 2.5), limit=-1 * (y < 2.5))
    assert "that the value is below" in str(fit)
    with pytest.raises(sb.InputError, match='method="bayes"'):
        sb.sizer(x, np.maximum(y, 2.5), fit=fit)
