"""The caller's rows, checked, cleared of missing values and put in order."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, Integers
from smoothbands.compiled.threads import filled
from smoothbands.data.axis import Axis, in_unit
from smoothbands.data.covariates import Covariates, adjusted, covariate_columns
from smoothbands.data.options import check_cycle
from smoothbands.data.ordering import gather, median, order_ties, sort_order
from smoothbands.data.series import Placed, Series, starts_of_ties
from smoothbands.tables.columns import Column, column_names, describe, look_up, numeric_column, read_column

MOST_ROWS = 100_000_000
_MAGNITUDES = (1e-140, 1e140)  # squares, summed over the most rows, stay within a double


def read_series(
    x: Any, y: Any, data: Any = None, extra: tuple[str, Any] | None = None, cyclic: Any = None, limit: Any = None,
    covariates: Any = None, additive: bool = True,
) -> Series:  # fmt: skip
    """`extra` is an option's name with its value, which is a column or one number for all rows.

    The covariates' effects are `additive` unless they act through a link.
    """
    if max(getattr(source, "size", 0) if isinstance(source, np.ndarray) else 0 for source in (x, y)) > MOST_ROWS:
        raise _too_many_rows()
    columns = {"x": read_column(x, "x", data), "y": numeric_column(y, "y", data)}
    if extra is not None:
        unit = columns["y"].unit if extra[0] == "yerr" else None
        columns[extra[0]] = extra_column(*extra, data, unit, len(columns["y"].values))
    if limit is not None:
        if np.asarray(look_up(limit, "limit", data) if isinstance(limit, str) else limit).dtype == bool:
            raise InputError(
                "limit is True or False, which does not say on which side the value lies. Give -1 where it is below y, "
                "as in -1 * mask, and 1 where it is above."
            )
        columns["limit"] = numeric_column(limit, "limit", data)
        if "yerr" in columns:
            columns["yerr"] = _with_errors_for_limits(columns["yerr"], columns["limit"].values)
    terms = {} if covariates is None else covariate_columns(covariates, data)
    rows, values = complete_rows(columns | {f"the covariate {name!r}": column for name, column in terms.items()})
    axis = axis_of(columns["x"], values[0], data)
    axis = axis if cyclic is None else _as_cycle(axis, cyclic)
    unordered = filled(lambda part: _placed(axis, values[0][part]), len(values[0]))
    found = None
    if terms:
        found, values[1] = adjusted(list(terms), np.array(values[len(columns) :]), unordered, values[1], additive)
    order, scaled = sort_order(unordered)
    starts = starts_of_ties(scaled)
    if (distinct := len(scaled if starts is None else starts)) < 3:
        raise _too_few_x(distinct, columns["x"], data)
    if starts is not None:
        order_ties(order, scaled[1:] != scaled[:-1], values[1:])
    y_values, *others = (gather(column, order) for column in values[1 : len(columns)])
    return Series(
        axis, columns["y"].label, scaled, y_values, others[0] if extra else None,
        order if rows is None else rows[order], starts, missing=len(columns["x"].values) - len(order),
        y_unit=columns["y"].unit, extra_name=columns[extra[0]].name if extra else "",
        extra_unit=extra and columns[extra[0]].unit,
        sides=others[-1] if limit is not None and others[-1].any() else None, covariates=found and found.only(order),
        dropped=None if rows is None else _dropped(axis, columns["x"].values, rows, found, terms),
    )  # fmt: skip


def _dropped(axis: Axis, x: Floats, kept: Integers, found: Covariates | None, terms: dict[str, Column]) -> Placed:
    rows = np.setdiff1d(np.flatnonzero(~np.isnan(x)), kept, assume_unique=True)
    raw = np.array([column.values[rows] for column in terms.values()]).reshape(len(terms), len(rows))
    return Placed(rows, _placed(axis, x[rows]), raw if found is None else found.standardised(raw))


def _with_errors_for_limits(errors: Column, sides: Floats) -> Column:
    """A limit seldom has a stated error, and must not be dropped for that. It gets the usual one."""
    if len(sides) != len(errors.values) or not (stated := errors.values > 0).any():
        return errors
    return replace(errors, values=np.where(~stated & (sides != 0), median(errors.values[stated]), errors.values))


def _as_cycle(axis: Axis, cyclic: Any) -> Axis:
    low, high = axis.numbers(check_cycle(cyclic), "cyclic")
    if not -math.inf < low < high < math.inf:
        raise InputError(f"cyclic is {cyclic!r}. Give a start that is before the end, as in cyclic=(0, 24).")
    return replace(axis, start=low, span=high - low, cyclic=True)


def _placed(axis: Axis, x: Floats) -> Floats:
    """On a cycle, rounding would part rows that are a whole number of cycles apart."""
    return np.round(axis.unit_interval(x) % 1, 10) % 1 if axis.cyclic else axis.unit_interval(x)


def extra_column(role: str, source: Any, data: Any, unit: Any, rows: int) -> Column:
    """One number serves for all `rows`. A quantity is converted to this `unit`, if there is one."""
    if not isinstance(source, str):
        source = source if unit is None else in_unit(source, unit, role)
        source = np.full_like(source, source, shape=rows) if np.ndim(source) == 0 else source
    column = numeric_column(source, role, data)
    if unit is not None and column.unit is not None:
        column = replace(column, values=in_unit(column.values * column.unit, unit, role))
    return column if unit is None else replace(column, unit=unit)


def complete_rows(columns: dict[str, Column]) -> tuple[Integers | None, list[Floats]]:
    """The rows with no missing value (None if that is all of them), and their values."""
    lengths = {role: len(column.values) for role, column in columns.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{role} has {length:,}" for role, length in lengths.items())
        raise InputError(f"The columns differ in length: {counts}. Give each one value for every row.")
    if max(lengths.values()) > MOST_ROWS:
        raise _too_many_rows()
    values = [column.values for column in columns.values()]
    if all(np.isfinite(column).all() for column in values):
        return None, values
    for role, column in columns.items():
        if len(infinite := np.flatnonzero(np.isinf(column.values))):
            raise InputError(
                f"{describe(column.name, role)} is infinite in row {infinite[0] + 1}. "
                "Correct it, or mark it as missing with NaN."
            )
        if np.isnan(column.values).all():
            raise InputError(f"Every value of {describe(column.name, role)} is missing. Choose another column.")
    rows = np.flatnonzero(~np.isnan(values).any(axis=0))
    return rows, [column[rows] for column in values]


def too_few(x: Floats) -> bool:
    """Whether there are fewer than the three distinct values that any fit needs."""
    return len(x) < 3 or not ((x > x.min()) & (x < x.max())).any()


def axis_of(column: Column, values: Floats, data: Any = None) -> Axis:
    if not len(values) or (start := float(values.min())) == (end := float(values.max())):
        raise _too_few_x(min(len(values), 1), column, data)
    check_magnitude(end - start, "x")
    return Axis(column.label, start, end - start, column.clock, column.unit)


def check_magnitude(spread: float, role: str) -> None:
    if not _MAGNITUDES[0] < spread < _MAGNITUDES[1]:
        raise InputError(f"{role} ranges over {spread:.3g}, which is too extreme to square. Change its units.")


def check_varies(series: Series) -> None:
    low, high = float(series.y.min()), float(series.y.max())
    if low == high:
        raise InputError(f"y is {low + 0:g} in every row, so there is nothing to smooth. Check the choice of column.")
    check_magnitude(high - low, "y")


def _too_few_x(distinct: int, column: Column, data: Any) -> InputError:
    others = "" if data is None else f": {', '.join(map(str, column_names(data)))}"
    return InputError(
        f"A curve needs at least 3 distinct values of {describe(column.name, 'x')} in complete rows, and there "
        f"{'is' if distinct == 1 else 'are'} {distinct}. Add data, or check the choice of columns{others}."
    )


def _too_many_rows() -> InputError:
    return InputError(f"There are more than {MOST_ROWS:,} rows, which is the limit. Fit a part, or average in bins.")
