"""Cells such as <12.8, and which way they point."""

import re
from typing import Any

from smoothbands.base import InputError, option
from smoothbands.tables.cells import Reading, Spelling, interpret

READINGS = ("literal", "magnitudes")
_MAGNITUDE = re.compile(r"(?i)(?<![a-z])[ubvrigzjhk]?mag(s|nitudes?|psf)?(?![a-z])")


def read_limits(query: Any, source: str, name: str, spelling: Spelling) -> tuple[Reading, Reading]:
    """The numbers in a column that holds limits, and each one's side. `query` is as for `interpret`."""
    values = interpret(query, f"ltrim({source}, ' <>=≤≥')", spelling._replace(date_format=None))
    numbers = values.nearest()[0] if values.nearest else values  # The caller deals with any stray cells.
    if numbers.kind != "number":
        raise InputError(f"The column {name!r} {values.problem or 'holds dates, which cannot be limits.'}")
    first, number, how = f"left(trim({source}), 1)", numbers.expression, spelling.limits
    side = f"(CASE WHEN {first} IN ('<', '≤') THEN -1 WHEN {first} IN ('>', '≥') THEN 1 ELSE 0 END)::DOUBLE"
    if how is None and _MAGNITUDE.search(name):
        how = "magnitudes"
    elif how is None:
        # A detection limit lies towards the end of the measurements that it points to.
        (usual,) = query(f"coalesce(median({number}), 0)", f"{side} = 0")
        beyond, example = query(f"median({side} * ({number} - ({usual!r}))), min({source})", f"{side} <> 0")
        if not (beyond or 0) > 0 or name.startswith("column "):
            raise InputError(
                f"The column {name!r} has limits such as {example!r}, and in magnitudes '<' means fainter, which is a "
                f"larger number. Say which is meant, with {option('limits', 'literal')} or "
                f"{option('limits', 'magnitudes')}, or use {option('drop_limits', True)}."
            )
    fainter = how == "magnitudes"
    note = (
        f"has limits, where '<' was read as {'fainter than: a larger number' if fainter else 'below'}. "
        f"Reverse that with {option('limits', READINGS[not fainter])}."
    )
    return values, Reading(f"0 - {side}" if fainter else side, "number", note=None if spelling.limits else note)
