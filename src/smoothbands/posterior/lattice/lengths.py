"""The one quadrature over the length: scan it by octaves, then refine wherever there is mass."""

import math
from itertools import accumulate

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.threads import filled
from smoothbands.evidence.interface import Likelihood, Setting, covariate_effects
from smoothbands.model.specification import Model
from smoothbands.posterior.lattice.fine_structure import Leftovers
from smoothbands.posterior.lattice.refinement import APPROXIMATE, EXACT, Care, new_nodes
from smoothbands.posterior.lattice.slices import Slice, Slicer

_OCTAVE = math.log(2)
_SHORTEST = math.log(1e-14)  # as a share of the span; x itself is known only to 1e-16

# Up to this many distinct x, every length down to the smallest gap is scanned. Beyond it the scan covers seven
# octaves, and goes further if the density or the residuals call for it.
_FULL_SCAN = 2000
_ALWAYS_SCANNED = -7 * _OCTAVE
_FEW_GAPS = 3.0

LEAST_NOISE = 1e-5  # of sd(y)


def integrate_lengths(model: Model, likelihood: Likelihood, slicer: Slicer) -> list[Slice]:
    """Slices in order of length, close enough to interpolate the posterior between them."""
    prior = model.length_prior
    if prior.is_fixed:
        return [slicer.at(prior.low)]
    x, care = model.series.distinct_x, EXACT if likelihood.exact else APPROXIMATE
    complete = len(x) <= _FULL_SCAN
    gaps = np.log(np.sort(x[1:] - x[:-1])).tolist() if complete else [-math.inf]
    usual_gap = gaps[len(gaps) // 4] if likelihood.exact else math.inf
    scan = _Scan(slicer, care, max(prior.low, min(_SHORTEST, prior.high - _OCTAVE)), prior.high, usual_gap)
    scan.down_to(gaps[0] - _OCTAVE if complete else _ALWAYS_SCANNED, pause=not complete)
    scan.up_to(0.0)
    if noiseless(model, _best(scan.slices)):
        return scan.slices
    scan.slices = _refine(scan.slices, slicer, care)
    tested = None
    while not complete and scan.slices[0].log_length > scan.low:
        best, shortest = _best(scan.slices), scan.slices[0].log_length
        if noiseless(model, best):
            break
        if math.exp(best.log_length) * len(x) < _FEW_GAPS:  # The residuals say little, and the rest is cheap.
            slicer.afresh, scan.attainable = True, -math.inf
            scan.down_to(math.log(model.series.smallest_gap / 2))
            return _refine(scan.slices, slicer, care)
        if tested is None or abs(best.log_length - tested) > _OCTAVE:
            tested = best.log_length
            height = best.log_density
            leftovers = _leftovers(model, likelihood, best)
            scan.attainable = -math.inf
        octaves = leftovers.octaves_to_structure(math.exp(shortest))
        if octaves and likelihood.exact:
            scan.attainable = height - leftovers.most_to_gain
        # Without structure, only the tail remains.
        slicer.afresh = octaves > 0 and not scan.hopeless(scan.slices[1], scan.slices[0])
        scan.down_to(shortest - octaves * _OCTAVE)
        scan.slices = _refine(scan.slices, slicer, care)
        if not slicer.afresh:
            break
    return scan.slices


def _best(slices: list[Slice]) -> Slice:
    return max(slices, key=lambda piece: piece.log_density)


def noiseless(model: Model, best: Slice) -> bool:
    return (
        model.noise in ("estimated", "scaled")
        and "noise_prior" in model.free
        and best.log_noise < math.log(LEAST_NOISE)
    )


class _Scan:
    """Steps of at most an octave, which end exactly on any limit of the prior that they reach."""

    def __init__(self, slicer: Slicer, care: Care, low: float, high: float, usual_gap: float) -> None:
        self._slicer, self.low, self._high, self._usual_gap = slicer, low, high, usual_gap
        self._care = care
        self._step = min(_OCTAVE, (high - low) / 8)
        start = min(max(-3 * _OCTAVE, low + 2 * self._step), high - 2 * self._step)
        self.slices = [slicer.at(start)]
        self.attainable = -math.inf
        """From below this log density, explaining all the structure in the residuals would not reach the best."""

    def hopeless(self, before: Slice, last: Slice) -> bool:
        """Whether no shorter length can matter, whatever the residuals show."""
        return last.log_density < min(before.log_density, self.attainable - self._care.tail)

    def down_to(self, log_length: float, pause: bool = False) -> None:
        """Go on past `log_length` until the density is negligible, unless asked to `pause` there."""
        self.slices.reverse()
        self._march(-1, log_length, self.low, pause)
        self.slices.reverse()

    def up_to(self, log_length: float) -> None:
        self._march(1, log_length, self._high, False)

    def _march(self, direction: int, target: float, limit: float, pause: bool) -> None:
        slices, tail = self.slices, self._care.tail
        while (last := slices[-1]).log_length != limit:
            falling = len(slices) > 1 and last.log_density <= slices[-2].log_density
            beyond = direction * (last.log_length - target)
            if len(slices) > 1 and self.hopeless(slices[-2], last):
                return
            if (
                beyond > -1e-9
                and len(slices) > 4
                and (pause or (falling and last.log_density < self._slicer.best - tail))
            ):
                return
            # Below the usual gap only a few close pairs are still correlated, and little can change in one octave.
            idle = falling and last.log_length < self._usual_gap and last.log_density < self._slicer.best - 2 * tail
            # So too far down the tail of a large fit, where each length is costly and the residuals show nothing.
            idle = idle or (not self._slicer.afresh and last.log_density < self._slicer.best - tail / 2)
            # And far beyond the span, where only the priors still change.
            idle = idle or (
                falling and last.log_length > 2 * _OCTAVE and last.log_density < self._slicer.best - tail / 3
            )
            step = self._step * (self._care.idle_octaves if idle else 1)
            remaining = abs(limit - last.log_length)
            following = last.log_length + direction * min(step, remaining / 2) if remaining > step else limit
            if self._slicer.threads > 1:
                ahead = accumulate([direction * step] * (self._slicer.threads - 1), initial=following)
                self._slicer.prepare([(node, (last,)) for node in ahead if direction * (node - target) < 1e-9])
            slices.append(self._slicer.at(following, (last,)))


def _refine(slices: list[Slice], slicer: Slicer, care: Care) -> list[Slice]:
    while len(slices) < care.most_slices:
        nodes = [s.log_length for s in slices]
        values = [max(s.log_density, slicer.best - 1e9) for s in slices]
        requests = [(node, (slices[i], slices[i + 1])) for i, node in new_nodes(nodes, values, care)]
        if not requests:
            break
        slicer.prepare(requests)
        slices = sorted(slices + [slicer.at(*request) for request in requests], key=lambda piece: piece.log_length)
    return slices


def peak_setting(piece: Slice) -> Setting:
    return Setting(math.exp(piece.log_length), np.exp([piece.log_ratio]), np.exp([piece.log_noise]))


def curve_at_rows(model: Model, likelihood: Likelihood, setting: Setting) -> Floats:
    """The conditional mean of f at each row, to within about 0.003 of the noise sd."""
    series = model.series
    # Linear interpolation errs by step^2 f'' / 8. The second limit is for kernels that bend within their length.
    step = min(0.12 * setting.length / max(setting.ratios[0], 1.0) ** 0.25, 0.2 / math.sqrt(series.n))
    exact = 4 / step > len(series.distinct_x)
    grid = series.distinct_x if exact else np.linspace(0, 1, math.ceil(1 / step))
    curve = (latent := likelihood.condition(setting, grid)).mean(0)[:, 0]
    curve = (
        series.repeat_ties(curve) if exact else filled(lambda part: np.interp(series.x[part], grid, curve), series.n)
    )
    return curve if series.covariates is None else curve + covariate_effects(latent, series.terms)


def _leftovers(model: Model, likelihood: Likelihood, piece: Slice) -> Leftovers:
    setting = peak_setting(piece)
    curve, noise = curve_at_rows(model, likelihood, setting), setting.noises[0]
    even = model.errors is None and not model.family.linked
    return Leftovers(
        model.series, likelihood.residuals(curve, noise), None if even else likelihood.precisions(curve, noise)
    )
