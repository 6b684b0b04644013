"""A length-scale that changes along x: the process runs over a rising warp of x, whose slope divides its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.base import Clues, Found, Nodes, Part, Terms, heavy_tailed
from smoothbands.model.parts.events import find_events

_MOST_KNOTS = 20
_STEP, _TAIL_WEIGHT = 0.6, 0.65  # between knots, in log(slope): close to Student's t on 5 degrees of freedom
_GRADUAL = np.array([1.0, 0.5, 0.25])  # or else the prior sds of Legendre polynomials in log(slope)
_CROWDING = 0.5  # the prior sd of the power of the rows' density that the slope follows
_EVENT = 3.0  # the prior sd of the rise in log(slope) over brief events
_STEEPEST = 25.0
_LEAST_EDF = 3.5
_SHORTEST_STEP = 1e-7  # over shorter ones, rounding would pass for curvature
_EVEN = 0.93  # a wave has 1, and a long stationary process 0.89


@dataclass(frozen=True, eq=False)
class ChangingSmoothness(Part):
    """The slope is linear between knots, and its logarithm averages 0 over the rows.

    That logarithm changes gradually, or walks from knot to knot, or stands higher over brief events.
    """

    knots: Floats
    mixing: Floats  # takes the scores to log(slope) at the knots; the first `steps` of them have heavy tails
    steps: int
    log_odds: float = 0.0
    rivals_process: bool = False
    name, threshold, of_curve, shapes, erratic = "changing_smoothness", 2.0, True, True, True

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.mixing.shape[1]

    @property
    def fine(self) -> bool:  # type: ignore[override]
        return self.rivals_process

    @property
    def obvious(self) -> bool:  # type: ignore[override]
        return self.rivals_process

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        groups, (corners, log_odds) = clues.groups, find_events(*clues.groups.evenly_pooled())
        uneven = clues.edf >= _LEAST_EDF and len(groups.x) >= 6 and _evenness(groups.x, clues.curve) < _EVEN
        if not (demanded or uneven or len(corners)):
            return
        ruler = groups.ruler
        count = min(_MOST_KNOTS, max(len(groups.x) // 2, 3))
        knots = np.interp(np.linspace(0, 1, count), ruler.marks, ruler.x)
        crowding, backwards = -_CROWDING * np.log(np.gradient(knots)), slice(None, None, -1 if ruler.mirrored else 1)
        gradual = np.polynomial.legendre.legvander(np.linspace(-1, 1, count), len(_GRADUAL))[backwards, 1:] * _GRADUAL
        walk = np.tri(count, count - 1, -1)[backwards] * _STEP * np.sqrt((_MOST_KNOTS - 1) / (count - 1))

        def centred(knots: Floats, *columns: Floats) -> Floats:
            mixing = np.ascontiguousarray(np.column_stack(columns))  # as a saved fit holds it, so both round alike
            if clues.model.series.axis.cyclic:
                mixing -= np.outer(knots, mixing[-1] - mixing[0])
            return mixing - np.average(_hats(knots, groups.x, 1), 0, groups.counts) @ mixing

        if len(corners):
            finer = np.union1d(knots, corners)
            finer = finer[np.diff(finer, prepend=-1) > 1e-12]
            ranks, marks = (np.interp(values, groups.x, groups.distinct.cumsum()) for values in (finer, corners))
            heights = np.array([np.interp(ranks, row, [0, 1, 1, 0]) for row in marks]).max(axis=0)
            others = (np.interp(finer, knots, column) for column in (*gradual.T, crowding))
            yield cls(finer, centred(finer, *others, _EVENT * heights), 0, log_odds, True)
        if demanded or uneven:
            yield cls(knots, centred(knots, gradual, crowding), gradual.shape[1])
            yield cls(knots, centred(knots, walk, crowding), walk.shape[1])

    def starts(self) -> Floats:
        starts = np.zeros((self.size, 3 if self.rivals_process else 1))
        starts[-1] = (0.6, 1.2, 1.8) if self.rivals_process else 0.0
        return starts

    def design(self, x: Floats, derivative: int) -> list[Floats]:
        return [_hats(self.knots, x, order) for order in range(derivative + 1)]

    def apply(self, terms: Terms, design: list[Floats], scores: Floats) -> None:
        slopes = self._slopes(scores)
        terms.positions, terms.extent = [hats @ slopes for hats in design], self._whole @ slopes

    def detail(self, nodes: Nodes, window: tuple[float, float], per_span: float, most: int) -> Floats:
        ends = np.union1d(np.clip(self.knots, *window), window)
        x = np.interp(np.arange(16 * len(ends) - 15) / 16, np.arange(len(ends)), ends)
        slopes = self._slopes(nodes[self.name])[:, 0]
        warped = _hats(self.knots, x, 0) @ slopes
        count = 1.5 * (warped[-1] - warped[0]) * max(per_span / (self._whole @ slopes), 6 / nodes["length_scale"][0])
        return np.interp(np.linspace(warped[0], warped[-1], int(min(count, most))), warped, x)

    def sentence(self, found: Found) -> str:
        lengths, axis = found.nodes["length_scale"][0] / found.terms.positions[1][:, 0], found.model.series.axis
        rough, smooth = (
            f"{axis.length_text(lengths[k])} near {axis.position_text(found.x[k], min(1e-2, lengths[k]))}"
            for k in (lengths.argmin(), lengths.argmax())
        )
        return f"The smoothness changes along x: the local length-scale runs from about {rough} to {smooth}."

    @cached_property
    def _whole(self) -> Floats:
        return _hats(self.knots, np.ones(1), 0)[0]

    def _slopes(self, scores: Floats) -> Floats:
        steps = np.concatenate([heavy_tailed(scores[: self.steps], _TAIL_WEIGHT), scores[self.steps :]])
        return np.exp((self.mixing @ steps).clip(-_STEEPEST, _STEEPEST))


def _evenness(x: Floats, curve: Floats) -> float:
    """The mean of the curve's activity along x, over its root mean square. Activity joins slope and curvature."""
    firsts = np.unique(x // (2 * _SHORTEST_STEP), return_index=True)[1]
    firsts = firsts[np.diff(x[firsts], prepend=-1) > _SHORTEST_STEP]
    if len(x := x[firsts]) < 4:
        return 0.0
    slopes = np.diff(curve[firsts]) / np.diff(x)
    widths = (x[2:] - x[:-2]) / 2
    bends, slopes, shares = np.diff(slopes) / widths, (slopes[1:] + slopes[:-1]) / 2, widths / widths.sum()
    activity = sum(values**2 / (shares @ values**2 + 1e-100) for values in (slopes - shares @ slopes, bends))
    return float(shares @ np.sqrt(activity / 2))


def _hats(knots: Floats, x: Floats, derivative: int) -> Floats:
    """The matrix that takes the slopes at the knots to the warp, or a derivative of it. The slope is level outside."""
    widths, rows = np.diff(knots), np.arange(len(x))
    cell = np.clip(knots.searchsorted(x) - 1, 0, len(widths) - 1)
    offset, width = x - knots[cell], widths[cell]
    share = np.clip(offset / width, 0, 1)
    hats = np.zeros((len(x), len(knots)))
    if derivative == 0:
        areas = (np.eye(len(widths), len(knots)) + np.eye(len(widths), len(knots), 1)) * widths[:, None] / 2
        hats += (np.cumsum(areas, axis=0) - areas)[cell]
    whole, right = (
        (offset, share * (offset - share * width / 2)), (1.0, share), (0.0, (np.abs(x - 0.5) <= 0.5) / width)
    )[derivative]  # fmt: skip
    hats[rows, cell] += whole - right
    hats[rows, cell + 1] += right
    return hats
