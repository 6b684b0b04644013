"""A move that changes several parts at once, since one set of parts can stand in for another."""

from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Part, Season
from smoothbands.model.parts.base import Clues
from smoothbands.posterior.cubature.modes import Located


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
