"""The scene for each kind of picture."""

from dataclasses import replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.checks.diagnostics import Diagnostics
from smoothbands.data.axis import Axis
from smoothbands.data.options import tails
from smoothbands.data.series import Series
from smoothbands.data.wording import Answer, percent
from smoothbands.evidence.composite import MAIN_PERIOD, WITH_NOISE
from smoothbands.model.families.base import sizes
from smoothbands.model.families.censored import limit_sides
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Autocorrelation
from smoothbands.model.parts.season import period_text
from smoothbands.plots.scene import (
    FALLING,
    HAIRLINE,
    INK,
    RISING,
    ROUGH,
    SMOOTH,
    WINDOW,
    Layer,
    Line,
    Points,
    Ribbon,
    Scene,
    Strips,
)
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.marginals import value_at
from smoothbands.posterior.random_curve import RandomCurve
from smoothbands.questions.amplitude import Band
from smoothbands.questions.distribution import LengthProfile
from smoothbands.questions.shape import Stretches
from smoothbands.questions.smoothness import SmoothnessBands

_MOST_CIRCLED = 2000
_MOST_WIGGLES = 20_000
_MOST_NAMED = 5
_POINTS_IN_A_CYCLE = 801
_MOST_TURNS, _TINT = 600, 0.18
_AS_THEY_ARE = {"increasing": "increasing", "decreasing": "decreasing"}


