"""How y is distributed about the curve: one class, in one file, for each family."""

from typing import Any

from smoothbands.base import InputError, check_choice, option
from smoothbands.model.families.base import Family
from smoothbands.model.families.binomial import Binomial
from smoothbands.model.families.gaussian import Gaussian
from smoothbands.model.families.poisson import Poisson
from smoothbands.model.families.student_t import StudentT

FAMILIES: dict[str, Family] = {family.name: family for family in (Gaussian(), StudentT(), Poisson(), Binomial())}
COLUMN_OPTIONS = tuple(dict.fromkeys(family.column for family in FAMILIES.values()))
ROW_OPTIONS = (*COLUMN_OPTIONS, "limit")  # all those that have a value for each row


def read_family(name: str, df: Any, columns: dict[str, Any]) -> tuple[Family, tuple[str, Any] | None]:
    """The family, and the one of `columns` that goes with it, if that was given."""
    family = FAMILIES[check_choice("family", name, FAMILIES)]
    for role, value in columns.items():
        if value is not None and role != family.column:
            suited = next(other for other in FAMILIES.values() if other.column == role)
            raise InputError(
                f"{option(role)} does not go with {option('family', name)}. "
                f"Leave it out, or use {option('family', suited.name)}."
            )
    given = columns.get(family.column)
    return family if df is None else family.with_df(df), None if given is None else (family.column, given)
