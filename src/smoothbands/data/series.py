"""The caller's rows, checked, cleared of missing values and put in order."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, InputError, Integers
from smoothbands.compiled.threads import filled, in_parts
from smoothbands.data.axis import Axis, in_unit
from smoothbands.data.covariates import Covariates, adjusted, covariate_columns
from smoothbands.data.options import check_cycle
from smoothbands.data.ordering import gather, median, order_ties, sort_order
from smoothbands.tables.columns import Column, column_names, describe, look_up, numeric_column, read_column

MOST_ROWS = 100_000_000
_DWARFS = 10.0
_SAMPLE, _FEWEST_STEPS = 200_000, 6
_MAGNITUDES = (1e-140, 1e140)  # squares, summed over the most rows, stay within a double


class Placed(NamedTuple):
    """Rows whose x is known, so that they can be predicted even if they are not fitted."""

    rows: Integers
    x: Floats
    covariates: Floats  # standardised; it has no rows if there are none

    def joined(self, other: Placed | None) -> Placed:
        return self if other is None else Placed._make(map(np.hstack, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Series:
    """Rows in order of x, and of y where x is tied."""

    axis: Axis
    y_label: str
    x: Floats  # on [0, 1]
    y: Floats
    extra: Floats | None  # each row's error, exposure or number of trials
    rows: Integers  # each row's index in the caller's data
    starts: Integers | None  # the first row of each distinct x; None if there are no ties
    missing: int = 0
    repeats: int = 0
    y_unit: Any = None
    extra_name: str = ""
    sides: Floats | None = None  # if any row is a limit: 0 if measured, -1 if the value is below y, 1 if above
    covariates: Covariates | None = None
    dropped: Placed | None = None

    @property
    def n(self) -> int:
        return len(self.x)

    @cached_property
    def distinct_x(self) -> Floats:
        return self.x if self.starts is None else self.x[self.starts]

    @cached_property
    def smallest_gap(self) -> float:
        return float(np.diff(self.distinct_x).min())

    @cached_property
    def median_gap(self) -> float:
        return median(np.diff(self.distinct_x))

    @cached_property
    def regular_step(self) -> float | None:
        """The gap, if most are the same, as those between months nearly are; or if all are multiples of one."""
        gaps = np.diff(self.distinct_x[:10_000])
        if np.mean(np.abs(gaps / self.median_gap - 1) < 0.12) > 0.7:
            return self.median_gap
        steps = gaps / gaps.min()
        return float(gaps.min()) if np.all(np.abs(steps - steps.round()) < 0.02) else None

    @cached_property
    def relative_gaps(self) -> Floats:
        """A few values that stand for the gaps over the local mean gap. They are all 1 if x is even."""
        runs = np.resize(np.diff(self.distinct_x[max(len(self.distinct_x) // 2 - 2048, 0) :][:4097]), (64, 64))
        return np.sort((runs / runs.mean(axis=1, keepdims=True)).ravel()).reshape(4, -1).mean(axis=1)

    @cached_property
    def sd(self) -> float:
        return _sd(self.y.__getitem__, self.n)

    @cached_property
    def median(self) -> float:
        return median(self.y)

    @cached_property
    def roughness(self) -> float:
        """sd(abs(diff(y))), averaged over ties in ascending and in descending y, or sd(y) where that is rounding."""
        y = self.y
        spread = _sd(lambda part: np.abs(y[1:][part] - y[part]), self.n - 1)
        if self.starts is not None:
            steps, lowest, highest = np.abs(np.diff(y)), y[self.starts], y[np.append(self.starts[1:], self.n) - 1]
            steps[self.starts[1:] - 1] = np.abs(highest[1:] - lowest[:-1])
            spread = (spread + _sd(steps.__getitem__, self.n - 1)) / 2
        return spread if spread >= 1e-8 * self.sd else self.sd

    @cached_property
    def resolution(self) -> float:
        """The step to which y was rounded, if that is coarser than its usual change from row to row; else 0."""
        skipped = max(self.n - _SAMPLE, 0) // 2
        changes = np.abs(np.diff(self.y[skipped : self.n - skipped]))
        steps = changes[changes > 0]
        if not _FEWEST_STEPS <= len(steps) <= len(changes) / 2:
            return 0.0
        return float(steps.min()) if median(steps) < 1.01 * steps.min() else 0.0

    @cached_property
    def varying(self) -> NDArray[np.bool_]:
        """The rows whose y differs from a neighbour's. The others say nothing of the size of the noise."""
        changes = self.y[1:] != self.y[:-1]
        return np.append(changes, False) | np.append(False, changes)

    @cached_property
    def informative(self) -> Series:
        """Without the rows whose stated errors dwarf both the usual ones and the spread of y. They say nothing."""
        if self.extra is None or self.extra.max() <= (usual := _DWARFS * median(self.extra)):
            return self
        kept = self.extra <= max(usual, _DWARFS * float(self.y[self.extra <= usual].std()))
        return self if kept.all() or kept.sum() < 3 or not np.ptp(self.y[kept]) else self.only(kept)

    def sum_ties(self, values: Any) -> Floats:
        """Sum a value for each row into one for each distinct x."""
        return values if self.starts is None else np.add.reduceat(values, self.starts)

    def repeat_ties(self, values: Floats) -> Floats:
        """Repeat a value for each distinct x for each of its rows."""
        return values if self.starts is None else np.repeat(values, np.diff(self.starts, append=self.n), axis=0)

    def middle_of_ties(self, values: Floats) -> Floats:
        """The median at each distinct x, of values that rise with y."""
        if self.starts is None:
            return values
        ends = np.append(self.starts[1:], self.n) - 1
        return (values[(self.starts + ends) // 2] + values[(self.starts + ends + 1) // 2]) / 2

    def ends_of_ties(self, rows: Integers) -> tuple[Integers, Integers]:
        """For each of these rows, the first that shares its x, and the one after the last."""
        if self.starts is None:
            return rows, rows + 1
        return self.x.searchsorted(self.x[rows]), self.x.searchsorted(self.x[rows], side="right")

    @property
    def placed(self) -> Placed:
        """Every row whose x is known, fitted or not."""
        return Placed(self.rows, self.x, self.terms).joined(self.dropped)

    def in_callers_order(self, values: Floats) -> Floats:
        """A value for each row, with NaN for those that were dropped."""
        result = np.full(self.n + self.missing + self.repeats, np.nan)
        result[self.rows] = values
        return result

    def only(self, rows: Any) -> Series:
        """These rows alone, on the same axis."""
        x, extra = self.x[rows], None if self.extra is None else self.extra[rows]
        sides = None if self.sides is None else self.sides[rows]
        return replace(
            self, x=x, y=self.y[rows], extra=extra, sides=sides, rows=self.rows[rows], starts=starts_of_ties(x),
            covariates=self.covariates and self.covariates.only(rows),
        )  # fmt: skip

    @cached_property
    def for_solver(self) -> Series:
        """Tied rows are pooled, unless their covariates keep them apart."""
        return self if self.covariates is None else replace(self, starts=None)

    @property
    def terms(self) -> Floats:
        """The covariates' values."""
        return np.empty((0, self.n)) if self.covariates is None else self.covariates.values

    def totalled(self, bins: int) -> Series:
        """y and its sizes, added up in about so many bins: half by x and half by rank."""
        x, sizes = self.distinct_x, np.ones(self.n) if self.extra is None else self.extra
        firsts = np.unique((np.linspace(0, 1, len(x)) + x).searchsorted(np.linspace(0, 2, bins + 1)[:-1]))
        starts = self.x.searchsorted(x if len(x) <= bins else x[firsts[firsts < len(x)]])
        y, totals, moments = (np.add.reduceat(values, starts) for values in (self.y, sizes, sizes * self.x))
        return replace(self, x=moments / totals, y=y, extra=totals, rows=self.rows[starts], starts=None)

    def middle(self, count: int) -> Series:
        """The rows at about so many distinct x in the middle of the record, on an axis of their own."""
        skipped = (len(self.distinct_x) - count) // 2
        low, high = self.distinct_x[[skipped, -1 - skipped]]
        rows = self.only(slice(self.x.searchsorted(low), self.x.searchsorted(high, side="right")))
        axis = replace(self.axis, start=self.axis.values(low), span=self.axis.span * (high - low), cyclic=False)
        return replace(rows, axis=axis, x=(rows.x - low) / (high - low))

    def without_exact_repeats(self) -> Series:
        """If every tie agrees in y, keep one row of each: they would otherwise prove that there is no noise."""
        if self.starts is None or self.sides is not None or np.any(self.y != self.repeat_ties(self.y[self.starts])):
            return self
        keep, gone = self.starts, np.delete(np.arange(self.n), self.starts)
        dropped = Placed(self.rows[gone], self.x[gone], self.terms[:, gone])
        return replace(
            self.only(keep), repeats=len(gone), dropped=dropped.joined(self.dropped),
            extra=None if self.extra is None else np.minimum.reduceat(self.extra, keep),
        )  # fmt: skip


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
        columns[extra[0]] = extra_column(*extra, data, columns["y"])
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
    unordered, found = filled(lambda part: _placed(axis, values[0][part]), len(values[0])), None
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


def starts_of_ties(x: Floats) -> Integers | None:
    new = x[1:] != x[:-1]
    return None if new.all() else np.flatnonzero(np.append(True, new))


def _as_cycle(axis: Axis, cyclic: Any) -> Axis:
    low, high = axis.numbers(check_cycle(cyclic), "cyclic")
    if not -math.inf < low < high < math.inf:
        raise InputError(f"cyclic is {cyclic!r}. Give a start that is before the end, as in cyclic=(0, 24).")
    return replace(axis, start=low, span=high - low, cyclic=True)


def _placed(axis: Axis, x: Floats) -> Floats:
    """On a cycle, rounding would part rows that are a whole number of cycles apart."""
    return np.round(axis.unit_interval(x) % 1, 10) % 1 if axis.cyclic else axis.unit_interval(x)


def extra_column(role: str, source: Any, data: Any, like: Column) -> Column:
    if like.unit is not None:
        source = in_unit(source, like.unit, role)
    if not isinstance(source, str) and np.ndim(source) == 0:
        source = np.full(len(like.values), source)
    column = numeric_column(source, role, data)
    if like.unit is not None and column.unit is not None and column.unit != like.unit:
        return replace(column, values=column.values * column.unit.to(like.unit))
    return column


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


def _sd(values: Callable[[slice], Floats], count: int) -> float:
    """Of the values that a function gives for each stretch of `count` places."""

    def moments(part: slice) -> tuple[float, ...]:
        mean = (these := values(part)).sum() / len(these)
        these = these - mean
        return len(these), mean, np.einsum("i,i", these, these)

    parts = in_parts(moments, count)
    centre = sum(size * mean for size, mean, _ in parts) / count
    return math.sqrt(sum(squares + size * (mean - centre) ** 2 for size, mean, squares in parts) / (count - 1))


def _too_few_x(distinct: int, column: Column, data: Any) -> InputError:
    others = "" if data is None else f": {', '.join(map(str, column_names(data)))}"
    return InputError(
        f"A curve needs at least 3 distinct values of {describe(column.name, 'x')} in complete rows, and there "
        f"{'is' if distinct == 1 else 'are'} {distinct}. Add data, or check the choice of columns{others}."
    )


def _too_many_rows() -> InputError:
    return InputError(f"There are more than {MOST_ROWS:,} rows, which is the limit. Fit a part, or average in bins.")
