"""Scatter that changes with the season. It could stand in for the season itself, and so is added last."""

from smoothbands.model.parts import ChangingSpread, Season
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.moves import with_one_of, without_needless_outliers
from smoothbands.posterior.cubature.modes import Located


def with_seasonal_spread(best: Located) -> Located:
    model, season = best.model, best.model.part(Season)
    allowed = model.has(ChangingSpread.name) or (model.stated.automatic and ChangingSpread in optional_kinds(model))
    if season is None or not allowed or (part := ChangingSpread.seasonal(clues_from(best), season.cycles)) is None:
        return best
    better = with_one_of(best, [part])
    return best if better is best else without_needless_outliers(better.reweighed())
