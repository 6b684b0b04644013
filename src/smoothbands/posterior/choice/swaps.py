"""Moves that change several parts at once, since one set of parts can stand in for another."""

from collections.abc import Iterator

from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, ChangingSpread, Part, Season
from smoothbands.model.parts.base import Clues
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.cubature.modes import Located

_ROWS_PER_EDF = 10  # with fewer, a warped process may be drawing the noise


def in_place_of_rough_process(located: Located, part: Part, clues: Clues, needed: float) -> Located | None:
    """A rough process, helped by a warp, can stand in for a season and correlated noise, and yields only to both."""
    model, new = located.model, [part]
    if isinstance(part, Season) and part.faint and part.cycles > clues.edf:
        return None  # The process is too smooth to be standing in for this one.
    kept = [other for other in model.parts if other.name != ChangingSmoothness.name or other.name in model.stated.parts]
    if isinstance(part, Season) and Autocorrelation in optional_kinds(model):
        new += Autocorrelation.candidates(clues, False)
    if len(kept) == len(model.parts) and len(new) == 1:
        return None
    return located.moved_to(model.with_parts(kept + new), new, True, needed)


def noise_in_place_of_warp(located: Located, part: Autocorrelation, clues: Clues, needed: float) -> Located | None:
    """Where correlated noise is louder, the curve seems busier. That warp yields only to both parts of the noise."""
    model = located.model
    kept = [p for p in model.parts if not (isinstance(p, ChangingSmoothness) and p.name not in model.stated.parts)]
    if len(kept) == len(model.parts) or ChangingSpread not in optional_kinds(model):
        return None
    if model.noise == "known" or clues.edf * _ROWS_PER_EDF < len(model.series.distinct_x):
        return None
    new = [part, *ChangingSpread.candidates(clues, True)]
    return located.moved_to(model.with_parts(kept + new), new, True, needed)


def with_other_warps(located: Located, needed: float) -> Iterator[Located | None]:
    """A warp's form was chosen while it had to stand in for a season or a spread, and another may now be better."""
    model = located.model
    old = next((part for part in model.parts if isinstance(part, ChangingSmoothness)), None)
    if old is None or old.rivals_process:  # Events and logarithms are plain to see in any case.
        return
    kept = [part for part in model.parts if part is not old]
    for warp in ChangingSmoothness.candidates(clues_from(located), True):
        if warp.steps != old.steps:
            yield located.moved_to(model.with_parts([*kept, warp]), [warp], True, needed)
