"""A shape that repeats with one period and whose size may drift, with any waves of other periods."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import Axis, number_text
from smoothbands.data.ordering import median
from smoothbands.data.series import Series
from smoothbands.data.wording import counted, listed, percent
from smoothbands.model.kernels import Kernel
from smoothbands.model.parts.base import Clues, Found, Nodes, Part, Terms
from smoothbands.model.parts.eclipses import COLUMNS, Eclipse, Folding
from smoothbands.model.parts.heights import Heights, followed_heights
from smoothbands.model.parts.periodogram import FEWEST_IF_KNOWN, SLIP, Periodogram, periodograms
from smoothbands.model.parts.tones import Tone, ToneColumns, distinct_cycles
from smoothbands.model.parts.waves import differentiated, harmonics

if TYPE_CHECKING:
    from smoothbands.model.specification import Model

CALENDAR = {"year": 365.2425, "week": 7.0, "day": 1.0}
TONES = "season tones"  # the name of their columns
HARMONICS = 6  # at most, while the parts are being chosen
_DRIFT = 0.5  # the prior sd of the change in log(size) over the record
_SIZE, _SIZE_DOUBT = 0.3, 1.5  # the first harmonic's size is log-normal, in units of sd(y)
_DECAY, _DECAY_DOUBT = 0.3, 0.7  # so is the power by which the others fall off
_LARGEST_DEPARTURE = 0.25  # of an eclipse from a box, as a prior sd, in ranges of y
_LINK_RANGE = 6.0  # stands for the range of y on a log or logit scale
_LEFT_TO_PROCESS = 0.05  # of the season's variance
_POINTS_PER_WAVE, _POINTS_PER_ECLIPSE = 12, 67
_FEW_PHASES, _FEW_ROWS_PER_TONE = 8, 3
_MOST_NAMED = 4
_IF_ROUNDED = 6.0  # in log odds; coarse rounding makes ripples of its own along a slope
_OBVIOUS = 40.0  # a prominence

type _Design = tuple[Floats, Heights | None, ToneColumns | None]


@dataclass(frozen=True)
class Season(Part):
    """The k-th harmonic has the prior sd size / k^decay.

    Its scores: size, drift, decay, any free frequency, any floor under the heights, and how
    far any eclipses depart from boxes.
    """

    cycles: float  # over the range of x
    harmonics: int
    free: bool
    mirrored: bool
    log_odds: float = 0.0
    eclipses: tuple[Eclipse, ...] = ()
    y_range: float = 0.0  # in sds of y, if there are eclipses
    tones: tuple[Tone, ...] = ()
    heights: tuple[float, ...] = ()  # of the trend, if its size follows that
    prominence: float = field(default=0.0, compare=False)  # of its peak in the periodogram
    name = "season"
    threshold = 2.0
    of_curve = True
    rivals_process = True
    fine = True

    @property
    def size(self) -> int:  # type: ignore[override]
        return 3 + self.free + bool(self.heights) + bool(self.eclipses)

    @property
    def columns(self) -> int:  # type: ignore[override]
        return 2 * self.harmonics + COLUMNS * len(self.eclipses) + sum(tone.columns for tone in self.tones)

    @property
    def phrase(self) -> str:  # type: ignore[override]
        brief = f", with {counted(len(self.eclipses), 'brief feature')}" if self.eclipses else ""
        further = f", and {counted(len(self.tones), 'further wave')}" if self.tones else ""
        size = " whose size follows the trend" * bool(self.heights)
        return f"a periodic component{size} ({counted(self.harmonics, 'harmonic')}{brief}{further})"

    @property
    def fastest_tone(self) -> float:
        return max((tone.cycles for tone in self.tones), default=0.0)

    @property
    def harmonic_cycles(self) -> Floats:
        return self.cycles * np.arange(1.0, self.harmonics + 1)

    @property
    def other_periods(self) -> Floats:
        return 1 / distinct_cycles(self.tones, self.harmonic_cycles)

    @property
    def faint(self) -> bool:  # type: ignore[override]
        return self.prominence < 0

    @property
    def obvious(self) -> bool:  # type: ignore[override]
        return self.prominence > _OBVIOUS

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        for season in cls._at_likely_periods(clues, demanded):
            if not season.faint and (heights := followed_heights(clues, season.cycles)):
                yield replace(season, heights=heights)
            yield season

    @classmethod
    def _at_likely_periods(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        model, axis = clues.model, clues.model.series.axis

        def at(cycles: float, free: bool, periodogram: Periodogram | None) -> Any:
            harmonics = most_harmonics(model.series, cycles, HARMONICS)
            if periodogram is not None:
                harmonics = min(harmonics, periodogram.last_overtone(cycles, harmonics) + 1)
            return cls(cycles, harmonics, free, clues.groups.ruler.mirrored)

        if model.stated.period is not None:
            yield at(1 / model.stated.period, False, None)
        elif demanded or not axis.cyclic:
            offered: list[Any] = []
            for periodogram in [Periodogram(clues, clues.groups.y)] if demanded else periodograms(clues):
                known = calendar_cycles(model.series)
                found = [at(cycles, False, periodogram) for cycles in known if periodogram.shows(cycles)]
                for cycles in periodogram.peaks(demanded):
                    season = at(cycles, True, periodogram)
                    log_odds = periodogram.log_odds(cycles) - _IF_ROUNDED * bool(model.resolution)
                    found.append(replace(season, log_odds=log_odds, prominence=periodogram.prominence(cycles)))
                for new in found:
                    if not any(old.holds(new) for old in offered):
                        offered.append(new)
                        yield new
                if any(season.free and not season.faint for season in offered):
                    return

    def with_eclipses(self, eclipses: tuple[Eclipse, ...], log_odds: float, model: Model) -> Self:
        """`log_odds` is the further cost of the search for them."""
        y_range = _LINK_RANGE if model.family.linked else float(np.ptp(model.all_rows.y)) / model.all_rows.sd
        return replace(self, eclipses=eclipses, y_range=y_range, log_odds=self.log_odds + log_odds)

    def holds(self, other: Season) -> bool:
        """Whether the other is the same, or is only an overtone of this obvious one."""
        orders = range(1, self.harmonics + 1 if self.obvious else 2)
        return self.free == other.free and any(abs(order * self.cycles - other.cycles) < 0.5 for order in orders)

    def asked(self, edf: float, peak: Nodes | None, kernel: Kernel) -> float:
        """If the process still draws a good part of each cycle of an unknown period, the cycle stays in the curve."""
        if peak is None or not self.free or self.eclipses or self.tones or edf < 2 * (self.cycles + self.harmonics):
            return self.threshold
        # Under a warp the typical length says little of the roughest stretches.
        length = min(peak["length_scale"][0], 3 / edf if "changing_smoothness" in peak else math.inf)
        rate = 2 * np.pi * self.cycles
        in_octave = peak["signal_sd"][0] ** 2 * kernel.spectrum(rate, length) * rate * math.log(2) / math.pi
        return self.threshold if in_octave < _LEFT_TO_PROCESS * _size(peak[self.name])[0] ** 2 else math.inf

    def log_prior(self, nodes: Nodes) -> float:
        return self.log_odds + sum(tone.log_odds for tone in self.tones)

    def starts(self) -> Floats:
        starts = np.zeros((self.size, 4))
        starts[0] = -1.6, -0.8, 0.0, 0.8
        return starts

    def design(self, x: Floats, derivative: int) -> _Design:
        tones = ToneColumns(self.tones, x, derivative) if self.tones else None
        return places_of(x, self.mirrored)[:, None], Heights(self.heights, x) if self.heights else None, tones

    def apply(self, terms: Terms, design: _Design, scores: Floats) -> None:
        places, heights, tones = design

        @cache
        def folding() -> Folding:
            cycles, sign = self._cycles(scores), self._direction
            drift, held = _DRIFT * scores[1].clip(-40, 40), places.clip(-1, 1)  # Far out, the drift stops.
            log_envelope, growths, floor = drift * held, drift, scores[3 + self.free :][:1]
            if heights is not None:
                log_envelope += heights.log_sizes(floor)
            if terms.derivative:
                growths = sign * drift * (held == places) + (0.0 if heights is None else heights.growths(floor))
            return Folding(places * cycles, log_envelope, terms.blurs * self.cycles**2, sign * cycles, growths)

        def waves() -> Floats:
            turns, log_envelope, blurs, speeds, growths = folding()
            orders = np.arange(1.0, self.harmonics + 1)[:, None]
            decay = np.exp(_DECAY + _DECAY_DOUBT * np.minimum(scores[2], 5))
            waves = harmonics(turns, log_envelope, _size(scores) * orders**-decay, blurs)
            return differentiated(waves, 2j * np.pi * orders * speeds + growths[..., None, :], terms.derivative)

        def brief(eclipse: Eclipse) -> Floats:
            size = 1 / (1 / _size(scores[-1:]) + 1 / (_LARGEST_DEPARTURE * self.y_range))
            return eclipse.columns(folding(), size, terms.derivative)

        terms.columns[self.name] = waves
        terms.columns |= {f"{self.name} {k}": partial(brief, eclipse) for k, eclipse in enumerate(self.eclipses)}
        if tones is not None:
            terms.columns[TONES] = partial(tones, terms.blurs)

    def lengths(self, nodes: Nodes) -> dict[str, Floats]:
        return {"period": 1 / self._cycles(nodes[self.name])}

    def detail(self, nodes: Nodes, window: tuple[float, float], per_span: float, most: int) -> Floats:
        waves = max(self.cycles * min(self.harmonics, 1 + self.harmonics / 2), self.fastest_tone)
        waves *= window[1] - window[0]
        points = [np.linspace(*window, int(min(_POINTS_PER_WAVE * waves, most)))]
        cycles = float(self._cycles(nodes[self.name])[0]) * self._direction
        first, last = sorted((np.array(window) - 0.5) * cycles)
        whole = np.arange(math.floor(first) - 1, min(last + 1, first + most))[:, None]
        count = min(_POINTS_PER_ECLIPSE, most // len(whole)) | 1
        for eclipse in self.eclipses:
            x = 0.5 + (whole + eclipse.phase + eclipse.reach * np.arange(1 - count, count, 2) / count).ravel() / cycles
            points.append(x[(window[0] < x) & (x < window[1])])
        return np.concatenate(points)

    def sentence(self, found: Found) -> str:
        growth = math.exp(_DRIFT * found.nodes[self.name][1, 0] * self._direction)
        drift = f" It ends {number_text(growth, 2)} times as large as it starts." if not 2 / 3 < growth < 1.5 else ""
        if self.heights:
            drift = " Its size rises and falls with the trend."
        brief = ""
        if shares := [percent(float(f"{max(2 * each.half_width, each.gap):.1g}")) for each in self.eclipses]:
            brief = f" It has {counted(len(shares), 'brief feature')}, over about {listed(shares)} of each cycle."
        main = f"There is a season with a period of {found.lengths['period']}."
        return f"{main}{brief}{drift}{self._about_tones(found.model.series.axis)}"

    def _about_tones(self, axis: Axis) -> str:
        periods = [period_text(axis, period) for period in self.other_periods]
        if not periods:
            return " Its shape changes along x." if any(not tone.order for tone in self.tones) else ""
        if len(periods) == 1:
            return f" It includes a second wave, with a period of {periods[0]}."
        which = "with" if len(periods) <= _MOST_NAMED else "among them those with"
        return f" It includes {len(periods)} further waves, {which} periods of {listed(periods[:_MOST_NAMED])}."

    @property
    def _direction(self) -> int:
        return -1 if self.mirrored else 1

    def _cycles(self, scores: Floats) -> Floats:
        return self.cycles * np.exp(scores[3] * (SLIP / self.cycles) if self.free else 0 * scores[0])


def only_phases(model: Model) -> tuple[float, float] | None:
    """If the rows see a season at just a few phases, as days see a week: one x at such a phase, and their spacing.

    The harmonics pass through those phases, and would ring between them.
    """
    if (season := model.part(Season)) is None or (step := model.series.regular_step) is None:
        return None
    phases, fast_tones = round(1 / (season.cycles * step)), _FEW_ROWS_PER_TONE * step * season.fastest_tone > 1
    if not (fast_tones or 2 <= phases <= min(2 * season.harmonics + 1, _FEW_PHASES)):
        return None
    x = model.series.distinct_x
    steps = np.append(0, np.rint(np.diff(x) / step).cumsum())
    spacing = float((x - x.mean()) @ steps / ((steps - steps.mean()) @ steps))
    slip = abs(season.cycles * phases * spacing - 1) * steps[-1]  # in steps, over the record
    return (median(x - spacing * steps), spacing) if fast_tones or slip < phases / 4 else None


def period_text(axis: Axis, period: float) -> str:
    """With digits enough to keep its phase over the record."""
    return axis.length_text(period, 3 - int(math.log10(period)))


def calendar_cycles(series: Series) -> list[float]:
    """Those of a year, a week and a day, if x holds times, and as far as the record is long enough."""
    cycles = [series.axis.span / days for days in CALENDAR.values()] if series.axis.clock else []
    return [each for each in cycles if each >= FEWEST_IF_KNOWN]


def places_of(x: Floats, mirrored: bool) -> Floats:
    """From the middle, in a direction that the data choose."""
    return 0.5 - x if mirrored else x - 0.5


def most_harmonics(series: Series, cycles: float, wanted: int) -> int:
    """Evenly spaced x can show no wave that is shorter than two steps."""
    return int(np.clip(0.51 / step / cycles if (step := series.regular_step) else math.inf, 1, wanted))


def _size(scores: Floats) -> Floats:
    return _SIZE * np.exp(_SIZE_DOUBT * np.minimum(scores[0], 20))
