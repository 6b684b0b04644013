"""Curves that are a density: exp(f), rescaled in each draw to integrate to 1."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import WarpedAxis, number_text
from smoothbands.data.options import check_prominence, generator
from smoothbands.data.wording import counted
from smoothbands.densities.sample import Sample
from smoothbands.model.families.poisson import Poisson
from smoothbands.model.parts.base import Nodes
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.grids import sampling_grid
from smoothbands.posterior.interface import Block, Posterior
from smoothbands.posterior.linked_curves import LinkedCurves
from smoothbands.posterior.random_curve import DRAWS, Spread
from smoothbands.questions.distribution import Distribution
from smoothbands.questions.shape import Counts, tally
from smoothbands.questions.smoothness import SmoothnessBands
from smoothbands.questions.turning import turning_points

_MODE_PROMINENCE = 0.05  # of the highest peak


class DensityCurves(LinkedCurves):
    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior, Poisson())
        self._process = Curves(posterior)

    @cached_property
    def typical_change(self) -> float:
        """The height of the highest peak."""
        return float(self.at_nodes(self.posterior.peak, self._nodes).max())

    @cached_property
    def _nodes(self) -> Floats:
        """Of a trapezoid rule for the integral of exp(f). A rough kernel's curves have corners at the bins' centres."""
        even = np.linspace(0, 1, len(sampling_grid(self.posterior, least=256).points))
        if self.model.kernel.order is None:
            return even
        return np.union1d(np.linspace(0, 1, 2 * len(even)), self.model.series.x)

    def at_nodes(self, nodes: Nodes, at: Floats) -> Floats:
        points, chosen, rule = self._with_nodes(at)
        return self._normalised([self._process.at_nodes(nodes, points)[:, None]], at, chosen, rule)[:, 0]

    def draws(
        self, at: Floats, derivative: int, size: int, rng: np.random.Generator, blocks: list[Block] | None = None
    ) -> Iterator[Floats]:
        points, chosen, nodes = self._with_nodes(at)
        for latent in self._process.latent_draws(points, range(derivative + 1), size, rng, blocks):
            yield self._normalised(latent, at, chosen, nodes)

    def spread(self, at: Floats, derivative: int, levels: tuple[float, ...]) -> Spread:
        return self.sampled_spread(at, derivative, levels)

    def unlinked(self) -> Curves:
        return self if isinstance(self.axis, WarpedAxis) else self._process

    def _with_nodes(self, at: Floats) -> tuple[Floats, Any, Any]:
        points, index = np.unique(np.append(np.clip(at, 0, 1), self._nodes), return_inverse=True)
        return points, index[: len(at)], index[len(at) :]

    def _normalised(self, latent: list[Floats], at: Floats, chosen: Any, nodes: Any) -> Floats:
        """The density's derivative, given those of f with respect to the axis's own, possibly squeezed, length."""
        axis, f = self.axis, latent[0]
        top = f[nodes].max(axis=0)
        density = np.exp(np.minimum(f[chosen] - top, 600)) / (
            np.trapezoid(np.exp(f[nodes] - top), self._nodes, axis=0) * axis.span
        )
        stretch, bend, scale = 1.0, 0.0, math.inf
        if isinstance(axis, WarpedAxis):
            scale, angle = axis.scale, axis.angle(np.clip(at, 0, 1))[:, None]
            stretch, bend = np.cosh(angle), np.tanh(angle) / scale
        density *= (np.abs(at - 0.5) <= 0.5 + 1e-9)[:, None] / stretch
        if len(latent) == 1:
            return density
        slope = latent[1][chosen] - bend
        if len(latent) == 2:
            return density * slope / stretch
        return density * (latent[2][chosen] - (scale * stretch) ** -2 + slope * (slope - bend)) / stretch**2


def count_modes(densities: Floats, prominence: float) -> Any:
    """The density is zero beyond its bounds, so a peak against a bound counts too."""
    marks = turning_points(np.pad(densities, ((1, 1), (0, 0))), prominence)
    return np.maximum(np.count_nonzero(marks > 0, axis=0), 1)


def mode_count(curves: DensityCurves, prominence: float | None, level: float, rng: Any) -> Counts:
    least = _MODE_PROMINENCE * curves.typical_change if prominence is None else check_prominence(prominence)
    curves.check_derivative(1, "Counting modes")
    grid = sampling_grid(curves.posterior)
    counts = np.concatenate([count_modes(part, least) for part in curves.draws(grid.points, 0, DRAWS, generator(rng))])
    size = f"{_MODE_PROMINENCE:.0%} of the highest" if prominence is None else number_text(least)
    return tally(counts, f"modes that stand out by at least {size}", grid, level)


def summarise_density(curves: DensityCurves, sample: Sample, length: Distribution, bands: SmoothnessBands) -> str:
    axis, name = curves.axis, curves.model.kernel.length_name
    rough, smooth = (count_modes(curve[:, None], bands.prominence)[0] for curve in (bands.rough, bands.smooth))
    lines = [str(mode_count(curves, None, bands.level, None))] if curves.model.kernel.derivatives else []
    lines += [
        f"Counting smaller ones too, the roughest credible density has {counted(rough, 'mode')} "
        f"and the smoothest {smooth}.",
        f"{name}, the distance over which the log density changes: {length.describe(bands.level)}.",
    ]
    if sample.rounding is not None:
        step = replace(sample.axis, span=sample.rounding[1]).length_text(1.0)
        lines.append(f"The values are rounded to {step}, so the bins were aligned to that.")
    if sample.atom is not None:
        where = sample.axis.position_text(sample.axis.unit_interval(sample.atom[0]))
        lines.append(
            f"Check: {sample.atom[1]:,} values equal {where}, which makes the whole density rough. Treat them apart."
        )
    if curves.model.parts:
        lines.append(
            "The values are spread very unevenly, so the smoothness changes along x, and that length is typical."
        )
    elif isinstance(axis, WarpedAxis):
        lines.append("The tails are long, so the length-scale holds at the median and grows with distance from it.")
    verb = "was" if sample.missing == 1 else "were"
    dropped = f", and dropped {sample.missing:,} that {verb} missing" if sample.missing else ""
    return "\n".join([*lines, f"Used {counted(len(sample.values), 'value')}{dropped}."])
