"""`smoothbands fit --by`: a fit for each group, and the difference of two."""

from typing import Any

import numpy as np

import smoothbands as sb
from smoothbands.base import InputError
from smoothbands.cli import answers as asking
from smoothbands.cli import one_fit, outputs
from smoothbands.cli.console import Progress
from smoothbands.cli.outputs import MOST_PANELS, title_of
from smoothbands.cli.translation import Given, items, model_options
from smoothbands.data.covariates import named_covariates
from smoothbands.plots.report import Section
from smoothbands.plots.scene import ROUGH, SMOOTH
from smoothbands.surveys.features import Recipe
from smoothbands.tables.groups import ROWS, TableGroups
from smoothbands.tables.table import Table
from smoothbands.tables.writing import jsonable, replacing, write_csv, write_rows

_SHAPE_QUESTIONS = dict.fromkeys(("dip", "peak", "monotone", "optima_count", "slopes", "highest", "lowest", "crossing"))


def describe_groups(
    given: Given, progress: Progress, table: Table, columns: dict[str, str]
) -> tuple[str, dict[str, Any]]:
    """The text, and the facts for --json. With --difference, questions about shape are asked of that."""
    by = [table.find(name) for name in given["by"]]
    grouped = TableGroups(table, by, columns)
    _check_request(given, grouped.count())
    recipe = Recipe(model_options(given), tuple(columns), given["level"], grouped.dated)
    groups = list(grouped)
    terms = named_covariates(items(given["covariates"]), table)
    for _, group in groups if terms else ():
        group["covariates"] = {name: values[group[ROWS]] for name, values in terms.items()}
    fits = outputs.fit_each(groups, lambda group: _fit(recipe, group, columns, given["part"]))
    failed = [(key, fit) for key, fit in fits if isinstance(fit, str)]
    if len(failed) == len(fits) or (failed and given["difference"]):
        lead = "Both groups are needed" if given["difference"] else "No group could be fitted"
        raise InputError(f"{lead}. For {title_of(failed[0][0])}: {failed[0][1]}")

    texts, facts, sections, tables = [], list[dict[str, Any]](), [], []
    each = given | _SHAPE_QUESTIONS | {"band": None, "at": None, "ahead": None} if given["difference"] else given
    for (key, fit), (_, group) in zip(fits, groups, strict=True):
        found, section = one_fit.Description(fit, {"error": fit}, None, []), Section("", [fit])
        if not isinstance(fit, str):
            found = one_fit.describe(fit, recipe.arguments(group), each)
            section = outputs.section_of(fit, given, found.answers) if given["report"] else section
            if given["curves"] and not given["difference"]:
                tables.append((key, jsonable(outputs.curve_table(fit, given, found.band))))
        texts.append(f"== {title_of(key)}\n{found.text}\n")
        facts.append({"group": dict(zip(by, key, strict=True)), **found.facts})
        sections.append(section._replace(title=f"{', '.join(by)} = {title_of(key)}"))

    progress.stage("Writing")
    everything: dict[str, Any] = {"groups": facts, "version": sb.__version__}
    if given["difference"]:
        text, everything["difference"], first = _difference(given, progress, fits)
        texts, sections = [*texts, f"== The difference\n{text}\n"], [*first, *sections]
    elif given["plot"]:
        outputs.save_panels(given["plot"], fits, given, may_share=True)
    if tables:
        with replacing(given["curves"]) as temporary:
            rows = ([*key, *row] for key, curves in tables for row in zip(*curves.values(), strict=True))
            write_rows(temporary, [*by, *tables[0][1]], rows)
    if given["residuals"]:
        _write_residuals(given, table, [(fit, group[ROWS]) for (_, fit), (_, group) in zip(fits, groups, strict=True)])
    if given["report"]:
        outputs.save_report(given, sections, columns, f"{columns['y']} against {columns['x']}, by {', '.join(by)}")
    return "\n".join(texts), everything


def _check_request(given: Given, count: int) -> None:
    if given["save"] or (given["draws"] and not given["difference"]) or given["figure"] in ("diagnostics", "parts"):
        raise InputError(
            "--save, --draws and the figures diagnostics and parts are for one curve. Choose it with --where, not --by."
        )
    if given["difference"] and count != 2:
        raise InputError(f"--difference needs two groups, and there are {count:,}. Choose two, as in --where band=g,r.")
    if count > MOST_PANELS:
        raise InputError(
            f"There are {count:,} groups, and --by takes up to {MOST_PANELS}. "
            "Choose some with --where, or use smoothbands survey."
        )


def _fit(recipe: Recipe, group: dict[str, Any], columns: dict[str, str], part: str | None) -> sb.Fit:
    """A group that lacks the part fails alone."""
    (fit := recipe.fit(group, columns))._curves.of(part)
    return fit


def _difference(given: Given, progress: Progress, fits: list[Any]) -> tuple[str, dict[str, Any], list[Section]]:
    (first, a), (second, b) = ((title_of(key), fit) for key, fit in fits)
    difference = sb.difference(a, b, names=(first, second))
    shared = {"level": given["level"], "part": given["part"]}
    answers = asking.shape_answers(difference, given)
    chosen = asking.band_of(difference, given)
    band = chosen or difference.amplitude_band(**shared)
    said = [*answers.values(), *asking.values_text(difference, given, band)]
    summary, facts = difference.summary(**shared), {}
    if given["json"]:
        facts = asking.answer_facts(band, answers | {"intervals": difference.intervals(**shared)})
        facts["summary"] = summary
    if given["curves"]:
        at = asking.chosen_points(difference, given)
        whole = difference.amplitude_band(
            at=at, simultaneous=True, derivative=band.derivative, rng=given["seed"], **shared
        )
        own = [(f"curve of {name}", curve) for name, curve in difference._sides(band.x, given["part"])]
        edges = [("simultaneous_lower", whole.lower), ("simultaneous_upper", whole.upper)]
        write_csv(given["curves"], [*band.to_dict().items(), *edges, *own])

    def draw(figure: Any) -> None:
        above, below = figure.subplots(2, sharex=True)
        for name, fit, colour in ((first, a, ROUGH), (second, b, SMOOTH)):
            fit.plot(above, by=given["bands_by"], invert_y=given["invert_y"], color=colour, label=name, **shared)
        above.label_outer()
        difference.plot(below, invert_y=given["invert_y"], **shared)

    if given["plot"]:
        outputs.save_picture(given["plot"], draw, (7.5, 7.0))
    outputs.write_results(difference, given | {"plot": None, "curves": None}, progress, band)
    sections = [difference._section(given["level"], given["invert_y"], given["part"], said)] if given["report"] else []
    return "\n".join([summary, *map(str, said)]), facts, sections


def _write_residuals(given: Given, table: Table, fits: list[tuple[Any, Any]]) -> None:
    added: dict[str, Any] = {}
    for fit, rows in fits:
        for name, values in () if isinstance(fit, str) else one_fit.residual_columns(fit, given["part"], table):
            added.setdefault(name, np.full(table.rows, np.nan))[rows] = values
    write_csv(given["residuals"], [*one_fit.as_written(table).items(), *added.items()])
