"""Brief features that come back in every cycle of a season: eclipses, transits, pulses and holidays."""

import math
from typing import NamedTuple

import numpy as np

from smoothbands.base import EMPTY, Floats
from smoothbands.compiled.elementary import exp, less_whole
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import any_above, in_blocks, larger, smaller
from smoothbands.compiled.memory import allocate, load, store

# In half-widths: Gaussians so close together that their sum is level. Each of an eclipse's columns is a sum of them.
_STEP = 1 / 6
_CENTRES = _STEP * (np.arange(24) - 11.5)
EDGE_VARIANCE = (0.8 * _STEP) ** 2
_BOX = np.abs(_CENTRES) < 1
_BROAD = [np.maximum(1 - np.abs(_CENTRES - centre) / 0.55, 0) for centre in (-1.5, -0.55, 0, 0.55, 1.5)]
_BESIDE_EDGES = 2 * np.eye(len(_CENTRES))[np.abs(np.abs(_CENTRES) - 1) < _STEP]
_MIXING = np.array([_BOX, *_BROAD, *_BESIDE_EDGES]) * _STEP / math.sqrt(2 * math.pi)
COLUMNS = len(_MIXING)

NARROWEST, WIDEST = 0.002, 0.09  # half-widths, in cycles; a wider one would meet itself on the far side
_SOFTNESS = 0.35  # as an sd, in gaps. Anything sharper could swing freely between the rows.


class Folding(NamedTuple):
    """How a season sees some points. The last axis is the lane."""

    turns: Floats
    log_envelope: Floats
    blurs: Floats  # the variance of the turns within each point
    speeds: Floats  # of the turns along x
    growths: Floats  # likewise of that


class Eclipse(NamedTuple):
    """All are in cycles."""

    phase: float
    half_width: float
    gap: float = 0.0  # between the phases at which it was seen

    @property
    def reach(self) -> float:
        """From its middle, beyond which it is all but over."""
        return 2.5 * self.half_width + 4 * _SOFTNESS * self.gap

    @property
    def log_odds(self) -> float:
        """Of finding it at just this phase, and in this octave of widths."""
        return math.log(self.half_width / math.log2(WIDEST / NARROWEST))

    def columns(self, folding: Folding, size: Floats, derivative: int) -> Floats:
        """The box may be as deep as the variance of y allows. Departures from it have this `size`."""
        variances = EDGE_VARIANCE + (folding.blurs + (_SOFTNESS * self.gap) ** 2) / self.half_width**2
        sizes = np.vstack([np.full_like(size, (2 * self.half_width) ** -0.5), size])
        fields = folding.turns, folding.log_envelope, folding.speeds, folding.growths, sizes
        turns, log_envelope, speeds, growths, sizes = map(in_blocks, fields)
        columns = _columns(
            turns, log_envelope, speeds, growths, sizes, variances, self.phase, 1 / self.half_width, derivative
        )
        return columns.reshape(len(variances), COLUMNS, -1)[..., : len(size)]


@compiled
def _columns(
    turns: Floats, log_envelope: Floats, speeds: Floats, growths: Floats, sizes: Floats,
    variances: Floats, phase: float, scale: float, derivative: int,
) -> Floats:  # fmt: skip
    """`scale` takes turns to half-widths. The `growths` are read only for a derivative."""
    blocks = len(speeds)
    columns = allocate(COLUMNS * len(turns), turns)
    for i, variance in enumerate(variances):
        reach = _CENTRES[-1] + 6.5 * math.sqrt(variance)
        for block in range(blocks):
            here, first = i * blocks + block, i * COLUMNS * blocks + block
            for column in range(COLUMNS):
                store(columns, first + column * blocks, EMPTY)
            offset = less_whole(load(turns, here) - phase) * scale
            if not any_above(reach * reach - offset * offset, 0.0):
                continue
            for k, centre in enumerate(_CENTRES):
                exponent = larger((offset - centre) * (offset - centre) * (-0.5 / variance), -100.0)
                bump = exp(exponent + load(log_envelope, here)) * (1 / math.sqrt(variance))
                if derivative:
                    speed = load(speeds, block) * scale
                    rate = load(growths, here) - (offset - centre) * speed / variance
                    bump *= rate if derivative == 1 else rate * rate - speed * speed / variance
                for column in range(COLUMNS):
                    if _MIXING[column, k] > 0:
                        place, size = first + column * blocks, load(sizes, smaller(column, 1) * blocks + block)
                        store(columns, place, load(columns, place) + bump * size * _MIXING[column, k])
    return columns
