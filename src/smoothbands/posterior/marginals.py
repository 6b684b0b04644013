"""One-dimensional posteriors of the logarithm of a parameter."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from smoothbands.base import Floats
from smoothbands.posterior.mixtures import Mixtures

_STENCIL = 6
_PARTS = 20  # between neighbouring nodes, for quantiles that are accurate to 0.001 sd
_USABLE = 1e3
_MOST_BULGE = 2.0  # above the chord; a step of three sds gives 9 / 8
_TRUSTED = 30.0  # further below the peak the nodes are sparse, and a polynomial through them could overshoot


class Marginal(Protocol):
    def quantiles(self, levels: Floats) -> Floats: ...

    def density(self, values: Floats) -> Floats: ...


def value_at(marginal: Marginal, level: float) -> float:
    """A quantile of the parameter itself."""
    return math.exp(marginal.quantiles(np.array([level]))[0])


@dataclass(frozen=True)
class Atom:
    """A parameter that is fixed."""

    value: float

    def quantiles(self, levels: Floats) -> Floats:
        return np.full(len(levels), self.value)

    def density(self, values: Floats) -> Floats:
        return np.where(np.abs(values - self.value) < 1e-9, np.inf, 0.0)


class Interpolated:
    """A density whose logarithm is known, up to a constant, at sorted nodes."""

    def __init__(self, nodes: Floats, log_densities: Floats) -> None:
        peak = log_densities.max()
        values = np.maximum(log_densities - peak, -1e9)
        widths, shares = nodes[1:] - nodes[:-1], np.arange(_PARTS + 1) / _PARTS
        points = nodes[:-1, None] + widths[:, None] * shares
        logs = values[:-1, None] + (values[1:] - values[:-1])[:, None] * shares
        usable = np.flatnonzero(values > -_USABLE)
        curved = np.flatnonzero((np.minimum(values[1:], values[:-1]) > -_USABLE) & (logs.max(axis=1) > -_TRUSTED))
        if len(curved):
            size = min(_STENCIL, len(usable))
            starts = np.minimum(np.maximum(usable.searchsorted(curved) - size // 2 + 1, 0), len(usable) - size)
            stencils = usable[starts[:, None] + np.arange(size)]
            curves = np.einsum("isp,is->ip", lagrange_weights(nodes[stencils], points[curved]), values[stencils])
            logs[curved] = np.minimum(curves, logs[curved] + _MOST_BULGE)

        densities = np.exp(logs)
        # Simpson's rule, with the middle of each part on the parabola that its interval follows.
        bulges = np.exp((logs[:, _PARTS // 2] - (logs[:, 0] + logs[:, -1]) / 2) / _PARTS**2)[:, None]
        ends = densities[:, 1:] + densities[:, :-1]
        middles = np.sqrt(densities[:, 1:] * densities[:, :-1]) * bulges
        cumulative = np.concatenate([[0.0], ((ends + 4 * middles) * (widths / (6 * _PARTS))[:, None]).cumsum()])
        self.log_total = float(peak + np.log(cumulative[-1]))
        self._points = np.concatenate([points[:, :-1].ravel(), nodes[-1:]])
        self._logs = np.concatenate([logs[:, :-1].ravel(), values[-1:]]) - math.log(cumulative[-1])
        self._cumulative = cumulative / cumulative[-1]

        self.edges = np.concatenate([nodes[:1], nodes[:-1] + widths / 2, nodes[-1:]])
        self.weights = np.diff(np.interp(self.edges, self._points, self._cumulative))
        """The mass between `edges`: that which is nearer to each node than to any other."""

    def quantiles(self, levels: Floats) -> Floats:
        return np.interp(levels, self._cumulative, self._points)

    def density(self, values: Floats) -> Floats:
        return np.exp(np.interp(values, self._points, self._logs, left=-np.inf, right=-np.inf))

    @cached_property
    def width(self) -> float:
        """The sd of a normal with the same 90% interval."""
        low, high = self.quantiles(np.array([0.05, 0.95]))
        return float(high - low) / 3.3

    def tilted(self, nodes: Floats, log_factors: Floats) -> Marginal:
        """This density times a factor that changes slowly between the nodes."""
        middles = (self._points[1:] + self._points[:-1]) / 2
        masses = np.diff(self._cumulative) * np.exp(np.interp(middles, nodes, log_factors))
        return weighted_marginal(middles, masses)

    def gauss_rule(self, count: int) -> tuple[Floats, Floats]:
        """Nodes and weights. Long tails are drawn in first, so that they do not take all the nodes."""
        middle = self.quantiles(np.array([0.5]))
        scale = 3.3 * self.width
        masses = np.diff(self._cumulative)
        points = np.tanh(((self._points[1:] + self._points[:-1]) / 2 - middle) / scale)
        # Stieltjes's recurrence gives the Jacobi matrix of the polynomials that are orthogonal under these masses.
        jacobi = np.zeros((count + 1, count + 1))
        current = np.sqrt(masses)
        previous = 0 * masses
        size = 0.0
        for k in range(count):
            jacobi[k, k] = current @ (following := points * current)
            following -= jacobi[k, k] * current + size * previous
            jacobi[k + 1, k] = size = math.sqrt(following @ following)
            current, previous = following / (size + 1e-300), current
        nodes, vectors = np.linalg.eigh(jacobi[:-1, :-1])
        nodes = middle + scale * np.arctanh(nodes.clip(-1 + 1e-9, 1 - 1e-9))
        return nodes.clip(*self.edges[[0, -1]]), vectors[0] ** 2


def lagrange_weights(nodes: Floats, points: Floats) -> Floats:
    """For each row, the weight of each node at each point. Shape (rows, nodes, points)."""
    offsets = points[:, None, :] - nodes[:, :, None]
    offsets[offsets == 0] = 1e-100
    gaps = nodes[:, :, None] - nodes[:, None, :] + np.eye(nodes.shape[1])
    return offsets.prod(axis=1, keepdims=True) / offsets / gaps.prod(axis=2)[..., None]


@dataclass(frozen=True)
class Smoothed:
    """The nodes of a quadrature rule, each spread over about the distance to its neighbours."""

    mixture: Mixtures
    limits: tuple[float, float] = (-math.inf, math.inf)

    def quantiles(self, levels: Floats) -> Floats:
        return self.mixture.quantiles(levels.clip(1e-7, 1 - 1e-7).tolist())[:, 0].clip(*self.limits)

    def density(self, values: Floats) -> Floats:
        densities = np.array([self.mixture.density(value) for value in values])
        return np.where((values >= self.limits[0]) & (values <= self.limits[1]), np.maximum(densities, 0), 0.0)


def normal_mixture(weights: Floats, means: Floats, sds: Floats) -> Marginal:
    return Smoothed(Mixtures(weights, means, sds))


def weighted_marginal(values: Floats, weights: Floats) -> Marginal:
    if np.ptp(values) < 1e-12:
        return Atom(float(values[0]))
    order = np.argsort(values)
    return Scattered(values[order], weights[order] / weights.sum())


@dataclass(frozen=True)
class Scattered:
    """Weighted points, in order."""

    values: Floats
    weights: Floats

    def quantiles(self, levels: Floats) -> Floats:
        return np.interp(levels, self.weights.cumsum() - self.weights / 2, self.values)

    def density(self, values: Floats) -> Floats:
        """A kernel estimate, wide enough to show no modes that are only the points'."""
        low, middle, high = self.quantiles(np.array([0.05, 0.5, 0.95]))
        width = max((high - low) / 3.3 * 1.3 * float(self.weights @ self.weights) ** 0.2, 1e-12)
        centres = middle + (self.values - middle) * math.sqrt(max(1 - (3.3 * width / (high - low + 1e-300)) ** 2, 0.5))
        heights = np.exp(-(np.minimum(np.abs(values[:, None] - centres) / width, 37) ** 2) / 2)
        return heights @ self.weights / (width * math.sqrt(2 * math.pi))
