"""Redraw Figures 1 to 4 of Faraway (2016) from a folder that holds agn_digitised.csv and fossil.csv."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from pygam import LinearGAM, s
from skmisc.loess import loess

import smoothbands as sb

BLUE, ORANGE, PALE = "#0072B2", "#D55E00", "#b9d3e6"


def light_curve_panels(day, mag, titles):
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    for ax, title in zip(axes, titles, strict=True):
        ax.plot(day, mag, "o", color="#6b6b6b", markersize=3, markeredgewidth=0, alpha=0.7)
        ax.set_xlabel("day")
        ax.set_title(title, fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("magnitude")
    axes[0].invert_yaxis()
    return figure, axes


def ordinary_bands(day, mag, at):
    """The mean, lower and upper curves from loess, and from a cubic spline whose penalty is chosen by GCV."""
    local = loess(day, mag, span=0.75, degree=2)
    local.fit()
    prediction = local.predict(at, stderror=True)
    interval = prediction.confidence()
    spline = LinearGAM(s(0, n_splines=12)).gridsearch(
        day[:, None], mag, lam=np.logspace(-3, 4, 40), objective="GCV", progress=False
    )
    return np.array([interval.fit, interval.lower, interval.upper]), np.array(
        [spline.predict(at), *spline.confidence_intervals(at).T]
    )


def figure_1(day, mag, at, bands):
    figure, axes = light_curve_panels(day, mag, ["loess, span 0.75", "cubic spline, chosen by GCV"])
    for ax, (mean, lower, upper) in zip(axes, bands, strict=True):
        ax.fill_between(at, lower, upper, color=PALE)
        ax.plot(at, mean, color=BLUE)
    return figure


def figure_2(day, mag, at, spline_band):
    mean, lower, upper = spline_band
    curves = mean + 0.45 * (upper - lower) * np.sin(at / 6), upper - 0.01
    fit = sb.fit(day, mag, model="plain")
    checks = [fit.check_curve(lambda x, curve=curve: np.interp(x, at, curve)) for curve in curves]
    titles = [
        f"{name}\nfit p = {check.fit_pvalue:.3f}, roughness p = {check.roughness_pvalue:.3f}"
        for name, check in zip(("a fast wiggle", "the band's edge, less a little"), checks, strict=True)
    ]
    figure, axes = light_curve_panels(day, mag, titles)
    for ax, curve, check in zip(axes, curves, checks, strict=True):
        ax.fill_between(at, lower, upper, color=PALE)
        ax.plot(at, curve, color=ORANGE, linewidth=1)
        print(check)
    return figure


def figure_3(day, mag):
    squared = sb.HalfCauchy(squared=True)
    fit = sb.fit(day, mag, priors=sb.Priors(length_scale=squared, signal_sd=squared, noise_sd=squared))
    print(f"Light curve: length-scale {fit.length_scale}. {str(fit.smoothness_bands()).splitlines()[0]}")
    ax = fit.plot(amplitude=False)
    ax.set(xlabel="day", ylabel="magnitude")
    ax.invert_yaxis()
    return ax.figure


def figure_4(fossil):
    fit = sb.fit("age", "strontium_ratio", data=fossil, model="plain")
    print(f"Fossils: length-scale {fit.length_scale}. {str(fit.smoothness_bands()).splitlines()[0]}")
    ax = fit.plot(amplitude=False)
    ax.set(xlabel="age (million years)", ylabel="strontium ratio")
    return ax.figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data; it may also hold them under clean/")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write figure1.png to figure4.png")
    arguments = parser.parse_args()
    folder = arguments.data / "clean" if (arguments.data / "clean").is_dir() else arguments.data
    try:
        light, fossil = sb.read_table(folder / "agn_digitised.csv"), sb.read_table(folder / "fossil.csv")
    except sb.InputError as error:
        parser.error(str(error))
    day, mag = light["day"], light["mag"]
    at = np.linspace(day.min(), day.max(), 2000)
    bands = ordinary_bands(day, mag, at)
    figures = figure_1(day, mag, at, bands), figure_2(day, mag, at, bands[1]), figure_3(day, mag), figure_4(fossil)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for number, figure in enumerate(figures, 1):
        figure.savefig(arguments.out / f"figure{number}.png", dpi=110)


if __name__ == "__main__":
    main()
