"""Features for every group of a data frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import narwhals as nw
import numpy as np

from smoothbands.base import InputError, Integers
from smoothbands.data.covariates import is_category, named_covariates
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.model.families import ROW_OPTIONS
from smoothbands.surveys.features import Group, Recipe, Row
from smoothbands.surveys.workers import run_locally, with_progress
from smoothbands.tables.clock import Clock
from smoothbands.tables.columns import check_names, is_missing, numeric_column, read_column
from smoothbands.tables.groups import ROWS, TableGroups
from smoothbands.tables.table import Table


def fit_groups(
    x: str,
    y: str,
    *,
    data: Any,
    by: str | Sequence[str],
    level: float = 0.95,
    n_jobs: int = 1,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Fit each group of rows, and describe the shape of each curve in one row of features.

    Parameters
    ----------
    x, y : str
        Names of columns in `data`.
    data : data frame or mapping
        With a Dask data frame the result is lazy, and the rows stay on the workers.
    by : str or list of str
        The columns that identify a group. Rows with a missing key form a group too.
    n_jobs : int
        The number of local processes, or -1 for one on each core.
    progress : bool, optional
        Whether to show a bar. By default, only on a terminal or in a notebook.
    **options
        Any of those of `fit`. `yerr`, `exposure`, `trials` and `limit` are names of columns, or numbers,
        and `covariates` are names.

    Returns
    -------
    data frame
        Of the same kind as `data`, or a dict of columns for a mapping, sorted by group. A group that cannot be fitted
        has its reason in `error`, which is otherwise null.
    """
    keys = [by] if isinstance(by, str) else list(by)
    named = {"x": x, "y": y} | {name: options.pop(name) for name in ROW_OPTIONS if isinstance(options.get(name), str)}
    are_names = keys and all(isinstance(name, str) for name in (x, y, *keys))
    if not are_names or any(np.ndim(options.get(name, 0)) for name in ROW_OPTIONS):
        raise InputError("x, y, by and any yerr, exposure or trials must be the names of columns in data.")
    recipe = Recipe(options, tuple(named), level)
    check_keys(keys, recipe)
    terms = np.atleast_1d(options.get("covariates") or []).tolist()
    if not isinstance(data, Table):
        check_names([*keys, *named.values(), *terms], data)
    if type(data).__module__.partition(".")[0] in ("dask", "dask_expr"):
        whole_groups = data[list(dict.fromkeys([*keys, *named.values(), *terms]))].shuffle(on=keys)
        arguments: dict[str, Any] = {"named": named, "keys": keys, "recipe": recipe, "n_jobs": 1, "progress": False}
        return whole_groups.map_partitions(_fit_frame, **arguments, meta=_fit_frame(whole_groups._meta, **arguments))
    return _fit_frame(data, named, keys, recipe, n_jobs, progress)


def check_keys(keys: list[str], recipe: Recipe) -> None:
    for key in keys:
        if key.lower() in recipe.schema or keys.count(key) > 1:
            raise InputError(f"The group column {key!r} would appear twice in the result. Rename it, or give it once.")


def _fit_frame(
    data: Any, named: dict[str, str], keys: list[str], recipe: Recipe, n_jobs: int, progress: bool | None
) -> Any:
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        labels = [frame[key].to_list() for key in keys]
    else:
        frame = {key: data.labels(key) if isinstance(data, Table) else np.asanyarray(data[key]) for key in keys}
        labels = [column.tolist() for column in frame.values()]
    members = _group_rows(labels)
    if isinstance(data, Table):
        groups, clock = _groups_of_file(data, named, keys, members)
    else:
        groups, clock = _groups_of_columns(data, named, recipe, members, labels)
    recipe = replace(recipe, dated=clock is not None and clock.has_dates)
    sources = named_covariates(np.atleast_1d(recipe.options.get("covariates") or []).tolist(), data)
    # A NumPy array would turn categories that are numbers into a straight line.
    terms = {name: source.array if is_category(source) else np.asarray(source) for name, source in sources.items()}
    if terms:
        groups = (
            group | {"covariates": {name: term[group.get(ROWS, rows)] for name, term in terms.items()}}
            for group, rows in zip(groups, members, strict=True)
        )
    batches = run_locally(recipe, ((None, group) for group in groups), n_jobs)
    rows = [row for batch in with_progress(batches, len(members), 0, progress) for _, row in batch]
    firsts = [int(group[0]) for group in members]
    if isinstance(frame, nw.DataFrame):
        return _as_frame(frame.select(keys)[firsts], rows, recipe, clock).to_native()
    result = {key: column[firsts] for key, column in frame.items()}
    result |= {name: _as_array(rows, name, kind, clock) for name, kind in recipe.schema.items()}
    return type(data)(result) if hasattr(type(data), "colnames") else result


