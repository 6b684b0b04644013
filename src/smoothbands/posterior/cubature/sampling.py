"""Weighted points that stand for a density: adaptive importance sampling on a fixed low-discrepancy sequence.

At first only the core coordinates are sampled. The many scores that shape the spread and the warp are integrated by
Laplace's method: they follow their regression on the core, and vary normally about it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.posterior.cubature.climbing import Mode, climb

_BLOCKS = 32  # of 16 points, in a round; fewer, if those should be enough
_MOST_ROUNDS, _MOST_WITH_SHAPES = 5, 8
_EXTRA_LENGTH = 3.0  # which doubles its sd
ENOUGH = 250  # effective points, which put an end of a 95% interval within about 1% of its width
_ENOUGH_IF_AWKWARD = 400  # where one round falls short, a few heavy points lie in the tails
_LOGISTIC_SCALE = 0.62  # gives 1.12 sds, and tails as heavy as the priors'
_REGRESSION_REACH = 6.0  # in sds; the regression is not trusted further
_MOST_OUTPOSTS, _OUTPOST_STEP, _FAINT_OUTPOST = 3, 3.0, 3.5
_NEARLY_NORMAL = 0.15  # an sd of log(length) below which its tail needs no help
_PRIOR_POINTS, _PER_COORDINATE = 20.0, 4.0  # how many points the last covariance counts for in the next, at least

type Moments = tuple[Floats, Floats]  # a mean and a covariance


class Sample(NamedTuple):
    points: Floats
    heights: Floats  # the log density of the core
    weights: Floats
    owners: Integers  # the mode nearest to each point
    log_total: float
    tickets: Floats  # one more coordinate of the sequence, by which the points can be thinned evenly

    @property
    def worth(self) -> float:
        """The effective number of points."""
        return 1 / float(self.weights @ self.weights)


class Ridge:
    """Near one mode, the shapes as a function of the core."""

    def __init__(self, mode: Mode, shapes: NDArray[np.bool_]) -> None:
        self._point, self._shapes = mode.point, shapes
        inner, across = mode.precision[shapes][:, shapes], mode.precision[shapes][:, ~shapes]
        self._slopes = -np.linalg.solve(inner, across)
        self.root = np.linalg.cholesky(_definite(np.linalg.inv(inner)))  # of the shapes' covariance, given the core
        self.log_volume = float(np.log(math.sqrt(2 * math.pi) * self.root.diagonal()).sum())
        precision = _definite(mode.precision[~shapes][:, ~shapes] + across.T @ self._slopes)
        self.core = Mode(mode.point[~shapes], mode.height + self.log_volume, precision)

    def lift(self, cores: Floats) -> Floats:
        points = np.empty((len(self._point), cores.shape[1]))
        damping = 1 / np.sqrt(1 + (self.core.distances(cores) / _REGRESSION_REACH**2) ** 2)
        points[~self._shapes] = cores
        shifts = self._slopes @ (cores - self.core.point[:, None])
        points[self._shapes] = self._point[self._shapes, None] + shifts * np.sqrt(damping)
        return points


class _Proposal:
    """So many points, from logistic distributions with about this covariance."""

    def __init__(self, centre: Floats, covariance: Floats, size: int) -> None:
        self._centre = centre[:, None]
        self._root = np.linalg.cholesky(_definite(covariance)) * _LOGISTIC_SCALE
        self._inverse, self._log_scale = np.linalg.inv(self._root), math.log(size) - np.log(self._root.diagonal()).sum()

    def draw(self, uniforms: Floats) -> Floats:
        return self._centre + self._root @ np.log(uniforms / (1 - uniforms))

    def log_rate(self, cores: Floats) -> Floats:
        """The density, times the number of points."""
        sizes = np.abs(self._inverse @ (cores - self._centre))
        return self._log_scale - sizes.sum(axis=0) - 2 * np.log((1 + np.exp(-sizes)).prod(axis=0))


def with_outposts(density: Callable[[Floats], Floats], modes: list[Mode]) -> list[Mode]:
    """Add the most probable points at a few longer lengths, which are the first coordinate.

    That tail is long and curved: the signal, the noise and the shapes all change along it.
    """
    found, last = list(modes), modes[0]
    sd = float(np.clip(np.linalg.inv(last.precision)[0, 0] ** 0.5, 1e-6, 1.0))
    for _ in range(_MOST_OUTPOSTS if sd > _NEARLY_NORMAL else 0):
        target, covariance = last.point[0] + _OUTPOST_STEP * sd, np.linalg.inv(last.precision)

        def held(points: Floats, target: float = target) -> Floats:
            return density(points) - ((points[0] - target) / (0.8 * sd)) ** 2 / 2

        start = last.point + covariance[0] / covariance[0, 0] * (sd if last is modes[0] else 0.0)
        if (outpost := climb(held, start)) is None:
            break
        found.append(last := outpost)
        if outpost.log_mass < modes[0].log_mass - _FAINT_OUTPOST:
            break
    return found


def sample(density: Callable[[Floats], Floats], ridges: list[Ridge]) -> Sample:
    shares = np.array([ridge.core.log_mass for ridge in ridges])
    moments = [(ridge.core.point, 1.5 * np.linalg.inv(ridge.core.precision)) for ridge in ridges]
    return _adaptively(density, ridges, np.exp(shares - np.logaddexp.reduce(shares)), moments, _MOST_ROUNDS, 0.0)


def sample_shapes_too(
    density: Callable[[Floats], Floats], centres: list[Mode], points: Floats, owners: Integers
) -> Sample:
    """In every coordinate, starting from equally weighted `points` that roughly stand for the density."""
    ridges = [Ridge(centre, np.zeros(len(points), bool)) for centre in centres]
    moments = [(ridge.core.point, np.linalg.inv(ridge.core.precision)) for ridge in ridges]
    moments = _adapted(moments, points, np.ones(len(owners)), owners)
    shares = np.bincount(owners, minlength=len(ridges)) / len(owners)
    found = _adaptively(density, ridges, shares, moments, _MOST_WITH_SHAPES, _EXTRA_LENGTH)
    weights = np.minimum(found.weights, len(found.weights) ** -0.5)  # Ionides's limit, for far-out points.
    return found._replace(weights=weights / weights.sum())


def _adaptively(
    density: Callable[[Floats], Floats], ridges: list[Ridge], shares: Floats, moments: list[Moments], rounds: int,
    extra: float,
) -> Sample:  # fmt: skip
    """Proposals get `extra` times the first coordinate's variance added, to reach the length's tails."""
    size = len(ridges[0].core.point)
    proposals: list[_Proposal] = []
    cores, tickets, rates, batches = np.empty((size, 0)), np.empty(0), np.empty(0), []
    blocks = float(_BLOCKS)
    for _ in range(rounds):
        counts = 16 * np.maximum(np.round(blocks * np.sqrt(shares) / np.sqrt(shares).sum()), 1).astype(int)
        start = cores.shape[1]
        for (centre, covariance), number in zip(moments, counts.tolist(), strict=True):
            along = np.outer(covariance[0], covariance[0]) / covariance[0, 0] if extra else 0.0
            proposals.append(_Proposal(centre, covariance + extra * along, number))
            uniforms = even_uniforms(size + 1, cores.shape[1], number)
            cores = np.hstack([cores, proposals[-1].draw(uniforms[:-1])])
            tickets = np.append(tickets, uniforms[-1])
        new = cores[:, start:]
        owners = np.argmin([ridge.core.distances(new) for ridge in ridges], axis=0)
        points = np.choose(owners, [ridge.lift(new) for ridge in ridges])
        batches.append((points, density(points) + np.array([ridge.log_volume for ridge in ridges])[owners], owners))

        points, heights, owners = (np.concatenate(field, axis=-1) for field in zip(*batches, strict=True))
        rates = np.append(rates, _log_rate(proposals[: -len(ridges)], new))
        rates = np.logaddexp(rates, _log_rate(proposals[-len(ridges) :], cores))
        logs = heights - rates
        total = float(_log_sum(logs))
        found = Sample(points, heights, np.exp(logs - total), owners, total, tickets)
        if found.worth >= (ENOUGH if len(batches) == 1 else _ENOUGH_IF_AWKWARD):
            break
        blocks = np.clip(len(heights) / 16 * (_ENOUGH_IF_AWKWARD / found.worth - 1), _BLOCKS / 4, _BLOCKS)
        shares = np.bincount(owners, found.weights, len(ridges))
        moments = _adapted(moments, cores, found.weights, owners)
    return found


def herd(points: Floats, weights: Floats, count: int) -> list[int]:
    """A few of the points that, equally weighted, stand for all. Each is the one that most cuts the energy distance."""
    scores = points - (points @ weights)[:, None]
    scores /= np.sqrt(scores**2 @ weights + 1e-18)[:, None]
    squares, ones = np.sum(scores**2, axis=0), np.ones(len(weights))
    distances = np.vstack([scores, squares, ones]).T @ np.vstack([-2 * scores, ones, squares])
    np.sqrt(np.abs(distances, out=distances), out=distances)
    to_all = distances @ weights
    excess, chosen = to_all.copy(), []
    for _ in range(count):
        chosen.append(int(excess.argmin()))
        excess += to_all - distances[chosen[-1]]
    return chosen


def _log_rate(proposals: list[_Proposal], cores: Floats) -> Floats:
    """Of all of them together."""
    if not proposals:
        return np.full(cores.shape[1], -np.inf)
    return _log_sum(np.array([proposal.log_rate(cores) for proposal in proposals]))


def _log_sum(logs: Floats) -> Floats:
    """Several times faster than `np.logaddexp.reduce`."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(np.maximum(logs - top, -700)).sum(axis=0))


