"""Posterior draws over a stretch of x. Every question about shape, and every measurement, is a function of these."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.options import check_window, generator
from smoothbands.data.wording import counted
from smoothbands.posterior.random_curve import DRAWS, RandomCurve
from smoothbands.questions.distribution import PositionDistribution

_SLIGHT = 0.02  # of a window, by which it may overhang the data without remark
_INTO_A_GAP = 0.1  # of its width; nearer to its edge, the rows there still hold the curve


class Window:
    """`points` are on the unit interval. To show what lies on the join, a whole cycle may be laid out three times."""

    def __init__(self, curves: RandomCurve, between: Any, rng: Any, *, least: int = 0, wraps: bool = True) -> None:
        self.curves, self.rng, self._stated = curves, generator(rng), between is not None
        self.low, self.high = check_window(between, curves.axis)
        self.grid = curves.grid_for_questions((self.low, self.high), least)
        self.points, self.wraps = self.grid.points, wraps and curves.axis.cyclic and between is None
        if self.wraps:
            self.points = np.concatenate([self.points[:-1] + turn for turn in (-1, 0, 1)])

    @property
    def own(self) -> slice:
        """The points that are not copies."""
        return slice(len(self.points) // 3, 2 * len(self.points) // 3) if self.wraps else slice(0, len(self.points))

    def each(self, function: Callable[[Floats], Any], size: int = DRAWS) -> Any:
        """`function` takes draws as columns, which it may overwrite. The last axis of its result is the draw."""
        batches = self.curves.draws(self.grid.points, 0, size, self.rng)
        laid_out = (np.tile(batch[:-1], (3, 1)) if self.wraps else batch for batch in batches)
        return np.concatenate(list(map(function, laid_out)), axis=-1)

    def located(self, places: Floats) -> PositionDistribution:
        """On a cycle the median lies within it, and the other quantiles run on across the join."""
        if self.curves.axis.cyclic:
            centre = np.angle(np.exp(2j * np.pi * places).sum()) / (2 * np.pi)
            places = (places - centre + 0.5) % 1 + centre - 0.5
            places -= np.floor(np.median(places))
        return PositionDistribution(places, self.curves.axis)

    def saying(self, sentence: str) -> dict[str, Any]:
        """The fields that every answer has."""
        return {"sentence": sentence, "marked": (self.low, self.high) if self._stated else None}

    @property
    def words(self) -> str:
        """For a sentence: the window, if it was stated."""
        return f" between {self._span(self.low, self.high, ' and ')}" if self._stated else ""

    def caveat(self, places: Floats | None = None, share: float = 0.25) -> str:
        """Whether this `share` of an answer's `places`, or else of the window, lies where there are no data."""
        slack, outside = _SLIGHT * (self.high - self.low), not self.curves.axis.cyclic
        if outside and (self.low < -slack or self.high > 1 + slack):
            some = "part of " * bool(self.low < 1 and self.high > 0)
            return f" The data run only from {self._span(0, 1, ' to ')}, so {some}this window has none."
        starts, ends = self._gaps.T
        inner = starts + _INTO_A_GAP * (ends - starts), ends - _INTO_A_GAP * (ends - starts)
        if places is None:
            shares = (np.minimum(inner[1], self.high) - np.maximum(inner[0], self.low)) / (self.high - self.low)
        else:
            ordered = np.sort(places if outside else places % 1)
            shares = (ordered.searchsorted(inner[1]) - ordered.searchsorted(inner[0])) / len(places)
        if shares.max(initial=0) < share:
            return ""
        gap = self._span(starts[shares.argmax()], ends[shares.argmax()], " to ")
        if shares.max() < 0.5:
            return f" There are no data from {gap}, so this rests in part on how much the curve varies elsewhere."
        return f" There are no data from {gap}, so this reflects only how much the curve varies elsewhere."

    @property
    def set_aside(self) -> str:
        """A feature that only a row or two show is taken for an error."""
        count = np.count_nonzero((self.low <= (x := self.curves.set_aside)) & (x <= self.high))
        return f" This leaves out {counted(int(count), 'outlying row')} there." if count and self._stated else ""

    @cached_property
    def _gaps(self) -> Floats:
        gaps = self.curves.gaps()
        return np.concatenate([gaps + turn for turn in (0, -1, 1)]) if self.curves.axis.cyclic else gaps

    def _span(self, start: float, end: float, joint: str) -> str:
        resolution = 1e-3 if (start, end) == (0, 1) else max((end - start) / 50, 1e-9)
        wrapped = (place % 1 if self.curves.axis.cyclic and not 0 <= place <= 1 else place for place in (start, end))
        return joint.join(self.curves.axis.position_text(place, resolution) for place in wrapped)