def _groups_of_columns(
    data: Any, named: dict[str, str], recipe: Recipe, members: list[Integers], labels: list[list[Any]]
) -> tuple[Iterator[Group], Clock | None]:
    x, sources = read_column(named["x"], "x", data), dict[str, Any](named)
    if recipe.options.get("family") in (None, "binomial"):
        sources["y"] = as_yes_or_no(named["y"], data) or named["y"]
    columns = {role: numeric_column(source, role, data).values for role, source in sources.items() if role != "x"}
    if {*map(len, columns.values()), *map(len, labels)} != {len(x.values)}:
        raise InputError("The columns of data differ in length. Give each one value for every row.")
    columns["x"] = x.values if x.times is None else x.times
    return ({role: column[rows] for role, column in columns.items()} for rows in members), x.clock


def _groups_of_file(
    table: Table, named: dict[str, str], keys: list[str], members: list[Integers]
) -> tuple[Iterator[Group], Clock | None]:
    """Each is read as the command would read it: fill values, stray cells and midnights are its own."""
    columns = {role: table.find(name) for role, name in named.items()}
    by_first_row = {group[ROWS].min(): group for _, group in TableGroups(table, keys, columns)}
    times = (group["x"] for group in by_first_row.values() if group["x"].dtype.kind in "mM")
    return (by_first_row[rows[0]] for rows in members), next((Clock.of(x, None, False) for x in times), None)


def _group_rows(labels: list[list[Any]]) -> list[Integers]:
    codes: dict[tuple[Any, ...], int] = {}
    raw = np.fromiter((codes.setdefault(key, len(codes)) for key in zip(*labels, strict=True)), np.int64)

    def rank(key: tuple[Any, ...]) -> tuple[Any, ...]:
        """Missing values last, and numbers apart from text."""
        return tuple((2, 0) if is_missing(part) else (isinstance(part, str), part) for part in key)

    ranks = list(map(rank, codes))
    places = {key: place for place, key in enumerate(sorted(set(ranks)))}
    groups = np.array([places[key] for key in ranks], np.int64)[raw]
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups)))[:-1]


def _as_array(rows: list[Row], name: str, kind: type, clock: Any) -> Any:
    values = [row[name] for row in rows]
    if kind is str:
        return np.array(values, object)
    if kind is datetime:
        return np.array(values, "M8[us]")
    numbers = np.array(values, float)
    if clock is not None and kind is float and name.startswith(("length_scale", "period", "correlation_length")):
        return np.where(
            np.isnan(numbers), np.timedelta64("NaT", "us"), clock.durations(np.nan_to_num(numbers)).astype("m8[us]")
        )
    return numbers.astype(int) if kind is int and None not in values else numbers


def _as_frame(keys: Any, rows: list[Row], recipe: Recipe, clock: Any) -> Any:
    backend, columns = keys.implementation, []
    for name, kind in recipe.schema.items():
        values = _as_array(rows, name, kind, clock)
        if backend.is_pandas_like():  # Its plain integers and text cannot hold a null.
            pandas = nw.get_native_namespace(keys)
            native = pandas.Series(values, name=name, dtype={int: "Int64", str: "string"}.get(kind))
            columns.append(nw.from_native(native, series_only=True))
        elif values.dtype.kind in "mM":
            time = (nw.Duration if values.dtype.kind == "m" else nw.Datetime)("us")
            columns.append(nw.new_series(name, values.tolist(), time, backend=backend))
        else:
            dtype = {int: nw.Int64, float: nw.Float64, str: nw.String}[kind]()
            columns.append(nw.new_series(name, [row[name] for row in rows], dtype, backend=backend))
    return nw.maybe_reset_index(keys).with_columns(*columns)
