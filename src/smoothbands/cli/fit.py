"""`smoothbands fit`."""

from pathlib import Path
from typing import Annotated, Any

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run

NewSize = Annotated[
    float | None, o.output("--new-size", "For --band prediction: the new yerr, exposure or trials.", "NUMBER")
]
Report = Annotated[Path | None, o.output("--report", "Write a page to share, with a smoothness slider.", "OUT.html")]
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
    by: o.By = None,
    plot: o.Plot = None,
    figure: o.Figure = "bands",
    invert_y: o.InvertY = False,
    curves: o.Curves = None,
    report: Report = None,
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
    from smoothbands.cli import translation

    check_choice("--figure", given["figure"], o.FIGURES)
    table, columns = translation.open_table(given, progress, ("x", "y"))
    if given["by"]:
        text, facts = _in_groups(given, progress, table, columns)
    else:
        arguments = {"data": table, **columns, **translation.model_options(given)}
        text, facts, _ = _describe(sb.fit(**arguments), arguments, given, progress)
    return facts | {"columns": columns} if given["json"] else f"{text}\nColumns: {translation.described(columns)}."


def _describe(
    fit: Any, arguments: dict[str, Any], given: dict[str, Any], progress: Progress
) -> tuple[str, dict[str, Any], Any]:
    """Answer the questions and write the files. Returns the text, the facts for --json, and the band."""
    import smoothbands as sb
    from smoothbands.cli import translation
    from smoothbands.model.families import FAMILIES

    fit._curves.of(given["part"])  # A part that the fit lacks is refused even if nothing else asks for it.
    answers = translation.shape_answers(fit, given)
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
    band = translation.band_of(fit, given, **{FAMILIES[fit.family].column: given["new_size"]})
    summary = fit.summary(level=given["level"], by=given["bands_by"])
    translation.write_results(fit, given, progress, band)

    facts: dict[str, Any] = {}
    if given["json"]:
        names = ("length_scale", "signal_sd", "noise_sd", "noise_factor", "edf", "correlation_length", "period")
        facts = translation.facts_of(fit, given, band, answers, names)
        facts |= {"model": list(fit.model), "kernel": fit.kernel, "family": fit.family}
        facts |= {"evidence": fit.evidence.to_dict(), "diagnostics": fit.diagnostics().to_dict()}
        facts |= {"downweighted_rows": fit.downweighted + 1, "summary": summary}
    lines = [summary, *map(str, answers.values()), *translation.values_text(fit, given, band)]
    if given["diagnostics"]:
        lines += [f"{'FIRED' if c.fired else 'ok':<6}{c.name:<20}{c.statistic:.3g}" for c in fit.diagnostics()]
    return "\n".join(lines), facts, band


def _in_groups(
    given: dict[str, Any], progress: Progress, table: Any, columns: dict[str, str]
) -> tuple[str, dict[str, Any]]:
    from smoothbands.base import InputError
    from smoothbands.cli import translation
    from smoothbands.surveys.features import Recipe
    from smoothbands.tables.writing import plain, replacing, write_rows

    if given["draws"] or given["report"] or given["figure"] == "diagnostics":
        raise InputError(
            "--draws, --report and --figure diagnostics are for one curve. Choose it with --where, not --by."
        )
    by = [table.find(name) for name in given["by"]]
    if (count := table.count_groups(by)) > translation.MOST_PANELS:
        raise InputError(
            f"There are {count:,} groups, and --by takes up to {translation.MOST_PANELS}. "
            "Choose some with --where, or use smoothbands survey."
        )
    recipe, groups = (
        Recipe(translation.model_options(given), tuple(columns), given["level"]),
        list(table.groups(by, columns)),
    )
    fits = translation.fit_each(groups, recipe.fit)
    if all(isinstance(fit, str) for _, fit in fits):
        raise InputError(f"No group could be fitted. For {translation.title_of(fits[0][0])}: {fits[0][1]}")

    texts, facts, header = [], [], []
    rows: list[list[Any]] = []
    for (key, fit), (_, group) in zip(fits, groups, strict=True):
        text, found = fit, {"error": fit}
        if not isinstance(fit, str):
            text, found, band = _describe(fit, group | recipe.options, given | {"plot": None, "curves": None}, progress)
            if given["curves"]:
                curves = plain(translation.curve_table(fit, given, band))
                header, rows = [*by, *curves], rows + [[*key, *row] for row in zip(*curves.values(), strict=True)]
        texts.append(f"== {translation.title_of(key)}\n{text}\n")
        facts.append({"group": dict(zip(by, key, strict=True)), **found})
    if given["plot"]:
        translation.save_panels(given["plot"], fits, given, columns)
    if given["curves"]:
        with replacing(given["curves"]) as temporary:
            write_rows(temporary, header, rows)
    return "\n".join(texts), {"groups": facts}


def _tabulated(path: Path) -> Any:
    """A table's first two columns, as a function."""
    import smoothbands as sb
    from smoothbands.cli import translation
    from smoothbands.model.means import interpolant

    table = sb.read_table(path)
    return interpolant(data=table, **translation.choose_columns(table, {}, ("x", "y")))
