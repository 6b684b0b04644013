"""The difference between two fitted curves."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smoothbands.base import Floats, InputError
from smoothbands.data.wording import percent
from smoothbands.plots import scenes
from smoothbands.plots.report import Section, write_report
from smoothbands.plots.scene import Scene
from smoothbands.posterior.difference import DifferenceCurve
from smoothbands.questions.amplitude import amplitude_band
from smoothbands.questions.shape import Stretches, signed_stretches
from smoothbands.results.curve import CurveAnswers, drawn
from smoothbands.results.smoothed import CurvePosterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Difference(CurveAnswers):
    """One curve less another, as returned by `smoothbands.difference`. Print it to see where they differ."""

    _curves: DifferenceCurve

    def __init__(self, curves: DifferenceCurve, names: tuple[str, str]) -> None:
        self._curves, self._names = curves, names

    def intervals(self, *, level: float = 0.95, part: str | None = None, rng: Any = None) -> Stretches:
        """The stretches where the simultaneous band excludes zero: the first curve is "above" or "below" the second."""
        verbs = {"above": "is higher", "below": "is lower"}
        axis = self._curves.axis
        band = self.amplitude_band(level=level, simultaneous=True, part=part, rng=rng)
        starts, ends, directions, clauses = signed_stretches(
            axis, axis.scaled(band.x, "x"), band.lower, band.upper, verbs
        )
        first, second = self._names
        verdict = f"{first} {clauses}, compared with {second}" if clauses else "no stretch shows a sure difference"
        sentence = f"With {percent(level)} credibility overall, {verdict}."
        return Stretches(starts, ends, directions, float(level), sentence=sentence)

    def summary(self, *, level: float = 0.95, part: str | None = None) -> str:
        """Where the two differ, and by how much at most. `print(difference)` shows it."""
        axis, band = self._curves.axis, self.amplitude_band(level=level, part=part)
        shared = " to ".join(map(axis.position_text, (0, 1)))
        lines = [
            f"The difference is {' less '.join(self._names)}, from {shared}.",
            str(found := self.intervals(level=level, part=part)),
        ]
        if self._curves.adjusted:
            lines.insert(1, "Both curves are taken at the covariates' means over the rows of both.")
        if len(found):
            lines.append(f"It is clearest at {band.describe(int(abs(band.mean / band.sd).argmax()), axis)}")
        return "\n".join(lines)

    def plot(
        self, ax: "Axes | None" = None, *, level: float = 0.95, invert_y: bool = False, part: str | None = None,
        color: Any = None, label: str | None = None,
    ) -> "Axes":  # fmt: skip
        """Draw the difference with its pointwise and simultaneous bands, and mark where it is credible."""
        return drawn(replace(self._scene(level, invert_y, part), colour=color, name=label), ax)

    def report(
        self, path: str | os.PathLike[str], *, level: float = 0.95, invert_y: bool = False, part: str | None = None,
        answers: Iterable[Any] = (),
    ) -> None:  # fmt: skip
        """Write one HTML page that works offline, with any `answers` printed on it."""
        write_report(Path(path), [self._section(level, invert_y, part, list(answers))])

    def __repr__(self) -> str:
        return f"<Difference: {' less '.join(self._names)}>"

    def _sides(self, at: Any, part: str | None) -> list[tuple[str, Floats]]:
        """Each curve's name, and its mean as the difference takes it."""
        pairs = zip(self._names, self._curves.of(part).curves, strict=True)
        return [(name, amplitude_band(curve, 0.5, at, False, 0, None).mean) for name, curve in pairs]

    def _scene(self, level: float, invert_y: bool, part: str | None) -> Scene:
        bands = [self.amplitude_band(level=level, part=part, simultaneous=whole) for whole in (True, False)]
        stretches = self.intervals(level=level, part=part)
        return replace(scenes.difference(self._curves, bands, stretches), inverted=invert_y)

    def _section(self, level: float, invert_y: bool, part: str | None, answers: list[Any]) -> Section:
        scene = scenes.with_windows(self._scene(level, invert_y, part), answers)
        lines = self.summary(level=level, part=part)
        return Section(" less ".join(self._names), lines.splitlines(), list(map(str, answers)), scene)


def difference(
    a: CurvePosterior, b: CurvePosterior, *, names: tuple[str, str] = ("the first", "the second")
) -> Difference:
    """The curve a - b, over the range of x that both share, with the smoothness of each integrated out.

    Parameters
    ----------
    a, b : Fit or Density
        Of separate data, since the two are taken to be independent. The result has the units of `a`.
    names : (str, str)
        What to call them in sentences.

    Returns
    -------
    Difference
    """
    if not isinstance(a, CurvePosterior) or not isinstance(b, CurvePosterior):
        raise InputError("difference takes two results of fit, or two of density.")
    return Difference(DifferenceCurve(a._curves, b._curves), names)
