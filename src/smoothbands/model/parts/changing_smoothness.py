"""A length-scale that changes along x: the process runs over a rising warp of x, whose slope divides its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Groups
from smoothbands.data.wording import counted
from smoothbands.model.kernels import PRIOR_LENGTH, Kernel
from smoothbands.model.parts.base import Clues, Found, Nodes, Part, Terms, heavy_tailed
from smoothbands.model.parts.break_terms import BreakTerms, about_breaks, chosen_places, log_chances
from smoothbands.model.parts.breaks import Break
from smoothbands.model.parts.events import Events, events_in, faint_breaks_in
from smoothbands.model.parts.knots import Hats, logarithmic_knots

_MOST_KNOTS = 20
_STEP, _TAIL_WEIGHT = 0.6, 0.65  # between knots, in log(slope): close to Student's t on 5 degrees of freedom
_GRADUAL = np.array([1.0, 0.5, 0.25])  # or else the prior sds of Legendre polynomials in log(slope)
_CROWDING = 0.5  # the prior sd of the power of the rows' density that the slope follows
_EVENT = 3.0  # the prior sd of the rise in log(slope) over brief events
_USUAL_BREVITY = 4.0  # for which that is meant, as log(all the rows / those of an event)
_BREAK = 4.0  # in lengths
_WORTH_SAYING = 5.0
_STEEPEST = 25.0
_LEAST_EDF = 3.5
_SHORTEST_STEP = 1e-7  # over shorter ones, rounding would pass for curvature
_EVEN = 0.93  # a wave has 1, and a long stationary process 0.89


@dataclass(frozen=True, eq=False)
class ChangingSmoothness(Part):
    """The slope is linear between knots, and its logarithm averages 0 over the rows.

    That logarithm changes gradually, or walks from knot to knot, or stands higher over brief events. For log-spaced x,
    it starts from that of a logarithm. At a step, the warp jumps so far that the curve starts afresh.
    The first score of a part with breaks picks their places.
    """

    knots: Floats
    mixing: Floats  # takes the scores to log(slope) at the knots; the first `steps` of them have heavy tails
    steps: int
    log_odds: float = 0.0
    rivals_process: bool = False
    breaks: tuple[Break, ...] = ()
    base: Floats | float = 0.0  # log(slope) at scores of 0, as a column
    name = "changing_smoothness"
    threshold = 2.0
    of_curve = True
    shapes = True
    erratic = True

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.mixing.shape[1]

    @cached_property
    def columns(self) -> int:  # type: ignore[override]
        return 2 * sum(bool(each.turn) for each in self.breaks)

    @property
    def phrase(self) -> str:  # type: ignore[override]
        breaks = f", with {counted(len(self.breaks), 'break')}" if self.breaks else ""
        return f"a length-scale that changes along x (a monotone warp{breaks})"

    @cached_property
    def logarithmic(self) -> bool:
        return bool(np.any(self.base))

    @property
    def fine(self) -> bool:  # type: ignore[override]
        return self.rivals_process

    @property
    def obvious(self) -> bool:  # type: ignore[override]
        return self.rivals_process

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        axis, x = clues.model.series.axis, clues.model.series.distinct_x
        if not axis.cyclic and (spaced := logarithmic_knots(x, _MOST_KNOTS)) is not None:
            knots, base = spaced
            gradual = _centred(clues, knots, _gradual(len(knots))[:: 1 if base[0] > base[-1] else -1])
            yield cls(knots, gradual, len(_GRADUAL), 0.0, True, base=_centred(clues, knots, base))
        if len((events := events_in(clues.model, clues.groups, clues.season)).places):
            yield cls._over(events, clues)
        if demanded or evenness(clues) < _EVEN:
            knots, gradual, walk, crowding = _shapes(clues.groups)
            for shapes in (gradual, walk):
                yield cls(knots, _centred(clues, knots, shapes, crowding), shapes.shape[1])

    @classmethod
    def with_faint_breaks(cls, clues: Clues) -> Self | None:
        """If there are any."""
        faint = faint_breaks_in(clues)
        events = faint and events_in(clues.model, clues.groups, clues.season).with_breaks(faint)
        return cls._over(events, clues) if events else None

    @classmethod
    def _over(cls, events: Events, clues: Clues) -> Self:
        knots, gradual, _, crowding = _shapes(clues.groups)
        finer = np.union1d(knots, events.outlines)
        finer = finer[np.diff(finer, prepend=-1) > 1e-12]
        others = (np.interp(finer, knots, column) for column in (*gradual.T, crowding))
        placing = [0 * finer] if events.breaks else []
        mixing = _centred(clues, finer, *placing, *others, _EVENT * _heights(clues.groups, finer, events.outlines))
        return cls(finer, mixing, 0, events.log_odds, True, tuple(events.breaks))

    def asked(self, edf: float, peak: Nodes | None, kernel: Kernel) -> float:
        """Whoever spaced x by its logarithm expected the curve to be even in that."""
        return 0.0 if self.logarithmic else self.threshold

    def log_prior(self, nodes: Nodes) -> Floats | float:
        if self.breaks:  # The rows chose the places, and their say must not count twice.
            return self.log_odds - self._log_chances[chosen_places(nodes[self.name][0])]
        if not self.logarithmic:
            return self.log_odds
        # The scale of the length's prior follows the range of x, which a logarithm makes far shorter.
        extent = self._whole @ np.exp(self.base)
        squares = (nodes["length_scale"] / PRIOR_LENGTH) ** 2
        return np.log((1 + squares) / (extent + squares / extent))

    def starts(self) -> Floats:
        starts = np.zeros((self.size, 1 if self.steps else 3))
        starts[-1] = 0.0 if self.steps else (0.6, 1.2, 1.8)
        return starts

    def design(self, x: Floats, derivative: int) -> tuple[list[Hats], BreakTerms]:
        matrices = [Hats.at(self.knots, x, order) for order in range(derivative + 1)]
        return matrices, BreakTerms.at(self.breaks, x, derivative)

    def apply(self, terms: Terms, design: tuple[list[Hats], BreakTerms], scores: Floats) -> None:
        slopes, (matrices, (passed, lines)) = self._slopes(scores), design
        terms.positions, terms.extent = [matrix @ slopes for matrix in matrices], self._whole @ slopes
        if passed is not None:
            jump = _BREAK * terms.nodes["length_scale"]
            terms.positions[0] += passed.take(chosen_places(scores[0]), axis=1) * jump
            terms.extent += sum(not each.turn for each in self.breaks) * jump
        if lines is not None:
            terms.columns[self.name] = lambda: lines.take(chosen_places(scores[0]), axis=2)

    def detail(self, nodes: Nodes, window: tuple[float, float], per_span: float, most: int) -> Floats:
        ends = np.union1d(np.clip(self.knots, *window), window)
        x = np.interp(np.arange(16 * len(ends) - 15) / 16, np.arange(len(ends)), ends)
        slopes = self._slopes(nodes[self.name])
        warped, extent = (Hats.at(self.knots, x, 0) @ slopes)[:, 0], (self._whole @ slopes)[0]
        count = 1.5 * (warped[-1] - warped[0]) * max(per_span / extent, 6 / nodes["length_scale"][0])
        points = np.interp(np.linspace(warped[0], warped[-1], int(min(count, most))), warped, x)
        beside = np.ravel([(each.low, *(each.places[1:] + each.places[:-1]) / 2, each.high) for each in self.breaks])
        return np.append(points, beside[(window[0] < beside) & (beside < window[1])])

    def sentence(self, found: Found) -> str:
        lengths, axis = found.nodes["length_scale"][0] / found.terms.positions[1][:, 0], found.model.series.axis
        rough, smooth = (
            f"{axis.length_text(lengths[k])} near {axis.position_text(found.x[k], min(1e-2, lengths[k]))}"
            for k in (lengths.argmin(), lengths.argmax())
        )
        changes = f"The smoothness changes along x: the local length-scale runs from about {rough} to {smooth}."
        if not self.breaks:
            return changes if rough != smooth else "The smoothness changes only where there are no rows."
        jumps = about_breaks(found.model.breaks, axis)
        return f"{jumps} {changes}" if lengths.max() > _WORTH_SAYING * lengths.min() else jumps

    @cached_property
    def _log_chances(self) -> Floats:
        return log_chances(self.breaks)

    @cached_property
    def _whole(self) -> Floats:
        """Takes the slopes to the warp's range."""
        widths = np.diff(self.knots)
        return (np.append(widths, 0) + np.append(0, widths)) / 2

    def _slopes(self, scores: Floats) -> Floats:
        steps = np.concatenate([heavy_tailed(scores[: self.steps], _TAIL_WEIGHT), scores[self.steps :]])
        return np.exp((self.mixing @ steps + self.base).clip(-_STEEPEST, _STEEPEST))


