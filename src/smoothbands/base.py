"""The error and the array types that every layer shares."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


def check_choice(option: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")
    return value


def optional_import(module: str, extra: str) -> Any:
    """Import a package that only an extra installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"this needs {module.partition('.')[0]}, from the {extra!r} extra. "
            f'In the smoothbands folder, run: pip install ".[{extra}]"'
        ) from None
