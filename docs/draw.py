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
