"""`smoothbands fit`."""

from pathlib import Path
from typing import Annotated, Any

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run

FIGURES = ("bands", "both", "length", "slope", "diagnostics")

Figure = Annotated[
    str,
    o.output("--figure", "What --plot draws: bands, both (adds the amplitude band), length, slope or diagnostics.", "KIND", True),
]
NewSize = Annotated[float | None, o.output("--new-size", "For --band prediction: the new yerr, exposure or trials.", "NUMBER")]
BayesFactor = Annotated[str | None, o.question("--bayes-factor", "Is it only constant, linear or quadratic?", "SHAPE")]
CheckCurve = Annotated[Path | None, o.question("--check-curve", "Could the curve in this table (x, y) be the true one?", "FILE")]
CompareKernels = Annotated[bool, o.question("--compare-kernels", "Which kernel do the data favour?")]
Diagnostics = Annotated[bool, o.question("--diagnostics", "Show every check, not only those that fire.")]


def command(
    file: o.File,
    x: o.X = None,
    y: o.Y = None,
    yerr: o.Yerr = None,
    exposure: o.Exposure = None,
    trials: o.Trials = None,
    plot: o.Plot = None,
    figure: Figure = "bands",
    invert_y: o.InvertY = False,
    curves: o.Curves = None,
    json: o.Json = False,
    level: o.Level = 0.95,
    bands_by: o.BandsBy = None,
    band: o.Band = None,
    derivative: o.Derivative = 0,
    new_size: NewSize = None,
    draws: o.Draws = None,
    size: o.Size = 100,
    seed: o.Seed = None,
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
    kernel: o.Kernel = "squared_exponential",
    mean: o.Mean = "median",
    priors: o.Priors = "default",
    noise: o.Noise = None,
    family: o.Family = "gaussian",
    df: o.Df = None,
    length_scale: o.LengthScale = None,
    signal_sd: o.SignalSd = None,
    noise_sd: o.NoiseSd = None,
    where: o.Where = None,
    missing: o.Missing = None,
    keep_fills: o.KeepFills = False,
    drop_limits: o.DropLimits = False,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    sheet: o.Sheet = None,
) -> None:
    """Smooth one column against another, and find the roughest and smoothest curves that the data allow.

    `smoothbands fit stars.csv --x day --y mag --invert-y --plot stars.png`

    `smoothbands fit core.csv --dip 95 102 --prominence 2.5e-5`
    """
    run(_work, dict(locals()))


def _work(given: dict[str, Any], progress: Progress) -> str | dict[str, Any]:
    import smoothbands as sb
    from smoothbands.base import check_choice
    from smoothbands.cli import shared
    from smoothbands.model.families import FAMILIES

    check_choice("--figure", given["figure"], FIGURES)
    table, columns = shared.open_table(given, progress, ("x", "y"))
    arguments = {"data": table, **columns, **shared.model_options(given)}
    fit = sb.fit(**arguments)
    progress.stage("Answering")
    answers = shared.shape_answers(fit, given)
    if given["bayes_factor"]:
        answers["bayes_factor"] = fit.bayes_factor(given["bayes_factor"])
    if given["check_curve"]:
        answers["check_curve"] = fit.check_curve(_tabulated(given["check_curve"]), level=given["level"], rng=given["seed"])
    if given["compare_kernels"]:
        answers["kernels"] = sb.compare_kernels(**{name: value for name, value in arguments.items() if name != "kernel"})
    band = shared.band_of(fit, given, **{FAMILIES[given["family"]].column: given["new_size"]})
    summary = fit.summary(level=given["level"], by=given["bands_by"])

    facts = shared.write_results(fit, given, progress, band, answers, ("length_scale", "signal_sd", "noise_sd", "noise_factor", "edf"))
    if given["json"]:
        extras = {"evidence": fit.evidence.to_dict(), "diagnostics": fit.diagnostics().to_dict()}
        extras["downweighted_rows"] = fit.downweighted + 1
        return facts | extras | {"columns": columns, "summary": summary}
    lines = [summary, f"Columns: {shared.described(columns)}.", *map(str, answers.values())]
    if given["diagnostics"]:
        lines += [f"{'FIRED' if c.fired else 'ok':<6}{c.name:<19}{c.statistic:.3g}" for c in fit.diagnostics()]
    return "\n".join(lines)


def _tabulated(path: Path) -> Any:
    """A table's first two columns, as a function."""
    import smoothbands as sb
    from smoothbands.cli import shared
    from smoothbands.model.means import interpolant

    table = sb.read_table(path)
    return interpolant(data=table, **shared.choose_columns(table, {}, ("x", "y")))
