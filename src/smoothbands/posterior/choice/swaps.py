"""Moves that change several parts at once, where one set of parts can stand in for another."""

import itertools
import math

import numpy as np

from smoothbands.evidence.composite import Composite
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Part, Season
from smoothbands.model.parts.base import Clues, picked
from smoothbands.posterior.cubature.modes import Located, locate

_MANYFOLD = math.log(30)
_GROWTHS = np.array(list(itertools.product((-3, -1.5, 1.5, 3), (0.1, 0.3, 1), (0.03, 0.3, 3)))).T


def in_place_of_rough_process(located: Located, part: Part, clues: Clues, needed: float) -> Located | None:
    """A rough process, helped by a warp, can stand in for a season and correlated noise, and yields only to both."""
    model, new = located.model, [part]
    if isinstance(part, Season) and part.faint and part.cycles > clues.edf:
        return None  # The process is too smooth to be standing in for this one.
    kept = [other for other in model.parts if other.name != ChangingSmoothness.name or other.name in model.stated.parts]
    if (
        isinstance(part, Season)
        and not model.has(Autocorrelation.name)
        and Autocorrelation.name not in model.stated.never
    ):
        new += Autocorrelation.candidates(clues, False)
    if len(kept) == len(model.parts) and len(new) == 1:
        return None
    return located.moved_to(model.with_parts(kept + new), new, True, needed)


def may_be_growth(located: Located) -> bool:
    """Correlated noise whose spread changes manyfold can stand in for a curve that grows, with its noise."""
    model = located.model
    if not model.has(Autocorrelation.name) or Autocorrelation.name in model.stated.parts:
        return False
    return bool(np.ptp(located.composite.terms(located.peaks[0], located.composite.groups.x).log_spread) > _MANYFOLD)


def growth_in_place_of_noise(located: Located, clues: Clues, needed: float) -> Located | None:
    """A warp whose slope grows along x, from several rates, lengths and signals."""
    warp = next(part for part in ChangingSmoothness.candidates(clues, True) if part.steps)
    model = located.model.with_parts([warp, *(p for p in located.model.parts if not isinstance(p, Autocorrelation))])
    start = picked(located.peaks[0], np.zeros(_GROWTHS.shape[1], int))
    start[warp.name], start["length_scale"], start["signal_sd"] = np.eye(warp.size, 1) * _GROWTHS[0], *_GROWTHS[1:]
    return locate(Composite(model, located.composite.pooled, located.composite.floor), [start], needed=needed)
