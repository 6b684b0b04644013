"""The files that options ask for."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from smoothbands.base import InputError
from smoothbands.cli.answers import chosen_points
from smoothbands.cli.console import Progress
from smoothbands.cli.translation import OUTPUTS, Given, described
from smoothbands.plots.report import Section, write_report
from smoothbands.questions.amplitude import points_for
from smoothbands.tables.writing import replacing, write_csv

MOST_PANELS = 24


def write_results(result: Any, given: Given, progress: Progress, band: Any) -> None:
    """Write the picture and the tables for any one curve."""
    if any(given.get(name) for name in OUTPUTS):
        progress.stage("Writing")
    if given["plot"] and given["figure"] == "parts":
        save_picture(given["plot"], partial(_draw_parts, result, given))
    elif given["plot"]:
        save_picture(given["plot"], lambda figure: draw_figure(figure.subplots(), result, given))
    if given["draws"]:
        at = band.x if band else result._curves.axis.positions(points_for(result._curves, None)[0])
        draws = result.sample(
            given["size"], at=at, derivative=given["derivative"], part=given.get("part"), rng=given["seed"]
        )
        write_csv(given["draws"], [("x", at), *((f"draw_{k}", draw) for k, draw in enumerate(draws, 1))])
    if given["curves"]:
        write_csv(given["curves"], list(curve_table(result, given, band).items()))


def section_of(result: Any, given: Given, answers: list[Any]) -> Section:
    return result._section(given["level"], given["bands_by"], bool(given.get("invert_y")), given.get("part"), answers)


def save_report(given: Given, sections: list[Section], columns: dict[str, str], title: str | None = None) -> None:
    """The page names the file and the filter, and repeats the notes that the terminal gets."""
    file = "standard input" if str(given["file"]) == "-" else given["file"].name
    kept = f", keeping the rows with {' and '.join(given['where'])}" if given["where"] else ""
    notes = [f"From {file}{kept}. Columns: {described(columns)}.", *given["notes"]()]
    write_report(given["report"], sections, title, notes)


def curve_table(result: Any, given: Given, band: Any) -> dict[str, Any]:
    bands = result.smoothness_bands(
        level=given["level"], by=given["bands_by"], at=band and band.x, part=given.get("part")
    )
    return bands.to_dict() | (band.to_dict() if band else {})


def save_picture(path: Path, draw: Callable[[Any], Any], size: tuple[float, float] | None = None) -> None:
    """`draw` is given a Figure. Making it without pyplot needs no display, and saves loading a back end."""
    from matplotlib.figure import Figure

    from smoothbands.plots.canvas import SIZE

    figure = Figure(size or SIZE, layout="constrained")
    draw(figure)
    with replacing(path) as temporary:
        quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if path.suffix.lower() == ".png" else {}
        figure.savefig(temporary, dpi=150, **quick)


def fit_each(groups: Iterable[tuple[Any, Any]], fit: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    """Each group's key with its fit, or with the reason why it has none."""
    fits = []
    for key, group in groups:
        try:
            fits.append((key, fit(group() if callable(group) else group)))
        except InputError as error:
            fits.append((key, str(error)))
    return fits


def title_of(key: tuple[Any, ...]) -> str:
    return ", ".join("(missing)" if part is None else str(part) for part in key)


def save_panels(path: Path, fits: list[tuple[Any, Any]], given: Given, may_share: bool) -> None:
    from smoothbands.plots.panels import draw_panels, sheet_size

    def draw(fit: Any, ax: Any) -> None:
        draw_figure(ax, fit, given)

    panels: list[Any] = [(title_of(key), fit if isinstance(fit, str) else partial(draw, fit)) for key, fit in fits]
    save_picture(path, partial(draw_panels, panels=panels, may_share=may_share), sheet_size(len(panels)))


def draw_figure(ax: Any, result: Any, given: Given) -> None:
    kind, level = given["figure"], given["level"]
    if kind == "diagnostics":
        result.plot_diagnostics(ax)
    elif kind == "length":
        result.plot_length_scale(ax, level=level)
    elif kind == "slope":
        result.plot_slope(ax, level=level, part=given.get("part"))
    elif kind == "local_length":
        result.plot_length_band(ax, level=level)
    else:
        at = None if given.get("ahead") is None else chosen_points(result, given | {"at": None})
        prediction = given.get("band") == "prediction" and not given.get("part")
        result.plot(
            ax, level=level, by=given["bands_by"], amplitude={"both": True, "paper": False}.get(kind),
            prediction=prediction, invert_y=bool(given.get("invert_y")), at=at, part=given.get("part"),
        )  # fmt: skip


def _draw_parts(fit: Any, given: Given, figure: Any) -> None:
    from smoothbands.plots.panels import stack_size

    fit.plot_parts(figure, level=given["level"], invert_y=given["invert_y"])
    figure.set_size_inches(stack_size(len(figure.axes)))
