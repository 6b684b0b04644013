"""`smoothbands sizer`."""

from pathlib import Path
from typing import Annotated, Any

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run

Method = Annotated[str, o.model("--method", "classic, or bayes for one from posterior draws.", "NAME", True)]
Quantile = Annotated[
    str | None, o.model("--quantile", "Where the level holds at once: row, global, blocks or pointwise.", "RULE")
]
Density = Annotated[bool, o.model("--density", "Map the density of --x, in place of --y against it.")]
NoFit = Annotated[bool, o.model("--no-fit", "Skip the fit that marks the credible bandwidths.")]
Independent = Annotated[bool, o.model("--independent", "Take the noise to be independent, as first published.")]
Points = Annotated[int, o.model("--points", "The size of the grid.", "N", True)]
Bandwidths = Annotated[int, o.model("--bandwidths", "How many bandwidths.", "N", True)]
Cells = Annotated[Path | None, o.output("--cells", "Write the map, one row for each cell.", "OUT.csv")]


def command(
    file: o.File,
    x: o.X = None,
    y: o.Y = None,
    yerr: o.Yerr = None,
    method: Method = "classic",
    quantile: Quantile = None,
    density: Density = False,
    no_fit: NoFit = False,
    points: Points = 401,
    bandwidths: Bandwidths = 21,
    independent: Independent = False,
    model: o.Model = None,
    kernel: o.Kernel = None,
    plot: o.Plot = None,
    invert_y: o.InvertY = False,
    cells: Cells = None,
    json: o.Json = False,
    level: o.Level = 0.95,
    seed: o.Seed = None,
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
    """Map where the curve rises or falls significantly, at every bandwidth.

    `smoothbands sizer core.csv --plot map.png`
    """
    run(_work, dict(locals()))


def _work(given: dict[str, Any], progress: Progress) -> str | dict[str, Any]:
    import smoothbands as sb
    from smoothbands.cli import outputs, translation
    from smoothbands.tables.writing import write_csv

    if given["density"] and (given["method"] != "classic" or given["y"] or given["yerr"]):
        raise sb.InputError("--density takes one column and the classic method. Leave out --y, --yerr and --method.")
    if given["no_fit"] and given["method"] == "bayes":
        raise sb.InputError("The bayes method needs the fit. Leave out --no-fit.")
    translation.check_request(given)
    table, columns = translation.open_table(given, progress, ("x",) if given["density"] else ("x", "y"))
    options = {name: given[name] for name in ("level", "points", "bandwidths", "quantile") if given[name] is not None}
    fit = None
    if given["density"]:
        result = sb.density_sizer(columns["x"], data=table, **options)
    else:
        if not given["no_fit"]:
            fit = sb.fit(data=table, **columns, kernel=given["kernel"], model=translation.model_of(given))
        options |= {"method": given["method"], "independent": given["independent"], "rng": given["seed"]}
        result = sb.sizer(data=table, **columns, fit=fit, **options)

    def draw(figure: Any) -> None:
        result.plot(figure.subplots(), level=given["level"])
        figure.axes[-1].yaxis.set_inverted(given["invert_y"])

    if given["cells"]:
        write_csv(given["cells"], list(result.to_dict().items()))
    if given["plot"]:
        from smoothbands.sizers.picture import SIZE

        outputs.save_picture(given["plot"], draw, SIZE)
    if given["json"]:
        facts = {name: getattr(result, name) for name in ("n", "x", "bandwidths", "slope", "sign", "sparse")}
        return facts | {
            "credible_bandwidths": fit and result.credible_bandwidths(level=given["level"]),
            "columns": columns,
            "summary": str(result),
        }
    return f"{result}\nColumns: {translation.described(columns)}."
