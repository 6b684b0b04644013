"""`smoothbands density`."""

from typing import Annotated, Any

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run

Bounds = Annotated[tuple[str, str] | None, o.model("--bounds", "Hard limits. Write none for an open end.", "LOW HIGH")]
Bins = Annotated[int | None, o.model("--bins", "How many bins to count in. The default is enough not to matter.", "N")]


def command(
    file: o.File,
    x: o.X = None,
    bounds: Bounds = None,
    plot: o.Plot = None,
    figure: o.Figure = "bands",
    curves: o.Curves = None,
    report: o.Report = None,
    json: o.Json = False,
    level: o.Level = 0.95,
    bands_by: o.BandsBy = None,
    band: o.Band = None,
    derivative: o.Derivative = 0,
    draws: o.Draws = None,
    size: o.Size = 100,
    seed: o.Seed = None,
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
    kernel: o.Kernel = None,
    bins: Bins = None,
    where: o.Where = None,
    missing: o.Missing = None,
    keep_fills: o.KeepFills = False,
    drop_limits: o.DropLimits = False,
    decimal: o.Decimal = None,
    date_format: o.DateFormat = None,
    sheet: o.Sheet = None,
    delimiter: o.Delimiter = None,
    header: o.Header = None,
) -> None:
    """Estimate the density of one column, and count its modes.

    `smoothbands density geyser.csv --x waiting --plot waiting.png`
    """
    run(_work, dict(locals()))


def _work(given: dict[str, Any], progress: Progress) -> str | dict[str, Any]:
    import smoothbands as sb
    from smoothbands.base import check_choice
    from smoothbands.cli import answers as asking
    from smoothbands.cli import outputs, translation

    check_choice("--figure", given["figure"], o.CURVE_FIGURES)
    translation.check_request(given, always_used=("prominence",))
    table, columns = translation.open_table(given, progress, ("x",))
    bounds = given["bounds"] and [
        None if end.lower() == "none" else translation.number_or_text(end) for end in given["bounds"]
    ]
    density = sb.density(columns["x"], data=table, bounds=bounds, kernel=given["kernel"], bins=given["bins"])
    answers, band = asking.shape_answers(density, given), asking.band_of(density, given)
    summary = density.summary(level=given["level"], by=given["bands_by"])
    outputs.write_results(density, given, progress, band)
    if given["report"]:
        section = outputs.section_of(density, given, [*answers.values(), *filter(None, [band])])
        outputs.save_report(given, [section], columns)
    modes = None
    if (given["json"] or given["prominence"] is not None) and density._curves.kernel.derivatives:
        modes = density.mode_count(prominence=given["prominence"], level=given["level"], rng=given["seed"])
    if given["json"]:
        facts = asking.facts_of(density, given, band, answers, ("length_scale", "signal_sd", "edf"))
        return facts | {
            "noise_sd": None,
            "kernel": density._curves.kernel.name,
            "mode_count": modes and modes.to_dict(),
            "columns": columns,
            "summary": summary,
        }
    return "\n".join([summary, f"Column: {columns['x']}.", *map(str, [*answers.values(), *filter(None, [modes])])])
