"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from smoothbands.model.kernels import KERNELS


def _option(panel: str) -> Any:
    def make(name: str, text: str, metavar: str = "", show_default: bool = False) -> Any:
        return typer.Option(name, help=text, metavar=metavar, show_default=show_default, rich_help_panel=panel)

    return make


columns, reading, model, output = map(_option, ("Columns", "Reading the file", "Model", "Output"))
question, running = _option("Questions"), _option("Running")

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A table: CSV, text, Parquet, Excel, FITS, ECSV or IPAC, or - for standard input."
    ),
]
X = Annotated[
    str | None, columns("--x", "A name, in any case, or a position from 1. Default: the first column.", "COL")
]
Y = Annotated[str | None, columns("--y", "Default: the next column.", "COL")]
Yerr = Annotated[str | None, columns("--yerr", "Each row's stated standard error.", "COL")]
Exposure = Annotated[str | None, columns("--exposure", "What each poisson count is per.", "COL")]
Trials = Annotated[str | None, columns("--trials", "What each binomial count is out of.", "COL")]
Limit = Annotated[str | None, columns("--limit", "0 if measured, -1 if the value is below y, 1 if above.", "COL")]
By = Annotated[list[str] | None, columns("--by", "Fit each group of rows on its own. Repeatable.", "COL")]

Where = Annotated[
    list[str] | None, reading("--where", "Keep rows with, say, `band=g`, `flag!=1` or `'mag<19'`. Repeatable.", "TEST")
]
Missing = Annotated[list[str] | None, reading("--missing", "Another marker of a missing value. Repeatable.", "VALUE")]
KeepFills = Annotated[bool, reading("--keep-fills", "Fit far-out numbers such as -999 as data.")]
DropLimits = Annotated[bool, reading("--drop-limits", "Leave out limits such as `<12.8`.")]
Limits = Annotated[
    str | None, reading("--limits", "What `<` means: literal (below), or magnitudes (fainter than).", "HOW")
]
Decimal = Annotated[str | None, reading("--decimal", "The decimal mark, where it is ambiguous.", ".|,")]
DateFormat = Annotated[str | None, reading("--date-format", "Such as `%d/%m/%Y`, where dates are ambiguous.", "FORMAT")]
Delimiter = Annotated[str | None, reading("--delimiter", "What separates cells: a character, tab or space.", "MARK")]
Header = Annotated[int | None, reading("--header", "The line that names the columns, from 1; or 0 for none.", "LINE")]
Sheet = Annotated[
    str | None, reading("--sheet", "A workbook's sheet, or a FITS file's table. Default: the first.", "NAME")
]

Model = Annotated[
    list[str] | None,
    model(
        "--model", "auto (the default), plain, or exactly these parts, with commas: autocorrelation, changing_spread, "
        "outliers, changing_smoothness, trend, season, overdispersion.", "NAME",
    ),
]  # fmt: skip
Period = Annotated[str | None, model("--period", "A season's known period: a number, year, week or day.", "LENGTH")]
Cyclic = Annotated[tuple[str, str] | None, model("--cyclic", "Two values of x that are the same place.", "FROM TO")]
Kernel = Annotated[str | None, model("--kernel", f"One of: {', '.join(KERNELS)}.", "NAME")]
Mean = Annotated[
    str, model("--mean", "median, a number, or, integrated out: constant, linear, quadratic.", "NAME", True)
]
Priors = Annotated[
    str | None,
    model("--priors", "default, paper (its text), or squared (its Figure 3). Implies --model plain.", "NAME"),
]
Noise = Annotated[str | None, model("--noise", "With --yerr: scaled (the default), known or jitter.", "NAME")]
Family = Annotated[
    str | None, model("--family", "gaussian, student_t, poisson or binomial (the default for yes/no).", "NAME")
]
Df = Annotated[float | None, model("--df", "The degrees of freedom of student_t. Default: 4.", "NUMBER")]
LengthScale = Annotated[float | None, model("--length-scale", "Fix the length-scale (in days, for dates).", "NUMBER")]
SignalSd = Annotated[float | None, model("--signal-sd", "Fix the signal sd.", "NUMBER")]
NoiseSd = Annotated[float | None, model("--noise-sd", "Fix the noise sd.", "NUMBER")]

Level = Annotated[float, output("--level", "The credible level of intervals and bands.", "NUMBER", True)]
Plot = Annotated[Path | None, output("--plot", "Write a picture.", "OUT.png|svg|pdf")]
InvertY = Annotated[bool, output("--invert-y", "Draw larger y lower, as for magnitudes.")]
CURVE_FIGURES = ("bands", "both", "paper", "length", "slope")
FIGURES = (*CURVE_FIGURES, "parts", "local_length", "diagnostics")
Figure = Annotated[
    str,
    output(
        "--figure", "What --plot draws: bands, both (marks sure rises and falls), paper (no shading), length, slope, "
        "or (in fit) parts, local_length or diagnostics.", "KIND", True,
    ),
]  # fmt: skip
Report = Annotated[Path | None, output("--report", "Write a page to share, with a smoothness slider.", "OUT.html")]
Curves = Annotated[Path | None, output("--curves", "Write the rough and smooth curves.", "OUT.csv")]
Json = Annotated[bool, output("--json", "Print one JSON object in place of the summary.")]
BandsBy = Annotated[str | None, output("--bands-by", "length_scale or edf. The default suits the kernel.", "RULE")]
Band = Annotated[
    str | None,
    output(
        "--band",
        "Add a band to --curves and --json: pointwise, simultaneous, or (in fit) prediction, noise or length.",
        "KIND",
    ),
]
Derivative = Annotated[
    int, output("--derivative", "Make --band and --draws those of the slope (1) or its change (2).", "N")
]
Draws = Annotated[Path | None, output("--draws", "Write posterior draws of the curve.", "OUT.csv")]
Size = Annotated[int, output("--size", "How many draws.", "N", True)]
Seed = Annotated[int | None, output("--seed", "For draws and probabilities. The default is fixed.", "N")]

Prominence = Annotated[
    float | None, question("--prominence", "The smallest change that matters, in y's units.", "NUMBER")
]
Dip = Annotated[tuple[str, str] | None, question("--dip", "Is there a dip in this window?", "FROM TO")]
Peak = Annotated[tuple[str, str] | None, question("--peak", "Is there a peak in this window?", "FROM TO")]
Monotone = Annotated[bool, question("--monotone", "Does the curve only rise, or only fall?")]
OptimaCount = Annotated[bool, question("--optima-count", "How many peaks and troughs are there?")]
Slopes = Annotated[bool, question("--slopes", "Where does it surely rise or fall?")]
Highest = Annotated[bool, question("--highest", "Where is the curve highest, and how high?")]
Lowest = Annotated[bool, question("--lowest", "Where is it lowest, and how low?")]
Crossing = Annotated[float | None, question("--crossing", "Does it cross this y, and where first?", "NUMBER")]
Between = Annotated[
    tuple[str, str] | None,
    question("--between", "The window for --highest, --lowest, --crossing, --monotone and --optima-count.", "FROM TO"),
]
