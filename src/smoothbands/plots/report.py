"""One self-contained HTML page about one result, or several."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import optional_import
from smoothbands.checks.residuals import Check
from smoothbands.data.axis import Axis, number_text
from smoothbands.data.wording import percent
from smoothbands.plots.charts import Charts
from smoothbands.plots.scene import INK, Line, Points, Scene
from smoothbands.questions.distribution import LengthProfile
from smoothbands.questions.sweep import Frame
from smoothbands.tables.writing import PAGES, check_outputs, replacing

_MOST_OPTIMA = 500
_BUTTONS = {"in": "Zoom in", "out": "Zoom out", "left": "Left", "right": "Right", "all": "Show all"}


class Stop(NamedTuple):
    """One place of the slider."""

    line: Line
    optima: Points
    text: str
    length: float | None  # as it lies on the length's own chart


class Section(NamedTuple):
    title: str
    summary: list[str]
    answers: Sequence[str] = ()
    curve: Scene | None = None
    stops: Sequence[Stop] = ()
    length: Scene | None = None
    parts: dict[str, Scene] | None = None
    residuals: Scene | None = None
    checks: Sequence[Check] = ()
    methods: str = ""


def slider(frames: list[Frame], counts: list[str], by: str, axis: Axis, profile: LengthProfile | None) -> list[Stop]:
    stops = []
    for frame, count in zip(frames, counts, strict=True):
        optima, length = frame.optima, f"length-scale {axis.length_text(frame.length)}"
        x = axis.scaled(optima.position, "x") if 0 < len(optima) <= _MOST_OPTIMA else np.empty(0)
        text = f"{percent(frame.quantile)} quantile of the length-scale: {axis.length_text(frame.length)}, {count}"
        if by == "edf":
            text = f"{percent(1 - frame.quantile)} quantile of the degrees of freedom (edf): {length}, {count}"
        line = Line(frame.points, frame.curve, "at the slider", width=2.2)
        marks = Points(x, optima.height[: len(x)], "its optima", mark="diamond", colour=INK)
        stops.append(Stop(line, marks, text, profile and frame.length * profile.per_span))
    return stops


def write_report(path: Path, sections: list[Section], title: str | None = None, notes: Sequence[str] = ()) -> None:
    """`notes` say where the data came from."""
    check_outputs([], {"report": (path, PAGES)})
    plotly = optional_import("plotly.offline", "report")
    folder = files("smoothbands.plots")
    page = _Page()
    body = "".join(page.section(section, headed=len(sections) > 1) for section in sections)
    content = {"arrays": page.store.arrays, "charts": page.charts}
    text = Template(folder.joinpath("report.html").read_text("utf-8")).substitute(
        title=html.escape(title or sections[0].title), notes=_paragraphs(notes), body=body,
        plotly=plotly.get_plotlyjs(), script=folder.joinpath("report.js").read_text("utf-8"),
        content=json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
    )  # fmt: skip
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


class _Page:
    def __init__(self) -> None:
        self.store, self.charts, self._sections = Charts(), dict[str, Any](), 0

    def section(self, section: Section, headed: bool) -> str:
        """The first section's elements have plain ids, and the others' are numbered."""
        self._sections += 1
        tag, level = f"-{self._sections}" * (self._sections > 1), 3 if headed else 2

        def heading(text: str) -> str:
            return f"<h{level}>{html.escape(text)}</h{level}>"

        parts = [f"<h2>{html.escape(section.title)}</h2>" * headed]
        parts.append(f'<div class="words" id="summary{tag}">{_paragraphs(section.summary)}</div>')
        if section.answers:
            parts.append(
                f'{heading("Answers")}<div class="words" id="answers{tag}">{_paragraphs(section.answers)}</div>'
            )
        if section.curve is not None:
            parts += [heading("The curve"), self._chart(f"curve{tag}", section.curve, section.title, exact=True)]
            parts.append(self._slider(tag, section.curve.axis, section.stops) if section.stops else "")
        for k, (title, scene) in enumerate((section.parts or {}).items()):
            parts += [heading(title), self._chart(f"part-{k}{tag}", scene, title)]
        if section.length is not None:
            parts += [heading("How smooth is it?"), self._chart(f"posterior{tag}", section.length, "The length-scale")]
        if section.residuals is not None:
            parts += [heading("Checks"), self._chart(f"residuals{tag}", section.residuals, "The residuals")]
            parts.append(f'<ul class="checks">{"".join(map(_check, section.checks))}</ul>')
        if section.methods:
            parts.append(f"{heading('The model')}{_paragraphs([section.methods])}")
        return f"<section>{''.join(parts)}</section>"

    def _chart(self, name: str, scene: Scene, title: str, exact: bool = False) -> str:
        self.charts[name] = self.store.chart(scene, exact)
        label, moves = f"Chart: {title}.", ""
        if scene.logarithmic != "x":
            buttons = (f'<button type="button" value="{move}">{text}</button>' for move, text in _BUTTONS.items())
            label += " The arrow keys move it, + and - zoom, and 0 shows all."
            moves = f'<div class="moves" data-chart="{name}">{"".join(buttons)}</div>'
        access = f'role="img" tabindex="0" aria-label="{html.escape(label)}"'
        return f'{moves}<div class="chart{" tall" * exact}" id="{name}" {access}></div>'

    def _slider(self, tag: str, axis: Axis | None, stops: Sequence[Stop]) -> str:
        def stored(stop: Stop) -> dict[str, Any]:
            layers = [self.store.layer(stop.line, axis), self.store.layer(stop.optima, axis)]
            return {"layers": layers, "text": stop.text, "length": stop.length}

        self.charts[f"curve{tag}"] |= {"tag": tag, "stops": list(map(stored, stops))}
        return (
            f'<div class="control">rough <input id="slider{tag}" type="range" min="0" max="{len(stops) - 1}" '
            f'value="{len(stops) // 2}" aria-label="Smoothness"> smooth</div>'
            f'<output id="position{tag}" for="slider{tag}"></output>'
            '<p class="note">The slider runs from the solid curve to the dashed one: the roughest and the smoothest '
            "that are credible. Those two do not enclose the true curve; the shaded band does.</p>"
        )


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def _check(check: Check) -> str:
    value = "" if check.rule.startswith("not ") else f"{number_text(check.statistic)}: "
    return (
        f'<li class="{"fired" if check.fired else "passed"}"><b>{check.name.replace("_", " ").capitalize()}.</b> '
        f"{html.escape(check.message) or 'Nothing found.'} "
        f'<span class="note">({value}{html.escape(check.rule)})</span></li>'
    )
