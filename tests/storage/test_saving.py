import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from astropy import units as u
from astropy.time import Time
from numpy.testing import assert_allclose

import smoothbands as sb

HERE, RNG = Path(__file__).parent, np.random.default_rng(0)
X = np.arange(240.0)
Y = np.sin(X / 20) + RNG.normal(0, 0.3, 240)
BUSY = Y + X / 50 + np.sin(X * np.pi / 6) + 8 * (X == 77) + RNG.normal(0, X / 300)
DATES = pd.date_range("2021-03-01", periods=240, tz="America/New_York")
MANY = np.arange(3000)
COUNTS, RARE = RNG.poisson(20 + 9 * np.sin(MANY / 300)), RNG.random(3000) < 0.05 * np.exp(-((MANY / 150 - 10) ** 2))
FITS = {
    "plain": lambda: sb.fit(X, Y, model="plain"),
    "parts": lambda: sb.fit(DATES, np.where(X == 5, np.nan, BUSY)),
    "warp": lambda: sb.fit(X, Y, model=["changing_smoothness", "autocorrelation"]),
    "sharp bins": lambda: sb.fit(MANY, 3 * (MANY > 1700) + np.random.default_rng(1).normal(0, 0.4, 3000)),
    "eclipse": lambda: sb.fit(X, Y - 3 * (X % 23.3 < 2)),
    "tones": lambda: sb.fit(X, Y + np.sin(X / 1.3) + np.sin(X / 2.1) / 2),
    "cycle": lambda: sb.fit(X, Y, cyclic=(0, 125.66)),
    "units": lambda: sb.fit(Time(59000 + X, format="mjd", scale="tdb"), Y * u.mJy, yerr=0.1 + X / 999, noise="jitter"),
    "priors": lambda: sb.fit(X * u.h, Y, priors=sb.Priors(length_scale=1 * u.day, signal_sd=scipy.stats.lognorm(0.5))),
    "covariates": lambda: sb.fit(X // 2, Y + X % 3, covariates={"site": (X % 3).astype(str)}, kernel="spline"),
    "limits": lambda: sb.fit(X, np.maximum(Y, -0.5), limit=-1 * (Y < -0.5)),
    "student": lambda: sb.fit(X[::5], Y[::5], family="student_t", df=3),
    "yes or no": lambda: sb.fit(X, Y > 0.5),
    "expanded": lambda: sb.fit(MANY, COUNTS, family="poisson"),
    "binned": lambda: sb.fit(MANY, RARE),
    "dispersed": lambda: sb.fit(X, np.round(np.exp(3 + 2 * Y)), family="poisson"),
    "noiseless": lambda: sb.fit(np.append(X, X[:5]), np.sin(np.append(X, X[:5]) / 20)),
}  # fmt: skip


def answers(fit):
    band = fit.amplitude_band()
    return np.concatenate([band.lower, band.upper, fit.smoothness_bands().rough, fit.sample(3).ravel(), fit.residuals])


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_gives_the_same_answers_without_fitting(name, tmp_path, monkeypatch):
    (fit := FITS[name]()).save(tmp_path / "fit")
    with monkeypatch.context() as patch:
        for target in ("lattice.posterior.integrate_lengths", "cubature.posterior.sample", "cubature.modes.climb"):
            patch.setattr(f"smoothbands.posterior.{target}", None)
        loaded = sb.load(tmp_path / "fit")
    assert_allclose(answers(loaded), answers(fit), rtol=1e-9)
    assert (str(loaded), str(loaded.highest())) == (str(fit), str(fit.highest()))
    assert np.all(loaded.amplitude_band().x == fit.amplitude_band().x) and loaded._curves.axis == fit._curves.axis


@pytest.mark.parametrize("path", sorted(HERE.glob("format_*/*.fit")), ids=lambda path: path.stem)
def test_files_of_every_format_open_for_good(path):
    """Never write these files again: they stand for what users have stored."""
    fit, expected = sb.load(path), json.loads(path.with_name("answers.json").read_text())[path.stem]
    assert list(fit.model) == expected["model"] and fit.n == expected["n"]
    assert_allclose(fit.edf.interval(), expected["edf"], rtol=2e-3)
    assert_allclose(fit.predict()[::40], expected["curve"], atol=0.01 * np.ptp(expected["curve"]))


def test_damage_and_newer_formats_are_refused(wave_fit, tmp_path):
    wave_fit.save(path := tmp_path / "fit")
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for content, message in (
        (whole[: len(whole) // 2], "damaged"), (whole[:5000] + b"!" + whole[5001:], "damaged"),
        (b"x,y\n1,2", "not a saved"),
    ):  # fmt: skip
        path.write_bytes(content)
        with pytest.raises(sb.InputError, match=message):
            sb.load(path)
    for old, new, message in (
        (b'"format": 7', b'"format": 8', "newer"),
        (b'"shape": [80]', b'"shape": [70]', "damaged"),
    ):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content.replace(old, new, 1))
        with pytest.raises(sb.InputError, match=message):
            sb.load(path)


def test_a_function_is_refused_and_nothing_is_lost(wave, tmp_path):
    (path := tmp_path / "fit").write_text("earlier")
    for mean in (np.sin, [np.sin]):
        with pytest.raises(sb.InputError, match="holds no code"):
            sb.fit(*wave, mean=mean).save(path)
    assert path.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 1
