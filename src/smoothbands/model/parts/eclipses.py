"""Brief features that come back in every cycle of a season: eclipses, transits, pulses and holidays."""

import math
from typing import NamedTuple

import numpy as np

from smoothbands.base import EMPTY, Floats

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
        turns, log_envelope, blurs, speeds, growths = folding
        offsets = turns - self.phase
        offsets = (offsets - np.rint(offsets)) / self.half_width
        variances = EDGE_VARIANCE + (blurs + (_SOFTNESS * self.gap) ** 2) / self.half_width**2
        near = np.flatnonzero(np.abs(offsets).min(axis=1) < _CENTRES[-1] + 6.5 * np.sqrt(variances))
        apart, variances = offsets[near] - _CENTRES[:, None, None], variances[near, None]
        bumps = np.exp(np.maximum(apart * apart * (-0.5 / variances), -100)) * variances**-0.5
        if derivative:
            speeds = speeds / self.half_width
            rates = growths[near] - apart * speeds / variances
            bumps *= rates if derivative == 1 else rates**2 - speeds**2 / variances
        shapes = np.tensordot(_MIXING, bumps, 1) * np.exp(log_envelope[near])
        shapes[0] *= (2 * self.half_width) ** -0.5
        shapes[1:] *= size
        columns = np.full((len(turns), COLUMNS, turns.shape[1]), EMPTY)
        columns[near] = shapes.swapaxes(0, 1)
        return columns
