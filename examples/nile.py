"""Smooth a century of the Nile's yearly flow at Aswan, and draw it to nile.png.

The data are public domain, and come with statsmodels, which credits Cobb (1978), Biometrika 65, 243-251.
"""

from statsmodels.datasets import nile

import smoothbands as sb

fit = sb.fit("year", "volume", data=nile.load_pandas().data)
print(fit)
ax = fit.plot()
ax.set_ylabel("flow (10⁸ m³)")
ax.figure.savefig("nile.png", dpi=130)
print("Wrote nile.png.")