def _definite(matrix: Any) -> Any:
    """Where there is almost no noise, curvatures differ so much that rounding can leave one negative."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(np.abs(values), 1e-12 * np.abs(values).max(initial=0))) @ vectors.T


def _adapted(moments: list[Moments], cores: Floats, weights: Floats, owners: Integers) -> list[Moments]:
    def towards(own: Floats, weights: Floats, centre: Floats, covariance: Floats) -> Moments:
        if not weights.sum() > 1e-100:
            return centre, covariance
        weights = weights / weights.sum()
        trust = 1 / (1 + max(_PRIOR_POINTS, _PER_COORDINATE * len(own)) * (weights @ weights))
        offsets = own - (mean := own @ weights)[:, None]
        return centre + trust * (mean - centre), trust * (offsets * weights) @ offsets.T + (1 - trust) * covariance

    return [towards(cores[:, owners == k], weights[owners == k], *pair) for k, pair in enumerate(moments)]


def even_uniforms(size: int, start: int, count: int) -> Floats:
    """Points of a Kronecker sequence in `size` dimensions, each with its mirror image."""
    half = (0.5 + np.outer(_irrationals(size), 1 + start // 2 + np.arange(count // 2))) % 1
    return np.clip(np.hstack([half, 1 - half]), 1e-9, 1 - 1e-9)


@cache
def _irrationals(size: int) -> Floats:
    primes = [k for k in range(2, 10 + 8 * size) if all(k % j for j in range(2, k))]
    return np.sqrt(primes[:size]) % 1
