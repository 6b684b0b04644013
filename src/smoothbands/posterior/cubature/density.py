"""The joint density of the data and all the hyperparameters, in coordinates that are free of limits."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import clip, larger, padded, whole
from smoothbands.compiled.memory import allocate
from smoothbands.evidence.composite import Composite
from smoothbands.model.parts import Trend
from smoothbands.model.parts.base import Nodes
from smoothbands.model.parts.trend import ALONE
from smoothbands.model.priors import LogPrior

_PRIORS = {"length_scale": "length_prior", "signal_sd": "signal_prior", "noise_sd": "noise_prior"}
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_SHARPNESS = 4.0  # of the bend by which a coordinate approaches a limit of its prior
_FARTHEST = 30.0


class JointDensity:
    """A point is a column: the logarithms of the free length, signal and noise, and then the parts' scores."""

    def __init__(self, composite: Composite) -> None:
        self.composite, self.model = composite, composite.model
        self._priors: dict[str, LogPrior] = {name: getattr(self.model, field) for name, field in _PRIORS.items()}
        self.free = [name for name, field in _PRIORS.items() if field in self.model.free]
        self.size = len(self.free)
        self._places, shapes = {}, [False] * self.size
        for part in self.model.parts:
            self._places[part.name] = slice(self.size, self.size + part.size)
            self.size, shapes = self.size + part.size, shapes + [part.shapes] * part.size
        self.shapes = np.array(shapes, bool)
        stated = self.model.stated.priors.signal_sd is not None
        self.may_be_alone = self.model.has(Trend.name) and "signal_sd" in self.free and not stated
        self._fixed = {name: math.exp(prior.low) for name, prior in self._priors.items() if name not in self.free}
        self._confines = [
            (*self._limits(name), prior.table, prior.low, prior.step, name == "signal_sd" and self.may_be_alone)
            for name, prior in self._priors.items() if name in self.free
        ]  # fmt: skip

    @np.errstate(all="ignore")
    def __call__(self, points: Floats) -> Floats:
        nodes, log_prior = self._read(padded(points) if self.composite.width > 1 else points)
        values = (log_prior + self.composite.log_likelihood(nodes))[: points.shape[1]]
        return np.where(np.isfinite(values), values, -1e300)

    def log_prior(self, points: Floats) -> Floats:
        return self._read(points)[1]

    def nodes(self, points: Floats) -> Nodes:
        return self._read(points)[0]

    def points(self, nodes: Nodes) -> Floats:
        """The inverse of `nodes`, near enough for a start. Parts that the nodes lack get scores of 0."""
        points = np.zeros((self.size, max(values.shape[-1] for values in nodes.values())))
        for row, name in enumerate(self.free):
            low, high = self._limits(name)
            inside = np.clip(np.log(nodes[name]), low + (margin := min(0.02, (high - low) / 4)), high - margin)
            from_low, from_high = (np.log(-np.expm1(-_SHARPNESS * gap)) for gap in (inside - low, high - inside))
            points[row] = inside + (from_low - from_high) / _SHARPNESS
        for name, place in self._places.items():
            if name in nodes:  # Parts may offer different numbers of starts.
                points[place] = nodes[name].take(np.arange(points.shape[1]), axis=1, mode="wrap")
        return points

    def _limits(self, name: str) -> tuple[float, float]:
        low, high = self._priors[name][:2]
        return (max(low, -_FARTHEST), min(high, _FARTHEST)) if low < _FARTHEST and high > -_FARTHEST else (low, high)

    def _read(self, points: Floats) -> tuple[Nodes, Floats]:
        points = np.ascontiguousarray(points)
        scores = points[len(self.free) :]
        log_prior = -0.5 * np.vecdot(scores.T, scores.T) - len(scores) * _LOG_ROOT_TWO_PI
        nodes = {name: points[place] for name, place in self._places.items()}
        for row, name in enumerate(self.free):
            nodes[name] = _confined(points[row], log_prior, *self._confines[row])
        for name, value in self._fixed.items():
            nodes[name] = np.full(len(log_prior), value)
        if self.model.log_ratio is not None:
            stated = self.model.typical_variance if self.model.noise == "jitter" else 0.0
            nodes["signal_sd"] = np.sqrt((nodes["noise_sd"] ** 2 + stated) * math.exp(self.model.log_ratio))
        for part in self.model.parts:
            log_prior += part.log_prior(nodes)
        return nodes, log_prior


@compiled
def _confined(
    free: Floats, log_prior: Floats, low: float, high: float, table: Floats, start: float, step: float, alone: bool
) -> Floats:
    """A parameter whose logarithm bends smoothly into its limits. Its density in `free` is added to `log_prior`.

    The prior's table is read by a quadratic spline, which unlike its chords has a curvature. If a trend may be
    `alone`, this is the signal, and half its prior is on that.
    """
    values = allocate(len(free))
    log_share = math.log(-math.expm1(_SHARPNESS * (low - high)))
    for k in range(len(free)):
        below = _soft_plus(_SHARPNESS * (low - free[k]))
        above = _soft_plus(_SHARPNESS * (free[k] - high))
        log_value = free[k] + (below - above) / _SHARPNESS
        position = (log_value - start) / step
        index = whole(clip(position + 0.5, 1.0, len(table) - 2.0))
        offset, before, here, after = position - index, table[index - 1], table[index], table[index + 1]
        density = here + (offset * (after - before) + (offset * offset + 0.25) * (after - 2 * here + before)) / 2
        if alone:
            density += _soft_plus(-((log_value - ALONE) ** 2) / 2 - _LOG_ROOT_TWO_PI - density) - math.log(2)
        values[k] = math.exp(log_value)
        log_prior[k] += density + log_share - below - above
    return values


@inlined
def _soft_plus(value: float) -> float:
    return larger(value, 0.0) + (math.log1p(math.exp(-abs(value))) if abs(value) < 37 else 0.0)
