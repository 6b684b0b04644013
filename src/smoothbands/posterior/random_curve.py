"""All that a band, a draw or a question about shape needs of a curve: that of a fit, or the difference of two."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis
from smoothbands.data.options import check_count
from smoothbands.model.kernels import Kernel
from smoothbands.posterior.grids import MOST_POINTS, Grid

DRAWS = 4096  # a probability's Monte Carlo error is then at most 0.008
_POINTS_PER_CYCLE = 6


class Spread(NamedTuple):
    mean: Floats
    sd: Floats
    quantiles: Floats  # shape (levels, points)


class RandomCurve(ABC):
    """Heights are in y's units, and positions are sorted, on the axis's unit interval."""

    axis: Axis
    kernel: Kernel  # the roughest that it has
    breaks: Floats
    set_aside: Floats  # the positions of the outlying rows
    cycles: float  # of the fastest period that it has
    label: str
    y_unit: Any
    on_phases: bool  # whether it is known only at the points of its grid, as a week is at its days

    @abstractmethod
    def of(self, part: Any) -> RandomCurve:
        """The trend or the season, or with None the whole."""

    @abstractmethod
    def grid(self, window: tuple[float, float] = (0.0, 1.0), least: int = 0) -> Grid:
        """Points that are close enough together to show everything that a draw does."""

    def grid_for_questions(self, window: tuple[float, float] = (0.0, 1.0), least: int = 0) -> Grid:
        """A band may skip some of a thousand cycles, but a count of turns may not."""
        grid, wanted = self.grid(window, least), math.ceil(_POINTS_PER_CYCLE * self.cycles * (window[1] - window[0]))
        if self.on_phases or len(grid.points) >= wanted:
            return grid
        return Grid(np.linspace(*window, min(wanted, MOST_POINTS)), grid.resolved and wanted <= MOST_POINTS)

    @abstractmethod
    def gaps(self) -> Floats:
        """Rows of (start, end): the stretches between rows, in which the curve is mostly a guess."""

    @abstractmethod
    def draws(self, at: Floats, derivative: int, size: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Joint draws, as the columns of several arrays.

        The random numbers used do not depend on `derivative`, so one seed gives the same functions each time.
        """

    @abstractmethod
    def spread(self, at: Floats, derivative: int, levels: tuple[float, ...]) -> Spread:
        """The pointwise mean, sd and quantiles."""

    @property
    def smooth(self) -> bool:
        """Whether it can be interpolated between close points."""
        return self.kernel.derivatives > 0 and not len(self.breaks) and not self.on_phases

    def even_scale(self) -> tuple[Any, Any]:
        """A map to a scale on which the uncertainty is even-sided, and its inverse. Each makes a new array."""
        return np.positive, np.positive

    def comparable_with(self, other: RandomCurve) -> RandomCurve:
        """As it should be taken for a difference between the two."""
        return self

    def unlinked(self) -> RandomCurve:
        """A curve that rises and falls with this one, and whose slope is about as uncertain on either side."""
        return self

    def check_derivative(self, derivative: Any, purpose: str | None = None) -> int:
        derivative = check_count("derivative", derivative, 0, 2)
        if derivative > self.kernel.derivatives:
            needs = "a slope" if derivative == 1 else "a second derivative"
            smoother = ("matern32", "matern52")[derivative - 1]
            raise InputError(
                f"{purpose or f'derivative={derivative}'} needs {needs}, which curves under the "
                f'{self.kernel.title} do not have. Use a smoother kernel, such as "{smoother}".'
            )
        return derivative

    def sorted_positions(self, at: Any) -> tuple[Floats, Any]:
        """The caller's distinct positions in order, and the index that restores the caller's order."""
        return np.unique(self.axis.scaled(at, "at"), return_inverse=True)
