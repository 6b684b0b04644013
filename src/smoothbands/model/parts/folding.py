"""The search for eclipses, in residuals that are folded at one period after another."""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.ordering import median, row_medians
from smoothbands.model.parts.eclipses import EDGE_VARIANCE, NARROWEST, WIDEST, Eclipse
from smoothbands.model.parts.periodogram import FEWEST_CYCLES
from smoothbands.model.parts.season import places_of
from smoothbands.model.parts.skew import Shape

_PHASES = 1024
_HALF_WIDTHS, _COARSE = np.geomspace(NARROWEST, WIDEST, 28), slice(None, None, 4)
_ORDERS = np.arange(_PHASES // 2 + 1)
_ANGLES = np.pi * np.outer(_HALF_WIDTHS, _ORDERS)
_BOXES = np.sinc(2 * _ANGLES / np.pi) * np.exp(-2 * EDGE_VARIANCE * _ANGLES**2)  # as Fourier transforms
_SLIPS = np.linspace(-0.03, 0.03, 7)  # in cycles over the record
_WILDEST = 3.5  # in sds, so that a few wild rows do not make an eclipse
_FEWEST_ROWS = 4  # within an eclipse
_ASKED = 1.5  # beyond its costs, as a log Bayes factor
_CLEAREST_CYCLES = 0.1  # of those that show an eclipse. Without them and one more, half of it must be left.
_ALTERNATES = 3.0  # in sds
_BY_CHANCE = 1.5  # by which a few rows' variance may exceed the usual one
_MOST_MULTIPLE = 8
_POINTS_PER_CYCLE = 512

_OVERTONES, _OVERSAMPLING, _MOST_CELLS = (8, 16), 4, 1 << 14
_CYCLES_PER_LEVEL = 32
_TALLEST_TOOTH = 9.0  # over the local level, so that one peak or a steep continuum makes no comb
_LEAST_EXCESS = 6.5  # in sds of their summed power, which noise seldom reaches
_NEAR_MISSES = np.array([3, 2, *1 / np.arange(1, 7)])  # A comb fits nearly as well at these multiples of its frequency.


class Box(NamedTuple):
    height: float  # in sds of independent noise
    score: float  # in sds of noise that is as correlated as the residuals
    cycles: float
    eclipse: Eclipse


class Residuals:
    """Standardised, at sorted x. Phases count from the middle, and backwards if `mirrored`, as a season's do."""

    def __init__(self, x: Floats, scores: Floats, mirrored: bool) -> None:
        self._x, self._unclipped, self._mirrored = x, scores, mirrored

    @cached_property
    def _places(self) -> Floats:
        return places_of(self._x, self._mirrored)

    @cached_property
    def _scores(self) -> Floats:
        return self._unclipped.clip(-_WILDEST, _WILDEST)

    def at_any_period(self) -> Box | None:
        """An eclipse spreads its power over many overtones, none of which may stand out alone."""
        cells = min(4 << len(self._x).bit_length(), _MOST_CELLS)
        starts = self._x.searchsorted(np.arange(-0.5, cells) / (cells - 1))
        sums, filled = np.zeros(cells), np.flatnonzero(np.diff(starts))
        bolder = self._unclipped.clip(-2 * _WILDEST, 2 * _WILDEST)  # A comb only proposes.
        sums[filled] = np.add.reduceat(bolder, starts[filled])
        spectrum = np.fft.rfft(sums, _OVERSAMPLING * cells)[: _OVERSAMPLING * cells // 4]
        blocks = (spectrum.real**2 + spectrum.imag**2).reshape(-1, min(_OVERSAMPLING * _CYCLES_PER_LEVEL, cells))
        powers = (blocks * (math.log(2) / (row_medians(blocks) + 1e-100))).clip(max=_TALLEST_TOOTH).ravel()
        excess, cycles = max(_strongest_comb(powers, overtones) for overtones in _OVERTONES)
        if not excess > _LEAST_EXCESS:
            return None
        trials = cycles * (1 - 1 / cells) * _NEAR_MISSES
        folds = [(each, range(0)) for each in trials.tolist() if each > min(FEWEST_CYCLES, trials[1])]
        return next(self._clearest(folds, True, math.log(len(self._x))), None)

    def beside(self, cycles: float, harmonics: int, loose: bool) -> Iterator[Box]:
        """These harmonics were fitted. If their period is `loose`, it may be a little off, or be a fraction."""
        factors = range(1, 1 + int(np.clip(cycles / FEWEST_CYCLES, 1, _MOST_MULTIPLE if loose else 1)))
        return self._clearest([(cycles / k, range(k, k * harmonics + 1, k)) for k in factors], loose, 0.0)

    def alternate_within(self, cycles: float, eclipse: Eclipse) -> bool:
        """Whether this eclipse is deeper in every other cycle."""
        turns = self._places * cycles - eclipse.phase
        inside = np.abs(turns - (nearest := np.rint(turns))) < eclipse.half_width
        return bool(abs(self._scores[inside] @ (-1.0) ** nearest[inside]) > _ALTERNATES * math.sqrt(inside.sum()))

    def power_at(self, cycles: Floats) -> float:
        """The sum of that at each of these frequencies, where noise has 1."""
        places, sums, _ = self._in_runs(cycles.max() / 8)
        powers = (abs(sums @ np.exp(2j * np.pi * each * places)) ** 2 for each in cycles)
        return float(sum(powers) / (sums @ sums + 1e-100))

    def _in_runs(self, cycles: float) -> tuple[Floats, Floats, Floats]:
        """The places, the sums and the counts of runs of rows that are all at one phase."""
        starts = np.flatnonzero(np.diff(np.rint(self._places * (cycles * _POINTS_PER_CYCLE)), prepend=np.inf))
        counts = np.diff(starts, append=len(self._places))
        return np.add.reduceat(self._places, starts) / counts, np.add.reduceat(self._scores, starts), counts

    def _clearest(self, folds: list[tuple[float, range]], loose: bool, price: float) -> Iterator[Box]:
        """Each fold is a number of cycles, with the harmonics that the residuals lack. The best two may yield.

        An eclipse must repay the `price` of its period, the search for its place, and the Occam factor of its depth.
        """

        def least(found: Box) -> float:
            return math.sqrt(2 * (price - found.eclipse.log_odds + _ASKED) + math.log(len(self._x)))

        runs = *self._in_runs(max(cycles for cycles, _ in folds)), Shape.beyond_chance(self._scores)
        coarse = sorted(((_best_box(*runs, *fold, _COARSE), fold) for fold in folds), key=itemgetter(0), reverse=True)
        for found, (cycles, fitted) in coarse[:2]:
            if found.score < 0.85 * least(found):  # A finer search can make up no more.
                return
            found = max(_best_box(*runs, cycles + slip, fitted, slice(None)) for slip in (_SLIPS if loose else [0.0]))
            if found.score > least(found):
                yield found


def _strongest_comb(powers: Floats, overtones: int) -> tuple[float, float]:
    """By how many sds so many overtones together have more power than noise, and their fundamental."""
    teeth = _combs(len(powers), overtones)
    totals = powers.take(teeth).sum(axis=0)
    return (totals.max() - overtones) / math.sqrt(overtones), teeth[-1, totals.argmax()] / (_OVERSAMPLING * overtones)


@cache
def _combs(size: int, overtones: int) -> Integers:
    """A column for each fundamental, with the index of each overtone in a spectrum of this size."""
    highest = np.arange(min(int(FEWEST_CYCLES * _OVERSAMPLING * overtones), size - 1), size)
    return (np.arange(1, overtones + 1)[:, None] * highest + overtones // 2) // overtones


def _best_box(
    places: Floats, sums: Floats, counts: Floats, shape: Shape, cycles: float, fitted: range, rows: slice
) -> Box:
    """By least squares, among these `rows` of the table of boxes, and at every phase."""
    phases = np.rint(places * (cycles * _PHASES)).astype(np.int64) % _PHASES
    spectra = _BOXES[rows].copy()
    folded = np.array([np.bincount(phases, values, _PHASES) for values in (sums, counts)])
    pulls, masses = np.fft.rfft(folded)
    inside = np.fft.irfft(spectra * masses) * (2 * _PHASES * _HALF_WIDTHS[rows, None])
    spectra[:, [0, *fitted]] = 0
    shapes = np.fft.irfft(spectra)
    sds = np.sqrt(np.abs(np.fft.irfft(np.fft.rfft(shapes**2) * masses)) + 1e-100)
    heights = np.fft.irfft(spectra * pulls) / sds * (inside > _FEWEST_ROWS)
    # Where rows fall at only a few phases, many boxes fit alike. The one that is fullest for its width is centred.
    fullness = inside / _HALF_WIDTHS[rows, None]
    row, phase = np.unravel_index((np.abs(heights) * (1 + 0.01 * fullness / fullness.max())).argmax(), heights.shape)
    half_width, height = float(_HALF_WIDTHS[rows][row]), float(heights[row, phase])
    # Phases that are filled only by a slow drift leave a gap between one row's and the next's.
    reach = min(max(2 * half_width, cycles * median(np.abs(np.diff(places))) / 2), 0.5)
    gap = _gap_within(np.flatnonzero(np.roll(folded[1], _PHASES // 2 - phase)) / _PHASES - 0.5, reach)
    eclipse = Eclipse(int(phase) / _PHASES, max(half_width, gap / 4), gap)
    if gap > 2 * WIDEST:
        return Box(0.0, 0.0, float(cycles), eclipse)

    own = np.rint(turns := places * cycles - eclipse.phase).astype(np.int64)
    each = np.bincount(own - own.min(), shapes[row, phases - phase] * sums) * (np.sign(height) / sds[row, phase])
    within = np.abs(turns - own) < half_width
    seen = len(np.unique(own[within]))
    rest = np.sort(each)[: -1 - int(_CLEAREST_CYCLES * seen)].sum()
    # The noise may be correlated, so it is judged over stretches that are as long as the eclipse.
    stretches = np.bincount(((places + 0.5) * (cycles / (2 * half_width))).astype(np.int64), sums)
    overall = max(float(stretches @ stretches), float(sums @ sums), 1e-100) / counts.sum()
    # It may also be wider here, or at this phase of the fitted season in its other cycles.
    alike = ~within & (np.abs((turns * fitted.step + 0.5) % 1 - 0.5) < half_width * fitted.step)
    local = max(_scatter(sums[runs], counts[runs]) for runs in (within, alike))
    noise = math.sqrt(max(overall, local / _BY_CHANCE))
    of_mean = shape._replace(skew=shape.skew * np.sign(height) / math.sqrt(max(inside[row, phase], 1)))
    score = of_mean.tamed(max(min(abs(height), 2 * float(rest)), 0) / noise)  # A few rows keep some of the skew.
    return Box(abs(height), float(score), float(cycles), eclipse)


def _scatter(sums: Floats, counts: Floats) -> float:
    """The variance of a row about the mean of these runs of rows."""
    left = sums - counts * (sums.sum() / max(counts.sum(), 1))
    return float(left @ left / max(counts.sum() - 1, 1))


def _gap_within(seen: Floats, reach: float) -> float:
    """The typical one between the phases that were `seen`, as a point within `reach` of phase 0 finds it."""
    edges = np.concatenate([seen[-1:] - 1, seen, seen[:1] + 1])
    return float(np.average(np.diff(edges), weights=np.diff(edges.clip(-reach, reach)))) - 1 / _PHASES
