"""A process that runs over warped positions, as a function of x."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Terms


@dataclass(frozen=True)
class Warped:
    """By the chain rule, and times a `share` of 1 or 0."""

    conditional: Any
    terms_at: Callable[[int], Terms]
    length: Floats
    share: float

    def mean(self, derivative: int) -> Floats:
        return self._chained(derivative, self.conditional.mean)

    def variance(self, derivative: int) -> Floats:
        """A stationary process's slope and bend are uncorrelated, and stay nearly so given the data."""
        factors = self._factors(derivative)
        return self.share * np.sum([factor**2 * self.conditional.variance(k) for k, factor in factors.items()], axis=0)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        state = rng.bit_generator.state

        def of_order(order: int) -> Floats:
            rng.bit_generator.state = state
            return self.conditional.deviations(order, repeats, rng)

        return self._chained(derivative, of_order)

    def _chained(self, derivative: int, of_order: Callable[[int], Floats]) -> Any:
        if not derivative and self.share:
            return of_order(0)
        return sum(
            (self.share * factor)[:, None] * of_order(order) for order, factor in self._factors(derivative).items()
        )

    def _factors(self, derivative: int) -> dict[int, Floats]:
        slopes = [position / self.length for position in self.terms_at(derivative).positions]
        if derivative == 2:
            return {1: slopes[2], 2: slopes[1] ** 2}
        return {derivative: slopes[1] if derivative else np.ones((1, 1))}