def _shapes(groups: Groups) -> tuple[Floats, Floats, Floats, Floats]:
    """The knots. At those: the gradual changes in log(slope), the steps of its walk, and the crowding of the rows."""
    ruler, count = groups.ruler, min(_MOST_KNOTS, max(len(groups.x) // 2, 3))
    knots = np.interp(np.linspace(0, 1, count), ruler.marks, ruler.x)
    backwards = slice(None, None, -1 if ruler.mirrored else 1)
    walk = np.tri(count, count - 1, -1)[backwards] * _STEP * np.sqrt((_MOST_KNOTS - 1) / (count - 1))
    return knots, _gradual(count)[backwards], walk, -_CROWDING * np.log(np.gradient(knots))


def _centred(clues: Clues, knots: Floats, *columns: Floats) -> Floats:
    mixing = np.ascontiguousarray(np.column_stack(columns))  # as a saved fit holds it, so both round alike
    if clues.model.series.axis.cyclic:
        mixing -= np.outer(knots, mixing[-1] - mixing[0])
    return mixing - clues.groups.counts @ (Hats.at(knots, clues.groups.x, 1) @ mixing) / clues.groups.counts.sum()


def evenness(clues: Clues) -> float:
    """The mean of the curve's activity along x, over its root mean square. Activity joins slope and curvature."""
    x, curve = clues.groups.x, clues.curve
    if clues.edf < _LEAST_EDF or len(x) < 6:
        return 1.0
    firsts = np.unique(x // (2 * _SHORTEST_STEP), return_index=True)[1]
    firsts = firsts[np.diff(x[firsts], prepend=-1) > _SHORTEST_STEP]
    if len(x := x[firsts]) < 4:
        return 0.0
    slopes = np.diff(curve[firsts]) / np.diff(x)
    widths = (x[2:] - x[:-2]) / 2
    bends = np.diff(slopes) / widths
    slopes = (slopes[1:] + slopes[:-1]) / 2
    shares = widths / widths.sum()
    activity = sum(values**2 / (shares @ values**2 + 1e-100) for values in (slopes - shares @ slopes, bends))
    return float(shares @ np.sqrt(activity / 2))


def _gradual(count: int) -> Floats:
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, count), len(_GRADUAL))[:, 1:] * _GRADUAL


def _heights(groups: Groups, knots: Floats, outlines: Floats) -> Floats:
    """0 away from the events and 1 over them, or more over a very brief one, which must be steeper."""
    ranks, marks = (np.interp(values, groups.x, groups.distinct.cumsum()) for values in (knots, outlines))
    sizes = np.maximum(np.log(groups.distinct.sum() / (1 + np.ptp(marks, axis=1))) / _USUAL_BREVITY, 1)
    shapes = np.reshape([np.interp(ranks, row, [0, 1, 1, 0]) for row in marks], (-1, len(knots)))
    return np.max(shapes * sizes[:, None], axis=0, initial=0)
