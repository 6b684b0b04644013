"""Turn parsed options into the library's arguments, and results into files. `given` maps option names to values."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import smoothbands as sb
from smoothbands.base import InputError, check_choice
from smoothbands.cli.console import Progress
from smoothbands.data.axis import number_text
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.data.wording import percent
from smoothbands.model.families import ROW_OPTIONS
from smoothbands.posterior.grids import sampling_grid
from smoothbands.tables.table import ReadingWarning, Table
from smoothbands.tables.writing import check_outputs, replacing, write_csv

Given = dict[str, Any]
_PICTURES, _TABLES = (".png", ".svg", ".pdf"), (".csv",)
_OUTPUTS = {
    "plot": _PICTURES, "contact_sheet": _PICTURES, "report": (".html", ".htm"),
    "curves": _TABLES, "draws": _TABLES, "cells": _TABLES, "out": (".csv", ".parquet"),
}  # fmt: skip
MOST_PANELS = 24
_FARTHEST_AHEAD = 100


def reading_options(given: Given) -> Given:
    options = {
        name: given[name]
        for name in ("keep_fills", "drop_limits", "decimal", "date_format", "sheet", "delimiter", "header")
    }
    options["limits"] = given.get("limits")
    return options | {"where": given["where"] or (), "missing": given["missing"] or ()}


def open_table(given: Given, progress: Progress, roles: tuple[str, ...]) -> tuple[Table, dict[str, Any]]:
    """Check the outputs, read the file and choose its columns."""
    check_files([given["file"], *filter(None, [given.get("check_curve")])], given)
    for remark in _remarks_on_options(given):
        warnings.warn(remark, stacklevel=1)
    progress.stage("Reading")
    table = sb.read_table(given["file"], **reading_options(given))
    columns = choose_columns(table, given, roles, [table.find(name) for name in given.get("by") or ()])
    for role, name in () if given.get("by") else columns.items():
        try:
            if not (role == "y" and (("limits" in given and table.has_limits(name)) or as_yes_or_no(name, table))):
                table.measurements(name, dates=role == "x")
        except InputError as error:
            raise InputError(
                f"{error} Or choose another column with --{role}." if given[role] is None else error
            ) from None
    progress.watch_compiler()
    progress.stage("Fitting")
    return table, columns


def _remarks_on_options(given: Given) -> Iterator[str]:
    if given.get("figure", "bands") != "bands" and not given["plot"]:
        yield "--figure chooses what --plot draws. Add --plot to see it."
    if given.get("band") and not any(given.get(name) for name in ("curves", "json", "draws", "at", "ahead")):
        yield "--band goes into --curves or --json. Add one of those, or draw a band with --plot and --figure both."
    if given.get("invert_y") and any(given.get(name) for name in ("dip", "peak", "monotone", "slopes")):
        yield "--invert-y turns only the picture over. Dips, peaks, rises and falls are still those of y itself."


def check_files(inputs: list[Path], given: Given) -> None:
    check_outputs(inputs, {f"--{name.replace('_', '-')}": (given.get(name), ends) for name, ends in _OUTPUTS.items()})


def choose_columns(table: Table, given: Given, roles: tuple[str, ...], by: list[str] | None = None) -> dict[str, str]:
    """The column for each role. Those in `roles` default to the first that are not otherwise in use."""
    chosen = {role: table.find(given[role]) for role in (*roles, *ROW_OPTIONS) if given.get(role) is not None}
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"The same column is given twice: {described(chosen)}. Give each its own.")
    if unset := [role for role in roles if role not in chosen]:
        spare = [name for name in table.data_columns() if name not in (*chosen.values(), *(by or ()))]
        if len(spare) < len(unset):
            raise InputError(f"There is no column left for {unset[len(spare)]}. The file has only: {', '.join(table)}.")
        chosen |= dict(zip(unset, spare, strict=False))
    if remark := table.mixed_curves([*(by or []), *chosen.values()]):
        warnings.warn(remark, ReadingWarning, stacklevel=1)
    return {role: chosen[role] for role in (*roles, *ROW_OPTIONS) if role in chosen}


def described(columns: dict[str, str]) -> str:
    return ", ".join(f"{role} = {name}" for role, name in columns.items())


def model_options(given: Given) -> Given:
    fixed = {name: given[name] for name in ("length_scale", "signal_sd", "noise_sd") if given.get(name) is not None}
    priors = given["priors"] and check_choice("--priors", given["priors"], ("default", "paper", "squared"))
    if fixed or priors == "squared":
        squared = {
            "default": (),
            "paper": ("signal_sd", "noise_sd"),
            "squared": ("length_scale", "signal_sd", "noise_sd"),
        }
        priors = sb.Priors(**(dict.fromkeys(squared[priors or "default"], sb.HalfCauchy(squared=True)) | fixed))
    options = {name: given[name] for name in ("kernel", "noise", "family", "df")}
    options |= {"model": model_of(given), "period": given["period"] and number_or_text(given["period"])}
    options["cyclic"] = given["cyclic"] and [number_or_text(end) for end in given["cyclic"]]
    return options | {"priors": priors, "mean": number_or_text(given["mean"])}


def model_of(given: Given) -> str | list[str] | None:
    names = items(given["model"])
    return names[0] if len(names) == 1 else names or None


def items(texts: list[str] | None) -> list[str]:
    """Of an option that may be repeated, or hold a list with commas."""
    return [item.strip() for text in texts or () for item in text.split(",")]


def chosen_points(result: Any, given: Given) -> Any:
    """Those of --at, then those of --ahead; or else None. --ahead alone continues the usual grid."""
    axis, ahead = result._curves.axis, given.get("ahead")
    if not given.get("at") and ahead is None:
        return None
    usual = not given["at"]
    at = axis.scaled(result.smoothness_bands().x if usual else list(map(number_or_text, items(given["at"]))), "--at")
    if ahead is not None:
        if not 0 < ahead <= _FARTHEST_AHEAD * axis.span:
            raise InputError(
                f"--ahead is {ahead:g}. Give a positive length, up to {_FARTHEST_AHEAD} times the range of x."
            )
        at = np.append(at, sampling_grid(result._posterior, (1.0, 1 + ahead / axis.span), 25).points[1:])
    return axis.positions(at)


def values_text(result: Any, given: Given, band: Any) -> list[str]:
    """The band at each point of --at, and at the end of --ahead."""
    rows = [*range(len(items(given["at"]))), *[-1] * (given["ahead"] is not None)]
    axis, lines = result._curves.axis, []
    for row in rows:
        values = [axis.plain_length(column[row], "band") for column in (band.mean, band.lower, band.upper)]
        digits = 2 + int(np.clip(np.log10(np.abs(values).max() / max(values[2] - values[1], 1e-300) + 1e-300), 1, 8))
        middle, lower, upper = (number_text(value, digits) for value in values)
        place = axis.position_text(axis.scaled(band.x[row], "x")[0], 1e-4)
        lines.append(f"At {place}: {middle} ({percent(band.level)} {band.kind} band {lower} to {upper}).")
    return lines


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def shape_answers(result: Any, given: Given) -> dict[str, Any]:
    """The answers to the questions that any fitted curve takes."""
    answers, shared = {}, {"rng": given["seed"], "part": given.get("part")}
    for name in ("dip", "peak", "monotone", "optima_count"):
        if given[name]:
            if given["prominence"] is None:
                raise InputError(
                    f"--{name.replace('_', '-')} needs --prominence: the smallest change that matters, in y's units."
                )
            window = None if given[name] is True else [number_or_text(end) for end in given[name]]
            answers[name] = getattr(result, name)(prominence=given["prominence"], between=window, **shared)
    if given["slopes"]:
        answers["slope_intervals"] = result.slope_intervals(level=given["level"], **shared)
    return answers


def band_of(result: Any, given: Given, **prediction: Any) -> Any:
    at, part = chosen_points(result, given), given.get("part")
    if given["band"] is None and at is None:
        return None
    others = ("prediction", "noise", "length") if hasattr(result, "prediction_band") else ()
    kind = check_choice("--band", given["band"] or "pointwise", ("pointwise", "simultaneous", *others))
    if kind not in others:
        options = {"simultaneous": kind == "simultaneous", "derivative": given["derivative"], "rng": given["seed"]}
        return result.amplitude_band(level=given["level"], at=at, part=part, **options)
    if given["derivative"] or part:
        raise InputError(f"A {kind} band has no derivative or part. Leave out --{'part' if part else 'derivative'}.")
    return getattr(result, f"{kind}_band")(level=given["level"], at=at, **(prediction if kind == "prediction" else {}))


def write_results(result: Any, given: Given, progress: Progress, band: Any) -> None:
    """Write the files for any fitted curve."""
    if any(given.get(name) for name in _OUTPUTS):
        progress.stage("Writing")
    if given.get("report"):
        result.report(given["report"], level=given["level"], invert_y=given["invert_y"])
    if given["plot"]:
        save_picture(given["plot"], lambda figure: draw_figure(figure.subplots(), result, given))
    if given["draws"]:
        at = (band or result.amplitude_band(part=given.get("part"))).x
        draws = result.sample(
            given["size"], at=at, derivative=given["derivative"], part=given.get("part"), rng=given["seed"]
        )
        write_csv(given["draws"], [("x", at), *((f"draw_{k}", draw) for k, draw in enumerate(draws, 1))])
    if given["curves"]:
        write_csv(given["curves"], list(curve_table(result, given, band).items()))


def facts_of(result: Any, given: Given, band: Any, answers: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """What --json says of any fitted curve. `names` are its hyperparameters."""
    bands = result.smoothness_bands(level=given["level"], by=given["bands_by"], part=given.get("part"))
    facts = {"n": result.n, "level": bands.level}
    facts |= {name: (posterior := getattr(result, name)) and posterior.to_dict(bands.level) for name in names}
    facts["length_scale"]["modes"] = result.length_scale.modes
    facts["optima"] = {"rough": len(bands.rough_optima), "smooth": len(bands.smooth_optima)}
    facts |= {"rough_optima": bands.rough_optima.to_dict(), "smooth_optima": bands.smooth_optima.to_dict()}
    if band is not None:
        facts["band"] = {"kind": band.kind, "derivative": band.derivative, **band.to_dict()}
    return facts | {name: answer.to_dict() for name, answer in answers.items()}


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


def save_panels(path: Path, fits: list[tuple[Any, Any]], given: Given, columns: dict[str, str]) -> None:
    from smoothbands.plots.panels import draw_panels, sheet_size

    def draw(fit: Any, ax: Any) -> None:
        draw_figure(ax, fit, given)
        if given["figure"] in ("bands", "both"):
            ax.xaxis.label.set_text(columns["x"])
            ax.yaxis.label.set_text(columns["y"] if ax.get_ylabel() == "y" else ax.get_ylabel())

    panels = [(title_of(key), fit if isinstance(fit, str) else partial(draw, fit)) for key, fit in fits]
    save_picture(path, lambda figure: draw_panels(figure, panels), sheet_size(len(panels)))  # type: ignore[arg-type]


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
        result.plot(
            ax, level=level, by=given["bands_by"], amplitude=kind == "both" or at is not None,
            invert_y=bool(given.get("invert_y")), at=at, part=given.get("part"),
        )  # fmt: skip
