"""Pure waves beside a season: a star's second mode, further tides, or the week that modulates a day."""

from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats

RESOLVED = 1.5  # in cycles over the record; two waves that are closer are one that changes
OFF_THE_COMB = 0.2  # likewise; a wave that is closer to a harmonic is that harmonic


class Tone(NamedTuple):
    """A free tone's cosine and sine have coefficients that change linearly, which covers an error in its frequency.

    A locked one is a harmonic of a second period, and does not change.
    """

    cycles: float  # over the range of x
    size: float  # the prior sd of those coefficients, and of any change in them over the record
    log_odds: float  # what the search for it costs
    order: int = 0  # as a harmonic, if it is locked

    @property
    def columns(self) -> int:
        return 2 if self.order else 4


def unit_columns(cycles: Floats, x: Floats, derivative: int) -> Floats:
    """Shape (points, tones, 4). As a season's drift does, the change stops half a record beyond the data."""
    places, rates = x[:, None] - 0.5, 2j * np.pi * cycles
    held, waves = places.clip(-1, 1), rates**derivative * np.exp(rates * places)
    changing = waves * (held + derivative * (held == places) / rates)
    return np.stack([waves, changing], axis=-1).view(float)


class ToneColumns:
    def __init__(self, tones: tuple[Tone, ...], x: Floats, derivative: int) -> None:
        cycles, sizes = np.array([tone[:2] for tone in tones]).T
        used = np.arange(4) < np.array([[tone.columns] for tone in tones])
        self._columns = np.ascontiguousarray((unit_columns(cycles, x, derivative) * sizes[:, None])[:, used])
        self._decays = -2 * np.pi**2 * cycles.repeat(used.sum(axis=1)) ** 2

    def __call__(self, blurs: Floats) -> Floats:
        """Averaged over the rows that each point stands for. Shape (points, columns, 1)."""
        return (self._columns * np.exp(np.outer(blurs, self._decays)) if blurs.any() else self._columns)[..., None]


def distinct_cycles(tones: tuple[Tone, ...], harmonics: Floats) -> Floats:
    """Those of each second period and free tone, unless it is an overtone or a change of one that came before."""
    named: list[float] = []
    for tone in tones:
        cycles = tone.cycles / max(tone.order, 1)
        multiples = [other * max(round(cycles / other), 1) for other in named] if not tone.order else named
        if np.abs(np.append(harmonics, multiples) - cycles).min() > (OFF_THE_COMB if tone.order else RESOLVED):
            named.append(cycles)
    return np.array(named)