def rows(curves: Curves, downweighted: Integers) -> Scene:
    model, series = curves.model, curves.model.all_rows
    observed, label = model.family.observed(series), curves.label
    if isinstance(model.family, CountFamily) and curves.part == "season":
        observed = model.family.working_rows(replace(model, series=series)).knees
        label = f"{model.family.link_name} {label}"
    x, y, layers = series.x, observed - curves.other_part(series), list[Layer]()
    shown = np.ones(series.n, bool)
    if model.errors is not None and series.informative is not series:
        shown = np.isin(series.rows, series.informative.rows)
        inside = np.clip(y[~shown], y[shown].min(), y[shown].max())
        layers.append(Points(x[~shown], inside, "error beyond the axis", mark="cross"))
    for side, mark in ((-1, "smaller"), (1, "larger")):
        if (limits := limit_sides(series) == side).any():
            layers.append(Points(x[limits], y[limits], "limit", mark=mark))
            shown &= ~limits
    layers.insert(0, Points(x[shown], y[shown], errors=None if model.errors is None else sizes(series)[shown]))
    if 0 < len(downweighted) <= _MOST_CIRCLED:
        fate = "down-weighted" if model.outliers is None else "set aside"
        layers.append(Points(x[downweighted], y[downweighted], fate, mark="ring", colour=INK))
    if model.has(Autocorrelation.name) and not model.family.linked:
        at = series.distinct_x[:: 1 + len(series.distinct_x) // _MOST_WIGGLES]
        peak = curves.posterior.peak
        noise = Curves(curves.posterior, WITH_NOISE).at_nodes(peak, at) - Curves(curves.posterior).at_nodes(peak, at)
        layers.append(
            Line(at, curves.at_nodes(peak, at) + noise, "with correlated noise", width=HAIRLINE, opacity=0.35)
        )
    less = {"trend": ", less the season", "season": ", less the trend"}.get(curves.part or "", "")
    return Scene(series.axis, label + less + ", adjusted" * (series.covariates is not None), tuple(layers))


def one_cycle(season: Curves, along_x: Scene, level: float) -> Scene:
    """The main period's shape in the middle of the record, with each row's residual drawn about it at that phase."""
    axis, main = season.axis, Curves(season.posterior, MAIN_PERIOD)
    period = value_at(season.posterior.marginal("period"), 0.5)
    start = period * (0.5 // period)
    at = main.grid((start, start + period), _POINTS_IN_A_CYCLE).points
    drawn, (shape, _, (lower, upper)) = (at - start) / period, main.spread(at, 0, tails(level))

    def folded(points: Points) -> Points:
        x, tied = np.unique(points.x, return_inverse=True)
        phases = (points.x / period + 1e-9) % 1  # Rounding must not move a row from the start of a cycle to its end.
        y = points.y - season.at_nodes(season.posterior.peak, x)[tied] + np.interp(phases, drawn, shape)
        order = phases.argsort()
        errors = None if points.errors is None else points.errors[order]
        return points._replace(x=phases[order], y=y[order], errors=errors)

    layers: tuple[Layer, ...] = (
        *(folded(layer) for layer in along_x.layers if isinstance(layer, Points) and len(layer.x)),
        Ribbon(drawn, lower, upper, f"{percent(level)} pointwise band"),
        Line(drawn, shape, "shape", ROUGH),
    )
    label = f"phase, in cycles of {period_text(axis, period)} from {axis.position_text(0, period / 100)}"
    return replace(along_x, axis=None, layers=layers, x_label=label)


def with_curves(
    scene: Scene, bands: SmoothnessBands, notes: tuple[str, str], ribbons: list[Band], slopes: Stretches | None
) -> Scene:
    """Words follow the eye: on an inverted axis, an increase in y is a fall."""
    assert scene.axis is not None
    x, width = _placed(scene.axis, bands.x), 1.0 if len(bands.rough_optima) > 60 else 1.5
    words = {"decreasing": "rising", "increasing": "falling"} if scene.inverted else _AS_THEY_ARE
    return scene.with_layers(
        *(_ribbon(scene.axis, band) for band in ribbons),
        _tinted_if_dense(Line(x, bands.rough, f"rough ({notes[0]})", ROUGH, width=width)),
        _tinted_if_dense(Line(x, bands.smooth, f"smooth ({notes[1]})", SMOOTH, "dashed", width)),
        *(() if slopes is None else _strips(scene.axis, slopes, words)),
    )


def with_windows(scene: Scene, answers: list[Any]) -> Scene:
    if not (windows := sorted({answer.marked for answer in answers if isinstance(answer, Answer) and answer.marked})):
        return scene
    starts, ends = np.transpose(windows)
    return scene.with_layers(Strips(starts, ends, "window asked about", WINDOW))


def slope(curves: RandomCurve, band: Band, slopes: Stretches) -> Scene:
    axis, line = curves.axis, Line(_placed(curves.axis, band.x), band.mean, "slope")
    label = f"change in {curves.label} per {'day' if axis.clock else f'unit of {axis.label}'}"
    return Scene(axis, label, (_ribbon(axis, band), line, *_strips(axis, slopes, _AS_THEY_ARE)), zero=True)


def difference(curves: RandomCurve, bands: list[Band], stretches: Stretches) -> Scene:
    axis, words = curves.axis, {"above": "positive", "below": "negative"}
    line = Line(_placed(axis, bands[-1].x), bands[-1].mean, "difference")
    return Scene(
        axis, curves.label, (*(_ribbon(axis, b) for b in bands), line, *_strips(axis, stretches, words)), zero=True
    )


def local_band(curves: Curves, band: Band) -> Scene:
    """Of the noise's sd, or of the local length-scale."""
    axis, label, edges = curves.axis, "noise sd", np.array([band.mean, band.lower, band.upper])
    if band.kind == "length":
        edges = axis.plain_length(edges, "length") / axis.span
        unit, per_span = axis.length_unit(float(np.median(edges[0])))
        edges, label = edges * per_span, f"local length-scale ({unit or f'units of {axis.label}'})"
    x = _placed(axis, band.x)
    layers = Ribbon(x, edges[1], edges[2], f"{percent(band.level)} pointwise band"), Line(x, edges[0], "median")
    return Scene(axis, label, layers, logarithmic="y" * (band.kind == "length"), zero=band.kind == "noise")


def length_posterior(profile: LengthProfile) -> Scene:
    x, density = profile.lengths, profile.posterior
    inside = (x >= profile.interval[0]) & (x <= profile.interval[1])
    layers = (
        Line(x, density, "posterior", ROUGH),
        Line(x, profile.prior, "prior", dash="dotted"),
        Ribbon(x[inside], 0 * x[inside], density[inside], f"{percent(profile.level)} interval"),
    )
    return Scene(None, "probability per factor of e", layers, profile.label, logarithmic="x")


def residuals(series: Series, diagnostics: Diagnostics) -> Scene:
    layers = [Points(series.x, diagnostics.residuals, None)]
    if len(far := diagnostics.outliers[:_MOST_NAMED]):
        places = np.flatnonzero(np.isin(series.rows, far))
        label = f"row{'s' * (len(far) > 1)} {', '.join(map(str, far + 1))}"
        layers.append(Points(series.x[places], diagnostics.residuals[places], label, mark="ring", colour=SMOOTH))
    return Scene(series.axis, "residual, in standard deviations", tuple(layers), zero=True)


def against_normal(diagnostics: Diagnostics) -> Scene:
    expected, observed = diagnostics.against_normal()
    diagonal = Line(expected[[0, -1]], expected[[0, -1]], None, width=0.8)
    return Scene(None, "", (diagonal, Points(expected, observed, None)), "normal quantile")


def _tinted_if_dense(line: Line) -> Line:
    """One that turns so often that it fills an area would hide the data."""
    dense = np.count_nonzero(np.diff(np.diff(line.y) > 0)) > _MOST_TURNS
    return line._replace(dash="solid", opacity=_TINT) if dense else line


def _placed(axis: Axis, positions: Any) -> Floats:
    return axis.scaled(positions, "x") if len(positions) else np.empty(0)


def _ribbon(axis: Axis, band: Band) -> Ribbon:
    label = f"{percent(band.level)} {band.kind} band"
    opacity = 0.4 if band.kind == "pointwise" else 0.2
    return Ribbon(_placed(axis, band.x), band.lower, band.upper, label, opacity=opacity)


def _strips(axis: Axis, stretches: Stretches, words: dict[str, str]) -> list[Strips]:
    """Along the foot of the frame, at two heights so that they differ without colour too. The upper comes first."""
    starts, ends = _placed(axis, stretches.start), _placed(axis, stretches.end)
    return [
        Strips(starts[chosen], ends[chosen], f"credibly {word}", colour, height, height + 0.016)
        for (direction, word), colour, height in zip(words.items(), (RISING, FALLING), (0.032, 0.01), strict=True)
        if (chosen := stretches.direction == direction).any()
    ]
