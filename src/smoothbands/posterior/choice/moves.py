"""The models that differ from a given one in one part, and their merit by Laplace's approximation."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from smoothbands.model.parts import (
    PARTS,
    Autocorrelation,
    ChangingSmoothness,
    ChangingSpread,
    Outliers,
    Overdispersion,
    Part,
    Season,
)
from smoothbands.model.parts.base import Clues
from smoothbands.model.parts.knots import logarithmic_knots
from smoothbands.model.parts.outliers import find_outliers
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.swaps import (
    in_place_of_rough_process,
    with_hidden_events,
    with_noise_and_a_partner,
    with_other_warps,
)
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import required

DECISIVE = 10.0  # a gain in merit that no other move is likely to overturn
OVERWHELMING = 50.0  # one from wild rows or a season so plain that they spoil the clues for every other part
DROP = "drop "
_OUTLIER_ROUNDS = 5
_DRAWN = 0.2, 0.5  # cycles for each degree of freedom, at which a process draws all of a wave, and none
_FROM_A_REFIT = 4.0
_MOST_DOUBT = 0.7  # in the link of a rate, as a variance; with more, stand-in rows cannot choose among parts

Move = Callable[[float], Iterator[Located | None]]  # It may give up on a model that cannot gain so much.


def with_demanded(located: Located, name: str) -> Located:
    if name not in located.model.stated.parts or located.model.has(name):
        return located
    return required(with_best(located, PARTS[name], demanded=True)).reweighed()


def with_best(located: Located, kind: type[Part], *, demanded: bool) -> Located | None:
    """The model with the best candidate of this kind."""
    candidates = kind.candidates(clues_from(located), demanded)
    return max(filter(None, (_with_part(located, part, -math.inf) for part in candidates)), key=merit, default=None)


def with_one_of(located: Located, parts: Sequence[Part]) -> Located:
    """The model with whichever of these parts gains the most, if any does."""
    best = located
    for part in parts:
        asked = 0.0 if located.model.has(part.name) else part.asked(0.0, None, located.model.kernel)
        needed = located.log_evidence + merit(best) - merit(located) + asked
        best = max(filter(None, (best, _with_part(located, part, needed))), key=merit)
    return best


def moves_from(best: Located, newest: Part | None) -> dict[str, Move]:
    """Each gives the models that differ from this one in one part, but none simply takes back the `newest`.

    The likeliest come first, since the others can then be given up sooner.
    """
    model, stated, moves = best.model, best.model.stated, dict[str, Move]()
    if (stated.automatic or Outliers.name in stated.parts) and math.isinf(model.family.df) and not model.family.linked:
        cleaned = cache(partial(with_outliers, best))
        moves[Outliers.name] = lambda _: iter([cleaned()])
        if not model.part_names and (trial := cleaned()) is not None and gain(best, trial) > OVERWHELMING:
            return moves
    if stated.automatic:
        clues = clues_from(best)
        offers = _offers(best, clues)
        for name in sorted(offers, key=lambda name: not any(part.obvious for part in offers[name])):
            moves[name] = partial(_additions, best, clues, offers[name])
        moves |= drops_from(best, newest)
    return moves


def _offers(best: Located, clues: Clues) -> dict[str, list[Part]]:
    """Counts that say little cannot choose among parts. A logarithm of x, or an obvious season, may let them."""
    model, kinds = best.model, optional_kinds(best.model)
    if not model.family.linked or np.quantile(best.left_out.fitted[1], 0.9) <= _MOST_DOUBT:
        return {kind.name: list(kind.candidates(clues, False)) for kind in kinds}
    offers = dict[str, list[Part]]()
    if ChangingSmoothness in kinds and logarithmic_knots(model.series.distinct_x, 2) is not None:
        offers[ChangingSmoothness.name] = list(ChangingSmoothness.candidates(clues, False))
    if Season in kinds:
        offers[Season.name] = [season for season in Season.candidates(clues, False) if season.obvious]
    return offers


def _additions(best: Located, clues: Clues, parts: list[Part], to_beat: float) -> Iterator[Located]:
    """The parts are of one kind."""
    bar = to_beat
    for part in parts:
        if (part.faint and to_beat > 0) or not _stands_a_chance(best, part):
            continue
        trials = list(filter(None, _ways_to_add(best, part, clues, best.log_evidence + bar)))
        for trial in (_without_drawn_season(best, trial) for trial in trials):
            bar = max(bar, gain(best, trial))
            yield trial
        if isinstance(part, Season) and to_beat > DECISIVE and not trials:
            return  # The weaker periods can wait too.


def _ways_to_add(best: Located, part: Part, clues: Clues, needed: float) -> Iterator[Located | None]:
    """Beside the other parts, or in place of those that stood in for it."""
    yield (beside := _with_part(best, part, needed + part.asked(0.0, None, best.model.kernel)))
    if isinstance(part, Season | ChangingSpread) and beside and beside.log_evidence > best.log_evidence + OVERWHELMING:
        rewarped = with_other_warps if merit(beside) > -math.inf else with_hidden_events
        yield from rewarped(beside, beside.log_evidence - DECISIVE)
    if isinstance(part, Season | Autocorrelation):
        # A multiple of the period that has decided the matter must not win just by bringing correlated noise along.
        decided = max(needed - best.log_evidence, gain(best, beside) if beside else 0.0) > OVERWHELMING
        if best.model.has(ChangingSmoothness.name) or not decided:
            swapped = in_place_of_rough_process(best, part, clues, needed - DECISIVE)
            # Where the process draws each cycle far better, correlated noise must not bring the season back in.
            refused = beside.log_evidence if beside and merit(beside) == -math.inf else -math.inf
            outdone = isinstance(part, Season) and swapped and swapped.log_evidence < refused - DECISIVE
            yield None if outdone else swapped
    if isinstance(part, Autocorrelation):
        noisy = with_noise_and_a_partner(best, part, clues, needed)
        yield noisy if noisy and gain(best, noisy) > DECISIVE else None


def drops_from(best: Located, newest: Part | None) -> dict[str, Move]:
    model = best.model

    def drop(part: Part, to_beat: float) -> Iterator[Located | None]:
        asked = max(part.asked(best.edf, best.peaks[0], model.kernel), part.threshold)
        trial = best.moved_to(model.without(part.name), afresh=True, needed=best.log_evidence + to_beat - asked)
        yield trial and _without_drawn_season(best, trial)

    optional = [part for part in model.parts if part.name not in model.stated.parts and part is not newest]
    return {DROP + part.name: partial(drop, part) for part in optional if len(model.part_names) > 1}


def _without_drawn_season(best: Located, trial: Located) -> Located:
    """A season whose cycles the process draws is refused, but it may have led to a far better process."""
    if trial.log_evidence < best.log_evidence + OVERWHELMING or merit(trial) > -math.inf or trial.edf < 2 * best.edf:
        return trial
    return trial.moved_to(trial.model.without(Season.name)) or trial


def _stands_a_chance(located: Located, part: Part) -> bool:
    """A season is slow to fit. The less of it the process can have drawn, the more it must gain without a refit."""
    if not isinstance(part, Season) or part.cycles < _DRAWN[0] * located.edf:
        return True
    gained = located.height_with(part) + part.log_odds - located.composite.log_likelihood(located.peaks[0])[0]
    return not gained < np.interp(part.cycles, np.multiply(_DRAWN, located.edf), (-_FROM_A_REFIT, 0))


def _with_part(located: Located, part: Part, needed: float) -> Located | None:
    too_fast = isinstance(part, Season) and part.cycles > located.edf  # for the process to have drawn any of it
    return located.moved_to(located.model.with_part(part), [part], part.rivals_process and not too_fast, needed)


def with_outliers(located: Located) -> Located | None:
    """Alternate between the rows that are set aside and the fit to the rest. None if those rows stay as they are."""
    start, tried = located, [located.model.outliers]
    for _ in range(_OUTLIER_ROUNDS):
        before, left_out = located.model.outliers, located.left_out
        found = find_outliers(located.model.all_rows, left_out.scores, left_out.sds, before)
        if any(_same_rows(found, earlier) for earlier in tried):
            break
        tried.append(found)
        moved = located.moved_to(located.model.setting_aside(found).no_finer_than_the_data(), afresh=before is None)
        if moved is None:
            break
        located = moved.reweighed()
    return None if _same_rows(located.model.outliers, start.model.outliers) else located


def without_needless_outliers(best: Located) -> Located:
    """Rows may have looked gross only under an even spread. A normal likelihood would never take them back."""
    outliers = best.model.outliers
    if outliers is None or not best.model.has(ChangingSpread.name) or outliers.look_gross(best.left_out.scores):
        return best
    return (best.moved_to(best.model.setting_aside(None).no_finer_than_the_data()) or best).reweighed()


def _same_rows(first: Outliers | None, second: Outliers | None) -> bool:
    """Among thousands, a few borderline rows make no difference."""
    rows = [np.empty(0, np.int64) if outliers is None else outliers.aside for outliers in (first, second)]
    return len(np.setxor1d(rows[0], rows[1], assume_unique=True)) <= len(rows[0]) // 100


def merit(located: Located, outliers: bool = True) -> float:
    """The log evidence, less what is asked of the parts that were not demanded."""
    model = located.model
    if not located.balanced and Autocorrelation.name not in model.stated.parts:
        return -math.inf
    chosen = (part for part in model.parts if part.name not in model.stated.parts)
    aside = outliers and model.outliers is not None and Outliers.name not in model.stated.parts
    asked = aside * Outliers.threshold + bool(model.family.dispersion) * Overdispersion.threshold
    asked += sum(part.asked(located.edf, located.peaks[0], model.kernel) for part in chosen)
    return located.log_evidence - asked


def gain(best: Located, trial: Located) -> float:
    """No part that comes after correlated noise gains by that noise's benefit of the doubt alone."""
    gained = merit(trial) - merit(best)
    if not best.model.has(Autocorrelation.name):
        return gained
    if not trial.model.has(Autocorrelation.name):
        return gained + unearned_benefit(best, trial.edf)
    grew = len(trial.model.parts) > len(best.model.parts)
    return min(gained, trial.log_evidence - best.log_evidence) if grew else gained


def unearned_benefit(best: Located, edf_without: float) -> float:
    """Correlated noise keeps the benefit of the doubt only as far as the curve would still be rough without it."""
    if (noise := best.model.part(Autocorrelation)) is None:
        return 0.0
    judged = best.edf, best.peaks[0], best.model.kernel
    return replace(noise, edf_without=edf_without).asked(*judged) - noise.asked(*judged)
