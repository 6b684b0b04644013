"""Turn parsed options into the library's arguments. `given` maps option names to values."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import smoothbands as sb
from smoothbands.base import InputError, check_choice, option
from smoothbands.cli.console import Progress
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.data.wording import listed
from smoothbands.model.families import ROW_OPTIONS
from smoothbands.tables.conversion import ReadingWarning
from smoothbands.tables.groups import mixed_curves
from smoothbands.tables.table import Table
from smoothbands.tables.writing import PAGES, check_outputs

Given = dict[str, Any]

_FEW_COLUMNS = 6  # with more, the first two are seldom the ones that are wanted
_PICTURES, _TABLES = (".png", ".svg", ".pdf"), (".csv",)
OUTPUTS = {
    "plot": _PICTURES, "contact_sheet": _PICTURES, "report": PAGES,
    "curves": _TABLES, "draws": _TABLES, "cells": _TABLES, "residuals": _TABLES, "save": (),
    "out": (".csv", ".parquet"),
}  # fmt: skip
# For each choice of --priors, the hyperparameters whose squares have the half-Cauchy prior.
_SQUARED = {"default": (), "paper": ("signal_sd", "noise_sd"), "squared": ("length_scale", "signal_sd", "noise_sd")}
_USED_BY = {
    "between": ("highest", "lowest", "crossing", "monotone", "optima_count"),
    "prominence": ("dip", "peak", "monotone", "optima_count"),
    "derivative": ("band", "at", "ahead", "draws"),
    "new_size": ("band",),
}


def reading_options(given: Given) -> Given:
    names = ("keep_fills", "drop_limits", "limits", "decimal", "date_format", "sheet", "delimiter", "header")
    return {name: given.get(name) for name in names} | {name: given[name] or () for name in ("where", "missing")}


def open_table(given: Given, progress: Progress, roles: tuple[str, ...]) -> tuple[Table, dict[str, Any]]:
    """Read the file and choose its columns."""
    progress.stage("Reading")
    table = sb.read_table(given["file"], **reading_options(given))
    others = [table.find(name) for name in (*(given.get("by") or ()), *items(given.get("covariates")))]
    columns = choose_columns(table, given, roles, others)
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


def check_request(given: Given, always_used: tuple[str, ...] = ()) -> None:
    """Check the outputs, and remark on options that do nothing alone, unless this command has `always_used` them."""
    check_files([given["file"], *filter(None, [given.get("check_curve")])], given)
    for remark in _remarks_on_options(given, always_used):
        warnings.warn(remark, stacklevel=1)


def _remarks_on_options(given: Given, always_used: tuple[str, ...]) -> Iterator[str]:
    def any_given(*names: str) -> bool:
        return any(given.get(name) or isinstance(given.get(name), float) for name in names)  # 0.0 is a value.

    if given.get("figure", "bands") != "bands" and not given["plot"]:
        yield "--figure chooses what --plot draws. Add --plot to see it."
    if given.get("band") and not any_given("curves", "json", "draws", "at", "ahead", "report"):
        yield "--band goes into --curves or --json. Add one of those, or draw a band with --plot and --figure both."
    for name, users in _USED_BY.items():
        if given.get(name) and name not in always_used and not any_given(*users):
            offered = [option(user) for user in users if user in given]
            yield f"{option(name)} has no effect without {listed(offered, 'or')}."
    if given.get("invert_y") and any_given("dip", "peak", "monotone", "slopes", "highest", "lowest"):
        yield "--invert-y turns only the picture over. Dips, peaks, rises and falls are still those of y itself."


def check_files(inputs: list[Path], given: Given) -> None:
    check_outputs(inputs, {option(name): (given.get(name), ends) for name, ends in OUTPUTS.items()})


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
        if len(spare) > _FEW_COLUMNS:
            first = described({role: chosen[role] for role in unset})
            message = f"Of {len(table)} columns, the first were taken: {first}. Choose others with --x and --y."
            warnings.warn(message, ReadingWarning, stacklevel=1)
    if remark := mixed_curves(table, [*(by or []), *chosen.values()]):
        warnings.warn(remark, ReadingWarning, stacklevel=1)
    return {role: chosen[role] for role in (*roles, *ROW_OPTIONS) if role in chosen}


def described(columns: dict[str, str]) -> str:
    return ", ".join(f"{role} = {name}" for role, name in columns.items())


def model_options(given: Given) -> Given:
    fixed = {name: given[name] for name in ("length_scale", "signal_sd", "noise_sd") if given.get(name) is not None}
    priors = given["priors"] and check_choice("--priors", given["priors"], _SQUARED)
    if fixed or priors == "squared":
        squared = dict.fromkeys(_SQUARED[priors or "default"], sb.HalfCauchy(squared=True))
        priors = sb.Priors(**(squared | fixed))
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


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
