"""The search for a period: peaks that stand above the spectrum around them, and that keep their phase."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.ordering import median
from smoothbands.model.parts.base import Clues

FEWEST_CYCLES, FEWEST_IF_KNOWN = 3.5, 1.9  # Two years of monthly rows span 1.92.
SLIP = 0.25  # cycles over the whole record, for one unit of a frequency's score
_MOST_CYCLES = 20_000  # unless there are more than twice as many groups
_CYCLES_PER_GROUP = 16
_OVERSAMPLING = 4
_MOST_PEAKS = 3
_STANDS_OUT = 4.0  # at one known frequency, noise is this far above the continuum 2% of the time
_HINT = 3.0  # and this far 5% of the time
_TOWERING = 6.0  # log odds against chance; a season's own parameters cost about as much
_FEW_CYCLES, _LEAST_SHARE = 12, 0.25  # of the curve's bending, which a hump or two spread over many waves
_CYCLES_PER_EDF = 0.75
CROWDED = 30  # degrees of freedom to a cycle, with which the curve is drawing much else
_SMOOTH_EDF, _SLOW_DEGREE = 20, 9  # Such a polynomial follows waves of up to 3 cycles.
_SEGMENTS = 8
_MOST_WANDER = 0.12  # the variance of the phase between segments, in square radians
_MOST_BUNCHING, _ALIASED = 0.7, 0.95  # of the rows' phases; near 1 the frequency is that of the sampling


def periodograms(clues: Clues) -> Iterator[Periodogram]:
    """Of the data, and then with more and more of the curve taken out, since a large curve masks a small season."""
    y, absorbed = clues.groups.y, _CYCLES_PER_EDF * clues.edf
    yield Periodogram(clues, y, band=(0, absorbed if clues.edf < _SMOOTH_EDF else math.inf))
    if clues.edf > _SLOW_DEGREE and len(y) > 3 * _SLOW_DEGREE:
        yield Periodogram(clues, y, _SLOW_DEGREE, (0, absorbed))
    if clues.edf < max(len(y) / 3, _SMOOTH_EDF):
        yield Periodogram(clues, y - clues.curve, band=(absorbed, math.inf))


class Periodogram:
    """Of `y`, less a polynomial of this `degree`. Frequencies are in cycles over the range of x.

    Peaks are sought within the `band`.
    """

    def __init__(self, clues: Clues, y: Floats, degree: int = 3, band: tuple[float, float] = (0, math.inf)) -> None:
        groups, mean, step = clues.groups, clues.model.mean, clues.model.series.regular_step
        self._clues, self._degree = clues, degree
        self.x = x = groups.x
        # An x with many rows may still have an offset of its own, so none counts for much more than the usual.
        self.weights = weights = np.minimum(
            groups.weights, 2 * median(groups.weights / groups.distinct) * groups.distinct
        )
        slow = np.vstack([np.cos(np.arange(degree + 1)[:, None] * np.arccos(2 * x.clip(0, 1) - 1)), mean.basis(x)]).T
        self._slow, self._gram = slow, (slow.T * weights) @ slow
        self._gram.flat[:: len(self._gram) + 1] += 1e-12 * self._gram.trace()  # The mean may repeat the polynomial.
        self.left = self.less_slow(y)
        self._pulls = weights * self.left
        # Uneven x can show waves that are shorter than its gaps. Bins cannot.
        step = float(np.average(groups.gaps * groups.distinct, weights=groups.counts)) if groups.binned else step
        self._even = bool(step)
        highest = 0.5 / step if step else _CYCLES_PER_GROUP * len(x)
        self._highest = max(min(highest, max(_MOST_CYCLES, len(x) / 2)), 2 * FEWEST_CYCLES)
        self.log_range = math.log(self._highest / FEWEST_CYCLES)
        self._band = band[0], min(band[1], 1.01 * highest)
        top = min(self._highest, max(3 * band[1], 8 * FEWEST_CYCLES))  # with room for overtones

        # Each group is shared between two cells. That dims peaks and noise alike, and at 3 cells to the shortest wave
        # it folds 6% more noise onto that one.
        unit = 1 << int(math.log2(top))
        cells = unit * math.ceil(3 * top / unit)  # A small multiple of a power of two is quick.
        home = np.minimum((x * cells).astype(np.int64), cells - 1)
        onward = self._pulls * (x * cells - home)
        gridded = np.bincount(home, self._pulls - onward, cells + 1) + np.bincount(home + 1, onward, cells + 1)
        spectrum = np.fft.rfft(gridded, _OVERSAMPLING * cells)[: int(_OVERSAMPLING * top) + 2]
        self._cycles = np.arange(len(spectrum)) / _OVERSAMPLING
        self._power = spectrum.real**2 + spectrum.imag**2
        self._levels = self._running_levels()

    def of(self, y: Floats) -> Periodogram:
        return Periodogram(self._clues, y, self._degree, self._band)

    def less_slow(self, values: Floats) -> Floats:
        """Each column of them, less its fit by the polynomial and the mean."""
        return values - self._slow @ np.linalg.solve(self._gram, (self._slow.T * self.weights) @ values)

    def shows(self, cycles: float) -> bool:
        """Whether there is any sign of this frequency, or of its double."""
        return bool(self._may_show(cycles) and self._heights(np.array([cycles, 2 * cycles])).max() > _STANDS_OUT)

    def heights_at_known(self, cycles: Floats) -> Floats:
        """Over the continuum, or 0 for any that stands out but that these x cannot show."""
        heights = self._heights(cycles)
        for k in np.flatnonzero(heights > _HINT / 2):
            heights[k] *= self._may_show(cycles[k])
        return heights

    def prominence(self, cycles: float) -> float:
        """In log odds. Above 0, no peak anywhere would be so high by chance."""
        return float(self._merits(np.array([cycles]))[0] - math.log(self._highest) - _TOWERING)

    def log_odds(self, cycles: float) -> float:
        return frequency_odds(cycles, self.log_range)

    def last_overtone(self, cycles: float, most: int) -> int:
        """The highest multiple of this frequency that may be present. On uneven x, a peak's leakage can hide any."""
        if not self._even or most * cycles > self._cycles[-1]:
            return most
        return 1 + int(np.flatnonzero(self._heights(cycles * np.arange(1.0, most + 1)) > _HINT).max(initial=0))

    def peaks(self, demanded: bool) -> list[float]:
        """The few frequencies that are worth fitting."""
        power, cycles = self._power, self._cycles
        tops = self._tops(FEWEST_IF_KNOWN if demanded else FEWEST_CYCLES)
        least = math.log(self._highest) + 1
        if not demanded:  # Overtones can at most treble a peak's merit.
            tops = tops[3 * power[tops] > least * self._continuum(cycles[tops])]
        if not (demanded or len(tops)):
            return []
        merits = self._merits(cycles[tops])
        clear = tops[merits > least]
        # Among clear peaks the strongest comes first, since a faint overtone may stand higher above its continuum.
        strong = [
            top for top in clear[np.argsort(-power[clear], kind="stable")[:8]]
            if (power[top] > 0.6 * power[clear].max() or top == tops[np.argmax(merits)])
            and not self._bunched(cycles[top])
        ]  # fmt: skip
        found = [self._refined(float(cycles[top])) for top in strong[:_MOST_PEAKS]]
        if not demanded:
            found = [top for top in found if self._might_help(top)]
            found = [top for top in found if not self._wanders(top) and not self._mimics_a_slow_wave(top)]
        found = [self._whole_cycle(top) for top in found]
        if found:
            below = found[0] / np.array([2.0, 3.0])
            lower = below[(below >= FEWEST_CYCLES) & (self._heights(below) > _STANDS_OUT)]
            found += [top for top in lower.tolist() if min(abs(top - other) for other in found) > 0.5]
        elif demanded:
            found = [float(cycles[tops[np.argmax(merits)]]) if len(tops) else FEWEST_CYCLES]
        return found

    def strongest(self) -> list[float]:
        """The strongest frequency, if it stands out at all, whether or not it keeps its phase."""
        top = int(np.argmax(self._power * (self._cycles >= 2 * FEWEST_CYCLES) * np.sqrt(self._cycles)))
        return [float(self._cycles[top])] if self._heights(self._cycles[[top]])[0] > _STANDS_OUT else []

    def tallest(self) -> float | None:
        """The likeliest of the peaks that are each, without their overtones, far beyond chance."""
        tops = self._tops(FEWEST_CYCLES)
        powers, cycles = self._power[tops], self._cycles[tops]
        levels = self._continuum(cycles)
        towering = powers > (math.log(self._highest) + _TOWERING) * levels
        # Aliases are about as strong as each other, and the prior favours the slowest.
        odds = powers / levels[powers.argmax()] - np.log(cycles) if len(tops) else powers
        peaks = cycles[towering][np.argsort(-odds[towering], kind="stable")].tolist()
        return next((self._refined(each) for each in peaks if not self._bunched(each)), None)

    def _may_show(self, cycles: float) -> bool:
        in_reach = max(FEWEST_IF_KNOWN, self._band[0]) <= cycles <= self._highest
        return bool(in_reach and self._bunching(np.array([cycles]))[0] < _ALIASED)

    def _whole_cycle(self, cycles: float) -> float:
        """Rows that come only in summer show a year as a wave of six months, or four, and say nothing of winter."""
        slower = cycles / np.arange(2, 5)
        bunching = self._bunching(slower) * (slower >= FEWEST_IF_KNOWN)
        return float(slower[bunching.argmax()]) if _MOST_BUNCHING < bunching.max() < _ALIASED else cycles

    def _tops(self, fewest: float) -> Integers:
        power, cycles = self._power, self._cycles
        tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        return tops[(cycles[tops] >= max(self._band[0], fewest)) & (cycles[tops] <= self._band[1])]

    def _merits(self, cycles: Floats) -> Floats:
        """Heights over the continuum, helped by those of two overtones."""
        own, *overtones = self._heights(np.outer([1, 2, 3], cycles))
        return own + np.minimum(np.maximum(np.subtract(overtones, 2), 0).sum(axis=0), 2 * own)

    def _heights(self, cycles: Floats) -> Floats:
        return np.interp(cycles, self._cycles, self._power, right=0) / self._continuum(cycles)

    def _continuum(self, cycles: Any) -> Floats:
        """The mean that the power would have without its peaks."""
        return np.exp(np.interp(np.log(np.maximum(cycles, 1)), *self._levels))

    def _running_levels(self) -> tuple[Floats, Floats]:
        """The logarithms of some frequencies and of the continuum there, from medians over about an octave."""
        power, span = self._power, math.log(self._cycles[-1] / FEWEST_CYCLES)
        count, medians = 1 + int(2 * span), []
        logs = math.log(FEWEST_CYCLES) + np.arange(count + 1) * (span / count)
        for centre in np.exp(logs).tolist():
            reach = max(0.4 * centre, 6)
            low, high = (math.ceil(_OVERSAMPLING * max(end, 1.5) - 1e-9) for end in (centre - reach, centre + reach))
            medians.append(median(power[low : high : 1 + (min(high, len(power)) - low) // 1000]))
        return logs, np.log(np.maximum(np.array(medians) / math.log(2), 1e-20 * power.max() + 1e-100))

    def _refined(self, cycles: float) -> float:
        """The top of the parabola through the power at and beside a peak."""
        steps = np.array([-1, 0, 1]) / _OVERSAMPLING
        left, middle, right = np.interp(cycles + steps, self._cycles, self._power)
        return cycles + steps[2] * (right - left) / (2 * (2 * middle - left - right))

    def _might_help(self, cycles: float) -> bool:
        """Whether the process may have absorbed this wave, or else the residuals show it beyond chance."""
        clues = self._clues
        absorbed = cycles < _CYCLES_PER_EDF * clues.edf
        if absorbed or self.prominence(cycles) > 0:
            in_noise = clues.model.has("autocorrelation") or clues.edf > CROWDED * cycles
            plain_to_see = absorbed and cycles < _FEW_CYCLES and not in_noise
            if not plain_to_see or _share_of_bending(clues, cycles) > _LEAST_SHARE:
                return True
        wave = np.exp(2j * np.pi * cycles * self.x)
        first, *overtones = (abs(clues.sums @ wave**k) ** 2 / (clues.sums @ clues.sums + 1e-100) for k in (1, 2, 3))
        chance = math.log(cycles * self.log_range) + (0.0 if absorbed else _TOWERING)
        return bool(first + sum(max(power - 2, 0) for power in overtones) > chance)

    def _bunched(self, cycles: float) -> bool:
        return bool(self._bunching(np.array([cycles]))[0] > _MOST_BUNCHING)

    def _bunching(self, cycles: Floats) -> Floats:
        return np.abs(np.exp(2j * np.pi * np.outer(cycles, self.x)) @ self.weights) / self.weights.sum()

    def _mimics_a_slow_wave(self, cycles: float) -> bool:
        """Whether at these x the wave cannot be told from one that is too slow to be a season."""
        beats = cycles + np.arange(-FEWEST_CYCLES, FEWEST_CYCLES, 0.25)
        return bool(self._bunching(beats[beats > FEWEST_CYCLES]).max(initial=0) > _ALIASED)

    def _wanders(self, cycles: float) -> bool:
        """Whether the phase differs between stretches of the record by more than the noise explains."""
        count = int(np.clip(cycles / 2, 2, _SEGMENTS))
        weights = self.weights / self.weights.sum()
        segment = ((np.cumsum(weights) - weights / 2) * count).astype(np.int64)
        terms = self._pulls * np.exp(2j * np.pi * cycles * self.x)
        terms *= np.exp(-1j * np.angle(terms.sum()))
        shares = np.maximum(np.bincount(segment, weights), 1e-9)
        along, across = (np.sum(np.bincount(segment, side) ** 2 / shares) for side in (terms.real, terms.imag))
        by_chance = self._continuum(cycles) / 2 * (count - 1)
        return bool(across - by_chance > _MOST_WANDER * along and across > 1.5 * by_chance)


def frequency_odds(cycles: float, log_range: float) -> float:
    """The frequency's prior is uniform in its logarithm, of which a fit explores one piece."""
    return math.log(SLIP * math.sqrt(2 * math.pi) / (cycles * log_range))


def _share_of_bending(clues: Clues, cycles: float) -> float:
    """How much of the curve's squared curvature lies in this wave and two overtones, where there are rows."""
    x = np.linspace(0, 1, math.ceil(12 * cycles))
    seen = np.diff(clues.groups.x.searchsorted([x[:-2], x[2:]]), axis=0)[0] > 0
    bends = np.diff(np.interp(x, clues.groups.x, clues.curve), 2)[seen]
    waves = np.exp(2j * np.pi * cycles * np.outer([1, 2, 3], x[1:-1][seen])) @ (bends - bends.mean())
    return float(2 * np.sum(np.abs(waves) ** 2) / (len(bends) ** 2 * bends.var() + 1e-100))
