"""Further columns whose effects on y are linear. A column of text is a set of categories."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.wording import listed
from smoothbands.tables.columns import Column, column_names, is_missing, look_up, numeric_column
from smoothbands.tables.table import Table

MOST_TERMS = 100
_LEAST_SHARE = 1e-6  # of a term's sd, that the others must leave unexplained
_DEGREE, _SAMPLE = 12, 100_000  # of the first guess at the curve


@dataclass(frozen=True)
class Covariates:
    """`values` has a row for each term, with a mean of 0 and an sd of 1, and a column for each row of the data.

    A first guess at their effect, `removed` @ values, has been taken from y. So y's spread, its outliers and its events
    are those of the curve and the noise. The fit finds what that guess missed.
    """

    names: tuple[str, ...]
    centres: Floats
    scales: Floats
    removed: Floats
    values: Floats

    def only(self, rows: Any) -> Covariates:
        return replace(self, values=self.values[:, rows])

    def standardised(self, raw: Floats) -> Floats:
        return (raw - self.centres[:, None]) / self.scales[:, None]

    def are_distinct(self) -> bool:
        centred = self.values - self.values.mean(axis=1, keepdims=True)
        return bool(np.linalg.eigvalsh(centred @ centred.T)[0] > _LEAST_SHARE**2 * centred.shape[1])


def covariate_columns(given: Any, data: Any) -> dict[str, Column]:
    """One column of numbers for each term. A category has one for each of its levels but the first."""
    if isinstance(given, str) or (isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)):
        sources = named_covariates(np.atleast_1d(given).tolist(), data)
    elif isinstance(given, Mapping) or hasattr(given, "columns") or hasattr(given, "colnames"):
        sources = {str(name): look_up(name, "a covariate", given) for name in column_names(given)}
    elif np.ndim(given) == 1:
        sources = {str(getattr(given, "name", None) or "z"): given}
    elif np.ndim(given) == 2 and hasattr(given, "shape"):
        sources = {f"z{k + 1}": given[:, k] for k in range(given.shape[1])}
    else:
        raise InputError("covariates must be names of columns in data, a mapping from names to columns, or an array.")
    columns: dict[str, Column] = {}
    for name, source in sources.items():
        columns |= _terms(name, source)
        if len(columns) > MOST_TERMS:
            raise _too_many(name)
    return columns


def named_covariates(names: list[str], data: Any) -> dict[str, Any]:
    if len(set(names)) < len(names):
        raise InputError(f"The covariates {listed(names)} repeat one another. Give each once.")
    if isinstance(data, Table):
        return {data.find(name): data.numbers_or_text(name) for name in names}
    return {name: look_up(name, "a covariate", data) for name in names}


def is_category(source: Any) -> bool:
    """As pandas marks one."""
    return str(getattr(source, "dtype", "")) == "category"


def _terms(name: str, source: Any) -> dict[str, Column]:
    if not is_category(source):
        try:
            return {name: replace(numeric_column(source, f"the covariate {name!r}"), name=name)}
        except InputError:
            if np.asarray(source).dtype.kind not in "OUST":
                raise
    cells = [None if is_missing(cell) or cell == "" else str(cell) for cell in np.ma.asarray(source, object).tolist()]
    levels = sorted(set(cells) - {None})  # type: ignore[type-var]
    if hasattr(source, "cat") and hasattr(source.cat, "categories"):
        levels = [str(level) for level in source.cat.categories if str(level) in levels]
    elif len(words := [level for level in levels if not _is_number(level)]) == 1 and (
        len(levels) > 10 or cells.count(words[0]) == 1
    ):
        raise InputError(f"The covariate {name!r} holds numbers and {words[0]!r}. Correct that, or mark it as missing.")
    if len(levels) > MOST_TERMS + 1:
        raise _too_many(name)
    if len(levels) < 2:
        raise InputError(
            f"The covariate {name!r} has {'one value' if levels else 'only missing values'}. Leave it out."
        )
    places = {level: k for k, level in enumerate(levels)}
    codes = np.array([places.get(cell, np.nan) for cell in cells], float)
    terms = {f"{name}[{level}]": np.where(np.isnan(codes), np.nan, codes == k) for level, k in places.items() if k}
    return {term: Column(name, values) for term, values in terms.items()}


def adjusted(names: list[str], raw: Floats, x: Floats, y: Floats, additive: bool) -> tuple[Covariates, Floats]:
    """The covariates of these complete rows, and y less the first guess at their effect if that is `additive`."""
    if len(x) < len(names) + 4:
        raise InputError(f"{len(names)} covariate terms need more than {len(x)} complete rows. Use fewer of them.")
    if len(flat := np.flatnonzero(np.ptp(raw, axis=1) == 0)):
        raise InputError(f"The covariate {names[flat[0]]!r} is the same in every complete row. Leave it out.")
    centres, scales = raw.mean(axis=1), raw.std(axis=1)
    values = (raw - centres[:, None]) / scales[:, None]
    _check_distinct(["x", *names], np.vstack([(x - x.mean()) / x.std(), values]))
    removed: Any = np.zeros(len(names))
    if additive:
        gram = np.zeros((len(names) + _DEGREE + 1,) * 2)
        sums = np.zeros(len(names) + _DEGREE + 1)
        for start in range(0, len(x), _SAMPLE):
            part = slice(start, start + _SAMPLE)
            design = np.vstack([values[:, part], np.polynomial.chebyshev.chebvander(2 * x[part] - 1, _DEGREE).T])
            gram, sums = gram + design @ design.T, sums + design @ (y[part] - y.mean())
        ridge = np.append(np.zeros(len(names)), 1e-3 * np.arange(_DEGREE + 1.0) ** 4)
        removed = np.linalg.solve(gram + np.diag(ridge), sums)[: len(names)]
    return Covariates(tuple(names), centres, scales, removed, values), y - removed @ values


def _check_distinct(names: list[str], values: Floats) -> None:
    sizes, vectors = np.linalg.eigh(values @ values.T / values.shape[1])
    if sizes[0] < _LEAST_SHARE**2:
        alike = [repr(name) for name, weight in zip(names, vectors[:, 0], strict=True) if abs(weight) > 1e-3]
        raise InputError(
            f"{listed(alike)} are collinear: each is a straight-line function of the rest, so their effects cannot be "
            "told apart. Leave out one of those covariates."
        )


def _is_number(text: Any) -> bool:
    return text.lstrip("+-").replace(".", "", 1).isdigit()


def _too_many(name: str) -> InputError:
    return InputError(f"With {name!r} the covariates have over {MOST_TERMS} terms, the limit. Merge some categories.")
