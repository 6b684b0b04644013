"""A model with its modes: enough to compare it with others, and to start its integration."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Binning
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.left_out import LeftOut, leave_out
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.families.base import ApproximatedFamily
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Autocorrelation, ChangingSpread, Part, trend
from smoothbands.model.parts.base import Clues, Nodes, picked
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.climbing import STEP, Mode, climb
from smoothbands.posterior.cubature.density import JointDensity

_NEGLIGIBLE = 7.0  # in log mass, below the best mode
_FAR_BELOW = 25.0  # in log density, for the start with the trend alone
_ROUNDING = 2e-13  # about 200 times its share of that sum
_MOST_LOPSIDED = 0.3  # the mean of the residuals, over their root mean square
_REWEIGHINGS, _UNDAMPED = 25, 5


@dataclass(frozen=True)
class Located:
    density: JointDensity
    modes: list[Mode]  # the heaviest first
    drift: float = 0.0  # by how much the log evidence still changed when its stand-in rows were last made
    clues: dict[bool, Clues] = field(default_factory=dict, init=False)  # any that were gathered, by their bins

    @property
    def model(self) -> Model:
        return self.density.model

    @property
    def composite(self) -> Composite:
        return self.density.composite

    @cached_property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce([mode.log_mass for mode in self.modes]))

    @cached_property
    def peaks(self) -> list[Nodes]:
        return [self.density.nodes(mode.point[:, None]) for mode in self.modes]

    @cached_property
    def edf(self) -> float:
        """At the heaviest mode."""
        return float(self.composite.edf(self.peaks[0])[0])

    @property
    def least_edf(self) -> float:
        """Within two sds of any mode, along each of its axes."""
        points = []
        for mode in self.modes:
            values, vectors = np.linalg.eigh(mode.precision)
            points += [mode.point[:, None] + sds * vectors / np.sqrt(values) for sds in (-2, 2)]
        with np.errstate(all="ignore"):  # Two sds along a flat axis may overflow a prior.
            nodes = self.density.nodes(np.hstack(points))
        return float(self.composite.edf(nodes).min())

    def is_balanced(self, mode: Mode) -> bool:
        """False if correlated noise swells and keeps the rows on one side of the curve. That noise is the curve."""
        if not (self.model.has(Autocorrelation.name) and self.model.has(ChangingSpread.name)):
            return True
        groups, nodes = self.composite.groups, self.density.nodes(mode.point[:, None])
        left = groups.y - self.composite.condition(nodes, groups.x, None).mean(0)[:, 0]
        return bool((groups.counts @ left) ** 2 <= _MOST_LOPSIDED**2 * (groups.counts @ left**2) * groups.counts.sum())

    @cached_property
    def balanced(self) -> bool:
        return self.is_balanced(self.modes[0])

    @cached_property
    def left_out(self) -> LeftOut:
        return leave_out(self.composite, self.peaks[0])

    def curve(self, at: Floats, part: str | None) -> Floats:
        """The whole, the trend or the season, at the heaviest mode."""
        return self.composite.condition(self.peaks[0], at, part).mean(0)[:, 0]

    def height_with(self, part: Part) -> float:
        """The log-likelihood at this peak if the part is added, from the best of its starts."""
        model, starts = self.model.with_part(part), part.starts()
        nodes = picked(self.peaks[0], np.zeros(starts.shape[1], int)) | {part.name: starts}
        with np.errstate(all="ignore"):
            return float(Composite(model, self.composite.pooled, self.composite.floor).log_likelihood(nodes).max())

    def moved_to(
        self, model: Model, new: Sequence[Part] = (), afresh: bool = False, needed: float = -math.inf
    ) -> Located | None:
        """The modes of a similar model, which may have `new` parts."""
        pooled, ratio = self.composite.pooled, self.model.unit / model.unit
        if (
            model.series is not self.model.series
            or model.mean is not self.model.mean
            or model.noise != self.model.noise
            or (pooled.groups.binned and not np.array_equal(model.cuts, self.model.cuts))
        ):
            stand_in = pooled.stand_in
            if stand_in is not None and model.outliers is not self.model.outliers:
                stand_in = stand_in.of_rows(self.model.outliers, model.outliers)
            pooled = Pooled.of(model, pooled.binning, stand_in)
        starts = [peak | {name: peak[name] * ratio for name in ("signal_sd", "noise_sd")} for peak in self.peaks]
        starts = [start | {part.name: part.starts() for part in new} for start in starts]
        return locate(Composite(model, pooled, self.composite.floor), starts, afresh, needed)

    def repooled(self, binning: Binning, afresh: bool) -> Located | None:
        pooled = Pooled.of(self.model, binning, self.composite.pooled.stand_in)
        return locate(Composite(self.model, pooled, self.composite.floor), self.peaks, afresh)

    def reweighed(self) -> Located:
        """If the family is not Gaussian, alternate between its stand-in rows and the modes until they agree."""
        located, fitted = self, np.zeros(0)
        for count in range(0 if self.composite.pooled.stand_in is None else _REWEIGHINGS):
            model, latest = located.model, located.left_out.fitted
            fitted = latest if count < _UNDAMPED else (fitted + latest) / 2
            if isinstance(model.family, CountFamily) and model.family.dispersion:
                dispersion = model.family.best_dispersion(model, *fitted[:2])
                model = replace(model, family=model.family.with_dispersion(dispersion))
            before, located = located, located.standing_in(model, fitted) or located
            located = replace(located, drift=abs(located.log_evidence - before.log_evidence))
            if located.drift < 0.05:
                break
        return located

    def standing_in(self, model: Model, fitted: Floats, afresh: bool = False) -> Located | None:
        """The modes of the model when its rows are stood in for near the `fitted` curve."""
        assert isinstance(model.family, ApproximatedFamily)
        pooled = Pooled.of(model, self.composite.pooled.binning, model.family.stand_in(model, *fitted))
        return locate(Composite(model, pooled, self.composite.floor), self.peaks, afresh)


def locate(
    composite: Composite, starts: list[Nodes], afresh: bool = False, needed: float = -math.inf
) -> Located | None:
    """Climb from the best lane of each start. `afresh` also tries other lengths, which a new part may have freed."""
    density = JointDensity(composite)
    options = [density.points(start) for start in starts]
    if afresh:
        options += [
            density.points(_elsewhere(starts[0], lengths)) for lengths in _other_lengths(composite.model, starts[0])
        ]
    modes: list[Mode] = []
    # Columns cancel most of the sum of squares, whose rounding must not pass for curvature.
    squares = composite.model.series.n / starts[0]["noise_sd"].min() ** 2 * bool(composite.columns)
    step = min(max(math.sqrt(_ROUNDING * squares), STEP), 10 * STEP)

    def climb_from(points: Floats) -> None:
        start = points[:, density(points).argmax() if points.shape[1] > 1 else 0]
        bar = max([needed - 1, *(mode.log_mass - _NEGLIGIBLE for mode in modes)])
        if (mode := climb(density, start, bar, modes, step)) is not None:
            modes.append(mode)

    for points in options:
        climb_from(points)
    if density.may_be_alone:
        row = density.free.index("signal_sd")
        near = max(modes, key=lambda mode: mode.log_mass).point if modes else options[0][:, 0]
        other = np.tile(near[:, None], 4)
        other[row] = trend.ALONE if near[row] > trend.ALONE / 2 else np.linspace(-4, 0, 4)
        if "length_scale" in density.free:
            other[0] = math.log(composite.model.kernel.prior_length)
        seen = any((mode.point[row] < trend.ALONE / 2) == (other[row, 0] < trend.ALONE / 2) for mode in modes)
        if not seen and density(other).max() > density(near[:, None])[0] - _FAR_BELOW:
            climb_from(other)
    modes.sort(key=lambda mode: -mode.log_mass)
    modes = [mode for mode in modes if mode.log_mass > modes[0].log_mass - _NEGLIGIBLE]
    return Located(density, modes[:4]) if modes else None


def _other_lengths(model: Model, start: Nodes) -> list[Floats]:
    """Sets of lengths well away from the start's, each of which gets one climb."""
    length = float(start["length_scale"][0])
    if length > 0.1:
        return [np.geomspace(min(3 * model.series.median_gap, 0.02), min(length / 4, 0.1), 4)]
    if length > 0.015:
        return [np.geomspace(4 * length, 1, 4)]
    return [np.geomspace(4 * length, 0.06, 3), np.array([0.1, 0.3, 1.0])]


def _elsewhere(start: Nodes, lengths: Floats) -> Nodes:
    """At each length, the noise takes up more or less of what the process leaves."""
    signal, noise = (float(start[name][0]) for name in ("signal_sd", "noise_sd"))
    loud = max(noise, 0.7)
    sizes = [(signal, noise), (signal, math.sqrt(noise * loud)), (0.5, loud), (min(signal, 1) / 4, noise)]
    lanes = range(max(values.shape[-1] for values in start.values()))
    table = np.array([(k, trial, *pair) for k, trial, pair in itertools.product(lanes, lengths, sizes)]).T
    nodes = {name: values[..., table[0].astype(int) % values.shape[-1]] for name, values in start.items()}
    return nodes | {"length_scale": table[1], "signal_sd": table[2], "noise_sd": table[3]}
