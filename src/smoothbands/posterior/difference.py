"""One fitted curve less another, over the range that they share. The two are independent."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis
from smoothbands.posterior.grids import Grid
from smoothbands.posterior.random_curve import RandomCurve, Spread

_VALUES_AT_ONCE = 1e7


class DifferenceCurve(RandomCurve):
    """It has the first curve's units and clock."""

    def __init__(self, first: RandomCurve, second: RandomCurve) -> None:
        self.curves, a, b = (first.comparable_with(second), second.comparable_with(first)), first.axis, second.axis
        self.adjusted = self.curves[0] is not first  # for covariates
        if (a.clock and a.clock.has_dates) != (b.clock and b.clock.has_dates):
            raise InputError("The two fits have different kinds of x. Fit both against numbers, or both against dates.")
        self._height = _factor(second.y_unit, first.y_unit, "y")
        self._stretch = _factor(b.unit, a.unit, "x")
        self._shift = 0.0 if a.clock is None or b.clock is None else float(a.clock.days(b.clock.origin))
        if a.clock and b.clock and a.clock.scale != b.clock.scale and None not in (a.clock.scale, b.clock.scale):
            raise InputError(
                f"The two fits have the time scales {a.clock.scale} and {b.clock.scale}. Use one for both."
            )
        ends = np.array([self._from(k, np.array([0.0, 1.0])) for k in (0, 1)])
        start, end = ends[:, 0].max(), ends[:, 1].min()
        if not start < end:
            ranges = (" to ".join(map(axis.position_text, (0, 1))) for axis in (a, b))
            raise InputError(f"The two fits share no range of x: they run {' and '.join(ranges)}. Check their units.")
        cyclic = a.cyclic and b.cyclic and np.allclose(ends[0], ends[1])
        self.axis = Axis(a.label, start, end - start, a.clock, a.unit, cyclic)
        self.kernel = min(first.kernel, second.kernel, key=lambda kernel: kernel.derivatives)
        self.y_unit = first.y_unit
        self.on_phases = first.on_phases or second.on_phases
        breaks = self.axis.unit_interval(np.concatenate([self._from(k, self.curves[k].breaks) for k in (0, 1)]))
        self.breaks = np.unique(breaks[(breaks[:, 1] > 0) & (breaks[:, 0] < 1)], axis=0)
        aside = [self._from(k, self.curves[k].set_aside) for k in (0, 1)]
        self.set_aside = self.axis.unit_interval(np.concatenate(aside))
        self.cycles = max(self.curves[k].cycles * (end - start) / np.ptp(ends[k]) for k in (0, 1))
        self.label = (
            f"difference in {first.label}" if first.label == second.label else f"{first.label} - {second.label}"
        )

    def of(self, part: Any) -> DifferenceCurve:
        return self if part is None else DifferenceCurve(self.curves[0].of(part), self.curves[1].of(part))

    def grid(self, window: tuple[float, float] = (0.0, 1.0), least: int = 0) -> Grid:
        """That of a curve that is on phases; or the finer of the two where both are even; otherwise both."""
        grids = [curve.grid(tuple(self._to(k, np.array(window))), least) for k, curve in enumerate(self.curves)]
        sets = [self.axis.unit_interval(self._from(k, grid.points)) for k, grid in enumerate(grids)]
        if self.on_phases:
            points = sets[0] if self.curves[0].on_phases else sets[1]
        elif all(np.ptp(np.diff(points)) < 1e-6 * (points[1] - points[0]) for points in sets):
            points = np.linspace(*window, max(map(len, sets)))
        else:
            points = np.union1d(sets[0], sets[1])
            points = points[np.append(True, np.diff(points) > 1e-9)]
            points[[0, -1]] = window
        return Grid(points, all(grid.resolved for grid in grids))

    def gaps(self) -> Floats:
        return self.axis.unit_interval(np.concatenate([self._from(k, self.curves[k].gaps()) for k in (0, 1)]))

    def draws(self, at: Floats, derivative: int, size: int, rng: np.random.Generator) -> Iterator[Floats]:
        batch = max(int(_VALUES_AT_ONCE / len(at)), 64)
        for done in range(0, size, batch):
            count = min(batch, size - done)
            first, second = (
                np.hstack(list(curve.draws(self._to(k, at), derivative, count, rng)))
                for k, curve in enumerate(self.curves)
            )
            first -= self._unit(derivative) * second.take(rng.permutation(count), axis=1)  # Both came in order.
            yield first

    def spread(self, at: Floats, derivative: int, levels: tuple[float, ...]) -> Spread:
        """The two curves' distances to their quantiles add in quadrature, which is exact for normal ones."""
        first = self.curves[0].spread(self._to(0, at), derivative, levels)
        second = self.curves[1].spread(self._to(1, at), derivative, tuple(1 - level for level in levels))
        second = Spread(*(field * self._unit(derivative) for field in second))
        mean, signs = first.mean - second.mean, np.sign(np.array(levels) - 0.5)[:, None]
        distances = np.hypot(first.quantiles - first.mean, second.quantiles - second.mean)
        return Spread(mean, np.hypot(first.sd, second.sd), mean + signs * distances)

    def _unit(self, derivative: int) -> float:
        return self._height / self._stretch**derivative

    def _from(self, which: int, scaled: Floats) -> Floats:
        """From that curve's unit interval to the first's x."""
        values = self.curves[which].axis.values(scaled)
        return values * self._stretch + self._shift if which else values

    def _to(self, which: int, at: Floats) -> Floats:
        values = self.axis.values(at)
        return self.curves[which].axis.unit_interval((values - self._shift) / self._stretch if which else values)


def _factor(unit: Any, target: Any, role: str) -> float:
    if unit is None or target is None:
        return 1.0
    if not unit.is_equivalent(target):
        raise InputError(f"The two fits have {role} in {target} and in {unit}. Fit both in units of one kind.")
    return float(unit.to(target))
