"""Moves that change several parts at once, since one set of parts can stand in for another."""

from collections.abc import Iterator

from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, ChangingSpread, Part, Season
from smoothbands.model.parts.base import Clues
from smoothbands.model.parts.periodogram import CROWDED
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
    if isinstance(part, Season) and _draws_noise(clues):
        new += _seasonal_spread(clues, part)
    if len(kept) == len(model.parts) and len(new) == 1:
        return None
    kept = [other for other in kept if other.name not in (each.name for each in new)]
    return located.moved_to(model.with_parts(kept + new), new, True, needed)


def _seasonal_spread(clues: Clues, season: Season | None) -> list[Part]:
    """Only if the process draws far more than the cycles. Otherwise this could pass off a wandering one as noise."""
    if season is None or ChangingSpread.name in clues.model.stated.never or clues.edf < CROWDED * season.cycles:
        return []
    return list(filter(None, [ChangingSpread.seasonal(clues, season.cycles)]))


def _draws_noise(clues: Clues) -> bool:
    return clues.edf * _ROWS_PER_EDF >= len(clues.model.series.distinct_x)


def with_noise_and_a_partner(located: Located, part: Autocorrelation, clues: Clues, needed: float) -> Located | None:
    """A process that draws correlated noise may yield only to that and a second part.

    The noise may be louder at some phases of a season, or where a warp is steep. Or the process may be rough for the
    sake of a brief event.
    """
    model = located.model
    if not _draws_noise(clues) or ChangingSmoothness.name in model.stated.parts:
        return None
    if not (partners := _seasonal_spread(clues, model.part(Season)) or _warp_or_spread(clues)):
        return None
    kept = model.without(ChangingSmoothness.name, *(partner.name for partner in partners)).parts
    return located.moved_to(model.with_parts([*kept, part, *partners]), [part, *partners], True, needed)


def _warp_or_spread(clues: Clues) -> list[Part]:
    model, kinds = clues.model, optional_kinds(clues.model)
    if ChangingSmoothness in kinds:
        warps: list[Part] = [warp for warp in ChangingSmoothness.candidates(clues, False) if warp.rivals_process]
        return warps[-1:]
    if model.has(ChangingSmoothness.name) and ChangingSpread in kinds and model.noise != "known":
        return list(ChangingSpread.candidates(clues, True))
    return []


def with_other_warps(located: Located, needed: float) -> Iterator[Located | None]:
    """A warp's form was chosen while it had to stand in for a season or a spread, and another may now be better."""
    model = located.model
    old = model.part(ChangingSmoothness)
    if old is None or old.rivals_process:  # Events and logarithms are plain to see in any case.
        return
    for warp in ChangingSmoothness.candidates(clues_from(located), True):
        if warp.steps != old.steps:
            yield located.moved_to(model.with_part(warp), [warp], True, needed)


def with_hidden_events(located: Located, needed: float) -> Iterator[Located | None]:
    """A season is refused beside a rough process, which may be rough only for a burst or a step that the season hid."""
    if ChangingSmoothness.name not in located.model.stated.never:
        for warp in ChangingSmoothness.candidates(clues_from(located), False):
            if warp.rivals_process:
                yield located.moved_to(located.model.with_part(warp), [warp], True, needed)
