"""The Gaussian sites that stand in for the rows' likelihoods, and the iteration that settles them."""

from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.evidence.approximate.site_update import LEAST_SHARE

FAILED = -1e30  # the log evidence of a lane that overflowed
_UNDAMPED_STEPS = 4
_DAMPING = 0.6
_OVERSHOOT = 5.0


class Sites(NamedTuple):
    """Shape (rows, lanes), with the noise and the ratio at which each lane's were found."""

    precisions: Floats
    shifts: Floats
    noises: Floats
    ratios: Floats

    def near(self, ratios: Floats) -> Sites:
        return self.select(np.abs(np.log(ratios[:, None] / self.ratios)).argmin(axis=1))._replace(ratios=ratios)

    def select(self, lanes: Integers) -> Sites:
        return Sites(*(field.take(lanes, axis=-1) for field in self))

    def replaced(self, lanes: Any, other: Sites) -> Sites:
        return Sites(*(np.where(lanes, *pair) for pair in zip(other, self, strict=True)))

    def with_noises(self, noises: Floats) -> Sites:
        if noises is self.noises:
            return self
        factors = (self.noises / noises) ** 2
        return Sites(self.precisions * factors, self.shifts * factors, noises, self.ratios)


class Step(NamedTuple):
    sites: Sites  # improved
    log_evidence: Floats
    noise_slope: Floats  # d log_evidence / d log(noise), at a fixed ratio
    edf: Floats
    mismatch: Floats
    means: Floats
    variances: Floats


class Search:
    """The state of the iteration. A lane whose evidence falls has overshot: it steps back, and goes on with caution."""

    def __init__(self, sites: Sites) -> None:
        self.sites, self.shares = sites, np.full(len(sites.ratios), LEAST_SHARE)
        self._count, self._before, self._value = 0, sites, np.full(len(sites.ratios), -np.inf)

    def advance(self, step: Step, noises: Floats) -> Floats:
        """Take the step's sites, with these noises. Returns how far each lane's evidence moved."""
        old, new, value = self.sites, step.sites, step.log_evidence
        change, cautious = value - self._value, self.shares == 1
        self._count += 1
        if self._count > _UNDAMPED_STEPS or cautious.any():
            damping = np.where(cautious | (self._count > _UNDAMPED_STEPS), _DAMPING, 1.0)
            precisions, shifts = (
                before + damping * (after - before) for before, after in zip(old[:2], new[:2], strict=True)
            )
            new = Sites(precisions, shifts, *new[2:])
        self.sites = new.with_noises(noises)
        if (overshot := (change < -_OVERSHOOT) & ~cautious | (value == FAILED)).any():
            self.shares = np.where(overshot, 1.0, self.shares)
            value = np.where(overshot, -np.inf, value)
            self.sites = self.sites.replaced(overshot, self._before)
            old = old.replaced(overshot, self._before)
        self._before, self._value = old, value
        return np.abs(change)


def run_around(settled: Any, top: int) -> Integers:
    """The unbroken run of settled lanes that holds the best one."""
    runs = np.cumsum(~settled & (np.arange(len(settled)) != top))
    return np.flatnonzero((runs == runs[top]) & (settled | (np.arange(len(settled)) == top)))


def continued(values: Floats, trusted: Integers) -> Floats:
    """Replace the other lanes by a falling parabola. Their own values could make the interpolation ring."""
    result = values.copy()
    for side, edge in ((result, trusted[-1]), (result[::-1], len(values) - 1 - trusted[0])):
        if edge + 1 < len(values):
            slopes = np.diff(side[max(edge - 2, edge + 1 - len(trusted)) : edge + 1])
            slope, bend = min([*slopes[-1:], 0.0]), min([*np.diff(slopes), -1.0])
            side[edge + 1 :] = side[edge] + np.cumsum(slope + bend * np.arange(1, len(values) - edge))
    return result
