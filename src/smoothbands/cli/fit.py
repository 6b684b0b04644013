"""`smoothbands fit`."""

import inspect
from pathlib import Path
from typing import Annotated, Any, get_args

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run

NewSize = Annotated[
    float | None, o.output("--new-size", "For --band prediction: the new yerr, exposure or trials.", "NUMBER")
]
Save = Annotated[Path | None, o.output("--save", "Write the fit. Give that as FILE to ask it more, unrefitted.", "OUT")]
Residuals = Annotated[
    Path | None, o.output("--residuals", "Write the rows with the curve and the residual.", "OUT.csv")
]
Methods = Annotated[bool, o.output("--methods", "Print a paragraph for a paper.")]
Covariates = Annotated[
    list[str] | None, o.columns("--covariates", "Adjust for these columns, with commas. Text gives categories.", "COL")
]
Difference = Annotated[bool, o.question("--difference", "With --by and two groups: where do they differ?")]
BayesFactor = Annotated[str | None, o.question("--bayes-factor", "Is it only constant, linear or quadratic?", "SHAPE")]
CheckCurve = Annotated[
    Path | None, o.question("--check-curve", "Could the curve in this table (x, y) be the true one?", "FILE")
]
Part = Annotated[str | None, o.question("--part", "Ask about, write and draw only the trend, or the season.", "NAME")]
At = Annotated[list[str] | None, o.output("--at", "Give the curve at these x, with commas. Repeatable.", "X")]
Ahead = Annotated[float | None, o.output("--ahead", "Forecast this far past the data (in days, for dates).", "LENGTH")]
CompareKernels = Annotated[bool, o.question("--compare-kernels", "Which kernel do the data favour?")]
Diagnostics = Annotated[bool, o.question("--diagnostics", "Show every check, not only those that fire.")]


def command(
    file: o.File,
    x: o.X = None,
    y: o.Y = None,
    yerr: o.Yerr = None,
    exposure: o.Exposure = None,
    trials: o.Trials = None,
    limit: o.Limit = None,
    covariates: Covariates = None,
    by: o.By = None,
    plot: o.Plot = None,
    figure: o.Figure = "bands",
    invert_y: o.InvertY = False,
    curves: o.Curves = None,
    residuals: Residuals = None,
    report: o.Report = None,
    save: Save = None,
    methods: Methods = False,
    json: o.Json = False,
    level: o.Level = 0.95,
    bands_by: o.BandsBy = None,
    at: At = None,
    ahead: Ahead = None,
    band: o.Band = None,
    derivative: o.Derivative = 0,
    new_size: NewSize = None,
    draws: o.Draws = None,
    size: o.Size = 100,
    seed: o.Seed = None,
    part: Part = None,
    prominence: o.Prominence = None,
    dip: o.Dip = None,
    peak: o.Peak = None,
    monotone: o.Monotone = False,
    optima_count: o.OptimaCount = False,
    slopes: o.Slopes = False,
    highest: o.Highest = False,
    lowest: o.Lowest = False,
    crossing: o.Crossing = None,
    between: o.Between = None,
    difference: Difference = False,
    bayes_factor: BayesFactor = None,
    check_curve: CheckCurve = None,
    compare_kernels: CompareKernels = False,
    diagnostics: Diagnostics = False,
    model: o.Model = None,
    period: o.Period = None,
    cyclic: o.Cyclic = None,
    kernel: o.Kernel = None,
    mean: o.Mean = "median",
    priors: o.Priors = None,
    noise: o.Noise = None,
    family: o.Family = None,
    df: o.Df = None,
    length_scale: o.LengthScale = None,
    signal_sd: o.SignalSd = None,
    noise_sd: o.NoiseSd = None,
    where: o.Where = None,
    missing: o.Missing = None,
    keep_fills: o.KeepFills = False,
    drop_limits: o.DropLimits = False,
    limits: o.Limits = None,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    sheet: o.Sheet = None,
    delimiter: o.Delimiter = None,
    header: o.Header = None,
) -> None:
    """Smooth one column against another, and find the roughest and smoothest curves that the data allow.

    `smoothbands fit stars.csv --x day --y mag --invert-y --plot stars.png`

    `smoothbands fit core.csv --dip 95 102 --prominence 2.5e-5`
    """
    run(_work, dict(locals()))


def _work(given: dict[str, Any], progress: Progress) -> str | dict[str, Any]:
    import smoothbands as sb
    from smoothbands.base import check_choice
    from smoothbands.cli import groups, one_fit, outputs, translation
    from smoothbands.storage.archive import is_saved_fit

    check_choice("--figure", given["figure"], o.FIGURES)
    if given["difference"] and not given["by"]:
        raise sb.InputError("--difference compares two groups. Give --by, the column that tells them apart.")
    translation.check_request(given)
    if is_saved_fit(given["file"]):
        _refuse_options_that_would_refit(given)
        fit, arguments, table = sb.load(given["file"]), {}, None
        columns = {"x": fit._curves.axis.label, "y": fit._model.series.y_label}
    else:
        table, columns = translation.open_table(given, progress, ("x", "y"))
        if given["by"]:
            return _printed(*groups.describe_groups(given, progress, table, columns), columns, given)
        arguments = {"data": table, **columns, **translation.model_options(given)}
        arguments["covariates"] = translation.items(given["covariates"]) or None
        fit = sb.fit(**arguments)
    found = one_fit.describe(fit, arguments, given)
    outputs.write_results(fit, given, progress, found.band)
    if given["residuals"]:
        one_fit.write_residuals(fit, table, given)
    if given["report"]:
        outputs.save_report(given, [outputs.section_of(fit, given, found.answers)], columns)
    if given["save"]:
        fit.save(given["save"])
    return _printed(found.text, found.facts, columns, given)


def _printed(text: str, facts: dict[str, Any], columns: dict[str, str], given: dict[str, Any]) -> str | dict[str, Any]:
    from smoothbands.cli.translation import described

    return facts | {"columns": columns} if given["json"] else f"{text}\nColumns: {described(columns)}."


def _refuse_options_that_would_refit(given: dict[str, Any]) -> None:
    from smoothbands.base import InputError, option

    for name, parameter in inspect.signature(command).parameters.items():
        panel = get_args(parameter.annotation)[1].rich_help_panel
        refits = panel in ("Columns", "Reading the file", "Model") or name == "compare_kernels"
        if refits and given[name] != parameter.default and given[name] not in ([], ()):
            raise InputError(
                f"{given['file']} is a saved fit, which {option(name)} cannot change. Leave it out, or give the data."
            )
