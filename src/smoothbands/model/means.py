"""The mean of the process: a part that is given, and a basis whose coefficients are integrated out."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis, in_unit
from smoothbands.data.intake import complete_rows
from smoothbands.tables.columns import numeric_column, read_column

POLYNOMIALS = ("constant", "linear", "quadratic")

# Five-point differences over this share of the span: the truncation and the rounding are both near 1e-8 or below.
_STEP = 2e-4
_STENCILS = (np.array([1, -8, 0, 8, -1]) / (12 * _STEP), np.array([-1, 16, -30, 16, -1]) / (12 * _STEP**2))


@dataclass(frozen=True)
class GivenCurve:
    """A function of the caller's, evaluated at scaled positions."""

    function: Callable[[Any], Any]
    axis: Axis
    role: str
    y_unit: Any = None  # to which any quantity that it gives is converted

    def __call__(self, at: Floats, derivative: int = 0) -> Floats:
        if derivative:
            # The function may be undefined just outside the data.
            inside = np.where(np.abs(at - 0.5) <= 0.5, np.clip(at, 2 * _STEP, 1 - 2 * _STEP), at)
            return _STENCILS[derivative - 1] @ np.array([self(inside + k * _STEP) for k in range(-2, 3)])
        try:
            result = self.function(self.axis.positions(at))
        except TypeError as error:
            raise InputError(
                f"{self.role} must take an array of x, as NumPy's functions do. It raised: {error}"
            ) from error
        result = result if self.y_unit is None else in_unit(result, self.y_unit, self.role)
        values = numeric_column(np.full(len(at), result) if np.ndim(result) == 0 else result, self.role).values
        if len(values) != len(at):
            raise InputError(f"{self.role} gave {len(values)} values for {len(at)} positions. It must give one each.")
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            where = self.axis.position_text(at[bad[0]], 1e-5)
            raise InputError(f"{self.role} is not finite at x = {where}. It must be defined over the whole range.")
        return values


def interpolant(x: Any, y: Any, data: Any) -> Callable[[Any], Floats]:
    """A function through the rows of a table, by a cubic spline, so that it has no corners to count as roughness."""
    from scipy.interpolate import CubicSpline

    x_column = read_column(x, "x", data)
    _, (x_values, y_values) = complete_rows({"x": x_column, "y": numeric_column(y, "y", data)})
    knots, first = np.unique(x_values, return_index=True)
    if len(knots) < max(len(x_values), 2):
        raise InputError("The curve's table needs two or more rows, with no x repeated.")
    axis = Axis(x_column.label, knots[0], knots[-1] - knots[0], x_column.clock)
    spline = CubicSpline((knots - axis.start) / axis.span, y_values[first])

    def evaluate(positions: Any) -> Floats:
        at = axis.scaled(positions, "x")
        return np.where(np.abs(at - 0.5) < 0.501, spline(at), np.nan)

    return evaluate


@dataclass(frozen=True)
class Mean:
    name: str
    given: float | GivenCurve
    powers: int = 0  # the basis has the powers of x below this one
    functions: tuple[GivenCurve, ...] = ()
    covariates: int = 0  # how many terms they have; these come last, and are 0 along the curve

    @property
    def size(self) -> int:
        return self.powers + len(self.functions) + self.covariates

    @cached_property
    def turns(self) -> int:
        """The most times that any of the caller's functions turns over the range of x."""
        functions = [*self.functions, *[self.given] * isinstance(self.given, GivenCurve)]
        for size in (4001, 400_001) if functions else ():
            at = (np.arange(size) + np.arange(size) * 0.618034 % 0.5) / size  # Uneven, so that no period can hide.
            rises = [np.diff(function(at)) for function in functions]  # type: ignore[operator]
            signs = [np.sign(rise[np.abs(rise) > 1e-9 * np.abs(rise).max()]) for rise in rises]
            if (turns := max(np.count_nonzero(np.diff(sign)) for sign in signs)) < size / 8:
                break
        return int(turns) if functions else 0

    def offset(self, at: Floats, derivative: int = 0) -> Floats | float:
        if isinstance(self.given, GivenCurve):
            return self.given(at, derivative)
        return 0.0 if derivative else self.given

    def basis(self, at: Floats, derivative: int = 0) -> Floats:
        """Shape (size, points)."""
        rows = np.zeros((self.size, len(at)))
        for power in range(derivative, self.powers):
            rows[power] = np.prod(range(power, power - derivative, -1)) * (at - 0.5) ** (power - derivative)
        for row, function in enumerate(self.functions, self.powers):
            rows[row] = function(at, derivative)
        return rows


def read_mean(mean: Any, axis: Axis, middle: Callable[[], float], y_unit: Any = None) -> Mean:
    """`middle` gives the level that "median" stands for."""
    if isinstance(mean, str):
        if mean == "median" or mean in POLYNOMIALS:
            return Mean(mean, middle(), POLYNOMIALS.index(mean) + 1 if mean in POLYNOMIALS else 0)
    elif callable(mean):
        return Mean("given", GivenCurve(mean, axis, "mean", y_unit))
    elif isinstance(mean, numbers.Real) and np.isfinite(float(mean)):
        return Mean("given", float(mean))
    elif isinstance(mean, Sequence) and len(mean) and all(map(callable, mean)):
        return Mean("basis", 0.0, 0, tuple(GivenCurve(function, axis, "the basis") for function in mean))
    raise InputError(
        f"mean cannot be {mean!r}. Give a finite number, a function of x, a list of basis functions, "
        f"or one of: median, {', '.join(POLYNOMIALS)}."
    )
