"""The one quadrature over the length: scan it by octaves, then refine wherever there is mass."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.inference.likelihood import Likelihood, Setting
from smoothbands.inference.slices import Slice, Slicer
from smoothbands.inference.structure import structure_by_octave
from smoothbands.model.specification import Model

_OCTAVE = math.log(2)
_SHORTEST = math.log(1e-14)  # as a share of the span; x itself is known only to 1e-16
_TAIL = 11.5  # the scan stops where the density has fallen by this much, leaving out about 1e-5 of the mass

# Up to this many distinct x, every length down to the smallest gap is scanned. Beyond it the scan covers seven
# octaves, and goes further if the density or the residuals call for it.
_FULL_SCAN = 2000
_ALWAYS_SCANNED = -7 * _OCTAVE
_STRUCTURE = 3.0

_FINEST_STEP = 1e-6
_MOST_SLICES = 600


def integrate_lengths(model: Model, likelihood: Likelihood, slicer: Slicer) -> list[Slice]:
    """Slices in order of length, close enough to interpolate the posterior between them."""
    prior = model.length_prior
    if prior.is_fixed:
        return [slicer.at(prior.low)]
    scan = _Scan(slicer, max(prior.low, min(_SHORTEST, prior.high - _OCTAVE)), prior.high)
    x = model.series.distinct_x
    complete = len(x) <= _FULL_SCAN
    scan.down_to(math.log(np.diff(x).min() / 4) if complete else _ALWAYS_SCANNED)
    scan.up_to(_OCTAVE)
    slices = _refine(scan.slices, slicer, likelihood.tolerance)
    tested = None
    while not complete and slices[0].log_length > scan.low:
        best = max(slices, key=lambda piece: piece.log_density)
        if tested is None or abs(best.log_length - tested) > _OCTAVE:
            tested, structure = best.log_length, _residual_structure(model, likelihood, best)
        # Structure shows most strongly in bins a little wider than its length.
        unseen = max(0, math.floor(-slices[0].log_length / _OCTAVE))
        if unseen >= len(structure) or structure[unseen:].max() <= _STRUCTURE:
            break
        scan.slices = slices
        scan.down_to(-(unseen + np.argmax(structure[unseen:]) + 2) * _OCTAVE)
        slices = _refine(scan.slices, slicer, likelihood.tolerance)
    return slices


class _Scan:
    """Steps of at most an octave, which end exactly on any limit of the prior that they reach."""

    def __init__(self, slicer: Slicer, low: float, high: float) -> None:
        self._slicer, self.low, self._high = slicer, low, high
        self._step = min(_OCTAVE, (high - low) / 8)
        start = min(max(-3 * _OCTAVE, low + 2 * self._step), high - 2 * self._step)
        self.slices = [slicer.at(start)]

    def down_to(self, log_length: float) -> None:
        self.slices.reverse()
        self._march(-1, log_length, self.low)
        self.slices.reverse()

    def up_to(self, log_length: float) -> None:
        self._march(1, log_length, self._high)

    def _march(self, direction: int, target: float, limit: float) -> None:
        slices = self.slices
        while (last := slices[-1]).log_length != limit:
            falling = len(slices) > 1 and last.log_density <= slices[-2].log_density
            if falling and direction * (last.log_length - target) > -1e-9 and last.log_density < self._slicer.best - _TAIL:
                return
            remaining = abs(limit - last.log_length)
            step = self._step if remaining > 2 * self._step else remaining / 2
            slices.append(self._slicer.at(last.log_length + direction * step if remaining > self._step else limit))


def _refine(slices: list[Slice], slicer: Slicer, tolerance: float) -> list[Slice]:
    while len(slices) < _MOST_SLICES:
        nodes, values = np.array([(piece.log_length, piece.log_density) for piece in slices]).T
        split = np.flatnonzero(_needs_splitting(nodes, np.maximum(values, slicer.best - 1e9), tolerance))
        if not len(split):
            break
        slices = slices + [slicer.at((nodes[i] + nodes[i + 1]) / 2, (slices[i], slices[i + 1])) for i in split]
        slices.sort(key=lambda piece: piece.log_length)
    return slices


def _needs_splitting(nodes: Floats, values: Floats, tolerance: float) -> Floats:
    """Which intervals may hold mass that their ends do not yet describe."""
    widths = nodes[1:] - nodes[:-1]
    differences, spans = values, []
    for order in range(1, 5):
        differences = (differences[1:] - differences[:-1]) * order / (nodes[order:] - nodes[:-order])
        if order in (2, 4):
            # Each interval takes the larger of the derivatives at its two ends.
            padded = np.abs(differences).take(np.arange(-order // 2, len(nodes) - order // 2), mode="clip")
            spans.append(np.maximum(padded[1:], padded[:-1]) * widths**order)
    bend, wiggle = spans
    ends = np.maximum(values[1:], values[:-1]) - values.max()
    # A parabola rises above its ends by at most bend / 8. Twice that allows for peaks of other shapes.
    mass = np.exp(np.minimum(ends + bend / 4, 0.0)) * widths / np.dot(np.exp(ends), widths)
    neighbour = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
    return (widths > _FINEST_STEP) & (
        ((mass > 1e-3) & ((bend > 0.35) | (widths > 0.5)))
        | ((mass > 1e-6) & ((bend > 3) | (widths > 2.5 * neighbour)))
        | ((mass * wiggle > 1e-3) & (wiggle > 16 * tolerance))
    )


def peak_setting(piece: Slice) -> Setting:
    return Setting(math.exp(piece.log_length), np.exp([piece.log_ratio]), np.exp([piece.log_noise]))


def curve_at_rows(model: Model, likelihood: Likelihood, setting: Setting) -> Floats:
    """The conditional mean of f at each row, to within about 0.003 of the noise sd."""
    series = model.series
    # Linear interpolation errs by step^2 f'' / 8. The second limit is for kernels that bend within their length.
    step = min(0.12 * setting.length / max(setting.ratios[0], 1.0) ** 0.25, 0.2 / math.sqrt(series.n))
    if 4 / step > len(series.distinct_x):
        return series.repeat_ties(likelihood.condition(setting, series.distinct_x).mean(0)[:, 0])
    grid = np.linspace(0, 1, math.ceil(1 / step))
    return np.interp(series.x, grid, likelihood.condition(setting, grid).mean(0)[:, 0])


def _residual_structure(model: Model, likelihood: Likelihood, piece: Slice) -> Floats:
    setting = peak_setting(piece)
    residuals = likelihood.residuals(curve_at_rows(model, likelihood, setting), setting.noises[0])
    series = model.series
    return structure_by_octave(series.distinct_x, series.sum_ties(residuals))
