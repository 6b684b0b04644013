"""What every layer shares: the array types, the error, and the wording of options in its messages."""

from collections.abc import Iterable
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

# In place of 0 in a filter, where a decay to 0 itself would pass through the subnormal numbers, which can be very slow.
EMPTY = 1e-100


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


on_command_line = ContextVar("on_command_line", default=False)


def option(name: str, value: object = None) -> str:
    """For a message: an option, with any value, as the caller would write it in Python or to the command."""
    if not on_command_line.get():
        return name if value is None else f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return flag
    return f"{flag} '{value}'" if set(str(value)) & set("<> ") else f"{flag}={value}"


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Choose from: {', '.join(choices)}.")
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
