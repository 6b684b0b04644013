"""Redraw the manual's own pictures: python docs/draw.py DATA_FOLDER. The examples draw the rest."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import smoothbands as sb

data, out = Path(sys.argv[1], "clean"), Path(__file__).parent / "img"
fossil, coal, lungs, geyser = (
    sb.read_table(data / f"{name}.csv") for name in ("fossil", "coal_disasters", "bpd", "faithful")
)
fit = sb.fit(1, 2, data=fossil)
ax = fit.plot()
ax.set(xlabel="age (million years)", ylabel="strontium ratio in fossil shells")
ax.annotate("Is this dip real?", (98.6, 0.707385), (98.6, 0.70729), ha="center", arrowprops={"arrowstyle": "->"})
ax.figure.savefig(out / "fossil.png", dpi=120)
fit.plot(amplitude=True).figure.savefig(out / "both.png", dpi=110)
sb.sizer(1, 2, data=fossil, fit=fit).plot().figure.savefig(out / "sizer.png", dpi=110)

figure, axes = plt.subplots(3, figsize=(7.5, 10), layout="constrained")
results = (
    sb.fit(1, 2, data=coal, family="poisson"),
    sb.fit(1, 2, data=lungs, family="binomial"),
    sb.density(2, data=geyser),
)
for ax, result in zip(axes, results, strict=True):
    result.plot(ax, amplitude=True)
figure.savefig(out / "counts.png", dpi=100)

GALLERY = {
    "fossil.csv": "Strontium in fossils",
    "faithful.csv": "Old Faithful",
    "nile.csv": "The Nile",
    "global_temperature.csv": "Global temperature",
    "co2_monthly.csv": "Carbon dioxide",
    "age_income.csv": "Income and age",
    "lidar.csv": "Lidar",
    "mcycle.csv": "A helmet in a crash",
    "crts_sn_CSS120825.csv": "A supernova",
    "crts_agn_CSS111128.csv": "An active galaxy",
    "crts_blazar_CSS130302.csv": "A blazar",
    "../asis/OB03235_OGLE.tbl.txt": "A microlensing event",
}
figure, axes = plt.subplots(6, 2, figsize=(12, 20), layout="constrained")
for ax, (name, title) in zip(axes.flat, GALLERY.items(), strict=True):
    fit = sb.fit(1, 2, data=sb.read_table(data / name))
    assert "Check:" not in str(fit), "The gallery's page says that none fires."
    fit.plot(ax, invert_y=name.startswith(("crts", "../asis")))
    ax.set_title(f"{title}: {', '.join(fit.model) or 'no parts'}", fontsize=11)
figure.savefig(out / "gallery.png", dpi=80)
