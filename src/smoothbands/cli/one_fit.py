"""What `smoothbands fit` says and writes of one fit."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import smoothbands as sb
from smoothbands.checks.methods import priors_in_words
from smoothbands.cli import answers as asking
from smoothbands.cli.translation import Given, choose_columns
from smoothbands.model.families import FAMILIES
from smoothbands.model.means import interpolant
from smoothbands.questions.rows import observed_rows
from smoothbands.tables.table import Table
from smoothbands.tables.writing import write_csv

_HYPERPARAMETERS = ("length_scale", "signal_sd", "noise_sd", "noise_factor", "edf", "correlation_length", "period")


class Description(NamedTuple):
    text: str
    facts: dict[str, Any]  # for --json
    band: Any
    answers: list[Any]  # for the report


def describe(fit: sb.Fit, arguments: dict[str, Any], given: Given) -> Description:
    """`arguments` are those that made the fit."""
    fit._curves.of(given["part"])  # A part that the fit lacks is refused even if nothing else asks for it.
    if given["residuals"] and given["part"] == "season" and fit._model.family.linked:
        raise sb.InputError(
            "The season of counts is on the log or logit scale, so it cannot be subtracted from them. "
            "With --residuals, give --part trend, or no --part."
        )
    answers = asking.shape_answers(fit, given)
    if given["bayes_factor"]:
        answers["bayes_factor"] = fit.bayes_factor(given["bayes_factor"], part=given["part"])
    if given["check_curve"]:
        answers["check_curve"] = fit.check_curve(
            _tabulated(given["check_curve"]), level=given["level"], part=given["part"], rng=given["seed"]
        )
    if given["compare_kernels"]:
        answers["kernels"] = sb.compare_kernels(
            **{name: value for name, value in arguments.items() if name != "kernel"}
        )
    band = asking.band_of(fit, given, **{FAMILIES[fit.family].column: given["new_size"]})
    summary, facts = fit.summary(level=given["level"], by=given["bands_by"]), {}
    if given["json"]:
        facts = asking.facts_of(fit, given, band, answers, _HYPERPARAMETERS)
        facts |= {"model": list(fit.model), "kernel": fit.kernel, "family": fit.family}
        facts["other_periods"] = fit.other_periods
        facts |= {"priors": priors_in_words(fit._model), "methods": fit.methods()}
        facts["coefficients"] = {name: slope.to_dict(given["level"]) for name, slope in fit.coefficients.items()}
        facts |= {"evidence": fit.evidence.to_dict(), "diagnostics": fit.diagnostics().to_dict()}
        facts |= {"downweighted_rows": fit.downweighted + 1, "summary": summary}
    said = [*answers.values(), *asking.values_text(fit, given, band)]
    lines = [summary, *map(str, said), *[fit.diagnostics().table()] * given["diagnostics"]]
    lines += [fit.methods()] if given["methods"] else []
    return Description("\n".join(lines), facts, band, said + [band] * (band is not None and not given["at"]))


def residual_columns(fit: sb.Fit, part: str | None, taken: Any) -> list[tuple[str, Any]]:
    """With a part, the residual keeps the other one. Names that are `taken` get a suffix."""
    curve = fit.predict(part=part)
    columns = {"curve": curve, "residual": observed_rows(fit._model) - curve}
    return [(f"{name} (smoothbands)" if name in taken else name, values) for name, values in columns.items()]


def as_written(table: Table) -> dict[str, Any]:
    columns = {name: table.labels(name) for name in table}
    return {
        name: np.ma.asarray(cells).tolist() if cells.dtype.kind != "m" else cells for name, cells in columns.items()
    }


def write_residuals(fit: sb.Fit, table: Table | None, given: Given) -> None:
    """Every column of the file, as it was written; or of a saved fit, x and y."""
    if table is not None:
        columns = as_written(table)
    else:
        axis, placed = fit._curves.axis, fit._model.all_rows.placed
        x = [None] * len(observed := observed_rows(fit._model))
        for row, position in zip(placed.rows, axis.positions(placed.x), strict=True):
            x[row] = position
        columns = {axis.label: x, fit._curves.label: observed}
    write_csv(given["residuals"], [*columns.items(), *residual_columns(fit, given["part"], columns)])


def _tabulated(path: Path) -> Any:
    """A table's first two columns, as a function."""
    table = sb.read_table(path)
    return interpolant(data=table, **choose_columns(table, {}, ("x", "y")))
