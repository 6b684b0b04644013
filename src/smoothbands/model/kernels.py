"""The kernels, and what the other layers need to know about each."""

import math
from dataclasses import dataclass
from typing import Any

PRIOR_LENGTH = 1 / 4


@dataclass(frozen=True)
class Kernel:
    name: str
    title: str
    order: int | None  # of its state-space form, if it has one
    stationary: bool = True

    @property
    def derivatives(self) -> int:
        """How many derivatives of the curve can be asked for."""
        return 2 if self.order is None else self.order - 1

    @property
    def bands_by(self) -> str:
        """Under a Matern kernel, length and signal lie on a ridge, which the rule "length_scale" would step off."""
        return "length_scale" if self.order is None else "edf"

    @property
    def length_name(self) -> str:
        return "Length-scale" if self.stationary else "Bandwidth"

    @property
    def prior_length(self) -> float:
        """The scale of the length's default prior, as a share of the span."""
        return PRIOR_LENGTH if self.stationary else PRIOR_LENGTH / 3

    def spectrum(self, rates: Any, length: Any) -> Any:
        """The Fourier transform of the correlation, at angular frequencies. The spline's mean stands in for its 0."""
        import numpy as np  # --help reads this module, and must not wait for NumPy.

        if self.order is None:
            return math.sqrt(2 * math.pi) * length * np.exp(-np.minimum((rates * length) ** 2, 400) / 2)
        if not self.stationary:
            return np.where(rates > 0, np.maximum(rates * length, 1e-50) ** -4, 0.0)
        p, reach = self.order - 1, length / math.sqrt(2 * self.order - 1)
        return 2 ** (2 * p + 1) / math.comb(2 * p, p) * reach / (1 + (rates * reach) ** 2) ** self.order


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("squared_exponential", "squared-exponential kernel", None),
        Kernel("matern12", "Matern 1/2 kernel", 1),
        Kernel("matern32", "Matern 3/2 kernel", 2),
        Kernel("matern52", "Matern 5/2 kernel", 3),
        Kernel("spline", "cubic smoothing spline", 2, stationary=False),
    )
}
