"""The shape of noise that has a long tail on one side, in which a large value is far less rare than it looks."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.ordering import quantile_of_sorted

_LONGEST_TAIL = 1.6  # the scale by deciles over that by quintiles; a Cauchy has 1.5
# In a long tail, log(the k-th distance from the middle over the next) is about 1 / 2k, and seldom ten times that.
_DETACHED, _GAP_RATIOS, _FEWEST_DETACHED = 5.0, (1.4, 1.8), 4
_JUMP, _ENOUGH = 0.3, 180  # in the skew from the quartiles to the far tails, and the values that can show one
_SAMPLE = 4000


class Shape(NamedTuple):
    middle: float
    scale: float  # the sd of a normal with the same quantiles
    skew: float  # Tukey's g

    @classmethod
    def of_sorted(cls, values: Floats, tail: float) -> Shape:
        """From the quantiles that leave this share in each `tail`."""
        low, middle, high = (quantile_of_sorted(values, level) for level in (tail, 0.5, 1 - tail))
        below = middle - low + 1e-9
        above = high - middle + 1e-9
        score = -NormalDist().inv_cdf(tail)
        return cls(middle, (below + above) / (2 * score), math.log(above / below) / score)

    @classmethod
    def of_bulk(cls, values: Floats) -> Shape:
        """Wild values on one side may reach a decile. They show in a skew that a long tail would have throughout."""
        values = _without_detached(np.sort(values))
        far, outer, inner, quartiles = (cls.of_sorted(values, tail) for tail in (0.05, 0.1, 0.2, 0.25))
        if len(values) >= _ENOUGH and abs(far.skew) > max(2 * _JUMP, abs(quartiles.skew) + _JUMP):
            return quartiles._replace(skew=quartiles.skew / 3)  # The wild values have shifted even these.
        return outer if outer.scale < _LONGEST_TAIL * inner.scale else inner

    @classmethod
    def beyond_chance(cls, values: Floats) -> Shape:
        """From a sample of them, and with no more skew than is plain to see."""
        shape = cls.of_sorted(sample := np.sort(values[:: 1 + len(values) // _SAMPLE]), 0.1)
        return shape._replace(skew=math.copysign(max(abs(shape.skew) - 3 / math.sqrt(len(sample)), 0), shape.skew))

    def tamed(self, sds: Any) -> Floats:
        """The normal values that are as rare as these, which are counted from the middle."""
        if not self.skew:
            return sds
        return np.where(sds * self.skew > 1e-9, np.log1p(np.abs(self.skew * sds)) / self.skew, sds)


def _without_detached(values: Floats) -> Floats:
    """A long tail thins out by degrees. Several sorted values that lie beyond a wide gap are no part of it."""
    n, middle = len(values), values[len(values) // 2]
    fewest, most = max(_FEWEST_DETACHED, n // 50), n // 6
    ranks = np.arange(fewest, most + 1)
    least_ratios = np.exp(_DETACHED / ranks).clip(*_GAP_RATIOS)
    counts = []
    for distances in (middle - values, values[::-1] - middle):
        inside, outside = distances[ranks], distances[ranks - 1]
        counts.append(ranks[(outside > least_ratios * inside) & (inside > 0)].max(initial=0))
    return values[counts[0] : n - counts[1]]
