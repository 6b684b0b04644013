"""A level, a slope and a bend, to which the curve returns in gaps and beyond the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.kernels import Kernel
from smoothbands.model.parts.base import Clues, Found, Nodes, Part, Terms

_SIZES = np.array([1.0, math.sqrt(12), 0.5 * math.sqrt(180)])  # each term's sd over x is then 1, 1 and 0.5 of y's
# The share of the curve's variance that the three terms must explain. A process of few degrees of freedom is as good
# as a trend unless they explain nearly all.
_OF_ROUGH, _OF_SMOOTH, _ROUGH_EDF = 0.6, 0.98, 10

# Half the prior's mass is on the line alone: on a signal so faint that it, and the bend with it, are absent.
ALONE = -14.0
_FAINT = math.exp(ALONE / 2)


@dataclass(frozen=True)
class Trend(Part):
    seasonal: bool = False
    name = "trend"
    threshold = 2.0
    of_curve = True
    rivals_process = True
    columns = len(_SIZES)
    phrase = "a quadratic trend"

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        model, groups = clues.model, clues.groups
        roots = np.sqrt(groups.counts)
        curve = (clues.curve - clues.curve @ groups.counts / groups.counts.sum()) * roots
        columns = cls().design(groups.x, 0)[..., 0] * roots[:, None]
        fitted = columns @ np.linalg.lstsq(columns, curve)[0]
        wanted = model.mean.name == "median" and model.kernel.stationary and not model.series.axis.cyclic
        least = _OF_ROUGH if clues.edf > _ROUGH_EDF or model.has("season") else _OF_SMOOTH
        if demanded or (wanted and np.dot(fitted, fitted) > least * np.dot(curve, curve)):
            yield cls(model.has("season"))

    def asked(self, edf: float, peak: Nodes | None, kernel: Kernel) -> float:
        """A long process can mimic a trend within the data, but a seasonal series is forecast far beyond them."""
        return 0.0 if self.seasonal else self.threshold

    def design(self, x: Floats, derivative: int) -> Floats:
        """The bend straightens beyond the data."""
        ones, centred, inside = np.ones(len(x)), x - 0.5, np.clip(x - 0.5, -0.5, 0.5)
        rows = (
            [ones, centred, inside * (2 * centred - inside) - 1 / 12],
            [0 * ones, ones, 2 * inside],
            [0 * ones, 0 * ones, 2.0 * (inside == centred)],
        )[derivative]
        return (np.column_stack(rows) * _SIZES)[..., None]

    def apply(self, terms: Terms, design: Floats, scores: Floats) -> None:
        sizes = np.ones((3, len(signal := terms.nodes["signal_sd"])))
        sizes[2] = signal / (signal + _FAINT)
        terms.columns[self.name] = lambda: design * sizes

    def sentence(self, found: Found) -> str:
        if found.nodes["signal_sd"][0] < _FAINT and not len(found.model.breaks):
            return "The trend is most probably a straight line, which carries on through gaps and beyond the data."
        return "There is a trend, which the curve follows through gaps and beyond the data."
