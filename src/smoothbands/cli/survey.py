"""`smoothbands survey`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from smoothbands.cli import options as o
from smoothbands.cli.console import Progress, run, say

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Files or folders. With --by, one long table or a Parquet data set. Without, a file for each object.",
    ),
]
Out = Annotated[Path, o.output("--out", "Write one row of features for each curve.", "OUT.csv|parquet")]
ContactSheet = Annotated[Path | None, o.output("--contact-sheet", "Draw the first 24 curves.", "OUT.png|svg|pdf")]
Jobs = Annotated[int, o.running("--jobs", "How many local processes. Default: one for each core.", "N")]
Scheduler = Annotated[str | None, o.running("--scheduler", "Use the Dask cluster at this address.", "ADDRESS")]
Restart = Annotated[bool, o.running("--restart", "Discard an interrupted run, which would otherwise be resumed.")]

_MOST_NOTES = 10
_FREE_TO_CHANGE = ("files", "out", "contact_sheet", "invert_y", "jobs", "scheduler", "restart", "notes")


def command(
    files: Files,
    out: Out,
    by: o.By = None,
    x: o.X = None,
    y: o.Y = None,
    yerr: o.Yerr = None,
    exposure: o.Exposure = None,
    trials: o.Trials = None,
    limit: o.Limit = None,
    contact_sheet: ContactSheet = None,
    invert_y: o.InvertY = False,
    level: o.Level = 0.95,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    restart: Restart = False,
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
    """Fit many curves, and write one row of shape features for each. Run it again to resume after an interruption.

    `smoothbands survey lightcurves.parquet --by id --x mjd --y mag --out features.csv`
    """
    run(_work, dict(locals()))


def _work(given: dict[str, Any], progress: Progress) -> str:
    import tempfile
    from dataclasses import replace
    from itertools import islice

    from smoothbands.base import InputError
    from smoothbands.cli import outputs, translation
    from smoothbands.surveys import files, workers
    from smoothbands.surveys.features import NOTES, Recipe
    from smoothbands.surveys.frames import check_keys
    from smoothbands.surveys.journal import Journal

    out, paths = given["out"], files.list_files(given["files"])
    translation.check_files(paths, given)
    if any(out.resolve().is_relative_to(path.resolve()) for path in given["files"]):
        raise InputError("--out is inside the input folder, where a later run would read it. Choose a path outside.")
    progress.stage("Reading")
    with tempfile.TemporaryDirectory() as scratch:
        source = _source(given, paths, Path(scratch))
        recipe = Recipe(translation.model_options(given), tuple(source.columns), given["level"], source.dated)
        check_keys(list(source.keys), recipe)
        options = {name: value for name, value in given.items() if name not in _FREE_TO_CHANGE}
        journal = Journal(out, paths, options, given["restart"])
        if journal.plain:
            plain = {"model": "plain", "family": given["family"] or "gaussian"}
            recipe = replace(recipe, options=recipe.options | plain, brief=True)
        if given["contact_sheet"]:
            fits = outputs.fit_each(
                islice(source.groups, outputs.MOST_PANELS), lambda group: recipe.fit(group, source.columns)
            )
            outputs.save_panels(given["contact_sheet"], fits, given | {"figure": "bands", "bands_by": None}, False)

        progress.stop()
        if journal.done:
            say(f"Resuming after {journal.done:,} of {source.count:,} curves.", error=True)
        noted, groups = 0, islice(source.groups, journal.done, None)
        if given["scheduler"]:
            results = workers.run_on_cluster(recipe, groups, given["scheduler"])
        else:
            results = workers.run_locally(recipe, groups, given["jobs"])
        for batch in workers.with_progress(results, source.count, journal.done):
            for key, row in batch:
                for note in row.pop(NOTES, ()):
                    noted += 1
                    if noted <= _MOST_NOTES:
                        say(f"Note: {outputs.title_of(key)}: {note}", error=True)
            journal.add(batch)
    if noted > _MOST_NOTES:
        say(f"Note: there were {noted - _MOST_NOTES:,} more such notes. `smoothbands fit` shows a file's.", error=True)
    count, failures = journal.finish(out, source.keys, recipe.schema, None if given["by"] else paths)
    failed = f" {failures:,} could not be fitted: see the error column." if failures else ""
    return f"Wrote {count:,} curves to {out}.{failed}\nColumns: {translation.described(source.columns)}."


def _source(given: dict[str, Any], paths: list[Path], scratch: Path) -> Any:
    from functools import partial

    from smoothbands.base import InputError
    from smoothbands.cli import translation
    from smoothbands.surveys import files
    from smoothbands.tables.reading import read_table

    reading = translation.reading_options(given)
    if not given["by"]:
        if len(paths) == 1 and given["files"][0].is_file():
            raise InputError("Give --by, the column that tells this table's curves apart, or a file for each object.")
        return files.file_per_object(
            paths, reading, given, partial(translation.choose_columns, given=given, roles=("x", "y"))
        )
    table = read_table(paths if len(paths) > 1 or given["files"][0].is_dir() else paths[0], **reading)
    by = [table.find(name) for name in given["by"]]
    return files.long_table(table, by, translation.choose_columns(table, given, ("x", "y"), by), scratch)
