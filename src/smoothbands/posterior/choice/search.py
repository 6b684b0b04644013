"""Add or drop one part at a time, for as long as that helps."""

import math

from smoothbands.model.parts import PARTS, Autocorrelation, Cycle, Outliers
from smoothbands.posterior.choice.dispersion import with_dispersion_if_needed, without_needless_dispersion
from smoothbands.posterior.choice.moves import (
    DECISIVE,
    DROP,
    OVERWHELMING,
    Move,
    drops_from,
    gain,
    merit,
    moves_from,
    with_demanded,
    without_needless_outliers,
)
from smoothbands.posterior.cubature.modes import Located

_MOST_MOVES = 14


def search(best: Located) -> Located:
    """A cycle is left to be closed afterwards: it makes every step slow, and changes little but the two ends."""
    best = with_dispersion_if_needed(best)
    for name in reversed(PARTS):
        best = best if name == Cycle.name else with_demanded(best, name)
    gains, moves = dict[str, float](), moves_from(best, None)
    for _ in range(_MOST_MOVES):
        if (better := _best_move(best, moves, gains)) is None:
            break
        # A gain that was found with the rows standing in for another curve may not hold for its own. Under heavy
        # tails the stand-in is a lower bound, so it always does.
        better = better.reweighed()
        if math.isinf(best.model.family.df) and gain(best, better) <= 0:
            break
        added = [part for part in better.model.parts if not best.model.has(part.name)]
        newest = added[0] if len(added) == len(better.model.parts) - len(best.model.parts) == 1 else None
        spent = False
        if better.model.outliers is not best.model.outliers:
            # A few more rows set aside will not revive a move that has just failed.
            spent = gains[Outliers.name] < DECISIVE and sum(gains.get(name, 0) > 0 for name in moves) == 1
            gains[Outliers.name] = 0.0
        best, moves = better, drops_from(better, None) if spent else moves_from(better, newest)
    return without_needless_outliers(without_needless_dispersion(best))


def pruned(best: Located) -> Located:
    """Without any part that no longer earns its place."""
    while (better := _best_move(best, drops_from(best, None), {})) is not None:
        best = better.reweighed()
    return best


def _best_move(best: Located, moves: dict[str, Move], gains: dict[str, float]) -> Located | None:
    """`gains` has what each addition gained when it was last tried, and is kept up to date.

    New moves come first, then the most promising. One of those that still gains decisively is taken at once. Those
    that failed wait until nothing else gains so much. Parts are dropped only when none can be added.
    """
    gains.pop(Autocorrelation.name, None)  # Other parts can mimic it, so it is weighed against each of them.
    better, most = None, 0.0
    for name in sorted(moves, key=lambda name: (name.startswith(DROP), -gains.get(name, math.inf))):
        if better is not None and name.startswith(DROP):
            break
        if most > DECISIVE and gains.get(name) == -math.inf:
            continue
        trial = max(filter(None, moves[name](most)), key=merit, default=None)
        tried_before = name in gains
        gained = -math.inf if trial is None else gain(best, trial)
        if not name.startswith(DROP):
            gains[name] = gained
        if gained > most:
            better, most = trial, gained
        if gained > (DECISIVE if tried_before else OVERWHELMING) and name != Autocorrelation.name:
            break
    return better
