"""What breaks do to the curve. One score picks a place for each of them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.axis import Axis
from smoothbands.data.wording import listed
from smoothbands.model.parts.breaks import PLACES, Break

_BETWEEN_PLACES = np.array([NormalDist().inv_cdf(level) for level in (PLACES[1:] + PLACES[:-1]) / 2])
_MOST_NAMED = 5


class BreakTerms(NamedTuple):
    """At some x, with a last axis for the choice of places."""

    steps_passed: Integers | None
    corner_columns: Floats | None  # a line on each side of each corner

    @classmethod
    def at(cls, breaks: tuple[Break, ...], x: Floats, derivative: int) -> BreakTerms:
        steps, lines = [], []
        for each, order in _shuffled(breaks):
            if not each.turn:
                steps.append(each.places[order])
                continue
            for side in (-1, 1):
                beyond = np.maximum(side * (x[:, None] - each.places[order]), 0)
                lines.append((beyond, side * (beyond > 0), 0 * beyond)[derivative] * each.turn)
        passed = np.column_stack([places.searchsorted(x) for places in np.sort(steps, axis=0).T]) if steps else None
        return cls(passed, np.stack(lines, axis=1) if lines else None)


def chosen_places(score: Floats) -> Integers:
    return _BETWEEN_PLACES.searchsorted(score)


def log_chances(breaks: tuple[Break, ...]) -> Floats:
    """That the rows gave to each choice."""
    return np.sum([each.log_chances[order] for each, order in _shuffled(breaks)], axis=0)


def about_breaks(breaks: Floats, axis: Axis) -> str:
    places = listed([axis.position_text((low + high) / 2, (high - low) / 2) for low, high in breaks[:_MOST_NAMED]])
    which = f"at {places}" if len(breaks) <= _MOST_NAMED else f"in {len(breaks)} places, first at {places}"
    return f"The curve jumps or turns abruptly {which}."


def _shuffled(breaks: tuple[Break, ...]) -> list[tuple[Break, Integers]]:
    """Each with an order for its places, so that neighbours do not move together. The median stays put."""
    middle, ranks = len(PLACES) // 2, np.arange(len(PLACES))
    return [(each, (middle + (ranks - middle) * 4 ** (k % 2)) % len(PLACES)) for k, each in enumerate(breaks)]
